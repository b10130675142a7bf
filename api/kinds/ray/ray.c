/* RayJob: how its pods start Ray and find the head, its Services, and its status. */
#include "api/kinds/ray/ray.h"

#include "api/check/check.h"
#include "api/kube/names.h"
#include "api/render/tpu.h"
#include "base/clock.h"
#include "base/embed.h"

EMBED(wait_script, "api/kinds/ray/wait-for-ray.sh");

#define PREFIX "ray.io/"

static const json_t *flags_of(const struct job *job, const char *role)
{
    return json_object_get(tree_get(job->options, "startParams"), role);
}

static int port_of(const struct job *job, const char *flag, int fallback)
{
    int64_t port = fallback;

    text_to_int(tree_text(flags_of(job, RAY_HEAD), flag), &port);
    return port > 0 && port <= UINT16_MAX ? (int)port : fallback;
}

static int gcs_port(const struct job *job)
{
    return port_of(job, "port", 6379);
}

static int dashboard_port(const struct job *job)
{
    return port_of(job, "dashboard-port", 8265);
}

static char *head_service(const struct job *job)
{
    const char *own = text_or(tree_text(job->options, "headService.metadata.name"), "");

    return *own ? xstrdup(own) : xasprintf("%s-head-svc", job->name);
}

static char *head_address(const struct job *job)
{
    autofree char *service = head_service(job);

    return xasprintf("%s.%s.svc.cluster.local", service, job->namespace);
}

static const char *submission_id(const struct job *job)
{
    return text_or(tree_text(job->options, "jobId"), job->name);
}

static bool is_head(const struct role *role)
{
    return text_equal(role->title, RAY_HEAD);
}

static bool serves(const struct job *job, int role)
{
    return flags_of(job, job->roles[role].title) != NULL;
}

static const char *group_name(const struct role *role)
{
    return is_head(role) ? "headgroup" : role->title;
}

static void label(const struct wiring *wiring)
{
    const struct job *job = wiring->job;
    const struct role *role = &job->roles[wiring->role];
    const char *type = is_head(role) ? "head" : "worker";
    json_t *labels = tree_get(wiring->pod, "metadata.labels");

    json_object_update_new(labels, json_pack("{s:s,s:s}", PREFIX "originated-from-cr-name", job->name,
                                             PREFIX "originated-from-crd", "RayJob"));
    if (!flags_of(job, role->title))
        return;
    json_object_update_new(labels,
                           json_pack("{s:s,s:s,s:s,s:s,s:s++}", PREFIX "is-ray-node", "yes", PREFIX "cluster",
                                     job->name, PREFIX "node-type", type, PREFIX "group", group_name(role),
                                     PREFIX "identifier", job->name, "-", type));
    /* GKE's webhook for TPUs looks for this one. */
    json_object_update_missing_new(labels, json_pack("{s:s}", "app.kubernetes.io/name", "kuberay"));
    if (role->groups)
        json_object_update_new(labels,
                               json_pack("{s:s,s:s,s:s}", PREFIX "worker-group-replica-name", role->name,
                                         PREFIX "worker-group-replica-index", FORMAT("%d", role->group),
                                         PREFIX "replica-host-index", FORMAT("%d", wiring->index)));
}

/* GKE's webhook for Ray gives the hosts of a TPU slice these names whatever they had, so they are the same
 * with it and without. */
static char *hostname(const struct job *job, int role, int index)
{
    const struct role *own = &job->roles[role];
    int hosts = tpu_needs_names(own) ? tpu_slice_hosts(tree_get(own->template, "spec")) : 0;
    autofree char *group = text_lower(group_name(own));

    return hosts ? xasprintf("%s-%d-%d", group, own->group + index / hosts, index % hosts) : NULL;
}

/* Ray knows the nodes of one slice by TPU_NAME, which is what their host names have in common. */
static void name_slice(const struct wiring *wiring, json_t *container)
{
    autofree char *host = hostname(wiring->job, wiring->role, wiring->index);

    if (!host)
        return;
    tree_set(wiring->pod, "spec.subdomain", tree_format("%s-headless", wiring->job->name));
    wiring_offer(container, "TPU_NAME", FORMAT("%.*s", (int)(strrchr(host, '-') - host), host));
}

