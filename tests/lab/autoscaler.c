/* The simulated cluster autoscaler adds nodes for pods that the scheduler has marked Unschedulable,
 * unless their priority is below -10, they are pinned to a name, or they would fit a node that is there or
 * booting; and for ProvisioningRequests, all or none. It gives a node one pod with anti-affinity or device
 * claims.
 *
 * Each scan reads DIR/autoscaler.json, if there is one: {pools: [{name, maxNodes, allocatable, labels,
 * taints, ...}]}. stock        how many nodes the cloud has; beyond it comes a FailedScaleUp Event, unless
 * the pool is `silent` bootFor      how long a node takes to be ready bookFor      when an atomic request's
 * booking expires, whether or not its nodes have come unneededFor  how long a node may be empty before it is
 * removed slice        the spec of a ResourceSlice for each node */
#include "base/crypto/crypto.h"
#include "base/json/document.h"
#include "clusters/capacity/rules/admission.h"
#include "tests/lab/simulator.h"

#define SCAN_INTERVAL (SECOND / 4)
#define POOL_LABEL "lab/pool"
#define QUEUED "queued-provisioning.gke.io"

struct machine {
    const json_t *node; /* The node is NULL while the machine is only planned. */
    const json_t *pool;
    struct labels labels;
    struct taints taints;
    struct resources free;
    bool has_loner;
};

struct scan {
    struct simulator *simulator;
    json_t *pools;
    struct machine *machines;
    size_t count;
};

static void requests_of(const json_t *spec, struct resources *requests)
{
    demand_auto demand = {0};

    demand_read(&demand, spec);
    demand_total(&demand, (struct demand_defaults){0}, requests, NULL);
}

static void drop_last(struct scan *scan)
{
    struct machine *machine = &scan->machines[--scan->count];

    labels_clear(&machine->labels);
    taints_clear(&machine->taints);
    resources_clear(&machine->free);
}

static struct machine *add_machine(struct scan *scan, const json_t *node, const json_t *pool)
{
    struct machine *machine = APPEND(scan->machines, scan->count);

    *machine = (struct machine){.node = node, .pool = pool};
    labels_read(&machine->labels, node ? tree_get(node, "metadata.labels") : tree_get(pool, "labels"));
    taints_read(&machine->taints, pool ? tree_get(pool, "taints") : tree_get(node, "spec.taints"));
    resources_read(&machine->free,
                   pool ? tree_get(pool, "allocatable") : tree_get(node, "status.allocatable"));
    return machine;
}

static bool is_loner(const json_t *spec)
{
    return tree_get(spec, "affinity.podAntiAffinity") || tree_get(spec, "resourceClaims");
}

static bool take_room(struct machine *machine, const json_t *spec)
{
    struct node_rules rules = {0};
    resources_auto requests = {0};
    struct node_view view = {.name = text_or(tree_text(machine->node, "metadata.name"), ""),
                             .labels = &machine->labels,

                             .taints = &machine->taints};

    node_rules_read(&rules, spec);
    requests_of(spec, &requests);
    bool fits = !(is_loner(spec) && machine->has_loner) &&
                (!tree_get(spec, "resourceClaims") || tree_get(machine->pool, "slice")) &&
                admission_slots(&machine->free, &requests) && node_rules_select(&rules, &view, NULL) &&
                !taints_untolerated(&machine->taints, &rules.tolerations, NULL);
    if (fits)
        resources_add(&machine->free, &requests, -1);
    machine->has_loner |= fits && is_loner(spec);
    node_rules_clear(&rules);
    return fits;
}

static int64_t size_of(const struct scan *scan, const json_t *pool)
{
    int64_t size = 0;

    for (size_t i = 0; i < scan->count; i++)
        size += scan->machines[i].pool == pool;
    return size;
}

/* Returns the machine that the pod would go to, and plans one if need be. If there is none, `sold_out` is the
 * pool that would have had it, if any. */
static const struct machine *place(struct scan *scan, const json_t *spec, const json_t **sold_out)
{
    for (size_t i = 0; i < scan->count; i++)
        if (take_room(&scan->machines[i], spec))
            return &scan->machines[i];
    TREE_EACH(pool, scan->pools) {
        int64_t size = size_of(scan, pool);

        if (size >= tree_int(pool, "maxNodes", 0))
            continue;
        bool fits = take_room(add_machine(scan, NULL, pool), spec);
        if (fits && size < tree_int(pool, "stock", INT32_MAX))
            return &scan->machines[scan->count - 1];
        if (fits)
            *sold_out = pool;
        drop_last(scan);
    }
    return NULL;
}

