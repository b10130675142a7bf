/* Queues, and what their jobs have used. */
#include "store/threads.h"

static json_t *save_queue(struct database *database, json_t *parameters)
{
    return database_row(database, tree_get(parameters, "settings") ? "save_queue" : "remove_queue",
                        parameters);
}

void store_save_queue(struct store *store, const char *name, const json_t *settings, const json_t *manifest,
                      store_done *done, void *context)
{
    worker_submit(store->writer, save_queue,
                  json_pack("{s:I,s:s,s:o*,s:o*}", "now", (json_int_t)clock_now(), "name", name, "settings",
                            store_text(settings), "manifest", store_text(manifest)),
                  done, context);
}

static json_t *sum_usage(struct database *database, json_t *parameters)
{
    int64_t step = tree_int(parameters, "step", 0), to = tree_int(parameters, "to", 0);

    if (!step)
        return database_rows(database, "usage", parameters);
    json_t *all = json_array();
    for (int64_t at = tree_int(parameters, "from", 0); at < to; at += step) {
        tree_set(parameters, "from", json_integer(at));
        tree_set(parameters, "to", json_integer(min64(at + step, to)));
        json_auto_t *rows = database_rows(database, "usage", parameters);
        TREE_EACH(row, rows)
            tree_set(row, "at", json_integer(at));
        json_array_extend(all, rows);
    }
    return all;
}

void store_sum_usage(struct store *store, const struct usage_filter *filter, store_done *done, void *context)
{
    worker_submit(store->reader, sum_usage,
                  json_pack("{s:I,s:o*,s:I,s:I,s:I,s:o*,s:o*,s:b,s:b,s:b}", "step", (json_int_t)filter->step,
                            "visible", store_text(filter->visible), "from", (json_int_t)filter->from, "to",
                            (json_int_t)filter->to, "now", (json_int_t)clock_now(), "queue",
                            tree_string(filter->queue), "namespace", tree_string(filter->namespace),
                            "byQueue", filter->by_queue, "byNamespace", filter->by_namespace, "byModel",
                            filter->by_model),
                  done, context);
}
