/* The simulated gateway and clock. */
#include "tests/sim/sim.h"

#include <time.h>

void sim_start(struct sim *sim)
{
    *sim = (struct sim){.scheduler = scheduler_create(), .now = 1};
}

void sim_clear(struct sim *sim)
{
    for (size_t i = 0; i < sim->job_count; i++) {
        if (sim->jobs[i]->allocation)
            allocation_end(sim->jobs[i]->allocation);
        workload_set_shape(sim->scheduler, &sim->jobs[i]->workload, NULL);
        free(sim->jobs[i]);
    }
    for (size_t i = 0; i < sim->cluster_count; i++)
        snapshot_clear(&sim->clusters[i].snapshot);
    scheduler_destroy(sim->scheduler);
    free(sim->jobs);
    free(sim->clusters);
    free(sim->queues);
}

struct sim_queue sim_plain_queue(void)
{
    return (struct sim_queue){-1, SIM_UNCAPPED, {SIM_UNCAPPED, SIM_UNCAPPED}, .weight = 1};
}

int sim_add_queue(struct sim *sim, struct sim_queue queue)
{
    json_auto_t *settings = json_pack("{s:i,s:b,s:o}", "weight", queue.weight, "reclaimable", !queue.keeps,
                                      "parent", tree_format("q%d", queue.parent));

    if (queue.cap != SIM_UNCAPPED)
        tree_set_entry(settings, "cap", "nvidia.com/gpu", FORMAT("%d", queue.cap));
    if (queue.by_submitter)
        tree_set(settings, "shareBy", json_string("Submitter"));
    if (queue.half_life)
        tree_set(settings, "usageHalfLife", tree_format("%dm", queue.half_life));
    if (queue.guarantee)
        tree_set_entry(settings, "guarantee", "nvidia.com/gpu", FORMAT("%d", queue.guarantee));
    for (int i = 0; i < SIM_MODELS; i++)
        if (queue.model_caps[i] != SIM_UNCAPPED)
            tree_set(settings, FORMAT("modelCaps.m%d", i), json_integer(queue.model_caps[i]));
    scheduler_set_queue(sim->scheduler, FORMAT("q%zu", sim->queue_count), settings);
    *APPEND(sim->queues, sim->queue_count) = queue;
    return (int)sim->queue_count - 1;
}

struct sim_job *sim_add_job(struct sim *sim, struct sim_job job)
{
    struct sim_job *kept = *APPEND(sim->jobs, sim->job_count) = xcalloc(1, sizeof *kept);

    *kept = job;
    kept->most = max_int(job.most, job.pods);
    kept->due = max64(job.arrival, sim->now);
    return kept;
}

static void arrive(struct sim *sim, struct sim_job *job, size_t index)
{
    job->workload = (struct workload){sim->now * 100000 + (int64_t)index, sim->now,
                                      .run_time = (int)(job->run_time / SECOND)};
    workload_set_shape(sim->scheduler, &job->workload,
                       FORMAT("{\"namespace\":\"default\",\"queue\":\"q%d\",\"submitter\":\"%d\","
                              "\"priority\":%d,%s%s%s\"roles\":[{"
                              "\"count\":%d,\"most\":%d,\"pod\":{\"containers\":[{\"resources\":{\"limits\":{"
                              "\"nvidia.com/gpu\":\"%d\"}}}]}}]}",
                              job->queue, job->submitter, job->priority,
                              job->most > job->pods || job->indexes ? "\"shrinks\":true," : "",
                              job->indexes ? "\"turnsOver\":true," : "",
                              job->in_one_rack ? "\"topology\":\"rack\"," : "", job->pods, job->most,
                              job->gpus));
    workload_expect_more(&job->workload);
}

static void enter(struct sim_job *job, int state, int64_t due)
{
    job->state = state;
    job->due = due;
    if (state == SIM_WAITING)
        workload_wait(&job->workload);
}

static void leave(struct sim *sim, struct sim_job *job, int state)
{
    sim_remove_pods(sim, job, 0);
    allocation_end(job->allocation);
    job->allocation = NULL;
    job->granted = 0;
    job->resize_due = 0;
    job->end = sim->now;
    enter(job, state, 0);
}

