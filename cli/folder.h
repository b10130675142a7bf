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
};

#define folder_auto CLEANUP(folder_clear) struct folder

/* Its files, folders and symbolic links, which are not followed. With `ignoring`, not .git, nor what
 * .gitignore and .musterignore files leave out. It stops once it has more than `most`. */
bool folder_read(struct folder *folder, const char *path, bool ignoring, size_t most, struct error *error);
void folder_clear(struct folder *folder);
