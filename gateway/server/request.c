/* Reading a request. */
#include "api/schema/schema.h"
#include "base/json/document.h"
#include "gateway/server/state.h"

#include <event2/buffer.h>
#include <event2/http_struct.h>

struct server *request_server(const struct request *request)
{
    return request->server;
}

const struct services *request_services(const struct request *request)
{
    return &request->server->options.services;
}

const char *request_method(const struct request *request)
{
    static const struct {
        enum evhttp_cmd_type command;
        const char *name;
    } methods[] = {{EVHTTP_REQ_GET, "GET"}, {EVHTTP_REQ_POST, "POST"},   {EVHTTP_REQ_HEAD, "HEAD"},
                   {EVHTTP_REQ_PUT, "PUT"}, {EVHTTP_REQ_PATCH, "PATCH"}, {EVHTTP_REQ_DELETE, "DELETE"}};

    for (size_t i = 0; i < ARRAY_LEN(methods); i++)
        if (methods[i].command == evhttp_request_get_command(request->http))
            return methods[i].name;
    return "";
}

const char *request_path(const struct request *request)
{
    return text_or(evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request->http)), "");
}

const char *request_subject(const struct request *request)
{
    return request->subject;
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

const char *request_body(struct request *request, size_t *length)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(request->http);

    if (!request->body) {
        request->length = evbuffer_get_length(input);
        request->body = xcalloc(request->length + 1, 1);
        evbuffer_remove(input, request->body, request->length);
    }
    *length = request->length;
    return request->body;
}

struct caller *request_caller(const struct request *request)
{
    return request->caller;
}

struct actor request_actor(const struct request *request)
{
    return (struct actor){request->caller, text_or(request->http->remote_host, "")};
}

void request_set_state(struct request *request, void *state, void (*release)(void *state))
{
    request->state = state;
    request->release = release;
}

void *request_state(const struct request *request)
{
    return request->state;
}

bool request_authenticate(struct request *request)
{
    static const char scheme[] = "Bearer ";
    const char *header = request_header(request, "Authorization");
    problem_auto problem = {0};

    if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0)
        return request_refuse(request, PROBLEM_UNAUTHORIZED, NULL,
                              "send `Authorization: Bearer TOKEN`; the admin's is in " ADMIN_TOKEN_FILE
                              " in the gateway's data folder");
    header += strlen(scheme);
    request->caller = authenticator_admit(request->server->options.services.authenticator,
                                          header + strspn(header, " "), &request->key_wait, &problem);
    return !reply_problem(request, &problem) && request->caller;
}

bool request_require(struct request *request, enum access access)
{
    problem_auto problem = {0};

    return caller_has_role(request->caller, access, &problem) || !reply_problem(request, &problem);
}

bool request_read_query(struct request *request)
{
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request->http));

    return evhttp_parse_query_str(text_or(query, ""), &request->query) == 0 ||
           request_refuse(request, PROBLEM_MALFORMED, NULL, "the query must be NAME=VALUE pairs joined by &");
}

bool request_flag(struct request *request, const char *name, bool *value)
{
    static const char *const words[] = {"false", "0", "true", "1"};
    int word =
        text_index(text_or(evhttp_find_header(&request->query, name), "false"), words, ARRAY_LEN(words));

    *value = word >= 2;
    return word >= 0 || request_refuse(request, PROBLEM_MALFORMED, name, "must be true or false");
}

bool request_number(struct request *request, const char *name, int64_t low, int64_t high, int64_t *value)
{
    const char *text = request_query(request, name);

    return !text || (text_to_int(text, value) && *value >= low && *value <= high) ||
           request_refuse(request, PROBLEM_MALFORMED, name, "must be a whole number from %lld to %lld",
                          (long long)low, (long long)high);
}

static void release_document(void *document)
{
    json_decref(document);
}

json_t *request_document(struct request *request, const char *type)
{
    size_t length;
    const char *body = request_body(request, &length);
    struct error error;
    json_t *document = document_parse_one(body, length, &error);
    problem_auto problem = {0};

    request_set_state(request, document, release_document);
    if (!document)
        problem_set(&problem, PROBLEM_MALFORMED, NULL, "%s", error.text);
    else if (type)
        schema_check(document, type, "", &problem.findings);
    if (document)
        problem_check(&problem, PROBLEM_INVALID);
    return reply_problem(request, &problem) ? NULL : document;
}

void request_free(struct request *request)
{
    if (request->release)
        request->release(request->state);
    charge_end(&request->turn);
    charge_end(&request->seat);
    timer_free(request->delay);
    caller_release(request->caller);
    evhttp_clear_headers(&request->query);
    free(request->subject);
    free(request->body);
    free(request);
}

void request_drop(struct request *request)
{
    /* evhttp leaves a request that it has cut loose for us to free, and frees any other itself. */
    if (!evhttp_request_get_connection(request->http))
        evhttp_request_free(request->http);
    request_free(request);
}
