#include "cli/submit/file_parts.h"

#include "api/job/after.h"
#include "api/kube/names.h"
#include "api/objects/companion.h"

static json_t *awaited_by(const json_t *document)
{
    return after_parse(tree_entry(document, "metadata.annotations", ANNOTATION_AFTER));
}

static void report(const struct input *input, size_t index, const char *field, const char *message)
{
    json_auto_t *findings = json_pack("[{s:s,s:s}]", "field", field, "message", message);

    inputs_report(&(struct input){input->file, input->list, index}, "error", findings);
}

static bool check_names(const struct input *input, const char *namespace)
{
    json_auto_t *names = json_object();
    bool ok = true;

    for (size_t i = 0; i < input->list->count; i++) {
        const json_t *document = input->list->items[i].document;
        const char *name = tree_text(document, "metadata.name"),
                   *key = FORMAT("%s/%s/%s", companion_kind_of(document) ? tree_text(document, "kind") : "",
                                 inputs_namespace(document, namespace), text_or(name, ""));

        if (name && json_object_get(names, key)) {
            report(input, i, "metadata.name", "an earlier document has this name too; give each its own");
            ok = false;
        }
        json_object_set_new(names, key, json_true());
    }
    return ok;
}

/* Returns the positions of the documents in the order for jobs, or NULL once it has reported a cycle. */
static size_t *order_jobs(const struct input *input, const char *namespace)
{
    const struct manifest_list *list = input->list;
    autofree struct after_entry *entries = xcalloc(list->count, sizeof *entries);
    json_auto_t *kept = json_array();

    for (size_t i = 0; i < list->count; i++) {
        const json_t *document = list->items[i].document;
        json_t *after = awaited_by(document);

        json_array_append_new(kept, after);
        entries[i] = (struct after_entry){
            inputs_namespace(document, namespace),
            companion_kind_of(document) ? NULL : tree_text(document, "metadata.name"), after};
    }
    size_t *order = after_order(entries, list->count);
    for (size_t i = 0; i < list->count; i++)
        if (entries[i].cycle) {
            report(input, i, "metadata.annotations." ANNOTATION_AFTER, FORMAT(AFTER_CYCLE, entries[i].cycle));
            free(order);
            return NULL;
        }
    return order;
}

json_t *file_parts_arrange(const struct input *input, const char *namespace)
{
    struct manifest_list *list = input->list;
    autofree size_t *order = check_names(input, namespace) ? order_jobs(input, namespace) : NULL;

    if (!order)
        return NULL;
    autofree struct manifest_entry *before = list->items;
    json_t *positions = json_object();
    size_t count = 0;

    list->items = mem_reserve(list->count, sizeof *list->items);
    ARRAY_EACH(entry, before, list->count)
        if (companion_kind_of(entry->document))
            list->items[count++] = *entry;
    ARRAY_EACH(at, order, list->count) {
        const json_t *document = before[*at].document;

        if (companion_kind_of(document))
            continue;
        json_object_set_new(positions,
                            FORMAT("%s/%s", inputs_namespace(document, namespace),
                                   text_or(tree_text(document, "metadata.name"), "")),
                            json_integer((json_int_t)count));
        list->items[count++] = before[*at];
    }
    return positions;
}

json_t *file_parts_stand_alone(json_t *document, const json_t *positions, size_t first, const char *namespace,
                               json_t *waits)
{
    json_auto_t *after = awaited_by(document);
    text_auto rest = {0};
    text_auto awaited = {0};

    TREE_EACH_FIELD(other, after) {
        const json_t *at =
            json_object_get(positions, FORMAT("%s/%s", inputs_namespace(document, namespace), other.key));

        if (at && (size_t)json_integer_value(at) < first)
            after_describe(&awaited, other.key, json_is_true(other.value));
        else
            text_join(&rest, ",", "%s%s", other.key, json_is_true(other.value) ? ":ended" : "");
    }
    if (!awaited.length)
        return json_incref(document);
    json_t *alone = json_deep_copy(document);
    json_object_del(tree_get(alone, "metadata.annotations"), ANNOTATION_AFTER);
    tree_set_entry(alone, "metadata.annotations", ANNOTATION_AFTER, rest.data);
    json_object_set_new(waits, text_or(tree_text(document, "metadata.name"), ""), json_string(awaited.data));
    return alone;
}

void file_parts_add_waits(json_t *jobs, const json_t *waits)
{
    TREE_EACH(job, jobs) {
        const char *awaited = json_string_value(json_object_get(waits, tree_text(job, "name")));

        if (awaited && !tree_is(job, "reason", "DependencyFailed") && !tree_is(job, "reason", "Suspended"))
            json_object_update_new(job, json_pack("{s:s,s:s+,s:n}", "reason", "WaitingForJobs", "message",
                                                  "waits ", awaited, "cluster"));
    }
}
