/* Blobs are what is too large for the database: pieces of logs and of code, each small enough to hold in
 * memory. They are in a folder or an S3-compatible bucket, which threads of their own reach. Each call is
 * answered on the loop. An empty blob, the mark, says that a folder or a prefix holds this store's blobs.
 * Where the mark is missing, the blobs are away, and not lost: nothing is written or removed there, and
 * nothing is absent. */
#pragma once

#include "base/error.h"
#include "base/json/string_list.h"
#include "base/loop/loop.h"
#include "base/text.h"

#define BLOB_MARK_PREFIX "store-"
enum { LARGEST_BLOB = 1 << 20 };

struct blobs;

/* Settings name either a folder or a bucket. The strings must outlast the blobs. */
struct blob_settings {
    const char *folder;
    const char *endpoint, *bucket, *region, *access_key, *secret_key;
    const char *session_token, *ca_file; /* Either may be NULL. */
    const char *prefix;                  /* Every key in a bucket begins with this. */
};

struct blob_result {
    const char *failure;
    bool absent; /* The failure is that there is no such blob. */
    const char *bytes;
    size_t length; /* After a write, this is the length that was stored. */
};

typedef void blob_done(void *context, const struct blob_result *result);

/* Nothing is written until blobs_fence allows it, and that must come after blobs_claim. */
struct blobs *blobs_open(struct event_base *loop, const struct blob_settings *settings, const char *store_id);
/* Lets a missing mark be made if the place has one of these blobs, or in any case with `afresh`. */
void blobs_claim(struct blobs *blobs, const struct string_list *keys, bool afresh);
/* From this moment of clock_steady on, writes and removals fail without being made. */
void blobs_fence(struct blobs *blobs, int64_t moment);
/* The answer is `absent` if the place is known to lack the mark. */
void blobs_find_mark(struct blobs *blobs, blob_done *done, void *context);
/* Returns whether a write has found the mark, or has made it. */
bool blobs_are_marked(const struct blobs *blobs);
/* Blocks until every call under way is answered. Returns whether there was one. */
bool blobs_drain(struct blobs *blobs);
/* Returns why the last write failed, or NULL. Until a write succeeds, an empty one is tried every second. */
const char *blobs_failure(const struct blobs *blobs);
/* Returns for how long every write has failed. */
int64_t blobs_outage(const struct blobs *blobs);

/* A key has letters, digits, dashes and slashes. It must never be given other bytes, nor be used again once
 * it has been garbage, so that no write or removal can do harm, however late it lands. With `compressed`, the
 * blob is the bytes as a zstd frame. */
void blobs_put(struct blobs *blobs, const char *key, const char *bytes, size_t length, bool compressed,
               blob_done *done, void *context);
void blobs_get(struct blobs *blobs, const char *key, bool compressed, blob_done *done, void *context);
void blobs_remove(struct blobs *blobs, const char *key, blob_done *done, void *context);
