/* A stored job or queue as the object that was sent, with what a server adds and its status in its kind's
 * shape. */
#include "api/job/status.h"
#include "api/kinds/kinds.h"
#include "api/kube/names.h"
#include "api/objects/queue.h"
#include "gateway/kubeapi/exchange.h"

static json_t *whole_seconds(int64_t moment)
{
    return tree_moment(moment / SECOND * SECOND);
}

static void add_job_status(json_t *object, const struct kind *kind, const struct job *job,
                           const struct job_row *row, const struct explanation *why)
{
    status_auto status = {0};

    status_read(&status, row->status.tree, job);
    status.phase = row->state == STATE_CANCELLED ? PHASE_FAILED : phase_named(job_state_names[row->state]);
    status.generation = row->generation;
    status.finished_at = row->finished_at;
    status_explain(&status, why->reason, "%s", why->message);
    for (int i = 0; i < status.role_count && !lifecycle_position(row).placed; i++)
        status.roles[i].active = status.roles[i].ready = 0;
    status_update_conditions(&status, row->changed_at);
    tree_set(object, "status", kind->family->write_status(&status, job, row->id));
    /* A selector must pick the pods, which are labelled with their MusterJob's UID and not with this
     * object's. */
    TREE_EACH_FIELD(role, tree_get(object, "status.replicaStatuses"))
        if (tree_get(role.value, "selector"))
            tree_set(role.value, "selector",
                     tree_format(LABEL_JOB_NAME "=%s," LABEL_ROLE "=%s", job->name,
                                 job->roles[max_int(job_role(job, role.key), 0)].name));
    json_object_del(tree_get(object, "status"), "selector");
}

static bool gets_selector(const json_t *object)
{
    return tree_is(object, "apiVersion", kind_batch.api_version) &&
           !(tree_true(object, "spec.manualSelector") && tree_get(object, "spec.selector"));
}

/* Clients rely on these: Helm takes a Job with no completions for complete, and Kubeflow's SDK reads no job
 * without a run policy. */
static json_t *spec_defaults(const json_t *object)
{
    if (tree_is(object, "apiVersion", kind_batch.api_version))
        return json_pack("{s:i,s:o*}", "backoffLimit",
                         tree_get(object, "spec.backoffLimitPerIndex") ? INT32_MAX
                                                                       : JOB_DEFAULT_BACKOFF_LIMIT,
                         "completions", tree_get(object, "spec.parallelism") ? NULL : json_integer(1));
    return text_starts(tree_text(object, "apiVersion"), "kubeflow.org/") ? json_pack("{s:{}}", "runPolicy")
                                                                         : NULL;
}

static bool is_unset(const json_t *object, const char *field)
{
    const json_t *value = tree_get(tree_get(object, "spec"), field);

    return !value || json_is_null(value);
}

static void add_defaults(json_t *object, const struct job_row *row)
{
    json_auto_t *defaults = spec_defaults(object);

    TREE_EACH_FIELD(field, defaults)
        if (is_unset(object, field.key))
            json_object_set(tree_get(object, "spec"), field.key, field.value);
    /* kubectl finds a Job's pods by this. The name in it spares a look at every other job's pods. */
    if (gets_selector(object))
        tree_set(object, "spec.selector",
                 json_pack("{s:{s:s,s:s}}", "matchLabels", LABEL_CONTROLLER_UID, row->id, LABEL_JOB_NAME,
                           row->name));
}

void object_remove_defaults(json_t *object, const json_t *stored)
{
    json_auto_t *defaults = spec_defaults(object);
    json_t *spec = tree_get(object, "spec");

    TREE_EACH_FIELD(field, defaults)
        if (is_unset(stored, field.key) && json_equal(tree_get(spec, field.key), field.value))
            json_object_del(spec, field.key);
    if (gets_selector(object))
        json_object_del(spec, "selector");
}

static void complete_job(json_t *object, const struct job_row *row, const struct explanation *why)
{
    const struct kind *kind = kinds_find(tree_text(object, "apiVersion"), tree_text(object, "kind"));
    job_auto *own = row->loaded ? NULL : job_load(row->normal);
    struct job *job = row->loaded ? row->loaded : own;

    add_defaults(object, row);
    if (!job || !kind)
        return;
    for (int i = 0; i < job->role_count; i++) {
        const struct role_size *size = role_sizes_find(row->sizes, job->roles[i].name, i);

        if (size)
            job->roles[i].replicas = size->replicas;
    }
    if (row->goal == GOAL_DELETE)
        tree_set(object, "metadata.deletionTimestamp", whole_seconds(row->changed_at));
    add_job_status(object, kind, job, row, why);
}

