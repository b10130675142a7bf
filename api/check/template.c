/* The faults in a pod template that people make most, caught before a job waits its turn.
 * The API server has the last word on the rest. */
#include "api/check/check.h"
#include "api/job/kind.h"
#include "api/kube/demand.h"
#include "api/kube/names.h"
#include "api/render/render.h"

static bool is_known_resource(const char *name)
{
    static const char *const native[] = {"cpu", "memory", "ephemeral-storage"};

    return text_index(name, native, ARRAY_LEN(native)) >= 0 || text_starts(name, "hugepages-") ||
           (strchr(name, '/') && name_is_valid(name, NAME_LABEL_KEY));
}

static void check_amounts(const struct resources *amounts, const char *path, struct findings *findings)
{
    for (size_t i = 0; i < amounts->count; i++) {
        const char *name = amounts->items[i].name;

        if (!is_known_resource(name))
            findings_error(findings, FORMAT("%s.%s", path, name),
                           "unknown resource; use cpu, memory, ephemeral-storage, hugepages-<size>, or a "
                           "device such as nvidia.com/gpu");
        else if (resource_is_extended(name) && amounts->items[i].value % QUANTITY_ONE)
            findings_error(findings, FORMAT("%s.%s", path, name),
                           "must be a whole number, since a device cannot be split");
    }
}

static void check_resources(const json_t *container, const char *path, struct findings *findings)
{
    resources_auto requests = {0};
    resources_auto limits = {0};

    resources_read(&requests, tree_get(container, "resources.requests"));
    resources_read(&limits, tree_get(container, "resources.limits"));
    check_amounts(&requests, FORMAT("%s.resources.requests", path), findings);
    check_amounts(&limits, FORMAT("%s.resources.limits", path), findings);
    for (size_t i = 0; i < requests.count; i++) {
        const struct amount *request = &requests.items[i];
        bool limited = resources_has(&limits, request->name);
        int64_t limit = resources_get(&limits, request->name);
        const char *field = FORMAT("%s.resources.requests.%s", path, request->name);

        if (resource_is_extended(request->name) && (!limited || limit != request->value))
            findings_error(findings, field, "a device's request must equal its limit; set limits.%s to %s",
                           request->name, quantity_format(request->value).text);
        else if (limited && request->value > limit)
            findings_error(findings, field, "is above the limit of %s; lower it or raise the limit",
                           quantity_format(limit).text);
    }
}

static bool check_pod_level_names(const struct resources *amounts, const char *path,
                                  struct findings *findings)
{
    bool supported = true;

    for (size_t i = 0; i < amounts->count; i++) {
        const char *name = amounts->items[i].name;

        if (text_equal(name, "cpu") || text_equal(name, "memory") || text_starts(name, "hugepages-"))
            continue;
        findings_error(findings, FORMAT("%s.%s", path, name),
                       "only cpu, memory and hugepages-<size> can be set for a whole pod; move it to a "
                       "container's resources");
        supported = false;
    }
    return supported;
}

static void check_covers(const struct resources *pod, const struct resources *containers, const char *path,
                         struct findings *findings)
{
    for (size_t i = 0; i < pod->count; i++) {
        int64_t needed = resources_get(containers, pod->items[i].name);

        if (pod->items[i].value < needed)
            findings_error(findings, FORMAT("%s.%s", path, pod->items[i].name),
                           "is below the %s that the containers ask for; raise it or remove it",
                           quantity_format(needed).text);
    }
}

void check_pod_resources(const json_t *spec, const char *path, struct findings *findings)
{
    demand_auto demand = {0};
    resources_auto requested = {0};

    if (!tree_get(spec, "resources"))
        return;
    demand_read(&demand, spec);
    if (json_array_size(tree_get(spec, "resources.claims")))
        findings_error(findings, FORMAT("%s.resources.claims", path),
                       "cannot be set for a whole pod; move it to a container's resources");
    bool requests_known =
        check_pod_level_names(&demand.pod_requests, FORMAT("%s.resources.requests", path), findings);
    if (!check_pod_level_names(&demand.pod_limits, FORMAT("%s.resources.limits", path), findings) ||
        !requests_known)
        return;
    check_resources(spec, path, findings);
    demand_of_containers(&demand, &requested);
    check_covers(&demand.pod_requests, &requested, FORMAT("%s.resources.requests", path), findings);
    for (size_t i = 0; i < demand.count; i++)
        if (demand.containers[i].type == CONTAINER_MAIN)
            resources_raise_to(&requested, &demand.containers[i].limits);
    check_covers(&demand.pod_limits, &requested, FORMAT("%s.resources.limits", path), findings);
}

/* Adds the item's name to `seen`. */
static void check_name(const json_t *item, json_t *seen, const char *path, struct findings *findings)
{
    const char *name = tree_text(item, "name");

    if (!name)
        return;
    if (!name_is_valid(name, NAME_DNS_LABEL))
        findings_error(findings, FORMAT("%s.name", path), "\"%.80s\" must be %s", name,
                       name_rule_text(NAME_DNS_LABEL));
    else if (json_object_get(seen, name))
        findings_error(findings, FORMAT("%s.name", path), "duplicate name \"%s\"; give each its own", name);
    json_object_set_new(seen, name, json_true());
}

