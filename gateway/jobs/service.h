/* What the files of this folder share. */
#pragma once

#include "base/json/arena.h"
#include "base/loop/shares.h"
#include "gateway/jobs/jobs.h"

struct jobs {
    struct jobs_options uses;
    const json_t *priority_classes;
    const struct string_list *reserved_namespaces;
    struct retention keep;
    json_t *last_words;
    json_t *teams, *grants;
    struct thread_pool *intake; /* Both pools are NULL once jobs_stop has been called. */
    struct thread_pool *heavy;  /* jobs_work uses this one. */
    struct shares *turns;
    struct timer *retention;
    int64_t purge_at;
};

/* work.c */
struct thread_pool *work_start(struct event_base *loop);
/* Whatever holds large trees does so at its tenant's turn, which lasts until the charge is ended. Reads and
 * changes take turns apart. `start` is called at once if the turn is held already. No permit may be held
 * meanwhile, since other tenants would wait for that. */
enum turn_kind { TURN_TO_READ, TURN_TO_CHANGE };
void jobs_ask_turn(struct jobs *jobs, enum turn_kind kind, struct charge *turn, void (*start)(void *context),
                   void *context);
/* jobs_open and jobs_open_now pass on a result in which large manifests have been read already, on a thread.
 * The first waits for a turn, and the second is for a change that is under way. */
void jobs_open(struct jobs *jobs, const struct store_result *result, store_done *done, void *context);
void jobs_open_now(struct jobs *jobs, const struct store_result *result, store_done *done, void *context);
size_t job_row_size(const struct job_row *row);

/* read.c. Tells whether the store gave a job that the caller may see. */
bool jobs_check_found(const struct caller *caller, const struct job_key *key,
                      const struct store_result *result, struct problem *problem);

/* stored.c. Returns the job at its present sizes. */
struct job *jobs_load(const struct job_row *row, struct problem *problem);

/* admission.c checks what this gateway asks of a valid job. */
void admission_check(const struct jobs *jobs, const struct job *job, const char *submitter,
                     struct findings *findings);
/* Tells whether the namespace's unfinished jobs leave memory for more. An admin's jobs are not held to that.
 */
bool admission_check_shapes(const struct jobs *jobs, const struct caller *caller, const char *namespace,
                            struct problem *problem);
/* Tells whether someone who is no admin may run a command of their own in the job's pods. */
bool admission_check_entry(const struct jobs *jobs, const struct job *job, struct problem *problem);
/* Reports a Secret of the job's that belongs to someone else than `person`. `advice` ends the message. */
void admission_check_secrets(const struct jobs *jobs, const struct job *job, const char *person,
                             const char *advice, struct findings *findings);

/* companions.c. The first completes the object from the one that is stored, and returns whether they differ.
 * `before` is what `old` opens to. The changes become those of `manager`, unless that is NULL. The
 * companions of one file share `usages`, an object that starts empty, so that limits count them all. */
bool admission_check_companion(const struct jobs *jobs, json_t *object, const struct companion_row *old,
                               const json_t *before, const char *manager, json_t *usages,
                               struct findings *findings);
/* Warns that an edit does not reach the jobs that have editions. `old` may be NULL. */
void warn_of_editions(const struct companion_row *old, struct findings *findings);
void jobs_store_companion(const struct jobs *jobs, const struct permit *permit, const json_t *object,
                          struct companion_change change, store_done *done, void *context);

/* A draft is the change that a command comes to, with all that it points to in the arena. */
struct draft {
    struct arena arena;
    struct change change;
    /* The draft has what it needs of the gateway, so that it can be made on another thread. */
    json_t *definitions, *teams, *priority_classes;
    bool is_granted_pods;
    /* A new manifest has yet to pass admission_check. Without one, this is NULL. */
    struct job *applicant;
    json_t *aliases;
};

/* edit.c, scale.c */
bool draft_edit(struct draft *draft, const struct job_row *row, const json_t *manifest,
                struct problem *problem);
bool draft_scale(struct draft *draft, const struct job_row *row, const char *role, int replicas,
                 struct problem *problem);
bool draft_move(struct draft *draft, const struct job_row *row, const struct job_command *command,
                struct problem *problem);
/* Gives the change these sizes, and the shape that goes with them. */
void draft_set_sizes(struct draft *draft, const struct job *job, const int *sizes, int priority,
                     const char *submitter);

/* retention.c */
void retention_start(struct jobs *jobs);

bool caller_may_change_companions(const struct jobs *jobs, const struct caller *caller,
                                  struct companion_key key, struct problem *problem);
