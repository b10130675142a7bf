#include "api/manifest/manifest.h"

#include "base/json/document.h"

static void add(struct manifest_list *list, json_t *document, size_t position, const char *prefix)
{
    const char *kind = tree_text(document, "kind");
    json_t *items = tree_get(document, "items");

    if (!text_ends(kind, "List") || !(json_is_array(items) || json_is_null(items))) {
        *APPEND(list->items, list->count) =
            (struct manifest_entry){json_incref(document), position, xstrdup(prefix)};
        return;
    }
    TREE_EACH(item, items) {
        /* The API server leaves the type off the items of a typed list, such as a JobList. */
        if (!tree_get(item, "kind") && json_is_object(item) && !text_equal(kind, "List")) {
            tree_set(item, "kind", json_stringn(kind, strlen(kind) - strlen("List")));
            tree_copy(item, "apiVersion", document, "apiVersion");
        }
        add(list, item, position, FORMAT("%s.items[%zu]", prefix, TREE_INDEX(item)));
    }
}

bool manifest_list_parse(struct manifest_list *list, const char *text, size_t length, struct error *error)
{
    json_auto_t *documents = document_parse(text, length, error);

    *list = (struct manifest_list){.text = text, .length = length};
    TREE_EACH(document, documents)
        add(list, document, TREE_INDEX(document), "");
    return documents != NULL;
}

int manifest_list_line(struct manifest_list *list, size_t index, const char *field)
{
    const struct manifest_entry *entry = &list->items[index];

    if (!list->lines)
        list->lines = document_lines(list->text, list->length);
    if (!list->lines)
        list->lines = json_array();
    return document_line(json_array_get(list->lines, entry->position), FORMAT("%s.%s", entry->prefix, field));
}

void manifest_list_locate(struct manifest_list *list, size_t index, struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        findings->items[i].line = manifest_list_line(list, index, findings->items[i].field);
}

struct job *manifest_list_read(struct manifest_list *list, size_t index,
                               const struct manifest_options *options, struct findings *findings)
{
    struct job *job = manifest_read(list->items[index].document, options, findings);

    /* Finding a line takes as much memory again. */
    if (!options->allowance || !options->allowance->exceeded)
        manifest_list_locate(list, index, findings);
    return job;
}

void manifest_list_clear(struct manifest_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        json_decref(list->items[i].document);
        free(list->items[i].prefix);
    }
    free(list->items);
    json_decref(list->lines);
    *list = (struct manifest_list){0};
}
