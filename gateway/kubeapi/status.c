/* Problems and warnings, in Kubernetes's form. */
#include "gateway/kubeapi/exchange.h"

enum { MOST_WARNINGS = 20 };

static const char *const reasons[PROBLEM_COUNT] = {[PROBLEM_MALFORMED] = "BadRequest",
                                                   [PROBLEM_UNAUTHORIZED] = "Unauthorized",
                                                   [PROBLEM_FORBIDDEN] = "Forbidden",
                                                   [PROBLEM_NOT_FOUND] = "NotFound",
                                                   [PROBLEM_WRONG_METHOD] = "MethodNotAllowed",
                                                   [PROBLEM_CONFLICT] = "Conflict",
                                                   [PROBLEM_NAME_TAKEN] = "AlreadyExists",
                                                   [PROBLEM_STALE] = "Conflict",
                                                   [PROBLEM_EXPIRED] = "Expired",
                                                   [PROBLEM_TOO_LARGE] = "RequestEntityTooLarge",
                                                   [PROBLEM_WRONG_MEDIA_TYPE] = "UnsupportedMediaType",
                                                   [PROBLEM_INVALID] = "Invalid",
                                                   [PROBLEM_TOO_MANY] = "TooManyRequests",
                                                   [PROBLEM_UNAVAILABLE] = "ServiceUnavailable"};

static const char *name_of(const struct exchange *exchange)
{
    return text_or(exchange->name, tree_text(exchange->write.sent, "metadata.name"));
}

json_t *status_of(const struct exchange *exchange, enum problem_kind kind, const char *message)
{
    int code = problem_status(kind);
    json_t *status = json_pack("{s:s,s:s,s:{},s:s,s:o,s:s,s:i}", "kind", "Status", "apiVersion", "v1",
                               "metadata", "status", "Failure", "message", tree_string(message), "reason",
                               reasons[kind], "code", code);

    if (exchange->target && name_of(exchange) && (code == 403 || code == 404 || code == 409 || code == 422))
        tree_set(status, "details",
                 json_pack("{s:o,s:o*,s:o}", "name", tree_string(name_of(exchange)), "group",
                           tree_string(exchange->group), "kind",
                           tree_string(code == 422 ? exchange->kind_name : exchange->plural)));
    return status;
}

void exchange_not_found(struct exchange *exchange)
{
    request_refuse(exchange->request, PROBLEM_NOT_FOUND, NULL, "%s%s%s \"%.253s\" not found",
                   exchange->plural, exchange->group ? "." : "", text_or(exchange->group, ""),
                   exchange->name);
}

void exchange_warn(struct exchange *exchange, json_t *warnings)
{
    TREE_EACH(warning, warnings) {
        autofree char *plain =
            text_printable(FORMAT("%s: %s", tree_text(warning, "field"), tree_text(warning, "message")));
        text_auto header = {0};

        if (TREE_INDEX(warning) == MOST_WARNINGS)
            break;
        text_printf(&header, "299 - \"");
        for (const char *at = plain; *at; at++)
            text_printf(&header, "%s%c", strchr("\\\"", *at) ? "\\" : "", *at);
        text_printf(&header, "\"");
        reply_add_header(exchange->request, "Warning", header.data);
    }
    json_decref(warnings);
}

static char *message_of(const struct exchange *exchange, const struct problem *problem)
{
    autofree char *summary = findings_summary(&problem->findings);
    const char *name = text_or(name_of(exchange), "");
    const char *resource = FORMAT("%s%s%s", text_or(exchange->plural, ""), exchange->group ? "." : "",
                                  text_or(exchange->group, ""));

    switch (problem->kind) {
    case PROBLEM_INVALID:
        return xasprintf("%s \"%s\" is invalid: %s", text_or(exchange->kind_name, "it"), name, summary);
    case PROBLEM_NAME_TAKEN:
        return xasprintf("%s \"%s\" already exists%s", resource, name,
                         exchange->kind ? ", or an unfinished job of another kind has that name" : "");
    case PROBLEM_STALE:
        return xasprintf("Operation cannot be fulfilled on %s \"%s\": %s", resource, name, summary);
    default:
        return xstrdup(summary);
    }
}

void status_reply(struct request *request, const struct problem *problem)
{
    struct exchange *exchange = exchange_of(request);
    autofree char *message = message_of(exchange, problem);
    json_t *status = status_of(exchange, problem->kind, message);

    for (size_t i = 0; problem->kind == PROBLEM_INVALID && i < problem->findings.count; i++) {
        const struct finding *finding = &problem->findings.items[i];

        if (finding->is_error)
            json_array_append_new(tree_array(status, "details.causes"),
                                  json_pack("{s:s,s:o,s:o}", "reason",
                                            finding->is_missing ? "FieldValueRequired" : "FieldValueInvalid",
                                            "message", tree_string(finding->message), "field",
                                            tree_string(finding->field)));
    }
    exchange_warn(exchange, findings_to_json(&problem->findings, false));
    reply_json(request, problem_status(problem->kind), status);
}
