/* Builds JSON trees from libyaml's events, with anchors and merge keys. */
#include "base/json/document.h"
#include "base/json/yaml.h"

#include <yaml.h>

/* Aliases may add this many bytes of tree to one input, which is a few hundred copies of a large pod
 * template. */
enum { ALIAS_BUDGET = 16 << 20, NODE_COST = 80 };

struct yaml_reader {
    const char *text;
    size_t length;
    yaml_parser_t parser;
    yaml_event_t event;
    struct error *error;
    json_t *anchors;
    json_t *lines; /* These are the current document's, or NULL if they are not wanted. */
    struct text path;
    int64_t budget;
};

static int current_line(const struct yaml_reader *reader)
{
    return (int)reader->event.start_mark.line + 1;
}

/* The subject is never a value, or what was meant as one, since that may be a Secret's. */
static json_t *fail(struct yaml_reader *reader, const char *problem, const char *subject)
{
    error_set(reader->error, "line %d: %s%.100s", current_line(reader), problem, subject);
    return NULL;
}

/* Characters that look harmless, and that come with text pasted from a page or a chat. */
static const char *likely_cause(const struct yaml_reader *reader)
{
    const yaml_char_t *at = reader->parser.buffer.pointer;

    if (at && *at == '\t')
        return "; indent with spaces, not tabs";
    if (at && *at == '`')
        return "; remove the Markdown fence";
    return memmem(reader->text, reader->length, "\xc2\xa0", 2)
               ? "; the text has no-break spaces, which YAML does not take for spaces"
               : "";
}

static bool advance(struct yaml_reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;

    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return true;
    const char *problem = text_or(parser->problem, "unreadable");
    if (parser->error == YAML_READER_ERROR)
        return error_set(reader->error, "byte %zu: not text: %s; save the file as UTF-8",
                         parser->problem_offset, problem);
    size_t line = parser->problem_mark.line + 1;
    return error_set(reader->error, "line %zu: not valid YAML: %s%s", line, problem, likely_cause(reader));
}

static bool afford(struct yaml_reader *reader, json_t *value, int depth)
{
    reader->budget -= NODE_COST + (int64_t)json_string_length(value);
    if (reader->budget < 0 || depth > DOCUMENT_MAX_DEPTH)
        return false;
    TREE_EACH(item, value)
        if (!afford(reader, item, depth + 1))
            return false;
    TREE_EACH_FIELD(field, value) {
        reader->budget -= (int64_t)strlen(field.key);
        if (!afford(reader, field.value, depth + 1))
            return false;
    }
    return true;
}

static json_t *read_alias(struct yaml_reader *reader, int depth)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    json_t *value = json_object_get(reader->anchors, name);

    if (!value)
        return fail(reader,
                    "a value that starts with * is an alias, and no finished anchor has its name; if it is "
                    "text, put it in quotes",
                    "");
    if (!afford(reader, value, depth))
        return fail(reader, "aliases expand too far, at *", name);
    /* Whoever wants lines has the trees already. */
    return reader->lines ? json_incref(value) : json_deep_copy(value);
}

static const char *scalar_text(struct yaml_reader *reader)
{
    const char *text = (const char *)reader->event.data.scalar.value;

    if (strlen(text) == reader->event.data.scalar.length)
        return text;
    fail(reader, "a string holds a NUL character", "");
    return NULL;
}

static json_t *read_scalar(struct yaml_reader *reader)
{
    const char *text = scalar_text(reader), *tag = (const char *)reader->event.data.scalar.tag;
    static const char *const typed[] = {YAML_INT_TAG, YAML_FLOAT_TAG, YAML_BOOL_TAG, YAML_NULL_TAG};

    if (!text)
        return NULL;
    bool plain = tag ? text_index(tag, typed, ARRAY_LEN(typed)) >= 0
                     : reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (tag && !plain && !text_equal(tag, YAML_STR_TAG) && !text_equal(tag, "!"))
        return fail(reader,
                    "a value that starts with ! has a tag, which is unsupported; remove it, or if it is "
                    "text, put it in quotes",
                    "");
    json_t *value = plain ? yaml_type_scalar(text) : json_string(text);
    return value ? value : fail(reader, "a string is not valid UTF-8", "");
}

static json_t *read_node(struct yaml_reader *reader, int depth);

