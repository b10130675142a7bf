#include "api/job/definitions.h"

#include "api/job/companion_kinds.h"

static const char *key_of(const char *kind, const char *namespace, const char *name, char *buffer)
{
    return companion_kind_named(kind)->cluster_scoped ? name
                                                      : text_format_into(buffer, "%s/%s", namespace, name);
}

void definitions_set(json_t *definitions, const char *kind, const char *namespace, const char *name,
                     const char *text)
{
    char buffer[TEXT_SHORT];

    if (text)
        json_object_set_new(tree_object(definitions, kind), key_of(kind, namespace, name, buffer),
                            json_string_nocheck(text));
    else
        json_object_del(tree_get(definitions, kind), key_of(kind, namespace, name, buffer));
}

void definitions_add(json_t *definitions, const json_t *object)
{
    if (!companion_is_definition(tree_text(object, "kind")))
        return;
    autofree char *text = tree_dump(object);
    definitions_set(definitions, tree_text(object, "kind"), tree_text(object, "metadata.namespace"),
                    tree_text(object, "metadata.name"), text);
}

const char *definitions_find(const json_t *definitions, const char *kind, const char *namespace,
                             const char *name)
{
    char buffer[TEXT_SHORT];
    const json_t *of_kind = tree_get(definitions, kind);

    return of_kind && name
               ? json_string_value(json_object_get(of_kind, key_of(kind, namespace, name, buffer)))
               : NULL;
}

json_t *definitions_copy(const json_t *definitions)
{
    json_t *copy = json_object();

    TREE_EACH_FIELD(kind, definitions)
        json_object_set_new(copy, kind.key, json_copy(kind.value));
    return copy;
}

void definitions_list(const json_t *definitions, const char *kind, const char *namespace, struct text *list)
{
    char buffer[TEXT_SHORT];
    const char *prefix = key_of(kind, namespace, "", buffer);

    TREE_EACH_FIELD(each, tree_get(definitions, kind))
        if (text_starts(each.key, prefix))
            text_join(list, ", ", "%s %s", kind, each.key + strlen(prefix));
}