/* Gives a container the volume that holds a file of the head's, unless it has something at that place. */
static void share_file(const struct wiring *wiring, json_t *container, const json_t *head, const char *path)
{
    TREE_EACH(mount, tree_get(json_array_get(tree_get(head, "containers"), 0), "volumeMounts")) {
        const char *name = tree_text(mount, "name"), *folder = tree_text(mount, "mountPath");
        json_t *volume = tree_find(tree_get(head, "volumes"), "name", name);

        if (!volume || !folder || !text_starts(path, folder) ||
            tree_find(tree_get(container, "volumeMounts"), "mountPath", folder))
            continue;
        json_array_append(tree_array(container, "volumeMounts"), mount);
        if (!tree_find(tree_get(wiring->pod, "spec.volumes"), "name", name))
            json_array_append(tree_array(wiring->pod, "spec.volumes"), volume);
    }
}

/* A head that asks for a token lets in no worker and no submitter without it. */
static void share_token(const struct wiring *wiring, json_t *container)
{
    const json_t *head =
        tree_get(wiring->job->roles[max_int(job_entry_role(wiring->job, RAY_HEAD), 0)].template, "spec");
    const json_t *ray = json_array_get(tree_get(head, "containers"), 0);
    json_t *env = tree_get(ray, "env");

    if (!container || wiring->only_replaces || !tree_find(env, "name", "RAY_AUTH_MODE") ||
        tree_find(tree_get(container, "env"), "name", "RAY_AUTH_MODE"))
        return;
    TREE_EACH(variable, env)
        if (text_starts(tree_text(variable, "name"), "RAY_AUTH_") &&
            !tree_find(tree_get(container, "env"), "name", tree_text(variable, "name")))
            json_array_append(tree_array(container, "env"), variable);
    if (tree_find(env, "name", "RAY_AUTH_TOKEN_PATH"))
        share_file(wiring, container, head,
                   tree_text(tree_find(env, "name", "RAY_AUTH_TOKEN_PATH"), "value"));
    else if (!tree_find(env, "name", "RAY_AUTH_TOKEN"))
        TREE_EACH(source, tree_get(ray, "envFrom"))
            json_array_insert(tree_array(container, "envFrom"), TREE_INDEX(source), source);
}

static char *start_command(const struct job *job, const struct role *role, const char *address)
{
    static const char *const take_a_word[] = {"log-color", "include-dashboard", "include-log-monitor"};
    json_auto_t *flags = json_pack("{s:s*,s:s*,s:s,s:s}", "address", is_head(role) ? NULL : address,
                                   "dashboard-host", is_head(role) ? "0.0.0.0" : NULL, "metrics-export-port",
                                   "8080", "dashboard-agent-listen-port", "52365");
    struct text command = {0};

    json_object_update(flags, (json_t *)flags_of(job, role->title));
    tree_set(flags, "block", json_string("true"));
    text_printf(&command, "ray start%s", is_head(role) ? " --head" : "");
    TREE_EACH_FIELD(flag, flags) {
        const char *value = text_or(json_string_value(flag.value), "");
        bool on = strcasecmp(value, "true") == 0;

        if (!(on || strcasecmp(value, "false") == 0) ||
            text_index(flag.key, take_a_word, ARRAY_LEN(take_a_word)) >= 0)
            text_printf(&command, " --%s=%s", flag.key, value);
        else if (on)
            text_printf(&command, " --%s", flag.key);
    }
    return text_take(&command);
}

/* A command of the user's runs before Ray does, unless it starts Ray itself. */
static void start_ray(const struct wiring *wiring, json_t *container, const char *start)
{
    const char *overwrites =
        text_or(tree_entry(wiring->pod, "metadata.annotations", PREFIX "overwrite-container-cmd"),
                job_annotation(wiring->job, PREFIX "overwrite-container-cmd"));
    text_auto own = {0};

    wiring_add_command_line(container, &own);
    if (strcasecmp(text_or(overwrites, ""), "true") == 0 || strstr(text_get(&own), "ray start"))
        return;
    tree_set(container, "command", json_pack("[s,s,s]", "/bin/bash", "-c", "--"));
    tree_set(container, "args",
             json_pack("[o]", tree_format("%s%sulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; %s",
                                          text_get(&own), own.length ? " && " : "", start)));
}

