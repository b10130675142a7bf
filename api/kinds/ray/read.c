#include "api/check/check.h"
#include "api/kinds/ray/ray.h"
#include "api/kube/resources.h"
#include "base/embed.h"
#include "base/json/document.h"

#include <signal.h>

EMBED(submit_script, "api/kinds/ray/submit-to-ray.sh");

#define CLUSTER "spec.rayClusterSpec"
#define NEEDS_KUBERAY "needs KubeRay itself; "

/* A worker's container is started again in place, as KubeRay has it, but not without end. */
enum { CONTAINER_RESTARTS = 20 };

static json_t *ray_container(const json_t *template)
{
    return json_array_get(tree_get(template, "spec.containers"), 0);
}

static json_t *in_whole_units(const json_t *quantity)
{
    int64_t amount = 0;

    quantity_parse(json_string_value(quantity), &amount);
    return tree_format("%lld", (long long)quantity_ceiling(amount));
}

static double as_number(const json_t *quantity)
{
    int64_t amount = 0;

    quantity_parse(json_string_value(quantity), &amount);
    return (double)amount / (double)QUANTITY_ONE;
}

/* Takes the reference to `custom`, Ray's own resources by name. The flag is read by a shell. */
static json_t *as_flag(json_t *custom)
{
    autofree char *text = json_object_size(custom) ? tree_dump(custom) : NULL;

    json_decref(custom);
    return text && !strchr(text, '\'') ? tree_format("'%s'", text) : NULL;
}

/* Returns the flag that stands for a resource, or NULL if Ray has none of its own for it. */
static const char *flag_of(const char *resource)
{
    autofree char *name = text_lower(resource);

    return text_equal(name, "cpu")                                          ? "num-cpus"
           : text_equal(name, "memory")                                     ? "memory"
           : text_ends(name, "gpu") || text_starts(name, "nvidia.com/mig-") ? "num-gpus"
                                                                            : NULL;
}

/* Ray would count the node's processors and memory, and not the pod's. */
static json_t *flags_of_container(const json_t *container)
{
    json_t *flags = json_object();

    if (tree_get(container, "resources.requests.cpu"))
        tree_set(flags, "num-cpus", in_whole_units(tree_get(container, "resources.requests.cpu")));
    TREE_EACH_FIELD(limit, tree_get(container, "resources.limits"))
        if (flag_of(limit.key) && as_number(limit.value) > 0)
            tree_set(flags, flag_of(limit.key), in_whole_units(limit.value));
    return flags;
}

/* The container's accelerator joins the group's own resources, unless those name one. A flag that is no JSON
 * within quotes is left as it is, as KubeRay leaves it. */
static void add_accelerator(json_t *flags, const json_t *container)
{
    static const char *const accelerators[][2] = {{"aws.amazon.com/neuroncore", "neuron_cores"},
                                                  {"google.com/tpu", "TPU"}};
    const char *written = text_or(tree_text(flags, "resources"), "{}");
    json_auto_t *custom = json_loads(written + strspn(written, "'\"` "), JSON_DISABLE_EOF_CHECK, NULL);

    for (size_t i = 0; i < ARRAY_LEN(accelerators); i++)
        if (!json_is_object(custom) || json_object_get(custom, accelerators[i][1]))
            return;
    for (size_t i = 0; i < ARRAY_LEN(accelerators); i++) {
        double count =
            as_number(json_object_get(tree_get(container, "resources.limits"), accelerators[i][0]));

        if (count > 0) {
            tree_set(custom, accelerators[i][1], json_real(count));
            tree_set(flags, "resources", as_flag(json_incref(custom)));
        }
    }
}

/* The flags of `ray start`: the group's `resources` and `labels`, over its rayStartParams, over its
 * container's. */
static json_t *read_flags(struct reader *reader, const json_t *group, const char *path)
{
    const json_t *container = ray_container(tree_get(group, "template"));
    json_t *flags = flags_of_container(container), *custom = json_object();
    text_auto labels = {0};

    json_object_update(flags, tree_get(group, "rayStartParams"));
    TREE_EACH_FIELD(each, tree_get(group, "resources"))
        if (strchr(each.key, '\''))
            findings_error(reader->findings, FORMAT("%s.resources", path),
                           "a resource's name cannot have a quote; rename it");
        else if (flag_of(each.key))
            tree_set(flags, flag_of(each.key), in_whole_units(each.value));
        else
            json_object_set_new(custom, each.key, json_real(as_number(each.value)));
    tree_set(flags, "resources", as_flag(custom));
    add_accelerator(flags, container);
    check_labels(tree_get(group, "labels"), FORMAT("%s.labels", path), true, reader->findings);
    TREE_EACH_FIELD(label, tree_get(group, "labels"))
        text_join(&labels, ",", "%s=%s", label.key, json_string_value(label.value));
    tree_set(flags, "labels", tree_string(labels.data));
    return flags;
}

