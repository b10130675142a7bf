/* Seeded histories on the simulated fleet, which checks caps, assumed placements and preemptions at every
 * step. */
#include "tests/sim/sim.h"
#include "tests/unit/support.h"

#ifdef __SANITIZE_ADDRESS__
enum { HISTORIES = 300, SWEEP_HISTORIES = 60, STEADY_LOADS = 2 };
#else
enum { HISTORIES = 3000, SWEEP_HISTORIES = 400, STEADY_LOADS = 12 };
#endif

static void draw_queues(struct sim *sim, uint64_t *seed, int gpus, int *leaves, int *leaf_count)
{
    int group = -1;

    if (draw(seed, 2)) {
        struct sim_queue queue = sim_plain_queue();

        queue.cap = draw(seed, 2) ? 8 + draw(seed, gpus) : SIM_UNCAPPED;
        queue.guarantee = draw(seed, 2) ? draw(seed, 9) : 0;
        group = sim_add_queue(sim, queue);
    }
    for (int n = 1 + draw(seed, 4); n > 0; n--) {
        struct sim_queue queue = sim_plain_queue();

        queue.parent = draw(seed, 3) ? group : -1;
        queue.weight = 1 + draw(seed, 4);
        queue.by_submitter = draw(seed, 2);
        queue.half_life = draw(seed, 2);
        queue.keeps = !draw(seed, 8);
        queue.guarantee = draw(seed, 3) ? draw(seed, gpus / 2 + 1) : 0;
        queue.cap = draw(seed, 3) ? SIM_UNCAPPED : queue.guarantee + 1 + draw(seed, gpus);
        if (!draw(seed, 4))
            queue.model_caps[draw(seed, SIM_MODELS)] = draw(seed, 17);
        leaves[(*leaf_count)++] = sim_add_queue(sim, queue);
    }
}

static bool is_feasible(const struct sim *sim, int nodes[][SIM_MODELS], const struct sim_job *job)
{
    for (size_t cluster = 0; cluster < sim->cluster_count; cluster++)
        for (int model = 0; model < SIM_MODELS; model++) {
            int usable =
                job->in_one_rack ? min_int(nodes[cluster][model], SIM_RACK_NODES) : nodes[cluster][model];
            bool fits = usable * (SIM_NODE_GPUS / job->gpus) >= job->pods;

            for (int i = job->queue; i >= 0; i = sim->queues[i].parent)
                fits &= (unsigned)sim->queues[i].cap >= (unsigned)(job->pods * job->gpus) &&
                        (unsigned)sim->queues[i].model_caps[model] >= (unsigned)(job->pods * job->gpus);
            if (fits)
                return true;
        }
    return false;
}

enum { ENDLESS = 1000000, INDEXES_OWED = 5 };

/* A sweep that is within a guarantee, or has a higher priority, may rightly keep a job waiting for ever.
 * These have neither, and share a queue only where that has no guarantee. */
static void draw_sweeps(struct sim *sim, uint64_t *seed, const int *leaves, int leaf_count)
{
    for (int n = 1 + draw(seed, 2); n > 0; n--) {
        struct sim_job job = {.queue = leaves[draw(seed, leaf_count)], .indexes = ENDLESS};
        const struct sim_queue *queue = &sim->queues[job.queue];

        if (queue->guarantee || (queue->parent >= 0 && sim->queues[queue->parent].guarantee))
            job.queue = sim_add_queue(sim, sim_plain_queue());
        job.gpus = 1 << draw(seed, 3);
        job.pods = draw(seed, 4) ? 1 : 2;
        job.most = job.pods + draw(seed, 12);
        bool comes_late = draw(seed, 2);
        job.arrival = (int64_t)draw(seed, 20000) * comes_late;
        job.work = SECOND + draw(seed, 3000);
        job.run_time = draw(seed, 4) ? 0 : (1 + draw(seed, 600)) * SECOND;
        job.in_one_rack = !draw(seed, 4);
        sim_add_job(sim, job);
    }
}

static int find_starved(const struct sim *sim, int nodes[][SIM_MODELS])
{
    for (size_t i = 0; i < sim->job_count; i++) {
        const struct sim_job *job = sim->jobs[i];

        if (is_feasible(sim, nodes, job) &&
            (job->indexes ? job->finished < INDEXES_OWED : job->state != SIM_DONE))
            return (int)i;
    }
    return -1;
}

