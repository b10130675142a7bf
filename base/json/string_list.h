/* A short list of distinct strings, in the order that they were added. */
#pragma once

#include "base/json/tree.h"

struct string_list {
    char **items;
    size_t count;
};
#define string_list_auto CLEANUP(string_list_clear) struct string_list

bool string_list_has(const struct string_list *list, const char *text);
void string_list_add(struct string_list *list, const char *text);
void string_list_extend(struct string_list *list, const struct string_list *more);
void string_list_remove(struct string_list *list, const char *text);
/* Adds the strings of an array. */
void string_list_read(struct string_list *list, const json_t *array);
json_t *string_list_to_json(const struct string_list *list);
void string_list_clear(struct string_list *list);
