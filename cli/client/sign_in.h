/* What `muster login` keeps, in login.json beside the client's config file, by gateway. */
#pragma once

#include "cli/client/client.h"

/* Gives a client that has no token of its own the one that it has signed in with, refreshed if need be. Says
 * what is wrong if it returns false. */
bool sign_in_resume(struct client *client);
/* `answer` is that of POST /login/token, or NULL to forget it. */
bool sign_in_keep(struct client *client, const json_t *answer);
