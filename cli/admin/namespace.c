/* The commands that give a namespace grants, take them back, and list them. */
#include "api/check/pod_security.h"
#include "api/job/definitions.h"
#include "api/objects/companion.h"
#include "base/url.h"
#include "cli/client/client.h"
#include "cli/submit/inputs.h"
#include "cli/terminal/output.h"

/* clang-format off */
#define GRANT_FLAGS                                                                                          \
    {GRANT_CAPABILITY, 0, "C", "a Linux capability, such as IPC_LOCK; each flag may be repeated"},           \
    {GRANT_HOST_PATH, 0, "P[:ro]", "just that path of a node; with :ro, only to be read"},                   \
    {GRANT_HOST_NETWORK, 0, NULL, "the node's network, with all its ports"},                                 \
    {GRANT_HOST_PORT, 0, "N", "one port of the node"},                                                       \
    {GRANT_HOST_IPC, 0, NULL, "the node's IPC namespace"},                                                   \
    {GRANT_HOST_PID, 0, NULL, "the node's processes"},                                                       \
    {GRANT_IMAGE, 0, "I", "privilege for that image, with no command, variable or mount of a job's own"},    \
    {GRANT_PRIVILEGED, 0, NULL, "privilege for any container"},                                              \
    {GRANT_SYSCTL, 0, "NAME", "an unsafe sysctl"},                                                           \
    {GRANT_LIFT, 0, "RULE", "seccomp, apparmor, selinux, proc-mount, probe-host, system-priority, "          \
                            "finalizers, grace-period or companions"}
/* clang-format on */

struct file_survey {
    struct client *client;
    const struct invocation *invocation; /* This has the files and the namespace, as `lint` would. */
    json_t *definitions, *needs;
};

static json_t *change_namespace(struct client *client, const char *method, const char *namespace,
                                json_t *body)
{
    autofree char *name = url_escape(namespace);
    json_auto_t *own = body;

    return client_call(client, method, FORMAT("/v1/namespaces/%s", name), own);
}

static int set_level(struct client *client, const char *namespace, const char *level)
{
    json_auto_t *reply = change_namespace(client, "PUT", namespace, json_pack("{s:s}", "podSecurity", level));

    if (reply)
        print_line(stdout, "new jobs in namespace %s are held to the %s standard", namespace, level);
    return reply ? EXIT_DONE : EXIT_FAILED;
}

/* Adds the grants that the flags name, and returns the exit status. */
static int read_flags(const struct invocation *invocation, json_t *grants)
{
    struct error error;

    for (const struct flag *flag = invocation->command->flags; flag->name; flag++) {
        if (text_equal(flag->name, "for") || text_equal(flag->name, "yes"))
            continue;
        TREE_EACH(value, flag_values(invocation, flag->name)) {
            autofree char *text =
                xasprintf("%s%s%s", flag->name, flag->argument ? "=" : "", json_string_value(value));
            autofree char *grant = grant_read(text, &error);

            if (!grant)
                return fail_usage(invocation, "--%s", error.text);
            if (!tree_has_text(grants, grant))
                json_array_append_new(grants, json_string(grant));
        }
    }
    return EXIT_DONE;
}

/* A job may get its pods from a runtime that only the gateway has. One that is absent there too is reported
 * when the job is read. */
static void fetch_runtime(const struct file_survey *survey, const json_t *document)
{
    const char *name = tree_text(document, "spec.runtimeRef.name"),
               *kind = text_or(tree_text(document, "spec.runtimeRef.kind"), KIND_CLUSTER_RUNTIME),
               *namespace = flag_value(survey->invocation, "namespace");

    if (!name || definitions_find(survey->definitions, kind, namespace, name))
        return;
    autofree char *escaped = url_escape(name);
    autofree char *scope = url_escape(namespace);
    const char *folder = text_equal(kind, KIND_RUNTIME) ? FORMAT("namespaces/%s/trainingruntimes", scope)
                                                        : "clustertrainingruntimes";
    struct call call = {"GET", FORMAT("/apis/" TRAINER_API_VERSION "/%s/%s", folder, escaped)};
    json_auto_t *runtime = client_try(survey->client, &call);
    if (call.status == 200)
        definitions_add(survey->definitions, runtime);
}

static bool survey_manifest(const struct input *input, void *context)
{
    const struct file_survey *survey = context;
    const json_t *document = input->list->items[input->index].document;
    findings_auto findings = {0};
    findings_auto beyond = {0};

    if (inputs_is_for_queues(document))
        return true;
    if (companion_kind_of(document)) {
        json_auto_t *companion = inputs_read_companion(input, survey->invocation, &findings);

        if (companion)
            companion_check_rights(companion, false, &beyond);
        if (beyond.errors && !tree_has_text(survey->needs, GRANT_COMPANIONS))
            json_array_append_new(survey->needs, json_string(GRANT_COMPANIONS));
    } else {
        fetch_runtime(survey, document);
        job_auto *job = inputs_read(input, survey->invocation, false, &findings);

        if (job) {
            pod_security_needs(job, NULL, survey->needs);
            pod_security_enforce(job, survey->needs, &findings);
        }
    }
    json_auto_t *errors = findings_to_json(&findings, true);
    inputs_report(input, "error", errors);
    return !findings.errors;
}

