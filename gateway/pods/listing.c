/* When an attempt's pods are listed, and the passes that list them. */
#include "api/kube/names.h"
#include "base/url.h"
#include "gateway/pods/state.h"

#include <utlist.h>

#define SOON (SECOND / 4)
#define SELDOM (5 * SECOND)
#define LIST_TIME (30 * SECOND)
/* Opening a pod's log costs the API server half of what starting the pod does. In a burst of starts the gangs
 * go first, since their GPUs are idle meanwhile, and the kubelets keep the lines. */
#define PATIENCE_IN_A_BURST MINUTE
/* A container is read no more often than this if its cluster has too many to follow. */
#define POLL (30 * SECOND)
enum { PODS_A_PAGE = 50, MOST_PODS_FROM_CACHE = 256 };
/* The more that a listing has cost, the later the next one comes. */
enum { MILLISECONDS_A_POD = 5, BYTES_A_MILLISECOND = 10 << 10 };

struct pods *pods_create(struct event_base *loop, struct members *members)
{
    struct pods *pods = xcalloc(1, sizeof *pods);

    *pods = (struct pods){.loop = loop, .members = members};
    return pods;
}

void pods_stop(struct pods *pods)
{
    pods->stopping = true;
}

uint64_t pods_last_pass(const struct pods *pods)
{
    return pods->last_pass;
}

const struct member *pod_listing_member(const struct pod_listing *shown)
{
    return members_find(((const struct listing_state *)shown)->load->pods->members, shown->cluster);
}

struct kube *pod_listing_kube(const struct pod_listing *shown)
{
    const struct member *member = pod_listing_member(shown);
    bool stopping = ((const struct listing_state *)shown)->load->pods->stopping;

    return member && member_is_current(member) && !stopping ? member_kube(member) : NULL;
}

bool pod_listing_is_busy(const struct pod_listing *shown)
{
    const struct listing_state *listing = (const struct listing_state *)shown;

    return listing->pass.is_under_way || listing->asked_for;
}

static void touch(void *listing)
{
    timer_set(((struct listing_state *)listing)->timer, 0);
}

static void bring_forward(struct listing_state *listing, int64_t *moment, int64_t delay)
{
    *moment = min64(*moment ? *moment : INT64_MAX, clock_steady() + delay);
    touch(listing);
}

static int64_t next_delay(const struct listing_state *listing)
{
    return clock_backoff(listing->idle_passes + 1, SOON, SELDOM) +
           max64((int64_t)listing->pass.pods * MILLISECONDS_A_POD, listing->pass.bytes / BYTES_A_MILLISECOND);
}

void pod_listing_ask_within(struct pod_listing *shown, int64_t delay)
{
    struct listing_state *listing = (struct listing_state *)shown;

    if (shown->uid)
        bring_forward(listing, &listing->asked_for, delay);
}

void pod_listing_ask_again(struct pod_listing *shown)
{
    pod_listing_ask_within(shown, next_delay((struct listing_state *)shown));
}

void pod_listing_note_news(struct pod_listing *shown)
{
    ((struct listing_state *)shown)->idle_passes = 0;
}

void pod_listing_hurry(struct pod_listing *shown)
{
    struct listing_state *listing = (struct listing_state *)shown;

    if (listing->patient_until)
        touch(listing);
    listing->patient_until = 0;
}

void pod_listing_poll(struct pod_listing *shown, bool soon)
{
    struct listing_state *listing = (struct listing_state *)shown;

    bring_forward(listing, &listing->polled_for, soon ? next_delay(listing) : POLL);
}

void pod_listing_hurry_poll(struct pod_listing *shown)
{
    const struct listing_state *listing = (struct listing_state *)shown;

    if (listing->polled_for && !listing->asked_for)
        pod_listing_ask_again(shown);
}

