#include "api/render/wiring.h"

#include "base/embed.h"

EMBED(wait_for_host_script, "api/render/wait-for-host.sh");

bool wiring_is_role(const struct wiring *wiring, const char *name)
{
    return strcasecmp(wiring->job->roles[wiring->role].name, name) == 0;
}

struct digest wiring_group_key(const struct wiring *wiring)
{
    return crypto_sha1_text(
        FORMAT("%s/%s-%s", wiring->job->namespace, wiring->job->name, wiring->job->roles[wiring->role].name));
}

json_t *wiring_main_container(const struct wiring *wiring)
{
    return tree_find(tree_get(wiring->pod, "spec.containers"), "name",
                     wiring->job->roles[wiring->role].container);
}

static json_t *containers_in(const struct wiring *wiring, enum container_set set)
{
    json_t *containers = json_array();

    if (set == MAIN_CONTAINER)
        json_array_append(containers, wiring_main_container(wiring));
    else
        json_array_extend(containers, tree_get(wiring->pod, "spec.containers"));
    if (set == EVERY_CONTAINER)
        json_array_extend(containers, tree_get(wiring->pod, "spec.initContainers"));
    return containers;
}

void wiring_set_variable(json_t *container, json_t *entry)
{
    json_t *env = tree_array(container, "env");
    bool replaced = false;

    TREE_EACH(variable, env)
        if (tree_is(variable, "name", tree_text(entry, "name")))
            replaced = json_array_set(env, TREE_INDEX(variable), entry) == 0;
    if (!replaced)
        json_array_append(env, entry);
    json_decref(entry);
}

void wiring_env_entry(const struct wiring *wiring, enum container_set set, json_t *entry)
{
    json_auto_t *containers = containers_in(wiring, set);

    TREE_EACH(container, containers)
        wiring_set_variable(container, json_incref(entry));
    json_decref(entry);
}

static bool user_sets(const struct wiring *wiring, const char *name)
{
    TREE_EACH(container, tree_get(wiring->pod, "spec.containers"))
        if (tree_find(tree_get(container, "env"), "name", name))
            return true;
    return false;
}

void wiring_env(const struct wiring *wiring, enum container_set set, const char *name, const char *format,
                ...)
{
    va_list args;

    if (wiring->only_replaces && !user_sets(wiring, name))
        return;

    va_start(args, format);
    autofree char *value = text_vformat(format, args);
    va_end(args);
    wiring_env_entry(wiring, set, json_pack("{s:s,s:s}", "name", name, "value", value));
}

void wiring_offer(json_t *container, const char *name, const char *value)
{
    if (container && !tree_find(tree_get(container, "env"), "name", name))
        json_array_append_new(tree_array(container, "env"),
                              json_pack("{s:s,s:s}", "name", name, "value", value));
}

void wiring_env_default(const struct wiring *wiring, const char *name, const char *value)
{
    if (!tree_find(tree_get(wiring_main_container(wiring), "env"), "name", name))
        wiring_env(wiring, MAIN_CONTAINER, name, "%s", value);
}

void wiring_volume(const struct wiring *wiring, enum container_set set, const char *name, json_t *source,
                   json_t *mount)
{
    json_auto_t *containers = containers_in(wiring, set);

    tree_set(source, "name", json_string(name));
    tree_set(mount, "name", json_string(name));
    json_array_append_new(tree_array(wiring->pod, "spec.volumes"), source);
    /* A container may have that mount already, since it can name the volume. */
    TREE_EACH(container, containers)
        if (!tree_is(
                tree_find(tree_get(container, "volumeMounts"), "mountPath", tree_text(mount, "mountPath")),
                "name", name))
            json_array_append(tree_array(container, "volumeMounts"), mount);
    json_decref(mount);
}

void wiring_ssh_keys(const struct wiring *wiring, const char *volume, const char *folder)
{
    const char *const of_root = "/root/.ssh";
    autofree char *secret = wiring_ssh_secret_name(wiring->render);
    /* The files belong to root. ssh refuses a readable key only if it is the user's own. */
    int mode = text_equal(text_or(folder, of_root), of_root) ? 0600 : 0644;

    wiring_volume(wiring, MAIN_CONTAINER, volume,
                  json_pack("{s:{s:s,s:i,s:[{s:s,s:s},{s:s,s:s},{s:s,s:s}]}}", "secret", "secretName", secret,
                            "defaultMode", mode, "items", "key", SSH_PRIVATE_KEY, "path", "id_rsa", "key",
                            SSH_PUBLIC_KEY, "path", "id_rsa.pub", "key", SSH_PUBLIC_KEY, "path",
                            "authorized_keys"),
                  json_pack("{s:s}", "mountPath", text_or(folder, of_root)));
}

