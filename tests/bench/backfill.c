/* The Philly trace on 144 simulated nodes, through the gateway's scheduler. Usage: backfill CSV
 * none|true|long */
#include "base/file.h"
#include "tests/sim/sim.h"

#include <stdio.h>

enum { NODES = 144, LARGE = 16, MOST_TOO_LONG = 3 };

struct outcome {
    double busy, contended; /* GPU-minutes while work waits */
    double wait, large_wait, longest_large_wait;
    int jobs, large_jobs, waited;
    double *errors; /* of the estimates, in minutes */
    size_t error_count;
};

/* Its submit time, id, team, GPUs and duration, with times in minutes. */
static struct sim_job read_job(char *line)
{
    int64_t fields[5] = {0};

    for (size_t i = 0; i < ARRAY_LEN(fields) && line; i++)
        fields[i] = strtol(strsep(&line, ","), NULL, 10);
    int gpus = (int)fields[3], pods = (gpus + SIM_NODE_GPUS - 1) / SIM_NODE_GPUS;
    while (pods && gpus % pods)
        pods++;
    return (struct sim_job){.gpus = pods ? gpus / pods : 0,
                            .pods = pods,
                            .arrival = fields[0] * MINUTE,
                            .work = max64(fields[4], 1) * MINUTE};
}

static void note_end(struct outcome *outcome, const struct sim_job *job)
{
    double wait = (double)(job->first_start - job->arrival) / MINUTE;

    outcome->jobs++;
    outcome->wait += wait;
    outcome->waited += wait > 0;
    if (job->estimate)
        *APPEND(outcome->errors, outcome->error_count) =
            (double)llabs(job->first_start - job->estimate) / MINUTE;
    if (job->gpus * job->pods < LARGE)
        return;
    outcome->large_jobs++;
    outcome->large_wait += wait;
    outcome->longest_large_wait = wait > outcome->longest_large_wait ? wait : outcome->longest_large_wait;
}

/* Every event falls on a whole minute. A job's estimate is the one that it was given as it came. */
static void note_minute(struct sim *sim, struct outcome *outcome, int64_t now)
{
    size_t kept = 0;
    bool waits = false;

    for (size_t i = 0; i < sim->job_count; i++) {
        struct sim_job *job = sim->jobs[i];

        waits |= job->state == SIM_WAITING;
        if (job->state == SIM_WAITING && job->arrival == now)
            job->estimate = workload_estimate_start(&job->workload, now);
        if (job->state != SIM_DONE) {
            sim->jobs[kept++] = job;
            continue;
        }
        note_end(outcome, job);
        workload_set_shape(sim->scheduler, &job->workload, NULL);
        free(job);
    }
    sim->job_count = kept;
    outcome->busy += waits * sim->queues[0].used;
    outcome->contended += waits * NODES * SIM_NODE_GPUS;
}

static int compare_errors(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static void print_outcome(struct outcome *outcome)
{
    size_t count = outcome->error_count;

    mem_sort(outcome->errors, count, sizeof *outcome->errors, compare_errors);
    printf("{\"jobs\": %d, \"busy\": %.4f, \"wait\": %.1f, \"largeWait\": %.1f, \"longestLargeWait\": %.0f, "
           "\"waited\": %d, "
           "\"estimated\": %zu, \"medianError\": %.0f, \"error90\": %.0f}\n",
           outcome->jobs, outcome->busy / outcome->contended, outcome->wait / outcome->jobs,
           outcome->large_wait / outcome->large_jobs, outcome->longest_large_wait, outcome->waited, count,
           count ? outcome->errors[count / 2] : 0, count ? outcome->errors[count * 9 / 10] : 0);
}

int main(int count, char **arguments)
{
    struct error error = {"usage: backfill CSV none|true|long"};
    autofree char *text = count == 3 ? file_read_text(arguments[1], &error) : NULL;
    struct outcome outcome = {0};
    unsigned short seed[3] = {1};
    char *rest = text;
    struct sim sim;

    if (!text) {
        fprintf(stderr, "%s\n", error.text);
        return 1;
    }
    sim_start(&sim);
    sim_add_cluster(&sim, (int[]){NODES, 0});
    sim_add_queue(&sim, sim_plain_queue());
    strsep(&rest, "\n");
    for (int64_t now = MINUTE; !*sim.breach && ((rest && *rest) || sim.job_count); now += MINUTE) {
        while (rest && *rest && strtol(rest, NULL, 10) * MINUTE <= now) {
            struct sim_job job = read_job(strsep(&rest, "\n"));
            double factor = text_equal(arguments[2], "long") ? 1 + (MOST_TOO_LONG - 1) * erand48(seed)
                                                             : text_equal(arguments[2], "true");

            job.run_time = (int64_t)((double)job.work * factor) / MINUTE * MINUTE;
            if (job.pods)
                sim_add_job(&sim, job);
        }
        sim_run(&sim, now);
        note_minute(&sim, &outcome, now);
    }
    fprintf(stderr, "%s", sim.breach);
    print_outcome(&outcome);
    free(outcome.errors);
    sim_clear(&sim);
    return *sim.breach != '\0';
}
