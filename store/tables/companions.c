#include "store/tables/companions.h"

#include "api/objects/companion.h"
#include "store/engine/worker.h"
#include "store/tables/lists.h"

#include <string.h>

enum { MOST_BYTES_A_PAGE = 256 << 10 };

#define COMPANION(member) FIELD(struct companion_row, member)
#define COPY(member) FIELD(struct copy_row, member)

LAYOUT(companion_layout, struct companion_row, COMPANION(namespace), COMPANION(kind), COMPANION(name),
       COMPANION(version), COMPANION(born), COMPANION(created_at), COMPANION(body), COMPANION(facts),
       COMPANION(home), COMPANION(used_by), COMPANION(used_outside_release), COMPANION(kept_by));
LAYOUT(copy_layout, struct copy_row, COPY(cluster), COPY(namespace), COPY(kind), COPY(name), COPY(source),
       COPY(edition), COPY(uid), COPY(version), COPY(checked_at), COPY(wanted_version), COPY(body),
       COPY(used), COPY(is_outlived));

static void read_companions(struct store_call *call)
{
    call->result.companions =
        call_rows(call, call_text(call, "query"), &companion_layout, &call->result.count);
}

static void list_companions(struct store_call *call)
{
    int64_t bytes = 0;

    call->result.companions = call_rows(call, "companions", &companion_layout, &call->result.count);
    ARRAY_EACH(row, call->result.companions, call->result.count)
        bytes += tree_int(row->facts, "size", 0);
    call->result.more =
        (int64_t)call->result.count == call_number(call, "limit") || bytes >= MOST_BYTES_A_PAGE;
    call_read_versions(call);
}

static void list_changes(struct store_call *call)
{
    struct companion_row *rows =
        call_rows(call, "companion_versions", &companion_layout, &call->result.count);
    int64_t bytes = 0;

    ARRAY_EACH(row, rows, call->result.count) {
        if (row->version <= call_number(call, "after"))
            continue;
        if ((call->result.more = bytes >= MOST_BYTES_A_PAGE))
            break;
        call_set_text(call, "ownNamespace", row->namespace);
        call_set_text(call, "ownName", row->name);
        call_row(call, "companion_body", &companion_layout, row);
        bytes += tree_int(row->facts, "size", 0);
    }
    call->result.companions = rows;
    call_read_versions(call);
}

bool store_load_companions(struct store *store, void (*visit)(void *context, const struct companion_row *row),
                           void *context, struct error *error)
{
    struct store_call *call = call_read(read_companions, NULL, NULL);

    call_set_text(call, "query", "all_companions");
    bool loaded = worker_run_here(&store->writer, call, error);
    for (size_t i = 0; i < call->result.count; i++)
        visit(context, &call->result.companions[i]);
    call_destroy(call);
    return loaded;
}

static void submit_list(struct store *store, struct store_call *call, const struct object_filter *filter)
{
    call_set_number(call, "mostBytes", MOST_BYTES_A_PAGE);
    lists_set_scope(call, filter->namespace, filter->visible);
    call_set_text(call, "kind", filter->resource);
    call_set_text(call, "name", filter->name);
    call_set_text(call, "afterNamespace", text_or(filter->after_namespace, ""));
    call_set_text(call, "afterName", text_or(filter->after_name, ""));
    call_set_number(call, "after", filter->after);
    call_set_number(call, "limit", filter->limit);
    worker_submit(&store->reader, call);
}

void store_list_companions(struct store *store, const struct object_filter *filter, store_done *done,
                           void *context)
{
    submit_list(store, call_read(list_companions, done, context), filter);
}

void store_list_companion_changes(struct store *store, const struct object_filter *filter, store_done *done,
                                  void *context)
{
    submit_list(store, call_read(list_changes, done, context), filter);
}

static void set_name(struct store_call *call, const char *namespace, const char *kind, const char *name)
{
    call_set_text(call, "namespace", namespace);
    call_set_text(call, "kind", kind);
    call_set_text(call, "name", name);
}

static void save_companion(struct store_call *call)
{
    if (call_text(call, "change")) {
        call_run(call, "point_holds_at_edition");
        call_run(call, "save_edition");
        call_run(call, "point_copies_at_edition");
    }
    read_companions(call);
}

