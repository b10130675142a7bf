#include "api/render/profile.h"

#include "api/kube/names.h"
#include "api/kube/resources.h"

static const char *const lists[] = {"initContainers", "containers"};

static bool has_accelerators(const json_t *container)
{
    resources_auto asked = {0};

    resources_read(&asked, tree_get(container, "resources.limits"));
    resources_read(&asked, tree_get(container, "resources.requests"));
    return resources_accelerators(&asked) || json_array_size(tree_get(container, "resources.claims"));
}

bool profile_pod_has_accelerators(const json_t *spec)
{
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        TREE_EACH(container, tree_get(spec, lists[i]))
            if (has_accelerators(container))
                return true;
    return false;
}

static bool has_container(const json_t *spec, const char *name)
{
    return tree_find(tree_get(spec, "containers"), "name", name) ||
           tree_find(tree_get(spec, "initContainers"), "name", name);
}

bool profile_job_has_container(const struct job *job, const char *name)
{
    JOB_EACH_ENTRY(role, job)
        if (has_container(tree_get(job->roles[role].template, "spec"), name))
            return true;
    return false;
}

bool profile_only_tolerates(const json_t *profile)
{
    return !tree_get(profile, "container") && !tree_get(profile, "pod.metadata") &&
           json_object_size(tree_get(profile, "pod.spec")) == 1 && tree_get(profile, "pod.spec.tolerations");
}

bool profile_binds(const json_t *profile, const char *asked)
{
    return !profile_only_tolerates(profile) || tree_is(profile, "name", asked);
}

char *profile_names(const json_t *profiles)
{
    struct text names = {0};

    TREE_EACH(profile, (json_t *)profiles)
        text_join(&names, ",", "%s", tree_text(profile, "name"));
    return text_take(&names);
}

static bool names_volume(const json_t *spec, const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        TREE_EACH(container, tree_get(spec, lists[i]))
            if (tree_find(tree_get(container, "volumeMounts"), "name", name) ||
                tree_find(tree_get(container, "volumeDevices"), "name", name))
                return true;
    return tree_find(tree_get(spec, "volumes"), "name", name) != NULL;
}

static void rename_mounts(json_t *container, const char *from, const char *to)
{
    TREE_EACH(mount, tree_get(container, "volumeMounts"))
        if (tree_is(mount, "name", from))
            tree_set(mount, "name", json_string(to));
}

/* A volume whose name the pod uses gets another, so that neither side mounts the other's. */
static void add_volumes(json_t *spec, json_t *profile)
{
    json_t *own = tree_get(profile, "pod.spec");

    TREE_EACH(volume, tree_get(own, "volumes")) {
        autofree char *given = xstrdup(tree_text(volume, "name"));
        char name[TEXT_SHORT];

        text_copy(name, sizeof name, given);
        for (int number = 1; names_volume(spec, name) || (number > 1 && names_volume(own, name)); number++)
            text_format_into(name, "profile-%d", number);
        rename_mounts(tree_get(profile, "container"), given, name);
        for (size_t i = 0; i < ARRAY_LEN(lists); i++)
            TREE_EACH(container, tree_get(own, lists[i]))
                rename_mounts(container, given, name);
        tree_set(volume, "name", json_string(name));
        json_array_append(tree_array(spec, "volumes"), volume);
    }
}

static bool has_same_path(const char *a, const char *b)
{
    size_t length = strlen(a) - text_ends(a, "/");

    return strncmp(a, b, length) == 0 && (!b[length] || text_equal(b + length, "/"));
}

static bool mounts_at(const json_t *container, const char *path)
{
    TREE_EACH(mount, tree_get(container, "volumeMounts"))
        if (has_same_path(text_or(tree_text(mount, "mountPath"), ""), path))
            return true;
    return false;
}

static void add_resources(json_t *container, const json_t *resources)
{
    json_auto_t *own = json_deep_copy(tree_get(container, "resources"));

    TREE_EACH_FIELD(list, resources)
        TREE_EACH_FIELD(amount, list.value)
            if (!tree_entry(own, "limits", amount.key) && !tree_entry(own, "requests", amount.key))
                json_object_set(tree_object(container, FORMAT("resources.%s", list.key)), amount.key,
                                amount.value);
}

/* The profile's variables come first, so that the job's own can refer to them. */
static void complete_container(json_t *container, const json_t *additions)
{
    size_t added = 0;

    TREE_EACH(variable, tree_get(additions, "env"))
        if (!tree_find(tree_get(container, "env"), "name", tree_text(variable, "name")))
            json_array_insert(tree_array(container, "env"), added++, variable);
    TREE_EACH(mount, tree_get(additions, "volumeMounts"))
        if (!mounts_at(container, text_or(tree_text(mount, "mountPath"), "")))
            json_array_append(tree_array(container, "volumeMounts"), mount);
    TREE_EACH(capability, tree_get(additions, "securityContext.capabilities.add"))
        if (!tree_has_text(tree_get(container, "securityContext.capabilities.add"),
                           json_string_value(capability)))
            json_array_append(tree_array(container, "securityContext.capabilities.add"), capability);
    if (tree_get(additions, "securityContext"))
        json_object_update_missing(tree_object(container, "securityContext"),
                                   tree_get(additions, "securityContext"));
    add_resources(container, tree_get(additions, "resources"));
}

