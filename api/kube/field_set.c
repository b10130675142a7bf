#include "api/kube/field_set.h"

#include "api/kube/patch_rules.h"
#include "base/json/document.h"

#define MEMBER "."

/* A set is stored some levels down in its object, which must still be readable then. */
enum { DEEPEST = DOCUMENT_MAX_DEPTH / 2 };

static json_t *fold_map(const json_t *map, const char *name, bool is_custom, int depth);

static json_t *whole(const json_t *value)
{
    return json_pack("[O]", value);
}

static char *key_of_item(const json_t *item, const struct patch_rule *rule)
{
    json_auto_t *keys = *rule->key ? json_pack("{s:O}", rule->key, json_object_get(item, rule->key)) : NULL;

    if (keys && rule->second_key) {
        tree_set(keys, rule->second_key, tree_string(rule->second_default));
        tree_copy(keys, rule->second_key, item, rule->second_key);
    }
    autofree char *text = tree_dump_sorted(*rule->key ? keys : item);
    return text ? xasprintf("%c:%s", *rule->key ? 'k' : 'v', text) : NULL;
}

static json_t *fold_list(json_t *list, const struct patch_rule *rule, bool is_custom, int depth)
{
    json_auto_t *folded = json_object();

    TREE_EACH(item, list) {
        autofree char *key = key_of_item(item, rule);

        if (!key || json_object_get(folded, key))
            return whole(list);
        json_object_set_new(folded, key,
                            rule->is_atomic || !*rule->key ? whole(item)
                                                           : fold_map(item, rule->field, is_custom, depth));
    }
    return json_incref(folded);
}

static json_t *fold_map(const json_t *map, const char *name, bool is_custom, int depth)
{
    if (!json_is_object(map) || depth >= DEEPEST)
        return whole(map);
    json_t *folded = json_object();
    TREE_EACH_FIELD(field, map) {
        const struct patch_rule *rule = patch_rule_of(name, field.key, is_custom);
        bool merged_list = rule && rule->key && (json_is_array(field.value) || json_is_null(field.value));
        autofree char *key = xasprintf("f:%s", field.key);

        /* Only the items of a merged list have owners, so an empty one says nothing. */
        if (merged_list && !json_array_size(field.value))
            continue;
        json_object_set_new(folded, key,
                            merged_list ? fold_list(field.value, rule, is_custom, depth + 2)
                            : rule && rule->is_atomic
                                ? whole(field.value)
                                : fold_map(field.value, field.key, is_custom, depth + 1));
    }
    return folded;
}

json_t *fields_fold(const json_t *object)
{
    bool is_custom = strchr(text_or(tree_text(object, "apiVersion"), ""), '.');

    return fold_map(object, tree_text(object, "kind"), is_custom, 0);
}

static bool is_item(const char *key)
{
    return text_starts(key, "k:") || text_starts(key, "v:");
}

static bool is_list(const json_t *folded)
{
    return is_item(json_object_iter_key(json_object_iter((json_t *)folded)));
}

static bool is_null(const json_t *folded)
{
    return json_is_null(json_array_get(folded, 0));
}

json_t *fields_unfold(const json_t *folded)
{
    if (json_is_array(folded))
        return json_deep_copy(json_array_get(folded, 0));
    json_t *value = is_list(folded) ? json_array() : json_object();
    TREE_EACH_FIELD(field, folded)
        if (json_is_array(value))
            json_array_append_new(value, fields_unfold(field.value));
        else
            json_object_set_new(value, field.key + strlen("f:"), fields_unfold(field.value));
    return value;
}

/* The config's items come in its order. Each other one stays behind the items that it followed, as far as
 * those keep their order. */
json_t *fields_merge(const json_t *live, const json_t *config)
{
    if (json_is_object(live) && is_null(config))
        return json_deep_copy(live);
    if (!json_is_object(live) || !json_is_object(config) || is_list(live) != is_list(config))
        return json_deep_copy(config);
    json_t *merged = json_object();
    struct tree_field next = tree_fields(config), shared = tree_fields(config);
    bool has_shared = false;
    TREE_EACH_FIELD(field, live) {
        while (!has_shared && tree_next_field(&shared))
            has_shared = json_object_get(live, shared.key) != NULL;
        if (!json_object_get(config, field.key))
            json_object_set_new(merged, field.key, json_deep_copy(field.value));
        while (has_shared && text_equal(field.key, shared.key) && tree_next_field(&next)) {
            json_object_set_new(merged, next.key, fields_merge(json_object_get(live, next.key), next.value));
            has_shared = !text_equal(next.key, shared.key);
        }
    }
    while (tree_next_field(&next))
        json_object_set_new(merged, next.key, fields_merge(json_object_get(live, next.key), next.value));
    return merged;
}

