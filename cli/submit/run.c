/* This runs a job that has no manifest. It makes a PyTorchJob of one pod a node, which gives torchrun all
 * that it reads. */
#include "api/kube/names.h"
#include "api/objects/companion.h"
#include "base/crypto/crypto.h"
#include "cli/submit/submission.h"
#include "cli/terminal/command.h"
#include "cli/terminal/output.h"

#include <signal.h>
#include <unistd.h>

enum { SUFFIX_LENGTH = 5, EXIT_DETACHED = 128 + SIGINT };

static char farewell[TEXT_SHORT];

static bool read_count(const struct invocation *invocation, const char *flag, int64_t least, int64_t *count)
{
    return !flag_value(invocation, flag) ||
           (text_to_int(flag_value(invocation, flag), count) && *count >= least) ||
           !fail_usage(invocation, "--%s takes a whole number of at least %lld", flag, (long long)least);
}

/* Kubernetes would take $(NAME) for a variable, and $$ for one $. */
static json_t *verbatim(const char *text)
{
    text_auto escaped = {0};

    for (; *text; text++)
        text_printf(&escaped, "%s%c", text[0] == '$' && (text[1] == '$' || text[1] == '(') ? "$" : "", *text);
    return tree_string(text_get(&escaped));
}

static bool add_variables(const struct invocation *invocation, json_t *container, json_t *secret)
{
    TREE_EACH(pair, flag_values(invocation, "env")) {
        const char *name = json_string_value(pair), *value = strchr(name, '=');

        if (!value || value == name)
            return !fail_usage(invocation, "--env takes NAME=VALUE, not \"%s\"", name);
        json_array_append_new(tree_array(container, "env"),
                              json_pack("{s:o,s:o}", "name",
                                        tree_string(FORMAT("%.*s", (int)(value - name), name)), "value",
                                        verbatim(value + 1)));
    }
    TREE_EACH(each, flag_values(invocation, "secret")) {
        const char *name = json_string_value(each), *value = getenv(name);

        if (strchr(name, '='))
            return !fail_usage(invocation, "--secret takes only a name, so that no value is in your shell's "
                                           "history; export the variable");
        if (!value)
            return !fail_usage(invocation, "--secret %s: that variable is not set here; export it", name);
        json_auto_t *text = json_string(value);
        if (!text)
            return !fail_usage(
                invocation,
                "--secret %s: its value is not UTF-8, so no container could start with it; encode it", name);
        autofree char *encoded = crypto_base64(value, strlen(value));
        tree_set_entry(secret, "data", name, encoded);
        json_array_append_new(tree_array(container, "env"),
                              json_pack("{s:o,s:{s:{s:O,s:o}}}", "name", tree_string(name), "valueFrom",
                                        "secretKeyRef", "name", tree_get(secret, "metadata.name"), "key",
                                        tree_string(name)));
    }
    return true;
}

static json_t *make_container(const struct invocation *invocation, int64_t gpus)
{
    json_t *container = json_pack("{s:s,s:o,s:s,s:[],s:[{s:s,s:s}]}", "name", "pytorch", "image",
                                  tree_string(flag_value(invocation, "image")), "imagePullPolicy",
                                  text_or(flag_value(invocation, "pull"), "IfNotPresent"), "command",
                                  "volumeMounts", "name", "shm", "mountPath", "/dev/shm");

    for (int i = 0; i < invocation->argument_count; i++)
        json_array_append_new(tree_get(container, "command"), verbatim(invocation->arguments[i]));
    if (gpus)
        json_object_set_new(tree_object(container, "resources.limits"), "nvidia.com/gpu", json_integer(gpus));
    tree_set(container, "resources.requests.cpu", tree_string(flag_value(invocation, "cpu")));
    tree_set(container, "resources.requests.memory", tree_string(flag_value(invocation, "memory")));
    return container;
}

