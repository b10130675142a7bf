#include "gateway/http/request.h"

#include "api/schema.h"
#include "base/document.h"

#include <event2/buffer.h>
#include <event2/http_struct.h>

enum { DEFAULT_PAGE = 100, LARGEST_PAGE = 1000 };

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

const char *request_query(const struct request *request, const char *name)
{
    const char *value = evhttp_find_header(&request->query, name);

    return value && *value ? value : NULL;
}

const char *request_header(const struct request *request, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(request->http), name);
}

void request_add_header(struct request *request, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(request->http), name, value);
}

void request_read_body(struct request *request)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(request->http);

    request->length = evbuffer_get_length(input);
    request->body = xcalloc(request->length + 1, 1);
    evbuffer_remove(input, request->body, request->length);
}

bool request_flag(struct request *request, const char *name, bool *value)
{
    static const char *const words[] = {"false", "0", "true", "1"};
    int word =
        text_index(text_or(evhttp_find_header(&request->query, name), "false"), words, ARRAY_LEN(words));

    if (word < 0)
        reply_problem(request, 400, name, "must be true or false");
    *value = word >= 2;
    return word >= 0;
}

bool request_number(struct request *request, const char *name, int64_t low, int64_t high, int64_t *value)
{
    const char *text = request_query(request, name);

    if (!text || (text_to_int(text, value) && *value >= low && *value <= high))
        return true;
    reply_problem(request, 400, name, "must be a whole number from %lld to %lld", (long long)low,
                  (long long)high);
    return false;
}

json_t *request_json(struct request *request, const char *type)
{
    struct error error;
    json_auto_t *body = document_parse_one(request->body, request->length, &error);
    findings_auto findings = {0};

    if (!body) {
        reply_problem(request, 400, "", "%s", error.text);
        return NULL;
    }
    schema_check(body, type, "", &findings);
    if (!findings.errors)
        return json_incref(body);
    reply_findings(request, 422, &findings);
    return NULL;
}

bool request_paging(struct request *request, int64_t *before, int *limit)
{
    const char *cursor = request_query(request, "cursor");
    int64_t asked = DEFAULT_PAGE;

    *before = INT64_MAX;
    if (!request_number(request, "limit", 1, LARGEST_PAGE, &asked))
        return false;
    *limit = (int)asked + 1;
    if (!cursor || text_to_int(cursor, before))
        return true;
    reply_problem(request, 400, "cursor", "must be the `next` of an earlier page");
    return false;
}

json_t *request_page(const struct request *request, json_t *rows)
{
    int64_t limit = DEFAULT_PAGE;

    text_to_int(request_query(request, "limit"), &limit);
    bool more = json_array_remove(rows, (size_t)limit) == 0;
    return json_pack(
        "{s:[],s:o?}", "items", "next",
        more ? tree_format("%lld", (long long)tree_int(json_array_get(rows, (size_t)limit - 1), "seq", 0))
             : NULL);
}

void request_audit(const struct request *request, const char *action, const char *subject, const char *detail)
{
    store_attribute(request->gateway->store,
                    &(struct audit_record){tree_text(request->caller, "name"),
                                           text_or(request->http->remote_host, ""), action, subject, detail});
}

void request_free(struct request *request)
{
    if (request->layer)
        request->layer->release(request->layer_context);
    json_decref(request->caller);
    evhttp_clear_headers(&request->query);
    free(request->subject);
    free(request->body);
    free(request);
}

void reply_bytes(struct request *request, int status, const char *type, const char *bytes, size_t length)
{
    if (bytes)
        request_add_header(request, "Content-Type", type);
    if (bytes && evhttp_request_get_command(request->http) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request->http), bytes, length);
    request_add_header(request, "X-Content-Type-Options", "nosniff");
    request->gateway->tallies.replies[status / 100 - 1]++;
    histogram_observe(&request->gateway->tallies.reply_time, clock_steady() - request->began_at);
    http_server_reply(request->http, status, title_of(status));
    request_free(request);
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
    if (request->layer) {
        request->layer->translate(request, status, body);
        json_decref(body);
        return;
    }
    autofree char *text = tree_dump(body);

    json_decref(body);
    reply_text(request, status, status >= 400 ? "application/problem+json" : "application/json", text);
}

static json_t *problem(int status, const char *detail, json_t *errors)
{
    return json_pack("{s:s,s:s,s:i,s:o,s:o}", "type", "about:blank", "title",
                     text_or(title_of(status), "Error"), "status", status, "detail", tree_string(detail),
                     "errors", errors);
}

void reply_findings(struct request *request, int status, const struct findings *findings)
{
    autofree char *summary = findings_summary(findings);
    json_t *body = problem(status, summary, findings_to_json(findings, true));

    if (findings->count > findings->errors)
        tree_set(body, "warnings", findings_to_json(findings, false));
    if (status == 429 || status == 503)
        request_add_header(request, "Retry-After", "1");
    reply_json(request, status, body);
}

void reply_problem(struct request *request, int status, const char *field, const char *format, ...)
{
    findings_auto findings = {0};
    va_list args;

    va_start(args, format);
    autofree char *message = text_vformat(format, args);
    va_end(args);
    findings_error(&findings, text_or(field, ""), "%s", message);
    reply_findings(request, status, &findings);
}

bool reply_store_failure(struct request *request, const char *failure)
{
    if (failure)
        reply_problem(request, 503, NULL, "the store failed, and nothing was changed: %s", failure);
    return failure != NULL;
}

char *problem_describe(int status)
{
    const char *detail =
        status == 413
            ? FORMAT(
                  "the body is larger than %d KiB; move data out of the manifest, into an image or a volume",
                  LARGEST_BODY >> 10)
        : status == 408 ? "the request did not come whole in time"
        : status == 503
            ? "the gateway has too many connections, or too many large requests under way; try again"
            : "the request is not HTTP that the gateway can read, or its headers are too large";
    json_auto_t *body = problem(status, detail, json_pack("[{s:s,s:s}]", "field", "", "message", detail));

    return tree_dump(body);
}
