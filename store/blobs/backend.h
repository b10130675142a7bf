/* A folder and a bucket each carry out these operations, which block and may run on any thread. */
#pragma once

#include "store/blobs/blobs.h"

#include <stdatomic.h>

struct blob_place {
    struct blob_settings settings;
    char *mark;            /* This is the key of the mark that blobs.h describes. */
    _Atomic int64_t fence; /* Nothing is written from this moment of clock_steady on. */
};

struct blob_operation {
    enum { BLOB_PUT, BLOB_GET, BLOB_REMOVE } verb;
    char *key;
    struct text bytes; /* These are the bytes to write, or those that were read. */
    bool absent;
    bool unmarked; /* The operation has failed because the place, which did answer, lacks the mark. */
    bool fenced, unreachable;
    struct error error;
};

/* Each write asks this just before it is made, and again before each retry. */
bool blob_may_write(const struct blob_place *place, struct blob_operation *operation);
bool blob_folder_run(const struct blob_place *place, struct blob_operation *operation);
bool blob_bucket_run(const struct blob_place *place, struct blob_operation *operation);
