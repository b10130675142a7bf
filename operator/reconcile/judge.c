/* The one judge of trouble. It goes only by what the job's own pods show now: an old restart, or a node's
 * fault with no failure, is no incident. A failure is the job's own only if nothing else explains it. */
#include "api/job/incidents.h"
#include "api/job/kind.h"
#include "api/kube/names.h"
#include "operator/reconcile/incident.h"

/* A container that its spec keeps from starting waits this long for a Secret or a right that is on its way.
 */
#define SPEC_PATIENCE (5 * MINUTE)
/* A cluster's DNS remembers for up to 30 s that a name did not exist. */
#define NAME_DELAY MINUTE

enum {
    FIRST_RETRYABLE_CODE = 128, /* Shells report death by signal N as 128 + N. */
    UNREACHED_CODE = 255,       /* ssh, and so mpirun, exits with this when it cannot reach a host. */
    MOST_START_FAILURES = 3,
    /* A program that fails by itself does so while others start too, so that excuse has an end. The second
     * number's waits outlast NAME_DELAY. */
    MOST_EARLY_FAILURES = 2,
    MOST_UNREACHED_FAILURES = 6,
};

/* A hearing has what the judge has found so far, and what it knows of the job's pods as a whole. */
struct hearing {
    struct pass *pass;
    struct incidents found, failures;
    struct incident *firsts[TROUBLES];
    struct incident *leader; /* This explains the failures of peers in this pass. */
    int allowance;           /* It explains this many restarts of each. */
    bool has_peers, has_fresh_failure;
    const struct observed_pod *cut_off;   /* This pod's node is not ready, and does not yet count as lost. */
    const struct observed_pod *newest[2]; /* These two have started last. */
};

enum response response_of_rule(const struct rule *rule)
{
    static const enum response responses[] = {
        [DO_RESTART_POD] = RESPOND_RESTART_POD, [DO_RESTART_ROLE] = RESPOND_RESTART_ROLE,
        [DO_RESTART_JOB] = RESPOND_RESTART_JOB, [DO_SUCCEED_JOB] = RESPOND_SUCCEED_JOB,
        [DO_FAIL_JOB] = RESPOND_FAIL_JOB,       [DO_IGNORE] = RESPOND_FAIL_POD};

    return responses[rule->action];
}

static bool is_restart(enum response response)
{
    return response == RESPOND_RESTART_CONTAINER ||
           (response >= RESPOND_RESTART_POD && response <= RESPOND_RESTART_JOB);
}

static const struct rule *find_rule(const struct job *job, int role, enum rule_event event, int exit_code)
{
    ARRAY_EACH(rule, job->rules, job->rule_count)
        if (rule_applies(job, rule, role, event) && (!rule->exit_code || rule->exit_code == exit_code))
            return rule;
    return NULL;
}

static enum response plain_restart(const struct job *job)
{
    return job->restart_gang ? RESPOND_RESTART_JOB : RESPOND_RESTART_POD;
}

static void give_cause(struct incident *incident, enum trouble cause)
{
    incident->cause = cause;
    incident->response = remedies[cause].response;
    incident->budget = remedies[cause].budget;
}

/* Takes over `message`. */
static struct incident *add(struct incidents *list, enum trouble cause, int role, int index,
                            const struct observed_pod *pod, char *message)
{
    struct incident *incident = *APPEND(list->items, list->count) = xcalloc(1, sizeof *incident);

    *incident = (struct incident){.role = role, .index = index, .pod = pod, .message = message};
    give_cause(incident, cause);
    return incident;
}

static void join_earlier(struct incident *incident, json_t *entry)
{
    incident->entry = entry;
    incident->budget = entry ? SPEND_NOTHING : incident->budget;
}

/* Pods that meet the same trouble at once have one incident. */
static void join_first(struct hearing *hearing, struct incident *incident)
{
    incident->leader = hearing->firsts[incident->cause];
    if (!incident->leader)
        hearing->firsts[incident->cause] = incident;
}

static int count_excuses(const struct pass *pass, int role, int index)
{
    return pass->now < pass->status->aftermath_until
               ? status_counts(&pass->status->roles[role], index).excuses
               : 0;
}

