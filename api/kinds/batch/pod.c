/* A bare Pod is a job of one pod, which has the job's name. */
#include "api/kinds/common/reader.h"
#include "base/clock.h"

/* A notebook's container is started again for as long as people stop it, so this is far above a job's. */
enum { CONTAINER_RESTARTS = 1000 };

static void read_pod(struct reader *reader)
{
    json_auto_t *template = json_pack("{s:O}", "spec", reader->from);
    json_t *role = reader_add_role(reader, "pod", "", template);

    /* They are on the template so that they are checked as a pod's. */
    render_inherit(template, tree_get(reader->metadata, "annotations"), "metadata.annotations");
    reader_alias(reader, "spec.roles[0].template.spec", "spec");
    reader_alias(reader, "spec.roles[0].template.metadata", "metadata");
    TREE_EACH_FIELD(note, tree_get(reader->metadata, "annotations"))
        if (text_starts(note.key, "kueue.x-k8s.io/pod-group-"))
            findings_error(
                reader->findings, FORMAT("metadata.annotations.%s", note.key),
                "each Pod is a job of its own, so these would be no gang; write an Indexed Job or a JobSet");
    tree_set(role, "restartPolicy", json_string(text_or(tree_text(reader->from, "restartPolicy"), "Always")));
    tree_set(reader->to, "containerRestartLimit", json_integer(CONTAINER_RESTARTS));
    tree_set(reader->to, "backoffLimit", json_integer(0));
    tree_set(reader->to, "cleanPodPolicy", json_string("Running"));
}

static void label(const struct wiring *wiring)
{
    render_inherit(wiring->pod, tree_get(wiring->job->object, "metadata.labels"), "metadata.labels");
}

/* This status is shown when the job's cluster has no pod to show. */
static json_t *write_status(const struct status *status, const struct job *job, const char *uid)
{
    bool named_alike = phase_is_final(status->phase) || status->phase == PHASE_RUNNING;

    return json_pack(
        "{s:s,s:o*,s:o,s:o*}", "phase", named_alike ? phase_name(status->phase) : "Pending", "reason",
        named_alike && status->phase != PHASE_FAILED ? NULL : tree_string(status->reason), "message",
        tree_string(status->message), "startTime", tree_moment(status->started_at / SECOND * SECOND));
}

static const struct framework pod = {.name = "pod",
                                     .options_type = "NoOptions",
                                     .why_fixed = "a Pod is one pod",
                                     .is_one_pod = true,
                                     .labels_tell_name = true,
                                     .counts_whole_restarts = true};
/* A Pod that is made in a cluster is no job, so `--serve` does not take this kind. */
static const struct family family_pod = {.label = label, .write_status = write_status};

const struct kind kind_pod = {.api_version = "v1",
                              .name = "Pod",
                              .plural = "pods",
                              .spec_type = "PodSpec",
                              .family = &family_pod,
                              .framework = &pod,
                              .read = read_pod};
