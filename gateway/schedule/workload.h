/* A workload is a job as the scheduler sees it. Its shape is the demand that it shares with its equals.
 *
 * Outside the scheduler a shape is text to be stored and handed back. Only the store's SQL looks into it. */
#pragma once

#include "api/job/job.h"
#include "base/json/string_list.h"

struct candidate;
struct scheduler;
struct status;

/* The fields are private. They are here so that a waiting job can be one small block of memory, which begins
 * zeroed. */
struct workload {
    int64_t seq;
    int64_t overtakable_since; /* `reserve_after` counts from this, which at first is the submission. */
    struct shape *shape;
    struct reservation *reservation;
    struct workload *prev, *next; /* `prev` is NULL unless the job waits. */
    struct own_needs *needs;
    bool frozen;
    int run_time;
};

struct workload_view {
    const struct queue *queue;
    int64_t lease, grace; /* A job with no lease waits for a silent cluster. */
};

struct workload_role {
    int64_t accelerators; /* One pod has this many thousandths. */
    int at_once;          /* No more pods than this run together. */
};

/* A cluster did not take the job, and is not to be offered it for a while. */
struct backoff_order {
    const char *cluster, *reason, *message;
    int64_t until;
    const char *digest; /* If this is set, the wait also ends once candidate_digest gives another. */
};

/* Returns the job's shape at these sizes. Any thread may call it. */
char *shape_describe(const struct job *job, const int *sizes, int priority, const char *submitter);
/* Returns the names of the objects of this kind that the shape's pods cannot start without, as keys. */
json_t *shape_needed_names(const char *shape, const char *kind);
/* Returns about how many bytes of memory the shapes of the namespace's jobs take. */
int64_t scheduler_weight_of(const struct scheduler *scheduler, const char *namespace);
/* Counts the unfinished jobs of a namespace. */
int scheduler_jobs_in(const struct scheduler *scheduler, const char *namespace);

/* Gives the workload this shape, in place of any other. NULL leaves it none, so that it can be freed. */
void workload_set_shape(struct scheduler *scheduler, struct workload *workload, const char *shape);
/* Gives the workload the shape that workload_set_shape gave another, at no cost. */
void workload_copy_shape(struct workload *workload, const struct workload *other);
/* Gives a new shape to a job that its owner has not changed, so its backoffs go on. */
void workload_amend_shape(struct workload *workload, const char *shape);
/* Returns the shape of an edited job, with what no edit undoes of its present one. */
char *workload_inherit(const struct workload *workload, const char *shape);
/* Tells whether this shape would take at least twice the memory of the workload's. */
bool workload_would_double(const struct workload *workload, const char *shape);

/* Sets the job's place in the order of submission, before it first waits. */
void workload_set_order(struct workload *workload, int64_t seq, int64_t submitted_at);
/* 0 seconds mean that the job's run time is not known. */
void workload_set_run_time(struct workload *workload, int seconds);
/* Notes that the job has just been submitted, so more of its kind are likely to be. */
void workload_expect_more(const struct workload *workload);
void workload_wait(struct workload *workload);
void workload_leave(struct workload *workload);
/* A frozen job keeps its place and its reservation, but is not placed. */
void workload_freeze(struct workload *workload, bool frozen);
/* The job then has a shape of its own, since its trouble need not be its equals'. */
void workload_back_off(struct workload *workload, const struct backoff_order *order);

/* Takes in what the status of the job's check says that the cluster's admission does to its pods. */
void workload_learn_pods(const struct workload *workload, struct candidate *candidate,
                         const struct status *status);

/* Counts the times that this cluster has not taken the job. */
int workload_backoff_count(const struct workload *workload, const char *cluster);
/* Tells whether the job waits, and is not frozen. */
bool workload_is_in_line(const struct workload *workload);
struct workload_view workload_view(const struct workload *workload);
struct workload_role workload_role(const struct workload *workload, int role);
