/* This lists what is in a folder, in an order that is the same everywhere. */
#pragma once

#include "base/error.h"

#include <sys/stat.h>

struct folder_entry {
    char *path; /* The path is relative to the folder. */
    mode_t mode;
    int64_t size;
};

struct folder {
    char *root; /* The root ends in a slash. */
    struct folder_entry *entries;
    size_t count;
    int64_t size;
    /* These credentials and environments were left out. A folder's path ends in a slash. */
    char **withheld;
    size_t withheld_count;
};

#define folder_auto CLEANUP(folder_clear) struct folder

/* Lists a folder's files, folders and symbolic links, and follows no link. With `ignoring`, only a job's code
 * is taken, as docs/code.md says. The listing stops once it has more than `most` entries. */
bool folder_read(struct folder *folder, const char *path, bool ignoring, size_t most, struct error *error);
void folder_clear(struct folder *folder);
