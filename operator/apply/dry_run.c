#include "operator/apply/dry_run.h"

#include "api/kube/messages.h"
#include "base/crypto/crypto.h"
#include "clusters/capacity/model/pod_changes.h"

/* A policy engine changes its mind with no sign that a watch could show, so its answer is shared only
 * briefly. */
#define SHARED_FOR SECOND
#define SHARED_WITHOUT_WEBHOOKS_FOR (10 * SECOND)
/* A job that waits for room asks again after this. */
#define BELIEVED_FOR MINUTE
/* Jobs start in their order, but one slow webhook holds up others' jobs no longer than this. */
#define ORDER_KEPT_FOR SECOND

struct dry_run {
    struct cache *cache;
    struct digest key;
    json_t *sent;    /* This is NULL once the answer has come. */
    json_t *changes; /* This is NULL if the answer told nothing, as when a quota is full. */
    int64_t sent_at, answered_at;
    UT_hash_handle hh;
};

struct render dry_run_render(const struct record *record, const json_t *object, const int *sizes)
{
    struct render render = render_preview(record->parsed.job, sizes);

    render.owner = (struct owner){record->observed.kind->api_version, record->observed.kind->name,
                                  tree_text(object, "metadata.name"), record->uid};
    render.images = record->cache->config->settings.images;
    return render;
}

json_t *dry_run_pod(const struct render *render, int role, const struct pod_place *place)
{
    json_t *pod = render_pod(render, role, 0, place);

    if (!tree_get(render->job->roles[role].template, "spec.serviceAccountName"))
        json_object_del(tree_get(pod, "spec"), "serviceAccountName");
    return pod;
}

static void on_answer(void *context, const struct kube_reply *reply)
{
    struct dry_run *run = context;

    if (reply->ok)
        run->changes = pod_changes_find(&run->cache->snapshot, run->sent, reply->body);
    else if (reply->status / 100 == 4 && message_is_of_webhook(reply->message))
        run->changes = json_pack("{s:s}", "unproven", "refused");
    json_decref(run->sent);
    run->sent = NULL;
    run->answered_at = clock_steady();
    cache_wake(run->cache);
}

static void forget(struct dry_run *run)
{
    HASH_DEL(run->cache->dry_runs, run);
    json_decref(run->changes);
    free(run);
}

/* The pod has a name of its own, since the last round's may still be there. */
static struct dry_run *start(struct record *record, const json_t *object, int role, struct digest key)
{
    struct cache *cache = record->cache;
    struct dry_run *run = xcalloc(1, sizeof *run);
    autofree int *sizes = job_sizes(record->parsed.job);
    autofree char *path = kube_path("v1", "pods", record->parsed.job->namespace, NULL);

    sizes[role] = max_int(sizes[role], 1);
    struct render render = dry_run_render(record, object, sizes);
    *run =
        (struct dry_run){.cache = cache,
                         .key = key,
                         .sent = dry_run_pod(&render, role, &(struct pod_place){DRY_RUN_NODE, .pin = true}),
                         .sent_at = clock_steady()};
    tree_set(run->sent, "metadata.name", tree_format("%s.dry-run", tree_text(run->sent, "metadata.name")));
    HASH_ADD_STR(cache->dry_runs, key.hex, run);
    kube_start(cache->kube, &(struct kube_request){.method = "POST",
                                                   .path = FORMAT("%s?dryRun=All", path),
                                                   .body = run->sent,
                                                   .on_done = on_answer,
                                                   .context = run});
    return run;
}

static const struct dry_run *ask(struct record *record, const json_t *object, int role)
{
    struct cache *cache = record->cache;
    const struct job *job = record->parsed.job;
    json_auto_t *subject = json_pack("[s,s,s,O,O*]", job->namespace, job->origin->name,
                                     job->roles[role].title, job->roles[role].template, job->profiles);
    autofree char *text = tree_dump(subject);
    struct digest key = crypto_sha256_text(text);
    int64_t oldest = record->in_flight.dry_run.asked_at -
                     (cache->webhooks.are_absent ? SHARED_WITHOUT_WEBHOOKS_FOR : SHARED_FOR);
    struct dry_run *run;

    HASH_FIND_STR(cache->dry_runs, key.hex, run);
    if (run &&
        (run->sent || (run->answered_at >= (run->changes ? oldest : record->in_flight.dry_run.asked_at) &&
                       run->sent_at >= cache->webhooks.changed_at)))
        return run;
    if (run)
        forget(run);
    return start(record, object, role, key);
}

