/* Volcano's Job: its tasks and gang, its labels and its status. */
#include "api/kinds/volcano/volcano.h"

/* Volcano lets containers restart without end, and its MPI jobs rely on a few restarts while workers come up.
 */
enum { DEFAULT_MAX_RETRY = 3, CONTAINER_RESTARTS = 20 };

static void read_task(struct reader *reader, json_t *task, size_t index)
{
    const char *path = FORMAT("spec.tasks[%zu]", index), *name = text_or(tree_text(task, "name"), "");
    json_t *template = tree_get(task, "template");
    json_t *role = reader_add_role(reader, *name ? name : FORMAT("default%zu", index), path, template);
    int64_t replicas = tree_int(task, "replicas", 0);

    tree_set(role, "replicas", json_integer(replicas));
    if (!tree_get(task, "replicas"))
        findings_warn(reader->findings, FORMAT("%s.replicas", path),
                      "is unset, which in a Volcano Job means no pod; set it");
    if (tree_int(task, "minAvailable", 0) > replicas && !reader->options->accepted)
        findings_error(reader->findings, FORMAT("%s.minAvailable", path),
                       "is more than the task's %lld replicas; lower it", (long long)replicas);
    if (json_array_size(tree_get(task, "dependsOn.name"))) {
        tree_copy(role, "dependsOn.roles", task, "dependsOn.name");
        tree_set(role, "dependsOn.any", json_boolean(tree_is(task, "dependsOn.iteration", "any")));
        reader_alias(reader, FORMAT("spec.roles[%zu].dependsOn.roles", index),
                     FORMAT("%s.dependsOn.name", path));
    }
    if (!tree_get(template, "spec"))
        return;
    tree_set(role, "restartPolicy",
             json_string(text_or(tree_text(template, "spec.restartPolicy"), "Always")));
    if (!tree_get(template, "spec.schedulerName"))
        tree_set(template, "spec.schedulerName",
                 json_string(text_or(tree_text(reader->from, "schedulerName"), "volcano")));
    if (!tree_get(template, "spec.priorityClassName"))
        tree_copy(template, "spec.priorityClassName", reader->from, "priorityClassName");
    if (tree_true(template, "spec.hostNetwork") && !tree_get(template, "spec.dnsPolicy"))
        tree_set(template, "spec.dnsPolicy", json_string("ClusterFirstWithHostNet"));
    tree_set_entry(template, "metadata.annotations", "volcano.sh/numa-topology-policy",
                   tree_text(task, "topologyPolicy"));
}

static int64_t task_minimum(const json_t *task)
{
    return min64(tree_int(task, "minAvailable", JOB_MOST_PODS), tree_int(task, "replicas", 0));
}

/* Volcano's minAvailable counts pods of any task, and a gang needs to know which. Each pass hands out what
 * is left: the tasks' own minimums, then one pod a task, then the rest. Tasks that wait for others go last.
 */
static void share_minimum(struct reader *reader, int64_t left)
{
    enum { OWN_MINIMUM, ONE_EACH, DEFAULT_MINIMUM, THE_REST, PASSES };
    json_t *tasks = tree_get(reader->from, "tasks"), *roles = tree_get(reader->to, "roles");

    for (int pass = 0; pass < PASSES; pass++)
        for (int waits = 0; waits < 2; waits++)
            TREE_EACH(role, roles) {
                const json_t *task = json_array_get(tasks, TREE_INDEX(role));
                int64_t replicas = tree_int(role, "replicas", 0), has = tree_int(role, "minAvailable", 0);
                int64_t wanted[PASSES] = {tree_int(task, "minAvailable", 0), min64(task_minimum(task), 1),
                                          task_minimum(task), replicas};
                int64_t more = (tree_get(role, "dependsOn") != NULL) == waits
                                   ? max64(min64(min64(wanted[pass], replicas) - has, left), 0)
                                   : 0;

                tree_set(role, "minAvailable", json_integer(has + more));
                left -= more;
            }
}

static void read_gang(struct reader *reader)
{
    json_t *tasks = tree_get(reader->from, "tasks");
    int64_t total = 0, minimums = 0, stated = tree_int(reader->from, "minAvailable", 0);

    TREE_EACH(task, tasks) {
        total += tree_int(task, "replicas", 0);
        minimums += task_minimum(task);
    }
    if (stated > total && !reader->options->accepted)
        findings_error(reader->findings, "spec.minAvailable",
                       "is %lld, but the tasks have only %lld replicas in all; lower it", (long long)stated,
                       (long long)total);
    if (tree_int(reader->from, "minSuccess", 0) > total && !reader->options->accepted)
        findings_error(reader->findings, "spec.minSuccess", "is more than the tasks' %lld replicas; lower it",
                       (long long)total);
    int64_t minimum = stated ? stated : minimums;
    share_minimum(reader, max64(minimum, 1));

    bool resizable = !volcano_plugins_fix_sizes(tree_get(reader->from, "plugins"));
    TREE_EACH(role, tree_get(reader->to, "roles")) {
        const json_t *task = json_array_get(tasks, TREE_INDEX(role));

        if (resizable)
            tree_set(role, "minReplicas",
                     json_integer(stated ? tree_int(role, "minAvailable", 0)
                                         : min64(tree_int(task, "minAvailable", 1), task_minimum(task))));
        if (minimum >= minimums)
            tree_set(role, "minSucceeded", json_integer(task_minimum(task)));
    }
    bool early = tree_get(reader->from, "minSuccess");
    tree_set(reader->to, "successPolicy",
             json_pack("{s:s,s:I}", "when", early ? "Any" : "Ended", "count",
                       (json_int_t)tree_int(reader->from, "minSuccess", minimum)));
}

