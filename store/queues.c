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
                  json_pack("{s:s,s:o*,s:o*}", "name", name, "settings", store_text(settings), "manifest",
                            store_text(manifest)),
                  done, context);
}

static json_t *sum_usage(struct database *database, json_t *parameters)
{
    return database_rows(database, "usage", parameters);
}

void store_sum_usage(struct store *store, const struct usage_filter *filter, store_done *done, void *context)
{
    worker_submit(
        store->reader, sum_usage,
        json_pack("{s:o*,s:I,s:I,s:I,s:o*,s:o*,s:b,s:b,s:b}", "visible", store_text(filter->visible), "from",
                  (json_int_t)filter->from, "to", (json_int_t)filter->to, "now", (json_int_t)clock_now(),
                  "queue", tree_string(filter->queue), "namespace", tree_string(filter->namespace), "byQueue",
                  filter->by_queue, "byNamespace", filter->by_namespace, "byModel", filter->by_model),
        done, context);
}
