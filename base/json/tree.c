#include "base/json/tree.h"

#include "base/clock.h"

struct tree_field tree_fields(const json_t *object)
{
    return (struct tree_field){.object = (json_t *)object, .next = json_object_iter((json_t *)object)};
}

bool tree_next_field(struct tree_field *field)
{
    if (!field->next)
        return false;
    field->key = json_object_iter_key(field->next);
    field->value = json_object_iter_value(field->next);
    field->next = json_object_iter_next(field->object, field->next);
    return true;
}

/* Keys are short, and strcspn takes longer to start than this to finish. */
static size_t first_key_length(const char *path)
{
    size_t length = 0;

    while (path[length] && path[length] != '.')
        length++;
    return length;
}

json_t *tree_get(const json_t *tree, const char *path)
{
    while (tree && *path) {
        size_t length = first_key_length(path);
        tree = json_object_getn(tree, path, length);
        path += length + (path[length] == '.');
    }
    return (json_t *)tree;
}

const char *tree_text(const json_t *tree, const char *path)
{
    return json_string_value(tree_get(tree, path));
}

const char *tree_entry(const json_t *tree, const char *path, const char *key)
{
    return json_string_value(json_object_get(tree_get(tree, path), key));
}

bool tree_is(const json_t *tree, const char *path, const char *text)
{
    return text && text_equal(tree_text(tree, path), text);
}

int64_t tree_int(const json_t *tree, const char *path, int64_t fallback)
{
    const json_t *value = tree_get(tree, path);

    return json_is_integer(value) ? json_integer_value(value) : fallback;
}

bool tree_true(const json_t *tree, const char *path)
{
    const json_t *value = tree_get(tree, path);

    return json_is_true(value);
}

int64_t tree_time(const json_t *tree, const char *path)
{
    return clock_parse(tree_text(tree, path));
}

json_t *tree_find(const json_t *array, const char *key, const char *text)
{
    TREE_EACH(item, (json_t *)array)
        if (tree_is(item, key, text))
            return item;
    return NULL;
}

bool tree_has_text(const json_t *array, const char *text)
{
    return tree_find(array, "", text) != NULL;
}

static json_t *descend(json_t *tree, const char *path, const char *end)
{
    while (path < end) {
        size_t length = first_key_length(path);
        json_t *next = json_object_getn(tree, path, length);

        if (!json_is_object(next)) {
            next = json_object();
            json_object_setn_new(tree, path, length, next);
        }
        tree = next;
        path += length + (path[length] == '.');
    }
    return tree;
}

json_t *tree_object(json_t *tree, const char *path)
{
    return descend(tree, path, path + strlen(path));
}

json_t *tree_array(json_t *tree, const char *path)
{
    json_t *array = tree_get(tree, path);

    if (!json_is_array(array)) {
        array = json_array();
        tree_set(tree, path, array);
    }
    return array;
}

void tree_set(json_t *tree, const char *path, json_t *value)
{
    const char *dot = strrchr(path, '.');

    if (value)
        json_object_set_new(dot ? descend(tree, path, dot) : tree, dot ? dot + 1 : path, value);
}

void tree_copy(json_t *tree, const char *path, const json_t *from, const char *from_path)
{
    tree_set(tree, path, json_incref(tree_get(from, from_path)));
}

void tree_set_entry(json_t *tree, const char *path, const char *key, const char *text)
{
    if (text)
        json_object_set_new(tree_object(tree, path), key, tree_string(text));
}

json_t *tree_string(const char *text)
{
    json_t *string = json_string(text);

    if (string || !text)
        return string;
    autofree char *mended = xstrdup(text);
    for (char *c = mended; *c;) {
        unsigned char first = (unsigned char)*c;
        size_t size = strnlen(c, first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : first >= 0xc0 ? 2 : 1);
        json_auto_t *character = first < 0x80 ? json_true() : json_stringn(c, size);

        if (!character)
            *c = '?';
        c += character ? size : 1;
    }
    return json_string(mended);
}

char *tree_dup_string(const json_t *string)
{
    struct text copy = {0};

    text_add(&copy, text_or(json_string_value(string), ""), json_string_length(string));
    text_mask_nuls(&copy);
    return text_take(&copy);
}

json_t *tree_format(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    autofree char *text = text_vformat(format, args);
    va_end(args);
    return tree_string(text);
}

json_t *tree_moment(int64_t moment)
{
    return moment ? json_string(clock_format(moment).text) : NULL;
}

int64_t tree_weight(const json_t *tree)
{
    /* These are what jansson allocates, with malloc's own overhead. */
    enum { OBJECT = 224, FIELD = 88, ARRAY = 128, ITEM = 12, STRING = 72, NUMBER = 32 };
    int64_t weight = json_is_object(tree)   ? OBJECT
                     : json_is_array(tree)  ? ARRAY
                     : json_is_string(tree) ? STRING + (int64_t)json_string_length(tree)
                     : json_is_number(tree) ? NUMBER
                                            : 0;

    TREE_EACH(item, (json_t *)tree)
        weight += ITEM + tree_weight(item);
    TREE_EACH_FIELD(field, tree)
        weight += FIELD + (int64_t)strlen(field.key) + tree_weight(field.value);
    return weight;
}
