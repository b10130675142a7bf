/* Valid manifests that will not do what their authors meant. */
#include "api/check/check.h"
#include "api/job/kind.h"
#include "api/kube/names.h"
#include "api/kube/resources.h"
#include "api/render/render.h"

static bool is_node_label(const char *key)
{
    static const char *const prefixes[] = {
        "node.kubernetes.io/",         "beta.kubernetes.io/",    "topology.kubernetes.io/",
        "kubernetes.io/arch",          "kubernetes.io/hostname", "cloud.google.com/gke-",
        "eks.amazonaws.com/nodegroup", "karpenter.sh/nodepool",  "nvidia.com/gpu."};

    for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
        if (text_starts(key, prefixes[i]))
            return true;
    return false;
}

static void check_pod_labels(const struct role *role, const char *path, struct findings *findings)
{
    TREE_EACH_FIELD(label, tree_get(role->template, "metadata.labels")) {
        const char *field = FORMAT("%s.metadata.labels.%s", path, label.key);

        if (is_node_label(label.key) && !tree_entry(role->template, "spec.nodeSelector", label.key))
            findings_warn(findings, field,
                          "is only a pod label here, and selects no node; to choose nodes by it, put it "
                          "under spec.nodeSelector");
        else if (text_starts(label.key, "muster.dev/"))
            findings_warn(findings, field,
                          "is left off the pods, since Muster sets the muster.dev/ labels itself");
    }
    TREE_EACH_FIELD(annotation, tree_get(role->template, "metadata.annotations"))
        if (text_starts(annotation.key, "muster.dev/"))
            findings_warn(findings, FORMAT("%s.metadata.annotations.%s", path, annotation.key),
                          "has no effect on a pod template; move it to the job's metadata");
}

static bool requests(const json_t *container, const char *resource)
{
    return tree_entry(container, "resources.requests", resource) ||
           tree_entry(container, "resources.limits", resource);
}

static void check_memory(const json_t *container, const char *path, struct findings *findings)
{
    static const char *const fields[] = {"resources.requests.memory", "resources.limits.memory"};
    const int64_t megabyte = 1000000 * QUANTITY_ONE;

    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        const char *text = tree_text(container, fields[i]);
        int64_t amount;

        if (quantity_parse(text, &amount) && amount > 0 && amount < megabyte)
            findings_warn(
                findings, FORMAT("%s.%s", path, fields[i]),
                "%s is less than a megabyte (m means thousandths of a byte); did you mean Mi or Gi?", text);
    }
}

static void check_utilization(const struct job *job, const json_t *container, const char *path,
                              struct findings *findings)
{
    TREE_EACH(metric, (json_t *)job->metrics) {
        const json_t *source =
            tree_get(metric, tree_is(metric, "type", "Resource") ? "resource" : "containerResource");
        const char *only = tree_text(source, "container"), *resource = tree_text(source, "name");

        if (tree_is(source, "target.type", "Utilization") && (!only || tree_is(container, "name", only)) &&
            !requests(container, resource))
            findings_warn(findings, FORMAT("%s.resources", path),
                          "has no %.80s request, so the autoscaler can never compute its utilization target; "
                          "set resources.requests.%.80s",
                          resource, resource);
    }
}

/* Found by rendering a pod, which costs time in proportion to the job's roles. */
static void check_variables(const struct job *job, int role, const char *path, struct findings *findings)
{
    enum { MOST_ROLES = 16 };
    json_t *containers = tree_get(job->roles[role].template, "spec.containers");
    json_auto_t *wired = NULL;

    TREE_EACH(container, job->roles[job->role_count - 1].entry < MOST_ROLES ? containers : NULL)
        TREE_EACH(variable, tree_get(container, "env")) {
            if (!wired)
                wired = render_additions(job, role);
            const json_t *given = json_array_get(
                tree_get(json_array_get(tree_get(wired, "spec.containers"), TREE_INDEX(container)), "env"),
                TREE_INDEX(variable));

            if (!json_equal(variable, given))
                findings_warn(findings,
                              FORMAT("%s.spec.containers[%zu].env[%zu]", path, TREE_INDEX(container),
                                     TREE_INDEX(variable)),
                              "%.80s is replaced by the value that this kind of job sets",
                              tree_text(variable, "name"));
        }
}

void check_intent(const struct job *job, struct findings *findings)
{
    check_foreign_keys(job, tree_get(job->object, "metadata"), KEYS_OF_JOB, "metadata", findings);
    check_provisioning_parameters(job, findings);
    JOB_EACH_ENTRY(i, job) {
        const struct role *role = &job->roles[i];
        const char *path = ROLE_PATH(role, ".template");

        check_additions(job, i, findings);
        /* A Pod's template has only a copy of the job's metadata. */
        if (!job->framework->is_one_pod)
            check_foreign_keys(job, tree_get(role->template, "metadata"), KEYS_OF_POD,
                               FORMAT("%s.metadata", path), findings);
        check_pod_labels(role, path, findings);
        check_variables(job, i, path, findings);
        TREE_EACH(container, tree_get(role->template, "spec.containers")) {
            const char *field = FORMAT("%s.spec.containers[%zu]", path, TREE_INDEX(container));

            check_memory(container, field, findings);
            if (job_annotation(job, ANNOTATION_FAILOVER) && tree_get(container, "livenessProbe"))
                findings_warn(
                    findings, FORMAT("%s.livenessProbe", field),
                    "takes the place of the probe that stops this container when its lease ends, so it may "
                    "run twice if its cluster's control plane is down; remove it, or " ANNOTATION_FAILOVER);
            if (i == job->scale_role)
                check_utilization(job, container, field, findings);
        }
        const char *own_policy = tree_text(role->template, "spec.restartPolicy");
        if (own_policy && !text_equal(own_policy, render_restart_policy(role)))
            findings_warn(
                findings, FORMAT("%s.spec.restartPolicy", path),
                "is overridden by the role's restart policy; set restartPolicy beside the template instead");
        if (role->restart == RESTART_ALWAYS && i == job->success.role)
            findings_warn(findings, ROLE_PATH(role, ".restartPolicy"),
                          "with Always these pods never end, so the job can never succeed; use OnFailure");
    }
}