static bool is_current(const struct record *record, const struct status *status, int64_t now)
{
    const struct dry_run_state *own = &record->in_flight.dry_run;

    return own->learnt_at && own->learnt_at > now - BELIEVED_FOR &&
           own->learnt_at >= record->cache->webhooks.changed_at && own->round == status->round &&
           own->generation == record->parsed.generation;
}

/* The API server would refuse even a dry run for a full quota or a missing account. */
static bool may_be_admitted(const struct record *record, const struct admitted_pod *pods, int role)
{
    struct gang alone = record->parsed.gang;

    alone.roles += role;
    alone.role_count = 1;
    alone.objects = (struct resources){0};
    return admission_allows(&record->cache->snapshot, &alone, pods + role, &(int){1}, NULL);
}

/* Returns false if an answer has yet to come. */
static bool take_answers(struct record *record, const json_t *object, const struct status *status,
                         int64_t now)
{
    struct dry_run_state *own = &record->in_flight.dry_run;
    const struct job *job = record->parsed.job;
    struct admitted_pod *pods = admission_pods(&record->cache->snapshot, &record->parsed.gang);
    bool answered = true, known = true;

    own->asked_at = own->asked_at ? own->asked_at : now;
    JOB_EACH_ENTRY(role, job) {
        const struct dry_run *run = may_be_admitted(record, pods, role) ? ask(record, object, role) : NULL;

        answered &= !run || !run->sent;
        known &= run && run->changes;
        if (run && run->changes)
            json_object_set(own->changes = own->changes ? own->changes : json_object(),
                            job->roles[role].title, run->changes);
    }
    admission_pods_free(pods, job->role_count);
    if (answered)
        *own = (struct dry_run_state){.changes = own->changes,
                                      .learnt_at = known ? now : 0,
                                      .generation = record->parsed.generation,
                                      .round = status->round};
    return answered;
}

bool dry_run_learn(struct record *record, const json_t *object, struct status *status)
{
    const struct dry_run_state *own = &record->in_flight.dry_run;
    struct cache *cache = record->cache;
    int64_t now = clock_steady();

    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): forget unlinks the run from its table */
    while (cache->dry_runs && !cache->dry_runs->sent && cache->dry_runs->answered_at < now - BELIEVED_FOR)
        forget(cache->dry_runs);
    if (!is_current(record, status, now) && !take_answers(record, object, status, now)) {
        if (now < own->asked_at + ORDER_KEPT_FOR) {
            cache->dry_run_awaited = true;
            timer_within(cache->tick, own->asked_at + ORDER_KEPT_FOR - now);
        }
        return false;
    }
    for (int i = 0; i < status->role_count; i++) {
        json_t *changes = json_object_get(own->changes, record->parsed.job->roles[i].title);

        if (!changes)
            continue;
        json_decref(status->roles[i].pod_changes);
        status->roles[i].pod_changes = json_incref(changes);
    }
    return !cache->dry_run_awaited || record->observed.holds_room;
}

void dry_run_end_turn(struct record *record, const struct status *status)
{
    struct dry_run_state *own = &record->in_flight.dry_run;

    /* The changes may be all that keeps the job waiting, and no watch shows their end. */
    TREE_EACH_FIELD(role, status->phase == PHASE_QUEUED ? own->changes : NULL)
        if (json_object_size(role.value))
            timer_within(record->wake, BELIEVED_FOR + SECOND);
    if (status->phase < PHASE_RUNNING)
        return;
    json_decref(own->changes);
    *own = (struct dry_run_state){0};
}
