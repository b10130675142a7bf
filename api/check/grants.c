#include "api/check/grants.h"

#include <ctype.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define PUNCTUATION "_./:@+-"
#define LIFTABLE \
    "seccomp apparmor selinux proc-mount probe-host system-priority finalizers grace-period companions"

enum { LONGEST_VALUE = 400, HIGHEST_PORT = 65535 };

static bool is_one_of(const char *word, const char *words)
{
    return strstr(FORMAT(" %s ", words), FORMAT(" %s ", word));
}

static bool is_made_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

/* Each of these returns the value in its one spelling, or NULL. */
static char *read_capability(const char *value)
{
    char *name = xstrdup(value + (strncasecmp(value, "CAP_", strlen("CAP_")) ? 0 : strlen("CAP_")));

    for (char *at = name; *at; at++)
        *at = (char)toupper(*at);
    if (is_made_of(name, ALPHANUMERIC "_") && !text_starts(name, "CAP_"))
        return name;
    free(name);
    return NULL;
}

static char *path_of(const char *value)
{
    return xstrndup(value, strlen(value) - (text_ends(value, GRANT_READ_ONLY) ? strlen(GRANT_READ_ONLY) : 0));
}

static char *read_path(const char *value)
{
    autofree char *path = path_of(value);
    text_auto clean = {0};

    if (*path != '/')
        return NULL;
    for (char *rest = path, *step; (step = strsep(&rest, "/"));) {
        if (text_equal(step, "..") || text_ends(step, GRANT_READ_ONLY))
            return NULL;
        if (*step && !text_equal(step, "."))
            text_printf(&clean, "/%s", step);
    }
    return xasprintf("%s%s", text_or(clean.data, "/"),
                     text_ends(value, GRANT_READ_ONLY) ? GRANT_READ_ONLY : "");
}

static char *read_port(const char *value)
{
    int64_t port = 0;

    return text_to_int(value, &port) && port > 0 && port <= HIGHEST_PORT ? xasprintf("%d", (int)port) : NULL;
}

static char *read_image(const char *value)
{
    const char *plus = strchr(value, '+');

    return isalnum(*value) && (!plus || (strlen(plus + 1) == GRANT_DIGEST_LENGTH &&
                                         is_made_of(plus + 1, "0123456789abcdef")))
               ? xstrdup(value)
               : NULL;
}

static char *read_sysctl(const char *value)
{
    return isalpha(*value) && strpbrk(value, "./") ? xstrdup(value) : NULL;
}

static char *read_lifted(const char *value)
{
    return is_one_of(value, LIFTABLE) ? xstrdup(value) : NULL;
}

/* Each of these returns why the value amounts to control of a node, or NULL. */
static const char *danger_of_capability(const char *name, const json_t *grants)
{
    /* Any other is taken to be dangerous, so that a new one is too. */
    static const char *const confined =
        "IPC_LOCK IPC_OWNER LEASE NET_ADMIN NET_BROADCAST NET_RAW SYS_NICE SYS_PTRACE SYS_RESOURCE";

    return is_one_of(name, confined) ? NULL : "that capability reaches beyond the container";
}

static bool is_within(const char *path, const char *folder)
{
    return text_equal(folder, "/") || (text_starts(path, folder) && strchr("/", path[strlen(folder)]));
}

static const char *danger_of_path(const char *value, const json_t *grants)
{
    static const char *const for_pods[] = {
        "/dev/infiniband", "/dev/shm", "/dev/gdrdrv",    "/dev/fuse",
        "/dev/kfd",        "/dev/dri", "/dev/hugepages", "/dev/aperture_devices"};
    static const char *const drivers[] = {"/home/kubernetes/bin", "/var/lib/tcpx", "/var/lib/tcpxo"};
    static const char *const secrets[] = {
        "/boot", "/dev", "/etc", "/home/kubernetes", "/mnt/stateful_partition", "/proc", "/root",
        "/run",  "/tmp", "/var"};
    static const char *const programs[] = {"/bin",  "/home", "/lib", "/lib64", "/opt",
                                           "/sbin", "/snap", "/sys", "/usr"};
    autofree char *path = path_of(value);
    bool writes = text_equal(path, value), is_driver = false;

    TREE_EACH(other, (json_t *)grants) {
        const char *text = json_string_value(other);

        if (text_starts(text, GRANT_HOST_PATH "=") && !text_ends(text, GRANT_READ_ONLY) &&
            is_within(path, strchr(text, '=') + 1) && !text_equal(path, strchr(text, '=') + 1))
            return "a job may write to a folder above it, and so make it a link to any of the node's files";
    }
    for (size_t i = 0; i < ARRAY_LEN(for_pods); i++)
        if (is_within(path, for_pods[i]) || text_starts(path, "/dev/nvidia"))
            return NULL;
    for (size_t i = 0; i < ARRAY_LEN(drivers); i++)
        is_driver |= is_within(path, drivers[i]);
    for (size_t i = 0; i < ARRAY_LEN(secrets) && !is_driver; i++)
        if (is_within(path, secrets[i]) || is_within(secrets[i], path))
            return "a node keeps credentials, sockets or disks there";
    for (size_t i = 0; i < ARRAY_LEN(programs) && writes; i++)
        if (is_driver || is_within(path, programs[i]))
            return "a job could change what the node, or other people's pods, will run";
    return NULL;
}

