#include "api/queue.h"
#include "api/resources.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/output.h"

/* Read here first, where lines are known. The queues are sent later, parents first. */
static bool collect(const struct input *input, void *pending)
{
    const json_t *document = input->list->items[input->index].document;
    findings_auto findings = {0};
    json_t *settings = queue_read(document, &findings);
    json_auto_t *errors = findings_to_json(&findings, true);

    inputs_report(input, "error", errors);
    if (settings) {
        tree_set(settings, "document", json_deep_copy(document));
        json_array_append_new(pending, settings);
    }
    return settings != NULL;
}

static size_t next_to_send(json_t *pending)
{
    TREE_EACH(queue, pending)
        if (!tree_get(queue, "parent") || !tree_find(pending, "name", tree_text(queue, "parent")))
            return TREE_INDEX(queue);
    return 0;
}

static int run_apply(const struct invocation *invocation)
{
    client_auto client = {0};
    json_auto_t *pending = json_array();
    json_auto_t *applied = json_pack("{s:[]}", "items");

    if (!client_open(&client))
        return EXIT_FAILED;
    bool ok = inputs_each(invocation, collect, pending, NULL);
    for (size_t next; json_array_size(pending); json_array_remove(pending, next)) {
        const json_t *queue = json_array_get(pending, next = next_to_send(pending));
        struct call call = {.method = "POST", .path = "/v1/queues", .body = tree_get(queue, "document")};
        json_auto_t *reply = client_try(&client, &call);

        TREE_EACH(warning, tree_get(reply, "warnings"))
            print_line(stderr, "warning: queue %s: %s: %s", tree_text(queue, "name"),
                       tree_text(warning, "field"), tree_text(warning, "message"));
        if (call.status / 100 != 2)
            ok = !fail("queue %s: %s", tree_text(queue, "name"), tree_text(reply, "detail"));
        else if (wants_json(invocation))
            json_array_append(tree_get(applied, "items"), reply);
        else
            print_line(stdout, "queue %s %s", tree_text(queue, "name"),
                       call.status == 201 ? "created" : "configured");
    }
    if (wants_json(invocation))
        print_json(applied);
    return ok ? EXIT_DONE : EXIT_FAILED;
}

static void add_other_caps(struct table *table, const json_t *queue)
{
    text_auto caps = {0};

    TREE_EACH_FIELD(model, tree_get(queue, "modelCaps"))
        text_join(&caps, ", ", "%s %lld/%lld", model.key,
                  (long long)json_integer_value(json_object_get(tree_get(queue, "usedByModel"), model.key)),
                  (long long)json_integer_value(model.value));
    TREE_EACH_FIELD(cap, tree_get(queue, "cap"))
        if (!resource_is_accelerator(cap.key))
            text_join(&caps, ", ", "%s %s/%s", cap.key, text_or(tree_entry(queue, "used", cap.key), "0"),
                      json_string_value(cap.value));
    table_cell(table, "%s", text_get(&caps));
}

static int run_list(const struct invocation *invocation)
{
    json_auto_t *list = client_call_once("GET", "/v1/queues", NULL);
    table_auto table = {0};

    if (!list)
        return EXIT_FAILED;
    if (wants_json(invocation)) {
        print_json(list);
        return EXIT_DONE;
    }
    table_header(&table, "NAME PARENT STATE WEIGHT USED GUARANTEED BORROWED CAP RUNNING WAITING OTHER-CAPS");
    TREE_EACH(queue, tree_get(list, "items")) {
        table_fields(
            &table, queue,
            "name parent state weight gpus.used gpus.guaranteed gpus.borrowed gpus.cap running waiting");
        add_other_caps(&table, queue);
        table_end_row(&table);
    }
    table_print(&table);
    return EXIT_DONE;
}

static int run_delete(const struct invocation *invocation)
{
    autofree char *name = text_url_encode(invocation->arguments[0]);
    json_auto_t *reply = client_call_once("DELETE", FORMAT("/v1/queues/%s", name), NULL);

    if (reply)
        print_line(stdout, "queue %s deleted", invocation->arguments[0]);
    return reply ? EXIT_DONE : EXIT_FAILED;
}

const struct command command_queue_apply = {"queue apply",
                                            "-f F",
                                            "Make or change queues, from Muster's or Volcano's Queue",
                                            0,
                                            0,
                                            run_apply,
                                            {FILE_FLAG, OUTPUT_FLAG}};
const struct command command_queue_list = {
    "queue list", "", "Show each queue's GPUs and jobs", 0, 0, run_list, {OUTPUT_FLAG}};
const struct command command_queue_delete = {
    "queue delete", "NAME", "Delete a queue that has no unfinished job", 1, 1, run_delete};
