/* A connection through the gateway to a command or a port in a job's pod. */
#pragma once

#include "base/http/channels.h"
#include "cli/jobs/jobs.h"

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
    /* Set these before it starts. */
    struct client *client;
    void (*opened)(struct session *session);
    void (*received)(struct session *session, int channel, const char *bytes, size_t length);
    void (*drained)(struct session *session); /* optional */
    void (*closed)(struct session *session);  /* optional */

    struct http_call *call; /* NULL once it has closed */
    struct channels *channels;
    bool can_end_input, full;
    char *failure;
    struct text status; /* of a command */
};

#define session_auto CLEANUP(session_clear) struct session

/* `route` is exec or portforward, with its query. The pod is the one that the command's flags choose. */
void session_start(struct session *session, const struct invocation *invocation, const json_t *job,
                   const char *route);
/* The route for a command. */
char *session_exec_route(char *const *words, int count, bool input, bool terminal);
/* Returns false if no more should be written until it has drained. */
bool session_write(struct session *session, int channel, const char *bytes, size_t length);
void session_end_input(struct session *session);
/* One turn of the loop. Returns whether it is still there. */
bool session_step(struct session *session);
/* Once a command's session has closed: its exit code, or else 1 after printing why there is none. */
int session_exit_status(const struct session *session);
void session_clear(struct session *session);
