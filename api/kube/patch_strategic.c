/* The strategic merge patch. Items are found through tables, so the work grows with the input and not with
 * its square. */
#include "api/kube/patch.h"
#include "api/kube/patch_rules.h"

#define DIRECTIVE "$patch"
#define ORDER "$setElementOrder/"
#define REMOVE "$deleteFromPrimitiveList/"
#define RETAIN "$retainKeys"

/* An item of a merged list. A rank is a position, or -1 for none. */
struct ranked_item {
    json_t *value;
    int64_t position, patch_rank, old_rank;
};

/* Returns NULL if the item lacks the key. */
static char *identify(const json_t *item, const char *key)
{
    return tree_dump(*key ? json_object_get(item, key) : item);
}

/* Gives the position of the first item that has each identity. */
static json_t *index_items(json_t *list, const char *key)
{
    json_t *index = json_object();

    TREE_EACH(item, list) {
        autofree char *identity = identify(item, key);

        if (identity && !json_object_get(index, identity))
            json_object_set_new(index, identity, json_integer((json_int_t)TREE_INDEX(item)));
    }
    return index;
}

static int64_t rank_in(const json_t *index, const json_t *item, const char *key)
{
    autofree char *identity = identify(item, key);
    const json_t *position = identity ? json_object_get(index, identity) : NULL;

    return position ? json_integer_value(position) : -1;
}

static int compare_items(const void *one, const void *other)
{
    const struct ranked_item *a = one, *b = other;

    return a->patch_rank != b->patch_rank ? compare64(a->patch_rank, b->patch_rank)
           : a->old_rank != b->old_rank   ? compare64(a->old_rank, b->old_rank)
                                          : compare64(a->position, b->position);
}

/* The items that `order` names come in its order. Each other one goes before the first of those that it stood
 * before, where only the first `old_count` items count as having stood anywhere. */
static json_t *put_in_order(json_t *list, const char *key, json_t *order, size_t old_count)
{
    json_auto_t *in_patch = index_items(order, key);
    json_auto_t *in_list = index_items(list, key);
    size_t count = json_array_size(list), unnamed = 0;
    autofree struct ranked_item *items = xcalloc(count + 1, sizeof *items);
    json_t *ordered = json_array();

    TREE_EACH(item, list) {
        int64_t rank = rank_in(in_list, item, key);

        items[TREE_INDEX(item)] =
            (struct ranked_item){item, (int64_t)TREE_INDEX(item), rank_in(in_patch, item, key),
                                 rank < (int64_t)old_count ? rank : -1};
        unnamed += items[TREE_INDEX(item)].patch_rank < 0;
    }
    mem_sort(items, count, sizeof *items, compare_items);
    for (size_t other = 0, named = unnamed; other < unnamed || named < count;) {
        bool other_first =
            other < unnamed && (named == count || items[other].old_rank < items[named].old_rank);

        json_array_append(ordered, items[other_first ? other++ : named++].value);
    }
    return ordered;
}

static json_t *without(json_t *list, const char *key, json_t *removed)
{
    json_auto_t *index = index_items(removed, key);
    json_t *kept = json_array();

    TREE_EACH(item, list)
        if (rank_in(index, item, key) < 0)
            json_array_append(kept, item);
    return kept;
}

/* With `joins`, an item of the patch is merged into the first one that has its identity. */
static bool add_items(json_t *list, const struct patch_rule *rule, json_t *items, bool joins,
                      struct error *error)
{
    json_auto_t *index = index_items(list, rule->key);

    TREE_EACH(item, items) {
        autofree char *identity = identify(item, rule->key);
        int64_t position = joins ? rank_in(index, item, rule->key) : -1;

        if (position < 0) {
            position = (int64_t)json_array_size(list);
            json_object_set_new(index, identity, json_integer(position));
            json_array_append_new(list, *rule->key ? json_object() : json_deep_copy(item));
        }
        if (*rule->key && !patch_strategic(json_array_get(list, (size_t)position), rule->field, item, error))
            return false;
    }
    return true;
}

