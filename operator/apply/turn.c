#include "operator/apply/turn.h"

#include "api/kube/names.h"
#include "base/telemetry/log.h"
#include "operator/apply/apply.h"
#include "operator/apply/check.h"
#include "operator/apply/dry_run.h"
#include "operator/apply/secrets.h"
#include "operator/cache/children.h"
#include "operator/cache/epochs.h"
#include "operator/cache/health.h"
#include "operator/cache/mirror.h"
#include "operator/cache/nodes.h"
#include "operator/cache/pace.h"
#include "operator/cache/silence.h"

bool turn_sees_own_writes(const struct record *record)
{
    for (int type = 0; type <= CHILD_TYPES; type++) {
        const struct watch *watch =
            type < CHILD_TYPES ? record->cache->child_watches[type] : record->observed.source->watch;

        if (watch && watch_state(watch) == WATCH_CURRENT &&
            watch_version(watch) < record->in_flight.awaited[type])
            return false;
    }
    return true;
}

/* A CRD installed a moment ago must not be taken for absent, so each new job asks once more. */
static bool probe_optional_kinds(struct record *record, const struct pools *pools)
{
    struct cache *cache = record->cache;
    bool may_need = render_wanted_scheduler(record->parsed.job, cache->config->settings.coscheduling_name) !=
                        GANG_OWN ||
                    pools_take_requests(pools),
         asked = false;

    for (int type = 0; type < CHILD_TYPES && may_need && !record->in_flight.probed; type++)
        if (child_kinds[type].optional && watch_state(cache->child_watches[type]) == WATCH_ABSENT) {
            watch_probe(cache->child_watches[type]);
            asked = true;
        }
    record->in_flight.probed = true;
    return !asked;
}

/* The watch of jobs can be ahead of those that show what the gateway has just made for one. */
static bool sees_companions(struct record *record, const struct orders *orders)
{
    const int64_t patience = 3 * SECOND;
    const struct snapshot *snapshot = &record->cache->snapshot;
    refusal_auto refusal = {0};

    if (!orders->has_companions)
        return true;
    if (!record->in_flight.companions_due)
        record->in_flight.companions_due = clock_steady() + patience;
    struct admitted_pod *pods = admission_pods(snapshot, &record->parsed.gang);
    autofree int *none = xcalloc((size_t)record->parsed.gang.role_count, sizeof *none);
    admission_allows(snapshot, &record->parsed.gang, pods, none, &refusal);
    admission_pods_free(pods, record->parsed.gang.role_count);
    if (!text_equal(refusal.reason, "MissingObject") || clock_steady() >= record->in_flight.companions_due)
        return true;
    timer_within(record->cache->tick, SECOND / 10);
    return false;
}

static struct observed_child **gather_children(const struct record *record, const json_t *object,
                                               size_t *count)
{
    const struct record *sources[] = {record, children_claims_of(record->cache, object)};
    struct observed_child **children = NULL;

    for (size_t i = 0; i < ARRAY_LEN(sources); i++)
        for (size_t j = 0; sources[i] && j < sources[i]->observed.child_count; j++)
            *APPEND(children, *count) = sources[i]->observed.children[j];
    return children;
}

static void run_reconciler(struct record *record, struct pools *pools, const json_t *object,
                           const struct orders *orders, struct status *status, int64_t now)
{
    struct cache *cache = record->cache;
    autofree struct observed_pod **pods = xcalloc(record->observed.pod_count, sizeof *pods);
    size_t child_count = 0;
    autofree struct observed_child **children = gather_children(record, object, &child_count);
    int stuck_pods = record->in_flight.plan.stuck_pods;
    const char *gateway = tree_entry(object, "metadata.labels", LABEL_GATEWAY);
    int64_t attempt = 1;
    bool from_gateway = record->observed.kind == &kind_musterjob &&
                        text_to_int(tree_entry(object, "metadata.labels", LABEL_ATTEMPT), &attempt);
    struct reconcile_input input = {
        .settings = &cache->config->settings,
        .now = now,
        .job = record->parsed.job,
        .gang = &record->parsed.gang,
        .owner = {record->observed.kind->api_version, record->observed.kind->name,
                  tree_text(object, "metadata.name"), record->uid},
        .generation = tree_int(object, "metadata.generation", 0),
        .attempt = (int)attempt,
        .from_gateway = from_gateway,
        .gateway = gateway,
        .job_id = from_gateway ? tree_entry(object, "metadata.labels", LABEL_JOB_ID) : NULL,
        .deleting = tree_get(object, "metadata.deletionTimestamp") != NULL,
        .orders = *orders,
        .leased_until =
            from_gateway ? clock_parse(tree_entry(object, "metadata.annotations", ANNOTATION_LEASE)) : 0,
        .pods = pods,
        .pod_count = record->observed.pod_count,
        .children = children,
        .child_count = child_count,
        .obstacle = record->in_flight.obstacle,
        .snapshot = &cache->snapshot,
        .missing_secret = record->in_flight.missing_secret,
        .shared_until = record->in_flight.shared_until,
        .scheduler_behind = pace_scheduler_is_behind(cache),
        .from_former_leader =
            !tree_get(object, "status.phase") && epochs_is_stale(cache, gateway, orders->epoch),
        .stalled = silence_is_proved(record, status->round),
    };

    for (int type = 0; type < CHILD_TYPES; type++)
        input.installed[type] =
            cache->child_watches[type] && watch_state(cache->child_watches[type]) == WATCH_CURRENT;
    for (size_t i = 0; i < record->observed.pod_count; i++) {
        struct node *node = record->observed.pods[i]->node;

        pods[i] = record->observed.pods[i]->observed;
        pods[i]->node = node && node->objects ? &node->group : NULL;
        pods[i]->node_name = node ? node->name : NULL;
        pods[i]->node_lost_at = node && pods[i]->bound ? node->lost_at : 0;
        health_tell_pod(node, pods[i], now);
    }
    cache->reconciles++;
    plan_clear(&record->in_flight.plan);
    reconcile(&input, status, &record->in_flight.plan);
    silence_follow(record, status);
    for (size_t i = 0; i < record->in_flight.plan.blame_count; i++)
        health_blame(cache->health, &record->in_flight.plan.blames[i], record->parsed.job->namespace);
    if (record->in_flight.plan.stuck_pods > stuck_pods)
        log_warn("job %s/%s: %s", record->parsed.job->namespace, record->parsed.job->name,
                 tree_text(status_condition(status, CONDITION_POD_STUCK), "message"));
    if (record->in_flight.plan.stuck_pods != stuck_pods)
        cache_changed(cache, false);
    pools_record_outcome(pools, record->in_flight.plan.failed_pools, record->in_flight.plan.grown_pools,
                         record->in_flight.plan.pools_asked_at, now);
    if (record->in_flight.plan.wake_at)
        timer_set(record->wake, record->in_flight.plan.wake_at - now);
}

