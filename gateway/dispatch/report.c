/* Reads an attempt's MusterJob. */
#include "api/kube/names.h"
#include "gateway/dispatch/attempt.h"

static void read_status(struct report *report, json_t *tree, const struct allocation *allocation)
{
    const struct status *status = &report->read;

    json_decref(report->status);
    report->status = json_incref(tree);
    status_clear(&report->read);
    status_read(&report->read, tree, NULL);
    report->reason = (struct reason){CAUSE_REPORTED, .word = status->reason, .text = status->message};
    report->has_run |= status->phase == PHASE_RUNNING;
    /* An admitted gang may have been bound since. */
    report->had_nodes = status->admitted || status->pods_bound;
    for (int i = 0; i < allocation_view(allocation).role_count; i++) {
        const struct role_status *role = status_role(status, allocation_role(allocation, i).name, i);

        report->roles[i] =
            (struct role_report){.replicas = role->size,
                                 .unfinished = max_int(role->size - role->succeeded - role->failed, 0),
                                 .holding = min_int(role->holding, JOB_MOST_PODS),
                                 .stuck = min_int(role->stuck, JOB_MOST_PODS),
                                 .requests = &role->requests,
                                 .pod_changes = role->pod_changes,
                                 .model = role->model,
                                 .gpu_part = role->gpu_part,
                                 .knows_cost = role->priced || role->ready,
                                 .cost = (double)role->pod_cost / COST_ONE,
                                 .priced = role->priced};
    }
    free(report->sizes.items);
    report->sizes = (struct role_sizes){xcalloc((size_t)status->role_count, sizeof *report->sizes.items)};
    ARRAY_EACH(role, status->roles, status->role_count)
        report->sizes.items[report->sizes.count++] = (struct role_size){role->name, role->size};
}

void attempt_observe(struct attempt *attempt, const struct seen_job *seen)
{
    const json_t *object = seen->object, *kept = seen->orders.kept;
    int role_count = allocation_view(attempt->allocation).role_count;
    struct report *report = &attempt->report;
    json_t *status = seen->status.exists ? tree_get(object, "status") : NULL;
    /* Operators are upgraded first, so a phase may be one that this gateway does not know. */
    bool knows_phase = tree_is(status, "phase", phase_name(seen->status.phase));
    struct sighting sighting = {.version = kube_version(object),
                                .guarded =
                                    tree_has_text(tree_get(object, "metadata.finalizers"), FINALIZER_RELEASE),
                                .resize = seen->orders.resize,
                                .has_new_status = status && !json_equal(status, report->status),
                                .phase = knows_phase ? seen->status.phase : PHASE_STARTING,
                                .cleans = tree_is(object, "spec.cleanPodPolicy", "Running") ||
                                          tree_is(object, "spec.cleanPodPolicy", "All")};
    if (!progress_see(&attempt->progress, &sighting))
        return;
    if (!attempt->uid)
        attempt->uid = xstrdup(tree_text(object, "metadata.uid"));
    bool is_first = !report->roles;
    if (is_first)
        report->roles = xcalloc((size_t)role_count, sizeof *report->roles);
    if (sighting.has_new_status)
        read_status(report, status, attempt->allocation);
    report->deleting = tree_get(object, "metadata.deletionTimestamp") != NULL;
    report->settled =
        report->sizes.count && seen->status.generation == tree_int(object, "metadata.generation", 0);
    for (int i = 0; i < role_count; i++) {
        report->roles[i].granted =
            (int)tree_int(json_array_get(tree_get(object, "spec.roles"), (size_t)i), "parallelism", -1);
        report->roles[i].kept =
            json_array_size(kept) ? (int)json_integer_value(json_array_get(kept, (size_t)i)) : -1;
    }
    /* A job may have been resized since the backup, so what its remote job was first seen to have stands. */
    if (is_first && intent_is_held(attempt->intent)) {
        attempt->progress.resize_asked =
            max_int(attempt->progress.resize_asked, attempt->progress.resize_applied);
        allocation_adopt_grants(attempt->allocation, report->roles);
    }
    /* After a restart this is later than the version at creation. Even a job that runs may be in no report
     * yet, since reports are spaced out. One whose pods are in the report is not counted twice. */
    allocation_set_version(attempt->allocation, attempt->progress.version);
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
    for (int i = 0; attempt->report.status && i < allocation_view(attempt->allocation).role_count; i++)
        if (attempt->report.roles[i].holding)
            return true;
    return false;
}

void report_clear(struct report *report)
{
    json_decref(report->status);
    status_clear(&report->read);
    free(report->roles);
    free(report->sizes.items);
}
