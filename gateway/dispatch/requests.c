/* What the gateway asks of a member: create a MusterJob, resize it, grant it pods, renew its lease, delete
 * it. */
#include "api/job/references.h"
#include "api/kube/names.h"
#include "api/objects/profile.h"
#include "api/render/code.h"
#include "base/telemetry/log.h"
#include "gateway/dispatch/attempt.h"

enum { FAILURES_BEFORE_A_WARNING = 3 };

static void end_call(struct attempt *attempt, enum answer answer, const char *failure)
{
    attempt->call = NULL;
    progress_answer(&attempt->progress, answer, clock_steady());
    if (attempt->progress.failures == FAILURES_BEFORE_A_WARNING)
        log_warn("job %s on %s: %s", intent_id(attempt->intent), member_name(attempt->member), failure);
    attempt_touch(attempt);
}

void attempt_refuse(struct attempt *attempt, enum answer answer, const char *word, const char *text)
{
    text_replace(&attempt->refusal_word, word);
    text_replace(&attempt->refusal_text, text);
    end_call(attempt, answer, text);
}

static void on_written(void *attempt, const struct kube_reply *reply)
{
    if (reply->ok) {
        seen_job_auto seen = seen_job_read(reply->body);

        attempt_observe(attempt, &seen);
    }
    end_call(attempt, reply->ok ? ANSWER_DONE : ANSWER_FAILED, reply->message);
}

static void on_created(void *attempt, const struct kube_reply *reply)
{
    bool invalid = reply->status == 422 || reply->status == 413;

    if (reply->status / 100 != 4 || reply->status == 401 || reply->status == 409 || reply->status == 429)
        on_written(attempt, reply);
    else
        attempt_refuse(attempt, invalid ? ANSWER_INVALID : ANSWER_REFUSED,
                       invalid ? "Invalid" : "AdmissionRefused",
                       FORMAT("cannot create the MusterJob: %.340s", reply->message));
}

static void on_deleted(void *attempt, const struct kube_reply *reply)
{
    end_call(attempt, reply->ok || reply->status == 404 ? ANSWER_DONE : ANSWER_FAILED, reply->message);
}

static void send_request(struct attempt *attempt, enum verb verb, const json_t *body)
{
    bool creates = verb == ACTION_CREATE;
    autofree char *path =
        kube_path(MUSTER_API_VERSION, "musterjobs", attempt->namespace, creates ? NULL : attempt->name);

    progress_send(&attempt->progress, verb, clock_steady());
    attempt->call = kube_start(member_kube(attempt->member),
                               &(struct kube_request){.method = creates ? "POST" : "PATCH",
                                                      .path = path,
                                                      .body = body,
                                                      .content_type = creates ? NULL : KUBE_JSON_PATCH,
                                                      .on_done = creates ? on_created : on_written,
                                                      .context = attempt});
}

/* This is taken before progress_send notes the lease, so the gateway never counts on an earlier end. */
static struct clock_text lease_end(const struct attempt *attempt)
{
    return clock_format(clock_now() + attempt->progress.lease);
}

/* Returns the job if the request is still wanted; else ends the call. */
static struct job *job_to_send(struct attempt *attempt, const struct store_result *result)
{
    struct job *job = result->job ? job_of_row(result->job) : NULL;

    if (job && member_is_current(attempt->member) && !attempt->changed_since_read &&
        !intent_is_busy(attempt->intent) && !attempt->progress.displaced &&
        attempt->stored.revision == allocation_view(attempt->allocation).revision)
        return job;
    end_call(attempt, job ? ANSWER_DONE : ANSWER_FAILED,
             text_or(result->failure, "its stored form is unreadable"));
    job_destroy(job);
    return NULL;
}

void requests_prepare(const struct dispatch *dispatch, struct job *job, const json_t *copy_names,
                      const struct orders *orders)
{
    json_t *object = job->object;

    references_rename(job, copy_names);
    /* The gateway has carried these out, and nobody is to do so again. */
    json_object_del(tree_get(object, "metadata.annotations"), ANNOTATION_AFTER);
    json_object_del(tree_get(object, "metadata.annotations"), ANNOTATION_CODE);
    tree_set_entry(object, "metadata.labels", LABEL_GATEWAY, members_gateway_id(dispatch->uses.members));
    JOB_EACH_ENTRY(i, job)
        tree_set(json_array_get(tree_get(object, "spec.roles"), (size_t)job->roles[i].entry), "replicas",
                 json_integer(job->roles[i].replicas));
    tree_set(object, "spec.replicas", json_integer(job->roles[job->scale_role].replicas));
    orders_drop(object);
    orders_write(orders, object);
}

