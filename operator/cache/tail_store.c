#include "operator/cache/tail_store.h"

#include "api/kube/names.h"
#include "base/loop/shares.h"

#include <stdlib.h>

#define ANNOTATION_SIZE "muster.dev/size"
#define ANNOTATION_NAMESPACE "muster.dev/namespace"
enum { MOST_TAILS = 4000, MOST_BYTES = 64 << 20 };

struct tail {
    char *name, *uid, *namespace;
    int64_t version;
    struct charge slot, bytes; /* These are held until its deletion is asked for. */
};

struct tail_store {
    struct kube *kube;
    struct watch *watch;
    struct shares *slots, *bytes;
};

static void release(struct tail *tail)
{
    charge_end(&tail->slot);
    charge_end(&tail->bytes);
}

static void *on_tail(void *context, void *value, json_t *object)
{
    const struct tail_store *store = context;
    struct tail *tail = value;
    int64_t size = 0;

    if (tail)
        return tail;
    tail = xcalloc(1, sizeof *tail);
    *tail =
        (struct tail){xstrdup(tree_text(object, "metadata.name")), xstrdup(tree_text(object, "metadata.uid")),
                      xstrdup(text_or(tree_entry(object, "metadata.annotations", ANNOTATION_NAMESPACE), "")),
                      kube_version(object)};
    text_to_int(tree_entry(object, "metadata.annotations", ANNOTATION_SIZE), &size);
    shares_take(store->slots, (struct share_holder){tail->namespace}, 1, &tail->slot);
    shares_take(store->bytes, (struct share_holder){tail->namespace}, size, &tail->bytes);
    return tail;
}

static void on_tail_deleted(void *store, void *value, json_t *last)
{
    autofree struct tail *tail = value;

    release(tail);
    free(tail->namespace);
    free(tail->name);
    free(tail->uid);
}

struct tail_store *tail_store_watch(struct kube *kube)
{
    struct tail_store *store = xcalloc(1, sizeof *store);

    *store = (struct tail_store){kube, .slots = shares_create(kube_loop(kube), (struct share_limits){0}),
                                 .bytes = shares_create(kube_loop(kube), (struct share_limits){0})};
    store->watch = watch_start(kube, &(struct watch_options){.api_version = "v1",
                                                             .plural = "configmaps",
                                                             .namespace = MUSTER_NAMESPACE,
                                                             .query = "labelSelector=" LABEL_TAIL_OF,
                                                             .metadata_only = true,
                                                             .update = on_tail,
                                                             .remove = on_tail_deleted,
                                                             .context = store});
    return store;
}

/* The namespace that has the most gives way. */
static bool delete_oldest(struct tail_store *store, const struct shares *shares)
{
    const char *namespace = shares_greatest(shares);
    struct tail *oldest = NULL;

    WATCH_EACH(struct tail, tail, store->watch)
        if (tail->slot.is_held && text_equal(tail->namespace, namespace) &&
            (!oldest || tail->version < oldest->version))
            oldest = tail;
    if (!oldest)
        return false;
    autofree char *path = kube_path("v1", "configmaps", MUSTER_NAMESPACE, oldest->name);
    release(oldest);
    kube_delete(store->kube, path, (struct kube_deletion){oldest->uid}, NULL, NULL);
    return true;
}

void tail_store_add(struct tail_store *store, const char *namespace, json_t *tail, kube_done *done,
                    void *context)
{
    int64_t size = (int64_t)json_dumpb(tail, NULL, 0, JSON_COMPACT);

    while (shares_held(store->slots, NULL) >= MOST_TAILS && delete_oldest(store, store->slots))
        ;
    while (shares_held(store->bytes, NULL) + size > MOST_BYTES && delete_oldest(store, store->bytes))
        ;
    tree_set_entry(tail, "metadata.annotations", ANNOTATION_NAMESPACE, namespace);
    tree_set_entry(tail, "metadata.annotations", ANNOTATION_SIZE, FORMAT("%lld", (long long)size));
    kube_start(store->kube, &(struct kube_request){
                                .method = "POST",
                                .path = "/api/v1/namespaces/" MUSTER_NAMESPACE "/configmaps",
                                .body = tail,
                                .accept = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
                                .for_logs = true,
                                .urgent = true,
                                .on_done = done,
                                .context = context});
}
