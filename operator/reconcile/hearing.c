#include "operator/reconcile/hearing.h"

enum response response_of_rule(const struct rule *rule)
{
    static const enum response responses[] = {
        [DO_RESTART_POD] = RESPOND_RESTART_POD, [DO_RESTART_ROLE] = RESPOND_RESTART_ROLE,
        [DO_RESTART_JOB] = RESPOND_RESTART_JOB, [DO_SUCCEED_JOB] = RESPOND_SUCCEED_JOB,
        [DO_FAIL_JOB] = RESPOND_FAIL_JOB,       [DO_IGNORE] = RESPOND_FAIL_POD};

    return responses[rule->action];
}

bool response_is_restart(enum response response)
{
    return response == RESPOND_RESTART_CONTAINER ||
           (response >= RESPOND_RESTART_POD && response <= RESPOND_RESTART_JOB);
}

const struct rule *hearing_find_rule(const struct job *job, int role, enum rule_event event, int exit_code)
{
    ARRAY_EACH(rule, job->rules, job->rule_count)
        if (rule_applies(job, rule, role, event) && (!rule->exit_code || rule->exit_code == exit_code))
            return rule;
    return NULL;
}

enum response response_of_job(const struct job *job)
{
    return job->restart_gang ? RESPOND_RESTART_JOB : RESPOND_RESTART_POD;
}

void incident_give_cause(struct incident *incident, enum trouble cause)
{
    incident->cause = cause;
    incident->response = remedies[cause].response;
    incident->budget = remedies[cause].budget;
}

const char *incident_reason(const struct incident *incident)
{
    return text_or(incident->reason, remedies[incident->cause].reason);
}

char *incident_describe_as_last(const struct incident *incident, int limit)
{
    return xasprintf("%s, with no retry left of %d", incident->message, limit);
}

struct incident *incidents_append(struct incidents *list, enum trouble cause, int role, int index,
                                  const struct observed_pod *pod, char *message)
{
    struct incident *incident = *APPEND(list->items, list->count) = xcalloc(1, sizeof *incident);

    *incident = (struct incident){.role = role, .index = index, .pod = pod, .message = message};
    incident_give_cause(incident, cause);
    return incident;
}

void incident_join_earlier(struct incident *incident, json_t *entry)
{
    incident->entry = entry;
    incident->budget = entry ? SPEND_NOTHING : incident->budget;
}

void hearing_join_first(struct hearing *hearing, struct incident *incident)
{
    incident->leader = hearing->firsts[incident->cause];
    if (!incident->leader)
        hearing->firsts[incident->cause] = incident;
}

int hearing_count_excuses(const struct pass *pass, int role, int index)
{
    return pass->now < pass->status->aftermath_until
               ? status_counts(&pass->status->roles[role], index).excuses
               : 0;
}

void incident_treat_as_loss(const struct job *job, struct incident *incident, bool may_end)
{
    const struct rule *rule = hearing_find_rule(job, incident->role, ON_POD_EVICTED, 0);

    if (job->roles[incident->role].batch.applies)
        incident->response = RESPOND_AS_LOSS;
    else if (rule && (may_end || response_is_restart(response_of_rule(rule))))
        incident->response = response_of_rule(rule);
    else
        incident->response = response_of_job(job);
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
