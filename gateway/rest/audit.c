/* GET /v1/audit: who changed what, newest first. */
#include "gateway/rest/handlers.h"

static void on_records(void *request, const struct store_result *result)
{
    if (reply_store_failure(request, result->failure))
        return;
    json_t *items = json_array();
    for (size_t i = 0; i < result->count; i++) {
        const struct audit_record *record = &result->audit[i];

        json_array_append_new(
            items, json_pack("{s:o,s:o,s:o,s:o,s:o,s:o}", "actor", tree_string(record->actor), "address",
                             tree_string(record->address), "action", tree_string(record->action), "subject",
                             tree_string(record->subject), "detail", tree_string(record->detail), "time",
                             tree_moment(record->at)));
    }
    page_reply(request, items, result->more ? result->audit[result->count - 1].seq : 0);
}

void route_audit(struct request *request)
{
    struct audit_filter filter = {request_query(request, "actor"), request_query(request, "subject")};

    if (page_read_query(request, &filter.before, &filter.limit))
        admin_list_audit(request_services(request)->admin, &filter, on_records, request);
}
