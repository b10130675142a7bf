/* The one judge of trouble. It goes only by what the job's own pods show now: an old restart, or a node's
 * fault with no failure, is no incident. */
#include "api/kube/names.h"
#include "operator/reconcile/hearing.h"

/* A container that its spec keeps from starting waits this long for a Secret or a right that is on its way.
 */
#define SPEC_PATIENCE (5 * MINUTE)

enum {
    MOST_START_FAILURES = 3,
    /* The room of a job that is stopped goes to others, who should not meet what is left of its pod. So an
     * admin gets this many times `stuckAfter` to look first. */
    STOPPING_PATIENCE = 10,
};

static int count_fresh_failures(const struct pass *pass, int role, const struct observed_pod *pod)
{
    if (pod_has_ended(pod))
        return pod->phase == POD_FAILED;
    return max_int(pod->restarts - status_counts(&pass->status->roles[role], pod->index).restarts_seen, 0);
}

/* The job runs without a spare pod, so one that has not started only waits for room. */
static bool is_spare(const struct pass *pass, int role)
{
    const struct tally *own = &pass->tallies[role];
    bool runs = false;

    ARRAY_EACH(tally, pass->tallies, pass->job->role_count)
        runs |= tally->running > 0;
    return runs && own->running + own->succeeded + own->failed >=
                       role_gang_size(&pass->job->roles[role], pass->sizes[role]);
}

static void spare_the_rest(const struct pass *pass, struct incident *incident)
{
    if (!is_spare(pass, incident->role))
        return;
    incident->response = RESPOND_RESTART_POD;
    incident->budget = SPEND_NOTHING;
}

/* A drain takes a node's pods one by one. Returns the entry that tells of its start, or NULL. */
static json_t *find_drain(const struct pass *pass, enum trouble cause, const struct observed_pod *pod)
{
    TREE_EACH(entry, pod && pod->node_name && cause != TROUBLE_DELETED ? pass->status->incidents : NULL) {
        int64_t began = tree_time(entry, "time");

        if (tree_is(entry, "reason", remedies[cause].reason) && tree_is(entry, "node", pod->node_name) &&
            tree_is(entry, "spent", budget_words[SPEND_RECOVERY]) && pod->created_at <= began &&
            pass->now < began + AFTERMATH && !tree_has_text(tree_get(entry, "pods"), pod->name))
            return entry;
    }
    return NULL;
}

/* Takes over `message`. */
static void add_loss(struct hearing *hearing, enum trouble cause, int role, int index, char *message)
{
    const struct pass *pass = hearing->pass;
    const struct observed_pod *pod = pass->slots[role][index].pod;
    struct incident *incident = incidents_append(&hearing->found, cause, role, index, pod, message);

    incident_treat_as_loss(pass->job, incident, true);
    hearing_join_first(hearing, incident);
    if (pod && pod->rejected)
        spare_the_rest(pass, incident);
    /* A drain is paid for once. If the job has run again since it began, it is down anew. */
    json_t *drain = incident->leader ? NULL : find_drain(pass, cause, pod);
    incident_join_earlier(incident, drain);
    if (tree_get(drain, "recoveredAt"))
        incident->entry = NULL;
    if (hearing->has_peers && !hearing->leader)
        hearing->leader = incident->leader ? incident->leader : incident;
}

static enum trouble cause_of_disruption(const struct observed_pod *pod)
{
    if (pod->rejected)
        return pod->rejected == REJECTED_UNEXPECTEDLY ? TROUBLE_REJECTED_UNEXPECTEDLY : TROUBLE_REJECTED;
    return pod->fenced ? TROUBLE_FENCED : pod->evicted ? TROUBLE_EVICTED : TROUBLE_DELETED;
}

/* Returns whether the cluster has taken the slot's pod away. */
static bool hear_loss(struct hearing *hearing, int role, int index)
{
    struct pass *pass = hearing->pass;
    const struct observed_pod *pod = pass->slots[role][index].pod;
    size_t before = hearing->found.count;

    if (!pod && pass->status->roles[role].marks[index] == SLOT_STARTED) {
        autofree char *name = job_pod_name(pass->job, role, index);

        add_loss(hearing, TROUBLE_DELETED, role, index, xasprintf("pod %s was deleted", name));
    }
    if (!pod)
        return true;
    if (!pod_has_ended(pod) && pod->bound && pod->node_lost_at && pass_is_due(pass, pod->node_lost_at))
        add_loss(hearing, TROUBLE_NODE_LOST, role, index,
                 xasprintf("pod %s lost its node %s", pod->name, text_or(pod->node_name, "")));
    else if (pod->disrupted)
        add_loss(hearing, cause_of_disruption(pod), role, index,
                 xasprintf("pod %s %s", pod->name,
                           pod->deleted_by || pod_has_ended(pod) ? text_or(pod->message, "was deleted")
                                                                 : "was deleted"));
    else if (pod->node_notice && pod->phase != POD_SUCCEEDED)
        add_loss(hearing, TROUBLE_NODE_ENDING, role, index,
                 xasprintf("the node %s of pod %s announces its end with %s", text_or(pod->node_name, ""),
                           pod->name, pod->node_notice));
    return hearing->found.count > before;
}

