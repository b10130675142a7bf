#include "base/log.h"

#include "base/clock.h"
#include "base/text.h"

#include <stdio.h>

void log_line(const char *level, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    autofree char *message = text_vformat(format, args);
    va_end(args);
    autofree char *line = text_printable(message);
    fprintf(stderr, "%s %s %s\n", clock_format(clock_now()).text, level, line);
}
