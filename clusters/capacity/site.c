#include "clusters/capacity/site.h"

#include "base/crypto.h"

void node_class_find_model(struct node_class *class)
{
    static const char *const keys[] = {"cloud.google.com/gke-accelerator",
                                       "cloud.google.com/gke-tpu-accelerator",
                                       "nvidia.com/gpu.product",
                                       "k8s.amazonaws.com/accelerator",
                                       "karpenter.k8s.aws/instance-gpu-name",
                                       "amd.com/gpu.product-name"};

    class->model_label = NULL;
    for (size_t i = 0; i < ARRAY_LEN(keys) && !class->model_label; i++)
        if (labels_get(&class->labels, keys[i]))
            class->model_label = keys[i];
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

uint32_t node_mark(const char *name)
{
    uint32_t hash = 0x811c9dc5;

    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 0x01000193;
    return hash ? hash : 1;
}

void node_group_move_mark(struct node_group *from, struct node_group *to, uint32_t mark)
{
    for (size_t i = 0; mark && i < from->mark_count; i++) {
        if (from->marks[i] != mark)
            continue;
        memmove(from->marks + i, from->marks + i + 1, (--from->mark_count - i) * sizeof mark);
        *APPEND(to->marks, to->mark_count) = mark;
        return;
    }
}

void node_group_add_tenant(struct node_group *group, struct tenant tenant)
{
    struct tenant *last = group->tenant_count ? &group->tenants[group->tenant_count - 1] : NULL;

    if (last && last->job == tenant.job && last->role == tenant.role &&
        tenant.rank == (last->rank < 0 ? -1 : last->rank + last->pods))
        last->pods += tenant.pods;
    else
        *APPEND(group->tenants, group->tenant_count) = tenant;
}

void node_group_forget_tenants(struct node_group *group)
{
    free(group->tenants);
    group->tenants = NULL;
    group->tenant_count = 0;
}

static void destroy_group(struct node_group *group)
{
    resources_clear(&group->free);
    free(group->tenants);
    free(group->marks);
    free(group);
}

struct site_namespace *site_namespace(const struct site *site, const char *name)
{
    struct site_namespace *namespace;

    HASH_FIND_STR(site->namespaces, name, namespace);
    return namespace;
}

static void remove_namespace(struct site *site, struct site_namespace *namespace)
{
    HASH_DEL(site->namespaces, namespace);
    for (size_t i = 0; i < namespace->quota_count; i++) {
        free(namespace->quotas[i].name);
        selector_clear(&namespace->quotas[i].scopes);
        resources_clear(&namespace->quotas[i].left);
    }
    resources_clear(&namespace->default_requests);
    resources_clear(&namespace->default_limits);
    free(namespace->quotas);
    free(namespace->objects);
    free(namespace->name);
    free(namespace);
}

void site_set_namespace(struct site *site, const char *name, const json_t *facts)
{
    struct site_namespace *namespace = site_namespace(site, name);

    if (namespace)
        remove_namespace(site, namespace);
    if (!facts)
        return;
    namespace = xcalloc(1, sizeof *namespace);
    namespace->name = xstrdup(name);
    namespace->objects = xstrdup(tree_text(facts, "objects"));
    resources_read(&namespace->default_requests, tree_get(facts, "defaultRequests"));
    resources_read(&namespace->default_limits, tree_get(facts, "defaultLimits"));
    TREE_EACH_FIELD(item, tree_get(facts, "quotas")) {
        struct quota *quota = APPEND(namespace->quotas, namespace->quota_count);

        quota->name = xstrdup(item.key);
        selector_read_expressions(&quota->scopes, tree_get(item.value, "scopes"), "scopeName");
        resources_read(&quota->left, tree_get(item.value, "left"));
    }
    HASH_ADD_KEYPTR(hh, site->namespaces, namespace->name, strlen(namespace->name), namespace);
}

void site_set_runtimes(struct site *site, const json_t *by_name)
{
    for (size_t i = 0; i < site->runtime_count; i++) {
        free(site->runtimes[i].name);
        resources_clear(&site->runtimes[i].overhead);
        node_rules_clear(&site->runtimes[i].rules);
    }
    free(site->runtimes);
    site->runtimes = NULL;
    site->runtime_count = 0;
    TREE_EACH_FIELD(item, by_name) {
        struct runtime_class *runtime = APPEND(site->runtimes, site->runtime_count);

        runtime->name = xstrdup(item.key);
        resources_read(&runtime->overhead, tree_get(item.value, "overhead"));
        node_rules_read(&runtime->rules, tree_get(item.value, "scheduling"));
    }
}

const struct runtime_class *site_runtime(const struct site *site, const char *name)
{
    for (size_t i = 0; i < site->runtime_count; i++)
        if (text_equal(site->runtimes[i].name, name))
            return &site->runtimes[i];
    return NULL;
}

void site_charge(struct site *site, const char *name, const struct labels *scopes,
                 const struct resources *charge, int times)
{
    struct site_namespace *namespace = site_namespace(site, name);

    for (size_t i = 0; namespace && i < namespace->quota_count; i++) {
        struct quota *quota = &namespace->quotas[i];

        for (size_t j = 0; j < quota->left.count && !selector_mismatch(&quota->scopes, scopes); j++) {
            struct amount *left = &quota->left.items[j];
            left->value =
                quantity_add(left->value, quantity_times(resources_get(charge, left->name), -times));
        }
    }
}

struct site_mark site_object_mark(const char *kind, const char *name)
{
    autofree char *both = xasprintf("%s/%s", kind, name);
    struct site_mark mark = {0};

    memcpy(mark.text, crypto_sha256_text(both).hex, SITE_MARK_LENGTH);
    return mark;
}

bool site_lacks_object(const char *objects, const char *kind, const char *name)
{
    struct site_mark mark = site_object_mark(kind, name);

    for (const char *at = objects; at && (at = strstr(at, mark.text)); at++)
        if ((at - objects) % SITE_MARK_LENGTH == 0)
            return false;
    return objects != NULL;
}

struct node_group *site_add_group(struct site *site, const struct node_class *class,
                                  const struct resources *free, int count)
{
    struct node_group *group = xcalloc(1, sizeof *group);

    *group = (struct node_group){.class = class, .count = count};
    resources_default(&group->free, free);
    *APPEND(site->groups, site->group_count) = group;
    return group;
}

void site_regroup(struct site *site, size_t first)
{
    size_t kept = 0;

    for (size_t i = first; i < site->group_count; i++) {
        struct node_group *group = site->groups[i];
        size_t place = i;

        for (size_t j = 0; j < i && group->count; j++) {
            if (site->groups[j]->class != group->class)
                continue;
            place = j + 1;
            if (!group->tenant_count && !site->groups[j]->tenant_count &&
                resources_equal(&site->groups[j]->free, &group->free)) {
                site->groups[j]->count += group->count;
                for (size_t k = 0; k < group->mark_count; k++)
                    *APPEND(site->groups[j]->marks, site->groups[j]->mark_count) = group->marks[k];
                group->count = 0;
            }
        }
        memmove(site->groups + place + 1, site->groups + place, (i - place) * sizeof *site->groups);
        site->groups[place] = group;
    }
    for (size_t i = 0; i < site->group_count; i++) {
        struct node_group *group = site->groups[i];
        /* A pool with no headroom left is still worth explaining. */
        bool stands_for_pool = !node_state_is_real(group->class->state) &&
                               (!kept || site->groups[kept - 1]->class != group->class);

        if (group->count > 0 || stands_for_pool)
            site->groups[kept++] = group;
        else
            destroy_group(group);
    }
    site->group_count = kept;
}

void site_clear(struct site *site)
{
    struct site_namespace *namespace, *next;

    for (size_t i = 0; i < site->group_count; i++)
        destroy_group(site->groups[i]);
    for (size_t i = 0; i < site->class_count; i++) {
        node_class_clear(site->classes[i]);
        free(site->classes[i]);
    }
    HASH_ITER(hh, site->namespaces, namespace, next)
        remove_namespace(site, namespace);
    site_set_runtimes(site, NULL);
    labels_clear(&site->unknown_labels);
    free(site->groups);
    free(site->classes);
    free(site->objects);
    *site = (struct site){0};
}
