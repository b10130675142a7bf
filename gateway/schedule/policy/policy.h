/* The policies decide who starts, grows, pauses, is stopped or has room reserved, one policy to a file. Each
 * asks search/ what would fit, enters the outcome in books/, and tells the driver. No queue is let past its
 * cap, and no job is stopped unless the room that it leaves is reserved for another, or it has no pod. */
#pragma once

#include "gateway/schedule/search/search.h"

/* A pass is as much of a sweep as is done at a time. */
struct scheduling_pass {
    struct scheduler *scheduler;
    int64_t now;
    scheduler_decide *decide;
    void *context;
    int64_t most_effort;
    bool placed;
    bool resumed; /* The pass goes on with a sweep that an earlier one began. */
};

/* decide.c */
void schedule_wake_at(struct scheduling_pass *pass, int64_t moment);
void schedule_place(struct scheduling_pass *pass, struct workload *workload, struct candidate *candidate,
                    const struct fit *fit, bool backfills);
/* Tells the driver of a change to a placed job that is made for no other job. */
void schedule_tell(struct scheduling_pass *pass, enum decision_verb verb,
                   const struct allocation *allocation);

/* backfill.c */
/* Returns the first of the shape's jobs that can start on what is reserved, and gives where. */
struct workload *backfill_choose(struct scheduling_pass *pass, struct shape *shape,
                                 struct candidate **candidate, struct fit *fit);
/* Returns the jobs that started so and are past their run times, in a new array. */
struct allocation **backfill_find_overdue(struct scheduling_pass *pass, size_t *count);

/* lessons.c */
bool shape_is_banned(const struct shape *shape);

/* preempt.c */
/* Tells whether the shape may have victims, and it is time to look. */
bool preempt_is_due(struct scheduling_pass *pass, const struct shape *shape);
/* Returns whether victims were found for the shape's first job, which then has a reservation. */
bool preempt(struct scheduling_pass *pass, struct shape *shape);
/* Replaces a reservation that is set aside by one that preempts these jobs, if they are all that is in its
 * way. */
bool preempt_overdue(struct scheduling_pass *pass, struct reservation *reservation,
                     struct allocation **overdue, size_t count);

/* reserve.c */
/* Places the jobs whose reserved room is free, and drops the reservations that cannot be met. Returns whether
 * there was either. If `deferring`, one that preempts nothing waits for the jobs that outrank it to have had
 * their turn. */
bool reservations_advance(struct scheduling_pass *pass, bool deferring);
/* Returns whether the shape's first job, which is about to be overtaken, got a reservation. */
bool reservations_reserve(struct scheduling_pass *pass, struct shape *shape);

/* pause.c */
/* Pauses the jobs that reservations wait for, and lets the others go on. Returns whether any goes on. */
bool pauses_update(struct scheduling_pass *pass);

/* grow.c */
/* Puts the allocations that want more pods in their queues' lines, and returns those queues. */
struct queue **growers_gather(struct scheduler *scheduler, size_t *count);
void growers_dismiss(struct scheduler *scheduler, struct queue **queues, size_t count);
/* Gives the first of the queue's growers a turn. */
void growers_advance(struct scheduling_pass *pass, struct queue *queue);

/* ask.c: has the clusters asked whose admission may let in a job that fits nowhere. */
void ask_about_taints(struct scheduling_pass *pass, struct shape *shape);
