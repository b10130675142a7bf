/* Code that is too large for ConfigMaps is sent to each pod through its cluster's API server, a part at a
 * time, as the input of `muster unpack` in the init container that waits for it. A push that fails is asked
 * for again. */
#include "api/render/code.h"
#include "base/http/channels.h"
#include "base/json/arena.h"
#include "base/telemetry/log.h"
#include "gateway/companions/state.h"

#include <uthash.h>

#define STALL MINUTE
/* The pod's status shows only later that it waits no longer. */
#define REMEMBERED (10 * SECOND)
enum { MESSAGE = 32 << 10 };

struct push {
    struct companions *companions;
    struct arena arena;
    const char *uid, *cluster, *namespace, *path, *digest;
    struct charge slot;
    struct part_row *parts;
    size_t part_count, parts_sent;
    bool reading; /* The store or a blob is being read. */
    struct kube_call *call;
    struct channels *channels;
    struct timer *timer;
    UT_hash_handle hh;
};

static void end(struct push *push, const char *failure)
{
    if (failure)
        log_warn("cannot send code to %s in %s: %s", push->path, push->cluster, failure);
    if (push->call)
        kube_cancel(push->call);
    push->call = NULL;
    charge_end(&push->slot);
    timer_set(push->timer, REMEMBERED);
}

static void on_timer(void *context)
{
    struct push *push = context;

    if (push->reading) {
        timer_set(push->timer, STALL);
    } else if (push->slot.is_held) {
        end(push, "it takes no more");
    } else {
        HASH_DEL(push->companions->pushes, push);
        channels_destroy(push->channels);
        timer_free(push->timer);
        arena_clear(&push->arena);
        free(push);
    }
}

static void on_part(void *context, const struct blob_result *result)
{
    struct push *push = context;

    push->reading = false;
    if (result->absent)
        store_lose_part(push->companions->uses.store, push->namespace, &push->parts[push->parts_sent]);
    if (result->failure && push->call)
        end(push, result->failure);
    for (size_t at = 0; push->call && at < result->length; at += MESSAGE)
        channels_write(push->channels, CHANNEL_INPUT, result->bytes + at,
                       (size_t)min64(MESSAGE, (int64_t)(result->length - at)));
    push->parts_sent++;
}

static void send_next(void *context)
{
    struct push *push = context;

    if (push->reading || push->parts_sent == push->part_count)
        return;
    push->reading = true;
    timer_set(push->timer, STALL);
    blobs_get(push->companions->uses.blobs, push->parts[push->parts_sent].key, false, on_part, push);
}

static void transmit(void *push, const char *bytes, size_t length)
{
    kube_send(((struct push *)push)->call, bytes, length);
}

/* The waiting container says in its own log how it went. */
static void receive(void *push, int channel, const char *bytes, size_t length)
{
}

static void on_upgraded(void *context, const char *head)
{
    static const struct channel_handlers handlers = {transmit, receive};
    struct push *push = context;

    push->channels = channels_create(&handlers, push);
    send_next(push);
}

static bool on_data(void *push, const char *bytes, size_t length)
{
    return channels_feed(((struct push *)push)->channels, bytes, length);
}

static void on_closed(void *context, const struct kube_reply *reply)
{
    struct push *push = context;

    push->call = NULL;
    end(push, push->parts_sent == push->part_count ? NULL : reply->message);
}

