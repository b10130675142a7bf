#include "cli/submit/belongings.h"
#include "cli/submit/submission.h"
#include "cli/terminal/command.h"

static int run(const struct invocation *invocation)
{
    submission_auto submission = {0};
    int status = submission_begin(&submission, invocation);

    if (status != EXIT_DONE)
        return status;
    if (!client_open(&submission.client))
        return EXIT_FAILED;
    inputs_auto inputs = {0};
    inputs_load(&inputs, invocation, NULL);
    submission.belongings = belongings_index(&inputs);
    submission.has_jobs = inputs_have_jobs(&inputs);
    return submission_end(&submission,
                          inputs_visit_files(&inputs, submission_send, &submission) && inputs.all_read);
}

/* clang-format off */
#define FLAGS {                                                                    \
    FILE_FLAG, NAMESPACE_FLAG, WORKDIR_FLAG, QUEUE_FLAG, PRIORITY_FLAG, REPLACE_FLAG, \
    {"wait", 0, NULL, "wait until they end; fail unless all succeed"},             \
    TIMEOUT_FLAG, DETAILED_FLAG,                                                   \
    {"dry-run", 0, NULL, "store nothing, and say where each would go"},            \
    OUTPUT_FLAG}
/* clang-format on */

const struct command command_submit = {
    "submit", "-f F", "Send jobs and their companions to the gateway, each file whole or not at all", 0, 0,
    run,      FLAGS};
const struct command command_apply = {"apply", "-f F", "The same as submit", 0, 0, run, FLAGS};
