/* What the gateway asks of a member: create a MusterJob, resize it, grant it pods, renew its lease, delete
 * it. */
#include "api/names.h"
#include "base/log.h"
#include "gateway/dispatch/attempt.h"

static void end_call(struct attempt *attempt, const char *failure)
{
    attempt->calling = false;
    attempt->call = NULL;
    attempt->failures = failure ? attempt->failures + 1 : 0;
    attempt->retry_at =
        failure ? clock_steady() + clock_backoff(attempt->failures, SECOND / 10, 10 * SECOND) : 0;
    if (attempt->failures == 3)
        log_warn("job %s on %s: %s", attempt->intent->id, attempt->member->candidate->name, failure);
    attempt_touch(attempt);
}

static char *path_of(const struct attempt *attempt, bool named)
{
    return kube_path(MUSTER_API_VERSION, "musterjobs", attempt->namespace, named ? attempt->name : NULL);
}

static void on_created(void *context, const struct kube_reply *reply)
{
    struct attempt *attempt = context;
    bool refused =
        reply->status / 100 == 4 && reply->status != 401 && reply->status != 409 && reply->status != 429;

    if (reply->ok)
        attempt_observe(attempt, reply->body);
    else if (!refused)
        attempt->in_doubt_until = clock_steady() + CREATE_DOUBT;
    if (refused) {
        attempt->refused_for_good = reply->status == 422 || reply->status == 413;
        text_replace(&attempt->refusal_reason, attempt->refused_for_good ? "Invalid" : "AdmissionRefused");
        text_replace(&attempt->refusal, FORMAT("cannot create the MusterJob: %.340s", reply->message));
    }
    end_call(attempt, reply->ok || refused ? NULL : reply->message);
}

/* Returns the job if the request is still wanted; else ends the call. */
static struct job *job_to_send(struct attempt *attempt, const json_t *row, const char *failure)
{
    struct job *job = row ? intent_load_job(row) : NULL;
    bool wanted = member_is_current(attempt->member) && attempt->intent->goal == GOAL_RUN &&
                  !attempt->intent->busy && !attempt->displaced &&
                  attempt->stored.revision == attempt->run->revision &&
                  tree_int(row, "revision", 0) == attempt->intent->revision;

    if (job && wanted)
        return job;
    end_call(attempt, job ? NULL : text_or(failure, "its stored form is unreadable"));
    job_destroy(job);
    return NULL;
}

static void send_create(void *context, json_t *row, const char *failure)
{
    struct attempt *attempt = context;
    job_auto *job = job_to_send(attempt, row, failure);

    if (!job)
        return;
    json_t *object = job->object;
    autofree char *carried = tree_dump(tree_get(row, "status"));
    text_replace(&attempt->namespace, job->namespace);
    text_replace(&attempt->name, job->name);
    attempt->resize_asked = (int)tree_int(row, "resize", 0);
    if (attempt->uid || copy_find(attempt->member, job->namespace, job->name)) {
        end_call(attempt, NULL);
        return;
    }

    tree_set_entry(object, "metadata.labels", LABEL_GATEWAY, attempt->gateway->id);
    tree_set_entry(object, "metadata.labels", LABEL_JOB_ID, attempt->intent->id);
    tree_set_entry(object, "metadata.labels", LABEL_ATTEMPT, FORMAT("%d", attempt->number));
    tree_set_entry(object, "metadata.annotations", ANNOTATION_RESIZE, FORMAT("%d", attempt->resize_asked));
    tree_set_entry(object, "metadata.annotations", ANNOTATION_PREFER, attempt->preferred);
    tree_set_entry(object, "metadata.annotations", ANNOTATION_CARRIED, carried);
    autofree char *seating = run_describe_seating(attempt->run);
    tree_set_entry(object, "metadata.annotations", ANNOTATION_SEATING, seating);
    if (attempt->run->shape->lease)
        tree_set_entry(object, "metadata.annotations", ANNOTATION_LEASE, lease_extend(attempt).text);
    text_auto limits = {0};
    for (int i = 0; attempt->run->shape->reaches && i < job->role_count; i++)
        text_join(&limits, ",", "%d", attempt->run->shape->reaches[i].limit);
    autofree char *list = limits.length ? xasprintf("[%s]", limits.data) : NULL;
    tree_set_entry(object, "metadata.annotations", ANNOTATION_LIMITS, list);
    TREE_EACH(role, tree_get(object, "spec.roles")) {
        const struct seat *seat = &attempt->run->seats[TREE_INDEX(role)];

        tree_set(role, "replicas", json_integer(job->roles[TREE_INDEX(role)].replicas));
        if (attempt->run->shape->reaches)
            tree_set(role, "parallelism", json_integer(seat->pods));
        if (seat->model_label)
            tree_set_entry(role, "template.spec.nodeSelector", seat->model_label, seat->model);
    }
    tree_set(object, "spec.replicas", json_integer(job->roles[job->scale_role].replicas));
    json_object_del(tree_get(object, "spec"), "suspend");
    autofree char *path = path_of(attempt, false);
    attempt->call = kube_start(
        attempt->member->kube,
        &(struct kube_request){
            .method = "POST", .path = path, .body = object, .on_done = on_created, .context = attempt});
}

