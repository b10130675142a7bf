#include "cli/install/installation.h"

#include "api/kinds/kinds.h"
#include "api/kube/names.h"
#include "api/objects/companion.h"
#include "api/schema/schema.h"
#include "base/crypto/crypto.h"
#include "base/embed.h"
#include "base/file.h"
#include "base/json/document.h"
#include "cli/install/served.h"
#include "operator/config/config.h"

EMBED(crds_yaml, "deploy/crds.yaml");
EMBED(served_yaml, "deploy/served.yaml");
EMBED(operator_yaml, "deploy/operator.yaml");
EMBED(access_yaml, "deploy/gateway-access.yaml");
EMBED(gateway_yaml, "deploy/gateway.yaml");

static json_t *parse(const char *text)
{
    struct error unused;

    return mem_check(document_parse(text, strlen(text), &unused));
}

static void add_crds(json_t *objects)
{
    json_auto_t *crds = parse(crds_yaml);
    json_t *version = json_array_get(tree_get(json_array_get(crds, 0), "spec.versions"), 0);

    json_auto_t *fields = schema_to_openapi("MusterJobSpec");

    json_object_update(tree_get(version, "schema.openAPIV3Schema.properties.spec"), fields);
    json_array_extend(objects, crds);
}

static json_t *served_version(const struct kind *kind, const char *entry, bool stored)
{
    static const char marker[] = "ROLES";
    text_auto text = {0};
    const char *rest = served_yaml;

    for (const char *found; (found = strstr(rest, marker)); rest = found + strlen(marker))
        text_printf(&text, "%.*s%s", (int)(found - rest), rest, text_or(kind->roles_field, "none"));
    text_printf(&text, "%s", rest);
    json_auto_t *documents = parse(text.data);
    json_t *by_framework = json_array_get(documents, 0), *own = json_object_get(by_framework, entry);
    json_t *version = json_incref(own ? own : json_object_get(by_framework, "default"));
    tree_set(version, "name", json_string(strchr(kind->api_version, '/') + 1));
    tree_set(version, "storage", json_boolean(stored));
    return version;
}

static char *group_of(const struct kind *kind)
{
    return xstrndup(kind->api_version, strcspn(kind->api_version, "/"));
}

static json_t *new_crd(const char *group, const char *kind, const char *plural, bool namespaced)
{
    return json_pack("{s:s,s:s,s:{s:s++},s:{s:s,s:s,s:{s:s,s:s}}}", "apiVersion", "apiextensions.k8s.io/v1",
                     "kind", "CustomResourceDefinition", "metadata", "name", plural, ".", group, "spec",
                     "group", group, "scope", namespaced ? "Namespaced" : "Cluster", "names", "kind", kind,
                     "plural", plural);
}

/* Returns whether jobs of `kind` name objects of the `other` kind. */
static bool goes_with(const struct kind *kind, const struct companion_kind *other)
{
    return other->is_definition && text_equal(other->api_version, kind->api_version) &&
           kind != &kind_musterjob;
}

static void add_served_crd(json_t *objects, const struct kind *kind)
{
    autofree char *resource = kinds_resource_name(kind);
    autofree char *group = group_of(kind);

    /* A group with no dot is Kubernetes's own. */
    if (!strchr(group, '.'))
        return;
    json_t *crd = new_crd(group, kind->name, kind->plural, true);
    if (kind == &kind_volcano)
        tree_set(crd, "spec.names.shortNames", json_pack("[s,s]", "vcjob", "vj"));
    for (const struct kind *version = kind; version; version = kinds_by_resource(resource, version))
        json_array_append_new(tree_array(crd, "spec.versions"),
                              served_version(version, version->framework->name, version == kind));
    json_array_append_new(objects, crd);
    ARRAY_EACH(other, companion_kinds, companion_kind_count) {
        if (!goes_with(kind, other))
            continue;
        json_array_append_new(objects,
                              crd = new_crd(group, other->name, other->plural, !other->cluster_scoped));
        json_array_append_new(tree_array(crd, "spec.versions"), served_version(kind, "definition", true));
    }
}

static void add_rule(json_t *role, const char *group, const char *plural, const char *subresource,
                     json_t *verbs)
{
    json_array_append_new(tree_get(role, "rules"),
                          json_pack("{s:[s],s:[s+],s:o}", "apiGroups", group, "resources", plural,
                                    subresource, "verbs", verbs));
}

