/* Carries out what an incident calls for, and enters it in the job's status. Every retry and recovery is
 * counted once and bounded, and a try that has been made before waits. */
#include "operator/reconcile/incident.h"

static struct incident *payer_of(struct incident *incident)
{
    while (incident->leader)
        incident = incident->leader;
    return incident;
}

static char *pod_name_of(const struct pass *pass, const struct incident *incident)
{
    if (incident->pod)
        return xstrdup(incident->pod->name);
    return incident->cause == TROUBLE_DELETED ? job_pod_name(pass->job, incident->role, incident->index)
                                              : NULL;
}

static void open_entry(struct pass *pass, struct incident *incident)
{
    const struct remedy *remedy = &remedies[incident->cause];
    const struct observed_pod *pod = incident->pod;
    const char *node = text_or(incident->node, pod ? pod->node_name : NULL);

    incident->entry =
        json_pack("{s:o,s:i,s:o,s:s,s:s*,s:o,s:s,s:s,s:s*,s:i}", "time", tree_moment(pass->now), "attempt",
                  max_int(pass->input->attempt, 1), "reason", tree_string(incident_reason(incident)),
                  "culprit", culprit_words[remedy->culprit], "node", node, "message",
                  tree_format("%.700s", incident->message), "action", response_words[RESPOND_NONE], "spent",
                  budget_words[SPEND_NOTHING], "advice", remedy->advice, "podCount", 0);
    incidents_add(&pass->status->incidents, incident->entry);
}

/* Returns the entry that tells of the incident, which is made or added to as needed. */
static json_t *enter(struct pass *pass, struct incident *incident)
{
    struct incident *payer = payer_of(incident), *named[] = {payer, incident};

    if (!payer->entry)
        open_entry(pass, payer);
    for (size_t i = 0; i < ARRAY_LEN(named); i++) {
        autofree char *name = named[i]->is_named ? NULL : pod_name_of(pass, named[i]);

        incidents_name_pod(payer->entry, name);
        named[i]->is_named = true;
    }
    return payer->entry;
}

static void raise_word(json_t *entry, const char *key, const char *const *words, int word)
{
    if (text_index(tree_text(entry, key), words, (size_t)word) >= 0)
        tree_set(entry, key, json_string(words[word]));
}

void respond_note(struct pass *pass, struct incident *incident, enum response response, enum budget spent)
{
    incident->entry = enter(pass, incident);
    raise_word(incident->entry, "action", response_words, (int)response);
    raise_word(incident->entry, "spent", budget_words, (int)spent);
}

static bool fail_job(struct pass *pass, struct incident *incident, const char *reason, const char *message)
{
    respond_note(pass, incident, RESPOND_FAIL_JOB, SPEND_NOTHING);
    pass_finish(pass, PHASE_FAILED, reason, message);
    return false;
}

static bool exhaust(struct pass *pass, struct incident *incident, int limit)
{
    autofree char *message = incident_describe_as_last(incident, limit);

    return fail_job(pass, incident, "BackoffLimitExceeded", message);
}

/* The kubelet has restarted the containers already, so they count even if that is too many. */
static bool pay_for_restarts(struct pass *pass, struct incident *incident)
{
    const struct job *job = pass->job;
    struct slot_counts *counts = status_edit_counts(&pass->status->roles[incident->role], incident->index);
    bool by_pod = job->container_restart_limit >= 0;
    int *spent = by_pod ? &counts->restarts_own : &pass->status->retries,
        limit = by_pod ? job->container_restart_limit : job->backoff_limit;

    counts->restarts_own += incident->restarts;
    pass->status->retries += by_pod ? 0 : incident->restarts;
    return *spent <= limit || exhaust(pass, incident, limit);
}

static bool pay_retry(struct pass *pass, struct incident *incident)
{
    const struct job *job = pass->job;
    bool for_kubelet = incident->pod && pod_is_for_kubelet(&job->roles[incident->role], incident->pod);
    int limit = max_int(job->backoff_limit, for_kubelet ? job->container_restart_limit : 0);

    if (incident->response == RESPOND_RESTART_CONTAINER)
        return pay_for_restarts(pass, incident);
    if (pass->status->retries >= limit)
        return exhaust(pass, incident, limit);
    avoid_note_retry(pass, incident->pod);
    pass->status->retries++;
    return true;
}

/* Pods that do not need each other meet trouble as so many jobs would. */
static int64_t count_lives(const struct pass *pass)
{
    int64_t pods = 0;

    for (int role = 0; role < pass->job->role_count; role++)
        pods += min_int(pass->job->roles[role].parallelism, pass->sizes[role]);
    return pass_has_peers(pass) ? 1 : max64(pods, 1);
}

static bool pay_recovery(struct pass *pass, struct incident *incident)
{
    struct status *status = pass->status;

    if (status->recoveries - status->recoveries_forgiven <
        pass->input->settings->max_recoveries * count_lives(pass)) {
        status->recoveries++;
        return true;
    }
    autofree char *message =
        xasprintf("gave up after %d recoveries; the last time, %s", status->recoveries, incident->message);
    return fail_job(pass, incident, "RecoveryLimitExceeded", message);
}

/* Returns false if that was one too many, and the job has failed. */
static bool pay(struct pass *pass, struct incident *incident)
{
    struct incident *payer = payer_of(incident);

    if (payer->paid || payer->budget == SPEND_NOTHING)
        return true;
    payer->paid = true;
    if (!(payer->budget == SPEND_RETRY ? pay_retry(pass, incident) : pay_recovery(pass, incident)))
        return false;
    respond_note(pass, incident, RESPOND_NONE, payer->budget);
    return true;
}

