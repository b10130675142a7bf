#include "cli/install/served.h"
#include "api/kinds/kinds.h"
#include "api/schema/schema.h"

static bool refuse(const struct invocation *invocation, const char *resource)
{
    json_auto_t *known = json_object();

    for (size_t i = 0; i < kind_count; i++) {
        autofree char *name = kinds_resource_name(kinds[i]);
        if (kinds[i] != &kind_musterjob && kinds[i] != &kind_pod)
            json_object_set_new(known, name, json_true());
    }
    autofree char *advice = schema_suggest(resource, known);
    return !fail_usage(invocation, "--serve: \"%s\" is no kind that Muster takes%s", resource, advice);
}

bool served_kinds(const struct invocation *invocation, const struct kind ***served, size_t *count)
{
    TREE_EACH(value, flag_values(invocation, "serve")) {
        autofree char *list = xstrdup(json_string_value(value));
        char *rest = NULL;

        for (const char *resource = strtok_r(list, ", ", &rest); resource;
             resource = strtok_r(NULL, ", ", &rest)) {
            const struct kind *kind = kinds_by_resource(resource, NULL);
            bool repeated = kind == &kind_musterjob;

            if (!kind || kind == &kind_pod)
                return refuse(invocation, resource);
            for (size_t i = 0; i < *count; i++)
                repeated |= (*served)[i] == kind;
            if (!repeated)
                *APPEND(*served, *count) = kind;
        }
    }
    return true;
}
