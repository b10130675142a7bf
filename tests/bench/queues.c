/* 15,000 jobs through 30 queues that borrow within 5 groups, on the simulated fleet. A unit is a GPU. */
#include "tests/sim/sim.h"

#include <stdio.h>

enum { GROUPS = 5, QUEUES = 6, GUARANTEE = 20, BORROWING = 100, UNITS = GROUPS * QUEUES * GUARANTEE };

static const struct {
    int units, count;
    int64_t work, spacing;
} sizes[] = {{1, 350, 200, 100}, {5, 100, 500, 500}, {20, 50, 1000, 1200}};

static void add_load(struct sim *sim)
{
    for (int i = 0; i < GROUPS; i++) {
        struct sim_queue group = sim_plain_queue(), queue = sim_plain_queue();

        group.cap = group.guarantee = QUEUES * GUARANTEE;
        queue.parent = sim_add_queue(sim, group);
        queue.guarantee = GUARANTEE;
        queue.cap = GUARANTEE + BORROWING;
        for (int j = 0; j < QUEUES; j++) {
            int index = sim_add_queue(sim, queue);

            for (int size = 0; size < (int)ARRAY_LEN(sizes); size++)
                for (int n = 0; n < sizes[size].count; n++)
                    sim_add_job(sim, (struct sim_job){.queue = index,
                                                      .priority = size,
                                                      .gpus = 1,
                                                      .pods = sizes[size].units,
                                                      .arrival = 1 + n * sizes[size].spacing,
                                                      .work = sizes[size].work});
        }
    }
}

/* Returns whether every job ran. */
static bool measure(const char *name, int64_t reserve_after, int64_t min_run_time)
{
    double waits[ARRAY_LEN(sizes)] = {0}, longest[ARRAY_LEN(sizes)] = {0}, work = 0, end = 0;
    struct sim sim;
    bool done = true;

    sim_start(&sim);
    if (reserve_after) {
        sim.scheduler->reserve_after = reserve_after;
        sim.scheduler->min_run_time = min_run_time;
    }
    sim_add_cluster(&sim, (int[]){UNITS / SIM_NODE_GPUS, 0});
    add_load(&sim);
    sim_run(&sim, 10 * MINUTE);
    for (size_t i = 0; i < sim.job_count; i++) {
        const struct sim_job *job = sim.jobs[i];
        double wait = (double)(job->first_start - job->arrival) / SECOND;

        done &= job->state == SIM_DONE;
        waits[job->priority] += wait / (GROUPS * QUEUES * sizes[job->priority].count);
        longest[job->priority] = wait > longest[job->priority] ? wait : longest[job->priority];
        work += (double)(job->pods * sizes[job->priority].work) / SECOND;
        end = (double)job->end / SECOND > end ? (double)job->end / SECOND : end;
    }
    printf("%s: ends at %.1f s, %.1f%% use, %d gangs stopped, %.2f s of CPU in the scheduler\n", name, end,
           100 * work / UNITS / end, sim.stops, sim.cpu_seconds);
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++)
        printf("  %2d units wait %.1f s on average, %.1f s at most\n", sizes[i].units, waits[i], longest[i]);
    if (!done || *sim.breach)
        printf("  FAILED: %s\n", *sim.breach ? sim.breach : "some jobs never ran");
    done &= !*sim.breach;
    sim_clear(&sim);
    return done;
}

int main(void)
{
    return !(measure("default settings", 0, 0) &&
             measure("reserveAfter 2s, minRunTime 100ms", 2 * SECOND, 100));
}
