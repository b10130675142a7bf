/* Before any job is stopped for another, the cluster is asked whether it would take that other: only its
 * operator can see a Secret, and only its API server knows what admission allows. The question is a MusterJob
 * that never runs. The same question shows what admission would do to a job that seems to fit nowhere. */
#include "api/kube/names.h"
#include "base/crypto/crypto.h"
#include "gateway/dispatch/attempt.h"

#include <utlist.h>

#define PATIENCE (10 * SECOND)
#define LONGEST_BACKOFF (15 * SECOND)

enum { SUFFIX_LENGTH = 6 };

/* By id and name, since the job or the member may be gone before it ends. */
struct preemption_check {
    struct dispatch *dispatch;
    const struct queue *queue; /* This is NULL if no preemption waits for the answer. */
    char job_id[JOB_ID_LENGTH + 1];
    char *cluster;
    char *key; /* This is the key of the check's remote job, and NULL until that is being made. */
    struct delivery *delivery; /* This is set while companions are being delivered. */
    bool delivered;
    json_t *copy_names, *profiles;
    struct kube_call *call;
    struct timer *end;
    bool answered;
    char *reason, *message; /* These are NULL if the check has passed. */
    struct preemption_check *prev, *next;
};

static void back_off(const struct preemption_check *check, struct workload *workload)
{
    autofree char *message =
        xasprintf("would not take the job, so it preempts nothing there: %s", check->message);
    int64_t wait =
        clock_backoff(workload_backoff_count(workload, check->cluster) + 1, SECOND, LONGEST_BACKOFF);

    workload_back_off(workload, &(struct backoff_order){.cluster = check->cluster,
                                                        .reason = check->reason,
                                                        .message = message,
                                                        .until = clock_now() + wait});
}

static void end(void *context)
{
    autofree struct preemption_check *check = context;
    struct dispatch *dispatch = check->dispatch;
    struct intent *intent = lifecycle_find(dispatch->uses.lifecycle, check->job_id);
    struct member *member = members_find(dispatch->uses.members, check->cluster);

    delivery_abandon(check->delivery);
    if (check->call)
        kube_cancel(check->call);
    if (check->queue && check->reason && intent && intent_is_in_line(intent))
        back_off(check, intent_workload(intent));
    if (check->queue)
        scheduler_checked(dispatch->uses.scheduler, check->queue, !check->reason, clock_now());
    DL_DELETE(dispatch->checks, check);
    if (member)
        member_sweep_soon(member);
    timer_free(check->end);
    json_decref(check->copy_names);
    json_decref(check->profiles);
    char *strings[] = {check->cluster, check->key, check->reason, check->message};
    for (size_t i = 0; i < ARRAY_LEN(strings); i++)
        free(strings[i]);
}

static void answer(struct preemption_check *check, const char *reason, const char *message)
{
    if (check->answered)
        return;
    check->answered = true;
    text_replace(&check->reason, reason);
    text_replace(&check->message, text_or(message, ""));
    timer_set(check->end, 0);
}

static void on_created(void *context, const struct kube_reply *reply)
{
    struct preemption_check *check = context;

    check->call = NULL;
    if (!reply->ok)
        answer(check, reply->status == 422 ? "Invalid" : "AdmissionRefused",
               FORMAT("cannot create the MusterJob: %.340s", reply->message));
}

static void ask(struct preemption_check *check, const struct member *member, struct job *job, bool replaces)
{
    autofree char *name = xstrdup(job->name);
    json_t *object = job->object;
    autofree char *path = kube_path(MUSTER_API_VERSION, "musterjobs", job->namespace, NULL);
    char suffix[SUFFIX_LENGTH + 1];

    crypto_random_text(suffix, SUFFIX_LENGTH);
    check->key = xasprintf("%s/check-%s", job->namespace, suffix);
    requests_prepare(check->dispatch, job, check->copy_names,
                     &(struct orders){.check = name,
                                      .profiles = check->profiles,
                                      .replaces = replaces,
                                      .has_companions = check->delivered});
    tree_set(object, "metadata.name", tree_format("check-%s", suffix));
    tree_set(object, "spec.suspend", json_true());
    check->call = kube_start(
        member_kube(member),
        &(struct kube_request){
            .method = "POST", .path = path, .body = object, .on_done = on_created, .context = check});
    timer_set(check->end, PATIENCE);
}