/* Some annotations give devices or rights to the container that their key ends in. */
static void leave_out(json_t *profile, const char *container)
{
    TREE_EACH_FIELD(note, tree_get(profile, "pod.metadata.annotations"))
        if (text_ends(note.key, FORMAT(".%s", container)) || text_ends(note.key, FORMAT("/%s", container)))
            json_object_del(note.object, note.key);
}

/* A profile's `containers` become sidecars, which start before the job's and end with them. */
static void add_containers(const struct job *job, json_t *spec, json_t *profile)
{
    size_t added = 0;

    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        TREE_EACH(container, tree_get(tree_get(profile, "pod.spec"), lists[i])) {
            const char *name = text_or(tree_text(container, "name"), "");

            if (profile_job_has_container(job, name) || has_container(spec, name)) {
                leave_out(profile, name);
                continue;
            }
            if (text_equal(lists[i], "containers"))
                tree_set(container, "restartPolicy", json_string("Always"));
            json_array_insert(tree_array(spec, "initContainers"), added++, container);
            json_object_del(spec, "shareProcessNamespace");
        }
}

static void apply(const struct job *job, const json_t *given, json_t *pod, json_t *own_containers,
                  bool selects)
{
    static const char *const appended[] = {"tolerations", "imagePullSecrets"};
    static const char *const offered[] = {"hostNetwork", "hostIPC", "dnsPolicy"};
    static const char *const maps[] = {"metadata.labels", "metadata.annotations"};
    json_auto_t *profile = json_deep_copy(given);
    json_t *spec = tree_get(pod, "spec"), *additions = tree_get(profile, "pod.spec");

    add_volumes(spec, profile);
    TREE_EACH(container, own_containers)
        complete_container(container, tree_get(profile, "container"));
    add_containers(job, spec, profile);
    for (size_t i = 0; i < ARRAY_LEN(appended); i++)
        TREE_EACH(item, tree_get(additions, appended[i]))
            json_array_append(tree_array(spec, appended[i]), item);
    for (size_t i = 0; i < ARRAY_LEN(offered); i++)
        if (!tree_get(spec, offered[i]))
            tree_copy(spec, offered[i], additions, offered[i]);
    /* A pod finds its peers by the cluster's names. */
    if (tree_true(additions, "hostNetwork") &&
        text_equal(text_or(tree_text(spec, "dnsPolicy"), "ClusterFirst"), "ClusterFirst"))
        tree_set(spec, "dnsPolicy", json_string("ClusterFirstWithHostNet"));
    for (size_t i = 0; i < ARRAY_LEN(maps); i++)
        json_object_update(tree_object(pod, maps[i]), tree_get(tree_get(profile, "pod"), maps[i]));
    TREE_EACH_FIELD(label, selects ? tree_get(profile, "nodeSelector") : NULL)
        if (!text_starts(label.key, "muster.dev/"))
            json_object_set(tree_object(spec, "nodeSelector"), label.key, label.value);
}

static bool is_served(const struct job *job, int role)
{
    if (profile_pod_has_accelerators(tree_get(job->roles[role].template, "spec")))
        return true;
    JOB_EACH_ENTRY(other, job)
        if (profile_pod_has_accelerators(tree_get(job->roles[other].template, "spec")))
            return false;
    return true;
}

void profile_wire(const struct job *job, int role, json_t *pod)
{
    if (!json_array_size(job->profiles))
        return;
    bool served = is_served(job, role);
    json_auto_t *taken = json_array();
    json_auto_t *own_containers = json_array();

    /* A kind may have shared parts of the pod among its containers, or with the job. */
    tree_set(pod, "spec", json_deep_copy(tree_get(pod, "spec")));
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        TREE_EACH(container, tree_get(tree_get(pod, "spec"), lists[i]))
            if (has_accelerators(container) &&
                has_container(tree_get(job->roles[role].template, "spec"), tree_text(container, "name")))
                json_array_append(own_containers, container);
    TREE_EACH(profile, job->profiles) {
        if (!served && !profile_only_tolerates(profile))
            continue;
        apply(job, profile, pod, own_containers,
              served && profile_binds(profile, job_annotation(job, ANNOTATION_PROFILE)));
        json_array_append(taken, profile);
    }
    autofree char *names = profile_names(taken);
    if (json_array_size(taken))
        tree_set_entry(pod, "metadata.annotations", ANNOTATION_PROFILE, names);
}
