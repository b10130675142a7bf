/* Whole replies, and problems as RFC 9457 has them. */
#include "gateway/server/state.h"

#include <event2/buffer.h>

int problem_status(enum problem_kind kind)
{
    static const int statuses[PROBLEM_COUNT] = {
        [PROBLEM_NONE] = 200,      [PROBLEM_MALFORMED] = 400,  [PROBLEM_UNAUTHORIZED] = 401,
        [PROBLEM_FORBIDDEN] = 403, [PROBLEM_NOT_FOUND] = 404,  [PROBLEM_WRONG_METHOD] = 405,
        [PROBLEM_CONFLICT] = 409,  [PROBLEM_NAME_TAKEN] = 409, [PROBLEM_STALE] = 409,
        [PROBLEM_EXPIRED] = 410,   [PROBLEM_TOO_LARGE] = 413,  [PROBLEM_WRONG_MEDIA_TYPE] = 415,
        [PROBLEM_INVALID] = 422,   [PROBLEM_TOO_MANY] = 429,   [PROBLEM_UNAVAILABLE] = 503};

    return statuses[kind];
}

static const char *title_of(int status)
{
    static const struct {
        int status;
        const char *title;
    } titles[] = {{400, "Bad Request"},       {401, "Unauthorized"},       {403, "Forbidden"},
                  {404, "Not Found"},         {405, "Method Not Allowed"}, {408, "Request Timeout"},
                  {409, "Conflict"},          {413, "Content Too Large"},  {422, "Unprocessable Content"},
                  {429, "Too Many Requests"}, {501, "Not Implemented"},    {503, "Service Unavailable"}};

    for (size_t i = 0; i < ARRAY_LEN(titles); i++)
        if (titles[i].status == status)
            return titles[i].title;
    return NULL;
}

void reply_add_header(struct request *request, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(request->http), name, value);
}

/* Sets the body's type, and returns where the body goes; NULL if none is to be sent. */
static struct evbuffer *begin_body(struct request *request, const char *type)
{
    reply_add_header(request, "Content-Type", type);
    return evhttp_request_get_command(request->http) == EVHTTP_REQ_HEAD
               ? NULL
               : evhttp_request_get_output_buffer(request->http);
}

void reply_count(const struct request *request, int status)
{
    request->server->replies[status / 100 - 1]++;
    histogram_observe(&request->server->reply_time, clock_steady() - request->began_at);
}

void reply_bytes(struct request *request, int status, const char *type, const char *bytes, size_t length)
{
    struct evhttp_connection *connection = evhttp_request_get_connection(request->http);

    request_commit(request);
    struct evbuffer *body = bytes ? begin_body(request, type) : NULL;
    if (body)
        evbuffer_add(body, bytes, length);
    reply_add_header(request, "X-Content-Type-Options", "nosniff");
    reply_count(request, status);
    http_server_reply(request->http, status, title_of(status));
    request_charge_output(request, connection);
    request_free(request);
}

static void free_sent(const void *bytes, size_t length, void *memory)
{
    free(memory);
}

void reply_moving(struct request *request, int status, const char *type, struct text *text)
{
    struct evbuffer *body = begin_body(request, type);

    if (body && evbuffer_add_reference(body, text->data, text->length, free_sent, text->data) == 0)
        *text = (struct text){0};
    text_clear(text);
    reply_bytes(request, status, NULL, NULL, 0);
}

void reply_text(struct request *request, int status, const char *type, const char *text)
{
    text_auto line = {0};

    if (text) {
        text_add(&line, text, strlen(text));
        text_add(&line, "\n", 1);
    }
    reply_bytes(request, status, type, line.data, line.length);
}

void reply_json(struct request *request, int status, json_t *body)
{
    autofree char *text = tree_dump(body);

    json_decref(body);
    reply_text(request, status, "application/json", text);
}

static char *describe(int status, const struct findings *findings)
{
    autofree char *summary = findings_summary(findings);
    json_auto_t *body = json_pack(
        "{s:s,s:s,s:i,s:o,s:o,s:o*}", "type", "about:blank", "title", text_or(title_of(status), "Error"),
        "status", status, "detail", tree_string(summary), "errors", findings_to_json(findings, true),
        "warnings", findings->count > findings->errors ? findings_to_json(findings, false) : NULL);

    return tree_dump(body);
}

bool reply_problem(struct request *request, const struct problem *problem)
{
    if (!problem->kind)
        return false;
    if (problem->kind == PROBLEM_UNAUTHORIZED)
        reply_add_header(request, "WWW-Authenticate", "Bearer");
    if (problem->kind == PROBLEM_TOO_MANY || problem->kind == PROBLEM_UNAVAILABLE)
        reply_add_header(request, "Retry-After", "1");
    if (request->frontend->refuse) {
        request->frontend->refuse(request, problem);
        return true;
    }
    autofree char *text = describe(problem_status(problem->kind), &problem->findings);
    reply_text(request, problem_status(problem->kind), "application/problem+json", text);
    return true;
}

bool reply_store_failure(struct request *request, const char *failure)
{
    problem_auto problem = {0};

    problem_check_store(&problem, failure);
    return reply_problem(request, &problem);
}

bool request_refuse(struct request *request, enum problem_kind kind, const char *field, const char *format,
                    ...)
{
    problem_auto problem = {0};
    va_list args;

    va_start(args, format);
    autofree char *message = text_vformat(format, args);
    va_end(args);
    problem_set(&problem, kind, field, "%s", message);
    reply_problem(request, &problem);
    return false;
}

char *reply_describe_refusal(int status)
{
    findings_auto findings = {0};

    if (status == 413)
        findings_error(&findings, "",
                       "the body is larger than %d KiB; move data out of the manifest, into --workdir, an "
                       "image or a volume",
                       LARGEST_MANIFEST >> 10);
    else if (status == 408)
        findings_error(&findings, "", "the request did not come whole in time");
    else if (status == 503)
        findings_error(
            &findings, "",
            "the gateway has too many connections, or too many large requests under way; try again");
    else
        findings_error(&findings, "",
                       "the request is not HTTP that the gateway can read, or its headers are too large");
    return describe(status, &findings);
}
