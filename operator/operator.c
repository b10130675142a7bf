/* The loop: once the caches are current, reconciles the jobs that something has happened to, and reports. */
#include "api/names.h"
#include "base/log.h"
#include "operator/cluster.h"
#include "operator/pools.h"

void cluster_changed(struct cluster *cluster, bool room_may_have_appeared)
{
    cluster->room_changed |= room_may_have_appeared;
    reporter_touch(cluster->reporter);
    timer_within(cluster->tick, 0);
}

static void on_progress(void *context)
{
    timer_within((*(struct cluster **)context)->tick, 0);
}

static void on_own_progress(void *context)
{
    on_progress(&context);
}

struct watch *cluster_watch(struct cluster *cluster, struct watch_options options)
{
    /* A context of its own must begin with a pointer to the cluster. */
    options.progress = options.context ? on_progress : on_own_progress;
    if (!options.context)
        options.context = cluster;
    return *APPEND(cluster->watches, cluster->watch_count) = watch_start(cluster->kube, &options);
}

bool operator_is_ready(const struct cluster *cluster, struct error *error)
{
    for (size_t i = 0; i < cluster->watch_count; i++) {
        const struct watch *watch = cluster->watches[i];
        bool optional = false;

        for (int type = 0; type < CHILD_TYPES; type++)
            optional |= cluster->child_watches[type] == watch && child_kinds[type].optional;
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

static void take_holds(struct record *record, int sign)
{
    const struct plan *plan = &record->plan;

    for (size_t i = 0; i < plan->hold_count; i++) {
        const struct hold *hold = &plan->holds[i];
        const struct admitted_pod *pod = &plan->fit.pods[hold->role];
        struct node_group *group = hold->node ? nodes_find_group(record->cluster, hold->node) : NULL;

        if (!group)
            continue;
        if (node_state_is_real(group->class->state))
            resources_add(&group->free, &pod->requests, -sign);
        else
            group->count -= sign * hold->opens_node;
        site_charge(&record->cluster->site, record->gang.namespace, &pod->scopes, &pod->charge, sign);
    }
}

static size_t count_holds(const struct plan *plan)
{
    size_t count = 0;

    for (size_t i = 0; i < plan->hold_count; i++)
        count += plan->holds[i].node != NULL;
    return count;
}

static int compare_turns(const void *left, const void *right)
{
    const struct record *a = *(struct record *const *)left, *b = *(struct record *const *)right;

    if (a->holds_room != b->holds_room)
        return b->holds_room - a->holds_room;
    if (a->priority != b->priority)
        return compare64(b->priority, a->priority);
    return a->created_at != b->created_at ? compare64(a->created_at, b->created_at) : strcmp(a->uid, b->uid);
}

static void process_dirty(struct cluster *cluster)
{
    autofree struct record **batch = cluster->dirty;
    size_t count = cluster->dirty_count;
    struct error unused;
    bool ready = true;

    cluster->dirty = NULL;
    cluster->dirty_count = 0;
    mem_sort(batch, count, sizeof *batch, compare_turns);
    for (size_t i = 0; i < count; i++) {
        struct record *record = batch[i];
        size_t held = count_holds(&record->plan);
        bool done = !record->object && !record->requests;
        bool may_go = ready && record->object && !record->requests &&
                      (record->holds_room || pace_admits(cluster)) && turn_sees_own_writes(record);

        record->dirty = false;
        take_holds(record, -1);
        if (done)
            plan_clear(&record->plan);
        if (may_go)
            done = turn_take(record);
        if (may_go && !done)
            ready = operator_is_ready(cluster, &unused);
        take_holds(record, 1);
        if (!done) {
            /* Whatever it waits for will bring the next tick. */
            record->dirty = true;
            *APPEND(cluster->dirty, cluster->dirty_count) = record;
            continue;
        }
        if (held || record->plan.hold_count || record->undecided)
            cluster_changed(cluster, count_holds(&record->plan) < held);
        record->undecided = false;
        record_release(record);
    }
}

/* Keeps the caches from growing, and forgets every plan, which the leader's own have replaced. */
static void stand_by(struct cluster *cluster)
{
    autofree struct record **batch = cluster->dirty;
    size_t count = cluster->dirty_count;

    cluster->dirty = NULL;
    cluster->dirty_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct record *record = batch[i];

        if (record->requests) {
            *APPEND(cluster->dirty, cluster->dirty_count) = record;
            continue;
        }
        record->dirty = record->lists_discarded = false;
        plan_clear(&record->plan);
        for (size_t j = 0; j < record->pod_count; j++)
            record->pods[j]->judged = record->pods[j]->observed->gone;
        pods_forget_gone(record);
        record_release(record);
    }
}

/* Returns whether it leads. */
static bool follow_election(struct cluster *cluster)
{
    bool leads = election_leads(cluster->election);

    if (leads != cluster->led)
        for (struct record *record = cluster->records; record; record = record->hh.next)
            record_touch(record);
    if (leads && !cluster->led)
        reporter_take_over(cluster->reporter);
    cluster->led = leads;
    if (!leads)
        stand_by(cluster);
    return leads;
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
        log_line(ready ? "info" : "warn", "%s: %s", kube_server(cluster->kube), ready ? "ready" : error.text);
        text_replace(&cluster->trouble, ready ? NULL : error.text);
    }
    if (!ready || !leads)
        return;
    records_report_absent(cluster);
    facts_refresh(cluster->facts);
    nodes_refresh(cluster);
    HASH_ITER(hh, cluster->records, record, next) {
        if (cluster->room_changed && record->plan.hungry)
            record_touch(record);
        take_holds(record, 1);
    }
    cluster->room_changed = false;
    process_dirty(cluster);
    for (size_t i = 0; i < cluster->dirty_count; i++)
        all_decided &= !cluster->dirty[i]->undecided;
    reporter_publish(cluster->reporter, all_decided);
    HASH_ITER(hh, cluster->records, record, next)
        take_holds(record, -1);
}

struct cluster *operator_start(struct kube *kube, const struct operator_config *config,
                               const struct kind *const *served, size_t served_count, struct error *error)
{
    struct cluster *cluster = xcalloc(1, sizeof *cluster);

    *cluster = (struct cluster){.kube = kube,
                                .config = config,
                                .tick = timer_new(kube_loop(kube), tick, cluster),
                                .trouble = xstrdup("")};
    cluster->site.tolerates_devices = json_is_true(config->device_toleration);
    cluster->pools = pools_create(cluster, error);
    if (!cluster->pools) {
        timer_free(cluster->tick);
        free(cluster->trouble);
        free(cluster);
        return NULL;
    }
    cluster->reporter = reporter_create(cluster);
    cluster->election = election_start(kube, config->lease_duration, on_own_progress, cluster);
    records_watch(cluster, &kind_musterjob);
    for (size_t i = 0; i < served_count; i++)
        records_watch(cluster, served[i]);
    cluster->facts = facts_watch(cluster);
    nodes_watch(cluster);
    pods_watch(cluster);
    children_watch(cluster);
    return cluster;
}

void operator_stop(struct cluster *cluster)
{
    election_resign(cluster->election);
}
