/* A job's pods: their logs, a shell in one, and its ports. */
#include "gateway/rest/handlers.h"

static bool read_choice(struct request *request, struct container_choice *choice)
{
    *choice =
        (struct container_choice){request_query(request, "role"), request_query(request, "container"), -1};
    return request_number(request, "index", 0, JOB_MOST_PODS, &choice->index);
}

static bool read_log_request(struct request *request, struct log_request *kept)
{
    const char *since = request_query(request, "since");
    int64_t attempt = 0;

    *kept = (struct log_request){.tail = -1, .since = clock_parse_nanos(since)};
    if (!request_flag(request, "follow", &kept->follow) ||
        !request_flag(request, "previous", &kept->previous) || !request_flag(request, "all", &kept->all) ||
        !request_flag(request, "across", &kept->across) ||
        !request_flag(request, "timestamps", &kept->timestamps) ||
        !request_number(request, "tail", 0, INT32_MAX, &kept->tail) ||
        !request_number(request, "attempt", 1, INT32_MAX, &attempt))
        return false;
    kept->attempt = (int)attempt;
    kept->follow |= kept->across;
    if (kept->previous && (kept->all || kept->attempt || kept->across))
        return request_refuse(request, PROBLEM_MALFORMED, "previous",
                              "names one run, and so goes with none of all, attempt and across");
    return !since || kept->since ||
           request_refuse(request, PROBLEM_MALFORMED, "since",
                          "must be a time, such as 2026-01-31T09:00:00Z");
}

static void on_job_to_log(void *request, const struct problem *failure, const struct job_result *result)
{
    struct container_choice choice;
    log_source_auto source = {0};
    problem_auto problem = {0};

    if (reply_problem(request, failure) || !read_choice(request, &choice) ||
        !read_log_request(request, &source.kept))
        return;
    if (jobs_locate_log(request_services(request)->jobs, result->job, choice, &source, &problem))
        reply_log(request, &source);
    else
        reply_problem(request, &problem);
}

void route_job_logs(struct request *request)
{
    find_job(request, JOB_WITH_INTENT, on_job_to_log);
}

static void on_job_to_enter(void *request, const struct problem *failure, const struct job_result *result)
{
    const struct job_row *row = result->job;
    struct container_choice choice;
    problem_auto problem = {0};

    if (reply_problem(request, failure) || !read_choice(request, &choice))
        return;
    bool runs = text_ends(request_path(request), "/exec");
    job_auto *job = jobs_find_remote(request_services(request)->jobs, row, &problem) ? job_of_row(row) : NULL;
    autofree char *pod = job ? jobs_choose_container(row, job, &choice, &problem) : NULL;
    if (pod)
        reply_tunnel(
            request,
            (struct tunnel_target){row->cluster, row->namespace, pod, runs ? "exec" : "portforward", row->id},
            runs ? choice.container : NULL);
    else if (!reply_problem(request, &problem))
        reply_store_failure(request, "the job's stored form is unreadable");
}

void route_exec(struct request *request)
{
    if (request_query(request, "command"))
        find_job(request, JOB_WITH_INTENT, on_job_to_enter);
    else
        request_refuse(request, PROBLEM_MALFORMED, "command",
                       "is required, once for the program and once for each argument");
}

void route_port_forward(struct request *request)
{
    int64_t port = 0;

    if (!request_number(request, "ports", 1, UINT16_MAX, &port))
        return;
    if (port)
        find_job(request, JOB_WITH_INTENT, on_job_to_enter);
    else
        request_refuse(request, PROBLEM_MALFORMED, "ports", "is required; give the pod's port");
}
