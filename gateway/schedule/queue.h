/* Queues: a tree of quotas over the whole fleet, and what each holds. Jobs are only in its leaves. */
#pragma once

#include "base/json/string_list.h"
#include "clusters/capacity/rules/admission.h"
#include "gateway/schedule/books/ranking.h"

/* In amounts, the accelerators of one model go under this prefix and the model's name. */
#define MODEL_PREFIX "@"

/* See shares.c. */
struct recent_use {
    double average;
    int64_t held; /* since that was worked out */
};

/* One submitter's part of a queue. */
struct share {
    char *submitter; /* empty if that is not known */
    int shapes;
    int64_t held, reserved; /* by share_weight; the first includes the second */
    struct recent_use history;
    int64_t last_turn;

    /* See line.c. */
    struct shape **line; /* those with a job that could start, by priority and then age */
    size_t length;
    size_t front; /* the sweep has passed over those before it */
    struct rank rank;
    struct share *prev, *next; /* among all that have a line */
    UT_hash_handle hh;
};

struct queue {
    char *name;
    json_t *settings; /* as queue_read gives them; NULL once deleted, since shapes may still point here */
    char *parent_name;
    struct queue *parent, *children, *sibling;
    struct resources cap, guarantee;
    int weight;
    bool reclaimable;
    bool closed;
    bool has_model_caps;
    int64_t max_priority;
    int64_t max_run_time;          /* 0 for none */
    struct string_list namespaces; /* with none, it takes them all */

    bool is_team;
    bool by_submitter;
    int64_t half_life; /* 0 if it remembers no use */
    struct share *shares;
    int64_t turns; /* placements so far */

    /* These include the queues below. */
    struct recent_use history;
    struct resources used;
    struct resources leaving;  /* of that, what is on its way out */
    struct resources reserved; /* for waiting jobs */

    int jobs, waiting, running;
    int lowest_priority; /* no running job's is lower */

    /* A cluster is asked about one job of the queue at a time, before that job preempts there. */
    struct {
        bool pending;
        int64_t seq;
        const void *cluster; /* only to be compared */
        int64_t passed_until;
    } check;

    /* See line.c. The rankings have those with anything left to try in this sweep. */
    struct ranking ranked_shares, ranked_children;
    struct rank rank;
    struct queue *leaf;          /* whose turn it is, from here down */
    struct allocation **growers; /* only during a pass */
    size_t grower_count;
    UT_hash_handle hh;
};

struct queues {
    struct queue *all, *top;
    size_t count;    /* of those that have settings */
    int remembering; /* how many have a half-life */
    int64_t remembered_at;
    bool held_has_changed; /* since then */
    struct ranking ranked_top;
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
/* The least from here up; 0 for none. */
int64_t queue_max_run_time(const struct queue *queue);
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
bool queue_has_guarantee(const struct queue *queue);
/* Whether any guarantee from here up covers the demand. */
bool queue_is_owed(const struct queue *queue, const struct resources *demand);
/* Whether `other` holds, or has reserved, more than it is guaranteed of something that the job is owed. */
bool queue_borrows_from(const struct queue *other, const struct queue *queue, const struct resources *demand,
                        const struct resources *held, enum counting counting);
/* Of siblings, the lowest goes first: those short of their guarantee, then by weighted dominant share.
 * `next` is what it would start now, or NULL. */
double queue_standing(const struct queue *queue, const struct resources *fleet, const struct resources *next);
