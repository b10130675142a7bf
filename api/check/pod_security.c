#include "api/check/pod_security.h"

#include "api/check/steering.h"
#include "api/kube/names.h"

#define LIFT(rule) GRANT_LIFT "=" rule

enum { LONGEST_GRACE_SECONDS = 3600, LONGEST_FLAGS = 500 };
/* Past this many fields that lack a grant, more would only cost time. */
enum { MOST_EXCESSES = 1000 };

/* A job is walked to gather the grants that it lacks, and if need be again, to report each field with them
 * all. */
struct security_check {
    const struct job *job;
    const json_t *grants;
    json_t *needs;
    struct findings *findings; /* This is NULL in the first walk. */
    bool only_warn;
    const char *advice;
    int excesses;
    struct steering steering;
};

/* A field that must be unset, or one of the `allowed` words, which are separated by spaces. `*` in its path
 * stands for each item of a list. A `grant` that ends in = takes the field's value, as `what` then does. */
struct rule_of_field {
    const char *path, *what, *grant, *allowed;
};

static const struct rule_of_field of_pod[] = {
    {"hostNetwork", "shares the node's network", GRANT_HOST_NETWORK},
    {"hostPID", "shares the node's processes", GRANT_HOST_PID},
    {"hostIPC", "shares the node's IPC", GRANT_HOST_IPC},
    {"securityContext.sysctls.*.name", "sets the unsafe sysctl", GRANT_SYSCTL "=",
     "kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.ip_unprivileged_port_start "
     "net.ipv4.tcp_syncookies net.ipv4.ping_group_range net.ipv4.ip_local_reserved_ports "
     "net.ipv4.tcp_keepalive_time net.ipv4.tcp_fin_timeout net.ipv4.tcp_keepalive_intvl "
     "net.ipv4.tcp_keepalive_probes net.ipv4.tcp_rmem net.ipv4.tcp_wmem"},
};

static const struct rule_of_field of_both[] = {
    {"securityContext.windowsOptions.hostProcess", "runs as a process of the node", GRANT_PRIVILEGED},
    {"securityContext.appArmorProfile.type", "lifts AppArmor", LIFT("apparmor"), "RuntimeDefault Localhost"},
    {"securityContext.seccompProfile.type", "lifts seccomp", LIFT("seccomp"), "RuntimeDefault Localhost"},
    {"securityContext.seLinuxOptions.type", "sets an SELinux type", LIFT("selinux"),
     "container_t container_init_t container_kvm_t container_engine_t"},
    {"securityContext.seLinuxOptions.user", "sets an SELinux user", LIFT("selinux")},
    {"securityContext.seLinuxOptions.role", "sets an SELinux role", LIFT("selinux")},
};

static const struct rule_of_field of_capability = {
    "securityContext.capabilities.add.*", "adds the capability", GRANT_CAPABILITY "=",
    "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID "
    "SYS_CHROOT"};

static const char *const lists[] = {"initContainers", "containers"};
static const char *const handlers[] = {"livenessProbe", "readinessProbe", "startupProbe",
                                       "lifecycle.postStart", "lifecycle.preStop"};

static void add_need(json_t *needs, const char *grant)
{
    json_auto_t *added = json_pack("[s]", grant);

    if (json_array_size(needs) > MOST_GRANTS || grants_cover(needs, grant))
        return;
    for (size_t i = json_array_size(needs); i--;)
        if (grants_cover(added, json_string_value(json_array_get(needs, i))))
            json_array_remove(needs, i);
    json_array_extend(needs, added);
}

/* The field needs the grant `wanted`. If that is NULL or cannot be read, no grant allows the field. */
static void report(struct security_check *check, const char *field, const char *what, const char *wanted)
{
    struct error error;

    if (check->excesses == MOST_EXCESSES)
        return;
    autofree char *grant = wanted ? grant_read(wanted, &error) : NULL;
    if (grants_cover(check->grants, grant))
        return;
    check->excesses++;
    if (!check->findings) {
        if (grant)
            add_need(check->needs, grant);
        return;
    }
    (check->only_warn ? findings_warn : findings_error)(
        check->findings, field, "%s, %s", what,
        grant
            ? check->advice
            : FORMAT("which no grant can allow%s; change it, or ask an admin to lift every rule with `muster "
                     "namespace allow %s`",
                     wanted ? FORMAT(" (%s)", error.text) : "", check->job->namespace));
}

static bool is_allowed(const json_t *value, const char *allowed)
{
    const char *word = json_string_value(value);

    if (!value || json_is_null(value) || json_is_false(value) ||
        (json_is_integer(value) && !json_integer_value(value)) || text_equal(word, ""))
        return true;
    return word && allowed && !strchr(word, ' ') && strstr(FORMAT(" %s ", allowed), FORMAT(" %.100s ", word));
}

