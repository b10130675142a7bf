#include "cli/client.h"
#include "cli/commands.h"
#include "cli/output.h"

static int run(const struct invocation *invocation)
{
    static const char *const passed_on[] = {"role", "index", "container", "tail"};
    client_auto client = {0};
    json_auto_t *job = client_open(&client) ? client_find_job(&client, invocation) : NULL;
    bool follow = flag_value(invocation, "follow") != NULL;
    text_auto path = {0};

    if (!job)
        return EXIT_FAILED;
    text_printf(&path, "/v1/jobs/%s/logs?follow=%d&previous=%d", tree_text(job, "id"), follow,
                flag_value(invocation, "previous") != NULL);
    for (size_t i = 0; i < ARRAY_LEN(passed_on); i++) {
        autofree char *value = text_url_encode(text_or(flag_value(invocation, passed_on[i]), ""));
        text_printf(&path, "&%s=%s", passed_on[i], value);
    }
    for (bool told = false;; told = true, client_sleep(POLL_INTERVAL)) {
        struct call call = {.method = "GET", .path = path.data, .stream = stdout};
        json_auto_t *reply = client_try(&client, &call);

        if (call.status == 200)
            return EXIT_DONE;
        if (call.status != 409 || !follow)
            return fail("%s", tree_text(reply, "detail"));
        if (!told)
            print_line(stderr, "waiting for %s to start", tree_text(job, "name"));
    }
}

const struct command command_logs = {
    "logs",
    "JOB",
    "Print the log of one of a job's pods: by default its master, launcher or first",
    1,
    1,
    run,
    {
        {"follow", 'f', NULL, "wait for the pod to start, and keep printing until it ends"},
        {"role", 0, "R", "a role, such as worker"},
        {"index", 0, "N", "which of the role's pods; 0 if unset"},
        {"container", 'c', "NAME", "a container other than the main one"},
        {"tail", 0, "N", "only the last lines"},
        {"previous", 'p', NULL, "of the container before its last restart"},
        NAMESPACE_FLAG,
    }};
