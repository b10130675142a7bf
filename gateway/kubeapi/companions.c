/* ConfigMaps, Secrets and the other companions. */
#include "gateway/kubeapi/exchange.h"

enum { LARGEST_PAGE = 2000 };

/* Helm passes over a release that it cannot read, so its user is told why. */
static json_t *show(struct exchange *exchange, const struct companion_row *row)
{
    bool withheld;
    json_t *object = jobs_show_companion(exchange->jobs, row, request_caller(exchange->request), &withheld);

    if (withheld && text_starts(request_header(exchange->request, "User-Agent"), "Helm/") &&
        exchange_selects(exchange, object))
        exchange_warn(exchange,
                      json_pack("[{s:s,s:s}]", "field", row->name, "message",
                                "is left out, since only whoever made a release, or an admin, may read it"));
    return object;
}

static void on_rows(void *context, const struct store_result *result)
{
    struct exchange *exchange = context;
    struct request *request = exchange->request;

    if (reply_store_failure(request, result->failure))
        return;
    if (exchange->name) {
        json_auto_t *object = result->count ? show(exchange, result->companions) : NULL;

        if (object)
            reply_json(request, 200, table_present(exchange, object, (struct table_source){0}));
        else
            exchange_not_found(exchange);
        return;
    }
    if (result->more && !exchange_flag(exchange, "limit")) {
        request_refuse(request, PROBLEM_MALFORMED, NULL, "the list is too large for one reply; set limit");
        return;
    }
    json_t *list = table_list(exchange, 0);
    for (size_t i = 0; i < result->count; i++) {
        const struct companion_row *row = &result->companions[i];
        json_auto_t *object = show(exchange, row);

        table_add(exchange, list, object, (struct table_source){0});
        if (result->more)
            tree_set(list, "metadata.continue", tree_format("%s/%s", row->namespace, row->name));
    }
    reply_json(request, 200, list);
}

void companions_read(struct exchange *exchange)
{
    autofree char *place = xstrdup(request_query(exchange->request, "continue"));
    char *rest = place;
    int64_t limit = 0;

    if (!request_number(exchange->request, "limit", 0, INT64_MAX, &limit))
        return;
    struct object_filter filter =
        exchange_filter(exchange, (int)(limit ? min64(limit, LARGEST_PAGE) : LARGEST_PAGE + 1));
    filter.resource = exchange->companion->name;
    filter.after_namespace = strsep(&rest, "/");
    filter.after_name = rest;
    jobs_list_companions(exchange->jobs, request_caller(exchange->request), filter, on_rows, exchange);
}

static void on_written(void *context, const struct problem *problem, const json_t *object)
{
    struct exchange *exchange = context;

    if (reply_problem(exchange->request, problem))
        return;
    exchange_warn(exchange, findings_to_json(&problem->findings, false));
    reply_json(exchange->request, exchange->write.creates ? 201 : 200, json_incref((json_t *)object));
}

void companions_write(struct exchange *exchange)
{
    const char *name = text_or(exchange->name, text_or(tree_text(exchange->write.sent, "metadata.name"), ""));

    jobs_plan_companion(exchange->jobs, request_actor(exchange->request),
                        (struct companion_key){exchange->companion, exchange->namespace, name},
                        patch_plan_companion, on_written, exchange);
}
