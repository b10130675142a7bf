/* The cluster autoscaler tells a pod that it will get no node only by an Event. */
#include "operator/pools.h"

static void *on_event(void *context, void *value, json_t *object)
{
    struct cluster *cluster = context;
    struct pod *pod = watch_find(cluster->child_watches[CHILD_POD], tree_text(object, "involvedObject.uid"));

    if (!pod || !pod->observed || !pod->observed->placeholder || pod->observed->bound)
        return NULL;
    pod->observed->cannot_grow = true;
    text_replace(&pod->observed->message,
                 FORMAT("%.300s", text_or(tree_text(object, "message"), "the autoscaler cannot add a node")));
    record_touch(pod->owner);
    return NULL;
}

void pool_signals_watch(struct cluster *cluster)
{
    static const char *const queries[] = {"fieldSelector=reason%3DFailedScaleUp",
                                          "fieldSelector=reason%3DNotTriggerScaleUp"};

    for (size_t i = 0; i < ARRAY_LEN(queries); i++)
        cluster_watch(cluster,
                      (struct watch_options){
                          .api_version = "v1", .plural = "events", .query = queries[i], .update = on_event});
}