static void check_container(const json_t *container, const char *path, struct findings *findings)
{
    if (tree_is(container, "image", ""))
        findings_error(findings, FORMAT("%s.image", path), "is empty; name an image");
    check_resources(container, path, findings);
}

static void check_placement(const json_t *spec, const char *path, struct findings *findings)
{
    check_labels(tree_get(spec, "nodeSelector"), FORMAT("%s.nodeSelector", path), true, findings);
    TREE_EACH(toleration, tree_get(spec, "tolerations")) {
        const char *field = FORMAT("%s.tolerations[%zu]", path, TREE_INDEX(toleration));
        bool exists = tree_is(toleration, "operator", "Exists");
        int64_t number;

        if ((tree_is(toleration, "operator", "Gt") || tree_is(toleration, "operator", "Lt")) &&
            !text_to_int(tree_text(toleration, "value"), &number))
            findings_error(findings, FORMAT("%s.value", field),
                           "must be a whole number in quotes with the operators Gt and Lt");
        else if (exists && *text_or(tree_text(toleration, "value"), ""))
            findings_error(findings, FORMAT("%s.value", field),
                           "must be empty with the operator Exists; remove it or use Equal");
        else if (!exists && !*text_or(tree_text(toleration, "key"), ""))
            findings_missing(findings, FORMAT("%s.key", field), " unless the operator is Exists; add it");
    }
}

void check_template(const struct role *role, const char *path, struct findings *findings)
{
    static const char *const lists[] = {"initContainers", "containers"};
    const json_t *spec = tree_get(role->template, "spec");
    json_auto_t *volumes = json_object();
    json_auto_t *containers = json_object();

    check_labels(tree_get(role->template, "metadata.labels"), FORMAT("%s.metadata.labels", path), true,
                 findings);
    check_labels(tree_get(role->template, "metadata.annotations"), FORMAT("%s.metadata.annotations", path),
                 false, findings);
    if (!json_array_size(tree_get(spec, "containers")))
        findings_error(findings, FORMAT("%s.spec.containers", path), "is empty; add a container");
    else if (role->container && !tree_find(tree_get(spec, "containers"), "name", role->container))
        findings_error(findings, FORMAT("%s.spec.containers", path),
                       "has no container \"%.80s\", which the job names as its main one", role->container);
    TREE_EACH(volume, tree_get(spec, "volumes"))
        check_name(volume, volumes, FORMAT("%s.spec.volumes[%zu]", path, TREE_INDEX(volume)), findings);
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        TREE_EACH(container, tree_get(spec, lists[i])) {
            const char *field = FORMAT("%s.spec.%s[%zu]", path, lists[i], TREE_INDEX(container));

            check_name(container, containers, field, findings);
            check_container(container, field, findings);
        }
    check_placement(spec, FORMAT("%s.spec", path), findings);
    const char *account = text_or(tree_text(spec, "serviceAccountName"), "");
    if (*account && !name_is_valid(account, NAME_SUBDOMAIN))
        findings_error(findings, FORMAT("%s.spec.serviceAccountName", path), "\"%.80s\" must be %s", account,
                       name_rule_text(NAME_SUBDOMAIN));
}

void check_mounts(const struct job *job, int role, bool may_render, struct findings *findings)
{
    static const char *const lists[] = {"initContainers", "containers"};
    const struct role *own = &job->roles[role];
    const json_t *spec = tree_get(own->template, "spec");
    json_auto_t *added = NULL;

    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        TREE_EACH(container, tree_get(spec, lists[i]))
            TREE_EACH(mount, tree_get(container, "volumeMounts")) {
                const char *name = tree_text(mount, "name");

                if (!name || tree_find(tree_get(spec, "volumes"), "name", name))
                    continue;
                if (!added && may_render)
                    added = render_additions(job, role);
                if (!tree_find(tree_get(added, "spec.volumes"), "name", name) &&
                    (may_render || !job->framework->adds_volumes))
                    findings_error(findings,
                                   ROLE_PATH(own, FORMAT(".template.spec.%s[%zu].volumeMounts[%zu].name",
                                                         lists[i], TREE_INDEX(container), TREE_INDEX(mount))),
                                   "the pod has no volume \"%.80s\"; add it under volumes", name);
            }
}

void check_additions(const struct job *job, int role, struct findings *findings)
{
    const struct role *own = &job->roles[role];
    json_t *volumes = tree_get(own->template, "spec.volumes");
    json_auto_t *added =
        job->framework->adds_volumes && json_array_size(volumes) ? render_additions(job, role) : NULL;

    TREE_EACH(volume, added ? volumes : NULL)
        if (tree_find(tree_get(added, "spec.volumes"), "name", tree_text(volume, "name")))
            findings_error(findings,
                           ROLE_PATH(own, FORMAT(".template.spec.volumes[%zu].name", TREE_INDEX(volume))),
                           "is the name of a volume that this kind of job adds; use another, or remove this "
                           "one and keep its mounts");
}

void check_accelerators(const json_t *config, struct findings *findings)
{
    TREE_EACH(name, tree_get(config, "accelerators"))
        if (json_is_string(name) && (!resource_is_extended(json_string_value(name)) ||
                                     !name_is_valid(json_string_value(name), NAME_LABEL_KEY)))
            findings_error(findings, FORMAT("accelerators[%zu]", TREE_INDEX(name)),
                           "must be the name of an extended resource, such as example.com/npu");
}
