/* A job's ConfigMaps, Secrets and ServiceAccount change nothing of its demand, and many jobs have their own.
 * So their names are kept with the job, and split its shape only if some cluster lacks one when that matters.
 */
#include "gateway/schedule/books/books.h"

/* A longer list stays in the shape, where its memory is counted. */
enum { LONGEST_OWN_NEEDS = 1 << 10 };

static const char *const kinds[] = {"ConfigMap", "Secret", "ServiceAccount"};

/* Each entry is a byte with the index of its kind, and then a name that ends in NUL. */
struct own_needs {
    uint16_t size;
    char entries[];
};

static struct own_needs *pack(const char *entries, size_t size)
{
    struct own_needs *needs = xcalloc(1, sizeof *needs + size);

    needs->size = (uint16_t)size;
    memcpy(needs->entries, entries, size);
    return needs;
}

struct own_needs *own_needs_take(struct shape_spec *spec)
{
    json_t *all = tree_get(spec->gang, "needs");
    text_auto entries = {0};

    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        TREE_EACH_FIELD(name, json_object_get(all, kinds[i])) {
            text_add(&entries, &(char){(char)i}, 1);
            text_add(&entries, name.key, strlen(name.key) + 1);
        }
    if (entries.length > LONGEST_OWN_NEEDS)
        return NULL;
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        json_object_del(all, kinds[i]);
    if (!json_object_size(all))
        json_object_del(spec->gang, "needs");
    return entries.length ? pack(entries.data, entries.length) : NULL;
}

struct own_needs *own_needs_copy(const struct own_needs *needs)
{
    return needs ? pack(needs->entries, needs->size) : NULL;
}

bool own_needs_next(const struct own_needs *needs, struct need *need)
{
    if (!needs)
        return false;
    const char *entry = need->name ? need->name + strlen(need->name) + 1 : needs->entries;
    if (entry == needs->entries + needs->size)
        return false;
    *need = (struct need){.kind = kinds[(unsigned char)*entry], .name = entry + 1};
    return true;
}

void own_needs_restore(const struct own_needs *needs, struct shape_spec *spec)
{
    for (struct need need = {0}; own_needs_next(needs, &need);)
        json_object_set_new(tree_object(tree_object(spec->gang, "needs"), need.kind), need.name, json_true());
}
