/* Takes in what an operator has saved of pods that the gateway could not read to their end. A tail waits
 * while its pod's kubelet can still give more or the blob store takes nothing, and is deleted only once its
 * lines are stored. */
#include "api/kube/names.h"
#include "base/compress.h"
#include "base/crypto/crypto.h"
#include "gateway/logs/collection.h"

#define AFTER_FAILURE (5 * SECOND)

enum use { USE_LATER, USE_NOW, USE_NONE };

/* What is to become of the tails of each pod that has logs, by its UID. */
static json_t *survey(const struct collection *collection)
{
    json_t *uses = json_object();

    for (const struct log *log = collection->first; log; log = log->next) {
        const json_t *so_far = json_object_get(uses, log->row.pod_uid);
        bool is_read = log_is_live(log) && (log->call || !log->failures);
        enum use use = is_read || (log->row.unkept && log_is_present(log))           ? USE_LATER
                       : log->row.complete && !log->row.lossy && log_is_present(log) ? USE_NONE
                                                                                     : USE_NOW;

        json_object_set_new(uses, log->row.pod_uid,
                            json_integer(so_far ? min64(json_integer_value(so_far), use) : use));
    }
    return uses;
}

static const struct member *member_of(const struct collection *collection)
{
    return members_find(collection->logs->uses.members, collection->load->name);
}

/* The oldest that need not wait, or NULL. */
static const struct remote_tail *choose(const struct collection *collection, enum use *chosen_use)
{
    const struct remote_tail *chosen = NULL;
    json_auto_t *uses = json_object_size(collection->tails) ? survey(collection) : NULL;

    TREE_EACH_FIELD(each, collection->tails) {
        const struct remote_tail *tail = member_tail_with_uid(member_of(collection), each.key);
        const json_t *known = tail ? json_object_get(uses, tail->pod_uid) : NULL;
        enum use use = collection->state == CLOSED ? USE_NONE
                       : known                     ? (enum use)json_integer_value(known)
                                                   : USE_NOW;

        if (use == USE_NOW && blobs_failure(collection->logs->uses.blobs))
            use = USE_LATER;
        if (!tail) {
            json_object_del(collection->tails, each.key);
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

    collection->tail_call = NULL;
    charge_end(&collection->tail_request);
    for (size_t i = 0; i < runs.count; i++)
        take_run(collection, reply->body, pod, &runs.items[i]);
    if (!reply->ok && reply->status != 404) {
        text_replace(&collection->tail, NULL);
        collection->tails_at = clock_steady() + AFTER_FAILURE;
    }
    collection_touch(collection);
}

static void discard(struct collection *collection, const char *uid)
{
    const struct remote_tail *tail = member_tail_with_uid(member_of(collection), uid);

    if (tail && collection_kube(collection))
        kube_delete(collection_kube(collection), tail->path, (struct kube_deletion){tail->uid}, NULL, NULL);
    json_object_del(collection->tails, uid);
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

    if (collection->tail_call || (collection->tail && !are_written(collection)))
        return false;
    if (collection->tail && !collection->has_given_up)
        discard(collection, collection->tail);
    text_replace(&collection->tail, NULL);
    /* Only a listing tells whether a pod is still there. */
    bool awaits_listing =
        collection->state == OPEN && collection->uid && !collection->listed && !collection->failures;
    const struct remote_tail *tail = awaits_listing ? NULL : choose(collection, &use);
    bool may_ask = collection_kube(collection) && clock_steady() >= collection->tails_at;
    if (!tail || !may_ask || use != USE_NOW)
        charge_end(&collection->tail_request);
    if (!tail)
        return true;
    if (!may_ask) {
        timer_within(collection->timer, SECOND);
    } else if (use == USE_NONE && are_written(collection)) {
        discard(collection, tail->uid);
        collection_touch(collection);
    } else if (use == USE_NOW &&
               collection_holds(collection, collection->load->requests, &collection->tail_request)) {
        collection->tail = xstrdup(tail->uid);
        collection->has_given_up = false;
        collection->tail_call =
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

    return !collection->tail && !choose(collection, &use);
}

void tails_call_off(const struct collection *collection)
{
    const struct remote_job *remote = member_job_with_uid(member_of(collection), collection->uid);

    if (!collection->asks_for_tails || !remote || remote->deleting || !collection_kube(collection))
        return;
    json_auto_t *patch =
        json_pack("{s:{s:s,s:{s:n}}}", "metadata", "uid", remote->uid, "annotations", ANNOTATION_KEEP_LOGS);
    kube_start(collection_kube(collection), &(struct kube_request){.method = "PATCH",
                                                                   .path = remote->path,
                                                                   .body = patch,
                                                                   .content_type = KUBE_MERGE_PATCH,
                                                                   .for_logs = true});
}
