/* This prints for the user. Text from jobs and clusters loses its control characters on the way. */
#pragma once

#include "base/json/tree.h"

#include <stdio.h>

void print_line(FILE *stream, const char *format, ...) PRINTF(2, 3);
/* Call this before printing a credential. If standard output is a new file, it becomes its owner's alone. */
void output_make_private(void);
/* Asks on standard error, and returns whether the answer is yes. */
bool ask_to_confirm(const char *question);
void print_json(const json_t *value);
bool print_bytes(void *stream, const char *bytes, size_t length);
/* Prints each of `documents` as YAML, or with `json` all as one List. */
void print_objects(json_t *documents, bool json);

struct table {
    json_t *rows, *row;
};
#define table_auto CLEANUP(table_clear) struct table

/* `names` are separated by spaces. */
void table_header(struct table *table, const char *names);
void table_cell(struct table *table, const char *format, ...) PRINTF(2, 3);
/* Adds a cell for each field of the object that `paths` names. The paths are separated by spaces. */
void table_fields(struct table *table, const json_t *object, const char *paths);
void table_end_row(struct table *table);
void table_print(const struct table *table);
void table_clear(struct table *table);

/* Prints a job's `clusters`, as `why` and a dry run give them. */
void print_verdicts(json_t *clusters);
