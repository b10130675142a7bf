#include "operator/apply/tails.h"

#include "api/kube/container_runs.h"
#include "api/kube/names.h"
#include "base/compress.h"
#include "base/crypto/crypto.h"
#include "base/loop/shares.h"
#include "operator/cache/tail_store.h"

#include <stdlib.h>
#include <string.h>

/* No deletion waits longer, so no GPU is held longer. */
#define PATIENCE (3 * SECOND)
#define READ_TIME (10 * SECOND)
#define LONGEST_GRACE (61 * MINUTE)
/* A pod that has ended can go with its node at any time. A job that is done with its pods has deleted them by
 * then. */
#define AFTER_END (20 * SECOND)
#define TOO_OLD (10 * MINUTE)

enum {
    TAIL_LINES = 4000,
    LARGEST_TAIL = 256 << 10,
    LARGEST_FOR_POD = 640 << 10,
    OVERLAP_LINES = 20, /* By these lines a gateway sees that the second tail goes on from the first. */
    LARGEST_SECOND_TAIL = 64 << 10,
};

/* These count pods. No namespace may take all, since a slow kubelet holds one's share for a long time. */
static const struct share_limits most_reading = {.total = 64, .tenant = 32},
                                 most_following = {.total = 1024, .tenant = 512};

struct tail_reading {
    struct capture *capture;
    const struct container_run *run;
    struct text text;
    bool cut;
    struct digest last_line;
};

/* A pod is read twice: before it is deleted, and then, if it still runs, until it has stopped. */
struct capture {
    struct cache *cache;
    char *path;
    json_t *labels, *pod;
    struct container_runs runs;
    struct tail_reading *readings;
    int pending;
    bool following;
    struct timer *patience; /* This is NULL once no deletion waits. */
    void (*saved)(void *context);
    void *context;
    struct charge slot;
};

static void read_logs(struct capture *capture);

static void let_go(void *context)
{
    struct capture *capture = context;

    if (!capture->patience)
        return;
    timer_free(capture->patience);
    capture->patience = NULL;
    capture->saved(capture->context);
}

static void on_stored(void *context, const struct kube_reply *reply)
{
    struct capture *capture = context;
    struct cache *cache = capture->cache;

    charge_end(&capture->slot);
    if (!capture->following) {
        if (capture->pod)
            shares_try(cache->captures.following,
                       (struct share_holder){tree_text(capture->pod, "metadata.namespace")}, 1,
                       &capture->slot);
        capture->following = true;
        read_logs(capture);
        return;
    }
    let_go(capture);
    for (size_t i = 0; i < capture->runs.count; i++)
        text_clear(&capture->readings[i].text);
    container_runs_clear(&capture->runs);
    json_decref(capture->labels);
    json_decref(capture->pod);
    free(capture->readings);
    free(capture->path);
    free(capture);
}

static size_t limit_of(const struct capture *capture)
{
    return (size_t)min64(capture->following ? LARGEST_SECOND_TAIL : LARGEST_TAIL,
                         LARGEST_FOR_POD / (int64_t)capture->runs.count);
}

static void shorten(struct tail_reading *reading, size_t limit)
{
    struct text *text = &reading->text;

    if (text->length <= limit)
        return;
    const char *newline = memchr(text->data + text->length - limit, '\n', limit);
    text_drop(text, newline ? (size_t)(newline + 1 - text->data) : text->length - limit);
    reading->cut = true;
}

/* Returns whether it ends otherwise than it did the last time. */
static bool add_reading(json_t *tail, struct tail_reading *reading)
{
    const struct text *text = &reading->text;
    autofree char *key = container_run_key(reading->run);
    text_auto frame = {0};
    int lines = 0;

    shorten(reading, limit_of(reading->capture));
    if (!text->length)
        return false;
    for (size_t i = 0; i < text->length; i++)
        lines += text->data[i] == '\n';
    compress_bytes(text->data, text->length, &frame);
    autofree char *encoded = crypto_base64(frame.data, frame.length);
    tree_set_entry(tail, "binaryData", key, encoded);
    if (reading->cut || lines >= (reading->capture->following ? OVERLAP_LINES : TAIL_LINES))
        tree_set_entry(tail, "data", FORMAT("%s.cut", key), "");
    const char *newline = memrchr(text->data, '\n', text->length - 1),
               *last = newline ? newline + 1 : text->data;
    struct digest before = reading->last_line;
    reading->last_line = crypto_sha256(last, text->length - (size_t)(last - text->data));
    text_clear(&reading->text);
    return !text_equal(before.hex, reading->last_line.hex);
}

static void store(struct capture *capture)
{
    json_auto_t *tail =
        json_pack("{s:{s:s,s:O}}", "metadata", "generateName", "log-", "labels", capture->labels);
    autofree char *pod = tree_dump(capture->pod);
    bool news = false;

    /* How a container ended is evidence too, even if it wrote nothing. */
    for (size_t i = 0; i < capture->runs.count; i++)
        news |= add_reading(tail, &capture->readings[i]) ||
                (!capture->following && capture->runs.items[i].exit_code);
    tree_set_entry(tail, "data", "pod.json", pod);
    if (news)
        tail_store_add(capture->cache->tails, tree_text(capture->pod, "metadata.namespace"), tail, on_stored,
                       capture);
    else
        on_stored(capture, NULL);
}

