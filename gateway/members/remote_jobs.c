/* The MusterJobs in a member, and the deletion of those that no attempt has. */
#include "api/job/status.h"
#include "api/kube/names.h"
#include "gateway/members/member.h"

#define DELETE_RETRY (5 * SECOND)
/* Long enough for another operator to take the lead. */
#define OPERATOR_PATIENCE (30 * SECOND)
#define FINALIZER_COLLECTOR "foregroundDeletion"

/* An entry's moments are 0 for never. */
struct remote_entry {
    struct remote_job job; /* This comes first, so that a pointer to either is one to both. */
    char successor[JOB_ID_LENGTH + 1];
    bool listed;
    bool collected;     /* The garbage collector has been at the job. */
    json_t *claims;     /* Once it has finished, this has the names of those that its pods mount. */
    json_t *finalizers; /* These are as last seen, and NULL if there were none. */
    int64_t release_at; /* Our finalizer and the garbage collector's are to be taken off then. */
    int64_t collect_at; /* The garbage collector is to stop the pods then, if the operator has not. */
    int64_t expires_at; /* The job's TTL ends then. */
    json_t *migration;  /* See orders_migration. */
    int64_t guard_at, delete_at, migrate_at; /* Each of these requests may be sent again then. */
    UT_hash_handle hh;
};

struct seen_job seen_job_read(const json_t *object)
{
    struct seen_job seen = {object, .orders = orders_read(object)};

    status_read(&seen.status, tree_get(object, "status"), NULL);
    return seen;
}

void seen_job_clear(struct seen_job *seen)
{
    status_clear(&seen->status);
    orders_clear(&seen->orders);
}

bool member_takes_orders(const struct member *member, const struct remote_job *remote)
{
    return member->protocol == PROTOCOL && !(remote && ((const struct remote_entry *)remote)->migration);
}

const struct remote_job *member_job_named(const struct member *member, const char *namespace,
                                          const char *name)
{
    struct remote_entry *entry = NULL;

    if (member && namespace && name) {
        const char *key = FORMAT("%s/%s", namespace, name);

        HASH_FIND_STR(member->entries, key, entry);
    }
    return (const struct remote_job *)entry;
}

const struct remote_job *member_job_with_uid(const struct member *member, const char *uid)
{
    return member && member->jobs && uid ? watch_find(member->jobs, uid) : NULL;
}

int64_t member_jobs_version(const struct member *member)
{
    return member->jobs ? watch_version(member->jobs) : 0;
}

static bool is_followed(const struct member *member, const struct remote_entry *entry)
{
    return member->members->observer.follows(member->members->observer.context, member, &entry->job);
}

static void unlist(struct member *member, struct remote_entry *entry)
{
    if (entry && entry->listed)
        HASH_DEL(member->entries, entry);
    if (entry)
        entry->listed = false;
}

static struct remote_entry *add(struct member *member, const struct seen_job *seen)
{
    const json_t *object = seen->object;
    struct remote_entry *entry = xcalloc(1, sizeof *entry);
    const char *namespace = tree_text(object, "metadata.namespace"),
               *name = tree_text(object, "metadata.name");
    int64_t attempt = 0;

    *entry = (struct remote_entry){{.key = xasprintf("%s/%s", namespace, name),
                                    .uid = xstrdup(tree_text(object, "metadata.uid")),
                                    .path = kube_path(MUSTER_API_VERSION, "musterjobs", namespace, name)},
                                   .listed = true};
    bool ours = text_equal(tree_entry(object, "metadata.labels", LABEL_GATEWAY), member->members->gateway_id);
    entry->job.is_check = ours && seen->orders.check;
    if (ours && text_to_int(tree_entry(object, "metadata.labels", LABEL_ATTEMPT), &attempt))
        text_copy(entry->job.job_id, sizeof entry->job.job_id,
                  tree_entry(object, "metadata.labels", LABEL_JOB_ID));
    entry->job.attempt = (int)attempt;
    /* A new list can show an object before it shows that its namesake has gone. */
    unlist(member, (struct remote_entry *)member_job_named(member, namespace, name));
    HASH_ADD_KEYPTR(hh, member->entries, entry->job.key, strlen(entry->job.key), entry);
    return entry;
}

/* The garbage collector can take half a minute to notice a new CRD, so the operator's word ends a deletion.
 * With no operator, the collector's does, once any create that was under way has had time to land. */
static void follow_deletion(struct member *member, struct remote_entry *entry, const struct status *status)
{
    bool collecting = tree_has_text(entry->finalizers, FINALIZER_COLLECTOR),
         held = entry->job.deleting && *entry->job.job_id &&
                (collecting || tree_has_text(entry->finalizers, FINALIZER_RELEASE));

    entry->collected |= collecting;
    if (!held)
        entry->release_at = 0;
    else if (status_condition(status, CONDITION_RELEASED))
        entry->release_at = clock_steady();
    else if (entry->collected && !collecting && !entry->release_at)
        entry->release_at = clock_steady() + CREATE_DOUBT;
    if (!held || entry->collected || entry->release_at)
        entry->collect_at = 0;
    else if (!entry->collect_at)
        entry->collect_at = clock_steady() + OPERATOR_PATIENCE;
    if (entry->release_at)
        timer_within(member->sweep, entry->release_at - clock_steady());
    if (entry->collect_at)
        timer_within(member->sweep, SWEEP_DELAY);
}