static bool merge_list(json_t *target, const struct patch_rule *rule, const json_t *patch,
                       struct error *error)
{
    json_t *old = json_object_get(target, rule->field),
           *order = json_object_get(patch, FORMAT(ORDER "%s", rule->field));
    json_auto_t *removed = json_array();
    json_auto_t *added = json_array();

    json_array_extend(removed, json_object_get(patch, FORMAT(REMOVE "%s", rule->field)));
    TREE_EACH(item, json_object_get(patch, rule->field)) {
        if (tree_is(item, DIRECTIVE, "replace"))
            old = NULL;
        else if (*rule->key && !json_object_get(item, rule->key))
            return error_set(error, "%s[%zu] has no %s, by which this list is merged; add it", rule->field,
                             TREE_INDEX(item), rule->key);
        else
            json_array_append(tree_is(item, DIRECTIVE, "delete") ? removed : added, item);
    }
    json_auto_t *list = without(old, rule->key, removed);
    /* Given an order, Kubernetes counts a new item as an old one at the end for each item that is deleted. */
    size_t old_count = json_array_size(order && *rule->key ? old : list);
    if (!add_items(list, rule, added, old != NULL, error))
        return false;
    if (!json_array_size(list))
        json_object_del(target, rule->field);
    else
        json_object_set_new(target, rule->field,
                            old || order ? put_in_order(list, rule->key, order ? order : added, old_count)
                                         : json_incref(list));
    return true;
}

static void retain_keys(json_t *target, json_t *keys)
{
    json_auto_t *kept = json_object();

    TREE_EACH(key, keys)
        json_object_set_new(kept, json_string_value(key), json_true());
    TREE_EACH_FIELD(field, target)
        if (!json_object_get(kept, field.key))
            json_object_del(target, field.key);
}

static bool merge_field(json_t *target, const char *key, const json_t *value, struct error *error)
{
    /* Kubernetes takes any directive for a map that is not there as a deletion. */
    if (json_is_null(value) || tree_is(value, DIRECTIVE, "delete") ||
        (tree_get(value, DIRECTIVE) && !json_object_size(json_object_get(target, key)))) {
        json_object_del(target, key);
    } else if (!json_is_object(value)) {
        json_object_set_new(target, key, json_deep_copy(value));
    } else {
        if (!json_is_object(json_object_get(target, key)))
            json_object_set_new(target, key, json_object());
        return patch_strategic(json_object_get(target, key), key, value, error);
    }
    return true;
}

bool patch_strategic(json_t *target, const char *name, const json_t *patch, struct error *error)
{
    json_auto_t *merged = json_object();

    if (tree_is(patch, DIRECTIVE, "replace"))
        json_object_clear(target);
    else if (tree_get(patch, DIRECTIVE))
        return error_set(error, DIRECTIVE " in %.80s must be replace, or delete", name);
    if (tree_get(patch, RETAIN))
        retain_keys(target, tree_get(patch, RETAIN));
    TREE_EACH_FIELD(field, patch) {
        bool steers_list = text_starts(field.key, ORDER) || text_starts(field.key, REMOVE);
        const struct patch_rule *rule =
            patch_rule_of(name, steers_list ? strchr(field.key, '/') + 1 : field.key, false);

        if (rule && rule->key && !rule->strategic_replaces && json_is_array(field.value)) {
            if (!json_object_get(merged, rule->field) && !merge_list(target, rule, patch, error))
                return false;
            json_object_set_new(merged, rule->field, json_true());
        } else if (!steers_list && !text_equal(field.key, DIRECTIVE) && !text_equal(field.key, RETAIN) &&
                   !merge_field(target, field.key, field.value, error)) {
            return false;
        }
    }
    return true;
}