static json_t *add_group(struct reader *reader, const char *name, json_t *group, const char *path,
                         const char *restart_policy)
{
    json_t *template = tree_get(group, "template");

    reader_alias(reader, FORMAT("spec.roles[%zu].name", json_array_size(tree_get(reader->to, "roles"))),
                 FORMAT("%s.groupName", path));
    json_object_set_new(tree_object(reader->to, "options.startParams"), name,
                        read_flags(reader, group, path));
    if (tree_get(template, "spec") && !tree_get(template, "spec.restartPolicy"))
        tree_set(template, "spec.restartPolicy", json_string(restart_policy));
    if (template && json_object_size(tree_get(group, "labels")))
        json_object_update(tree_object(template, "metadata.labels"), tree_get(group, "labels"));
    return reader_add_role(reader, name, path, template);
}

static void read_head_service(struct reader *reader, const json_t *cluster)
{
    const json_t *head = tree_get(cluster, "headGroupSpec");
    const char *const wanted = "has no effect: the head's Service stays inside its cluster; reach the "
                               "dashboard with `muster port-forward`";

    tree_copy(reader->to, "options.headService.metadata", head, "headService.metadata");
    tree_copy(reader->to, "options.headService.ports", head, "headService.spec.ports");
    if (json_object_size(tree_get(cluster, "headServiceAnnotations")))
        json_object_update(tree_object(reader->to, "options.headService.metadata.annotations"),
                           tree_get(cluster, "headServiceAnnotations"));
    reader_alias(reader, "spec.options.headService", CLUSTER ".headGroupSpec.headService");
    TREE_EACH_FIELD(field, tree_get(head, "headService.spec"))
        if (!text_equal(field.key, "ports") && !text_equal(json_string_value(field.value), "ClusterIP") &&
            !text_equal(json_string_value(field.value), "None"))
            findings_warn(reader->findings, FORMAT(CLUSTER ".headGroupSpec.headService.spec.%s", field.key),
                          "%s", wanted);
    if (!text_equal(text_or(tree_text(head, "serviceType"), "ClusterIP"), "ClusterIP"))
        findings_warn(reader->findings, CLUSTER ".headGroupSpec.serviceType", "%s", wanted);
    if (tree_true(head, "enableIngress"))
        findings_warn(reader->findings, CLUSTER ".headGroupSpec.enableIngress", "%s", wanted);
}

/* Within its bounds, as KubeRay takes it. */
static int64_t replicas_of(const json_t *group)
{
    return tree_true(group, "suspend")
               ? 0
               : min64(max64(tree_int(group, "replicas", 0), tree_int(group, "minReplicas", 0)),
                       tree_int(group, "maxReplicas", INT32_MAX));
}

/* A replica of several hosts is a group of the role. `fixed` says that some role has more than one such. */
static void read_workers(struct reader *reader, json_t *group, const char *path, bool fixed, json_t *awaited)
{
    const char *name = text_or(tree_text(group, "groupName"), "");
    int64_t replicas = replicas_of(group), hosts = tree_int(group, "numOfHosts", 1),
            least = min64(tree_int(group, "minReplicas", replicas), replicas);

    if (tree_int(group, "minReplicas", 0) > tree_int(group, "maxReplicas", INT32_MAX))
        findings_error(reader->findings, FORMAT("%s.minReplicas", path), "is above maxReplicas; lower it");
    if (hosts > 1 && !replicas)
        return;
    json_t *role = add_group(reader, name, group, path, "Always");
    tree_set(role, "replicas", json_integer(hosts > 1 ? hosts : replicas));
    if (hosts > 1) {
        tree_set(role, "groups", json_integer(replicas));
        reader_add_rule(reader, name, "PodEvicted", "RestartRole");
    } else if (!fixed) {
        tree_set(role, "minReplicas", json_integer(least));
        tree_set(role, "minAvailable", json_integer(least));
        if (tree_int(group, "maxReplicas", INT32_MAX) <= JOB_MOST_PODS)
            tree_copy(role, "maxReplicas", group, "maxReplicas");
    }
    tree_set(reader_add_rule(reader, name, "PodFailed", hosts > 1 ? "RestartRole" : "RestartPod"),
             "uncounted", json_true());
    if (tree_int(role, "minAvailable", replicas))
        json_array_append_new(awaited, json_string(name));
}

