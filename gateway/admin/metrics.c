/* How the jobs, the queues, the clusters and the store are, for Prometheus. */
#include "gateway/admin/turn.h"

static void add_jobs(struct metrics *metrics, const struct admin *admin)
{
    struct dispatch_tallies tallies = dispatch_tallies(admin->uses.dispatch);

    metrics_family(metrics, "jobs", "Unfinished jobs, by state.");
    for (enum job_state state = 0; state < STATE_SUCCEEDED; state++)
        metrics_sample(metrics, (double)lifecycle_count(admin->uses.lifecycle, state), "state",
                       job_state_names[state], NULL);
    metrics_single(metrics, "placements_total", "Attempts begun.", (double)tallies.placements);
    metrics_single(metrics, "preemptions_total", "Gangs stopped for other jobs.",
                   (double)tallies.preemptions);
    metrics_single(metrics, "failovers_total", "Attempts given up on a silent or lost cluster.",
                   (double)tallies.failovers);
}

static void add_queues(struct metrics *metrics, const struct scheduler *scheduler)
{
    metrics_family(metrics, "queue_accelerators",
                   "Accelerators that a queue uses, has reserved and is guaranteed.");
    for (const struct queue *queue = NULL; (queue = queues_next(scheduler, queue));) {
        const struct {
            const char *kind;
            const struct resources *amounts;
        } kinds[] = {
            {"used", &queue->used}, {"reserved", &queue->reserved}, {"guaranteed", &queue->guarantee}};

        for (size_t i = 0; queue->settings && i < ARRAY_LEN(kinds); i++)
            metrics_sample(metrics, (double)resources_accelerators(kinds[i].amounts) / QUANTITY_ONE, "queue",
                           queue->name, "kind", kinds[i].kind, NULL);
    }
    metrics_family(metrics, "queue_waiting_jobs", "Jobs that wait in a queue.");
    for (const struct queue *queue = NULL; (queue = queues_next(scheduler, queue));)
        if (queue->settings)
            metrics_sample(metrics, queue->waiting, "queue", queue->name, NULL);
}

static void add_accelerators(struct metrics *metrics, const char *cluster,
                             const struct accelerator_count *count)
{
    const struct {
        const char *kind;
        int64_t value;
    } kinds[] = {{"used", count->used}, {"free", count->free}, {"obtainable", count->obtainable}};

    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        metrics_sample(metrics, (double)kinds[i].value, "cluster", cluster, "resource", count->resource,
                       "model", count->model, "kind", kinds[i].kind, NULL);
}

static void add_marked_nodes(struct metrics *metrics, const struct member *member)
{
    static const char *const states[] = {"Suspect", "LeftOut", "Cordoned", "Ending"};

    for (size_t i = 0; i < ARRAY_LEN(states); i++) {
        int count = 0;

        TREE_EACH_FIELD(record, member_health(member).nodes)
            count += tree_is(record.value, "standing", states[i]);
        metrics_sample(metrics, count, "cluster", member_name(member), "state", states[i], NULL);
    }
}

static void add_clusters(struct metrics *metrics, struct admin *admin)
{
    const struct member *member;

    metrics_family(metrics, "cluster_ready", "Whether a cluster is reached and its operator reports.");
    for (size_t i = 0; (member = admin_cluster_at(admin, i)); i++)
        metrics_sample(metrics, !member_health(member).trouble, "cluster", member_name(member), NULL);
    metrics_family(metrics, "cluster_stuck_pods",
                   "Jobs' pods that are still there, long after they were told to stop.");
    for (size_t i = 0; (member = admin_cluster_at(admin, i)); i++)
        metrics_sample(metrics, (double)json_array_size(member_health(member).stuck_pods), "cluster",
                       member_name(member), NULL);
    metrics_family(metrics, "cluster_marked_nodes", "Nodes that are used last or not at all, by state.");
    for (size_t i = 0; (member = admin_cluster_at(admin, i)); i++)
        add_marked_nodes(metrics, member);
    metrics_family(metrics, "cluster_accelerators", "A cluster's accelerators, by model.");
    for (size_t i = 0; (member = admin_cluster_at(admin, i)); i++) {
        cluster_view_auto view = admin_view_cluster(member);

        for (size_t j = 0; j < view.all.accelerator_count; j++)
            add_accelerators(metrics, member_name(member), &view.all.accelerators[j]);
    }
}

void admin_add_metrics(struct admin *admin, struct metrics *metrics)
{
    add_jobs(metrics, admin);
    add_queues(metrics, admin->uses.scheduler);
    add_clusters(metrics, admin);
    struct logs_standing logs = logs_standing(admin->uses.logs);
    metrics_single(metrics, "log_bytes", "What kept logs take, compressed.", (double)logs.bytes);
    metrics_single(metrics, "logs_followed", "Containers whose logs are being followed.", logs.followed);
    metrics_single(metrics, "blobs_writable", "Whether the last write of a blob succeeded.", !logs.failure);
    metrics_single(metrics, "store_writable", "Whether the last commit succeeded.",
                   !admin_store_failure(admin));
    metrics_single(metrics, "store_pending_writes", "Writes that wait for the disk.",
                   (double)store_backlog(admin->uses.store));
    metrics_single(metrics, "recovering", "Whether jobs from a backup are held until every cluster is heard.",
                   lifecycle_is_recovering(admin->uses.lifecycle));
    metrics_single(metrics, "awaiting_release", "Whether a restored gateway waits for an admin's release.",
                   admin_awaits_release(admin));
}
