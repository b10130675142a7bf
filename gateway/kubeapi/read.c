/* Getting one job or queue. */
#include "gateway/kubeapi/exchange.h"

void read_reply(struct exchange *exchange, int status, const struct object_row *row)
{
    json_auto_t *object = row ? object_from_row(exchange, row, false) : NULL;

    if (!object)
        exchange_not_found(exchange);
    else if (text_equal(exchange->subresource, "scale"))
        reply_json(exchange->request, status, object_scale(object, row->job));
    else
        reply_json(exchange->request, status, table_present(exchange, object, (struct table_source){row}));
}

static void on_object(void *context, const struct store_result *result)
{
    struct exchange *exchange = context;

    if (!reply_store_failure(exchange->request, result->failure))
        read_reply(exchange, 200, result->objects);
}

void read_object(struct exchange *exchange)
{
    jobs_list_objects(exchange->jobs, request_caller(exchange->request), exchange_filter(exchange, 1),
                      on_object, exchange);
}
