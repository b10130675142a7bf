/* Takes in what an operator has saved of pods that the gateway could not read to their end. A tail waits
 * while its pod's kubelet can still give more or the blob store takes nothing, and is deleted only once its
 * lines are stored. */
#include "base/compress.h"
#include "base/crypto/crypto.h"
#include "gateway/logs/collection.h"

#define AFTER_FAILURE (5 * SECOND)

enum use { USE_LATER, USE_NOW, USE_NONE };

/* Returns what is to become of the tails of each pod that has logs, by its UID. */
static json_t *survey(const struct collection *collection)
{
    json_t *uses = json_object();

    for (const struct log *log = collection->first; log; log = log->next) {
        const json_t *so_far = json_object_get(uses, log->row.pod_uid);
        bool is_read = log_is_live(log) && (log->call || !log->failures);
        enum use use = USE_NOW;

        if (is_read || (log->row.unkept && log_is_present(log)))
            use = USE_LATER;
        else if (log->row.complete && !log->row.lossy && log_is_present(log))
            use = USE_NONE;
        json_object_set_new(uses, log->row.pod_uid,
                            json_integer(so_far ? min64(json_integer_value(so_far), use) : use));
    }
    return uses;
}

/* The oldest that need not wait, or NULL. */
static const struct remote_tail *choose(const struct collection *collection, enum use *chosen_use)
{
    const struct remote_tail *chosen = NULL;
    json_auto_t *uses = json_object_size(collection->tails.left) ? survey(collection) : NULL;

    TREE_EACH_FIELD(each, collection->tails.left) {
        const struct remote_tail *tail =
            member_tail_with_uid(pod_listing_member(collection->pods.listing), each.key);
        const json_t *known = tail ? json_object_get(uses, tail->pod_uid) : NULL;
        enum use use = known ? (enum use)json_integer_value(known) : USE_NOW;

        if (collection->state == CLOSED)
            use = USE_NONE;
        if (use == USE_NOW && blobs_failure(collection->logs->uses.blobs))
            use = USE_LATER;
        if (!tail) {
            json_object_del(collection->tails.left, each.key);
        } else if (use != USE_LATER && (!chosen || tail->version < chosen->version)) {
            chosen = tail;
            *chosen_use = use;
        }
    }
    return chosen;
}

static void take_run(struct collection *collection, const json_t *tail, const json_t *pod,
                     const struct container_run *run)
{
    struct log *log = log_of_run(collection, pod, run);
    autofree char *key = container_run_key(run);
    text_auto frame = {0};
    text_auto text = {0};

    if (!log->call && crypto_unbase64_bytes(text_or(tree_entry(tail, "binaryData", key), ""), &frame) &&
        decompress_bytes(text_get(&frame), frame.length, LARGEST_BLOB, &text)) {
        log_rewind(log);
        log_splitter_begin(&log->splitter, tree_entry(tail, "data", FORMAT("%s.cut", key)));
        log_take(log, text_get(&text), text.length);
        log_end_reply(log, true);
        if (!log->splitter.has_error)
            log_set_open_ended(log, false);
    }
    log_write(log, true);
}

static void on_tail(void *context, const struct kube_reply *reply)
{
    struct collection *collection = context;
    json_auto_t *pod = reply->ok ? tree_parse(tree_entry(reply->body, "data", "pod.json")) : NULL;
    container_runs_auto runs = container_runs_of(pod);

    collection->tails.call = NULL;
    charge_end(&collection->tails.request);
    for (size_t i = 0; i < runs.count; i++)
        take_run(collection, reply->body, pod, &runs.items[i]);
    if (!reply->ok && reply->status != 404) {
        text_replace(&collection->tails.taking, NULL);
        collection->tails.retry_at = clock_steady() + AFTER_FAILURE;
    }
    collection_touch(collection);
}

static void discard(struct collection *collection, const char *uid)
{
    const struct remote_tail *tail = member_tail_with_uid(pod_listing_member(collection->pods.listing), uid);

    if (tail && collection_kube(collection))
        kube_delete(collection_kube(collection), tail->path, (struct kube_deletion){tail->uid}, NULL, NULL);
    json_object_del(collection->tails.left, uid);
}

static bool are_written(const struct collection *collection)
{
    for (const struct log *log = collection->first; log && collection->state == OPEN; log = log->next)
        if (!log->call && !log_is_written(log))
            return false;
    return true;
}

bool tails_advance(struct collection *collection)
{
    enum use use = USE_NOW;

    if (collection->tails.call || (collection->tails.taking && !are_written(collection)))
        return false;
    if (collection->tails.taking && !collection->tails.has_given_up)
        discard(collection, collection->tails.taking);
    text_replace(&collection->tails.taking, NULL);
    /* Only a listing tells whether a pod is still there. */
    bool awaits_listing = collection->state == OPEN && collection->pods.listing->uid &&
                          !collection->pods.last_pass && !collection->pods.listing->failures;
    const struct remote_tail *tail = awaits_listing ? NULL : choose(collection, &use);
    bool may_ask = collection_kube(collection) && clock_steady() >= collection->tails.retry_at;
    if (!tail || !may_ask || use != USE_NOW)
        charge_end(&collection->tails.request);
    if (!tail)
        return true;
    if (!may_ask) {
        timer_within(collection->timer, SECOND);
    } else if (use == USE_NONE && are_written(collection)) {
        discard(collection, tail->uid);
        collection_touch(collection);
    } else if (use == USE_NOW &&
               shares_keep_asking(collection->pods.listing->requests, collection_holder(collection),
                                  &collection->tails.request, collection_touch, collection)) {
        collection->tails.taking = xstrdup(tail->uid);
        collection->tails.has_given_up = false;
        collection->tails.call =
            kube_start(collection_kube(collection), &(struct kube_request){.method = "GET",
                                                                           .path = tail->path,
                                                                           .for_logs = true,
                                                                           .on_done = on_tail,
                                                                           .context = collection});
    }
    return false;
}

bool tails_are_taken(const struct collection *collection)
{
    enum use use;

    return !collection->tails.taking && !choose(collection, &use);
}

void tails_call_off(const struct collection *collection)
{
    const struct remote_job *remote =
        member_job_with_uid(pod_listing_member(collection->pods.listing), collection->pods.listing->uid);

    if (!collection->tails.are_saved || !remote || remote->deleting || !collection_kube(collection) ||
        !member_takes_orders(pod_listing_member(collection->pods.listing), remote))
        return;
    json_auto_t *patch =
        json_pack("{s:{s:s},s:{s:{s:n}}}", "metadata", "uid", remote->uid, "spec", "orders", "saveTails");
    kube_start(collection_kube(collection), &(struct kube_request){.method = "PATCH",
                                                                   .path = remote->path,
                                                                   .body = patch,
                                                                   .content_type = KUBE_MERGE_PATCH,
                                                                   .for_logs = true});
}
