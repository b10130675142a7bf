/* The MusterJobs in a member. A finished job's stays, for its logs, until its TTL, its deletion or the next
 * job of its name. Nothing is deleted that the store does not know to have ended. */
#include "api/names.h"
#include "api/status.h"

#include "gateway/dispatch/attempt.h"

#define SWEEP_DELAY (SECOND / 10)
/* Long enough for another operator to take the lead. */
#define OPERATOR_PATIENCE (30 * SECOND)

struct copy *copy_find(const struct member *member, const char *namespace, const char *name)
{
    const char *key = FORMAT("%s/%s", namespace, name);
    struct copy *copy;

    HASH_FIND_STR(member->copies, key, copy);
    return copy;
}

static struct attempt *attempt_of(const struct member *member, const struct copy *copy)
{
    const struct intent *intent = intent_find(member->gateway, copy->job_id);
    struct attempt *attempt = intent ? intent->attempt : NULL;

    return attempt && attempt->member == member && attempt->number == copy->attempt &&
                   (!attempt->uid || text_equal(attempt->uid, copy->uid))
               ? attempt
               : NULL;
}

static void unlist(struct member *member, struct copy *copy)
{
    if (copy && copy->listed)
        HASH_DEL(member->copies, copy);
    if (copy)
        copy->listed = false;
}

static struct copy *add(struct member *member, const json_t *object)
{
    struct copy *copy = xcalloc(1, sizeof *copy);
    const char *namespace = tree_text(object, "metadata.namespace"),
               *name = tree_text(object, "metadata.name");
    int64_t attempt = 0;

    *copy = (struct copy){.key = xasprintf("%s/%s", namespace, name),
                          .uid = xstrdup(tree_text(object, "metadata.uid")),
                          .path = kube_path(MUSTER_API_VERSION, "musterjobs", namespace, name),
                          .listed = true};
    if (text_equal(tree_entry(object, "metadata.labels", LABEL_GATEWAY), member->gateway->id) &&
        text_to_int(tree_entry(object, "metadata.labels", LABEL_ATTEMPT), &attempt))
        text_copy(copy->job_id, sizeof copy->job_id, tree_entry(object, "metadata.labels", LABEL_JOB_ID));
    copy->attempt = (int)attempt;
    /* A new list can show an object before it shows that its namesake has gone. */
    unlist(member, copy_find(member, namespace, name));
    HASH_ADD_KEYPTR(hh, member->copies, copy->key, strlen(copy->key), copy);
    return copy;
}

/* The garbage collector can take half a minute to notice a new CRD, so the operator's word ends a deletion.
 * With no operator, the collector's does, once any create that was under way has had time to land. */
static void follow_deletion(struct member *member, struct copy *copy, const json_t *object)
{
    bool collecting = false;

    json_decref(copy->finalizers);
    copy->finalizers = json_array();
    TREE_EACH(name, tree_get(object, "metadata.finalizers"))
        if (text_equal(json_string_value(name), "foregroundDeletion"))
            collecting = true;
        else if (!text_equal(json_string_value(name), FINALIZER_RELEASE))
            json_array_append(copy->finalizers, name);
    bool held = copy->deleting && *copy->job_id &&
                json_array_size(copy->finalizers) != json_array_size(tree_get(object, "metadata.finalizers"));
    copy->collected |= collecting;
    if (!held)
        copy->release_at = 0;
    else if (tree_find(tree_get(object, "status.conditions"), "type", CONDITION_RELEASED))
        copy->release_at = clock_steady();
    else if (copy->collected && !collecting && !copy->release_at)
        copy->release_at = clock_steady() + CREATE_DOUBT;
    if (!held || copy->collected || copy->release_at)
        copy->collect_at = 0;
    else if (!copy->collect_at)
        copy->collect_at = clock_steady() + OPERATOR_PATIENCE;
    if (copy->release_at)
        timer_within(member->sweep, copy->release_at - clock_steady());
    if (copy->collect_at)
        timer_within(member->sweep, SWEEP_DELAY);
}

static void delete_in_foreground(struct member *member, struct copy *copy)
{
    if (clock_steady() >= copy->retry_at) {
        copy->retry_at = clock_steady() + DELETE_RETRY;
        kube_delete(member->kube, copy->path, (struct kube_deletion){.uid = copy->uid, .foreground = true},
                    NULL, NULL);
    }
    timer_within(member->sweep, copy->retry_at - clock_steady());
}

/* Hands a deletion that the operator has not finished to the garbage collector. */
static void collect(struct member *member, struct copy *copy)
{
    int64_t due = copy->collect_at;

    if (watch_state(member->reports) == WATCH_CURRENT)
        due = member->heartbeat ? min64(due, member->heard_until) : 0;
    if (clock_steady() >= due)
        delete_in_foreground(member, copy);
    else
        timer_within(member->sweep, due - clock_steady());
}

