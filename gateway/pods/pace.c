/* Limits what one API server is asked for logs that nobody waits for: those of jobs that began in a burst,
 * and those that are polled. A namespace's listings take turns, and after each the namespace rests in
 * proportion to the requests that it made. Those that rest at one time share the cluster's rate, so the size
 * of one namespace's jobs keeps no other waiting. */
#include "gateway/pods/state.h"

/* A busy cluster starts its gangs in waves, so the longer a burst is, the longer a gap it takes to end it. */
#define GAP_A_JOB (SECOND / 5)
/* This makes 50 requests a second, which is also kube-scheduler's default limit. */
#define REST_A_REQUEST (SECOND / 50)
#define REST_IN_A_BURST (SECOND / 10)
enum { JOBS_OF_A_BURST = 10, JOBS_OF_A_LONG_BURST = 50 };

/* A rest holds its namespace's turn until it is over. */
struct namespace_rest {
    struct cluster_load *load;
    char *namespace;
    struct charge turn;
    int64_t until;
    struct timer *timer;
    UT_hash_handle hh;
};

/* These are for each cluster. A page or a tail is asked for only while its namespace has room for a request.
 * The reads that a page leads to cannot wait and may be many, so they count against no other namespace. */
static const struct share_limits requests = {.tenant = 32}, streams = {.total = 1000},
                                 turns = {.total = 16, .tenant = 1};

struct cluster_load *pace_load_of(struct pods *pods, const char *cluster)
{
    struct cluster_load *load;

    HASH_FIND_STR(pods->loads, cluster, load);
    if (load)
        return load;
    load = xcalloc(1, sizeof *load);
    *load = (struct cluster_load){.pods = pods,
                                  .name = xstrdup(cluster),
                                  .requests = shares_create(pods->loop, requests),
                                  .streams = shares_create(pods->loop, streams),
                                  .turns = shares_create(pods->loop, turns)};
    HASH_ADD_KEYPTR(hh, pods->loads, load->name, strlen(load->name), load);
    return load;
}

int pods_count_streams(const struct pods *pods)
{
    int count = 0;

    for (const struct cluster_load *load = pods->loads; load; load = load->hh.next)
        count += (int)shares_held(load->streams, NULL);
    return count;
}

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

void pod_listing_note_request(const struct pod_listing *shown)
{
    const struct listing_state *listing = (const struct listing_state *)shown;
    struct cluster_load *load = listing->load;
    struct share_holder holder = {text_or(shown->namespace, "")};
    struct namespace_rest *rest;

    if (!listing->pass.is_paced)
        return;
    HASH_FIND_STR(load->rests, holder.tenant, rest);
    if (!rest) {
        rest = xcalloc(1, sizeof *rest);
        *rest = (struct namespace_rest){load, xstrdup(holder.tenant),
                                        .timer = timer_new(load->pods->loop, end_rest, rest)};
        HASH_ADD_KEYPTR(hh, load->rests, rest->namespace, strlen(rest->namespace), rest);
        shares_take(load->turns, holder, 1, &rest->turn);
    }
    rest->until = max64(rest->until, clock_steady()) +
                  (pace_is_in_burst(load) ? REST_IN_A_BURST : REST_A_REQUEST) * HASH_COUNT(load->rests);
    timer_set(rest->timer, rest->until - clock_steady());
}
