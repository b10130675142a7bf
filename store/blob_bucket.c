/* Blobs in an S3-compatible bucket, addressed by path and signed by libcurl. */
#include "base/crypto.h"
#include "store/blob_backend.h"

#include <curl/curl.h>
#include <string.h>
#include <unistd.h>

enum { MOST_TRIES = 3, TIMEOUT_SECONDS = 15, CONNECT_SECONDS = 3 };

static size_t on_body(char *bytes, size_t size, size_t length, void *context)
{
    struct text *body = context;

    text_add(body, bytes, length);
    return body->length <= LARGEST_BLOB ? length : 0;
}

/* Returns the status, or 0 with the error set. */
static long send_request(const struct blob_settings *settings, struct blob_operation *operation,
                         struct text *reply)
{
    static const char *const methods[] = {[BLOB_PUT] = "PUT", [BLOB_GET] = "GET", [BLOB_REMOVE] = "DELETE"};
    /* Each thread keeps its connection. */
    static _Thread_local CURL *easy;
    autofree char *url =
        xasprintf("%s/%s/%s/%s", settings->endpoint, settings->bucket, settings->prefix, operation->key);
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/zstd");
    long status = 0;

    curl_slist_append(headers,
                      FORMAT("x-amz-content-sha256: %s",
                             crypto_sha256(text_get(&operation->bytes), operation->bytes.length).hex));
    easy = easy ? easy : mem_check(curl_easy_init());
    curl_easy_reset(easy);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, methods[operation->verb]);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_AWS_SIGV4, FORMAT("aws:amz:%s:s3", settings->region));
    curl_easy_setopt(easy, CURLOPT_USERNAME, settings->access_key);
    curl_easy_setopt(easy, CURLOPT_PASSWORD, settings->secret_key);
    if (settings->ca_file)
        curl_easy_setopt(easy, CURLOPT_CAINFO, settings->ca_file);
    if (operation->verb == BLOB_PUT) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)operation->bytes.length);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, operation->bytes.data);
    }
    curl_easy_setopt(easy, CURLOPT_TIMEOUT, (long)TIMEOUT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, reply);
    CURLcode result = curl_easy_perform(easy);
    if (result == CURLE_OK)
        curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    else
        error_set(&operation->error, "cannot reach the bucket %s: %s", settings->bucket,
                  curl_easy_strerror(result));
    curl_slist_free_all(headers);
    return status;
}

bool blob_bucket_run(const struct blob_settings *settings, struct blob_operation *operation)
{
    text_auto reply = {0};
    long status = send_request(settings, operation, &reply);

    for (int tries = 1; tries < MOST_TRIES && (status == 500 || status == 503); tries++) {
        usleep((useconds_t)clock_backoff(tries, SECOND / 10, SECOND) * 1000);
        text_clear(&reply);
        status = send_request(settings, operation, &reply);
    }
    const char *code = strstr(text_get(&reply), "<Code>");
    operation->absent = status == 404 && text_starts(code, "<Code>NoSuchKey<");
    if (status / 100 == 2 && operation->verb == BLOB_GET)
        text_add(&operation->bytes, text_get(&reply), reply.length);
    if (status / 100 == 2 || (operation->absent && operation->verb == BLOB_REMOVE))
        return true;
    code = code ? code + strlen("<Code>") : "";
    return status && error_set(&operation->error, "the bucket %s answers %ld %.*s", settings->bucket, status,
                               (int)strcspn(code, "<"), code);
}
