/* A store and its folder of blobs as one file. These calls block. */
#pragma once

#include "base/error.h"

#include <stdio.h>

/* Where a gateway keeps things. */
struct store_place {
    const char *folder;
    const char *url;    /* NULL for SQLite, which is in the folder */
    const char *blobs;  /* NULL for a bucket */
    bool guesses_blobs; /* If that folder has none, they are where the store says that they were last. */
};

struct backup_summary {
    int64_t blobs;
    bool lacks_blobs; /* The store names some, and the backup has none. */
    bool in_bucket;
    char *set_aside; /* the folder that a restore has moved an earlier store to, or NULL */
};

/* A gateway may be running. `scratch` is an empty folder with room for the store, and is the caller's to
 * remove. */
bool backup_write(const struct store_place *place, const char *scratch, FILE *out,
                  struct backup_summary *summary, struct error *error);
/* Changes nothing unless the whole file is sound, and no gateway uses the place. The restored store awaits
 * release, and its admin's token is the one with `admin_hash`, or a new one if that is NULL. */
bool backup_restore(const struct store_place *place, const char *scratch, FILE *in, const char *admin_hash,
                    struct backup_summary *summary, struct error *error);