static void on_archive(void *context, const struct store_result *result)
{
    struct push *push = context;
    const struct member *member = members_find(push->companions->uses.members, push->cluster);
    bool whole = result->count > 0;
    int64_t size = 0;

    push->reading = false;
    push->part_count = result->count;
    push->parts = arena_alloc(&push->arena, (result->count + 1) * sizeof *push->parts);
    for (size_t i = 0; i < result->count; i++) {
        push->parts[i] = (struct part_row){arena_text(&push->arena, result->parts[i].digest),
                                           .key = arena_text(&push->arena, result->parts[i].key)};
        whole &= result->parts[i].key != NULL;
        size += result->parts[i].size;
    }
    if (!push->slot.is_held)
        return;
    if (!whole || !member || !member_kube(member)) {
        end(push, text_or(result->failure, "its code or its cluster is gone"));
        return;
    }
    autofree char *upgrade = channels_upgrade(CHANNELS_V4);
    autofree char *path =
        xasprintf("%s/exec?container=" CODE_CONTAINER
                  "&stdin=true&stderr=true&command=muster&command=unpack&command=" CODE_FOLDER
                  "&command=--bytes%%3D%lld",
                  push->path, (long long)size);
    push->call = kube_start(member_kube(member), &(struct kube_request){.method = "GET",
                                                                        .path = path,
                                                                        .accept = "*/*",
                                                                        .timeout = -1,
                                                                        .for_logs = true,
                                                                        .on_data = on_data,
                                                                        .upgrade = upgrade,
                                                                        .on_upgraded = on_upgraded,
                                                                        .on_drained = send_next,
                                                                        .on_done = on_closed,
                                                                        .context = push});
}

static void start(void *context)
{
    struct push *push = context;

    push->reading = true;
    timer_set(push->timer, STALL);
    store_find_archive(push->companions->uses.store, push->namespace, push->digest, on_archive, push);
}

static void give_way(void *push)
{
    end(push, "another namespace needs the slot");
}

/* A remote job whose pods may come to wait for their code. */
struct code_follower {
    struct companions *companions;
    struct pod_follower pods;
    char *uid;
    UT_hash_handle hh;
};

static void on_pod(void *context, const json_t *pod, const struct container_runs *runs)
{
    const struct code_follower *follower = context;
    struct companions *companions = follower->companions;
    const char *cluster = follower->pods.listing->cluster, *namespace = follower->pods.listing->namespace,
               *digest = code_awaited_by(pod);
    const char *uid = text_or(tree_text(pod, "metadata.uid"), "");
    autofree char *path = kube_path("v1", "pods", namespace, tree_text(pod, "metadata.name"));
    struct push *push;

    HASH_FIND_STR(companions->pushes, uid, push);
    if (push || !digest)
        return;
    push = xcalloc(1, sizeof *push);
    push->companions = companions;
    push->uid = arena_text(&push->arena, uid);
    push->cluster = arena_text(&push->arena, cluster);
    push->namespace = arena_text(&push->arena, namespace);
    push->path = arena_text(&push->arena, path);
    push->digest = arena_text(&push->arena, digest);
    push->timer = timer_new(companions->uses.loop, on_timer, push);
    HASH_ADD_KEYPTR(hh, companions->pushes, push->uid, strlen(uid), push);
    push->slot = (struct charge){.start = start, .give_way = give_way, .context = push};
    if (shares_ask(companions->push_slots, (struct share_holder){namespace, cluster}, 1, &push->slot))
        start(push);
}

static bool may_await_code(const struct seen_job *seen)
{
    TREE_EACH(role, seen && seen->status.pods_bound && !seen->status.finished_at
                        ? tree_get(seen->object, "spec.roles")
                        : NULL)
        if (code_to_await(tree_get(role, "template")))
            return true;
    return false;
}

void code_notice_job(struct companions *companions, const struct member *member,
                     const struct remote_job *remote, const struct seen_job *seen)
{
    bool awaits = *remote->job_id && may_await_code(seen);
    struct code_follower *follower;

    HASH_FIND_STR(companions->code_followers, remote->uid, follower);
    if (awaits && !follower) {
        follower = xcalloc(1, sizeof *follower);
        *follower = (struct code_follower){.companions = companions,
                                           .pods = {.on_pod = on_pod, .context = follower},
                                           .uid = xstrdup(remote->uid)};
        HASH_ADD_KEYPTR(hh, companions->code_followers, follower->uid, strlen(follower->uid), follower);
        pods_follow(companions->uses.pods, member, remote->job_id, remote->attempt, &follower->pods);
    }
    if (awaits) {
        pod_listing_notice(follower->pods.listing, remote, seen);
        pod_listing_hurry(follower->pods.listing);
    } else if (follower) {
        HASH_DEL(companions->code_followers, follower);
        pods_unfollow(&follower->pods);
        free(follower->uid);
        free(follower);
    }
}
