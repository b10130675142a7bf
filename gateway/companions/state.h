/* What the files of this folder share. */
#pragma once

#include "api/kube/names.h"
#include "base/loop/shares.h"
#include "gateway/companions/companions.h"
#include "store/tables/code.h"

struct companions {
    struct companions_options uses;
    json_t *catalog;
    json_t *definitions, *published; /* The second is a copy, or NULL after a change. */
    uint64_t changes;
    struct copy_lock *locks;
    struct timer *sweep;
    struct copy_review *reviews;
    json_t *refusals; /* These are by namespace, and then by review. */
    int64_t purge_at;
    json_t *receipts_due; /* This says when each member's receipts are to be read, and may be NULL. */
    struct push *pushes;  /* These are by pod. */
    struct code_follower *code_followers; /* These are by remote job. */
    /* Namespaces share these. The first two have a cluster for the user, so a slow one holds up no other. A
     * namespace's offers are made one at a time, so each is weighed with those before it. */
    struct shares *copy_slots, *push_slots, *offer_slots;
};

/* catalog.c. The facts of one, or NULL. */
json_t *catalog_find(const struct companions *companions, const char *namespace, const char *kind,
                     const char *name);
/* Says where a claim is, or with NULL that it is nowhere. */
void catalog_set_home(struct companions *companions, json_t *facts, const char *cluster);
/* Keeps a personal Secret its owner's for as long as a copy of it is left that the store has no companion
 * for. */
void catalog_note_owner(struct companions *companions, const struct copy_key *key, const char *owner);
void catalog_enter(void *context, const struct companion_row *row);
void catalog_forget(struct companions *companions, const struct companion_row *row);

/* copy.c: makes one copy what it should be, which may be gone. Work on one copy takes turns. */
struct copy_order {
    struct copy_key key;
    struct copy_use use;          /* For a review, the use has no job. */
    const struct part_row *parts; /* A piece of code has these parts, which must last. */
    size_t part_count;
    void (*done)(void *context, const struct delivery_result *result);
    void *context;
    /* This is called in place of `done` if the name is in use for other content. It may be NULL. */
    void (*taken)(void *context, int64_t version);
};

void copy_settle(struct companions *companions, const struct copy_order *order);

/* strays.c */
#define RECEIPTS_PATH "/api/v1/namespaces/" MUSTER_NAMESPACE "/configmaps"
json_t *receipt_for(const char *gateway, const struct copy_key *key);
/* Enters in the ledger what the member has receipts for, once after each start. */
void receipts_read(struct companions *companions, const struct member *member);

/* sweep.c */
void sweep_start(struct companions *companions);