static void add_flag(json_t *args, const char *flag, const char *value)
{
    if (value && *value)
        json_array_append_new(args, tree_format("--%s=%s", flag, value));
}

static void add_mapping(struct reader *reader, json_t *args, const char *flag, const char *field)
{
    const char *written = text_or(tree_text(reader->from, field), "");
    struct error error;
    json_auto_t *mapping = document_parse_one(written, strlen(written), &error);
    autofree char *text = json_object_size(mapping) ? tree_dump(mapping) : NULL;

    if (!mapping)
        findings_error(reader->findings, FORMAT("spec.%s", field), "must hold a mapping in YAML or JSON: %s",
                       error.text);
    add_flag(args, flag, text);
}

static void give_script(json_t *container, json_t *args)
{
    tree_set(container, "command",
             json_pack("[s,s,s,s]", "/bin/bash", "-c", submit_script, RAY_SUBMITTER_CONTAINER));
    tree_set(container, "args", args);
}

static void give_command(struct reader *reader, json_t *container)
{
    static const char *const counts[][2] = {{"entrypoint-num-cpus", "entrypointNumCpus"},
                                            {"entrypoint-num-gpus", "entrypointNumGpus"}};
    autofree char *entrypoint = xstrdup(text_or(tree_text(reader->from, "entrypoint"), ""));
    autofree char *metadata = json_object_size(tree_get(reader->from, "metadata"))
                                  ? tree_dump(tree_get(reader->from, "metadata"))
                                  : NULL;

    text_trim_end(entrypoint);
    if (!*entrypoint && !tree_is(reader->from, "submissionMode", "InteractiveMode"))
        findings_missing(reader->findings, "spec.entrypoint", "; add the command that the job runs");
    json_t *args = json_pack("[s]", entrypoint + strspn(entrypoint, " \t\r\n"));
    add_mapping(reader, args, "runtime-env-json", "runtimeEnvYAML");
    add_mapping(reader, args, "entrypoint-resources", "entrypointResources");
    add_flag(args, "metadata-json", metadata);
    for (size_t i = 0; i < ARRAY_LEN(counts); i++)
        if (as_number(tree_get(reader->from, counts[i][1])) > 0)
            add_flag(args, counts[i][0], FORMAT("%g", as_number(tree_get(reader->from, counts[i][1]))));
    give_script(container, args);
}

static json_t *default_submitter(const json_t *head)
{
    const json_t *ray = ray_container(tree_get(head, "template"));

    return json_pack("{s:s,s:s,s:O*,s:O*,s:{s:{s:s,s:s},s:{s:s,s:s}}}", "name", RAY_SUBMITTER_CONTAINER,
                     "image", text_or(tree_text(ray, "image"), "none"), "imagePullPolicy",
                     tree_get(ray, "imagePullPolicy"), "securityContext", tree_get(ray, "securityContext"),
                     "resources", "requests", "cpu", "500m", "memory", "200Mi", "limits", "cpu", "1",
                     "memory", "1Gi");
}

/* The Ray job runs on when the pod that follows it is killed, so a new pod takes over. */
static void replace_when_killed(struct reader *reader, const char *role)
{
    static const int codes[] = {128 + SIGKILL, 128 + SIGTERM};

    ARRAY_EACH(code, codes, ARRAY_LEN(codes))
        json_object_update_new(reader_add_rule(reader, role, "PodFailed", "RestartPod"),
                               json_pack("{s:i,s:b}", "exitCode", *code, "uncounted", true));
}

/* A command of the user's may exit with 0 whatever became of the Ray job. So a pod with the head's image asks
 * Ray afterwards, from wherever the submitter was allowed to run. */
