/* batch/v1 Job. Each completion is an index of the one role, whether or not its pods are told so. */
#include "api/kinds/kinds.h"
#include "base/clock.h"

#define PREFIX "batch.kubernetes.io/"
#define COMPLETION_INDEX PREFIX "job-completion-index"

/* An export carries the labels that tied the pods to the Job that it was taken from. */
static void drop_generated_labels(json_t *template)
{
    static const char *const generated[] = {"controller-uid", PREFIX "controller-uid", "job-name",
                                            PREFIX "job-name"};

    for (size_t i = 0; i < ARRAY_LEN(generated); i++)
        json_object_del(tree_get(template, "metadata.labels"), generated[i]);
}

static void read_batch(struct reader *reader)
{
    static const char *const copied[] = {"backoffLimit", "activeDeadlineSeconds", "ttlSecondsAfterFinished",
                                         "suspend"};
    json_t *template = tree_get(reader->from, "template");
    json_t *role = reader_add_role(reader, "worker", "spec", template);
    int64_t parallelism = tree_int(reader->from, "parallelism", 1),
            completions = tree_int(reader->from, "completions", -1);
    bool indexed = tree_is(reader->from, "completionMode", "Indexed");

    if (!parallelism)
        findings_error(reader->findings, "spec.parallelism",
                       "must be at least 1; to hold the job back, set suspend: true");
    if (indexed && completions < 0 && tree_get(reader->from, "parallelism"))
        findings_error(reader->findings, "spec.completions", "is required for an Indexed job; add it");
    if (!tree_is(template, "spec.restartPolicy", "Never") &&
        !tree_is(template, "spec.restartPolicy", "OnFailure"))
        findings_error(reader->findings, "spec.template.spec.restartPolicy", "must be Never or OnFailure");
    if (tree_true(reader->from, "manualSelector"))
        findings_warn(reader->findings, "spec.manualSelector",
                      "has no effect: Muster knows a job's pods by its UID");
    reader_check_managed_by(reader, "managedBy");
    drop_generated_labels(template);

    tree_set(role, "replicas", json_integer(completions < 0 ? parallelism : completions));
    tree_set(role, "parallelism", json_integer(max64(parallelism, 1)));
    reader_alias(reader, "spec.roles[0].replicas", "spec.completions");
    /* Indexed pods are often peers, and start together. Others are independent, and start as room allows. */
    if (!indexed)
        tree_set(role, "minAvailable", json_integer(1));
    if (completions < 0 && parallelism > 1)
        tree_set(reader->to, "successPolicy", json_pack("{s:s,s:i}", "when", "Ended", "count", 1));
    tree_set(reader->to, "options.indexed", json_boolean(indexed));
    tree_set(reader->to, "restartScope", json_string("Pod"));
    tree_set(reader->to, "cleanPodPolicy", json_string("Running"));
    reader_add_rule(reader, NULL, "PodFailed", "RestartPod");
    for (size_t i = 0; i < ARRAY_LEN(copied); i++)
        reader_copy(reader, copied[i], copied[i]);
}

static char *hostname(const struct job *job, int role, int index)
{
    return tree_true(job->options, "indexed") ? xasprintf("%s-%d", job->name, index) : NULL;
}

static void wire(const struct wiring *wiring)
{
    if (!tree_true(wiring->job->options, "indexed"))
        return;
    tree_set_entry(wiring->pod, "metadata.labels", COMPLETION_INDEX, FORMAT("%d", wiring->index));
    tree_set_entry(wiring->pod, "metadata.annotations", COMPLETION_INDEX, FORMAT("%d", wiring->index));
    wiring_env(wiring, EVERY_CONTAINER, "JOB_COMPLETION_INDEX", "%d", wiring->index);
}

static void label(const struct wiring *wiring)
{
    json_object_update_new(tree_get(wiring->pod, "metadata.labels"),
                           json_pack("{s:s,s:s,s:s,s:s}", "job-name", wiring->job->name, PREFIX "job-name",
                                     wiring->job->name, "controller-uid", wiring->render->owner.uid,
                                     PREFIX "controller-uid", wiring->render->owner.uid));
}

static void add_condition(json_t *object, const char *type, const struct status *status)
{
    const json_t *current = json_array_get(status->conditions, json_array_size(status->conditions) - 1);
    json_t *condition = json_deep_copy(current);

    tree_set(condition, "type", json_string(type));
    json_array_append_new(tree_array(object, "conditions"), condition);
}

/* The API server holds a Job's status to strict rules: an end comes after its interim condition, and only
 * once no pod is active; and a time, which it keeps in whole seconds, must not change. */
static json_t *write_status(const struct status *status, const struct job *job, const char *uid)
{
    const struct role_status none = {0}, *role = job ? &status->roles[0] : &none;
    bool final = phase_is_final(status->phase), suspended = status->phase == PHASE_SUSPENDED;
    json_t *object =
        json_pack("{s:i,s:i,s:i,s:i}", "active", final ? 0 : role->active, "ready", final ? 0 : role->ready,
                  "succeeded", role->succeeded, "failed", status->retries + role->failed);

    tree_set(object, "startTime",
             tree_moment((status->started_at || !final ? status->started_at : status->finished_at) / SECOND *
                         SECOND));
    if (job && tree_true(job->options, "indexed")) {
        autofree char *indexes = status_indexes(role, SLOT_SUCCEEDED);
        tree_set(object, "completedIndexes", json_string(indexes));
    }
    if (status->phase == PHASE_SUCCEEDED) {
        add_condition(object, "SuccessCriteriaMet", status);
        add_condition(object, "Complete", status);
        tree_set(object, "completionTime", tree_moment(status->finished_at / SECOND * SECOND));
    } else if (status->phase == PHASE_FAILED) {
        add_condition(object, "FailureTarget", status);
        add_condition(object, "Failed", status);
    } else if (status->phase != PHASE_RUNNING) {
        add_condition(object, suspended ? "Suspended" : phase_name(status->phase), status);
    }
    return object;
}

/* Kubernetes's own controller runs every other Job. */
static bool is_ours(const json_t *object)
{
    return tree_is(object, "spec.managedBy", MANAGED_BY_MUSTER);
}

static const struct framework batch = {.name = "batch",
                                       .options_type = "BatchOptions",
                                       .why_fixed = "a Job's completions are fixed when it is submitted",
                                       .hostname = hostname,
                                       .wire = wire};
static const struct family family_batch = {label, write_status, is_ours};

const struct kind kind_batch = {"batch/v1", "Job",         "jobs", "BatchJobSpec",
                                NULL,       &family_batch, &batch, read_batch};
