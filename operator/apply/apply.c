#include "operator/apply/apply.h"

#include "api/job/incidents.h"
#include "api/kube/messages.h"
#include "api/kube/names.h"
#include "base/crypto/crypto.h"
#include "base/telemetry/log.h"
#include "operator/apply/secrets.h"
#include "operator/apply/tails.h"
#include "operator/cache/children.h"
#include "operator/cache/pods.h"

enum stage { STAGE_STATE, STAGE_STATUS, STAGE_OBJECTS, STAGE_PODS, STAGE_END };

struct execution {
    struct record *record;
    enum stage stage;
    int pending, round;
    int saving; /* This many tails are being saved, which comes before any deletion. */
    char *path, *namespace;
    json_t *state_patch, *status_patch, *events;
    char *shown;
    bool acts, failed, skipped;
    struct obstacle obstacle;
};

struct execution_step {
    struct execution *execution;
    const struct child_action *action; /* This is NULL for a write to the job itself. */
};

static void advance(struct execution *execution);

/* Returns an obstacle with no message yet. */
static struct obstacle classify(const struct child_action *action, const struct kube_reply *reply)
{
    bool creates = action->verb == ACTION_CREATE;

    if (creates && (reply->status == 403 || (reply->status == 400 && message_is_of_webhook(reply->message))))
        return (struct obstacle){.kind =
                                     message_is_of_quota(reply->message) ? OBSTACLE_QUOTA : OBSTACLE_REFUSED,
                                 .reason = "AdmissionRefused"};
    if (creates && (reply->status == 422 || reply->status == 400))
        return (struct obstacle){.kind = OBSTACLE_INVALID, .reason = "Invalid"};
    return (struct obstacle){.kind = reply->status ? OBSTACLE_PASSING : OBSTACLE_UNANSWERED,
                             .reason = reply->status == 409 ? "NameInUse" : "RequestFailed"};
}

static void note_failure(struct execution *execution, const struct child_action *action,
                         const struct kube_reply *reply)
{
    static const char *const verbs[] = {"create", "update", "delete"};

    execution->failed = true;
    if (!action) {
        if (reply->status != 409 && reply->status != 404)
            log_warn("cannot write %s: %s", execution->path, reply->message);
        return;
    }
    struct obstacle obstacle = classify(action, reply);
    if (obstacle.kind < execution->obstacle.kind)
        return;
    obstacle.round = execution->round;
    obstacle.message = xasprintf("cannot %s %s %s: %.600s", verbs[action->verb],
                                 child_kinds[action->type].kind, action->name, reply->message);
    free(execution->obstacle.message);
    execution->obstacle = obstacle;
}

/* No watch shows an object that is not the job's own, and it may go, so it is asked for again now and then.
 */
static void count_on_shared(struct record *record)
{
    int64_t wait = clock_backoff(++record->in_flight.shared_asks, SECOND / 2, 5 * MINUTE);

    record->in_flight.shared_until = clock_now() + wait;
    timer_within(record->wake, wait);
}

static void on_step(void *context, const struct kube_reply *reply)
{
    autofree struct execution_step *step = context;
    struct execution *execution = step->execution;
    struct record *record = execution->record;
    const struct child_action *action = step->action;
    int type = action ? (int)action->type : CHILD_TYPES;
    bool deleted = action && action->verb == ACTION_DELETE &&
                   (reply->ok || reply->status == 404 || reply->status == 409);

    if (reply->ok)
        record->in_flight.awaited[type] = max64(record->in_flight.awaited[type], kube_version(reply->body));
    for (size_t i = 0; deleted && i < record->observed.child_count; i++)
        record->observed.children[i]->deleting |= text_equal(record->observed.children[i]->uid, action->uid);
    /* A Secret's name holds the job's UID, so one that exists is the job's own. */
    if (type == CHILD_SECRET && (reply->ok || reply->status == 409))
        children_remember(record, CHILD_SECRET, action->name);
    else if (action && render_is_shared(action->object) &&
             (reply->status == 409 || (reply->ok && !kube_controller(reply->body))))
        count_on_shared(record);
    else if (!reply->ok && !deleted && !(action && action->verb == ACTION_UPDATE && reply->status == 404))
        note_failure(execution, action, reply);
    if (!--execution->pending)
        advance(execution);
}

static struct execution_step *add_step(struct execution *execution, const struct child_action *action)
{
    struct execution_step *step = xcalloc(1, sizeof *step);

    *step = (struct execution_step){execution, action};
    execution->pending++;
    return step;
}

static void send_step(struct execution *execution, const struct child_action *action, const char *method,
                      const char *path, const json_t *body, const char *content_type)
{
    kube_start(execution->record->cache->kube,
               &(struct kube_request){.method = method,
                                      .path = path,
                                      .body = body,
                                      .content_type = content_type,
                                      .on_done = on_step,
                                      .context = add_step(execution, action)});
}