/* A field counts as owned if anything below it is, but an item of a list only if it is a member itself. */
static bool owns(const json_t *set, const char *key)
{
    const json_t *branch = json_object_get(set, key);

    return branch && (!is_item(key) || json_object_get(branch, MEMBER));
}

void fields_prune(json_t *folded, const json_t *dropped, const json_t *kept)
{
    TREE_EACH_FIELD(field, dropped ? folded : NULL) {
        bool was_list = is_list(field.value);

        fields_prune(field.value, json_object_get(dropped, field.key), json_object_get(kept, field.key));
        if ((owns(dropped, field.key) && !owns(kept, field.key)) || (was_list && !is_list(field.value)))
            json_object_del(folded, field.key);
    }
}

static json_t *new_set(bool is_member)
{
    return is_member ? json_pack("{s:b}", MEMBER, true) : json_object();
}

/* Takes the reference to `branch`. */
static void add_branch(json_t *set, const char *key, json_t *branch)
{
    if (json_object_size(branch))
        json_object_set(set, key, branch);
    json_decref(branch);
}

json_t *field_set_of(const json_t *config)
{
    json_t *set = new_set(!json_object_size(config));

    TREE_EACH_FIELD(field, config) {
        json_t *branch = field_set_of(field.value);

        if (is_item(field.key))
            json_object_set_new(branch, MEMBER, json_true());
        add_branch(set, field.key, branch);
    }
    return set;
}

json_t *field_set_of_changes(const json_t *old, const json_t *new)
{
    json_t *set = new_set(json_is_array(new) ? !json_equal(old, new) : !json_is_object(old) && !is_null(old));

    TREE_EACH_FIELD(field, new)
        add_branch(set, field.key, field_set_of_changes(json_object_get(old, field.key), field.value));
    return set;
}

void field_set_add(json_t *set, const json_t *other)
{
    TREE_EACH_FIELD(field, other)
        if (json_is_object(json_object_get(set, field.key)))
            field_set_add(json_object_get(set, field.key), field.value);
        else
            json_object_set_new(set, field.key, json_deep_copy(field.value));
}

json_t *field_set_remove(json_t *set, const json_t *other)
{
    json_t *removed = new_set(json_object_get(other, MEMBER) && json_object_del(set, MEMBER) == 0);

    TREE_EACH_FIELD(field, other ? set : NULL) {
        if (text_equal(field.key, MEMBER))
            continue;
        add_branch(removed, field.key, field_set_remove(field.value, json_object_get(other, field.key)));
        if (!json_object_size(field.value))
            json_object_del(set, field.key);
    }
    return removed;
}

static const char *path_of(char buffer[TEXT_SHORT], const char *parent, const char *key)
{
    json_auto_t *keys = *key == 'k' ? tree_parse(key + strlen("k:")) : NULL;
    text_auto terms = {0};

    TREE_EACH_FIELD(field, keys) {
        autofree char *value = tree_dump(field.value);

        text_join(&terms, ",", "%s=%s", field.key, value);
    }
    return keys ? text_format_into(buffer, "%s[%s]", parent, text_get(&terms))
                : text_format_into(buffer, is_item(key) ? "%s[=%s]" : "%s.%s", parent, key + strlen("f:"));
}

static size_t describe(const json_t *set, const char *path, json_t *paths, size_t most)
{
    size_t count = json_object_get(set, MEMBER) != NULL;
    char buffer[TEXT_SHORT];

    if (count && json_array_size(paths) < most)
        json_array_append_new(paths, tree_string(path));
    TREE_EACH_FIELD(field, set)
        if (!text_equal(field.key, MEMBER))
            count += describe(field.value, path_of(buffer, path, field.key), paths, most);
    return count;
}

size_t field_set_describe(const json_t *set, json_t *paths, size_t most)
{
    return describe(set, "", paths, most);
}

json_t *field_set_read(const json_t *written, const json_t *applied)
{
    if (!json_object_size(written) && is_list(applied))
        return field_set_of(applied);
    json_t *set = new_set(!json_object_size(written) || json_object_get(written, MEMBER));
    TREE_EACH_FIELD(field, written)
        if (text_starts(field.key, "f:") || is_item(field.key))
            add_branch(set, field.key, field_set_read(field.value, json_object_get(applied, field.key)));
    return set;
}

json_t *field_set_write(const json_t *set)
{
    json_t *written = json_object();

    TREE_EACH_FIELD(field, set)
        if (json_object_size(set) > 1 || !text_equal(field.key, MEMBER))
            json_object_set_new(written, field.key, field_set_write(field.value));
    return written;
}
