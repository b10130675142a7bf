/* A simulated operator's work on a sweep, and what the gateway makes of its status. */
#include "tests/sim/sim.h"

static void end_pod(struct sim *sim, struct sim_job *job, int pod)
{
    int last = job->live - 1, node = job->nodes[pod];
    bool finished = pod < job->live - job->discarded;

    for (; pod < last; pod++) {
        job->nodes[pod] = job->nodes[pod + 1];
        job->pod_ends[pod] = job->pod_ends[pod + 1];
    }
    job->nodes[last] = node;
    sim_remove_pods(sim, job, last);
    job->discarded -= !finished;
    job->indexes -= finished;
    job->finished += finished;
}

static void hear_grant(struct sim *sim, struct sim_job *job)
{
    job->resize_due = 0;
    job->allowed = job->granted;
    job->paused = job->allocation->turnover.paused;
    sim->pauses += job->paused;
    while (job->live - job->discarded > job->allowed)
        job->pod_ends[job->live - ++job->discarded] = sim->now + sim->grace;
}

/* A pod can move onto room that was made for another job before its operator hears of that. That job, and any
 * that counts on the same victims, is then owed its room once the pod has finished. */
static void put_off_debt(const struct sim *sim, const struct sim_job *job, int64_t pod_end)
{
    ARRAY_EACH(other, sim->jobs, sim->job_count)
        if ((*other)->owed_by && job->allocation->turnover.in_the_way)
            (*other)->owed_by = max64((*other)->owed_by, pod_end + 4 * sim->lag + 1);
}

int64_t sim_turn_pods_over(struct sim *sim, struct sim_job *job)
{
    struct allocation *allocation = job->allocation;
    int64_t next = 0;

    if (job->resize_due && job->resize_due <= sim->now)
        hear_grant(sim, job);
    for (int pod = job->live; pod-- > 0;)
        if (job->pod_ends[pod] <= sim->now)
            end_pod(sim, job, pod);
    if (!job->paused && !job->discarded && job->live < min_int(job->allowed, job->indexes))
        sim_add_pods(sim, job, min_int(job->allowed, job->indexes));
    allocation_want(allocation, 0, max_int(min_int(job->most, job->indexes), job->pods));
    if (job->paused && allocation->turnover.paused)
        allocation_lower_grant(allocation, 0, job->live);
    job->granted = allocation->roles->pods;
    if (job->granted != job->allowed && !job->resize_due)
        job->resize_due = sim->now + sim->lag;
    if (!job->resize_due && !job->discarded)
        allocation_settle(allocation);
    for (int pod = 0; pod < job->live; pod++) {
        next = next ? min64(next, job->pod_ends[pod]) : job->pod_ends[pod];
        put_off_debt(sim, job, job->pod_ends[pod]);
    }
    return next;
}
