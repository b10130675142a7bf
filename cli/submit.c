#include "base/crypto.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/output.h"

struct submit {
    const struct invocation *invocation;
    struct client *client;
    json_t *jobs;
};

static void print_result(const json_t *job, bool dry_run)
{
    const char *kind = tree_text(job, "kind"), *namespace = tree_text(job, "namespace"),
               *name = tree_text(job, "name");

    if (!dry_run) {
        print_line(stdout, "%s %s/%s submitted as %s", kind, namespace, name, tree_text(job, "id"));
        return;
    }
    print_line(stdout, "%s %s/%s %s", kind, namespace, name,
               tree_text(job, "cluster") ? tree_text(job, "message") : "would wait");
    print_verdicts(tree_get(job, "clusters"));
}

static bool submit_one(const struct input *input, void *context)
{
    const struct submit *submit = context;
    autofree char *namespace = text_url_encode(text_or(flag_value(submit->invocation, "namespace"), ""));
    bool dry_run = flag_value(submit->invocation, "dry-run") != NULL;
    char key[33];

    /* With a key, sending it again after a lost reply cannot make a second job. */
    crypto_random_text(key, sizeof key - 1);
    struct call call = {.method = "POST",
                        .path =
                            FORMAT("/v1/jobs?namespace=%s&dryRun=%s", namespace, dry_run ? "true" : "false"),
                        .body = input->list->items[input->index].document,
                        .idempotency_key = key};
    json_auto_t *reply = client_try(submit->client, &call);
    bool ok = call.status / 100 == 2, about_manifest = call.status == 400 || call.status == 409 ||
                                                       call.status == 413 || call.status == 422;

    if (about_manifest && json_array_size(tree_get(reply, "errors")))
        inputs_report(input, "error", tree_get(reply, "errors"));
    else if (!ok)
        fail("%s: %s", input->file, tree_text(reply, "detail"));
    inputs_report(input, "warning", tree_get(reply, "warnings"));
    if (ok)
        json_array_append(submit->jobs, reply);
    if (ok && !wants_json(submit->invocation))
        print_result(reply, dry_run);
    return ok;
}

static int run(const struct invocation *invocation)
{
    client_auto client = {0};
    json_auto_t *jobs = json_array();
    bool waits = flag_value(invocation, "wait") != NULL;

    if (waits && flag_value(invocation, "dry-run"))
        return fail_usage(invocation, "a dry run leaves nothing to wait for");
    if (!client_open(&client))
        return EXIT_FAILED;
    bool ok = inputs_each(invocation, submit_one, &(struct submit){invocation, &client, jobs}, NULL);
    TREE_EACH(job, waits ? jobs : NULL) {
        json_t *ended =
            client_wait(&client, tree_text(job, "id"), NULL, 0, wants_json(invocation) ? NULL : stdout);

        ok &= tree_is(ended, "state", "Succeeded");
        if (ended)
            json_array_set_new(jobs, TREE_INDEX(job), ended);
    }
    json_auto_t *result =
        json_array_size(jobs) == 1 ? json_incref(json_array_get(jobs, 0)) : json_pack("{s:O}", "items", jobs);
    if (wants_json(invocation))
        print_json(result);
    return ok ? EXIT_DONE : EXIT_FAILED;
}

const struct command command_submit = {"submit",
                                       "-f F",
                                       "Send jobs to the gateway",
                                       0,
                                       0,
                                       run,
                                       {
                                           FILE_FLAG,
                                           NAMESPACE_FLAG,
                                           {"wait", 0, NULL, "wait until they end; fail unless all succeed"},
                                           {"dry-run", 0, NULL, "store nothing, and say where each would go"},
                                           OUTPUT_FLAG,
                                       }};
