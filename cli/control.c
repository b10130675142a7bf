/* The commands that change a job: each is one call. */
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/output.h"

static int report(const struct invocation *invocation, json_t *job)
{
    if (!job)
        return EXIT_FAILED;
    if (wants_json(invocation))
        print_json(job);
    else if (tree_true(job, "deleted"))
        print_line(stdout, "%s is deleted", tree_text(job, "name"));
    else
        print_line(stdout, "%s is %s: %s", tree_text(job, "name"), tree_text(job, "state"),
                   tree_text(job, "message"));
    json_decref(job);
    return EXIT_DONE;
}

static int run_verb(const struct invocation *invocation)
{
    autofree char *suffix = xasprintf("/%s", invocation->command->name);

    return report(invocation, client_call_job(invocation, "POST", suffix, NULL));
}

static int run_delete(const struct invocation *invocation)
{
    return report(invocation, client_call_job(invocation, "DELETE", "", NULL));
}

static int run_scale(const struct invocation *invocation)
{
    int64_t replicas;

    if (!text_to_int(flag_value(invocation, "replicas"), &replicas) || replicas < 0)
        return fail_usage(invocation, "--replicas takes a whole number");
    json_auto_t *body = json_pack("{s:I,s:o*}", "replicas", (json_int_t)replicas, "role",
                                  tree_string(flag_value(invocation, "role")));
    return report(invocation, client_call_job(invocation, "POST", "/scale", body));
}

const struct command command_cancel = {"cancel",
                                       "JOB",
                                       "Stop a job for good, and keep its record",
                                       1,
                                       1,
                                       run_verb,
                                       {NAMESPACE_FLAG, OUTPUT_FLAG}};
const struct command command_suspend = {
    "suspend", "JOB", "Stop a job's pods and free their room", 1, 1, run_verb, {NAMESPACE_FLAG, OUTPUT_FLAG}};
const struct command command_resume = {"resume", "JOB",    "Put a suspended job back in line", 1,
                                       1,        run_verb, {NAMESPACE_FLAG, OUTPUT_FLAG}};
const struct command command_delete = {"delete",
                                       "JOB",
                                       "Stop a job, and remove it with its record and logs",
                                       1,
                                       1,
                                       run_delete,
                                       {NAMESPACE_FLAG, OUTPUT_FLAG}};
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
