/* A job that waits for others is in no line, so it holds nothing and is in nobody's way. The store has the
 * same facts, written with each end, and answers in order; so these follow from its answers alone. */
#include "gateway/lifecycle/intent.h"

static bool is_met(const char *ending, bool any_end)
{
    return ending && (any_end || text_equal(ending, job_state_names[STATE_SUCCEEDED]));
}

static void unlink_from(struct lifecycle *lifecycle, const char *other, const char *id)
{
    json_object_del(json_object_get(lifecycle->dependents, other), id);
    if (!json_object_size(json_object_get(lifecycle->dependents, other)))
        json_object_del(lifecycle->dependents, other);
}

void dependencies_add(void *context, const struct dependency_row *row)
{
    struct lifecycle *lifecycle = context;
    struct intent *intent = lifecycle_find(lifecycle, row->id);

    if (!intent || is_met(row->ending, row->any_end))
        return;
    intent->awaits_others = true;
    workload_leave(&intent->workload);
    json_object_set_new(
        tree_object(lifecycle->awaited, row->id), row->other_id,
        json_pack("{s:s,s:b,s:s*}", "name", row->other_name, "anyEnd", row->any_end, "ending", row->ending));
    if (!row->ending)
        json_object_set_new(tree_object(lifecycle->dependents, row->other_id), row->id, json_true());
}

void dependencies_forget(struct lifecycle *lifecycle, struct intent *intent)
{
    TREE_EACH_FIELD(other, json_object_get(lifecycle->awaited, intent->id))
        unlink_from(lifecycle, other.key, intent->id);
    json_object_del(lifecycle->awaited, intent->id);
    intent->awaits_others = false;
}

json_t *dependencies_note_end(struct lifecycle *lifecycle, const char *id, const char *ending)
{
    json_t *dependents = json_incref(json_object_get(lifecycle->dependents, id));

    json_object_del(lifecycle->dependents, id);
    TREE_EACH_FIELD(dependent, dependents) {
        struct intent *intent = lifecycle_find(lifecycle, dependent.key);
        json_t *others = json_object_get(lifecycle->awaited, dependent.key),
               *entry = json_object_get(others, id);

        if (is_met(ending, tree_true(entry, "anyEnd")))
            json_object_del(others, id);
        else
            tree_set(entry, "ending", json_string(ending));
        if (!json_object_size(others))
            dependencies_forget(lifecycle, intent);
    }
    return dependents;
}

bool dependencies_find_failure(const struct lifecycle *lifecycle, const struct intent *intent,
                               struct reason *reason)
{
    TREE_EACH_FIELD(other, json_object_get(lifecycle->awaited, intent->id))
        if (tree_text(other.value, "ending")) {
            *reason = (struct reason){.text = tree_text(other.value, "ending"),
                                      .other_id = other.key,
                                      .other_name = tree_text(other.value, "name")};
            return true;
        }
    return false;
}

char *intent_describe_awaited(const struct lifecycle *lifecycle, const struct intent *intent)
{
    struct text list = {0};

    TREE_EACH_FIELD(other, intent->awaits_others ? json_object_get(lifecycle->awaited, intent->id) : NULL)
        text_join(&list, ", and ", "for %s (%s) to %s", tree_text(other.value, "name"), other.key,
                  tree_true(other.value, "anyEnd") ? "end" : "succeed");
    return list.data;
}
