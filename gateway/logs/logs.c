/* Starting and stopping. */
#include "gateway/logs/collection.h"

enum { MOST_IN_SLICES = 64 << 20 };

struct logs *logs_create(const struct logs_options *options)
{
    struct logs *logs = xcalloc(1, sizeof *logs);

    logs->uses = *options;
    logs->buffers = shares_create(options->loop, (struct share_limits){0});
    logs->writers = shares_create(options->loop, (struct share_limits){.total = MOST_WRITERS});
    logs->slices = shares_create(options->loop, (struct share_limits){MOST_IN_SLICES, MOST_IN_SLICES / 2});
    retention_begin(logs);
    return logs;
}

void logs_stop(struct logs *logs)
{
    logs->stopping = true;
    pods_stop(logs->uses.pods);
    for (struct log *log = logs->open; log; log = log->hh.next)
        log_flush(log);
}

struct logs_standing logs_standing(const struct logs *logs)
{
    return (struct logs_standing){.bytes = logs->bytes,
                                  .followed = pods_count_streams(logs->uses.pods),
                                  .failure = blobs_failure(logs->uses.blobs)};
}
