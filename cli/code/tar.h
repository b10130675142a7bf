/* This writes and extracts tar files with libarchive. */
#pragma once

#include "base/error.h"
#include "cli/code/folder.h"

struct tar_writer;

/* A sink is given each piece of the file as that is made. */
typedef bool tar_sink(void *context, const char *bytes, size_t length);

struct tar_writer *tar_begin(tar_sink *sink, void *context);
/* Adds what is at `source`, as the entry says. An entry has no owner and no time, so that equal files give
 * equal bytes. */
bool tar_add(struct tar_writer *writer, const struct folder_entry *entry, const char *source,
             struct error *error);
void tar_end(struct tar_writer *writer);

struct tar_extraction {
    /* The source returns how many bytes it has pointed at: 0 at the end, and -1 on failure. */
    ssize_t (*source)(void *context, const void **bytes);
    void *context;
    bool compressed;
    bool for_anyone;    /* Whoever a container runs as may change all the files. */
    int64_t most_bytes; /* With 0 there is no limit. */
    /* If these are set, only `from` and what is below it are extracted, under the name `to`. */
    const char *from, *to;
};

/* Extracts into the working folder, and never outside it. Only files, folders and links are made. */
bool tar_extract(const struct tar_extraction *extraction, struct error *error);
