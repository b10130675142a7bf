#include "api/check/pod_security.h"

#include "api/kube/names.h"

enum { LONGEST_GRACE_SECONDS = 3600 };

struct security_check {
    const struct job *job;
    bool only_warn;
    struct findings *findings;
};

/* A field that must be unset, or one of the `allowed` words, which are separated by spaces. `*` in its path
 * stands for each item of a list. */
struct rule_of_field {
    const char *path, *what, *allowed;
};

static const struct rule_of_field of_pod[] = {
    {"hostNetwork", "shares the node's network"},
    {"hostPID", "shares the node's processes"},
    {"hostIPC", "shares the node's IPC"},
    {"volumes.*.hostPath", "mounts the node's files"},
    {"securityContext.sysctls.*.name", "sets an unsafe sysctl",
     "kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.ip_unprivileged_port_start "
     "net.ipv4.tcp_syncookies net.ipv4.ping_group_range net.ipv4.ip_local_reserved_ports "
     "net.ipv4.tcp_keepalive_time net.ipv4.tcp_fin_timeout net.ipv4.tcp_keepalive_intvl "
     "net.ipv4.tcp_keepalive_probes net.ipv4.tcp_rmem net.ipv4.tcp_wmem"},
};

static const struct rule_of_field of_both[] = {
    {"securityContext.windowsOptions.hostProcess", "runs as a process of the node"},
    {"securityContext.appArmorProfile.type", "lifts AppArmor", "RuntimeDefault Localhost"},
    {"securityContext.seccompProfile.type", "lifts seccomp", "RuntimeDefault Localhost"},
    {"securityContext.seLinuxOptions.type", "sets an SELinux type",
     "container_t container_init_t container_kvm_t container_engine_t"},
    {"securityContext.seLinuxOptions.user", "sets an SELinux user"},
    {"securityContext.seLinuxOptions.role", "sets an SELinux role"},
};

static const struct rule_of_field of_container[] = {
    {"securityContext.privileged", "makes the container privileged"},
    {"securityContext.capabilities.add.*", "adds a capability",
     "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID "
     "SYS_CHROOT"},
    {"ports.*.hostPort", "takes a port of the node"},
};

static const char *const handlers[] = {"livenessProbe", "readinessProbe", "startupProbe",
                                       "lifecycle.postStart", "lifecycle.preStop"};

static void report(const struct security_check *check, const char *field, const char *what)
{
    (check->only_warn ? findings_warn
                      : findings_error)(check->findings, field,
                                        "%s, which a gateway refuses unless an admin has run `muster "
                                        "namespace allow %s`; remove it, or ask for that",
                                        what, check->job->namespace);
}

static bool is_allowed(const json_t *value, const char *allowed)
{
    const char *word = json_string_value(value);

    if (!value || json_is_null(value) || json_is_false(value) ||
        (json_is_integer(value) && !json_integer_value(value)) || text_equal(word, ""))
        return true;
    return word && allowed && !strchr(word, ' ') && strstr(FORMAT(" %s ", allowed), FORMAT(" %.100s ", word));
}

static void check_field(const struct security_check *check, const json_t *tree, const char *at,
                        const char *path, const struct rule_of_field *rule)
{
    const char *star = strchr(path, '*');

    if (!star) {
        if (!is_allowed(*path ? tree_get(tree, path) : tree, rule->allowed))
            report(check, FORMAT("%s%s%s", at, *path ? "." : "", path), rule->what);
        return;
    }
    autofree char *list = xstrndup(path, (size_t)(star - path - 1));
    TREE_EACH(item, tree_get(tree, list))
        check_field(check, item, FORMAT("%s.%s[%zu]", at, list, TREE_INDEX(item)),
                    star + 1 + (star[1] == '.'), rule);
}

static void check_fields(const struct security_check *check, const json_t *tree, const char *at,
                         const struct rule_of_field *rules, size_t count)
{
    for (size_t i = 0; i < count; i++)
        check_field(check, tree, at, rules[i].path, &rules[i]);
}

static void check_container(const struct security_check *check, const json_t *container, bool host_users,
                            const char *at)
{
    static const struct rule_of_field unless_user_namespace = {"securityContext.procMount", "unmasks /proc",
                                                               "Default"};
    static const struct rule_of_field of_handler[] = {
        {"httpGet.host", "has the kubelet call another host"},
        {"tcpSocket.host", "has the kubelet call another host"}};

    check_fields(check, container, at, of_both, ARRAY_LEN(of_both));
    check_fields(check, container, at, of_container, ARRAY_LEN(of_container));
    if (host_users)
        check_fields(check, container, at, &unless_user_namespace, 1);
    for (size_t i = 0; i < ARRAY_LEN(handlers); i++)
        if (tree_get(container, handlers[i]))
            check_fields(check, tree_get(container, handlers[i]), FORMAT("%s.%s", at, handlers[i]),
                         of_handler, ARRAY_LEN(of_handler));
}

static void check_metadata(const struct security_check *check, const json_t *metadata, const char *at)
{
    TREE_EACH_FIELD(annotation, tree_get(metadata, "annotations")) {
        const char *profile = json_string_value(annotation.value);

        if ((strstr(annotation.key, "apparmor.security.beta.kubernetes.io/") ||
             strstr(annotation.key, "seccomp.security.alpha.kubernetes.io/")) &&
            !text_starts(profile, "localhost/") &&
            !is_allowed(annotation.value, "runtime/default docker/default"))
            report(check, FORMAT("%s.annotations.%s", at, annotation.key), "lifts a security profile");
    }
    if (json_array_size(tree_get(metadata, "finalizers")))
        report(check, FORMAT("%s.finalizers", at), "can keep the pods from ever being removed");
}

void pod_security_check(const struct job *job, bool only_warn, struct findings *findings)
{
    static const char *const lists[] = {"initContainers", "containers"};
    const struct security_check check = {job, only_warn, findings};

    JOB_EACH_ENTRY(role, job) {
        const json_t *spec = tree_get(job->roles[role].template, "spec");
        const char *at = ROLE_PATH(&job->roles[role], ".template.spec");

        check_metadata(&check, tree_get(job->roles[role].template, "metadata"),
                       ROLE_PATH(&job->roles[role], ".template.metadata"));
        check_fields(&check, spec, at, of_pod, ARRAY_LEN(of_pod));
        check_fields(&check, spec, at, of_both, ARRAY_LEN(of_both));
        for (size_t i = 0; i < ARRAY_LEN(lists); i++)
            TREE_EACH(container, tree_get(spec, lists[i]))
                check_container(&check, container, !json_is_false(tree_get(spec, "hostUsers")),
                                FORMAT("%s.%s[%zu]", at, lists[i], TREE_INDEX(container)));
        if (text_starts(tree_text(spec, "priorityClassName"), "system-"))
            report(&check, FORMAT("%s.priorityClassName", at), "lets the pods evict any other");
        if (tree_int(spec, "terminationGracePeriodSeconds", 0) > LONGEST_GRACE_SECONDS)
            report(&check, FORMAT("%s.terminationGracePeriodSeconds", at),
                   "lets the pods hold their room for over an hour once they are told to stop");
    }
}

bool namespace_is_system(const char *name)
{
    return text_starts(name, "kube-") || text_starts(name, "gke-") || text_starts(name, "gmp-") ||
           text_equal(name, MUSTER_NAMESPACE);
}
