/* Volcano's life-cycle policies, as rules of the normal form. */
#include "api/kinds/volcano/volcano.h"

static const char *const events[][2] = {{"PodFailed", "PodFailed"},
                                        {"PodEvicted", "PodEvicted"},
                                        {"PodPending", "PodPending"},
                                        {"TaskCompleted", "RoleSucceeded"},
                                        {"TaskFailed", "RoleFailed"}};
static const char *const actions[][2] = {{"RestartJob", "RestartJob"}, {"RestartTask", "RestartRole"},
                                         {"RestartPod", "RestartPod"}, {"CompleteJob", "SucceedJob"},
                                         {"AbortJob", "FailJob"},      {"TerminateJob", "FailJob"}};

struct policy {
    struct reader *reader;
    const json_t *written;
    const char *path;
    const json_t *task; /* This is NULL for a policy of the whole job. */
    const char *role;
    json_t *seen; /* The list has covered these events and exit codes so far. */
};

static void add_rule(const struct policy *policy, const char *event)
{
    /* With a time-out, an evicted pod is made again, and the action follows only if it does not start in
     * time. */
    if (text_equal(event, "PodEvicted") && tree_get(policy->written, "timeout")) {
        reader_add_rule(policy->reader, policy->role, event, "RestartPod");
        event = "PodPending";
    }
    for (size_t i = 0; i < ARRAY_LEN(actions); i++) {
        if (!tree_is(policy->written, "action", actions[i][0]))
            continue;
        json_t *rule = reader_add_rule(policy->reader, policy->role, event, actions[i][1]);
        int64_t retries = tree_int(policy->task, "maxRetry", 0);

        tree_copy(rule, "exitCode", policy->written, "exitCode");
        if (!text_equal(event, "RoleFailed"))
            tree_copy(rule, "after", policy->written, "timeout");
        else if (tree_get(policy->written, "timeout"))
            findings_warn(policy->reader->findings, FORMAT("%s.timeout", policy->path),
                          "has no effect for TaskFailed, which is acted on at once");
        if (text_equal(event, "RoleFailed") && retries)
            tree_set(rule, "restarts", json_integer(retries < 0 ? INT32_MAX : retries));
    }
}

static bool claim(const struct policy *policy, const char *field, const char *what)
{
    bool clash =
        json_object_get(policy->seen, what) ||
        (json_object_size(policy->seen) && (text_equal(what, "*") || json_object_get(policy->seen, "*")));

    if (clash)
        findings_error(policy->reader->findings, FORMAT("%s.%s", policy->path, field),
                       "duplicate: an earlier policy already covers %s; keep one", what);
    json_object_set_new(policy->seen, what, json_true());
    return !clash;
}

static void read_event(const struct policy *policy, const char *field, const char *event)
{
    bool any = text_equal(event, "*"), known = false, timed = tree_get(policy->written, "timeout");

    if (!claim(policy, field, event))
        return;
    for (size_t i = 0; i < ARRAY_LEN(events); i++) {
        /* Every pod is pending at first, so that event means something only with a time-out. */
        if ((any || text_equal(event, events[i][0])) && (timed || !text_equal(events[i][0], "PodPending"))) {
            add_rule(policy, events[i][1]);
            known = true;
        }
    }
    if (!known)
        findings_warn(policy->reader->findings, FORMAT("%s.%s", policy->path, field), "has no effect: %s",
                      text_equal(event, "PodPending") ? "PodPending needs a timeout"
                                                      : "Muster never raises this event");
}

static void read_policy(const struct policy *policy)
{
    const char *event = tree_text(policy->written, "event");
    json_t *more = tree_get(policy->written, "events");
    bool by_event = event || json_array_size(more);

    if (by_event == (tree_get(policy->written, "exitCode") != NULL)) {
        findings_error(policy->reader->findings, FORMAT("%s.event", policy->path),
                       "a policy needs either events or an exitCode, and not both");
        return;
    }
    if (!by_event &&
        claim(policy, "exitCode", FORMAT("exit code %d", (int)tree_int(policy->written, "exitCode", 0))))
        add_rule(policy, "PodFailed");
    if (event && !tree_has_text(more, event))
        read_event(policy, "event", event);
    TREE_EACH(item, more)
        read_event(policy, FORMAT("events[%zu]", TREE_INDEX(item)), json_string_value(item));
}

static void read_list(struct reader *reader, const json_t *task, const char *role, const char *path)
{
    json_auto_t *seen = json_object();

    TREE_EACH(written, tree_get(task ? task : reader->from, "policies"))
        read_policy(&(struct policy){reader, written, FORMAT("%s.policies[%zu]", path, TREE_INDEX(written)),
                                     task, role, seen});
}

void volcano_read_policies(struct reader *reader)
{
    TREE_EACH(task, tree_get(reader->from, "tasks"))
        read_list(reader, task,
                  tree_text(json_array_get(tree_get(reader->to, "roles"), TREE_INDEX(task)), "name"),
                  FORMAT("spec.tasks[%zu]", TREE_INDEX(task)));
    read_list(reader, NULL, NULL, "spec");
    /* With no policy for it, a failed pod stays failed and the others go on. */
    reader_add_rule(reader, NULL, "PodFailed", "Ignore");
}
