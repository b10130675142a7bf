/* The index of code archives, whose parts are blobs. Each namespace has its own. As store.h. */
#pragma once

#include "store/store.h"

struct part_row {
    const char *digest;
    int64_t size;
    const char *key; /* of its blob; NULL until it is uploaded */
};

struct code_usage {
    int64_t bytes, parts;
    int64_t entries; /* in the archives' lists of their parts */
    int64_t missing; /* parts that have yet to be uploaded */
};

/* `parts` is [{digest, size}]. The first gives as `code` what the namespace would have with that archive, and
 * the second gives the `parts`. */
void store_weigh_offer(struct store *store, const char *namespace, const char *digest, const json_t *parts,
                       store_done *done, void *context);
void store_offer_archive(struct store *store, const char *namespace, const char *digest, const json_t *parts,
                         store_done *done, void *context);
/* These give `parts`; none if there is no such thing. */
void store_find_archive(struct store *store, const char *namespace, const char *digest, store_done *done,
                        void *context);
void store_find_part(struct store *store, const char *namespace, const char *digest, store_done *done,
                     void *context);
void store_save_part(struct store *store, const char *namespace, const struct part_row *part,
                     store_done *done, void *context);
/* Its blob is gone, so the next offer asks for it again. */
void store_lose_part(struct store *store, const char *namespace, const struct part_row *part);
/* Removes some of those that no job holds and that were last offered before then, or never uploaded whole.
 * Each has a write of its own, so that other writes go on in between. */
void store_purge_archives(struct store *store, int64_t before);

/* This is for the store itself, as the call's job is removed. */
struct call;
void code_release(struct call *call);
