#include "api/job/states.h"
#include "cli/jobs/jobs.h"

static int run(const struct invocation *invocation)
{
    struct wait wait = {text_or(flag_value(invocation, "for"), "Succeeded"),
                        .progress = wants_json(invocation) ? NULL : stdout};
    client_auto client = {0};
    json_auto_t *jobs = json_array();

    if (text_index(wait.state, job_state_names, STATE_COUNT) < 0)
        return fail_usage(invocation, "--for takes a state, such as Running");
    if (!wait_read_timeout(&wait, invocation))
        return EXIT_USAGE;
    int status = jobs_choose(&client, invocation, jobs);
    if (status != EXIT_DONE)
        return wait_exit_status(invocation, status == EXIT_FAILED ? EXIT_UNKNOWN : status);
    status = wait_for_jobs(&client, invocation, jobs, &wait);
    const json_t *first = json_array_get(jobs, 0);
    if (json_array_size(jobs) > 1 || job_has_ended(first) || tree_is(first, "state", wait.state))
        jobs_print_json(invocation, jobs);
    return status;
}

const struct command command_wait = {"wait",
                                     "JOB...",
                                     "Wait until jobs end; fail unless all succeed",
                                     0,
                                     ANY_NUMBER,
                                     run,
                                     {
                                         {"for", 0, "STATE", "wait for this state instead"},
                                         TIMEOUT_FLAG,
                                         DETAILED_FLAG,
                                         SELECTOR_FLAG,
                                         NAMESPACE_FLAG,
                                         OUTPUT_FLAG,
                                     }};
