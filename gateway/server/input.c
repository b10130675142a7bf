/* Reads a request's caller, query and body, and refuses the request if one of them is bad. */
#include "api/schema/schema.h"
#include "base/json/document.h"
#include "gateway/server/state.h"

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
