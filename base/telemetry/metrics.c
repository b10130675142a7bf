#include "base/telemetry/metrics.h"

#include "base/clock.h"
#include "base/file.h"

#include <unistd.h>

static const int64_t bounds[HISTOGRAM_BUCKETS - 1] = {1, 5, 25, 100, 500, 2500, 10000};

static void open_family(struct metrics *metrics, const char *name, const char *help, const char *type)
{
    text_printf(&metrics->text, "# HELP muster_%s %s\n# TYPE muster_%s %s\n", name, help, name, type);
    metrics->family = name;
}

void metrics_family(struct metrics *metrics, const char *name, const char *help)
{
    open_family(metrics, name, help, text_ends(name, "_total") ? "counter" : "gauge");
}

void metrics_sample(struct metrics *metrics, double value, ...)
{
    va_list labels;
    int count = 0;

    text_printf(&metrics->text, "muster_%s", metrics->family);
    va_start(labels, value);
    for (const char *name; (name = va_arg(labels, const char *));) {
        autofree char *text = text_printable(va_arg(labels, const char *));

        text_printf(&metrics->text, "%c%s=\"", count++ ? ',' : '{', name);
        for (const char *at = text; *at; at++)
            text_printf(&metrics->text, "%s%c", strchr("\\\"", *at) ? "\\" : "", *at);
        text_printf(&metrics->text, "\"");
    }
    va_end(labels);
    text_printf(&metrics->text, "%s %.15g\n", count ? "}" : "", value);
}

void metrics_single(struct metrics *metrics, const char *name, const char *help, double value)
{
    metrics_family(metrics, name, help);
    metrics_sample(metrics, value, NULL);
}

void metrics_add_process(struct metrics *metrics)
{
    struct error unused;
    autofree char *pages = file_read_text("/proc/self/statm", &unused);

    metrics_family(metrics, "build_info", "The version that runs.");
    metrics_sample(metrics, 1, "version", MUSTER_VERSION, NULL);
    if (pages)
        metrics_single(metrics, "resident_memory_bytes", "Resident memory.",
                       strtod(pages + strcspn(pages, " "), NULL) * (double)sysconf(_SC_PAGESIZE));
}

void histogram_observe(struct histogram *histogram, int64_t duration)
{
    size_t bucket = 0;

    while (bucket < ARRAY_LEN(bounds) && duration > bounds[bucket])
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum += duration;
}

void metrics_histogram(struct metrics *metrics, const char *name, const char *help,
                       const struct histogram *histogram)
{
    unsigned long long count = 0;

    open_family(metrics, name, help, "histogram");
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        count += histogram->counts[i];
        text_printf(&metrics->text, "muster_%s_bucket{le=\"%s\"} %llu\n", name,
                    i < ARRAY_LEN(bounds) ? FORMAT("%g", (double)bounds[i] / SECOND) : "+Inf", count);
    }
    text_printf(&metrics->text, "muster_%s_sum %.3f\nmuster_%s_count %llu\n", name,
                (double)histogram->sum / SECOND, name, count);
}
