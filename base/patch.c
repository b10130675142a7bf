#include "base/patch.h"

#include "base/clock.h"
#include "base/document.h"
#include "base/place.h"

/* With these, no patch can grow an object without bound, in size or in depth. */
enum { MOST_OPERATIONS = 200, MOST_COPIED = 1 << 20 };

static const char *merge_key(const char *list, const json_t *patch)
{
    static const char *const by_name[] = {"containers", "initContainers", "env", "volumes",
                                          "imagePullSecrets"};

    return text_index(list, by_name, ARRAY_LEN(by_name)) >= 0 ? "name"
           : text_equal(list, "volumeMounts")                 ? "mountPath"
           : text_equal(list, "ports") ? tree_get(json_array_get(patch, 0), "port") ? "port" : "containerPort"
                                       : NULL;
}

static void merge_list(json_t *list, json_t *patch, const char *key)
{
    TREE_EACH(item, patch) {
        size_t place = 0;

        while (place < json_array_size(list) &&
               !json_equal(tree_get(json_array_get(list, place), key), tree_get(item, key)))
            place++;
        if (place == json_array_size(list))
            json_array_append_new(list, json_object());
        if (tree_is(item, "$patch", "delete"))
            json_array_remove(list, place);
        else
            patch_merge(json_array_get(list, place), item, true);
    }
}

void patch_merge(json_t *target, const json_t *patch, bool strategic)
{
    if (strategic && tree_is(patch, "$patch", "replace"))
        json_object_clear(target);
    TREE_EACH_FIELD(field, patch) {
        json_t *old = json_object_get(target, field.key);

        if (strategic && *field.key == '$')
            continue;
        if (json_is_object(field.value) && !json_is_object(old) &&
            json_object_set_new(target, field.key, json_object()) == 0)
            old = json_object_get(target, field.key);
        if (json_is_null(field.value))
            json_object_del(target, field.key);
        else if (json_is_object(field.value))
            patch_merge(old, field.value, strategic);
        else if (strategic && json_is_array(old) && json_is_array(field.value) &&
                 merge_key(field.key, field.value))
            merge_list(old, field.value, merge_key(field.key, field.value));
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

/* A set of fields is a tree whose keys have "f:" before them, as managedFields has it. */
static json_t *fields_of(const json_t *config)
{
    json_t *fields = json_object();

    TREE_EACH_FIELD(field, config) {
        autofree char *key = xasprintf("f:%s", field.key);

        if (!json_is_null(field.value))
            json_object_set_new(fields, key, fields_of(field.value));
    }
    return fields;
}

static bool is_leaf(const json_t *fields)
{
    return !json_object_size(fields);
}

/* Finds where the config changes what `theirs` owns. With `force`, takes those fields from them instead. */
static bool contest(json_t *theirs, const json_t *target, const json_t *config, bool force, const char *path,
                    struct error *error)
{
    TREE_EACH_FIELD(field, theirs) {
        const char *name = field.key + (text_starts(field.key, "f:") ? 2 : 0),
                   *at = FORMAT("%s.%s", path, name);
        const json_t *wanted = json_object_get(config, name), *present = json_object_get(target, name);

        if (!wanted || json_equal(wanted, present))
            continue;
        if (json_is_object(wanted) && json_is_object(present)) {
            if (!contest(field.value, present, wanted, force, at, error))
                return false;
        } else if (force)
            json_object_del(theirs, field.key);
        else
            return error_set(error, "%s", at);
    }
    return true;
}

static void prune(json_t *target, const json_t *had, const json_t *kept)
{
    TREE_EACH_FIELD(field, had) {
        const char *name = field.key + (text_starts(field.key, "f:") ? 2 : 0);
        json_t *value = json_object_get(target, name);
        const json_t *still = json_object_get(kept, field.key);

        prune(value, field.value, still);
        if (!still && (!json_is_object(value) || is_leaf(value)))
            json_object_del(target, name);
    }
}

bool patch_apply(json_t *target, const json_t *config, const char *manager, bool force, struct error *error)
{
    json_auto_t *own = json_pack("{s:o,s:{s:o,s:o}}", "f:spec", fields_of(tree_get(config, "spec")),
                                 "f:metadata", "f:labels", fields_of(tree_get(config, "metadata.labels")),
                                 "f:annotations", fields_of(tree_get(config, "metadata.annotations")));
    json_auto_t *entries = json_array();
    json_auto_t *kept = json_deep_copy(own);
    /* What a client-side apply set is taken to be this manager's. */
    json_auto_t *last = tree_parse(
        tree_entry(target, "metadata.annotations", "kubectl.kubernetes.io/last-applied-configuration"));
    json_auto_t *had = json_pack("{s:o}", "f:spec", fields_of(tree_get(last, "spec")));

    TREE_EACH(entry, tree_get(target, "metadata.managedFields")) {
        if (!tree_is(entry, "operation", "Apply"))
            continue;
        if (tree_is(entry, "manager", manager)) {
            json_object_clear(had);
            json_object_update(had, tree_get(entry, "fieldsV1"));
            continue;
        }
        if (!contest(tree_get(entry, "fieldsV1"), target, config, force, "", error))
            return error_wrap(error, "conflict with \"%.128s\"", text_or(tree_text(entry, "manager"), ""));
        patch_merge(kept, tree_get(entry, "fieldsV1"), false);
        json_array_append(entries, entry);
    }
    prune(target, had, kept);
    patch_merge(target, config, false);
    json_array_append_new(entries,
                          json_pack("{s:o,s:s,s:O*,s:s,s:O}", "manager", tree_string(manager), "operation",
                                    "Apply", "apiVersion", tree_get(config, "apiVersion"), "fieldsType",
                                    "FieldsV1", "fieldsV1", own));
    tree_set(target, "metadata.managedFields", json_incref(entries));
    return true;
}
