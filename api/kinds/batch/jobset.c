/* JobSet: the names that its pods are told, its Service and claims, and its status. */
#include "api/kinds/batch/jobset.h"

#include "api/check/check.h"
#include "api/job/batch_policy.h"
#include "api/kinds/batch/batch.h"
#include "api/kinds/batch/stand_in.h"
#include "api/kube/names.h"

#define PREFIX "jobset.sigs.k8s.io/"

static void read_jobset(struct reader *reader)
{
    jobset_read(reader, reader->from, "spec");
    reader_copy(reader, "suspend", "suspend");
    reader_check_managed_by(reader, "managedBy");
}

/* An invalid one is refused at its own field, and must not be blamed on the job's name too. */
static const char *jobset_subdomain(const struct job *job)
{
    const char *own = tree_text(job->options, "subdomain");

    return own && name_is_valid(own, NAME_DNS_1035) ? own : job->name;
}

char *jobset_hostname(const struct job *job, int role, int index)
{
    return job->roles[role].batch.indexed ? job_pod_name(job, role, index) : NULL;
}

char *jobset_address(const struct job *job, int role, int index)
{
    autofree char *host = job_pod_name(job, role, index);

    return xasprintf("%s.%s", host, jobset_subdomain(job));
}

static const char *group_name(const struct job *job, int role)
{
    return text_or(tree_entry(job->options, "groupNames", job->roles[role].title), "default");
}

static void set_count(json_t *entries, const char *key, int count)
{
    json_object_set_new(entries, FORMAT(PREFIX "%s", key), tree_format("%d", count));
}

/* Returns NULL if the job has no coordinator. Names are rendered for a job that is being refused, too. */
static char *coordinator_address(const struct job *job)
{
    const json_t *coordinator = tree_get(job->options, "coordinator");
    int first = job_entry_role(job, tree_text(coordinator, "replicatedJob"));
    int64_t group = tree_int(coordinator, "jobIndex", 0);

    if (first < 0 || group < 0 || group >= job_next_entry(job, first) - first)
        return NULL;
    return jobset_address(job, first + (int)group, (int)tree_int(coordinator, "podIndex", 0));
}

/* Returns what JobSet writes on a pod twice, as labels and as annotations. */
static json_t *describe_place(const struct wiring *wiring)
{
    const struct job *job = wiring->job;
    const struct role *role = &job->roles[wiring->role];
    const struct status *status = wiring->render->status;
    int before = role->group, alike = 0;
    json_t *entries =
        json_pack("{s:s,s:s,s:s,s:s,s:s}", PREFIX "jobset-name", job->name, PREFIX "jobset-uid",
                  wiring->render->owner.uid, PREFIX "replicatedjob-name", role->title, PREFIX "group-name",
                  group_name(job, wiring->role), JOBSET_JOB_KEY, wiring_group_key(wiring).hex);

    JOB_EACH_ENTRY(other, job) {
        int jobs = text_equal(group_name(job, other), group_name(job, wiring->role))
                       ? job_next_entry(job, other) - other
                       : 0;

        alike += jobs;
        before += job->roles[other].entry < role->entry ? jobs : 0;
    }
    set_count(entries, "restart-attempt", status ? status->whole_restarts : 0);
    set_count(entries, "job-restart-attempt", status ? status->roles[wiring->role].restarts : 0);
    set_count(entries, "replicatedjob-replicas", max_int(role->groups, 1));
    set_count(entries, "job-index", role->group);
    set_count(entries, "global-replicas", job->role_count);
    set_count(entries, "job-global-index", wiring->role);
    set_count(entries, "group-replicas", alike);
    set_count(entries, "job-group-index", before);
    autofree char *address = coordinator_address(job);
    tree_set_entry(entries, "", PREFIX "coordinator", address);
    return entries;
}

void jobset_label(const struct wiring *wiring)
{
    json_auto_t *entries = describe_place(wiring);

    batch_label(wiring, FORMAT("%s-%s", wiring->job->name, wiring->job->roles[wiring->role].name));
    json_object_update(tree_object(wiring->pod, "metadata.labels"), entries);
    json_object_update(tree_object(wiring->pod, "metadata.annotations"), entries);
}

static const char *own_subdomain(const struct job *job, int role)
{
    return tree_true(job->options, "noService") ? tree_text(job->roles[role].template, "spec.subdomain")
                                                : jobset_subdomain(job);
}

