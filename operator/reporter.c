/* Publishes the ClusterReport: on change, at a bounded rate, and as a heartbeat. */
#include "api/names.h"
#include "base/crypto.h"
#include "base/log.h"
#include "clusters/capacity/report.h"
#include "operator/cluster.h"
#include "operator/pools.h"

/* The rate bound: bursts of BURST writes, and then one each SPACING. */
#define SPACING (SECOND / 5)
enum { BURST = 5 };

struct reporter {
    struct cluster *cluster;
    struct timer *timer;
    bool restored, touched, writing, exists;
    int64_t written_at, busy_until, jobs_version;
    struct digest written;
    int failures;
};

static void restore(struct reporter *reporter);

static void on_timer(void *context)
{
    struct reporter *reporter = context;

    if (reporter->restored)
        timer_within(reporter->cluster->tick, 0);
    else
        restore(reporter);
}

/* The last report is where the pools' history outlives a restart. */
static void on_restored(void *context, const struct kube_reply *reply)
{
    struct reporter *reporter = context;

    reporter->exists = reply->ok;
    reporter->restored = reply->ok || reply->status == 404;
    if (reply->ok)
        pools_restore(reporter->cluster->pools, tree_get(reply->body, "status"));
    if (reply->status == 403)
        log_warn("%s", reply->message);
    timer_set(reporter->timer, reporter->restored ? 0 : 2 * SECOND);
}

static void restore(struct reporter *reporter)
{
    autofree char *path = kube_path(MUSTER_API_VERSION, "clusterreports", NULL, REPORT_NAME);

    kube_start(
        reporter->cluster->kube,
        &(struct kube_request){.method = "GET", .path = path, .on_done = on_restored, .context = reporter});
}

struct reporter *reporter_create(struct cluster *cluster)
{
    struct reporter *reporter = xcalloc(1, sizeof *reporter);

    *reporter = (struct reporter){.cluster = cluster,
                                  .timer = timer_new(kube_loop(cluster->kube), on_timer, reporter),
                                  .touched = true};
    restore(reporter);
    return reporter;
}

bool reporter_is_ready(const struct reporter *reporter)
{
    return reporter->restored;
}

void reporter_take_over(struct reporter *reporter)
{
    reporter->restored = false;
    reporter->touched = true;
    reporter->written = (struct digest){0};
    timer_set(reporter->timer, 0);
}

void reporter_touch(struct reporter *reporter)
{
    reporter->touched = true;
}

static void on_written(void *context, const struct kube_reply *reply)
{
    struct reporter *reporter = context;

    reporter->writing = false;
    reporter->exists = reply->status != 404;
    reporter->failures = reply->ok ? 0 : reporter->failures + 1;
    if (!reply->ok) {
        if (reporter->failures == 2)
            log_warn("cannot write the ClusterReport: %s", reply->message);
        reporter->written = (struct digest){0};
        reporter->touched = true;
        reporter->busy_until =
            clock_steady() + BURST * SPACING + clock_backoff(reporter->failures, SPACING, REPORT_HEARTBEAT);
    }
    timer_set(reporter->timer, 0);
}

static void write_report(struct reporter *reporter, json_t *status)
{
    bool patch = reporter->exists;
    autofree char *path = kube_path(MUSTER_API_VERSION, "clusterreports", NULL, patch ? REPORT_NAME : NULL);
    json_auto_t *body = patch ? json_pack("[{s:s,s:s,s:O}]", "op", "add", "path", "/status", "value", status)
                              : json_pack("{s:s,s:s,s:{s:s},s:O}", "apiVersion", MUSTER_API_VERSION, "kind",
                                          "ClusterReport", "metadata", "name", REPORT_NAME, "status", status);

    tree_set(status, "heartbeat", tree_moment(clock_now()));
    reporter->writing = true;
    reporter->written_at = clock_steady();
    reporter->busy_until = max64(reporter->busy_until, reporter->written_at) + SPACING;
    kube_start(reporter->cluster->kube, &(struct kube_request){.method = patch ? "PATCH" : "POST",
                                                               .path = path,
                                                               .body = body,
                                                               .content_type = patch ? KUBE_JSON_PATCH : NULL,
                                                               .urgent = true,
                                                               .on_done = on_written,
                                                               .context = reporter});
}

void reporter_publish(struct reporter *reporter, bool all_decided)
{
    struct cluster *cluster = reporter->cluster;
    int64_t now = clock_steady(), allowed = reporter->busy_until - BURST * SPACING,
            heartbeat = reporter->written_at + REPORT_HEARTBEAT;
    int64_t due = reporter->touched ? allowed : max64(allowed, heartbeat);
    size_t nodes = 0;

    if (all_decided)
        reporter->jobs_version = cluster->newest_job;
    if (reporter->writing)
        return;
    if (now < due) {
        timer_set(reporter->timer, due - now);
        return;
    }

    for (size_t i = 0; i < cluster->site.group_count; i++)
        nodes += node_state_is_real(cluster->site.groups[i]->class->state);
    json_auto_t *status =
        json_pack("{s:s,s:I,s:o}", "operatorVersion", MUSTER_VERSION, "nodes", (json_int_t)nodes,
                  "jobsVersion", tree_format("%lld", (long long)reporter->jobs_version));
    tenants_note(cluster);
    report_write_nodes(&cluster->site, status);
    tenants_forget(cluster);
    facts_write(cluster->facts, status);
    pools_write(cluster->pools, status);
    autofree char *text = tree_dump(status);
    struct digest digest = crypto_sha256_text(text);

    reporter->touched = false;
    if (now < heartbeat && text_equal(digest.hex, reporter->written.hex)) {
        timer_set(reporter->timer, heartbeat - now);
        return;
    }
    reporter->written = digest;
    write_report(reporter, status);
}
