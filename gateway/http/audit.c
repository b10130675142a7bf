/* GET /v1/audit: who changed what, newest first. */
#include "gateway/http/routes.h"

static void on_records(void *context, json_t *rows, const char *failure)
{
    struct request *request = context;

    if (reply_store_failure(request, failure))
        return;
    json_t *page = request_page(request, rows);
    TREE_EACH(record, rows) {
        tree_set(record, "time", tree_moment(tree_int(record, "at", 0)));
        json_object_del(record, "at");
        json_object_del(record, "seq");
        json_array_append(tree_get(page, "items"), record);
    }
    reply_json(request, 200, page);
}

void route_audit(struct request *request)
{
    int64_t before;
    int limit;

    if (request_paging(request, &before, &limit))
        store_list_audit(request->gateway->store, request_query(request, "actor"),
                         request_query(request, "subject"), before, limit, on_records, request);
}
