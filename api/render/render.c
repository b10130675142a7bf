#include "api/render/render.h"

#include "api/render/code.h"

#include "api/job/kind.h"
#include "api/kube/demand.h"
#include "api/kube/names.h"
#include "api/render/fence.h"
#include "api/render/profile.h"
#include "api/render/tpu.h"

#define REQUIRED_TERMS \
    "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"

struct render render_preview(const struct job *job, const int *sizes)
{
    return (struct render){
        .job = job,
        .sizes = sizes,
        .attempt = 1,
        .owner = {MUSTER_API_VERSION, "MusterJob", job->name, "00000000-0000-0000-0000-000000000000"},
        .scheduler = render_wanted_scheduler(job, DEFAULT_COSCHEDULING_NAME),
        .images.kubectl = DEFAULT_KUBECTL_IMAGE,
    };
}

enum gang_scheduler render_wanted_scheduler(const struct job *job, const char *coscheduling_name)
{
    for (int i = 0; i < job->role_count; i++) {
        if (tree_is(job->roles[i].template, "spec.schedulerName", "volcano"))
            return GANG_VOLCANO;
        if (tree_is(job->roles[i].template, "spec.schedulerName", coscheduling_name))
            return GANG_COSCHEDULING;
    }
    return GANG_OWN;
}

const char *render_restart_policy(const struct role *role)
{
    return role->restart == RESTART_ALWAYS       ? "Always"
           : role->restart == RESTART_ON_FAILURE ? "OnFailure"
                                                 : "Never";
}

static void copy_user_entries(json_t *pod, const json_t *template, const char *path)
{
    TREE_EACH_FIELD(field, tree_get(template, path))
        if (!text_starts(field.key, "muster.dev/"))
            json_object_set(tree_object(pod, path), field.key, field.value);
}

/* Terms are alternatives, so each of the user's own gains the pin. */
static void pin(json_t *pod, const char *node)
{
    json_t *terms = tree_array(pod, REQUIRED_TERMS);

    if (!json_array_size(terms))
        json_array_append_new(terms, json_object());
    TREE_EACH(term, terms)
        json_array_append_new(
            tree_array(term, "matchFields"),
            json_pack("{s:s,s:s,s:[s]}", "key", "metadata.name", "operator", "In", "values", node));
}

static void prefer_other_nodes(json_t *pod, const struct string_list *nodes)
{
    json_t *fields = json_array();

    for (size_t i = 0; i < nodes->count; i++)
        json_array_append_new(fields, json_pack("{s:s,s:s,s:[s]}", "key", "metadata.name", "operator",
                                                "NotIn", "values", nodes->items[i]));
    json_array_append_new(
        tree_array(pod, "spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution"),
        json_pack("{s:i,s:{s:o}}", "weight", 100, "preference", "matchFields", fields));
}

static void join_pod_group(const struct render *render, json_t *pod)
{
    const struct job *job = render->job;

    if (render->use_default_scheduler)
        json_object_del(tree_get(pod, "spec"), "schedulerName");
    /* A PodGroup counts only pods that its scheduler sees, so one role's choice holds for all. */
    for (int i = 0;
         render->scheduler != GANG_OWN && i < job->role_count && !tree_get(pod, "spec.schedulerName"); i++)
        tree_copy(pod, "spec.schedulerName", job->roles[i].template, "spec.schedulerName");
    if (render->scheduler == GANG_VOLCANO)
        tree_set_entry(pod, "metadata.annotations", "scheduling.k8s.io/group-name", job->name);
    if (render->scheduler == GANG_COSCHEDULING)
        tree_set_entry(pod, "metadata.labels", "scheduling.x-k8s.io/pod-group", job->name);
}

/* The key is JobSet's, so that the groups of Muster and the Jobs of a JobSet controller keep apart too. */
static void keep_others_out(const struct wiring *wiring)
{
    struct digest key = wiring_group_key(wiring);

    tree_set_entry(wiring->pod, "metadata.labels", JOBSET_JOB_KEY, key.hex);
    json_array_append_new(
        tree_array(wiring->pod,
                   "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution"),
        json_pack("{s:s,s:{},s:{s:[{s:s,s:s},{s:s,s:s,s:[s]}]}}", "topologyKey",
                  wiring->job->roles[wiring->role].exclusive_topology, "namespaceSelector", "labelSelector",
                  "matchExpressions", "key", JOBSET_JOB_KEY, "operator", "Exists", "key", JOBSET_JOB_KEY,
                  "operator", "NotIn", "values", key.hex));
}