/* Reads the node at `key`, or at `index` if there is no key, and notes its line. */
static json_t *read_child(struct yaml_reader *reader, int depth, const char *key, size_t index, int line)
{
    size_t parent = reader->path.length;

    if (!reader->lines)
        return read_node(reader, depth + 1);
    if (key)
        text_join(&reader->path, ".", "%.256s", key);
    else
        text_printf(&reader->path, "[%zu]", index);
    /* Long paths would take memory out of proportion to the input; their parent's line serves. */
    if (reader->path.length < 256)
        json_object_set_new_nocheck(reader->lines, reader->path.data, json_integer(line));
    json_t *value = read_node(reader, depth + 1);
    reader->path.length = parent;
    reader->path.data[parent] = '\0';
    return value;
}

static json_t *read_sequence(struct yaml_reader *reader, int depth)
{
    json_auto_t *array = json_array();

    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return json_incref(array);
        json_t *item = read_child(reader, depth, NULL, json_array_size(array), current_line(reader));
        if (!item)
            break;
        json_array_append_new(array, item);
    }
    return NULL;
}

static bool merge(json_t *merged, json_t *source)
{
    TREE_EACH(item, source)
        if (json_object_update_missing(merged, item) != 0)
            return false;
    return json_is_array(source) || json_object_update_missing(merged, source) == 0;
}

static json_t *read_mapping(struct yaml_reader *reader, int depth)
{
    json_auto_t *object = json_object();
    json_auto_t *merged = NULL;

    while (advance(reader)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT) {
            if (merged)
                json_object_update_missing(object, merged);
            return json_incref(object);
        }
        if (reader->event.type != YAML_SCALAR_EVENT)
            return fail(reader, "a key must be plain text; is a {{ template }} left unfilled?", "");
        autofree char *key = xstrdup(scalar_text(reader));
        bool merging = text_equal(key, "<<") && reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
        int line = current_line(reader);

        if (key && json_object_get(object, key))
            return fail(reader, "remove one of the two keys named ", key);
        json_auto_t *value = key && advance(reader) ? read_child(reader, depth, key, 0, line) : NULL;
        if (!value)
            break;
        if (merging && !merged)
            merged = json_object();
        if (merging && !merge(merged, value))
            return fail(reader, "<< takes a mapping or a list of mappings", "");
        if (!merging && json_object_set(object, key, value) != 0)
            return fail(reader, "a key is not valid UTF-8", "");
    }
    return NULL;
}

static json_t *read_node(struct yaml_reader *reader, int depth)
{
    const yaml_event_t *event = &reader->event;
    autofree char *anchor = NULL;
    json_t *value;

    if (depth > DOCUMENT_MAX_DEPTH)
        return fail(reader, "nested too deep", "");
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        anchor = xstrdup((const char *)event->data.scalar.anchor);
        value = read_scalar(reader);
        break;
    case YAML_SEQUENCE_START_EVENT:
        anchor = xstrdup((const char *)event->data.sequence_start.anchor);
        value = read_sequence(reader, depth);
        break;
    case YAML_MAPPING_START_EVENT:
        anchor = xstrdup((const char *)event->data.mapping_start.anchor);
        value = read_mapping(reader, depth);
        break;
    default:
        return read_alias(reader, depth);
    }
    if (anchor && value)
        json_object_set(reader->anchors, anchor, value);
    return value;
}

static json_t *read_stream(struct yaml_reader *reader, json_t *lines)
{
    json_auto_t *documents = json_array();

    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return json_incref(documents);
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (!advance(reader))
            break;
        json_auto_t *found = lines ? json_pack("{s:i}", "", current_line(reader)) : NULL;
        reader->lines = found;
        json_auto_t *document = read_node(reader, 0);
        reader->lines = NULL;
        if (!document)
            break;
        if (json_is_null(document))
            continue;
        json_array_append(documents, document);
        if (lines)
            json_array_append(lines, found);
    }
    return NULL;
}

json_t *yaml_read(const char *text, size_t length, json_t *lines, struct error *error)
{
    struct yaml_reader reader = {
        .text = text, .length = length, .error = error, .anchors = json_object(), .budget = ALIAS_BUDGET};

    if (!yaml_parser_initialize(&reader.parser))
        abort();
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, length);
    json_t *documents = read_stream(&reader, lines);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    json_decref(reader.anchors);
    text_clear(&reader.path);
    return documents;
}
