#include "operator/cache/pods.h"

#include "api/kube/names.h"
#include "clusters/capacity/model/fillers.h"
#include "operator/cache/nodes.h"
#include "operator/cache/pace.h"
#include "operator/cache/pod_status.h"

static const struct pod *pod_of(const struct resident *resident)
{
    return (const struct pod *)((const char *)resident - offsetof(struct pod, resident));
}

/* kube-scheduler evicts the lowest first, so a pod counts as a filler only if it would go before every job's
 * pod on its node. */
static void find_fillers(struct cache *cache, struct node *node)
{
    int64_t limit = cache->highest_priority;
    resources_auto fillers = {0};

    ARRAY_EACH(resident, node->group.residents, node->group.resident_count)
        if (pod_of(*resident)->owner)
            limit = min64(limit, pod_of(*resident)->priority);
    ARRAY_EACH(resident, node->group.residents, node->group.resident_count)
        if (pod_of(*resident)->priority < limit && !pod_of(*resident)->stays)
            fillers_add(&fillers, &pod_of(*resident)->requests, pod_of(*resident)->priority);
    node_set_fillers(cache, node, &fillers);
}

void pods_follow_priorities(struct cache *cache)
{
    int64_t highest = 0;

    TREE_EACH_FIELD(class, cache->snapshot.priorities)
        if (!text_starts(class.key, "system-"))
            highest = max64(highest, json_integer_value(class.value));
    if (highest == cache->highest_priority)
        return;
    cache->highest_priority = highest;
    for (struct node *node = cache->nodes; node; node = node->hh.next)
        find_fillers(cache, node);
}

static void uncount(struct cache *cache, struct pod *pod)
{
    if (!pod->counted)
        return;
    node_use(pod->node, &pod->requests, -1);
    node_group_remove_resident(&pod->node->group, &pod->resident);
    snapshot_release_sort(&cache->snapshot, (struct pod_sort *)pod->resident.sort);
    pod->counted = false;
    find_fillers(cache, pod->node);
}

static void disown(struct pod *pod)
{
    struct record *record = pod->owner;

    if (!record)
        return;
    for (size_t i = 0; i < record->observed.pod_count; i++)
        if (record->observed.pods[i] == pod)
            record->observed.pods[i--] = record->observed.pods[--record->observed.pod_count];
    pace_note_pod(record->cache, pod->observed, NULL);
    pod_status_clear(pod->observed);
    free(pod->observed);
    pod->resident.holder = pod->observed = NULL;
    pod->owner = NULL;
}

static void destroy(struct cache *cache, struct pod *pod)
{
    uncount(cache, pod);
    disown(pod);
    if (pod->node)
        node_release(cache, pod->node);
    resources_clear(&pod->requests);
    free(pod);
}

static int number(const char *text)
{
    int64_t value = -1;

    text_to_int(text, &value);
    return (int)max64(-1, min64(value, INT32_MAX));
}

static void adopt(struct pod *pod, struct record *record, const json_t *object)
{
    struct observed_pod *observed = pod->observed = xcalloc(1, sizeof *observed);

    *observed = (struct observed_pod){
        .uid = xstrdup(tree_text(object, "metadata.uid")),
        .namespace = xstrdup(tree_text(object, "metadata.namespace")),
        .name = xstrdup(tree_text(object, "metadata.name")),
        .role = xstrdup(tree_entry(object, "metadata.labels", LABEL_ROLE)),
        .index = number(tree_entry(object, "metadata.labels", LABEL_INDEX)),
        .round = number(tree_entry(object, "metadata.annotations", ANNOTATION_ROUND)),
        .placeholder = tree_entry(object, "metadata.labels", LABEL_PLACEHOLDER) != NULL,
        .created_at = tree_time(object, "metadata.creationTimestamp"),
        .requests = &pod->requests,
    };
    pod->owner = record;
    pod->resident.holder = observed;
    *APPEND(record->observed.pods, record->observed.pod_count) = pod;

    /* From here on the pod itself holds its room. */
    int role = observed->placeholder ? -1 : record_role(record, observed->role);
    for (size_t i = 0; i < record->in_flight.plan.hold_count; i++) {
        struct hold *hold = &record->in_flight.plan.holds[i];
        if (hold->role == role && hold->index == observed->index)
            text_replace(&hold->node, NULL);
    }
}

/* While a resize is under way, the scheduler counts the larger of what is asked and what is given. */
static void read_requests(struct resources *requests, const json_t *object)
{
    demand_auto demand = {0};
    size_t first = json_array_size(tree_get(object, "spec.initContainers"));

    demand_read(&demand, tree_get(object, "spec"));
    TREE_EACH(container, tree_get(object, "spec.containers")) {
        resources_auto given = {0};

        resources_read(&given, tree_get(tree_find(tree_get(object, "status.containerStatuses"), "name",
                                                  tree_text(container, "name")),
                                        "allocatedResources"));
        resources_raise_to(&demand.containers[first + TREE_INDEX(container)].requests, &given);
    }
    demand_total(&demand, (struct demand_defaults){0}, requests, NULL);
}