static bool asks_for_spot(const json_t *pod)
{
    static const char *const labels[][2] = {{"cloud.google.com/gke-spot", "true"},
                                            {"cloud.google.com/gke-provisioning", "spot"}};

    for (size_t i = 0; i < ARRAY_LEN(labels); i++) {
        if (text_equal(tree_entry(pod, "spec.nodeSelector", labels[i][0]), labels[i][1]))
            return true;
        TREE_EACH(term, tree_get(pod, REQUIRED_TERMS)) {
            const json_t *rule = tree_find(tree_get(term, "matchExpressions"), "key", labels[i][0]);

            if (tree_is(rule, "operator", "In") && tree_has_text(tree_get(rule, "values"), labels[i][1]))
                return true;
        }
    }
    return false;
}

/* Evicting one pod to shrink a pool would stop the whole gang. But Autopilot takes that wish for extended run
 * time, and then adds no Spot node. The template has the last word, for placeholders too. */
static void keep_from_autoscalers(json_t *pod, const json_t *template)
{
    const char *const marks[][2] = {
        {"cluster-autoscaler.kubernetes.io/safe-to-evict", asks_for_spot(pod) ? NULL : "false"},
        {"karpenter.sh/do-not-disrupt", "true"}};

    for (size_t i = 0; i < ARRAY_LEN(marks); i++)
        tree_set_entry(pod, "metadata.annotations", marks[i][0],
                       text_or(tree_entry(template, "metadata.annotations", marks[i][0]), marks[i][1]));
}

static void wire(const struct wiring *wiring)
{
    if (wiring->job->framework->wire)
        wiring->job->framework->wire(wiring);
    wiring_env(wiring, EVERY_CONTAINER, "MUSTER_ATTEMPT", "%d", wiring->render->attempt);
}

json_t *render_additions(const struct job *job, int role)
{
    static const char *const lists[] = {"spec.containers", "spec.initContainers"};
    autofree int *sizes = job_sizes(job);
    struct render render = render_preview(job, sizes);
    json_t *pod = json_pack("{s:{s:{}}}", "metadata", "labels");

    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        TREE_EACH(container, tree_get(job->roles[role].template, lists[i]))
            json_array_append_new(tree_array(pod, lists[i]),
                                  json_pack("{s:O*,s:o*,s:o*}", "name", tree_get(container, "name"), "env",
                                            json_copy(tree_get(container, "env")), "volumeMounts",
                                            json_copy(tree_get(container, "volumeMounts"))));
    wire(&(struct wiring){&render, job, role, .pod = pod, .only_replaces = true});
    return pod;
}

json_t *render_labels(const struct render *render, int role)
{
    json_auto_t *pod = json_pack("{s:{s:{s:s}}}", "metadata", "labels", LABEL_JOB_NAME, render->job->name);

    copy_user_entries(pod, render->job->roles[role].template, "metadata.labels");
    json_object_update_new(tree_get(pod, "metadata.labels"), render_selector(render, role, -1));
    if (render->job->origin->family->label)
        render->job->origin->family->label(&(struct wiring){render, render->job, role, .pod = pod});
    return json_incref(tree_get(pod, "metadata.labels"));
}

/* Sidecars are never the job's own, nor is what a profile or a webhook adds after this. */
static void name_own_containers(const struct role *role, json_t *pod)
{
    text_auto names = {0};

    TREE_EACH(container, tree_get(pod, "spec.containers"))
        if (!role->names_container || tree_is(container, "name", role->container))
            text_join(&names, ",", "%s", text_or(tree_text(container, "name"), ""));
    TREE_EACH(container, tree_get(pod, "spec.initContainers"))
        if (!tree_is(container, "restartPolicy", "Always"))
            text_join(&names, ",", "%s", text_or(tree_text(container, "name"), ""));
    tree_set_entry(pod, "metadata.annotations", ANNOTATION_MAIN, names.data);
}

