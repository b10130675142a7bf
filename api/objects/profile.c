#include "api/objects/profile.h"

#include "api/check/check.h"
#include "api/job/definitions.h"
#include "api/kube/names.h"
#include "api/kube/resources.h"
#include "api/schema/schema.h"

#define STEERABLE "is an object in the job's namespace, through which its owner could steer this container; "

static void check_profile_mounts(const json_t *spec, const json_t *container, bool is_profiles_own,
                                 const char *path, struct findings *findings)
{
    TREE_EACH(mount, tree_get(container, "volumeMounts")) {
        const json_t *volume =
            tree_find(tree_get(spec, "pod.spec.volumes"), "name", tree_text(mount, "name"));
        const char *field = FORMAT("%s.volumeMounts[%zu]", path, TREE_INDEX(mount));

        if (!volume)
            findings_error(findings, FORMAT("%s.name", field),
                           "names no volume of the profile's; add it to spec.pod.spec.volumes");
        else if (is_profiles_own && !tree_get(volume, "hostPath") && !tree_get(volume, "emptyDir") &&
                 !tree_get(volume, "image"))
            findings_error(findings, FORMAT("%s.name", field),
                           STEERABLE "use a hostPath, an emptyDir or an image");
        if (tree_get(mount, "subPathExpr"))
            findings_error(findings, FORMAT("%s.subPathExpr", field),
                           "would follow a variable that a job can set; use subPath");
    }
}

static void check_own_container(const json_t *spec, const json_t *container, const char *path,
                                struct findings *findings)
{
    check_profile_mounts(spec, container, true, path, findings);
    if (!name_is_valid(text_or(tree_text(container, "name"), ""), NAME_DNS_LABEL))
        findings_error(findings, FORMAT("%s.name", path), "must be %s", name_rule_text(NAME_DNS_LABEL));
    if (json_array_size(tree_get(container, "envFrom")))
        findings_error(findings, FORMAT("%s.envFrom", path), STEERABLE "write the values under env");
    TREE_EACH(variable, tree_get(container, "env"))
        if (tree_get(variable, "valueFrom.configMapKeyRef") || tree_get(variable, "valueFrom.secretKeyRef"))
            findings_error(findings, FORMAT("%s.env[%zu].valueFrom", path, TREE_INDEX(variable)),
                           STEERABLE "write the value itself");
}

static void check_resources(const json_t *container, const char *path, struct findings *findings)
{
    TREE_EACH_FIELD(list, tree_get(container, "resources"))
        TREE_EACH_FIELD(amount, list.value) {
            const char *field = FORMAT("%s.resources.%s.%s", path, list.key, amount.key);

            if (resource_is_accelerator(amount.key))
                findings_error(findings, field,
                               "is an accelerator, and only a job says how many it needs; remove it");
            else if (resource_is_extended(amount.key) &&
                     !tree_entry(container, "resources.limits", amount.key))
                findings_error(findings, field,
                               "needs a limit, as every extended resource does; move it to limits");
        }
}

static void check_metadata(const json_t *spec, struct findings *findings)
{
    TREE_EACH_FIELD(map, tree_get(spec, "pod.metadata")) {
        const char *path = FORMAT("spec.pod.metadata.%s", map.key);

        check_labels(map.value, path, text_equal(map.key, "labels"), findings);
        TREE_EACH_FIELD(entry, map.value)
            if (text_starts(entry.key, "muster.dev/"))
                findings_error(findings, FORMAT("%s.%s", path, entry.key),
                               "is Muster's own to set; remove it");
    }
}

