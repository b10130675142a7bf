/* One job's turn: gathers what the reconciler needs from the caches, runs it, and has its plan carried out.
 */
#include "api/names.h"
#include "operator/cluster.h"
#include "operator/pools.h"

bool turn_sees_own_writes(const struct record *record)
{
    for (int type = 0; type <= CHILD_TYPES; type++) {
        const struct watch *watch =
            type < CHILD_TYPES ? record->cluster->child_watches[type] : record->source->watch;

        if (watch && watch_state(watch) == WATCH_CURRENT && watch_version(watch) < record->awaited[type])
            return false;
    }
    return true;
}

/* A CRD installed a moment ago must not be taken for absent, so each new job asks once more. */
static bool probe_optional_kinds(struct record *record)
{
    struct cluster *cluster = record->cluster;
    bool may_need =
             render_wanted_scheduler(record->job, cluster->config->settings.coscheduling_name) != GANG_OWN ||
             pools_take_requests(cluster->pools),
         asked = false;

    for (int type = 0; type < CHILD_TYPES && may_need && !record->probed; type++)
        if (child_kinds[type].optional && watch_state(cluster->child_watches[type]) == WATCH_ABSENT) {
            watch_probe(cluster->child_watches[type]);
            asked = true;
        }
    record->probed = true;
    return !asked;
}

static void run_reconciler(struct record *record, const json_t *object, struct status *status, int64_t now)
{
    struct cluster *cluster = record->cluster;
    autofree struct observed_pod **pods = xcalloc(record->pod_count, sizeof *pods);
    int64_t attempt = 1;
    bool from_gateway = record->kind == &kind_musterjob &&
                        text_to_int(tree_entry(object, "metadata.labels", LABEL_ATTEMPT), &attempt);
    struct reconcile_input input = {
        .settings = &cluster->config->settings,
        .now = now,
        .job = record->job,
        .gang = &record->gang,
        .owner = {record->kind->api_version, record->kind->name, tree_text(object, "metadata.name"),
                  record->uid},
        .generation = tree_int(object, "metadata.generation", 0),
        .attempt = (int)attempt,
        .from_gateway = from_gateway,
        .deleting = tree_get(object, "metadata.deletionTimestamp") != NULL,
        .preferred = tree_entry(object, "metadata.annotations", ANNOTATION_PREFER),
        .seating = tree_entry(object, "metadata.annotations", ANNOTATION_SEATING),
        .leased_until =
            from_gateway ? clock_parse(tree_entry(object, "metadata.annotations", ANNOTATION_LEASE)) : 0,
        .pods = pods,
        .pod_count = record->pod_count,
        .children = record->children,
        .child_count = record->child_count,
        .obstacle = record->obstacle,
        .site = &cluster->site,
        .missing_secret = record->missing_secret,
        .scheduler_behind = pace_scheduler_is_behind(cluster),
    };

    for (int type = 0; type < CHILD_TYPES; type++)
        input.installed[type] =
            cluster->child_watches[type] && watch_state(cluster->child_watches[type]) == WATCH_CURRENT;
    for (size_t i = 0; i < record->pod_count; i++) {
        struct node *node = record->pods[i]->node;

        pods[i] = record->pods[i]->observed;
        pods[i]->node = node && node->objects ? &node->group : NULL;
        pods[i]->node_lost_at = node && pods[i]->bound ? node->lost_at : 0;
    }
    cluster->reconciles++;
    plan_clear(&record->plan);
    reconcile(&input, status, &record->plan);
    pools_record_outcome(cluster->pools, record->plan.failed_pools, record->plan.grown_pools, now);
    if (record->plan.wake_at)
        timer_set(record->wake, record->plan.wake_at - now);
}

static void start_status(struct status *status, const struct record *record, const json_t *object,
                         const json_t *stored)
{
    json_auto_t *carried =
        stored ? NULL : tree_parse(tree_entry(object, "metadata.annotations", ANNOTATION_CARRIED));

    status_read(status, stored ? stored : carried, record->job);
    if (carried && record->job)
        status_carry(status, record->job);
}

bool turn_take(struct record *record)
{
    json_auto_t *object = tree_parse(record->object);
    json_auto_t *stored = record_read_status(record, object);
    status_auto status = {0};
    int64_t now = clock_now();

    /* Orphaning leaves the children alone. */
    if ((!stored && !record->kind->family->is_ours(object)) ||
        tree_has_text(tree_get(object, "metadata.finalizers"), "orphan")) {
        plan_clear(&record->plan);
        return true;
    }
    record_read_job(record, object, stored);
    start_status(&status, record, object, stored);
    bool starting = !status.admitted && !phase_is_final(status.phase) && status.phase != PHASE_RETURNED;
    if (record->job && starting && !(probe_optional_kinds(record) && secrets_check(record, now)))
        return false;

    status_note(&status, "SpecInvalid", record->invalid && status.role_count ? "SpecInvalid" : NULL,
                record->invalid, now);
    if (record->job) {
        run_reconciler(record, object, &status, now);
    } else if (!status.role_count && !phase_is_final(status.phase)) {
        status.phase = PHASE_FAILED;
        status.finished_at = now;
        status_explain(&status, "SpecInvalid", "%s", record->invalid);
        status_update_conditions(&status, now);
    }
    apply_plan(record, object, stored, &status);
    /* A finished job is read again on the rare occasion that something happens to it. */
    if (phase_is_final(status.phase))
        record_forget_job(record);
    return true;
}
