/* One request, from its arrival to its reply. Each gets exactly one reply, which frees it and all that it has
 * lent out; that is safe even if the client has gone by then. */
#pragma once

#include "gateway/admin/admin.h"

/* All that an API may act on. */
struct services {
    struct jobs *jobs;
    struct admin *admin;
    struct tokens *tokens;
    struct authenticator *authenticator;
};

struct request;

/* Each token's work waits in lanes of its own, so that one sort does not hold up another. */
enum lane { LANE_READS, LANE_CHANGES, LANE_LISTS, LANE_FEEDS, LANE_PODS, LANE_RELAYS };

/* This says how much memory a request is taken to need. The first is right for any route. */
enum body_cost {
    BODY_DOCUMENT,    /* The body may be parsed, and a stored object read and shown. */
    BODY_NEW_JOB,     /* The body may be parsed, and nothing large is read. */
    BODY_SELF_CHARGED /* Whatever is made of the body is small, or is charged where it is made. */
};

struct server *request_server(const struct request *request);
const struct services *request_services(const struct request *request);
/* Empty for a method that no route has. */
const char *request_method(const struct request *request);
/* As it was sent, not decoded. */
const char *request_path(const struct request *request);
/* Returns what stands for the * in the request's route, decoded, or NULL. */
const char *request_subject(const struct request *request);
/* Returns NULL if the parameter is absent or empty. */
const char *request_query(const struct request *request, const char *name);
const char *request_header(const struct request *request, const char *name);
/* The body ends in NUL. */
const char *request_body(struct request *request, size_t *length);
struct caller *request_caller(const struct request *request);
struct actor request_actor(const struct request *request);

/* Something of the API's own that goes with the request. */
void request_set_state(struct request *request, void *state, void (*release)(void *state));
void *request_state(const struct request *request);

/* turns.c. This is for work that waits for clusters, and so has a lane of its own. */
struct request_work {
    /* Returns what it has started. It must not have replied. */
    void *(*start)(struct request *request);
    /* The client has hung up, and the request is no more. */
    void (*abandon)(void *under_way);
};
void request_queue(struct request *request, const struct request_work *work);
/* Charges what a request gathers, or a stream holds between its turns. It must end if this returns false. */
bool request_keep(struct request *request, int64_t bytes);
/* From here on the request is answered even if its client hangs up. A reply does this, too. */
void request_commit(struct request *request);

/* All of these reply with a problem, and return false or NULL, if the request cannot go on. */
/* Finds out who is calling, and charges the request to them. If it must wait, it is handled again later. */
bool request_admit(struct request *request, enum body_cost cost);
bool request_require(struct request *request, enum access access);
bool request_read_query(struct request *request);
bool request_flag(struct request *request, const char *name, bool *value);
bool request_number(struct request *request, const char *name, int64_t low, int64_t high, int64_t *value);
/* The body as one document, checked against this schema unless it is NULL. The request keeps it as its state.
 */
json_t *request_document(struct request *request, const char *type);

/* reply.c */
void reply_add_header(struct request *request, const char *name, const char *value);
/* Takes the reference to `body`, which may be NULL. */
void reply_json(struct request *request, int status, json_t *body);
void reply_text(struct request *request, int status, const char *type, const char *text);
void reply_bytes(struct request *request, int status, const char *type, const char *bytes, size_t length);
/* Leaves the text empty, and copies none of it. */
void reply_moving(struct request *request, int status, const char *type, struct text *text);
int problem_status(enum problem_kind kind);
/* If there is a problem, replies with it in the API's form. These return whether they have. */
bool reply_problem(struct request *request, const struct problem *problem);
bool reply_store_failure(struct request *request, const char *failure);
/* Replies with a problem of one error, and returns false. `field` may be NULL. */
bool request_refuse(struct request *request, enum problem_kind kind, const char *field, const char *format,
                    ...) PRINTF(4, 5);
