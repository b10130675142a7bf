/* The merge keys and list types of Kubernetes 1.34, and of the job kinds' CRDs. A pod template stands at
 * another path in each kind, so a field is known by its name and its holder's. */
#include "api/kube/patch_rules.h"

#include "base/text.h"

static const struct patch_rule rules[] = {
    {"finalizers", "metadata", ""},
    {"ownerReferences", "metadata", "uid", .is_atomic = true},
    {"containers", "spec", "name"},
    {"initContainers", "spec", "name"},
    {"volumes", "spec", "name"},
    {"imagePullSecrets", "spec", "name", .is_atomic = true},
    {"hostAliases", "spec", "ip"},
    {"resourceClaims", "spec", "name"},
    {"schedulingGates", "spec", "name"},
    {"topologySpreadConstraints", "spec", "topologyKey", "whenUnsatisfiable"},
    {"env", NULL, "name"},
    {"volumeMounts", NULL, "mountPath"},
    {"volumeDevices", NULL, "devicePath"},
    {"claims", "resources", "name", .strategic_replaces = true},
    {"ports", "spec", "port", "protocol", "TCP"},
    {"ports", NULL, "containerPort", "protocol", "TCP"},
    {"secrets", "ServiceAccount", "name", .is_atomic = true},
    {"replicatedJobs", "spec", "name"},
    {"dependsOn", "replicatedJobs", "name"},
    {"runtimePatches", "spec", "manager"},
    {"nodeSelector", .is_atomic = true},
    {"selector", .is_atomic = true},
    {"labelSelector", .is_atomic = true},
    {"requiredDuringSchedulingIgnoredDuringExecution", .is_atomic = true},
    {"configMapKeyRef", .is_atomic = true},
    {"secretKeyRef", .is_atomic = true},
    {"fieldRef", .is_atomic = true},
    {"fileKeyRef", .is_atomic = true},
    {"resourceFieldRef", .is_atomic = true},
    {"secretRef", .is_atomic = true},
    {"nodePublishSecretRef", .is_atomic = true},
    {"configMap", "volumes", .is_atomic = true, .only_in_custom_resources = true},
    {"dataSource", .is_atomic = true},
};

const struct patch_rule *patch_rule_of(const char *holder, const char *field, bool is_custom_resource)
{
    ARRAY_EACH(rule, rules, ARRAY_LEN(rules))
        if (text_equal(rule->field, field) && (!rule->holder || text_equal(rule->holder, holder)) &&
            (is_custom_resource || !rule->only_in_custom_resources))
            return rule;
    return NULL;
}