void profile_check(const json_t *object, struct findings *findings)
{
    static const char *const lists[] = {"pod.spec.initContainers", "pod.spec.containers"};
    const json_t *spec = tree_get(object, "spec");

    if (tree_is(object, "metadata.name", PROFILE_NONE))
        findings_error(findings, "metadata.name",
                       "is the word by which a job asks for no profile; use another");
    check_labels(tree_get(spec, "nodeSelector"), "spec.nodeSelector", true, findings);
    check_metadata(spec, findings);
    TREE_EACH(name, tree_get(spec, "namespaces"))
        if (!name_is_valid(text_or(json_string_value(name), ""), NAME_DNS_LABEL))
            findings_error(findings, FORMAT("spec.namespaces[%zu]", TREE_INDEX(name)), "must be %s",
                           name_rule_text(NAME_DNS_LABEL));
    TREE_EACH(volume, tree_get(spec, "pod.spec.volumes"))
        if (!name_is_valid(text_or(tree_text(volume, "name"), ""), NAME_DNS_LABEL) ||
            tree_find(tree_get(spec, "pod.spec.volumes"), "name", tree_text(volume, "name")) != volume)
            findings_error(findings, FORMAT("spec.pod.spec.volumes[%zu].name", TREE_INDEX(volume)),
                           "must be %s, and differ from the others", name_rule_text(NAME_DNS_LABEL));
    TREE_EACH(volume, tree_get(spec, "pod.spec.volumes"))
        if (*text_or(tree_text(volume, "hostPath.type"), ""))
            schema_check(tree_get(volume, "hostPath"), "TypedHostPath",
                         FORMAT("spec.pod.spec.volumes[%zu].hostPath", TREE_INDEX(volume)), findings);
    check_profile_mounts(spec, tree_get(spec, "container"), false, "spec.container", findings);
    check_resources(tree_get(spec, "container"), "spec.container", findings);
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        TREE_EACH(container, tree_get(spec, lists[i])) {
            const char *path = FORMAT("spec.%s[%zu]", lists[i], TREE_INDEX(container));

            check_own_container(spec, container, path, findings);
            check_resources(container, path, findings);
        }
    if (tree_true(spec, "container.securityContext.privileged") &&
        !json_array_size(tree_get(spec, "namespaces")))
        findings_warn(findings, "spec.container.securityContext.privileged",
                      "gives control of its node to every job that gets this profile; name its `namespaces`, "
                      "or add only capabilities");
}

json_t *profile_of(const json_t *object)
{
    json_t *profile = tree_is(object, "kind", KIND_PROFILE) ? json_copy(tree_get(object, "spec")) : NULL;

    if (profile)
        tree_copy(profile, "name", object, "metadata.name");
    return profile;
}

static json_t *find(const json_t *catalog, const char *name)
{
    return tree_get(
        json_object_get(json_object_get(catalog, MUSTER_NAMESPACE), FORMAT(KIND_PROFILE "/%s", name)),
        "profile");
}

json_t *profiles_all(const json_t *catalog)
{
    json_t *all = NULL;

    TREE_EACH_FIELD(entry, json_object_get(catalog, MUSTER_NAMESPACE)) {
        json_t *profile = tree_get(entry.value, "profile");
        size_t place = json_array_size(all);

        if (!profile)
            continue;
        while (place &&
               strcmp(tree_text(json_array_get(all, place - 1), "name"), tree_text(profile, "name")) > 0)
            place--;
        json_array_insert(all = all ? all : json_array(), place, profile);
    }
    return all;
}

json_t *profiles_named(const json_t *catalog, const char *names)
{
    autofree char *list = xstrdup(names);
    json_t *found = json_array();

    for (char *rest = list, *name; (name = strsep(&rest, ","));)
        json_array_append(found, find(catalog, name));
    return found;
}

bool profile_is_for_namespace(const json_t *profile, const char *namespace)
{
    return !json_array_size(tree_get(profile, "namespaces")) ||
           tree_has_text(tree_get(profile, "namespaces"), namespace);
}

bool profile_may_be_asked_for(const json_t *catalog, const char *namespace, const char *name, char **why)
{
    if (!name || text_equal(name, PROFILE_NONE) ||
        (find(catalog, name) && profile_is_for_namespace(find(catalog, name), namespace)))
        return true;
    if (why)
        *why = xasprintf("namespace %s has no profile %s; `muster profile list` shows those that it has",
                         namespace, name);
    return false;
}
