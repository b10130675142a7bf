/* Puts why a job is in its state into words, for one reader. */
#include "api/job/status.h"
#include "api/kube/messages.h"
#include "gateway/jobs/service.h"

#define STOPPING "waiting for its pods to stop"

/* Where there are two parts, the cluster's name goes between them. */
static const struct {
    const char *first, *rest;
} phrases[CAUSE_COUNT] = {
    [CAUSE_SUBMITTED] = {"accepted"},
    [CAUSE_SUBMITTED_SUSPENDED] = {"submitted suspended; resume it to run it"},
    [CAUSE_PLACED] = {"placed on ", ""},
    [CAUSE_RESUMED] = {"resumed"},
    [CAUSE_RESUMING] = {STOPPING},
    [CAUSE_SUSPENDING] = {STOPPING},
    [CAUSE_SUSPENDED] = {"suspended; it holds no room"},
    [CAUSE_CANCELLING] = {STOPPING},
    [CAUSE_CANCELLED] = {"cancelled; nothing of it runs"},
    [CAUSE_DELETING] = {STOPPING},
    [CAUSE_DELETED] = {"its record was removed"},
    [CAUSE_ROOM_ELSEWHERE] = {"", " has free room, so it no longer waits for a pool to grow"},
    [CAUSE_GAVE_WAY] = {"its pods have finished, and their room has gone to a job that had reserved it"},
    [CAUSE_EVACUATED] = {"an admin has evacuated ", ""},
    [CAUSE_LEASE_EXPIRED] = {"its cluster was not ready for as long as its lease"},
    [CAUSE_FAILED_OVER] = {"", " was silent until the job's lease had run out"},
    [CAUSE_CLUSTER_LOST] = {"an admin declared ", " lost"},
    [CAUSE_CLUSTER_REPLACED] = {"", " is another cluster now than the one that it ran on"},
    [CAUSE_OVER_CAP] =
        {"its pods ask for more than its manifest says, and its queue's cap has no room for that"},
    [CAUSE_DELETED_IN_CLUSTER] = {"its MusterJob was deleted in ", ", and not through the gateway"},
    [CAUSE_FOUND_UNKNOWN] = {"found in a cluster, and not in the store"},
    [CAUSE_FOUND_LATER_ATTEMPT] = {"a later attempt was found"},
    [CAUSE_RECOVERED] = {"found on ", ", and taken back"},
    [CAUSE_ENDED_AFTER_BACKUP] = {"it ended after the backup was made, and no cluster still shows how"},
};

/* The reason that a job ends with is stored for good, and its other pods may end later. */
static bool tells_of_peers(const struct job_row *job)
{
    return job->state == STATE_SUCCEEDED && status_reason_is_of_peers(job_row_status(job)->reason);
}

static char *describe_displacement(const struct reason *reason, const struct caller *reader)
{
    struct text text = {0};

    if (reason->cause != CAUSE_SHRUNK)
        text_printf(&text, "stopped");
    else
        text_printf(&text, "shrunk to %d pod%s", reason->to, text_plural(reason->to));
    if (!reason->other_id)
        text_printf(&text, " for a job that has ended since");
    else if (caller_sees(reader, reason->other_namespace))
        text_printf(&text, " for job %s/%s (%s)", reason->other_namespace, reason->other_name,
                    reason->other_id);
    else
        text_printf(&text, " for another tenant's job");
    if (reason->cause == CAUSE_OUTSTAYED)
        text_printf(&text, ", since it had borrowed what was reserved, and has outstayed its run time");
    else if (reason->other_id && reason->other_queue)
        text_printf(&text, ", to restore the guarantee of %s",
                    caller_sees(reader, reason->other_namespace) ? FORMAT("queue %s", reason->other_queue)
                                                                 : "its queue");
    else if (reason->other_id)
        text_printf(&text, ", which has a higher priority");
    return text_take(&text);
}

char *reason_describe(const struct reason *reason, const struct caller *reader)
{
    const char *first = phrases[reason->cause].first, *rest = phrases[reason->cause].rest;

    if (reason->cause == CAUSE_PREEMPTED || reason->cause == CAUSE_SHRUNK || reason->cause == CAUSE_OUTSTAYED)
        return describe_displacement(reason, reader);
    if (reason->cause == CAUSE_DEPENDENCY_FAILED)
        return xasprintf("it waited for job %s (%s) to succeed, and that job has ended as %s",
                         text_or(reason->other_name, ""), text_or(reason->other_id, ""),
                         text_or(reason->text, ""));
    if (reason->cause == CAUSE_MOVED)
        return xasprintf("moved to queue %s, at priority %d", text_or(reason->other_queue, ""), reason->to);
    if (reason->cause == CAUSE_RESIZED)
        return xasprintf("%s resized from %d to %d", text_or(reason->role, ""), reason->from, reason->to);
    return rest ? xasprintf("%s%s%s", first, text_or(reason->cluster, "its cluster"), rest)
                : xstrdup(text_or(first, text_or(reason->text, "")));
}

void explanation_clear(struct explanation *explanation)
{
    free(explanation->reason);
    free(explanation->message);
}

/* Why a job waits changes with every report, so it is worked out when asked for and never stored. */
static struct explanation explain(struct jobs *jobs, const struct caller *reader, const struct job_row *job)
{
    struct intent *intent = lifecycle_find(jobs->uses.lifecycle, job->id);
    bool placed = intent && intent_attempt(intent) && !job->finished_at,
         waits = intent && !placed && job->state == STATE_QUEUED;
    const struct member *member = placed ? members_find(jobs->uses.members, job->cluster) : NULL,
                        *unheard =
                            waits && intent_is_held(intent) ? members_unheard(jobs->uses.members) : NULL;
    autofree char *stored = reason_describe(&job->reason, reader);

