/* Queues: a tree of quotas over the whole fleet, and what each holds. Jobs are only in its leaves. */
#pragma once

#include "clusters/capacity/admission.h"

/* In amounts, the accelerators of one model go under this mark and the model's name. */
#define MODEL_MARK "@"

struct queue {
    char *name;
    json_t *settings; /* as queue_read gives them; NULL once deleted, since shapes may still point here */
    bool changing, deleting; /* while that is being stored */
    struct queue *parent, *children, *sibling;
    struct resources cap, guarantee;
    int weight;
    bool reclaimable;

    /* These include the queues below. */
    struct resources used;
    struct resources leaving;  /* of that, what is on its way out */
    struct resources reserved; /* for waiting jobs */

    int jobs, waiting, running;
    int lowest_priority; /* no running job's is lower */

    struct line *line; /* during a pass: see line.c */
    UT_hash_handle hh;
};

struct queues {
    struct queue *all, *top;
};

/* NULL if there is none, or it has been deleted. */
struct queue *queue_find(const struct queues *queues, const char *name);
/* Makes one with no settings if there is none. */
struct queue *queue_get(struct queues *queues, const char *name);
/* NULL `settings` delete it. Every queue's amounts start from zero again. */
void queue_configure(struct queues *queues, struct queue *queue, json_t *settings);
void queues_clear(struct queues *queues);

bool queue_is_within(const struct queue *queue, const struct queue *ancestor);
bool queue_has_model_caps(const struct queue *queue);
bool queue_takes_namespace(const struct queue *queue, const char *namespace);

/* What a new charge is to be added to. */
enum counting {
    COUNT_ALL,     /* what is used and what is reserved */
    COUNT_STAYING, /* that, less what is leaving */
    COUNT_USED,
    COUNT_USED_STAYING,
    COUNT_RESERVED,
    COUNT_NOTHING,
};

/* How many times the charge fits under every cap from here up. If none, `refusal` (unless NULL) says why. */
int queue_room(const struct queue *queue, const struct resources *charge, enum counting counting,
               struct refusal *refusal);
/* Whether a job of `queue` that asks for `demand` restores a guarantee by taking `held` from `other`.
 * What `other` has leaving counts as taken already. */
bool queue_may_reclaim(const struct queue *queue, const struct resources *demand, const struct queue *other,
                       const struct resources *held);
/* Whether any guarantee from here up covers the demand. */
bool queue_is_owed(const struct queue *queue, const struct resources *demand);
/* Whether `other` holds, or has reserved, more than it is guaranteed of something that the job is owed. */
bool queue_borrows_from(const struct queue *other, const struct queue *queue, const struct resources *demand,
                        const struct resources *held, enum counting counting);
/* Of siblings, the lowest goes first: those short of their guarantee, then by weighted dominant share.
 * `next` is what it would start now, or NULL. */
double queue_standing(const struct queue *queue, const struct resources *fleet, const struct resources *next);
