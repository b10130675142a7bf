/* A thread that owns one connection. Tasks that queue up while it is busy share the next transaction,
 * and so one sync to disk; none is answered before that has committed. */
#pragma once

#include "store/database.h"
#include "store/store.h"

struct worker;

/* Runs on the worker's thread. Returns the result, which may be NULL. */
typedef json_t *worker_task(struct database *database, json_t *parameters);

/* Takes over the database. */
struct worker *worker_start(struct event_base *loop, struct database *database);
/* Takes the reference to `parameters`, which must share nothing with other trees. */
void worker_submit(struct worker *worker, worker_task *task, json_t *parameters, store_done *done,
                   void *context);
/* If the next task changes anything, the same transaction adds this to the audit log. Takes the reference. */
void worker_attribute(struct worker *worker, json_t *record);
/* Why the last transaction failed, or NULL. */
const char *worker_failure(const struct worker *worker);
size_t worker_backlog(const struct worker *worker);
/* Blocks until every task is answered. */
void worker_drain(struct worker *worker);
/* For a drained worker. Closes the database. */
void worker_stop(struct worker *worker);