/* Ray's object store lives there, and a container has only 64 MiB of it by itself. */
static void share_memory(const struct wiring *wiring, json_t *container)
{
    if (tree_find(tree_get(container, "volumeMounts"), "mountPath", "/dev/shm") ||
        tree_get(flags_of(wiring->job, wiring->job->roles[wiring->role].title), "plasma-directory"))
        return;
    json_array_append_new(tree_array(wiring->pod, "spec.volumes"),
                          json_pack("{s:s,s:{s:s,s:O*}}", "name", "shared-mem", "emptyDir", "medium",
                                    "Memory", "sizeLimit", tree_get(container, "resources.limits.memory")));
    json_array_append_new(tree_array(container, "volumeMounts"),
                          json_pack("{s:s,s:s}", "name", "shared-mem", "mountPath", "/dev/shm"));
}

static void wait_for_head(const struct wiring *wiring, const json_t *container, const char *address)
{
    static const char *const inherited[] = {"imagePullPolicy", "env", "envFrom", "volumeMounts"};
    json_t *helper =
        wiring_helper(wiring, "wait-gcs-ready", text_or(tree_text(container, "image"), ""), wait_script);

    tree_set(helper, "args", json_pack("[s]", address));
    for (size_t i = 0; i < ARRAY_LEN(inherited); i++)
        tree_set(helper, inherited[i], json_copy(tree_get(container, inherited[i])));
}

/* A submitter with a command of its own does not wait for the dashboard, which comes up after the rest. */
static int head_port(const struct job *job)
{
    return job_entry_role(job, RAY_VERDICT) >= 0 ? dashboard_port(job) : gcs_port(job);
}

static void wire_node(const struct wiring *wiring, json_t *container)
{
    const struct job *job = wiring->job;
    const struct role *role = &job->roles[wiring->role];
    autofree char *service = head_service(job);
    autofree char *head = is_head(role) ? xstrdup("127.0.0.1") : head_address(job);
    autofree char *address = xasprintf("%s:%d", head, gcs_port(job));
    autofree char *start = start_command(job, role, address);
    autofree char *pod = job_pod_name(job, wiring->role, wiring->index);
    const char *const variables[][2] = {{"RAY_CLUSTER_NAME", job->name},
                                        {"RAY_CLUSTER_NAMESPACE", job->namespace},
                                        {"RAY_CLOUD_INSTANCE_ID", pod},
                                        {"RAY_NODE_TYPE_NAME", group_name(role)},
                                        {"KUBERAY_GEN_RAY_START_CMD", start},
                                        {"RAY_PORT", FORMAT("%d", gcs_port(job))},
                                        {"RAY_ADDRESS", address},
                                        {"RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE", "1"}};

    for (size_t i = 0; i < ARRAY_LEN(variables); i++)
        wiring_offer(container, variables[i][0], variables[i][1]);
    TREE_EACH(earlier, tree_get(wiring->pod, "spec.initContainers")) {
        autofree char *name = head_address(job);

        wiring_offer(earlier, "FQ_RAY_IP", name);
        wiring_offer(earlier, "RAY_IP", service);
    }
    name_slice(wiring, container);
    share_token(wiring, container);
    start_ray(wiring, container, start);
    share_memory(wiring, container);
    wiring_port(container, "metrics", 8080);
    if (!is_head(role)) {
        wiring_offer(container, "FQ_RAY_IP", head);
        wiring_offer(container, "RAY_IP", service);
        wait_for_head(wiring, container, address);
    }
    /* The submitter waits for the nodes to be ready, and a node's agent listens once it has joined. */
    if (!tree_get(container, "readinessProbe") &&
        !tree_get(flags_of(job, role->title), "dashboard-agent-listen-port"))
        tree_set(container, "readinessProbe",
                 json_pack("{s:{s:i},s:i}", "tcpSocket", "port", is_head(role) ? head_port(job) : 52365,
                           "periodSeconds", 2));
}

