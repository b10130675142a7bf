/* This reads jobs and events. Each filter has an index to lead with, so a page costs the same however many
 * jobs there are. */
#include "store/tables/lists.h"

#include "store/engine/worker.h"
#include "store/tables/job_rows.h"

/* A page ends with the job that takes it past this. */
enum { MOST_ROLES_IN_PAGE = 5000 };
/* One page of a search looks at this many events at most. */
enum { EVENTS_A_SEARCH = 100000 };

LAYOUT(seq_layout, struct store_result, FIELD(struct store_result, seq));
LAYOUT(moment_layout, struct store_result, FIELD(struct store_result, at));
LAYOUT(place_layout, struct event_row, FIELD(struct event_row, seq), FIELD(struct event_row, at));

static void find_job(struct store_call *call)
{
    enum job_detail detail = call_number(call, "jobDetail");

    call->result.job = job_rows_read(call, call_text(call, "id"), detail);
    if (!call->result.job && call_text(call, "name"))
        call->result.job = job_rows_read(
            call, call_value(call, call_text(call, "resource") ? "object_of_name" : "newest_of_name"),
            detail);
}

static struct store_call *search(const struct job_key *key, enum job_detail detail, store_done *done,
                                 void *context)
{
    struct store_call *call = call_read(find_job, done, context);

    call_set_text(call, "id", key->id);
    call_set_text(call, "namespace", key->namespace);
    call_set_text(call, "name", key->name);
    call_set_text(call, "resource", key->resource);
    call_set_number(call, "jobDetail", detail);
    return call;
}

void store_find_job(struct store *store, const struct job_key *key, enum job_detail detail, store_done *done,
                    void *context)
{
    worker_submit(&store->reader, search(key, detail, done, context));
}

void store_find_job_in_order(struct store *store, const struct job_key *key, enum job_detail detail,
                             store_done *done, void *context)
{
    worker_submit(&store->writer, search(key, detail, done, context));
}

static void find_attempt(struct store_call *call)
{
    const char *name = call_value(call, "attempt_outcome");

    call->result.outcome =
        name ? max_int(text_index(name, outcome_names, OUTCOME_COUNT), OUTCOME_REQUEUED) : OUTCOME_NONE;
}

void store_find_attempt(struct store *store, const char *id, int number, store_done *done, void *context)
{
    struct store_call *call = call_read(find_attempt, done, context);

    call_set_text(call, "job", id);
    call_set_number(call, "number", number);
    worker_submit(&store->reader, call);
}

static void find_expiry(struct store_call *call)
{
    call_row(call, "job_expiry", &moment_layout, &call->result);
}

void store_find_expiry(struct store *store, const char *id, store_done *done, void *context)
{
    struct store_call *call = call_read(find_expiry, done, context);

    call_set_text(call, "job", id);
    worker_submit(&store->reader, call);
}

void lists_set_scope(struct store_call *call, const char *namespace, const struct string_list *visible)
{
    string_list_auto one = {0};

    if (!visible || string_list_has(visible, namespace))
        string_list_add(&one, namespace);
    call_set_text(call, "namespace", namespace);
    call_set_list(call, "visible", visible);
    call_set_list(call, "scope", namespace ? &one : visible);
}

void lists_find_namespaces(struct store_call *call)
{
    const char *scope = call_text(call, "scope");

    call_set_text(call, "namespaces", scope ? scope : call_value(call, "each_namespace"));
}

/* Sets a list to the one value that the filter has for a column, or else to all that the query finds. */
static void find_values(struct store_call *call, const char *list, const char *column, const char *query)
{
    string_list_auto one = {0};

    string_list_add(&one, call_text(call, column));
    if (one.count)
        call_set_list(call, list, &one);
    else
        call_set_text(call, list, call_value(call, query));
}

