/* The loop: once the caches are current, reconciles the jobs that something has happened to, and reports. */
#include "operator/operator.h"

#include "api/kube/names.h"
#include "base/telemetry/log.h"
#include "operator/apply/turn.h"
#include "operator/cache/allocation.h"
#include "operator/cache/children.h"
#include "operator/cache/epochs.h"
#include "operator/cache/health.h"
#include "operator/cache/jobs.h"
#include "operator/cache/mirror.h"
#include "operator/cache/nodes.h"
#include "operator/cache/pace.h"
#include "operator/cache/pods.h"
#include "operator/cache/storage.h"
#include "operator/cache/tail_store.h"
#include "operator/cache/webhooks.h"
#include "operator/election.h"
#include "operator/metrics.h"
#include "operator/report/reporter.h"

struct cluster {
    struct cache cache;
    struct facts *facts;
    struct storage *storage;
    struct device_ledger *allocation;
    struct pools *pools;
    struct reporter *reporter;
    struct election *election;
    bool led; /* The operator led at the last tick. */
    char *trouble;
};

bool operator_is_ready(const struct cluster *cluster, struct error *error)
{
    for (size_t i = 0; i < cluster->cache.watch_count; i++) {
        const struct watch *watch = cluster->cache.watches[i];
        bool optional = watch_state(watch) == WATCH_BEHIND && mirrors_do_without(&cluster->cache, watch);

        for (int type = 0; type < CHILD_TYPES; type++)
            optional |= cluster->cache.child_watches[type] == watch && child_kinds[type].optional;
        if (watch_state(watch) == WATCH_ABSENT && text_equal(watch_api_version(watch), MUSTER_API_VERSION))
            return error_set(
                error,
                "the CRDs are missing; run `muster manifests crds | kubectl apply --server-side -f -`");
        if (watch_state(watch) == WATCH_BEHIND && !(optional && watch_failure(watch)))
            return error_set(error, "%s", text_or(watch_failure(watch), "reading the cluster"));
    }
    if (election_trouble(cluster->election))
        return error_set(error, "%s", election_trouble(cluster->election));
    return (reporter_is_ready(cluster->reporter) && pools_are_known(cluster->pools)) ||
           error_set(error, "reading the cluster");
}

static void take_residence(struct record *record, struct hold *hold, struct node_group *group, int sign)
{
    if (sign < 0 || hold->role >= record->parsed.gang.role_count) {
        node_group_remove_resident(group, &hold->resident);
        return;
    }
    hold->resident = (struct resident){record->parsed.gang.roles[hold->role].sort, 1};
    node_group_add_resident(group, &hold->resident);
    record->cache->snapshot.has_unlisted_repellers |= hold->resident.sort->repel_count > 0;
}

static void take_holds(const struct cluster *cluster, struct record *record, int sign)
{
    const struct plan *plan = &record->in_flight.plan;

    for (size_t i = 0; i < plan->hold_count; i++) {
        struct hold *hold = &plan->holds[i];
        const struct admitted_pod *pod = &plan->fit.pods[hold->role];
        struct node_group *group = hold->node ? pools_find_group(cluster->pools, hold->node) : NULL;

        if (!group)
            continue;
        if (node_state_is_real(group->class->state))
            take_residence(record, hold, group, sign);
        if (node_state_is_real(group->class->state) || group->class->invented)
            resources_add(&group->free, &pod->requests, -sign);
        else
            snapshot_take_headroom(&record->cache->snapshot, group, sign * hold->opens_node);
        snapshot_charge(&record->cache->snapshot, record->parsed.gang.namespace, &pod->scopes, &pod->charge,
                        sign);
    }
}

static size_t count_holds(const struct plan *plan)
{
    size_t count = 0;

    for (size_t i = 0; i < plan->hold_count; i++)
        count += plan->holds[i].node != NULL;
    return count;
}

