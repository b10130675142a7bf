/* One scheduling pass, shared by the files that each hold one policy. */
#pragma once

#include "gateway/schedule/scheduler.h"

#define NEVER INT64_MAX

/* Efforts: see struct scheduler. */
enum { EFFORT_OF_A_PASS = 100000 };

struct pass {
    struct scheduler *scheduler;
    int64_t now;
    scheduler_decide *decide;
    void *context;
    int64_t most_effort;
    bool placed;
    bool resumed; /* it goes on with a sweep that an earlier one began */
};

/* pass.c */
void schedule_wake_at(struct pass *pass, int64_t moment);
void schedule_place(struct pass *pass, struct workload *workload, struct candidate *candidate,
                    const struct fit *fit);

/* choose.c */
void effort_count_fit(struct scheduler *scheduler, const struct snapshot *snapshot, const struct gang *gang);
bool choose_is_better(const struct candidate *candidate, const struct fit *fit, const struct candidate *other,
                      const struct fit *other_fit);

/* line.c: whose turn it is. */
/* After anything that may have changed which of the shape's jobs is first. */
void line_update(struct shape *shape);
/* Has the sweep try the shape again, if it has passed over it. */
void line_retry(struct shape *shape);
/* After what the shape's submitter holds has changed. */
void line_reorder(const struct shape *shape);
/* Puts every shape before the sweep, or behind it. */
void lines_rewind(struct scheduler *scheduler, bool to_start);
/* The queue that is furthest below its share, of those that have anything left to try. */
struct queue *lines_next(const struct scheduler *scheduler);
/* After its growers have changed, or shapes of it have been passed over. */
void line_rank_queue(struct scheduler *scheduler, struct queue *queue);
/* NULL if only growers are left. */
struct shape *line_front(const struct queue *queue);
void line_pass_over(struct shape *shape);
/* Moves it to one of the sweep's lists, or with NULL to none. */
void shape_enlist(struct shape *shape, struct shape **list);
/* The first of its jobs that has no reservation and is not frozen, or NULL. */
struct workload *shape_first(const struct shape *shape);

/* allocation.c */
/* An allocation that is not yet charged. `fit` may be NULL. */
struct allocation *allocation_create(struct workload *workload, struct candidate *candidate, const char *key,
                                     const struct fit *fit);
void allocation_destroy(struct scheduler *scheduler, struct allocation *allocation);
/* Charges its queue anew, after any change to the allocation. */
void allocation_recount(struct allocation *allocation);
/* Keeps its cluster's `first_end`. */
void allocation_note_end(const struct allocation *allocation);
void allocation_yield_to(struct allocation *allocation, struct reservation *reservation);
/* Has fits of the allocation's shape wish for the allocation's own nodes, until it is called with false. */
void allocation_wish(const struct allocation *allocation, bool wishing);
/* Notes the fit's nodes as those of each role's pods from this rank on. */
void allocation_assign_nodes(struct allocation *allocation, const struct fit *fit, int first_rank);
/* What a queue is charged for these pods. */
void charge_add(struct resources *charge, const struct resources *requests, const char *model, int pods);
/* The class of the role's first node, or NULL. */
const struct node_class *fit_class_of(const struct fit *fit, int role);

/* needs.c */
/* Takes out of a shape's description the names that are the job's own. Returns them, or NULL if it has none.
 */
char *needs_take(json_t *description);
/* Its shape's description, with those. */
json_t *workload_describe(const struct workload *workload);
bool needs_are_met_everywhere(struct scheduler *scheduler, const struct workload *workload);

/* lessons.c */
void lessons_read(struct shape *shape, const json_t *description);
void lessons_clear(struct shape *shape);
bool shape_is_at_home(const struct shape *shape, const struct candidate *candidate);
bool shape_is_barred(struct scheduler *scheduler, const struct shape *shape);

/* outlook.c: what a snapshot would be like later. */
enum outlook {
    ONCE_LEFT,  /* by the pods that are stopping, shrunk or cut */
    ONCE_ENDED, /* every job of ours */
    ONCE_BARE,  /* and with no reservation */
    ONCE_LENT,  /* now, but for the reservations that are lent */
};

/* A fit on the snapshot as it would be then, on the nodes that are nearest to it. */
bool room_foresee(struct fit *fit, struct candidate *candidate, struct shape *shape, enum outlook outlook,
                  enum counting counting);
/* The same, for as much of the gang as fits. */
void room_foresee_part(struct fit *fit, struct candidate *candidate, struct shape *shape,
                       enum outlook outlook);
/* A fit that may use the room of the reservations that are lent. */
bool room_borrow(struct fit *fit, struct candidate *candidate, struct shape *shape,
                 const struct fit_options *options);

/* room.c */
void room_detail(struct scheduler *scheduler, struct candidate *candidate);
/* Takes a fit out of the snapshot. `allocation` may be NULL. */
void room_take(struct candidate *candidate, const struct gang *gang, const struct fit *fit,
               struct allocation *allocation, int first_rank);