static void admit(struct sim *sim, struct sim_job *job)
{
    struct sim_cluster *cluster = &sim->clusters[job->cluster];

    job->allowed = job->granted;
    job->paused = false;
    job->discarded = 0;
    sim_add_pods(sim, job, job->granted);
    placement_set_version(&job->allocation->placement, ++cluster->version);
    if (!job->live) {
        sim->given_back++;
        leave(sim, job, SIM_WAITING);
        workload_back_off(&job->workload, &(struct backoff_order){.cluster = cluster->candidate->facts.name,
                                                                  .reason = "NoRoom",
                                                                  .message = "",
                                                                  .until = sim->now + SECOND});
        return;
    }
    allocation_locate(job->allocation, 0, cluster->snapshot.groups[job->nodes[0]]->class->model,
                      QUANTITY_ONE);
    job->started_at = sim->now;
    if (!job->first_start)
        job->first_start = sim->now;
    enter(job, SIM_RUNNING, sim->now + job->work);
}

static void advance(struct sim *sim, struct sim_job *job, size_t index)
{
    if (job->indexes && job->state == SIM_RUNNING) {
        job->due = sim_turn_pods_over(sim, job);
        if (!job->indexes)
            leave(sim, job, SIM_DONE);
    } else if (job->resize_due && job->resize_due <= sim->now && job->state == SIM_RUNNING) {
        job->resize_due = 0;
        sim_remove_pods(sim, job, job->granted);
        if (job->live < job->granted)
            sim_add_pods(sim, job, job->granted);
        allocation_settle(job->allocation);
    }
    sim_check(sim, !job->owed_by || (job->owed_by > sim->now && job->workload.reservation),
              "job %zu did not get the room that was made for it", index);
    if (!job->due || job->due > sim->now)
        return;
    if (job->state == SIM_COMING)
        arrive(sim, job, index);
    if (job->state == SIM_COMING)
        enter(job, SIM_WAITING, 0);
    else if (job->state == SIM_SENT)
        admit(sim, job);
    else
        leave(sim, job, job->state == SIM_RUNNING ? SIM_DONE : SIM_WAITING);
}

static bool is_below(const struct sim *sim, int queue, int ancestor)
{
    return queue >= 0 && (queue == ancestor || is_below(sim, sim->queues[queue].parent, ancestor));
}

/* By the simulation's own count of what is granted and is not yet to go. */
static int staying(const struct sim *sim, int queue)
{
    int gpus = 0;

    for (size_t i = 0; i < sim->job_count; i++)
        if (sim->jobs[i]->state != SIM_STOPPING && is_below(sim, sim->jobs[i]->queue, queue))
            gpus += sim->jobs[i]->granted * sim->jobs[i]->gpus;
    return gpus;
}

static void check_right(struct sim *sim, const struct sim_job *victim, struct sim_job *beneficiary,
                        bool outstayed)
{
    bool owed = false;

    for (int i = beneficiary->queue; i >= 0; i = sim->queues[i].parent)
        owed |= staying(sim, i) + beneficiary->pods * beneficiary->gpus <= sim->queues[i].guarantee;
    if (outstayed)
        sim_check(sim, victim->run_time && sim->now >= victim->placed_at + victim->run_time,
                  "a job was stopped for outstaying a time that had not passed");
    else if (victim->queue == beneficiary->queue)
        sim_check(sim, victim->priority < beneficiary->priority,
                  "a job was displaced for one of no higher priority");
    else
        sim_check(sim,
                  owed && !sim->queues[victim->queue].keeps &&
                      staying(sim, victim->queue) > sim->queues[victim->queue].guarantee,
                  "q%d lost room to q%d, which had no right to it", victim->queue, beneficiary->queue);
    /* Each may count on pods that are leaving for another. */
    beneficiary->owed_by = sim->now;
    for (size_t i = 0; i < sim->job_count; i++)
        if (sim->jobs[i]->owed_by)
            sim->jobs[i]->owed_by = sim->now + sim->grace + 4 * sim->lag + 1;
}

static void place(struct sim *sim, struct sim_job *job, const struct decision *decision)
{
    for (job->cluster = 0; sim->clusters[job->cluster].candidate != decision->candidate;)
        job->cluster++;
    sim_check(sim, job->state == SIM_WAITING, "a job was placed twice");
    text_copy(job->key, sizeof job->key, FORMAT("%llx.%d.", (long long)job->workload.seq, ++job->attempt));
    job->allocation = allocation_begin(decision, job->key, sim->now);
    job->placed_at = sim->now;
    job->owed_by = 0;
    sim->backfills += decision->backfills;
    enter(job, SIM_SENT, sim->now + sim->lag);
    if (job->most > job->pods)
        sim->wake_at = sim->now;
}