json_t *render_pod(const struct render *render, int role, int index, const struct pod_place *place)
{
    const struct job *job = render->job;
    const json_t *template = job->roles[role].template;
    autofree char *name = job_pod_name(job, role, index);
    autofree char *host = tpu_hostname(job, role, index);
    json_t *pod = render_child(render, CHILD_POD, name,
                               json_pack("{s:o}", "spec", json_deep_copy(tree_get(template, "spec"))));
    struct wiring wiring = {.render = render, .job = job, .role = role, .index = index, .pod = pod};

    keep_from_autoscalers(pod, template);
    copy_user_entries(pod, template, "metadata.labels");
    copy_user_entries(pod, template, "metadata.annotations");
    tree_copy(pod, "metadata.finalizers", template, "metadata.finalizers");
    json_object_update_new(tree_get(pod, "metadata.labels"), render_selector(render, role, index));
    tree_set_entry(pod, "metadata.annotations", ANNOTATION_ROUND, FORMAT("%d", render->round));
    tree_set_entry(pod, "metadata.annotations", ANNOTATION_DEFAULT_CONTAINER, job->roles[role].container);
    tree_set(pod, "spec.restartPolicy", json_string(render_restart_policy(&job->roles[role])));
    tree_set(pod, "spec.hostname", tree_string(host));
    if (job->origin->family->label)
        job->origin->family->label(&wiring);
    if (job->roles[role].exclusive_topology)
        keep_others_out(&wiring);
    wire(&wiring);
    tpu_wire(&wiring);
    if (render->leased_until)
        fence_wire(&wiring);
    json_t *unpacker = render->images.muster
                           ? tree_find(tree_get(pod, "spec.initContainers"), "name", CODE_CONTAINER)
                           : NULL;
    if (unpacker)
        tree_set(unpacker, "image", json_string(render->images.muster));
    join_pod_group(render, pod);
    name_own_containers(&job->roles[role], pod);
    profile_wire(job, role, pod);
    json_object_del(tree_get(pod, "spec.nodeSelector"), LABEL_DEVICE_MODEL);
    if (place)
        tree_set_entry(pod, "metadata.annotations", ANNOTATION_NODE, place->node);
    if (place && place->pin)
        pin(pod, place->node);
    else if (place && place->avoided && place->avoided->count)
        prefer_other_nodes(pod, place->avoided);
    return pod;
}

/* A placeholder keeps the job's own images, so that new nodes pull them while the rest of the gang is on its
 * way. */
json_t *render_placeholder(const struct render *render, int role, const char *name, const char *node)
{
    static const char *const of_pod[] = {"nodeSelector",      "affinity",         "topologySpreadConstraints",
                                         "resourceClaims",    "overhead",         "tolerations",
                                         "priorityClassName", "runtimeClassName", "resources",
                                         "securityContext",   "imagePullSecrets", "hostNetwork"};
    static const char *const of_container[] = {"name",          "image", "imagePullPolicy", "resources",
                                               "restartPolicy", "ports", "securityContext"};
    static const char *const lists[] = {"initContainers", "containers"};
    json_auto_t *real = render_pod(render, role, 0, NULL);
    const json_t *original = tree_get(real, "spec");
    /* A placeholder has the real pod's labels, and must never be ready for a Service that selects those. */
    json_t *spec =
        json_pack("{s:s,s:i,s:b,s:[{s:s}]}", "restartPolicy", "Always", "terminationGracePeriodSeconds", 0,
                  "automountServiceAccountToken", 0, "readinessGates", "conditionType", "muster.dev/never");

    for (size_t i = 0; i < ARRAY_LEN(of_pod); i++)
        tree_copy(spec, of_pod[i], original, of_pod[i]);
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        TREE_EACH(container, tree_get(original, lists[i])) {
            json_t *idle = json_pack("{s:[s,s]}", "command", "sleep", "86400");

            for (size_t j = 0; j < ARRAY_LEN(of_container); j++)
                tree_copy(idle, of_container[j], container, of_container[j]);
            json_array_append_new(tree_array(spec, lists[i]), idle);
        }
    /* Scheduling reads these, and with no mount none is attached. */
    TREE_EACH(volume, tree_get(original, "volumes"))
        if (tree_get(volume, "persistentVolumeClaim") || tree_get(volume, "ephemeral"))
            json_array_append(tree_array(spec, "volumes"), volume);
    json_t *pod = render_child(render, CHILD_POD, name, json_pack("{s:o}", "spec", spec));
    json_object_update(tree_get(pod, "metadata.labels"), tree_get(real, "metadata.labels"));
    json_object_del(tree_get(pod, "metadata.labels"), LABEL_INDEX);
    json_object_del(tree_get(pod, "metadata.labels"), "scheduling.x-k8s.io/pod-group");
    tree_set_entry(pod, "metadata.labels", LABEL_PLACEHOLDER, "true");
    tree_set_entry(pod, "metadata.annotations", ANNOTATION_ROUND, FORMAT("%d", render->round));
    keep_from_autoscalers(pod, real);
    if (node)
        pin(pod, node);
    return pod;
}

