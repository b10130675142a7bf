#include "api/render/fence.h"

#include "api/kube/names.h"
#include "base/embed.h"

EMBED(fence_script, "api/render/fence.sh");

#define FOLDER "/var/run/muster-lease"

/* A probe that times out counts as failed, and a busy node must stop no job. */
enum { PERIOD_SECONDS = 5, TIMEOUT_SECONDS = 3600 };

int64_t fence_moment(int64_t leased_until)
{
    return (leased_until + FENCE_SLACK) / SECOND * SECOND;
}

void fence_set(json_t *pod, int64_t moment)
{
    tree_set_entry(pod, "metadata.annotations", ANNOTATION_STOP_AT,
                   FORMAT("%lld", (long long)(moment / SECOND)));
}

int64_t fence_of(const json_t *pod)
{
    int64_t seconds = 0;

    text_to_int(tree_entry(pod, "metadata.annotations", ANNOTATION_STOP_AT), &seconds);
    return max64(min64(seconds, INT64_MAX / 2 / SECOND), 0) * SECOND;
}

void fence_wire(const struct wiring *wiring)
{
    fence_set(wiring->pod, fence_moment(wiring->render->leased_until));
    /* The kubelet would start a stopped container again. The operator restarts these pods instead. */
    tree_set(wiring->pod, "spec.restartPolicy", json_string("Never"));
    wiring_volume(wiring, APP_CONTAINERS, "muster-lease",
                  json_pack("{s:{s:[{s:s,s:{s:s}}]}}", "downwardAPI", "items", "path", "stop-at", "fieldRef",
                            "fieldPath", "metadata.annotations['" ANNOTATION_STOP_AT "']"),
                  json_pack("{s:s,s:b}", "mountPath", FOLDER, "readOnly", 1));
    TREE_EACH(container, tree_get(wiring->pod, "spec.containers")) {
        const char *log = text_or(tree_text(container, "terminationMessagePath"), "/dev/termination-log");

        if (!tree_get(container, "livenessProbe"))
            tree_set(container, "livenessProbe",
                     json_pack("{s:{s:[s,s,s,s,s,s,s]},s:i,s:i,s:i}", "exec", "command", "sh", "-c",
                               fence_script, "fence", FOLDER "/stop-at", log, FENCE_MESSAGE, "periodSeconds",
                               PERIOD_SECONDS, "timeoutSeconds", TIMEOUT_SECONDS, "failureThreshold", 1));
    }
}
