/* How the gateway is: /healthz, /readyz and /metrics. */
#include "gateway/dispatch/member.h"
#include "gateway/http/routes.h"

void route_health(struct request *request)
{
    reply_json(request, 200, json_pack("{s:s}", "status", "ok"));
}

/* It listens only once its store is loaded, and no longer when it stops. No cluster's trouble counts here. */
void route_ready(struct request *request)
{
    const char *failure = store_failure(request->gateway->store);

    if (failure)
        reply_problem(request, 503, NULL, "the store cannot be written: %s", failure);
    else
        route_health(request);
}

static void add_jobs(struct metrics *metrics, const struct gateway *gateway)
{

    metrics_family(metrics, "jobs", "Unfinished jobs, by state.");
    for (int state = 0; state < STATE_SUCCEEDED; state++)
        metrics_sample(metrics, (double)gateway->in_state[state], "state", job_state_names[state], NULL);
    metrics_single(metrics, "placements_total", "Attempts begun.", (double)gateway->tallies.placements);
    metrics_single(metrics, "preemptions_total", "Gangs stopped for other jobs.",
                   (double)gateway->tallies.preemptions);
    metrics_single(metrics, "failovers_total", "Attempts given up on a silent or lost cluster.",
                   (double)gateway->tallies.failovers);
}

static void add_queues(struct metrics *metrics, const struct queue *queues)
{
    metrics_family(metrics, "queue_accelerators",
                   "Accelerators that a queue uses, has reserved and is guaranteed.");
    for (const struct queue *queue = queues; queue; queue = queue->hh.next) {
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
    for (const struct queue *queue = queues; queue; queue = queue->hh.next)
        if (queue->settings)
            metrics_sample(metrics, queue->waiting, "queue", queue->name, NULL);
}

static void add_clusters(struct metrics *metrics, const struct member *members)
{
    static const char *const kinds[] = {"used", "free", "obtainable"};

    metrics_family(metrics, "cluster_ready", "Whether a cluster is reached and its operator reports.");
    for (const struct member *member = members; member; member = member->hh.next)
        metrics_sample(metrics, !member->candidate->trouble, "cluster", member->candidate->name, NULL);
    metrics_family(metrics, "cluster_accelerators", "A cluster's accelerators, by model.");
    for (const struct member *member = members; member; member = member->hh.next) {
        json_auto_t *view = cluster_view(member);

        TREE_EACH(model, tree_get(view, "gpus"))
            for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
                metrics_sample(metrics, (double)tree_int(model, kinds[i], 0), "cluster",
                               member->candidate->name, "resource", tree_text(model, "resource"), "model",
                               tree_text(model, "model"), "kind", kinds[i], NULL);
    }
}

void route_metrics(struct request *request)
{
    const struct gateway *gateway = request->gateway;
    struct metrics metrics = {0};

    if (caller_namespaces(request->caller)) {
        reply_problem(request, 403, NULL,
                      "metrics cover the whole fleet, so they need a token that has every namespace");
        return;
    }
    metrics_add_process(&metrics);
    add_jobs(&metrics, gateway);
    add_queues(&metrics, gateway->scheduler->queues.all);
    add_clusters(&metrics, gateway->members);
    metrics_single(&metrics, "store_writable", "Whether the last commit succeeded.",
                   !store_failure(gateway->store));
    metrics_single(&metrics, "store_pending_writes", "Writes that wait for the disk.",
                   (double)store_backlog(gateway->store));
    metrics_single(&metrics, "recovering",
                   "Whether jobs from a backup are held until every cluster is heard.", gateway->recovering);
    metrics_single(&metrics, "http_connections", "Open connections.",
                   (double)http_server_connections(gateway->server));
    metrics_family(&metrics, "http_replies_total", "Replies, by class of status.");
    for (size_t i = 1; i < ARRAY_LEN(gateway->tallies.replies); i++)
        metrics_sample(&metrics, (double)gateway->tallies.replies[i], "class", FORMAT("%zuxx", i + 1), NULL);
    metrics_histogram(&metrics, "http_reply_seconds", "From a whole request to its reply, streams aside.",
                      &gateway->tallies.reply_time);
    text_trim_end(metrics.text.data);
    reply_text(request, 200, METRICS_TYPE, metrics.text.data);
    text_clear(&metrics.text);
}
