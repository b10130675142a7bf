/* This folder talks to one cluster's API server: its credentials, requests and watches.
 *
 * This makes requests to one cluster's API server, over connections of its own, so that a cluster's trouble
 * stays its own. It waits out 429s, renews credentials after a 401, and bounds the requests under way. */
#pragma once

#include "base/loop/loop.h"
#include "clusters/kube/kubeconfig.h"

#define KUBE_MERGE_PATCH "application/merge-patch+json"
#define KUBE_JSON_PATCH "application/json-patch+json"

enum { KUBE_LARGEST_OBJECT = 32 << 20 };

struct kube;
struct kube_call;

struct kube_reply {
    int status; /* The status is 0 if the request may or may not have happened. */
    bool ok, timed_out;
    json_t *body;        /* The body may be NULL. */
    const char *message; /* This says why the request failed. */
};

typedef void kube_done(void *context, const struct kube_reply *reply);

struct kube_request {
    const char *method, *path;
    const json_t *body;
    const char *content_type, *accept; /* Both are JSON unless they are set. */
    int64_t timeout;                   /* The default is 30 s, and -1 is no limit. */
    bool pausable;
    /* A caller's request goes in a lane of its own, where it delays no other kind of request. */
    bool for_caller;
    bool for_logs; /* A request for logs has a lane of its own too. */
    bool urgent;   /* An urgent request goes ahead of those that wait, and past the bound. */
    bool unfenced; /* kube_fence does not stop this request. */
    /* A list's items are given to this callback one at a time, as they arrive, and the reply's body has none.
     * The callback may not cancel its own call, which can still fail afterwards. The size is that of the
     * item's text. */
    void (*on_item)(void *context, json_t *item, size_t size);
    /* The next four are for streams, as in struct http_request. */
    bool (*on_data)(void *context, const char *bytes, size_t length);
    const char *upgrade;
    void (*on_upgraded)(void *context, const char *head);
    void (*on_drained)(void *context);
    kube_done *on_done; /* This may be NULL, and is never called before kube_start returns. */
    void *context;
};

/* Takes over the config's contents. */
struct kube *kube_create(struct event_base *loop, struct kubeconfig *config);
/* Fails the calls that are left, and must not be called from one of their callbacks. */
void kube_destroy(struct kube *kube);
struct event_base *kube_loop(const struct kube *kube);
const char *kube_server(const struct kube *kube);
/* Drops every connection, after one has gone silent. */
void kube_reconnect(struct kube *kube);

/* Returns how the server keeps our requests waiting, or NULL if it does not. */
const char *kube_strain(const struct kube *kube);
/* Returns whether any request but a stream is under way. */
bool kube_is_busy(const struct kube *kube);
/* From this moment of clock_steady on, writes and upgrades, such as an exec, fail without being sent. */
void kube_fence(struct kube *kube, int64_t moment);

struct kube_call *kube_start(struct kube *kube, const struct kube_request *request);
void kube_cancel(struct kube_call *call);
void kube_pause(struct kube_call *call, bool paused);
/* This works as http_send does. */
bool kube_send(struct kube_call *call, const char *bytes, size_t length);

/* `namespace` and `name` may be NULL. */
char *kube_path(const char *api_version, const char *plural, const char *namespace, const char *name);

struct kube_deletion {
    const char *uid; /* Nothing is deleted for its name alone. */
    int64_t version; /* If this is set, the object is deleted only while it is at this resource version. */
    bool foreground, at_once;
};
struct kube_call *kube_delete(struct kube *kube, const char *path, struct kube_deletion how,
                              kube_done *on_done, void *context);

/* Returns an object's resource version, which orders the writes to one resource, or 0 if it has none. */
int64_t kube_version(const json_t *object);
/* Returns the UID of the owner that controls the object, or NULL. */
const char *kube_controller(const json_t *object);
