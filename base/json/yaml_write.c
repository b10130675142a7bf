#include "base/json/yaml.h"

#include <ctype.h>
#include <yaml.h>

static int collect(void *out, unsigned char *bytes, size_t length)
{
    text_add(out, (const char *)bytes, length);
    return 1;
}

static void emit_scalar(yaml_emitter_t *emitter, const char *text, yaml_scalar_style_t style)
{
    yaml_event_t event;

    yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text, (int)strlen(text), 1, 1,
                                 style);
    yaml_emitter_emit(emitter, &event);
}

/* Quotes whatever any YAML reader could take for another type, dates and base 60 included. */
static void emit_string(yaml_emitter_t *emitter, const char *text)
{
    json_auto_t *typed = yaml_type_scalar(text);
    bool ambiguous = !json_is_string(typed) || isdigit((unsigned char)*text) || strchr("=<.+", *text);

    emit_scalar(emitter, text,
                strchr(text, '\n') ? YAML_LITERAL_SCALAR_STYLE
                : ambiguous        ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                   : YAML_ANY_SCALAR_STYLE);
}

static void emit_value(yaml_emitter_t *emitter, json_t *value)
{
    yaml_event_t event;

    if (json_is_object(value)) {
        yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_ANY_MAPPING_STYLE);
        yaml_emitter_emit(emitter, &event);
        TREE_EACH_FIELD(field, value) {
            emit_string(emitter, field.key);
            emit_value(emitter, field.value);
        }
        yaml_mapping_end_event_initialize(&event);
        yaml_emitter_emit(emitter, &event);
    } else if (json_is_array(value)) {
        yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_ANY_SEQUENCE_STYLE);
        yaml_emitter_emit(emitter, &event);
        TREE_EACH(item, value)
            emit_value(emitter, item);
        yaml_sequence_end_event_initialize(&event);
        yaml_emitter_emit(emitter, &event);
    } else if (json_is_string(value)) {
        emit_string(emitter, json_string_value(value));
    } else {
        autofree char *text = tree_dump(value);
        emit_scalar(emitter, text, YAML_PLAIN_SCALAR_STYLE);
    }
}

void yaml_write(const json_t *document, struct text *out)
{
    yaml_emitter_t emitter;
    yaml_event_t event;

    if (!yaml_emitter_initialize(&emitter))
        abort();
    yaml_emitter_set_output(&emitter, collect, out);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING);
    yaml_emitter_emit(&emitter, &event);
    yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 0);
    yaml_emitter_emit(&emitter, &event);
    emit_value(&emitter, (json_t *)document);
    yaml_document_end_event_initialize(&event, 1);
    yaml_emitter_emit(&emitter, &event);
    yaml_emitter_flush(&emitter);
    yaml_emitter_delete(&emitter);
}
