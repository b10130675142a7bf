#include "base/clock.h"

#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

static const struct {
    const char *suffix;
    double length;
} units[] = {{"ns", 1e-6}, {"us", 1e-3}, {"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}};

static int64_t read_nanos(clockid_t id)
{
    struct timespec now;

    clock_gettime(id, &now);
    return now.tv_sec * SECOND * NANOS_A_MILLISECOND + now.tv_nsec;
}

int64_t clock_now(void)
{
    return read_nanos(CLOCK_REALTIME) / NANOS_A_MILLISECOND;
}

int64_t clock_steady(void)
{
    return clock_steady_nanos() / NANOS_A_MILLISECOND;
}

int64_t clock_steady_nanos(void)
{
    return read_nanos(CLOCK_MONOTONIC);
}

struct clock_text clock_format(int64_t moment)
{
    struct clock_text out;
    time_t seconds = moment / SECOND;
    struct tm parts;

    size_t length = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    snprintf(out.text + length, sizeof out.text - length, ".%03dZ", (int)(moment % SECOND));
    return out;
}

int64_t clock_parse(const char *text)
{
    struct tm parts = {0}, zone = {0};
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    int64_t fraction = 0;

    if (!rest)
        return 0;
    if (*rest == '.')
        for (int64_t weight = 100; isdigit((unsigned char)*++rest); weight /= 10)
            fraction += (*rest - '0') * weight;
    rest = strptime(rest, "%z", &zone);
    return rest && !*rest ? (timegm(&parts) - zone.tm_gmtoff) * SECOND + fraction : 0;
}

struct clock_text clock_format_nanos(int64_t nanos)
{
    struct clock_text out = clock_format(nanos / NANOS_A_MILLISECOND);
    size_t length = strlen(out.text) - 1;

    snprintf(out.text + length, sizeof out.text - length, "%06dZ", (int)(nanos % NANOS_A_MILLISECOND));
    return out;
}

int64_t clock_parse_nanos(const char *text)
{
    int64_t moment = clock_parse(text), nanos = 0;

    if (moment <= 0 || moment >= INT64_MAX / NANOS_A_MILLISECOND - SECOND)
        return 0;
    const char *digit = strchr(text, '.');
    for (int64_t weight = 100000000; digit && isdigit((unsigned char)*++digit); weight /= 10)
        nanos += (*digit - '0') * weight;
    return moment / SECOND * SECOND * NANOS_A_MILLISECOND + nanos;
}

bool clock_parse_duration(const char *text, int64_t *duration)
{
    const double century = 100 * 365 * 86400e3;
    double total = 0;

    if (!text || !*text)
        return false;
    if (text_equal(text, "0"))
        text = "0s";
    while (*text) {
        size_t digits = strspn(text, "0123456789."), unit = 0;
        char *end;
        double count = strtod(text, &end);

        while (unit < ARRAY_LEN(units) && !text_starts(end, units[unit].suffix))
            unit++;
        if (!digits || end != text + digits || unit == ARRAY_LEN(units))
            return false;
        total += count * units[unit].length;
        text = end + strlen(units[unit].suffix);
    }
    if (total > century)
        return false;
    *duration = (int64_t)total;
    return true;
}

struct clock_text clock_format_age(int64_t duration)
{
    struct clock_text out;
    size_t unit = ARRAY_LEN(units) - 1;

    while (units[unit].length > SECOND && (double)duration < 2 * units[unit].length)
        unit--;
    snprintf(out.text, sizeof out.text, "%lld%s",
             (long long)(max64(duration, 0) / (int64_t)units[unit].length), units[unit].suffix);
    return out;
}

int64_t clock_backoff(int failures, int64_t first, int64_t longest)
{
    return min64(first << min_int(max_int(failures - 1, 0), 20), longest);
}