static json_t *limits_of(const struct allocation *allocation)
{
    json_t *limits = json_array();

    for (int i = 0; i < allocation_view(allocation).role_count; i++)
        json_array_append_new(limits, json_integer(allocation_role(allocation, i).limit));
    return limits;
}

static void prepare_attempt(struct job *job, const struct attempt *attempt, const struct job_row *row)
{
    autofree char *nodes = allocation_describe_nodes(attempt->allocation);
    autofree char *code = xstrdup(job_annotation(job, ANNOTATION_CODE));
    const char *names = allocation_view(attempt->allocation).profiles;
    json_auto_t *profiles =
        names ? profiles_named(companions_catalog(attempt->dispatch->uses.companions), names) : NULL;
    json_auto_t *limits =
        allocation_view(attempt->allocation).flexible ? limits_of(attempt->allocation) : NULL;

    requests_prepare(attempt->dispatch, job, attempt->copy_names,
                     &(struct orders){.submitter = row->submitter,
                                      .epoch = members_epoch(attempt->dispatch->uses.members),
                                      .resize = row->resize,
                                      .preferred = attempt->preferred,
                                      .nodes = nodes,
                                      .limits = limits,
                                      .profiles = profiles,
                                      .carried = row->status.tree,
                                      .has_companions = attempt->delivered,
                                      .copies = attempt->copies,
                                      .save_tails = true});
    if (code)
        code_wire(job, code, attempt->code_pieces);
    tree_set_entry(job->object, "metadata.labels", LABEL_JOB_ID, row->id);
    tree_set_entry(job->object, "metadata.labels", LABEL_ATTEMPT, FORMAT("%d", attempt->number));
    if (attempt->progress.lease)
        tree_set_entry(job->object, "metadata.annotations", ANNOTATION_LEASE, lease_end(attempt).text);
}

static void on_delivered(void *context, const struct delivery_result *result)
{
    struct attempt *attempt = context;

    attempt->delivery = NULL;
    attempt->delivered = result->outcome == DELIVERED;
    attempt->code_pieces = result->pieces;
    json_decref(attempt->copy_names);
    attempt->copy_names = json_incref(result->names);
    json_decref(attempt->copies);
    attempt->copies = json_incref(result->copies);
    if (result->outcome == DELIVERY_REFUSED || result->outcome == DELIVERY_IMPOSSIBLE)
        attempt_refuse(attempt, result->outcome == DELIVERY_REFUSED ? ANSWER_REFUSED : ANSWER_INVALID,
                       result->reason, result->message);
    else
        end_call(attempt, attempt->delivered ? ANSWER_DONE : ANSWER_FAILED, result->message);
}

/* Returns whether the job's companions must go first. The step then comes to the create again. */
static bool begin_delivery(struct attempt *attempt, const struct job *job, const char *submitter)
{
    if (!attempt->delivered)
        attempt->delivery = companions_deliver(attempt->dispatch->uses.companions,
                                               &(struct delivery_order){member_name(attempt->member),
                                                                        intent_id(attempt->intent), submitter,
                                                                        job, .done = on_delivered, attempt});
    return attempt->delivery != NULL;
}

/* A queue's limit holds for each attempt, where a deadline counts from the first. */
static void limit_run_time(const struct job *job, const struct attempt *attempt, const struct job_row *row)
{
    int64_t most = queue_max_run_time(allocation_view(attempt->allocation).queue),
            started_at = job_row_status(row)->started_at,
            deadline = most + (started_at ? max64(clock_now() - started_at, 0) : 0);

    if (most && (job->deadline < 0 || deadline < job->deadline))
        tree_set(job->object, "spec.activeDeadlineSeconds",
                 json_integer(min64((deadline + SECOND - 1) / SECOND, INT32_MAX)));
}

static void create(void *context, const struct store_result *result)
{
    struct attempt *attempt = context;
    job_auto *job = job_to_send(attempt, result);

    if (!job)
        return;
    text_replace(&attempt->namespace, job->namespace);
    text_replace(&attempt->name, job->name);
    attempt->progress.resize_asked = result->job->resize;
    if (attempt->uid || member_job_named(attempt->member, job->namespace, job->name)) {
        end_call(attempt, ANSWER_DONE, NULL);
        return;
    }
    if (begin_delivery(attempt, job, result->job->submitter))
        return;
    prepare_attempt(job, attempt, result->job);
    limit_run_time(job, attempt, result->job);
    JOB_EACH_ENTRY(i, job) {
        struct allocation_role own = allocation_role(attempt->allocation, i);
        json_t *role = json_array_get(tree_get(job->object, "spec.roles"), (size_t)job->roles[i].entry);

        if (allocation_view(attempt->allocation).flexible)
            tree_set(role, "parallelism", json_integer(own.pods));
        if (own.division)
            json_object_update(tree_object(role, "template.spec.nodeSelector"), own.division);
        if (own.model_label)
            tree_set_entry(role, "template.spec.nodeSelector", own.model_label, own.model);
    }
    json_object_del(tree_get(job->object, "spec"), "suspend");
    send_request(attempt, ACTION_CREATE, job->object);
}

