/* A gang holds all that it needs or nothing. Pods that wait for others have their room kept, but the gang
 * does not wait for them to be bound. */
#include "operator/reconcile/pass.h"

#define SECRET_RECHECK (5 * SECOND)

static void choose_scheduler(struct pass *pass)
{
    enum gang_scheduler wanted = render_wanted_scheduler(pass->job, pass->input->settings->coscheduling_name);
    bool absent =
        wanted != GANG_OWN &&
        !pass->input->installed[wanted == GANG_VOLCANO ? CHILD_VOLCANO_GROUP : CHILD_COSCHEDULING_GROUP];

    pass->status->scheduler = absent ? GANG_OWN : wanted;
    status_note(
        pass->status, "GangSchedulerAbsent", absent ? "OwnGangAdmission" : NULL,
        FORMAT(
            "%s is not installed here, so Muster admits the gang itself and the default scheduler binds it",
            wanted == GANG_VOLCANO ? "Volcano" : "The coscheduling plugin"),
        pass->now);
}

/* Another gang scheduler has queues and preemption of its own, so with no gateway it is left to find room. */
static bool is_delegated(const struct pass *pass)
{
    return pass->status->scheduler != GANG_OWN && !pass->input->from_gateway;
}

/* Returns whether the namespace lets in the pods that were last fitted. */
static bool is_let_in(const struct pass *pass, bool with_extras, struct refusal *refusal)
{
    const struct gang *gang = pass->input->gang;
    autofree int *counts = xcalloc((size_t)gang->role_count, sizeof *counts);

    for (int i = 0; i < gang->role_count; i++)
        counts[i] = gang->roles[i].count + (with_extras ? gang->roles[i].extra : 0);
    return admission_allows(pass->input->snapshot, gang, pass->plan->fit.pods, counts, refusal);
}

static bool may_delegate(const struct pass *pass)
{
    return is_delegated(pass) && is_let_in(pass, false, NULL);
}

static void wait_or_return(struct pass *pass, const char *reason, const char *message)
{
    pass->status->phase = pass->input->from_gateway ? PHASE_RETURNED : PHASE_QUEUED;
    status_explain(pass->status, reason, "%s", message);
}

static void explain_no_room(struct pass *pass, struct refusal *refusal)
{
    fit_explain(refusal, pass->input->snapshot, pass->input->gang, NULL);
    pass->plan->hungry = true;
}

static void admit(struct pass *pass)
{
    struct status *status = pass->status;

    status->admitted = true;
    status->phase = PHASE_STARTING;
    status->waiting_since = pass->now;
    if (!status->started_at)
        status->started_at = pass->now;
    pass_survey(pass);
}

/* Only one that has outstayed its grace period is named, so that the status is not written for each that
 * goes. */
static const struct observed_pod *find_leaver(struct pass *pass)
{
    for (size_t i = 0; i < pass->input->pod_count; i++) {
        const struct observed_pod *pod = pass->input->pods[i];

        if (pod->deleted_by && !pod->gone && pass_is_due(pass, pod->deleted_by + SECOND))
            return pod;
    }
    return NULL;
}

/* Between rounds: keeps what room it can for a restart, and none after yielding. */
static bool await_next_round(struct pass *pass)
{
    struct status *status = pass->status;
    bool leaves = status->yielded && pass->input->from_gateway;

    if (!pass->leaving && !leaves && pass_is_due(pass, status->retry_at))
        return false;
    const char *reason = text_or(status->cause_reason, "Restarting"),
               *cause = text_or(status->cause, "its earlier pods are stopping");
    if (status->yielded && !pass->leaving) {
        wait_or_return(pass, reason, cause);
        return true;
    }
    status->phase = PHASE_STARTING;
    const struct observed_pod *leaver = find_leaver(pass);
    status_explain(status, reason, "%s; starting over%s", cause,
                   leaver ? FORMAT(" once pod %s has stopped", leaver->name) : "");
    if (!status->yielded && room_want(pass, false) && room_fit(pass, (struct fit_options){.partial = true}))
        room_hold(pass);
    return true;
}

/* On free nodes, or else on new ones. Returns false if neither will do. */
static bool take_room(struct pass *pass, bool (*allow)(const void *, int, const struct node_class *))
{
    room_want(pass, true);
    /* Another gang scheduler starts all or none by itself. */
    if (room_fit(pass, (struct fit_options){.allow = allow}) &&
        (!pass->plan->fit.unproven || pass->status->scheduler != GANG_OWN)) {
        admit(pass);
        return true;
    }
    for (int i = 0; i < pass->job->role_count; i++)
        pass->input->gang->roles[i].extra = 0;
    if (!room_fit(pass, (struct fit_options){.grow = true, .allow = allow}))
        return false;
    provision_begin(pass);
    return true;
}

