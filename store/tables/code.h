/* This is the index of code archives, whose parts are blobs. Each namespace has its own. The rules of store.h
 * apply. */
#pragma once

#include "store/store.h"

struct part_row {
    const char *digest;
    int64_t size;
    const char *key; /* This is the key of the part's blob, or NULL until that is uploaded. */
};

struct code_usage {
    int64_t bytes, parts;
    int64_t entries; /* This counts the entries in the archives' lists of their parts. */
    int64_t missing; /* This counts the parts that have yet to be uploaded. */
};

/* `parts` is [{digest, size}]. Weighing gives as `code` what the namespace would have with that archive, and
 * offering gives the `parts`. */
void store_weigh_offer(struct store *store, const char *namespace, const char *digest, const json_t *parts,
                       store_done *done, void *context);
void store_offer_archive(struct store *store, const char *namespace, const char *digest, const json_t *parts,
                         store_done *done, void *context);
/* These give `parts`, of which there are none if the digest is unknown. */
void store_find_archive(struct store *store, const char *namespace, const char *digest, store_done *done,
                        void *context);
void store_find_part(struct store *store, const char *namespace, const char *digest, store_done *done,
                     void *context);
void store_save_part(struct store *store, const char *namespace, const struct part_row *part,
                     store_done *done, void *context);
/* Notes that a part's blob is gone, so that the next offer asks for it again. */
void store_lose_part(struct store *store, const char *namespace, const struct part_row *part);
/* Removes some of the archives that no job holds and that were last offered before then, or never uploaded
 * whole. Each has a write of its own, so that other writes go on in between. */
void store_purge_archives(struct store *store, int64_t before);

/* This is for the store itself, as the call's job is removed. */
struct store_call;
void code_release(struct store_call *call);
