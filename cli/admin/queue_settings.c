#include "cli/admin/queue_settings.h"

#include "base/url.h"
#include "cli/terminal/command.h"
#include "cli/terminal/output.h"

static const struct {
    const char *flag, *field;
    enum { AS_TEXT, AS_NUMBER, AS_BOOL } type;
    bool is_map;
} flags[] = {{"cap", "cap", AS_TEXT, true},
             {"guarantee", "guarantee", AS_TEXT, true},
             {"model-cap", "modelCaps", AS_NUMBER, true},
             {"parent", "parent"},
             {"weight", "weight", AS_NUMBER},
             {"reclaimable", "reclaimable", AS_BOOL},
             {"state", "state"},
             {"max-priority", "maxPriority", AS_NUMBER},
             {"max-run-time", "maxRunTime"},
             {"share-by", "shareBy"},
             {"usage-half-life", "usageHalfLife"}};

/* A value that is not of its flag's type stays text, for the gateway to refuse. */
static json_t *read_value(size_t flag, const char *text)
{
    int64_t number;

    if (!*text)
        return json_null();
    if (flags[flag].type == AS_NUMBER && text_to_int(text, &number))
        return json_integer(number);
    return flags[flag].type == AS_BOOL && (text_equal(text, "true") || text_equal(text, "false"))
               ? json_boolean(*text == 't')
               : tree_string(text);
}

int queue_settings_read(const struct invocation *invocation, json_t *settings)
{
    autofree char *namespaces = xstrdup(flag_value(invocation, "namespaces"));

    for (size_t i = 0; i < ARRAY_LEN(flags); i++)
        TREE_EACH(given, flag_values(invocation, flags[i].flag)) {
            const char *text = json_string_value(given), *equals = strchr(text, '=');

            if (!flags[i].is_map)
                json_object_set_new(settings, flags[i].field, read_value(i, text));
            else if (!equals || json_object_setn_new(tree_object(settings, flags[i].field), text,
                                                     (size_t)(equals - text), read_value(i, equals + 1)) != 0)
                return fail_usage(invocation, "--%s takes NAME=N, not \"%s\"", flags[i].flag, text);
        }
    for (char *rest = namespaces, *name; (name = strsep(&rest, ", "));) {
        json_t *list = tree_array(settings, "namespaces");

        if (*name)
            json_array_append_new(list, tree_string(name));
    }
    return EXIT_DONE;
}

void queue_settings_warn(const char *name, const json_t *reply)
{
    TREE_EACH(warning, tree_get(reply, "warnings"))
        print_line(stderr, "warning: queue %s: %s: %s", name, tree_text(warning, "field"),
                   tree_text(warning, "message"));
}

static char *describe(const json_t *value)
{
    text_auto list = {0};

    TREE_EACH(item, (json_t *)value)
        text_join(&list, ",", "%s", json_string_value(item));
    if (json_is_integer(value))
        return xasprintf("%lld", (long long)json_integer_value(value));
    if (json_is_boolean(value))
        return xstrdup(json_is_true(value) ? "true" : "false");
    return xstrdup(text_or(json_string_value(value), text_or(list.data, "(none)")));
}

void queue_settings_report(const char *name, const json_t *reply, bool created, bool dry_run)
{
    print_line(stdout, "queue %s %s%s", name, created ? "created" : "configured",
               dry_run ? " (dry run)" : "");
    TREE_EACH(change, tree_get(reply, "changes")) {
        autofree char *from = describe(tree_get(change, "from"));
        autofree char *to = describe(tree_get(change, "to"));

        print_line(stdout, "  %s: %s -> %s", tree_text(change, "field"), from, to);
    }
    if (!created && tree_get(reply, "changes") && !json_array_size(tree_get(reply, "changes")))
        print_line(stdout, "  nothing has changed");
}

static int run_set(const struct invocation *invocation)
{
    const char *name = invocation->arguments[0];
    autofree char *encoded = url_escape(name);
    json_auto_t *patch = json_object();
    bool dry_run = flag_value(invocation, "dry-run") != NULL;
    int status = queue_settings_read(invocation, patch);

    if (status != EXIT_DONE)
        return status;
    if (!json_object_size(patch))
        return fail_usage(invocation, "give a setting, such as --cap nvidia.com/gpu=16");
    json_auto_t *reply =
        client_call_once("PATCH", FORMAT("/v1/queues/%s%s", encoded, dry_run ? "?dryRun=true" : ""), patch);
    if (!reply)
        return EXIT_FAILED;
    queue_settings_warn(name, reply);
    if (wants_json(invocation))
        print_json(reply);
    else
        queue_settings_report(name, reply, false, dry_run);
    return EXIT_DONE;
}

static json_t *manifest_of(const json_t *queue)
{
    json_t *manifest = json_pack("{s:s,s:s,s:{s:s},s:{}}", "apiVersion", "muster.dev/v1", "kind", "Queue",
                                 "metadata", "name", tree_text(queue, "name"), "spec");

    for (size_t i = 0; i <= ARRAY_LEN(flags); i++) {
        const char *field = i < ARRAY_LEN(flags) ? flags[i].field : "namespaces";
        json_t *value = tree_get(queue, field);

        if (json_object_size(value) || json_array_size(value) || json_is_string(value) ||
            json_is_integer(value) || json_is_boolean(value))
            json_object_set(tree_get(manifest, "spec"), field, value);
    }
    return manifest;
}

static int run_export(const struct invocation *invocation)
{
    json_auto_t *list = client_call_once("GET", "/v1/queues", NULL);
    json_auto_t *manifests = json_array();

    TREE_EACH(queue, tree_get(list, "items"))
        if (!invocation->argument_count || tree_is(queue, "name", invocation->arguments[0]))
            json_array_append_new(manifests, manifest_of(queue));
    if (!list || (invocation->argument_count && !json_array_size(manifests)))
        return list ? fail("there is no queue \"%s\"; `muster queue list` shows them",
                           invocation->arguments[0])
                    : EXIT_FAILED;
    print_objects(manifests, wants_json(invocation));
    return EXIT_DONE;
}

const struct command command_queue_set = {
    "queue set",
    "NAME",
    "Change some of a queue's settings, and keep the rest; an empty value removes one",
    1,
    1,
    run_set,
    {
        CAP_FLAG,
        GUARANTEE_FLAG,
        PARENT_FLAG,
        {"model-cap", 0, "MODEL=N", "the most accelerators of that model; may be repeated"},
        {"weight", 0, "N", "its share beside its siblings"},
        {"reclaimable", 0, "BOOL", "whether what it has borrowed can be taken back"},
        {"state", 0, "STATE", "Open or Closed"},
        {"namespaces", 0, "A,B", "those that may use it"},
        {"max-priority", 0, "N", "the highest that its jobs may have"},
        {"max-run-time", 0, "DURATION", "for how long each attempt may run"},
        {"share-by", 0, "ORDER", "Age or Submitter"},
        {"usage-half-life", 0, "DURATION", "how fast fair share forgets its use"},
        QUEUE_DRY_RUN_FLAG,
        OUTPUT_FLAG,
    }};
const struct command command_queue_export = {
    "queue export", "[NAME]",     "Print the queues as manifests that can be applied again", 0, 1,
    run_export,     {OUTPUT_FLAG}};