/* Sweeps go on for as long as any job waits, so no job gets to run just because they are over. */
static void outlast_sweeps(struct sim *sim, int nodes[][SIM_MODELS])
{
    for (int64_t until = 0; until < 30 * MINUTE && !*sim->breach && find_starved(sim, nodes) >= 0;)
        sim_run(sim, until += 10 * SECOND);
    sim_check(sim, find_starved(sim, nodes) < 0, "job %d starves beside a sweep", find_starved(sim, nodes));
    for (size_t i = 0; i < sim->job_count; i++)
        if (sim->jobs[i]->indexes)
            sim->jobs[i]->indexes = SIM_MOST_PODS;
}

static void play(struct sim *sim, uint64_t seed, bool with_sweeps)
{
    static const int sizes[] = {1, 1, 2, 3, 4, 8};
    int nodes[3][SIM_MODELS] = {0}, leaves[4] = {0}, leaf_count = 0, gpus = 0;
    bool timed = seed % 2, crowded = seed % 20 < 2;

    sim->has_racks = with_sweeps;
    sim->lag = draw(&seed, 2) ? 0 : 1 + draw(&seed, 300);
    sim->grace = draw(&seed, 3000);
    sim->scheduler->min_run_time = draw(&seed, 4) * SECOND;
    sim->scheduler->reserve_after = draw(&seed, 10) * SECOND;
    for (int i = 0, count = 1 + draw(&seed, 3); i < count; i++) {
        nodes[i][0] = 1 + draw(&seed, 3);
        nodes[i][1] = draw(&seed, 2) * draw(&seed, 3);
        sim_add_cluster(sim, nodes[i]);
        gpus += sim->clusters[i].gpus;
    }
    draw_queues(sim, &seed, gpus, leaves, &leaf_count);
    for (int n = 8 + draw(&seed, 20); n > 0; n--) {
        struct sim_job job = {.queue = leaves[draw(&seed, leaf_count)]};

        job.submitter = draw(&seed, 3);
        job.priority = draw(&seed, 3);
        job.gpus = sizes[draw(&seed, ARRAY_LEN(sizes))];
        job.pods = 1 + draw(&seed, 4);
        job.most = draw(&seed, 4) ? 0 : job.pods + draw(&seed, 6);
        job.arrival = draw(&seed, 30000);
        job.work = 500 + draw(&seed, 20000);
        /* None, a true one, a lie, or a guess on the safe side. */
        job.run_time =
            timed ? (int64_t[]){0, job.work + SECOND, SECOND, 3 * job.work + SECOND}[draw(&seed, 4)] /
                        SECOND * SECOND
                  : 0;
        job.in_one_rack = with_sweeps && !draw(&seed, 3);
        sim_add_job(sim, job);
    }
    /* With many shapes that never fit, a sweep is kept from one pass to the next. */
    for (int n = 0; crowded && n < 80; n++)
        sim_add_job(sim, (struct sim_job){.queue = leaves[n % max_int(leaf_count, 1)],
                                          .submitter = n % 3,
                                          .priority = 2 - n,
                                          .gpus = 8,
                                          .pods = SIM_MOST_PODS,
                                          .work = 1});
    if (with_sweeps) {
        draw_sweeps(sim, &seed, leaves, leaf_count);
        outlast_sweeps(sim, nodes);
    }
    sim_run(sim, 60 * MINUTE);
    for (size_t i = 0; i < sim->job_count; i++)
        sim_check(sim,
                  sim->jobs[i]->state == (is_feasible(sim, nodes, sim->jobs[i]) ? SIM_DONE : SIM_WAITING),
                  "job %zu ends in state %d", i, sim->jobs[i]->state);
    for (const struct queue *queue = NULL; (queue = queues_next(sim->scheduler, queue));)
        sim_check(sim,
                  resources_equal(&queue->used, &(struct resources){0}) &&
                      resources_equal(&queue->reserved, &queue->books->leaving) && !queue->running,
                  "%s is still charged", queue->name);
}

struct tallies {
    int histories, stops, shrinks, reservations, pauses, backfills;
};

static struct tallies play_all(int count, bool with_sweeps)
{
    const char *only = getenv("SEED");
    int first = only ? (int)strtol(only, NULL, 10) : 1, last = only ? first : count, bad = 0;
    struct tallies all = {last - first + 1};

