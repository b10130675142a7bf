/* The search finds where a job would fit: now, once others have left, or once victims have been cut. It keeps
 * each cluster's snapshot up to date with the books, and it decides nothing. Whatever it supposes in the
 * books for the length of a fit, it takes back before it returns. */
#pragma once

#include "gateway/schedule/books/books.h"

/* eligible.c */
void effort_count_fit(struct scheduler *scheduler, const struct snapshot *snapshot, const struct gang *gang);
/* Tells whether the cluster is open to the shape at all. `refusal` may be NULL. */
bool scheduler_may_use(const struct candidate *candidate, const struct shape *shape, int64_t now,
                       struct refusal *refusal);
/* Runs fit_gang within the caps of the shape's queue. If those are all that stops it, `refusal` (unless NULL)
 * says so. */
bool scheduler_fit(struct fit *fit, const struct candidate *candidate, struct shape *shape,
                   enum counting counting, const struct fit_options *options, struct refusal *refusal);

/* coarse.c */
bool coarse_is_needed(const struct scheduler *scheduler);
const struct snapshot *coarse_snapshot(struct candidate *candidate);
/* Returns false only if the cluster cannot hold the gang. */
bool coarse_may_hold(struct candidate *candidate, const struct gang *gang);
/* Judges by the largest pod alone, which costs next to nothing. */
bool coarse_has_node_for(struct candidate *candidate, const struct shape *shape);

/* An outlook says whose room is taken to be free. */
enum outlook {
    ONCE_LEFT,  /* The pods that are stopping, shrunk or cut have gone. */
    ONCE_ENDED, /* Every job of ours has ended. */
    ONCE_BARE,  /* Every job of ours has ended, and there is no reservation. */
    ONCE_LENT,  /* Nothing has gone but the reservations that are lent. */
};

/* outlook.c */
/* Makes a fit on the snapshot as it would be then, on the nodes that are nearest to that. */
bool room_foresee(struct fit *fit, struct candidate *candidate, struct shape *shape, enum outlook outlook,
                  enum counting counting);
/* Foresees a fit for as much of the gang as has room. */
void room_foresee_part(struct fit *fit, struct candidate *candidate, struct shape *shape,
                       enum outlook outlook);
/* Makes a fit that may use the room of the reservations that are lent. */
bool room_borrow(struct fit *fit, struct candidate *candidate, struct shape *shape,
                 const struct fit_options *options);
/* Tells whether the node of a foreseen spot lacks anything now, and adds that to `lacking`. */
bool spot_is_short(const struct fit *fit, const struct spot *spot, struct resources *lacking);
/* Returns when the room of a foreseen fit will be free, or NEVER. */
int64_t room_ready_at(const struct fit *fit, enum outlook outlook);

/* turnover.c */
/* Finds the reservation's fit while a snapshot is built, if it needs only that jobs pause, and marks those.
 */
bool turnover_foresee(struct fit *fit, struct reservation *reservation);
/* Adds to the array the jobs that must pause for the reservation to come under its caps, if that would do. */
void turnover_find_quota(const struct reservation *reservation, struct allocation ***needed,
                         size_t *needed_count);
void turnover_mark_in_the_way(struct allocation *allocation, const struct reservation *reservation);

/* room.c */
/* Brings every cluster's snapshot up to date. */
void scheduler_refresh(struct scheduler *scheduler);
/* Has the cluster's snapshot tell who is on each node. */
void room_detail(struct candidate *candidate);
/* Has the cluster's snapshot tell all that a fit of the shape needs. Earlier fits on that cluster are then
 * void. */
void room_prepare(struct candidate *candidate, struct shape *shape);
/* Takes free room for up to this many more pods of an allocation's role, and returns how many found some. */
int room_take_extras(struct allocation *allocation, int role, int first_rank, int pods);

/* weigh.c: brings the accelerators of the shape's total up to date. */
void shape_weigh(struct shape *shape);

/* choose.c */
struct wish {
    struct shape *shape;
    int64_t now;
    bool only_free; /* No pool may grow. */
    const struct candidate *only, *except;
    uint64_t since; /* Clusters that are unchanged since this version are passed over. */
    enum counting counting;
};

/* Returns the best cluster, with its fit, or NULL. */
struct candidate *scheduler_choose(const struct wish *wish, struct fit *best);
bool choose_is_better(const struct candidate *candidate, const struct fit *fit, const struct candidate *other,
                      const struct fit *other_fit);
/* If some cluster lacks an object that the job names, this gives it a shape that says so, and returns true.
 */
bool workload_heed_needs(struct workload *workload);
