#include "base/telemetry/log.h"

#include "base/clock.h"
#include "base/json/tree.h"

#include <stdio.h>

static bool as_json;

void log_use_json(void)
{
    as_json = true;
}

void log_line(const char *level, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    autofree char *message = text_vformat(format, args);
    va_end(args);
    autofree char *line = text_printable(message);
    if (!as_json) {
        fprintf(stderr, "%s %s %s\n", clock_format(clock_now()).text, level, line);
        return;
    }
    json_auto_t *record = json_pack("{s:o,s:s,s:o}", "time", tree_moment(clock_now()), "level", level,
                                    "message", tree_string(line));
    autofree char *text = tree_dump(record);
    fprintf(stderr, "%s\n", text);
}