static void on_done(void *context, const struct kube_reply *reply)
{
    ((struct simulator *)context)->under_way--;
}

static void post(struct simulator *simulator, const char *path, json_t *object)
{
    simulator->under_way++;
    kube_start(simulator->kube,
               &(struct kube_request){
                   .method = "POST", .path = path, .body = object, .on_done = on_done, .context = simulator});
    json_decref(object);
}

static void buy_node(struct simulator *simulator, const json_t *pool)
{
    json_t *node = json_pack("{s:{s:o},s:{s:O*},s:{s:O,s:[{s:s,s:s}]}}", "metadata", "labels",
                             json_deep_copy(tree_get(pool, "labels")), "spec", "taints",
                             tree_get(pool, "taints"), "status", "allocatable", tree_get(pool, "allocatable"),
                             "conditions", "type", "Ready", "status", "False");
    char suffix[6];

    crypto_random_text(suffix, sizeof suffix - 1);
    tree_set(node, "metadata.name", tree_format("%s-%s", tree_text(pool, "name"), suffix));
    tree_set_entry(node, "metadata.labels", LABEL_HOSTNAME, tree_text(node, "metadata.name"));
    tree_set(node, "spec.unschedulable", json_true());
    if (tree_get(pool, "slice")) {
        const char *name = tree_text(node, "metadata.name");
        json_t *slice = json_pack("{s:{s:s},s:o}", "metadata", "name", name, "spec",
                                  json_deep_copy(tree_get(pool, "slice")));

        tree_set(slice, "spec.nodeName", json_string(name));
        tree_set(slice, "spec.pool.name", json_string(name));
        post(simulator, "/apis/resource.k8s.io/v1/resourceslices", slice);
    }
    post(simulator, "/api/v1/nodes", node);
}

/* A booting node is kept from the scheduler by being unschedulable. */
static void finish_booting(struct simulator *simulator, const json_t *node, const json_t *pool)
{
    json_t *seen = tree_object(simulator->seen, tree_text(node, "metadata.uid"));
    autofree char *path = kube_path("v1", "nodes", NULL, tree_text(node, "metadata.name"));
    json_auto_t *patch = json_pack("{s:{s:n}}", "spec", "unschedulable");
    int64_t boot = 0;

    clock_parse_duration(tree_text(pool, "bootFor"), &boot);
    if (!tree_get(seen, "since"))
        tree_set(seen, "since", json_integer(clock_steady()));
    if (!tree_true(node, "spec.unschedulable") || clock_steady() < tree_int(seen, "since", 0) + boot)
        return;
    if (!simulator_node_is_ready(node))
        simulator_patch_status(simulator, "v1", "nodes", node,
                               json_pack("{s:[{s:s,s:s}]}", "conditions", "type", "Ready", "status", "True"));
    else
        kube_start(simulator->kube,
                   &(struct kube_request){
                       .method = "PATCH", .path = path, .body = patch, .content_type = KUBE_MERGE_PATCH});
}

static bool has_passed(json_t *seen, const char *since, const char *duration)
{
    int64_t length = 0;

    if (!tree_get(seen, since))
        tree_set(seen, since, json_integer(clock_steady()));
    return clock_parse_duration(duration, &length) && clock_steady() >= tree_int(seen, since, 0) + length;
}

static void remove_if_unneeded(struct simulator *simulator, const json_t *node, const json_t *pool,
                               bool empty)
{
    json_t *seen = tree_object(simulator->seen, tree_text(node, "metadata.uid"));
    autofree char *path = kube_path("v1", "nodes", NULL, tree_text(node, "metadata.name"));

    if (!empty)
        json_object_del(seen, "emptySince");
    else if (has_passed(seen, "emptySince", tree_text(pool, "unneededFor")))
        kube_start(simulator->kube, &(struct kube_request){.method = "DELETE", .path = path});
}

