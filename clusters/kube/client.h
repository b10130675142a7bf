/* Requests to one cluster's API server, over connections of its own, so that its trouble stays its own.
 * It waits out 429s, renews credentials after a 401, and bounds the requests under way. */
#pragma once

#include "base/loop/loop.h"
#include "clusters/kube/kubeconfig.h"

#define KUBE_MERGE_PATCH "application/merge-patch+json"
#define KUBE_JSON_PATCH "application/json-patch+json"

enum { KUBE_LARGEST_OBJECT = 32 << 20 };

struct kube;
struct kube_call;

struct kube_reply {
    int status; /* 0 if the request may or may not have happened */
    bool ok, timed_out;
    json_t *body;        /* may be NULL */
    const char *message; /* why it failed */
};

typedef void kube_done(void *context, const struct kube_reply *reply);

struct kube_request {
    const char *method, *path;
    const json_t *body;
    const char *content_type, *accept; /* JSON unless set */
    int64_t timeout;                   /* 30 s unless set; -1 for none */
    bool pausable;
    bool for_caller; /* goes in a lane of its own, where it delays no other kind of request */
    bool for_logs;   /* and so does this */
    bool urgent;     /* goes ahead of those that wait, and past the bound */
    bool unfenced;   /* see kube_fence */
    /* A list's items are given to this one at a time, as they arrive, and the reply's body has none. It may
     * not cancel its own call, which can still fail afterwards. The size is that of the item's text. */
    void (*on_item)(void *context, json_t *item, size_t size);
    /* For streams: see http_request. */
    bool (*on_data)(void *context, const char *bytes, size_t length);
    const char *upgrade;
    void (*on_upgraded)(void *context, const char *head);
    void (*on_drained)(void *context);
    kube_done *on_done; /* may be NULL; never called before kube_start returns */
    void *context;
};

/* Takes over the config's contents. */
struct kube *kube_create(struct event_base *loop, struct kubeconfig *config);
/* Fails the calls that are left. Not from within one of their callbacks. */
void kube_destroy(struct kube *kube);
struct event_base *kube_loop(const struct kube *kube);
const char *kube_server(const struct kube *kube);
/* Drops every connection, after one has gone silent. */
void kube_reconnect(struct kube *kube);

/* If the server keeps our requests waiting, how; else NULL. */
const char *kube_strain(const struct kube *kube);
/* Whether any request but a stream is under way. */
bool kube_is_busy(const struct kube *kube);
/* From this moment of clock_steady on, writes and upgrades, such as an exec, fail without being sent. */
void kube_fence(struct kube *kube, int64_t moment);

struct kube_call *kube_start(struct kube *kube, const struct kube_request *request);
void kube_cancel(struct kube_call *call);
void kube_pause(struct kube_call *call, bool paused);
/* See http_send. */
bool kube_send(struct kube_call *call, const char *bytes, size_t length);

/* `namespace` and `name` may be NULL. */
char *kube_path(const char *api_version, const char *plural, const char *namespace, const char *name);

struct kube_deletion {
    const char *uid; /* nothing is deleted for its name alone */
    int64_t version; /* if set, only while the object is at this resource version */
    bool foreground, at_once;
};
struct kube_call *kube_delete(struct kube *kube, const char *path, struct kube_deletion how,
                              kube_done *on_done, void *context);

/* An object's resource version, which orders the writes to one resource. 0 if it has none. */
int64_t kube_version(const json_t *object);
/* The UID of the owner that controls the object, or NULL. */
const char *kube_controller(const json_t *object);
