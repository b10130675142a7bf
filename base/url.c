#include "base/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>

static char *take(char *from_curl)
{
    char *copy = xstrdup(from_curl);

    curl_free(from_curl);
    return copy;
}

static char *part_of(CURLU *parsed, CURLUPart which)
{
    char *part = NULL;

    curl_url_get(parsed, which, &part, 0);
    return take(part);
}

struct url url_split(const char *text)
{
    CURLU *parsed = mem_check(curl_url());
    struct url url = {0};

    if (text &&
        curl_url_set(parsed, CURLUPART_URL, text, CURLU_NON_SUPPORT_SCHEME | CURLU_PATH_AS_IS) == CURLUE_OK)
        url = (struct url){.scheme = part_of(parsed, CURLUPART_SCHEME),
                           .host = part_of(parsed, CURLUPART_HOST),
                           .port = part_of(parsed, CURLUPART_PORT),
                           .user = part_of(parsed, CURLUPART_USER),
                           .query = part_of(parsed, CURLUPART_QUERY),
                           .path = part_of(parsed, CURLUPART_PATH)};
    curl_url_cleanup(parsed);
    return url;
}

void url_clear(struct url *url)
{
    char *parts[] = {url->scheme, url->host, url->port, url->user, url->query, url->path};

    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        free(parts[i]);
    *url = (struct url){0};
}

bool url_is_http(const char *text)
{
    url_auto url = url_split(text);

    return url.host && (text_equal(url.scheme, "http") || text_equal(url.scheme, "https"));
}

bool url_is_loopback(const struct url *url)
{
    struct in_addr address;

    return text_equal(url->host, "localhost") || text_equal(url->host, "[::1]") ||
           (url->host && inet_pton(AF_INET, url->host, &address) == 1 &&
            ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

char *url_escape(const char *text)
{
    return take(mem_check(curl_easy_escape(NULL, text, 0)));
}

void url_add_query(struct text *url, const char *name, const char *value)
{
    autofree char *escaped = value ? url_escape(value) : NULL;

    if (escaped)
        text_printf(url, "%c%s=%s", strchr(text_get(url), '?') ? '&' : '?', name, escaped);
}
