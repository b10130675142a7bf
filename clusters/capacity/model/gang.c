#include "clusters/capacity/model/gang.h"

#include "api/job/references.h"
#include "api/kinds/kinds.h"
#include "api/kube/names.h"
#include "api/render/profile.h"
#include "api/render/tpu.h"
#include "base/crypto/crypto.h"
#include "clusters/capacity/model/gpu_sharing.h"

#define ATTRACTS "affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution"
#define REPELS "affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution"

/* Each role's constraints are weighed against every other's pods. */
enum { MOST_INTRICATE_ROLES = 64 };

static bool selects_pods(const json_t *spec)
{
    return json_array_size(tree_get(spec, ATTRACTS)) || json_array_size(tree_get(spec, REPELS)) ||
           json_array_size(tree_get(spec, "topologySpreadConstraints"));
}

static bool is_intricate(const struct job *job, const json_t *spec)
{
    static const char *const lists[] = {"initContainers", "containers"};

    TREE_EACH(volume, tree_get(spec, "volumes"))
        if (tree_get(volume, "persistentVolumeClaim") || tree_get(volume, "ephemeral"))
            return true;
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        TREE_EACH(container, tree_get(spec, lists[i]))
            TREE_EACH(port, tree_get(container, "ports"))
                if (tree_int(port, "hostPort", 0))
                    return true;
    TREE_EACH(profile, job->profiles)
        if (tree_true(profile, "pod.spec.hostNetwork"))
            return true;
    return tree_true(spec, "hostNetwork") || selects_pods(spec) ||
           json_array_size(tree_get(job->options, "volumes")) ||
           json_array_size(tree_get(job->options, "claims"));
}

static json_t *describe_topology(const char *required, const char *preferred)
{
    return required || preferred ? json_pack("{s:s*,s:s*}", "required", required, "preferred", preferred)
                                 : NULL;
}

static void describe_intricacies(json_t *role, json_t *pod)
{
    const json_t *spec = tree_get(pod, "spec");

    json_object_del(tree_get(pod, "metadata"), "name");
    json_object_del(tree_get(pod, "metadata"), "namespace");
    tree_set(role, "sort", pod_sort_describe(pod));
    tree_copy(role, "attracts", spec, ATTRACTS);
    TREE_EACH(spread, tree_get(spec, "topologySpreadConstraints"))
        if (!tree_is(spread, "whenUnsatisfiable", "ScheduleAnyway"))
            json_array_append(tree_array(role, "spreads"), spread);
    TREE_EACH(volume, tree_get(spec, "volumes"))
        if (tree_get(volume, "ephemeral"))
            json_array_append_new(
                tree_array(role, "ephemeralClasses"),
                json_pack("O?", tree_get(volume, "ephemeral.volumeClaimTemplate.spec.storageClassName")));
}

static bool tells_name(const struct render *render, const json_t *template, const char *key,
                       const char *value)
{
    const struct job *job = render->job;

    return text_equal(value, job->name) || text_equal(value, render->owner.uid) ||
           (job->framework->labels_tell_name && !tree_entry(template, "metadata.labels", key) &&
            (text_starts(value, FORMAT("%s-", job->name)) || text_equal(key, JOBSET_JOB_KEY)));
}

