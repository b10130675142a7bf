/* Usage: placements NODES
 *
 * The gateway's scheduler on 100 simulated clusters of NODES nodes each. Prints the CPU seconds that it takes
 * to place a job and give its verdicts; those to take in the report that follows, be it whole or
 * of changes; the groups in a report; the seconds for a whole report, as each heartbeat is; and the share of
 * reports that were whole.
 */
#include "clusters/capacity/report/report.h"
#include "gateway/schedule/search/mix.h"
#include "tests/bench/bench.h"

enum { CLUSTERS = 100, MODELS = 4, ZONES = 3, NODE_GPUS = 8, WARM_UP = 50, PLACEMENTS = 300 };

static unsigned short seed[3] = {1, 2, 3};

static int draw(int bound)
{
    return (int)(nrand48(seed) % bound);
}

/* One of 48 sorts. */
static json_t *draw_requests(void)
{
    int gpus = 1 << draw(4), cpu = gpus * (4 + 4 * draw(3)), memory = gpus * (32 + 32 * draw(4));

    return json_pack("{s:o,s:o,s:o}", "nvidia.com/gpu", tree_format("%d", gpus), "cpu",
                     tree_format("%d", cpu), "memory", tree_format("%dGi", memory));
}

static char *draw_shape(void)
{
    json_t *pod = json_pack("{s:[{s:{s:o}}]}", "containers", "resources", "limits", draw_requests());
    json_auto_t *shape = json_pack("{s:s,s:[{s:s,s:i,s:o}]}", "namespace", "default", "roles", "name",
                                   "worker", "count", 1 << draw(5), "pod", pod);

    if (!draw(3))
        tree_set_entry(pod, "nodeSelector", "nvidia.com/gpu.product", FORMAT("m%d", draw(MODELS)));
    return tree_dump(shape);
}

/* As an operator holds it. Each node has had up to five pods of random sorts offered to it. */
static void fill_snapshot(struct snapshot *snapshot, int nodes)
{
    json_auto_t *whole =
        json_pack("{s:s,s:s,s:s,s:s}", "nvidia.com/gpu", "8", "cpu", "96", "memory", "1Ti", "pods", "110");

    for (int i = 0; i < MODELS * ZONES; i++) {
        struct node_class *class = *APPEND(snapshot->classes, snapshot->class_count) =
            xcalloc(1, sizeof *class);

        class->pool = xasprintf("pool-%d", i / ZONES);
        labels_add(&class->labels, "nvidia.com/gpu.product", FORMAT("m%d", i / ZONES));
        labels_add(&class->labels, "topology.kubernetes.io/zone", FORMAT("z%d", i % ZONES));
        node_class_find_model(class);
        resources_read(&class->allocatable, whole);
    }
    json_auto_t *no_limits = json_object();
    snapshot_set_namespace(snapshot, "default", no_limits);
    for (int i = 0; i < nodes; i++) {
        const struct node_class *class = snapshot->classes[i % (MODELS * ZONES)];
        struct node_group *node = snapshot_add_group(snapshot, class, &class->allocatable, 1);

        *APPEND(node->hashes, node->hash_count) = node_hash(FORMAT("node-%d", i));
        for (int pods = draw(6); pods > 0; pods--) {
            json_auto_t *list = draw_requests();
            resources_auto requests = {0};

            resources_read(&requests, list);
            resources_set(&requests, "pods", QUANTITY_ONE);
            if (admission_slots(&node->free, &requests))
                resources_add(&node->free, &requests, -1);
        }
    }
}

struct bench {
    struct scheduler *scheduler;
    struct snapshot snapshots[CLUSTERS];
    struct report_base *bases[CLUSTERS];
    int serials[CLUSTERS];
    int wholes;
    struct allocation *allocation;
    int64_t version;
};

