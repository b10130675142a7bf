#include "operator/cache/children.h"

#include "api/kube/names.h"

struct child_watch {
    struct cache *cache;
    enum child_type type;
};

struct child {
    struct observed_child observed; /* This comes first, so that a pointer to either is one to both. */
    struct record *owner;
};

static struct child *add(struct record *record, enum child_type type, const char *name, const char *uid)
{
    struct child *child = xcalloc(1, sizeof *child);

    *child = (struct child){{.type = type, .name = xstrdup(name), .uid = xstrdup(uid)}, record};
    *APPEND(record->observed.children, record->observed.child_count) = &child->observed;
    return child;
}

void children_remember(struct record *record, enum child_type type, const char *name)
{
    add(record, type, name, NULL);
}

void children_free(struct observed_child *child)
{
    free(child->name);
    free(child->uid);
    free(child->hash);
    free(child->failure);
    free(child->unmet);
    free(child);
}

static void on_child_deleted(void *context, void *value, json_t *last)
{
    struct child *child = value;
    struct record *record = child->owner;

    for (size_t i = 0; i < record->observed.child_count; i++)
        if (record->observed.children[i] == &child->observed)
            record->observed.children[i--] = record->observed.children[--record->observed.child_count];
    record_touch(record);
    children_free(&child->observed);
}

/* A booking expires after ten minutes whether or not its nodes have come, so that says nothing. */
static void read_verdict(struct observed_child *child, const json_t *conditions)
{
    static const char *const failures[] = {"Failed", "CapacityRevoked"};
    const json_t *provisioned = tree_find(conditions, "type", "Provisioned");

    child->provisioned = tree_is(provisioned, "status", "True");
    text_replace(&child->unmet, tree_is(provisioned, "status", "False")
                                    ? text_or(tree_text(provisioned, "message"), "its request cannot be met")
                                    : NULL);
    for (size_t i = 0; i < ARRAY_LEN(failures); i++) {
        const json_t *condition = tree_find(conditions, "type", failures[i]);
        if (tree_is(condition, "status", "True"))
            text_replace(&child->failure, text_or(tree_text(condition, "message"), failures[i]));
    }
}

static const char *claims_key(const json_t *object, char *buffer)
{
    const char *id = tree_entry(object, "metadata.labels", LABEL_JOB_ID);

    return id ? text_format_into(buffer, "%s/%s", tree_text(object, "metadata.namespace"), id) : NULL;
}

const struct record *children_claims_of(const struct cache *cache, const json_t *job)
{
    char buffer[TEXT_SHORT];
    const char *key = claims_key(job, buffer);
    struct record *record = NULL;

    if (key)
        HASH_FIND_STR(cache->records, key, record);
    return record;
}

static void *on_child(void *context, void *value, json_t *object)
{
    const struct child_watch *watch = context;
    struct record *owner = record_of_child(watch->cache, object);
    struct child *child = value;
    char key[TEXT_SHORT];
    bool owned = owner != NULL;

    if (!owned && watch->type == CHILD_CLAIM && claims_key(object, key))
        owner = record_get(watch->cache, key);
    if (child && child->owner != owner) {
        on_child_deleted(context, child, NULL);
        child = NULL;
    }
    if (!owner)
        return NULL;
    if (!child)
        child =
            add(owner, watch->type, tree_text(object, "metadata.name"), tree_text(object, "metadata.uid"));
    child->observed.owned = owned;
    text_replace(&child->observed.hash, tree_entry(object, "metadata.annotations", ANNOTATION_HASH));
    child->observed.deleting |= tree_get(object, "metadata.deletionTimestamp") != NULL;
    read_verdict(&child->observed, tree_get(object, "status.conditions"));
    record_touch(owner);
    return child;
}

static void on_listing(void *context)
{
    const struct child_watch *watch = context;

    records_forget_writes(watch->cache, watch->type);
}

void children_watch(struct cache *cache)
{
    for (int type = 0; type < CHILD_TYPES; type++) {
        /* Watching Secrets would take the right to read them all. */
        if (type == CHILD_POD || type == CHILD_SECRET)
            continue;
        struct child_watch *watch = xcalloc(1, sizeof *watch);

        *watch = (struct child_watch){cache, type};
        cache->child_watches[type] =
            cache_watch(cache, (struct watch_options){.api_version = child_kinds[type].api_version,
                                                      .plural = child_kinds[type].plural,
                                                      .query = "labelSelector=" LABEL_JOB_UID,
                                                      .metadata_only = type != CHILD_PROVISIONING_REQUEST,
                                                      .update = on_child,
                                                      .remove = on_child_deleted,
                                                      .listing = on_listing,
                                                      .context = watch});
    }
}