/* Unless `named`, labels do not tell the job's name, so that jobs that differ in nothing else stay equal. */
static void describe_constraints(json_t *role, const struct render *render, int index, bool named)
{
    const struct job *job = render->job;
    const json_t *template = job->roles[index].template, *spec = tree_get(template, "spec");
    const char *exclusive = job->roles[index].exclusive_topology;
    bool intricate = exclusive || is_intricate(job, spec),
         modelled = !intricate || job->role_count <= MOST_INTRICATE_ROLES;
    json_auto_t *pod = intricate && modelled
                           ? render_pod(render, index, 0, NULL)
                           : json_pack("{s:{s:o}}", "metadata", "labels", render_labels(render, index));
    int slice_hosts = tpu_slice_hosts(spec) > 1 ? tpu_slice_hosts(spec) : 0;

    describe_intricacies(role, pod);
    json_t *labels = tree_get(role, "sort.labels");
    TREE_EACH_FIELD(label, named ? NULL : labels)
        if (tells_name(render, template, label.key, json_string_value(label.value)))
            json_object_set_new(labels, label.key, json_string("*"));
    tree_set(role, "unmodelled", modelled ? NULL : json_true());
    tree_copy(role, "deviceClaims", spec, "resourceClaims");
    tree_set(role, "topology",
             describe_topology(
                 text_or(exclusive, tree_entry(template, "metadata.annotations", KUEUE_REQUIRED_TOPOLOGY)),
                 tree_entry(template, "metadata.annotations", KUEUE_PREFERRED_TOPOLOGY)));
    tree_set(role, "sliceHosts", slice_hosts ? json_integer(slice_hosts) : NULL);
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
        "schedulerName",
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

/* Webhooks are steered by annotations. Other values than a switch's would set apart jobs that are alike. */
static json_t *describe_switches(const json_t *template)
{
    json_auto_t *switches = json_object();

    TREE_EACH_FIELD(note, tree_get(template, "metadata.annotations"))
        json_object_set_new(switches, note.key,
                            json_boolean(annotation_is_off(json_string_value(note.value))));
    autofree char *text = json_object_size(switches) ? tree_dump_sorted(switches) : NULL;
    return text ? tree_format("%.8s", crypto_sha256_text(text).hex) : NULL;
}

static void need(void *gang, const char *kind, const char *name, bool required)
{
    if (required)
        json_object_set_new(tree_object(gang, FORMAT("needs.%s", kind)), name, json_true());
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

json_t *gang_describe_own(const struct job *job, const int *sizes, const char *uid)
{
    json_t *gang = json_pack("{s:s,s:s*,s:s*,s:[]}", "namespace", job->namespace, "topology",
                             job_annotation(job, ANNOTATION_TOPOLOGY), "preferredTopology",
                             job_annotation(job, ANNOTATION_TOPOLOGY_PREFERRED), "roles");
    struct render render = render_preview(job, sizes);
    bool named = uid != NULL;

    render.owner.uid = text_or(uid, render.owner.uid);
    for (int i = 0; i < job->role_count; i++)
        named |= job->roles[i].exclusive_topology || selects_pods(tree_get(job->roles[i].template, "spec"));
    for (int i = 0; i < job->role_count; i++) {
        const json_t *spec = tree_get(job->roles[i].template, "spec");
        json_t *role = json_pack("{s:s,s:i,s:o}", "name", job->roles[i].name, "count",
                                 role_gang_size(&job->roles[i], sizes[i]), "pod", describe_pod(spec));

        describe_constraints(role, &render, i, named);
        tree_set(role, "annotations", describe_switches(job->roles[i].template));
        json_array_append_new(tree_get(gang, "roles"), role);
    }
    tree_set(gang, "sentTemplates", tree_parse(job_annotation(job, ANNOTATION_SENT_TEMPLATES)));
    tree_set(gang, "profile", tree_string(job_annotation(job, ANNOTATION_PROFILE)));
    ARRAY_EACH(role, job->roles, job->role_count)
        if (role->resizable && role->max_replicas != 1)
            tree_set(gang, "elastic", json_true());
    references_each(job, need, gang);
    if (text_equal(job_annotation(job, ANNOTATION_GROW_POOLS), "true"))
        tree_set(gang, "growsForExtras", json_true());
    describe_children(gang, job, sizes);
    return gang;
}

json_t *gang_describe(const struct job *job, const int *sizes)
{
    return gang_describe_own(job, sizes, NULL);
}

static void read_constraints(struct gang_role *role, const json_t *item, const char *namespace)
{
    struct intricacies *also = &role->also;

    role->sort = pod_sort_read(tree_get(item, "sort"), namespace);
    role->topology = (struct topology){xstrdup(tree_text(item, "topology.required")),
                                       xstrdup(tree_text(item, "topology.preferred"))};
    role->slice_hosts = (int)tree_int(item, "sliceHosts", 0);
    role->unpinnable = role->rules.node_name != NULL;
    also->written_attracts = json_incref(tree_get(item, "attracts"));
    also->ephemeral_classes = json_incref(tree_get(item, "ephemeralClasses"));
    also->device_claims = json_incref(tree_get(item, "deviceClaims"));
    TREE_EACH(term, tree_get(item, "attracts"))
        pod_term_read(APPEND(also->attracts, also->attract_count), term, role->sort);
    TREE_EACH(object, tree_get(item, "spreads")) {
        struct spread *spread = APPEND(also->spreads, also->spread_count);

        *spread = (struct spread){.most_skew = (int)tree_int(object, "maxSkew", 1),
                                  .least_domains = (int)tree_int(object, "minDomains", 1),
                                  .honours_affinity = !tree_is(object, "nodeAffinityPolicy", "Ignore"),
                                  .honours_taints = tree_is(object, "nodeTaintsPolicy", "Honor")};
        pod_term_read(&spread->counted, object, role->sort);
        /* To kube-scheduler, a pinned pod has one domain. */
        role->unpinnable |= spread->least_domains > 1 && spread->honours_affinity;
    }
}

static void clear_constraints(struct gang_role *role)
{
    for (size_t i = 0; i < role->also.attract_count; i++)
        pod_term_clear(&role->also.attracts[i]);
    for (size_t i = 0; i < role->also.spread_count; i++)
        pod_term_clear(&role->also.spreads[i].counted);
    pod_sort_destroy(role->sort);
    json_decref(role->also.written_attracts);
    json_decref(role->also.ephemeral_classes);
    json_decref(role->also.device_claims);
    free(role->also.attracts);
    free(role->also.spreads);
    free(role->topology.required);
    free(role->topology.preferred);
}

static bool have_same_rules(const json_t *pod, const json_t *other)
{
    static const char *const fields[] = {"nodeSelector", "nodeName", "tolerations", "affinity",
                                         "runtimeClassName"};

    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        const json_t *own = tree_get(pod, fields[i]), *others = tree_get(other, fields[i]);

        if (own != others && !json_equal(own, others))
            return false;
    }
    return true;
}

static void find_key(struct gang_role *role, const json_t *item, const char *namespace)
{
    json_auto_t *seen = json_pack("[s,O*,O*,O*]", namespace, tree_get(item, "pod"),
                                  tree_get(item, "sort.labels"), tree_get(item, "annotations"));
    autofree char *text = tree_dump_sorted(seen);

    text_copy(role->key, sizeof role->key, crypto_sha256_text(text).hex);
}

void gang_read(struct gang *gang, const json_t *description)
{
    json_t *roles = tree_get(description, "roles");

    *gang = (struct gang){.namespace = xstrdup(text_or(tree_text(description, "namespace"), "")),
                          .topology = {xstrdup(tree_text(description, "topology")),
                                       xstrdup(tree_text(description, "preferredTopology"))},
                          .sent_templates = json_incref(tree_get(description, "sentTemplates")),
                          .grows_for_extras = tree_true(description, "growsForExtras"),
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
        if (!tree_is(pod, "schedulerName", "default-scheduler") && !tree_is(pod, "schedulerName", ""))
            role->scheduler = xstrdup(tree_text(pod, "schedulerName"));
        role->has_previous_rules =
            TREE_INDEX(item) &&
            have_same_rules(pod, tree_get(json_array_get(roles, TREE_INDEX(item) - 1), "pod"));
        role->has_accelerators = profile_pod_has_accelerators(pod);
        gang->has_accelerators |= role->has_accelerators;
        demand_read(&role->demand, pod);
        node_rules_read(&role->rules, pod);
        read_constraints(role, item, gang->namespace);
        find_key(role, item, gang->namespace);
    }
    int served = 0;
    ARRAY_EACH(role, gang->roles, gang->role_count)
        served += gang_role_takes_profiles(gang, role) ? role->count : 0;
    gang->profiles = (struct gang_profiles){.asked = xstrdup(tree_text(description, "profile")),
                                            .spans_nodes = served > 1 || tree_true(description, "elastic")};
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
        free(role->scheduler);
        demand_clear(&role->demand);
        node_rules_clear(&role->rules);
        clear_constraints(role);
    }
    free(gang->roles);
    free(gang->namespace);
    free(gang->profiles.asked);
    json_decref(gang->sent_templates);
    free(gang->topology.required);
    free(gang->topology.preferred);
    resources_clear(&gang->objects);
    labels_clear(&gang->needs);
    *gang = (struct gang){0};
}

