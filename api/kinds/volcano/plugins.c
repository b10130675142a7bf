/* Volcano's job plugins and job-level volumes: what they add to pods, and the objects that they need. */
#include "api/kinds/volcano/volcano.h"
#include "api/kube/names.h"
#include "api/schema/schema.h"
#include "base/embed.h"

#include <ctype.h>

EMBED(wait_for_port_script, "api/kinds/volcano/wait-for-port.sh");

static bool uses(const struct job *job, const char *plugin)
{
    const json_t *plugins = tree_get(job->options, "plugins");
    bool framework = volcano_plugins_fix_sizes(plugins) || tree_get(plugins, "ray");

    return tree_get(plugins, plugin) || (text_equal(plugin, "svc") && framework) ||
           (text_equal(plugin, "ssh") && tree_get(plugins, "mpi"));
}

bool volcano_plugins_fix_sizes(const json_t *plugins)
{
    return tree_get(plugins, "pytorch") || tree_get(plugins, "tensorflow") || tree_get(plugins, "mpi");
}

static char *hostname(const struct job *job, int role, int index)
{
    return uses(job, "svc") && !tree_get(job->roles[role].template, "spec.hostname")
               ? job_pod_name(job, role, index)
               : NULL;
}

static char *address(const struct job *job, int role, int index)
{
    autofree char *pod = job_pod_name(job, role, index);
    const json_t *spec = tree_get(job->roles[role].template, "spec");

    return xasprintf("%s.%s", text_or(tree_text(spec, "hostname"), pod),
                     text_or(tree_text(spec, "subdomain"), job->name));
}

static char *addresses(const struct render *render, int role, const char *separator)
{
    struct text list = {0};

    for (int index = 0; role >= 0 && index < render->sizes[role] && !render->only_names; index++) {
        autofree char *host = address(render->job, role, index);
        text_join(&list, separator, "%s", host);
    }
    return text_take(&list);
}

/* A task's name as its host file has it, or in upper case as its variables do. */
static char *task_key(const struct role *role, bool upper)
{
    char *key = xstrdup(role->name);

    for (char *c = key; *c; c++)
        *c = (char)(*c == '-' ? '_' : upper ? toupper((unsigned char)*c) : *c);
    return key;
}

static void wire_env(const struct wiring *wiring)
{
    wiring_env(wiring, EVERY_CONTAINER, "VK_TASK_INDEX", "%d", wiring->index);
    wiring_env(wiring, EVERY_CONTAINER, "VC_TASK_INDEX", "%d", wiring->index);
}

static void wire_svc(const struct wiring *wiring)
{
    const struct job *job = wiring->job;
    autofree char *config = xasprintf("%s-svc", job->name);
    json_auto_t *variables = json_array();

    if (!tree_get(wiring->pod, "spec.subdomain"))
        tree_set(wiring->pod, "spec.subdomain", json_string(job->name));
    wiring_volume(wiring, EVERY_CONTAINER, "volcano-svc", json_pack("{s:{s:s}}", "configMap", "name", config),
                  json_pack("{s:s}", "mountPath", "/etc/volcano"));
    for (int role = 0; role < job->role_count && volcano_switch(job, "svc", "inject-hosts-env"); role++) {
        autofree char *key = task_key(&job->roles[role], true);
        const char *names[] = {FORMAT("VC_%s_HOSTS", key), FORMAT("VC_%s_NUM", key)};

        for (size_t i = 0; i < ARRAY_LEN(names); i++)
            json_array_append_new(variables, json_pack("{s:s,s:{s:{s:s,s:s}}}", "name", names[i], "valueFrom",
                                                       "configMapKeyRef", "name", config, "key", names[i]));
    }
    /* Added in one go, since a job can have hundreds of tasks. */
    TREE_EACH(container, tree_get(wiring->pod, "spec.containers"))
        json_array_extend(tree_array(container, "env"), variables);
    TREE_EACH(container, tree_get(wiring->pod, "spec.initContainers"))
        json_array_extend(tree_array(container, "env"), variables);
}