static void on_pod(void *context, json_t *pod, size_t size)
{
    struct listing_state *listing = context;

    listing->pass.pods++;
    listing->pass.bytes += (int64_t)size;
    if (!text_equal(kube_controller(pod), listing->shown.uid))
        return;
    container_runs_auto runs = container_runs_of(pod);
    listing->pass.more_to_come |= runs.more_to_come;
    for (const struct pod_follower *follower = listing->followers; follower; follower = follower->next)
        if (follower->pass)
            follower->on_pod(follower->context, pod, &runs);
}

static void end_pass(struct listing_state *listing, bool is_whole)
{
    struct pod_pass *pass = &listing->pass;

    pass->is_under_way = false;
    text_replace(&pass->page, NULL);
    charge_end(&listing->turn);
    listing->idle_passes++;
    listing->shown.failures = is_whole ? 0 : listing->shown.failures + 1;
    if (!is_whole || pass->more_to_come || (pass->is_paced && pass->pods < listing->active))
        pod_listing_ask_again(&listing->shown);
    for (struct pod_follower *follower = listing->followers; follower; follower = follower->next) {
        if (is_whole && follower->pass)
            follower->last_pass = follower->pass;
        follower->pass = 0;
        if (follower->on_pass_ended)
            follower->on_pass_ended(follower->context);
    }
}

static void on_page(void *context, const struct kube_reply *reply)
{
    struct listing_state *listing = context;

    listing->pass.call = NULL;
    charge_end(&listing->request);
    text_replace(&listing->pass.page, text_or(tree_text(reply->body, "metadata.continue"), ""));
    if (!reply->ok || !*listing->pass.page)
        end_pass(listing, reply->ok);
    touch(listing);
}

static bool needs_turn(const struct listing_state *listing)
{
    return listing->patient_until ? listing->met_burst
                                  : !listing->asked_for || listing->asked_for > clock_steady();
}

static void begin_pass(struct listing_state *listing)
{
    uint64_t number = ++listing->load->pods->last_pass;

    listing->pass = (struct pod_pass){.is_under_way = true, .is_paced = needs_turn(listing)};
    if (!listing->pass.is_paced)
        charge_end(&listing->turn);
    listing->asked_for = listing->polled_for = listing->patient_until = 0;
    for (struct pod_follower *follower = listing->followers; follower; follower = follower->next)
        follower->pass = follower->paused ? 0 : number;
}

static void list_page(struct listing_state *listing, struct kube *kube)
{
    struct pod_pass *pass = &listing->pass;
    autofree char *base = kube_path("v1", "pods", listing->shown.namespace, NULL);
    text_auto path = {0};

    if (!pass->is_under_way)
        begin_pass(listing);
    text_printf(&path, "%s?limit=%d", base, PODS_A_PAGE);
    url_add_query(&path, "labelSelector",
                  FORMAT(LABEL_JOB_UID "=%s,!" LABEL_PLACEHOLDER, listing->shown.uid));
    url_add_query(&path, "continue", pass->page);
    /* Before Kubernetes 1.31, or with an older etcd, any other list reads every pod of the namespace from
     * etcd. One from the API server's cache has no pages, and may be late. */
    if (!pass->page && pass->is_paced && listing->active <= MOST_PODS_FROM_CACHE)
        url_add_query(&path, "resourceVersion", "0");
    pod_listing_note_request(&listing->shown);
    pass->call = kube_start(kube, &(struct kube_request){.method = "GET",
                                                         .path = path.data,
                                                         .timeout = LIST_TIME,
                                                         .for_logs = true,
                                                         .on_item = on_pod,
                                                         .on_done = on_page,
                                                         .context = listing});
}

/* Returns INT64_MAX if no page is wanted. */
static int64_t next_page_at(const struct listing_state *listing)
{
    const struct pod_follower *active = listing->followers;
    int64_t asked = listing->asked_for ? listing->asked_for : INT64_MAX;

    if (listing->pass.is_under_way)
        return 0;
    while (active && active->paused)
        active = active->next;
    if (!active)
        return INT64_MAX;
    if (listing->patient_until && pace_is_in_burst(listing->load))
        asked = max64(asked, min64(listing->patient_until, listing->load->burst_until));
    return listing->polled_for ? min64(asked, listing->polled_for) : asked;
}

