/* This waits for jobs, and says how they ended. */
#include "cli/jobs/jobs.h"
#include "cli/terminal/output.h"

bool job_has_ended(const json_t *job)
{
    return tree_text(job, "finishedAt") != NULL;
}

bool wait_read_timeout(struct wait *wait, const struct invocation *invocation)
{
    const char *limit = flag_value(invocation, "timeout");
    int64_t timeout = 0;

    if (limit && !clock_parse_duration(limit, &timeout))
        return !fail_usage(invocation, "--timeout takes a duration, such as 90s or 1h");
    wait->deadline = timeout ? clock_steady() + timeout : 0;
    return true;
}

json_t *wait_for_job(struct client *client, const char *id, const struct wait *wait)
{
    autofree char *shown = NULL;

    for (int64_t heard_at = clock_steady();; client_sleep(POLL_INTERVAL)) {
        struct call call = {.method = "GET", .path = FORMAT("/v1/jobs/%s", id)};
        json_auto_t *job = client_try(client, &call);
        bool heard = call.status == 200;

        if (!heard &&
            (!call_may_pass(&call) || (!wait->deadline && clock_steady() > heard_at + GATEWAY_PATIENCE))) {
            fail("%s", tree_text(job, "detail"));
            return NULL;
        }
        autofree char *line = heard ? xasprintf("%s is %s: %s", tree_text(job, "name"),
                                                tree_text(job, "state"), tree_text(job, "message"))
                                    : xasprintf("cannot reach %s", client->server);
        if ((wait->progress || !heard) && !text_equal(line, shown))
            print_line(heard ? wait->progress : stderr, "%s%s", line, heard ? "" : "; still trying");
        text_replace(&shown, line);
        heard_at = heard ? clock_steady() : heard_at;
        if (heard && (job_has_ended(job) || (wait->state && tree_is(job, "state", wait->state))))
            return json_incref(job);
        if (wait->deadline && clock_steady() > wait->deadline) {
            fail("timed out: %s", line);
            return NULL;
        }
    }
}

static void print_last_words(FILE *stream, const json_t *words, size_t most)
{
    json_t *lines = tree_get(words, "lines");

    TREE_EACH(line, lines)
        if (TREE_INDEX(line) + most >= json_array_size(lines))
            print_line(stream, "  | %s", json_string_value(line));
    if (tree_get(words, "diagnosis"))
        print_line(stream, "The likely cause (%s): %s", tree_text(words, "diagnosis.name"),
                   tree_text(words, "diagnosis.meaning"));
}

static void print_message(FILE *stream, const char *message)
{
    for (size_t length; *message; message += length + (message[length] == '\n')) {
        length = strcspn(message, "\n");
        print_line(stream, "  > %.*s", (int)length, message);
    }
}

void print_failure(FILE *stream, const json_t *job)
{
    enum { OF_FIRST = 20, OF_OTHERS = 5 };
    const json_t *failure = tree_get(job, "failure");
    const char *message = tree_text(failure, "message");
    bool has_lines = json_array_size(tree_get(failure, "lines"));

    if (!failure)
        return;
    print_line(stream, "Pod %s failed first, on node %s: container %s exited with code %lld%s.%s",
               tree_text(failure, "pod"), text_or(tree_text(failure, "node"), "(unknown)"),
               tree_text(failure, "container"), (long long)tree_int(failure, "exitCode", 0),
               tree_is(failure, "reason", "OOMKilled") ? ", out of memory" : "",
               message     ? " The kubelet says:"
               : has_lines ? " Its last lines:"
                           : " It wrote nothing.");
    print_message(stream, text_or(message, ""));
    if (message && has_lines)
        print_line(stream, "Its last lines:");
    print_last_words(stream, failure, OF_FIRST);
    TREE_EACH(other, tree_get(failure, "others")) {
        print_line(stream, "The last lines of pod %s, on node %s:", tree_text(other, "pod"),
                   text_or(tree_text(other, "node"), "(unknown)"));
        print_last_words(stream, other, OF_OTHERS);
    }
    print_line(stream, "`muster logs --all %s` has the rest.", tree_text(job, "id"));
}

int wait_exit_status(const struct invocation *invocation, int status)
{
    return status > EXIT_USAGE && !flag_value(invocation, "detailed-exit-code") ? EXIT_FAILED : status;
}

/* A job that is known to have failed decides, whatever is not known of others. */
static int worse(int a, int b)
{
    return a == EXIT_FAILED || b == EXIT_FAILED ? EXIT_FAILED : max_int(a, b);
}

int wait_for_jobs(struct client *client, const struct invocation *invocation, json_t *jobs,
                  const struct wait *wait)
{
    const char *state = text_or(wait->state, "Succeeded");
    int status = EXIT_DONE;

    TREE_EACH(job, jobs) {
        json_auto_t *last = wait_for_job(client, tree_text(job, "id"), wait);
        /* A short job can pass through Running between two looks. */
        bool reached = tree_is(last, "state", state) ||
                       (text_equal(state, "Running") && tree_is(last, "state", "Succeeded"));
        json_auto_t *why =
            tree_is(last, "state", "Failed")
                ? client_call(client, "GET", FORMAT("/v1/jobs/%s/why", tree_text(job, "id")), NULL)
                : NULL;

        if (!last)
            status = worse(status, EXIT_UNKNOWN);
        else if (!reached)
            status = worse(status, tree_is(last, "state", "Cancelled") ? EXIT_CANCELLED : EXIT_FAILED);
        print_failure(wait->progress ? wait->progress : stderr, why);
        tree_copy(last, "failure", why, "failure");
        if (last)
            json_array_set(jobs, TREE_INDEX(job), last);
    }
    return wait_exit_status(invocation, status);
}