static const char *danger_of_lifted(const char *rule, const json_t *grants)
{
    if (is_one_of(rule, "proc-mount selinux"))
        return "a job gets at files that steer the node's kernel";
    if (text_equal(rule, "system-priority"))
        return "a job can evict any other pod";
    if (text_equal(rule, "companions"))
        return "a job can claim any free volume, outside address or cloud identity";
    return NULL;
}

static const struct grant_kind {
    const char *name;
    char *(*read)(const char *value); /* A kind that takes no value has none. */
    const char *form;
    const char *(*judge)(const char *value, const json_t *grants);
    const char *danger; /* Every grant of the kind amounts to control of a node, for this reason. */
} kinds[] = {
    {GRANT_CAPABILITY, read_capability, "a Linux capability, such as IPC_LOCK", danger_of_capability},
    {GRANT_HOST_PATH, read_path,
     "an absolute path with no .. in it, and :ro after it if it is only to be read", danger_of_path},
    {GRANT_HOST_NETWORK,
     .danger = "a job can read the node's traffic, and reach its local services and its cloud credentials"},
    {GRANT_HOST_PORT, read_port, "a port from 1 to 65535"},
    {GRANT_HOST_IPC},
    {GRANT_HOST_PID, .danger = "a job can signal the node's processes, and read other pods' secrets"},
    {GRANT_IMAGE, read_image, "an image, just as the manifest names it",
     .danger = "whoever can change that image, or what it reads, is root on the node"},
    {GRANT_PRIVILEGED, .danger = "a privileged container is root on the node"},
    {GRANT_SYSCTL, read_sysctl, "the name of a sysctl, such as net.core.somaxconn"},
    {GRANT_LIFT, read_lifted, "one of: " LIFTABLE, danger_of_lifted},
};

static const struct grant_kind *kind_of(const char *grant)
{
    size_t length = strcspn(grant, "=");

    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (strlen(kinds[i].name) == length && text_starts(grant, kinds[i].name))
            return &kinds[i];
    return NULL;
}

static const char *value_of(const char *grant)
{
    return strchr(grant, '=') ? strchr(grant, '=') + 1 : NULL;
}

char *grant_read(const char *text, struct error *error)
{
    const struct grant_kind *kind = kind_of(text);
    const char *value = value_of(text);
    text_auto known = {0};

    for (size_t i = 0; !kind && i < ARRAY_LEN(kinds); i++)
        text_join(&known, ", ", "%s%s", kinds[i].name, kinds[i].read ? "=VALUE" : "");
    if (kind && !kind->read && !value)
        return xstrdup(text);
    bool is_plain = value && strlen(value) <= LONGEST_VALUE && is_made_of(value, ALPHANUMERIC PUNCTUATION);
    autofree char *clean = kind && kind->read && is_plain ? kind->read(value) : NULL;
    if (clean)
        return xasprintf("%s=%s", kind->name, clean);
    if (!kind)
        error_set(error, "\"%.80s\" is no grant; use one of %s", text, known.data);
    else if (kind->read && value && *value && !is_plain)
        error_set(error,
                  "%s cannot be \"%.80s\"; it takes only letters, digits and " PUNCTUATION
                  ", and at most %d of them",
                  kind->name, value, LONGEST_VALUE);
    else if (kind->read)
        error_set(error, "%s cannot be \"%.80s\"; it takes %s", kind->name, text_or(value, ""), kind->form);
    else
        error_set(error, "%s takes no value; leave that out", kind->name);
    return NULL;
}

/* A path covers none below it, since a kubelet follows links there, which may lead anywhere. */
static bool covers(const char *grant, const char *needed)
{
    if (text_equal(grant, GRANT_EVERYTHING) || text_equal(grant, needed))
        return true;
    if (text_starts(needed, GRANT_HOST_PATH "="))
        return text_starts(needed, grant) && text_equal(needed + strlen(grant), GRANT_READ_ONLY);
    return (text_starts(needed, GRANT_CAPABILITY "=") && text_equal(grant, GRANT_CAPABILITY "=ALL")) ||
           (text_starts(needed, GRANT_IMAGE "=") && text_equal(grant, GRANT_PRIVILEGED));
}

bool grants_cover(const json_t *grants, const char *needed)
{
    TREE_EACH(grant, (json_t *)grants)
        if (covers(json_string_value(grant), needed))
            return true;
    return false;
}

static const char *danger_of(const char *grant, const json_t *grants)
{
    const struct grant_kind *kind = kind_of(grant);

    if (!kind)
        return NULL;
    return kind->judge ? kind->judge(text_or(value_of(grant), ""), grants) : kind->danger;
}

json_t *grants_dangers(const json_t *held, const json_t *added)
{
    json_auto_t *all = json_array();
    json_t *dangers = json_object();

    json_array_extend(all, (json_t *)added);
    json_array_extend(all, (json_t *)held);
    TREE_EACH(each, json_array_size(added) ? all : NULL) {
        const char *grant = json_string_value(each), *danger = danger_of(grant, all);

        if (danger && (TREE_INDEX(each) < json_array_size(added) || !danger_of(grant, held)))
            json_object_set_new(dangers, grant, json_string(danger));
    }
    return dangers;
}

char *grants_as_flags(const json_t *grants)
{
    struct text flags = {0};

    TREE_EACH(each, (json_t *)grants) {
        const char *grant = json_string_value(each);

        text_join(&flags, " ", "--%.*s", (int)strcspn(grant, "="), grant);
        if (value_of(grant))
            text_printf(&flags, " %s", value_of(grant));
    }
    return text_take(&flags);
}
