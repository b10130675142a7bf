/* Carries out a plan in stages, each only if the last went well: the status, so that no decision is acted on
 * before it is stored; then everything but new pods, so that no pod lacks its Service or files; then pods. */
#include "api/names.h"
#include "base/crypto.h"
#include "base/log.h"
#include "operator/cluster.h"

enum stage { STAGE_STATE, STAGE_STATUS, STAGE_OBJECTS, STAGE_PODS, STAGE_END };

struct run {
    struct record *record;
    enum stage stage;
    int pending, round;
    char *path, *namespace;
    json_t *state_patch, *status_patch, *events;
    char *shown;
    bool acts, failed, skipped;
    struct obstacle obstacle;
};

struct step {
    struct run *run;
    const struct action *action; /* NULL for a write to the job itself */
};

void record_request_ended(struct record *record)
{
    record->requests--;
    timer_within(record->cluster->tick, 0);
}

static void advance(struct run *run);

static void note_failure(struct run *run, const struct action *action, const struct kube_reply *reply)
{
    static const char *const verbs[] = {"create", "update", "delete"};
    int kind =
        reply->status == 403 ? OBSTACLE_REFUSED
        : reply->status == 422 || (reply->status == 400 && !strstr(reply->message, "admission webhook"))
            ? OBSTACLE_INVALID
        : reply->status == 400 ? OBSTACLE_REFUSED
                               : OBSTACLE_PASSING;

    run->failed = true;
    if (!action) {
        if (reply->status != 409 && reply->status != 404)
            log_warn("cannot write %s: %s", run->path, reply->message);
        return;
    }
    if (action->verb != ACTION_CREATE)
        kind = OBSTACLE_PASSING;
    if (kind < (int)run->obstacle.kind)
        return;
    free(run->obstacle.message);
    run->obstacle =
        (struct obstacle){kind, run->round,
                          kind == OBSTACLE_INVALID   ? "Invalid"
                          : kind == OBSTACLE_REFUSED ? "AdmissionRefused"
                          : reply->status == 409     ? "NameInUse"
                                                     : "RequestFailed",
                          xasprintf("cannot %s %s %s: %.600s", verbs[action->verb],
                                    child_kinds[action->type].kind, action->name, reply->message)};
}

static void on_step(void *context, const struct kube_reply *reply)
{
    autofree struct step *step = context;
    struct run *run = step->run;
    struct record *record = run->record;
    const struct action *action = step->action;
    int type = action ? (int)action->type : CHILD_TYPES;
    bool deleted = action && action->verb == ACTION_DELETE &&
                   (reply->ok || reply->status == 404 || reply->status == 409);

    if (reply->ok)
        record->awaited[type] = max64(record->awaited[type], kube_version(reply->body));
    for (size_t i = 0; deleted && i < record->child_count; i++)
        record->children[i]->deleting |= text_equal(record->children[i]->uid, action->uid);
    /* A Secret's name holds the job's UID, so one that exists is the job's own. */
    if (type == CHILD_SECRET && (reply->ok || reply->status == 409))
        children_remember(record, CHILD_SECRET, action->name);
    else if (!reply->ok && !deleted)
        note_failure(run, action, reply);
    if (!--run->pending)
        advance(run);
}

static struct step *add_step(struct run *run, const struct action *action)
{
    struct step *step = xcalloc(1, sizeof *step);

    *step = (struct step){run, action};
    run->pending++;
    return step;
}

static void send_step(struct run *run, const struct action *action, const char *method, const char *path,
                      const json_t *body, const char *content_type)
{
    kube_start(run->record->cluster->kube, &(struct kube_request){.method = method,
                                                                  .path = path,
                                                                  .body = body,
                                                                  .content_type = content_type,
                                                                  .on_done = on_step,
                                                                  .context = add_step(run, action)});
}

