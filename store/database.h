/* One SQLite connection, and the named queries of queries.sql. For one thread at a time. */
#pragma once

#include "base/error.h"
#include "base/tree.h"

#include <sqlite3.h>

/* Deleted rows are overwritten where that costs no write, since some hold credentials. */
#define DATABASE_WRITER_SETTINGS                                                                            \
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete " \
    "= FAST; PRAGMA wal_autocheckpoint = 4000"

struct database;

/* A writer also brings the schema up to date. */
struct database *database_open(const char *path, bool writer, struct error *error);
void database_close(struct database *database);

/* The first failure sticks: later calls do nothing until database_end has reported it. */
void database_begin(struct database *database);
/* Commits, or rolls back if anything has failed. */
bool database_end(struct database *database, struct error *error);

/* Rows changed so far. */
int64_t database_changes(const struct database *database);
/* Writes all that is committed in the store at `path` to an empty file, marked as a backup. */
bool database_copy(const char *path, const char *target, struct error *error);

/* Binds `parameters` by name; absent ones are NULL. */
void database_run(struct database *database, const char *query, const json_t *parameters);
/* The rows as objects. */
json_t *database_rows(struct database *database, const char *query, const json_t *parameters);
/* The first row, or NULL. */
json_t *database_row(struct database *database, const char *query, const json_t *parameters);
/* For results too large to hold. */
void database_each(struct database *database, const char *query, const json_t *parameters,
                   void (*visit)(void *context, sqlite3_stmt *row), void *context);