static json_t *add_verdict(struct reader *reader, const json_t *head, const json_t *submitter)
{
    static const char *const inherited[] = {"metadata",
                                            "spec.nodeSelector",
                                            "spec.affinity",
                                            "spec.tolerations",
                                            "spec.priorityClassName",
                                            "spec.schedulerName",
                                            "spec.securityContext",
                                            "spec.serviceAccountName"};
    static const char *const of_container[] = {"env", "envFrom", "volumeMounts"};
    json_t *container = default_submitter(head);
    json_auto_t *template = json_pack("{s:{s:[o],s:O*}}", "spec", "containers", container, "imagePullSecrets",
                                      tree_get(head, "template.spec.imagePullSecrets"));

    for (size_t i = 0; i < ARRAY_LEN(inherited); i++)
        tree_set(template, inherited[i], json_deep_copy(tree_get(submitter, inherited[i])));
    /* With the same image, these may be how the submitter finds Ray's program or is let in. */
    if (tree_is(ray_container(submitter), "image", tree_text(container, "image"))) {
        tree_set(template, "spec.volumes", json_deep_copy(tree_get(submitter, "spec.volumes")));
        for (size_t i = 0; i < ARRAY_LEN(of_container); i++)
            tree_set(container, of_container[i],
                     json_deep_copy(tree_get(ray_container(submitter), of_container[i])));
    }
    give_script(container, NULL);
    reader_alias(reader, FORMAT("spec.roles[%zu].template", json_array_size(tree_get(reader->to, "roles"))),
                 "spec.submitterPodTemplate");
    json_t *role = reader_add_role(reader, RAY_VERDICT, "spec.submitterPodTemplate", template);
    tree_set(role, "dependsOn.completed", json_pack("[s]", RAY_SUBMITTER));
    tree_set(role, "container", json_string(RAY_SUBMITTER_CONTAINER));
    tree_set(role, "restartPolicy", json_string("Never"));
    tree_set(reader->to, "leadRole", json_string(RAY_SUBMITTER));
    replace_when_killed(reader, RAY_VERDICT);
    return role;
}

/* A job that an earlier release placed has no such role, and an edit cannot add one. */
static bool may_have_verdict(const struct manifest_options *options)
{
    return !options->keeps_roles || tree_find(tree_get(options->previous, "spec.roles"), "name", RAY_VERDICT);
}

/* Returns the role whose pod decides. Takes the reference to `awaited`. */
static json_t *add_submitter(struct reader *reader, json_t *head, json_t *awaited)
{
    json_auto_t *roles = awaited;
    json_auto_t *template = json_incref(tree_get(reader->from, "submitterPodTemplate"));
    json_t *role = head, *container;

    if (tree_is(reader->from, "submissionMode", "SidecarMode") ||
        tree_is(reader->from, "submissionMode", "HTTPMode")) {
        if (template)
            findings_error(reader->findings, "spec.submitterPodTemplate",
                           "is only for the submissionMode K8sJobMode; remove one of them");
        if (!ray_container(tree_get(head, "template")))
            return head;
        json_array_append_new(tree_get(head, "template.spec.containers"),
                              container = default_submitter(head));
    } else {
        if (!template)
            template = json_pack("{s:{s:[o],s:O*}}", "spec", "containers", default_submitter(head),
                                 "imagePullSecrets", tree_get(head, "template.spec.imagePullSecrets"));
        reader_alias(reader,
                     FORMAT("spec.roles[%zu].template", json_array_size(tree_get(reader->to, "roles"))),
                     "spec.submitterPodTemplate");
        role = reader_add_role(reader, RAY_SUBMITTER, "spec.submitterPodTemplate", template);
        tree_set(role, "dependsOn.roles", json_incref(roles));
        replace_when_killed(reader, RAY_SUBMITTER);
        container = ray_container(template);
    }
    bool has_command = json_array_size(tree_get(container, "command")) > 0;
    if (container && !has_command)
        give_command(reader, container);
    tree_copy(role, "container", container, "name");
    tree_set(role, "restartPolicy", json_string("Never"));
    json_object_del(tree_get(role, "template.spec"), "restartPolicy");
    return has_command && may_have_verdict(reader->options) ? add_verdict(reader, head, template) : role;
}

static void read_ending(struct reader *reader)
{
    int64_t ttl = tree_int(reader->from, "ttlSecondsAfterFinished", 0);
    bool shuts_down = tree_true(reader->from, "shutdownAfterJobFinishes");

    tree_set(reader->to, "cleanPodPolicy", json_string(shuts_down && !ttl ? "Running" : "None"));
    tree_set(reader->to, "cleanAfterSeconds", ttl ? json_integer(ttl) : NULL);
    if (ttl && !shuts_down)
        findings_error(reader->findings, "spec.ttlSecondsAfterFinished",
                       "delays a shutdown; set shutdownAfterJobFinishes: true, or remove it");
    else if (!shuts_down)
        findings_warn(reader->findings, "spec.shutdownAfterJobFinishes",
                      "is not set, so the cluster runs on after the job, charged to its queue, until the job "
                      "is cancelled or deleted");
}