static void read_job(struct preemption_check *check);

static void on_delivered(void *context, const struct delivery_result *result)
{
    struct preemption_check *check = context;

    check->delivery = NULL;
    check->delivered = true;
    check->copy_names = json_incref(result->names);
    if (result->outcome == DELIVERED)
        read_job(check);
    else
        answer(check, result->reason, result->message);
}

/* Returns whether the job's companions must go first, since the cluster would miss them. */
static bool begin_delivery(struct preemption_check *check, const struct job *job, const char *submitter)
{
    if (!check->delivered)
        check->delivery =
            companions_deliver(check->dispatch->uses.companions,
                               &(struct delivery_order){check->cluster, check->job_id, submitter, job, true,
                                                        on_delivered, check});
    return check->delivery != NULL;
}

static void on_job(void *context, const struct store_result *result)
{
    struct preemption_check *check = context;
    const struct member *member = members_find(check->dispatch->uses.members, check->cluster);
    job_auto *job = result->job ? job_of_row(result->job) : NULL;
    const struct remote_job *namesake = job ? member_job_named(member, job->namespace, job->name) : NULL;

    if (!job || !member || !member_is_current(member) || !member_takes_orders(member, NULL))
        answer(check, "ClusterNotReady", "it could not be asked");
    else if (namesake && (!*namesake->job_id || namesake->fate == FATE_LEFT_ALONE))
        answer(check, "NameInUse",
               FORMAT("a MusterJob %s that is not this gateway's is in the way", namesake->key));
    else if (!begin_delivery(check, job, result->job->submitter))
        ask(check, member, job, namesake != NULL);
}

static void read_job(struct preemption_check *check)
{
    store_find_job(check->dispatch->uses.store, &(struct job_key){check->job_id}, JOB_WITH_INTENT, on_job,
                   check);
}

void check_begin(struct dispatch *dispatch, const struct decision *decision)
{
    struct preemption_check *check = xcalloc(1, sizeof *check);

    *check = (struct preemption_check){
        .dispatch = dispatch,
        .queue = decision->verb == DECIDE_CHECK ? workload_view(decision->workload).queue : NULL,
        .cluster = xstrdup(candidate_facts(decision->candidate)->name),
        .profiles = decision->fit ? json_incref(decision->fit->profiles) : NULL,
        .end = timer_new(dispatch->uses.loop, end, check),
        .reason = xstrdup("CheckUnanswered"),
        .message = xstrdup("its operator gave no answer in time")};
    text_copy(check->job_id, sizeof check->job_id, intent_id(intent_of(decision->workload)));
    DL_APPEND(dispatch->checks, check);
    read_job(check);
}

static struct preemption_check *find(const struct dispatch *dispatch, const struct remote_job *remote)
{
    struct preemption_check *check = dispatch->checks;

    while (check && !text_equal(check->key, remote->key))
        check = check->next;
    return check;
}

bool check_is_open(const struct dispatch *dispatch, const struct remote_job *remote)
{
    return find(dispatch, remote) != NULL;
}

void check_observe(struct dispatch *dispatch, const struct remote_job *remote, const struct seen_job *seen)
{
    struct preemption_check *check = find(dispatch, remote);
    const struct status *status = &seen->status;
    const json_t *objection = status_condition(status, CONDITION_INADMISSIBLE);

    if (!check || !status->exists)
        return;
    struct intent *intent = lifecycle_find(dispatch->uses.lifecycle, check->job_id);
    const struct member *member = members_find(dispatch->uses.members, check->cluster);
    if (intent && member && intent_is_in_line(intent))
        workload_learn_pods(intent_workload(intent), member_candidate(member), status);
    if (status->phase == PHASE_FAILED)
        answer(check, status->reason, status->message);
    else
        answer(check, tree_text(objection, "reason"), tree_text(objection, "message"));
}