static bool holds_room(const struct record *record)
{
    for (size_t i = 0; i < record->observed.pod_count; i++)
        if (record->observed.pods[i]->counted)
            return true;
    return false;
}

/* A TrainJob often comes in one file with its runtime, whose watch may be the slower. */
static bool awaits_runtime(struct record *record, int64_t now)
{
    const int64_t patience = 5 * SECOND;

    if (record->observed.kind != &kind_trainjob || now >= record->observed.created_at + patience)
        return false;
    for (struct mirror *mirror = record->cache->mirrors; mirror; mirror = mirror->next)
        if (text_ends(mirror->plural, "runtimes"))
            watch_probe(mirror->watch);
    record_forget_job(record);
    timer_within(record->wake, SECOND / 4);
    return true;
}

static bool is_about_to_be_fitted(const struct record *record, const json_t *object,
                                  const struct orders *orders, const struct status *status)
{
    if (orders->check)
        return !status->exists;
    return !record->parsed.job->suspend && !status->growth && !tree_get(object, "metadata.deletionTimestamp");
}

/* With no status, this takes the changes back. */
static void lend_changes(struct record *record, const struct status *status)
{
    for (int i = 0; record->parsed.job && i < record->parsed.gang.role_count; i++)
        record->parsed.gang.roles[i].changes = status ? status->roles[i].pod_changes : NULL;
}

bool turn_take(struct record *record, struct pools *pools)
{
    json_auto_t *object = tree_parse(record->observed.object);
    json_auto_t *stored = record_read_status(record, object);
    orders_auto orders = orders_read(object);
    status_auto status = {0};
    int64_t now = clock_now();

    /* Orphaning leaves the children alone. */
    if ((!stored && !record->observed.kind->family->is_ours(object)) ||
        tree_has_text(tree_get(object, "metadata.finalizers"), "orphan")) {
        plan_clear(&record->in_flight.plan);
        return true;
    }
    record_read_job(record, object, stored);
    if (!record->parsed.job && !stored && awaits_runtime(record, now))
        return true;
    status_read(&status, stored ? stored : orders.carried, record->parsed.job);
    if (!stored && orders.carried && record->parsed.job)
        status_carry(&status, record->parsed.job);
    bool starting = !status.admitted && !phase_is_final(status.phase) && status.phase != PHASE_RETURNED;
    if (record->parsed.job && starting &&
        !(sees_companions(record, &orders) && probe_optional_kinds(record, pools) &&
          secrets_check(record, now)))
        return false;
    if (record->parsed.job && starting && is_about_to_be_fitted(record, object, &orders, &status) &&
        !dry_run_learn(record, object, &status))
        return false;
    lend_changes(record, &status);
    if (record->parsed.job && orders.check && !check_answer(record, object, &orders, &status, now)) {
        lend_changes(record, NULL);
        return false;
    }

    status_note(&status, "SpecInvalid", record->parsed.invalid && status.role_count ? "SpecInvalid" : NULL,
                record->parsed.invalid, now);
    if (record->parsed.job) {
        run_reconciler(record, pools, object, &orders, &status, now);
    } else if (!status.role_count && !phase_is_final(status.phase)) {
        status.phase = PHASE_FAILED;
        status.finished_at = now;
        status_explain(&status, "SpecInvalid", "%s", record->parsed.invalid);
        status_update_conditions(&status, now);
    }
    lend_changes(record, NULL);
    dry_run_end_turn(record, &status);
    apply_plan(record, object, &orders, stored, &status);
    /* A finished job is read again on the rare occasion that something happens to it. */
    if (phase_is_final(status.phase) && !holds_room(record))
        record_forget_job(record);
    else if (status.phase == PHASE_RUNNING)
        record_pack_job(record);
    return true;
}