static json_t *container_of(const json_t *deployment)
{
    return json_array_get(tree_get(deployment, "spec.template.spec.containers"), 0);
}

static int add_config(json_t *objects, json_t *deployment, const char *path)
{
    struct operator_config config;
    struct error error;
    autofree char *text = file_read_text(path, &error);

    if (!text || !operator_config_load(&config, path, &error))
        return fail("%s", error.text);
    json_decref(config.document);
    json_array_append_new(objects, json_pack("{s:s,s:s,s:{s:s,s:s},s:{s:o}}", "apiVersion", "v1", "kind",
                                             "ConfigMap", "metadata", "name", "muster-operator", "namespace",
                                             MUSTER_NAMESPACE, "data", "config.yaml", tree_string(text)));
    /* The hash makes a change of the config restart the pods. */
    tree_set_entry(deployment, "spec.template.metadata.annotations", ANNOTATION_HASH,
                   crypto_sha256_text(text).hex);
    tree_set(deployment, "spec.template.spec.volumes",
             json_pack("[{s:s,s:{s:s}}]", "name", "config", "configMap", "name", "muster-operator"));
    tree_set(container_of(deployment), "volumeMounts",
             json_pack("[{s:s,s:s}]", "name", "config", "mountPath", "/etc/muster"));
    json_array_append_new(tree_get(container_of(deployment), "args"),
                          json_string("--config=/etc/muster/config.yaml"));
    return EXIT_DONE;
}

int installation_add_operator(json_t *objects, const struct invocation *invocation)
{
    json_auto_t *all = parse(operator_yaml);
    json_t *role = tree_find(all, "kind", "ClusterRole"), *deployment = tree_find(all, "kind", "Deployment");
    const char *config = flag_value(invocation, "operator-config");
    autofree const struct kind **served = NULL;
    size_t count = 0;

    if (!served_kinds(invocation, &served, &count))
        return EXIT_USAGE;
    add_crds(objects);
    tree_set(container_of(deployment), "image",
             tree_string(text_or(flag_value(invocation, "image"), DEFAULT_IMAGE)));
    tree_set(container_of(deployment), "env",
             json_pack("[{s:s,s:O}]", "name", "MUSTER_IMAGE", "value",
                       tree_get(container_of(deployment), "image")));
    for (size_t i = 0; i < count; i++) {
        autofree char *group = group_of(served[i]);
        autofree char *resource = kinds_resource_name(served[i]);

        add_rule(role, group, served[i]->plural, "",
                 json_pack("[s,s,s,s]", "list", "watch", "patch", "delete"));
        add_rule(role, group, served[i]->plural, "/status", json_pack("[s]", "patch"));
        add_rule(role, group, served[i]->plural, "/finalizers", json_pack("[s]", "update"));
        for (size_t j = 0; j < companion_kind_count; j++)
            if (goes_with(served[i], &companion_kinds[j]))
                add_rule(role, group, companion_kinds[j].plural, "", json_pack("[s,s]", "list", "watch"));
        json_array_append_new(tree_get(container_of(deployment), "args"),
                              tree_format("--serve=%s", resource));
    }
    TREE_EACH(object, all)
        if (object != deployment)
            json_array_append(objects, object);
    if (flag_value(invocation, "no-deployment"))
        return EXIT_DONE;
    int status = config ? add_config(objects, deployment, config) : EXIT_DONE;
    json_array_append(objects, deployment);
    return status;
}

int installation_add_crds(json_t *objects, const struct invocation *invocation)
{
    autofree const struct kind **served = NULL;
    size_t count = 0;

    if (!served_kinds(invocation, &served, &count))
        return EXIT_USAGE;
    add_crds(objects);
    for (size_t i = 0; i < count; i++)
        add_served_crd(objects, served[i]);
    return EXIT_DONE;
}

void installation_add_access(json_t *objects)
{
    json_auto_t *access = parse(access_yaml);

    json_array_extend(objects, access);
}

void installation_add_gateway(json_t *objects, const char *image)
{
    json_auto_t *all = parse(gateway_yaml);

    tree_set(container_of(tree_find(all, "kind", "Deployment")), "image", tree_string(image));
    /* The first object is the namespace, which the gateway's access has too. */
    json_array_remove(all, 0);
    json_array_extend(objects, all);
}
