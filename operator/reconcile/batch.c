/* A role with a batch policy retries its pods, and fails, as Kubernetes's Job controller would have it; the
 * job's GroupFailed rules then say what follows. But a pod that the cluster took away spends no retry unless
 * a rule of its pod failure policy says so. */
#include "api/kinds/kinds.h"
#include "base/pattern.h"
#include "operator/reconcile/failure.h"

/* The longest wait is this many times the first, as the Job controller's 10 minutes are to its 10 seconds. */
enum { LONGEST_BACKOFF_FACTOR = 60 };

/* An ending says how a role has failed. Rules match the reason and `wording`, which are the Job controller's.
 */
struct ending {
    const char *reason; /* This is NULL while the role has not failed. */
    char *wording, *message;
    bool lost; /* The role failed only because the cluster took a pod away. */
    int index;
};

/* A verdict is what a pod failure policy makes of one pod. */
struct verdict {
    const char *action; /* This is NULL if no rule matches. */
    char *wording;
    bool undecided; /* The verdict depends on an exit code that is still to come. */
};

static int *retries_of(struct pass *pass, int role)
{
    return pass->job->framework->is_one_batch ? &pass->status->retries : &pass->status->roles[role].retries;
}

static int64_t backoff(const struct pass *pass, int failures)
{
    int64_t first = pass->input->settings->job_backoff;

    return clock_backoff(failures, first, first * LONGEST_BACKOFF_FACTOR);
}

static bool lists_code(json_t *values, json_int_t code)
{
    TREE_EACH(value, values)
        if (json_integer_value(value) == code)
            return true;
    return false;
}

static char *match_exit_codes(const json_t *on, const struct observed_pod *pod)
{
    const char *only = tree_text(on, "containerName");

    TREE_EACH_FIELD(exit, tree_get(pod->evidence, "exitCodes")) {
        json_int_t code = json_integer_value(exit.value);

        if (code && (!only || text_equal(only, exit.key)) &&
            lists_code(tree_get(on, "values"), code) == tree_is(on, "operator", "In"))
            return xasprintf("Container %s for pod %s/%s failed with exit code %d", exit.key, pod->namespace,
                             pod->name, (int)code);
    }
    return NULL;
}

/* Kubernetes marks a pod on a lost node too, but minutes later than that node counts as lost here. */
static char *match_conditions(json_t *patterns, const struct observed_pod *pod, bool node_lost)
{
    TREE_EACH(pattern, patterns) {
        const char *type = text_or(tree_text(pattern, "type"), ""),
                   *status = node_lost && text_equal(type, "DisruptionTarget")
                                 ? "True"
                                 : tree_entry(pod->evidence, "conditions", type);

        if (text_equal(status, text_or(tree_text(pattern, "status"), "True")))
            return xasprintf("Pod %s/%s has condition %s", pod->namespace, pod->name, type);
    }
    return NULL;
}

static struct verdict match_rules(const struct pass *pass, int role, const struct observed_pod *pod,
                                  bool node_lost)
{
    TREE_EACH(rule, pass->job->roles[role].batch.failure_rules) {
        const json_t *codes = tree_get(rule, "onExitCodes");

        if (codes && pod->bound && !pod_has_ended(pod) && !pod->gone && !node_lost &&
            !pod_is_stuck(pod, pass->now))
            return (struct verdict){.undecided = true};
        autofree char *match = codes ? match_exit_codes(codes, pod)
                                     : match_conditions(tree_get(rule, "onPodConditions"), pod, node_lost);
        if (match)
            return (struct verdict){tree_text(rule, "action"),
                                    xasprintf("%s matching %s rule at index %zu", match,
                                              tree_text(rule, "action"), TREE_INDEX(rule))};
    }
    return (struct verdict){0};
}

static void end(struct ending *ending, const struct incident *incident, const char *reason,
                const char *wording, const char *why)
{
    if (!ending->reason)
        *ending = (struct ending){reason, xstrdup(wording), xasprintf("%s%s", incident->message, why),
                                  !incident->users_fault, incident->index};
}

static void exhaust(const struct pass *pass, struct ending *ending, const struct incident *incident)
{
    end(ending, incident, "BackoffLimitExceeded", "Job has reached the specified backoff limit",
        incident->users_fault
            ? FORMAT(", with no retry left of %d", pass->job->roles[incident->role].batch.backoff_limit)
            : "");
}

static void delay_pods(struct pass *pass, int role)
{
    pass->status->retry_at = pass->now + backoff(pass, ++pass->status->roles[role].streak);
}

static void count_failure(struct pass *pass, const struct incident *incident, bool fails_index,
                          struct ending *ending)
{
    const struct batch_policy *batch = &pass->job->roles[incident->role].batch;
    struct role_status *own = &pass->status->roles[incident->role];
    int *retries = retries_of(pass, incident->role), tries = status_index_retries(own, incident->index);
    bool by_index = batch->index_limit >= 0;

