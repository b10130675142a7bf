/* Replies in Kubernetes's form. */
#include "gateway/kubeapi/exchange.h"

enum { MOST_WARNINGS = 20 };

void exchange_reply(struct exchange *exchange, int status, const json_t *body)
{
    autofree char *text = tree_dump(body);

    reply_text(exchange->request, status, "application/json", text);
}

static const char *usual_reason(int code)
{
    static const struct {
        int code;
        const char *reason;
    } reasons[] = {{400, "BadRequest"}, {401, "Unauthorized"},          {403, "Forbidden"},
                   {404, "NotFound"},   {405, "MethodNotAllowed"},      {409, "Conflict"},
                   {410, "Expired"},    {413, "RequestEntityTooLarge"}, {415, "UnsupportedMediaType"},
                   {422, "Invalid"},    {429, "TooManyRequests"},       {503, "ServiceUnavailable"}};

    for (size_t i = 0; i < ARRAY_LEN(reasons); i++)
        if (reasons[i].code == code)
            return reasons[i].reason;
    return "InternalError";
}

static const char *name_of(const struct exchange *exchange)
{
    return text_or(exchange->name, tree_text(exchange->sent, "metadata.name"));
}

json_t *exchange_status(const struct exchange *exchange, int code, const char *reason, const char *message)
{
    json_t *status = json_pack("{s:s,s:s,s:{},s:s,s:o,s:s,s:i}", "kind", "Status", "apiVersion", "v1",
                               "metadata", "status", "Failure", "message", tree_string(message), "reason",
                               text_or(reason, usual_reason(code)), "code", code);

    if (exchange->target && name_of(exchange) && (code == 403 || code == 404 || code == 409 || code == 422))
        tree_set(status, "details",
                 json_pack("{s:o,s:o*,s:o}", "name", tree_string(name_of(exchange)), "group",
                           tree_string(exchange->group), "kind",
                           tree_string(code == 422 ? exchange->kind_name : exchange->plural)));
    return status;
}

void exchange_refuse(struct exchange *exchange, int code, const char *reason, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    autofree char *message = text_vformat(format, args);
    va_end(args);
    json_auto_t *status = exchange_status(exchange, code, reason, message);
    exchange_reply(exchange, code, status);
}

void exchange_not_found(struct exchange *exchange)
{
    exchange_refuse(exchange, 404, NULL, "%s%s%s \"%.253s\" not found", exchange->plural,
                    exchange->group ? "." : "", text_or(exchange->group, ""), exchange->name);
}

void exchange_warn(struct exchange *exchange, json_t *findings)
{
    TREE_EACH(finding, findings) {
        autofree char *plain =
            text_printable(FORMAT("%s: %s", tree_text(finding, "field"), tree_text(finding, "message")));
        text_auto header = {0};

        if (TREE_INDEX(finding) == MOST_WARNINGS)
            break;
        text_printf(&header, "299 - \"");
        for (const char *at = plain; *at; at++)
            text_printf(&header, "%s%c", strchr("\\\"", *at) ? "\\" : "", *at);
        text_printf(&header, "\"");
        request_add_header(exchange->request, "Warning", header.data);
    }
}

static void translate(struct request *request, int code, json_t *body)
{
    struct exchange *exchange = request->layer_context;
    bool name_taken = code == 409 && tree_find(tree_get(body, "errors"), "field", "metadata.name");

    if (code == 409 && !name_taken && exchange->on_conflict && exchange->on_conflict(exchange))
        return;
    exchange_warn(exchange, tree_get(body, "warnings"));
    if (code < 400) {
        exchange->on_success(exchange, code, body);
        return;
    }
    autofree char *message =
        code == 422 ? xasprintf("%s \"%s\" is invalid: %s", text_or(exchange->kind_name, "it"),
                                text_or(name_of(exchange), ""), tree_text(body, "detail"))
        : name_taken
            ? xasprintf("%s.%s \"%s\" already exists, or an unfinished job of another kind has that name",
                        exchange->plural, exchange->group, text_or(name_of(exchange), ""))
            : xstrdup(tree_text(body, "detail"));
    json_auto_t *status = exchange_status(exchange, code, name_taken ? "AlreadyExists" : NULL, message);
    TREE_EACH(error, code == 422 ? tree_get(body, "errors") : NULL)
        json_array_append_new(
            tree_array(status, "details.causes"),
            json_pack("{s:s,s:O,s:O}", "reason",
                      text_starts(tree_text(error, "message"), "is required") ? "FieldValueRequired"
                                                                              : "FieldValueInvalid",
                      "message", tree_get(error, "message"), "field", tree_get(error, "field")));
    exchange_reply(exchange, code, status);
}

static void release(void *context)
{
    struct exchange *exchange = context;

    selector_clear(&exchange->labels);
    json_decref(exchange->fields);
    json_decref(exchange->sent);
    json_decref(exchange->object);
    timer_free(exchange->retry);
    free(exchange->path);
    free(exchange->api_version);
    free(exchange->resource);
    free(exchange);
}

const struct layer kubeapi_layer = {translate, release};
