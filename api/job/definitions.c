#include "api/job/definitions.h"

#include "api/kinds/kinds.h"
#include "api/kube/names.h"
#include "api/objects/companion.h"

static const char *key_of(const char *kind, const char *namespace, const char *name, char *buffer)
{
    return companion_kind_named(kind)->cluster_scoped ? name
                                                      : text_format_into(buffer, "%s/%s", namespace, name);
}

void definitions_set(json_t *definitions, const char *kind, const char *namespace, const char *name,
                     const char *text)
{
    char buffer[TEXT_SHORT];

    if (!companion_is_definition(kind))
        return;
    if (text)
        json_object_set_new(tree_object(definitions, kind), key_of(kind, namespace, name, buffer),
                            json_string_nocheck(text));
    else
        json_object_del(tree_get(definitions, kind), key_of(kind, namespace, name, buffer));
}

void definitions_add(json_t *definitions, const json_t *object)
{
    autofree char *text = companion_is_definition(tree_text(object, "kind")) ? tree_dump(object) : NULL;

    definitions_set(definitions, tree_text(object, "kind"), tree_text(object, "metadata.namespace"),
                    tree_text(object, "metadata.name"), text);
}

const char *definitions_find(const json_t *definitions, const char *kind, const char *namespace,
                             const char *name)
{
    char buffer[TEXT_SHORT];
    const json_t *of_kind = tree_get(definitions, kind);

    return of_kind && name
               ? json_string_value(json_object_get(of_kind, key_of(kind, namespace, name, buffer)))
               : NULL;
}

json_t *definitions_copy(const json_t *definitions)
{
    json_t *copy = json_object();

    TREE_EACH_FIELD(kind, definitions)
        json_object_set_new(copy, kind.key, json_copy(kind.value));
    return copy;
}

void definitions_list(const json_t *definitions, const char *kind, const char *namespace, struct text *list)
{
    char buffer[TEXT_SHORT];
    const char *prefix = key_of(kind, namespace, "", buffer);

    TREE_EACH_FIELD(each, tree_get(definitions, kind))
        if (text_starts(each.key, prefix))
            text_join(list, ", ", "%s %s", kind, each.key + strlen(prefix));
}

/* One of Kueue's labels, and what it stands for. */
struct meaning {
    const char *label, *annotation;
    const char *record; /* the annotation that keeps what it meant at submission */
};

static void apply(struct reader *reader, struct meaning meaning, const char *present)
{
    const json_t *previous = reader->options->previous;
    bool kept = previous && text_equal(tree_entry(previous, "metadata.labels", meaning.label),
                                       tree_entry(reader->metadata, "labels", meaning.label));
    const char *value = kept ? tree_entry(previous, "metadata.annotations", meaning.record) : present;

    json_object_del(tree_get(reader->metadata, "annotations"), meaning.record);
    tree_set_entry(reader->metadata, "annotations", meaning.record, value);
    if (!value || tree_entry(reader->metadata, "annotations", meaning.annotation))
        return;
    tree_set_entry(reader->metadata, "annotations", meaning.annotation, value);
    reader_alias(reader, FORMAT("metadata.annotations.%s", meaning.annotation),
                 FORMAT("metadata.labels.%s", meaning.label));
}

void definitions_apply_kueue(struct reader *reader)
{
    const json_t *definitions = reader->options->definitions;
    const char *label = tree_entry(reader->metadata, "labels", KUEUE_QUEUE);
    bool names_queue = tree_get(reader->to, "scheduling.queue") ||
                       tree_entry(reader->metadata, "annotations", ANNOTATION_QUEUE);
    /* As in Kueue, a LocalQueue named default takes the jobs that name none. */
    json_auto_t *queue =
        tree_parse(definitions_find(definitions, KIND_LOCAL_QUEUE, tree_text(reader->metadata, "namespace"),
                                    label || names_queue ? label : "default"));
    json_auto_t *class =
        tree_parse(definitions_find(definitions, KIND_PRIORITY_CLASS, NULL,
                                    tree_entry(reader->metadata, "labels", KUEUE_PRIORITY_CLASS)));

    if (text_starts(tree_text(queue, "spec.stopPolicy"), "Hold") && !reader->options->previous)
        findings_error(reader->findings, "metadata.labels." KUEUE_QUEUE,
                       "LocalQueue %s is stopped; name another, or have an admin remove its stopPolicy",
                       text_or(label, "default"));
    apply(reader, (struct meaning){KUEUE_QUEUE, ANNOTATION_QUEUE, ANNOTATION_KUEUE_QUEUE},
          tree_text(queue, "spec.clusterQueue"));
    apply(reader, (struct meaning){KUEUE_PRIORITY_CLASS, ANNOTATION_PRIORITY, ANNOTATION_KUEUE_PRIORITY},
          class ? FORMAT("%lld", (long long)tree_int(class, "value", 0)) : NULL);
    if (label && tree_entry(reader->metadata, "annotations", ANNOTATION_KUEUE_QUEUE))
        json_object_del(reader->to, "suspend");
    else if (label && tree_true(reader->to, "suspend") && !reader->options->previous &&
             !reader->options->offline)
        findings_warn(reader->findings, "metadata.labels." KUEUE_QUEUE,
                      "names no LocalQueue, so the job stays suspended until `muster resume`; to have it "
                      "start by itself, give `muster queue apply` the LocalQueue");
}

bool definitions_own_suspend(const json_t *normal)
{
    return tree_entry(normal, "metadata.labels", KUEUE_QUEUE) &&
           tree_entry(normal, "metadata.annotations", ANNOTATION_KUEUE_QUEUE);
}
