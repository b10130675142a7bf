#include "operator/cache/node_signs.h"

#include "base/clock.h"

#define XID_CONDITION "XidCriticalError"
/* The GPU has put a spare row of memory in place of a weak one, and works on. */
#define HARMLESS_XID "63"

/* These conditions are from node-problem-detector's own monitors, and from GKE's. Pressure on memory or disk
 * is not among them: any pod can cause it, and Kubernetes taints the node. */
static const char *const bad_if_true[] = {"KernelDeadlock",
                                          "ReadonlyFilesystem",
                                          "ReadOnlyRootFileSystem",
                                          "XfsShutdown",
                                          "CperHardwareErrorFatal",
                                          "CorruptDockerOverlay2",
                                          "FrequentKubeletRestart",
                                          "FrequentContainerdRestart",
                                          "FrequentDockerRestart",
                                          "FrequentUnregisterNetDevice",
                                          "ContainerRuntimeUnhealthy",
                                          "KubeletUnhealthy",
                                          XID_CONDITION};

/* These conditions are from EKS's node monitoring agent. */
static const char *const bad_if_false[] = {"AcceleratedHardwareReady", "ContainerRuntimeReady", "KernelReady",
                                           "NetworkingReady", "StorageReady"};

static const char *const ending_taints[] = {
    "cloud.google.com/impending-node-termination", "node.cloudprovider.kubernetes.io/shutdown",
    "aws-node-termination-handler/spot-itn", "aws-node-termination-handler/scheduled-maintenance",
    "aws-node-termination-handler/asg-lifecycle-termination"};

static const char *find_notice(const json_t *node, const struct operator_config *config)
{
    static const char *const maintenance = "cloud.google.com/active-node-maintenance";

    TREE_EACH(taint, tree_get(node, "spec.taints")) {
        const char *key = tree_text(taint, "key");

        if (text_index(key, ending_taints, ARRAY_LEN(ending_taints)) >= 0 ||
            tree_has_text(config->ending_taints, key))
            return key;
    }
    return text_equal(tree_entry(node, "metadata.labels", maintenance), "ONGOING") ? maintenance : NULL;
}

/* GKE gives each Xid since the node's boot as a key of a JSON object in the reason. Returns that, or NULL. */
static json_t *read_xids(const json_t *condition)
{
    return tree_is(condition, "type", XID_CONDITION) ? tree_parse(tree_text(condition, "reason")) : NULL;
}

static bool is_bad(const json_t *condition, const struct operator_config *config)
{
    const char *type = tree_text(condition, "type");
    json_auto_t *xids = read_xids(condition);

    if (json_object_size(xids) == 1 && json_object_get(xids, HARMLESS_XID))
        return false;
    if (tree_is(condition, "status", "False"))
        return text_index(type, bad_if_false, ARRAY_LEN(bad_if_false)) >= 0 ||
               tree_has_text(config->conditions_bad_when_false, type);
    return tree_is(condition, "status", "True") &&
           (text_index(type, bad_if_true, ARRAY_LEN(bad_if_true)) >= 0 ||
            tree_has_text(config->bad_conditions, type));
}

static const json_t *find_bad_condition(const json_t *node, const struct operator_config *config)
{
    TREE_EACH(condition, tree_get(node, "status.conditions"))
        if (is_bad(condition, config))
            return condition;
    return NULL;
}

/* The message of GKE's condition for Xids is only the id of the boot. */
static char *describe(const json_t *condition)
{
    json_auto_t *xids = read_xids(condition);
    char *text = NULL;

    TREE_EACH_FIELD(xid, xids)
        text_replace(&text, text ? FORMAT("%.100s, %.10s", text, xid.key)
                                 : FORMAT("since its boot it has had Xid %.10s", xid.key));
    return text ? text : xstrdup(text_or(tree_text(condition, "message"), ""));
}

static int64_t count_devices(const json_t *node, const char *path)
{
    resources_auto amounts = {0};
    int64_t devices = 0;

    resources_read(&amounts, tree_get(node, path));
    ARRAY_EACH(amount, amounts.items, amounts.count)
        devices = quantity_add(devices, resource_is_accelerator(amount->name) ? amount->value : 0);
    return devices / QUANTITY_ONE;
}

bool node_signs_read(struct node_signs *signs, const json_t *node, const struct operator_config *config)
{
    const json_t *condition = find_bad_condition(node, config);
    const char *notice = find_notice(node, config);
    bool ready = tree_is(tree_find(tree_get(node, "status.conditions"), "type", "Ready"), "status", "True");
    int64_t devices = count_devices(node, "status.allocatable");
    /* A device plugin withdraws a broken device from what is allocatable, or stops listing it. */
    int64_t expected = ready ? max64(signs->most_devices, count_devices(node, "status.capacity")) : 0;
    const char *ailment = condition            ? tree_text(condition, "type")
                          : devices < expected ? DEVICES_MISSING
                                               : NULL;
    autofree char *detail =
        condition ? describe(condition)
                  : xasprintf("it offers %d of its %d accelerators", (int)devices, (int)expected);
    bool changed = !text_equal(ailment, signs->ailment) || !text_equal(notice, signs->notice) ||
                   devices != signs->devices || (ailment && !text_equal(detail, signs->detail));

    if (!devices && (signs->devices || (expected && !text_equal(signs->ailment, DEVICES_MISSING))))
        signs->emptied_at = clock_now();
    text_replace(&signs->detail, detail);
    text_replace(&signs->ailment, ailment);
    text_replace(&signs->notice, notice);
    signs->bars = condition != NULL;
    signs->devices = devices;
    signs->most_devices = ready ? max64(signs->most_devices, devices) : 0;
    signs->has_been_ready |= ready;
    return changed;
}

void node_signs_clear(struct node_signs *signs)
{
    free(signs->ailment);
    free(signs->detail);
    free(signs->notice);
}
