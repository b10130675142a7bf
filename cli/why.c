#include "cli/client.h"
#include "cli/commands.h"
#include "cli/output.h"

static int run(const struct invocation *invocation)
{
    json_auto_t *job = client_call_job(invocation, "GET", "/why", NULL);

    if (!job)
        return EXIT_FAILED;
    if (wants_json(invocation)) {
        print_json(job);
        return EXIT_DONE;
    }
    const char *cluster = tree_text(job, "cluster");
    bool in_table = !cluster && tree_is(job, "state", "Queued") && json_array_size(tree_get(job, "clusters"));
    print_line(stdout, "%s is %s%s%s: %s", tree_text(job, "name"), tree_text(job, "state"),
               cluster ? " on " : "", text_or(cluster, ""), tree_text(job, in_table ? "reason" : "message"));
    if (tree_get(job, "line"))
        print_line(stdout, "It is number %lld of %lld waiting in queue %s, at priority %lld: %s",
                   (long long)tree_int(job, "line.position", 0), (long long)tree_int(job, "line.waiting", 0),
                   tree_text(job, "queue"), (long long)tree_int(job, "priority", 0),
                   tree_text(job, tree_is(job, "reason", "Preempted") ? "message" : "line.message"));
    TREE_EACH(warning, tree_get(job, "warnings"))
        print_line(stderr, "warning: %s: %s", tree_text(warning, "field"), tree_text(warning, "message"));
    if (json_array_size(tree_get(job, "clusters")))
        printf(cluster ? "\nWhen it was placed:\n" : "\n");
    print_verdicts(tree_get(job, "clusters"));
    return EXIT_DONE;
}

const struct command command_why = {"why",
                                    "JOB",
                                    "Say why a job waits, or why it went where it did",
                                    1,
                                    1,
                                    run,
                                    {NAMESPACE_FLAG, OUTPUT_FLAG}};
