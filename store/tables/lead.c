/* Only a store that several gateways share takes these calls. */
#include "store/engine/worker.h"

bool store_is_shared(const struct store *store)
{
    return store->writer.backend->seek_lead != NULL;
}

/* This call runs on the caller's thread, while the writer has nothing to do. */
static struct store_call *call_at_start(const struct store *store)
{
    struct store_call *call = call_read(NULL, NULL, NULL);

    call->backend = store->writer.backend;
    call->database = store->writer.database;
    return call;
}

bool store_has_clusters(struct store *store)
{
    struct store_call *call = call_at_start(store);

    bool found = call_value(call, "some_cluster") != NULL;
    call_destroy(call);
    return found;
}

char *store_share(struct store *store, const char *name, const char *value, struct error *error)
{
    struct store_call *call = call_at_start(store);

    call_set_text(call, "name", name);
    call_set_text(call, "value", value);
    char *agreed = xstrdup(call_value(call, "share"));
    if (!agreed)
        error_set(error, "%s", text_or(call->result.failure, "the store is damaged"));
    call_destroy(call);
    return agreed;
}

static void seek(struct store_call *call)
{
    struct error error;

    call->result.seq = call->backend->seek_lead(
        call->database, (struct bid){call_number(call, "generation"), STORE_LEAD_TIMEOUT}, &error);
    if (!call->result.seq)
        call->result.failure = arena_text(&call->arena, error.text);
}

void store_seek_lead(struct store *store, int64_t generation, store_done *done, void *context)
{
    struct store_call *call = call_read(seek, done, context);

    call->bare = true;
    call_set_number(call, "generation", generation);
    worker_submit(&store->writer, call);
}

static void find_blob_mark(struct store_call *call)
{
    call->result.keys = call_values(call, "blob_mark", &call->result.count);
    /* A store that has had a leader has its schema. */
    if (call->result.count && call_value(call, "is_backup"))
        call->result.count = 0;
}

void store_find_blob_mark(struct store *store, store_done *done, void *context)
{
    struct store_call *call = call_read(find_blob_mark, done, context);

    call->bare = true;
    worker_submit(&store->writer, call);
}

void store_keep_lead(struct store *store, store_done *done, void *context)
{
    worker_submit(&store->writer, call_write(NULL, NULL, done, context));
}

bool store_is_deposed(const struct store *store)
{
    return store->writer.deposed;
}
