/* Starting, stopping and settings. */
#include "gateway/jobs/intake.h"
#include "gateway/jobs/service.h"

struct jobs *jobs_create(const struct jobs_options *options)
{
    struct jobs *jobs = xcalloc(1, sizeof *jobs);

    *jobs =
        (struct jobs){*options, .intake = intake_start(options->loop), .heavy = work_start(options->loop)};
    jobs->turns = shares_create(options->loop, (struct share_limits){.total = 4, .tenant = 2, .user = 1});
    jobs->grants = json_object();
    jobs_review_teams(jobs);
    retention_start(jobs);
    return jobs;
}

void jobs_configure(struct jobs *jobs, const json_t *priority_classes,
                    const struct string_list *reserved_namespaces, struct retention keep, json_t *last_words)
{
    jobs->priority_classes = priority_classes;
    jobs->reserved_namespaces = reserved_namespaces;
    jobs->keep = keep;
    jobs->last_words = last_words;
    jobs->purge_at = 0;
}

const json_t *jobs_teams(const struct jobs *jobs)
{
    return jobs->teams;
}

void jobs_review_teams(struct jobs *jobs)
{
    json_decref(jobs->teams);
    jobs->teams = json_object();
    for (const struct queue *queue = NULL; (queue = queues_next(jobs->uses.scheduler, queue));)
        if (queue->is_team)
            json_object_set_new(jobs->teams, queue->name, json_true());
}

void jobs_stop(struct jobs *jobs)
{
    /* An answer from either pool may hand the other a task. */
    while (thread_pool_backlog(jobs->intake) + thread_pool_backlog(jobs->heavy)) {
        thread_pool_drain(jobs->intake);
        thread_pool_drain(jobs->heavy);
    }
    thread_pool_stop(jobs->intake);
    thread_pool_stop(jobs->heavy);
    jobs->intake = jobs->heavy = NULL;
}

json_t *jobs_grants(struct jobs *jobs)
{
    return jobs->grants;
}
