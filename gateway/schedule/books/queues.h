/* The books of the queues: their quotas, their submitters' shares, and whose turn it is. */
#pragma once

#include "gateway/schedule/books/ranking.h"
#include "gateway/schedule/scheduler.h"

struct recent_use {
    double average;
    int64_t held; /* This much has been held since the average was worked out. */
};

/* A share is one submitter's part of a queue. */
struct share {
    char *submitter; /* An unknown submitter has an empty name. */
    int shapes;
    int64_t held, reserved; /* These are by share_weight, and the first includes the second. */
    struct recent_use history;
    int64_t last_turn;

    struct shape **line; /* These shapes have a job that could start. They are by priority and then age. */
    size_t length;
    size_t front; /* The sweep has passed over the shapes before this one. */
    struct rank rank;
    struct share *prev, *next;
    UT_hash_handle hh;
};

struct queue_books {
    struct queue *queue;
    struct resources leaving; /* This part of what the queue uses is on its way out. */
    struct recent_use history;
    struct share *shares;
    int64_t placements;
    int lowest_priority; /* No running job's priority is lower. */

    /* A cluster is asked about one job of the queue at a time, before that job preempts there. */
    struct {
        bool pending;
        int64_t seq;
        const void *cluster; /* The cluster may be gone, so this is only ever compared. */
        int64_t passed_until;
    } check;

    /* The rankings have those with anything left to try in this sweep. */
    struct ranking ranked_shares, ranked_children;
    struct rank rank;
    struct queue *leaf;          /* From here down, it is this queue's turn. */
    struct allocation **growers; /* A queue has these only during a pass. */
    size_t grower_count;
    UT_hash_handle hh;
};

struct queues {
    struct queue_books *by_name;
    struct queue *top;
    size_t count;    /* This many have settings. */
    int remembering; /* This many have a half-life. */
    int64_t remembered_at;
    bool held_has_changed;
    struct ranking ranked_top;
};

/* A new charge is weighed together with one of these. */
enum counting {
    COUNT_ALL,     /* Everything that is used or reserved counts. */
    COUNT_STAYING, /* Everything counts but what is leaving. */
    COUNT_USED,
    COUNT_USED_STAYING,
    COUNT_RESERVED,
    COUNT_NOTHING,
};

/* queue.c */
/* Makes a queue with no settings if there is none. */
struct queue *queue_get(struct queues *queues, const char *name);
/* NULL `settings` delete the queue. Every queue's amounts start from zero again. */
void queue_configure(struct queues *queues, struct queue *queue, json_t *settings);
void queues_clear(struct queues *queues);
bool queue_has_model_caps(const struct queue *queue);
/* Returns how many times the charge fits under every cap from here up. If that is 0, `refusal` (unless NULL)
 * says why. */
int queue_room(const struct queue *queue, const struct resources *charge, enum counting counting,
               struct refusal *refusal);
/* Tells whether a job of `queue` that asks for `demand` restores a guarantee by taking `held` from `other`.
 * What `other` has leaving counts as taken already. */
bool queue_may_reclaim(const struct queue *queue, const struct resources *demand, const struct queue *other,
                       const struct resources *held);
bool queue_has_guarantee(const struct queue *queue);
/* Tells whether any guarantee from here up covers the demand. */
bool queue_is_owed(const struct queue *queue, const struct resources *demand);
/* Tells whether `other` holds, or has reserved, more than it is guaranteed of something that the job is owed.
 */
bool queue_borrows_from(const struct queue *other, const struct queue *queue, const struct resources *demand,
                        const struct resources *held, enum counting counting);
/* Of siblings, the lowest standing goes first: those short of their guarantee, then by weighted dominant
 * share. `next` is what the queue would start now, or NULL. */
double queue_standing(const struct queue *queue, const struct resources *fleet, const struct resources *next);

/* shares.c */
int64_t share_weight(const struct resources *charge);
struct share *share_get(const struct queue *queue, const char *submitter);
/* Frees a share that no shape has, and of which nothing is remembered. */
void share_prune(const struct queue *queue, struct share *share);
/* Returns where the shape's submitter stands in its queue, with this shape next. */
struct rank_key share_key(const struct shape *shape);
/* Compares two shapes of one queue by their submitters alone. */
bool share_goes_before(const struct shape *a, const struct shape *b);
/* Remembers what has been held since the last call, and notes what is held now. */
void shares_advance(struct queues *queues, int64_t now);

/* line.c */
/* Returns the first of the shape's jobs that has no reservation and is not frozen, or NULL. */
struct workload *shape_first(const struct shape *shape);
/* Moves the shape to one of the sweep's lists, or with NULL to none. */
void shape_enlist(struct shape *shape, struct shape **list);
/* Call this after anything that may have changed which of the shape's jobs is first. */
void line_update(struct shape *shape);
/* Call this after what the shape's submitter holds has changed. */
void line_reorder(const struct shape *shape);
/* Call this after the queue's growers have changed, or shapes of it have been passed over. */
void line_rank_queue(struct scheduler *scheduler, struct queue *queue);
/* Has the sweep try the shape again, if it has passed over it. */
void line_retry(struct shape *shape);
void line_pass_over(struct shape *shape);
/* Returns NULL if only growers are left. */
struct shape *line_front(const struct queue *queue);
/* Puts every shape before the sweep, or behind it. */
void lines_rewind(struct scheduler *scheduler, bool to_start);
/* Returns the queue that is furthest below its share, of those that have anything left to try. */
struct queue *lines_next(const struct scheduler *scheduler);
