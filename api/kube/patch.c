/* The two patches that need to know nothing of Kubernetes. */
#include "api/kube/patch.h"

#include "base/clock.h"
#include "base/json/document.h"
#include "base/json/place.h"

/* With these, no patch can grow an object without bound, in size or in depth. */
enum { MOST_OPERATIONS = 200, MOST_COPIED = 1 << 20 };

void patch_merge(json_t *target, const json_t *patch)
{
    TREE_EACH_FIELD(field, patch) {
        if (json_is_object(field.value) && !json_is_object(json_object_get(target, field.key)))
            json_object_set_new(target, field.key, json_object());
        if (json_is_null(field.value))
            json_object_del(target, field.key);
        else if (json_is_object(field.value))
            patch_merge(json_object_get(target, field.key), field.value);
        else
            json_object_set_new(target, field.key, json_deep_copy(field.value));
    }
}

/* Returns false unless the pointer's parent exists. */
static bool locate(json_t *root, const char *pointer, struct place *place)
{
    for (int depth = 0; pointer && *pointer == '/' && depth < DOCUMENT_MAX_DEPTH; depth++) {
        struct text key = {0};
        int64_t index = -1;

        place->parent = depth ? place_value(place) : root;
        for (pointer++; *pointer && *pointer != '/'; pointer++) {
            bool escaped = *pointer == '~' && (pointer[1] == '0' || pointer[1] == '1');

            pointer += escaped;
            text_add(&key, !escaped ? pointer : *pointer == '0' ? "~" : "/", 1);
        }
        free(place->key);
        place->key = text_take(&key);
        place->index = text_equal(place->key, "-")       ? json_array_size(place->parent)
                       : text_to_int(place->key, &index) ? (size_t)index
                                                         : SIZE_MAX;
        if (!*pointer)
            return json_is_object(place->parent) || json_is_array(place->parent);
    }
    return false;
}

static bool remove_at(const struct place *place)
{
    return (json_is_array(place->parent) ? json_array_remove(place->parent, place->index)
                                         : json_object_del(place->parent, place->key)) == 0;
}

static bool operate(json_t *target, const json_t *operation, size_t *copied)
{
    place_auto from = {0};
    place_auto to = {0};
    bool moves = tree_is(operation, "op", "move"), takes = moves || tree_is(operation, "op", "copy");

    if (takes && !locate(target, tree_text(operation, "from"), &from))
        return false;
    json_auto_t *value = json_deep_copy(takes ? place_value(&from) : json_object_get(operation, "value"));
    *copied += takes && value ? json_dumpb(value, NULL, 0, JSON_ENCODE_ANY) : 0;
    if (*copied > MOST_COPIED || (moves && !remove_at(&from)) ||
        !locate(target, tree_text(operation, "path"), &to))
        return false;
    if (tree_is(operation, "op", "test"))
        return json_equal(place_value(&to), value);
    if (tree_is(operation, "op", "remove"))
        return remove_at(&to);
    if (tree_is(operation, "op", "replace") ? !remove_at(&to) : !takes && !tree_is(operation, "op", "add"))
        return false;
    return (json_is_array(to.parent) ? json_array_insert(to.parent, to.index, value)
                                     : json_object_set(to.parent, to.key, value)) == 0;
}

bool patch_operations(json_t *target, json_t *operations, struct error *error)
{
    size_t copied = 0;

    if (!json_is_array(operations) || json_array_size(operations) > MOST_OPERATIONS)
        return error_set(error, "a JSON patch must be a list of at most %d operations", MOST_OPERATIONS);
    TREE_EACH(operation, operations)
        if (!operate(target, operation, &copied))
            return error_set(error, "operation %zu, %.20s at %.200s, does not apply", TREE_INDEX(operation),
                             text_or(tree_text(operation, "op"), "none"),
                             text_or(tree_text(operation, "path"), "no path"));
    return true;
}