static void send_action(struct run *run, const struct action *action)
{
    const struct child_kind *kind = &child_kinds[action->type];
    autofree char *path = kube_path(kind->api_version, kind->plural, run->namespace,
                                    action->verb == ACTION_CREATE ? NULL : action->name);

    if (action->verb == ACTION_DELETE) {
        kube_delete(run->record->cluster->kube, path,
                    (struct kube_deletion){.uid = action->uid, .at_once = action->at_once}, on_step,
                    add_step(run, action));
    } else if (action->verb == ACTION_UPDATE) {
        tree_set(action->object, "metadata.uid", json_string(action->uid));
        send_step(run, action, "PATCH", path, action->object, KUBE_MERGE_PATCH);
    } else if (clock_steady() < run->record->creates_paused_until) {
        run->skipped = true;
    } else {
        if (action->type == CHILD_SECRET)
            secrets_fill_keys(action->object);
        send_step(run, action, "POST", path, action->object, NULL);
    }
}

static void on_stored(struct run *run)
{
    struct record *record = run->record;
    autofree char *path = kube_path("v1", "events", run->namespace, NULL);

    text_replace(&record->shown, run->shown);
    pods_forget_gone(record);
    TREE_EACH(event, run->events)
        kube_start(record->cluster->kube,
                   &(struct kube_request){.method = "POST", .path = path, .body = event});
    if (record->plan.delete_job)
        kube_delete(record->cluster->kube, run->path, (struct kube_deletion){.uid = record->uid}, on_step,
                    add_step(run, NULL));
}

static void finish(struct run *run)
{
    struct record *record = run->record;
    struct plan *plan = &record->plan;
    bool changed = !text_equal(record->obstacle.message, run->obstacle.message);

    if (run->failed) {
        int64_t wait = clock_backoff(++record->failures, 100, 30 * SECOND);

        record->cluster->failed_reconciles++;

        if (run->obstacle.kind)
            record->creates_paused_until = clock_steady() + wait;
        timer_within(record->wake, wait);
    } else if (run->skipped) {
        timer_within(record->wake, record->creates_paused_until - clock_steady());
    } else {
        record->failures = 0;
    }
    if (run->obstacle.kind || !(run->failed || run->skipped)) {
        free(record->obstacle.message);
        record->obstacle = run->obstacle;
        if (changed)
            record_touch(record);
    }
    for (size_t i = 0; i < plan->action_count; i++) {
        json_decref(plan->actions[i].object);
        plan->actions[i].object = NULL;
    }
    record->cluster->acting -= run->acts;
    json_decref(run->state_patch);
    json_decref(run->status_patch);
    json_decref(run->events);
    free(run->path);
    free(run->namespace);
    free(run->shown);
    free(run);
    record_request_ended(record);
}

static void advance(struct run *run)
{
    const struct plan *plan = &run->record->plan;

    while (!run->pending && !run->failed && run->stage < STAGE_END) {
        enum stage stage = run->stage++;

        if (stage == STAGE_STATE && run->state_patch)
            send_step(run, NULL, "PATCH", run->path, run->state_patch, KUBE_MERGE_PATCH);
        if (stage == STAGE_STATUS && run->status_patch)
            send_step(run, NULL, "PATCH", FORMAT("%s/status", run->path), run->status_patch, KUBE_JSON_PATCH);
        if (stage == STAGE_OBJECTS)
            on_stored(run);
        for (size_t i = 0; stage >= STAGE_OBJECTS && i < plan->action_count; i++) {
            const struct action *action = &plan->actions[i];
            /* A ProvisioningRequest, like a pod, needs the objects that it names to be there first. */
            bool late = action->verb == ACTION_CREATE &&
                        (action->type == CHILD_POD || action->type == CHILD_PROVISIONING_REQUEST);

            if (late == (stage == STAGE_PODS))
                send_action(run, action);
        }
    }
    if (!run->pending)
        finish(run);
}