static void add_svc(const struct render *render, json_t *children)
{
    const struct job *job = render->job;
    autofree char *name = xasprintf("%s-svc", job->name);
    json_t *data = json_object();

    for (int role = 0; role < job->role_count; role++) {
        autofree char *file = task_key(&job->roles[role], false);
        autofree char *key = task_key(&job->roles[role], true);
        autofree char *lines = addresses(render, role, "\n");
        autofree char *list = addresses(render, role, ",");

        json_object_set_new(data, FORMAT("%s.host", file), json_string(lines));
        json_object_set_new(data, FORMAT("VC_%s_HOSTS", key), json_string(list));
        json_object_set_new(data, FORMAT("VC_%s_NUM", key), tree_format("%d", render->sizes[role]));
    }
    wiring_add_job_service(render, children, volcano_switch(job, "svc", "publish-not-ready-addresses"));
    json_array_append_new(children,
                          render_child(render, CHILD_CONFIG_MAP, name, json_pack("{s:o}", "data", data)));
    if (volcano_switch(job, "svc", "disable-network-policy"))
        return;
    json_auto_t *own_pods = json_pack("{s:o}", "matchLabels", render_selector(render, -1, -1));
    json_array_append_new(children, render_child(render, CHILD_NETWORK_POLICY, job->name,
                                                 json_pack("{s:{s:O,s:[s],s:[{s:[{s:O}]}]}}", "spec",
                                                           "podSelector", own_pods, "policyTypes", "Ingress",
                                                           "ingress", "from", "podSelector", own_pods)));
}

static void wire_ssh(const struct wiring *wiring)
{
    static const char *const files[][2] = {{SSH_PRIVATE_KEY, "id_rsa"},
                                           {SSH_PUBLIC_KEY, "id_rsa.pub"},
                                           {SSH_PUBLIC_KEY, "authorized_keys"},
                                           {"config", "config"}};
    const char *folder = volcano_flag(wiring->job, "ssh", "ssh-key-file-path");
    autofree char *secret = wiring_ssh_secret_name(wiring->render);
    json_t *source = json_pack("{s:{s:s,s:i}}", "secret", "secretName", secret, "defaultMode",
                               text_equal(folder, "/root/.ssh") ? 0600 : 0644);

    /* A volume's own folder is writable by all, which sshd refuses; a folder within it is not. */
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        json_array_append_new(tree_array(source, "secret.items"),
                              json_pack("{s:s,s:s+}", "key", files[i][0], "path", ".ssh/", files[i][1]));
    wiring_volume(wiring, EVERY_CONTAINER, "volcano-ssh", source,
                  json_pack("{s:s,s:s}", "mountPath", folder, "subPath", ".ssh"));
}

/* Patterns, not a list of hosts, so that the file holds at any size. */
static void add_ssh(const struct render *render, json_t *children)
{
    const struct job *job = render->job;
    const char *private_key = volcano_flag(job, "ssh", "ssh-private-key");
    json_t *data =
        json_pack("{s:o}", "config",
                  tree_format("StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nHost %s-* "
                              "!*.*\n  HostName %%h.%s\nHost %s-*\n  Port %d\n",
                              job->name, job->name, job->name, volcano_number(job, "ssh", "ssh-port")));

    if (*private_key) {
        json_object_set_new(data, SSH_PRIVATE_KEY, json_string(private_key));
        json_object_set_new(data, SSH_PUBLIC_KEY, json_string(volcano_flag(job, "ssh", "ssh-public-key")));
    }
    wiring_add_ssh_secret(render, children, data);
}

static void wire_pytorch(const struct wiring *wiring)
{
    const struct job *job = wiring->job;
    const char *master = volcano_flag(job, "pytorch", "master"),
               *worker = volcano_flag(job, "pytorch", "worker");
    autofree char *host = address(job, job_role(job, master), 0);
    int port = volcano_number(job, "pytorch", "port");
    bool works = wiring_is_role(wiring, worker);

    wiring_port(wiring_main_container(wiring), "pytorchjob-port", port);
    wiring_env(wiring, APP_CONTAINERS, "MASTER_ADDR", "%s", host);
    wiring_env(wiring, APP_CONTAINERS, "MASTER_PORT", "%d", port);
    wiring_env(wiring, APP_CONTAINERS, "WORLD_SIZE", "%d",
               wiring_size(wiring->render, master) + wiring_size(wiring->render, worker));
    if (works || wiring_is_role(wiring, master))
        wiring_env(wiring, APP_CONTAINERS, "RANK", "%d", works ? wiring->index + 1 : 0);
    if (works && volcano_switch(job, "pytorch", "wait-master-enabled"))
        tree_set(wiring_helper(wiring, "wait-for-master", volcano_flag(job, "pytorch", "wait-master-image"),
                               wait_for_port_script),
                 "args",
                 json_pack("[s,s,s]", host, volcano_flag(job, "pytorch", "port"),
                           volcano_flag(job, "pytorch", "wait-master-timeout")));
}