static void survey(struct scan *scan)
{
    WATCH_EACH(json_t, node, scan->simulator->nodes) {
        const json_t *pool = tree_find(scan->pools, "name", tree_entry(node, "metadata.labels", POOL_LABEL));
        struct machine *machine = add_machine(scan, node, pool);

        bool empty = true;

        if (pool)
            finish_booting(scan->simulator, node, pool);
        WATCH_EACH(json_t, pod, scan->simulator->pods) {
            resources_auto requests = {0};

            if (!tree_is(pod, "spec.nodeName", tree_text(node, "metadata.name")) ||
                tree_is(pod, "status.phase", "Succeeded") || tree_is(pod, "status.phase", "Failed"))
                continue;
            requests_of(tree_get(pod, "spec"), &requests);
            resources_add(&machine->free, &requests, -1);
            machine->has_loner |= is_loner(tree_get(pod, "spec"));
            empty &= tree_find(tree_get(pod, "metadata.ownerReferences"), "kind", "DaemonSet") != NULL;
        }
        if (pool)
            remove_if_unneeded(scan->simulator, node, pool, empty);
    }
}

static bool is_booting(const struct machine *machine)
{
    return machine->pool && (!machine->node || tree_true(machine->node, "spec.unschedulable"));
}

static void tell(struct simulator *simulator, const json_t *pod, const char *reason, const char *message)
{
    json_t *seen = tree_object(simulator->seen, FORMAT("events.%s", tree_text(pod, "metadata.uid")));
    autofree char *path = kube_path("v1", "events", tree_text(pod, "metadata.namespace"), NULL);

    if (json_object_get(seen, message))
        return;
    json_object_set_new(seen, message, json_true());
    post(simulator, path,
         json_pack("{s:{s:s},s:{s:s,s:O,s:O,s:O},s:s,s:s,s:s}", "metadata", "generateName", "scale-up-",
                   "involvedObject", "kind", "Pod", "namespace", tree_get(pod, "metadata.namespace"), "name",
                   tree_get(pod, "metadata.name"), "uid", tree_get(pod, "metadata.uid"), "type", "Warning",
                   "reason", reason, "message", message));
}

static void help_pod(struct scan *scan, const json_t *pod)
{
    const json_t *scheduled = tree_find(tree_get(pod, "status.conditions"), "type", "PodScheduled"),
                 *sold_out = NULL;
    bool booting = false;

    if (!tree_is(scheduled, "status", "False") || !tree_is(scheduled, "reason", "Unschedulable") ||
        tree_int(pod, "spec.priority", 0) < -10 ||
        tree_entry(pod, "metadata.annotations", "autoscaling.x-k8s.io/consume-provisioning-request"))
        return;
    const struct machine *machine = place(scan, tree_get(pod, "spec"), &sold_out);
    const char *zone = tree_entry(sold_out, "labels", LABEL_ZONE);
    if (machine && !machine->node)
        tell(scan->simulator, pod, "TriggeredScaleUp", "pod triggered scale-up");
    /* The Event is posted for a full pool too, while its nodes are starting. */
    else if (machine ? is_booting(machine) &&
                           size_of(scan, machine->pool) >= tree_int(machine->pool, "maxNodes", 0)
                     : !sold_out)
        tell(scan->simulator, pod, "NotTriggerScaleUp",
             "pod didn't trigger scale-up: 1 max node group size reached");
    /* The cloud's refusal comes after the nodes that it does have. */
    for (size_t i = 0; i < scan->count; i++)
        booting |= scan->machines[i].pool == sold_out && is_booting(&scan->machines[i]);
    if (sold_out && !booting && !tree_true(sold_out, "silent") && (zone || !machine))
        tell(scan->simulator, pod, "FailedScaleUp",
             zone
                 ? FORMAT("Node scale up in zones %s associated with this pod failed: out of resources", zone)
                 : "out of resources");
}

static json_t *condition(const char *type, bool holds, const char *message)
{
    return json_pack("{s:s,s:s,s:s,s:s,s:o}", "type", type, "status", holds ? "True" : "False", "reason",
                     "Simulated", "message", message, "lastTransitionTime", tree_moment(clock_now()));
}

static void answer(struct simulator *simulator, const json_t *request, json_t *conditions)
{
    simulator_patch_status(simulator, "autoscaling.x-k8s.io/v1", "provisioningrequests", request,
                           json_pack("{s:o}", "conditions", conditions));
}