    if ((int64_t)*retries + pass->tallies[incident->role].failed >= batch->backoff_limit) {
        own->marks[incident->index] = SLOT_FAILED;
        exhaust(pass, ending, incident);
    } else if (by_index && (fails_index || tries >= batch->index_limit)) {
        own->marks[incident->index] = SLOT_FAILED;
        pass->tallies[incident->role].failed++;
        if (!pod_has_ended(incident->pod)) {
            pass_discard(pass, incident->pod);
            own->marks[incident->index] = SLOT_FAILED;
        }
    } else if (!by_index || incident->pod->disrupted || incident->pod->gone ||
               pass_is_due(pass, incident->pod->ended_at + backoff(pass, tries + 1))) {
        ++*retries;
        if (by_index)
            status_count_index_retry(own, incident->index);
        else
            delay_pods(pass, incident->role);
        failure_renew_slot(pass, incident->role, incident->index);
    }
    pass_set_cause(pass, incident->reason, incident->message);
}

/* Returns false if the pod's end must be awaited. */
static bool meet(struct pass *pass, struct incident incident, struct ending *ending)
{
    const struct role *role = &pass->job->roles[incident.role];
    bool lost = !incident.users_fault;
    /* Rules are not for what is Muster's own doing, or the node's. */
    static const char *const excuses[] = {"LeaseExpired", NODE_ENDING, NODE_FAULT, NODE_REJECTED};
    struct verdict verdict =
        incident.pod && text_index(incident.reason, excuses, ARRAY_LEN(excuses)) < 0
            ? match_rules(pass, incident.role, incident.pod, text_equal(incident.reason, "NodeLost"))
            : (struct verdict){0};
    autofree char *wording = verdict.wording;

    if (verdict.undecided)
        return false;
    incident.users_fault |= verdict.action != NULL;
    if (text_equal(verdict.action, "FailJob")) {
        struct role_status *own = &pass->status->roles[incident.role];

        /* An index that has a retry left is not among the failed ones. */
        if (status_index_retries(own, incident.index) >= role->batch.index_limit)
            own->marks[incident.index] = SLOT_FAILED;
        end(ending, &incident, "PodFailurePolicy", wording, FORMAT("; %.400s", wording));
    } else if (incident.users_fault && !text_equal(verdict.action, "Ignore")) {
        count_failure(pass, &incident, text_equal(verdict.action, "FailIndex"), ending);
    } else if (!incident.users_fault && !pass->job->framework->is_one_batch &&
               *retries_of(pass, incident.role) >= role->batch.backoff_limit) {
        /* A Job that may not replace a pod is one whose peers cannot do without it. */
        exhaust(pass, ending, &incident);
    } else if (failure_recover(pass, incident.reason, incident.message)) {
        if (!lost)
            delay_pods(pass, incident.role);
        failure_renew_slot(pass, incident.role, incident.index);
    }
    return true;
}

static bool meet_loss(struct pass *pass, int role, int index, struct ending *ending)
{
    const char *reason = NULL;
    autofree char *message = failure_find_loss(pass, role, index, &reason);

    return !message ||
           meet(pass, (struct incident){role, index, pass->slots[role][index].pod, reason, message}, ending);
}

static bool meet_failure(struct pass *pass, int role, int index, struct ending *ending)
{
    const struct observed_pod *pod = pass->slots[role][index].pod;
    autofree char *message = pod && pod->phase == POD_FAILED
                                 ? xasprintf("pod %s %s", pod->name, text_or(pod->message, "failed"))
                                 : NULL;

    if (pod && pod->bound && !pod_has_ended(pod))
        pass->status->roles[role].marks[index] = SLOT_STARTED;
    return !message ||
           meet(pass, (struct incident){role, index, pod, text_or(pod->reason, "PodFailed"), message, true},
                ending);
}

static void check_container_restarts(const struct pass *pass, int role, struct ending *ending)
{
    const struct observed_pod *worst = NULL;
    /* A Job's earlier pods count too, or each preemption would give a crashing one a new budget. */
    int64_t restarts = pass->job->framework->is_one_batch ? pass->status->retries : 0;

    for (int index = 0; index < pass->sizes[role] && pass->job->roles[role].restart == RESTART_ON_FAILURE;
         index++) {
        const struct observed_pod *pod = pass->slots[role][index].pod;

        if (!pod || pod_has_ended(pod))
            continue;
        restarts += pod->restarts;
        if (!worst || pod->restarts > worst->restarts)
            worst = pod;
    }
    if (worst && worst->restarts && restarts >= max_int(pass->job->roles[role].batch.backoff_limit, 1))
        exhaust(pass, ending,
                &(struct incident){
                    role, worst->index,
                    .message = FORMAT("pod %s %s", worst->name, text_or(worst->message, "keeps restarting")),
                    true});
}