static void wire_tensorflow(const struct wiring *wiring)
{
    static const char *const types[] = {"ps", "worker", "chief", "evaluator"};
    const struct job *job = wiring->job;
    json_auto_t *config = json_pack("{s:{},s:{s:s,s:i}}", "cluster", "task", "type",
                                    job->roles[wiring->role].name, "index", wiring->index);

    if (wiring_total(wiring->render) == 1)
        return;
    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        int role = job_role(job, volcano_flag(job, "tensorflow", types[i]));

        if (role == wiring->role)
            tree_set(config, "task.type", json_string(types[i]));
        for (int index = 0; role >= 0 && index < wiring->render->sizes[role]; index++) {
            autofree char *host = address(job, role, index);
            json_array_append_new(tree_array(tree_get(config, "cluster"), types[i]),
                                  tree_format("%s:%d", host, volcano_number(job, "tensorflow", "port")));
        }
    }
    autofree char *text = tree_dump(config);
    wiring_env(wiring, APP_CONTAINERS, "TF_CONFIG", "%s", text);
}

static void wire_mpi(const struct wiring *wiring)
{
    const struct job *job = wiring->job;

    wiring_port(wiring_main_container(wiring), "mpijob-port", volcano_number(job, "mpi", "port"));
    if (!wiring_is_role(wiring, volcano_flag(job, "mpi", "master")))
        return;
    autofree char *hosts = addresses(wiring->render, job_role(job, volcano_flag(job, "mpi", "worker")), ",");
    wiring_env(wiring, EVERY_CONTAINER, "MPI_HOST", "%s", hosts);
}

static const char *const ray_ports[][2] = {
    {"gcs", "port"}, {"dashboard", "dashboardPort"}, {"client-server", "clientPort"}};

static void wire_ray(const struct wiring *wiring)
{
    const struct job *job = wiring->job;
    bool head = wiring_is_role(wiring, volcano_flag(job, "ray", "head"));
    json_t *container = tree_find(tree_get(wiring->pod, "spec.containers"), "name",
                                  volcano_flag(job, "ray", head ? "headContainer" : "workerContainer"));
    autofree char *host = address(job, job_role(job, volcano_flag(job, "ray", "head")), 0);
    int port = volcano_number(job, "ray", "port");

    if (!container || (!head && !wiring_is_role(wiring, volcano_flag(job, "ray", "worker"))))
        return;
    for (size_t i = 0; head && i < ARRAY_LEN(ray_ports); i++)
        wiring_port(container, ray_ports[i][0], volcano_number(job, "ray", ray_ports[i][1]));
    json_t *command =
        head ? tree_format("ray start --head --block --dashboard-host=0.0.0.0 --port=%d --dashboard-port=%d "
                           "--ray-client-server-port=%d",
                           port, volcano_number(job, "ray", "dashboardPort"),
                           volcano_number(job, "ray", "clientPort"))
             : tree_format("ray start --block --address=%s:%d", host, port);
    tree_set(container, "command", json_pack("[s,s,o]", "sh", "-c", command));
}

static void add_ray(const struct render *render, json_t *children)
{
    const struct job *job = render->job;
    autofree char *name = xasprintf("%s-head-svc", job->name);
    json_t *body = json_pack("{s:{s:o}}", "spec", "selector",
                             render_selector(render, job_role(job, volcano_flag(job, "ray", "head")), -1));

    for (size_t i = 0; i < ARRAY_LEN(ray_ports); i++)
        json_array_append_new(tree_array(body, "spec.ports"),
                              json_pack("{s:s,s:i}", "name", ray_ports[i][0], "port",
                                        volcano_number(job, "ray", ray_ports[i][1])));
    json_array_append_new(children, render_child(render, CHILD_SERVICE, name, body));
}