static int count_fresh_failures(const struct pass *pass, int role, const struct observed_pod *pod)
{
    if (pod_has_ended(pod))
        return pod->phase == POD_FAILED;
    return max_int(pod->restarts - status_counts(&pass->status->roles[role], pod->index).restarts_seen, 0);
}

/* The job runs without a spare pod, so one that has not started only waits for room. */
static bool is_spare(const struct pass *pass, int role)
{
    const struct tally *tally = &pass->tallies[role];

    return tally->running + tally->succeeded + tally->failed >=
           max_int(role_gang_size(&pass->job->roles[role], pass->sizes[role]), 1);
}

static void spare_the_rest(const struct pass *pass, struct incident *incident)
{
    if (!is_spare(pass, incident->role))
        return;
    incident->response = RESPOND_RESTART_POD;
    incident->budget = SPEND_NOTHING;
}

/* A pod that fell with another is replaced as a lost one is, but no rule ends the job for it. */
static void respond_as_loss(const struct job *job, struct incident *incident, bool may_end)
{
    const struct rule *rule = find_rule(job, incident->role, ON_POD_EVICTED, 0);

    if (job->roles[incident->role].batch.applies)
        incident->response = RESPOND_AS_LOSS;
    else if (rule && (may_end || is_restart(response_of_rule(rule))))
        incident->response = response_of_rule(rule);
    else
        incident->response = plain_restart(job);
}

static const char *node_of(const struct observed_pod *pod)
{
    return pod && pod->node ? pod->node->class->name : NULL;
}

/* Takes over `message`. */
static void add_loss(struct hearing *hearing, enum trouble cause, int role, int index, char *message)
{
    const struct pass *pass = hearing->pass;
    const struct observed_pod *pod = pass->slots[role][index].pod;
    struct incident *incident = add(&hearing->found, cause, role, index, pod, message);
    json_t *earlier = incidents_find(pass->status->incidents, pass->status->aftermath_of);

    respond_as_loss(pass->job, incident, true);
    join_first(hearing, incident);
    if (pod && pod->rejected)
        spare_the_rest(pass, incident);
    /* A drain takes a node's pods one by one. */
    if (!incident->leader && count_excuses(pass, role, index) && node_of(pod) &&
        tree_is(earlier, "reason", remedies[cause].reason) && tree_is(earlier, "node", node_of(pod)) &&
        cause != TROUBLE_DELETED)
        join_earlier(incident, earlier);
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
        add_loss(hearing, TROUBLE_NODE_LOST, role, index, xasprintf("pod %s lost its node", pod->name));
    else if (pod->disrupted)
        add_loss(hearing, cause_of_disruption(pod), role, index,
                 xasprintf("pod %s %s", pod->name,
                           pod->deleted_by || pod_has_ended(pod) ? text_or(pod->message, "was deleted")
                                                                 : "was deleted"));
    else if (pod->node_notice && pod->phase != POD_SUCCEEDED)
        add_loss(hearing, TROUBLE_NODE_ENDING, role, index,
                 xasprintf("the node %s of pod %s announces its end with %s", text_or(node_of(pod), ""),
                           pod->name, pod->node_notice));
    return hearing->found.count > before;
}

static void note_peer(struct hearing *hearing, int role, const struct observed_pod *pod)
{
    const struct observed_pod **newest = hearing->newest;

    hearing->has_fresh_failure |=
        count_fresh_failures(hearing->pass, role, pod) > count_excuses(hearing->pass, role, pod->index);
    if (pod->phase != POD_RUNNING)
        return;
    if (pod->node_lost_at)
        hearing->cut_off = pod;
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
        incident = add(&hearing->found, TROUBLE_CANNOT_START, role, pod->index, pod,
                       xasprintf("pod %s %s", pod->name, pod->message));
    } else if (!pod->initializing && pass_is_due(pass, since + timeout)) {
        bool is_last = by_job && pass->status->start_failures + 1 >= MOST_START_FAILURES;

        incident =
            add(&hearing->found, is_last ? TROUBLE_CANNOT_START : TROUBLE_SLOW_START, role, pod->index, pod,
                xasprintf("pod %s did not start within %s on node %s%s%s", pod->name,
                          clock_format_age(timeout).text, text_or(node_of(pod), "(gone)"),
                          pod->message ? ": it " : "", text_or(pod->message, "")));
        spare_the_rest(pass, incident);
    } else {
        return;
    }
    incident->reason = incident->cause == TROUBLE_CANNOT_START ? pod->reason : NULL;
    join_first(hearing, incident);
}

