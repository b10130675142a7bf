/* GET /v1/usage: GPU-hours and cost over a period, as JSON or CSV. */
#include "gateway/rest/handlers.h"

#define DEFAULT_PERIOD (MINUTE * 60 * 24 * 30)

enum { MOST_STEPS = 200 };

static const char *const groupings[USAGE_KEYS] = {"queue",   "namespace", "model",
                                                  "cluster", "submitter", "job"};

struct question {
    int64_t from, to, step;
    bool by[ARRAY_LEN(groupings)];
    bool csv;
};

static void add_csv_row(struct text *csv, const struct question *question, const struct usage_row *row)
{
    if (question->step)
        text_printf(csv, "%s,", clock_format(row->at).text);
    for (size_t i = 0; i < USAGE_KEYS; i++) {
        if (!question->by[i])
            continue;
        text_add_csv(csv, text_or(row->keys[i], ""));
        text_printf(csv, ",");
    }
    if (question->by[BY_JOB])
        text_printf(csv, "%s,", text_or(row->job_name, ""));
    text_printf(csv, "%.6f,%s,%lld,%.6f,%.6f\r\n", row->gpu_hours,
                row->cost > 0 || row->unpriced_hours < row->gpu_hours ? FORMAT("%.6f", row->cost) : "",
                (long long)row->jobs, row->unpriced_hours, row->unpriced_pod_hours);
}

/* A reply may have millions of rows. */
struct answer {
    struct request *request;
    const struct question *question;
    struct arena memory;
    const struct usage_row *rows;
    size_t count;
    struct text text;
};

static void write_csv(struct answer *answer)
{
    const struct question *question = answer->question;

    text_printf(&answer->text, "%s", question->step ? "time," : "");
    for (size_t i = 0; i < ARRAY_LEN(groupings); i++)
        if (question->by[i])
            text_printf(&answer->text, "%s,", groupings[i]);
    text_printf(&answer->text, "%sgpuHours,cost,jobs,unpricedGpuHours,unpricedCpuPodHours\r\n",
                question->by[BY_JOB] ? "jobName," : "");
    for (size_t i = 0; i < answer->count; i++)
        add_csv_row(&answer->text, question, &answer->rows[i]);
}

static void write_json(struct answer *answer)
{
    text_printf(&answer->text, "{\"from\":\"%s\",\"to\":\"%s\",\"items\":[",
                clock_format(answer->question->from).text, clock_format(answer->question->to).text);
    ARRAY_EACH(row, answer->rows, answer->count) {
        json_auto_t *item = json_object();

        for (int key = 0; key < USAGE_KEYS; key++)
            tree_set(item, groupings[key], tree_string(row->keys[key]));
        tree_set(item, "jobName", tree_string(row->job_name));
        tree_set(item, "gpuHours", json_real(row->gpu_hours));
        tree_set(item, "cost", json_real(row->cost));
        tree_set(item, "unpricedGpuHours", json_real(row->unpriced_hours));
        tree_set(item, "unpricedCpuPodHours", json_real(row->unpriced_pod_hours));
        tree_set(item, "jobs", json_integer(row->jobs));
        tree_set(item, "time", tree_moment(row->at));
        autofree char *text = tree_dump(item);
        text_add(&answer->text, ",", row > answer->rows);
        text_add(&answer->text, text, strlen(text));
    }
    text_printf(&answer->text, "]}\n");
}

static void write_answer(void *context)
{
    struct answer *answer = context;

    (answer->question->csv ? write_csv : write_json)(answer);
    arena_clear(&answer->memory);
}

static void send_answer(void *context)
{
    autofree struct answer *answer = context;

    reply_moving(answer->request, 200, answer->question->csv ? "text/csv; charset=utf-8" : "application/json",
                 &answer->text);
}

static void on_rows(void *request, const struct store_result *result)
{
    if (reply_store_failure(request, result->failure))
        return;
    struct answer *answer = xcalloc(1, sizeof *answer);
    *answer = (struct answer){request, request_state(request), arena_take(result->memory), result->usage,
                              result->count};
    jobs_work(request_services(request)->jobs, result->count * sizeof *result->usage, write_answer,
              send_answer, answer);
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

static void read_question(struct question *question, const struct request *request, struct findings *findings)
{
    const char *format = text_or(request_query(request, "format"), "json"),
               *step = request_query(request, "step");
    autofree char *by = xstrdup(text_or(request_query(request, "by"), "queue,namespace,model"));

    *question = (struct question){.to = clock_now(), .csv = text_equal(format, "csv")};
    read_moment(request, "to", &question->to, findings);
    question->from = max64(question->to - DEFAULT_PERIOD, 0);
    read_moment(request, "from", &question->from, findings);
    if (!findings->errors && question->from >= question->to)
        findings_error(findings, "from", "must be before `to`");
    if (step && !(clock_parse_duration(step, &question->step) && question->step > 0 &&
                  (question->to - question->from) / question->step <= MOST_STEPS))
        findings_error(findings, "step",
                       "must be a duration, such as 1h, that cuts the period into at most %d parts",
                       MOST_STEPS);
    if (!question->csv && !text_equal(format, "json"))
        findings_error(findings, "format", "must be json or csv");
    for (char *rest = by, *word; (word = strsep(&rest, ","));) {
        int grouping = text_index(word, groupings, ARRAY_LEN(groupings));

        if (grouping < 0)
            findings_error(
                findings, "by",
                "must be some of queue, namespace, model, cluster, submitter and job, joined by commas");
        else
            question->by[grouping] = true;
    }
}

void route_usage(struct request *request)
{
    struct question *question = xcalloc(1, sizeof *question);
    problem_auto problem = {0};

    request_set_state(request, question, free);
    read_question(question, request, &problem.findings);
    if (!problem_check(&problem, PROBLEM_MALFORMED)) {
        reply_problem(request, &problem);
        return;
    }
    struct usage_filter filter = {question->from, question->to, question->step,
                                  request_query(request, "namespace"), request_query(request, "submitter")};
    memcpy(filter.by, question->by, sizeof filter.by);
    jobs_sum_usage(request_services(request)->jobs, request_caller(request), filter,
                   request_query(request, "queue"), on_rows, request);
}
