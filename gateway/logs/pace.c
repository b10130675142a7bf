/* Limits what one API server is asked for logs that nobody waits for: those of jobs that began in a burst,
 * and those that are polled. A namespace's collections take turns, and after each the namespace rests in
 * proportion to the requests that it made. Those that rest at one time share the cluster's rate, so the size
 * of one namespace's jobs keeps no other waiting. */
#include "gateway/logs/collection.h"

/* A busy cluster starts its gangs in waves, so the longer a burst is, the longer a gap it takes to end it. */
#define GAP_A_JOB (SECOND / 5)
/* 50 a second is also kube-scheduler's default limit. */
#define REST_A_REQUEST (SECOND / 50)
#define REST_IN_A_BURST (SECOND / 10)
enum { JOBS_OF_A_BURST = 10, JOBS_OF_A_LONG_BURST = 50 };

/* It holds its namespace's turn until it is over. */
struct namespace_rest {
    struct cluster_load *load;
    char *namespace;
    struct charge turn;
    int64_t until;
    struct timer *timer;
    UT_hash_handle hh;
};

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

static void end_rest(void *context)
{
    autofree struct namespace_rest *rest = context;

    HASH_DEL(rest->load->rests, rest);
    charge_end(&rest->turn);
    timer_free(rest->timer);
    free(rest->namespace);
}

void pace_note_request(const struct collection *collection)
{
    struct cluster_load *load = collection->load;
    struct share_holder holder = collection_holder(collection);
    struct namespace_rest *rest;

    if (!collection->is_paced)
        return;
    HASH_FIND_STR(load->rests, holder.tenant, rest);
    if (!rest) {
        rest = xcalloc(1, sizeof *rest);
        *rest = (struct namespace_rest){load, xstrdup(holder.tenant),
                                        .timer = timer_new(collection->logs->uses.loop, end_rest, rest)};
        HASH_ADD_KEYPTR(hh, load->rests, rest->namespace, strlen(rest->namespace), rest);
        shares_take(load->turns, holder, 1, &rest->turn);
    }
    rest->until = max64(rest->until, clock_steady()) +
                  (pace_is_in_burst(load) ? REST_IN_A_BURST : REST_A_REQUEST) * HASH_COUNT(load->rests);
    timer_set(rest->timer, rest->until - clock_steady());
}
