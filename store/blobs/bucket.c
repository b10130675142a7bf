/* This keeps blobs in an S3-compatible bucket. Requests are addressed by path, and signed by libcurl. */
#include "base/crypto/crypto.h"
#include "store/blobs/backend.h"

#include <curl/curl.h>
#include <string.h>
#include <unistd.h>

/* This bounds how long an operation keeps its thread waiting for a bucket that asks for patience. */
#define MOST_WAITING (5 * SECOND)
enum { MOST_TRIES = 6, TIMEOUT_SECONDS = 15, CONNECT_SECONDS = 3 };

static size_t on_body(char *bytes, size_t size, size_t length, void *context)
{
    struct text *body = context;

    text_add(body, bytes, length);
    return body->length <= LARGEST_BLOB ? length : 0;
}

/* Returns the status, or 0 with the error set. */
static long send_request(const struct blob_settings *settings, struct blob_operation *operation,
                         struct text *reply, curl_off_t *retry_after)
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
    if (settings->session_token) {
        autofree char *token = xasprintf("x-amz-security-token: %s", settings->session_token);

        curl_slist_append(headers, token);
    }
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
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, text_get(&operation->bytes));
    }
    curl_easy_setopt(easy, CURLOPT_TIMEOUT, (long)TIMEOUT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, reply);
    CURLcode result = curl_easy_perform(easy);
    curl_easy_getinfo(easy, CURLINFO_RETRY_AFTER, retry_after);
    if (result == CURLE_OK)
        curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    else
        error_set(&operation->error, "cannot reach the bucket %s: %s", settings->bucket,
                  curl_easy_strerror(result));
    curl_slist_free_all(headers);
    return status;
}

static long send_patiently(const struct blob_place *place, struct blob_operation *operation,
                           struct text *reply)
{
    int64_t waited = 0;

    for (int tries = 1; blob_may_write(place, operation); tries++) {
        curl_off_t retry_after = 0;

        text_clear(reply);
        long status = send_request(&place->settings, operation, reply, &retry_after);
        bool may_pass = status == 429 || status == 500 || (status >= 502 && status <= 504);
        int64_t wait =
            max64(clock_backoff(tries, SECOND / 10, SECOND), min64(retry_after, MINUTE / SECOND) * SECOND);
        waited += wait;
        if (!may_pass || tries == MOST_TRIES || waited > MOST_WAITING)
            return status;
        usleep((useconds_t)wait * 1000);
    }
    return 0;
}

/* Only a bucket that has the mark can tell that a blob is absent. */
static void confirm_absence(const struct blob_place *place, struct blob_operation *operation)
{
    struct blob_operation look = {BLOB_GET, place->mark};

    operation->absent = blob_bucket_run(place, &look);
    operation->unmarked = look.unmarked;
    if (!operation->absent)
        operation->error = look.error;
    text_clear(&look.bytes);
}

bool blob_bucket_run(const struct blob_place *place, struct blob_operation *operation)
{
    text_auto reply = {0};
    long status = send_patiently(place, operation, &reply);
    const char *code = strstr(text_get(&reply), "<Code>");
    bool no_such_key = status == 404 && text_starts(code, "<Code>NoSuchKey<");

    if (status / 100 == 2 && operation->verb == BLOB_GET)
        text_add(&operation->bytes, text_get(&reply), reply.length);
    if (status / 100 == 2 || (no_such_key && operation->verb == BLOB_REMOVE))
        return true;
    code = code ? code + strlen("<Code>") : "";
    operation->unreachable = !status;
    if (status)
        error_set(&operation->error, "the bucket %s answers %ld %.*s", place->settings.bucket, status,
                  (int)strcspn(code, "<"), code);
    if (text_equal(operation->key, place->mark))
        operation->unmarked = no_such_key || text_starts(code, "NoSuchBucket<");
    else if (no_such_key)
        confirm_absence(place, operation);
    return false;
}
