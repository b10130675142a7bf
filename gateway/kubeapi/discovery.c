/* What is served: version, discovery, and as much OpenAPI as has kubectl leave validation to us. */
#include "api/queue.h"
#include "api/schema.h"
#include "gateway/kubeapi/exchange.h"

/* The release whose API this follows. */
#define MINOR "34"

static const struct kind queue_kind = {VOLCANO_QUEUE_API_VERSION, "Queue", "queues", "VolcanoQueueSpec"};

/* Every job kind, then the queue, then NULL. */
static const struct kind *served(size_t index)
{
    return index < kind_count ? kinds[index] : index == kind_count ? &queue_kind : NULL;
}

static json_t *words(const char *text)
{
    json_t *list = json_array();

    for (size_t length; (length = strcspn(text, " ")); text += length + (text[length] == ' '))
        json_array_append_new(list, json_stringn(text, length));
    return list;
}

static json_t *add_resource(json_t *list, const char *name, const char *kind, bool namespaced,
                            const char *verbs)
{
    autofree char *singular = text_lower(strchr(name, '/') ? "" : kind);
    json_t *resource = json_pack("{s:s,s:s,s:b,s:s,s:o}", "name", name, "singularName", singular,
                                 "namespaced", namespaced, "kind", kind, "verbs", words(verbs));

    json_array_append_new(tree_array(list, "resources"), resource);
    return resource;
}

static json_t *list_resources(const char *api_version)
{
    static const char *const short_names[][2] = {
        {"muster.dev/v1", "mj"}, {"batch.volcano.sh/v1alpha1", "vcjob vj"}, {VOLCANO_QUEUE_API_VERSION, "q"}};
    json_auto_t *list = json_pack("{s:s,s:s,s:o}", "kind", "APIResourceList", "apiVersion", "v1",
                                  "groupVersion", tree_string(api_version));
    const struct kind *kind;

    if (text_equal(api_version, "v1")) {
        tree_set(add_resource(list, "pods", "Pod", true, "get list"), "shortNames", words("po"));
        tree_set(add_resource(list, "events", "Event", true, "list"), "shortNames", words("ev"));
        tree_set(add_resource(list, "namespaces", "Namespace", false, "get list"), "shortNames", words("ns"));
        add_resource(list, "pods/log", "Pod", true, "get");
    }
    for (size_t i = 0; (kind = served(i)); i++) {
        if (!text_equal(kind->api_version, api_version))
            continue;
        json_t *resource = add_resource(list, kind->plural, kind->name, kind != &queue_kind,
                                        "create delete get list patch update watch");
        for (size_t j = 0; j < ARRAY_LEN(short_names); j++)
            if (text_equal(short_names[j][0], api_version))
                tree_set(resource, "shortNames", words(short_names[j][1]));
        add_resource(list, FORMAT("%s/status", kind->plural), kind->name, kind != &queue_kind, "get");
        if (kind == &queue_kind)
            continue;
        tree_set(resource, "categories", words("all"));
        json_object_update_new(
            add_resource(list, FORMAT("%s/scale", kind->plural), "Scale", true, "get patch update"),
            json_pack("{s:s,s:s}", "group", "autoscaling", "version", "v1"));
    }
    return tree_get(list, "resources") ? json_incref(list) : NULL;
}

static json_t *type_of(const struct kind *kind)
{
    const char *slash = strchr(kind->api_version, '/');

    return json_pack("{s:s%,s:s,s:s}", "group", kind->api_version, (size_t)(slash - kind->api_version),
                     "version", slash + 1, "kind", kind->name);
}

static json_t *list_groups(void)
{
    json_t *list = json_pack("{s:s,s:s,s:[]}", "kind", "APIGroupList", "apiVersion", "v1", "groups"),
           *groups = tree_get(list, "groups");
    const struct kind *kind;

    for (size_t i = 0; (kind = served(i)); i++) {
        json_auto_t *type = type_of(kind);
        json_auto_t *version =
            json_pack("{s:s,s:O}", "groupVersion", kind->api_version, "version", tree_get(type, "version"));
        json_t *group = tree_find(groups, "name", tree_text(type, "group"));

        /* A bare `jobs` means the first group's, and must mean Kubernetes's own. */
        if (!group)
            json_array_insert_new(groups, tree_is(type, "group", "batch") ? 0 : json_array_size(groups),
                                  group = json_pack("{s:O,s:[],s:O}", "name", tree_get(type, "group"),
                                                    "versions", "preferredVersion", version));
        if (!tree_find(tree_get(group, "versions"), "groupVersion", kind->api_version))
            json_array_append(tree_get(group, "versions"), version);
    }
    return list;
}

