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
    for (struct log *log = logs->open; log; log = log->hh.next)
        log_flush(log);
}

struct logs_standing logs_standing(const struct logs *logs)
{
    struct logs_standing standing = {logs->bytes, .failure = blobs_failure(logs->uses.blobs)};

    for (const struct cluster_load *load = logs->loads; load; load = load->hh.next)
        standing.followed += (int)shares_held(load->streams, NULL);
    return standing;
}
