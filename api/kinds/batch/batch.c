/* batch/v1 Job. Each completion is an index of the one role, whether or not its pods are told so. */
#include "api/kinds/batch/batch.h"

#include "api/job/batch_policy.h"
#include "api/kinds/batch/stand_in.h"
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

static void check_spec(struct reader *reader, const json_t *spec, const char *path)
{
    if (tree_is(spec, "completionMode", "Indexed") && !tree_get(spec, "completions") &&
        tree_get(spec, "parallelism"))
        findings_missing(reader->findings, FORMAT("%s.completions", path), " for an Indexed job; add it");
    if (!tree_is(spec, "template.spec.restartPolicy", "Never") &&
        !tree_is(spec, "template.spec.restartPolicy", "OnFailure"))
        findings_error(reader->findings, FORMAT("%s.template.spec.restartPolicy", path),
                       "must be Never or OnFailure");
    if (tree_true(spec, "manualSelector"))
        findings_warn(reader->findings, FORMAT("%s.manualSelector", path),
                      "has no effect: Muster knows a job's pods by its UID");
    if (!tree_is(spec, "podReplacementPolicy", "TerminatingOrFailed"))
        return;
    if (tree_get(spec, "podFailurePolicy"))
        findings_error(reader->findings, FORMAT("%s.podReplacementPolicy", path),
                       "must be Failed beside a podFailurePolicy");
    /* An API server writes that value into every Job. */
    else if (!reader->options->in_cluster)
        findings_warn(reader->findings, FORMAT("%s.podReplacementPolicy", path),
                      "is taken as Failed: a replacement gets its pod's name and room, so it is made once "
                      "that pod has stopped");
}

json_t *batch_add_role(struct reader *reader, const char *name, json_t *spec, const char *path)
{
    static const char *const copied[] = {"backoffLimit",          "backoffLimitPerIndex", "maxFailedIndexes",
                                         "activeDeadlineSeconds", "podFailurePolicy",     "successPolicy"};
    const char *own = FORMAT("spec.roles[%zu]", json_array_size(tree_get(reader->to, "roles")));
    json_t *role = reader_add_role(reader, name, path, tree_get(spec, "template")),
           *batch = tree_object(role, "batch");
    int64_t parallelism = tree_int(spec, "parallelism", 1);
    bool work_queue = tree_get(spec, "parallelism") && !tree_get(spec, "completions");

    check_spec(reader, spec, path);
    drop_generated_labels(tree_get(spec, "template"));
    tree_set(role, "replicas", json_integer(tree_int(spec, "completions", max64(parallelism, 1))));
    tree_set(role, "parallelism", json_integer(parallelism));
    tree_set(batch, "indexed", tree_is(spec, "completionMode", "Indexed") ? json_true() : NULL);
    tree_set(batch, "workQueue", work_queue ? json_true() : NULL);
    for (size_t i = 0; i < ARRAY_LEN(copied); i++)
        tree_copy(batch, copied[i], spec, copied[i]);
    if (tree_get(batch, "backoffLimitPerIndex") && !tree_get(batch, "backoffLimit"))
        tree_set(batch, "backoffLimit", json_integer(INT32_MAX));
    reader_alias(reader, FORMAT("%s.batch", own), path);
    reader_alias(reader, FORMAT("%s.replicas", own),
                 FORMAT("%s.%s", path, work_queue ? "parallelism" : "completions"));
    return role;
}

/* With no completions, the parallelism is the job's size. */
static void read_work_queue(struct reader *reader, json_t *role)
{
    const json_t *before = json_array_get(tree_get(reader->options->previous, "spec.roles"), 0);

    tree_set(reader->to, "successPolicy", json_pack("{s:s,s:i}", "when", "Ended", "count", 1));
    tree_set(role, "minReplicas", json_integer(1));
    if (tree_int(role, "parallelism", 0))
        json_object_del(role, "parallelism");
    else
        tree_copy(role, "replicas", before, "replicas");
}

static void read_batch(struct reader *reader)
{
    static const char *const copied[] = {"activeDeadlineSeconds", "ttlSecondsAfterFinished", "suspend"};
    static const char *const of_whole_job[] = {"indexed", "workQueue", "backoffLimit",
                                               "activeDeadlineSeconds"};
    json_t *role = batch_add_role(reader, "worker", reader->from, "spec"), *batch = tree_get(role, "batch");

    reader_check_managed_by(reader, "managedBy");
    /* Indexed pods are often peers, and start together. Others are independent, and start as room allows. */
    if (!tree_true(batch, "indexed") || tree_get(batch, "backoffLimitPerIndex"))
        tree_set(role, "minAvailable", json_integer(1));
    if (tree_true(batch, "workQueue"))
        read_work_queue(reader, role);
    tree_set(reader->to, "options.indexed", json_boolean(tree_true(batch, "indexed")));
    tree_copy(reader->to, "backoffLimit", batch, "backoffLimit");
    tree_set(reader->to, "restartScope", json_string("Pod"));
    tree_set(reader->to, "cleanPodPolicy", json_string("Running"));
    for (size_t i = 0; i < ARRAY_LEN(copied); i++)
        reader_copy(reader, copied[i], copied[i]);
    /* A job that is to have no pod is to hold no room either. */
    if (!tree_int(role, "parallelism", 1) && !reader->options->in_cluster) {
        json_object_del(role, "parallelism");
        tree_set(role, "parallelism", tree_true(batch, "workQueue") ? NULL : json_integer(1));
        tree_set(reader->to, "suspend", tree_int(role, "replicas", 0) ? json_true() : NULL);
    }
    for (size_t i = 0; i < ARRAY_LEN(of_whole_job); i++)
        json_object_del(batch, of_whole_job[i]);
    if (!json_object_size(batch) && tree_int(role, "replicas", 0))
        json_object_del(role, "batch");
}

