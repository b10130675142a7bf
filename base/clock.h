/* Time, always in milliseconds. Moments count from the Unix epoch, and 0 means "none". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SECOND INT64_C(1000)
#define MINUTE (60 * SECOND)

struct clock_text {
    char text[40];
};

int64_t clock_now(void);
/* This clock is for intervals within one process, and never steps back. */
int64_t clock_steady(void);
int64_t clock_steady_nanos(void);
/* RFC 3339, in UTC. */
struct clock_text clock_format(int64_t moment);
/* Returns 0 if the text is no RFC 3339 time. */
int64_t clock_parse(const char *text);
/* Nanoseconds order the lines of logs, so times are also read and written in those. */
enum { NANOS_A_MILLISECOND = 1000000 };
struct clock_text clock_format_nanos(int64_t nanos);
int64_t clock_parse_nanos(const char *text);
/* Go's durations, such as 90s or 1h30m. */
bool clock_parse_duration(const char *text, int64_t *duration);
/* Rounded down to one unit, such as 5m. */
struct clock_text clock_format_age(int64_t duration);
/* The wait after `failures` failures in a row: `first`, doubling up to `longest`. */
int64_t clock_backoff(int failures, int64_t first, int64_t longest);
