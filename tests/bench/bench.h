/* What the benchmarks' programs share. */
#pragma once

#include "base/text.h"

#include <stdio.h>
#include <time.h>

/* A name is this and eight hex digits. */
#define BENCH_NAME_PREFIX "bench-"

/* Writes a number's name over another. Names come in no order, as generated ones do, which costs an index
 * most. */
static inline void bench_name(char *name, int64_t number)
{
    uint32_t bits = (uint32_t)number * 0x9e3779b1U;

    for (size_t i = 8; i-- > 0; bits >>= 4)
        name[strlen(BENCH_NAME_PREFIX) + i] = "0123456789abcdef"[bits & 15];
}

static inline double bench_seconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
