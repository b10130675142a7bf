#include "api/objects/queue.h"
#include "api/kube/resources.h"
#include "base/url.h"
#include "cli/admin/queue_settings.h"
#include "cli/client/client.h"
#include "cli/submit/inputs.h"
#include "cli/submit/kueue.h"
#include "cli/terminal/output.h"

/* Everything is read here first, where lines are known. The queues are sent later, parents first. */
struct applying {
    json_t *pending; /* Each entry is a queue's settings, with its `document`. */
    struct kueue_batch kueue;
    size_t visited; /* This many of Kueue's objects have been visited. */
    bool dry_run;
};

static bool collect(const struct input *input, void *context)
{
    struct applying *applying = context;
    const json_t *document = input->list->items[input->index].document;
    findings_auto findings = {0};

    if (kueue_is_object(document)) {
        const struct kueue_item *item = &applying->kueue.items[applying->visited++];

        inputs_report_findings(input, &item->findings);
        return !item->findings.errors;
    }
    /* A team's folder has its namespaces and its jobs too. */
    if (applying->kueue.count && tree_text(document, "kind") && !tree_is(document, "kind", "Queue")) {
        print_line(stderr, "%s: %s %s is no queue, and is left out", input->file, tree_text(document, "kind"),
                   text_or(tree_text(document, "metadata.name"), "with no name"));
        return true;
    }
    json_t *settings = queue_read(document, &findings);
    json_auto_t *errors = findings_to_json(&findings, true);
    inputs_report(input, "error", errors);
    if (settings) {
        tree_set(settings, "document", json_deep_copy(document));
        json_array_append_new(applying->pending, settings);
    }
    return settings != NULL;
}

static bool send_definitions(struct client *client, const struct applying *applying)
{
    enum { MOST_AT_ONCE = 500 };
    json_auto_t *file = json_pack("{s:s,s:s,s:[]}", "apiVersion", "v1", "kind", "List", "items");
    json_t *items = tree_get(file, "items");
    bool ok = true;

    for (size_t i = 0; i < applying->kueue.count && ok; i++) {
        json_array_append(items, applying->kueue.items[i].definition);
        if (json_array_size(items) < (i + 1 == applying->kueue.count ? 1 : MOST_AT_ONCE))
            continue;
        json_auto_t *reply = client_call(client, "POST", "/v1/files", file);
        ok = reply != NULL;
        json_array_clear(items);
    }
    return ok;
}

static void report_outcomes(const struct applying *applying, json_t *report)
{
    for (size_t i = 0; i < applying->kueue.count; i++) {
        const struct kueue_item *item = &applying->kueue.items[i];
        const char *kind = text_or(tree_text(item->document, "kind"), ""),
                   *name = text_or(tree_text(item->document, "metadata.name"), "");

        if (report)
            json_array_append_new(tree_array(report, "kueue"),
                                  json_pack("{s:s,s:s,s:s,s:o}", "kind", kind, "name", name, "outcome",
                                            item->outcome, "warnings",
                                            findings_to_json(&item->findings, false)));
        else
            print_line(stdout, "%s %s %s", kind, name, item->outcome);
    }
}

static size_t next_to_send(json_t *pending)
{
    TREE_EACH(queue, pending)
        if (!tree_get(queue, "parent") || !tree_find(pending, "name", tree_text(queue, "parent")))
            return TREE_INDEX(queue);
    return 0;
}

/* Each queue is added to `applied`, or is printed if that is NULL. */
static bool send_queues(struct client *client, const struct applying *applying, json_t *applied)
{
    json_t *pending = applying->pending;
    json_auto_t *supposed = json_object(); /* A dry run would have made these queues. */
    bool ok = true;

    for (size_t next; json_array_size(pending); json_array_remove(pending, next)) {
        json_t *queue = json_array_get(pending, next = next_to_send(pending));
        const char *name = tree_text(queue, "name");
        struct call call = {.method = "POST",
                            .path = applying->dry_run ? "/v1/queues?dryRun=true" : "/v1/queues",
                            .body = tree_get(queue, "document")};
        bool lacks_parent = json_object_get(supposed, text_or(tree_text(queue, "parent"), ""));

        if (lacks_parent) {
            json_object_del(tree_get(queue, "document"), "parent");
            json_object_del(tree_get(queue, "document.spec"), "parent");
        }
        json_auto_t *reply = client_try(client, &call);
        bool created = call.status == 201 || tree_true(reply, "created");
        if (lacks_parent && !created) {
            json_t *change = tree_find(tree_get(reply, "changes"), "field", "parent");

            if (!change)
                json_array_append_new(tree_array(reply, "changes"),
                                      change = json_pack("{s:s,s:n}", "field", "parent", "from"));
            tree_copy(change, "to", queue, "parent");
        }
        if (created && applying->dry_run)
            json_object_set_new(supposed, name, json_true());
        queue_settings_warn(name, reply);
        if (call.status / 100 != 2)
            ok = !fail("queue %s: %s", name, tree_text(reply, "detail"));
        else if (applied)
            json_array_append(tree_get(applied, "items"), reply);
        else
            queue_settings_report(name, reply, created, applying->dry_run);
    }
    return ok;
}