static void decide(void *context, const struct decision *decision)
{
    struct sim *sim = context;
    struct sim_job *job = (struct sim_job *)decision->workload;

    if (decision->beneficiary)
        check_right(sim, job, (struct sim_job *)decision->beneficiary, decision->outstayed);
    if (decision->verb == DECIDE_PLACE)
        place(sim, job, decision);
    if (decision->verb == DECIDE_RESIZE) {
        job->resize_due =
            max64(job->resize_due,
                  sim->now + sim->lag +
                      (job->allocation->roles->pods < job->live && !job->indexes ? sim->grace : 0));
        job->shrinks += decision->beneficiary != NULL;
        sim->shrinks += decision->beneficiary != NULL;
    }
    job->granted = job->allocation->roles->pods;
    sim_check(sim, (job->granted >= job->pods || job->indexes) && job->granted <= job->most,
              "a grant is out of bounds");
    if (decision->verb != DECIDE_STOP)
        return;
    if (!decision->beneficiary) {
        sim_check(sim, job->indexes && !job->live, "a job that had pods was stopped for nobody");
        enter(job, SIM_STOPPING, sim->now + sim->lag);
        return;
    }
    if (decision->outstayed)
        job->run_time = job->workload.run_time = 0;
    sim_check(sim, decision->outstayed || sim->now - job->placed_at >= sim->scheduler->min_run_time,
              "a job was stopped too young");
    if (job->state == SIM_RUNNING && !job->indexes)
        job->work -= sim->now - job->started_at;
    job->granted = job->indexes ? job->live : max_int(job->live, job->pods);
    job->stops++;
    sim->stops++;
    enter(job, SIM_STOPPING, sim->now + sim->lag + sim->grace);
}

static void check_assumed(struct sim *sim)
{
    autofree int *allocated = xcalloc(sim->cluster_count, sizeof *allocated);

    for (size_t i = 0; i < sim->job_count; i++)
        allocated[sim->jobs[i]->cluster] +=
            max_int(sim->jobs[i]->granted, sim->jobs[i]->live) * sim->jobs[i]->gpus;
    /* While reports are late, pods that move between nodes can leave a grant with no node that holds it. */
    for (size_t i = 0; i < sim->cluster_count && !(sim->lag && sim->scheduler->turning_over); i++)
        sim_check(sim, allocated[i] <= sim->clusters[i].gpus, "c%zu has %d of its %d GPUs allocated", i,
                  allocated[i], sim->clusters[i].gpus);
    sim_check(sim, sim->lag || !sim->given_back, "room was allocated that a timely report showed as taken");
}

static double cpu_seconds(void)
{
    struct timespec time;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int64_t earlier(int64_t a, int64_t b)
{
    return a && b ? min64(a, b) : max64(a, b);
}

static int64_t next_event(const struct sim *sim)
{
    int64_t next = sim->wake_at;

    for (size_t i = 0; i < sim->job_count; i++)
        next = earlier(earlier(earlier(next, sim->jobs[i]->due), sim->jobs[i]->owed_by),
                       sim->jobs[i]->state == SIM_RUNNING ? sim->jobs[i]->resize_due : 0);
    for (size_t i = 0; i < sim->cluster_count; i++)
        next = earlier(next, sim->clusters[i].report_due);
    return next;
}

void sim_run(struct sim *sim, int64_t until)
{
    enum { MOST_STEPS_AT_ONCE = 1000 };
    int steps = 0;

    for (int64_t next; !*sim->breach && (next = next_event(sim)) && next <= until;) {
        next = max64(next, sim->now);
        steps = next > sim->now ? 0 : steps + 1;
        sim_check(sim, steps < MOST_STEPS_AT_ONCE, "the scheduler never comes to rest");
        for (size_t i = 0; i < sim->queue_count; i++)
            sim->queues[i].gpu_time += (double)sim->queues[i].used * (double)(next - sim->now);
        sim->now = next;
        sim->wake_at = 0;
        for (size_t i = 0; i < sim->job_count; i++)
            advance(sim, sim->jobs[i], i);
        for (size_t i = 0; i < sim->cluster_count; i++)
            if (sim->clusters[i].report_due && sim->clusters[i].report_due <= sim->now)
                sim_report(sim, &sim->clusters[i]);
        double before = cpu_seconds();
        int64_t due = scheduler_pass(sim->scheduler, sim->now, decide, sim);
        sim->cpu_seconds += cpu_seconds() - before;
        sim->wake_at = earlier(sim->wake_at, due);
        sim->reservations +=
            sim->scheduler->reservations && !reservation_preempts(sim->scheduler->reservations->prev);
        check_assumed(sim);
    }
}
