/* Changing jobs: cancel, suspend, resume, scale, move and delete. */
#include "gateway/rest/handlers.h"

static void on_done(void *request, const struct problem *problem, const struct job_result *result)
{
    if (reply_problem(request, problem))
        return;
    if (result->job)
        reply_json(request, text_equal(request_method(request), "DELETE") ? 202 : 200,
                   job_view(request, result->job));
    else
        reply_json(request, 204, NULL);
}

static void command(struct request *request, struct job_command command)
{
    struct job_key key = job_key_of(request);

    jobs_command(request_services(request)->jobs, request_actor(request), &key, &command, on_done, request);
}

void route_cancel(struct request *request)
{
    command(request, (struct job_command){JOB_CANCEL});
}

void route_suspend(struct request *request)
{
    command(request, (struct job_command){JOB_SUSPEND});
}

void route_resume(struct request *request)
{
    command(request, (struct job_command){JOB_RESUME});
}

void route_delete_job(struct request *request)
{
    command(request, (struct job_command){JOB_DELETE});
}

void route_scale(struct request *request)
{
    const json_t *body = request_document(request, "ScaleRequest");

    if (body)
        command(request, (struct job_command){JOB_SCALE, .role = tree_text(body, "role"),
                                              .replicas = (int)tree_int(body, "replicas", 0)});
}

void route_move(struct request *request)
{
    const json_t *body = request_document(request, "MoveRequest");

    if (body && !json_object_size(body))
        request_refuse(request, PROBLEM_INVALID, "queue", "is required, unless there is a priority");
    else if (body)
        command(request, (struct job_command){JOB_MOVE, .queue = tree_text(body, "queue"),
                                              .sets_priority = tree_get(body, "priority") != NULL,
                                              .priority = (int)tree_int(body, "priority", 0)});
}
