/* Streams one pod's log from its cluster. A slow reader slows the cluster's stream instead of filling memory.
 */
#include "api/names.h"
#include "gateway/dispatch/member.h"
#include "gateway/http/routes.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>

enum { MOST_BUFFERED = 256 << 10, STALLED_READER_SECONDS = 60 };

struct stream {
    struct request *request;
    struct kube_call *call;
    char *pod;
    bool started, job_finished;
};

static struct evhttp_connection *connection_of(const struct stream *stream)
{
    return evhttp_request_get_connection(stream->request->http);
}

static void destroy(struct stream *stream)
{
    free(stream->pod);
    free(stream);
}

static void on_client_gone(struct evhttp_connection *connection, void *context)
{
    struct stream *stream = context;

    kube_cancel(stream->call);
    /* evhttp leaves a request that it has cut loose for us to free, and frees any other itself. */
    if (!connection_of(stream))
        evhttp_request_free(stream->request->http);
    request_free(stream->request);
    destroy(stream);
}

static void on_drained(struct evhttp_connection *connection, void *context)
{
    kube_pause(((struct stream *)context)->call, false);
}

static bool on_data(void *context, const char *bytes, size_t length)
{
    struct stream *stream = context;
    struct bufferevent *socket = evhttp_connection_get_bufferevent(connection_of(stream));

    if (!stream->started) {
        stream->started = true;
        request_add_header(stream->request, "Content-Type", "text/plain; charset=utf-8");
        request_add_header(stream->request, "X-Content-Type-Options", "nosniff");
        evhttp_send_reply_start(stream->request->http, 200, NULL);
        /* A quiet pod is no idle connection. */
        bufferevent_set_timeouts(socket, NULL, &(struct timeval){.tv_sec = STALLED_READER_SECONDS});
    }
    struct evbuffer *chunk = mem_check(evbuffer_new());
    evbuffer_add(chunk, bytes, length);
    evhttp_send_reply_chunk_with_cb(stream->request->http, chunk, on_drained, stream);
    evbuffer_free(chunk);
    if (evbuffer_get_length(bufferevent_get_output(socket)) > MOST_BUFFERED)
        kube_pause(stream->call, true);
    return true;
}

static void on_end(void *context, const struct kube_reply *reply)
{
    struct stream *stream = context;
    struct request *request = stream->request;
    struct evhttp_connection *connection = connection_of(stream);

    evhttp_connection_set_closecb(connection, NULL, NULL);
    if (stream->started) {
        evhttp_connection_set_timeout(connection, STALLED_READER_SECONDS);
        /* Without its last chunk, the client can tell that the log was cut short. */
        if (reply->ok)
            evhttp_send_reply_end(request->http);
        else
            evhttp_connection_free(connection);
        request_free(request);
    } else if (reply->ok || reply->status == 400 || reply->status == 404) {
        reply_problem(request, stream->job_finished ? 404 : 409, NULL, "pod %s has no log%s: %s", stream->pod,
                      stream->job_finished ? "" : " yet", reply->ok ? "it has no node" : reply->message);
    } else {
        reply_problem(request, 503, NULL, "the cluster gave no log for pod %s: %s", stream->pod,
                      reply->message);
    }
    destroy(stream);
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
    /* The client may have gone while the job was looked up. */
    if (!evhttp_request_get_connection(request->http)) {
        reply_json(request, 204, NULL);
        return;
    }

    struct stream *stream = xcalloc(1, sizeof *stream);
    *stream = (struct stream){
        .request = request, .pod = job_pod_name(job, role, (int)index), .job_finished = finished};
    autofree char *pod = kube_path("v1", "pods", job->namespace, stream->pod);
    autofree char *path =
        xasprintf("%s/log?container=%s%s%s%s", pod, container, follow ? "&follow=true" : "",
                  previous ? "&previous=true" : "", tail >= 0 ? FORMAT("&tailLines=%d", (int)tail) : "");
    evhttp_connection_set_closecb(connection_of(stream), on_client_gone, stream);
    stream->call = kube_start(member->kube, &(struct kube_request){.method = "GET",
                                                                   .path = path,
                                                                   .accept = "*/*",
                                                                   .timeout = -1,
                                                                   .pausable = true,
                                                                   .on_data = on_data,
                                                                   .on_done = on_end,
                                                                   .context = stream});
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
