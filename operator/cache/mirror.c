#include "operator/cache/mirror.h"

struct mirrored_object {
    char *key;
    json_t *kept;
};

static void note_change(struct mirror *mirror)
{
    mirror->changed = true;
    cache_wake(mirror->cache);
}

/* A list may show an object's successor first. */
static void on_deleted(void *context, void *value, json_t *last)
{
    struct mirror *mirror = context;
    struct mirrored_object *entry = value;

    if (json_object_get(mirror->items, entry->key) == entry->kept)
        json_object_del(mirror->items, entry->key);
    note_change(mirror);
    json_decref(entry->kept);
    free(entry->key);
    free(entry);
}

static void *on_object(void *context, void *value, json_t *object)
{
    struct mirror *mirror = context;
    struct mirrored_object *entry = value;
    const char *namespace = tree_text(object, "metadata.namespace");
    json_auto_t *kept = mirror->read(object);

    if (entry && json_equal(kept, entry->kept))
        return entry;
    if (entry)
        on_deleted(mirror, entry, NULL);
    if (!kept)
        return NULL;
    entry = xcalloc(1, sizeof *entry);
    *entry = (struct mirrored_object){xasprintf("%s%s%s", text_or(namespace, ""), namespace ? "/" : "",
                                                text_or(tree_text(object, "metadata.name"), "")),
                                      json_incref(kept)};
    json_object_set(mirror->items, entry->key, kept);
    note_change(mirror);
    return entry;
}

struct mirror *mirror_start(struct cache *cache, const char *api_version, const char *plural,
                            json_t *(*read)(const json_t *object))
{
    struct mirror *mirror = xcalloc(1, sizeof *mirror);

    *mirror =
        (struct mirror){cache, plural, read, .items = json_object(), .changed = true, .next = cache->mirrors};
    mirror->watch = cache_watch(cache, (struct watch_options){.api_version = api_version,
                                                              .plural = plural,
                                                              .update = on_object,
                                                              .remove = on_deleted,
                                                              .context = mirror});
    return cache->mirrors = mirror;
}

bool mirror_take_change(struct mirror *mirror)
{
    bool known = watch_state(mirror->watch) != WATCH_BEHIND,
         changed = mirror->changed || known != mirror->known;

    mirror->known = known;
    mirror->changed = false;
    return changed;
}

bool mirrors_do_without(const struct cache *cache, const struct watch *watch)
{
    for (const struct mirror *mirror = cache->mirrors; mirror; mirror = mirror->next)
        if (mirror->watch == watch)
            return !mirror->known || !json_object_size(mirror->items);
    return false;
}

void mirrors_write(const struct cache *cache, json_t *report)
{
    for (const struct mirror *mirror = cache->mirrors; mirror; mirror = mirror->next)
        if (!mirror->known)
            json_array_append_new(tree_array(report, "detail.unread"), json_string(mirror->plural));
}
