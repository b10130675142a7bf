#include "base/json/yaml.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

static const char *const nulls[] = {"", "~", "null", "Null", "NULL"};
static const char *const trues[] = {"true", "True", "TRUE", "yes", "Yes", "YES", "y", "Y", "on", "On", "ON"};
static const char *const falses[] = {"false", "False", "FALSE", "no",  "No", "NO",
                                     "n",     "N",     "off",   "Off", "OFF"};

static json_t *type_integer(const char *text)
{
    const char *digits = text + (*text == '-' || *text == '+');
    int base = text_starts(digits, "0b") ? 2 : text_starts(digits, "0o") ? 8 : 0;
    char *end;

    digits += base ? 2 : 0;
    if (!isdigit((unsigned char)*digits))
        return NULL;
    errno = 0;
    long long value = strtoll(digits, &end, base);
    return errno || *end ? NULL : json_integer(*text == '-' ? -value : value);
}

static json_t *type_float(const char *text)
{
    char *end;

    if (text[strspn(text, "0123456789+-.eE")])
        return NULL;
    double value = strtod(text, &end);
    if (end == text || *end || !isfinite(value))
        return NULL;
    /* kubectl sends 2.0 as 2, so it passes where a whole number is wanted. */
    return fabs(value) < 1e15 && value == floor(value) ? json_integer((json_int_t)value) : json_real(value);
}

json_t *yaml_type_scalar(const char *text)
{
    if (text_index(text, nulls, ARRAY_LEN(nulls)) >= 0)
        return json_null();
    if (text_index(text, trues, ARRAY_LEN(trues)) >= 0)
        return json_true();
    if (text_index(text, falses, ARRAY_LEN(falses)) >= 0)
        return json_false();
    if (!strchr("0123456789+-.", *text))
        return json_string(text);

    autofree char *plain = xcalloc(strlen(text) + 1, 1);
    for (size_t from = 0, to = 0; text[from]; from++)
        if (text[from] != '_')
            plain[to++] = text[from];
    json_t *number = type_integer(plain);
    if (!number)
        number = type_float(plain);
    return number ? number : json_string(text);
}
