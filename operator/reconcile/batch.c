/* A role with a batch policy retries its pods, and fails, as Kubernetes's Job controller would have it; the
 * job's GroupFailed rules then say what follows. But a pod that the cluster took away spends no retry unless
 * a rule of its pod failure policy says so. */
#include "api/kinds/kinds.h"
#include "base/pattern.h"
#include "operator/reconcile/incident.h"

/* The longest wait is this many times the first, as the Job controller's 10 minutes are to its 10 seconds. */
enum { LONGEST_BACKOFF_FACTOR = 60 };

/* An ending says how a role has failed. Rules match the reason and `wording`, which are the Job controller's.
 */
struct ending {
    const char *reason; /* This is NULL while the role has not failed. */
    char *wording, *message;
    struct incident *incident; /* This brought it about. It is NULL if the role failed as a whole. */
    bool lost;                 /* The role failed only because the cluster took a pod away. */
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

/* Takes over `message`. */
static void end(struct ending *ending, struct incident *incident, const char *reason, const char *wording,
                char *message)
{
    if (ending->reason)
        free(message);
    else
        *ending = (struct ending){reason, xstrdup(wording), message, incident,
                                  incident && incident->response == RESPOND_AS_LOSS};
}

static void exhaust(const struct pass *pass, struct ending *ending, struct incident *incident)
{
    int limit = pass->job->roles[incident->role].batch.backoff_limit;

    end(ending, incident, "BackoffLimitExceeded", "Job has reached the specified backoff limit",
        incident->response == RESPOND_AS_LOSS ? xstrdup(incident->message)
                                              : incident_describe_as_last(incident, limit));
}

static void delay_pods(struct pass *pass, int role)
{
    pass->status->retry_at = pass->now + backoff(pass, ++pass->status->roles[role].streak);
}

static void count_failure(struct pass *pass, struct incident *incident, bool fails_index,
                          struct ending *ending)
{
    const struct batch_policy *batch = &pass->job->roles[incident->role].batch;
    struct role_status *own = &pass->status->roles[incident->role];
    int *retries = retries_of(pass, incident->role), tries = status_counts(own, incident->index).retries;
    bool by_index = batch->index_limit >= 0;

