#include "clusters/capacity/model/snapshot.h"

#include "api/kube/names.h"
#include "base/crypto/crypto.h"
#include "clusters/capacity/model/fillers.h"

const char *node_model_label(const struct labels *labels)
{
    static const char *const keys[] = {"cloud.google.com/gke-accelerator",
                                       "cloud.google.com/gke-tpu-accelerator",
                                       "nvidia.com/gpu.product",
                                       "k8s.amazonaws.com/accelerator",
                                       "karpenter.k8s.aws/instance-gpu-name",
                                       "amd.com/gpu.product-name",
                                       LABEL_DEVICE_MODEL};

    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (labels_get(labels, keys[i]))
            return keys[i];
    return NULL;
}

void node_class_find_model(struct node_class *class)
{
    class->model_label = node_model_label(&class->labels);
    class->model = class->model_label ? labels_get(&class->labels, class->model_label) : "";
}

void node_class_clear(struct node_class *class)
{
    free(class->name);
    free(class->pool);
    labels_clear(&class->labels);
    taints_clear(&class->taints);
    resources_clear(&class->allocatable);
    *class = (struct node_class){.model = ""};
}

const struct amount *node_class_device(const struct node_class *class)
{
    const struct amount *most = NULL;

    for (size_t i = 0; i < class->allocatable.count; i++) {
        const struct amount *amount = &class->allocatable.items[i];
        if (resource_is_accelerator(amount->name) && amount->value > (most ? most->value : 0))
            most = amount;
    }
    return most;
}

bool node_state_is_real(enum node_state state)
{
    return state != NODE_OBTAINABLE && state != NODE_RESTING;
}

double node_class_share(const struct node_class *class, const struct resources *requests, int pods)
{
    double share = 0;

    for (size_t i = 0; i < requests->count; i++) {
        double whole = (double)resources_get(&class->allocatable, requests->items[i].name);
        double part = whole > 0 ? (double)requests->items[i].value * pods / whole : 0;
        share = part > share ? part : share;
    }
    return share;
}

double node_class_paid_share(const struct node_class *class, const struct resources *requests, int pods)
{
    int64_t accelerators = resources_accelerators(&class->allocatable);
    double share = accelerators ? (double)resources_accelerators(requests) * pods / (double)accelerators : 0;

    ARRAY_EACH(amount, requests->items, requests->count) {
        double part = resource_is_extended(amount->name)
                          ? 0
                          : node_class_share(class, &(struct resources){(struct amount *)amount, 1}, pods);

        share = part > share ? part : share;
    }
    return share;
}

uint32_t node_hash(const char *name)
{
    uint32_t hash = 0x811c9dc5;

    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 0x01000193;
    return hash ? hash : 1;
}

void node_group_move_hash(struct node_group *from, struct node_group *to, uint32_t hash)
{
    for (size_t i = 0; hash && i < from->hash_count; i++) {
        if (from->hashes[i] != hash)
            continue;
        memmove(from->hashes + i, from->hashes + i + 1, (--from->hash_count - i) * sizeof hash);
        *APPEND(to->hashes, to->hash_count) = hash;
        return;
    }
}

void node_group_add_occupant(struct node_group *group, struct occupant occupant)
{
    struct occupant *last = group->occupant_count ? &group->occupants[group->occupant_count - 1] : NULL;

    if (last && last->job == occupant.job && last->role == occupant.role &&
        occupant.rank == (last->rank < 0 ? -1 : last->rank + last->pods))
        last->pods += occupant.pods;
    else
        *APPEND(group->occupants, group->occupant_count) = occupant;
}

void node_group_forget_occupants(struct node_group *group)
{
    free(group->occupants);
    group->occupants = NULL;
    group->occupant_count = 0;
}

void node_group_add_resident(struct node_group *group, struct resident *resident)
{
    *APPEND(group->residents, group->resident_count) = resident;
}

void node_group_remove_resident(struct node_group *group, const struct resident *resident)
{
    for (size_t i = group->resident_count; i-- > 0;)
        if (group->residents[i] == resident) {
            group->residents[i] = group->residents[--group->resident_count];
            return;
        }
}

void snapshot_take_headroom(const struct snapshot *snapshot, struct node_group *group, int nodes)
{
    group->count -= nodes;
    for (size_t i = 0; group->class->shares_limit && i < snapshot->group_count; i++) {
        struct node_group *other = snapshot->groups[i];

        if (other != group && other->class != group->class && other->class->shares_limit &&
            text_equal(other->class->pool, group->class->pool))
            other->count -= nodes;
    }
}

int snapshot_own_nodes(const struct node_group *const *groups, size_t index)
{
    const struct node_class *class = groups[index]->class;
    int counted = 0;

    for (size_t i = index; class->shares_limit && i-- > 0;)
        if (groups[i]->class->shares_limit && groups[i]->class->state == class->state &&
            text_equal(groups[i]->class->pool, class->pool))
            counted = max_int(counted, groups[i]->count);
    return max_int(groups[index]->count - counted, 0);
}