static void refuse_what_needs_kuberay(struct reader *reader)
{
    if (json_object_size(tree_get(reader->from, "clusterSelector")))
        findings_error(reader->findings, "spec.clusterSelector",
                       "a RayCluster that exists already " NEEDS_KUBERAY
                       "give the job a rayClusterSpec instead");
    else if (!tree_get(reader->from, "rayClusterSpec"))
        findings_missing(reader->findings, CLUSTER, "; add it");
    if (tree_is(reader->from, "submissionMode", "InteractiveMode"))
        findings_error(reader->findings, "spec.submissionMode",
                       "InteractiveMode " NEEDS_KUBERAY "remove it, and give the job an entrypoint");
}

/* A cluster keeps the size that it starts with, so a job would wait for ever for a group that starts empty.
 */
static void read_autoscaling(struct reader *reader, const json_t *cluster)
{
    if (!tree_true(cluster, "enableInTreeAutoscaling"))
        return;
    TREE_EACH(group, tree_get(cluster, "workerGroupSpecs"))
        if (!replicas_of(group) && !tree_true(group, "suspend") && tree_int(group, "maxReplicas", 1))
            findings_error(reader->findings, CLUSTER ".enableInTreeAutoscaling",
                           "Ray's autoscaler " NEEDS_KUBERAY
                           "remove it, or give the group \"%.80s\" the replicas that the job needs",
                           text_or(tree_text(group, "groupName"), ""));
    findings_warn(reader->findings, CLUSTER ".enableInTreeAutoscaling",
                  "has no effect: each group keeps its replicas; set those to what the job needs, or resize "
                  "with `muster scale`");
}

void ray_read(struct reader *reader)
{
    json_t *cluster = tree_get(reader->from, "rayClusterSpec"),
           *groups = tree_get(cluster, "workerGroupSpecs");
    bool fixed = false;

    refuse_what_needs_kuberay(reader);
    read_autoscaling(reader, cluster);
    reader_alias(reader, "spec.roles",
                 cluster || !tree_get(reader->from, "clusterSelector") ? CLUSTER ".headGroupSpec"
                                                                       : "spec.clusterSelector");
    if (!tree_get(cluster, "headGroupSpec"))
        return;
    /* A head that was started again has lost the job, so it is the whole that starts over. */
    json_t *head = add_group(reader, RAY_HEAD, tree_get(cluster, "headGroupSpec"), CLUSTER ".headGroupSpec",
                             "Never"),
           *awaited = json_pack("[s]", RAY_HEAD);
    read_head_service(reader, cluster);
    TREE_EACH(group, groups)
        fixed |= tree_int(group, "numOfHosts", 1) > 1 && replicas_of(group) > 1;
    TREE_EACH(group, groups)
        read_workers(reader, group, FORMAT(CLUSTER ".workerGroupSpecs[%zu]", TREE_INDEX(group)), fixed,
                     awaited);
    tree_copy(reader->to, "successPolicy.role", add_submitter(reader, head, awaited), "name");
    reader_add_rule(reader, RAY_HEAD, "PodEvicted", "RestartJob");
    if (tree_int(reader->from, "backoffLimit", 0))
        reader_add_rule(reader, NULL, "PodFailed", "RestartJob");
    tree_set(reader->to, "backoffLimit", json_integer(tree_int(reader->from, "backoffLimit", 0)));
    tree_set(reader->to, "containerRestartLimit", json_integer(CONTAINER_RESTARTS));
    tree_set(reader->to, "restartScope", json_string("Pod"));
    if (*text_or(tree_text(reader->from, "jobId"), ""))
        reader_copy(reader, "options.jobId", "jobId");
    reader_copy(reader, "activeDeadlineSeconds", "activeDeadlineSeconds");
    reader_copy(reader, "suspend", "suspend");
    reader_check_managed_by(reader, "managedBy");
    read_ending(reader);
}

json_t *ray_find_size(json_t *spec, const struct job *job, int role)
{
    json_t *group =
        tree_find(tree_get(spec, "rayClusterSpec.workerGroupSpecs"), "groupName", job->roles[role].title);

    return job->roles[role].resizable && tree_int(group, "replicas", replicas_of(group)) == replicas_of(group)
               ? group
               : NULL;
}