static char *claim_name(const struct render *render, const json_t *claim)
{
    const char *suffix = tree_true(claim, "retained") ? NULL : render->claim_suffix;

    return xasprintf("%s-%s%s%s", tree_text(claim, "name"), render->job->name, suffix ? "-" : "",
                     text_or(suffix, ""));
}

static bool mounts(const json_t *pod, const char *volume)
{
    static const char *const lists[] = {"spec.initContainers", "spec.containers"};

    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        TREE_EACH(container, tree_get(pod, lists[i]))
            if (tree_find(tree_get(container, "volumeMounts"), "name", volume))
                return true;
    return false;
}

void jobset_wire(const struct wiring *wiring)
{
    const struct job *job = wiring->job;

    if (!tree_true(job->options, "noService"))
        tree_set(wiring->pod, "spec.subdomain", json_string(jobset_subdomain(job)));
    TREE_EACH(claim, tree_get(job->options, "claims")) {
        autofree char *name = claim_name(wiring->render, claim);

        if (mounts(wiring->pod, tree_text(claim, "name")))
            json_array_append_new(tree_array(wiring->pod, "spec.volumes"),
                                  json_pack("{s:O,s:{s:s}}", "name", tree_get(claim, "name"),
                                            "persistentVolumeClaim", "claimName", name));
    }
    if (!job->roles[wiring->role].batch.indexed)
        return;
    batch_note_index(wiring);
    stand_in_wire(wiring, own_subdomain(job, wiring->role));
    TREE_EACH(container, tree_get(wiring->pod, "spec.initContainers"))
        wiring_offer(container, "JOB_COMPLETION_INDEX", FORMAT("%d", wiring->index));
    TREE_EACH(container, tree_get(wiring->pod, "spec.containers"))
        wiring_offer(container, "JOB_COMPLETION_INDEX", FORMAT("%d", wiring->index));
}

/* A retained claim belongs to nothing, so that nothing deletes it, and the next job of the name finds it. */
static json_t *render_claim(const struct render *render, const json_t *template)
{
    autofree char *name = claim_name(render, template);
    json_t *claim =
        render_child(render, CHILD_CLAIM, name, json_pack("{s:O*}", "spec", tree_get(template, "spec")));

    wiring_decorate(claim, tree_get(template, "metadata"));
    tree_set_entry(claim, "metadata.labels", PREFIX "jobset-name", render->job->name);
    if (!tree_true(template, "retained"))
        return claim;
    json_object_del(tree_get(claim, "metadata"), "ownerReferences");
    json_object_del(tree_get(claim, "metadata.labels"), LABEL_JOB_UID);
    return render_shared(claim);
}

void jobset_add_children(const struct render *render, json_t *children)
{
    const struct job *job = render->job;

    /* Many recipes bring that Service themselves. */
    if (!tree_true(job->options, "noService"))
        json_array_append_new(
            children, render_shared(wiring_headless_service(render, jobset_subdomain(job), -1, -1,
                                                            !tree_true(job->options, "onlyReadyAddresses"))));
    TREE_EACH(claim, tree_get(job->options, "claims"))
        if (tree_text(claim, "name"))
            json_array_append_new(children, render_claim(render, claim));
    for (int role = 0; role < job->role_count; role++)
        stand_in_add(render, role, own_subdomain(job, role), children);
}

static void check_coordinator(const struct job *job, const json_t *coordinator, struct findings *findings)
{
    int first = job_entry_role(job, tree_text(coordinator, "replicatedJob"));
    const struct role *role = first < 0 ? NULL : &job->roles[first];

    if (!role || !role->batch.indexed)
        findings_error(findings, "spec.options.coordinator.replicatedJob",
                       "must name Jobs whose pods have host names, as Indexed ones do");
    else if (tree_int(coordinator, "jobIndex", 0) >= max_int(role->groups, 1))
        findings_error(findings, "spec.options.coordinator.jobIndex", "must be below the %d replicas of %s",
                       role->groups, role->title);
    else if (tree_int(coordinator, "podIndex", 0) >= role->replicas)
        findings_error(findings, "spec.options.coordinator.podIndex",
                       "must be below the %d completions of %s", role->replicas, role->title);
}

