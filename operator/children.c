/* The objects besides pods that jobs own. Only their metadata is read, but for a ProvisioningRequest's
 * verdict. */
#include "api/names.h"
#include "operator/cluster.h"

struct child_watch {
    struct cluster *cluster;
    enum child_type type;
};

struct child {
    struct observed_child observed; /* first, so that one is the other */
    struct record *owner;
};

static struct child *add(struct record *record, enum child_type type, const char *name, const char *uid)
{
    struct child *child = xcalloc(1, sizeof *child);

    *child = (struct child){{.type = type, .name = xstrdup(name), .uid = xstrdup(uid)}, record};
    *APPEND(record->children, record->child_count) = &child->observed;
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
    free(child);
}

static void on_child_deleted(void *context, void *value, json_t *last)
{
    struct child *child = value;
    struct record *record = child->owner;

    for (size_t i = 0; i < record->child_count; i++)
        if (record->children[i] == &child->observed)
            record->children[i--] = record->children[--record->child_count];
    record_touch(record);
    children_free(&child->observed);
}

static void read_verdict(struct observed_child *child, const json_t *conditions)
{
    static const char *const failures[] = {"Failed", "CapacityRevoked", "BookingExpired"};

    child->provisioned = tree_is(tree_find(conditions, "type", "Provisioned"), "status", "True");
    for (size_t i = 0; i < ARRAY_LEN(failures); i++) {
        const json_t *condition = tree_find(conditions, "type", failures[i]);
        if (tree_is(condition, "status", "True"))
            text_replace(&child->failure, text_or(tree_text(condition, "message"), failures[i]));
    }
}

static void *on_child(void *context, void *value, json_t *object)
{
    const struct child_watch *watch = context;
    struct record *owner = record_of_child(watch->cluster, object);
    struct child *child = value;

    if (child && child->owner != owner) {
        on_child_deleted(context, child, NULL);
        child = NULL;
    }
    if (!owner)
        return NULL;
    if (!child)
        child =
            add(owner, watch->type, tree_text(object, "metadata.name"), tree_text(object, "metadata.uid"));
    text_replace(&child->observed.hash, tree_entry(object, "metadata.annotations", ANNOTATION_HASH));
    child->observed.deleting |= tree_get(object, "metadata.deletionTimestamp") != NULL;
    read_verdict(&child->observed, tree_get(object, "status.conditions"));
    record_touch(owner);
    return child;
}

void children_watch(struct cluster *cluster)
{
    for (int type = 0; type < CHILD_TYPES; type++) {
        /* Watching Secrets would take the right to read them all. */
        if (type == CHILD_POD || type == CHILD_SECRET)
            continue;
        struct child_watch *watch = xcalloc(1, sizeof *watch);

        *watch = (struct child_watch){cluster, type};
        cluster->child_watches[type] =
            cluster_watch(cluster, (struct watch_options){.api_version = child_kinds[type].api_version,
                                                          .plural = child_kinds[type].plural,
                                                          .query = "labelSelector=" LABEL_JOB_UID,
                                                          .metadata_only = type != CHILD_PROVISIONING_REQUEST,
                                                          .update = on_child,
                                                          .remove = on_child_deleted,
                                                          .context = watch});
    }
}
