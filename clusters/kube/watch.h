/* Follows one resource: a paged list, then a watch that resumes where it stopped and lists again on 410.
 * It keeps no JSON, only whatever value its user makes of each object, by UID. */
#pragma once

#include "clusters/kube/client.h"

struct watch;

struct watch_options {
    const char *api_version, *plural;
    const char *other_api_version; /* tried in turn if the first is not served */
    const char *query;             /* selectors, already encoded */
    bool metadata_only;
    const char *namespace; /* NULL for all */

    /* `value` is what the last call for this UID returned, or NULL. Returning NULL forgets the object. */
    void *(*update)(void *context, void *value, json_t *object);
    /* `last` is the object's final state, or NULL if its deletion was missed or the watch is being destroyed.
     */
    void (*remove)(void *context, void *value, json_t *last);
    /* Optional: the state or the version has changed. Called from the loop, after a batch of updates. */
    void (*progress)(void *context);
    /* Optional: a list begins. It will show every write made so far, perhaps at versions lower than those
     * seen before. */
    void (*listing)(void *context);
    void *context;
};

enum watch_state {
    WATCH_BEHIND, /* listing, or cut off */
    WATCH_CURRENT,
    WATCH_ABSENT, /* the API server has no such resource; it is asked again now and then */
};

struct watch *watch_start(struct kube *kube, const struct watch_options *options);
void watch_destroy(struct watch *watch);

enum watch_state watch_state(const struct watch *watch);
/* Why it is behind, or NULL if nothing has failed. */
const char *watch_failure(const struct watch *watch);
/* Every write up to this resource version has been passed on. */
int64_t watch_version(const struct watch *watch);
const char *watch_api_version(const struct watch *watch);
/* If the resource was absent, asks again now. */
void watch_probe(struct watch *watch);

void *watch_find(const struct watch *watch, const char *uid);
/* Yields each value in turn. `*cursor` starts as NULL. */
void *watch_next(const struct watch *watch, void **cursor);
#define WATCH_EACH(type, item, watch) \
    for (type * item, *item##_cursor = NULL; (item = watch_next(watch, (void **)&item##_cursor));)
