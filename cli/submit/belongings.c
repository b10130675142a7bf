#include "cli/submit/belongings.h"

#include "api/objects/companion.h"

struct belongings_search {
    const json_t *index;
    const struct input *input;
    size_t first;
    const char *asked, *namespace;
    json_t *found;
    const char *disputed;
};

static bool add_to_index(const struct input *input, void *index)
{
    json_t *document = input->list->items[input->index].document;
    const char *name = tree_text(document, "metadata.name");

    if (!name || !companion_kind_of(document) || !companion_kind_of(document)->has_editions)
        return true;
    if (!json_object_get(index, name))
        json_object_set_new(index, name, json_array());
    json_array_append(json_object_get(index, name), document);
    return true;
}

json_t *belongings_index(const struct inputs *inputs)
{
    json_t *index = json_object();

    inputs_visit(inputs, add_to_index, index);
    return index;
}

/* Returns the list's length if it lacks the document. */
static size_t position_in(const struct manifest_list *list, const json_t *document)
{
    size_t at = 0;

    while (at < list->count && list->items[at].document != document)
        at++;
    return at;
}

static void choose(struct belongings_search *search, json_t *namesakes, const char *kind)
{
    const struct manifest_list *list = search->input->list;
    json_t *chosen = NULL;
    bool differ = false;

    TREE_EACH(each, namesakes) {
        if (!tree_is(each, "kind", kind) ||
            !text_equal(inputs_namespace(each, search->asked), search->namespace))
            continue;
        size_t at = position_in(list, each);
        if (at < list->count) {
            chosen = at < search->first ? each : NULL;
            differ = false;
            break;
        }
        differ |= chosen && !json_equal(chosen, each);
        chosen = each;
    }
    if (differ)
        search->disputed = tree_text(chosen, "metadata.name");
    if (chosen)
        json_object_set(search->found,
                        FORMAT("%s/%s/%s", search->namespace, kind, tree_text(chosen, "metadata.name")),
                        chosen);
}

/* A job may need a runtime that only the gateway has, so its manifest is searched and not read. */
static void search_in(struct belongings_search *search, json_t *tree)
{
    TREE_EACH(item, tree)
        search_in(search, item);
    TREE_EACH_FIELD(field, tree) {
        bool is_name = text_equal(field.key, "name") || text_ends(field.key, "Name");
        json_t *namesakes = is_name && json_is_string(field.value)
                                ? json_object_get(search->index, json_string_value(field.value))
                                : NULL;

        for (size_t i = 0; namesakes && i < companion_kind_count; i++)
            choose(search, namesakes, companion_kinds[i].name);
        search_in(search, field.value);
    }
}

const char *belongings_find(const json_t *index, const struct input *input, size_t first,
                            const char *namespace, json_t *found)
{
    const json_t *document = input->list->items[input->index].document;
    struct belongings_search search = {.index = index,
                                       .input = input,
                                       .first = first,
                                       .asked = namespace,
                                       .namespace = inputs_namespace(document, namespace),
                                       .found = found};

    if (json_object_size(index) && !companion_kind_of(document))
        search_in(&search, tree_get(document, "spec"));
    return search.disputed;
}
