#include "operator/pools/signals.h"

#include "api/kube/messages.h"
#include "operator/cache/record.h"

static void *on_event(void *context, void *value, json_t *object)
{
    struct cache *cache = context;
    struct pod *pod = watch_find(cache->child_watches[CHILD_POD], tree_text(object, "involvedObject.uid"));
    struct observed_pod *observed = pod ? pod->observed : NULL;
    const char *message =
        FORMAT("%.300s", text_or(tree_text(object, "message"), "the autoscaler cannot add a node"));

    if (!observed || !observed->placeholder || observed->bound)
        return NULL;
    if (tree_is(object, "reason", "TriggeredScaleUp")) {
        observed->scale_up_triggered = true;
    } else if (tree_is(object, "reason", "NotTriggerScaleUp")) {
        text_replace(&observed->no_scale_up, message);
    } else {
        text_replace(&observed->scale_up_failure, message);
        message_read_failed_zones(tree_text(object, "message"), &observed->failed_zones);
    }
    record_touch(pod->owner);
    return NULL;
}

void pool_signals_watch(struct cache *cache)
{
    static const char *const queries[] = {"fieldSelector=reason%3DFailedScaleUp",
                                          "fieldSelector=reason%3DNotTriggerScaleUp",
                                          "fieldSelector=reason%3DTriggeredScaleUp"};

    for (size_t i = 0; i < ARRAY_LEN(queries); i++)
        cache_watch(cache,
                    (struct watch_options){
                        .api_version = "v1", .plural = "events", .query = queries[i], .update = on_event});
}
