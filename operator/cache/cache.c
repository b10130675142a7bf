#include "operator/cache/cache.h"

void cache_wake(void *context)
{
    timer_within(((struct cache *)context)->tick, 0);
}

void cache_changed(struct cache *cache, bool room_may_have_appeared)
{
    cache->room_changed |= room_may_have_appeared;
    cache->report_changed = true;
    cache_wake(cache);
}

static void on_progress(void *context)
{
    cache_wake(*(struct cache **)context);
}

struct watch *cache_watch(struct cache *cache, struct watch_options options)
{
    /* A context of its own must begin with a pointer to the cache. */
    options.progress = options.context ? on_progress : cache_wake;
    if (!options.context)
        options.context = cache;
    return *APPEND(cache->watches, cache->watch_count) = watch_start(cache->kube, &options);
}
