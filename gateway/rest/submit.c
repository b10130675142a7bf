/* Submitting a job, or a file of jobs and companions. The request's state is what has been taken so far. */
#include "gateway/rest/handlers.h"

static void add_forecast(json_t *view, const struct forecast *forecast)
{
    tree_set(view, "reason", json_string(forecast->outcome->reason));
    tree_set(view, "message", tree_string(forecast->outcome->message));
    tree_set(view, "cluster", tree_string(forecast->cluster));
    tree_set(view, "clusters", json_incref(forecast->verdicts));
}

static json_t *view_of(const struct request *request, const struct job_result *result)
{
    json_t *view = job_view(request, result->job);

    if (result->forecast)
        add_forecast(view, result->forecast);
    return view;
}

static void release(void *taken)
{
    json_decref(taken);
}

static json_t *taken_by(struct request *request)
{
    if (!request_state(request))
        request_set_state(request, json_pack("{s:[],s:[]}", "items", "companions"), release);
    return request_state(request);
}

static void on_each(void *request, const struct job_result *result)
{
    json_t *view = result->job ? view_of(request, result) : json_copy((json_t *)result->companion);

    if (!result->job)
        tree_set(view, "changed", json_boolean(result->changed));
    json_array_append_new(tree_get(taken_by(request), result->job ? "items" : "companions"), view);
}

static int status_of(struct request *request)
{
    bool dry_run = false;

    request_flag(request, "dryRun", &dry_run);
    return dry_run ? 200 : 201;
}

static void on_job(void *request, const struct problem *problem, const struct job_result *result)
{
    if (reply_problem(request, problem))
        return;
    json_t *view = result->job ? view_of(request, result)
                               : json_incref(json_array_get(tree_get(taken_by(request), "items"), 0));
    if (status_of(request) == 201)
        reply_add_header(request, "Location", FORMAT("/v1/jobs/%s", tree_text(view, "id")));
    reply_json(request, status_of(request), view);
}

static void on_file(void *request, const struct problem *problem, const struct job_result *result)
{
    if (reply_problem(request, problem))
        return;
    if (result->job)
        on_each(request, result);
    tree_set(taken_by(request), "warnings", findings_to_json(&problem->findings, false));
    reply_json(request, status_of(request), json_incref(taken_by(request)));
}

static void submit(struct request *request, bool one_job)
{
    struct job_submission submission = {.namespace = request_query(request, "namespace"),
                                        .idempotency_key = request_header(request, "Idempotency-Key"),
                                        .each = on_each,
                                        .one_job = one_job,
                                        .rerun_of = request_query(request, "rerunOf")};

    submission.manifest = request_body(request, &submission.length);
    if (request_flag(request, "dryRun", &submission.dry_run) &&
        request_flag(request, "forJobs", &submission.for_jobs))
        jobs_submit(request_services(request)->jobs, request_actor(request), &submission,
                    one_job ? on_job : on_file, request);
}

void route_submit(struct request *request)
{
    submit(request, true);
}

void route_submit_file(struct request *request)
{
    submit(request, false);
}