struct pod_sort *snapshot_acquire_sort(struct snapshot *snapshot, const char *text)
{
    struct pod_sort *sort;
    bool repels_others = false;

    HASH_FIND_STR(snapshot->sorts, text, sort);
    if (!sort) {
        json_auto_t *description = tree_parse(text);

        sort = pod_sort_read(description, "");
        sort->text = xstrdup(text);
        HASH_ADD_KEYPTR(hh, snapshot->sorts, sort->text, strlen(text), sort);
        for (size_t i = 0; i < sort->repel_count; i++)
            repels_others |= !sort->repels[i].by_job;
    }
    if (repels_others)
        *APPEND(snapshot->repellers, snapshot->repeller_count) = sort;
    sort->users++;
    return sort;
}

void snapshot_release_sort(struct snapshot *snapshot, struct pod_sort *sort)
{
    if (--sort->users)
        return;
    for (size_t i = 0; sort->repel_count && i < snapshot->repeller_count; i++)
        if (snapshot->repellers[i] == sort)
            snapshot->repellers[i] = snapshot->repellers[--snapshot->repeller_count];
    HASH_DEL(snapshot->sorts, sort);
    pod_sort_destroy(sort);
}

static void destroy_group(struct node_group *group)
{
    free(group->residents);
    resources_clear(&group->free);
    free(group->occupants);
    free(group->hashes);
    free(group);
}

struct snapshot_namespace *snapshot_namespace(const struct snapshot *snapshot, const char *name)
{
    struct snapshot_namespace *namespace;

    HASH_FIND_STR(snapshot->namespaces, name, namespace);
    return namespace;
}

static void remove_namespace(struct snapshot *snapshot, struct snapshot_namespace *namespace)
{
    HASH_DEL(snapshot->namespaces, namespace);
    for (size_t i = 0; i < namespace->quota_count; i++) {
        free(namespace->quotas[i].name);
        selector_clear(&namespace->quotas[i].scopes);
        resources_clear(&namespace->quotas[i].left);
    }
    resources_clear(&namespace->default_requests);
    resources_clear(&namespace->default_limits);
    free(namespace->quotas);
    free(namespace->objects);
    json_decref(namespace->device_claims);
    free(namespace->name);
    free(namespace);
}

void snapshot_set_namespace(struct snapshot *snapshot, const char *name, const json_t *facts)
{
    struct snapshot_namespace *namespace = snapshot_namespace(snapshot, name);

    if (namespace)
        remove_namespace(snapshot, namespace);
    if (!facts)
        return;
    namespace = xcalloc(1, sizeof *namespace);
    namespace->name = xstrdup(name);
    namespace->device_claims = json_incref(tree_get(facts, "deviceClaims"));
    namespace->objects = xstrdup(tree_text(facts, "objects"));
    resources_read(&namespace->default_requests, tree_get(facts, "defaultRequests"));
    resources_read(&namespace->default_limits, tree_get(facts, "defaultLimits"));
    TREE_EACH_FIELD(item, tree_get(facts, "quotas")) {
        struct quota *quota = APPEND(namespace->quotas, namespace->quota_count);

        quota->name = xstrdup(item.key);
        selector_read_expressions(&quota->scopes, tree_get(item.value, "scopes"), "scopeName");
        resources_read(&quota->left, tree_get(item.value, "left"));
    }
    HASH_ADD_KEYPTR(hh, snapshot->namespaces, namespace->name, strlen(namespace->name), namespace);
}

void snapshot_set_runtimes(struct snapshot *snapshot, const json_t *by_name)
{
    for (size_t i = 0; i < snapshot->runtime_count; i++) {
        free(snapshot->runtimes[i].name);
        resources_clear(&snapshot->runtimes[i].overhead);
        node_rules_clear(&snapshot->runtimes[i].rules);
    }
    free(snapshot->runtimes);
    snapshot->runtimes = NULL;
    snapshot->runtime_count = 0;
    TREE_EACH_FIELD(item, by_name) {
        struct runtime_class *runtime = APPEND(snapshot->runtimes, snapshot->runtime_count);

        runtime->name = xstrdup(item.key);
        resources_read(&runtime->overhead, tree_get(item.value, "overhead"));
        node_rules_read(&runtime->rules, tree_get(item.value, "scheduling"));
    }
}

const struct runtime_class *snapshot_runtime(const struct snapshot *snapshot, const char *name)
{
    for (size_t i = 0; i < snapshot->runtime_count; i++)
        if (text_equal(snapshot->runtimes[i].name, name))
            return &snapshot->runtimes[i];
    return NULL;
}

struct demand_defaults snapshot_defaults(const struct snapshot *snapshot, const char *namespace,
                                         const char *runtime)
{
    const struct snapshot_namespace *limited = snapshot_namespace(snapshot, namespace);
    const struct runtime_class *class = snapshot_runtime(snapshot, runtime);

    return (struct demand_defaults){.requests = limited ? &limited->default_requests : NULL,
                                    .limits = limited ? &limited->default_limits : NULL,
                                    .overhead = class ? &class->overhead : NULL};
}