static json_t *claims_of(const json_t *object)
{
    json_t *names = NULL;

    TREE_EACH(role, tree_get(object, "spec.roles"))
        TREE_EACH(volume, tree_get(role, "template.spec.volumes")) {
            json_t *name = tree_get(volume, "persistentVolumeClaim.claimName");

            if (name)
                json_array_append(names = names ? names : json_array(), name);
        }
    return names;
}

void *remote_jobs_update(void *context, void *value, json_t *object)
{
    struct member *member = context;
    seen_job_auto seen = seen_job_read(object);
    struct remote_entry *entry = value ? value : add(member, &seen);
    int64_t finished_at = seen.status.finished_at, ttl = tree_int(object, "spec.ttlSecondsAfterFinished", -1);

    entry->job.deleting = tree_get(object, "metadata.deletionTimestamp") != NULL;
    entry->expires_at = finished_at && ttl >= 0 ? finished_at + ttl * SECOND : 0;
    json_decref(entry->finalizers);
    entry->finalizers = json_incref(tree_get(object, "metadata.finalizers"));
    if (finished_at && *entry->job.job_id && !entry->claims)
        entry->claims = claims_of(object);
    json_decref(entry->migration);
    entry->migration = *entry->job.job_id ? orders_migration(object) : NULL;
    /* The patch names a version, so one that is under way has now failed. */
    entry->migrate_at = 0;
    follow_deletion(member, entry, &seen.status);
    member->members->observer.seen(member->members->observer.context, member, &entry->job, &seen, !value);
    if (entry->migration || ((*entry->job.job_id || entry->job.is_check) && !is_followed(member, entry)))
        timer_within(member->sweep, SWEEP_DELAY);
    return entry;
}

void remote_jobs_remove(void *context, void *value, json_t *last)
{
    struct member *member = context;
    struct remote_entry *entry = value;
    seen_job_auto seen = seen_job_read(last);

    member->members->observer.gone(member->members->observer.context, member, &entry->job,
                                   last ? &seen : NULL, entry->successor);
    unlist(member, entry);
    json_decref(entry->finalizers);
    json_decref(entry->claims);
    json_decref(entry->migration);
    free((char *)entry->job.key);
    free((char *)entry->job.uid);
    free((char *)entry->job.path);
    free(entry);
}

/* The patch fails if the finalizers are not as they were seen, so that it loses no other controller's. */
static json_t *replace_finalizers(const struct remote_entry *entry, bool guarded)
{
    json_t *finalizers = json_array();

    TREE_EACH(name, entry->finalizers)
        if (!text_equal(json_string_value(name), FINALIZER_COLLECTOR) &&
            !text_equal(json_string_value(name), FINALIZER_RELEASE))
            json_array_append(finalizers, name);
    if (guarded)
        json_array_append_new(finalizers, json_string(FINALIZER_RELEASE));
    return json_pack("[{s:s,s:s,s:s},{s:s,s:s,s:O?},{s:s,s:s,s:o}]", "op", "test", "path", "/metadata/uid",
                     "value", entry->job.uid, "op", "test", "path", "/metadata/finalizers", "value",
                     entry->finalizers, "op", "add", "path", "/metadata/finalizers", "value", finalizers);
}

json_t *remote_job_guard(const struct remote_job *remote)
{
    return replace_finalizers((const struct remote_entry *)remote, true);
}

/* Returns whether a request is to be sent now, and has the sweep come again for its next try. */
static bool is_due(struct member *member, int64_t *next_try)
{
    bool due = clock_steady() >= *next_try;

    if (due)
        *next_try = clock_steady() + DELETE_RETRY;
    timer_within(member->sweep, *next_try - clock_steady());
    return due;
}

static void send_guard(struct member *member, const struct remote_entry *entry, bool guarded)
{
    json_auto_t *patch = replace_finalizers(entry, guarded);

    kube_start(member->kube, &(struct kube_request){.method = "PATCH",
                                                    .path = entry->job.path,
                                                    .body = patch,
                                                    .content_type = KUBE_JSON_PATCH});
}

static void release(struct member *member, struct remote_entry *entry)
{
    const struct member_observer *observer = &member->members->observer;

    if (observer->needs(observer->context, member, &entry->job))
        entry->release_at = clock_steady() + SWEEP_DELAY;
    if (is_due(member, &entry->release_at))
        send_guard(member, entry, false);
}

static void send_deletion(struct member *member, struct remote_entry *entry, bool foreground)
{
    if (is_due(member, &entry->delete_at))
        kube_delete(member->kube, entry->job.path,
                    (struct kube_deletion){.uid = entry->job.uid, .foreground = foreground}, NULL, NULL);
}