/* The pods of a Job need each other from the start only if they have names. */
static bool may_need_starting_peers(const struct hearing *hearing)
{
    const struct job *job = hearing->pass->job;

    return hearing->has_peers &&
           (!job->framework->is_one_batch || tree_get(job->roles[0].template, "spec.subdomain"));
}

static void hear_pod(struct hearing *hearing, int role, const struct observed_pod *pod)
{
    struct pass *pass = hearing->pass;
    const struct rule *slow = find_rule(pass->job, role, ON_POD_PENDING, 0);
    int fresh = count_fresh_failures(pass, role, pod);

    /* The peers of a pod that hangs on a broken device may give up before it does. */
    if (pod->node_fault && pod->phase != POD_SUCCEEDED &&
        (fresh || (hearing->has_peers && hearing->has_fresh_failure))) {
        add_loss(hearing, TROUBLE_NODE_FAULT, role, pod->index,
                 xasprintf("the node %s of pod %s has the fault %s", text_or(node_of(pod), ""), pod->name,
                           pod->node_fault));
    } else if (pod->phase == POD_FAILED) {
        add(&hearing->failures, TROUBLE_FAILED, role, pod->index, pod,
            xasprintf("pod %s %s", pod->name, text_or(pod->message, "failed")))
            ->reason = pod->reason;
    } else if (fresh || (pod->between_runs && !count_excuses(pass, role, pod->index))) {
        struct incident *incident =
            add(&hearing->failures, TROUBLE_FAILED, role, pod->index, pod,
                xasprintf("pod %s %s", pod->name, text_or(pod->crash, "keeps restarting")));

        incident->reason = pod->crash_reason;
        incident->restarts = fresh;
    } else if (pod->phase == POD_PENDING && slow && !pass->job->roles[role].batch.applies &&
               pass_is_due(pass, pod->created_at + slow->after)) {
        struct incident *incident =
            add(&hearing->found, TROUBLE_BY_RULE, role, pod->index, pod,
                xasprintf("pod %s %s", pod->name, text_or(pod->message, "did not start in time")));

        incident->reason = pod->reason;
        incident->response = response_of_rule(slow);
    } else if (pod->phase == POD_PENDING && pod->bound) {
        hear_start(hearing, role, pod);
    }
}

/* The likeliest cause of the others comes first. */
static int compare_failures(const void *left, const void *right)
{
    const struct incident *a = *(struct incident *const *)left, *b = *(struct incident *const *)right;

    if (a->pod->phase != b->pod->phase && (pod_has_ended(a->pod) || pod_has_ended(b->pod)))
        return pod_has_ended(b->pod) - pod_has_ended(a->pod);
    if (a->restarts != b->restarts)
        return b->restarts - a->restarts;
    if (a->pod->self_inflicted != b->pod->self_inflicted)
        return b->pod->self_inflicted - a->pod->self_inflicted;
    if (a->pod->ended_at != b->pod->ended_at)
        return compare64(a->pod->ended_at, b->pod->ended_at);
    return a->role != b->role ? a->role - b->role : a->index - b->index;
}

/* Under a batch policy, a pod that waits for its retry excuses no other. */
static bool lacks_pods(const struct pass *pass)
{
    for (int role = 0; role < pass->job->role_count; role++)
        if (!pass->job->roles[role].batch.applies && room_role_may_start(pass, role) &&
            pass->tallies[role].live < pass_count_needed(pass, role))
            return true;
    return false;
}

/* Returns whether the pod may have failed for want of a peer that is not up yet. */
static bool is_early(const struct hearing *hearing, struct incident *incident)
{
    const struct pass *pass = hearing->pass;
    const struct status *status = pass->status;
    const struct observed_pod *pod = incident->pod, *newest = hearing->newest[hearing->newest[0] == pod];
    bool unreached = pod->exit_code == UNREACHED_CODE;
    int before = incidents_count_last(status->incidents, remedies[TROUBLE_PEERS_STARTING].reason);
    bool goes_on =
        before && (pod_has_ended(pod) ? status->awaits_peers : pass->now < status->aftermath_until);

    if (!may_need_starting_peers(hearing) || pod->self_inflicted ||
        !(pass_has_starting_pods(pass) || lacks_pods(pass) ||
          (unreached && newest && pass->now < newest->started_at + NAME_DELAY)))
        return false;
    if (goes_on)
        join_earlier(incident, incidents_last(status->incidents));
    return goes_on || !pod_has_ended(pod) ||
           before < (unreached ? MOST_UNREACHED_FAILURES : MOST_EARLY_FAILURES);
}

