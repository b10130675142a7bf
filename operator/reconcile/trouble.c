/* One pass's trouble: what the judge finds is met in order, and what may still come of it is remembered. */
#include "operator/reconcile/incident.h"

#define LONG_CALM (60 * MINUTE)

/* A pod may be shaken again before it has fallen, but not without end. */
enum { MOST_EXCUSES = 3 };

static void open_aftermath(struct pass *pass, const json_t *entry)
{
    struct status *status = pass->status;

    status->aftermath_of = (int)tree_int(entry, "number", 0);
    status->aftermath_until = max64(status->aftermath_until, pass->now + AFTERMATH);
}

/* Each pod that has started may now fail this many times more at no cost, up to `most`. */
static void excuse_peers(struct pass *pass, const struct observed_pod *but, int failures, int most)
{
    for (int role = 0; role < pass->job->role_count; role++)
        for (int index = 0; index < pass->sizes[role]; index++) {
            const struct observed_pod *pod = pass->slots[role][index].pod;

            if (!pod || pod == but || pod->phase == POD_PENDING)
                continue;
            struct slot_counts *counts = status_edit_counts(&pass->status->roles[role], index);
            counts->excuses = max_int(counts->excuses, min_int(counts->excuses + failures, most));
        }
}

void trouble_expect(struct pass *pass, const char *node)
{
    if (!pass_has_peers(pass))
        return;
    open_aftermath(pass, NULL);
    text_replace(&pass->status->aftermath_node, node);
    excuse_peers(pass, NULL, 1, MOST_EXCUSES);
}

/* A node that is back before it counts as lost may still have cut its pod off from the others. */
static void expect_of_nodes(struct pass *pass)
{
    for (size_t i = 0; i < pass->input->pod_count && pass->status->admitted; i++) {
        const struct observed_pod *pod = pass->input->pods[i];

        if (pod->node_lost_at <= pass->now || pod->phase != POD_RUNNING || !pass_has_peers(pass) ||
            pass->status->aftermath_until >= pod->node_lost_at + AFTERMATH || !pass_is_current(pass, pod))
            continue;
        trouble_expect(pass, pod->node_name);
        pass->status->aftermath_until = pod->node_lost_at + AFTERMATH;
    }
}

/* Returns whether the incident has taken a pod from peers that were at work with it. A batch policy counts
 * each of the job's own failures, as Kubernetes does. */
static bool shakes_peers(const struct pass *pass, const struct incident *incident)
{
    if (!pass_has_peers(pass) || incident->leader || (incident->pod && incident->pod->phase == POD_PENDING))
        return false;
    if (incident->cause == TROUBLE_FAILED)
        return incident->budget != SPEND_NOTHING && incident->response != RESPOND_FAIL_POD &&
               !pass->job->roles[incident->role].batch.applies;
    /* A spare pod is rejected at no cost, and without end. */
    return incident->cause < TROUBLE_NODE_NOT_READY &&
           (!incident->pod || !incident->pod->rejected || incident->budget != SPEND_NOTHING);
}

static void remember(struct pass *pass, const struct incident *incident)
{
    const struct observed_pod *pod = incident->pod;

    if (!incident->entry || !pass->status->admitted || incident->index < 0)
        return;
    bool shakes = shakes_peers(pass, incident);
    int failures = max_int(incident->restarts, 1);

    if (shakes)
        excuse_peers(pass, pod, failures, incident->cause == TROUBLE_FAILED ? failures : MOST_EXCUSES);
    if (shakes || incident->cause == TROUBLE_PEERS_STARTING || incident->cause == TROUBLE_RESIZED ||
        incident->cause == TROUBLE_NODE_NOT_READY)
        open_aftermath(pass, incident->entry);
    if (!pod || pod_has_ended(pod))
        return;
    struct slot_counts *counts = status_edit_counts(&pass->status->roles[incident->role], incident->index);
    counts->excuses = max_int(counts->excuses - (pod->restarts - counts->restarts_seen), 0);
    counts->restarts_seen = pod->restarts;
    /* The restart that follows this failure may come only once the peers are up. */
    if (incident->cause == TROUBLE_PEERS_STARTING && pod->between_runs)
        counts->excuses = 1;
}

static void meet_nodes(struct pass *pass, const struct incident *incident)
{
    const struct remedy *remedy = &remedies[incident->cause];

    if (remedy->avoids_node)
        avoid_node(pass, incident->pod);
    if (remedy->node_sign && incident->pod->node)
        avoid_tell(pass, incident->pod->node->class->name, remedy->node_sign,
                   incident->cause == TROUBLE_STUCK ? "a pod has hung there in Terminating"
                                                    : "its kubelet has failed to admit a pod");
    pass->status->start_failures +=
        incident->cause == TROUBLE_SLOW_START && incident->pod->blocked && !incident->leader;
}