/* A node that comes is for the gang that asked for it, before it is for a running job's extra pods. */
static int urgency(const struct record *record)
{
    enum { WANTS_ROOM, RUNS, AWAITS_NODES, STARTS_OR_STOPS };

    if (!record->observed.holds_room)
        return WANTS_ROOM;
    if (record->observed.phase == PHASE_RUNNING)
        return RUNS;
    return record->observed.phase == PHASE_PROVISIONING ? AWAITS_NODES : STARTS_OR_STOPS;
}

static int compare_turns(const void *left, const void *right)
{
    const struct record *a = *(struct record *const *)left, *b = *(struct record *const *)right;

    if (urgency(a) != urgency(b))
        return urgency(b) - urgency(a);
    if (a->observed.priority != b->observed.priority)
        return compare64(b->observed.priority, a->observed.priority);
    return a->observed.created_at != b->observed.created_at
               ? compare64(a->observed.created_at, b->observed.created_at)
               : strcmp(a->uid, b->uid);
}

static void process_dirty(struct cluster *cluster)
{
    autofree struct record **batch = cluster->cache.dirty;
    size_t count = cluster->cache.dirty_count;
    struct error unused;
    bool ready = true;

    cluster->cache.dirty = NULL;
    cluster->cache.dirty_count = 0;
    mem_sort(batch, count, sizeof *batch, compare_turns);
    for (size_t i = 0; i < count; i++) {
        struct record *record = batch[i];
        size_t held = count_holds(&record->in_flight.plan);
        bool done = !record->observed.object && !record->in_flight.requests;
        bool may_go = ready && record->observed.object && !record->in_flight.requests &&
                      (record->observed.holds_room || pace_admits(&cluster->cache)) &&
                      turn_sees_own_writes(record);

        record->dirty = false;
        take_holds(cluster, record, -1);
        if (done)
            plan_clear(&record->in_flight.plan);
        if (may_go)
            done = turn_take(record, cluster->pools);
        if (may_go && !done)
            ready = operator_is_ready(cluster, &unused);
        take_holds(cluster, record, 1);
        if (!done) {
            /* Whatever it waits for will bring the next tick. */
            record->dirty = true;
            *APPEND(cluster->cache.dirty, cluster->cache.dirty_count) = record;
            continue;
        }
        if (held || record->in_flight.plan.hold_count || record->in_flight.undecided)
            cache_changed(&cluster->cache, count_holds(&record->in_flight.plan) < held);
        record->in_flight.undecided = false;
        jobs_release(record);
    }
}

/* Keeps the caches from growing, and forgets every plan, which the leader's own have replaced. */
static void stand_by(struct cluster *cluster)
{
    autofree struct record **batch = cluster->cache.dirty;
    size_t count = cluster->cache.dirty_count;

    cluster->cache.dirty = NULL;
    cluster->cache.dirty_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct record *record = batch[i];

        if (record->in_flight.requests) {
            *APPEND(cluster->cache.dirty, cluster->cache.dirty_count) = record;
            continue;
        }
        record->dirty = record->in_flight.lists_discarded = false;
        plan_clear(&record->in_flight.plan);
        for (size_t j = 0; j < record->observed.pod_count; j++)
            record->observed.pods[j]->judged = record->observed.pods[j]->observed->gone;
        pods_forget_gone(record);
        jobs_release(record);
    }
}

/* Returns whether it leads. */
static bool follow_election(struct cluster *cluster)
{
    bool leads = election_leads(cluster->election);

    if (leads != cluster->led)
        for (struct record *record = cluster->cache.records; record; record = record->hh.next)
            record_touch(record);
    if (leads && !cluster->led)
        reporter_take_over(cluster->reporter);
    cluster->led = leads;
    if (!leads)
        stand_by(cluster);
    return leads;
}

static void refresh_snapshot(struct cluster *cluster)
{
    struct cache *cache = &cluster->cache;
    bool storage = storage_refresh(cluster->storage), devices = allocation_refresh(cluster->allocation);

    if (storage || devices) {
        text_replace(&cache->snapshot.facts, FORMAT("%.8s%.8s", storage_digest(cluster->storage),
                                                    allocation_digest(cluster->allocation)));
        cache_changed(cache, true);
    }
    facts_refresh(cluster->facts);
    pods_follow_priorities(cache);
    webhooks_refresh(cache);
    if (nodes_refresh(cache)) {
        pools_refresh(cluster->pools);
        health_refresh(cache->health);
    }
    cache->snapshot.has_unlisted_repellers = false;
}

