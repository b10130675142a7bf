/* A request's parts, and its end. */
#include "base/loop/payer.h"
#include "gateway/server/state.h"

#include <event2/buffer.h>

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
    return (struct actor){request->caller, request->address};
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

void request_free(struct request *request)
{
    if (request->release)
        request->release(request->state);
    charge_end(&request->turn);
    charge_end(&request->seat);
    timer_free(request->delay);
    caller_release(request->caller);
    evhttp_clear_headers(&request->query);
    free(request->address);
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

struct share_holder request_lane_holder(const struct request *request, char name[TEXT_SHORT])
{
    return (struct share_holder){payer_name(request->payer),
                                 text_format_into(name, "%d %s", (int)request->lane, request->caller->name)};
}

void request_charge_output(const struct request *request, struct evhttp_connection *connection)
{
    char name[TEXT_SHORT];

    if (request->payer && http_server_is_backed_up(connection))
        http_server_charge_output(request->server->http, connection, request->server->memory,
                                  request_lane_holder(request, name));
}

static void on_hang_up(void *context)
{
    struct request *request = context;

    if (request->under_way)
        request->work->abandon(request->under_way);
    request_drop(request);
}

void request_watch_for_hang_up(struct request *request, bool watches)
{
    if (request->may_be_dropped != watches)
        http_server_on_hang_up(request->server->http, request->http, watches ? on_hang_up : NULL, request);
    request->may_be_dropped = watches;
}

void request_commit(struct request *request)
{
    request->seat.give_way = NULL;
    request_watch_for_hang_up(request, false);
}