    if (tells_of_peers(job))
        return (struct explanation){xstrdup(job_row_status(job)->reason),
                                    xstrdup(job_row_status(job)->message)};
    if (unheard)
        return (struct explanation){
            xstrdup("Recovering"),
            xasprintf("it is from a backup and may have run since, so it waits until %s is heard from or "
                      "declared lost",
                      member_name(unheard))};
    if (waits && store_awaits_release(jobs->uses.store))
        return (struct explanation){
            xstrdup("AwaitingRelease"),
            xstrdup("the gateway was restored from a backup, and starts no job until an admin runs `muster "
                    "restore --release`")};
    if (member && member_health(member).trouble)
        return (struct explanation){xstrdup("ClusterNotReady"),
                                    xasprintf("%s is not ready: %s; last heard: %s", job->cluster,
                                              member_health(member).trouble, stored)};
    autofree char *awaited = waits ? intent_describe_awaited(jobs->uses.lifecycle, intent) : NULL;
    if (awaited)
        return (struct explanation){xstrdup("WaitingForJobs"), xasprintf("waits %s", awaited)};
    if (!waits || !intent_is_in_line(intent))
        return (struct explanation){xstrdup(reason_word(&job->reason)), xstrdup(stored)};
    const struct refusal *summary = workload_glance(intent_workload(intent), clock_now());
    if (job->reason.cause == CAUSE_PREEMPTED || job->reason.cause == CAUSE_OUTSTAYED)
        return (struct explanation){xstrdup(reason_word(&job->reason)),
                                    xasprintf("%s; now: %s", stored, summary->message)};
    return (struct explanation){xstrdup(summary->reason), xstrdup(summary->message)};
}

struct explanation jobs_explain(struct jobs *jobs, const struct caller *reader, const struct job_row *job)
{
    struct explanation explanation = explain(jobs, reader, job);

    if (message_is_of_pod_security(explanation.message)) {
        autofree char *refusal = explanation.message;

        explanation.message = xasprintf(
            "%s. That is the cluster's own rule, which no grant lifts; change the job, or have an admin "
            "run `kubectl label --overwrite namespace %s pod-security.kubernetes.io/enforce=privileged` "
            "there",
            refusal, job->namespace);
    }
    return explanation;
}

bool jobs_find_in_line(struct jobs *jobs, const struct job_row *job, struct place_in_line *place)
{
    struct intent *intent = lifecycle_find(jobs->uses.lifecycle, job->id);

    if (!intent || !intent_is_in_line(intent))
        return false;
    struct workload *workload = intent_workload(intent);
    const struct refusal *why = workload_summary(workload, clock_now());
    *place = (struct place_in_line){workload_jobs_ahead(workload) + 1, workload_view(workload).queue->waiting,
                                    why};
    return true;
}

bool jobs_explain_size(struct jobs *jobs, const struct job_row *job, struct refusal *why)
{
    struct intent *intent =
        job->state == STATE_RUNNING ? lifecycle_find(jobs->uses.lifecycle, job->id) : NULL;
    const struct member *member = intent ? members_find(jobs->uses.members, job->cluster) : NULL;

    return member && workload_explain_size(intent_workload(intent), member_candidate(member), why);
}

int64_t jobs_estimate_start(struct jobs *jobs, const struct job_row *job)
{
    struct intent *intent = job->state == STATE_QUEUED ? lifecycle_find(jobs->uses.lifecycle, job->id) : NULL;

    return intent && intent_is_in_line(intent) ? workload_estimate_start(intent_workload(intent), clock_now())
                                               : 0;
}

json_t *jobs_verdicts(struct jobs *jobs, const struct job_row *job)
{
    struct intent *intent = job->cluster ? NULL : lifecycle_find(jobs->uses.lifecycle, job->id);

    if (!intent)
        return job->verdicts ? json_incref(job->verdicts) : json_array();
    return workload_verdicts(intent_workload(intent), clock_now(), NULL);
}

json_t *job_row_warnings(const struct job_row *job)
{
    static const struct {
        const char *condition, *field;
        bool only_while_placed;
    } notes[] = {{"GangSchedulerAbsent", "schedulerName"},
                 {CONDITION_POD_STUCK, "pods", .only_while_placed = true},
                 {"ResizeRefused", "replicas"}};
    json_t *warnings = job->warnings ? json_copy(job->warnings) : json_array();

    ARRAY_EACH(note, notes, ARRAY_LEN(notes)) {
        const json_t *condition = status_condition(job_row_status(job), note->condition);

        if (condition && (!note->only_while_placed || lifecycle_position(job).placed))
            json_array_append_new(warnings, json_pack("{s:s,s:s}", "field", note->field, "message",
                                                      text_or(tree_text(condition, "message"), "")));
    }
    if (tells_of_peers(job))
        json_array_append_new(
            warnings, json_pack("{s:s,s:s}", "field", "pods", "message", job_row_status(job)->message));
    if (job->lingers && job->goal == GOAL_RUN)
        json_array_append_new(
            warnings,
            json_pack("{s:s,s:s}", "field", "cleanPodPolicy", "message",
                      "pods of it still run, and its queue is charged for them; cancel it to stop them"));
    return warnings;
}

int64_t job_row_accelerators(const struct job_row *job)
{
    int64_t count = 0;

    /* Only the job's operator knows what device claims come to. */
    ARRAY_EACH(size, job->sizes.items, job->sizes.count) {
        const struct role_status *role =
            status_role(job_row_status(job), size->name, (int)(size - job->sizes.items));

        count = quantity_add(
            count, quantity_times(max64(size->accelerators, resources_accelerators(&role->requests)),
                                  min_int(size->replicas, size->at_once)));
    }
    return quantity_ceiling(count);
}
