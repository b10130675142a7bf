/* Works out what Kueue's objects come to in Muster. Nothing here does I/O. */
#pragma once

#include "api/schema/findings.h"

struct kueue_item {
    const json_t *document;
    /* The rest is filled in. */
    struct findings findings; /* a warning says what has no counterpart */
    char *outcome;            /* completes "KIND NAME " */
    json_t *definition;       /* to be stored as a companion; may be NULL */
};

/* The objects are taken together, since they name each other. */
struct kueue_batch {
    struct kueue_item *items;
    size_t count;
};

bool kueue_is_object(const json_t *document);
/* Returns the settings of each queue to apply, parents not first. `existing` is a gateway's list of queues: a
 * cohort holds the quota of the members that it has already, too. */
json_t *kueue_translate(struct kueue_batch *batch, json_t *existing);
void kueue_clear(struct kueue_batch *batch);
