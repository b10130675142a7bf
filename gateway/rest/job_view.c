/* Jobs and their events, as this API names and shows them. */
#include "api/job/log_lines.h"
#include "api/job/status.h"
#include "gateway/rest/handlers.h"

struct job_key job_key_of(const struct request *request)
{
    return (struct job_key){
        request_subject(request),
        text_or(request_query(request, "namespace"), caller_home(request_caller(request))),
        request_subject(request)};
}

static json_t *roles_view(const struct job_row *job, const struct status *status)
{
    json_t *roles = json_array();

    for (int i = 0; i < job->sizes.count; i++) {
        const struct role_size *size = &job->sizes.items[i];
        const struct role_status *role = status_role(status, size->name, i);
        int active = job->finished_at && !job->lingers ? 0 : role->active;
        autofree char *failed = status_indexes(role, SLOT_FAILED);

        json_array_append_new(roles, json_pack("{s:s,s:i,s:i,s:i,s:i,s:i,s:i,s:s*}", "name", size->name,
                                               "replicas", size->replicas, "active", active, "running",
                                               min_int(role->ready, active), "succeeded", role->succeeded,
                                               "failed", role->failed, "stopped",
                                               job->state == STATE_SUCCEEDED ? status_count_stopped(role) : 0,
                                               "failedIndexes", *failed ? failed : NULL));
    }
    return roles;
}

json_t *job_view(const struct request *request, const struct job_row *job)
{
    const struct status *status = job_row_status(job);
    explanation_auto why = jobs_explain(request_services(request)->jobs, request_caller(request), job);

    /* clang-format off */
    return json_pack("{s:s,s:s,s:s,s:s,s:s,s:s,s:o,s:o,s:s?,s:i,s:o,s:o,s:I,s:i,s:i,s:i,s:o*,s:o?,s:o?,s:o?,s:o?}",
                     "id", job->id,
                     "name", job->name,
                     "namespace", job->namespace,
                     "kind", job->kind,
                     "queue", job->queue,
                     "state", job_state_names[job->state],
                     "reason", tree_string(why.reason),
                     "message", tree_string(why.message),
                     "cluster", job->cluster,
                     "attempt", job->attempt,
                     "warnings", jobs_warnings(request_services(request)->jobs, job),
                     "roles", roles_view(job, status),
                     "gpus", (json_int_t)job_row_accelerators(job),
                     "priority", job->priority,
                     "restarts", status->restarts,
                     "recoveries", status->recoveries,
                     "createdAt", tree_moment(job->created_at),
                     "submitter", tree_string(job->submitter),
                     "estimatedStart", tree_moment(jobs_estimate_start(request_services(request)->jobs, job)),
                     "startedAt", tree_moment(status->started_at),
                     "finishedAt", tree_moment(job->finished_at));
    /* clang-format on */
}

json_t *event_view(const struct request *request, const struct event_row *event)
{
    autofree char *message = reason_describe(&event->reason, request_caller(request));
    json_t *job = event->id ? json_pack("{s:s,s:s,s:s,s:s}", "id", event->id, "namespace", event->namespace,
                                        "name", event->name, "kind", event->kind)
                            : NULL;

    return json_pack("{s:s,s:o,s:o,s:s?,s:i,s:o*,s:o}", "state", job_state_names[event->state], "reason",
                     tree_string(reason_word(&event->reason)), "message", tree_string(message), "cluster",
                     event->cluster, "attempt", event->attempt, "job", job, "time", tree_moment(event->at));
}

json_t *incident_view(const struct request *request, const struct event_row *event)
{
    static const char *const details[] = {"culprit", "node", "pods", "podCount", "action", "spent", "advice"};
    json_t *view = event_view(request, event);
    int64_t reported_at = tree_time(event->incident, "time"), at = reported_at ? reported_at : event->at,
            recovered_at = max64(event->recovered_at, tree_time(event->incident, "recoveredAt"));

    json_object_del(view, "state");
    tree_set(view, "time", tree_moment(at));
    tree_set(view, "cluster", tree_string(event->reason.cluster));
    ARRAY_EACH(detail, details, ARRAY_LEN(details))
        tree_copy(view, *detail, event->incident, *detail);
    tree_set(view, "recoveredAt", recovered_at ? tree_moment(recovered_at) : json_null());
    tree_set(view, "downSeconds",
             recovered_at ? json_integer(max64(recovered_at - at, 0) / SECOND) : json_null());
    return view;
}

static json_t *last_words_view(const struct request *request, const struct log_row *log)
{
    json_t *lines = json_array();
    const char *kept = text_or(log->last_lines, "");
    struct log_line line;

    for (const char *rest = kept + log_lines_find_last(kept, strlen(kept), LOG_LAST_LINES);
         log_line_read(&line, rest, strlen(rest)); rest += line.size)
        json_array_append_new(lines, tree_string(FORMAT("%.*s", (int)line.length, line.text)));
    return json_pack("{s:o,s:o?,s:o,s:o?,s:o?,s:o?,s:o,s:o*,s:o*}", "pod", tree_string(log->pod), "node",
                     tree_string(log->node), "container", tree_string(log->container), "exitCode",
                     log->ended_at ? json_integer(log->exit_code) : NULL, "reason", tree_string(log->reason),
                     "finishedAt", tree_moment(log->ended_at), "lines", lines, "message",
                     tree_string(log->message), "diagnosis",
                     jobs_diagnose(request_services(request)->jobs, log));
}

json_t *failure_view(const struct request *request, const struct log_row *logs, size_t count)
{
    json_t *view = count ? last_words_view(request, logs) : NULL;

    for (size_t i = 1; i < count; i++)
        json_array_append_new(tree_array(view, "others"), last_words_view(request, &logs[i]));
    return view;
}

void find_job(struct request *request, enum job_detail detail, job_done *done)
{
    struct job_key key = job_key_of(request);

    jobs_find(request_services(request)->jobs, request_caller(request), &key, detail, done, request);
}
