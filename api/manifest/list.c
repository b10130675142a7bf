#include "api/manifest/manifest.h"

#include "api/render/render.h"
#include "base/json/document.h"

static const char *name_of(const json_t *document)
{
    return text_or(tree_text(document, "metadata.name"), "");
}

static void append(struct manifest_list *list, json_t *document, size_t position, const char *prefix)
{
    list->has_job |= manifest_is_job(document);
    *APPEND(list->items, list->count) =
        (struct manifest_entry){json_incref(document), position, xstrdup(prefix)};
}

/* A faulty wrapper stays an item, and is refused when it is read. */
static void add_wrapped(struct manifest_list *list, json_t *wrapper, size_t position, const char *prefix)
{
    findings_auto findings = {0};
    json_auto_t *objects = appwrapper_open(wrapper, &findings);

    if (!objects) {
        append(list, wrapper, position, prefix);
        return;
    }
    ARRAY_EACH(finding, findings.items, findings.count)
        findings_warn(&list->left_out, "", APPWRAPPER " \"%.80s\": %s: %s", name_of(wrapper), finding->field,
                      finding->message);
    TREE_EACH(object, objects)
        append(list, object, position,
               FORMAT("%s.spec.components[%zu].template", prefix, TREE_INDEX(object)));
}

static void add(struct manifest_list *list, json_t *document, size_t position, const char *prefix)
{
    const char *kind = tree_text(document, "kind");
    json_t *items = tree_get(document, "items");

    if (!text_ends(kind, "List") || !(json_is_array(items) || json_is_null(items))) {
        (appwrapper_is(document) ? add_wrapped : append)(list, document, position, prefix);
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

/* Returns whether the document only prepares for a job what Muster or an admin provides, and warns of what is
 * lost with it. */
static bool is_superfluous(const json_t *document, struct findings *findings)
{
    bool namespace = tree_is(document, "kind", "Namespace") && tree_is(document, "apiVersion", "v1"),
         group = render_child_type(document) == CHILD_VOLCANO_GROUP ||
                 render_child_type(document) == CHILD_COSCHEDULING_GROUP;

    if (namespace && (json_object_size(tree_get(document, "metadata.labels")) ||
                      json_object_size(tree_get(document, "metadata.annotations"))))
        findings_warn(findings, "",
                      "the labels and annotations of Namespace \"%.80s\" are not applied; if the job needs "
                      "them, have an admin set them in each cluster",
                      name_of(document));
    if (group)
        findings_warn(findings, "",
                      "PodGroup \"%.80s\" is left out, since each job is a gang by itself; take its name off "
                      "the pods, and name any queue or priority class in the job",
                      name_of(document));
    return namespace || group;
}

static void leave_out_superfluous(struct manifest_list *list)
{
    size_t kept = 0;

    ARRAY_EACH(entry, list->items, list->count) {
        if (!is_superfluous(entry->document, &list->left_out)) {
            list->items[kept++] = *entry;
            continue;
        }
        json_decref(entry->document);
        free(entry->prefix);
    }
    list->count = kept;
}

bool manifest_list_parse(struct manifest_list *list, const char *text, size_t length, struct error *error)
{
    json_auto_t *documents = document_parse(text, length, error);

    *list = (struct manifest_list){.text = text, .length = length};
    TREE_EACH(document, documents)
        add(list, document, TREE_INDEX(document), "");
    if (list->has_job)
        leave_out_superfluous(list);
    return documents != NULL;
}

const struct kind *manifest_list_identify(const struct manifest_list *list, size_t index,
                                          struct findings *findings)
{
    return (list->has_job ? manifest_identify_beside_job : manifest_identify)(list->items[index].document,
                                                                              findings);
}

void manifest_list_warn(const struct manifest_list *list, struct findings *findings)
{
    ARRAY_EACH(finding, list->left_out.items, list->left_out.count)
        findings_warn(findings, "", "%s", finding->message);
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
    struct job *job = manifest_list_identify(list, index, findings)
                          ? manifest_read(list->items[index].document, options, findings)
                          : NULL;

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
    findings_clear(&list->left_out);
    *list = (struct manifest_list){0};
}
