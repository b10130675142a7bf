/* The index of code archives, whose parts are blobs. Each namespace has its own. As store.h. */
#pragma once

#include "store/store.h"

struct part_row {
    const char *digest;
    int64_t size;
    const char *key; /* of its blob; NULL until it is uploaded */
};

/* `parts` is [{digest, size}]. Gives them as `parts`, or is STORE_TOO_LARGE if the namespace would pass its
 * limit. */
void store_offer_archive(struct store *store, const char *namespace, const char *digest, const json_t *parts,
                         int64_t limit, store_done *done, void *context);
/* These give `parts`; none if there is no such thing. */
void store_find_archive(struct store *store, const char *namespace, const char *digest, store_done *done,
                        void *context);
void store_find_part(struct store *store, const char *namespace, const char *digest, store_done *done,
                     void *context);
void store_save_part(struct store *store, const char *namespace, const struct part_row *part,
                     store_done *done, void *context);
/* Its blob is gone, so the next offer asks for it again. */
void store_lose_part(struct store *store, const char *namespace, const struct part_row *part);
/* Removes those that no job holds and that were last offered before then. */
void store_purge_archives(struct store *store, int64_t before);
