/* Reads an attempt's MusterJob. */
#include "api/kube/names.h"
#include "gateway/dispatch/attempt.h"

/* A later operator may have more phases. In any of them, the attempt is still there. */
static enum phase phase_of(const json_t *status)
{
    enum phase phase = phase_named(tree_text(status, "phase"));

    return tree_is(status, "phase", phase_name(phase)) ? phase : PHASE_STARTING;
}

static void read_status(struct report *report, json_t *status, const struct gang *gang)
{
    const json_t *roles = tree_get(status, "roles");

    json_decref(report->status);
    report->status = json_incref(status);
    report->reason = (struct reason){CAUSE_REPORTED, text_or(tree_text(status, "reason"), ""),
                                     text_or(tree_text(status, "message"), "")};
    report->finished_at = tree_time(status, "completionTime");
    report->discarding = tree_get(status, "discardedPods") != NULL;
    report->has_stuck_pod = tree_find(tree_get(status, "conditions"), "type", CONDITION_POD_STUCK) != NULL;
    report->has_run |= tree_is(status, "phase", phase_name(PHASE_RUNNING));
    /* An admitted gang may have been bound since, and an earlier operator does not tell whether one was. */
    report->had_nodes = tree_true(status, "admitted") ||
                        (tree_get(status, "podsBound") ? tree_true(status, "podsBound")
                                                       : tree_get(status, "startTime") != NULL);
    for (int i = 0; i < gang->role_count; i++) {
        const json_t *role = json_object_get(roles, gang->roles[i].name);
        int64_t replicas = min64(tree_int(role, "replicas", 0), JOB_MOST_PODS),
                ended = tree_int(role, "succeeded", 0) + tree_int(role, "failed", 0);

        report->roles[i] = (struct role_report){
            .replicas = (int)replicas,
            .unfinished = (int)max64(replicas - ended, 0),
            .holding = (int)min64(tree_int(role, "holding", tree_int(role, "active", 0)), JOB_MOST_PODS),
            .stuck = (int)min64(tree_int(role, "stuck", 0), JOB_MOST_PODS),
            .requests = tree_get(role, "requests"),
            .model = tree_text(role, "model"),
            .knows_cost = tree_get(role, "podCost") || tree_int(role, "ready", 0),
            .cost = (double)tree_int(role, "podCost", 0) / COST_ONE,
            .priced = status_priced_share(role)};
    }
    free(report->sizes.items);
    report->sizes = (struct role_sizes){xcalloc(json_object_size(roles), sizeof *report->sizes.items)};
    TREE_EACH_FIELD(role, roles)
        report->sizes.items[report->sizes.count++] =
            (struct role_size){role.key, (int)tree_int(role.value, "replicas", 0)};
}

static void confirm_placement(struct attempt *attempt)
{
    struct assumed_placement *placement = &attempt->allocation->placement;

    if (!placement->candidate)
        return;
    /* After a restart this is later than the version at creation. Even a job that runs may be in no report
     * yet, since reports are spaced out. One whose pods are in the report is not counted twice. */
    placement_set_version(attempt->dispatch->uses.scheduler, placement, attempt->progress.version);
    if (!placement->candidate)
        scheduler_wake(attempt->dispatch->uses.scheduler);
}

void attempt_observe(struct attempt *attempt, const json_t *object)
{
    const struct gang *gang = &attempt->allocation->shape->gang;
    struct report *report = &attempt->report;
    json_t *status = tree_get(object, "status.phase") ? tree_get(object, "status") : NULL;
    int64_t resize = 0;

    text_to_int(tree_entry(object, "metadata.annotations", ANNOTATION_RESIZE), &resize);
    struct sighting sighting = {.version = kube_version(object),
                                .guarded =
                                    tree_has_text(tree_get(object, "metadata.finalizers"), FINALIZER_RELEASE),
                                .resize = (int)resize,
                                .has_new_status = status && !json_equal(status, report->status),
                                .phase = phase_of(status),
                                .cleans = tree_is(object, "spec.cleanPodPolicy", "Running") ||
                                          tree_is(object, "spec.cleanPodPolicy", "All")};
    if (!progress_see(&attempt->progress, &sighting))
        return;
    if (!attempt->uid)
        attempt->uid = xstrdup(tree_text(object, "metadata.uid"));
    bool is_first = !report->roles;
    if (is_first)
        report->roles = xcalloc((size_t)gang->role_count, sizeof *report->roles);
    if (sighting.has_new_status)
        read_status(report, status, gang);
    report->deleting = tree_get(object, "metadata.deletionTimestamp") != NULL;
    report->settled = report->sizes.count && tree_int(status, "observedGeneration", -1) ==
                                                 tree_int(object, "metadata.generation", 0);
    json_auto_t *kept = tree_parse(tree_entry(object, "metadata.annotations", ANNOTATION_PAUSED));
    for (int i = 0; i < gang->role_count; i++) {
        report->roles[i].granted =
            (int)tree_int(json_array_get(tree_get(object, "spec.roles"), (size_t)i), "parallelism", -1);
        report->roles[i].kept =
            json_array_size(kept) ? (int)json_integer_value(json_array_get(kept, (size_t)i)) : -1;
    }
    if (is_first && intent_is_held(attempt->intent))
        recovery_take_sizes(attempt);
    confirm_placement(attempt);
    attempt_touch(attempt);
}

json_t *report_last_status(const struct report *report, enum goal goal)
{
    json_t *status = goal >= GOAL_SUSPEND ? json_deep_copy(report->status) : NULL;

    TREE_EACH_FIELD(role, tree_get(status, "roles")) {
        tree_set(role.value, "active", json_integer(0));
        tree_set(role.value, "ready", json_integer(0));
    }
    /* The deadline starts over on resuming. */
    if (goal == GOAL_SUSPEND)
        json_object_del(status, "startTime");
    return status;
}

bool report_holds_room(const struct attempt *attempt)
{
    for (int i = 0; attempt->report.status && i < attempt->allocation->shape->gang.role_count; i++)
        if (attempt->report.roles[i].holding)
            return true;
    return false;
}

void report_clear(struct report *report)
{
    json_decref(report->status);
    free(report->roles);
    free(report->sizes.items);
}
