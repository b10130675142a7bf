/* ConfigMaps, Secrets and the other companions. */
#include "gateway/kubeapi/exchange.h"

enum { LARGEST_PAGE = 2000 };

/* Helm passes over a release that it cannot read, so its user is told why. */
static json_t *show(struct exchange *exchange, const struct companion_row *row)
{
    bool withheld;
    json_t *object = jobs_show_companion(exchange->jobs, row, request_caller(exchange->request), &withheld);

    if (withheld && exchange_is_from_helm(exchange) && exchange_selects(exchange, object))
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
    json_auto_t *census = json_object();
    for (size_t i = 0; i < result->count; i++) {
        const struct companion_row *row = &result->companions[i];
        json_auto_t *object = show(exchange, row);

        table_add(exchange, list, object, (struct table_source){0});
        census_add(exchange, census, object, NULL);
        if (result->more)
            tree_set(list, "metadata.continue", tree_format("%s/%s", row->namespace, row->name));
    }
    tree_set(list, "metadata.resourceVersion", tree_format("%lld", (long long)census_version(census)));
    reply_json(request, 200, list);
}

/* `after` is NAMESPACE/NAME, or NULL. */
static void read_page(const struct exchange *exchange, const char *after, int limit, store_done *done,
                      void *context)
{
    autofree char *place = xstrdup(after);
    char *rest = place;
    struct object_filter filter = exchange_filter(exchange, limit);

    filter.resource = exchange->companion->name;
    filter.after_namespace = strsep(&rest, "/");
    filter.after_name = rest;
    jobs_list_companions(exchange->jobs, request_caller(exchange->request), filter, done, context);
}

void companions_read(struct exchange *exchange)
{
    int64_t limit = 0;

    if (request_number(exchange->request, "limit", 0, INT64_MAX, &limit))
        read_page(exchange, request_query(exchange->request, "continue"),
                  (int)(limit ? min64(limit, LARGEST_PAGE) : LARGEST_PAGE + 1), on_rows, exchange);
}

/* One look by a watch. Its exchange is NULL once the client has hung up. */
struct look {
    struct exchange *exchange;
    json_t *census;
};

static void on_polled(void *context, const struct store_result *result)
{
    struct look *look = context;
    struct exchange *exchange = look->exchange;

    ARRAY_EACH(row, result->companions, exchange ? result->count : 0) {
        json_auto_t *object =
            jobs_show_companion(exchange->jobs, row, request_caller(exchange->request), NULL);

        census_add(exchange, look->census, object, NULL);
        if (result->more && row == &result->companions[result->count - 1]) {
            read_page(exchange, FORMAT("%s/%s", row->namespace, row->name), LARGEST_PAGE, on_polled, look);
            return;
        }
    }
    if (exchange)
        polled_watch_send(exchange, look->census, result->failure);
    json_decref(look->census);
    free(look);
}

static void *start_look(struct request *request, struct poll *poll)
{
    struct look *look = xcalloc(1, sizeof *look);

    *look = (struct look){exchange_of(request), json_object()};
    look->exchange->poll = poll;
    read_page(look->exchange, NULL, LARGEST_PAGE, on_polled, look);
    return look;
}

static void abandon_look(void *look)
{
    ((struct look *)look)->exchange = NULL;
}

void companions_serve_watch(struct exchange *exchange)
{
    static const struct poll_source source = {start_look, abandon_look};

    polled_watch_serve(exchange, &source);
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