static void seek_admission(struct pass *pass)
{
    struct status *status = pass->status;
    refusal_auto refusal = {0};

    if (pass->input->from_former_leader) {
        wait_or_return(pass, "FormerLeader", "it was sent by a gateway that no longer leads");
        return;
    }
    if (await_next_round(pass))
        return;
    status->yielded = false;
    status->retry_at = 0;
    choose_scheduler(pass);
    if (pass->input->missing_secret) {
        wait_or_return(pass, "MissingObject",
                       FORMAT("Secret %s does not exist", pass->input->missing_secret));
        pass_wake_at(pass, pass->now + SECRET_RECHECK);
        return;
    }
    /* Rather than go back to a node that has just rejected it, it grows a pool or tries another cluster. */
    bool rejected = text_equal(status->cause_reason, NODE_REJECTED);
    if (rejected && take_room(pass, room_is_not_avoided))
        return;
    if (rejected && pass->input->from_gateway) {
        wait_or_return(pass, NODE_REJECTED, status->cause);
        return;
    }
    if (take_room(pass, NULL))
        return;
    if (may_delegate(pass)) {
        admit(pass);
        return;
    }
    explain_no_room(pass, &refusal);
    autofree char *message =
        status->cause ? xasprintf("%s; now: %s", status->cause, refusal.message) : xstrdup(refusal.message);
    wait_or_return(pass, text_equal(status->cause_reason, "StockOut") ? "StockOut" : refusal.reason, message);
}

struct standing {
    int needed, bound, running, missing; /* Each counts pods of the gang's minimum. */
    const struct observed_pod *troubled;
};

static struct standing take_standing(const struct pass *pass)
{
    struct standing standing = {0};

    for (int role = 0; role < pass->job->role_count; role++) {
        const struct tally *tally = &pass->tallies[role];
        int needed = pass_count_needed(pass, role);
        bool may_start = room_role_may_start(pass, role);
        int put_off = pass->status->awaits_peers ? max_int(needed - tally->live, 0) : 0;

        standing.needed += needed;
        standing.bound += may_start ? min_int(tally->bound + put_off, needed) : needed;
        standing.running += room_role_is_later_step(pass, role) ? needed : min_int(tally->running, needed);
        standing.missing += may_start ? max_int(needed - tally->live, 0) : 0;
        for (int index = 0; index < pass->sizes[role] && !standing.troubled; index++) {
            const struct observed_pod *pod = pass->slots[role][index].pod;
            if (pod && pod->reason && !pod_has_ended(pod))
                standing.troubled = pod;
        }
    }
    return standing;
}

/* A pod beyond the minimum that its node will not take is made again, for another node. */
static void drop_unbound_extras(struct pass *pass)
{
    for (size_t i = 0; i < pass->input->pod_count && !is_delegated(pass); i++) {
        const struct observed_pod *pod = pass->input->pods[i];

        if (pod->bound)
            continue;
        int64_t patience = !pod->node && pass->input->gang->grows_for_extras
                               ? pass->input->settings->provisioning_timeout
                               : gang_bind_timeout(pass);

        if (gang_awaits_verdict(pass, pod))
            patience = pass->input->settings->provisioning_timeout;
        if (!pod_has_ended(pod) && pass_is_current(pass, pod) &&
            pass_is_due(pass, pod->created_at + patience + SECOND))
            pass_discard(pass, pod);
    }
    pass_survey(pass);
}

/* Returns why the gang is not bound, or TROUBLES while nothing has said no to a pod that it lacks. Another
 * gang scheduler says nothing while it has no room. */
static enum trouble find_refusal(const struct pass *pass, const struct standing *standing, bool starved)
{
    enum trouble cause = TROUBLES;

    if (starved || (standing->missing && pass->input->obstacle.kind > OBSTACLE_UNANSWERED))
        return TROUBLE_UNBOUND;
    for (size_t i = 0; i < pass->input->pod_count && cause != TROUBLE_UNBOUND; i++) {
        const struct observed_pod *pod = pass->input->pods[i];

        if (!pod->bound && !pod->gone && !pod_has_ended(pod) && pass_is_current(pass, pod) &&
            !gang_awaits_verdict(pass, pod))
            cause =
                pod->reason || pass->status->scheduler != GANG_OWN ? TROUBLE_UNBOUND : TROUBLE_NO_SCHEDULER;
    }
    return cause;
}

/* Returns false if the gang has been removed. */
static bool enforce_wholeness(struct pass *pass, const struct standing *standing, bool starved)
{
    struct status *status = pass->status;

    if (standing->bound == standing->needed && !starved) {
        status->waiting_since = 0;
        json_decref(status->growth);
        status->growth = NULL;
        text_replace(&status->last_nodes, NULL);
        drop_unbound_extras(pass);
        return true;
    }
    if (standing->missing && gang_meet_refusal(pass))
        return false;
    /* The clock runs only while nothing of the job's own is in the way. */
    if (!pass_is_due(pass, status->retry_at) || pass->leaving)
        status->waiting_since = 0;
    else if (!status->waiting_since)
        status->waiting_since = pass->now;
    if (!status->waiting_since || is_delegated(pass) ||
        !pass_is_due(pass, status->waiting_since + gang_bind_timeout(pass)))
        return true;
    enum trouble cause = find_refusal(pass, standing, starved);
    if (cause == TROUBLES) {
        status->waiting_since = pass->now;
        pass_wake_at(pass, pass->now + max64(gang_bind_timeout(pass), SECOND));
        return true;
    }
    autofree char *message =
        xasprintf("only %d of its %d pods had a node after %s, so all were removed: %s", standing->bound,
                  standing->needed, clock_format_age(gang_bind_timeout(pass)).text, status->message);
    respond_to(pass, cause, NULL, message);
    return false;
}