static bool on_data(void *context, const char *bytes, size_t length)
{
    struct tail_reading *reading = context;

    text_add(&reading->text, bytes, length);
    if (reading->text.length > 2 * limit_of(reading->capture))
        shorten(reading, limit_of(reading->capture));
    return true;
}

static void on_read(void *context, const struct kube_reply *reply)
{
    struct capture *capture = ((struct tail_reading *)context)->capture;

    if (!--capture->pending)
        store(capture);
}

static void read_logs(struct capture *capture)
{
    for (size_t i = 0; i < capture->runs.count; i++) {
        text_auto path = {0};

        if (capture->following && (capture->runs.items[i].ended_at || !capture->slot.is_held))
            continue;
        text_printf(&path, "%s", capture->path);
        container_run_add_path(&capture->runs.items[i], &path);
        text_printf(&path, "&tailLines=%d&follow=%s", capture->following ? OVERLAP_LINES : TAIL_LINES,
                    capture->following ? "true" : "false");
        capture->readings[i].cut = false;
        capture->pending++;
        kube_start(capture->cache->kube,
                   &(struct kube_request){.method = "GET",
                                          .path = path.data,
                                          .accept = "*/*",
                                          .timeout = capture->following ? LONGEST_GRACE : READ_TIME,
                                          .for_logs = true,
                                          .on_data = on_data,
                                          .on_done = on_read,
                                          .context = &capture->readings[i]});
    }
    if (!capture->pending)
        store(capture);
    else if (capture->following)
        let_go(capture);
}

static void on_pod(void *context, const struct kube_reply *reply)
{
    struct capture *capture = context;

    if (reply->ok && tree_is(reply->body, "metadata.uid",
                             json_string_value(json_object_get(capture->labels, LABEL_TAIL_OF)))) {
        capture->pod = container_runs_trim_pod(reply->body);
        capture->runs = container_runs_of(capture->pod);
    }
    capture->readings = xcalloc(capture->runs.count, sizeof *capture->readings);
    for (size_t i = 0; i < capture->runs.count; i++)
        capture->readings[i] = (struct tail_reading){capture, &capture->runs.items[i]};
    read_logs(capture);
}

static void start(void *context)
{
    struct capture *capture = context;

    kube_start(capture->cache->kube, &(struct kube_request){.method = "GET",
                                                            .path = capture->path,
                                                            .timeout = READ_TIME,
                                                            .for_logs = true,
                                                            .urgent = true,
                                                            .on_done = on_pod,
                                                            .context = capture});
}

static struct capture *add_capture(const struct record *record, const json_t *job,
                                   const struct observed_pod *pod)
{
    static const char *const of_job[] = {LABEL_GATEWAY, LABEL_JOB_ID, LABEL_ATTEMPT};
    struct capture *capture = xcalloc(1, sizeof *capture);
    struct cache *cache = record->cache;

    *capture = (struct capture){cache, kube_path("v1", "pods", pod->namespace, pod->name),
                                json_pack("{s:s}", LABEL_TAIL_OF, pod->uid)};
    for (size_t i = 0; i < ARRAY_LEN(of_job); i++)
        json_object_set(capture->labels, of_job[i],
                        json_object_get(tree_get(job, "metadata.labels"), of_job[i]));
    if (!cache->captures.reading) {
        cache->captures.reading = shares_create(kube_loop(cache->kube), most_reading);
        cache->captures.following = shares_create(kube_loop(cache->kube), most_following);
    }
    /* In a large gang, time may run out before all are read, so pods that have failed have their own line. */
    struct share_holder holder = {pod->namespace, pod->exit_code ? "failed" : NULL};
    capture->slot = (struct charge){start, .context = capture};
    if (shares_ask(cache->captures.reading, holder, 1, &capture->slot))
        start(capture);
    return capture;
}

static bool ended_a_while_ago(struct record *record, const struct observed_pod *pod)
{
    int64_t since = clock_now() - pod->ended_at;

    if (!pod->holds_room && since < AFTER_END)
        timer_within(record->wake, AFTER_END - since);
    return !pod->holds_room && since >= AFTER_END && since < TOO_OLD;
}

int tails_save(struct record *record, const json_t *job, void (*saved)(void *context), void *context)
{
    json_auto_t *deleted = json_object();
    int awaited = 0;

    ARRAY_EACH(action, record->in_flight.plan.actions, record->in_flight.plan.action_count)
        if (action->verb == ACTION_DELETE && action->type == CHILD_POD)
            json_object_set_new(deleted, action->uid, json_true());
    ARRAY_EACH(each, record->observed.pods, record->observed.pod_count) {
        const struct observed_pod *pod = (*each)->observed;
        bool goes = json_object_get(deleted, pod->uid);

        if ((*each)->tail_saved || pod->placeholder || pod->gone || !pod->bound || pod->node_lost_at ||
            !(goes || pod->deleted_by || ended_a_while_ago(record, pod)))
            continue;
        (*each)->tail_saved = true;
        struct capture *capture = add_capture(record, job, pod);
        if (!goes)
            continue;
        capture->saved = saved;
        capture->context = context;
        capture->patience = timer_new(kube_loop(record->cache->kube), let_go, capture);
        timer_set(capture->patience, PATIENCE);
        awaited++;
    }
    return awaited;
}
