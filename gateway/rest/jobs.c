/* Reading jobs: one, a page of them, their events, incidents and manifests, and why they are where they are.
 */
#include "api/schema/schema.h"
#include "gateway/rest/handlers.h"

static void on_job(void *request, const struct problem *problem, const struct job_result *result)
{
    if (!reply_problem(request, problem))
        reply_json(request, 200, job_view(request, result->job));
}

void route_get_job(struct request *request)
{
    find_job(request, JOB_ALONE, on_job);
}

static void on_events(void *request, const struct problem *problem, const struct job_result *result)
{
    if (reply_problem(request, problem))
        return;
    json_t *items = json_array();
    ARRAY_EACH(event, result->events, result->event_count)
        json_array_append_new(items,
                              event->incident ? incident_view(request, event) : event_view(request, event));
    reply_json(request, 200, json_pack("{s:o}", "items", items));
}

void route_job_events(struct request *request)
{
    find_job(request, JOB_WITH_EVENTS, on_events);
}

void route_job_incidents(struct request *request)
{
    find_job(request, JOB_WITH_INCIDENTS, on_events);
}

static void on_why(void *request, const struct problem *problem, const struct job_result *result)
{
    struct jobs *jobs = request_services(request)->jobs;
    struct place_in_line place;
    refusal_auto size = {0};

    if (reply_problem(request, problem))
        return;
    json_t *view = job_view(request, result->job);
    if (jobs_find_in_line(jobs, result->job, &place))
        tree_set(view, "line",
                 json_pack("{s:I,s:i,s:s,s:o}", "position", (json_int_t)place.position, "waiting",
                           place.waiting, "reason", place.why->reason, "message",
                           tree_string(place.why->message)));
    if (jobs_explain_size(jobs, result->job, &size))
        tree_set(view, "growth",
                 json_pack("{s:s,s:o}", "reason", size.reason, "message", tree_string(size.message)));
    tree_set(view, "profile", tree_string(result->job->cluster ? job_row_profiles(result->job) : NULL));
    tree_set(view, "clusters", jobs_verdicts(jobs, result->job));
    tree_set(view, "failure", failure_view(request, result->logs, result->log_count));
    reply_json(request, 200, view);
}

void route_job_why(struct request *request)
{
    struct job_key key = job_key_of(request);

    jobs_find_with_failure(request_services(request)->jobs, request_caller(request), &key, on_why, request);
}

static void on_manifest(void *request, const struct problem *problem, const struct job_result *result)
{
    if (reply_problem(request, problem))
        return;
    json_t *manifest = job_row_manifest(result->job);
    json_object_del(tree_get(manifest, "metadata"), "managedFields");
    reply_json(request, 200, manifest);
}

void route_job_manifest(struct request *request)
{
    find_job(request, JOB_WITH_MANIFEST, on_manifest);
}

static bool read_selector(const struct request *request, struct selector *selector, struct error *error)
{
    return selector_parse(selector, text_or(request_query(request, "labelSelector"), ""), error);
}

static void on_page(void *request, const struct store_result *result)
{
    if (reply_store_failure(request, result->failure))
        return;
    json_t *items = json_array();
    selector_auto selector = {0};
    read_selector(request, &selector, &(struct error){0});
    for (size_t i = 0; i < result->count; i++) {
        labels_auto labels = {0};

        labels_read(&labels, result->jobs[i].labels);
        if (!selector_mismatch(&selector, &labels))
            json_array_append_new(items, job_view(request, &result->jobs[i]));
    }
    page_reply(request, items, result->more ? result->jobs[result->count - 1].seq : 0);
}

static bool check_state(struct request *request, const char *state)
{
    if (!state || text_index(state, job_state_names, STATE_COUNT) >= 0)
        return true;
    json_auto_t *states = json_object();
    for (int i = 0; i < STATE_COUNT; i++)
        json_object_set_new(states, job_state_names[i], json_true());
    autofree char *advice = strcasecmp(state, "Pending") == 0
                                ? xstrdup("; a job that waits is Queued, Provisioning or Starting")
                                : schema_suggest(state, states);
    return request_refuse(request, PROBLEM_MALFORMED, "state", "no such state%s", advice);
}

void route_list_jobs(struct request *request)
{
    autofree char *search =
        request_query(request, "search") ? text_lower(request_query(request, "search")) : NULL;
    struct job_filter filter = {.state = request_query(request, "state"),
                                .namespace = request_query(request, "namespace"),
                                .search = search,
                                .cluster = request_query(request, "cluster"),
                                .name = request_query(request, "name"),
                                .submitter = request_query(request, "submitter"),
                                .with_labels = request_query(request, "labelSelector") != NULL};
    selector_auto selector = {0};
    struct error error;

    if (!read_selector(request, &selector, &error))
        request_refuse(request, PROBLEM_MALFORMED, "labelSelector", "%s", error.text);
    else if (search && filter.name)
        request_refuse(request, PROBLEM_MALFORMED, "search",
                       "finds part of a name, and so does not go with `name`");
    else if (page_read_query(request, &filter.before, &filter.limit) && check_state(request, filter.state))
        jobs_list(request_services(request)->jobs, request_caller(request), filter,
                  request_query(request, "queue"), on_page, request);
}