/* Returns the job, after its Secret if it has one. A failure is printed and returns NULL. */
static json_t *make_documents(const struct invocation *invocation)
{
    int64_t nodes = 1, gpus = 0, time = 0;
    char suffix[SUFFIX_LENGTH + 1];

    if (!read_count(invocation, "nodes", 1, &nodes) || !read_count(invocation, "gpus", 0, &gpus))
        return NULL;
    if (flag_value(invocation, "time") &&
        (!clock_parse_duration(flag_value(invocation, "time"), &time) || time < SECOND)) {
        fail_usage(invocation, "--time takes a duration, such as 90m or 48h");
        return NULL;
    }
    crypto_random_text(suffix, SUFFIX_LENGTH);
    autofree char *name = flag_value(invocation, "name") ? xstrdup(flag_value(invocation, "name"))
                                                         : xasprintf("run-%s", suffix);
    json_auto_t *container = make_container(invocation, gpus);
    json_auto_t *secret =
        json_pack("{s:s,s:s,s:{s:o,s:{s:s}}}", "apiVersion", "v1", "kind", KIND_SECRET, "metadata", "name",
                  tree_format("run-%s-env", suffix), "annotations", ANNOTATION_TEMPORARY, "true");
    if (!add_variables(invocation, container, secret))
        return NULL;
    /* Data loaders share their batches through /dev/shm, which is 64 MiB by default. */
    json_auto_t *role = json_pack("{s:i,s:s,s:{s:{s:[O],s:[{s:s,s:{s:s}}]}}}", "replicas", 1, "restartPolicy",
                                  "Never", "template", "spec", "containers", container, "volumes", "name",
                                  "shm", "emptyDir", "medium", "Memory");
    json_t *job =
        json_pack("{s:s,s:s,s:{s:o,s:o*},s:{s:o,s:{s:O}}}", "apiVersion", "kubeflow.org/v1", "kind",
                  "PyTorchJob", "metadata", "name", tree_string(name), "namespace",
                  tree_string(flag_value(invocation, "namespace")), "spec", "nprocPerNode",
                  tree_format("%lld", (long long)max64(gpus, 1)), "pytorchReplicaSpecs", "Master", role);
    if (nodes > 1) {
        tree_set(job, "spec.pytorchReplicaSpecs.Worker", json_deep_copy(role));
        tree_set(job, "spec.pytorchReplicaSpecs.Worker.replicas", json_integer(nodes - 1));
        tree_set_entry(job, "metadata.annotations", ANNOTATION_SUCCESS, "all-pods");
    }
    tree_set(job, "spec.runPolicy.activeDeadlineSeconds", time ? json_integer(time / SECOND) : NULL);
    return json_pack("[O*,o]", tree_get(secret, "data") ? secret : NULL, job);
}

static void detach(int signal)
{
    ssize_t written = write(STDERR_FILENO, farewell, strlen(farewell));

    _exit(written > 0 ? EXIT_DETACHED : EXIT_FAILED);
}

static int attend(struct submission *submission)
{
    json_auto_t *job = json_incref(json_array_get(submission->jobs, 0));
    const char *id = tree_text(job, "id"), *namespace = tree_text(job, "namespace"),
               *name = tree_text(job, "name");
    bool several = json_array_size(tree_get(job, "roles")) > 1;

    text_format_into(farewell,
                     "\nDetached; %s goes on. To return:  muster logs -f %s-n %s %s\nTo stop it:  muster "
                     "cancel -n %s %s\n",
                     name, several ? "--all " : "", namespace, name, namespace, name);
    signal(SIGINT, detach);
    json_auto_t *started =
        wait_for_job(&submission->client, id, &(struct wait){"Running", .progress = stderr});
    if (started)
        logs_print(&submission->client, job, several ? "?all=true&container=pytorch" : "", true, false);
    int status = wait_for_jobs(&submission->client, submission->invocation, submission->jobs,
                               &(struct wait){.progress = job_has_ended(started) ? NULL : stderr});
    int64_t code = tree_int(json_array_get(submission->jobs, 0), "failure.exitCode", 0);
    return code > 0 && code <= UINT8_MAX && !flag_value(submission->invocation, "detailed-exit-code")
               ? (int)code
               : status;
}

static int run(const struct invocation *invocation)
{
    json_auto_t *documents = make_documents(invocation);
    submission_auto submission = {0};
    int status = documents ? submission_begin(&submission, invocation) : EXIT_USAGE;

    if (status != EXIT_DONE)
        return status;
    if (flag_value(invocation, "dry-run")) {
        TREE_EACH(document, documents) {
            submission_annotate(&submission, document);
            companion_hide(document);
        }
        print_objects(documents, wants_json(invocation));
        return EXIT_DONE;
    }
    bool attends = !flag_value(invocation, "detach") && !wants_json(invocation);
    submission.report = attends ? stderr : submission.report;
    if (!client_open(&submission.client) || !submission_send_documents(&submission, documents))
        return EXIT_FAILED;
    if (attends)
        return attend(&submission);
    if (wants_json(invocation))
        print_json(json_array_get(submission.jobs, 0));
    return EXIT_DONE;
}

const struct command command_run_job = {
    "run",
    "--image I -- CMD...",
    "Run a command on one or more nodes, with this folder's code, and stream its log",
    1,
    ANY_NUMBER,
    run,
    {
        {"image", 0, "I", "the container image", true},
        {"name", 0, "N", "the job's name; a new one if unset"},
        {"nodes", 0, "N", "how many pods; 1 if unset"},
        {"gpus", 0, "G", "for each of them"},
        {"cpu", 0, "CORES", "for each of them"},
        {"memory", 0, "SIZE", "for each of them, such as 64Gi"},
        WORKDIR_FLAG,
        {"env", 'e', "K=V", "a variable; may be repeated"},
        {"secret", 0, "K",
         "a variable whose value comes from your environment, as a Secret; may be repeated"},
        {"time", 0, "D", "stop it after this long, such as 48h"},
        {"pull", 0, "POLICY", "Always, if the image's tag has moved; IfNotPresent if unset"},
        QUEUE_FLAG,
        PRIORITY_FLAG,
        REPLACE_FLAG,
        {"detach", 'd', NULL, "return once it is submitted"},
        {"dry-run", 0, NULL, "only print the manifest"},
        DETAILED_FLAG,
        NAMESPACE_FLAG,
        {"output", 'o', "json", "print the job as JSON, and detach"},
    }};
