/* What is too large for the database: pieces of logs and of code, each small enough to hold in memory. They
 * are in a folder or an S3-compatible bucket, which threads of their own reach. Each call is answered on the
 * loop. */
#pragma once

#include "base/error.h"
#include "base/loop.h"
#include "base/text.h"

enum { LARGEST_BLOB = 1 << 20 };

struct blobs;

/* Either a folder, or the rest. The strings must last. */
struct blob_settings {
    const char *folder;
    const char *endpoint, *bucket, *region, *access_key, *secret_key;
    const char *ca_file; /* may be NULL */
    const char *prefix;  /* of every key in a bucket */
};

struct blob_result {
    const char *failure;
    bool absent; /* that failure is that there is no such blob */
    const char *bytes;
    size_t length; /* of what was read; after a write, of what was stored */
};

typedef void blob_done(void *context, const struct blob_result *result);

struct blobs *blobs_open(struct event_base *loop, const struct blob_settings *settings);
/* Blocks until every call under way is answered. Returns whether there was one. */
bool blobs_drain(struct blobs *blobs);
/* Why the last write failed, or NULL. */
const char *blobs_failure(const struct blobs *blobs);

/* A key has letters, digits, dashes and slashes. With `compressed`, the blob is the bytes as a zstd frame. */
void blobs_put(struct blobs *blobs, const char *key, const char *bytes, size_t length, bool compressed,
               blob_done *done, void *context);
void blobs_get(struct blobs *blobs, const char *key, bool compressed, blob_done *done, void *context);
void blobs_remove(struct blobs *blobs, const char *key, blob_done *done, void *context);