void wiring_add_command_line(const json_t *container, struct text *line)
{
    TREE_EACH(word, tree_get(container, "command"))
        text_join(line, " ", "%s", text_or(json_string_value(word), ""));
    TREE_EACH(word, tree_get(container, "args"))
        text_join(line, " ", "%s", text_or(json_string_value(word), ""));
}

void wiring_port(json_t *container, const char *name, int port)
{
    TREE_EACH(declared, tree_get(container, "ports"))
        if (tree_is(declared, "name", name) || tree_int(declared, "containerPort", 0) == port)
            return;
    json_array_append_new(tree_array(container, "ports"),
                          json_pack("{s:s,s:i}", "name", name, "containerPort", port));
}

json_t *wiring_helper(const struct wiring *wiring, const char *name, const char *image, const char *script)
{
    static const char *const inherited[] = {"resources.requests.cpu", "resources.requests.memory",
                                            "resources.limits.cpu", "resources.limits.memory",
                                            "securityContext"};
    json_t *helper = json_pack("{s:s,s:s,s:s,s:[s,s,s,s]}", "name", name, "image", image, "imagePullPolicy",
                               "IfNotPresent", "command", "sh", "-c", script, name);

    for (size_t i = 0; i < ARRAY_LEN(inherited); i++)
        tree_copy(helper, inherited[i], wiring_main_container(wiring), inherited[i]);
    json_array_append_new(tree_array(wiring->pod, "spec.initContainers"), helper);
    return helper;
}

void wiring_wait_for(const struct wiring *wiring, const char *host)
{
    const char *image = wiring->render->images.wait;

    if (image)
        tree_set(wiring_helper(wiring, "muster-wait", image, wait_for_host_script), "args",
                 json_pack("[s]", host));
}

int wiring_size(const struct render *render, const char *role)
{
    int index = job_role(render->job, role);

    return index < 0 ? 0 : render->sizes[index];
}

int wiring_total(const struct render *render)
{
    int total = 0;

    for (int i = 0; i < render->job->role_count; i++)
        total += render->sizes[i];
    return total;
}

int wiring_role_port(const struct job *job, const char *role)
{
    return job->roles[max_int(job_role(job, role), 0)].port;
}

void wiring_decorate(json_t *child, const json_t *metadata)
{
    static const char *const maps[] = {"labels", "annotations"};

    for (size_t i = 0; i < ARRAY_LEN(maps); i++)
        TREE_EACH_FIELD(field, tree_get(metadata, maps[i]))
            if (!strstr(field.key, "muster.dev/"))
                json_object_set(tree_object(tree_get(child, "metadata"), maps[i]), field.key, field.value);
}

json_t *wiring_headless_service(const struct render *render, const char *name, int role, int index,
                                bool publish_unready)
{
    json_t *selector = render_selector(render, role, index);

    return render_child(render, CHILD_SERVICE, name,
                        render->only_names
                            ? json_pack("{s:{s:o}}", "spec", "selector", selector)
                            : json_pack("{s:{s:s,s:b,s:o}}", "spec", "clusterIP", "None",
                                        "publishNotReadyAddresses", publish_unready, "selector", selector));
}

void wiring_add_pod_services(const struct render *render, json_t *children)
{
    for (int role = 0; role < render->job->role_count; role++) {
        int size = render->only_names ? max_int(render->sizes[role], 1) : render->sizes[role];

        for (int index = render->only_names ? size - 1 : 0; index < size; index++) {
            autofree char *name = job_pod_name(render->job, role, index);
            /* Peers must find each other before any of them can be ready. */
            json_t *service = wiring_headless_service(render, name, role, index, true);

            if (!render->only_names)
                tree_set(service, "spec.ports",
                         json_pack("[{s:s,s:i}]", "name", "peer", "port", render->job->roles[role].port));
            json_array_append_new(children, service);
        }
    }
}

void wiring_add_job_service(const struct render *render, json_t *children, bool publish_unready)
{
    json_array_append_new(children,
                          wiring_headless_service(render, render->job->name, -1, -1, publish_unready));
}

char *wiring_ssh_secret_name(const struct render *render)
{
    return xasprintf("%s-ssh-%.8s", render->job->name, render->owner.uid);
}

void wiring_add_ssh_secret(const struct render *render, json_t *children, json_t *data)
{
    autofree char *name = wiring_ssh_secret_name(render);

    json_array_append_new(
        children, render_child(render, CHILD_SECRET, name,
                               json_pack("{s:s,s:o}", "type", "kubernetes.io/ssh-auth", "stringData", data)));
}