/* The wait grows with the incidents that came shortly before, and with the user's own retries however far
 * apart. */
static void delay(struct pass *pass, struct incident *incident)
{
    const struct incident *payer = payer_of(incident);
    const struct remedy *remedy = &remedies[payer->cause];
    autofree char *pod = incident->response > RESPOND_RESTART_POD ? NULL : pod_name_of(pass, incident);
    int tries = incidents_count_tries(pass->status->incidents, pod,
                                      remedy->avoids_node ? tree_text(incident->entry, "node") : NULL),
        waits =
            max_int(tries, payer->budget == SPEND_RETRY ? pass->status->retries : 1) - remedy->first_at_once;

    if (waits && remedy->first_wait)
        pass->status->retry_at =
            max64(pass->status->retry_at,
                  pass->now + clock_backoff(waits, remedy->first_wait, remedy->longest_wait));
}

void respond_renew_slot(struct pass *pass, int role, int index)
{
    if (pass->slots[role][index].pod)
        pass_discard(pass, pass->slots[role][index].pod);
    pass->slots[role][index].pod = NULL;
    pass->status->roles[role].marks[index] = SLOT_NEW;
}

void respond_fail_index(struct pass *pass, const struct incident *incident)
{
    if (incident->pod && !pod_has_ended(incident->pod))
        respond_renew_slot(pass, incident->role, incident->index);
    pass->status->roles[incident->role].marks[incident->index] = SLOT_FAILED;
    text_replace(&pass->status->failure_reason, incident_reason(incident));
    text_replace(&pass->status->failure, incident->message);
}

/* A response to a whole group or gang names every pod that it stops. */
static void name_stopped_pods(const struct pass *pass, const struct incident *incident)
{
    int64_t named = tree_int(incident->entry, "podCount", 0), count = 0;

    for (int role = 0; role < pass->job->role_count; role++)
        for (int index = 0; index < pass->sizes[role]; index++) {
            const struct observed_pod *pod = pass->slots[role][index].pod;

            if (!pod || (incident->response == RESPOND_RESTART_ROLE && role != incident->role))
                continue;
            incidents_name_pod(incident->entry, pod->name);
            count++;
        }
    /* Past the names that an entry keeps, a pod may have been counted before. */
    tree_set(incident->entry, "podCount",
             json_integer(
                 max64(max64(named, count), (int64_t)json_array_size(tree_get(incident->entry, "pods")))));
}

static void restart_role(struct pass *pass, int role)
{
    room_remember_nodes(pass);
    for (int index = 0; index < pass->sizes[role]; index++)
        respond_renew_slot(pass, role, index);
    status_refresh_role(&pass->status->roles[role]);
    pass->status->roles[role].restarts += pass->job->roles[role].groups > 0;
}

static void carry_out(struct pass *pass, const struct incident *incident)
{
    struct status *status = pass->status;

    switch (incident->response) {
    case RESPOND_WAIT:
    case RESPOND_RESTART_POD:
        status->awaits_peers |= incident->response == RESPOND_WAIT;
        respond_renew_slot(pass, incident->role, incident->index);
        break;
    case RESPOND_FORCE_DELETE:
        pass_force_delete(pass, incident->pod);
        break;
    case RESPOND_FAIL_POD:
        respond_fail_index(pass, incident);
        break;
    case RESPOND_RESTART_ROLE:
        restart_role(pass, incident->role);
        break;
    case RESPOND_RESTART_JOB:
        if (status->admitted)
            room_remember_nodes(pass);
        pass_release_gang(pass, !remedies[incident->cause].keeps_progress);
        break;
    case RESPOND_REQUEUE:
        pass_release_gang(pass, false);
        status->yielded = true;
        text_replace(&status->last_nodes, NULL);
        break;
    case RESPOND_FAIL_JOB:
        pass_finish(pass, PHASE_FAILED, incident_reason(incident), incident->message);
        /* Whatever its cleanPodPolicy, pods that wait for one that never starts must go. */
        status->round += incident->cause == TROUBLE_CANNOT_START;
        break;
    default:
        break;
    }
}

void respond(struct pass *pass, struct incident *incident)
{
    enum response response = incident->response;
    bool tries_again = response_tries_again(response);

    if (incident->index >= 0 && incident->pod && incident->pod->phase == POD_FAILED)
        pass->status->roles[incident->role].marks[incident->index] = SLOT_FAILED;
    if (response == RESPOND_SUCCEED_JOB) {
        pass_finish(pass, PHASE_SUCCEEDED, "Succeeded", incident->message);
        return;
    }
    if ((tries_again || response == RESPOND_RESTART_CONTAINER) && !pay(pass, incident))
        return;
    respond_note(pass, incident, response, SPEND_NOTHING);
    if (tries_again && response >= RESPOND_RESTART_ROLE)
        name_stopped_pods(pass, incident);
    if (tries_again) {
        json_object_del(incident->entry, "recoveredAt");
        delay(pass, incident);
    }
    if (response != RESPOND_RESTART_CONTAINER && !(incident->leader && incident->pod))
        pass_set_cause(pass, incident_reason(incident), incident->message);
    carry_out(pass, incident);
}

void respond_to(struct pass *pass, enum trouble cause, const char *reason, const char *message)
{
    autofree char *own = xstrdup(message);
    struct incident incident = {.index = -1, .reason = reason, .message = own};

    incident_give_cause(&incident, cause);
    respond(pass, &incident);
}
