/* `muster login` keeps a sign-in for each gateway, in login.json beside the client's config file. */
#pragma once

#include "cli/client/client.h"

/* Gives a client that has no token of its own the one that it has signed in with, refreshed if need be. A
 * failure is printed. */
bool sign_in_resume(struct client *client);
/* `answer` is the reply to POST /login/token. With NULL, the sign-in is forgotten. */
bool sign_in_keep(struct client *client, const json_t *answer);
