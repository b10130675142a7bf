#include "operator/report/reporter.h"

#include "api/job/orders.h"
#include "api/kube/names.h"
#include "base/crypto/crypto.h"
#include "base/telemetry/log.h"
#include "clusters/capacity/report/report.h"
#include "operator/cache/health.h"
#include "operator/cache/mirror.h"
#include "operator/report/occupants.h"

/* The rate bound: bursts of BURST writes, and then one each SPACING. */
#define SPACING (SECOND / 5)
enum { BURST = 5, SERIAL_LENGTH = 16 };

enum part { WHOLE, CHANGES, PARTS };

struct reporter {
    struct cache *cache;
    const struct facts *facts;
    struct pools *pools;
    struct timer *timer;
    bool restored, writing, exists[PARTS];
    enum part last;
    char serial[SERIAL_LENGTH + 1];
    struct report_base *base; /* This is NULL if the next report is to be whole. */
    int64_t written_at;       /* The last whole report was written then. */
    int64_t busy_until, jobs_version;
    struct digest written; /* This is the digest of what would be written next if nothing changed. */
    int failures;
};

static void restore(struct reporter *reporter);

static void on_timer(void *context)
{
    struct reporter *reporter = context;

    if (reporter->restored)
        timer_within(reporter->cache->tick, 0);
    else
        restore(reporter);
}

/* The last report is where the pools' and the nodes' history outlives a restart. */
static void on_restored(void *context, const struct kube_reply *reply)
{
    struct reporter *reporter = context;

    reporter->exists[WHOLE] = reply->ok;
    reporter->exists[CHANGES] = true;
    reporter->restored = reply->ok || reply->status == 404;
    if (reply->ok) {
        pools_restore(reporter->pools, tree_get(reply->body, "status"));
        health_restore(reporter->cache->health, tree_get(reply->body, "status"));
    }
    if (reply->status == 403)
        log_warn("%s", reply->message);
    timer_set(reporter->timer, reporter->restored ? 0 : 2 * SECOND);
}

static void restore(struct reporter *reporter)
{
    autofree char *path = kube_path(MUSTER_API_VERSION, "clusterreports", NULL, REPORT_NAME);

    kube_start(
        reporter->cache->kube,
        &(struct kube_request){.method = "GET", .path = path, .on_done = on_restored, .context = reporter});
}

struct reporter *reporter_create(struct cache *cache, const struct facts *facts, struct pools *pools)
{
    struct reporter *reporter = xcalloc(1, sizeof *reporter);

    *reporter = (struct reporter){.cache = cache,
                                  .facts = facts,
                                  .pools = pools,
                                  .timer = timer_new(kube_loop(cache->kube), on_timer, reporter)};
    cache->report_changed = true;
    restore(reporter);
    return reporter;
}

bool reporter_is_ready(const struct reporter *reporter)
{
    return reporter->restored;
}

static void start_afresh(struct reporter *reporter)
{
    report_base_destroy(reporter->base);
    reporter->base = NULL;
    reporter->written = (struct digest){0};
    reporter->cache->report_changed = true;
}

void reporter_take_over(struct reporter *reporter)
{
    reporter->restored = false;
    start_afresh(reporter);
    timer_set(reporter->timer, 0);
}

static void on_written(void *context, const struct kube_reply *reply)
{
    struct reporter *reporter = context;

    reporter->writing = false;
    reporter->exists[reporter->last] = reply->status != 404;
    reporter->failures = reply->ok ? 0 : reporter->failures + 1;
    if (!reply->ok && reply->status == 404 && reporter->last == CHANGES) {
        reporter->written = (struct digest){0};
        reporter->cache->report_changed = true;
    } else if (!reply->ok) {
        if (reporter->failures == 2)
            log_warn("cannot write the ClusterReport: %s", reply->message);
        start_afresh(reporter);
        reporter->busy_until =
            clock_steady() + BURST * SPACING + clock_backoff(reporter->failures, SPACING, REPORT_HEARTBEAT);
    }
    timer_set(reporter->timer, 0);
}

