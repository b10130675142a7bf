#include "api/schema/findings.h"

/* This many errors are kept, and as many warnings. More would tell the reader nothing, and would let one
 * manifest fill memory. */
enum { MOST_FINDINGS = 100, LONGEST_MESSAGE = 1000 };

static char *translate(const json_t *aliases, const char *field)
{
    for (size_t length = strlen(field); aliases && length; length--) {
        const char *alias =
            strchr(".[", field[length]) ? json_string_value(json_object_getn(aliases, field, length)) : NULL;

        if (alias)
            return xasprintf("%s%s", alias, field + length);
    }
    return xstrdup(field);
}

static bool follows_from_error(const struct findings *findings, const char *field)
{
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *earlier = &findings->items[i];

        if (earlier->is_error && text_starts(field, earlier->field) &&
            strchr(".[", field[strlen(earlier->field)]))
            return true;
    }
    return false;
}

PRINTF(4, 0)
static void add(struct findings *findings, bool is_error, const char *field, const char *format, va_list args)
{
    autofree char *path = translate(findings->aliases, field + (*field == '.'));
    size_t like = is_error ? findings->errors : findings->count - findings->errors;

    if (like >= MOST_FINDINGS || follows_from_error(findings, path))
        return;
    autofree char *message = text_vformat(format, args);
    *APPEND(findings->items, findings->count) = (struct finding){
        .is_error = is_error, .field = xstrdup(path), .message = xstrndup(message, LONGEST_MESSAGE)};
    findings->errors += is_error;
}

void findings_error(struct findings *findings, const char *field, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    add(findings, true, field, format, args);
    va_end(args);
}

void findings_missing(struct findings *findings, const char *field, const char *rest)
{
    size_t count = findings->count;

    findings_error(findings, field, "is required%s", rest);
    if (findings->count > count)
        findings->items[count].is_missing = true;
}

void findings_warn(struct findings *findings, const char *field, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    add(findings, false, field, format, args);
    va_end(args);
}

json_t *findings_to_json(const struct findings *findings, bool errors)
{
    json_t *list = json_array();

    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];

        if (finding->is_error == errors)
            json_array_append_new(list,
                                  json_pack("{s:o,s:o,s:o*,s:o*}", "field", tree_string(finding->field),
                                            "message", tree_string(finding->message), "line",
                                            finding->line ? json_integer(finding->line) : NULL, "document",
                                            finding->document ? json_integer(finding->document) : NULL));
    }
    return list;
}

char *findings_summary(const struct findings *findings)
{
    struct text summary = {0};

    for (size_t i = 0; i < findings->count && summary.length < LONGEST_MESSAGE; i++) {
        const struct finding *finding = &findings->items[i];

        if (finding->is_error)
            text_join(&summary, "; ", "%s%s%s", finding->field, *finding->field ? ": " : "",
                      finding->message);
    }
    return text_take(&summary);
}

void findings_clear(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        free(findings->items[i].field);
        free(findings->items[i].message);
    }
    free(findings->items);
    *findings = (struct findings){0};
}
