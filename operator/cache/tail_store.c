#include "operator/cache/tail_store.h"

#include "api/names.h"

#include <stdlib.h>

#define ANNOTATION_SIZE "muster.dev/size"
enum { MOST_TAILS = 4000, MOST_BYTES = 64 << 20 };

struct tail {
    char *name, *uid;
    int64_t version, size;
    bool counted; /* until its deletion is asked for */
};

struct tail_store {
    struct kube *kube;
    struct watch *watch;
    int64_t count, bytes;
};

static void count(struct tail_store *store, struct tail *tail, bool counted)
{
    store->count += counted - tail->counted;
    store->bytes += (counted - tail->counted) * tail->size;
    tail->counted = counted;
}

static void *on_tail(void *store, void *value, json_t *object)
{
    struct tail *tail = value;

    if (tail)
        return tail;
    tail = xcalloc(1, sizeof *tail);
    *tail = (struct tail){xstrdup(tree_text(object, "metadata.name")),
                          xstrdup(tree_text(object, "metadata.uid")), kube_version(object)};
    text_to_int(tree_entry(object, "metadata.annotations", ANNOTATION_SIZE), &tail->size);
    count(store, tail, true);
    return tail;
}

static void on_tail_deleted(void *store, void *value, json_t *last)
{
    autofree struct tail *tail = value;

    count(store, tail, false);
    free(tail->name);
    free(tail->uid);
}

struct tail_store *tail_store_watch(struct kube *kube)
{
    struct tail_store *store = xcalloc(1, sizeof *store);

    store->kube = kube;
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

static bool delete_oldest(struct tail_store *store)
{
    struct tail *oldest = NULL;

    WATCH_EACH(struct tail, tail, store->watch)
        if (tail->counted && (!oldest || tail->version < oldest->version))
            oldest = tail;
    if (!oldest)
        return false;
    autofree char *path = kube_path("v1", "configmaps", MUSTER_NAMESPACE, oldest->name);
    count(store, oldest, false);
    kube_delete(store->kube, path, (struct kube_deletion){oldest->uid}, NULL, NULL);
    return true;
}

void tail_store_add(struct tail_store *store, json_t *tail, kube_done *done, void *context)
{
    int64_t size = (int64_t)json_dumpb(tail, NULL, 0, JSON_COMPACT);

    while ((store->count >= MOST_TAILS || store->bytes + size > MOST_BYTES) && delete_oldest(store))
        ;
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