static bool survey_files(struct client *client, const struct invocation *invocation, json_t *needs)
{
    json_auto_t *values = json_pack("{s:O,s:[o]}", "file", flag_values(invocation, "for"), "namespace",
                                    tree_string(invocation->arguments[0]));
    struct invocation reading = {.command = invocation->command, .values = values};
    inputs_auto inputs = {0};

    inputs_load(&inputs, &reading, NULL);
    return inputs_visit(&inputs, survey_manifest,
                        &(struct file_survey){client, &reading, inputs.definitions, needs}) &&
           inputs.all_read;
}

static void print_grants(const char *verb, const json_t *grants)
{
    autofree char *flags = grants_as_flags(grants);

    print_line(stdout, "%s %s", verb, flags);
}

/* `wanted` is what the flags name, and gains what the files need. */
static int allow(struct client *client, const struct invocation *invocation, json_t *wanted)
{
    const char *namespace = invocation->arguments[0];
    bool for_files = flag_value(invocation, "for");

    if (for_files && !survey_files(client, invocation, wanted))
        return fail("nothing was granted");
    if (!json_array_size(wanted)) {
        print_line(stdout, "that needs no grant, so namespace %s is as it was", namespace);
        return EXIT_DONE;
    }
    json_auto_t *list = client_call(client, "GET", "/v1/namespaces", NULL);
    if (!list)
        return EXIT_FAILED;
    const json_t *held = tree_get(tree_find(tree_get(list, "items"), "name", namespace), "grants");
    json_auto_t *dangers = grants_dangers(held, wanted);
    TREE_EACH_FIELD(danger, dangers)
        print_line(stderr, "warning: %s amounts to control of a node: %s", danger.key,
                   json_string_value(danger.value));
    /* Whoever wrote a file has chosen these grants, and the admin has yet to see them. */
    if (for_files && json_object_size(dangers) && !flag_value(invocation, "yes")) {
        print_grants("that needs", wanted);
        return fail("nothing was granted; add --yes if all users of namespace %s may control nodes",
                    namespace);
    }
    json_auto_t *reply = change_namespace(client, "PATCH", namespace, json_pack("{s:O}", "allow", wanted));
    if (!reply)
        return EXIT_FAILED;
    print_grants(FORMAT("namespace %s is granted", namespace), wanted);
    return EXIT_DONE;
}

static int withdraw(struct client *client, const struct invocation *invocation, json_t *grants)
{
    const char *namespace = invocation->arguments[0];
    json_auto_t *reply = change_namespace(client, "PATCH", namespace, json_pack("{s:O}", "withdraw", grants));

    if (!reply)
        return EXIT_FAILED;
    print_grants(FORMAT("namespace %s is no longer granted", namespace), grants);
    if (tree_is(reply, "podSecurity", "privileged"))
        print_line(stderr, "warning: its jobs may still do anything, until `muster namespace restrict %s`",
                   namespace);
    return EXIT_DONE;
}

/* With no grant and no file, a command sets the whole namespace to `level`. */
static int run_change(const struct invocation *invocation, const char *level,
                      int (*change)(struct client *, const struct invocation *, json_t *))
{
    json_auto_t *grants = json_array();
    client_auto client = {0};
    int status = read_flags(invocation, grants);

    if (status != EXIT_DONE)
        return status;
    if (!client_open(&client))
        return EXIT_FAILED;
    return json_array_size(grants) || flag_value(invocation, "for")
               ? change(&client, invocation, grants)
               : set_level(&client, invocation->arguments[0], level);
}

static int run_allow(const struct invocation *invocation)
{
    return run_change(invocation, "privileged", allow);
}

static int run_restrict(const struct invocation *invocation)
{
    return run_change(invocation, "baseline", withdraw);
}

static void add_grants(struct table *table, const json_t *namespace)
{
    autofree char *flags = grants_as_flags(tree_get(namespace, "grants"));

    table_cell(table, "%s", *flags ? flags : "-");
}

static int run_list(const struct invocation *invocation)
{
    return client_print_rows(invocation, "/v1/namespaces", "NAME POD-SECURITY GRANTS", "name podSecurity",
                             add_grants);
}

const struct command command_namespace_allow = {
    "namespace allow",
    "NS",
    "Grant a namespace's jobs what the flags name; with no flag, everything, and so control of their nodes",
    1,
    1,
    run_allow,
    {{"for", 0, "FILE", "just what the jobs in this file or folder need"},
     {"yes", 0, NULL, "go on where what they need amounts to control of a node"},
     GRANT_FLAGS}};
const struct command command_namespace_restrict = {"namespace restrict",
                                                   "NS",
                                                   "Withdraw the grants that the flags name; with no flag, "
                                                   "hold the namespace to the baseline standard again",
                                                   1,
                                                   1,
                                                   run_restrict,
                                                   {GRANT_FLAGS}};
const struct command command_namespace_list = {
    "namespace list", "", "Show what namespaces have been granted", 0, 0, run_list, {OUTPUT_FLAG}};
