/* What a job is made of: its roles and the objects that it uses, and its pods. */
#include "api/job/references.h"
#include "api/kube/names.h"
#include "gateway/rest/handlers.h"

static json_t *container_names(const struct role *role, const char *list)
{
    json_t *names = json_array();

    TREE_EACH(container, tree_get(role->template, list))
        json_array_append(names, tree_get(container, "name"));
    return names;
}

static json_t *role_view(const struct role *role)
{
    return json_pack("{s:s,s:o*,s:s*,s:o,s:o,s:o*}", "name", role->name, "groupOf",
                     role->groups ? json_string(role->title) : NULL, "container", role->container,
                     "containers", container_names(role, "spec.containers"), "initContainers",
                     container_names(role, "spec.initContainers"), "resizable",
                     role->resizable ? json_pack("{s:i,s:i}", "min", role->min_replicas, "max",
                                                 role->max_replicas < 0 ? JOB_MOST_PODS : role->max_replicas)
                                     : NULL);
}

static void add_use(void *uses, const char *kind, const char *name, bool required)
{
    if (!text_equal(kind, "PriorityClass"))
        json_object_set_new(uses, FORMAT("%s/%s", kind, name),
                            json_pack("{s:s,s:s}", "kind", kind, "name", name));
}

static void on_job(void *request, const struct problem *failure, const struct job_result *result)
{
    if (reply_problem(request, failure))
        return;
    job_auto *job = job_of_row(result->job);
    if (!job) {
        reply_store_failure(request, "the job's stored form is unreadable");
        return;
    }
    json_auto_t *used = json_object();
    json_t *roles = json_array(), *uses = json_array();
    for (int i = 0; i < job->role_count; i++)
        json_array_append_new(roles, role_view(&job->roles[i]));
    references_each(job, add_use, used);
    TREE_EACH_FIELD(use, used) {
        tree_set(use.value, "companion",
                 json_boolean(jobs_has_companion(request_services(request)->jobs, job->namespace, use.key)));
        json_array_append(uses, use.value);
    }
    reply_json(request, 200,
               json_pack("{s:o,s:s,s:o,s:b}", "roles", roles, "leadRole", job->roles[job_lead_role(job)].name,
                         "uses", uses, "bringsCode", job_annotation(job, ANNOTATION_CODE) != NULL));
}

void route_job_parts(struct request *request)
{
    find_job(request, JOB_WITH_INTENT, on_job);
}

static bool on_pod(void *request, const struct found_pod *pod)
{
    int64_t index = 0;

    /* A later job may have the same name. */
    if (!tree_is(request_state(request), "id", pod->job_id))
        return true;
    text_to_int(tree_entry(pod->object, "metadata.labels", LABEL_INDEX), &index);
    json_array_append_new(
        tree_get(request_state(request), "items"),
        json_pack("{s:s?,s:s?,s:I,s:s?,s:s?}", "name", tree_text(pod->object, "metadata.name"), "role",
                  tree_entry(pod->object, "metadata.labels", LABEL_ROLE), "index", (json_int_t)index, "phase",
                  tree_text(pod->object, "status.phase"), "node", tree_text(pod->object, "spec.nodeName")));
    return true;
}

static void on_pods(void *request, const struct pod_list *pods)
{
    reply_json(request, 200,
               json_pack("{s:O,s:o*}", "items", tree_get(request_state(request), "items"), "warning",
                         tree_string(pods->failure)));
}

static void *start_gathering(struct request *request)
{
    static const struct pod_handlers handlers = {on_pod, on_pods};
    const json_t *job = request_state(request);

    return jobs_list_pods(
        request_services(request)->jobs, request_caller(request),
        &(struct pod_query){tree_text(job, "namespace"), .job_name = tree_text(job, "name"), INT64_MAX},
        &handlers, request);
}

static void release(void *job)
{
    json_decref(job);
}

static void on_job_with_pods(void *request, const struct problem *failure, const struct job_result *result)
{
    static const struct request_work work = {start_gathering, pod_gathering_cancel};

    if (reply_problem(request, failure))
        return;
    request_set_state(request,
                      json_pack("{s:[],s:s,s:s,s:s}", "items", "id", result->job->id, "namespace",
                                result->job->namespace, "name", result->job->name),
                      release);
    request_queue(request, &work);
}

void route_job_pods(struct request *request)
{
    find_job(request, JOB_ALONE, on_job_with_pods);
}
