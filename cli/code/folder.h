/* What is in a folder, in an order that is the same everywhere. */
#pragma once

#include "base/error.h"

#include <sys/stat.h>

struct folder_entry {
    char *path; /* within the folder */
    mode_t mode;
    int64_t size;
};

struct folder {
    char *root; /* ends in a slash */
    struct folder_entry *entries;
    size_t count;
    int64_t size;
    /* These credentials and environments were left out. A folder's path ends in a slash. */
    char **withheld;
    size_t withheld_count;
};

#define folder_auto CLEANUP(folder_clear) struct folder

/* Reads its files, folders and symbolic links, which are not followed. With `ignoring`, it takes only what is
 * a job's code, as docs/code.md says. It stops once it has more than `most`. */
bool folder_read(struct folder *folder, const char *path, bool ignoring, size_t most, struct error *error);
void folder_clear(struct folder *folder);