/* Returns the spec of a pod set's template, or NULL if that is not there yet. A queued request's gets the one
 * toleration that GKE adds. */
static json_t *spec_of_set(const struct scan *scan, const json_t *request, const json_t *set,
                           const char **fault)
{
    WATCH_EACH(json_t, template, scan->simulator->templates) {
        if (!tree_is(template, "metadata.name", tree_text(set, "podTemplateRef.name")) ||
            !tree_is(template, "metadata.namespace", tree_text(request, "metadata.namespace")))
            continue;
        json_t *spec = json_deep_copy(tree_get(template, "template.spec"));
        if (!tree_is(request, "spec.provisioningClassName", QUEUED))
            return spec;
        json_array_append_new(
            tree_array(spec, "tolerations"),
            json_pack("{s:s,s:s}", "key", "cloud.google.com/gke-queued", "operator", "Exists"));
        if (!text_equal(tree_entry(template, "metadata.labels", "cloud.google.com/apply-warden-policies"),
                        "true"))
            *fault = "the template lacks the warden label";
        if (json_array_size(tree_get(request, "spec.podSets")) > 1)
            *fault = "a request takes one pod set";
        return spec;
    }
    return NULL;
}

/* An atomic request is provisioned once its nodes are ordered, and tried again while it cannot be. A queued
 * one is provisioned once they are ready. */
static void help_request(struct scan *scan, const json_t *request)
{
    const json_t *sold_out = NULL, *conditions = tree_get(request, "status.conditions");
    json_t *seen = tree_object(scan->simulator->seen, tree_text(request, "metadata.uid"));
    const char *fault = NULL;
    size_t before = scan->count;
    bool queued = tree_is(request, "spec.provisioningClassName", QUEUED), ready = true, whole = true;

    if (tree_find(conditions, "status", "True")) {
        if (json_array_size(conditions) == 1 && has_passed(seen, "since", tree_text(seen, "bookFor")))
            answer(scan->simulator, request,
                   json_pack("[O,o]", json_array_get(conditions, 0),
                             condition("BookingExpired", true, "the booking has expired")));
        return;
    }
    TREE_EACH(set, tree_get(request, "spec.podSets")) {
        json_auto_t *spec = spec_of_set(scan, request, set, &fault);

        whole &= spec != NULL;
        for (int64_t i = 0; spec && !fault && i < tree_int(set, "count", 0); i++) {
            const struct machine *machine = place(scan, spec, &sold_out);

            fault = machine ? NULL : "out of resources";
            ready &= machine && !is_booting(machine);
            tree_copy(seen, "bookFor", machine ? machine->pool : NULL, "bookFor");
        }
    }
    while ((fault || !whole) && scan->count > before)
        drop_last(scan);
    if (fault && queued)
        answer(scan->simulator, request, json_pack("[o]", condition("Failed", true, fault)));
    else if (whole && !fault && (ready || !queued))
        answer(scan->simulator, request, json_pack("[o]", condition("Provisioned", true, "")));
    else if (whole && !conditions)
        answer(scan->simulator, request,
               json_pack("[o]", condition("Provisioned", false, text_or(fault, "it waits"))));
}

void autoscaler_scan(void *context)
{
    struct simulator *simulator = context;
    struct error unused;
    json_auto_t *config = document_read_one(FORMAT("%s/autoscaler.json", simulator->folder), &unused);
    struct scan scan = {.simulator = simulator, .pools = tree_get(config, "pools")};

    /* After buying, one scan is skipped, so that the next one sees the new nodes. */
    timer_set(simulator->autoscaler, SCAN_INTERVAL);
    if (!json_array_size(scan.pools) || simulator->under_way || simulator->skips-- > 0)
        return;
    TREE_EACH(pool, scan.pools)
        tree_set_entry(pool, "labels", POOL_LABEL, tree_text(pool, "name"));
    survey(&scan);
    WATCH_EACH(json_t, request, simulator->requests)
        help_request(&scan, request);
    WATCH_EACH(json_t, pod, simulator->pods)
        help_pod(&scan, pod);
    for (simulator->skips = 0; scan.count; drop_last(&scan))
        if (!scan.machines[scan.count - 1].node) {
            buy_node(simulator, scan.machines[scan.count - 1].pool);
            simulator->skips = 1;
        }
    free(scan.machines);
}
