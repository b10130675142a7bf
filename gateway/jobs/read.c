/* Reading the store, within what the caller may see. */
#include "gateway/jobs/service.h"

enum { EVENTS_A_PAGE = 200 };

bool jobs_check_found(const struct caller *caller, const struct job_key *key,
                      const struct store_result *result, struct problem *problem)
{
    return problem_check_store(problem, result->failure) &&
           ((result->job && caller_sees(caller, result->job->namespace)) ||
            problem_set(problem, PROBLEM_NOT_FOUND, NULL,
                        "no job has the id \"%.100s\", or that name in namespace %.100s",
                        text_or(key->id, key->name), key->namespace));
}

struct job_search {
    struct jobs *jobs;
    const struct caller *caller;
    struct job_key key;
    job_done *done;
    void *context;
};

static void on_found(void *context, const struct store_result *result)
{
    autofree struct job_search *search = context;
    problem_auto problem = {0};
    struct job_result found = {0};

    if (jobs_check_found(search->caller, &search->key, result, &problem))
        found = (struct job_result){result->job, .events = result->events, .event_count = result->count};
    search->done(search->context, &problem, &found);
}

static void on_read(void *search, const struct store_result *result)
{
    jobs_open(((struct job_search *)search)->jobs, result, on_found, search);
}

void jobs_find(struct jobs *jobs, const struct caller *caller, const struct job_key *key,
               enum job_detail detail, job_done *done, void *context)
{
    struct job_search *search = xcalloc(1, sizeof *search);

    *search = (struct job_search){jobs, caller, *key, done, context};
    store_find_job(jobs->uses.store, key, detail, on_read, search);
}

/* Fills the list, and returns it unless `name` is NULL. */
static const struct string_list *list_queues_within(const struct jobs *jobs, const char *name,
                                                    struct string_list *list)
{
    const struct queue *top = queue_find(jobs->uses.scheduler, name);

    string_list_add(list, name);
    for (const struct queue *each = NULL;
         top && top->children && (each = queues_next(jobs->uses.scheduler, each));)
        if (each != top && queue_is_within(each, top))
            *APPEND(list->items, list->count) = xstrdup(each->name);
    return name ? list : NULL;
}

void jobs_list(struct jobs *jobs, const struct caller *caller, struct job_filter filter, const char *queue,
               store_done *done, void *context)
{
    string_list_auto queues = {0};

    filter.queues = list_queues_within(jobs, queue, &queues);
    filter.visible = caller_namespaces(caller);
    store_list_jobs(jobs->uses.store, &filter, done, context);
}

struct result_relay {
    struct jobs *jobs;
    store_done *done;
    void *context;
};

static void open_objects(void *context, const struct store_result *result)
{
    autofree struct result_relay *relay = context;

    jobs_open(relay->jobs, result, relay->done, relay->context);
}

static struct result_relay *relay_to(struct jobs *jobs, store_done *done, void *context)
{
    struct result_relay *relay = xcalloc(1, sizeof *relay);

    *relay = (struct result_relay){jobs, done, context};
    return relay;
}

/* Queues are in no namespace. */
static const struct object_filter *within_sight(struct object_filter *filter, const struct caller *caller)
{
    filter->visible = text_equal(filter->resource, RESOURCE_QUEUES) ? NULL : caller_namespaces(caller);
    return filter;
}

void jobs_list_objects(struct jobs *jobs, const struct caller *caller, struct object_filter filter,
                       store_done *done, void *context)
{
    store_list_objects(jobs->uses.store, within_sight(&filter, caller), open_objects,
                       relay_to(jobs, done, context));
}

void jobs_list_changes(struct jobs *jobs, const struct caller *caller, struct object_filter filter,
                       store_done *done, void *context)
{
    store_list_changes(jobs->uses.store, within_sight(&filter, caller), open_objects,
                       relay_to(jobs, done, context));
}

void jobs_list_object_events(struct jobs *jobs, const struct caller *caller, struct object_filter filter,
                             store_done *done, void *context)
{
    store_list_object_events(jobs->uses.store, within_sight(&filter, caller), done, context);
}

void jobs_sum_usage(struct jobs *jobs, const struct caller *caller, struct usage_filter filter,
                    const char *queue, store_done *done, void *context)
{
    filter.queue = queue;
    filter.visible = caller_namespaces(caller);
    store_sum_usage(jobs->uses.store, &filter, done, context);
}

void jobs_search_events(struct jobs *jobs, const struct caller *caller, struct event_filter filter,
                        store_done *done, void *context)
{
    filter.visible = caller_namespaces(caller);
    store_search_events(jobs->uses.store, &filter, done, context);
}

struct event_search {
    struct caller *caller;
    char *namespace;
    store_done *done;
    void *context;
};

static void on_events(void *context, const struct store_result *result)
{
    autofree struct event_search *search = context;
    autofree struct event_row *shown = NULL;
    struct store_result page = {result->failure, .more = result->more, .seq = result->seq};

    for (size_t i = 0; i < result->count; i++) {
        const struct event_row *event = &result->events[i];

        page.seq = event->seq;
        if (caller_sees(search->caller, event->namespace) &&
            (!search->namespace || text_equal(search->namespace, event->namespace)))
            *APPEND(shown, page.count) = *event;
    }
    page.events = shown;
    search->done(search->context, &page);
    caller_release(search->caller);
    free(search->namespace);
}

void jobs_list_events(struct jobs *jobs, struct caller *caller, const char *namespace, int64_t after,
                      store_done *done, void *context)
{
    struct event_search *search = xcalloc(1, sizeof *search);

    *search = (struct event_search){caller_retain(caller), xstrdup(namespace), done, context};
    store_list_events(jobs->uses.store, after, EVENTS_A_PAGE, on_events, search);
}