void jobset_check(const struct job *job, struct findings *findings)
{
    enum { MOST_CLAIMS = 50 };
    const char *subdomain = tree_text(job->options, "subdomain");
    json_t *claims = tree_get(job->options, "claims");

    if (subdomain && !name_is_valid(subdomain, NAME_DNS_1035))
        findings_error(findings, "spec.options.subdomain", "names a Service, so it must be %s",
                       name_rule_text(NAME_DNS_1035));
    if (tree_get(job->options, "coordinator"))
        check_coordinator(job, tree_get(job->options, "coordinator"), findings);
    TREE_EACH(claim, claims) {
        const char *name = tree_text(claim, "name"),
                   *path = FORMAT("spec.options.claims[%zu]", TREE_INDEX(claim));

        if (TREE_INDEX(claim) >= MOST_CLAIMS) {
            findings_error(findings, path, "a job may have %d claims; use fewer", MOST_CLAIMS);
            break;
        }
        if (name && (!name_is_valid(name, NAME_DNS_LABEL) || tree_find(claims, "name", name) != claim))
            findings_error(findings, FORMAT("%s.name", path), "names a volume, so it must be unique, and %s",
                           name_rule_text(NAME_DNS_LABEL));
        check_labels(tree_get(claim, "metadata.labels"), FORMAT("%s.metadata.labels", path), true, findings);
    }
}

json_t *jobset_count_jobs(const struct status *status, const struct job *job, bool with_restarts)
{
    json_t *list = json_array();

    JOB_EACH_ENTRY(first, job) {
        int ready = 0, succeeded = 0, failed = 0, active = 0, suspended = 0;
        json_auto_t *restarts = json_array();

        for (int i = first; i < job_next_entry(job, first); i++) {
            const struct role_status *own = &status->roles[i];
            bool complete = batch_is_complete(&job->roles[i], own, own->active),
                 runs = !complete && !phase_is_final(status->phase);

            succeeded += complete;
            failed += status->phase == PHASE_FAILED && own->failed;
            suspended += !complete && status->phase == PHASE_SUSPENDED;
            active += runs && own->active;
            ready += runs && own->ready + own->succeeded >= min_int(own->size, job->roles[i].parallelism);
            json_array_append_new(restarts, json_integer(own->restarts));
        }
        json_array_append_new(list, json_pack("{s:s,s:i,s:i,s:i,s:i,s:i,s:O*}", "name",
                                              job->roles[first].title, "ready", ready, "succeeded", succeeded,
                                              "failed", failed, "active", active, "suspended", suspended,
                                              "jobRestarts", with_restarts ? restarts : NULL));
    }
    return list;
}

const char *jobset_failure(const struct status *status)
{
    static const char *const words[][2] = {{"GroupFailed", "FailedJobs"},
                                           {"FailedByRule", "FailJobSetFailurePolicyAction"},
                                           {"BackoffLimitExceeded", "ReachedMaxRestarts"}};

    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        if (text_equal(status->reason, words[i][0]))
            return words[i][1];
    return status->reason;
}

static json_t *write_status(const struct status *status, const struct job *job, const char *uid)
{
    const char *end = status->phase == PHASE_SUCCEEDED ? "Completed"
                      : status->phase == PHASE_FAILED  ? "Failed"
                                                       : NULL,
               *reason = status->phase == PHASE_SUCCEEDED   ? "AllJobsCompleted"
                         : status->phase == PHASE_FAILED    ? jobset_failure(status)
                         : status->phase == PHASE_SUSPENDED ? "SuspendedJobs"
                                                            : NULL;

    return json_pack("{s:[o*],s:i,s:i,s:s*,s:o*}", "conditions",
                     family_condition(status, text_or(end, phase_name(status->phase)), reason), "restarts",
                     status->whole_restarts, "restartsCountTowardsMax", status->retries, "terminalState", end,
                     "replicatedJobsStatus", job ? jobset_count_jobs(status, job, true) : NULL);
}

static bool is_ours(const json_t *object)
{
    return family_is_managed(object, PREFIX "jobset-controller") &&
           !json_array_size(tree_get(object, "status.conditions")) &&
           !json_array_size(tree_get(object, "status.replicatedJobsStatus"));
}

static const struct framework jobset = {.name = "jobset",
                                        .options_type = "JobSetOptions",
                                        .labels_tell_name = true,
                                        .counts_whole_restarts = true,
                                        .adds_volumes = true,
                                        .check = jobset_check,
                                        .hostname = jobset_hostname,
                                        .wire = jobset_wire,
                                        .add_children = jobset_add_children};
static const struct family family_jobset = {
    .label = jobset_label, .write_status = write_status, .is_ours = is_ours};

const struct kind kind_jobset = {.api_version = "jobset.x-k8s.io/v1alpha2",
                                 .name = "JobSet",
                                 .plural = "jobsets",
                                 .spec_type = "JobSetSpec",
                                 .family = &family_jobset,
                                 .framework = &jobset,
                                 .read = read_jobset};
