#include "base/url.h"
#include "cli/jobs/jobs.h"
#include "cli/terminal/output.h"

#include <signal.h>

/* A follower asks for times, so that it can go on from the last one if the gateway restarts. */
struct printer {
    bool has_times, shows_times, in_line;
    struct text time;
    char *last_time;
};

static bool on_data(void *context, const char *bytes, size_t length)
{
    struct printer *printer = context;
    bool ok = true;

    for (size_t part; ok && length; bytes += part, length -= part) {
        const char *end = printer->has_times ? memchr(bytes, printer->in_line ? '\n' : ' ', length) : NULL;

        part = end ? (size_t)(end + 1 - bytes) : length;
        if (!printer->has_times || printer->in_line || printer->shows_times)
            ok = print_bytes(stdout, bytes, part);
        if (printer->has_times && !printer->in_line)
            text_add(&printer->time, bytes, part - (end != NULL));
        if (end && printer->in_line) {
            text_replace(&printer->last_time,
                         clock_parse_nanos(printer->time.data) ? printer->time.data : printer->last_time);
            text_clear(&printer->time);
        }
        printer->in_line ^= end != NULL;
    }
    return ok && fflush(stdout) == 0;
}

static int stream_log(struct client *client, const json_t *job, const char *query, struct printer *printer)
{
    bool told = false;

    for (int64_t heard_at = clock_steady();; client_sleep(POLL_INTERVAL)) {
        text_auto path = {0};

        text_printf(&path, "/v1/jobs/%s/logs", tree_text(job, "id"));
        text_printf(&path, "%s", query);
        url_add_query(&path, "across", printer->has_times ? "true" : NULL);
        url_add_query(&path, "timestamps", printer->has_times || printer->shows_times ? "true" : NULL);
        url_add_query(&path, "since", printer->last_time);
        struct call call = {.method = "GET", .path = path.data, .stream = on_data, .context = printer};
        json_auto_t *reply = client_try(client, &call);
        if (call.status == 200)
            return EXIT_DONE;
        if (ferror(stdout))
            raise(SIGPIPE);
        heard_at = call.status || call.broke_off ? clock_steady() : heard_at;
        if (!printer->has_times || ferror(stdout) || (call.status != 409 && !call_may_pass(&call)) ||
            clock_steady() > heard_at + GATEWAY_PATIENCE)
            return fail("%s", tree_text(reply, "detail"));
        if (printer->in_line)
            putchar('\n');
        if (call.broke_off || !told)
            print_line(stderr, "%s",
                       call.status == 409 ? FORMAT("waiting for %s to start", tree_text(job, "name"))
                                          : FORMAT("%s; still trying", tree_text(reply, "detail")));
        told = true;
        printer->in_line = false;
        text_clear(&printer->time);
    }
}

int logs_print(struct client *client, const json_t *job, const char *query, bool follow, bool timestamps)
{
    struct printer printer = {follow, timestamps};
    int status = stream_log(client, job, query, &printer);

    text_clear(&printer.time);
    free(printer.last_time);
    return status;
}

static int run(const struct invocation *invocation)
{
    static const char *const values[] = {"role", "index", "container", "tail", "attempt"},
                             *const switches[] = {"all", "previous"};
    client_auto client = {0};
    json_auto_t *job = client_open(&client) ? client_find_job(&client, invocation) : NULL;
    text_auto query = {0};

    for (size_t i = 0; i < ARRAY_LEN(values); i++)
        url_add_query(&query, values[i], flag_value(invocation, values[i]));
    for (size_t i = 0; i < ARRAY_LEN(switches); i++)
        url_add_query(&query, switches[i], flag_value(invocation, switches[i]) ? "true" : NULL);
    return job ? logs_print(&client, job, text_get(&query),
                            flag_value(invocation, "follow") && !flag_value(invocation, "previous"),
                            flag_value(invocation, "timestamps"))
               : EXIT_FAILED;
}

const struct command command_logs = {
    "logs",
    "JOB",
    "Print a job's log, live or kept: by default its master's, launcher's or first pod's",
    1,
    1,
    run,
    {
        {"follow", 'f', NULL, "wait for it to start, and keep printing across restarts until the job ends"},
        {"all", 0, NULL, "of every pod and container, merged by time"},
        {"attempt", 0, "N", "every run in that attempt"},
        {"role", 0, "R", "a role, such as worker"},
        {"index", 0, "N", "which of the role's pods; 0 if unset"},
        {"container", 'c', "NAME", "a container other than the main one"},
        {"tail", 0, "N", "only the last lines"},
        {"previous", 'p', NULL, "of the run before the last restart"},
        {"timestamps", 0, NULL, "begin each line with its time"},
        NAMESPACE_FLAG,
    }};