/* Kueue's objects depend on each other, so none is taken if one is refused. */
static bool apply_all(struct client *client, const struct inputs *inputs, struct applying *applying,
                      json_t *report)
{
    inputs_collect_kueue(inputs, &applying->kueue);
    json_auto_t *existing = applying->kueue.count ? client_call(client, "GET", "/v1/queues", NULL) : NULL;
    json_auto_t *queues = existing ? kueue_translate(&applying->kueue, tree_get(existing, "items")) : NULL;
    bool ok =
        (existing || !applying->kueue.count) && inputs_visit(inputs, collect, applying) && inputs->all_read;

    if (!ok && applying->kueue.count)
        return !fail("nothing was applied");
    TREE_EACH(settings, queues) {
        tree_set(settings, "document", json_deep_copy(settings));
        json_array_append(applying->pending, settings);
    }
    if (!send_queues(client, applying, report) || (!applying->dry_run && !send_definitions(client, applying)))
        return false;
    report_outcomes(applying, report);
    return ok;
}

static int run_apply(const struct invocation *invocation)
{
    client_auto client = {0};
    inputs_auto inputs = {0};
    json_auto_t *pending = json_array();
    json_auto_t *report = wants_json(invocation) ? json_pack("{s:[]}", "items") : NULL;
    struct applying applying = {pending, .dry_run = flag_value(invocation, "dry-run") != NULL};

    if (!client_open(&client))
        return EXIT_FAILED;
    inputs_load(&inputs, invocation, NULL);
    bool ok = apply_all(&client, &inputs, &applying, report);
    kueue_clear(&applying.kueue);
    if (report)
        print_json(report);
    return ok ? EXIT_DONE : EXIT_FAILED;
}

static void add_other_caps(struct table *table, const json_t *queue)
{
    text_auto caps = {0};
    resources_auto used = {0};

    resources_read(&used, tree_get(queue, "used"));
    TREE_EACH_FIELD(model, tree_get(queue, "modelCaps"))
        text_join(&caps, ", ", "%s %lld/%lld", model.key,
                  (long long)json_integer_value(json_object_get(tree_get(queue, "usedByModel"), model.key)),
                  (long long)json_integer_value(model.value));
    TREE_EACH_FIELD(cap, tree_get(queue, "cap"))
        if (!resource_is_accelerator(cap.key) || json_is_null(tree_get(queue, "gpus.cap")))
            text_join(&caps, ", ", "%s %s/%s", cap.key,
                      resource_format(cap.key, resources_counted(&used, cap.key, 1)).text,
                      json_string_value(cap.value));
    table_cell(table, "%s", text_get(&caps));
}

static int run_list(const struct invocation *invocation)
{
    return client_print_rows(
        invocation, "/v1/queues",
        "NAME PARENT STATE WEIGHT USED GUARANTEED BORROWED CAP RUNNING WAITING OTHER-CAPS",
        "name parent state weight gpus.used gpus.guaranteed gpus.borrowed gpus.cap running waiting",
        add_other_caps);
}

static int run_delete(const struct invocation *invocation)
{
    autofree char *name = url_escape(invocation->arguments[0]);
    json_auto_t *reply = client_call_once("DELETE", FORMAT("/v1/queues/%s", name), NULL);

    if (reply)
        print_line(stdout, "queue %s deleted", invocation->arguments[0]);
    return reply ? EXIT_DONE : EXIT_FAILED;
}

const struct command command_queue_apply = {
    "queue apply",
    "-f F",
    "Make queues or replace their settings, from Muster's, Volcano's or Kueue's objects",
    0,
    0,
    run_apply,
    {FILE_FLAG, QUEUE_DRY_RUN_FLAG, OUTPUT_FLAG}};
const struct command command_queue_list = {
    "queue list", "", "Show each queue's GPUs and jobs", 0, 0, run_list, {OUTPUT_FLAG}};
const struct command command_queue_delete = {
    "queue delete", "NAME", "Delete a queue that has no unfinished job", 1, 1, run_delete};
