#include "api/job/states.h"
#include "api/schema/schema.h"
#include "cli/jobs/jobs.h"
#include "cli/terminal/output.h"

#include <strings.h>

enum { DEFAULT_LIMIT = 1000 };

static int compare_ages(const void *a, const void *b)
{
    return strcmp(tree_text(*(json_t *const *)b, "id"), tree_text(*(json_t *const *)a, "id"));
}

/* Kubernetes's Pending is three of Muster's states. */
static json_t *list_pending(struct client *client, const struct invocation *invocation, int64_t limit)
{
    json_auto_t *all = json_array();
    json_auto_t *list = json_pack("{s:[],s:n}", "items", "next");
    autofree json_t **order = NULL;
    size_t count = 0;

    for (enum job_state state = STATE_QUEUED; state <= STATE_STARTING; state++) {
        json_auto_t *part = jobs_list_filtered(client, invocation, job_state_names[state], limit);

        if (!part)
            return NULL;
        json_array_extend(all, tree_get(part, "items"));
        if (tree_text(part, "next"))
            tree_copy(list, "next", part, "next");
    }
    TREE_EACH(job, all)
        *APPEND(order, count) = job;
    mem_sort(order, count, sizeof *order, compare_ages);
    for (size_t i = 0; i < count && (int64_t)i < limit; i++)
        json_array_append(tree_get(list, "items"), order[i]);
    return json_incref(list);
}

static json_t *list_jobs(struct client *client, const struct invocation *invocation, int64_t limit)
{
    const char *state = flag_value(invocation, "state");

    for (int i = 0; state && i < STATE_COUNT; i++)
        state = strcasecmp(state, job_state_names[i]) == 0 ? job_state_names[i] : state;
    return state && strcasecmp(state, "Pending") == 0 ? list_pending(client, invocation, limit)
                                                      : jobs_list_filtered(client, invocation, state, limit);
}

static void check_filter(struct client *client, const char *what, const char *value, const char *path)
{
    json_auto_t *list = value ? client_call(client, "GET", path, NULL) : NULL;
    json_auto_t *known = json_object();

    TREE_EACH(item, tree_get(list, "items"))
        json_object_set_new(known, tree_text(item, "name"), json_true());
    if (!list || json_object_get(known, value))
        return;
    autofree char *advice = schema_suggest(value, known);
    print_line(stderr, "warning: there is no %s \"%s\"%s", what, value, advice);
}

static void explain_emptiness(struct client *client, const struct invocation *invocation)
{
    const char *namespace = flag_value(invocation, "namespace");
    json_auto_t *caller = namespace ? client_call(client, "GET", "/v1/whoami", NULL) : NULL;
    text_auto own = {0};

    check_filter(client, "queue", flag_value(invocation, "queue"), "/v1/queues");
    check_filter(client, "cluster", flag_value(invocation, "cluster"), "/v1/clusters");
    TREE_EACH(name, tree_get(caller, "namespaces"))
        text_join(&own, ", ", "%s", json_string_value(name));
    if (own.length && !tree_has_text(tree_get(caller, "namespaces"), namespace))
        print_line(stderr, "warning: the token does not have the namespace \"%s\"; it has %s", namespace,
                   own.data);
    if (!wants_json(invocation))
        print_line(stderr, "no jobs");
}

static void add_row(struct table *table, const json_t *job, bool wide)
{
    int64_t running = 0, replicas = 0;

    TREE_EACH(role, tree_get(job, "roles")) {
        running += tree_int(role, "running", tree_int(role, "active", 0));
        replicas += tree_int(role, "replicas", 0);
    }
    table_fields(table, job, "id namespace name kind state cluster");
    table_cell(table, "%lld/%lld", (long long)running, (long long)replicas);
    table_fields(table, job, "restarts");
    table_cell(table, "%s", clock_format_age(clock_now() - tree_time(job, "createdAt")).text);
    if (wide)
        table_fields(table, job, "queue priority gpus attempt recoveries reason submitter");
    int64_t start = tree_time(job, "estimatedStart");
    if (start)
        table_cell(table, "starts in about %s; %s", clock_format_age(start - clock_now()).text,
                   text_or(tree_text(job, "message"), ""));
    else
        table_fields(table, job, "message");
    table_end_row(table);
}

/* Prints the jobs that differ from `shown`, which has what was last printed of each. */
static void print_changes(const struct invocation *invocation, json_t *jobs, json_t *shown, bool *has_header)
{
    bool wide = text_equal(flag_value(invocation, "output"), "wide");
    table_auto table = {0};

    if (!*has_header && json_array_size(jobs) && !wants_json(invocation))
        table_header(&table, FORMAT("ID NAMESPACE NAME KIND STATE CLUSTER PODS RESTARTS AGE %sMESSAGE",
                                    wide ? "QUEUE PRIORITY GPUS ATTEMPT RECOVERIES REASON SUBMITTER " : ""));
    *has_header |= json_array_size(jobs) > 0;
    TREE_EACH(job, jobs) {
        if (json_equal(job, json_object_get(shown, tree_text(job, "id"))))
            continue;
        json_object_set(shown, tree_text(job, "id"), job);
        if (wants_json(invocation))
            print_json(job);
        else
            add_row(&table, job, wide);
    }
    table_print(&table);
}

