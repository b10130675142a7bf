/* The files of the PostgreSQL back end share this. Functions return whether all is well. */
#pragma once

#include "store/engine/backend.h"

#include <libpq-fe.h>

enum { BOOL_OID = 16, BYTEA_OID = 17, INT8_OID = 20, INT4_OID = 23, TEXT_OID = 25, FLOAT8_OID = 701 };

struct database {
    char *url;
    PGconn *connection; /* This is NULL while there is no connection. */
    uint64_t session;   /* This counts connections, since each has prepared statements of its own. */
    struct postgresql_query *queries;
    int64_t changes;
    int64_t patience; /* A silent server is waited for this long, or with -1 for ever. */
    int64_t retry_at;
    int64_t away_at;      /* This is when a connection last failed or was lost, or 0. */
    struct error failure; /* This is why the last try to connect failed. */

    struct {
        int64_t epoch; /* The epoch is 0 until the lead has been taken. */
        int64_t timeout, commits;
        int pid; /* This is the server's process for the session that last had the lock. */
        bool writing, deposed;
    } lead;
};

/* These are in connection.c. */
bool postgresql_connect(struct database *database, struct error *error);

/* These are in results.c. */
bool postgresql_fail(struct error *error, const char *message);
void postgresql_disconnect(struct database *database);
/* Takes the results of a statement, or fails if it was not `sent`. `visit` may be NULL. A connection that has
 * failed is closed. */
bool postgresql_collect(struct database *database, bool sent, row_visitor *visit, void *context,
                        struct error *error);
bool postgresql_execute(struct database *database, const char *sql, struct error *error);

/* These are in statements.c. */
void postgresql_read_queries(struct database *database);
void postgresql_free_queries(struct database *database);
bool postgresql_prepare_all(struct database *database, struct error *error);
bool postgresql_query(struct database *database, const char *name, struct values parameters,
                      row_visitor *visit, void *context, struct error *error);
bool postgresql_dump(struct database *database, const char *table, row_visitor *visit, void *context,
                     struct error *error);
bool postgresql_insert(struct database *database, const char *table, struct values row, struct error *error);

/* These are in lead.c. */
bool postgresql_check_schema(struct database *database, struct error *error);
int64_t postgresql_seek_lead(struct database *database, struct bid bid, struct error *error);
bool postgresql_begin(struct database *database, bool writes, struct error *error);
bool postgresql_commit(struct database *database, struct error *error);
