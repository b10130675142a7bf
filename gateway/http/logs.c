/* Streams one pod's log from its cluster. A slow reader slows the cluster's stream instead of filling memory.
 */
#include "api/names.h"
#include "gateway/dispatch/member.h"
#include "gateway/http/routes.h"

#include "gateway/http/stream.h"

struct relay {
    struct stream *stream;
    struct kube_call *call;
    char *pod;
    bool job_finished;
};

static void destroy(struct relay *relay)
{
    free(relay->pod);
    free(relay);
}

static void on_gone(void *context)
{
    struct relay *relay = context;

    kube_cancel(relay->call);
    destroy(relay);
}

static void on_drained(void *context)
{
    kube_pause(((struct relay *)context)->call, false);
}

static bool on_data(void *context, const char *bytes, size_t length)
{
    struct relay *relay = context;

    if (!stream_send(relay->stream, "text/plain; charset=utf-8", bytes, length))
        kube_pause(relay->call, true);
    return true;
}

static void on_end(void *context, const struct kube_reply *reply)
{
    struct relay *relay = context;

    if (stream_has_started(relay->stream))
        stream_end(relay->stream, reply->ok);
    else if (reply->ok || reply->status == 400 || reply->status == 404)
        reply_problem(stream_abandon(relay->stream), relay->job_finished ? 404 : 409, NULL,
                      "pod %s has no log%s: %s", relay->pod, relay->job_finished ? "" : " yet",
                      reply->ok ? "it has no node" : reply->message);
    else
        reply_problem(stream_abandon(relay->stream), 503, NULL, "the cluster gave no log for pod %s: %s",
                      relay->pod, reply->message);
    destroy(relay);
}

void logs_relay(struct request *request, struct member *member, const char *pod, const char *path,
                bool job_finished)
{
    static const struct stream_handlers handlers = {on_gone, on_drained};
    struct relay *relay = xcalloc(1, sizeof *relay);

    *relay = (struct relay){.pod = xstrdup(pod), .job_finished = job_finished};
    relay->stream = stream_open(request, &handlers, relay);
    if (!relay->stream) {
        destroy(relay);
        return;
    }
    relay->call = kube_start(member->kube, &(struct kube_request){.method = "GET",
                                                                  .path = path,
                                                                  .accept = "*/*",
                                                                  .timeout = -1,
                                                                  .pausable = true,
                                                                  .on_data = on_data,
                                                                  .on_done = on_end,
                                                                  .context = relay});
}

static void open_stream(struct request *request, struct member *member, const struct job *job, bool finished)
{
    const char *name = request_query(request, "role");
    int role = name ? job_role(job, name) : job_lead_role(job);
    int64_t index = 0, tail = -1;
    bool follow, previous;

    if (role < 0) {
        reply_problem(request, 400, "role", "the job has no role \"%.80s\"", name);
        return;
    }
    if (!request_flag(request, "follow", &follow) || !request_flag(request, "previous", &previous) ||
        !request_number(request, "tail", 0, INT32_MAX, &tail) ||
        !request_number(request, "index", 0, max_int(job->roles[role].replicas - 1, 0), &index))
        return;
    const char *container = text_or(request_query(request, "container"), job->roles[role].container);
    if (!tree_find(tree_get(job->roles[role].template, "spec.containers"), "name", container) &&
        !tree_find(tree_get(job->roles[role].template, "spec.initContainers"), "name", container)) {
        reply_problem(request, 400, "container", "the %s pods have no container \"%.80s\"",
                      job->roles[role].name, container);
        return;
    }
    autofree char *pod_name = job_pod_name(job, role, (int)index);
    autofree char *pod = kube_path("v1", "pods", job->namespace, pod_name);
    autofree char *path =
        xasprintf("%s/log?container=%s%s%s%s", pod, container, follow ? "&follow=true" : "",
                  previous ? "&previous=true" : "", tail >= 0 ? FORMAT("&tailLines=%d", (int)tail) : "");
    logs_relay(request, member, pod_name, path, finished);
}

static void on_job(void *context, json_t *row, const char *failure)
{
    struct request *request = context;

    if (jobs_reply_missing(request, row, failure))
        return;
    struct member *member = member_find(request->gateway, tree_text(row, "cluster"));
    const struct copy *copy =
        member ? copy_find(member, tree_text(row, "namespace"), tree_text(row, "name")) : NULL;
    job_auto *job = intent_load_job(row);
    bool finished = tree_get(row, "finished_at") != NULL;

    if (member && !member_is_current(member))
        reply_problem(request, 503, NULL, "cluster %s is not ready: %s", member->candidate->name,
                      text_or(member->candidate->trouble, "connecting"));
    /* Pods of this name may by now be another job's. */
    else if (job && copy && tree_is(row, "id", copy->job_id))
        open_stream(request, member, job, finished);
    else if (finished)
        reply_problem(request, 404, NULL, "the pods of job %s, and their logs, are gone",
                      tree_text(row, "name"));
    else
        reply_problem(request, 409, NULL, "job %s is %s, and has no pod yet", tree_text(row, "name"),
                      tree_text(row, "state"));
}

void route_job_logs(struct request *request)
{
    jobs_find(request, JOB_WITH_INTENT, on_job, request);
}
