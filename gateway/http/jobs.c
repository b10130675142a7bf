/* Reading jobs: one, a page of them, their events, and why they are where they are. */
#include "api/schema.h"
#include "gateway/dispatch/attempt.h"
#include "gateway/http/routes.h"

static const char *namespace_of(const struct request *request)
{
    return text_or(request_query(request, "namespace"), caller_home(request->caller));
}

void jobs_find(struct request *request, enum job_detail detail, store_done *done, void *context)
{
    store_find_job(request->gateway->store, request->subject, namespace_of(request), detail, done, context);
}

bool jobs_reply_missing(struct request *request, const json_t *row, const char *failure)
{
    bool missing = !row || !caller_sees(request->caller, tree_text(row, "namespace"));

    if (!reply_store_failure(request, failure) && missing)
        reply_problem(request, 404, NULL, "no job has the id \"%.100s\", or that name in namespace %.100s",
                      request->subject, namespace_of(request));
    return missing;
}

/* A displaced job's message says "... for job NAMESPACE/NAME (ID), ...", which not every caller may know. */
static void jobs_conceal(const struct request *request, json_t *view)
{
    static const char marker[] = " for job ";
    const char *message = tree_text(view, "message");
    const char *who = tree_is(view, "reason", "Preempted") || tree_is(view, "reason", "Shrunk")
                          ? strstr(message, marker)
                          : NULL,
               *end = who ? strchr(who, ')') : NULL;

    if (end && !caller_sees(request->caller,
                            FORMAT("%.*s", (int)strcspn(who + strlen(marker), "/"), who + strlen(marker))))
        tree_set(view, "message",
                 tree_format("%.*s for another tenant's job%s", (int)(who - message), message, end + 1));
}

static json_t *or_null(json_t *value)
{
    return value ? value : json_null();
}

static json_t *roles_view(const json_t *row)
{
    static const char *const counts[] = {"active", "succeeded", "failed"};
    json_t *roles = json_array();

    TREE_EACH_FIELD(size, tree_get(row, "sizes")) {
        const json_t *status = json_object_get(tree_get(row, "status.roles"), size.key);
        json_t *role = json_pack("{s:s,s:O}", "name", size.key, "replicas", size.value);

        for (size_t i = 0; i < ARRAY_LEN(counts); i++)
            tree_set(role, counts[i], json_integer(tree_int(status, counts[i], 0)));
        /* Pods that outlast the job are the operator's to remove, and are not followed. */
        if (tree_get(row, "finished_at"))
            tree_set(role, "active", json_integer(0));
        json_array_append_new(roles, role);
    }
    return roles;
}

/* Why a job waits changes with every report, so it is worked out when asked for and never stored. */
static void add_live_reason(struct gateway *gateway, json_t *job)
{
    const struct intent *intent = intent_find(gateway, tree_text(job, "id"));
    const char *trouble = intent && intent->attempt ? intent->attempt->member->candidate->trouble : NULL;

    const struct member *unheard =
        intent && intent->held && !intent->attempt ? recovery_awaits(gateway) : NULL;

    if (unheard && tree_is(job, "state", "Queued")) {
        tree_set(job, "reason", json_string("Recovering"));
        tree_set(job, "message",
                 tree_format("it is from a backup and may have run since, so it waits until %s is heard from "
                             "or declared lost",
                             unheard->candidate->name));
    } else if (trouble && tree_text(job, "cluster")) {
        tree_set(job, "reason", json_string("ClusterNotReady"));
        tree_set(job, "message",
                 tree_format("%s is not ready: %s; last heard: %s", tree_text(job, "cluster"), trouble,
                             tree_text(job, "message")));
    } else if (intent && intent->ticket.prev && tree_is(job, "state", "Queued")) {
        const struct refusal *summary = scheduler_summary(gateway->scheduler, &intent->ticket, clock_now());
        bool displaced = tree_is(job, "reason", "Preempted");

        tree_set(job, "message",
                 displaced ? tree_format("%s; now: %s", tree_text(job, "message"), summary->message)
                           : tree_string(summary->message));
        if (!displaced)
            tree_set(job, "reason", tree_string(summary->reason));
    }
}

