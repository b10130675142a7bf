/* Tar files, by libarchive. */
#pragma once

#include "base/error.h"
#include "cli/code/folder.h"

struct tar_writer;

/* It is given each piece as it is made. */
typedef bool tar_sink(void *context, const char *bytes, size_t length);

struct tar_writer *tar_begin(tar_sink *sink, void *context);
/* Adds what is at `source`, as the entry says. It has no owner and no time, so that equal files give equal
 * bytes. */
bool tar_add(struct tar_writer *writer, const struct folder_entry *entry, const char *source,
             struct error *error);
void tar_end(struct tar_writer *writer);

struct tar_extraction {
    /* Returns how many bytes it has pointed at: 0 at the end, and -1 on failure. */
    ssize_t (*source)(void *context, const void **bytes);
    void *context;
    bool compressed;
    bool for_anyone;       /* whoever a container runs as may change it all */
    int64_t most_bytes;    /* 0 for any */
    const char *from, *to; /* if set, only `from` and what is below it, under that other name */
};

/* Into the working folder, and never outside it. Only files, folders and links are made. */
bool tar_extract(const struct tar_extraction *extraction, struct error *error);