static json_t *find_size(json_t *spec, const struct job *job, int role)
{
    return job->roles[role].resizable && !tree_get(spec, "completions") && tree_int(spec, "parallelism", 0)
               ? spec
               : NULL;
}

static char *hostname(const struct job *job, int role, int index)
{
    return tree_true(job->options, "indexed") ? xasprintf("%s-%d", job->name, index) : NULL;
}

void batch_note_index(const struct wiring *wiring)
{
    const struct status *status = wiring->render->status;

    tree_set_entry(wiring->pod, "metadata.labels", COMPLETION_INDEX, FORMAT("%d", wiring->index));
    tree_set_entry(wiring->pod, "metadata.annotations", COMPLETION_INDEX, FORMAT("%d", wiring->index));
    if (wiring->job->roles[wiring->role].batch.index_limit >= 0)
        tree_set_entry(
            wiring->pod, "metadata.annotations", PREFIX "job-index-failure-count",
            FORMAT("%d", status ? status_counts(&status->roles[wiring->role], wiring->index).retries : 0));
}

static void wire(const struct wiring *wiring)
{
    if (!tree_true(wiring->job->options, "indexed"))
        return;
    batch_note_index(wiring);
    wiring_env(wiring, EVERY_CONTAINER, "JOB_COMPLETION_INDEX", "%d", wiring->index);
    stand_in_wire(wiring, tree_text(wiring->pod, "spec.subdomain"));
}

static void add_children(const struct render *render, json_t *children)
{
    stand_in_add(render, 0, tree_text(render->job->roles[0].template, "spec.subdomain"), children);
}

void batch_label(const struct wiring *wiring, const char *name)
{
    json_object_update_new(tree_get(wiring->pod, "metadata.labels"),
                           json_pack("{s:s,s:s,s:s,s:s}", "job-name", name, PREFIX "job-name", name,
                                     "controller-uid", wiring->render->owner.uid, PREFIX "controller-uid",
                                     wiring->render->owner.uid));
}

static void label(const struct wiring *wiring)
{
    batch_label(wiring, wiring->job->name);
}

static void add_condition(json_t *object, const char *type, const char *reason, const struct status *status)
{
    json_array_append_new(tree_array(object, "conditions"), family_condition(status, type, reason));
}

static void write_indexes(json_t *object, const char *field, const struct role_status *role,
                          enum slot_mark mark)
{
    autofree char *indexes = status_indexes(role, mark);

    tree_set(object, field, json_string(indexes));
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
    if (job && job->roles[0].batch.indexed)
        write_indexes(object, "completedIndexes", role, SLOT_SUCCEEDED);
    if (job && job->roles[0].batch.index_limit >= 0)
        write_indexes(object, "failedIndexes", role, SLOT_FAILED);
    if (status->phase == PHASE_SUCCEEDED) {
        const char *reason =
            job && batch_meets_success_rule(&job->roles[0], role) ? "SuccessPolicy" : "CompletionsReached";

        add_condition(object, "SuccessCriteriaMet", reason, status);
        add_condition(object, "Complete", reason, status);
        tree_set(object, "completionTime", tree_moment(status->finished_at / SECOND * SECOND));
    } else if (status->phase == PHASE_FAILED) {
        add_condition(object, "FailureTarget", NULL, status);
        add_condition(object, "Failed", NULL, status);
    } else if (status->phase != PHASE_RUNNING) {
        add_condition(object, suspended ? "Suspended" : phase_name(status->phase), NULL, status);
    }
    return object;
}

/* Kubernetes's own controller runs every other Job. */
static bool is_ours(const json_t *object)
{
    return tree_is(object, "spec.managedBy", MANAGED_BY_MUSTER);
}

static const struct framework batch = {
    .name = "batch",
    .options_type = "BatchOptions",
    .why_fixed =
        "a Job's completions are fixed when it is submitted; its parallelism can be changed with kubectl",
    .is_one_batch = true,
    .hostname = hostname,
    .wire = wire,
    .add_children = add_children};
static const struct family family_batch = {.label = label, .write_status = write_status, .is_ours = is_ours};

const struct kind kind_batch = {.api_version = "batch/v1",
                                .name = "Job",
                                .plural = "jobs",
                                .spec_type = "BatchJobSpec",
                                .family = &family_batch,
                                .framework = &batch,
                                .read = read_batch,
                                .find_size = find_size,
                                .size_field = "parallelism"};
