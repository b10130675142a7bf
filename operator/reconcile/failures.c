/* The judge's second half. A failure is the job's own only if nothing else explains it, and then the job's
 * rules say what follows. */
#include "api/job/kind.h"
#include "operator/reconcile/hearing.h"

/* A cluster's DNS remembers for up to 30 s that a name did not exist. */
#define NAME_DELAY MINUTE

enum {
    FIRST_RETRYABLE_CODE = 128, /* Shells report death by signal N as 128 + N. */
    UNREACHED_CODE = 255,       /* ssh, and so mpirun, exits with this when it cannot reach a host. */
    /* A program that fails by itself does so while others start too, so that excuse has an end. The second
     * number's waits outlast NAME_DELAY. */
    MOST_EARLY_FAILURES = 2,
    MOST_UNREACHED_FAILURES = 6,
};

/* The pods of a Job need each other from the start only if they have names. */
static bool may_need_starting_peers(const struct hearing *hearing)
{
    const struct job *job = hearing->pass->job;

    return hearing->has_peers &&
           (!job->framework->is_one_batch || tree_get(job->roles[0].template, "spec.subdomain"));
}

/* The likeliest cause of the others comes first. */
static int compare_failures(const void *left, const void *right)
{
    const struct incident *a = *(struct incident *const *)left, *b = *(struct incident *const *)right;

    if (a->pod->container_lost != b->pod->container_lost)
        return b->pod->container_lost - a->pod->container_lost;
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
    const char *reason = remedies[TROUBLE_PEERS_STARTING].reason;
    bool goes_on = tree_is(incidents_last(status->incidents), "reason", reason) &&
                   (pod_has_ended(pod) ? status->awaits_peers : pass->now < status->aftermath_until);

    if (!may_need_starting_peers(hearing) || pod->self_inflicted ||
        !(pass_has_starting_pods(pass) || lacks_pods(pass) ||
          (unreached && newest && pass->now < newest->started_at + NAME_DELAY)))
        return false;
    if (goes_on)
        incident_join_earlier(incident, incidents_last(status->incidents));
    return goes_on || !pod_has_ended(pod) ||
           incidents_count_in_a_row(status->incidents, reason) <
               (unreached ? MOST_UNREACHED_FAILURES : MOST_EARLY_FAILURES);
}

static void recast(struct hearing *hearing, struct incident *incident, enum trouble cause, const char *more)
{
    char *message = xasprintf("%s%s", incident->message, more);

    free(incident->message);
    incident->message = message;
    incident->reason = NULL;
    incident_give_cause(incident, cause);
    hearing_join_first(hearing, incident);
}

/* What has shaken the peers was no incident until one of them fell. */
static void recast_as_expected(struct hearing *hearing, struct incident *incident)
{
    incident->node = hearing->pass->status->aftermath_node;
    if (incident->node)
        recast(hearing, incident, TROUBLE_NODE_NOT_READY,
               FORMAT(", after node %s was not ready", incident->node));
    else
        recast(hearing, incident, TROUBLE_RESIZED, ", after a peer was removed");
    if (!pod_has_ended(incident->pod))
        incident->budget = SPEND_NOTHING;
}

/* Returns whether something other than the pod itself accounts for its failure. */
static bool explain(struct hearing *hearing, struct incident *incident)
{
    const struct pass *pass = hearing->pass;
    const struct observed_pod *pod = incident->pod;
    json_t *earlier = incidents_find(pass->status->incidents, pass->status->aftermath_of);
    /* Peers run out of memory together, but not because one of them is lost. */
    bool may_follow = hearing->leader && (!pod->self_inflicted || hearing->leader->cause == TROUBLE_FAILED);
    int failures = pod_has_ended(pod) ? 1 : incident->restarts,
        excuses = !pod->self_inflicted || tree_is(earlier, "culprit", "Job")
                      ? hearing_count_excuses(pass, incident->role, incident->index)
                      : 0,
        allowed = max_int(excuses, may_follow ? hearing->allowance : 0);

    if (failures && may_follow && failures <= allowed) {
        incident->leader = hearing->leader;
    } else if (failures && failures <= allowed) {
        incident_join_earlier(incident, earlier);
        if (earlier)
            incident->reason = "PeerLost";
        else
            recast_as_expected(hearing, incident);
        /* A limit for each pod begins anew with the pod, and so would not bound this. */
        if (pod_has_ended(pod) && tree_is(incident->entry, "culprit", "Job") &&
            pass->job->container_restart_limit >= 0)
            incident->budget = SPEND_RECOVERY;
    } else if (failures && pod->container_lost) {
        recast(hearing, incident, TROUBLE_CONTAINER_LOST, "");
        hearing->leader = hearing->has_peers && !hearing->leader ? incident : hearing->leader;
    } else if (pod->injected_failed) {
        recast(hearing, incident, TROUBLE_INJECTED_FAILED, "");
        return true;
    } else if (is_early(hearing, incident)) {
        recast(hearing, incident, TROUBLE_PEERS_STARTING, ", while its peers were still starting");
        incident->response = pod_has_ended(pod) ? incident->response : RESPOND_RESTART_CONTAINER;
        return true;
    } else {
        incident->restarts -= min_int(allowed, incident->restarts);
        return false;
    }
    if (pod_has_ended(pod))
        incident_treat_as_loss(pass->job, incident, false);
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
        const struct rule *crashing = hearing_find_rule(job, incident->role, ON_ROLE_FAILED, 0);
        int restarts = status_counts(&pass->status->roles[incident->role], incident->index).restarts_own;

        incident->response = crashing && restarts + incident->restarts >= crashing->restarts
                                 ? response_of_rule(crashing)
                                 : RESPOND_RESTART_CONTAINER;
        return true;
    }
    const struct rule *rule = pod_is_for_kubelet(role, pod)
                                  ? NULL
                                  : hearing_find_rule(job, incident->role, ON_POD_FAILED, pod->exit_code);
    bool retries = role->restart == RESTART_EXIT_CODE ? pod->exit_code >= FIRST_RETRYABLE_CODE
                                                      : role->restart != RESTART_NEVER;

    incident->response = rule ? response_of_rule(rule) : retries ? response_of_job(job) : RESPOND_FAIL_JOB;
    incident->budget = rule && rule->uncounted ? SPEND_RECOVERY : incident->budget;
    return !rule || !rule->after || pod->gone || pass_is_due(pass, pod->ended_at + rule->after);
}

void failures_hear(struct hearing *hearing)
{
    struct incidents *failures = &hearing->failures;

    mem_sort(failures->items, failures->count, sizeof *failures->items, compare_failures);
    ARRAY_EACH(each, failures->items, failures->count) {
        struct incident *incident = *each;
        int restarts = incident->restarts;
        bool is_own = !explain(hearing, incident);

        if (is_own && !apply_rules(hearing->pass, incident))
            continue;
        if (is_own && hearing->has_peers && response_is_restart(incident->response)) {
            hearing->leader = incident;
            hearing->allowance = max_int(restarts, 1);
        }
        *APPEND(hearing->found.items, hearing->found.count) = incident;
        *each = NULL;
    }
}