static void add_event(struct run *run, const json_t *object, bool warning, const char *reason,
                      const char *message)
{
    const struct record *record = run->record;
    const char *name = tree_text(object, "metadata.name");
    json_auto_t *now = tree_moment(clock_now());
    char suffix[17];

    crypto_random_text(suffix, sizeof suffix - 1);
    json_array_append_new(
        run->events,
        json_pack("{s:{s:o},s:{s:s,s:s,s:s,s:s,s:s},s:s,s:o,s:o,s:{s:s},s:O,s:O,s:i}", "metadata", "name",
                  tree_format("%.63s.%s", name, suffix), "involvedObject", "apiVersion",
                  record->kind->api_version, "kind", record->kind->name, "namespace", run->namespace, "name",
                  name, "uid", record->uid, "type", warning ? "Warning" : "Normal", "reason",
                  tree_string(reason), "message", tree_format("%.1000s", message), "source", "component",
                  "muster-operator", "firstTimestamp", now, "lastTimestamp", now, "count", 1));
}

static void add_events(struct run *run, const json_t *object, const json_t *old_status,
                       const struct status *status)
{
    static const char *const notes[] = {"GangSchedulerAbsent", "ResizeRefused", "SpecInvalid"};

    if (!old_status && run->record->warnings)
        add_event(run, object, true, "ManifestWarning", run->record->warnings);
    for (size_t i = 0; i < ARRAY_LEN(notes); i++) {
        const char *message = tree_text(tree_find(status->conditions, "type", notes[i]), "message");
        if (message &&
            !tree_is(tree_find(tree_get(old_status, "conditions"), "type", notes[i]), "message", message))
            add_event(run, object, true, notes[i], message);
    }
    if (!tree_is(old_status, "reason", status->reason))
        add_event(run, object, !text_equal(status->reason, phase_name(status->phase)), status->reason,
                  status->message);
}

void apply_plan(struct record *record, const json_t *object, const json_t *old_status,
                const struct status *status)
{
    struct run *run = xcalloc(1, sizeof *run);
    const char *namespace = tree_text(object, "metadata.namespace"),
               *version = tree_text(object, "metadata.resourceVersion");
    json_auto_t *own = status_to_json(status, record->job, record->uid);
    bool changed = !json_equal(own, old_status);

    *run = (struct run){.record = record,
                        .round = status->round,
                        .namespace = xstrdup(namespace),
                        .events = json_array(),
                        .path = kube_path(record->kind->api_version, record->source->kind->plural, namespace,
                                          tree_text(object, "metadata.name"))};
    /* Naming the version makes the write fail if we decided on a job that has changed since. */
    if (record->kind == &kind_musterjob) {
        if (changed)
            run->status_patch = json_pack("[{s:s,s:s,s:s},{s:s,s:s,s:O}]", "op", "replace", "path",
                                          "/metadata/resourceVersion", "value", version, "op", "add", "path",
                                          "/status", "value", own);
    } else {
        json_auto_t *state = json_pack("{s:s,s:O}", "uid", record->uid, "status", own);
        json_auto_t *shaped = record->kind->family->write_status(status, record->job, record->uid);
        autofree char *state_text = tree_dump(state);
        autofree char *shaped_text = tree_dump(shaped);

        run->shown = xstrdup(crypto_sha256_text(shaped_text).hex);
        if (changed)
            run->state_patch = json_pack("{s:{s:s,s:{s:s}}}", "metadata", "resourceVersion", version,
                                         "annotations", ANNOTATION_STATE, state_text);
        if (!text_equal(run->shown, record->shown))
            run->status_patch =
                json_pack("[{s:s,s:s,s:s},{s:s,s:s,s:O}]", "op", "test", "path", "/metadata/uid", "value",
                          record->uid, "op", "add", "path", "/status", "value", shaped);
    }
    add_events(run, object, old_status, status);
    for (size_t i = 0; i < record->pod_count; i++)
        record->pods[i]->judged = record->pods[i]->observed->gone;
    record->lists_discarded = status->discarded_count > 0;
    run->acts = record->plan.action_count > 0;
    record->cluster->acting += run->acts;
    record->requests++;
    advance(run);
}
