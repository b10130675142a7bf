#include "base/url.h"
#include "cli/client/client.h"
#include "cli/terminal/output.h"

static void print_table(const json_t *usage, const char *by, bool has_steps)
{
    /* Each row has a grouping, its field and its header. */
    static const char *const columns[][3] = {{"queue", "queue", "QUEUE"},
                                             {"namespace", "namespace", "NAMESPACE"},
                                             {"model", "model", "MODEL"},
                                             {"cluster", "cluster", "CLUSTER"},
                                             {"submitter", "submitter", "SUBMITTER"},
                                             {"job", "job jobName", "JOB NAME"}};
    text_auto fields = {0};
    text_auto header = {0};
    table_auto table = {0};

    for (size_t i = 0; i < ARRAY_LEN(columns); i++)
        if (strstr(by, columns[i][0])) {
            text_printf(&fields, "%s ", columns[i][1]);
            text_printf(&header, "%s ", columns[i][2]);
        }
    table_header(&table, FORMAT("%s%sJOBS GPU-HOURS COST UNPRICED-GPU-HOURS UNPRICED-CPU-POD-HOURS",
                                has_steps ? "TIME " : "", text_get(&header)));
    TREE_EACH(row, tree_get(usage, "items")) {
        double cost = json_number_value(tree_get(row, "cost")),
               hours = json_number_value(tree_get(row, "gpuHours")),
               unpriced = json_number_value(tree_get(row, "unpricedGpuHours"));

        table_fields(&table, row, FORMAT("%s%sjobs", has_steps ? "time " : "", text_get(&fields)));
        table_cell(&table, "%.2f", hours);
        table_cell(&table, "%s", cost > 0 || unpriced < hours ? FORMAT("%.2f", cost) : "-");
        table_cell(&table, "%.2f", unpriced);
        table_cell(&table, "%.2f", json_number_value(tree_get(row, "unpricedCpuPodHours")));
        table_end_row(&table);
    }
    print_line(stderr, "from %s to %s", tree_text(usage, "from"), tree_text(usage, "to"));
    table_print(&table);
}

static int run(const struct invocation *invocation)
{
    static const char *const passed[] = {"from", "to", "by", "step", "queue", "namespace", "submitter"};
    const char *since = flag_value(invocation, "since");
    bool csv = text_equal(flag_value(invocation, "output"), "csv");
    client_auto client = {0};
    text_auto path = {0};
    int64_t period = 0;

    if (since && (!clock_parse_duration(since, &period) || flag_value(invocation, "from")))
        return fail_usage(invocation, "--since takes a duration, such as 168h, in place of --from");
    text_printf(&path, "/v1/usage?format=%s", csv ? "csv" : "json");
    if (since)
        text_printf(&path, "&from=%s", clock_format(clock_now() - period).text);
    for (size_t i = 0; i < ARRAY_LEN(passed); i++) {
        autofree char *value = url_escape(text_or(flag_value(invocation, passed[i]), ""));

        if (*value)
            text_printf(&path, "&%s=%s", passed[i], value);
    }
    if (!client_open(&client))
        return EXIT_FAILED;
    struct call call = {
        .method = "GET", .path = path.data, .stream = csv ? print_bytes : NULL, .context = stdout};
    json_auto_t *usage = client_try(&client, &call);
    if (call.status != 200)
        return fail("%s", tree_text(usage, "detail"));
    if (wants_json(invocation))
        print_json(usage);
    else if (!csv)
        print_table(usage, text_or(flag_value(invocation, "by"), "queue,namespace,model"),
                    flag_value(invocation, "step"));
    return EXIT_DONE;
}

const struct command command_usage = {
    "usage",
    "",
    "Show GPU-hours and cost over a period",
    0,
    0,
    run,
    {
        {"since", 0, "DURATION", "this far back, such as 168h; 30 days if unset"},
        {"from", 0, "TIME", "a date in UTC, or an RFC 3339 time"},
        {"to", 0, "TIME",
         "the same, but a date means its first moment, so that day is left out; now if unset"},
        {"by", 0, "FIELDS", "some of queue,namespace,model,cluster,submitter,job; the first three if unset"},
        {"step", 0, "DURATION", "give each such part of the period its own rows"},
        {"submitter", 0, "NAME", "only this submitter's jobs"},
        {"queue", 0, "QUEUE", "only this queue, and those below it"},
        NAMESPACE_FLAG,
        {"output", 'o', "json|csv", "the format; a table if unset"},
    }};
