/* Shells and forwarded ports. The gateway checks who asks and records it, and then only passes bytes on. */
#include "gateway/jobs/service.h"

struct tunnel {
    struct jobs *jobs;
    const struct tunnel_handlers *handlers; /* NULL once it is cancelled */
    void *context;
    char *cluster, *path, *upgrade;
    const char *method;
    struct kube_call *call;
    struct timer *refusal;
    struct problem problem;
    bool recording, open;
};

void tunnel_cancel(struct tunnel *tunnel)
{
    tunnel->handlers = NULL;
    if (tunnel->recording)
        return;
    if (tunnel->call)
        kube_cancel(tunnel->call);
    timer_free(tunnel->refusal);
    problem_clear(&tunnel->problem);
    free(tunnel->cluster);
    free(tunnel->path);
    free(tunnel->upgrade);
    free(tunnel);
}

static void end(void *context)
{
    struct tunnel *tunnel = context;

    if (tunnel->handlers)
        tunnel->handlers->closed(tunnel->context, &tunnel->problem);
    tunnel_cancel(tunnel);
}

static void on_upgraded(void *context, const char *head)
{
    struct tunnel *tunnel = context;

    tunnel->open = true;
    tunnel->handlers->opened(tunnel->context, head);
}

static bool on_data(void *context, const char *bytes, size_t length)
{
    struct tunnel *tunnel = context;

    tunnel->handlers->data(tunnel->context, bytes, length);
    return true;
}

static void on_drained(void *context)
{
    struct tunnel *tunnel = context;

    tunnel->handlers->drained(tunnel->context);
}

static void on_done(void *context, const struct kube_reply *reply)
{
    struct tunnel *tunnel = context;

    tunnel->call = NULL;
    if (!tunnel->open && reply->status == 403)
        problem_set(
            &tunnel->problem, PROBLEM_FORBIDDEN, NULL,
            "cluster %s does not let the gateway into pods; `muster doctor` tells an admin what it lacks",
            tunnel->cluster);
    else if (!tunnel->open)
        problem_set(&tunnel->problem,
                    reply->status / 100 == 4 || reply->status == 500 ? PROBLEM_CONFLICT : PROBLEM_UNAVAILABLE,
                    NULL, "cannot enter the pod, which must be running: %s", reply->message);
    end(tunnel);
}

static void on_recorded(void *context, const struct store_result *result)
{
    struct tunnel *tunnel = context;
    const struct member *member = members_find(tunnel->jobs->uses.members, tunnel->cluster);

    tunnel->recording = false;
    if (problem_check_store(&tunnel->problem, result->failure) && (!member || !member_kube(member)))
        problem_set(&tunnel->problem, PROBLEM_NOT_FOUND, NULL, "cluster %s has been removed",
                    tunnel->cluster);
    if (tunnel->problem.kind || !tunnel->handlers)
        end(tunnel);
    else
        tunnel->call = kube_start(member_kube(member), &(struct kube_request){.method = tunnel->method,
                                                                              .path = tunnel->path,
                                                                              .accept = "*/*",
                                                                              .timeout = -1,
                                                                              .for_caller = true,
                                                                              .on_data = on_data,
                                                                              .upgrade = tunnel->upgrade,
                                                                              .on_upgraded = on_upgraded,
                                                                              .on_drained = on_drained,
                                                                              .on_done = on_done,
                                                                              .context = tunnel});
}

struct tunnel *jobs_open_tunnel(struct jobs *jobs, struct actor actor, const struct tunnel_target *target,
                                const struct tunnel_handlers *handlers, void *context)
{
    struct tunnel *tunnel = xcalloc(1, sizeof *tunnel);
    autofree char *pod = kube_path("v1", "pods", target->namespace, target->pod);

    *tunnel = (struct tunnel){jobs,
                              handlers,
                              context,
                              xstrdup(target->cluster),
                              xasprintf("%s/%s%s", pod, target->subresource, target->query),
                              xstrdup(target->upgrade),
                              text_equal(target->method, "POST") ? "POST" : "GET",
                              .refusal = timer_new(jobs->uses.loop, end, tunnel)};
    tunnel->recording = caller_has_role(actor.caller, ACCESS_USER, &tunnel->problem) &&
                        caller_may_change(actor.caller, target->namespace, &tunnel->problem);
    if (tunnel->recording)
        store_add_audit(jobs->uses.store,
                        &(struct audit_record){actor.caller->name, actor.address,
                                               FORMAT("job.%s", target->subresource),
                                               text_or(target->job_id, ""),
                                               FORMAT("%s/%s on %s: %.200s", target->namespace, target->pod,
                                                      target->cluster, target->summary)},
                        on_recorded, tunnel);
    else
        timer_set(tunnel->refusal, 0);
    return tunnel;
}

bool tunnel_send(struct tunnel *tunnel, const char *bytes, size_t length)
{
    return kube_send(tunnel->call, bytes, length);
}

void tunnel_pause(struct tunnel *tunnel, bool paused)
{
    kube_pause(tunnel->call, paused);
}
