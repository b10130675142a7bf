/* What a dry run says: what would become of each job, if those before it in its file had been taken. */
#include "api/job/after.h"
#include "api/kube/names.h"
#include "api/objects/companion.h"
#include "gateway/jobs/submit.h"

/* A cluster that is slow to tell about a Secret holds a dry run up no longer than this. */
#define PATIENCE (2 * SECOND)

enum { MOST_PROBES = 256 };

/* A supposed job holds its room while the later ones are tried. */
struct supposed_job {
    struct applicant *applicant;
    json_t *secrets; /* The job needs the Secrets of these names from a cluster. */
    struct workload workload;
    struct allocation *allocation;
};

struct forecasting {
    struct jobs *jobs;
    struct forecast_order order;
    struct supposed_job *supposed;
    /* By probe_key, this says whether the Secret exists, or null if that is not known. */
    json_t *answers;
    int pending;
};

struct secret_probe {
    struct forecasting *forecasting;
    char key[TEXT_SHORT];
};

static const char *probe_key(char key[TEXT_SHORT], const char *cluster, const struct supposed_job *job,
                             const char *secret)
{
    return text_format_into(key, "%s/%s/%s", cluster, job->applicant->intake.job->namespace, secret);
}

/* Returns the first of the job's Secrets that the cluster lacks, or with `or_unsure` has not told about. */
static const char *find_missing(const struct forecasting *own, const struct supposed_job *job,
                                const char *cluster, bool or_unsure)
{
    char key[TEXT_SHORT];

    TREE_EACH_FIELD(secret, job->secrets) {
        const json_t *answer = json_object_get(own->answers, probe_key(key, cluster, job, secret.key));

        if (or_unsure ? !json_is_true(answer) : json_is_false(answer))
            return secret.key;
    }
    return NULL;
}

/* Returns whether the job would not even get in line. */
static bool is_held_back(const struct intake *intake, struct refusal *why)
{
    text_auto awaited = {0};

    TREE_EACH_FIELD(other, intake->facts.after) {
        const char *ending = json_string_value(json_object_get(intake->endings, other.key));
        bool any_end = json_is_true(other.value);

        if (ending && !any_end && !text_equal(ending, job_state_names[STATE_SUCCEEDED])) {
            refusal_set(why, "DependencyFailed", "it needs %s to succeed, and that job has ended as %s",
                        other.key, ending);
            return true;
        }
        if (!ending)
            after_describe(&awaited, other.key, any_end);
    }
    if (intake->job->suspend)
        refusal_set(why, "Suspended", "it is submitted suspended, and holds no room until it is resumed");
    else if (awaited.length)
        refusal_set(why, "WaitingForJobs", "waits %s", awaited.data);
    return why->reason != NULL;
}

/* Returns where the job would go, or NULL. */
static struct candidate *choose(struct forecasting *own, struct supposed_job *job, int64_t now,
                                struct refusal *outcome)
{
    struct scheduler *scheduler = own->jobs->uses.scheduler;

    workload_set_shape(scheduler, &job->workload, job->applicant->intake.facts.shape);
    for (size_t i = 0; scheduler_cluster_at(scheduler, i); i++) {
        const char *cluster = candidate_facts(scheduler_cluster_at(scheduler, i))->name,
                   *missing = find_missing(own, job, cluster, false);

        if (missing)
            workload_back_off(&job->workload,
                              &(struct backoff_order){.cluster = cluster,
                                                      .reason = "MissingObject",
                                                      .message = FORMAT("Secret %s does not exist", missing),
                                                      .until = INT64_MAX});
    }
    if (is_held_back(&job->applicant->intake, outcome))
        return NULL;
    struct candidate *chosen = workload_foresee(&job->workload, now);
    if (!chosen) {
        const struct refusal *summary = workload_summary(&job->workload, now);

        refusal_set(outcome, summary->reason, "%s", summary->message);
        return NULL;
    }
    const char *cluster = candidate_facts(chosen)->name, *unsure = find_missing(own, job, cluster, true);
    refusal_set(outcome, "DryRun", "would be placed on %s%s%s", cluster,
                job->applicant->lacks_code ? " once its code is uploaded" : "",
                unsure ? FORMAT(" if that has Secret %s, which could not be checked", unsure) : "");
    return chosen;
}

