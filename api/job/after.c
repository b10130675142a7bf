#include "api/job/after.h"

#include "api/kube/names.h"

#include <strings.h>

json_t *after_parse(const char *text)
{
    autofree char *copy = xstrdup(text);
    json_auto_t *awaited = json_object();

    for (char *rest = copy, *item; (item = strsep(&rest, ", \t\r\n"));) {
        const char *name = strsep(&item, ":");
        bool any_end = item && strcasecmp(item, "ended") == 0;

        if (!*name && !item)
            continue;
        if (!name_is_valid(name, NAME_SUBDOMAIN) || (item && !any_end && strcasecmp(item, "succeeded") != 0))
            return NULL;
        json_object_set_new(awaited, name,
                            json_boolean(any_end && !json_is_false(json_object_get(awaited, name))));
    }
    return json_object_size(awaited) && json_object_size(awaited) <= AFTER_MOST ? json_incref(awaited) : NULL;
}

void after_describe(struct text *text, const char *name, bool any_end)
{
    text_join(text, ", and ", "for %s to %s", name, any_end ? "end" : "succeed");
}

struct ordering {
    struct after_entry *entries;
    json_t *positions; /* The keys are NAMESPACE/NAME. */
    enum { UNSEEN, ON_PATH, ORDERED } * visits;
};

/* Returns the position of one that this entry waits for and that is yet to be seen, or -1. */
static json_int_t find_unseen(const struct ordering *ordering, struct after_entry *entry)
{
    TREE_EACH_FIELD(name, entry->after) {
        const json_t *found =
            json_object_get(ordering->positions, FORMAT("%s/%s", entry->namespace, name.key));

        if (!found)
            continue;
        json_object_del(entry->outside, name.key);
        if (ordering->visits[json_integer_value(found)] == UNSEEN)
            return json_integer_value(found);
        if (ordering->visits[json_integer_value(found)] == ON_PATH)
            entry->cycle = name.key;
    }
    return -1;
}

/* The path is an array, since a chain of jobs can be longer than the stack is deep. */
size_t *after_order(struct after_entry *entries, size_t count)
{
    json_auto_t *positions = json_object();
    autofree size_t *path = xcalloc(count, sizeof *path);
    struct ordering ordering = {entries, positions, xcalloc(count, sizeof *ordering.visits)};
    size_t *order = xcalloc(count, sizeof *order), ordered = 0;

    for (size_t i = 0; i < count; i++)
        if (entries[i].name)
            json_object_set_new(positions, FORMAT("%s/%s", entries[i].namespace, entries[i].name),
                                json_integer((json_int_t)i));
    for (size_t i = 0, depth = 0; i < count; i++)
        for (path[0] = i, depth = ordering.visits[i] == UNSEEN; depth;) {
            size_t at = path[depth - 1];

            ordering.visits[at] = ON_PATH;
            json_int_t other = find_unseen(&ordering, &entries[at]);
            if (other >= 0) {
                path[depth++] = (size_t)other;
                continue;
            }
            ordering.visits[at] = ORDERED;
            order[ordered++] = at;
            depth--;
        }
    free(ordering.visits);
    return order;
}