static void note_peer(struct hearing *hearing, int role, const struct observed_pod *pod)
{
    const struct observed_pod **newest = hearing->newest;

    hearing->has_fresh_failure |= count_fresh_failures(hearing->pass, role, pod) >
                                  hearing_count_excuses(hearing->pass, role, pod->index);
    if (pod->phase != POD_RUNNING)
        return;
    if (!newest[0] || pod->started_at > newest[0]->started_at) {
        newest[1] = newest[0];
        newest[0] = pod;
    } else if (!newest[1] || pod->started_at > newest[1]->started_at) {
        newest[1] = pod;
    }
}

static int64_t start_timeout(const struct pass *pass)
{
    int64_t timeout = pass->input->settings->start_timeout;

    return pass->job->bind_timeout >= 0 ? min64(pass->job->bind_timeout, timeout) : timeout;
}

/* Where the same containers run on another node, or the cluster added the one that is blocked, the cause is
 * not the job's. */
static bool is_blocked_by_job(const struct pass *pass, int role, const struct observed_pod *pod)
{
    const json_t *spec = tree_get(pass->job->roles[role].template, "spec");

    return pod->blocked && !pass->tallies[role].running && !pass->tallies[role].succeeded &&
           (tree_find(tree_get(spec, "containers"), "name", pod->container) ||
            tree_find(tree_get(spec, "initContainers"), "name", pod->container));
}

/* A pod that has a node and does not start holds its own room and its gang's. The time that init containers
 * take is the job's own run time. */
static void hear_start(struct hearing *hearing, int role, const struct observed_pod *pod)
{
    struct pass *pass = hearing->pass;
    bool by_job = is_blocked_by_job(pass, role, pod);
    int64_t since = max64(pod->bound_at, pod->ended_at), timeout = start_timeout(pass);
    struct incident *incident;

    if (by_job &&
        (pod->blocked == BLOCKED_FOR_GOOD ||
         (pod->blocked == BLOCKED_BY_SPEC && pass_is_due(pass, since + min64(timeout, SPEC_PATIENCE))))) {
        incident = incidents_append(&hearing->found, TROUBLE_CANNOT_START, role, pod->index, pod,
                                    xasprintf("pod %s %s", pod->name, pod->message));
    } else if (pod->blocked >= BLOCKED_ON_NODE ||
               (!pod->initializing && pass_is_due(pass, since + timeout))) {
        bool is_last = by_job && pass->status->start_failures + 1 >= MOST_START_FAILURES;
        const char *within =
            pod->blocked >= BLOCKED_ON_NODE ? "" : FORMAT(" within %s", clock_format_age(timeout).text);

        incident = incidents_append(&hearing->found, is_last ? TROUBLE_CANNOT_START : TROUBLE_SLOW_START,
                                    role, pod->index, pod,
                                    xasprintf("pod %s did not start%s on node %s%s%s", pod->name, within,
                                              text_or(pod->node_name, "(gone)"), pod->message ? ": it " : "",
                                              text_or(pod->message, "")));
        spare_the_rest(pass, incident);
    } else {
        return;
    }
    incident->reason = incident->cause == TROUBLE_CANNOT_START ? pod->reason : NULL;
    hearing_join_first(hearing, incident);
}

static void hear_pod(struct hearing *hearing, int role, const struct observed_pod *pod)
{
    struct pass *pass = hearing->pass;
    const struct rule *slow = hearing_find_rule(pass->job, role, ON_POD_PENDING, 0);
    int fresh = count_fresh_failures(pass, role, pod);

    /* The peers of a pod that hangs on a broken device may give up before it does. */
    if (pod->node_fault && pod->phase != POD_SUCCEEDED &&
        (fresh || (hearing->has_peers && hearing->has_fresh_failure))) {
        add_loss(hearing, TROUBLE_NODE_FAULT, role, pod->index,
                 xasprintf("the node %s of pod %s has the fault %s", text_or(pod->node_name, ""), pod->name,
                           pod->node_fault));
    } else if (pod->phase == POD_FAILED) {
        incidents_append(&hearing->failures, TROUBLE_FAILED, role, pod->index, pod,
                         xasprintf("pod %s %s", pod->name, text_or(pod->message, "failed")))
            ->reason = pod->reason;
    } else if (fresh || (pod->between_runs && !hearing_count_excuses(pass, role, pod->index))) {
        struct incident *incident =
            incidents_append(&hearing->failures, TROUBLE_FAILED, role, pod->index, pod,
                             xasprintf("pod %s %s", pod->name, text_or(pod->crash, "keeps restarting")));

        incident->reason = pod->crash_reason;
        incident->restarts = fresh;
    } else if (pod->phase == POD_PENDING && slow && !pass->job->roles[role].batch.applies &&
               pass_is_due(pass, pod->created_at + slow->after)) {
        struct incident *incident = incidents_append(
            &hearing->found, TROUBLE_BY_RULE, role, pod->index, pod,
            xasprintf("pod %s %s", pod->name, text_or(pod->message, "did not start in time")));

        incident->reason = pod->reason;
        incident->response = response_of_rule(slow);
    } else if (pod->phase == POD_PENDING && pod->bound) {
        hear_start(hearing, role, pod);
    }
}

