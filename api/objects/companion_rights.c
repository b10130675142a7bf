/* What only a namespace that an admin has allowed may have in its companions. */
#include "api/objects/companion.h"

#include <string.h>

struct rights_check {
    const json_t *object;
    bool only_warn;
    struct findings *findings;
};

static void report(const struct rights_check *check, const char *field, const char *what)
{
    (check->only_warn ? findings_warn
                      : findings_error)(check->findings, field,
                                        "%s, which a gateway refuses unless an admin has run `muster "
                                        "namespace allow %s --lift companions`; remove it, or ask for that",
                                        what, tree_text(check->object, "metadata.namespace"));
}

/* Clouds and controllers act on annotations: they give an account a cloud's identity, and a Service an
 * address. */
static void check_annotations(const struct rights_check *check)
{
    static const char *const harmless[] = {
        "kubectl.kubernetes.io/",    "prometheus.io/", "meta.helm.sh/", "helm.sh/", "app.kubernetes.io/",
        "kubernetes.io/description", "muster.dev/"};

    TREE_EACH_FIELD(note, tree_get(check->object, "metadata.annotations")) {
        bool known = !strchr(note.key, '/');

        for (size_t i = 0; i < ARRAY_LEN(harmless); i++)
            known |= text_starts(note.key, harmless[i]);
        if (!known)
            report(check, FORMAT("metadata.annotations.%s", note.key),
                   "may have a cloud or a controller grant something");
    }
}

static bool is_set(const json_t *value)
{
    return json_string_length(value) || json_array_size(value) || json_object_size(value) ||
           json_integer_value(value);
}

static void check_service(const struct rights_check *check, const json_t *spec)
{
    static const char *const addresses[] = {"externalIPs", "loadBalancerIP", "healthCheckNodePort"};

    if (tree_get(spec, "type") && !tree_is(spec, "type", "ClusterIP"))
        report(check, "spec.type", "reaches outside the cluster");
    for (size_t i = 0; i < ARRAY_LEN(addresses); i++)
        if (is_set(tree_get(spec, addresses[i])))
            report(check, FORMAT("spec.%s", addresses[i]), "claims an outside address");
    if (is_set(tree_get(spec, "clusterIP")) && !tree_is(spec, "clusterIP", "None"))
        report(check, "spec.clusterIP", "claims an address");
    TREE_EACH(address, tree_get(spec, "clusterIPs"))
        if (!text_equal(json_string_value(address), "None"))
            report(check, "spec.clusterIPs", "claims an address");
    TREE_EACH(port, tree_get(spec, "ports"))
        if (is_set(tree_get(port, "nodePort")))
            report(check, FORMAT("spec.ports[%zu].nodePort", TREE_INDEX(port)), "opens a port on every node");
}

void companion_check_rights(const json_t *object, bool only_warn, struct findings *findings)
{
    static const char *const of_claim[] = {"spec.volumeName", "spec.selector",
                                           "spec.dataSourceRef.namespace"};
    const struct rights_check check = {object, only_warn, findings};

    if (!tree_is(object, "kind", "ConfigMap"))
        check_annotations(&check);
    if (tree_is(object, "kind", "Service"))
        check_service(&check, tree_get(object, "spec"));
    for (size_t i = 0; tree_is(object, "kind", KIND_CLAIM) && i < ARRAY_LEN(of_claim); i++)
        if (is_set(tree_get(object, of_claim[i])))
            report(&check, of_claim[i], "picks a volume that may have another's data");
    TREE_EACH(request, tree_get(object, "spec.spec.devices.requests"))
        if (tree_true(request, "exactly.adminAccess"))
            report(&check, FORMAT("spec.spec.devices.requests[%zu].exactly.adminAccess", TREE_INDEX(request)),
                   "reaches devices that others use");
}