static void forecast_job(struct forecasting *own, size_t position, int64_t now)
{
    struct supposed_job *job = &own->supposed[position];
    refusal_auto outcome = {0};
    struct candidate *chosen = choose(own, job, now, &outcome);
    json_auto_t *verdicts = workload_verdicts(&job->workload, now, chosen);

    if (chosen && position + 1 < own->order.count)
        job->allocation =
            workload_suppose_placed(&job->workload, chosen, FORMAT("dry-run.%zu", position), now);
    applicant_tell(job->applicant, now, &job->workload,
                   &(struct forecast){chosen ? candidate_facts(chosen)->name : NULL, &outcome, verdicts},
                   own->order.tell, own->order.tell_context);
}

/* All this is done and undone within one turn of the loop, so no real job meets what is supposed. */
static void forecast_all(struct forecasting *own)
{
    struct scheduler *scheduler = own->jobs->uses.scheduler;
    json_t *companions = companions_suppose(own->jobs->uses.companions, own->order.companions);

    for (size_t i = 0; i < own->order.count; i++)
        forecast_job(own, i, clock_now());
    ARRAY_EACH(job, own->supposed, own->order.count) {
        if (job->allocation)
            allocation_end(job->allocation);
        workload_set_shape(scheduler, &job->workload, NULL);
        json_decref(job->secrets);
    }
    companions_stop_supposing(own->jobs->uses.companions, companions);
    if (own->order.done)
        own->order.done(own->order.context);
    json_decref(own->order.companions);
    json_decref(own->answers);
    free(own->supposed);
    free(own);
}

static void end_probe(struct forecasting *own)
{
    if (!--own->pending)
        forecast_all(own);
}

static void on_probe(void *context, const struct kube_reply *reply)
{
    autofree struct secret_probe *probe = context;

    if (reply->ok || reply->status == 409)
        json_object_set_new(probe->forecasting->answers, probe->key, json_boolean(!reply->ok));
    end_probe(probe->forecasting);
}

/* The gateway may read no Secret, but a dry run of making one tells whether its name is taken. */
static void begin_probe(struct forecasting *own, const struct member *member, const struct supposed_job *job,
                        const char *name)
{
    char key[TEXT_SHORT];

    if (json_object_get(own->answers, probe_key(key, member_name(member), job, name)) ||
        json_object_size(own->answers) >= MOST_PROBES)
        return;
    struct secret_probe *probe = xcalloc(1, sizeof *probe);
    json_auto_t *secret = json_pack("{s:{s:s}}", "metadata", "name", name);
    autofree char *path = kube_path("v1", "secrets", job->applicant->intake.job->namespace, NULL);

    probe->forecasting = own;
    text_copy(probe->key, sizeof probe->key, key);
    json_object_set_new(own->answers, key, json_null());
    own->pending++;
    kube_start(member_kube(member), &(struct kube_request){.method = "POST",
                                                           .path = FORMAT("%s?dryRun=All", path),
                                                           .body = secret,
                                                           .timeout = PATIENCE,
                                                           .for_caller = true,
                                                           .on_done = on_probe,
                                                           .context = probe});
}

/* Returns the job's Secrets that are neither companions nor in its file. */
static json_t *secrets_of_clusters(const struct forecasting *own, const struct intake *intake)
{
    json_t *secrets = shape_needed_names(intake->facts.shape, KIND_SECRET);
    const json_t *stored =
        json_object_get(companions_catalog(own->jobs->uses.companions), intake->job->namespace);

    TREE_EACH_FIELD(secret, secrets)
        if (json_object_get(stored, FORMAT(KIND_SECRET "/%s", secret.key)))
            json_object_del(secrets, secret.key);
    TREE_EACH(each, secrets ? own->order.companions : NULL)
        if (tree_is(each, "kind", KIND_SECRET) && tree_is(each, "metadata.namespace", intake->job->namespace))
            json_object_del(secrets, tree_text(each, "metadata.name"));
    return secrets;
}

void forecast_begin(struct jobs *jobs, const struct forecast_order *order)
{
    struct forecasting *own = xcalloc(1, sizeof *own);

    *own = (struct forecasting){.jobs = jobs,
                                .order = *order,
                                .supposed = xcalloc(order->count, sizeof *own->supposed),
                                .answers = json_object(),
                                .pending = 1};
    json_incref(order->companions);
    for (size_t i = 0; i < order->count; i++) {
        struct supposed_job *job = &own->supposed[i];

        job->applicant = order->applicants[i];
        job->secrets = secrets_of_clusters(own, &job->applicant->intake);
        TREE_EACH_FIELD(secret, job->secrets)
            for (const struct member *member = NULL; (member = members_next(jobs->uses.members, member));)
                if (member_kube(member) && !member_health(member).trouble)
                    begin_probe(own, member, job, secret.key);
    }
    end_probe(own);
}
