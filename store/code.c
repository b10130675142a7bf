#include "store/code.h"

#include "store/worker.h"

#define PART(member) FIELD(struct part_row, member)

LAYOUT(part_layout, struct part_row, PART(digest), PART(size), PART(key));
LAYOUT(size_layout, struct store_result, FIELD(struct store_result, seq));

static void find(struct call *call)
{
    call->result.parts =
        call_rows(call, call_text(call, "archive") ? "archive" : "part", &part_layout, &call->result.count);
}

static void offer(struct call *call)
{
    call_row(call, "code_size", &size_layout, &call->result);
    if (call->result.seq > call_number(call, "limit")) {
        call->result.answer = STORE_TOO_LARGE;
        return;
    }
    call_run(call, "offer_archive");
    find(call);
}

void store_offer_archive(struct store *store, const char *namespace, const char *digest, const json_t *parts,
                         int64_t limit, store_done *done, void *context)
{
    struct call *call = call_write(offer, NULL, done, context);

    call_set_text(call, "namespace", namespace);
    call_set_text(call, "archive", digest);
    call_set_tree(call, "parts", parts);
    call_set_number(call, "limit", limit);
    worker_submit(&store->writer, call);
}

void store_find_archive(struct store *store, const char *namespace, const char *digest, store_done *done,
                        void *context)
{
    struct call *call = call_read(find, done, context);

    call_set_text(call, "namespace", namespace);
    call_set_text(call, "archive", digest);
    worker_submit(&store->reader, call);
}

void store_find_part(struct store *store, const char *namespace, const char *digest, store_done *done,
                     void *context)
{
    struct call *call = call_read(find, done, context);

    call_set_text(call, "namespace", namespace);
    call_set_text(call, "digest", digest);
    worker_submit(&store->reader, call);
}

static void write_part(struct store *store, struct call *call, const char *namespace,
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

static void purge(struct call *call)
{
    if (call_value(call, "unheld_archive"))
        call_run(call, "purge_archives");
}

void store_purge_archives(struct store *store, int64_t before)
{
    struct call *call = call_write(purge, NULL, NULL, NULL);

    call_set_number(call, "before", before);
    worker_submit(&store->writer, call);
}
