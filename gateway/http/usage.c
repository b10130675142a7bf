/* GET /v1/usage: GPU-hours and cost over a period, as JSON or CSV. */
#include "gateway/http/routes.h"

#define DEFAULT_PERIOD (MINUTE * 60 * 24 * 30)

enum { MOST_STEPS = 200 };

static const char *const groupings[] = {"queue", "namespace", "model"};

struct question {
    struct request *request;
    int64_t from, to, step;
    bool by[ARRAY_LEN(groupings)];
    bool csv;
};

static void reply_csv(const struct question *question, json_t *rows)
{
    text_auto csv = {0};

    text_printf(&csv, "%s", question->step ? "time," : "");

    for (size_t i = 0; i < ARRAY_LEN(groupings); i++)
        if (question->by[i])
            text_printf(&csv, "%s,", groupings[i]);
    text_printf(&csv, "gpuHours,cost,jobs\r");
    TREE_EACH(row, rows) {
        text_printf(&csv, "\n%s%s", text_or(tree_text(row, "time"), ""), question->step ? "," : "");
        for (size_t i = 0; i < ARRAY_LEN(groupings); i++) {
            if (!question->by[i])
                continue;
            text_add_csv(&csv, text_or(tree_text(row, groupings[i]), ""));
            text_printf(&csv, ",");
        }
        text_printf(&csv, "%.6f,%.6f,%lld\r", json_number_value(tree_get(row, "gpuHours")),
                    json_number_value(tree_get(row, "cost")), (long long)tree_int(row, "jobs", 0));
    }
    reply_text(question->request, 200, "text/csv; charset=utf-8", csv.data);
}

static void on_rows(void *context, json_t *rows, const char *failure)
{
    autofree struct question *question = context;

    if (reply_store_failure(question->request, failure))
        return;
    TREE_EACH(row, rows) {
        tree_set(row, "time", tree_moment(tree_int(row, "at", 0)));
        json_object_del(row, "at");
    }
    if (question->csv)
        reply_csv(question, rows);
    else
        reply_json(question->request, 200,
                   json_pack("{s:s,s:s,s:O}", "from", clock_format(question->from).text, "to",
                             clock_format(question->to).text, "items", rows));
}

static void read_moment(const struct request *request, const char *name, int64_t *moment,
                        struct findings *findings)
{
    const char *text = request_query(request, name);

    if (text && (*moment = clock_parse(strchr(text, 'T') ? text : FORMAT("%sT00:00:00Z", text))) <= 0)
        findings_error(
            findings, name,
            "must be a date after 1970, such as 2026-01-31, or a time, such as 2026-01-31T12:00:00Z");
}

void route_usage(struct request *request)
{
    const char *format = text_or(request_query(request, "format"), "json");
    struct question question = {request, .to = clock_now(), .csv = text_equal(format, "csv")};
    autofree char *by = xstrdup(text_or(request_query(request, "by"), "queue,namespace,model"));
    findings_auto findings = {0};

    read_moment(request, "to", &question.to, &findings);
    question.from = max64(question.to - DEFAULT_PERIOD, 0);
    read_moment(request, "from", &question.from, &findings);
    if (!findings.errors && question.from >= question.to)
        findings_error(&findings, "from", "must be before `to`");
    if (request_query(request, "step") &&
        !(clock_parse_duration(request_query(request, "step"), &question.step) && question.step > 0 &&
          (question.to - question.from) / question.step <= MOST_STEPS))
        findings_error(&findings, "step",
                       "must be a duration, such as 1h, that cuts the period into at most %d parts",
                       MOST_STEPS);
    if (!question.csv && !text_equal(format, "json"))
        findings_error(&findings, "format", "must be json or csv");
    for (char *rest = by, *word; (word = strsep(&rest, ","));) {
        int grouping = text_index(word, groupings, ARRAY_LEN(groupings));

        if (grouping < 0)
            findings_error(&findings, "by", "must be some of queue, namespace and model, joined by commas");
        else
            question.by[grouping] = true;
    }
    if (findings.errors) {
        reply_findings(request, 400, &findings);
        return;
    }
    struct question *kept = xcalloc(1, sizeof *kept);
    *kept = question;
    store_sum_usage(request->gateway->store,
                    &(struct usage_filter){question.from, question.to, request_query(request, "queue"),
                                           request_query(request, "namespace"), question.by[0],
                                           question.by[1], question.by[2], caller_namespaces(request->caller),
                                           question.step},
                    on_rows, kept);
}