static void hear_role(struct hearing *hearing, int role)
{
    struct pass *pass = hearing->pass;
    const struct rule *rule = hearing_find_rule(pass->job, role, ON_ROLE_SUCCEEDED, 0);
    int64_t last_end = 0;

    if (!rule || rule->action == DO_IGNORE || !pass->sizes[role] ||
        pass->tallies[role].succeeded < pass->sizes[role])
        return;
    for (int index = 0; index < pass->sizes[role]; index++)
        if (pass->slots[role][index].pod)
            last_end = max64(last_end, pass->slots[role][index].pod->ended_at);
    if (rule->after && !pass_is_due(pass, last_end + rule->after))
        return;
    struct incident *incident =
        incidents_append(&hearing->found, TROUBLE_BY_RULE, role, 0, NULL,
                         xasprintf("every %s pod succeeded", pass->job->roles[role].name));
    incident->reason = "RoleSucceeded";
    incident->response = response_of_rule(rule);
}

static void hear_slots(struct hearing *hearing)
{
    const struct pass *pass = hearing->pass;
    autofree const struct observed_pod **present = NULL;
    size_t count = 0;

    for (int role = 0; role < pass->job->role_count; role++)
        hear_role(hearing, role);
    for (int role = 0; role < pass->job->role_count; role++)
        for (int index = 0; index < pass->sizes[role]; index++)
            if (pass->status->roles[role].marks[index] < SLOT_SUCCEEDED && !hear_loss(hearing, role, index))
                note_peer(hearing, role, *APPEND(present, count) = pass->slots[role][index].pod);
    hearing->has_fresh_failure &= !hearing->leader;
    ARRAY_EACH(pod, present, count)
        hear_pod(hearing, job_role(pass->job, (*pod)->role), *pod);
    failures_hear(hearing);
}

/* A pod that will not go is in the way only if its successor needs its name. One on a node that is not ready
 * is cleanup's to remove. */
static void hear_leaver(struct hearing *hearing, const struct observed_pod *pod)
{
    struct pass *pass = hearing->pass;
    const struct status *status = pass->status;
    int role = job_role(pass->job, pod->role);
    bool is_stopping = pass->input->deleting || pass->job->suspend;
    bool is_needed = !status->admitted || (pass_has_slot(pass, role, pod->index) &&
                                           status->roles[role].marks[pod->index] == SLOT_NEW &&
                                           pass->tallies[role].live < pass->job->roles[role].parallelism);

    if (!pod->deleted_by || pod->gone || !is_needed || pass_is_current(pass, pod) ||
        (pod->node_lost_at && !pod->has_finalizers) ||
        !pass_is_due(pass, pod->deleted_by +
                               pass->input->settings->stuck_after * (is_stopping ? STOPPING_PATIENCE : 1)))
        return;
    if (pod->has_finalizers && (status->yielded || is_stopping || status->phase == PHASE_RUNNING))
        return;
    struct incident *incident =
        pod->has_finalizers
            ? incidents_append(&hearing->found, TROUBLE_FINALIZER, role, -1, pod,
                               xasprintf("pod %s is kept in Terminating by a finalizer", pod->name))
            : incidents_append(&hearing->found, TROUBLE_STUCK, role, -1, pod,
                               xasprintf("pod %s hung in Terminating on node %s, and was deleted by force",
                                         pod->name, text_or(pod->node_name, "(gone)")));
    json_t *last = incidents_last(status->incidents);

    hearing_join_first(hearing, incident);
    if (tree_is(last, "message", incident->message) && tree_time(last, "time") >= pod->deleted_by)
        incident_join_earlier(incident, last);
}

struct incidents judge(struct pass *pass)
{
    struct hearing hearing = {pass, .allowance = 1, .has_peers = pass_has_peers(pass)};

    if (pass->status->admitted)
        hear_slots(&hearing);
    if (pass->status->admitted && pass->input->stalled)
        incidents_append(
            &hearing.found, TROUBLE_STALLED, 0, -1, NULL,
            xasprintf("no pod wrote any output for %s", job_annotation(pass->job, ANNOTATION_STALL)));
    for (size_t i = 0; i < pass->input->pod_count && pass->leaving; i++)
        hear_leaver(&hearing, pass->input->pods[i]);
    incidents_clear(&hearing.failures);
    return hearing.found;
}
