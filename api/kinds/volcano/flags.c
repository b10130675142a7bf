/* The arguments of Volcano's job plugins. */
#include "api/kinds/volcano/volcano.h"
#include "api/schema/schema.h"

enum flag_type {
    FLAG_TEXT,
    FLAG_SWITCH,
    FLAG_NUMBER,
    FLAG_TASK /* The flag names a task that must exist. */
};

static const struct plugin_flag {
    const char *plugin, *name, *fallback;
    enum flag_type type;
} flags[] = {
    {"svc", "publish-not-ready-addresses", "false", FLAG_SWITCH},
    {"svc", "disable-network-policy", "false", FLAG_SWITCH},
    {"svc", "inject-hosts-env", "true", FLAG_SWITCH},
    {"ssh", "ssh-key-file-path", "/root/.ssh"},
    {"ssh", "ssh-private-key", ""},
    {"ssh", "ssh-public-key", ""},
    {"ssh", "ssh-port", "22", FLAG_NUMBER},
    {"pytorch", "master", "master", FLAG_TASK},
    {"pytorch", "worker", "worker"},
    {"pytorch", "port", "23456", FLAG_NUMBER},
    {"pytorch", "wait-master-enabled", "false", FLAG_SWITCH},
    {"pytorch", "wait-master-timeout", "300", FLAG_NUMBER},
    {"pytorch", "wait-master-image", "busybox:1.36.1"},
    {"tensorflow", "ps", "ps"},
    {"tensorflow", "worker", "worker"},
    {"tensorflow", "chief", "chief"},
    {"tensorflow", "evaluator", "evaluator"},
    {"tensorflow", "port", "2222", FLAG_NUMBER},
    {"mpi", "master", "master", FLAG_TASK},
    {"mpi", "worker", "worker", FLAG_TASK},
    {"mpi", "port", "22", FLAG_NUMBER},
    {"ray", "head", "head", FLAG_TASK},
    {"ray", "headContainer", "head"},
    {"ray", "worker", "worker"},
    {"ray", "workerContainer", "worker"},
    {"ray", "port", "6379", FLAG_NUMBER},
    {"ray", "dashboardPort", "8265", FLAG_NUMBER},
    {"ray", "clientPort", "10001", FLAG_NUMBER},
};

static const struct plugin_flag *find_flag(const char *plugin, const char *name, size_t length)
{
    for (size_t i = 0; i < ARRAY_LEN(flags); i++)
        if (text_equal(flags[i].plugin, plugin) && strlen(flags[i].name) == length &&
            strncmp(flags[i].name, name, length) == 0)
            return &flags[i];
    return NULL;
}

/* Reads one flag as Go does, as --name=value, --name value or a bare switch, and moves `at` past it. */
static const struct plugin_flag *next_flag(const char *plugin, const json_t *arguments, size_t *at,
                                           const char **value)
{
    const char *text = text_or(json_string_value(json_array_get(arguments, (*at)++)), "");
    const char *name = text + strspn(text, "-"), *equals = strchr(name, '=');
    const struct plugin_flag *flag = name > text ? find_flag(plugin, name, strcspn(name, "=")) : NULL;

    if (flag)
        *value = equals                      ? equals + 1
                 : flag->type == FLAG_SWITCH ? "true"
                                             : json_string_value(json_array_get(arguments, (*at)++));
    return flag;
}

const char *volcano_flag(const struct job *job, const char *plugin, const char *name)
{
    const struct plugin_flag *wanted = mem_check((void *)find_flag(plugin, name, strlen(name)));
    const json_t *arguments = json_object_get(tree_get(job->options, "plugins"), plugin);
    const char *result = wanted->fallback, *value = NULL;

    for (size_t at = 0; at < json_array_size(arguments);)
        if (next_flag(plugin, arguments, &at, &value) == wanted && value)
            result = value;
    return result;
}

bool volcano_switch(const struct job *job, const char *plugin, const char *name)
{
    const char *value = volcano_flag(job, plugin, name);

    return *value && strchr("1tT", *value);
}

int volcano_number(const struct job *job, const char *plugin, const char *name)
{
    return (int)strtol(volcano_flag(job, plugin, name), NULL, 10);
}

void volcano_check_flags(const struct job *job, const char *plugin, const json_t *arguments, const char *path,
                         struct findings *findings)
{
    static const char *const switches[] = {"1", "t", "T", "true",  "TRUE",  "True",
                                           "0", "f", "F", "false", "FALSE", "False"};
    json_auto_t *known = json_object();

    for (size_t i = 0; i < ARRAY_LEN(flags); i++)
        if (text_equal(flags[i].plugin, plugin))
            json_object_set_new(known, FORMAT("--%s", flags[i].name), json_true());
    for (size_t at = 0; at < json_array_size(arguments);) {
        const char *field = FORMAT("%s[%zu]", path, at), *value = NULL;
        autofree char *advice =
            json_object_size(known)
                ? schema_suggest(text_or(json_string_value(json_array_get(arguments, at)), ""), known)
                : xstrdup("; this plugin takes none");
        const struct plugin_flag *flag = next_flag(plugin, arguments, &at, &value);
        int64_t amount;

        if (!flag)
            findings_error(findings, field, "unknown argument%s", advice);
        else if (!value)
            findings_error(findings, field, "needs a value, as in --%s=%s", flag->name, flag->fallback);
        else if (flag->type == FLAG_SWITCH && text_index(value, switches, ARRAY_LEN(switches)) < 0)
            findings_error(findings, field, "--%s must be true or false", flag->name);
        else if (flag->type == FLAG_NUMBER && (!text_to_int(value, &amount) || amount < 1 || amount > 65535))
            findings_error(findings, field, "--%s must be a number from 1 to 65535", flag->name);
    }
    ARRAY_EACH(flag, flags, ARRAY_LEN(flags))
        if (flag->type == FLAG_TASK && text_equal(flag->plugin, plugin) &&
            job_role(job, volcano_flag(job, plugin, flag->name)) < 0)
            findings_error(findings, path, "needs a task named \"%.80s\"; add it, or name another with --%s=",
                           volcano_flag(job, plugin, flag->name), flag->name);
}
