#include "base/error.h"

#include "base/text.h"

bool error_set(struct error *error, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    text_vformat_into(error->text, sizeof error->text, format, args);
    va_end(args);
    return false;
}

bool error_wrap(struct error *error, const char *format, ...)
{
    struct error context, cause = *error;
    va_list args;

    va_start(args, format);
    text_vformat_into(context.text, sizeof context.text, format, args);
    va_end(args);
    return error_set(error, "%s: %s", context.text, cause.text);
}
