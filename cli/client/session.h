/* A session is a connection through the gateway to a command or a port in a job's pod. */
#pragma once

#include "base/http/channels.h"
#include "cli/client/client.h"

#define POD_FLAGS                                                                           \
    {"role", 0, "R", "a role, such as worker; by default the one that speaks for the job"}, \
    {                                                                                       \
        "index", 0, "N", "which of the role's pods; 0 if unset"                             \
    }
#define CONTAINER_FLAG                                                  \
    {                                                                   \
        "container", 'c', "NAME", "a container other than the main one" \
    }

struct session {
    /* The caller sets these members before the session starts. */
    struct client *client;
    void (*opened)(struct session *session);
    void (*received)(struct session *session, int channel, const char *bytes, size_t length);
    void (*drained)(struct session *session); /* This may be NULL. */
    void (*closed)(struct session *session);  /* This may be NULL. */

    struct http_call *call; /* The call is NULL once the session has closed. */
    struct channels *channels;
    bool can_end_input, full;
    char *failure;
    struct text status; /* A command's status arrives here. */
};

#define session_auto CLEANUP(session_clear) struct session

/* `route` is exec or portforward, with its query. The pod is the one that the command's flags choose. */
void session_start(struct session *session, const struct invocation *invocation, const json_t *job,
                   const char *route);
/* Returns the route for a command. */
char *session_exec_route(char *const *words, int count, bool input, bool terminal);
/* Returns false if no more should be written until the session has drained. */
bool session_write(struct session *session, int channel, const char *bytes, size_t length);
void session_end_input(struct session *session);
/* Runs one turn of the loop, and returns whether the session is still open. */
bool session_step(struct session *session);
/* Returns the exit code of a command whose session has closed, or else prints why there is none and returns
 * 1. */
int session_exit_status(const struct session *session);
void session_clear(struct session *session);
