/* URLs, by libcurl. */
#pragma once

#include "base/text.h"

/* All but the first two keep their escapes. */
struct url {
    char *scheme, *host;       /* An IPv6 address has its brackets. */
    char *port, *user, *query; /* Each of these is NULL if the URL has none. */
    char *path;
};
#define url_auto CLEANUP(url_clear) struct url

/* Every part is NULL if the text is no URL. */
struct url url_split(const char *text);
void url_clear(struct url *url);
/* Returns whether it is a URL with a host, and with the scheme http or https. It takes NULL. */
bool url_is_http(const char *text);
bool url_is_loopback(const struct url *url);
char *url_escape(const char *text);
/* Adds NAME=VALUE to a URL, after a ? or an &. A NULL value adds nothing. */
void url_add_query(struct text *url, const char *name, const char *value);
