/* Where blobs are. These block, on any thread. */
#pragma once

#include "store/blobs.h"

struct blob_operation {
    enum { BLOB_PUT, BLOB_GET, BLOB_REMOVE } verb;
    char *key;
    struct text bytes; /* to write, or that were read */
    bool absent;
    struct error error;
};

bool blob_folder_run(const struct blob_settings *settings, struct blob_operation *operation);
bool blob_bucket_run(const struct blob_settings *settings, struct blob_operation *operation);
