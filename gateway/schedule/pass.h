/* One scheduling pass, shared by the files that each hold one policy. */
#pragma once

#include "gateway/schedule/scheduler.h"

struct pass {
    struct scheduler *scheduler;
    int64_t now;
    scheduler_decide *decide;
    void *context;
    int effort, most_effort; /* in fits */
    bool placed;
    int64_t next;
    struct resources fleet;
};

/* pass.c */
void schedule_wake_at(struct pass *pass, int64_t moment);
void schedule_place(struct pass *pass, struct ticket *ticket, struct candidate *candidate,
                    const struct fit *fit);

/* line.c: whose turn it is. */
struct line {
    struct shape **shapes;
    size_t count, front; /* by priority, then age */
    struct run **growers;
    size_t grower_count;
};

void lines_form(struct pass *pass);
void lines_clear(struct pass *pass);
/* The queue that is furthest below its share, of those that have anything left to try. */
struct queue *lines_next(const struct pass *pass);
/* Takes the next shape out of line; NULL if only growers are left. */
struct shape *line_pop(struct queue *queue);
/* Puts a popped shape back where its first job belongs. */
void line_push(struct shape *shape);
/* The first of its jobs that has no claim, or NULL. */
struct ticket *shape_first(const struct shape *shape);

/* run.c */
/* A run that is not yet charged. `fit` may be NULL. */
struct run *run_create(struct ticket *ticket, struct candidate *candidate, const char *key,
                       const struct fit *fit);
void run_destroy(struct scheduler *scheduler, struct run *run);
/* Charges its queue anew, after any change to the run. */
void run_recount(struct run *run);
void run_set_pods(struct run *run, int role, int pods);
void run_yield_to(struct run *run, struct claim *claim);
/* Has fits of the run's shape wish for the run's own nodes, until it is called with false. */
void run_wish(const struct run *run, bool wishing);
/* Notes the fit's nodes as those of each role's pods from this rank on. */
void run_seat(struct run *run, const struct fit *fit, int first_rank);
/* What a queue is charged for these pods. */
void charge_add(struct resources *charge, const struct resources *requests, const char *model, int pods);
/* The class of the role's first node, or NULL. */
const struct node_class *fit_class_of(const struct fit *fit, int role);

/* room.c: what a site would be like later. */
enum outlook {
    ONCE_LEFT,  /* by the pods that are stopping, shrunk or cut */
    ONCE_ENDED, /* every job of ours */
    ONCE_BARE,  /* and with no claim */
};

/* A fit on the site as it would be then, on the nodes that are nearest to it. */
bool room_foresee(struct fit *fit, struct candidate *candidate, struct shape *shape, enum outlook outlook,
                  enum counting counting);
void room_detail(struct scheduler *scheduler, struct candidate *candidate);
/* Takes a fit out of the site. `run` may be NULL. */
void room_take(struct candidate *candidate, const struct gang *gang, const struct fit *fit, struct run *run,
               int first_rank);
/* Takes free room for up to this many more pods of a run's role, and returns how many found some. */
int room_take_extras(struct run *run, int role, int first_rank, int pods);

/* outline.c */
bool outlines_are_needed(const struct scheduler *scheduler);
const struct site *outline_of(struct candidate *candidate);
/* False only if the cluster cannot hold the gang. */
bool outline_may_hold(struct candidate *candidate, const struct gang *gang);
/* After any lasting change to the site. */
void outline_forget(struct candidate *candidate);

/* claim.c */
struct claim *claim_make(struct scheduler *scheduler, struct ticket *ticket, struct candidate *candidate,
                         const struct fit *fit, bool preempts);
void claim_drop(struct claim *claim);
/* Places the jobs whose claims are met, and drops the claims that cannot be. Returns whether there was
 * either. If `deferring`, a reservation waits for the jobs that outrank it to have had their turn. */
bool claims_advance(struct pass *pass, bool deferring);
/* For a job that is about to be overtaken. Returns whether it got a reservation. */
bool claims_reserve(struct pass *pass, struct shape *shape);
/* Sets aside the reservations that the shape outranks, and returns whether there were any. */
bool claims_set_aside(struct scheduler *scheduler, const struct shape *shape);
/* Drops what was set aside, or puts it back. */
void claims_resolve(struct scheduler *scheduler, bool drop);

/* preempt.c: returns whether victims were found for the shape's first job, which then has a claim. */
bool preempt(struct pass *pass, struct shape *shape);

/* grow.c */
bool grow_is_wanted(const struct scheduler *scheduler, const struct run *run);
/* Grants the run more pods, all at once if it is `alone` in asking. Returns whether it did. */
bool grow(struct pass *pass, struct run *run, bool alone);
