#include "clusters/capacity/rules/profiles.h"

#include "api/render/profile.h"

static bool is_offered(const json_t *profile, const struct gang *gang)
{
    if (text_equal(gang->profiles.asked, PROFILE_NONE) || !profile_is_for_namespace(profile, gang->namespace))
        return false;
    if (tree_is(profile, "name", gang->profiles.asked))
        return true;
    return !tree_is(profile, "when", "Asked") &&
           (gang->profiles.spans_nodes || !tree_is(profile, "when", "MultiNode")) &&
           (gang->has_accelerators || !tree_get(profile, "container"));
}

json_t *profiles_offered(const json_t *catalog, const struct gang *gang)
{
    json_auto_t *all = profiles_all(catalog);
    json_t *offered = NULL;

    TREE_EACH(profile,
              profile_may_be_asked_for(catalog, gang->namespace, gang->profiles.asked, NULL) ? all : NULL)
        if (is_offered(profile, gang))
            json_array_append(offered = offered ? offered : json_array(), profile);
    return offered;
}

bool profile_selects(const json_t *profile, const struct node_class *class)
{
    return labels_include(&class->labels, tree_get(profile, "nodeSelector"));
}

/* An autoscaler that makes up its nodes gives them the labels that a job asks for. */
static bool is_for(const json_t *profile, const struct node_class *class, const char *asked)
{
    return profile_selects(profile, class) || (class->invented && tree_is(profile, "name", asked));
}

static bool is_for_any(const json_t *profile, const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->class_count; i++)
        if (profile_selects(profile, snapshot->classes[i]))
            return true;
    return false;
}

static bool has(const json_t *list, const json_t *profile)
{
    TREE_EACH(each, (json_t *)list)
        if (each == profile)
            return true;
    return false;
}

json_t *profiles_choices(const struct snapshot *snapshot, const struct gang *gang, const json_t *offered,
                         const char *pool)
{
    const char *asked = gang->profiles.asked;
    json_auto_t *seen = json_object();
    json_t *choices = json_array();
    size_t count = json_array_size(offered);
    autofree char *key = xcalloc(count + 1, 1);

    TREE_EACH(profile, (json_t *)offered)
        key[TREE_INDEX(profile)] =
            !profile_binds(profile, asked) && is_for_any(profile, snapshot) ? '1' : '0';
    for (size_t i = 0; i < snapshot->group_count; i++) {
        const struct node_class *class = snapshot->groups[i]->class;
        size_t place = 0;

        if ((i && snapshot->groups[i - 1]->class == class) || (pool && !text_equal(class->pool, pool)))
            continue;
        TREE_EACH(profile, (json_t *)offered)
            if (profile_binds(profile, asked))
                key[TREE_INDEX(profile)] =
                    is_for(profile, class, asked) || tree_is(profile, "name", asked) ? '1' : '0';
        if (json_object_get(seen, key))
            continue;
        json_object_set_new(seen, key, json_true());
        json_t *choice = json_array();
        TREE_EACH(profile, (json_t *)offered)
            if (key[TREE_INDEX(profile)] == '1')
                json_array_append(choice, profile);
        while (json_array_size(json_array_get(choices, place)) > json_array_size(choice))
            place++;
        json_array_insert_new(choices, place, choice);
    }
    if (!json_array_size(choices))
        json_array_append_new(choices, json_array());
    return choices;
}

bool profiles_allow(const struct gang_profiles *profiles, const struct node_class *class, char **why)
{
    TREE_EACH(profile, profiles->chosen)
        if (profile_binds(profile, profiles->asked) && !is_for(profile, class, profiles->asked)) {
            if (why)
                *why = xasprintf("no node that would hold it has profile %s", tree_text(profile, "name"));
            return false;
        }
    TREE_EACH(profile, profiles->offered)
        if (profile_binds(profile, profiles->asked) && !has(profiles->chosen, profile) &&
            is_for(profile, class, profiles->asked)) {
            if (why)
                *why = xasprintf("the nodes that would hold it have profile %s", tree_text(profile, "name"));
            return false;
        }
    return true;
}

void profiles_open(struct taints *tolerations, const json_t *chosen, const struct node_class *class)
{
    TREE_EACH(profile, (json_t *)chosen)
        if (profile_only_tolerates(profile) && (class->invented || profile_selects(profile, class)))
            taints_read(tolerations, tree_get(profile, "pod.spec.tolerations"));
}

static void complete_container(struct container_demand *container, const json_t *resources)
{
    resources_auto requests = {0};
    resources_auto limits = {0};

    resources_read(&limits, tree_get(resources, "limits"));
    resources_read(&requests, tree_get(resources, "limits"));
    resources_read(&requests, tree_get(resources, "requests"));
    ARRAY_EACH(limit, limits.items, limits.count)
        if (!resources_has(&container->requests, limit->name))
            resources_set(&container->limits, limit->name, limit->value);
    resources_default(&container->requests, &requests);
}

void profiles_add_demand(struct demand *demand, const struct demand *own, const json_t *chosen)
{
    /* Each profile puts its containers before all that the pod has by then. */
    for (size_t i = json_array_size(chosen); i-- > 0;)
        demand_read(demand, tree_get(json_array_get(chosen, i), "pod.spec"));
    ARRAY_EACH(container, demand->containers, demand->count)
        container->type = container->type == CONTAINER_MAIN ? CONTAINER_SIDECAR : container->type;
    ARRAY_EACH(given, own->containers, own->count) {
        struct container_demand *container = APPEND(demand->containers, demand->count);

        container->type = given->type;
        resources_default(&container->requests, &given->requests);
        resources_default(&container->limits, &given->limits);
        TREE_EACH(profile,
                  given->has_claims || resources_accelerators(&given->requests) ? (json_t *)chosen : NULL)
            complete_container(container, tree_get(profile, "container.resources"));
    }
    resources_default(&demand->pod_requests, &own->pod_requests);
    resources_default(&demand->pod_limits, &own->pod_limits);
    resources_default(&demand->overhead, &own->overhead);
}