/* An earlier response of this pass may have removed the pod. */
static bool still_stands(const struct pass *pass, const struct incident *incident, int round)
{
    if (phase_is_final(pass->status->phase) || pass->status->round != round)
        return false;
    return incident->index < 0 || !incident->pod ||
           pass->slots[incident->role][incident->index].pod == incident->pod;
}

/* With no pod left, it seeks admission anew, and so may grow a pool or go to another cluster. */
static void release_if_turned_away(struct pass *pass)
{
    for (int role = 0; role < pass->job->role_count; role++)
        if (pass->tallies[role].live)
            return;
    pass_release_gang(pass, false);
}

static void note_bound_pods(struct pass *pass)
{
    for (int role = 0; role < pass->job->role_count; role++)
        for (int index = 0; index < pass->sizes[role]; index++) {
            const struct observed_pod *pod = pass->slots[role][index].pod;
            uint8_t *mark = &pass->status->roles[role].marks[index];

            if (pod && pod->bound && !pod_has_ended(pod) && *mark == SLOT_NEW)
                *mark = SLOT_STARTED;
        }
}

/* A job of months meets more bad nodes than maxRecoveries, and is still healthy. One that hangs or crashes by
 * itself is not, however seldom. */
static void forgive_recoveries(struct status *status, const struct incidents *incidents, int64_t now)
{
    int64_t calm_since = tree_time(incidents_last(status->incidents), "recoveredAt");

    if (incidents->count && remedies[incidents->items[0]->cause].culprit >= CULPRIT_NODE && calm_since &&
        now >= calm_since + LONG_CALM)
        status->recoveries_forgiven = status->recoveries;
}

void trouble_meet(struct pass *pass)
{
    struct status *status = pass->status;

    expect_of_nodes(pass);
    incidents_auto incidents = judge(pass);
    struct ending *endings = batch_begin(pass);
    int round = status->round;
    bool decided = true, turned_away = false;

    forgive_recoveries(status, &incidents, pass->now);
    note_bound_pods(pass);
    ARRAY_EACH(incident, incidents.items, incidents.count)
        meet_nodes(pass, *incident);
    ARRAY_EACH(each, incidents.items, incidents.count) {
        struct incident *incident = *each;

        /* Peers fail because of a loss, so they are not judged while that is undecided. */
        if (!decided && incident->cause == TROUBLE_FAILED)
            continue;
        if (!still_stands(pass, incident, round)) {
            if (incident->leader && incident->leader->entry)
                respond_note(pass, incident, RESPOND_NONE, SPEND_NOTHING);
            continue;
        }
        if (incident->response >= RESPOND_AS_LOSS)
            decided &= batch_meet(pass, endings, incident);
        else
            respond(pass, incident);
        remember(pass, incident);
        turned_away |= incident->pod && incident->pod->rejected;
    }
    batch_end(pass, endings, decided);
    if (!incidents.count && status->round == round && !status->discarded_count && !status->awaits_peers)
        return;
    pass_survey(pass);
    status->awaits_peers &= pass_has_starting_pods(pass);
    if (status->admitted && turned_away)
        release_if_turned_away(pass);
}

static bool runs_undisturbed(const struct pass *pass)
{
    bool runs = pass->status->phase == PHASE_RUNNING && !pass->leaving && pass->status->retry_at <= pass->now;

    ARRAY_EACH(tally, pass->tallies, pass->job->role_count)
        runs &= tally->running == tally->live && !tally->crashing;
    return runs;
}

void trouble_settle(struct pass *pass)
{
    struct status *status = pass->status;
    bool excuses_end = !status->admitted || pass->now >= status->aftermath_until;

    if (excuses_end)
        status->aftermath_until = status->aftermath_of = 0;
    if (excuses_end || status->aftermath_of)
        text_replace(&status->aftermath_node, NULL);
    for (int role = 0; role < pass->job->role_count; role++)
        for (int index = 0; status->roles[role].counts && index < pass->sizes[role]; index++) {
            struct slot_counts *counts = &status->roles[role].counts[index];

            if (!pass->slots[role][index].pod)
                *counts = (struct slot_counts){.retries = counts->retries};
            counts->excuses = excuses_end ? 0 : counts->excuses;
        }
    incidents_settle(status->incidents,
                     runs_undisturbed(pass) || status->phase == PHASE_SUCCEEDED ? pass->now : 0);
}
