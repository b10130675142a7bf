/* The facts that a job is stored with, whether it is submitted or found in a cluster. */
#include "gateway/lifecycle/lifecycle.h"

#include "api/job/kind.h"

struct new_job new_job_describe(const struct job *job, const json_t *priority_classes, const char *submitter)
{
    autofree int *sizes = job_sizes(job);
    int priority = job_priority(job, priority_classes);

    return (struct new_job){.row = {.namespace = job->namespace,
                                    .name = job->name,
                                    .kind = job->origin->name,
                                    .queue = job_queue(job),
                                    .state = STATE_QUEUED,
                                    .goal = GOAL_RUN,
                                    .priority = priority,
                                    .sizes = role_sizes_of(job, sizes),
                                    .submitter = submitter,
                                    .normal = tree_dump(job->object)},
                            .shape = shape_describe(job, sizes, priority, submitter),
                            .run_time = job_run_time(job)};
}

void new_job_clear(struct new_job *job)
{
    role_sizes_clear(&job->row.sizes);
    free((char *)job->row.normal);
    free(job->shape);
    free(job->resource);
    json_decref(job->row.warnings);
    json_decref(job->holds);
    json_decref(job->after);
}
