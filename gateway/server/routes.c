#include "api/schema/schema.h"
#include "gateway/server/state.h"

static bool matches(const char *pattern, const char *path, char **subject)
{
    const char *star = strchr(pattern, '*');

    if (!star)
        return text_equal(pattern, path);
    size_t start = (size_t)(star - pattern);
    if (strncmp(pattern, path, start) != 0)
        return false;
    size_t length = strcspn(path + start, "/");
    if (!length || !text_equal(path + start + length, star + 1))
        return false;
    autofree char *encoded = xstrndup(path + start, length);
    free(*subject);
    *subject = mem_check(evhttp_uridecode(encoded, 0, NULL));
    return true;
}

bool routes_have(const struct route *routes, size_t count, const char *path)
{
    autofree char *subject = NULL;

    for (size_t i = 0; i < count; i++)
        if (matches(routes[i].pattern, path, &subject))
            return true;
    return false;
}

/* A misspelt parameter must not pass: `dryrun=true` would submit the job. */
static bool check_parameters(struct request *request, const struct route *route)
{
    json_auto_t *known = request->query.tqh_first ? json_object() : NULL;

    for (const char *name = route->parameters; known && name && *name; name += strcspn(name, " ") + 1)
        json_object_setn_new(known, name, strcspn(name, " "), json_true());
    for (const struct evkeyval *pair = request->query.tqh_first; pair; pair = pair->next.tqe_next) {
        if (json_object_get(known, pair->key))
            continue;
        autofree char *advice =
            route->parameters ? schema_suggest(pair->key, known) : xstrdup("; this route takes none");
        return request_refuse(request, PROBLEM_MALFORMED, pair->key, "unknown parameter%s", advice);
    }
    return true;
}

/* A request can lie in a socket for as long as the gateway hangs, while its sender gives up. */
static bool check_deadline(struct request *request)
{
    static const char header[] = "Muster-Deadline";
    const char *text = request_header(request, header);

    if (text && !clock_parse(text))
        return request_refuse(request, PROBLEM_MALFORMED, header,
                              "must be a time, such as 2026-01-31T09:00:00Z");
    return !text || clock_now() <= clock_parse(text) ||
           request_refuse(request, PROBLEM_EXPIRED, header,
                          "had passed when the request was read, so nothing was done");
}

static void refuse_unrouted(struct request *request, const char *allowed)
{
    if (!allowed) {
        request_refuse(request, PROBLEM_NOT_FOUND, NULL, "no such route; /openapi.json lists them");
        return;
    }
    reply_add_header(request, "Allow", allowed);
    request_refuse(request, PROBLEM_WRONG_METHOD, NULL,
                   "this route takes another method; see the Allow header");
}

void routes_serve(const struct route *routes, size_t count, struct request *request)
{
    const char *path = request_path(request), *method = request_method(request);
    const struct route *route = NULL;
    text_auto allowed = {0};

    for (size_t i = 0; i < count && !route; i++) {
        if (!matches(routes[i].pattern, path, &request->subject))
            continue;
        if (text_equal(routes[i].method, method) ||
            (routes[i].access == ACCESS_OPEN && text_equal(routes[i].method, "GET") &&
             text_equal(method, "HEAD")))
            route = &routes[i];
        else
            text_join(&allowed, ", ", "%s", routes[i].method);
    }
    bool open = route && route->access == ACCESS_OPEN;
    if (!open && !request_admit(request, route ? route->cost : BODY_SELF_CHARGED))
        return;
    if (!route)
        refuse_unrouted(request, allowed.data);
    else if (open || (request_require(request, route->access) && request_read_query(request) &&
                      check_parameters(request, route) && check_deadline(request)))
        route->handle(request);
}
