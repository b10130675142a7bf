/* One request to the Kubernetes layer, shared by the files that each serve one part. It goes with its
 * request. */
#pragma once

#include "api/kinds/kinds.h"
#include "gateway/http/routes.h"

enum target { TARGET_NONE, TARGET_JOBS, TARGET_QUEUES, TARGET_PODS, TARGET_EVENTS, TARGET_NAMESPACES };

struct exchange {
    struct request *request;
    char *path;                                                            /* cut into the strings below */
    const char *group, *version, *namespace, *plural, *name, *subresource; /* NULL where the path has none */
    char *api_version, *resource;
    enum target target;
    const struct kind *kind; /* of jobs */
    const char *kind_name;

    struct selector labels;
    json_t *fields; /* [{path, value, negated}] */
    bool as_table, dry_run;

    /* For writes: see write.c. */
    void (*on_success)(struct exchange *exchange, int status, json_t *body);
    bool (*on_conflict)(struct exchange *exchange); /* returns whether it tries again */
    json_t *sent, *object;
    int tries, status;
    struct timer *retry;
};

/* status.c */
extern const struct layer kubeapi_layer;
void exchange_reply(struct exchange *exchange, int status, const json_t *body);
json_t *exchange_status(const struct exchange *exchange, int code, const char *reason, const char *message);
/* `reason` may be NULL, for the code's usual one. */
void exchange_refuse(struct exchange *exchange, int code, const char *reason, const char *format, ...)
    PRINTF(4, 5);
void exchange_not_found(struct exchange *exchange);
void exchange_warn(struct exchange *exchange, json_t *findings);

/* router.c */
bool exchange_selects(const struct exchange *exchange, const json_t *object);
/* The value that the field selector requires at this path, or NULL. */
const char *exchange_field(const struct exchange *exchange, const char *path);
bool exchange_flag(const struct exchange *exchange, const char *name);
struct object_filter exchange_filter(const struct exchange *exchange, int limit);

/* discovery.c: these return false if the path is none of theirs. */
bool discovery_serve(struct exchange *exchange, const char *path);

/* objects.c */
/* NULL if the caller may not see it. With `as_stored` it keeps the API version that it was sent in. */
json_t *object_from_row(const struct exchange *exchange, const json_t *row, bool as_stored);
/* tables.c: the object itself, or its row of a Table. `row` is the store's, or NULL. */
json_t *table_row(const struct exchange *exchange, const json_t *object, const json_t *row);
/* An empty list or Table. */
json_t *table_list(const struct exchange *exchange, int64_t version);
json_t *table_present(const struct exchange *exchange, json_t *object, const json_t *row);

/* read.c */
void read_object(struct exchange *exchange);
void read_list(struct exchange *exchange);
void read_events(struct exchange *exchange);
void read_namespaces(struct exchange *exchange);
json_t *read_scale(const json_t *object, const json_t *row);

/* watch.c, write.c, pods.c */
void watch_objects(struct exchange *exchange);
void write_object(struct exchange *exchange);
void pods_serve(struct exchange *exchange);
