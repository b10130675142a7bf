/* Remote jobs of ours that no attempt has. Most are left over from attempts that have ended. The rest are
 * unknown to a store that was restored from a backup, and are taken back. Until every cluster has been heard,
 * the backup's own jobs are held, since any of them may have run on since it was made. */
#include "api/kinds/kinds.h"
#include "api/kube/names.h"
#include "api/manifest/manifest.h"
#include "base/telemetry/log.h"
#include "gateway/dispatch/attempt.h"

#include <utlist.h>

#define ASK_AGAIN (SECOND / 4)
#define ASK_AFTER_FAILURE (5 * SECOND)

/* By name and UID, since the member or the remote job may be gone when an answer comes. */
struct inquiry {
    struct dispatch *dispatch;
    char *cluster, *uid;
    char job_id[JOB_ID_LENGTH + 1];
    bool finished;     /* The remote job has finished. */
    bool was_in_store; /* The job was in the store when its copies were entered. */
    json_t *object;
};

static const struct remote_job *subject_of(const struct inquiry *inquiry, struct member **member)
{
    *member = members_find(inquiry->dispatch->uses.members, inquiry->cluster);
    const struct remote_job *remote = member_job_with_uid(*member, inquiry->uid);

    return remote && remote->fate == FATE_ASKING ? remote : NULL;
}

static void conclude_after(struct inquiry *inquiry, enum fate fate, int64_t delay)
{
    struct member *member;
    const struct remote_job *remote = subject_of(inquiry, &member);

    if (remote)
        member_set_fate(member, remote, fate, delay);
    free(inquiry->cluster);
    free(inquiry->uid);
    json_decref(inquiry->object);
    free(inquiry);
}

static void conclude(struct inquiry *inquiry, enum fate fate)
{
    conclude_after(inquiry, fate, fate == FATE_UNJUDGED ? ASK_AGAIN : 0);
}

static bool is_at_rest(const struct intent *intent)
{
    return !intent_is_busy(intent) && !(intent_attempt(intent) && intent_attempt(intent)->progress.call);
}

static enum fate take_back(struct dispatch *dispatch, struct member *member, const struct remote_job *remote,
                           struct intent *intent, const json_t *object)
{
    if (!is_at_rest(intent) || candidate_facts(member_candidate(member))->leaving)
        return FATE_UNJUDGED;
    if (intent_attempt_count(intent) >= remote->attempt)
        return FATE_DISCARDED;
    intent_hold(dispatch->uses.lifecycle, intent);
    /* A later attempt began only once the one that the store knows was gone. */
    if (intent_attempt(intent))
        attempt_end(intent_attempt(intent), (struct reason){CAUSE_FOUND_LATER_ATTEMPT});
    else
        attempt_adopt(dispatch, intent, member, remote->attempt, object);
    return FATE_UNJUDGED;
}

/* The job's name went to a later job, which can only have been once it had ended. */
static void supersede(struct dispatch *dispatch, struct intent *holder)
{
    const struct attempt *attempt = intent_attempt(holder);

    if (is_at_rest(holder) && (!attempt || (member_is_current(attempt->member) &&
                                            !member_job_with_uid(attempt->member, attempt->uid))))
        intent_change(dispatch->uses.lifecycle, holder, &(struct change){EVENT_SUPERSEDED}, NULL, NULL);
}

/* A job that was added is held, and its remote job is taken back when that is next asked about. */
static void on_added(void *context, const struct store_result *result)
{
    struct inquiry *inquiry = context;
    struct intent *holder =
        result->job ? lifecycle_find(inquiry->dispatch->uses.lifecycle, result->job->id) : NULL;
    enum fate fate = FATE_UNJUDGED;

    if (result->answer == STORE_ID_KNOWN)
        fate = inquiry->finished ? FATE_KEPT : FATE_DISCARDED;
    else if (holder && strcmp(intent_id(holder), inquiry->job_id) < 0)
        supersede(inquiry->dispatch, holder);
    else if (result->answer == STORE_NAME_TAKEN && inquiry->finished)
        fate = FATE_KEPT;
    conclude(inquiry, fate);
}

/* The normal form, without what dispatch and the cluster have added to it. */
static struct job *read_original(const struct seen_job *seen)
{
    json_auto_t *original = json_deep_copy(seen->object);
    const json_t *limits = seen->orders.limits;
    findings_auto findings = {0};

    TREE_EACH(role, limits ? tree_get(original, "spec.roles") : NULL)
        tree_set(role, "parallelism", json_incref(json_array_get(limits, TREE_INDEX(role))));
    return manifest_read(original, &(struct manifest_options){.in_cluster = true, .accepted = true},
                         &findings);
}

static void add_job(struct inquiry *inquiry, const struct remote_job *remote, const json_t *object)
{
    seen_job_auto seen = seen_job_read(object);
    job_auto *job = read_original(&seen);

    if (!job) {
        log_warn("cluster %s has MusterJob %s, which cannot be read; it is left alone", inquiry->cluster,
                 remote->key);
        conclude(inquiry, FATE_LEFT_ALONE);
        return;
    }
    new_job_auto facts = new_job_describe(job, inquiry->dispatch->priority_classes, seen.orders.submitter);
    facts.row.id = remote->job_id;
    facts.row.reason.cause = CAUSE_FOUND_UNKNOWN;
    facts.row.warnings = json_array();
    facts.holds = companions_held_by(job, NULL);
    facts.adopted = true;
    /* The manifest as it was sent is lost, so as an object the job is its normal form. */
    facts.row.manifest = facts.row.normal;
    facts.manifest_length = strlen(facts.row.normal);
    facts.resource = kinds_resource_name(&kind_musterjob);
    inquiry->finished = seen.status.finished_at != 0;
    lifecycle_add(inquiry->dispatch->uses.lifecycle, &facts,
                  &(struct audit_record){"muster:recovery", "", "job.adopt", remote->job_id, remote->key},
                  on_added, inquiry);
}