static json_t *list_descriptions(void)
{
    json_t *paths = json_object();
    const struct kind *kind;

    for (size_t i = 0; (kind = served(i)); i++)
        json_object_set_new(paths, FORMAT("apis/%s", kind->api_version),
                            json_pack("{s:s+}", "serverRelativeURL", "/openapi/v3/apis/", kind->api_version));
    return json_pack("{s:o}", "paths", paths);
}

static json_t *describe(const char *api_version)
{
    json_auto_t *document = json_pack("{s:s,s:{s:s,s:s},s:{}}", "openapi", "3.0.0", "info", "title", "Muster",
                                      "version", MUSTER_VERSION, "paths");
    const struct kind *kind;

    for (size_t i = 0; (kind = served(i)); i++) {
        if (!text_equal(kind->api_version, api_version))
            continue;
        json_auto_t *type = type_of(kind);
        json_auto_t *operation = json_pack(
            "{s:O,s:[{s:s,s:s},{s:s,s:s}],s:{s:{s:{},s:{},s:{}}},s:{}}", "x-kubernetes-group-version-kind",
            type, "parameters", "name", "fieldValidation", "in", "query", "name", "dryRun", "in", "query",
            "requestBody", "content", "application/merge-patch+json", "application/json-patch+json",
            "application/apply-patch+yaml", "responses");
        json_object_set_new(tree_get(document, "paths"),
                            FORMAT("/apis/%s/%s%s/{name}", api_version,
                                   kind == &queue_kind ? "" : "namespaces/{namespace}/", kind->plural),
                            json_pack("{s:O}", "patch", operation));
        json_object_set_new(tree_object(document, "components.schemas"), kind->name,
                            json_pack("{s:s,s:[O],s:{s:{s:s},s:{s:s},s:{s:s},s:o,s:{s:s}}}", "type", "object",
                                      "x-kubernetes-group-version-kind", type, "properties", "apiVersion",
                                      "type", "string", "kind", "type", "string", "metadata", "type",
                                      "object", "spec", schema_to_openapi(kind->spec_type), "status", "type",
                                      "object"));
    }
    return tree_get(document, "components") ? json_incref(document) : NULL;
}

static json_t *find_document(const struct exchange *exchange, const char *path)
{
    json_auto_t *groups = exchange->group && !exchange->version ? list_groups() : NULL;
    json_t *group = groups ? tree_find(tree_get(groups, "groups"), "name", exchange->group) : NULL;

    if (group)
        json_object_update_new(group, json_pack("{s:s,s:s}", "kind", "APIGroup", "apiVersion", "v1"));
    if (group)
        return json_incref(group);
    if (text_equal(path, "/version"))
        return json_pack("{s:s,s:s,s:s,s:s,s:s,s:s,s:s,s:s,s:s}", "major", "1", "minor", MINOR, "gitVersion",
                         "v1." MINOR ".0+muster-" MUSTER_VERSION, "gitCommit", "", "gitTreeState", "",
                         "buildDate", "", "goVersion", "", "compiler", "", "platform", "linux");
    if (text_equal(path, "/api"))
        return json_pack("{s:s,s:[s],s:[]}", "kind", "APIVersions", "versions", "v1",
                         "serverAddressByClientCIDRs");
    if (text_equal(path, "/apis"))
        return list_groups();
    if (text_equal(path, "/openapi/v3"))
        return list_descriptions();
    if (text_starts(path, "/openapi/v3/apis/"))
        return describe(path + strlen("/openapi/v3/apis/"));
    return text_starts(path, "/api") && !*text_or(exchange->plural, "")
               ? list_resources(exchange->api_version)
               : NULL;
}

bool discovery_serve(struct exchange *exchange, const char *path)
{
    /* A protocol buffer that says only "swagger 2.0". kubectl asks for it to check a List, and then knows no
     * schema to fail. */
    static const char empty_swagger[] = "\x0a\x03"
                                        "2.0";
    json_auto_t *document =
        exchange->target
            ? NULL
            : find_document(exchange, FORMAT("%.*s", (int)(strlen(path) - text_ends(path, "/")), path));

    if (document)
        exchange_reply(exchange, 200, document);
    else if (text_equal(path, "/openapi/v2"))
        reply_bytes(exchange->request, 200, "application/com.github.proto-openapi.spec.v2.v1.0+protobuf",
                    empty_swagger, strlen(empty_swagger));
    else
        return false;
    return true;
}
