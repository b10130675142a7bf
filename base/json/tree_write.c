/* Trees to compact JSON: the same text as jansson's, without its search for cycles, which no tree of ours
 * has. */
#include "base/json/tree.h"

#include <stdio.h>

struct written_field {
    const char *key;
    const json_t *value;
};

static void write_value(struct text *out, const json_t *value, bool sorted);

static void put(struct text *out, char character)
{
    if (out->length + 1 < out->capacity)
        out->data[out->length++] = character;
    else
        text_add(out, &character, 1);
}

static void write_string(struct text *out, const char *text, size_t length)
{
    static const char special[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    size_t written = 0;

    put(out, '"');
    for (size_t at = 0; at < length; at++) {
        if ((unsigned char)text[at] >= ' ' && text[at] != '"' && text[at] != '\\')
            continue;
        const char *known = text[at] ? strchr(special, text[at]) : NULL;

        text_add(out, text + written, at - written);
        written = at + 1;
        if (known)
            text_add(out, (char[]){'\\', letters[known - special]}, 2);
        else
            text_printf(out, "\\u%04X", text[at]);
    }
    text_add(out, text + written, length - written);
    put(out, '"');
}

static void write_integer(struct text *out, json_int_t value)
{
    char digits[24], *first = digits + sizeof digits;
    uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;

    do
        *--first = (char)('0' + size % 10);
    while (size /= 10);
    if (value < 0)
        *--first = '-';
    text_add(out, first, (size_t)(digits + sizeof digits - first));
}

static void write_member(struct text *out, struct written_field member, bool sorted)
{
    if (out->data[out->length - 1] != '{')
        put(out, ',');
    write_string(out, member.key, strlen(member.key));
    put(out, ':');
    write_value(out, member.value, sorted);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct written_field *)a)->key, ((const struct written_field *)b)->key);
}

static void write_object(struct text *out, const json_t *object, bool sorted)
{
    autofree struct written_field *members =
        sorted && json_object_size(object) > 1 ? xcalloc(json_object_size(object), sizeof *members) : NULL;
    size_t count = 0;

    put(out, '{');
    TREE_EACH_FIELD(field, object)
        if (members)
            members[count++] = (struct written_field){field.key, field.value};
        else
            write_member(out, (struct written_field){field.key, field.value}, sorted);
    mem_sort(members, count, sizeof *members, compare_keys);
    for (size_t i = 0; i < count; i++)
        write_member(out, members[i], sorted);
    put(out, '}');
}

static void write_value(struct text *out, const json_t *value, bool sorted)
{
    char real[40];
    const char *word = json_is_true(value) ? "true" : json_is_false(value) ? "false" : "null";

    switch (json_typeof(value)) {
    case JSON_OBJECT:
        write_object(out, value, sorted);
        break;
    case JSON_ARRAY:
        put(out, '[');
        TREE_EACH(item, (json_t *)value) {
            if (TREE_INDEX(item))
                put(out, ',');
            write_value(out, item, sorted);
        }
        put(out, ']');
        break;
    case JSON_STRING:
        write_string(out, json_string_value(value), json_string_length(value));
        break;
    case JSON_INTEGER:
        write_integer(out, json_integer_value(value));
        break;
    case JSON_REAL:
        text_add(out, real, json_dumpb(value, real, sizeof real, JSON_ENCODE_ANY));
        break;
    default:
        text_add(out, word, strlen(word));
    }
}

static char *dump(const json_t *tree, bool sorted)
{
    enum { USUAL_SIZE = 1000 };

    if (!tree)
        return NULL;
    struct text out = {xrealloc(NULL, USUAL_SIZE), 0, USUAL_SIZE};
    write_value(&out, tree, sorted);
    out.data[out.length] = '\0';
    /* Some are kept for long. */
    return xrealloc(out.data, out.length + 1);
}

char *tree_dump(const json_t *tree)
{
    return dump(tree, false);
}

char *tree_dump_sorted(const json_t *tree)
{
    return dump(tree, true);
}
