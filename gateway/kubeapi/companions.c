/* ConfigMaps, Secrets and the other companions. */
#include "gateway/kubeapi/exchange.h"

/* Helm passes over a release that it cannot read, so its user is told why. */
json_t *companions_show(struct exchange *exchange, const struct companion_row *row)
{
    bool withheld;
    json_t *object = jobs_show_companion(exchange->jobs, row, request_caller(exchange->request), &withheld);

    if (withheld && exchange_is_from_helm(exchange) && exchange_selects(exchange, object))
        exchange_warn(exchange,
                      json_pack("[{s:s,s:s}]", "field", row->name, "message",
                                "is left out, since only whoever made a release, or an admin, may read it"));
    return object;
}

static void on_row(void *context, const struct store_result *result)
{
    struct exchange *exchange = context;

    if (reply_store_failure(exchange->request, result->failure))
        return;
    json_auto_t *object = result->count ? companions_show(exchange, result->companions) : NULL;
    if (object)
        reply_json(exchange->request, 200, table_present(exchange, object, (struct table_source){0}));
    else
        exchange_not_found(exchange);
}

void companions_read(struct exchange *exchange)
{
    jobs_list_companions(exchange->jobs, request_caller(exchange->request), exchange_filter(exchange, 1),
                         on_row, exchange);
}

static void on_written(void *context, const struct problem *problem, const json_t *object)
{
    struct exchange *exchange = context;

    /* Helm does not print why a deletion failed, but it does print warnings. */
    if (problem->kind == PROBLEM_CONFLICT && exchange_is(exchange, "DELETE") &&
        exchange_is_from_helm(exchange))
        exchange_warn(exchange, findings_to_json(&problem->findings, true));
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