void attempt_create(struct attempt *attempt)
{
    attempt->calling = true;
    store_find_job(attempt->gateway->store, attempt->intent->id, NULL, JOB_WITH_INTENT, send_create, attempt);
}

static void on_resized(void *context, const struct kube_reply *reply)
{
    if (reply->ok)
        attempt_observe(context, reply->body);
    end_call(context, reply->ok ? NULL : reply->message);
}

static void add_operation(json_t *patch, const char *operation, const char *path, json_t *value)
{
    json_array_append_new(patch, json_pack("{s:s,s:s,s:o}", "op", operation, "path", path, "value", value));
}

static void send_patch(struct attempt *attempt, const json_t *patch)
{
    autofree char *path = path_of(attempt, true);

    attempt->call = kube_start(attempt->member->kube, &(struct kube_request){.method = "PATCH",
                                                                             .path = path,
                                                                             .body = patch,
                                                                             .content_type = KUBE_JSON_PATCH,
                                                                             .on_done = on_resized,
                                                                             .context = attempt});
}

/* Sizes are written once for each request and never again, so the gateway does not fight the HPA. */
static void send_resize(void *context, json_t *row, const char *failure)
{
    struct attempt *attempt = context;
    job_auto *job = job_to_send(attempt, row, failure);

    if (!job)
        return;
    json_auto_t *patch = json_array();
    add_operation(patch, "test", "/metadata/uid", json_string(attempt->uid));
    add_operation(patch, "add", "/metadata/annotations/muster.dev~1resize",
                  tree_format("%d", attempt->resize_asked));
    add_operation(patch, "add", "/spec/replicas", json_integer(job->roles[job->scale_role].replicas));
    for (int i = 0; i < job->role_count; i++)
        add_operation(patch, "add", FORMAT("/spec/roles/%d/replicas", i),
                      json_integer(job->roles[i].replicas));
    send_patch(attempt, patch);
}

void attempt_renew(struct attempt *attempt)
{
    json_auto_t *patch = json_array();

    add_operation(patch, "test", "/metadata/uid", json_string(attempt->uid));
    add_operation(patch, "add", "/metadata/annotations/muster.dev~1lease",
                  json_string(lease_extend(attempt).text));
    attempt->calling = true;
    send_patch(attempt, patch);
}

void attempt_guard(struct attempt *attempt, const struct copy *copy)
{
    json_auto_t *patch = json_array();
    json_t *finalizers = json_deep_copy(copy->finalizers);

    json_array_append_new(finalizers, json_string(FINALIZER_RELEASE));
    add_operation(patch, "test", "/metadata/uid", json_string(attempt->uid));
    add_operation(patch, "add", "/metadata/finalizers", finalizers);
    attempt->calling = true;
    send_patch(attempt, patch);
}

void attempt_grant(struct attempt *attempt)
{
    json_auto_t *patch = json_array();
    autofree char *seating = run_describe_seating(attempt->run);

    add_operation(patch, "test", "/metadata/uid", json_string(attempt->uid));
    add_operation(patch, "add", "/metadata/annotations/muster.dev~1seating", json_string(seating));
    for (int i = 0; i < attempt->run->shape->gang.role_count; i++)
        add_operation(patch, "add", FORMAT("/spec/roles/%d/parallelism", i),
                      json_integer(attempt->run->seats[i].pods));
    attempt->calling = true;
    send_patch(attempt, patch);
}

void attempt_resize(struct attempt *attempt)
{
    attempt->calling = true;
    store_find_job(attempt->gateway->store, attempt->intent->id, NULL, JOB_WITH_INTENT, send_resize, attempt);
}

static void on_deleted(void *context, const struct kube_reply *reply)
{
    struct attempt *attempt = context;

    bool deleted = reply->ok || reply->status == 404;

    end_call(attempt, deleted ? NULL : reply->message);
    if (deleted)
        attempt->delete_again_at = clock_steady() + DELETE_RETRY;
}

void attempt_delete(struct attempt *attempt, struct kube_deletion how)
{
    autofree char *path = path_of(attempt, true);

    attempt->calling = true;
    attempt->call = kube_delete(attempt->member->kube, path, how, on_deleted, attempt);
}