    for (int seed = first; seed <= last; seed++) {
        struct sim sim;

        sim_start(&sim);
        play(&sim, (uint64_t)seed, with_sweeps);
        if (*sim.breach)
            print_error("SEED=%d, lag %d, at %lld ms: %s\n", seed, (int)sim.lag, (long long)sim.now,
                        sim.breach);
        bad += *sim.breach != '\0';
        all.stops += sim.stops;
        all.shrinks += sim.shrinks;
        all.reservations += sim.reservations > 0;
        all.pauses += sim.pauses;
        all.backfills += sim.backfills;
        sim_clear(&sim);
    }
    print_message(
        "%d histories: %d gangs stopped, %d pods shrunk, %d with reservations, %d backfills, %d pauses\n",
        all.histories, all.stops, all.shrinks, all.reservations, all.backfills, all.pauses);
    assert_int_equal(bad, 0);
    return all;
}

static void no_history_breaks_a_rule_and_every_feasible_job_runs(void **state)
{
    struct tallies all = play_all(HISTORIES, false);

    assert_true(all.histories == 1 || (all.stops > HISTORIES / 2 && all.shrinks > HISTORIES / 10 &&
                                       all.reservations > HISTORIES / 4));
}

static void every_feasible_job_runs_among_endless_sweeps_racks_and_backfill(void **state)
{
    struct tallies all = play_all(SWEEP_HISTORIES, true);

    assert_true(all.histories == 1 || (all.pauses > SWEEP_HISTORIES && all.backfills > SWEEP_HISTORIES / 20));
}

/* In the first, an elastic job would grow back onto the room that it has just given up. In the second, two
 * sweeps would hand their queue's cap back and forth. */
static void rare_histories_break_no_rule(void **state)
{
    static const uint64_t seeds[] = {2412, 4002};

    for (size_t i = 0; i < ARRAY_LEN(seeds); i++) {
        struct sim sim;

        sim_start(&sim);
        play(&sim, seeds[i], true);
        assert_string_equal(sim.breach, "");
        sim_clear(&sim);
    }
}

/* Each queue has its own size of job, and always more of them than it can run. */
static void shares_under_steady_load_follow_the_weights(void **state)
{
    const int64_t warm = MINUTE, end = 6 * MINUTE, work = 20 * SECOND;

    for (uint64_t round = 1, seed = 77; round <= STEADY_LOADS; round++) {
        struct sim sim;
        double before[4], total = 0, worst = 0;
        int weights = 0, count = 2 + draw(&seed, 3);

        sim_start(&sim);
        sim.scheduler->reserve_after = 10 * SECOND;
        sim_add_cluster(&sim, (int[]){16, 0});
        sim_add_cluster(&sim, (int[]){0, 16});
        for (int i = 0; i < count; i++) {
            struct sim_queue queue = sim_plain_queue();

            weights += queue.weight = 1 + draw(&seed, 4);
            sim_add_queue(&sim, queue);
        }
        for (int i = 0; i < count; i++) {
            int gpus = 1 << draw(&seed, 3), pods = 1 + draw(&seed, 2);

            for (int64_t n = end / work * 256 * 3 / 2 * sim.queues[i].weight / weights / gpus / pods; n > 0;
                 n--)
                sim_add_job(&sim, (struct sim_job){.queue = i,
                                                   .gpus = gpus,
                                                   .pods = pods,
                                                   .work = (10 + draw(&seed, 21)) * SECOND});
        }
        sim_run(&sim, warm);
        for (int i = 0; i < count; i++)
            before[i] = sim.queues[i].gpu_time;
        sim_run(&sim, end);
        assert_string_equal(sim.breach, "");
        for (int i = 0; i < count; i++)
            total += sim.queues[i].gpu_time - before[i];
        for (int i = 0; i < count; i++) {
            double off = (sim.queues[i].gpu_time - before[i]) / total * weights / sim.queues[i].weight - 1;

            worst = off > worst ? off : -off > worst ? -off : worst;
        }
        print_message("%d queues: shares within %.1f%% of the weights, %.1f%% of GPUs in use\n", count,
                      100 * worst, 100 * total / 256 / (double)(end - warm));
        assert_true(worst < 0.05);
        assert_true(total > 0.9 * 256 * (double)(end - warm));
        sim_clear(&sim);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_history_breaks_a_rule_and_every_feasible_job_runs),
        cmocka_unit_test(every_feasible_job_runs_among_endless_sweeps_racks_and_backfill),
        cmocka_unit_test(rare_histories_break_no_rule),
        cmocka_unit_test(shares_under_steady_load_follow_the_weights)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