static void check_field(struct security_check *check, const json_t *tree, const char *at, const char *path,
                        const struct rule_of_field *rule)
{
    const char *star = strchr(path, '*');

    if (!star) {
        const json_t *value = *path ? tree_get(tree, path) : tree;

        if (is_allowed(value, rule->allowed))
            return;
        bool names_value = text_ends(rule->grant, "=");
        autofree char *word = json_is_integer(value) ? xasprintf("%lld", (long long)json_integer_value(value))
                                                     : xstrdup(text_or(json_string_value(value), ""));
        report(check, FORMAT("%s%s%s", at, *path ? "." : "", path),
               names_value ? FORMAT("%s %.100s", rule->what, word) : rule->what,
               FORMAT("%s%s", rule->grant, names_value ? word : ""));
        return;
    }
    autofree char *list = xstrndup(path, (size_t)(star - path - 1));
    TREE_EACH(item, tree_get(tree, list))
        check_field(check, item, FORMAT("%s.%s[%zu]", at, list, TREE_INDEX(item)),
                    star + 1 + (star[1] == '.'), rule);
}

static void check_fields(struct security_check *check, const json_t *tree, const char *at,
                         const struct rule_of_field *rules, size_t count)
{
    for (size_t i = 0; i < count; i++)
        check_field(check, tree, at, rules[i].path, &rules[i]);
}

static void check_privilege(struct security_check *check, const struct role *role, const json_t *container,
                            const char *at)
{
    if (is_allowed(tree_get(container, "securityContext.privileged"), NULL))
        return;
    const char *image = text_or(tree_text(container, "image"), "");
    struct digest steering = steering_of(&check->steering, role, container);
    struct error error;
    /* An image that had a plus sign could pass for another, with that one's digest. */
    autofree char *narrow = strchr(image, '+')
                                ? NULL
                                : grant_read(FORMAT(GRANT_IMAGE "=%s%s%.*s", image, *steering.hex ? "+" : "",
                                                    GRANT_DIGEST_LENGTH, steering.hex),
                                             &error);

    report(check, FORMAT("%s.securityContext.privileged", at),
           FORMAT("makes the image %.200s privileged%s", image,
                  *steering.hex ? " with this job's own command, variables or mounts" : ""),
           text_or(narrow, GRANT_PRIVILEGED));
}

static void check_container(struct security_check *check, const struct role *role, const json_t *container,
                            const char *at)
{
    static const struct rule_of_field unless_user_namespace = {"securityContext.procMount", "unmasks /proc",
                                                               LIFT("proc-mount"), "Default"};
    static const struct rule_of_field unless_host_network = {"ports.*.hostPort", "takes the node's port",
                                                             GRANT_HOST_PORT "="};
    static const struct rule_of_field of_handler[] = {
        {"httpGet.host", "has the kubelet call another host", LIFT("probe-host")},
        {"tcpSocket.host", "has the kubelet call another host", LIFT("probe-host")}};

    check_fields(check, container, at, of_both, ARRAY_LEN(of_both));
    check_privilege(check, role, container, at);
    check_fields(check, container, at, &of_capability, 1);
    if (!tree_true(role->template, "spec.hostNetwork"))
        check_fields(check, container, at, &unless_host_network, 1);
    if (!json_is_false(tree_get(role->template, "spec.hostUsers")))
        check_fields(check, container, at, &unless_user_namespace, 1);
    for (size_t i = 0; i < ARRAY_LEN(handlers); i++)
        if (tree_get(container, handlers[i]))
            check_fields(check, tree_get(container, handlers[i]), FORMAT("%s.%s", at, handlers[i]),
                         of_handler, ARRAY_LEN(of_handler));
}

static void check_metadata(struct security_check *check, const json_t *metadata, const char *at)
{
    TREE_EACH_FIELD(annotation, tree_get(metadata, "annotations")) {
        const char *profile = json_string_value(annotation.value);

        if ((strstr(annotation.key, "apparmor.security.beta.kubernetes.io/") ||
             strstr(annotation.key, "seccomp.security.alpha.kubernetes.io/")) &&
            !text_starts(profile, "localhost/") &&
            !is_allowed(annotation.value, "runtime/default docker/default"))
            report(check, FORMAT("%s.annotations.%s", at, annotation.key), "lifts a security profile",
                   strstr(annotation.key, "apparmor.security.beta.kubernetes.io/") ? LIFT("apparmor")
                                                                                   : LIFT("seccomp"));
    }
    if (json_array_size(tree_get(metadata, "finalizers")))
        report(check, FORMAT("%s.finalizers", at), "can keep the pods from ever being removed",
               LIFT("finalizers"));
}

static bool leaves_volume(const char *sub_path)
{
    autofree char *steps = xasprintf("/%s/", text_or(sub_path, ""));

    return text_starts(sub_path, "/") || strstr(steps, "/../");
}

/* Returns how the mount can change the node's files, or NULL. A kubelet makes a subPath that is absent, and
 * what the node mounts later comes through writable. */
static const char *how_it_writes(const json_t *mount)
{
    if (!tree_true(mount, "readOnly"))
        return "with no readOnly";
    if (!is_allowed(tree_get(mount, "subPath"), NULL) || !is_allowed(tree_get(mount, "subPathExpr"), NULL))
        return "with a subPath that may make a folder there";
    return is_allowed(tree_get(mount, "mountPropagation"), "None") ? NULL : "with mountPropagation";
}

