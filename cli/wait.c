#include "cli/client.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "gateway/intent.h"

static int run(const struct invocation *invocation)
{
    const char *state = text_or(flag_value(invocation, "for"), "Succeeded"),
               *limit = flag_value(invocation, "timeout");
    client_auto client = {0};
    int64_t timeout = 0;

    if (text_index(state, job_state_names, STATE_COUNT) < 0)
        return fail_usage(invocation, "--for takes a state, such as Running");
    if (limit && !clock_parse_duration(limit, &timeout))
        return fail_usage(invocation, "--timeout takes a duration, such as 90s or 1h");
    json_auto_t *job = client_open(&client) ? client_find_job(&client, invocation) : NULL;
    json_auto_t *last = job ? client_wait(&client, tree_text(job, "id"), state, timeout,
                                          wants_json(invocation) ? NULL : stdout)
                            : NULL;
    if (last && wants_json(invocation))
        print_json(last);
    /* A short job can pass through Running between two looks. */
    return tree_is(last, "state", state) ||
                   (text_equal(state, "Running") && tree_is(last, "state", "Succeeded"))
               ? EXIT_DONE
               : EXIT_FAILED;
}

const struct command command_wait = {"wait",
                                     "JOB",
                                     "Wait until a job ends; fail unless it succeeds",
                                     1,
                                     1,
                                     run,
                                     {
                                         {"for", 0, "STATE", "wait for this state instead"},
                                         {"timeout", 0, "D", "give up after this long, such as 10m"},
                                         NAMESPACE_FLAG,
                                         OUTPUT_FLAG,
                                     }};