static json_t *new_patch(const struct attempt *attempt)
{
    return json_pack("[{s:s,s:s,s:s}]", "op", "test", "path", "/metadata/uid", "value", attempt->uid);
}

static void patch_set(json_t *patch, const char *path, json_t *value)
{
    json_array_append_new(patch, json_pack("{s:s,s:s,s:o}", "op", "add", "path", path, "value", value));
}

/* Sizes are written once for each request and never again, so the gateway does not fight the HPA. */
static void resize(void *context, const struct store_result *result)
{
    struct attempt *attempt = context;
    job_auto *job = job_to_send(attempt, result);

    if (!job)
        return;
    json_auto_t *patch = new_patch(attempt);
    patch_set(patch, "/spec/orders/resize", json_integer(attempt->progress.resize_asked));
    patch_set(patch, "/spec/replicas", json_integer(job->roles[job->scale_role].replicas));
    JOB_EACH_ENTRY(i, job)
        patch_set(patch, FORMAT("/spec/roles/%d/replicas", job->roles[i].entry),
                  json_integer(job->roles[i].replicas));
    send_request(attempt, ACTION_RESIZE, patch);
}

static json_t *renewal(const struct attempt *attempt)
{
    json_t *patch = new_patch(attempt);

    patch_set(patch, "/metadata/annotations/muster.dev~1lease", json_string(lease_end(attempt).text));
    return patch;
}

static json_t *grant(const struct attempt *attempt)
{
    json_t *patch = new_patch(attempt);
    autofree char *assignment = allocation_describe_nodes(attempt->allocation);
    json_auto_t *kept = json_array();

    patch_set(patch, "/spec/orders/nodes", json_string(assignment));
    patch_set(patch, "/spec/orders/limits", limits_of(attempt->allocation));
    for (int i = 0; i < allocation_view(attempt->allocation).role_count; i++) {
        patch_set(patch, FORMAT("/spec/roles/%d/parallelism", i),
                  json_integer(allocation_role(attempt->allocation, i).parallelism));
        if (allocation_view(attempt->allocation).paused)
            json_array_append_new(kept, json_integer(allocation_role(attempt->allocation, i).pods));
    }
    patch_set(patch, "/spec/orders/kept", json_incref(kept));
    return patch;
}

static json_t *cleaning(const struct attempt *attempt)
{
    json_t *patch = new_patch(attempt);

    patch_set(patch, "/spec/cleanPodPolicy", json_string("Running"));
    return patch;
}

static void delete_job(struct attempt *attempt, const struct action *action, const struct remote_job *remote)
{
    enum log_safety logs = action->foreground && intent_position(attempt->intent).goal != GOAL_DELETE
                               ? logs_secure(attempt->dispatch->uses.logs, remote)
                               : LOGS_STORED;

    if (logs == LOGS_AWAITED) {
        timer_within(attempt->timer, SECOND / 100);
        return;
    }
    progress_send(&attempt->progress, ACTION_DELETE, clock_steady());
    attempt->call =
        kube_delete(member_kube(attempt->member), remote->path,
                    (struct kube_deletion){attempt->uid, action->at_version ? attempt->progress.version : 0,
                                           action->foreground && logs == LOGS_STORED},
                    on_deleted, attempt);
}

void attempt_request(struct attempt *attempt, const struct action *action, const struct remote_job *remote)
{
    if (action->verb == ACTION_CREATE || action->verb == ACTION_RESIZE) {
        attempt->progress.call = CALL_READING;
        attempt->changed_since_read = false;
        store_find_job(attempt->dispatch->uses.store, &(struct job_key){intent_id(attempt->intent)},
                       JOB_WITH_INTENT, action->verb == ACTION_CREATE ? create : resize, attempt);
    } else if (action->verb == ACTION_DELETE) {
        delete_job(attempt, action, remote);
    } else {
        static json_t *(*const patches[])(const struct attempt *) = {
            [ACTION_RENEW] = renewal, [ACTION_CLEAN] = cleaning, [ACTION_GRANT] = grant};
        json_auto_t *patch =
            action->verb == ACTION_GUARD ? remote_job_guard(remote) : patches[action->verb](attempt);

        send_request(attempt, action->verb, patch);
    }
}
