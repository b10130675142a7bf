#include "operator/config/config.h"

#include "api/check/check.h"
#include "api/kube/names.h"
#include "api/schema/schema.h"
#include "base/clock.h"
#include "base/json/document.h"

#include <stdlib.h>

static int64_t duration(const json_t *document, const char *key, int64_t fallback)
{
    clock_parse_duration(tree_text(document, key), &fallback);
    return fallback;
}

static void check_pools(const json_t *document, struct findings *findings)
{
    static const char *const needed[] = {"maxNodes", "allocatable", "labels"};
    json_t *pools = tree_get(document, "pools");

    TREE_EACH(pool, pools) {
        const char *path = FORMAT("pools[%zu]", TREE_INDEX(pool));
        /* Beside `gke`, an entry with no labels only adds to what GKE says of the pool. */
        bool adds = tree_get(document, "gke") && !tree_get(pool, "labels");
        bool only_prices = tree_get(pool, "costPerHour") && json_object_size(pool) == 2;

        if (tree_text(pool, "name") && tree_find(pools, "name", tree_text(pool, "name")) != pool)
            findings_error(findings, FORMAT("%s.name", path), "duplicate name; give each pool its own");
        for (size_t i = 0; i < ARRAY_LEN(needed) && !adds && !only_prices; i++) {
            const json_t *value = tree_get(pool, needed[i]);
            if (!json_is_integer(value) && !json_object_size(value))
                findings_error(findings, FORMAT("%s.%s", path, needed[i]), "is required; add it");
        }
        check_labels(tree_get(pool, "labels"), FORMAT("%s.labels", path), true, findings);
    }
}

static void check_gke(const json_t *gke, struct findings *findings)
{
    const char *cluster = tree_text(gke, "cluster");

    if (cluster && !(text_starts(cluster, "projects/") && strstr(cluster, "/locations/") &&
                     strstr(cluster, "/clusters/")))
        findings_error(findings, "gke.cluster", "must be projects/PROJECT/locations/LOCATION/clusters/NAME");
    if (gke && tree_is(gke, "credentials", "key-file") != (tree_get(gke, "keyFile") != NULL))
        findings_error(findings, "gke.keyFile", "goes with `credentials: key-file`, and only with that");
}

static void check_node_health(const json_t *health, struct findings *findings)
{
    static const char *const lists[] = {"conditions", "conditionsBadWhenFalse", "endingTaints"};

    ARRAY_EACH(list, lists, ARRAY_LEN(lists))
        TREE_EACH(item, tree_get(health, *list)) {
            const char *name = json_string_value(item),
                       *path = FORMAT("nodeHealth.%s[%zu]", *list, TREE_INDEX(item));

            if (name && !name_is_valid(name, NAME_LABEL_KEY))
                findings_error(findings, path, "must be a condition's type or a taint's key alone: %s",
                               name_rule_text(NAME_LABEL_KEY));
            else if (text_equal(name, "Ready"))
                findings_error(findings, path, "Muster follows Ready by itself; remove it");
            else if (list == lists && tree_has_text(tree_get(health, lists[1]), name))
                findings_error(findings, path, "is in %s too, so every node would be bad; remove one",
                               lists[1]);
        }
}

bool operator_config_load(struct operator_config *config, const char *path, struct error *error)
{
    json_auto_t *document = path ? document_read_one(path, error) : json_object();
    findings_auto findings = {0};

    if (!document)
        return false;
    schema_check(document, "OperatorConfig", "", &findings);
    check_pools(document, &findings);
    check_accelerators(document, &findings);
    check_gke(tree_get(document, "gke"), &findings);
    check_node_health(tree_get(document, "nodeHealth"), &findings);
    if (findings.errors) {
        autofree char *summary = findings_summary(&findings);
        return error_set(error, "%s: %s", path, summary);
    }
    if (!tree_get(document, "topologyLevels"))
        tree_set(document, "topologyLevels",
                 json_pack("[s,s,s]", "cloud.google.com/gce-topology-block",
                           "cloud.google.com/gce-topology-subblock", "cloud.google.com/gce-topology-host"));
    *config = (struct operator_config){
        .document = json_incref(document),
        .settings =
            {
                .gang_timeout = duration(document, "gangTimeout", MINUTE),
                /* A 20 GB image at 15 MB a second, and time to unpack it. */
                .start_timeout = duration(document, "startTimeout", 30 * MINUTE),
                /* Kubernetes's Job controller has the same default. */
                .job_backoff = duration(document, "jobBackoff", 10 * SECOND),
                .stuck_after = duration(document, "stuckAfter", 30 * SECOND),
                /* The cluster autoscaler itself waits this long for a node. */
                .provisioning_timeout = duration(document, "provisioningTimeout", 15 * MINUTE),
                /* Three of the cluster autoscaler's loops. */
                .scale_up_grace = duration(document, "scaleUpGrace", 30 * SECOND),
                .max_recoveries = (int)tree_int(document, "maxRecoveries", 100),
                .coscheduling_name =
                    text_or(tree_text(document, "coschedulingName"), DEFAULT_COSCHEDULING_NAME),
                .images = {text_or(tree_text(document, "images.kubectl"), DEFAULT_KUBECTL_IMAGE),
                           tree_text(document, "images.wait"),
                           text_or(tree_text(document, "images.muster"), getenv("MUSTER_IMAGE"))},
            },
        .health = {duration(document, "nodeHealth.suspectFor", MINUTE * 60 * 24),
                   duration(document, "nodeHealth.leftOutFor", 10 * MINUTE),
                   (int)tree_int(document, "nodeHealth.maxLeftOutPercent", 10)},
        .devices_missing_after = duration(document, "nodeHealth.devicesMissingAfter", MINUTE),
        .bad_conditions = tree_get(document, "nodeHealth.conditions"),
        .conditions_bad_when_false = tree_get(document, "nodeHealth.conditionsBadWhenFalse"),
        .ending_taints = tree_get(document, "nodeHealth.endingTaints"),
        .node_lost_after = duration(document, "nodeLostAfter", 30 * SECOND),
        .lease_duration = max64(duration(document, "leaseDuration", 15 * SECOND), SECOND),
        .pool_rest = duration(document, "poolRest", 5 * MINUTE),
        .device_toleration = tree_get(document, "extendedResourceToleration"),
        .pool_label = tree_text(document, "poolLabel"),
        .pools = tree_get(document, "pools"),
        .gke = tree_get(document, "gke"),
        .auto_provisioning = tree_get(document, "autoProvisioning"),
        .topology_levels = tree_get(document, "topologyLevels"),
    };
    return true;
}