static bool holds(struct listing_state *listing, struct shares *shares, struct charge *charge)
{
    return shares_keep_asking(shares, (struct share_holder){listing->shown.namespace}, charge, touch,
                              listing);
}

static void leave_lines(struct listing_state *listing)
{
    charge_end(&listing->turn);
    charge_end(&listing->request);
}

static void advance(void *context)
{
    struct listing_state *listing = context;
    struct kube *kube = pod_listing_kube(&listing->shown);
    int64_t due = next_page_at(listing), wait = due - clock_steady();

    if (listing->pass.call)
        return;
    if (due == INT64_MAX) {
        leave_lines(listing);
        return;
    }
    if (!pod_listing_member(&listing->shown) && wait <= 0)
        end_pass(listing, false);
    listing->met_burst |= pace_is_in_burst(listing->load);
    if (wait > 0 || !kube) {
        leave_lines(listing);
        timer_set(listing->timer, wait > 0 ? wait : SECOND);
    } else if (!listing->pass.is_under_way && needs_turn(listing) &&
               !holds(listing, listing->load->turns, &listing->turn)) {
        charge_end(&listing->request);
        if (!listing->patient_until && listing->asked_for)
            timer_set(listing->timer, listing->asked_for - clock_steady());
    } else if (holds(listing, listing->load->requests, &listing->request)) {
        list_page(listing, kube);
    }
}

void pods_follow(struct pods *pods, const struct member *member, const char *job_id, int attempt,
                 struct pod_follower *follower)
{
    const char *key = FORMAT("%s.%d", job_id, attempt);
    struct listing_state *listing;

    HASH_FIND_STR(pods->listings, key, listing);
    if (!listing) {
        struct cluster_load *load = pace_load_of(pods, member_name(member));

        listing = xcalloc(1, sizeof *listing);
        *listing = (struct listing_state){.shown = {.key = xstrdup(key),
                                                    .cluster = load->name,
                                                    .gone = true,
                                                    .requests = load->requests,
                                                    .streams = load->streams},
                                          .load = load,
                                          .timer = timer_new(pods->loop, advance, listing)};
        HASH_ADD_KEYPTR(hh, pods->listings, listing->shown.key, strlen(key), listing);
    }
    follower->listing = &listing->shown;
    DL_APPEND(listing->followers, follower);
}

void pods_unfollow(struct pod_follower *follower)
{
    struct listing_state *listing = (struct listing_state *)follower->listing;

    DL_DELETE(listing->followers, follower);
    if (listing->followers)
        return;
    if (listing->pass.call)
        kube_cancel(listing->pass.call);
    leave_lines(listing);
    HASH_DEL(listing->load->pods->listings, listing);
    timer_free(listing->timer);
    free((char *)listing->shown.key);
    free(listing->shown.namespace);
    free(listing->shown.uid);
    free(listing->pass.page);
    free(listing);
}

void pod_listing_notice(struct pod_listing *shown, const struct remote_job *remote,
                        const struct seen_job *seen)
{
    struct listing_state *listing = (struct listing_state *)shown;

    if (seen && !shown->uid) {
        listing->patient_until = clock_steady() + PATIENCE_IN_A_BURST;
        pace_note_start(listing->load);
    }
    /* A kubelet keeps only the run before the present one, and an evicted pod's only through its grace
     * period. */
    if (!seen || seen->status.finished_at || seen->status.restarts || seen->status.recoveries)
        pod_listing_hurry(shown);
    shown->gone = !seen;
    if (seen) {
        text_replace(&shown->namespace, tree_text(seen->object, "metadata.namespace"));
        text_replace(&shown->uid, remote->uid);
        shown->finished = seen->status.finished_at != 0;
        listing->active = 0;
        ARRAY_EACH(role, seen->status.roles, seen->status.role_count)
            listing->active += role->active;
    }
    pod_listing_note_news(shown);
    pod_listing_ask_again(shown);
}
