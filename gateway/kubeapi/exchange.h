/* One request to this API, shared by the files that each serve one part. It goes with its request. */
#pragma once

#include "api/kinds/kinds.h"
#include "gateway/server/server.h"

enum target {
    TARGET_NONE,
    TARGET_JOBS,
    TARGET_QUEUES,
    TARGET_PODS,
    TARGET_EVENTS,
    TARGET_NAMESPACES,
    TARGET_COMPANIONS,
    TARGET_REVIEWS
};

struct field_term {
    const char *path, *value;
    bool negated;
};

/* This says how far a watch has come. */
struct watch_place {
    int64_t after;
    int64_t known;    /* The client has the objects that were made up to this version. */
    int64_t began;    /* The client got every object at this version, which is 0 if it resumed. */
    bool initial;     /* The initial objects are still being sent. */
    uint64_t changes; /* Companions had changed this many times when they were last read. */
};

/* This says how far a list has come. */
struct list_progress {
    int64_t version, limit, count;
    char *place; /* This is VERSION/NAME/NAMESPACE, as in a continue token. */
    struct text unsent;
    bool is_sending;
};

/* This is what a request has made of the pods that have come so far. */
struct pod_tally {
    uint64_t hash;  /* See pods_note. */
    json_t *newest; /* A get shows this one, and it is {pod, cluster, job}. */
    json_t *listed; /* A list has these, by NAMESPACE/NAME, and a watch remembers these, by UID. */
    int64_t weight; /* This is what `listed` takes in memory. */
    bool is_too_large;
};

struct write {
    const char *body;
    size_t size;
    struct error fault; /* This says what is wrong with the body. */
    bool malformed;
    struct problem excess; /* This is set if it has too many values. */
    json_t *sent;
    json_t *wanted;   /* This is the object that the request asks for. */
    json_t *manifest; /* This is the wanted object as it is to be stored. */
    char *text, *manager;
    char *role; /* A Scale is of this role. */
    bool dry_run, creates, retried;
};

struct exchange {
    struct request *request;
    struct jobs *jobs;
    struct admin *admin;
    const char *method;
    char *path; /* The path is cut into the strings below. */
    /* Each is NULL where the path has none. */
    const char *group, *version, *namespace, *plural, *name, *subresource;
    char *api_version, *resource;
    enum target target;
    const struct kind *kind; /* This is set for a resource of jobs. */
    const struct companion_kind *companion;
    const char *kind_name;

    struct selector labels;
    char *field_selector; /* The selector is cut into the terms. */
    struct field_term *fields;
    size_t field_count;
    bool as_table;

    struct watch_place watch;
    struct list_progress list;
    struct poll *poll;
    struct pod_tally pods;
    /* A watch of pods or companions has told its client of these. */
    json_t *seen;
    struct write write;
};

/* exchange.c */
/* The request's own, which is made at the first call. */
struct exchange *exchange_of(struct request *request);
/* From the method, the API version and the parts of the path. */
void exchange_find_target(struct exchange *exchange);
bool exchange_is_namespaced(const struct exchange *exchange);
/* Replies, and returns false, if the query is bad. */
bool exchange_read_query(struct exchange *exchange);
bool exchange_selects(const struct exchange *exchange, const json_t *object);
/* The value that the field selector requires at this path, or NULL. */
const char *exchange_field(const struct exchange *exchange, const char *path);
bool exchange_flag(const struct exchange *exchange, const char *name);
bool exchange_is(const struct exchange *exchange, const char *method);
bool exchange_is_from_helm(const struct exchange *exchange);
struct object_filter exchange_filter(const struct exchange *exchange, int limit);

/* rights.c */
bool path_is_kubernetes(const char *path);
bool exchange_enters_pod(const struct exchange *exchange);
bool exchange_is_allowed(const struct exchange *exchange, struct problem *problem);

/* reviews.c: answers a request whose body has been read. */
void reviews_answer(struct exchange *exchange);

/* status.c */
void status_reply(struct request *request, const struct problem *problem);
json_t *status_of(const struct exchange *exchange, enum problem_kind kind, const char *message);
void exchange_not_found(struct exchange *exchange);
/* Takes the reference to `warnings`, which are [{field, message}]. */
void exchange_warn(struct exchange *exchange, json_t *warnings);

/* discovery.c: returns false if the path is none of its own. */
bool discovery_serve(struct exchange *exchange, const char *path);
/* Every resource and subresource as discovery lists it, with its `apiGroup` and `groupVersion`. */
json_t *discovery_resources(void);

/* objects.c */
/* Returns NULL if the caller may not see the object. With `as_stored` it keeps the API version that it was
 * sent in. */
json_t *object_from_row(const struct exchange *exchange, const struct object_row *row, bool as_stored);
/* Returns the object as it is stored, for a job whose state has been explained. This touches nothing of the
 * gateway's. */
