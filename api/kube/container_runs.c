#include "api/kube/container_runs.h"

#include "api/kube/names.h"
#include "base/clock.h"
#include "base/url.h"

#include <stdlib.h>

static void add(struct container_runs *runs, const json_t *status, int restart, bool previous)
{
    const json_t *end = tree_get(status, previous ? "lastState.terminated" : "state.terminated");
    int64_t ended_at = tree_time(end, "finishedAt");

    *APPEND(runs->items, runs->count) = (struct container_run){text_or(tree_text(status, "name"), ""),
                                                               restart,
                                                               previous,
                                                               !end           ? 0
                                                               : ended_at > 0 ? ended_at
                                                                              : clock_now(),
                                                               (int)tree_int(end, "exitCode", 0),
                                                               tree_text(end, "reason"),
                                                               tree_get(end, "message")};
}

struct container_runs container_runs_of(const json_t *pod)
{
    static const char *const lists[] = {"status.initContainerStatuses", "status.containerStatuses"};
    bool ended = tree_is(pod, "status.phase", "Succeeded") || tree_is(pod, "status.phase", "Failed");
    struct container_runs runs = {.more_to_come = !ended && !tree_get(pod, lists[1])};

    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        TREE_EACH(status, tree_get(pod, lists[i])) {
            int restarts = (int)tree_int(status, "restartCount", 0);
            bool started = tree_get(status, "state.running") || tree_get(status, "state.terminated");

            /* While a container waits, its count is still that of its last run. */
            if (tree_get(status, "lastState.terminated") && restarts >= started)
                add(&runs, status, restarts - started, true);
            if (started)
                add(&runs, status, restarts, false);
            runs.more_to_come |= !ended && (!started || tree_int(status, "state.terminated.exitCode", 0));
        }
    return runs;
}

void container_runs_clear(struct container_runs *runs)
{
    free(runs->items);
    *runs = (struct container_runs){0};
}

void container_run_add_path(const struct container_run *run, struct text *path)
{
    text_printf(path, "/log?timestamps=true");
    url_add_query(path, "container", run->container);
    url_add_query(path, "previous", run->previous ? "true" : NULL);
}

char *container_run_key(const struct container_run *run)
{
    return xasprintf("%s.%d.zst", run->container, run->restart);
}

json_t *container_runs_trim_pod(const json_t *pod)
{
    static const char *const kept[] = {"metadata.name",
                                       "metadata.namespace",
                                       "metadata.uid",
                                       "metadata.labels",
                                       "spec.nodeName",
                                       "status.phase",
                                       "status.initContainerStatuses",
                                       "status.containerStatuses"};
    static const char *const notes[] = {ANNOTATION_ROUND, ANNOTATION_DEFAULT_CONTAINER};
    json_t *trimmed = json_object();

    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        tree_copy(trimmed, kept[i], pod, kept[i]);
    for (size_t i = 0; i < ARRAY_LEN(notes); i++)
        tree_set_entry(trimmed, "metadata.annotations", notes[i],
                       tree_entry(pod, "metadata.annotations", notes[i]));
    return trimmed;
}