/* Returns the CPU time of the gateway's part, which starts from the text that its watch would bring. */
static double report(struct bench *bench, struct candidate *candidate, bool is_heartbeat)
{
    int64_t cluster = strtol(candidate->facts.name, NULL, 10);
    const struct snapshot *snapshot = &bench->snapshots[cluster];
    json_auto_t *rest = json_pack("{s:{s:{}},s:o}", "namespaces", "default", "jobsVersion",
                                  tree_format("%lld", (long long)bench->version));
    json_auto_t *written = is_heartbeat || !bench->bases[cluster]
                               ? NULL
                               : report_write_changes(bench->bases[cluster], snapshot, rest);
    bool whole = !written;

    if (whole) {
        report_base_destroy(bench->bases[cluster]);
        bench->bases[cluster] = report_write_base(snapshot, written = json_copy(rest));
    }
    bench->wholes += whole;
    tree_set(written, whole ? "serial" : "base", tree_format("%d", bench->serials[cluster] += whole));
    autofree char *text = tree_dump(written);
    double start = bench_seconds(CLOCK_PROCESS_CPUTIME_ID);
    json_t *status = tree_parse(text);
    candidate_set_report(candidate, status);
    json_decref(status);
    scheduler_refresh(bench->scheduler);
    return bench_seconds(CLOCK_PROCESS_CPUTIME_ID) - start;
}

static void decide(void *context, const struct decision *decision)
{
    struct bench *bench = context;

    json_decref(decision_verdicts(decision, 1));
    bench->allocation = allocation_begin(decision, FORMAT("job.%lld", (long long)++bench->version), 1);
    placement_set_version(&bench->allocation->placement, bench->version);
}

/* Plays the operator: the pods go where they were meant to. */
static void make_pods(struct snapshot *snapshot, const struct allocation *allocation)
{
    fit_auto fit = {0};

    if (!fit_gang(
            &fit, snapshot, &allocation->shape->gang,
            &(struct fit_options){.price = report_price_choice, .context = allocation->placement.choice}))
        abort();
    for (size_t i = 0; i < fit.spot_count; i++)
        resources_add(&fit.spots[i].group->free, &fit.pods->requests, -fit.spots[i].pods);
}

int main(int argc, char **argv)
{
    static struct bench bench;
    static struct workload workloads[WARM_UP + PLACEMENTS];
    double placing = 0, reading = 0, heartbeats = 0;
    int64_t nodes;

    if (argc != 2 || !text_to_int(argv[1], &nodes))
        return 2;
    bench.scheduler = scheduler_create();
    for (int i = 0; i < CLUSTERS; i++) {
        fill_snapshot(&bench.snapshots[i], (int)nodes);
        report(&bench, scheduler_add_cluster(bench.scheduler, FORMAT("%d", i)), true);
    }
    /* Every size gets the same jobs. */
    memset(seed, 0, sizeof seed);
    for (int i = 0; i < WARM_UP + PLACEMENTS; i++) {
        autofree char *shape = draw_shape();
        double start = bench_seconds(CLOCK_PROCESS_CPUTIME_ID);

        bench.allocation = NULL;
        bench.wholes *= i > WARM_UP;
        workloads[i].seq = i;
        workload_set_shape(bench.scheduler, &workloads[i], shape);
        workload_expect_more(&workloads[i]);
        workload_wait(&workloads[i]);
        scheduler_pass(bench.scheduler, 1, decide, &bench);
        placing += i < WARM_UP ? 0 : bench_seconds(CLOCK_PROCESS_CPUTIME_ID) - start;
        if (!bench.allocation)
            return fprintf(stderr, "placements: job %d found no room\n", i) > 0;
        struct snapshot *snapshot =
            &bench.snapshots[strtol(bench.allocation->candidate->facts.name, NULL, 10)];
        make_pods(snapshot, bench.allocation);
        double time = report(&bench, bench.allocation->candidate, false);
        reading += i < WARM_UP ? 0 : time;
    }
    double whole = (double)bench.wholes / PLACEMENTS;
    for (int i = 0; i < CLUSTERS; i++)
        heartbeats += report(&bench, bench.scheduler->candidates[i], true);
    printf("%f %f %zu %f %f\n", placing / PLACEMENTS, reading / PLACEMENTS,
           bench.scheduler->candidates[0]->snapshot.group_count, heartbeats / CLUSTERS, whole);
    return 0;
}