json_t *object_from_job(const struct exchange *exchange, const struct object_row *row,
                        const struct explanation *why);
json_t *object_scale(const json_t *object, const struct job_row *row);
/* Takes out what object_from_job has put into the spec of the manifest `stored`. */
void object_remove_defaults(json_t *object, const json_t *stored);

/* tables.c */
/* A source has what a Table shows beside an object. */
struct table_source {
    const struct object_row *row; /* A job or a queue has this. */
    const char *cluster;          /* A pod has this. */
};

/* An empty list or Table. */
json_t *table_list(const struct exchange *exchange, int64_t version);
/* The object itself, or its row of a Table. */
json_t *table_row(const struct exchange *exchange, const json_t *object, struct table_source source);
/* Adds that to the list, if the request selects the object. */
void table_add(const struct exchange *exchange, json_t *list, const json_t *object,
               struct table_source source);
/* The object itself, or a Table of it alone. */
json_t *table_present(const struct exchange *exchange, json_t *object, struct table_source source);

/* read.c */
void read_object(struct exchange *exchange);
/* Replies with the object, or with its subresource. `row` may be NULL. */
void read_reply(struct exchange *exchange, int status, const struct object_row *row);

/* list.c */
void list_objects(struct exchange *exchange);
/* These write a list, or a Table, into the exchange's listing. */
void list_begin(struct exchange *exchange);
void list_add(struct exchange *exchange, const json_t *object, struct table_source source);
void list_end(struct exchange *exchange, bool more);

/* core.c */
void core_serve_events(struct exchange *exchange);
void core_serve_namespaces(struct exchange *exchange);
void core_refuse_namespace(struct exchange *exchange);

/* patch.c: these fill the write's `wanted` and `manifest`. */
bool patch_for_creation(struct exchange *exchange, struct problem *problem);
job_planner patch_plan_job;
queue_planner patch_plan_queue;
companion_planner patch_plan_companion;
bool patch_is_apply(const struct exchange *exchange);
/* Replies, and returns false, if the request is a patch of a type that its resource does not take. */
bool patch_check_type(const struct exchange *exchange);

/* watch.c */
void watch_objects(struct exchange *exchange);
/* Takes the reference to `object`. */
void watch_add_event(struct text *out, const char *type, json_t *object);
/* Adds the bookmark that a client which asked for initial events waits for. */
void watch_end_initial_events(struct exchange *exchange, int64_t version, struct text *out);
/* With no `failure`, the watch ends because its version is too far from that one. */
void watch_end_in_error(const struct exchange *exchange, const char *failure, int64_t version, int64_t other,
                        struct feed_page *page);
/* Returns what the event of an object's deletion needs of it, as a string. */
json_t *watch_remember(const json_t *object);
void watch_add_deletion(const struct exchange *exchange, const json_t *memory, const char *cluster,
                        struct text *out);
/* Charges what the watch has `seen`. If that is too much, it adds the event that ends it, and returns false.
 */
bool watch_charge_memory(const struct exchange *exchange, struct text *out);
/* A client that waits for one object must learn that it went between their list and their watch. */
void watch_add_missed_deletion(const struct exchange *exchange, struct text *out);
/* Replies, and returns false, if the query's `resourceVersion` or `timeoutSeconds` is bad. */
bool watch_read_query(struct exchange *exchange, int64_t *version, int64_t *timeout);

/* write.c */
void write_object(struct exchange *exchange);

/* companions.c: the last is for a write whose body has been read. */
json_t *companions_show(struct exchange *exchange, const struct companion_row *row);
void companions_read(struct exchange *exchange);
void companions_write(struct exchange *exchange);
/* companion_watch.c */
void companions_serve_watch(struct exchange *exchange);

/* protobuf.c: returns NULL unless the object is of a kind that is known there. */
json_t *protobuf_read(const char *bytes, size_t length);

/* pod_query.c */
struct pod_query pods_query(const struct exchange *exchange);
bool pods_query_is_for_logs(const struct exchange *exchange);

/* pods.c */
void pods_serve(struct exchange *exchange);
/* Enters a selected pod in the tally, and takes the reference to `memory`. This charges the tally and the
 * unsent text, and returns false once they are too large. */
bool pods_note(struct exchange *exchange, const json_t *pod, const char *key, json_t *memory);
/* A list of pods has a hash of those in it for its version. */
int64_t pods_version(const struct exchange *exchange);
#define TOO_MANY_PODS                                                                                        \
    "these pods are too large for one reply, beside what this token has open; narrow them with a selector, " \
    "such as -l muster.dev/job-name=NAME, or get them by name"
/* past_pods.c: answers from the kept logs. */
void past_pods_serve(struct exchange *exchange);

/* pod_watch.c */
void pods_serve_watch(struct exchange *exchange);

/* bare_pods.c: ends the list with the Pods that no cluster has, or replies with the one that was asked for.
 */
void bare_pods_add(struct exchange *exchange);
