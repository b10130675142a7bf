/* Makes the scheduler's parts, and takes them apart. */
#include "api/kube/names.h"
#include "api/objects/queue.h"
#include "gateway/schedule/search/mix.h"

struct scheduler *scheduler_create(void)
{
    struct scheduler *scheduler = xcalloc(1, sizeof *scheduler);

    json_auto_t *bare = json_pack("{s:s}", "name", DEFAULT_QUEUE);
    json_auto_t *settings = queue_read(bare, &(struct findings){0});

    *scheduler = (struct scheduler){.version = 1,
                                    .reserve_after = DEFAULT_RESERVE_AFTER,
                                    .min_run_time = DEFAULT_MIN_RUN_TIME,
                                    .sweep.done = true,
                                    .mix = mix_create()};
    scheduler_set_queue(scheduler, DEFAULT_QUEUE, settings);
    return scheduler;
}

void scheduler_destroy(struct scheduler *scheduler)
{
    while (scheduler->candidate_count)
        candidate_remove(scheduler->candidates[0]);
    mix_destroy(scheduler->mix);
    queues_clear(&scheduler->queues);
    free(scheduler->candidates);
    free(scheduler->estimates);
    json_decref(scheduler->shape_weights);
    resources_clear(&scheduler->sweep.fleet);
    free(scheduler);
}

void scheduler_configure(struct scheduler *scheduler, int64_t reserve_after, int64_t min_run_time)
{
    scheduler->reserve_after = reserve_after;
    scheduler->min_run_time = min_run_time;
}

void scheduler_set_driver(struct scheduler *scheduler, struct scheduler_driver driver)
{
    scheduler->driver = driver;
}