json_t *jobs_view(const struct request *request, const json_t *row)
{
    static const char *const copied[] = {"id",     "name",    "namespace", "kind",    "queue",   "state",
                                         "reason", "message", "cluster",   "attempt", "warnings"};
    json_t *job = json_object();

    for (size_t i = 0; i < ARRAY_LEN(copied); i++)
        tree_set(job, copied[i], or_null(json_incref(tree_get(row, copied[i]))));
    tree_set(job, "roles", roles_view(row));
    json_int_t gpus = 0;
    TREE_EACH_FIELD(size, tree_get(row, "sizes"))
        gpus += json_integer_value(size.value) *
                min64(json_integer_value(json_object_get(tree_get(row, "devices"), size.key)), INT32_MAX);
    tree_set(job, "gpus", json_integer(gpus));
    tree_set(job, "priority", json_integer(tree_int(row, "priority", 0)));
    tree_set(job, "restarts", json_integer(tree_int(row, "status.restarts", 0)));
    tree_set(job, "recoveries", json_integer(tree_int(row, "status.recoveries", 0)));
    tree_set(job, "createdAt", tree_moment(tree_int(row, "created_at", 0)));
    tree_set(job, "startedAt", or_null(tree_moment(tree_time(row, "status.startTime"))));
    tree_set(job, "finishedAt", or_null(tree_moment(tree_int(row, "finished_at", 0))));
    TREE_EACH(condition, tree_get(row, "status.conditions")) {
        const char *field = tree_is(condition, "type", "GangSchedulerAbsent") ? "schedulerName"
                            : tree_is(condition, "type", "ResizeRefused")     ? "replicas"
                                                                              : NULL;
        if (field)
            json_array_append_new(tree_array(job, "warnings"),
                                  json_pack("{s:s,s:s}", "field", field, "message",
                                            text_or(tree_text(condition, "message"), "")));
    }
    jobs_conceal(request, job);
    add_live_reason(request->gateway, job);
    return job;
}

void jobs_present_event(const struct request *request, json_t *event)
{
    tree_set(event, "time", tree_moment(tree_int(event, "at", 0)));
    tree_set(event, "cluster", or_null(json_incref(tree_get(event, "cluster"))));
    json_object_del(event, "at");
    json_object_del(event, "seq");
    jobs_conceal(request, event);
}

static void on_job(void *context, json_t *row, const char *failure)
{
    struct request *request = context;

    if (!jobs_reply_missing(request, row, failure))
        reply_json(request, 200, jobs_view(request, row));
}

void route_get_job(struct request *request)
{
    jobs_find(request, JOB_ALONE, on_job, request);
}

static void on_events(void *context, json_t *row, const char *failure)
{
    if (jobs_reply_missing(context, row, failure))
        return;
    TREE_EACH(event, tree_get(row, "events"))
        jobs_present_event(context, event);
    reply_json(context, 200, json_pack("{s:O}", "items", tree_get(row, "events")));
}

void route_job_events(struct request *request)
{
    jobs_find(request, JOB_WITH_EVENTS, on_events, request);
}

static json_t *line_view(struct scheduler *scheduler, const struct ticket *ticket)
{
    const struct refusal *summary = scheduler_summary(scheduler, ticket, clock_now());

    return json_pack("{s:I,s:i,s:s,s:o}", "position", (json_int_t)scheduler_jobs_ahead(scheduler, ticket) + 1,
                     "waiting", ticket->shape->queue->waiting, "reason", summary->reason, "message",
                     tree_string(summary->message));
}

static void on_why(void *context, json_t *row, const char *failure)
{
    struct request *request = context;

    if (jobs_reply_missing(request, row, failure))
        return;
    const struct intent *intent = intent_find(request->gateway, tree_text(row, "id"));
    json_t *job = jobs_view(request, row);
    if (intent && intent->ticket.prev)
        tree_set(job, "line", line_view(request->gateway->scheduler, &intent->ticket));
    if (intent && !tree_get(row, "cluster"))
        tree_set(
            job, "clusters",
            scheduler_verdicts(request->gateway->scheduler, intent->ticket.shape, clock_now(), NULL, false));
    else
        tree_set(job, "clusters",
                 tree_get(row, "verdicts") ? json_incref(tree_get(row, "verdicts")) : json_array());
    reply_json(request, 200, job);
}

void route_job_why(struct request *request)
{
    jobs_find(request, JOB_WITH_INTENT, on_why, request);
}

static void on_page(void *context, json_t *rows, const char *failure)
{
    struct request *request = context;

    if (reply_store_failure(request, failure))
        return;
    json_t *page = request_page(request, rows);
    TREE_EACH(row, rows)
        json_array_append_new(tree_get(page, "items"), jobs_view(request, row));
    reply_json(request, 200, page);
}

void route_list_jobs(struct request *request)
{
    struct job_filter filter = {.state = request_query(request, "state"),
                                .namespace = request_query(request, "namespace"),
                                .queue = request_query(request, "queue"),
                                .cluster = request_query(request, "cluster"),
                                .name = request_query(request, "name"),
                                .visible = caller_namespaces(request->caller)};

    if (!request_paging(request, &filter.before, &filter.limit))
        return;
    if (filter.state && text_index(filter.state, job_state_names, STATE_COUNT) < 0) {
        json_auto_t *states = json_object();

        for (int i = 0; i < STATE_COUNT; i++)
            json_object_set_new(states, job_state_names[i], json_true());
        autofree char *advice = schema_suggest(filter.state, states);
        reply_problem(request, 400, "state", "no such state%s", advice);
        return;
    }

    store_list_jobs(request->gateway->store, &filter, on_page, request);
}
