/* Prometheus's text format. Every name gets the prefix muster_. */
#pragma once

#include "base/text.h"

#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct metrics {
    struct text text;
    const char *family;
};

/* Opens a family, which is a counter if its name ends in _total, and else a gauge. */
void metrics_family(struct metrics *metrics, const char *name, const char *help);
/* One sample of it. The rest are labels' names and values in turn, and then NULL. */
void metrics_sample(struct metrics *metrics, double value, ...) __attribute__((sentinel));
/* A family of one sample. */
void metrics_single(struct metrics *metrics, const char *name, const char *help, double value);
/* The version and the memory of this process. */
void metrics_add_process(struct metrics *metrics);

enum { HISTOGRAM_BUCKETS = 8 };
struct histogram {
    uint64_t counts[HISTOGRAM_BUCKETS];
    int64_t sum;
};

void histogram_observe(struct histogram *histogram, int64_t duration);
void metrics_histogram(struct metrics *metrics, const char *name, const char *help,
                       const struct histogram *histogram);
