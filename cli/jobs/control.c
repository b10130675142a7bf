/* These commands change jobs, with one call for each job. */
#include "cli/jobs/jobs.h"
#include "cli/terminal/output.h"

static void report(const struct invocation *invocation, const json_t *job)
{
    if (wants_json(invocation))
        return;
    if (tree_true(job, "deleted"))
        print_line(stdout, "%s/%s is deleted", tree_text(job, "namespace"), tree_text(job, "name"));
    else
        print_line(stdout, "%s/%s is %s: %s", tree_text(job, "namespace"), tree_text(job, "name"),
                   tree_text(job, "state"), tree_text(job, "message"));
}

/* With no `verb`, the jobs are deleted. */
static int change_each(const struct invocation *invocation, const char *verb, const json_t *body)
{
    client_auto client = {0};
    json_auto_t *jobs = json_array();
    json_auto_t *changed = json_array();
    struct wait wait = {0};
    int status = wait_read_timeout(&wait, invocation) ? jobs_choose(&client, invocation, jobs) : EXIT_USAGE;

    TREE_EACH(job, jobs) {
        /* A selector also matches jobs that have ended, which the user does not mean to change. */
        if (verb && flag_value(invocation, "selector") && job_has_ended(job))
            continue;
        json_auto_t *reply = client_call(
            &client, verb ? "POST" : "DELETE",
            FORMAT("/v1/jobs/%s%s%s", tree_text(job, "id"), verb ? "/" : "", text_or(verb, "")), body);
        /* A deletion that is done at once has no body. */
        if (reply && !json_object_size(reply)) {
            json_object_update(reply, job);
            tree_set(reply, "deleted", json_true());
        }
        status = reply ? status : EXIT_FAILED;
        json_array_append(changed, reply);
    }
    TREE_EACH(job, changed) {
        json_t *last = flag_value(invocation, "wait") ? wait_for_job(&client, tree_text(job, "id"), &wait)
                                                      : json_incref(job);

        status = last ? status : EXIT_FAILED;
        report(invocation, last ? last : job);
        json_array_set_new(changed, TREE_INDEX(job), last);
    }
    if (status != EXIT_USAGE)
        jobs_print_json(invocation, changed);
    return status;
}

static int run_verb(const struct invocation *invocation)
{
    return change_each(invocation, invocation->command->name, NULL);
}

static int run_delete(const struct invocation *invocation)
{
    return change_each(invocation, NULL, NULL);
}

static int run_scale(const struct invocation *invocation)
{
    int64_t replicas;

    if (!text_to_int(flag_value(invocation, "replicas"), &replicas) || replicas < 0)
        return fail_usage(invocation, "--replicas takes a whole number");
    json_auto_t *body = json_pack("{s:I,s:o*}", "replicas", (json_int_t)replicas, "role",
                                  tree_string(flag_value(invocation, "role")));
    return change_each(invocation, "scale", body);
}

static int run_move(const struct invocation *invocation)
{
    const char *given = flag_value(invocation, "priority");
    struct invocation without_filter = *invocation;
    int64_t priority = 0;

    if (given ? !text_to_int(given, &priority) : !flag_value(invocation, "queue"))
        return fail_usage(invocation, "expected --queue, or --priority with a whole number");
    json_auto_t *body = json_pack("{s:o*,s:o*}", "queue", tree_string(flag_value(invocation, "queue")),
                                  "priority", given ? json_integer(priority) : NULL);
    json_auto_t *values = without_filter.values = json_copy(invocation->values);
    json_object_del(values, "queue");
    return change_each(&without_filter, "move", body);
}

const struct command command_cancel = {
    "cancel",
    "JOB...",
    "Stop a job for good, or what a finished one has left running, and keep its record",
    0,
    ANY_NUMBER,
    run_verb,
    {{"wait", 0, NULL, "wait until it has stopped, and its name is free"},
     TIMEOUT_FLAG,
     SELECTOR_FLAG,
     NAMESPACE_FLAG,
     OUTPUT_FLAG}};
const struct command command_suspend = {"suspend",  "JOB...", "Stop a job's pods and free their room",     0,
                                        ANY_NUMBER, run_verb, {SELECTOR_FLAG, NAMESPACE_FLAG, OUTPUT_FLAG}};
const struct command command_resume = {"resume",   "JOB...", "Put a suspended job back in line",          0,
                                       ANY_NUMBER, run_verb, {SELECTOR_FLAG, NAMESPACE_FLAG, OUTPUT_FLAG}};
const struct command command_delete = {
    "delete",   "JOB...",   "Stop a job, and remove it with its record and logs", 0,
    ANY_NUMBER, run_delete, {SELECTOR_FLAG, NAMESPACE_FLAG, OUTPUT_FLAG}};
const struct command command_scale = {"scale",
                                      "JOB --replicas N",
                                      "Resize an elastic job",
                                      1,
                                      1,
                                      run_scale,
                                      {
                                          {"replicas", 0, "N", "the new size", true},
                                          {"role", 0, "R", "which role, if the job has several"},
                                          NAMESPACE_FLAG,
                                          OUTPUT_FLAG,
                                      }};
const struct command command_move = {"move",
                                     "JOB...",
                                     "Give a waiting job another queue or priority",
                                     0,
                                     ANY_NUMBER,
                                     run_move,
                                     {
                                         {"queue", 0, "QUEUE", "its new queue"},
                                         {"priority", 0, "N", "its new priority"},
                                         SELECTOR_FLAG,
                                         NAMESPACE_FLAG,
                                         OUTPUT_FLAG,
                                     }};
