#include "clusters/capacity/gang.h"

#include "api/names.h"
#include "api/render.h"

static bool has_unmodelled_constraints(const json_t *spec)
{
    static const char *const lists[] = {
        "affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution",
        "affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution",
        "topologySpreadConstraints", "resourceClaims"};

    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        if (json_array_size(tree_get(spec, lists[i])))
            return true;
    TREE_EACH(volume, tree_get(spec, "volumes"))
        if (tree_get(volume, "persistentVolumeClaim") || tree_get(volume, "ephemeral"))
            return true;
    TREE_EACH(container, tree_get(spec, "containers"))
        TREE_EACH(port, tree_get(container, "ports"))
            if (tree_int(port, "hostPort", 0))
                return true;
    return tree_true(spec, "hostNetwork") || tree_get(spec, "nodeName");
}

static json_t *describe_pod(const json_t *spec)
{
    static const char *const kept[] = {
        "resources",
        "overhead",
        "nodeSelector",
        "nodeName",
        "tolerations",
        "runtimeClassName",
        "priorityClassName",
        "activeDeadlineSeconds",
        "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"};
    static const char *const lists[] = {"initContainers", "containers"};
    json_t *pod = json_object();

    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        tree_copy(pod, kept[i], spec, kept[i]);
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        TREE_EACH(container, tree_get(spec, lists[i]))
            json_array_append_new(tree_array(pod, lists[i]),
                                  json_pack("{s:O*,s:O*}", "resources", tree_get(container, "resources"),
                                            "restartPolicy", tree_get(container, "restartPolicy")));
    return pod;
}

static void need(json_t *gang, const char *kind, const json_t *reference, const char *field)
{
    const char *name = tree_text(reference, field);

    if (name && *name && !tree_true(reference, "optional"))
        json_object_set_new(tree_object(gang, FORMAT("needs.%s", kind)), name, json_true());
}

static void describe_needs(json_t *gang, const json_t *spec)
{
    static const char *const lists[] = {"initContainers", "containers"};

    need(gang, "PriorityClass", spec, "priorityClassName");
    need(gang, "ServiceAccount", spec,
         tree_get(spec, "serviceAccountName") ? "serviceAccountName" : "serviceAccount");
    TREE_EACH(volume, tree_get(spec, "volumes")) {
        need(gang, "PersistentVolumeClaim", tree_get(volume, "persistentVolumeClaim"), "claimName");
        need(gang, "ConfigMap", tree_get(volume, "configMap"), "name");
        need(gang, "Secret", tree_get(volume, "secret"), "secretName");
        TREE_EACH(source, tree_get(volume, "projected.sources")) {
            need(gang, "ConfigMap", tree_get(source, "configMap"), "name");
            need(gang, "Secret", tree_get(source, "secret"), "name");
        }
    }
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        TREE_EACH(container, tree_get(spec, lists[i])) {
            TREE_EACH(set, tree_get(container, "envFrom")) {
                need(gang, "ConfigMap", tree_get(set, "configMapRef"), "name");
                need(gang, "Secret", tree_get(set, "secretRef"), "name");
            }
            TREE_EACH(variable, tree_get(container, "env")) {
                need(gang, "ConfigMap", tree_get(variable, "valueFrom.configMapKeyRef"), "name");
                need(gang, "Secret", tree_get(variable, "valueFrom.secretKeyRef"), "name");
            }
        }
}

/* What the job makes for itself counts against quotas, and need not be there beforehand. */
static void describe_children(json_t *gang, const struct job *job, const int *sizes)
{
    struct render render = render_preview(job, sizes);
    resources_auto counts = {0};

    render.only_names = true;
    json_auto_t *children = render_children(&render);
    TREE_EACH(child, children) {
        enum child_type type = render_child_type(child);
        int role = job_role(job, tree_entry(child, "spec.selector", LABEL_ROLE));
        bool per_pod = role >= 0 && tree_entry(child, "spec.selector", LABEL_INDEX);
        const char *plural = child_kinds[type].plural;

        json_object_del(tree_get(gang, FORMAT("needs.%s", child_kinds[type].kind)),
                        tree_text(child, "metadata.name"));
        if (text_equal(child_kinds[type].api_version, "v1"))
            resources_set(&counts, plural,
                          resources_get(&counts, plural) + QUANTITY_ONE * (per_pod ? sizes[role] : 1));
    }
    tree_set(gang, "objects", resources_to_json(&counts));
}

