/* This opens and closes the store. */
#include "store/engine/worker.h"

const struct backend *backend_at(const char *location)
{
    return text_starts(location, "postgresql://") || text_starts(location, "postgres://")
               ? &backend_postgresql
               : &backend_sqlite;
}

bool store_is_url(const char *location)
{
    return backend_at(location) != &backend_sqlite;
}

struct store *store_open(struct event_base *loop, const char *location, struct error *error)
{
    struct store *store = xcalloc(1, sizeof *store);

    if (worker_start(&store->writer, loop, backend_at(location), location, true, error) &&
        worker_start(&store->reader, loop, backend_at(location), location, false, error) &&
        worker_start(&store->scanner, loop, backend_at(location), location, false, error)) {
        store->scanner.turns = shares_create(loop, (struct share_limits){.tenant = 1});
        return store;
    }
    worker_stop(&store->reader);
    worker_stop(&store->writer);
    free(store);
    return NULL;
}

void store_drain(struct store *store)
{
    /* An answer may lead to another call. */
    while (thread_pool_backlog(store->writer.thread) + thread_pool_backlog(store->reader.thread) +
           thread_pool_backlog(store->scanner.thread)) {
        thread_pool_drain(store->writer.thread);
        thread_pool_drain(store->reader.thread);
        thread_pool_drain(store->scanner.thread);
    }
}

void store_close(struct store *store)
{
    struct shares *turns = store->scanner.turns;

    store->scanner.turns = NULL;
    shares_start_all(turns);
    store_drain(store);
    shares_destroy(turns);
    worker_stop(&store->scanner);
    worker_stop(&store->reader);
    worker_stop(&store->writer);
    free(store);
}

size_t store_backlog(const struct store *store)
{
    return thread_pool_backlog(store->writer.thread);
}

void store_on_commit(struct store *store, void (*committed)(void *context), void *context)
{
    store->writer.committed = committed;
    store->writer.context = context;
}

const char *store_failure(const struct store *store)
{
    return store->writer.failure;
}

void store_begin_group(struct store *store, store_done *done, void *context)
{
    store->writer.group = call_write(NULL, NULL, done, context);
}

void store_end_group(struct store *store)
{
    struct store_call *group = store->writer.group;

    store->writer.group = NULL;
    worker_submit(&store->writer, group);
}

void store_probe(struct store *store, bool recovered, store_done *done, void *context)
{
    struct store_call *call = call_write_query("probe", NULL, done, context);

    call_set_number(call, "cleared",
                    recovered ? RESTORE_CLUSTERS_UNHEARD | RESTORE_BLOBS_FOLLOW | RESTORE_BLOBS_EXIST : 0);
    worker_submit(&store->writer, call);
}