/* The gang schedulers fit as kube-scheduler does. A webhook names HAMi's for a pod that asks for its terms.
 */
bool gang_role_may_leave_unlisted(const struct gang_role *role, const char *resource)
{
    return resource_is_extended(resource) && !resource_is_accelerator(resource) &&
           (gpu_is_sharing_term(resource) || (role->scheduler && !text_equal(role->scheduler, "volcano") &&
                                              !text_equal(role->scheduler, DEFAULT_COSCHEDULING_NAME)));
}

bool gang_role_takes_profiles(const struct gang *gang, const struct gang_role *role)
{
    return role->has_accelerators || !gang->has_accelerators;
}

bool gang_is_large(const struct gang *gang)
{
    enum { MOST_ROLES_IN_SMALL_GANG = 32 };

    return gang->role_count > MOST_ROLES_IN_SMALL_GANG;
}

bool gang_depends_on_pods(const struct gang *gang)
{
    for (int i = 0; i < gang->role_count; i++)
        if (gang->roles[i].also.attract_count || gang->roles[i].also.spread_count)
            return true;
    return false;
}

void assignment_set(struct node_assignment *assignment, int rank, int pods, uint32_t hash)
{
    while (assignment->count < min_int(rank + pods, JOB_MOST_PODS))
        *APPEND(assignment->hashes, assignment->count) = 0;
    for (int i = rank; i < min_int(rank + pods, assignment->count); i++)
        assignment->hashes[i] = hash;
}

void assignment_write(const struct node_assignment *assignment, struct text *text)
{
    /* An object's annotations may be 256 KiB in all. */
    enum { LONGEST = 32 << 10 };

    for (int rank = 0, pods; rank < assignment->count && text->length < LONGEST; rank += pods) {
        for (pods = 1;
             rank + pods < assignment->count && assignment->hashes[rank + pods] == assignment->hashes[rank];)
            pods++;
        text_printf(text, "%s%x*%d", rank ? "," : "", assignment->hashes[rank], pods);
    }
    text_printf(text, ";");
}

void assignment_read(struct node_assignment *assignments, int role_count, const char *text)
{
    char *rest = (char *)text;

    for (int role = 0; rest && *rest && role < role_count; role += *rest++ == ';') {
        uint32_t hash = (uint32_t)strtoul(rest, &rest, 16);
        int64_t pods = *rest == '*' ? strtol(rest + 1, &rest, 10) : 0;

        assignment_set(&assignments[role], assignments[role].count, (int)max64(min64(pods, JOB_MOST_PODS), 0),
                       hash);
        if (!*rest)
            break;
    }
}