static void recast(struct hearing *hearing, struct incident *incident, enum trouble cause, const char *more)
{
    char *message = xasprintf("%s%s", incident->message, more);

    free(incident->message);
    incident->message = message;
    incident->reason = NULL;
    give_cause(incident, cause);
    join_first(hearing, incident);
}

/* Returns whether something other than the pod itself accounts for its failure. */
static bool explain(struct hearing *hearing, struct incident *incident)
{
    const struct pass *pass = hearing->pass;
    const struct observed_pod *pod = incident->pod;
    int failures = pod_has_ended(pod) ? 1 : incident->restarts,
        excuses = count_excuses(pass, incident->role, incident->index),
        allowed = max_int(excuses, hearing->leader ? hearing->allowance : 0);

    if (failures && hearing->leader && failures <= allowed) {
        incident->leader = hearing->leader;
    } else if (failures && failures <= allowed) {
        join_earlier(incident, incidents_find(pass->status->incidents, pass->status->aftermath_of));
        if (!incident->entry)
            recast(hearing, incident, TROUBLE_RESIZED, ", after a peer was removed");
        /* A limit for each pod begins anew with the pod, and so would not bound this. */
        if (pod_has_ended(pod) && tree_is(incident->entry, "culprit", "Job") &&
            pass->job->container_restart_limit >= 0)
            incident->budget = SPEND_RECOVERY;
    } else if (pod->injected_failed) {
        recast(hearing, incident, TROUBLE_INJECTED_FAILED, "");
        return true;
    } else if (failures && hearing->has_peers && hearing->cut_off && !pod->self_inflicted) {
        incident->node = node_of(hearing->cut_off);
        recast(hearing, incident, TROUBLE_NODE_NOT_READY,
               FORMAT(", while the node of pod %s was not ready", hearing->cut_off->name));
        incident->budget = pod_has_ended(pod) ? incident->budget : SPEND_NOTHING;
    } else if (is_early(hearing, incident)) {
        recast(hearing, incident, TROUBLE_PEERS_STARTING, ", while its peers were still starting");
        incident->response = pod_has_ended(pod) ? incident->response : RESPOND_RESTART_CONTAINER;
        return true;
    } else {
        incident->restarts -= min_int(allowed, incident->restarts);
        return false;
    }
    if (pod_has_ended(pod))
        respond_as_loss(pass->job, incident, false);
    else
        incident->response = RESPOND_RESTART_CONTAINER;
    return true;
}

/* Chooses the response to a failure that is the job's own. Returns false if there is none yet. */
static bool apply_rules(struct pass *pass, struct incident *incident)
{
    const struct job *job = pass->job;
    const struct role *role = &job->roles[incident->role];
    const struct observed_pod *pod = incident->pod;

    if (!pod_has_ended(pod) && !incident->restarts)
        return false;
    if (role->batch.applies)
        return true;
    if (!pod_has_ended(pod)) {
        const struct rule *crashing = find_rule(job, incident->role, ON_ROLE_FAILED, 0);
        int restarts = status_counts(&pass->status->roles[incident->role], incident->index).restarts_own;

        incident->response = crashing && restarts + incident->restarts >= crashing->restarts
                                 ? response_of_rule(crashing)
                                 : RESPOND_RESTART_CONTAINER;
        return true;
    }
    const struct rule *rule =
        pod_is_for_kubelet(role, pod) ? NULL : find_rule(job, incident->role, ON_POD_FAILED, pod->exit_code);
    bool retries = role->restart == RESTART_EXIT_CODE ? pod->exit_code >= FIRST_RETRYABLE_CODE
                                                      : role->restart != RESTART_NEVER;

    incident->response = rule ? response_of_rule(rule) : retries ? plain_restart(job) : RESPOND_FAIL_JOB;
    incident->budget = rule && rule->uncounted ? SPEND_RECOVERY : incident->budget;
    return !rule || !rule->after || pod->gone || pass_is_due(pass, pod->ended_at + rule->after);
}