void store_save_companion(struct store *store, const struct companion_row *row,
                          struct companion_change change, const struct audit_record *audit, store_done *done,
                          void *context)
{
    static const char *const changes[] = {"edit", "replace", "remove"};
    struct store_call *call = call_write(save_companion, audit, done, context);

    call_set_text(call, "query", row->body ? "save_companion" : "remove_companion");
    set_name(call, row->namespace, row->kind, row->name);
    call_set_text(call, "body", row->body);
    call_set_tree(call, "facts", row->facts);
    call_set_number(call, "temporary", row->temporary);
    call_set_text(call, "change", companion_kind_named(row->kind)->has_editions ? changes[change.how] : NULL);
    call_set_text(call, "editor", change.editor);
    worker_submit(&store->writer, call);
}

static void purge(struct store_call *call)
{
    read_companions(call);
    for (size_t i = 0; i < call->result.count; i++) {
        const struct companion_row *row = &call->result.companions[i];

        set_name(call, row->namespace, row->kind, row->name);
        call_run(call, "remove_companion");
    }
    call_run(call, "purge_editions");
}

void store_purge_companions(struct store *store, store_done *done, void *context)
{
    struct store_call *call = call_write(purge, NULL, done, context);

    call_set_text(call, "query", "unheld_companions");
    worker_submit(&store->writer, call);
}

static bool use_copy(struct store_call *call)
{
    struct copy_row wanted = {0};

    call_row(call, "edition_of_job", &copy_layout, &wanted);
    call->result.version = wanted.edition ? wanted.edition : wanted.wanted_version;
    call_set_number(call, "edition", wanted.edition);
    call_set_number(call, "version", call->result.version);
    if (call_value(call, "copy_is_taken"))
        call->result.answer = STORE_NAME_TAKEN;
    else
        call_run(call, "use_copy");
    return call->result.answer == STORE_DONE;
}

static void find_copy(struct store_call *call)
{
    if (!call->writes || use_copy(call))
        call->result.copies = call_rows(call, "copy", &copy_layout, &call->result.count);
}

static void submit_for_copy(struct store *store, struct store_call *call, const struct copy_key *key)
{
    call_set_text(call, "cluster", key->cluster);
    set_name(call, key->namespace, key->kind, key->name);
    worker_submit(&store->writer, call);
}

void store_find_copy(struct store *store, const struct copy_key *key, const struct copy_use *use,
                     store_done *done, void *context)
{
    struct store_call *call =
        use->job ? call_write(find_copy, NULL, done, context) : call_read(find_copy, done, context);

    call_set_text(call, "job", use->job);
    call_set_text(call, "source", use->source);
    call_set_number(call, "until", use->until);
    submit_for_copy(store, call, key);
}

void store_save_copy(struct store *store, const struct copy_key *key, const char *uid, int64_t version,
                     store_done *done, void *context)
{
    struct store_call *call = call_write_query(uid ? "save_copy" : "remove_copy", NULL, done, context);

    call_set_text(call, "uid", uid);
    call_set_number(call, "version", version);
    submit_for_copy(store, call, key);
}

void store_enter_stray_copy(struct store *store, const struct copy_key *key, enum stray stray,
                            const char *job)
{
    struct store_call *call = call_write_query("enter_stray_copy", NULL, NULL, NULL);

    call_set_number(call, "edition", stray);
    call_set_text(call, "job", job);
    submit_for_copy(store, call, key);
}

static void list_jobs_of_copy(struct store_call *call)
{
    call->result.keys = call_values(call, "jobs_of_copy", &call->result.count);
}

void store_list_jobs_of_copy(struct store *store, const struct copy_key *key, store_done *done, void *context)
{
    submit_for_copy(store, call_read(list_jobs_of_copy, done, context), key);
}

static void list_stale_copies(struct store_call *call)
{
    call->result.copies = call_rows(call, "stale_copies", &copy_layout, &call->result.count);
}

void store_list_stale_copies(struct store *store, const struct string_list *clusters, store_done *done,
                             void *context)
{
    struct store_call *call = call_read(list_stale_copies, done, context);

    call_set_list(call, "clusters", clusters);
    worker_submit(&store->reader, call);
}
