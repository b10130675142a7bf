/* This turns columns into the rows of jobs and events, and reasons into parameters. */
#pragma once

#include "store/engine/call.h"

enum { SHAPE_HASH_LENGTH = 32 };

field_reader field_state, field_goal;

/* Reads the job with this id, which becomes the parameter `job`. Returns whether there is one. */
bool job_rows_fill(struct store_call *call, const char *id, enum job_detail detail, struct job_row *row);
/* This is job_rows_fill with a row of the call's own. It returns NULL if there is no such job. */
struct job_row *job_rows_read(struct store_call *call, const char *id, enum job_detail detail);
/* Returns the labels of the job that the parameter `job` names. */
json_t *job_rows_read_labels(struct store_call *call);
/* Makes the query's rows the result's `events`. */
void job_rows_read_events(struct store_call *call, const char *query);
void job_rows_set_reason(struct store_call *call, const struct reason *reason);
void job_rows_set_sizes(struct store_call *call, struct role_sizes sizes);