/* Hands a deletion that the operator has not finished to the garbage collector. */
static void collect(struct member *member, struct remote_entry *entry)
{
    int64_t due = entry->collect_at;

    if (watch_state(member->reports) == WATCH_CURRENT)
        due = member->heartbeat ? min64(due, member->heard_until) : 0;
    if (clock_steady() >= due)
        send_deletion(member, entry, true);
    else
        timer_within(member->sweep, due - clock_steady());
}

static void discard(struct member *member, struct remote_entry *entry)
{
    const struct member_observer *observer = &member->members->observer;

    entry->job.fate = FATE_DISCARDED;
    if (entry->job.deleting)
        return;
    enum log_safety logs = observer->secure_logs(observer->context, &entry->job);
    if (logs == LOGS_AWAITED)
        timer_within(member->sweep, SWEEP_DELAY);
    else if (logs == LOGS_STORED || tree_has_text(entry->finalizers, FINALIZER_RELEASE))
        /* A check has no pod to wait for. */
        send_deletion(member, entry, logs == LOGS_STORED && !entry->job.is_check);
    else if (is_due(member, &entry->guard_at))
        send_guard(member, entry, true);
}

/* A CRD that lacks the orders would drop them, and the annotations would be gone too. Strictness prevents
 * that. */
static void migrate(struct member *member, const struct remote_entry *entry)
{
    autofree char *path = xasprintf("%s?fieldValidation=Strict", entry->job.path);

    kube_start(member->kube, &(struct kube_request){.method = "PATCH",
                                                    .path = path,
                                                    .body = entry->migration,
                                                    .content_type = KUBE_MERGE_PATCH});
}

void remote_jobs_sweep(void *context)
{
    struct member *member = context;
    struct remote_entry *entry, *next;
    int64_t now = clock_now();

    if (!member_is_current(member))
        return;
    HASH_ITER(hh, member->entries, entry, next) {
        if (entry->release_at)
            release(member, entry);
        if (entry->collect_at)
            collect(member, entry);
        if (entry->job.is_check && !is_followed(member, entry))
            discard(member, entry);
        if (!*entry->job.job_id || entry->job.deleting)
            continue;
        if (entry->migration && member->protocol == PROTOCOL && is_due(member, &entry->migrate_at))
            migrate(member, entry);
        if (entry->job.fate == FATE_UNJUDGED && !is_followed(member, entry)) {
            entry->job.fate = FATE_ASKING;
            member->members->observer.judge(member->members->observer.context, member, &entry->job);
        }
        bool expires = entry->job.fate == FATE_KEPT && entry->expires_at;
        if (entry->job.fate == FATE_DISCARDED || (expires && entry->expires_at <= now))
            discard(member, entry);
        else if (expires)
            timer_within(member->sweep, entry->expires_at - now);
    }
}

void member_set_fate(struct member *member, const struct remote_job *remote, enum fate fate, int64_t delay)
{
    ((struct remote_entry *)remote)->job.fate = fate;
    timer_within(member->sweep, delay);
}

void member_sweep_soon(struct member *member)
{
    timer_within(member->sweep, SWEEP_DELAY);
}

void member_await_name(struct member *member, const struct remote_job *remote, const char *successor)
{
    struct remote_entry *entry = (struct remote_entry *)remote;

    text_copy(entry->successor, sizeof entry->successor, successor);
    if (remote->fate == FATE_KEPT)
        discard(member, entry);
    timer_within(member->sweep, 0);
}

void member_discard_users_of_claim(struct member *member, const char *namespace, const char *name)
{
    const char *prefix = FORMAT("%s/", namespace);

    for (struct remote_entry *entry = member ? member->entries : NULL; entry; entry = entry->hh.next)
        if (entry->job.fate == FATE_KEPT && tree_has_text(entry->claims, name) &&
            text_starts(entry->job.key, prefix))
            member_set_fate(member, &entry->job, FATE_DISCARDED, 0);
}

void members_discard_job(struct members *members, const char *cluster, const char *namespace,
                         const char *name, const char *id)
{
    struct member *member = members_find(members, cluster);
    const struct remote_job *remote = member_job_named(member, namespace, name);

    if (remote && text_equal(remote->job_id, id))
        discard(member, (struct remote_entry *)remote);
    for (member = members->all; member; member = member->hh.next)
        remote_claims_review_now(member, id);
}

bool remote_jobs_are_judged(const struct member *member)
{
    for (const struct remote_entry *entry = member->entries; entry; entry = entry->hh.next)
        if (*entry->job.job_id && !entry->job.deleting && entry->job.fate <= FATE_ASKING &&
            !is_followed(member, entry))
            return false;
    return true;
}

int member_count_kept_jobs(const struct member *member)
{
    int count = 0;

    for (const struct remote_entry *entry = member->entries; entry; entry = entry->hh.next)
        count += *entry->job.job_id && !entry->job.deleting && entry->job.fate == FATE_KEPT;
    return count;
}
