#include "api/job/companion_kinds.h"

#include "api/job/definitions.h"
#include "api/kube/names.h"

const struct companion_kind companion_kinds[] = {
    {"v1", "ConfigMap", "configmaps", "cm", .has_editions = true},
    {"v1", KIND_SECRET, "secrets", .has_editions = true},
    {"v1", "Service", "services", "svc"},
    {"v1", KIND_CLAIM, "persistentvolumeclaims", "pvc", .is_fixed = true},
    {"v1", KIND_ACCOUNT, "serviceaccounts", "sa"},
    {"resource.k8s.io/v1", KIND_CLAIM_TEMPLATE, "resourceclaimtemplates", .has_editions = true},
    {"resource.nvidia.com/v1beta1", KIND_COMPUTE_DOMAIN, "computedomains", .is_fixed = true},
    {TRAINER_API_VERSION, KIND_RUNTIME, "trainingruntimes", .is_definition = true},
    {TRAINER_API_VERSION, KIND_CLUSTER_RUNTIME, "clustertrainingruntimes", .is_definition = true,
     .for_admins = true, .cluster_scoped = true},
    {KUEUE_API_VERSION, KIND_LOCAL_QUEUE, "localqueues", "lq", .is_definition = true, .for_admins = true},
    {KUEUE_API_VERSION, KIND_PRIORITY_CLASS, "workloadpriorityclasses", .is_definition = true,
     .for_admins = true, .cluster_scoped = true},
    {MUSTER_API_VERSION, KIND_PROFILE, "profiles", .is_definition = true, .for_admins = true,
     .cluster_scoped = true},
};
const size_t companion_kind_count = ARRAY_LEN(companion_kinds);

const struct companion_kind *companion_kind_named(const char *name)
{
    for (size_t i = 0; i < companion_kind_count; i++)
        if (text_equal(companion_kinds[i].name, name))
            return &companion_kinds[i];
    return NULL;
}

const struct companion_kind *companion_kind_of(const json_t *document)
{
    return companion_kind_named(tree_text(document, "kind"));
}

bool companion_is_definition(const char *kind)
{
    return companion_kind_named(kind) && companion_kind_named(kind)->is_definition;
}

const char *companion_shown_namespace(const char *kind, const char *namespace)
{
    return companion_kind_named(kind) && companion_kind_named(kind)->cluster_scoped ? "" : namespace;
}