static void send_action(struct execution *execution, const struct child_action *action)
{
    const struct child_kind *kind = &child_kinds[action->type];
    autofree char *path = kube_path(kind->api_version, kind->plural, execution->namespace,
                                    action->verb == ACTION_CREATE ? NULL : action->name);

    if (action->verb == ACTION_DELETE) {
        kube_delete(execution->record->cache->kube, path,
                    (struct kube_deletion){
                        .uid = action->uid, .version = action->version, .at_once = action->at_once},
                    on_step, add_step(execution, action));
    } else if (action->verb == ACTION_UPDATE) {
        tree_set(action->object, "metadata.uid", json_string(action->uid));
        send_step(execution, action, "PATCH", path, action->object, KUBE_MERGE_PATCH);
    } else if (clock_steady() < execution->record->in_flight.creates_paused_until) {
        execution->skipped = true;
    } else {
        if (action->type == CHILD_SECRET)
            secrets_fill_keys(action->object);
        send_step(execution, action, "POST", path, action->object, NULL);
    }
}

static void on_stored(struct execution *execution)
{
    struct record *record = execution->record;
    autofree char *path = kube_path("v1", "events", execution->namespace, NULL);

    text_replace(&record->in_flight.shown, execution->shown);
    pods_forget_gone(record);
    TREE_EACH(event, execution->events)
        kube_start(record->cache->kube,
                   &(struct kube_request){.method = "POST", .path = path, .body = event});
    if (record->in_flight.plan.delete_job)
        kube_delete(record->cache->kube, execution->path, (struct kube_deletion){.uid = record->uid}, on_step,
                    add_step(execution, NULL));
}

static void finish(struct execution *execution)
{
    struct record *record = execution->record;
    struct plan *plan = &record->in_flight.plan;
    bool changed = !text_equal(record->in_flight.obstacle.message, execution->obstacle.message);

    if (execution->failed) {
        int64_t wait = clock_backoff(++record->in_flight.failures, 100, 30 * SECOND);

        record->cache->failed_reconciles++;

        if (execution->obstacle.kind)
            record->in_flight.creates_paused_until = clock_steady() + wait;
        timer_within(record->wake, wait);
    } else if (execution->skipped) {
        timer_within(record->wake, record->in_flight.creates_paused_until - clock_steady());
    } else {
        record->in_flight.failures = 0;
    }
    if (execution->obstacle.kind || !(execution->failed || execution->skipped)) {
        free(record->in_flight.obstacle.message);
        record->in_flight.obstacle = execution->obstacle;
        if (changed)
            record_touch(record);
    }
    for (size_t i = 0; i < plan->action_count; i++) {
        json_decref(plan->actions[i].object);
        plan->actions[i].object = NULL;
    }
    record->cache->acting -= execution->acts;
    json_decref(execution->state_patch);
    json_decref(execution->status_patch);
    json_decref(execution->events);
    free(execution->path);
    free(execution->namespace);
    free(execution->shown);
    free(execution);
    record_request_ended(record);
}

static void advance(struct execution *execution)
{
    const struct plan *plan = &execution->record->in_flight.plan;

    while (!execution->pending && !execution->failed &&
           execution->stage < (execution->saving ? STAGE_OBJECTS : STAGE_END)) {
        enum stage stage = execution->stage++;

        if (stage == STAGE_STATE && execution->state_patch)
            send_step(execution, NULL, "PATCH", execution->path, execution->state_patch, KUBE_MERGE_PATCH);
        if (stage == STAGE_STATUS && execution->status_patch)
            send_step(execution, NULL, "PATCH", FORMAT("%s/status", execution->path), execution->status_patch,
                      KUBE_JSON_PATCH);
        if (stage == STAGE_OBJECTS)
            on_stored(execution);
        for (size_t i = 0; stage >= STAGE_OBJECTS && i < plan->action_count; i++) {
            const struct child_action *action = &plan->actions[i];
            /* A ProvisioningRequest, like a pod, needs the objects that it names to be there first. */
            bool late = action->verb == ACTION_CREATE &&
                        (action->type == CHILD_POD || action->type == CHILD_PROVISIONING_REQUEST);

            if (late == (stage == STAGE_PODS))
                send_action(execution, action);
        }
    }
    if (!execution->pending && !execution->saving)
        finish(execution);
}

static void on_tail_saved(void *context)
{
    struct execution *execution = context;

    if (!--execution->saving)
        advance(execution);
}