static void release(struct member *member, struct copy *copy)
{
    json_auto_t *patch =
        json_pack("{s:{s:s,s:O}}", "metadata", "uid", copy->uid, "finalizers", copy->finalizers);

    if (clock_steady() >= copy->release_at) {
        copy->release_at = clock_steady() + DELETE_RETRY;
        kube_start(member->kube, &(struct kube_request){.method = "PATCH",
                                                        .path = copy->path,
                                                        .body = patch,
                                                        .content_type = KUBE_MERGE_PATCH});
    }
    timer_within(member->sweep, copy->release_at - clock_steady());
}

void *copies_update(void *context, void *value, json_t *object)
{
    struct member *member = context;
    struct copy *copy = value ? value : add(member, object);
    struct attempt *attempt = attempt_of(member, copy);
    int64_t finished_at = tree_time(object, "status.completionTime"),
            ttl = tree_int(object, "spec.ttlSecondsAfterFinished", -1);

    copy->deleting = tree_get(object, "metadata.deletionTimestamp") != NULL;
    copy->expires_at = finished_at && ttl >= 0 ? finished_at + ttl * SECOND : 0;
    follow_deletion(member, copy, object);
    if (!value && !attempt)
        recovery_notice(member->gateway, copy);
    if (attempt)
        attempt_observe(attempt, object);
    else if (*copy->job_id)
        timer_within(member->sweep, SWEEP_DELAY);
    return copy;
}

void copies_remove(void *context, void *value, json_t *last)
{
    struct member *member = context;
    struct copy *copy = value;
    struct attempt *attempt = attempt_of(member, copy);
    const struct intent *successor = intent_find(member->gateway, copy->successor);

    if (attempt && last)
        attempt_observe(attempt, last);
    if (attempt)
        attempt_touch(attempt);
    if (successor && successor->attempt)
        attempt_touch(successor->attempt);
    unlist(member, copy);
    json_decref(copy->finalizers);
    free(copy->key);
    free(copy->uid);
    free(copy->path);
    free(copy);
}

void copy_discard(struct member *member, struct copy *copy)
{
    copy->fate = COPY_DISCARDED;
    if (!copy->deleting)
        delete_in_foreground(member, copy);
}

/* By name and UID, since the member or the copy may be gone when the answer comes. */
struct question {
    struct gateway *gateway;
    char *cluster, *uid;
};

static void on_outcome(void *context, json_t *attempt, const char *failure)
{
    struct question *question = context;
    struct member *member = member_find(question->gateway, question->cluster);
    struct copy *copy = member && member->jobs ? watch_find(member->jobs, question->uid) : NULL;
    bool finished = tree_is(attempt, "outcome", "Succeeded") || tree_is(attempt, "outcome", "Failed");

    if (copy && copy->fate == COPY_ASKING && !failure && !tree_get(attempt, "outcome") &&
        !attempt_of(member, copy)) {
        recovery_adopt(member, copy);
    } else if (copy && copy->fate == COPY_ASKING) {
        copy->fate = !tree_get(attempt, "outcome") ? COPY_UNJUDGED : finished ? COPY_KEPT : COPY_DISCARDED;
        timer_within(member->sweep, failure ? DELETE_RETRY : 0);
    }
    free(question->cluster);
    free(question->uid);
    free(question);
}

void copies_sweep(void *context)
{
    struct member *member = context;
    struct copy *copy, *next;
    int64_t now = clock_now();

    if (!member_is_current(member))
        return;
    HASH_ITER(hh, member->copies, copy, next) {
        if (copy->release_at)
            release(member, copy);
        if (copy->collect_at)
            collect(member, copy);
        if (!*copy->job_id || copy->deleting)
            continue;
        if (copy->fate == COPY_UNJUDGED && !attempt_of(member, copy)) {
            struct question *question = xcalloc(1, sizeof *question);

            *question =
                (struct question){member->gateway, xstrdup(member->candidate->name), xstrdup(copy->uid)};
            copy->fate = COPY_ASKING;
            store_find_attempt(member->gateway->store, copy->job_id, copy->attempt, on_outcome, question);
        }
        bool expires = copy->fate == COPY_KEPT && copy->expires_at;
        if (copy->fate == COPY_DISCARDED || (expires && copy->expires_at <= now))
            copy_discard(member, copy);
        else if (expires)
            timer_within(member->sweep, copy->expires_at - now);
    }
}

void copies_job_deleted(struct gateway *gateway, const json_t *job)
{
    struct member *member = member_find(gateway, tree_text(job, "cluster"));
    struct copy *copy =
        member ? copy_find(member, tree_text(job, "namespace"), tree_text(job, "name")) : NULL;

    if (copy && tree_is(job, "id", copy->job_id))
        copy_discard(member, copy);
}

bool copies_are_judged(const struct member *member)
{
    for (const struct copy *copy = member->copies; copy; copy = copy->hh.next)
        if (*copy->job_id && !copy->deleting && copy->fate <= COPY_ASKING && !attempt_of(member, copy))
            return false;
    return true;
}
