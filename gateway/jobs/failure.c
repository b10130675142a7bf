/* A job together with what its logs say of how it failed. */
#include "gateway/jobs/service.h"

/* The logs are those of the container that failed first, and of three other pods. */
enum { MOST_LOGS = 4 };

struct failure_inquiry {
    struct jobs *jobs;
    const struct caller *caller;
    struct job_key key;
    char id[JOB_ID_LENGTH + 1];
    struct arena arena;
    struct log_row logs[MOST_LOGS];
    size_t log_count;
    job_done *done;
    void *context;
};

static void on_logs(void *context, const struct store_result *result);

static void read_logs(void *context)
{
    struct failure_inquiry *inquiry = context;

    store_list_failed_logs(inquiry->jobs->uses.store, inquiry->id, MOST_LOGS, on_logs, inquiry);
}

static void on_job(void *context, const struct problem *problem, const struct job_result *result)
{
    struct failure_inquiry *inquiry = context;

    if (result->job && result->job->state == STATE_FAILED && !*inquiry->id) {
        text_copy(inquiry->id, sizeof inquiry->id, result->job->id);
        logs_sync(inquiry->jobs->uses.logs, inquiry->id, result->job->attempt, read_logs, inquiry);
        return;
    }
    inquiry->done(inquiry->context, problem,
                  &(struct job_result){result->job, .logs = inquiry->logs, .log_count = inquiry->log_count});
    arena_clear(&inquiry->arena);
    free(inquiry);
}

static void on_logs(void *context, const struct store_result *result)
{
    struct failure_inquiry *inquiry = context;
    struct arena *arena = &inquiry->arena;

    for (const struct log_row *row = result->logs; inquiry->log_count < result->count; row++)
        inquiry->logs[inquiry->log_count++] =
            (struct log_row){.node = arena_text(arena, row->node),
                             .pod = arena_text(arena, row->pod),
                             .container = arena_text(arena, row->container),
                             .last_lines = arena_text(arena, row->last_lines),
                             .ended_at = row->ended_at,
                             .exit_code = row->exit_code,
                             .reason = arena_text(arena, row->reason),
                             .message = arena_text(arena, row->message)};
    inquiry->key = (struct job_key){inquiry->id, inquiry->key.namespace};
    jobs_find(inquiry->jobs, inquiry->caller, &inquiry->key, JOB_WITH_INTENT, on_job, inquiry);
}

void jobs_find_with_failure(struct jobs *jobs, const struct caller *caller, const struct job_key *key,
                            job_done *done, void *context)
{
    struct failure_inquiry *inquiry = xcalloc(1, sizeof *inquiry);

    *inquiry = (struct failure_inquiry){jobs, caller, *key, .done = done, .context = context};
    jobs_find(jobs, caller, key, JOB_WITH_INTENT, on_job, inquiry);
}
