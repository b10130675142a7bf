#include "base/json/document.h"

#include "base/file.h"
#include "base/json/yaml.h"

#include <ctype.h>

static bool too_deep(json_t *value, int depth)
{
    if (depth > DOCUMENT_MAX_DEPTH)
        return true;
    TREE_EACH(item, value)
        if (too_deep(item, depth + 1))
            return true;
    TREE_EACH_FIELD(field, value)
        if (too_deep(field.value, depth + 1))
            return true;
    return false;
}

static size_t skip_space(const char *text, size_t length, size_t at)
{
    while (at < length && text[at] && strchr(" \t\r\n", text[at]))
        at++;
    return at;
}

static json_t *parse_json_stream(const char *text, size_t length, struct error *error)
{
    json_auto_t *documents = json_array();

    for (size_t at = 0; skip_space(text, length, at) < length;) {
        json_error_t fault;
        json_t *value =
            tree_read(text + at, length - at, JSON_REJECT_DUPLICATES | JSON_DISABLE_EOF_CHECK, &fault);

        if (!value) {
            for (size_t i = 0; i < at; i++)
                fault.line += text[i] == '\n';
            /* jansson quotes the text near a fault, which may be a Secret's value. */
            char *quote = text_starts(fault.text, "duplicate") ? NULL : strstr(fault.text, " near '");
            if (quote)
                *quote = '\0';
            error_set(error, "line %d: not valid JSON: %s", fault.line, fault.text);
            return NULL;
        }
        json_array_append_new(documents, value);
        if (too_deep(value, 0)) {
            error_set(error, "nested more than %d levels deep", DOCUMENT_MAX_DEPTH);
            return NULL;
        }
        at += (size_t)fault.position;
    }
    return json_incref(documents);
}

/* An alias follows its anchor, and the name of either starts at once. */
static const char *find_mark(const char *text, const char *end, char mark)
{
    for (; (text = memchr(text, mark, (size_t)(end - text))) && text + 1 < end; text++)
        if (isalnum((unsigned char)text[1]) || text[1] == '_' || text[1] == '-')
            return text;
    return NULL;
}

bool document_may_expand(const char *text, size_t length)
{
    const char *anchor = find_mark(text, text + length, '&');

    /* libyaml also reads UTF-16, in which a NUL stands beside each mark. */
    return (anchor && find_mark(anchor, text + length, '*')) || memchr(text, '\0', length);
}

int64_t document_most_weight(const char *text, size_t length)
{
    /* An empty mapping is the heaviest value for its three bytes, and aliases may add 200,000 of those. */
    enum { MOST_A_BYTE = 80, MOST_OF_ALIASES = 48 << 20 };

    return (int64_t)length * MOST_A_BYTE + (document_may_expand(text, length) ? MOST_OF_ALIASES : 0);
}

json_t *document_parse(const char *text, size_t length, struct error *error)
{
    if (length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0) {
        text += 3;
        length -= 3;
    }
    size_t first = skip_space(text, length, 0);
    if (first == length || (text[first] != '{' && text[first] != '['))
        return yaml_read(text, length, NULL, error);

    /* YAML's flow style also opens with a brace. If neither reading works, the author meant JSON. */
    struct error unused;
    json_t *documents = parse_json_stream(text, length, error);
    return documents ? documents : yaml_read(text, length, NULL, &unused);
}

json_t *document_parse_one(const char *text, size_t length, struct error *error)
{
    json_auto_t *documents = document_parse(text, length, error);
    json_t *first = json_array_get(documents, 0);

    if (!documents)
        return NULL;
    if (!first)
        return json_object();
    if (json_array_size(documents) > 1 || !json_is_object(first)) {
        error_set(error, "expected one document that maps names to values");
        return NULL;
    }
    return json_incref(first);
}

json_t *document_read_one(const char *path, struct error *error)
{
    text_auto content = {0};

    if (!file_read(path, &content, error))
        return NULL;
    json_t *document = document_parse_one(text_get(&content), content.length, error);
    if (!document)
        error_wrap(error, "%s", path);
    return document;
}

json_t *document_lines(const char *text, size_t length)
{
    struct error unused;
    json_auto_t *lines = json_array();
    json_auto_t *documents = yaml_read(text, length, lines, &unused);

    return documents ? json_incref(lines) : NULL;
}

int document_line(const json_t *lines, const char *path)
{
    path += strspn(path, ".");
    for (size_t length = strlen(path);; length--) {
        const json_t *line =
            strchr(".[", path[length]) || !length ? json_object_getn(lines, path, length) : NULL;

        if (line || !length)
            return (int)json_integer_value(line);
    }
}
