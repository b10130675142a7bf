/* A stored job or queue as the object that was sent, with what a server adds and its status in its kind's
 * shape. */
#include "api/names.h"
#include "api/queue.h"
#include "gateway/kubeapi/exchange.h"

static json_t *whole_seconds(int64_t moment)
{
    return tree_moment(moment / SECOND * SECOND);
}

static void add_job_status(json_t *object, const struct kind *kind, const struct job *job, const json_t *row,
                           const json_t *view)
{
    int64_t changed_at = tree_int(row, "changed_at", 0);
    bool cancelled = tree_is(row, "state", "Cancelled");
    status_auto status = {0};

    status_read(&status, tree_get(row, "status"), job);
    status.phase = cancelled ? PHASE_FAILED : phase_named(tree_text(row, "state"));
    status.generation = tree_int(row, "generation", 1);
    status.finished_at = tree_int(row, "finished_at", 0);
    status_explain(&status, text_or(tree_text(view, "reason"), ""), "%s",
                   text_or(tree_text(view, "message"), ""));
    for (int i = 0; i < status.role_count && (status.finished_at || !tree_get(row, "cluster")); i++)
        status.roles[i].active = status.roles[i].ready = 0;
    status_update_conditions(&status, changed_at);
    tree_set(object, "status", kind->family->write_status(&status, job, tree_text(row, "id")));
    /* A selector must pick the pods, which are labelled with their MusterJob's UID and not with this
     * object's. */
    TREE_EACH_FIELD(role, tree_get(object, "status.replicaStatuses"))
        if (tree_get(role.value, "selector"))
            tree_set(role.value, "selector",
                     tree_format(LABEL_JOB_NAME "=%s," LABEL_ROLE "=%s", job->name,
                                 job->roles[max_int(job_role(job, role.key), 0)].name));
    json_object_del(tree_get(object, "status"), "selector");
}

static void complete_job(const struct exchange *exchange, json_t *object, const json_t *row)
{
    const struct kind *kind = kinds_find(tree_text(object, "apiVersion"), tree_text(object, "kind"));
    job_auto *job = job_load(tree_text(row, "normal"));

    if (!job || !kind)
        return;
    for (int i = 0; i < job->role_count; i++) {
        json_t *role = manifest_role(object, job, i);
        int64_t size = tree_int(tree_get(row, "sizes"), job->roles[i].name, job->roles[i].replicas);

        if (role && size != job->roles[i].replicas)
            tree_set(role, "replicas", json_integer(size));
        job->roles[i].replicas = (int)size;
    }
    if (tree_is(row, "goal", "suspend") != job->suspend)
        manifest_set_suspend(object, job, !job->suspend);
    if (tree_is(row, "goal", "delete"))
        tree_set(object, "metadata.deletionTimestamp", whole_seconds(tree_int(row, "changed_at", 0)));
    json_auto_t *view = jobs_view(exchange->request, row);
    add_job_status(object, kind, job, row, view);
}

static void complete_queue(json_t *object, const json_t *settings, const struct queue *queue)
{
    json_auto_t *view = queue ? queue_view(queue) : NULL;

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
    tree_set(object, "status",
             json_pack("{s:O*,s:O*,s:O*,s:O*}", "state", tree_get(settings, "state"), "allocated",
                       tree_get(view, "used"), "running", tree_get(view, "running"), "pending",
                       tree_get(view, "waiting")));
}

json_t *object_from_row(const struct exchange *exchange, const json_t *row, bool as_stored)
{
    const struct request *request = exchange->request;
    const struct queue *queue =
        exchange->kind ? NULL : queue_find(&request->gateway->scheduler->queues, tree_text(row, "name"));
    const char *text = text_or(tree_text(row, "manifest"), "");
    manifest_list_auto list = {0};
    struct error unused;

    if (queue && !queues_show(queue, request->caller))
        return NULL;
    json_t *object = manifest_list_parse(&list, text, strlen(text), &unused) && list.count
                         ? json_deep_copy(list.items[0].document)
                         : json_object();
    json_t *metadata = tree_object(object, "metadata");
    json_object_del(object, "status");
    json_object_del(metadata, "deletionTimestamp");
    json_object_del(metadata, "namespace");
    json_object_update_new(
        metadata,
        json_pack("{s:O,s:O*,s:O,s:o*,s:I,s:o}", "name", tree_get(row, "name"), "namespace",
                  tree_get(row, "namespace"), "uid", tree_get(row, "id"), "resourceVersion",
                  tree_get(row, "version") ? tree_format("%lld", (long long)tree_int(row, "version", 0))
                                           : NULL,
                  "generation", (json_int_t)tree_int(row, "generation", 1), "creationTimestamp",
                  whole_seconds(tree_int(row, "created_at", 0))));
    if (exchange->kind)
        complete_job(exchange, object, row);
    else
        complete_queue(object, tree_get(row, "settings"), queue);
    tree_set(object, "kind", json_string(exchange->kind_name));
    /* As under a CRD with no conversion, each version of a resource shows all its objects. */
    if (!as_stored)
        tree_set(object, "apiVersion", json_string(exchange->api_version));
    return object;
}