/* Takes free room for up to this many more pods of an allocation's role, and returns how many found some. */
int room_take_extras(struct allocation *allocation, int role, int first_rank, int pods);

/* ends.c. Moments may be NEVER, for not known. */
/* Its own, within its queue's limit; 0 if it has neither. */
int64_t workload_run_time(const struct workload *workload);
int64_t allocation_ends_at(const struct allocation *allocation);
/* When enough of a node's occupants will have left to make up for what is `lacking`, which it changes. */
int64_t ends_vacate(const struct node_group *group, struct resources *lacking, enum outlook outlook);
/* Whether the node of a spot from room_foresee lacks anything now, which is added to `lacking`. */
bool spot_is_short(const struct fit *fit, const struct spot *spot, struct resources *lacking);
/* When the room of a fit from room_foresee will be free. */
int64_t ends_ready_at(const struct fit *fit, enum outlook outlook);
/* When the shape will fit under its caps. */
int64_t ends_quota_at(const struct scheduler *scheduler, const struct shape *shape);
/* The allocations whose ends are known, the earliest first, in a new array. */
struct allocation **ends_in_order(const struct scheduler *scheduler, size_t *count);

/* backfill.c: the first of the shape's jobs that can start on what is reserved, with where; or NULL. */
struct workload *backfill_choose(struct pass *pass, struct shape *shape, struct candidate **candidate,
                                 struct fit *fit);
/* Those that did so and are past their run times, in a new array. */
struct allocation **backfill_find_overdue(struct pass *pass, size_t *count);

/* shares.c */
int64_t share_weight(const struct resources *charge);
struct share *share_get(struct queue *queue, const char *submitter);
/* Frees one that no shape has, and of which nothing is remembered. */
void share_prune(struct queue *queue, struct share *share);
/* Where its submitter stands in its queue, with this shape next. */
struct rank_key share_key(const struct shape *shape);
/* For shapes of one queue, by their submitters alone. */
bool share_goes_before(const struct shape *a, const struct shape *b);
/* Remembers what has been held since the last call, and notes what is held now. */
void shares_advance(struct queues *queues, int64_t now);

/* coarse.c */
bool coarse_is_needed(const struct scheduler *scheduler);
const struct snapshot *coarse_snapshot(struct candidate *candidate);
/* False only if the cluster cannot hold the gang. */
bool coarse_may_hold(struct candidate *candidate, const struct gang *gang);
/* The same by the largest pod alone, which costs next to nothing. */
bool coarse_has_node_for(struct candidate *candidate, const struct shape *shape);
/* After any lasting change to the snapshot. */
void coarse_forget(struct candidate *candidate);

/* reservation.c */
struct reservation *reservation_make(struct scheduler *scheduler, struct workload *workload,
                                     struct candidate *candidate, const struct fit *fit, bool preempts);
void reservation_drop(struct reservation *reservation);
/* Places the jobs whose reserved room is free, and drops the reservations that cannot be met. Returns whether
 * there was either. If `deferring`, one that preempts nothing waits for the jobs that outrank it to have had
 * their turn. */
bool reservations_advance(struct pass *pass, bool deferring);
/* For a job that is about to be overtaken. Returns whether it got a reservation. */
bool reservations_reserve(struct pass *pass, struct shape *shape);
/* Until when it can be lent; NEVER if it cannot. */
int64_t reservation_ready_at(const struct reservation *reservation);
/* Lends those that can be until then, and with NEVER takes all back. Returns whether it lends any quota. */
bool reservations_lend(struct scheduler *scheduler, int64_t until);
bool reservation_is_outranked_by(const struct reservation *reservation, const struct shape *shape);
bool reservations_are_outranked(const struct scheduler *scheduler, const struct shape *shape);
/* Sets aside the reservations that the shape outranks. */
void reservations_set_aside(struct scheduler *scheduler, const struct shape *shape);
/* Drops what was set aside, or puts it back. */
void reservations_resolve(struct scheduler *scheduler, bool drop);

/* preempt.c: whether the shape may have victims, and it is time to look. */
bool preempt_is_due(struct pass *pass, const struct shape *shape);
/* Returns whether victims were found for the shape's first job, which then has a reservation. */
bool preempt(struct pass *pass, struct shape *shape);
/* The same for a job whose reservation is set aside, and is replaced if these are all that is in its way. */
bool preempt_overdue(struct pass *pass, struct reservation *reservation, struct allocation **overdue,
                     size_t count);

/* pause.c */
/* While a snapshot is built: the reservation's fit, if it needs only that jobs pause, which are then marked.
 */
bool pause_foresee(struct fit *fit, struct reservation *reservation);
/* Pauses the jobs that reservations wait for, and lets the others go on. Returns whether any goes on. */
bool pauses_update(struct pass *pass);

/* grow.c */
/* Puts the allocations that want more pods in their queues' lines, and returns those queues. */
struct queue **growers_gather(struct scheduler *scheduler, size_t *count);
void growers_dismiss(struct scheduler *scheduler, struct queue **queues, size_t count);
/* Gives the first of the queue's a turn. */
void growers_advance(struct pass *pass, struct queue *queue);