static void check_host_paths(struct security_check *check, const json_t *spec, const char *at)
{
    json_auto_t *writers = json_object();
    json_auto_t *leavers = json_object();

    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        TREE_EACH(container, tree_get(spec, lists[i]))
            TREE_EACH(mount, tree_get(container, "volumeMounts")) {
                const char *name = text_or(tree_text(mount, "name"), "");

                if (how_it_writes(mount))
                    json_object_set_new(writers, name, json_string(how_it_writes(mount)));
                if (leaves_volume(tree_text(mount, "subPath")) ||
                    leaves_volume(tree_text(mount, "subPathExpr")))
                    json_object_set_new(leavers, name, json_true());
            }
    TREE_EACH(volume, tree_get(spec, "volumes")) {
        if (is_allowed(tree_get(volume, "hostPath"), NULL))
            continue;
        const char *name = text_or(tree_text(volume, "name"), ""),
                   *path = text_or(tree_text(volume, "hostPath.path"), ""),
                   *how = json_string_value(json_object_get(writers, name));
        bool leaves = json_object_get(leavers, name);

        if (!is_allowed(tree_get(volume, "hostPath.type"), "Directory File Socket CharDevice BlockDevice"))
            how = "with a type that may make it";
        if (leaves)
            how = "with a subPath that leads out of it";
        report(check, FORMAT("%s.volumes[%zu].hostPath", at, TREE_INDEX(volume)),
               FORMAT("mounts the node's path %.200s %s", path, text_or(how, "for reading")),
               leaves || text_ends(path, GRANT_READ_ONLY)
                   ? NULL
                   : FORMAT(GRANT_HOST_PATH "=%s%s", path, how ? "" : GRANT_READ_ONLY));
    }
}

/* Returns whether any field lacks a grant. */
static bool walk(struct security_check *check)
{
    JOB_EACH_ENTRY(entry, check->job) {
        const struct role *role = &check->job->roles[entry];
        const json_t *spec = tree_get(role->template, "spec");
        const char *at = ROLE_PATH(role, ".template.spec");

        check_metadata(check, tree_get(role->template, "metadata"), ROLE_PATH(role, ".template.metadata"));
        check_fields(check, spec, at, of_pod, ARRAY_LEN(of_pod));
        check_host_paths(check, spec, at);
        check_fields(check, spec, at, of_both, ARRAY_LEN(of_both));
        for (size_t i = 0; i < ARRAY_LEN(lists); i++)
            TREE_EACH(container, tree_get(spec, lists[i]))
                check_container(check, role, container,
                                FORMAT("%s.%s[%zu]", at, lists[i], TREE_INDEX(container)));
        if (text_starts(tree_text(spec, "priorityClassName"), "system-"))
            report(check, FORMAT("%s.priorityClassName", at), "lets the pods evict any other",
                   LIFT("system-priority"));
        if (tree_int(spec, "terminationGracePeriodSeconds", 0) > LONGEST_GRACE_SECONDS)
            report(check, FORMAT("%s.terminationGracePeriodSeconds", at),
                   "lets the pods hold their room for over an hour once they are told to stop",
                   LIFT("grace-period"));
    }
    return check->excesses;
}

bool pod_security_needs(const struct job *job, const json_t *grants, json_t *needs)
{
    return walk(&(struct security_check){.job = job, .grants = grants, .needs = needs, .steering.job = job});
}

static char *advise(const struct job *job, const json_t *grants, const json_t *needs)
{
    autofree char *flags = grants_as_flags(needs);
    json_auto_t *dangers = grants_dangers(grants, needs);
    struct text advice = {0};
    text_printf(&advice, "which a gateway refuses without a grant; remove it, or ask an admin to run ");
    if (strlen(flags) <= LONGEST_FLAGS)
        text_printf(&advice, "`muster namespace allow %s %s` or ", job->namespace, flags);
    text_printf(&advice, "`muster namespace allow %s --for FILE`%s", job->namespace,
                json_object_size(dangers) ? ", which amounts to control of a node" : "");
    return text_take(&advice);
}

static void judge(const struct job *job, const json_t *grants, bool only_warn, struct findings *findings)
{
    json_auto_t *needs = json_array();

    if (grants_cover(grants, GRANT_EVERYTHING) || !pod_security_needs(job, grants, needs))
        return;
    autofree char *advice = advise(job, grants, needs);
    walk(&(struct security_check){.job = job,
                                  .grants = grants,
                                  .findings = findings,
                                  .only_warn = only_warn,
                                  .advice = advice,
                                  .steering.job = job});
}

void pod_security_enforce(const struct job *job, const json_t *grants, struct findings *findings)
{
    judge(job, grants, false, findings);
}

void pod_security_check(const struct job *job, bool only_warn, struct findings *findings)
{
    judge(job, NULL, only_warn, findings);
}

bool namespace_is_system(const char *name)
{
    return text_starts(name, "kube-") || text_starts(name, "gke-") || text_starts(name, "gmp-") ||
           text_equal(name, MUSTER_NAMESPACE);
}
