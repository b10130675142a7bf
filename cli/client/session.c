#include "cli/client/session.h"

#include "base/url.h"

#include <signal.h>

static void transmit(void *context, const char *bytes, size_t length)
{
    struct session *session = context;

    session->full = !http_send(session->call, bytes, length);
}

static void receive(void *context, int channel, const char *bytes, size_t length)
{
    struct session *session = context;

    if (channel == CHANNEL_STATUS)
        text_add(&session->status, bytes, length);
    else
        session->received(session, channel, bytes, length);
}

static void on_upgraded(void *context, const char *head)
{
    static const struct channel_handlers handlers = {transmit, receive};
    struct session *session = context;

    session->channels = channels_create(&handlers, session);
    session->can_end_input = strstr(head, CHANNELS_V5) != NULL;
    if (session->opened)
        session->opened(session);
}

static bool on_data(void *session, const char *bytes, size_t length)
{
    return channels_feed(((struct session *)session)->channels, bytes, length);
}

static void on_drained(void *context)
{
    struct session *session = context;

    session->full = false;
    if (session->drained)
        session->drained(session);
}

static void on_done(void *context, const struct http_reply *reply)
{
    struct session *session = context;

    session->call = NULL;
    session->failure = session->channels ? NULL : client_explain(session->client, reply);
    if (session->closed)
        session->closed(session);
}

void session_start(struct session *session, const struct invocation *invocation, const json_t *job,
                   const char *route)
{
    static const char *const choices[] = {"role", "index", "container"};
    autofree char *upgrade =
        channels_upgrade(text_starts(route, "exec") ? CHANNELS_V5 ", " CHANNELS_V4 : CHANNELS_V4);
    struct http_request request = {.method = "GET",
                                   .own_connection = true,
                                   .on_data = on_data,
                                   .on_done = on_done,
                                   .context = session,
                                   .upgrade = upgrade,
                                   .on_upgraded = on_upgraded,
                                   .on_drained = on_drained};
    text_auto path = {0};

    text_printf(&path, "/v1/jobs/%s/%s", tree_text(job, "id"), route);
    for (size_t i = 0; i < ARRAY_LEN(choices); i++)
        url_add_query(&path, choices[i], flag_value(invocation, choices[i]));
    signal(SIGPIPE, SIG_IGN);
    client_address(session->client, path.data, &request);
    session->call = http_start(session->client->http, &request);
    free((char *)request.url);
}

char *session_exec_route(char *const *words, int count, bool input, bool terminal)
{
    struct text route = {0};

    text_printf(&route, "exec?stdout=true&%s=true%s", terminal ? "tty" : "stderr",
                input ? "&stdin=true" : "");
    for (int i = 0; i < count; i++)
        url_add_query(&route, "command", words[i]);
    return text_take(&route);
}

bool session_write(struct session *session, int channel, const char *bytes, size_t length)
{
    if (session->call && session->channels)
        channels_write(session->channels, channel, bytes, length);
    return !session->full;
}

void session_end_input(struct session *session)
{
    if (session->can_end_input)
        session_write(session, CHANNEL_END, &(char){CHANNEL_INPUT}, 1);
    else if (session->call)
        fail("warning: this cluster cannot tell a command that its input has ended; Kubernetes 1.30 can");
}

bool session_step(struct session *session)
{
    if (session->call)
        event_base_loop(session->client->loop, EVLOOP_ONCE);
    return session->call != NULL;
}

int session_exit_status(const struct session *session)
{
    json_auto_t *status = tree_parse(session->status.data);
    int64_t code;

    if (tree_is(status, "status", "Success"))
        return EXIT_DONE;
    if (text_to_int(tree_text(tree_find(tree_get(status, "details.causes"), "reason", "ExitCode"), "message"),
                    &code))
        return (int)code;
    return fail("%s", text_or(session->failure, text_or(tree_text(status, "message"),
                                                        "the connection was closed: the pod has ended, the "
                                                        "token was revoked, or the gateway has stopped")));
}

void session_clear(struct session *session)
{
    if (session->call)
        http_cancel(session->call);
    channels_destroy(session->channels);
    text_clear(&session->status);
    free(session->failure);
}