static void explain_progress(struct pass *pass, const struct standing *standing,
                             const struct refusal *refusal)
{
    struct status *status = pass->status;
    const struct obstacle *obstacle = &pass->input->obstacle;
    int running = 0, unfinished = 0, failed = 0;

    for (int role = 0; role < pass->job->role_count; role++) {
        const struct tally *tally = &pass->tallies[role];
        running += tally->running;
        failed += tally->failed;
        unfinished += tally->closed ? tally->live : pass->sizes[role] - tally->succeeded - tally->failed;
    }
    bool whole = standing->running == standing->needed && (running || status->phase == PHASE_RUNNING);
    status->phase = whole ? PHASE_RUNNING : PHASE_STARTING;
    if (whole && running == unfinished && !failed)
        pass_set_cause(pass, NULL, NULL);
    const char *count =
        FORMAT("%d of %d pod%s running", running, unfinished, unfinished == 1 ? " is" : "s are");
    if (standing->troubled)
        status_explain(status, standing->troubled->reason, "pod %s %s", standing->troubled->name,
                       standing->troubled->message);
    else if (obstacle->kind && obstacle->round == status->round)
        status_explain(status, obstacle->reason, "%s", obstacle->message);
    else if (refusal->reason)
        status_explain(status, refusal->reason, "%s; for the rest: %s", count, refusal->message);
    else if (status->cause)
        status_explain(status, status->cause_reason, "%s; %s", status->cause, count);
    else
        status_explain(status, phase_name(status->phase), "%s%s", count,
                       pass->plan->hungry ? "; the rest join as room allows" : "");
}

/* More pods would only stand in line while the gang's time runs. Those it has there will wake it. */
static bool awaits_scheduler(const struct pass *pass)
{
    for (size_t i = 0; i < pass->input->pod_count && pass->input->scheduler_behind; i++)
        if (pass->input->pods[i]->untried)
            return true;
    return false;
}

static void keep_whole(struct pass *pass)
{
    struct standing standing = take_standing(pass);
    refusal_auto refusal = {0};
    int wanted = 0;

    booking_keep(pass);
    int required = room_want(pass, !pass->placeholders);
    for (int i = 0; i < pass->job->role_count; i++)
        wanted += pass->input->gang->roles[i].count + pass->input->gang->roles[i].extra;
    bool may_grow = pass->input->gang->grows_for_extras && !required && standing.bound == standing.needed;
    bool fits =
        wanted && (room_fit(pass, (struct fit_options){.grow_extras = may_grow}) || may_delegate(pass));
    if (required && !fits && !pass->placeholders)
        explain_no_room(pass, &refusal);
    if (!enforce_wholeness(pass, &standing, refusal.reason != NULL))
        return;
    if (fits && !required && fit_pod_count(&pass->plan->fit) < wanted)
        is_let_in(pass, true, &refusal);

    if (fits && !pass->placeholders && !awaits_scheduler(pass) && !pass->status->awaits_peers &&
        pass_is_due(pass, pass->status->retry_at)) {
        pass->status->retry_at = 0;
        /* The time to bind a large gang counts from its last pods. */
        if (!room_create_pods(pass) && pass->status->waiting_since && !pass->input->obstacle.kind && required)
            pass->status->waiting_since = pass->now;
        pass->plan->hungry |= pass->plan->fit.ok && fit_pod_count(&pass->plan->fit) < wanted;
    } else if (wanted) {
        pass->plan->hungry = true;
        /* Another job may be reconciled between a placeholder's end and this job's next pass. */
        placeholders_lend_room(pass, 1);
        if (room_want(pass, false) && room_fit(pass, (struct fit_options){.partial = true}))
            room_hold(pass);
        placeholders_lend_room(pass, -1);
    }
    explain_progress(pass, &standing, &refusal);
}

void gang_advance(struct pass *pass)
{
    const struct status *status = pass->status;
    int round = status->round;

    if (!status->admitted && !status->growth)
        seek_admission(pass);
    if (!status->admitted && status->growth && provision_advance(pass))
        admit(pass);
    if (status->admitted)
        keep_whole(pass);
    /* The gang has let go in this very pass, and may have no pod whose end would wake it. */
    if (status->round != round && !phase_is_final(status->phase))
        seek_admission(pass);
}
