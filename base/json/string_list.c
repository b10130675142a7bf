#include "base/json/string_list.h"

static int position(const struct string_list *list, const char *text)
{
    return text_index(text, (const char *const *)list->items, list->count);
}

bool string_list_has(const struct string_list *list, const char *text)
{
    return position(list, text) >= 0;
}

void string_list_add(struct string_list *list, const char *text)
{
    if (text && !string_list_has(list, text))
        *APPEND(list->items, list->count) = xstrdup(text);
}

void string_list_extend(struct string_list *list, const struct string_list *more)
{
    for (size_t i = 0; i < more->count; i++)
        string_list_add(list, more->items[i]);
}

void string_list_remove(struct string_list *list, const char *text)
{
    int at = position(list, text);

    if (at < 0)
        return;
    free(list->items[at]);
    memmove(list->items + at, list->items + at + 1, (--list->count - (size_t)at) * sizeof *list->items);
}

void string_list_read(struct string_list *list, const json_t *array)
{
    TREE_EACH(item, (json_t *)array)
        string_list_add(list, json_string_value(item));
}

json_t *string_list_to_json(const struct string_list *list)
{
    json_t *array = json_array();

    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, tree_string(list->items[i]));
    return array;
}

void string_list_clear(struct string_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct string_list){0};
}
