/* Shells and forwarded ports. The gateway checks who asks and records it, and then only passes bytes on. */
#include "api/objects/profile.h"
#include "gateway/jobs/service.h"

struct tunnel {
    struct jobs *jobs;
    const struct tunnel_handlers *handlers; /* A cancelled tunnel has none. */
    void *context;
    char *cluster, *path, *upgrade;
    const char *method, *container;
    struct kube_call *call;
    struct timer *refusal;
    struct problem problem;
    struct arena arena;
    struct audit_record audit;
    bool is_admin, only_forwards, in_store, open;
};

void tunnel_cancel(struct tunnel *tunnel)
{
    tunnel->handlers = NULL;
    if (tunnel->in_store)
        return;
    if (tunnel->call)
        kube_cancel(tunnel->call);
    timer_free(tunnel->refusal);
    problem_clear(&tunnel->problem);
    arena_clear(&tunnel->arena);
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

    tunnel->in_store = false;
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

static void on_job(void *context, const struct store_result *result)
{
    struct tunnel *tunnel = context;
    struct problem *problem = &tunnel->problem;
    job_auto *job = result->job ? jobs_load(result->job, problem) : NULL;

    if (problem_check_store(problem, result->failure) && !result->job)
        problem_set(problem, PROBLEM_NOT_FOUND, NULL, "the pod's job has been deleted");
    if (job && !tunnel->is_admin)
        admission_check_secrets(tunnel->jobs, job, tunnel->audit.actor,
                                "only they or an admin may enter its pods", &problem->findings);
    if (job && !tunnel->is_admin && tunnel->container && job_row_profiles(result->job) &&
        !profile_job_has_container(job, tunnel->container))
        findings_error(&problem->findings, "container",
                       "is none of the job's own, and only an admin may enter a profile's; name another");
    if (job && problem_check(problem, PROBLEM_FORBIDDEN) &&
        (tunnel->is_admin || tunnel->only_forwards || admission_check_entry(tunnel->jobs, job, problem))) {
        store_add_audit(tunnel->jobs->uses.store, &tunnel->audit, on_recorded, tunnel);
        return;
    }
    tunnel->in_store = false;
    end(tunnel);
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
    struct arena *arena = &tunnel->arena;
    tunnel->audit = (struct audit_record){
        .actor = arena_text(arena, actor.caller->name),
        .address = arena_text(arena, actor.address),
        .action = arena_text(arena, FORMAT("job.%s", target->subresource)),
        .subject = arena_text(arena, target->job_id),
        .detail = arena_text(arena, FORMAT("%s/%s on %s: %.200s", target->namespace, target->pod,
                                           target->cluster, target->summary))};
    tunnel->container = target->container && *target->container ? arena_text(arena, target->container) : NULL;
    tunnel->is_admin = actor.caller->access == ACCESS_ADMIN;
    tunnel->only_forwards = text_equal(target->subresource, "portforward");
    tunnel->in_store = caller_has_role(actor.caller, ACCESS_USER, &tunnel->problem) &&
                       caller_may_change(actor.caller, target->namespace, &tunnel->problem);
    if (tunnel->in_store)
        store_find_job(jobs->uses.store, &(struct job_key){target->job_id}, JOB_WITH_INTENT, on_job, tunnel);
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