static void wire(const struct wiring *wiring)
{
    const struct job *job = wiring->job;
    const struct role *role = &job->roles[wiring->role];
    autofree char *head = is_head(role) ? xstrdup("127.0.0.1") : head_address(job);

    if (flags_of(job, role->title))
        wire_node(wiring, json_array_get(tree_get(wiring->pod, "spec.containers"), 0));
    if (wiring->role != job->success.role && wiring->role != job_lead_role(job))
        return;
    share_token(wiring, wiring_main_container(wiring));
    wiring_env_default(wiring, "PYTHONUNBUFFERED", "1");
    wiring_env(wiring, MAIN_CONTAINER, "RAY_DASHBOARD_ADDRESS", "%s:%d", head, dashboard_port(job));
    wiring_env(wiring, MAIN_CONTAINER, "RAY_JOB_SUBMISSION_ID", "%s", submission_id(job));
}

static void add_port(json_t *ports, const char *name, int64_t number)
{
    TREE_EACH(port, ports)
        if (tree_is(port, "name", name) || tree_int(port, "port", 0) == number)
            return;
    json_array_append_new(ports, json_pack("{s:s,s:I}", "name", name, "port", (json_int_t)number));
}

static json_t *render_head_service(const struct render *render, int head, const char *name)
{
    const struct job *job = render->job;
    json_t *service = wiring_headless_service(render, name, head, -1, true),
           *ports = tree_array(service, "spec.ports");

    TREE_EACH(port, tree_get(job->options, "headService.ports"))
        add_port(ports, text_or(tree_text(port, "name"), FORMAT("own-%zu", TREE_INDEX(port))),
                 tree_int(port, "port", 0));
    TREE_EACH(port,
              tree_get(json_array_get(tree_get(job->roles[head].template, "spec.containers"), 0), "ports"))
        add_port(ports, text_or(tree_text(port, "name"), FORMAT("port-%zu", TREE_INDEX(port))),
                 tree_int(port, "containerPort", 0));
    add_port(ports, "gcs-server", gcs_port(job));
    add_port(ports, "dashboard", dashboard_port(job));
    add_port(ports, "client", port_of(job, "ray-client-server-port", 10001));
    add_port(ports, "metrics", port_of(job, "metrics-export-port", 8080));
    wiring_decorate(service, tree_get(job->options, "headService.metadata"));
    return service;
}

static void add_children(const struct render *render, json_t *children)
{
    const struct job *job = render->job;
    int head = job_entry_role(job, RAY_HEAD);
    autofree char *name = head_service(job);
    bool has_several_hosts = false;

    if (head < 0)
        return;
    json_array_append_new(children, render_head_service(render, head, name));
    if (!text_equal(name, FORMAT("%s-head-svc", job->name)))
        json_array_append_new(children, render_head_service(render, head, FORMAT("%s-head-svc", job->name)));
    for (int i = 0; i < job->role_count; i++)
        has_several_hosts |= job->roles[i].groups > 0 || tpu_needs_names(&job->roles[i]);
    /* The hosts of a TPU slice are given names under this one. */
    if (has_several_hosts)
        json_array_append_new(
            children, wiring_headless_service(render, FORMAT("%s-headless", job->name), -1, -1, true));
}

static void check(const struct job *job, struct findings *findings)
{
    const char *service = text_or(tree_text(job->options, "headService.metadata.name"), "");

    if (job_entry_role(job, RAY_HEAD) < 0)
        findings_error(findings, "spec.roles", "the framework ray needs a role named " RAY_HEAD "; add it");
    if (*service && !name_is_valid(service, NAME_DNS_1035))
        findings_error(findings, "spec.options.headService.metadata.name", "must be %s",
                       name_rule_text(NAME_DNS_1035));
    check_labels(tree_get(job->options, "headService.metadata.labels"),
                 "spec.options.headService.metadata.labels", true, findings);
}

