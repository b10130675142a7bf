/* A watch follows one resource: it lists by pages, then watches, resumes where it stopped, and lists again on
 * 410. It keeps no JSON, only whatever value its user makes of each object, by UID. */
#pragma once

#include "clusters/kube/client.h"

struct watch;

struct watch_options {
    const char *api_version, *plural;
    const char *other_api_version; /* This is tried in turn if the first is not served. */
    const char *query;             /* The query has selectors that are encoded already. */
    bool metadata_only;
    const char *namespace; /* With NULL, all namespaces are watched. */

    /* `value` is what the last call for this UID returned, or NULL. Returning NULL forgets the object. */
    void *(*update)(void *context, void *value, json_t *object);
    /* `last` is the object's final state, or NULL if its deletion was missed or the watch is being destroyed.
     */
    void (*remove)(void *context, void *value, json_t *last);
    /* If this is set, it is called from the loop after a batch of updates, when the state or the version has
     * changed. */
    void (*progress)(void *context);
    /* If this is set, it is called when a list begins. The list will show every write made so far, perhaps at
     * versions lower than those seen before. */
    void (*listing)(void *context);
    void *context;
};

enum watch_state {
    WATCH_BEHIND, /* The watch is listing, or is cut off. */
    WATCH_CURRENT,
    WATCH_ABSENT, /* The API server has no such resource, and is asked again now and then. */
};

struct watch *watch_start(struct kube *kube, const struct watch_options *options);
void watch_destroy(struct watch *watch);

enum watch_state watch_state(const struct watch *watch);
/* Returns why the watch is behind, or NULL if nothing has failed. */
const char *watch_failure(const struct watch *watch);
/* Every write up to this resource version has been passed on. */
int64_t watch_version(const struct watch *watch);
const char *watch_api_version(const struct watch *watch);
/* Asks again now for a resource that was absent. */
void watch_probe(struct watch *watch);

void *watch_find(const struct watch *watch, const char *uid);
/* Yields each value in turn. `*cursor` starts as NULL. */
void *watch_next(const struct watch *watch, void **cursor);
#define WATCH_EACH(type, item, watch) \
    for (type * item, *item##_cursor = NULL; (item = watch_next(watch, (void **)&item##_cursor));)