static const struct {
    const char *name;
    void (*wire)(const struct wiring *wiring);
    void (*add_children)(const struct render *render, json_t *children);
} plugins[] = {
    {"env", wire_env},          {"svc", wire_svc, add_svc},      {"ssh", wire_ssh, add_ssh},
    {"pytorch", wire_pytorch},  {"tensorflow", wire_tensorflow}, {"mpi", wire_mpi},
    {"ray", wire_ray, add_ray},
};

static char *claim_name(const struct render *render, const json_t *volume, size_t position)
{
    const char *given = tree_text(volume, "volumeClaimName");

    return given ? xstrdup(given)
                 : xasprintf("%s-pvc-%zu%s%s", render->job->name, position, render->claim_suffix ? "-" : "",
                             text_or(render->claim_suffix, ""));
}

static void wire(const struct wiring *wiring)
{
    for (size_t i = 0; i < ARRAY_LEN(plugins); i++)
        if (uses(wiring->job, plugins[i].name))
            plugins[i].wire(wiring);
    TREE_EACH(volume, tree_get(wiring->job->options, "volumes")) {
        autofree char *claim = claim_name(wiring->render, volume, TREE_INDEX(volume));

        wiring_volume(wiring, APP_CONTAINERS, FORMAT("volcano-volume-%zu", TREE_INDEX(volume)),
                      json_pack("{s:{s:s}}", "persistentVolumeClaim", "claimName", claim),
                      json_pack("{s:O}", "mountPath", tree_get(volume, "mountPath")));
    }
}

static void add_children(const struct render *render, json_t *children)
{
    for (size_t i = 0; i < ARRAY_LEN(plugins); i++)
        if (plugins[i].add_children && uses(render->job, plugins[i].name))
            plugins[i].add_children(render, children);
    TREE_EACH(volume, tree_get(render->job->options, "volumes")) {
        autofree char *claim = claim_name(render, volume, TREE_INDEX(volume));

        if (tree_get(volume, "volumeClaim"))
            json_array_append_new(children,
                                  render_child(render, CHILD_CLAIM, claim,
                                               json_pack("{s:O}", "spec", tree_get(volume, "volumeClaim"))));
    }
}

static void check(const struct job *job, struct findings *findings)
{
    json_auto_t *known = json_object();

    for (size_t i = 0; i < ARRAY_LEN(plugins); i++)
        json_object_set_new(known, plugins[i].name, json_true());
    TREE_EACH_FIELD(plugin, tree_get(job->options, "plugins")) {
        const char *path = FORMAT("spec.options.plugins.%s", plugin.key);
        autofree char *advice = schema_suggest(plugin.key, known);

        if (json_object_get(known, plugin.key))
            volcano_check_flags(job, plugin.key, plugin.value, path, findings);
        else
            findings_error(findings, path, "Muster has no such plugin%s", advice);
    }
    TREE_EACH(volume, tree_get(job->options, "volumes")) {
        const char *claim = tree_text(volume, "volumeClaimName");

        if (claim ? tree_get(volume, "volumeClaim") || !name_is_valid(claim, NAME_SUBDOMAIN)
                  : !tree_get(volume, "volumeClaim"))
            findings_error(findings, FORMAT("spec.options.volumes[%zu].volumeClaimName", TREE_INDEX(volume)),
                           "give either the valid name of an existing claim, or a volumeClaim to make one");
    }
}

static bool serves(const struct job *job, int role)
{
    static const char *const servers[][2] = {{"tensorflow", "ps"}, {"mpi", "worker"}, {"ray", "worker"}};

    for (size_t i = 0; i < ARRAY_LEN(servers); i++)
        if (uses(job, servers[i][0]) &&
            role == job_role(job, volcano_flag(job, servers[i][0], servers[i][1])))
            return true;
    return false;
}

const struct framework framework_volcano = {
    .name = "volcano",
    .options_type = "VolcanoOptions",
    .adds_volumes = true,
    .why_fixed = "the pytorch, tensorflow and mpi plugins tell pods the job's size when they start",
    .check = check,
    .serves = serves,
    .hostname = hostname,
    .wire = wire,
    .add_children = add_children,
};
