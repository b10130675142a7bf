/* This shows what has happened to one job, or to all that the caller may see. */
#include "base/url.h"
#include "cli/jobs/jobs.h"
#include "cli/terminal/output.h"

enum { DEFAULT_LIMIT = 100, LARGEST_LIMIT = 1000 };

static void print_events(const struct invocation *invocation, const json_t *events, const char *header,
                         const char *fields)
{
    table_auto table = {0};

    table_header(&table, header);
    TREE_EACH(event, tree_get(events, "items")) {
        table_fields(&table, event, fields);
        table_end_row(&table);
    }
    if (wants_json(invocation))
        print_json(events);
    else
        table_print(&table);
}

/* The gateway may give a short page and a `next`, so this reads on until it has as many as are wanted. */
static json_t *read_history(const struct invocation *invocation, int64_t since, int64_t limit)
{
    client_auto client = {0};
    json_auto_t *items = json_array();
    autofree char *cursor = xstrdup(flag_value(invocation, "cursor"));

    if (!client_open(&client))
        return NULL;
    do {
        text_auto path = {0};

        text_printf(&path, "/v1/history?limit=%lld", (long long)limit - (long long)json_array_size(items));
        url_add_query(&path, "namespace", flag_value(invocation, "namespace"));
        url_add_query(&path, "reason", flag_value(invocation, "reason"));
        url_add_query(&path, "since", since ? clock_format(since).text : NULL);
        url_add_query(&path, "cursor", cursor);
        json_auto_t *page = client_call(&client, "GET", path.data, NULL);
        if (!page)
            return NULL;
        json_array_extend(items, tree_get(page, "items"));
        text_replace(&cursor, tree_text(page, "next"));
    } while (cursor && (int64_t)json_array_size(items) < limit);
    return json_pack("{s:O,s:s?}", "items", items, "next", cursor);
}

static int show_history(const struct invocation *invocation)
{
    const char *since = flag_value(invocation, "since"), *most = flag_value(invocation, "limit");
    int64_t from = clock_parse(since), age, limit = DEFAULT_LIMIT;

    if (clock_parse_duration(since, &age))
        from = max64(clock_now() - age, SECOND);
    if (since && !from)
        return fail_usage(invocation,
                          "--since takes a duration or a time, such as 24h or 2026-01-31T09:00:00Z");
    if (most && !(text_to_int(most, &limit) && limit >= 1 && limit <= LARGEST_LIMIT))
        return fail_usage(invocation, "--limit takes a whole number from 1 to %d", LARGEST_LIMIT);
    json_auto_t *events = read_history(invocation, from, limit);
    if (!events)
        return EXIT_FAILED;
    print_events(invocation, events, "TIME NAMESPACE JOB STATE CLUSTER REASON MESSAGE",
                 "time job.namespace job.name state cluster reason message");
    if (tree_text(events, "next") && !wants_json(invocation))
        print_line(stderr, "for more, add --cursor %s", tree_text(events, "next"));
    return EXIT_DONE;
}

int show_job_events(const struct invocation *invocation)
{
    json_auto_t *events = client_call_job(invocation, "GET", "/events", NULL);

    if (!events)
        return EXIT_FAILED;
    print_events(invocation, events, "TIME STATE CLUSTER ATTEMPT REASON MESSAGE",
                 "time state cluster attempt reason message");
    return EXIT_DONE;
}

void print_incidents(json_t *incidents)
{
    table_auto table = {0};

    if (!json_array_size(incidents))
        return;
    printf("\nIncidents:\n");
    table_header(&table, "TIME REASON CULPRIT NODE ACTION SPENT DOWN MESSAGE");
    TREE_EACH(incident, incidents) {
        int64_t down = tree_int(incident, "downSeconds", -1);
        const char *advice = tree_text(incident, "advice");

        table_fields(&table, incident, "time reason culprit node action spent");
        table_cell(&table, "%s", down < 0 ? "-" : clock_format_age(down * SECOND).text);
        table_cell(&table, "%s%s%s", text_or(tree_text(incident, "message"), ""), advice ? "; " : "",
                   text_or(advice, ""));
        table_end_row(&table);
    }
    table_print(&table);
}

static int run(const struct invocation *invocation)
{
    static const char *const filters[] = {"reason", "since", "limit", "cursor"};

    if (!invocation->argument_count)
        return show_history(invocation);
    ARRAY_EACH(filter, filters, ARRAY_LEN(filters))
        if (flag_value(invocation, *filter))
            return fail_usage(invocation, "--%s is for the events of all jobs, so give no JOB", *filter);
    return show_job_events(invocation);
}

const struct command command_events = {
    "events",
    "[JOB]",
    "Show what has happened to a job, or to all jobs",
    0,
    1,
    run,
    {
        {"reason", 0, "REASON", "with no JOB, only events of this reason, such as Preempted"},
        {"since", 0, "WHEN", "with no JOB, only events since then, such as 24h or 2026-01-31T09:00:00Z"},
        {"limit", 0, "N", "with no JOB, at most this many, up to 1000; 100 if unset"},
        {"cursor", 0, "NEXT", "go on from an earlier page"},
        NAMESPACE_FLAG,
        OUTPUT_FLAG,
    }};
