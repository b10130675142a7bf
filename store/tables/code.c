#include "store/tables/code.h"

#include "store/engine/worker.h"

#define PART(member) FIELD(struct part_row, member)

LAYOUT(part_layout, struct part_row, PART(digest), PART(size), PART(key));
LAYOUT(usage_layout, struct code_usage, FIELD(struct code_usage, bytes), FIELD(struct code_usage, parts),
       FIELD(struct code_usage, entries), FIELD(struct code_usage, missing));

struct archive_row {
    const char *namespace, *digest;
};
LAYOUT(archive_layout, struct archive_row, FIELD(struct archive_row, namespace),
       FIELD(struct archive_row, digest));

static void find(struct store_call *call)
{
    call->result.parts =
        call_rows(call, call_text(call, "archive") ? "archive" : "part", &part_layout, &call->result.count);
}

static void weigh(struct store_call *call)
{
    call->result.code = call_rows(call, "code_with_offer", &usage_layout, &call->result.count);
}

static void offer(struct store_call *call)
{
    call_run(call, "offer_archive");
    find(call);
}

static struct store_call *with_offer(struct store_call *call, const char *namespace, const char *digest,
                                     const json_t *parts)
{
    call_set_text(call, "namespace", namespace);
    call_set_text(call, "archive", digest);
    call_set_tree(call, "parts", parts);
    return call;
}

void store_weigh_offer(struct store *store, const char *namespace, const char *digest, const json_t *parts,
                       store_done *done, void *context)
{
    worker_submit(&store->scanner, with_offer(call_read(weigh, done, context), namespace, digest, parts));
}

void store_offer_archive(struct store *store, const char *namespace, const char *digest, const json_t *parts,
                         store_done *done, void *context)
{
    worker_submit(&store->writer,
                  with_offer(call_write(offer, NULL, done, context), namespace, digest, parts));
}

void store_find_archive(struct store *store, const char *namespace, const char *digest, store_done *done,
                        void *context)
{
    struct store_call *call = call_read(find, done, context);

    call_set_text(call, "namespace", namespace);
    call_set_text(call, "archive", digest);
    worker_submit(&store->reader, call);
}

void store_find_part(struct store *store, const char *namespace, const char *digest, store_done *done,
                     void *context)
{
    struct store_call *call = call_read(find, done, context);

    call_set_text(call, "namespace", namespace);
    call_set_text(call, "digest", digest);
    worker_submit(&store->reader, call);
}

static void write_part(struct store *store, struct store_call *call, const char *namespace,
                       const struct part_row *part)
{
    call_set_text(call, "namespace", namespace);
    call_set_text(call, "digest", part->digest);
    call_set_text(call, "blob", part->key);
    worker_submit(&store->writer, call);
}

void store_save_part(struct store *store, const char *namespace, const struct part_row *part,
                     store_done *done, void *context)
{
    write_part(store, call_write_query("save_part", NULL, done, context), namespace, part);
}

void store_lose_part(struct store *store, const char *namespace, const struct part_row *part)
{
    write_part(store, call_write_query("lose_part", NULL, NULL, NULL), namespace, part);
}

static void set_archive(struct store_call *call, const struct archive_row *archive)
{
    call_set_text(call, "ownNamespace", archive->namespace);
    call_set_text(call, "ownName", archive->digest);
}

void code_release(struct store_call *call)
{
    struct archive_row archive;

    if (!call_row(call, "code_of_job_alone", &archive_layout, &archive))
        return;
    set_archive(call, &archive);
    call_run(call, "remove_archive");
}

struct purge {
    struct store *store;
    struct arena memory;
    const struct archive_row *archives;
    size_t left;
};

static void remove_unheld(struct store_call *call)
{
    if (call_value(call, "archive_is_unheld"))
        call_run(call, "remove_archive");
}

static void purge_next(void *context, const struct store_result *result)
{
    struct purge *purge = context;

    if (!purge->left || result->failure) {
        arena_clear(&purge->memory);
        free(purge);
        return;
    }
    struct store_call *call = call_write(remove_unheld, NULL, purge_next, purge);
    set_archive(call, &purge->archives[--purge->left]);
    worker_submit(&purge->store->writer, call);
}

static void on_unheld(void *store, const struct store_result *result)
{
    struct purge *purge = xcalloc(1, sizeof *purge);

    *purge = (struct purge){.store = store,
                            .memory = arena_take(result->memory),
                            .archives = result->archives,
                            .left = result->count};
    purge_next(purge, result);
}

static void find_unheld(struct store_call *call)
{
    call->result.archives = call_rows(call, "unheld_archives", &archive_layout, &call->result.count);
}

void store_purge_archives(struct store *store, int64_t before)
{
    struct store_call *call = call_read(find_unheld, on_unheld, store);

    call_set_number(call, "before", before);
    worker_submit(&store->scanner, call);
}