static void tick(void *context)
{
    bool leads = follow_election(context);
    struct cluster *cluster = context;
    struct record *record, *next;
    struct error error;
    bool ready = operator_is_ready(cluster, &error), all_decided = true;

    /* Brief catching up is routine, so only failures and the recovery from them are logged. */
    if (ready ? cluster->trouble != NULL
              : !text_equal(error.text, "reading the cluster") && !text_equal(error.text, cluster->trouble)) {
        log_line(ready ? "info" : "warn", "%s: %s", kube_server(cluster->cache.kube),
                 ready ? "ready" : error.text);
        text_replace(&cluster->trouble, ready ? NULL : error.text);
    }
    if (!ready || !leads)
        return;
    jobs_report_absent(&cluster->cache);
    refresh_snapshot(cluster);
    HASH_ITER(hh, cluster->cache.records, record, next) {
        if (record->in_flight.plan.hungry &&
            (cluster->cache.room_changed ||
             (cluster->cache.pods_came && gang_depends_on_pods(&record->parsed.gang))))
            record_touch(record);
        take_holds(cluster, record, 1);
    }
    cluster->cache.room_changed = cluster->cache.pods_came = cluster->cache.dry_run_awaited = false;
    process_dirty(cluster);
    for (size_t i = 0; i < cluster->cache.dirty_count; i++)
        all_decided &= !cluster->cache.dirty[i]->in_flight.undecided;
    reporter_publish(cluster->reporter, all_decided);
    HASH_ITER(hh, cluster->cache.records, record, next)
        take_holds(cluster, record, -1);
}

struct cluster *operator_start(struct kube *kube, const struct operator_config *config,
                               const struct kind *const *served, size_t served_count, struct error *error)
{
    struct cluster *cluster = xcalloc(1, sizeof *cluster);

    *cluster = (struct cluster){
        .cache = {.kube = kube, .config = config, .tick = timer_new(kube_loop(kube), tick, cluster)},
        .trouble = xstrdup("")};
    cluster->cache.snapshot.tolerates_devices = json_is_true(config->device_toleration);
    cluster->cache.snapshot.knows_nodes = cluster->cache.snapshot.knows_all_pods = true;
    cluster->pools = pools_create(&cluster->cache, error);
    if (!cluster->pools) {
        timer_free(cluster->cache.tick);
        free(cluster->trouble);
        free(cluster);
        return NULL;
    }
    cluster->cache.health = health_watch(&cluster->cache);
    epochs_watch(&cluster->cache);
    webhooks_watch(&cluster->cache);
    cluster->facts = facts_watch(&cluster->cache);
    cluster->storage = storage_watch(&cluster->cache);
    cluster->allocation = allocation_watch(&cluster->cache, cluster->facts);
    string_list_read(&cluster->cache.snapshot.topology_levels, config->topology_levels);
    cluster->reporter = reporter_create(&cluster->cache, cluster->facts, cluster->pools);
    cluster->election = election_start(kube, config->lease_duration, cache_wake, &cluster->cache);
    jobs_watch(&cluster->cache, &kind_musterjob);
    for (size_t i = 0; i < served_count; i++)
        jobs_watch(&cluster->cache, served[i]);
    nodes_watch(&cluster->cache);
    pods_watch(&cluster->cache);
    children_watch(&cluster->cache);
    cluster->cache.tails = tail_store_watch(kube);
    return cluster;
}

char *operator_metrics(const struct cluster *cluster)
{
    struct error unused;

    return metrics_of_operator(&cluster->cache, operator_is_ready(cluster, &unused),
                               election_leads(cluster->election));
}

void operator_stop(struct cluster *cluster)
{
    election_resign(cluster->election);
}