static void add_event(struct execution *execution, const json_t *object, bool warning, const char *reason,
                      const char *message)
{
    const struct record *record = execution->record;
    const char *name = tree_text(object, "metadata.name");
    json_auto_t *now = tree_moment(clock_now());
    char suffix[17];

    crypto_random_text(suffix, sizeof suffix - 1);
    json_array_append_new(execution->events,
                          json_pack("{s:{s:o},s:{s:s,s:s,s:s,s:s,s:s},s:s,s:o,s:o,s:{s:s},s:O,s:O,s:i}",
                                    "metadata", "name", tree_format("%.63s.%s", name, suffix),
                                    "involvedObject", "apiVersion", record->observed.kind->api_version,
                                    "kind", record->observed.kind->name, "namespace", execution->namespace,
                                    "name", name, "uid", record->uid, "type", warning ? "Warning" : "Normal",
                                    "reason", tree_string(reason), "message", tree_format("%.1000s", message),
                                    "source", "component", "muster-operator", "firstTimestamp", now,
                                    "lastTimestamp", now, "count", 1));
}

static void add_events(struct execution *execution, const json_t *object, const json_t *old_status,
                       const json_t *carried, const struct status *status)
{
    static const char *const notes[] = {"GangSchedulerAbsent", "ResizeRefused", "SpecInvalid",
                                        CONDITION_POD_STUCK};

    if (!old_status && execution->record->parsed.warnings)
        add_event(execution, object, true, "ManifestWarning", execution->record->parsed.warnings);
    for (size_t i = 0; i < ARRAY_LEN(notes); i++) {
        const char *message = tree_text(status_condition(status, notes[i]), "message");
        if (message &&
            !tree_is(tree_find(tree_get(old_status, "conditions"), "type", notes[i]), "message", message))
            add_event(execution, object, true, notes[i], message);
    }
    bool has_new_reason = !tree_is(old_status, "reason", status->reason);
    int64_t told =
        tree_int(incidents_last(tree_get(old_status ? old_status : carried, "incidents")), "number", 0);
    TREE_EACH(incident, status->incidents)
        if (tree_int(incident, "number", 0) > told &&
            !(has_new_reason && tree_is(incident, "reason", status->reason)))
            add_event(execution, object, true, tree_text(incident, "reason"), tree_text(incident, "message"));
    if (has_new_reason)
        add_event(execution, object, !text_equal(status->reason, phase_name(status->phase)), status->reason,
                  status->message);
}

void apply_plan(struct record *record, const json_t *object, const struct orders *orders,
                const json_t *old_status, const struct status *status)
{
    struct execution *execution = xcalloc(1, sizeof *execution);
    const char *namespace = tree_text(object, "metadata.namespace"),
               *version = tree_text(object, "metadata.resourceVersion");
    json_auto_t *own = status_to_json(status, record->parsed.job, record->uid);
    bool changed = !json_equal(own, old_status);

    *execution = (struct execution){.record = record,
                                    .round = status->round,
                                    .namespace = xstrdup(namespace),
                                    .events = json_array(),
                                    .path = kube_path(record->observed.kind->api_version,
                                                      record->observed.source->kind->plural, namespace,
                                                      tree_text(object, "metadata.name"))};
    /* Naming the version makes the write fail if we decided on a job that has changed since. */
    if (record->observed.kind == &kind_musterjob) {
        if (changed)
            execution->status_patch = json_pack("[{s:s,s:s,s:s},{s:s,s:s,s:O}]", "op", "replace", "path",
                                                "/metadata/resourceVersion", "value", version, "op", "add",
                                                "path", "/status", "value", own);
    } else {
        json_auto_t *before = record->parsed.job ? NULL : record_read_state(record, object);
        json_auto_t *state = json_pack("{s:s,s:O,s:O*}", "uid", record->uid, "status", own, "runtime",
                                       record->parsed.job ? tree_get(record->parsed.job->options, "runtime")
                                                          : tree_get(before, "runtime"));
        json_auto_t *shaped =
            record->observed.kind->family->write_status(status, record->parsed.job, record->uid);
        autofree char *state_text = tree_dump(state);
        autofree char *shaped_text = tree_dump(shaped);

        execution->shown = xstrdup(crypto_sha256_text(shaped_text).hex);
        if (changed)
            execution->state_patch = json_pack("{s:{s:s,s:{s:s}}}", "metadata", "resourceVersion", version,
                                               "annotations", ANNOTATION_STATE, state_text);
        if (!text_equal(execution->shown, record->in_flight.shown))
            execution->status_patch =
                json_pack("[{s:s,s:s,s:s},{s:s,s:s,s:O}]", "op", "test", "path", "/metadata/uid", "value",
                          record->uid, "op", "add", "path", "/status", "value", shaped);
    }
    if (!orders->check)
        add_events(execution, object, old_status, orders->carried, status);
    for (size_t i = 0; i < record->observed.pod_count; i++)
        record->observed.pods[i]->judged = record->observed.pods[i]->observed->gone;
    record->in_flight.lists_discarded = status->discarded_count > 0;
    execution->acts = record->in_flight.plan.action_count > 0;
    record->cache->acting += execution->acts;
    record->in_flight.requests++;
    execution->saving = orders->save_tails ? tails_save(record, object, on_tail_saved, execution) : 0;
    advance(execution);
}
