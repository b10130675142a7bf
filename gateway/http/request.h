/* One REST request, from routing to its reply. Each request gets exactly one reply, which frees it; that is
 * safe even if the client has gone by then. */
#pragma once

#include "gateway/intent.h"

#include <event2/http.h>
#include <event2/keyvalq_struct.h>

/* etcd takes 1.5 MiB, and a MusterJob needs room for its status. */
enum { LARGEST_BODY = 1280 << 10 };

struct request;

struct layer {
    void (*translate)(struct request *request, int status, json_t *body);
    void (*release)(void *context);
};

struct request {
    struct gateway *gateway;
    struct evhttp_request *http;
    json_t *caller;    /* NULL on an open route */
    bool awaited_keys; /* of an OIDC issuer */
    int64_t began_at;
    char *subject; /* what stands for {id} or {name} in the route */
    struct evkeyvalq query;
    char *body;
    size_t length;
    /* Set by a layer that serves another API with these routes' code. It is given each JSON reply, to send in
     * its own form. */
    const struct layer *layer;
    void *layer_context;
};

/* NULL if it is absent or empty. */
const char *request_query(const struct request *request, const char *name);
const char *request_header(const struct request *request, const char *name);
void request_add_header(struct request *request, const char *name, const char *value);
/* Makes the body available. */
void request_read_body(struct request *request);

/* These reply with a problem, and return false or NULL, if the input is bad. */
bool request_flag(struct request *request, const char *name, bool *value);
bool request_number(struct request *request, const char *name, int64_t low, int64_t high, int64_t *value);
json_t *request_json(struct request *request, const char *type);

/* `limit` is one more than was asked for, which tells whether there is a next page. */
bool request_paging(struct request *request, int64_t *before, int *limit);
/* Drops that extra row, and gives {items: [], next}. */
json_t *request_page(const struct request *request, json_t *rows);
/* Records the caller with the store's next write. `detail` may be NULL. */
void request_audit(const struct request *request, const char *action, const char *subject,
                   const char *detail);

/* Takes the reference to `body`, which may be NULL. */
void reply_json(struct request *request, int status, json_t *body);
void reply_text(struct request *request, int status, const char *type, const char *text);
void reply_bytes(struct request *request, int status, const char *type, const char *bytes, size_t length);
/* An RFC 9457 problem. With a `field`, the detail is also its one entry in `errors`. */
void reply_problem(struct request *request, int status, const char *field, const char *format, ...)
    PRINTF(4, 5);
void reply_findings(struct request *request, int status, const struct findings *findings);
/* If the store has failed, replies 503 and returns true. */
bool reply_store_failure(struct request *request, const char *failure);
/* For one whose reply was streamed. */
void request_free(struct request *request);
/* The body of a problem that evhttp has found by itself. */
char *problem_describe(int status);
