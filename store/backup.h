/* A backup is a store and its folder of blobs as one file. These calls block. */
#pragma once

#include "base/error.h"

#include <stdio.h>

/* This is where a gateway keeps its store and its blobs. */
struct store_place {
    const char *folder;
    const char *url;   /* The URL is NULL for SQLite, whose store is in the folder. */
    const char *blobs; /* The blobs' folder is NULL if they are in a bucket. */
    /* If the blobs' folder has none, they are where the store says that they were last. */
    bool guesses_blobs;
};

struct backup_summary {
    int64_t blobs;
    bool lacks_blobs; /* The store names some blobs, and the backup has none. */
    bool in_bucket;
    char *set_aside; /* A restore has moved an earlier store to this folder, unless it is NULL. */
};

/* A gateway may be running. `scratch` is an empty folder with room for the store, and is the caller's to
 * remove. */
bool backup_write(const struct store_place *place, const char *scratch, FILE *out,
                  struct backup_summary *summary, struct error *error);
/* Changes nothing unless the whole file is sound, and no gateway uses the place. The restored store awaits
 * release, and its admin's token is the one with `admin_hash`, or a new one if that is NULL. */
bool backup_restore(const struct store_place *place, const char *scratch, FILE *in, const char *admin_hash,
                    struct backup_summary *summary, struct error *error);