/* Returns the job as it is now, or as it was and marked if it has been deleted. Returns NULL if the gateway
 * does not say. */
static json_t *read_again(struct client *client, const json_t *job)
{
    struct call call = {.method = "GET", .path = FORMAT("/v1/jobs/%s", tree_text(job, "id"))};
    json_auto_t *now = client_try(client, &call);

    if (call.status == 200)
        return json_incref(now);
    if (call.status != 404) {
        fail("%s", tree_text(now, "detail"));
        return NULL;
    }
    json_t *last = json_deep_copy(job);
    json_object_update_new(last, json_pack("{s:s,s:s,s:[],s:b}", "state", "Deleted", "message",
                                           "its record was removed", "roles", "deleted", 1));
    return last;
}

/* Shows each job that has left the list, once. */
static void print_departures(struct client *client, const struct invocation *invocation, json_t *jobs,
                             json_t *shown)
{
    json_auto_t *left = json_copy(shown);
    json_auto_t *departed = json_array();

    TREE_EACH(job, jobs)
        json_object_del(left, tree_text(job, "id"));
    TREE_EACH_FIELD(job, left)
        json_array_append_new(departed, read_again(client, job.value));
    print_changes(invocation, departed, shown, &(bool){true});
    TREE_EACH_FIELD(job, left)
        json_object_del(shown, job.key);
}

static int show_list(const struct invocation *invocation, int64_t limit)
{
    client_auto client = {0};
    json_auto_t *shown = json_object();
    bool watch = flag_value(invocation, "watch") != NULL, has_header = false;

    if (!client_open(&client))
        return EXIT_FAILED;
    for (bool first = true;; first = false, client_sleep(SECOND)) {
        json_auto_t *list = list_jobs(&client, invocation, limit);
        json_t *jobs = tree_get(list, "items");

        if (!list)
            return EXIT_FAILED;
        print_departures(&client, invocation, jobs, shown);
        if (wants_json(invocation) && !watch)
            print_json(list);
        else
            print_changes(invocation, jobs, shown, &has_header);
        if (first && !json_array_size(jobs))
            explain_emptiness(&client, invocation);
        if (!watch && tree_text(list, "next"))
            print_line(stderr, "these are the newest %lld; raise --limit for more", (long long)limit);
        if (!watch)
            return EXIT_DONE;
    }
}

static int show_named(const struct invocation *invocation)
{
    client_auto client = {0};
    json_auto_t *jobs = json_array();
    json_auto_t *shown = json_object();
    bool watch = flag_value(invocation, "watch") != NULL, has_header = false;
    int status = jobs_choose(&client, invocation, jobs);

    if (wants_json(invocation) && !watch) {
        jobs_print_json(invocation, jobs);
        return status;
    }
    for (bool changes = true; changes;) {
        print_changes(invocation, jobs, shown, &has_header);
        changes = false;
        TREE_EACH(job, watch ? jobs : NULL) {
            if (job_has_ended(job) || tree_true(job, "deleted"))
                continue;
            client_sleep(changes ? 0 : POLL_INTERVAL);
            changes = true;
            if (json_array_set_new(jobs, TREE_INDEX(job), read_again(&client, job)) != 0)
                return EXIT_FAILED;
        }
    }
    return status;
}

static int run(const struct invocation *invocation)
{
    int64_t limit = DEFAULT_LIMIT;

    if (flag_value(invocation, "limit") &&
        (!text_to_int(flag_value(invocation, "limit"), &limit) || limit < 1))
        return fail_usage(invocation, "--limit takes a positive number");
    return invocation->argument_count ? show_named(invocation) : show_list(invocation, limit);
}

const struct command command_get = {
    "get",
    "[JOB...]",
    "Show some jobs, or the newest",
    0,
    ANY_NUMBER,
    run,
    {
        NAMESPACE_FLAG,
        SELECTOR_FLAG,
        {"watch", 'w', NULL, "keep printing changes"},
        {"state", 0, "STATE", "only jobs in this state; Pending means all before Running"},
        {"queue", 0, "QUEUE", "only jobs of this queue"},
        {"cluster", 0, "NAME", "only jobs on this cluster"},
        {"submitter", 0, "NAME", "only jobs that this token or person sent"},
        {"limit", 0, "N", "at most this many; 1000 if unset"},
        {"output", 'o', "json|wide", "print JSON, or more columns"},
    }};
