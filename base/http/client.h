/* This folder has HTTP clients on libcurl and servers on evhttp. Neither blocks the loop.
 *
 * HTTP requests on libcurl's multi-socket interface, driven by the event loop.
 * Redirects are never followed, so a token goes only where it was sent. */
#pragma once

#include "base/loop/loop.h"
#include "base/text.h"

struct http_client;
struct http_call;

struct http_reply {
    int status; /* This is 0 if no whole reply came, and `failure` then says why. */
    const char *failure;
    bool timed_out;
    const char *body;
    size_t length;
    int64_t retry_after;
};

/* A route says how to reach a server. Certificates and keys are PEM text, and every string may be NULL. */
struct http_route {
    const char *ca, *certificate, *key;
    const char *server_name; /* This is the name to verify, if not the URL's host. */
    const char *proxy;
    bool insecure;
};

struct http_request {
    const char *method, *url, *token, *accept, *content_type, *body;
    const char *header; /* This is one more header, as "Name: value". */
    struct http_route route;
    int64_t timeout;     /* With 0, there is no limit. */
    bool own_connection; /* HTTP/1.1, so that pausing it holds back the sender */

    /* If set, a 200 reply's body comes here in pieces, after one empty piece once the headers are in.
     * It must not start or cancel calls. Returning false ends the call. */
    bool (*on_data)(void *context, const char *bytes, size_t length);
    /* Called once, from the loop, unless the call is cancelled. */
    void (*on_done)(void *context, const struct http_reply *reply);
    void *context;
    size_t body_length; /* This is set if the body is not text. */

    /* To change protocols: the headers that ask for it, each ending in CRLF. Once the server agrees,
     * `on_upgraded` gets the head of its reply, `on_data` all that follows, and in the end `on_done` the
     * status 101. */
    const char *upgrade;
    void (*on_upgraded)(void *context, const char *head);
    /* If set, this is called once all that http_send was given has gone out. */
    void (*on_drained)(void *context);
};

struct http_client *http_client_create(struct event_base *loop);
/* Every call must have ended or been cancelled. Not from within one of the client's callbacks. */
void http_client_destroy(struct http_client *client);
/* Soon fails every call and closes every connection: the way out of a connection that has gone silent. */
void http_client_reset(struct http_client *client);

struct http_call *http_start(struct http_client *client, const struct http_request *request);
void http_cancel(struct http_call *call);
/* Pausing is allowed from on_data; resuming is not. */
void http_pause(struct http_call *call, bool paused);
/* Sends on an upgraded connection. Returns false if no more should be sent until it has drained. */
bool http_send(struct http_call *call, const char *bytes, size_t length);