/* Returns the query whose index suits the filter best. */
static const char *choose_query(const struct store_call *call, bool by_cluster)
{
    if (call_text(call, "name"))
        return "list_by_name";
    if (call_text(call, "search"))
        return "list_by_search";
    if (call_text(call, "submitter"))
        return "list_by_submitter";
    if (by_cluster)
        return "list_by_cluster";
    if (call_text(call, "scope"))
        return "list_by_namespace";
    return call_text(call, "queues") ? "list_by_queue" : "list_by_state";
}

static void list_jobs(struct store_call *call)
{
    bool by_cluster = call_text(call, "cluster") || call_number(call, "placed");
    size_t found;

    find_values(call, "states", "state", "each_state");
    if (by_cluster)
        find_values(call, "clusters", "cluster", "each_cluster");
    if (call_text(call, "name") || call_text(call, "search") || call_text(call, "scope"))
        lists_find_namespaces(call);
    const char **ids = call_values(call, choose_query(call, by_cluster), &found);
    struct job_row *jobs = arena_alloc(&call->arena, found * sizeof *jobs);

    size_t *count = &call->result.count, wanted = found - ((int64_t)found == call_number(call, "limit"));
    for (int roles = 0; *count < wanted && roles < MOST_ROLES_IN_PAGE; roles += jobs[(*count)++].sizes.count)
        job_rows_fill(call, ids[*count], JOB_ALONE, &jobs[*count]);
    call->result.more = *count < found;
    call->result.jobs = jobs;
}

void store_list_jobs(struct store *store, const struct job_filter *filter, store_done *done, void *context)
{
    struct store_call *call = call_read(list_jobs, done, context);

    lists_set_scope(call, filter->namespace, filter->visible);
    call_set_text(call, "state", filter->state);
    call_set_list(call, "queues", filter->queues);
    call_set_text(call, "search", filter->search);
    call_set_text(call, "cluster", filter->cluster);
    call_set_text(call, "name", filter->name);
    call_set_text(call, "submitter", filter->submitter);
    call_set_number(call, "placed", filter->placed);
    call_set_number(call, "withLabels", filter->with_labels);
    call_set_number(call, "before", filter->before);
    /* One more than is wanted tells whether there is a next page. */
    call_set_number(call, "limit", filter->limit + 1);
    worker_submit(filter->search || filter->with_labels ? &store->scanner : &store->reader, call);
}

static void list_events(struct store_call *call)
{
    call_row(call, "last_event", &seq_layout, &call->result);
    if (call_number(call, "after") >= 0)
        job_rows_read_events(call, "events_after");
    call->result.more = (int64_t)call->result.count == call_number(call, "limit");
}

void store_list_events(struct store *store, int64_t after, int limit, store_done *done, void *context)
{
    struct store_call *call = call_read(list_events, done, context);

    call_set_number(call, "after", after);
    call_set_number(call, "limit", limit);
    worker_submit(&store->reader, call);
}

/* Returns the newest event below that seq, with only its seq and time, or an empty row. */
static struct event_row find_event_below(struct store_call *call, int64_t seq)
{
    struct event_row event = {0};

    call_set_number(call, "below", seq);
    call_row(call, "event_before", &place_layout, &event);
    return event;
}

static void search_events(struct store_call *call)
{
    struct store_result *result = &call->result;
    struct event_row newest = find_event_below(call, call_number(call, "before")),
                     unseen = find_event_below(call, newest.seq - EVENTS_A_SEARCH + 1);

    job_rows_read_events(call, "history");
    if ((int64_t)result->count == call_number(call, "limit"))
        result->seq = result->events[--result->count - 1].seq;
    else if (unseen.seq && unseen.at >= call_number(call, "since"))
        result->seq = unseen.seq + 1;
}

void store_search_events(struct store *store, const struct event_filter *filter, store_done *done,
                         void *context)
{
    struct store_call *call = call_read(search_events, done, context);

    lists_set_scope(call, filter->namespace, filter->visible);
    call_set_text(call, "reason", filter->reason);
    call_set_number(call, "since", filter->since);
    call_set_number(call, "before", filter->before);
    call_set_number(call, "limit", filter->limit + 1);
    worker_submit(&store->scanner, call);
}
