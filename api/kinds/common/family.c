/* What the families of kinds share in serving objects of their own. */
#include "api/kinds/common/reader.h"

json_t *family_condition(const struct status *status, const char *type, const char *reason)
{
    json_t *condition =
        json_deep_copy(json_array_get(status->conditions, json_array_size(status->conditions) - 1));

    tree_set(condition, "type", json_string(type));
    tree_set(condition, "reason", tree_string(reason));
    return condition;
}

bool family_is_managed(const json_t *object, const char *controller)
{
    const char *manager = text_or(tree_text(object, "spec.managedBy"), "");

    return !*manager || text_equal(manager, MANAGED_BY_MUSTER) || text_equal(manager, controller);
}
