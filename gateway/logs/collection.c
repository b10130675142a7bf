/* Collects the logs of one attempt, from when its first pod has a node until no more can come. */
#include "gateway/logs/collection.h"

#define AFTER_FAILURE (5 * SECOND)

static void on_pod(void *context, const json_t *pod, const struct container_runs *runs)
{
    struct collection *collection = context;

    ARRAY_EACH(run, runs->items, runs->count) {
        struct log *log = log_of_run(collection, pod, run);

        if (log->changed)
            pod_listing_note_news(collection->pods.listing);
        log->listed = collection->pods.pass;
        fetch_start(log, run);
    }
}

static void on_pass_ended(void *context)
{
    struct collection *collection = context;

    for (struct log *log = collection->first; log; log = log->next)
        if (!log->call || log->following)
            log_write(log, !log_is_live(log));
    collection_touch(collection);
}

static void destroy(struct collection *collection)
{
    for (struct log *log; (log = collection->first); log_destroy(log))
        collection->first = log->next;
    charge_end(&collection->tails.request);
    HASH_DEL(collection->logs->collections, collection);
    pods_unfollow(&collection->pods);
    timer_free(collection->timer);
    json_decref(collection->tails.left);
    free(collection->tails.taking);
    free(collection->namespace);
    free(collection);
}

static void on_opened(void *context, const struct store_result *result)
{
    struct collection *collection = context;

    if (result->keys && !collection->namespace)
        collection->namespace = xstrdup(result->keys[0]);
    for (size_t i = 0; i < result->count; i++)
        log_restore(collection, &result->logs[i]);
    if (result->failure)
        collection->state = UNREAD;
    else
        collection->state = result->answer == STORE_STALE ? CLOSED : OPEN;
    collection->pods.paused = collection->state != OPEN;
    if (collection->state == OPEN)
        pod_listing_ask_again(collection->pods.listing);
    timer_set(collection->timer, result->failure ? AFTER_FAILURE : 0);
}

static bool is_over(const struct collection *collection, bool has_member)
{
    bool waits = collection->state == OPEN && has_member;

    if (waits && (!(collection->pods.listing->finished || collection->pods.listing->gone) ||
                  pod_listing_is_busy(collection->pods.listing)))
        return false;
    for (const struct log *log = collection->first; log; log = log->next)
        if (log->writing || (collection->state == OPEN && (!log_is_written(log) || log->buffer.length)) ||
            (waits && (log_is_live(log) || (log->row.unkept && log_is_present(log)))))
            return false;
    return true;
}

/* What the blob store has refused is read again once that is back, if the kubelet still has the pod. */
static void read_unkept(struct collection *collection)
{
    bool refuses = blobs_failure(collection->logs->uses.blobs),
         waits = json_object_size(collection->tails.left);

    for (struct log *log = collection->first; log; log = log->next) {
        if (!log->row.unkept || !log_is_present(log))
            continue;
        waits = true;
        if (refuses || log->writing)
            continue;
        log_rewind(log);
        pod_listing_poll(collection->pods.listing, true);
    }
    if (waits && refuses)
        timer_within(collection->timer, SECOND);
}

static void advance(void *context)
{
    struct collection *collection = context;
    const struct member *member = pod_listing_member(collection->pods.listing);
    struct store *store = collection->logs->uses.store;

    if (collection->state == UNREAD) {
        collection->state = READING;
        store_open_logs(store, collection->job_id, collection->attempt, on_opened, collection);
    }
    if (collection->state == READING)
        return;
    collection->pods.paused = collection->state != OPEN;
    if (collection->state == OPEN && member)
        read_unkept(collection);
    if (!tails_advance(collection) || !is_over(collection, member))
        return;
    if (member && collection->state == OPEN &&
        (json_object_size(collection->tails.left) || !member_tails_are_known(member))) {
        timer_set(collection->timer, SECOND);
        return;
    }
    if (member && collection->state == OPEN && collection->pods.listing->finished &&
        !collection->pods.listing->failures) {
        store_close_logs(store, collection->job_id, collection->attempt);
        tails_call_off(collection);
    }
    destroy(collection);
}

static struct collection *collection_get(struct logs *logs, const struct member *member, const char *job_id,
                                         int attempt)
{
    struct collection *collection = collection_find(logs, job_id, attempt);

    if (collection)
        return collection;
    collection = xcalloc(1, sizeof *collection);
    *collection = (struct collection){
        .logs = logs,
        .pods = {.on_pod = on_pod, .on_pass_ended = on_pass_ended, .context = collection, .paused = true},
        .attempt = attempt,
        .timer = timer_new(logs->uses.loop, advance, collection),
        .tails.left = json_object()};
    text_copy(collection->job_id, sizeof collection->job_id, job_id);
    pods_follow(logs->uses.pods, member, job_id, attempt, &collection->pods);
    const char *key = collection->pods.listing->key;
    HASH_ADD_KEYPTR(hh, logs->collections, key, strlen(key), collection);
    return collection;
}

void logs_notice_job(struct logs *logs, const struct member *member, const struct remote_job *remote,
                     const struct seen_job *seen)
{
    if (!*remote->job_id ||
        !((seen && seen->status.pods_bound) || collection_find(logs, remote->job_id, remote->attempt)))
        return;
    struct collection *collection = collection_get(logs, member, remote->job_id, remote->attempt);
    pod_listing_notice(collection->pods.listing, remote, seen);
    /* After a restart, a tail may be seen before its job. */
    if (json_object_size(collection->tails.left))
        pod_listing_hurry(collection->pods.listing);
    if (seen) {
        text_replace(&collection->namespace, collection->pods.listing->namespace);
        collection->tails.are_saved = seen->orders.save_tails;
    }
    collection_touch(collection);
}

void logs_notice_tail(struct logs *logs, const struct member *member, const struct remote_tail *tail)
{
    struct collection *collection = collection_get(logs, member, tail->job_id, tail->attempt);

    json_object_set_new(collection->tails.left, tail->uid, json_true());
    pod_listing_hurry(collection->pods.listing);
    pod_listing_ask_again(collection->pods.listing);
    collection_touch(collection);
}
