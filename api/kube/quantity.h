/* Kubernetes quantities as exact thousandths, which is the precision that the API server keeps. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define QUANTITY_ONE INT64_C(1000)
/* Any larger quantity reads as this, which is about 8 Pi. */
#define QUANTITY_MAX (INT64_MAX / QUANTITY_ONE * QUANTITY_ONE)

struct quantity_text {
    char text[32];
};

/* Rounds away from zero, as Kubernetes does. */
bool quantity_parse(const char *text, int64_t *thousandths);
/* Exact: parses back to the same value. */
struct quantity_text quantity_format(int64_t thousandths);

/* In whole units, rounded up. */
int64_t quantity_ceiling(int64_t value);

/* These stop at QUANTITY_MAX, either way. */
int64_t quantity_add(int64_t a, int64_t b);
int64_t quantity_times(int64_t quantity, int64_t count);
