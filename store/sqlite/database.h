/* The files of the SQLite back end share this. */
#pragma once

#include "store/engine/backend.h"

#include <sqlite3.h>

/* Deleted rows are overwritten where that costs no write, since some hold credentials. */
#define DATABASE_WRITER_SETTINGS                                                                            \
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete " \
    "= FAST; PRAGMA wal_autocheckpoint = 4000"

/* These are in file.c, and return whether all is well. */
bool sqlite_check(sqlite3 *connection, int result, struct error *error);
bool sqlite_execute(sqlite3 *connection, const char *sql, struct error *error);
/* Makes the folder and an empty store if need be. Returns a descriptor that holds the lock, or -1. */
int sqlite_lock(const char *folder, struct error *error);
/* Returns NULL on failure. A writer also brings the schema up to date. */
sqlite3 *sqlite_connect(const char *folder, bool writer, struct error *error);