bool snapshot_lend_fillers(const struct snapshot *snapshot, int64_t priority, int sign)
{
    bool any = false;

    for (size_t i = 0; priority != DISPLACES_NONE && i < snapshot->group_count; i++) {
        resources_auto held = {0};

        any |= fillers_below(&snapshot->groups[i]->free, priority, &held);
        resources_add(&snapshot->groups[i]->free, &held, sign);
    }
    return any;
}

bool snapshot_offers(const struct snapshot *snapshot, const char *resource)
{
    for (size_t i = 0; i < snapshot->group_count; i++)
        if (resources_get(&snapshot->groups[i]->class->allocatable, resource) > 0)
            return true;
    return false;
}

void snapshot_charge(struct snapshot *snapshot, const char *name, const struct labels *scopes,
                     const struct resources *charge, int times)
{
    struct snapshot_namespace *namespace = snapshot_namespace(snapshot, name);

    for (size_t i = 0; namespace && i < namespace->quota_count; i++) {
        struct quota *quota = &namespace->quotas[i];

        for (size_t j = 0; j < quota->left.count && !selector_mismatch(&quota->scopes, scopes); j++) {
            struct amount *left = &quota->left.items[j];
            left->value =
                quantity_add(left->value, quantity_times(resources_get(charge, left->name), -times));
        }
    }
}

struct object_hash object_hash_of(const char *kind, const char *name)
{
    autofree char *both = xasprintf("%s/%s", kind, name);
    struct object_hash hash = {0};

    memcpy(hash.text, crypto_sha256_text(both).hex, OBJECT_HASH_LENGTH);
    return hash;
}

bool snapshot_lacks_object(const char *objects, const char *kind, const char *name)
{
    struct object_hash hash = object_hash_of(kind, name);

    for (const char *at = objects; at && (at = strstr(at, hash.text)); at++)
        if ((at - objects) % OBJECT_HASH_LENGTH == 0)
            return false;
    return objects != NULL;
}

struct node_group *snapshot_add_group(struct snapshot *snapshot, const struct node_class *class,
                                      const struct resources *free, int count)
{
    struct node_group *group = xcalloc(1, sizeof *group);

    *group = (struct node_group){.class = class, .count = count};
    resources_default(&group->free, free);
    *APPEND(snapshot->groups, snapshot->group_count) = group;
    return group;
}

void snapshot_regroup(struct snapshot *snapshot, size_t first)
{
    size_t kept = 0;

    for (size_t i = first; i < snapshot->group_count; i++) {
        struct node_group *group = snapshot->groups[i];
        size_t place = i;

        for (size_t j = 0; j < i && group->count; j++) {
            if (snapshot->groups[j]->class != group->class)
                continue;
            place = j + 1;
            if (!group->occupant_count && !snapshot->groups[j]->occupant_count &&
                resources_equal(&snapshot->groups[j]->free, &group->free)) {
                snapshot->groups[j]->count += group->count;
                for (size_t k = 0; k < group->hash_count; k++)
                    *APPEND(snapshot->groups[j]->hashes, snapshot->groups[j]->hash_count) = group->hashes[k];
                group->count = 0;
            }
        }
        memmove(snapshot->groups + place + 1, snapshot->groups + place,
                (i - place) * sizeof *snapshot->groups);
        snapshot->groups[place] = group;
    }
    for (size_t i = 0; i < snapshot->group_count; i++) {
        struct node_group *group = snapshot->groups[i];
        /* A pool with no headroom left is still worth explaining. */
        bool stands_for_pool = !node_state_is_real(group->class->state) &&
                               (!kept || snapshot->groups[kept - 1]->class != group->class);

        if (group->count > 0 || stands_for_pool)
            snapshot->groups[kept++] = group;
        else
            destroy_group(group);
    }
    snapshot->group_count = kept;
}

void snapshot_clear(struct snapshot *snapshot)
{
    struct snapshot_namespace *namespace, *next;

    for (size_t i = 0; i < snapshot->group_count; i++)
        destroy_group(snapshot->groups[i]);
    for (size_t i = 0; i < snapshot->class_count; i++) {
        node_class_clear(snapshot->classes[i]);
        free(snapshot->classes[i]);
    }
    HASH_ITER(hh, snapshot->namespaces, namespace, next)
        remove_namespace(snapshot, namespace);
    snapshot_set_runtimes(snapshot, NULL);
    labels_clear(&snapshot->unknown_labels);
    labels_clear(&snapshot->omitted_labels);
    string_list_clear(&snapshot->topology_levels);
    struct pod_sort *sort = snapshot->sorts;
    HASH_CLEAR(hh, snapshot->sorts);
    for (struct pod_sort *later; sort; sort = later) {
        later = sort->hh.next;
        pod_sort_destroy(sort);
    }
    json_decref(snapshot->storage);
    arena_clear(&snapshot->arena);
    free(snapshot->repellers);
    free(snapshot->facts);
    free(snapshot->groups);
    free(snapshot->classes);
    json_decref(snapshot->priorities);
    json_decref(snapshot->device_asks);
    *snapshot = (struct snapshot){0};
}