static json_t *render_autoscaler(const struct render *render)
{
    const struct role *role = &render->job->roles[render->job->scale_role];
    const struct owner *owner = &render->owner;

    return render_child(render, CHILD_AUTOSCALER, render->job->name,
                        json_pack("{s:{s:{s:s,s:s,s:s},s:i,s:i,s:O}}", "spec", "scaleTargetRef", "apiVersion",
                                  owner->api_version, "kind", owner->kind, "name", owner->name, "minReplicas",
                                  max_int(role->min_replicas, 1), "maxReplicas", role->max_replicas,
                                  "metrics", render->job->metrics));
}

/* Volcano's plugins read a job's settings, such as sla-waiting-time, from its PodGroup. */
static void complete_volcano_group(const struct render *render, json_t *group)
{
    const struct job *job = render->job;

    render_inherit(group, tree_get(job->object, "metadata.labels"), "metadata.labels");
    render_inherit(group, tree_get(job->object, "metadata.annotations"), "metadata.annotations");
    /* Only the pods of Volcano's own kind say which task they are of. */
    for (int i = 0; i < job->role_count && job->origin->family->labels_tasks; i++)
        json_object_set_new(
            tree_object(group, "spec.minTaskMember"), job->roles[i].title,
            json_integer(job->roles[i].after_count ? 0 : role_gang_size(&job->roles[i], render->sizes[i])));
}

static json_t *render_pod_group(const struct render *render)
{
    const struct job *job = render->job;
    const json_t *scheduling = tree_get(job->object, "spec.scheduling");
    resources_auto total = {0};
    int members = 0;

    for (int i = 0; i < job->role_count; i++) {
        int count = role_gang_size(&job->roles[i], render->sizes[i]);
        demand_auto demand = {0};
        resources_auto requests = {0};

        demand_read(&demand, tree_get(job->roles[i].template, "spec"));
        demand_total(&demand, (struct demand_defaults){0}, &requests, NULL);
        resources_add(&total, &requests, count);
        /* A pod that waits for the others is made only once they run, so they must not wait for it. */
        members += job->roles[i].after_count ? 0 : count;
    }
    json_t *spec =
        json_pack("{s:i,s:o}", "minMember", max_int(members, 1), "minResources", resources_to_json(&total));
    tree_copy(spec, "minResources", scheduling, "minResources");
    if (render->scheduler == GANG_VOLCANO) {
        tree_set(spec, "queue", json_string(text_or(tree_text(scheduling, "queue"), "default")));
        tree_copy(spec, "priorityClassName", scheduling, "priorityClassName");
    } else {
        tree_copy(spec, "scheduleTimeoutSeconds", scheduling, "timeoutSeconds");
    }
    json_t *group = render_child(
        render, render->scheduler == GANG_VOLCANO ? CHILD_VOLCANO_GROUP : CHILD_COSCHEDULING_GROUP, job->name,
        json_pack("{s:o}", "spec", spec));
    if (render->scheduler == GANG_VOLCANO)
        complete_volcano_group(render, group);
    return group;
}

static bool needs_slice_service(const struct job *job)
{
    JOB_EACH_ENTRY(role, job) {
        if (!tpu_needs_names(&job->roles[role]) || tree_get(job->roles[role].template, "spec.subdomain"))
            continue;
        json_auto_t *added = render_additions(job, role);

        if (!tree_get(added, "spec.subdomain"))
            return true;
    }
    return false;
}

json_t *render_children(const struct render *render)
{
    json_t *children = json_array();

    if (render->job->framework->add_children)
        render->job->framework->add_children(render, children);
    if (needs_slice_service(render->job))
        json_array_append_new(
            children, wiring_headless_service(render, FORMAT("%s" TPU_SERVICE_SUFFIX, render->job->name), -1,
                                              -1, true));
    if (render->job->metrics)
        json_array_append_new(children, render_autoscaler(render));
    if (render->scheduler != GANG_OWN)
        json_array_append_new(children, render_pod_group(render));
    return children;
}
