/* Keeps all logs within their age and their size, and removes the blobs that nothing refers to any more. */
#include "gateway/logs/collection.h"

#define INTERVAL SECOND
#define AFTER_FAILURE (30 * SECOND)

struct removal {
    struct logs *logs;
    struct string_list keys;
    size_t answered;
    bool failed;
};

static void on_forgotten(void *context, const struct store_result *result)
{
    autofree struct removal *removal = context;

    timer_set(removal->logs->retention, removal->failed || result->failure ? AFTER_FAILURE : 0);
    string_list_clear(&removal->keys);
}

static void on_removed(void *context, const struct blob_result *result)
{
    struct removal *removal = context;

    removal->failed |= result->failure != NULL;
    if (++removal->answered < removal->keys.count)
        return;
    if (removal->failed)
        on_forgotten(removal, &(struct store_result){0});
    else
        store_forget_garbage(removal->logs->uses.store, &removal->keys, on_forgotten, removal);
}

static void on_survey(void *context, const struct store_result *result)
{
    struct logs *logs = context;
    const struct logs_options *uses = &logs->uses;

    logs->bytes = result->seq;
    if (result->more && !store_failure(uses->store))
        store_trim_logs(uses->store, clock_now() - uses->keep, uses->total_limit);
    if (!result->count || logs->stopping) {
        timer_set(logs->retention, result->more ? INTERVAL / 10 : INTERVAL);
        return;
    }
    struct removal *removal = xcalloc(1, sizeof *removal);
    removal->logs = logs;
    for (size_t i = 0; i < result->count; i++) {
        string_list_add(&removal->keys, result->keys[i]);
        blobs_remove(uses->blobs, result->keys[i], on_removed, removal);
    }
}

static void survey(void *context)
{
    struct logs *logs = context;

    store_survey_logs(logs->uses.store, clock_now() - logs->uses.keep, logs->uses.total_limit, on_survey,
                      logs);
}

void retention_begin(struct logs *logs)
{
    logs->retention = timer_new(logs->uses.loop, survey, logs);
    timer_set(logs->retention, INTERVAL);
}

void logs_configure(struct logs *logs, int64_t keep, int64_t pod_limit, int64_t total_limit)
{
    logs->uses.keep = keep;
    logs->uses.pod_limit = pod_limit;
    logs->uses.total_limit = total_limit;
}
