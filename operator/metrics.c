#include "operator/metrics.h"

#include "base/telemetry/metrics.h"
#include "operator/cache/nodes.h"
#include "operator/cache/record.h"

char *metrics_of_operator(const struct cache *cache, bool ready, bool leads)
{
    struct metrics metrics = {0};
    size_t phases[PHASE_FAILED + 1] = {0};

    for (const struct record *record = cache->records; record; record = record->hh.next)
        phases[record->observed.phase] += record->observed.object != NULL;
    metrics_add_process(&metrics);
    metrics_single(&metrics, "operator_ready", "Whether its view of the cluster is current.", ready);
    metrics_single(&metrics, "operator_leader", "Whether it holds the Lease, and so acts.", leads);
    metrics_single(&metrics, "operator_nodes", "Nodes that it knows.", HASH_COUNT(cache->nodes));
    metrics_single(&metrics, "operator_pending_jobs", "Jobs that wait to be reconciled.",
                   (double)cache->dirty_count);
    metrics_single(&metrics, "operator_reconciles_total", "Passes over a job.", (double)cache->reconciles);
    metrics_single(&metrics, "operator_failed_reconciles_total", "Passes in which a write failed.",
                   (double)cache->failed_reconciles);
    metrics_family(&metrics, "operator_jobs", "Jobs in the cluster, by phase.");
    for (int phase = 0; phase <= PHASE_FAILED; phase++)
        metrics_sample(&metrics, (double)phases[phase], "phase", phase_name(phase), NULL);
    return text_take(&metrics.text);
}