static void hear_failures(struct hearing *hearing)
{
    struct incidents *failures = &hearing->failures;

    mem_sort(failures->items, failures->count, sizeof *failures->items, compare_failures);
    ARRAY_EACH(each, failures->items, failures->count) {
        struct incident *incident = *each;
        int restarts = incident->restarts;
        bool is_own = !explain(hearing, incident);

        if (is_own && !apply_rules(hearing->pass, incident))
            continue;
        if (is_own && hearing->has_peers && is_restart(incident->response)) {
            hearing->leader = incident;
            hearing->allowance = max_int(restarts, 1);
        }
        *APPEND(hearing->found.items, hearing->found.count) = incident;
        *each = NULL;
    }
}

static void hear_role(struct hearing *hearing, int role)
{
    struct pass *pass = hearing->pass;
    const struct rule *rule = find_rule(pass->job, role, ON_ROLE_SUCCEEDED, 0);
    int64_t last_end = 0;

    if (!rule || rule->action == DO_IGNORE || !pass->sizes[role] ||
        pass->tallies[role].succeeded < pass->sizes[role])
        return;
    for (int index = 0; index < pass->sizes[role]; index++)
        if (pass->slots[role][index].pod)
            last_end = max64(last_end, pass->slots[role][index].pod->ended_at);
    if (rule->after && !pass_is_due(pass, last_end + rule->after))
        return;
    struct incident *incident = add(&hearing->found, TROUBLE_BY_RULE, role, 0, NULL,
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
    hear_failures(hearing);
}

/* A pod that will not go is in the way only if its successor needs its name. One on a node that is not ready
 * is cleanup's to remove. */
static void hear_leaver(struct hearing *hearing, const struct observed_pod *pod)
{
    struct pass *pass = hearing->pass;
    const struct status *status = pass->status;
    int role = job_role(pass->job, pod->role);
    bool is_needed = !status->admitted || (pass_has_slot(pass, role, pod->index) &&
                                           status->roles[role].marks[pod->index] == SLOT_NEW &&
                                           pass->tallies[role].live < pass->job->roles[role].parallelism);

    if (!pod->deleted_by || pod->gone || !is_needed || pass_is_current(pass, pod) ||
        (pod->node_lost_at && !pod->has_finalizers) ||
        !pass_is_due(pass, pod->deleted_by + pass->input->settings->stuck_after))
        return;
    if (pod->has_finalizers && (status->yielded || status->phase == PHASE_RUNNING))
        return;
    struct incident *incident =
        pod->has_finalizers ? add(&hearing->found, TROUBLE_FINALIZER, role, -1, pod,
                                  xasprintf("pod %s is kept in Terminating by a finalizer", pod->name))
                            : add(&hearing->found, TROUBLE_STUCK, role, -1, pod,
                                  xasprintf("pod %s hung in Terminating on node %s, and was deleted by force",
                                            pod->name, text_or(node_of(pod), "(gone)")));
    json_t *last = incidents_last(status->incidents);

    join_first(hearing, incident);
    if (tree_is(last, "message", incident->message) && tree_time(last, "time") >= pod->deleted_by)
        join_earlier(incident, last);
}

struct incidents judge(struct pass *pass)
{
    struct hearing hearing = {pass, .allowance = 1, .has_peers = pass_has_peers(pass)};

    if (pass->status->admitted)
        hear_slots(&hearing);
    if (pass->status->admitted && pass->input->stalled)
        add(&hearing.found, TROUBLE_STALLED, 0, -1, NULL,
            xasprintf("no pod wrote any output for %s", job_annotation(pass->job, ANNOTATION_STALL)));
    for (size_t i = 0; i < pass->input->pod_count && pass->leaving; i++)
        hear_leaver(&hearing, pass->input->pods[i]);
    incidents_clear(&hearing.failures);
    return hearing.found;
}

void incidents_clear(struct incidents *incidents)
{
    ARRAY_EACH(incident, incidents->items, incidents->count)
        if (*incident) {
            free((*incident)->message);
            free(*incident);
        }
    free(incidents->items);
}