static json_t *describe_cluster(const struct status *status, const struct job *job)
{
    autofree char *service = head_service(job);
    autofree char *head = job_pod_name(job, max_int(job_entry_role(job, RAY_HEAD), 0), 0);
    int wanted = 0, ready = 0;

    for (int i = 0; i < job->role_count; i++) {
        bool works = flags_of(job, job->roles[i].title) && !is_head(&job->roles[i]);

        wanted += works * status->roles[i].size;
        ready += works * status->roles[i].ready;
    }
    return json_pack("{s:s*,s:i,s:i,s:i,s:{s:s,s:s}}", "state",
                     status->phase == PHASE_RUNNING ? "ready" : NULL, "desiredWorkerReplicas", wanted,
                     "readyWorkerReplicas", ready, "availableWorkerReplicas", ready, "head", "podName", head,
                     "serviceName", service);
}

static json_t *write_status(const struct status *status, const struct job *job, const char *uid)
{
    /* Of the deployment, and of the job within Ray. */
    static const char *const words[][2] = {
        [PHASE_QUEUED] = {"Initializing"},    [PHASE_PROVISIONING] = {"Initializing"},
        [PHASE_STARTING] = {"Initializing"},  [PHASE_RUNNING] = {"Running", "RUNNING"},
        [PHASE_STOPPING] = {"Suspending"},    [PHASE_SUSPENDED] = {"Suspended"},
        [PHASE_RETURNED] = {"Initializing"},  [PHASE_SUCCEEDED] = {"Complete", "SUCCEEDED"},
        [PHASE_FAILED] = {"Failed", "FAILED"}};
    bool failed = status->phase == PHASE_FAILED,
         by_program =
             text_equal(status->reason, "PodFailed") || text_equal(status->reason, "BackoffLimitExceeded");
    json_t *object =
        json_pack("{s:s,s:s*,s:o,s:o*,s:i,s:i,s:I}", "jobDeploymentStatus", words[status->phase][0],
                  "jobStatus", words[status->phase][1], "message", tree_string(status->message), "reason",
                  failed ? tree_string(by_program ? "AppFailed" : status->reason) : NULL, "succeeded",
                  status->phase == PHASE_SUCCEEDED, "failed", status->retries + failed, "observedGeneration",
                  (json_int_t)status->generation);

    tree_set(object, "startTime", tree_moment(status->started_at / SECOND * SECOND));
    tree_set(object, "endTime", tree_moment(status->finished_at / SECOND * SECOND));
    if (!job)
        return object;
    autofree char *head = head_address(job);
    json_object_update_new(object, json_pack("{s:s,s:s,s:o,s:o}", "jobId", submission_id(job),
                                             "rayClusterName", job->name, "dashboardURL",
                                             tree_format("%s:%d", head, dashboard_port(job)),
                                             "rayClusterStatus", describe_cluster(status, job)));
    return object;
}

static bool is_ours(const json_t *object)
{
    return family_is_managed(object, PREFIX "kuberay-operator") &&
           !*text_or(tree_text(object, "status.jobDeploymentStatus"), "");
}

static const struct framework ray = {
    .name = "ray",
    .options_type = "RayOptions",
    .why_fixed =
        "only a worker group can be, in a job that has no group of several replicas with several hosts each",
    .labels_tell_name = true,
    .counts_whole_restarts = true,
    .adds_volumes = true,
    .check = check,
    .serves = serves,
    .hostname = hostname,
    .wire = wire,
    .add_children = add_children};
static const struct family family_ray = {.label = label, .write_status = write_status, .is_ours = is_ours};

const struct kind kind_rayjob = {.api_version = "ray.io/v1",
                                 .name = "RayJob",
                                 .plural = "rayjobs",
                                 .spec_type = "RayJobSpec",
                                 .family = &family_ray,
                                 .framework = &ray,
                                 .read = ray_read,
                                 .find_size = ray_find_size};
const struct kind kind_rayjob_alpha = {.api_version = "ray.io/v1alpha1",
                                       .name = "RayJob",
                                       .plural = "rayjobs",
                                       .spec_type = "RayJobSpec",
                                       .family = &family_ray,
                                       .framework = &ray,
                                       .read = ray_read,
                                       .find_size = ray_find_size};
