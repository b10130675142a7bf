/* The files of deploy/, with what depends on the schemas and on --serve filled in. */
#include "api/kinds/kinds.h"
#include "api/schema.h"
#include "base/document.h"
#include "base/embed.h"
#include "cli/commands.h"
#include "cli/output.h"

EMBED(crds_yaml, "deploy/crds.yaml");
EMBED(served_yaml, "deploy/served.yaml");
EMBED(operator_yaml, "deploy/operator.yaml");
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

static json_t *served_version(const struct kind *kind, bool stored)
{
    static const char marker[] = "ROLES";
    text_auto text = {0};
    const char *rest = served_yaml;

    for (const char *found; (found = strstr(rest, marker)); rest = found + strlen(marker))
        text_printf(&text, "%.*s%s", (int)(found - rest), rest, text_or(kind->roles_field, "none"));
    text_printf(&text, "%s", rest);
    json_auto_t *documents = parse(text.data);
    json_t *by_framework = json_array_get(documents, 0),
           *own = json_object_get(by_framework, kind->framework->name);
    json_t *version = json_incref(own ? own : json_object_get(by_framework, "default"));
    tree_set(version, "name", json_string(strchr(kind->api_version, '/') + 1));
    tree_set(version, "storage", json_boolean(stored));
    return version;
}

static char *group_of(const struct kind *kind)
{
    return xstrndup(kind->api_version, strcspn(kind->api_version, "/"));
}

static void add_served_crd(json_t *objects, const struct kind *kind)
{
    autofree char *resource = kinds_resource_name(kind);
    autofree char *group = group_of(kind);
    json_t *crd;

    /* A group with no dot is Kubernetes's own. */
    if (!strchr(group, '.'))
        return;
    crd = json_pack("{s:s,s:s,s:{s:s},s:{s:s,s:s,s:{s:s,s:s}}}", "apiVersion", "apiextensions.k8s.io/v1",
                    "kind", "CustomResourceDefinition", "metadata", "name", resource, "spec", "group", group,
                    "scope", "Namespaced", "names", "kind", kind->name, "plural", kind->plural);
    if (text_equal(kind->framework->name, "volcano"))
        tree_set(crd, "spec.names.shortNames", json_pack("[s,s]", "vcjob", "vj"));
    for (const struct kind *version = kind; version; version = kinds_by_resource(resource, version))
        json_array_append_new(tree_array(crd, "spec.versions"), served_version(version, version == kind));
    json_array_append_new(objects, crd);
}

static void add_rule(json_t *role, const char *group, const char *plural, const char *subresource,
                     json_t *verbs)
{
    json_array_append_new(tree_get(role, "rules"),
                          json_pack("{s:[s],s:[s+],s:o}", "apiGroups", group, "resources", plural,
                                    subresource, "verbs", verbs));
}

static void add_operator(json_t *objects, const struct kind **served, size_t count, const char *image)
{
    json_auto_t *all = parse(operator_yaml);
    json_t *role = tree_find(all, "kind", "ClusterRole"), *deployment = tree_find(all, "kind", "Deployment");
    json_t *container = json_array_get(tree_get(deployment, "spec.template.spec.containers"), 0);

    tree_set(container, "image", tree_string(image));
    for (size_t i = 0; i < count; i++) {
        autofree char *group = group_of(served[i]);
        autofree char *resource = kinds_resource_name(served[i]);

        add_rule(role, group, served[i]->plural, "",
                 json_pack("[s,s,s,s]", "list", "watch", "patch", "delete"));
        add_rule(role, group, served[i]->plural, "/status", json_pack("[s]", "patch"));
        add_rule(role, group, served[i]->plural, "/finalizers", json_pack("[s]", "update"));
        json_array_append_new(tree_get(container, "args"), tree_format("--serve=%s", resource));
    }
    TREE_EACH(object, all)
        if (image || object != deployment)
            json_array_append(objects, object);
}

static int run(const struct invocation *invocation)
{
    const char *what = invocation->arguments[0];
    autofree const struct kind **served = NULL;
    size_t count = 0;
    json_auto_t *objects = json_array();

    if (!served_kinds(invocation, &served, &count))
        return EXIT_USAGE;
    if (text_equal(what, "crds")) {
        add_crds(objects);
        for (size_t i = 0; i < count; i++)
            add_served_crd(objects, served[i]);
    } else if (text_equal(what, "operator")) {
        add_crds(objects);
        add_operator(objects, served, count, flag_value(invocation, "image"));
    } else if (text_equal(what, "gateway")) {
        json_auto_t *access = parse(gateway_yaml);
        json_array_extend(objects, access);
    } else {
        return fail_usage(invocation, "expected crds, operator or gateway, not \"%s\"", what);
    }
    print_objects(objects, wants_json(invocation));
    return EXIT_DONE;
}

const struct command command_manifests = {
    "manifests",
    "crds|operator|gateway",
    "Print what a member cluster needs, for `kubectl apply --server-side -f -`",
    1,
    1,
    run,
    {
        SERVE_FLAG,
        {"image", 0, "IMAGE", "with `operator`: add a Deployment that runs this image"},
        {"output", 'o', "json|yaml", "the format; YAML if unset"},
    }};
