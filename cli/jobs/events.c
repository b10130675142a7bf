#include "cli/jobs/jobs.h"
#include "cli/terminal/output.h"

static int run(const struct invocation *invocation)
{
    json_auto_t *events = client_call_job(invocation, "GET", "/events", NULL);
    table_auto table = {0};

    if (!events)
        return EXIT_FAILED;
    table_header(&table, "TIME STATE CLUSTER ATTEMPT REASON MESSAGE");
    TREE_EACH(event, tree_get(events, "items")) {
        table_fields(&table, event, "time state cluster attempt reason message");
        table_end_row(&table);
    }
    if (wants_json(invocation))
        print_json(events);
    else
        table_print(&table);
    return EXIT_DONE;
}

const struct command command_events = {"events", "JOB", "Show what has happened to a job", 1,
                                       1,        run,   {NAMESPACE_FLAG, OUTPUT_FLAG}};
