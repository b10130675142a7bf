/* Limits what one API server is asked for logs that nobody waits for: those of jobs that began in a burst,
 * and those that are polled. Such collections take turns, and after each the cluster rests in proportion to
 * the requests that it made. */
#include "gateway/logs/collection.h"

#include <utlist.h>

/* A busy cluster starts its gangs in waves, so the longer a burst is, the longer a gap it takes to end it. */
#define GAP_A_JOB (SECOND / 5)
/* 50 a second is also kube-scheduler's default limit. */
#define REST_A_REQUEST (SECOND / 50)
#define REST_IN_A_BURST (SECOND / 10)
enum { JOBS_OF_A_BURST = 10, JOBS_OF_A_LONG_BURST = 50 };

bool pace_is_in_burst(const struct cluster_load *load)
{
    return load->burst >= JOBS_OF_A_BURST && clock_steady() < load->burst_until;
}

void pace_note_start(struct cluster_load *load)
{
    int64_t now = clock_steady();

    load->burst = now < load->burst_until ? min_int(load->burst + 1, JOBS_OF_A_LONG_BURST) : 1;
    load->burst_until = now + max_int(load->burst, JOBS_OF_A_BURST) * GAP_A_JOB;
}

static void step_out(struct collection *collection)
{
    DL_DELETE(collection->load->line, collection);
    collection->prev = NULL;
}

static void give_turn(void *context)
{
    struct cluster_load *load = context;
    int64_t rest = load->rested_at - clock_steady();

    if (load->has_turn || !load->line)
        return;
    if (rest > 0) {
        timer_set(load->timer, rest);
        return;
    }
    load->has_turn = load->line;
    step_out(load->has_turn);
    collection_touch(load->has_turn);
}

bool pace_has_turn(struct collection *collection)
{
    struct cluster_load *load = collection->load;

    if (load->has_turn == collection || collection->prev)
        return load->has_turn == collection;
    if (!load->timer)
        load->timer = timer_new(collection->logs->uses.loop, give_turn, load);
    DL_APPEND(load->line, collection);
    timer_set(load->timer, 0);
    return false;
}

void pace_leave(struct collection *collection)
{
    struct cluster_load *load = collection->load;

    if (collection->prev)
        step_out(collection);
    if (load->has_turn != collection)
        return;
    load->has_turn = NULL;
    timer_set(load->timer, 0);
}

void pace_note_request(const struct collection *collection)
{
    struct cluster_load *load = collection->load;

    if (collection->is_paced)
        load->rested_at = max64(load->rested_at, clock_steady()) +
                          (pace_is_in_burst(load) ? REST_IN_A_BURST : REST_A_REQUEST);
}
