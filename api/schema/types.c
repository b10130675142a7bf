#include "api/schema/types.h"

#include "api/schema/schema.h"
#include "base/embed.h"
#include "base/json/document.h"

#include <stdio.h>

EMBED(pod_types, "api/schema/types/pod.yaml");
EMBED(muster_types, "api/schema/types/muster.yaml");
EMBED(kubeflow_types, "api/schema/types/kubeflow.yaml");
EMBED(kubedl_types, "api/schema/types/kubedl.yaml");
EMBED(volcano_types, "api/schema/types/volcano.yaml");
EMBED(batch_types, "api/schema/types/batch.yaml");
EMBED(jobset_types, "api/schema/types/jobset.yaml");
EMBED(trainer_types, "api/schema/types/trainer.yaml");
EMBED(ray_types, "api/schema/types/ray.yaml");
EMBED(wrapper_types, "api/schema/types/wrappers.yaml");
EMBED(queue_types, "api/schema/types/queue.yaml");
EMBED(config_types, "api/schema/types/config.yaml");
EMBED(companion_types, "api/schema/types/companions.yaml");

static void add_fields(json_t *type, const json_t *written, const json_t *all)
{
    TREE_EACH_FIELD(field, written) {
        autofree char *name = xstrndup(field.key, strcspn(field.key, "!"));

        if (text_equal(name, "$include"))
            add_fields(type, json_object_get(all, json_string_value(field.value)), all);
        else if (text_equal(name, "$open"))
            tree_set(type, "open", json_true());
        else
            json_object_set(tree_object(type, "fields"), name, field.value);
        if (text_ends(field.key, "!"))
            json_array_append_new(tree_array(type, "required"), json_string(name));
    }
}

static json_t *load(void)
{
    const char *const files[] = {pod_types,   muster_types, kubeflow_types, kubedl_types, volcano_types,
                                 batch_types, jobset_types, trainer_types,  ray_types,    wrapper_types,
                                 queue_types, config_types, companion_types};
    json_auto_t *written = json_object();
    json_t *types = json_object();

    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        struct error error;

        if (json_object_update_new(written, document_parse_one(files[i], strlen(files[i]), &error)) != 0) {
            fprintf(stderr, "muster: built with a broken schema: %s\n", error.text);
            abort();
        }
    }
    TREE_EACH_FIELD(field, written)
        add_fields(tree_object(types, field.key), field.value, written);
    return types;
}

const json_t *schema_type(const char *name)
{
    static json_t *types;

    if (!types)
        types = load();
    return json_object_get(types, name);
}

json_t *schema_enum_words(const char *type)
{
    json_t *words = json_object();

    for (const char *mark = strchr(type, '('); mark && *mark != ')'; mark += 1 + strcspn(mark + 1, "|)"))
        json_object_setn_new(words, mark + 1, strcspn(mark + 1, "|)"), json_true());
    return words;
}

void schema_int_bounds(const char *type, int64_t *low, int64_t *high)
{
    const char *dots = strstr(type, "..");

    *low = dots ? strtoll(type + strlen("int("), NULL, 10) : INT64_MIN;
    *high = !dots ? INT64_MAX : dots[2] == ')' ? INT32_MAX : strtoll(dots + 2, NULL, 10);
}

static json_t *named_to_openapi(const json_t *type)
{
    /* An open type is Kubernetes's own and passes through whole. */
    if (!type || tree_true(type, "open"))
        return json_pack("{s:s,s:b}", "type", "object", "x-kubernetes-preserve-unknown-fields", 1);
    json_t *schema = json_pack("{s:s,s:O*}", "type", "object", "required", tree_get(type, "required"));
    TREE_EACH_FIELD(field, tree_get(type, "fields"))
        json_object_set_new(tree_object(schema, "properties"), field.key,
                            schema_to_openapi(json_string_value(field.value)));
    return schema;
}

json_t *schema_to_openapi(const char *type)
{
    if (text_starts(type, "[]"))
        return json_pack("{s:s,s:o}", "type", "array", "items", schema_to_openapi(type + 2));
    if (text_starts(type, "{}"))
        return json_pack("{s:s,s:o}", "type", "object", "additionalProperties", schema_to_openapi(type + 2));
    if (text_equal(type, "string") || text_equal(type, "duration"))
        return json_pack("{s:s}", "type", "string");
    if (text_equal(type, "bool"))
        return json_pack("{s:s}", "type", "boolean");
    if (text_equal(type, "quantity") || text_equal(type, "intOrString"))
        return json_pack("{s:b}", "x-kubernetes-int-or-string", 1);
    if (text_equal(type, "int"))
        return json_pack("{s:s}", "type", "integer");
    if (text_starts(type, "int(")) {
        int64_t low, high;
        schema_int_bounds(type, &low, &high);
        return json_pack("{s:s,s:I,s:I}", "type", "integer", "minimum", (json_int_t)low, "maximum",
                         (json_int_t)high);
    }
    if (text_starts(type, "enum(")) {
        json_auto_t *words = schema_enum_words(type);
        json_t *schema = json_pack("{s:s}", "type", "string");
        TREE_EACH_FIELD(word, words)
            json_array_append_new(tree_array(schema, "enum"), json_string(word.key));
        return schema;
    }
    return named_to_openapi(schema_type(type));
}
