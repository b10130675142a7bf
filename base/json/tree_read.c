/* JSON text to trees. jansson reads a byte at a time through a callback, which was most of the cost of a
 * watch. So structure, whole numbers and plain ASCII strings are read here; other tokens, and every error,
 * are left to it. */
#include "base/json/tree.h"

enum { DEEPEST = 200, MOST_DIGITS = 18 };

struct scan {
    const char *at, *end;
    size_t flags;
};

static json_t *read_value(struct scan *scan, int depth);

/* The next character that is not white space, or 0 at the end. */
static char peek(struct scan *scan)
{
    for (; scan->at < scan->end; scan->at++)
        if (*scan->at != ' ' && *scan->at != '\n' && *scan->at != '\t' && *scan->at != '\r')
            return *scan->at;
    return 0;
}

static bool take(struct scan *scan, char wanted)
{
    bool found = peek(scan) == wanted;

    scan->at += found;
    return found;
}

/* The length of the string that opens here, with its quotes; 0 if it is not closed. */
static size_t measure_string(const struct scan *scan, bool *plain)
{
    size_t length = 1, left = (size_t)(scan->end - scan->at);

    for (*plain = true; length < left && scan->at[length] != '"'; length++) {
        if ((signed char)scan->at[length] >= ' ' && scan->at[length] != '\\')
            continue;
        *plain = false;
        length += scan->at[length] == '\\';
    }
    return length < left ? length + 1 : 0;
}

static json_t *delegate(struct scan *scan, size_t length)
{
    scan->at += length;
    return json_loadb(scan->at - length, length, JSON_DECODE_ANY | (scan->flags & JSON_ALLOW_NUL), NULL);
}

static json_t *read_string(struct scan *scan)
{
    bool plain;
    size_t length = measure_string(scan, &plain);

    if (!plain || !length)
        return delegate(scan, length);
    scan->at += length;
    return json_stringn_nocheck(scan->at - length + 1, length - 2);
}

static json_t *read_number(struct scan *scan)
{
    size_t length = 0, left = (size_t)(scan->end - scan->at);
    json_int_t value = 0;

    for (; length < left && length < MOST_DIGITS && scan->at[length] >= '0' && scan->at[length] <= '9';
         length++)
        value = value * 10 + (scan->at[length] - '0');
    size_t digits = length;
    while (length < left && scan->at[length] && strchr("0123456789+-.eE", scan->at[length]))
        length++;
    if (!digits || length > digits || (digits > 1 && *scan->at == '0'))
        return delegate(scan, length);
    scan->at += length;
    return json_integer(value);
}

static json_t *read_word(struct scan *scan, const char *word, json_t *value)
{
    if ((size_t)(scan->end - scan->at) < strlen(word) || memcmp(scan->at, word, strlen(word)) != 0)
        return NULL;
    scan->at += strlen(word);
    return value;
}

static bool read_field(struct scan *scan, json_t *object, int depth)
{
    bool plain = false;
    size_t length = peek(scan) == '"' ? measure_string(scan, &plain) : 0, before = json_object_size(object);
    const char *key = scan->at + 1;

    if (!length)
        return false;
    json_auto_t *decoded = plain ? NULL : delegate(scan, length);
    scan->at += plain ? length : 0;
    length = plain ? length - 2 : json_string_length(decoded);
    key = plain ? key : json_string_value(decoded);
    return key && (plain || strlen(key) == length) && take(scan, ':') &&
           json_object_setn_new_nocheck(object, key, length, read_value(scan, depth + 1)) == 0 &&
           (json_object_size(object) > before || !(scan->flags & JSON_REJECT_DUPLICATES));
}

static json_t *read_container(struct scan *scan, int depth)
{
    bool is_object = *scan->at++ == '{', ok = depth < DEEPEST;
    json_t *container = is_object ? json_object() : json_array();
    char close = is_object ? '}' : ']';

    if (take(scan, close))
        return container;
    do
        ok = ok && (is_object ? read_field(scan, container, depth)
                              : json_array_append_new(container, read_value(scan, depth + 1)) == 0);
    while (ok && take(scan, ','));
    if (ok && take(scan, close))
        return container;
    json_decref(container);
    return NULL;
}

static json_t *read_value(struct scan *scan, int depth)
{
    switch (peek(scan)) {
    case '{':
    case '[':
        return read_container(scan, depth);
    case '"':
        return read_string(scan);
    case 't':
        return read_word(scan, "true", json_true());
    case 'f':
        return read_word(scan, "false", json_false());
    case 'n':
        return read_word(scan, "null", json_null());
    default:
        return read_number(scan);
    }
}

json_t *tree_read(const char *text, size_t length, size_t flags, json_error_t *fault)
{
    struct scan scan = {text, text + length, flags};
    json_t *tree = peek(&scan) == '{' || peek(&scan) == '[' ? read_container(&scan, 0) : NULL;

    if (tree && fault)
        fault->position = (int)(scan.at - text);
    if (tree && (flags & JSON_DISABLE_EOF_CHECK || (!peek(&scan) && scan.at == scan.end)))
        return tree;
    json_decref(tree);
    return json_loadb(text, length, flags, fault);
}

json_t *tree_parse(const char *text)
{
    return text ? tree_read(text, strlen(text), 0, NULL) : NULL;
}
