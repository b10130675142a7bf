/* Keeps a little of every object of a resource that the operator can do without: a cluster may not serve it,
 * or may not let the operator read it. */
#pragma once

#include "operator/cache/cache.h"

struct mirror {
    struct cache *cache;
    const char *plural;
    json_t *(*read)(const json_t *object); /* Returns what to keep of an object, or NULL for nothing. */
    struct watch *watch;
    json_t *items; /* These are by NAME or NAMESPACE/NAME. */
    bool changed, known;
    struct mirror *next;
};

struct mirror *mirror_start(struct cache *cache, const char *api_version, const char *plural,
                            json_t *(*read)(const json_t *object));
/* Returns whether the mirror has changed since the last call. This brings `known` up to date, and a resource
 * that is not served counts as known. */
bool mirror_take_change(struct mirror *mirror);
/* Returns whether this is the watch of a mirror that has nothing that could go stale. */
bool mirrors_do_without(const struct cache *cache, const struct watch *watch);
/* Adds `unread` to a report's detail. */
void mirrors_write(const struct cache *cache, json_t *report);