static void complete_queue(const struct exchange *exchange, json_t *object, const struct object_row *row)
{
    const json_t *settings = row->settings;
    problem_auto absence = {0};
    const struct queue *queue =
        admin_find_queue(exchange->admin, request_caller(exchange->request), row->name, &absence);

    if (!tree_is(object, "apiVersion", VOLCANO_QUEUE_API_VERSION)) {
        static const char *const paths[][2] = {{"spec.capability", "cap"},
                                               {"spec.guarantee.resource", "guarantee"},
                                               {"spec.weight", "weight"},
                                               {"spec.reclaimable", "reclaimable"},
                                               {"spec.parent", "parent"}};
        json_t *metadata = json_incref(tree_get(object, "metadata"));

        json_object_clear(object);
        tree_set(object, "apiVersion", json_string(VOLCANO_QUEUE_API_VERSION));
        tree_set(object, "metadata", metadata);
        for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
            const json_t *value = tree_get(settings, paths[i][1]);

            if (!json_is_object(value) || json_object_size(value))
                tree_copy(object, paths[i][0], settings, paths[i][1]);
        }
    }
    tree_set(object, "status", json_pack("{s:O*}", "state", tree_get(settings, "state")));
    if (!queue)
        return;
    queue_usage_auto usage = queue_usage_of(queue);
    json_object_update_new(tree_get(object, "status"),
                           json_pack("{s:o,s:i,s:i}", "allocated", resources_to_json(&usage.used), "running",
                                     usage.running, "pending", usage.waiting));
}

static json_t *begin_object(const struct object_row *row)
{
    json_t *object = row->job        ? job_row_manifest(row->job)
                     : row->document ? json_incref(row->document)
                                     : stored_manifest(row->manifest);
    json_t *metadata = tree_object(object, "metadata");
    json_object_del(object, "status");
    json_object_del(metadata, "deletionTimestamp");
    json_object_del(metadata, "namespace");
    json_object_update_new(metadata, json_pack("{s:s,s:s*,s:s,s:o,s:I,s:o}", "name", row->name, "namespace",
                                               row->namespace, "uid", row->id, "resourceVersion",
                                               tree_format("%lld", (long long)row->version), "generation",
                                               (json_int_t)(row->job ? row->job->generation : 1),
                                               "creationTimestamp", whole_seconds(row->created_at)));
    return object;
}

json_t *object_from_job(const struct exchange *exchange, const struct object_row *row,
                        const struct explanation *why)
{
    json_t *object = begin_object(row);

    complete_job(object, row->job, why);
    tree_set(object, "kind", json_string(exchange->kind_name));
    return object;
}

json_t *object_from_row(const struct exchange *exchange, const struct object_row *row, bool as_stored)
{
    const struct caller *caller = request_caller(exchange->request);

    if (row->unselected ||
        (exchange->target == TARGET_QUEUES && admin_hides_queue(exchange->admin, caller, row->name)))
        return NULL;
    explanation_auto why =
        row->job ? jobs_explain(exchange->jobs, caller, row->job) : (struct explanation){0};
    json_t *object = row->job ? object_from_job(exchange, row, &why) : begin_object(row);
    if (exchange->target == TARGET_QUEUES)
        complete_queue(exchange, object, row);
    tree_set(object, "kind", json_string(exchange->kind_name));
    /* As under a CRD with no conversion, each version of a resource shows all its objects. */
    if (!as_stored)
        tree_set(object, "apiVersion", json_string(exchange->api_version));
    return object;
}

json_t *object_scale(const json_t *object, const struct job_row *row)
{
    static const char *const kept[] = {"metadata.name", "metadata.namespace", "metadata.uid",
                                       "metadata.resourceVersion", "metadata.creationTimestamp"};
    job_auto *job = job_of_row(row);
    const struct role *role = job ? &job->roles[job->scale_role] : &(struct role){.name = ""};
    json_t *scale = json_pack("{s:s,s:s,s:{s:i},s:{s:i}}", "kind", "Scale", "apiVersion", "autoscaling/v1",
                              "spec", "replicas", role->replicas, "status", "replicas",
                              status_role(job_row_status(row), role->name, 0)->active);

    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        tree_copy(scale, kept[i], object, kept[i]);
    return scale;
}