json_t *gang_describe(const struct job *job, const int *sizes)
{
    json_t *gang = json_pack("{s:s,s:s*,s:[]}", "namespace", job->namespace, "topology",
                             job_annotation(job, ANNOTATION_TOPOLOGY), "roles");
    json_t *shared_volumes = tree_get(job->options, "volumes");

    for (int i = 0; i < job->role_count; i++) {
        const json_t *spec = tree_get(job->roles[i].template, "spec");

        json_array_append_new(tree_get(gang, "roles"),
                              json_pack("{s:s,s:i,s:b,s:o}", "name", job->roles[i].name, "count",
                                        role_gang_size(&job->roles[i], sizes[i]), "unmodelled",
                                        has_unmodelled_constraints(spec) || json_array_size(shared_volumes),
                                        "pod", describe_pod(spec)));
        describe_needs(gang, spec);
    }
    TREE_EACH(volume, shared_volumes)
        need(gang, "PersistentVolumeClaim", volume, "volumeClaimName");
    describe_children(gang, job, sizes);
    return gang;
}

void gang_read(struct gang *gang, const json_t *description)
{
    json_t *roles = tree_get(description, "roles");

    *gang = (struct gang){.namespace = xstrdup(text_or(tree_text(description, "namespace"), "")),
                          .topology = xstrdup(tree_text(description, "topology")),
                          .roles = xcalloc(json_array_size(roles), sizeof *gang->roles)};
    TREE_EACH(item, roles) {
        struct gang_role *role = &gang->roles[gang->role_count++];
        const json_t *pod = tree_get(item, "pod");
        const char *runtime = text_or(tree_text(pod, "runtimeClassName"), "");

        *role = (struct gang_role){.name = xstrdup(text_or(tree_text(item, "name"), "")),
                                   .count = (int)tree_int(item, "count", 0),
                                   .runtime_class = *runtime ? xstrdup(runtime) : NULL,
                                   .priority_class = xstrdup(tree_text(pod, "priorityClassName")),
                                   .terminating = tree_get(pod, "activeDeadlineSeconds") != NULL,
                                   .unmodelled = tree_true(item, "unmodelled")};
        demand_read(&role->demand, pod);
        node_rules_read(&role->rules, pod);
    }
    resources_read(&gang->objects, tree_get(description, "objects"));
    TREE_EACH_FIELD(kind, tree_get(description, "needs"))
        TREE_EACH_FIELD(name, kind.value)
            labels_add(&gang->needs, kind.key, name.key);
}

void gang_clear(struct gang *gang)
{
    for (int i = 0; i < gang->role_count; i++) {
        struct gang_role *role = &gang->roles[i];

        free(role->name);
        free(role->runtime_class);
        free(role->priority_class);
        demand_clear(&role->demand);
        node_rules_clear(&role->rules);
    }
    free(gang->roles);
    free(gang->namespace);
    free(gang->topology);
    resources_clear(&gang->objects);
    labels_clear(&gang->needs);
    *gang = (struct gang){0};
}

void seating_set(struct seating *seating, int rank, int pods, uint32_t mark)
{
    while (seating->count < min_int(rank + pods, JOB_MOST_PODS))
        *APPEND(seating->marks, seating->count) = 0;
    for (int i = rank; i < min_int(rank + pods, seating->count); i++)
        seating->marks[i] = mark;
}

void seating_write(const struct seating *seating, struct text *text)
{
    /* An object's annotations may be 256 KiB in all. */
    enum { LONGEST = 32 << 10 };

    for (int rank = 0, pods; rank < seating->count && text->length < LONGEST; rank += pods) {
        for (pods = 1; rank + pods < seating->count && seating->marks[rank + pods] == seating->marks[rank];)
            pods++;
        text_printf(text, "%s%x*%d", rank ? "," : "", seating->marks[rank], pods);
    }
    text_printf(text, ";");
}

void seating_read(struct seating *seatings, int role_count, const char *text)
{
    char *rest = (char *)text;

    for (int role = 0; rest && *rest && role < role_count; role += *rest++ == ';') {
        uint32_t mark = (uint32_t)strtoul(rest, &rest, 16);
        int64_t pods = *rest == '*' ? strtol(rest + 1, &rest, 10) : 0;

        seating_set(&seatings[role], seatings[role].count, (int)max64(min64(pods, JOB_MOST_PODS), 0), mark);
        if (!*rest)
            break;
    }
}
