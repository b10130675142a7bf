/* A request that changes its connection to another protocol, on a connection that libcurl has made. For
 * http_client.c. */
#pragma once

#include "base/http/client.h"

#include <curl/curl.h>

struct upgrade;

/* The request's strings need not last. `ended` is called once, from the loop, and must destroy the upgrade.
 */
struct upgrade *upgrade_create(const struct http_request *request, const struct curl_slist *headers,
                               void (*ended)(void *call, const struct http_reply *reply), void *call);
void upgrade_connected(struct upgrade *upgrade, struct event_base *loop, CURL *easy);
bool upgrade_send(struct upgrade *upgrade, const char *bytes, size_t length);
void upgrade_pause(struct upgrade *upgrade, bool paused);
/* Takes NULL. */
void upgrade_destroy(struct upgrade *upgrade);