static void write_report(struct reporter *reporter, enum part part, json_t *status)
{
    bool patch = reporter->exists[part];
    const char *name = part == WHOLE ? REPORT_NAME : REPORT_CHANGES_NAME;
    autofree char *path = kube_path(MUSTER_API_VERSION, "clusterreports", NULL, patch ? name : NULL);
    json_auto_t *body = patch ? json_pack("[{s:s,s:s,s:O}]", "op", "add", "path", "/status", "value", status)
                              : json_pack("{s:s,s:s,s:{s:s},s:O}", "apiVersion", MUSTER_API_VERSION, "kind",
                                          "ClusterReport", "metadata", "name", name, "status", status);

    if (part == WHOLE) {
        crypto_random_text(reporter->serial, SERIAL_LENGTH);
        tree_set(status, "heartbeat", tree_moment(clock_now()));
        reporter->written_at = clock_steady();
    }
    tree_set(status, part == WHOLE ? "serial" : "base", json_string(reporter->serial));
    reporter->last = part;
    reporter->writing = true;
    reporter->busy_until = max64(reporter->busy_until, clock_steady()) + SPACING;
    kube_start(reporter->cache->kube, &(struct kube_request){.method = patch ? "PATCH" : "POST",
                                                             .path = path,
                                                             .body = body,
                                                             .content_type = patch ? KUBE_JSON_PATCH : NULL,
                                                             .urgent = true,
                                                             .on_done = on_written,
                                                             .context = reporter});
}

static struct digest digest_of(const json_t *status)
{
    autofree char *text = tree_dump(status);

    return crypto_sha256_text(text);
}

static json_t *describe_all_but_nodes(const struct reporter *reporter)
{
    struct cache *cache = reporter->cache;
    size_t nodes = 0;

    for (size_t i = 0; i < cache->snapshot.group_count; i++)
        nodes += node_state_is_real(cache->snapshot.groups[i]->class->state);
    json_t *status =
        json_pack("{s:s,s:i,s:I,s:o}", "operatorVersion", MUSTER_VERSION, "protocol", PROTOCOL, "nodes",
                  (json_int_t)nodes, "jobsVersion", tree_format("%lld", (long long)reporter->jobs_version));
    tree_set(status, "webhooks", json_string(cache->webhooks.digest));
    occupants_write_stuck(cache, status);
    mirrors_write(cache, status);
    facts_write(reporter->facts, status);
    pools_write(reporter->pools, status);
    health_write(cache->health, status);
    return status;
}

/* Writes what is new. Returns false if nothing is. */
static bool tell(struct reporter *reporter, bool is_heartbeat)
{
    const struct snapshot *snapshot = &reporter->cache->snapshot;
    json_auto_t *rest = describe_all_but_nodes(reporter);
    json_auto_t *status =
        reporter->base && !is_heartbeat ? report_write_changes(reporter->base, snapshot, rest) : NULL;
    enum part part = status ? CHANGES : WHOLE;

    if (part == WHOLE) {
        status = json_copy(rest);
        report_base_destroy(reporter->base);
        reporter->base = report_write_base(snapshot, status);
    }
    bool is_base = part == WHOLE && reporter->base;
    json_auto_t *no_changes = is_base ? report_write_changes(reporter->base, snapshot, rest) : NULL;
    struct digest digest = digest_of(no_changes ? no_changes : status);
    if (!is_heartbeat && !is_base && text_equal(digest.hex, reporter->written.hex))
        return false;
    reporter->written = digest;
    write_report(reporter, part, status);
    return true;
}

void reporter_publish(struct reporter *reporter, bool all_decided)
{
    struct cache *cache = reporter->cache;
    int64_t now = clock_steady(), allowed = reporter->busy_until - BURST * SPACING,
            heartbeat = reporter->written_at + REPORT_HEARTBEAT;
    int64_t due = reporter->cache->report_changed ? allowed : max64(allowed, heartbeat);

    if (all_decided)
        reporter->jobs_version = cache->newest_job;
    if (reporter->writing)
        return;
    if (now < due) {
        timer_set(reporter->timer, due - now);
        return;
    }

    cache->report_changed = false;
    occupants_note(cache, reporter->pools);
    if (!tell(reporter, now >= heartbeat))
        timer_set(reporter->timer, heartbeat - now);
    occupants_forget(cache);
}