static bool add_devices(struct resources *requests, const json_t *object)
{
    json_auto_t *told = tree_parse(tree_entry(object, "metadata.annotations", ANNOTATION_DEVICES));
    resources_auto devices = {0};

    resources_read(&devices, told);
    resources_add(requests, &devices, 1);
    return devices.count > 0;
}

static void place(struct cache *cache, struct pod *pod, const char *name, bool ended, const json_t *object)
{
    resources_auto requests = {0};
    bool counts = name && !ended, was_counted = pod->counted;

    json_auto_t *description = counts ? pod_sort_describe(object) : NULL;
    autofree char *sort = counts ? tree_dump(description) : NULL;

    read_requests(&requests, object);
    pod->has_devices = pod->owner && add_devices(&requests, object);
    if (counts == was_counted && (!counts || text_equal(sort, pod->resident.sort->text)) &&
        text_equal(name, pod->node ? pod->node->name : NULL) && resources_equal(&requests, &pod->requests))
        return;
    struct node *node = name ? node_acquire(cache, name) : NULL;
    uncount(cache, pod);
    if (pod->node)
        node_release(cache, pod->node);
    resources_clear(&pod->requests);
    resources_default(&pod->requests, &requests);
    pod->node = node;
    pod->counted = counts;
    if (counts) {
        node_use(node, &pod->requests, 1);
        pod->resident =
            (struct resident){snapshot_acquire_sort(&cache->snapshot, sort), 1, .holder = pod->observed};
        node_group_add_resident(&node->group, &pod->resident);
        find_fillers(cache, node);
    }
    cache->pods_came |= counts;
    cache_changed(cache, was_counted);
}

static void *on_pod(void *context, void *value, json_t *object)
{
    struct cache *cache = context;
    struct pod *pod = value ? value : xcalloc(1, sizeof *pod);
    struct record *owner = record_of_child(cache, object);
    const char *node = tree_text(object, "spec.nodeName");
    const json_t *owners = tree_get(object, "metadata.ownerReferences");

    pod->priority = tree_int(object, "spec.priority", 0);
    pod->stays = tree_find(owners, "kind", "DaemonSet") || tree_find(owners, "kind", "Node");
    if (pod->owner && pod->owner != owner) {
        record_touch(pod->owner);
        disown(pod);
    }
    if (owner && !pod->owner)
        adopt(pod, owner, object);
    if (owner) {
        pod_status_read(pod->observed, object, cache->config->settings.stuck_after);
        pod->observed->version = kube_version(object);
        pace_note_pod(cache, pod->observed, object);
        record_touch(owner);
    }
    if (!node && owner)
        node = tree_entry(object, "metadata.annotations", ANNOTATION_NODE);
    place(cache, pod, node,
          tree_is(object, "status.phase", "Succeeded") || tree_is(object, "status.phase", "Failed"), object);
    if (pod->counted || owner)
        return pod;
    destroy(cache, pod);
    return NULL;
}

static void on_pod_deleted(void *context, void *value, json_t *last)
{
    struct cache *cache = context;
    struct pod *pod = value;

    if (pod->counted)
        cache_changed(cache, true);
    uncount(cache, pod);
    if (!pod->owner) {
        destroy(cache, pod);
        return;
    }
    /* Kept until the job's status says how it ended, which may be only a moment before it was deleted. */
    if (last)
        pod_status_read(pod->observed, last, cache->config->settings.stuck_after);
    pod->observed->disrupted |= pod->observed->phase < POD_SUCCEEDED;
    pod->observed->gone = true;
    pod->observed->holds_room = false;
    if (pod->observed->stuck_at)
        cache_changed(cache, false);
    pace_note_pod(cache, pod->observed, NULL);
    record_touch(pod->owner);
}

void pods_forget_gone(struct record *record)
{
    for (size_t i = record->observed.pod_count; i-- > 0;) {
        struct pod *pod = record->observed.pods[i];

        if (!pod->observed->gone || !(pod->judged || !record->observed.object))
            continue;
        destroy(record->cache, pod);
        /* The job's status may list the pod as discarded, which tells a gateway that it still holds room. */
        if (record->observed.object && record->in_flight.lists_discarded)
            record_touch(record);
    }
}

static void on_listing(void *cache)
{
    records_forget_writes(cache, CHILD_POD);
}

void pods_watch(struct cache *cache)
{
    cache->child_watches[CHILD_POD] = cache_watch(cache, (struct watch_options){.api_version = "v1",
                                                                                .plural = "pods",
                                                                                .update = on_pod,
                                                                                .remove = on_pod_deleted,
                                                                                .listing = on_listing});
}
