/* What is served: version, discovery, and as much OpenAPI as has kubectl leave validation to us. */
#include "api/objects/queue.h"
#include "api/schema/schema.h"
#include "gateway/kubeapi/exchange.h"

/* The release whose API this follows. */
#define MINOR "34"

static const struct kind queue_kind = {VOLCANO_QUEUE_API_VERSION, "Queue", "queues", "VolcanoQueueSpec"};

/* Gives every job kind, then the queue, and then the companions, which have no `spec_type`. Returns false
 * after those. */
static bool served(size_t index, struct kind *kind)
{
    const struct companion_kind *companion = index > kind_count && index - kind_count <= companion_kind_count
                                                 ? &companion_kinds[index - kind_count - 1]
                                                 : NULL;

    *kind = companion            ? (struct kind){companion->api_version, companion->name, companion->plural}
            : index < kind_count ? *kinds[index]
                                 : queue_kind;
    return companion || index <= kind_count;
}

static bool is_queue(const struct kind *kind)
{
    return kind->spec_type == queue_kind.spec_type;
}

static bool is_namespaced(const struct kind *kind)
{
    return kind->spec_type ? !is_queue(kind) : !companion_kind_named(kind->name)->cluster_scoped;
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
    struct kind each, *kind = &each;

    if (text_equal(api_version, "v1")) {
        tree_set(add_resource(list, "pods", "Pod", true, "create delete get list patch update watch"),
                 "shortNames", words("po"));
        tree_set(add_resource(list, "events", "Event", true, "list watch"), "shortNames", words("ev"));
        tree_set(add_resource(list, "namespaces", "Namespace", false, "get list"), "shortNames", words("ns"));
        add_resource(list, "pods/log", "Pod", true, "get");
        add_resource(list, "pods/exec", "PodExecOptions", true, "create get");
        add_resource(list, "pods/portforward", "PodPortForwardOptions", true, "create get");
    }
    for (size_t i = 0; served(i, kind); i++) {
        if (!text_equal(kind->api_version, api_version) || kind->read == kind_pod.read)
            continue;
        json_t *resource = add_resource(list, kind->plural, kind->name, is_namespaced(kind),
                                        "create delete get list patch update watch");
        if (!kind->spec_type) {
            tree_set(resource, "shortNames",
                     words(text_or(companion_kind_named(kind->name)->short_name, "")));
            continue;
        }
        for (size_t j = 0; j < ARRAY_LEN(short_names); j++)
            if (text_equal(short_names[j][0], api_version))
                tree_set(resource, "shortNames", words(short_names[j][1]));
        add_resource(list, FORMAT("%s/status", kind->plural), kind->name, !is_queue(kind), "get");
        if (is_queue(kind))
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

    return json_pack("{s:s%,s:s,s:s}", "group", kind->api_version,
                     slash ? (size_t)(slash - kind->api_version) : 0, "version",
                     slash ? slash + 1 : kind->api_version, "kind", kind->name);
}

json_t *discovery_resources(void)
{
    json_auto_t *seen = json_object();
    json_t *all = json_array();
    struct kind each, *kind = &each;

    for (size_t i = 0; served(i, kind); i++) {
        json_auto_t *list =
            json_object_get(seen, kind->api_version) ? NULL : list_resources(kind->api_version);
        json_auto_t *type = type_of(kind);

        json_object_set_new(seen, kind->api_version, json_true());
        TREE_EACH(resource, tree_get(list, "resources")) {
            tree_copy(resource, "apiGroup", type, "group");
            tree_copy(resource, "groupVersion", list, "groupVersion");
            json_array_append(all, resource);
        }
    }
    return all;
}

static json_t *list_groups(void)
{
    json_t *list = json_pack("{s:s,s:s,s:[]}", "kind", "APIGroupList", "apiVersion", "v1", "groups"),
           *groups = tree_get(list, "groups");
    struct kind each, *kind = &each;

    for (size_t i = 0; served(i, kind); i++) {
        json_auto_t *type = type_of(kind);
        json_auto_t *version =
            json_pack("{s:s,s:O}", "groupVersion", kind->api_version, "version", tree_get(type, "version"));
        json_t *group = tree_find(groups, "name", tree_text(type, "group"));

        if (tree_is(type, "group", ""))
            continue;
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

static const char *root_of(const struct kind *kind)
{
    return strchr(kind->api_version, '/') ? "apis" : "api";
}

static json_t *list_descriptions(void)
{
    json_t *paths = json_object();
    struct kind each, *kind = &each;

    for (size_t i = 0; served(i, kind); i++)
        json_object_set_new(paths, FORMAT("%s/%s", root_of(kind), kind->api_version),
                            json_pack("{s:o}", "serverRelativeURL",
                                      tree_format("/openapi/v3/%s/%s", root_of(kind), kind->api_version)));
    return json_pack("{s:o}", "paths", paths);
}

static json_t *describe(const char *api_version)
{
    json_auto_t *document = json_pack("{s:s,s:{s:s,s:s},s:{}}", "openapi", "3.0.0", "info", "title", "Muster",
                                      "version", MUSTER_VERSION, "paths");
    struct kind each, *kind = &each;

    for (size_t i = 0; served(i, kind); i++) {
        if (!text_equal(kind->api_version, api_version))
            continue;
        json_auto_t *type = type_of(kind);
        json_auto_t *operation = json_pack(
            "{s:O,s:[{s:s,s:s},{s:s,s:s}],s:{s:{s:{},s:{},s:{}}},s:{}}", "x-kubernetes-group-version-kind",
            type, "parameters", "name", "fieldValidation", "in", "query", "name", "dryRun", "in", "query",
            "requestBody", "content", "application/merge-patch+json", "application/json-patch+json",
            "application/apply-patch+yaml", "responses");
        json_object_set_new(tree_get(document, "paths"),
                            FORMAT("/%s/%s/%s%s/{name}", root_of(kind), api_version,
                                   is_namespaced(kind) ? "namespaces/{namespace}/" : "", kind->plural),
                            json_pack("{s:O}", "patch", operation));
        json_object_set_new(tree_object(document, "components.schemas"), kind->name,
                            json_pack("{s:s,s:[O],s:{s:{s:s},s:{s:s},s:{s:s},s:o,s:{s:s}}}", "type", "object",
                                      "x-kubernetes-group-version-kind", type, "properties", "apiVersion",
                                      "type", "string", "kind", "type", "string", "metadata", "type",
                                      "object", "spec",
                                      kind->spec_type ? schema_to_openapi(kind->spec_type)
                                                      : json_pack("{s:s}", "type", "object"),
                                      "status", "type", "object"));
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
    if (text_equal(path, "/openapi/v3/api/v1"))
        return describe("v1");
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
        reply_json(exchange->request, 200, json_incref(document));
    else if (text_equal(path, "/openapi/v2"))
        reply_bytes(exchange->request, 200, "application/com.github.proto-openapi.spec.v2.v1.0+protobuf",
                    empty_swagger, strlen(empty_swagger));
    else
        return false;
    return true;
}