static void check_whole(struct pass *pass, int role, struct ending *ending)
{
    const struct batch_policy *batch = &pass->job->roles[role].batch;
    const struct tally *tally = &pass->tallies[role];
    struct role_status *own = &pass->status->roles[role];
    autofree char *failed = tally->failed ? status_indexes(own, SLOT_FAILED) : xstrdup("");
    struct incident incident = {
        role, .message = FORMAT("%d of %d indexes failed (%.200s)", tally->failed, own->size, failed), true};
    const char *cause = pass->status->cause ? FORMAT("; the last time, %.400s", pass->status->cause) : "";

    check_container_restarts(pass, role, ending);
    if (batch->deadline >= 0 && !own->started_at && tally->live)
        own->started_at = pass->now;
    if (own->started_at && pass_is_due(pass, own->started_at + batch->deadline))
        end(ending, &(struct incident){role, .message = "it", true}, "DeadlineExceeded",
            "Job was active longer than specified deadline",
            FORMAT(" ran for longer than its deadline of %lld s", (long long)(batch->deadline / SECOND)));
    if (batch->most_failed_indexes >= 0 && tally->failed > batch->most_failed_indexes)
        end(ending, &incident, "MaxFailedIndexesExceeded",
            "Job has exceeded the specified maximal number of failed indexes", cause);
    if (tally->failed && tally->failed + tally->succeeded == own->size)
        end(ending, &incident, "FailedIndexes", "Job has failed indexes", cause);
}

static bool matches_ending(const struct rule *rule, const struct ending *ending)
{
    bool by_message = !json_array_size(rule->messages);

    TREE_EACH(pattern, rule->messages)
        by_message = by_message || pattern_matches(json_string_value(pattern), ending->wording);
    return by_message && (!json_array_size(rule->reasons) || tree_has_text(rule->reasons, ending->reason));
}

/* The number of rules stands for none. */
static size_t find_rule(const struct job *job, int role, const struct ending *ending)
{
    size_t i = 0;

    while (i < job->rule_count && !(rule_applies(job, &job->rules[i], role, ON_GROUP_FAILED) &&
                                    matches_ending(&job->rules[i], ending)))
        i++;
    return i;
}

static void act_on_ending(struct pass *pass, int role, const struct ending *ending, size_t position)
{
    const struct job *job = pass->job;
    const struct rule *rule = position < job->rule_count ? &job->rules[position] : NULL;
    enum rule_action action = rule ? rule->action : DO_FAIL_JOB;

    if (job->framework->is_one_batch) {
        pass_finish(pass, PHASE_FAILED, ending->reason, ending->message);
        return;
    }
    if (ending->lost ? action != DO_RESTART_ROLE : action == DO_RESTART_POD || action == DO_IGNORE)
        action = ending->lost ? DO_RESTART_JOB : DO_RESTART_ROLE;
    autofree char *message = ending->lost ? xstrdup(ending->message)
                                          : xasprintf("%s failed with %s: %s", job->roles[role].name,
                                                      ending->reason, ending->message);
    const char *reason = ending->lost                    ? "PodLost"
                         : rule && action == DO_FAIL_JOB ? "FailedByRule"
                                                         : "GroupFailed";
    failure_act(pass, action,
                &(struct incident){role, ending->index, NULL, reason, message, !ending->lost,
                                   .uncounted = !ending->lost && rule && rule->uncounted});
}

/* Of roles that fail together, a lost one comes first, and then the one with the earliest rule. */
static void act_on_endings(struct pass *pass, const struct ending *endings)
{
    int roles = pass->job->role_count;
    autofree size_t *rules = xcalloc((size_t)roles, sizeof *rules);
    autofree bool *open = xcalloc((size_t)roles, sizeof *open);

    for (int role = 0; role < roles; role++)
        if ((open[role] = endings[role].reason != NULL))
            rules[role] = find_rule(pass->job, role, &endings[role]);
    while (pass->status->admitted) {
        int first = -1;

        for (int role = 0; role < roles; role++)
            if (open[role] &&
                (first < 0 || (endings[role].lost != endings[first].lost ? endings[role].lost
                                                                         : rules[role] < rules[first])))
                first = role;
        if (first < 0)
            return;
        open[first] = false;
        act_on_ending(pass, first, &endings[first], rules[first]);
    }
}

static bool is_judged(const struct pass *pass, int role, const struct ending *endings)
{
    return pass->job->roles[role].batch.applies && pass->status->admitted && !endings[role].reason &&
           !pass->tallies[role].complete;
}

void batch_judge(struct pass *pass)
{
    static bool (*const steps[])(struct pass *, int, int, struct ending *) = {meet_loss, meet_failure};
    int roles = pass->job->role_count;
    autofree struct ending *endings = xcalloc((size_t)roles, sizeof *endings);
    bool decided = true;

    /* Peers fail because of a loss, so they are not judged while that is undecided. */
    for (size_t step = 0; step < ARRAY_LEN(steps) && decided; step++)
        for (int role = 0; role < roles; role++)
            for (int index = 0; index < pass->sizes[role] && is_judged(pass, role, endings); index++)
                if (pass->status->roles[role].marks[index] < SLOT_SUCCEEDED)
                    decided &= steps[step](pass, role, index, &endings[role]);
    for (int role = 0; role < roles && decided; role++)
        if (is_judged(pass, role, endings))
            check_whole(pass, role, &endings[role]);
    act_on_endings(pass, endings);
    for (int role = 0; role < roles; role++) {
        free(endings[role].wording);
        free(endings[role].message);
    }
}
