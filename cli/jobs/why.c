#include "cli/jobs/jobs.h"
#include "cli/terminal/output.h"

static int print_why(const struct invocation *invocation, const json_t *job)
{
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
    else if (in_table)
        print_line(stdout, "It is in no line: %s", tree_text(job, "message"));
    if (tree_get(job, "profile"))
        print_line(stdout, "Its pods get profile %s", tree_text(job, "profile"));
    if (tree_get(job, "growth"))
        print_line(stdout, "It cannot grow now: %s", tree_text(job, "growth.message"));
    if (tree_text(job, "estimatedStart"))
        print_line(stdout, "By the run times of the jobs ahead, it starts at about %s, in %s",
                   tree_text(job, "estimatedStart"),
                   clock_format_age(tree_time(job, "estimatedStart") - clock_now()).text);
    TREE_EACH(role, tree_get(job, "roles"))
        if (tree_int(role, "replicas", 0) > 1 &&
            tree_int(role, "succeeded", 0) + tree_int(role, "failed", 0) + tree_int(role, "stopped", 0))
            print_line(stdout, "Of %lld %s pods, %lld run, %s%lld have succeeded and %lld have failed%s%s",
                       (long long)tree_int(role, "replicas", 0), tree_text(role, "name"),
                       (long long)tree_int(role, "running", 0),
                       tree_int(role, "stopped", 0)
                           ? FORMAT("%lld were stopped, ", (long long)tree_int(role, "stopped", 0))
                           : "",
                       (long long)tree_int(role, "succeeded", 0), (long long)tree_int(role, "failed", 0),
                       tree_get(role, "failedIndexes") ? ", with the indexes " : "",
                       text_or(tree_text(role, "failedIndexes"), ""));
    print_failure(stdout, job);
    TREE_EACH(warning, tree_get(job, "warnings"))
        print_line(stderr, "warning: %s: %s", tree_text(warning, "field"), tree_text(warning, "message"));
    if (json_array_size(tree_get(job, "clusters")))
        printf(cluster ? "\nWhen it was placed:\n" : "\n");
    print_verdicts(tree_get(job, "clusters"));
    return EXIT_DONE;
}

static int run(const struct invocation *invocation)
{
    json_auto_t *job = client_call_job(invocation, "GET", "/why", NULL);

    return print_why(invocation, job);
}

const struct command command_why = {"why",
                                    "JOB",
                                    "Say why a job waits, or why it went where it did",
                                    1,
                                    1,
                                    run,
                                    {NAMESPACE_FLAG, OUTPUT_FLAG}};

extern const struct command command_get;

static int run_describe(const struct invocation *invocation)
{
    int status = wants_json(invocation) ? EXIT_DONE : command_get.run(invocation);

    if (status != EXIT_DONE)
        return status;
    if (!wants_json(invocation))
        putchar('\n');
    json_auto_t *job = client_call_job(invocation, "GET", "/why", NULL);
    json_auto_t *incidents = job ? client_call_job(invocation, "GET", "/incidents", NULL) : NULL;
    if (!incidents)
        return EXIT_FAILED;
    tree_copy(job, "incidents", incidents, "items");
    status = print_why(invocation, job);
    if (wants_json(invocation))
        return status;
    print_incidents(tree_get(job, "incidents"));
    putchar('\n');
    return show_job_events(invocation);
}

const struct command command_describe = {"describe",
                                         "JOB",
                                         "Show a job, why it is where it is, its incidents and its events",
                                         1,
                                         1,
                                         run_describe,
                                         {NAMESPACE_FLAG, OUTPUT_FLAG}};