static void on_copies_entered(void *context, const struct store_result *result)
{
    struct inquiry *inquiry = context;
    struct member *member;
    const struct remote_job *remote = subject_of(inquiry, &member);
    struct intent *intent = lifecycle_find(inquiry->dispatch->uses.lifecycle, inquiry->job_id);

    if (result->failure)
        conclude_after(inquiry, FATE_UNJUDGED, ASK_AFTER_FAILURE);
    else if (!remote || (intent && !inquiry->was_in_store))
        conclude(inquiry, FATE_UNJUDGED);
    else if (intent)
        conclude(inquiry, take_back(inquiry->dispatch, member, remote, intent, inquiry->object));
    else
        add_job(inquiry, remote, inquiry->object);
}

static void enter_copies(struct dispatch *dispatch, const struct member *member, const struct seen_job *seen,
                         store_done *done, void *context)
{
    job_auto *job = read_original(seen);

    companions_enter_strays(dispatch->uses.companions, member_name(member), seen, job, done, context);
}

/* A job that has yet to be added comes by here again, and only then becomes the user of its copies. */
static void on_object(void *context, const struct kube_reply *reply)
{
    struct inquiry *inquiry = context;
    struct member *member;

    if (!subject_of(inquiry, &member) || !reply->ok || !tree_is(reply->body, "metadata.uid", inquiry->uid)) {
        conclude(inquiry, FATE_UNJUDGED);
        return;
    }
    inquiry->object = json_deep_copy(reply->body);
    inquiry->was_in_store = lifecycle_find(inquiry->dispatch->uses.lifecycle, inquiry->job_id) != NULL;
    seen_job_auto seen = seen_job_read(inquiry->object);
    enter_copies(inquiry->dispatch, member, &seen, on_copies_entered, inquiry);
}

void recovery_notice_creation(struct attempt *attempt, const struct seen_job *seen)
{
    if (!attempt->uid && !attempt->delivered && seen->orders.has_companions)
        enter_copies(attempt->dispatch, attempt->member, seen, NULL, NULL);
}

static void on_outcome(void *context, const struct store_result *result)
{
    struct inquiry *inquiry = context;
    struct member *member;
    const struct remote_job *remote = subject_of(inquiry, &member);

    if (result->failure)
        conclude_after(inquiry, FATE_UNJUDGED, ASK_AFTER_FAILURE);
    else if (result->outcome)
        conclude(inquiry, result->outcome >= OUTCOME_SUCCEEDED ? FATE_KEPT : FATE_DISCARDED);
    else if (!remote || dispatch_attempt_of(inquiry->dispatch, member, remote))
        conclude(inquiry, FATE_UNJUDGED);
    else
        kube_start(member_kube(member),
                   &(struct kube_request){
                       .method = "GET", .path = remote->path, .on_done = on_object, .context = inquiry});
}

void recovery_judge(struct dispatch *dispatch, struct member *member, const struct remote_job *remote)
{
    struct inquiry *inquiry = xcalloc(1, sizeof *inquiry);

    *inquiry = (struct inquiry){dispatch, xstrdup(member_name(member)), xstrdup(remote->uid)};
    text_copy(inquiry->job_id, sizeof inquiry->job_id, remote->job_id);
    store_find_attempt(dispatch->uses.store, remote->job_id, remote->attempt, on_outcome, inquiry);
}

void recovery_notice(struct dispatch *dispatch, const struct remote_job *remote)
{
    struct intent *intent = lifecycle_find(dispatch->uses.lifecycle, remote->job_id);
    const struct attempt *attempt = intent ? intent_attempt(intent) : NULL;

    if (intent && remote->attempt > (attempt ? attempt->number : intent_attempt_count(intent)))
        intent_hold(dispatch->uses.lifecycle, intent);
}

bool dispatch_would_start(const struct intent *intent)
{
    const struct attempt *attempt = intent_attempt(intent);
    struct position position = intent_position(intent);

    return position.state < STATE_SUCCEEDED &&
           (position.goal == GOAL_REQUEUE ||
            (position.goal == GOAL_RUN && !(attempt && member_job_with_uid(attempt->member, attempt->uid))));
}

static bool may_end_recovery(const struct dispatch *dispatch)
{
    return lifecycle_is_recovering(dispatch->uses.lifecycle) && !members_unheard(dispatch->uses.members);
}

static void on_recovered(void *context, const struct store_result *result)
{
    struct dispatch *dispatch = context;
    struct attempt *attempt;

    if (result->failure || !may_end_recovery(dispatch))
        return;
    log_info("every cluster has been heard");
    DL_FOREACH(dispatch->attempts, attempt)
        if (intent_is_held(attempt->intent))
            attempt->progress.may_be_stale =
                !member_is_current(attempt->member) || !member_job_with_uid(attempt->member, attempt->uid);
    lifecycle_end_recovery(dispatch->uses.lifecycle);
}

void dispatch_advance_recovery(struct dispatch *dispatch)
{
    if (may_end_recovery(dispatch))
        store_probe(dispatch->uses.store, true, on_recovered, dispatch);
}
