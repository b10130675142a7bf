/* What an API server asks of a Secret of each type, and of a Service's ports. A gateway that took less would
 * learn of the fault only from each cluster that it made a copy in. */
#include "api/kube/names.h"
#include "api/objects/companion.h"
#include "base/crypto/crypto.h"

static void check_json(const json_t *secret, const char *key, struct findings *findings)
{
    const char *value = tree_entry(secret, "data", key);
    text_auto bytes = {0};

    crypto_unbase64_bytes(text_or(value, ""), &bytes);
    json_error_t fault = {0};
    json_auto_t *tree = tree_read(text_get(&bytes), bytes.length, 0, &fault);
    if (value && !json_is_object(tree))
        findings_error(findings, FORMAT("data.%s", key),
                       "must be a JSON object, and is not one at line %d; `kubectl create secret "
                       "docker-registry` writes a valid one",
                       max_int(fault.line, 1));
}

void companion_check_secret(const json_t *secret, struct findings *findings)
{
    static const struct {
        const char *type, *key;
        const char *other_key; /* This one will do in its place. */
        bool is_json, needs_value;
    } needs[] = {{"dockerconfigjson", ".dockerconfigjson", .is_json = true},
                 {"dockercfg", ".dockercfg", .is_json = true},
                 {"tls", "tls.crt"},
                 {"tls", "tls.key"},
                 {"ssh-auth", "ssh-privatekey", .needs_value = true},
                 {"basic-auth", "username", .other_key = "password"}};

    for (size_t i = 0; i < ARRAY_LEN(needs); i++) {
        const char *type = FORMAT("kubernetes.io/%s", needs[i].type),
                   *value = tree_entry(secret, "data", needs[i].key);

        if (!tree_is(secret, "type", type))
            continue;
        if (value ? needs[i].needs_value && !*value
                  : !needs[i].other_key || !tree_entry(secret, "data", needs[i].other_key))
            findings_missing(findings, FORMAT("data.%s", needs[i].key),
                             FORMAT(" in a Secret of type %s; add it, or remove the type", type));
        else if (needs[i].is_json)
            check_json(secret, needs[i].key, findings);
    }
}

/* This is IANA's rule for the name of a service. */
static bool is_port_name(const char *name)
{
    return name_is_valid(name, NAME_DNS_LABEL) && strlen(name) <= 15 && !strstr(name, "--") &&
           name[strspn(name, "0123456789-")];
}

static void check_target(const json_t *port, const char *path, struct findings *findings)
{
    const char *name = tree_text(port, "targetPort");
    int64_t number = name ? 0 : tree_int(port, "targetPort", 0);

    if (name ? *name && !is_port_name(name) : number < 0 || number > UINT16_MAX)
        findings_error(findings, FORMAT("%s.targetPort", path),
                       "must be a number up to 65535, with no quotes, or the name of a container's port");
}

void companion_check_ports(const json_t *spec, struct findings *findings)
{
    json_t *ports = tree_get(spec, "ports");
    json_auto_t *names = json_object();
    json_auto_t *numbers = json_object();

    TREE_EACH(port, ports) {
        const char *path = FORMAT("spec.ports[%zu]", TREE_INDEX(port)),
                   *name = text_or(tree_text(port, "name"), ""),
                   *number = FORMAT("%lld/%s", (long long)tree_int(port, "port", 0),
                                    text_or(tree_text(port, "protocol"), "TCP"));

        if (!*name && json_array_size(ports) > 1)
            findings_missing(findings, FORMAT("%s.name", path), " when there are several ports; add one");
        else if (*name && (!name_is_valid(name, NAME_DNS_LABEL) || json_object_get(names, name)))
            findings_error(findings, FORMAT("%s.name", path), "must be no other port's, and %s",
                           name_rule_text(NAME_DNS_LABEL));
        if (json_object_get(numbers, number))
            findings_error(findings, FORMAT("%s.port", path),
                           "is an earlier entry's too; remove one of them");
        check_target(port, path, findings);
        json_object_set_new(names, name, json_true());
        json_object_set_new(numbers, number, json_true());
    }
}