    if ((int64_t)*retries + pass->tallies[incident->role].failed >= batch->backoff_limit) {
        own->marks[incident->index] = SLOT_FAILED;
        exhaust(pass, ending, incident);
    } else if (by_index && (fails_index || tries >= batch->index_limit)) {
        pass->tallies[incident->role].failed++;
        respond_fail_index(pass, incident);
        respond_note(pass, incident, RESPOND_FAIL_POD, SPEND_NOTHING);
    } else if (!by_index || !incident->pod || incident->pod->disrupted || incident->pod->gone ||
               pass_is_due(pass, incident->pod->ended_at + backoff(pass, tries + 1))) {
        ++*retries;
        if (by_index)
            status_edit_counts(own, incident->index)->retries++;
        else
            delay_pods(pass, incident->role);
        incident->paid = true;
        respond_note(pass, incident, RESPOND_RESTART_POD, SPEND_RETRY);
        respond_renew_slot(pass, incident->role, incident->index);
    }
    pass_set_cause(pass, incident_reason(incident), incident->message);
}

/* Those of a Job's earlier pods count too, or each preemption would give a crashing one a new budget. */
static void count_restarts(struct pass *pass, struct incident *incident, struct ending *ending)
{
    int *retries = retries_of(pass, incident->role);

    *retries = (int)min64((int64_t)*retries + incident->restarts, INT32_MAX / 2);
    respond_note(pass, incident, RESPOND_RESTART_CONTAINER, SPEND_RETRY);
    if (*retries >= max_int(pass->job->roles[incident->role].batch.backoff_limit, 1))
        exhaust(pass, ending, incident);
}

struct ending *batch_begin(const struct pass *pass)
{
    return xcalloc((size_t)pass->job->role_count, sizeof(struct ending));
}

bool batch_meet(struct pass *pass, struct ending *endings, struct incident *incident)
{
    const struct role *role = &pass->job->roles[incident->role];
    struct ending *ending = &endings[incident->role];
    bool lost = incident->response == RESPOND_AS_LOSS;

    if (ending->reason || pass->tallies[incident->role].complete)
        return true;
    if (!lost && incident->restarts) {
        count_restarts(pass, incident, ending);
        return true;
    }
    /* A pod that fell with another is none of the policy's business. */
    struct verdict verdict =
        incident->pod && remedies[incident->cause].under_policy &&
                !(lost && incident->cause == TROUBLE_FAILED)
            ? match_rules(pass, incident->role, incident->pod, incident->cause == TROUBLE_NODE_LOST)
            : (struct verdict){0};
    autofree char *wording = verdict.wording;

    if (verdict.undecided)
        return false;
    if (verdict.action && !text_equal(verdict.action, "Ignore"))
        *incident = (struct incident){incident->cause,
                                      incident->role,
                                      incident->index,
                                      incident->pod,
                                      incident->reason,
                                      incident->message,
                                      .response = RESPOND_AS_FAILURE,
                                      .budget = SPEND_RETRY};
    if (text_equal(verdict.action, "FailJob")) {
        struct role_status *own = &pass->status->roles[incident->role];

        /* An index that has a retry left is not among the failed ones. */
        if (status_counts(own, incident->index).retries >= role->batch.index_limit)
            own->marks[incident->index] = SLOT_FAILED;
        end(ending, incident, "PodFailurePolicy", wording,
            xasprintf("%s; %.400s", incident->message, wording));
    } else if (incident->response == RESPOND_AS_FAILURE && !text_equal(verdict.action, "Ignore")) {
        count_failure(pass, incident, text_equal(verdict.action, "FailIndex"), ending);
    } else if (!verdict.action && !pass->job->framework->is_one_batch &&
               *retries_of(pass, incident->role) >= role->batch.backoff_limit) {
        /* A Job that may not replace a pod is one whose peers cannot do without it. */
        respond_note(pass, incident, RESPOND_NONE, SPEND_NOTHING);
        exhaust(pass, ending, incident);
    } else {
        incident->response = RESPOND_RESTART_POD;
        incident->budget = lost ? incident->budget : SPEND_RECOVERY;
        respond(pass, incident);
        if (!lost && pass->status->admitted)
            delay_pods(pass, incident->role);
    }
    return true;
}

static char *describe_failed_indexes(const struct pass *pass, int role)
{
    const struct role_status *own = &pass->status->roles[role];
    const char *failure = pass->status->failure;
    autofree char *failed = status_indexes(own, SLOT_FAILED);

    return xasprintf("%d of %d indexes failed (%.200s)%s%s", pass->tallies[role].failed, own->size, failed,
                     failure ? "; the last time, " : "", text_or(failure, ""));
}

static void check_whole(struct pass *pass, int role, struct ending *ending)
{
    const struct batch_policy *batch = &pass->job->roles[role].batch;
    const struct tally *tally = &pass->tallies[role];
    struct role_status *own = &pass->status->roles[role];

    if (batch->deadline >= 0 && !own->started_at && tally->live)
        own->started_at = pass->now;
    if (own->started_at && pass_is_due(pass, own->started_at + batch->deadline))
        end(ending, NULL, "DeadlineExceeded", "Job was active longer than specified deadline",
            xasprintf("it ran for longer than its deadline of %lld s",
                      (long long)(batch->deadline / SECOND)));
    if (batch->most_failed_indexes >= 0 && tally->failed > batch->most_failed_indexes)
        end(ending, NULL, "MaxFailedIndexesExceeded",
            "Job has exceeded the specified maximal number of failed indexes",
            describe_failed_indexes(pass, role));
    if (tally->failed && tally->failed + tally->succeeded == own->size)
        end(ending, NULL, "FailedIndexes", "Job has failed indexes", describe_failed_indexes(pass, role));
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
    enum response response = rule ? response_of_rule(rule) : RESPOND_FAIL_JOB;
    struct incident whole = {TROUBLE_BY_RULE,
                             role,
                             -1,
                             .reason = ending->reason,
                             .message = ending->message,
                             .budget = SPEND_RETRY,
                             .leader = ending->incident},
                    *payer = ending->incident ? ending->incident : &whole;
    autofree char *message =
        xasprintf("%s failed with %s: %s", job->roles[role].name, ending->reason, ending->message);

    if (job->framework->is_one_batch) {
        response = RESPOND_FAIL_JOB;
    } else if (ending->lost) {
        response = response == RESPOND_RESTART_ROLE ? response : RESPOND_RESTART_JOB;
        whole.reason = "PodLost";
    } else {
        response =
            response == RESPOND_RESTART_POD || response == RESPOND_FAIL_POD ? RESPOND_RESTART_ROLE : response;
        whole.reason = rule && response == RESPOND_FAIL_JOB ? "FailedByRule" : "GroupFailed";
        whole.message = message;
        payer->budget = rule && rule->uncounted ? SPEND_RECOVERY : payer->budget;
    }
    whole.response = response;
    respond(pass, &whole);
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

void batch_end(struct pass *pass, struct ending *endings, bool decided)
{
    int roles = pass->job->role_count;

    for (int role = 0; role < roles && decided && pass->status->admitted; role++)
        if (pass->job->roles[role].batch.applies && !endings[role].reason && !pass->tallies[role].complete)
            check_whole(pass, role, &endings[role]);
    act_on_endings(pass, endings);
    for (int role = 0; role < roles; role++) {
        free(endings[role].wording);
        free(endings[role].message);
    }
    free(endings);
}
