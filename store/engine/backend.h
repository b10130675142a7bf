/* This folder runs named queries on the store's threads, over either back end. No write is answered before
 * its commit.
 *
 * This is what the store needs of a database. A back end has its own schema and migrations, and runs the
 * named queries of store/sql/. */
#pragma once

#include "base/error.h"

enum { MOST_COLUMNS = 40 };

/* A database is one connection, for one thread at a time. */
struct database;

/* A value is a parameter or a column. */
struct value {
    const char *name;
    enum { VALUE_NULL, VALUE_INTEGER, VALUE_REAL, VALUE_TEXT } type;
    int64_t integer;
    double real;
    const char *text; /* Text ends in NUL, and may hold other NULs. */
    size_t length;
};

struct values {
    const struct value *items;
    size_t count;
};

/* A visitor may run other queries. */
typedef void row_visitor(void *context, struct values columns);

/* These are the bits of the column `identity.restored`. Stores, backups and the manual have their values. */
enum restore_mark {
    RESTORE_CLUSTERS_UNHEARD = 1,
    RESTORE_AWAITS_RELEASE = 2,
    RESTORE_BLOBS_FOLLOW = 4, /* The file is a backup, which has its blobs after the store. */
    RESTORE_BLOBS_EXIST = 8,  /* The backup brought its blobs, or they are in a bucket. */
};

struct bid {
    int64_t generation; /* A bid unseats a leader of a lower generation. */
    int64_t timeout;    /* A leader that is silent for this long loses the lead. With 0 it never does. */
};

/* After a query or a commit has failed, the store rolls back. */
struct backend {
    /* A writer brings the schema up to date, and keeps any other gateway out until it is closed. Where there
     * is a lead to seek, a writer does both once it has the lead. */
    struct database *(*open)(const char *location, bool writer, struct error *error);
    void (*close)(struct database *database);
    /* All that a transaction reads is of one moment. */
    bool (*begin)(struct database *database, bool writes, struct error *error);
    /* A commit returns once it is durable. */
    bool (*commit)(struct database *database, struct error *error);
    void (*roll_back)(struct database *database);
    /* A parameter that is not given is NULL. `visit` may be NULL. */
    bool (*query)(struct database *database, const char *name, struct values parameters, row_visitor *visit,
                  void *context, struct error *error);
    /* Returns how many rows have been changed so far. */
    int64_t (*changes)(const struct database *database);
    /* These two copy a store. The visitor of a dump runs no query on the same connection. */
    bool (*dump)(struct database *database, const char *table, row_visitor *visit, void *context,
                 struct error *error);
    bool (*insert)(struct database *database, const char *table, struct values row, struct error *error);

    /* These two are NULL unless gateways can share the database. Such a back end also has the query
     * `share`. */
    /* Returns the new epoch, or else 0 and the reason. */
    int64_t (*seek_lead)(struct database *database, struct bid bid, struct error *error);
    /* Returns whether this connection has lost the lead for good. */
    bool (*is_deposed)(const struct database *database);
};

/* SQLite's location is a folder, and PostgreSQL's is a URL. */
extern const struct backend backend_sqlite, backend_postgresql;
const struct backend *backend_at(const char *location);
/* Returns SQL that inserts such a row, with a named parameter for each column. */
char *backend_describe_insert(const char *table, struct values row);

/* The rest is for backups. A store in SQLite is these files of a folder, with the store itself first. */
enum { SQLITE_FILE_COUNT = 3 };
extern const char *const sqlite_files[SQLITE_FILE_COUNT];
/* Keeps gateways out of the folder. Returns a descriptor that holds the lock, or -1. */
int sqlite_lock_folder(const char *folder, struct error *error);
/* Writes all that is committed in SQLite to a new file, marked as a backup. */
bool sqlite_copy(const char *folder, const char *target, struct error *error);
/* Checks every page, however large the store is. */
bool sqlite_verify(const char *folder, struct error *error);
/* Returns whether the schema is just this build's, so that a copy of the tables that this build knows is
 * whole. */
bool postgresql_is_current(struct database *database, struct error *error);
