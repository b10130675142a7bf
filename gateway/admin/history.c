/* After a start, gives fair share its memory back, from the usage records. */
#include "gateway/admin/turn.h"

enum { HALF_LIVES = 4, STEPS_A_HALF_LIFE = 4 };

struct recollection {
    struct scheduler *scheduler;
    int64_t half_life, step, now;
};

static void on_usage(void *context, const struct store_result *result)
{
    autofree struct recollection *own = context;

    ARRAY_EACH(row, result->usage, result->count)
        scheduler_recall(own->scheduler,
                         &(struct past_use){row->keys[BY_QUEUE], row->keys[BY_SUBMITTER], row->gpu_hours,
                                            own->now - row->at - own->step / 2, own->half_life});
}

void admin_recall_use(struct admin *admin)
{
    json_auto_t *asked = json_object();

    for (const struct queue *queue = NULL; (queue = queues_next(admin->uses.scheduler, queue));) {
        const char *key = FORMAT("%lld", (long long)queue->half_life);

        if (!queue->half_life || json_object_get(asked, key))
            continue;
        json_object_set_new(asked, key, json_true());
        struct recollection *own = xcalloc(1, sizeof *own);
        *own = (struct recollection){admin->uses.scheduler, queue->half_life,
                                     queue->half_life / STEPS_A_HALF_LIFE, clock_now()};
        store_sum_usage(admin->uses.store,
                        &(struct usage_filter){own->now - HALF_LIVES * own->half_life, own->now, own->step,
                                               .by = {[BY_QUEUE] = true, [BY_SUBMITTER] = true}},
                        on_usage, own);
    }
}
