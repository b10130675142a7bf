/* What the other files of this folder ask about a collection or a log. */
#include "gateway/logs/collection.h"

struct collection *collection_find(const struct logs *logs, const char *job_id, int attempt)
{
    const char *key = FORMAT("%s.%d", job_id, attempt);
    struct collection *collection;

    HASH_FIND_STR(logs->collections, key, collection);
    return collection;
}

struct kube *collection_kube(const struct collection *collection)
{
    return pod_listing_kube(collection->pods.listing);
}

void collection_touch(void *collection)
{
    timer_set(((struct collection *)collection)->timer, 0);
}

struct share_holder collection_holder(const struct collection *collection)
{
    return (struct share_holder){text_or(collection->namespace, "")};
}

bool collection_is_ending(const struct collection *collection)
{
    return collection->pods.listing->finished || collection->safe_by;
}

struct log *log_find(const struct logs *logs, const char *key)
{
    struct log *log;

    HASH_FIND_STR(logs->open, key, log);
    return log;
}

bool log_is_present(const struct log *log)
{
    return log->listed && log->listed >= log->collection->pods.last_pass;
}

bool log_is_live(const struct log *log)
{
    return !log->row.complete && (log->call || log_is_present(log));
}

bool log_is_written(const struct log *log)
{
    return !log->writing && !log->changed && !log->urgent;
}

void log_set_open_ended(struct log *log, bool open_ended)
{
    log->changed |= log->row.open_ended != open_ended;
    log->row.open_ended = open_ended;
}

void log_end_call(struct log *log)
{
    if (log->call)
        kube_cancel(log->call);
    log->call = NULL;
    charge_end(&log->slot);
}
