/* The kinds of a job's children, and the one constructor of them all. */
#include "api/kube/names.h"
#include "api/render/render.h"

const struct child_kind child_kinds[CHILD_TYPES] = {
    [CHILD_POD] = {"v1", "Pod", "pods"},
    [CHILD_SERVICE] = {"v1", "Service", "services"},
    [CHILD_CONFIG_MAP] = {"v1", "ConfigMap", "configmaps", .mutable = true},
    [CHILD_SECRET] = {"v1", "Secret", "secrets", .lasting = true},
    [CHILD_SERVICE_ACCOUNT] = {"v1", "ServiceAccount", "serviceaccounts"},
    [CHILD_ROLE] = {"rbac.authorization.k8s.io/v1", "Role", "roles", .mutable = true},
    [CHILD_ROLE_BINDING] = {"rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings"},
    [CHILD_NETWORK_POLICY] = {"networking.k8s.io/v1", "NetworkPolicy", "networkpolicies"},
    [CHILD_CLAIM] = {"v1", "PersistentVolumeClaim", "persistentvolumeclaims", .lasting = true},
    [CHILD_AUTOSCALER] = {"autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers",
                          .mutable = true},
    [CHILD_VOLCANO_GROUP] = {"scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups", .optional = true,
                             .mutable = true},
    [CHILD_COSCHEDULING_GROUP] = {"scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups", .optional = true,
                                  .mutable = true},
    [CHILD_POD_TEMPLATE] = {"v1", "PodTemplate", "podtemplates"},
    [CHILD_PROVISIONING_REQUEST] = {"autoscaling.x-k8s.io/v1", "ProvisioningRequest", "provisioningrequests",
                                    .optional = true},
    [CHILD_JOB] = {"batch/v1", "Job", "jobs", .optional = true},
};

enum child_type render_child_type(const json_t *child)
{
    for (int type = 0; type < CHILD_TYPES; type++)
        if (tree_is(child, "kind", child_kinds[type].kind) &&
            tree_is(child, "apiVersion", child_kinds[type].api_version))
            return type;
    return CHILD_TYPES;
}

json_t *render_child(const struct render *render, enum child_type type, const char *name, json_t *body)
{
    const struct owner *owner = &render->owner;

    if (render->only_names) {
        json_object_update_new(body,
                               json_pack("{s:s,s:s,s:{s:s}}", "apiVersion", child_kinds[type].api_version,
                                         "kind", child_kinds[type].kind, "metadata", "name", name));
        return body;
    }
    json_t *child = json_pack("{s:s,s:s,s:{s:s,s:s,s:{s:s,s:s},s:[{s:s,s:s,s:s,s:s,s:b,s:b}]}}", "apiVersion",
                              child_kinds[type].api_version, "kind", child_kinds[type].kind, "metadata",
                              "name", name, "namespace", render->job->namespace, "labels", LABEL_JOB_NAME,
                              render->job->name, LABEL_JOB_UID, owner->uid, "ownerReferences", "apiVersion",
                              owner->api_version, "kind", owner->kind, "name", owner->name, "uid", owner->uid,
                              "controller", 1, "blockOwnerDeletion", 1);

    json_object_update_missing_new(child, body);
    return child;
}

json_t *render_shared(json_t *child)
{
    tree_set_entry(child, "metadata.annotations", ANNOTATION_SHARED, "true");
    return child;
}

bool render_is_shared(const json_t *child)
{
    return tree_entry(child, "metadata.annotations", ANNOTATION_SHARED) != NULL;
}

json_t *render_selector(const struct render *render, int role, int index)
{
    json_t *labels = json_pack("{s:s}", LABEL_JOB_UID, render->owner.uid);

    if (role >= 0)
        json_object_set_new(labels, LABEL_ROLE, json_string(render->job->roles[role].name));
    if (index >= 0)
        json_object_set_new(labels, LABEL_INDEX, tree_format("%d", index));
    return labels;
}

void render_inherit(json_t *child, const json_t *entries, const char *path)
{
    TREE_EACH_FIELD(field, entries)
        if (!strstr(field.key, "muster.dev/") && !text_starts(field.key, "kueue.x-k8s.io/"))
            json_object_set(tree_object(child, path), field.key, field.value);
}