static void read_volcano(struct reader *reader)
{
    int64_t retries = tree_int(reader->from, "maxRetry", 0), container_restarts = CONTAINER_RESTARTS;

    reader_alias(reader, "spec.roles", "spec.tasks");
    TREE_EACH(task, tree_get(reader->from, "tasks")) {
        int64_t own = tree_int(task, "maxRetry", 0);

        read_task(reader, task, TREE_INDEX(task));
        container_restarts = max64(container_restarts, own < 0 ? INT32_MAX : own);
    }
    tree_set(reader->to, "containerRestartLimit", json_integer(container_restarts));
    read_gang(reader);
    volcano_read_policies(reader);
    reader_copy(reader, "options.plugins", "plugins");
    reader_copy(reader, "options.volumes", "volumes");
    reader_copy(reader, "scheduling.queue", "queue");
    reader_copy(reader, "scheduling.priorityClassName", "priorityClassName");
    reader_copy(reader, "ttlSecondsAfterFinished", "ttlSecondsAfterFinished");
    /* Volcano counts a restart before it compares, so maxRetry is the number of runs. */
    tree_set(reader->to, "backoffLimit", json_integer((retries ? retries : DEFAULT_MAX_RETRY) - 1));
    tree_set(reader->to, "restartScope", json_string("Pod"));
    tree_set(reader->to, "cleanPodPolicy", json_string("Running"));
}

static void label(const struct wiring *wiring)
{
    static const char *const inherited[] = {"volcano.sh/preemptable", "volcano.sh/cooldown-time",
                                            "volcano.sh/revocable-zone"};
    const struct job *job = wiring->job;
    json_auto_t *entries =
        json_pack("{s:s,s:s,s:s,s:o}", "volcano.sh/job-name", job->name, "volcano.sh/task-spec",
                  job->roles[wiring->role].title, "volcano.sh/queue-name",
                  text_or(tree_text(job->object, "spec.scheduling.queue"), "default"),
                  "volcano.sh/task-index", tree_format("%d", wiring->index));

    json_object_update(tree_object(wiring->pod, "metadata.labels"), entries);
    json_object_update(tree_object(wiring->pod, "metadata.annotations"), entries);
    tree_set_entry(wiring->pod, "metadata.labels", "volcano.sh/job-namespace", job->namespace);
    for (size_t i = 0; i < ARRAY_LEN(inherited); i++) {
        tree_set_entry(wiring->pod, "metadata.annotations", inherited[i], job_annotation(job, inherited[i]));
        tree_set_entry(wiring->pod, "metadata.labels", inherited[i],
                       tree_entry(job->object, "metadata.labels", inherited[i]));
    }
}

static const char *volcano_phase(const struct status *status)
{
    static const char *const phases[] = {
        [PHASE_QUEUED] = "Pending",   [PHASE_PROVISIONING] = "Pending", [PHASE_STARTING] = "Pending",
        [PHASE_RUNNING] = "Running",  [PHASE_STOPPING] = "Restarting",  [PHASE_SUSPENDED] = "Aborted",
        [PHASE_RETURNED] = "Pending", [PHASE_SUCCEEDED] = "Completed",  [PHASE_FAILED] = "Failed"};

    return phases[status->phase];
}

static json_t *write_status(const struct status *status, const struct job *job, const char *uid)
{
    const json_t *current = json_array_get(status->conditions, json_array_size(status->conditions) - 1);
    const json_t *refusal = status_condition(status, "ResizeRefused");
    json_t *since = tree_get(current, "lastTransitionTime");
    json_t *counts = json_object();
    int pending = 0, running = 0, succeeded = 0, failed = 0, minimum = 0;

    for (int i = 0; job && i < job->role_count; i++) {
        const struct role_status *role = &status->roles[i];

        pending += role->active - role->ready;
        running += role->ready;
        succeeded += role->succeeded;
        failed += role->failed;
        minimum += role_gang_size(&job->roles[i], role->size);
        json_auto_t *phases = json_pack("{s:i,s:i,s:i,s:i}", "Pending", role->active - role->ready, "Running",
                                        role->ready, "Succeeded", role->succeeded, "Failed", role->failed);

        /* Volcano lists only the phases that pods are in, and TorchX takes the first for the task's. */
        TREE_EACH_FIELD(phase, phases)
            if (!json_integer_value(phase.value))
                json_object_del(phases, phase.key);
        if (json_object_size(phases))
            json_object_set_new(counts, job->roles[i].title, json_pack("{s:O}", "phase", phases));
    }
    /* Volcano's conditions hold only phases, so a refused resize shows in the state. */
    const json_t *told = refusal ? refusal : current;
    return json_pack("{s:{s:s,s:O*,s:O*,s:O*},s:[{s:s,s:O*}],s:i,s:i,s:i,s:i,s:i,s:i,s:i,s:o}", "state",
                     "phase", volcano_phase(status), "reason", tree_get(told, "reason"), "message",
                     tree_get(told, "message"), "lastTransitionTime", since, "conditions", "status",
                     volcano_phase(status), "lastTransitionTime", since, "pending", pending, "running",
                     running, "succeeded", succeeded, "failed", failed, "minAvailable", minimum, "retryCount",
                     status->restarts, "version", status->round, "taskStatusCount", counts);
}

static bool is_ours(const json_t *object)
{
    return !tree_get(object, "status.state.phase");
}

static const struct family family_volcano = {
    .label = label, .write_status = write_status, .is_ours = is_ours, .labels_tasks = true};

const struct kind kind_volcano = {.api_version = "batch.volcano.sh/v1alpha1",
                                  .name = "Job",
                                  .plural = "jobs",
                                  .spec_type = "VolcanoJobSpec",
                                  .family = &family_volcano,
                                  .framework = &framework_volcano,
                                  .read = read_volcano};
