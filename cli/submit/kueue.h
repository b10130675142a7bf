/* This works out what Kueue's objects come to in Muster. Nothing here does I/O. */
#pragma once

#include "api/schema/findings.h"

struct kueue_item {
    const json_t *document;
    /* The translation fills in the members below. */
    struct findings findings; /* A warning says what has no counterpart. */
    char *outcome;            /* The outcome completes the words "KIND NAME ". */
    json_t *definition;       /* A definition, if there is one, is to be stored as a companion. */
};

/* The objects are taken together, since they name each other. */
struct kueue_batch {
    struct kueue_item *items;
    size_t count;
};

bool kueue_is_object(const json_t *document);
/* Returns the settings of each queue to apply, in no order. `existing` is a gateway's list of queues, since a
 * cohort also holds the quota of the members that it has already. */
json_t *kueue_translate(struct kueue_batch *batch, json_t *existing);
void kueue_clear(struct kueue_batch *batch);
