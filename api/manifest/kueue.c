/* Gives a job the queue and the priority that its Kueue labels stand for. */
#include "api/job/definitions.h"
#include "api/kinds/common/reader.h"
#include "api/kube/names.h"
#include "api/manifest/manifest.h"

/* One of Kueue's labels, and what it stands for. */
struct meaning {
    const char *label, *annotation;
    const char *record; /* This annotation keeps what the label meant at submission. */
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

void manifest_apply_kueue(struct reader *reader)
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

bool manifest_suspend_is_kueues(const json_t *normal)
{
    return tree_entry(normal, "metadata.labels", KUEUE_QUEUE) &&
           tree_entry(normal, "metadata.annotations", ANNOTATION_KUEUE_QUEUE);
}
