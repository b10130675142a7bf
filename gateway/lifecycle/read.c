/* Reading a job in order to change it. The read goes in order with the writes, so when it is answered, memory
 * shows all that the row does. If a write of the gateway's own has begun since, the next turn is kept for the
 * caller, and the job is read again. */
#include "base/json/arena.h"
#include "gateway/lifecycle/intent.h"

struct job_reading {
    struct lifecycle *lifecycle;
    struct arena arena;
    struct job_key key;
    enum job_detail detail;
    store_done *done;
    void *context;
    const char *awaited; /* The turn is kept for the job of this id. */
};

static void give_up_turn(struct job_reading *reading)
{
    struct intent *intent = lifecycle_find(reading->lifecycle, reading->awaited);

    if (!intent)
        return;
    intent->awaited = false;
    intent_act(reading->lifecycle, intent);
}

static void on_read(void *context, const struct store_result *result)
{
    struct job_reading *reading = context;
    struct intent *intent = result->job ? lifecycle_find(reading->lifecycle, result->job->id) : NULL;

    if (intent && intent->writing) {
        give_up_turn(reading);
        intent->awaited = true;
        reading->awaited = arena_text(&reading->arena, intent->id);
        store_find_job_in_order(reading->lifecycle->store, &reading->key, reading->detail, on_read, reading);
        return;
    }
    reading->done(reading->context, result);
    give_up_turn(reading);
    arena_clear(&reading->arena);
    free(reading);
}

void lifecycle_read(struct lifecycle *lifecycle, const struct job_key *key, enum job_detail detail,
                    store_done *done, void *context)
{
    struct job_reading *reading = xcalloc(1, sizeof *reading);
    struct arena *arena = &reading->arena;

    *reading = (struct job_reading){lifecycle, .detail = detail, .done = done, .context = context};
    reading->key = (struct job_key){arena_text(arena, key->id), arena_text(arena, key->namespace),
                                    arena_text(arena, key->name), arena_text(arena, key->resource)};
    store_find_job_in_order(lifecycle->store, key, detail, on_read, reading);
}

void lifecycle_keep_still(struct lifecycle *lifecycle, const char *id, bool still)
{
    struct intent *intent = lifecycle_find(lifecycle, id);

    if (!intent)
        return;
    intent->kept_still = still;
    intent_act(lifecycle, intent);
}
