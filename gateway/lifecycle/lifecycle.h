/* The unfinished jobs, and the one place where a job's state is stored. Write, then act: a change is looked
 * up in the table, committed, and only then takes effect. A job has one change under way at most. */
#pragma once

#include "gateway/lifecycle/table.h"
#include "gateway/schedule/scheduler.h"
#include "store/store.h"

struct lifecycle;
/* An intent is an unfinished job, or a finished one whose pods still hold room. It is freed when it is
 * neither. */
struct intent;
/* An attempt is one run of a job on one cluster. Dispatch defines it. */
struct attempt;

struct attempt_hooks {
    /* Sets what a write that leaves the job in this state must store of the attempt, if anything. */
    void (*describe)(struct attempt *attempt, enum job_state state, json_t **allocation, json_t **usage);
    /* A write that left the job placed has been committed. */
    void (*stored)(struct attempt *attempt, enum job_event event, bool resized);
    /* The attempt's end is committed, or its beginning could not be. */
    void (*destroy)(struct attempt *attempt);
    /* The job may be acted on. This hook must be safe to repeat. */
    void (*follow)(struct attempt *attempt);
};

/* A change is an event, and what is stored with it. All but the event may be left out. */
struct change {
    enum job_event event;
    /* The reason's facts are stored, and so is its cause where the table takes the event's. */
    struct reason reason;
    bool is_old_news; /* The reason is logged already, so only a new state makes an event. */
    struct job_amendment amends;
    struct attempt *attempt; /* This attempt begins, on the reason's cluster. */
};

struct lifecycle *lifecycle_create(struct event_base *loop, struct store *store, struct scheduler *scheduler,
                                   bool recovering);
void lifecycle_set_hooks(struct lifecycle *lifecycle, const struct attempt_hooks *hooks);
/* Ids are in order of time, which keeps the store's index compact. */
void lifecycle_make_id(char id[JOB_ID_LENGTH + 1]);
struct intent *lifecycle_find(const struct lifecycle *lifecycle, const char *id);
size_t lifecycle_count(const struct lifecycle *lifecycle, enum job_state state);
/* Takes in a job that is in the store at a start. A placed job must then be given its attempt. */
struct intent *lifecycle_restore(struct lifecycle *lifecycle, const struct stored_job *stored);
/* Call this once every job is restored. It blocks. */
bool lifecycle_restore_dependencies(struct lifecycle *lifecycle, struct error *error);
/* Returns a queued job with the facts that follow from its normal form, which it borrows. Any thread may call
 * it. */
struct new_job new_job_describe(const struct job *job, const json_t *priority_classes, const char *submitter);
/* Frees what new_job_describe made, and the job's resource, warnings, holds and `after`. */
void new_job_clear(struct new_job *job);
#define new_job_auto CLEANUP(new_job_clear) struct new_job
/* Stores a new job, which gets in line after `done`, or is held if it is adopted. */
void lifecycle_add(struct lifecycle *lifecycle, const struct new_job *job, const struct audit_record *audit,
                   store_done *done, void *context);

/* Reads a job for a caller's change. `done` gets the job as it is now, with no change of it under way, and
 * may pass it straight on to lifecycle_change. */
void lifecycle_read(struct lifecycle *lifecycle, const struct job_key *key, enum job_detail detail,
                    store_done *done, void *context);
/* Has the gateway change nothing of a job whose reader passes it on only later. */
void lifecycle_keep_still(struct lifecycle *lifecycle, const char *id, bool still);
struct position lifecycle_position(const struct job_row *job);
/* `done` gets the job as it is afterwards, in this detail, unless it was removed. */
void lifecycle_change(struct lifecycle *lifecycle, const struct job_row *job, const struct change *change,
                      const struct audit_record *audit, enum job_detail detail, store_done *done,
                      void *context);

/* Stores a change of the gateway's own, to a job that is not busy. `done` may be NULL. */
void intent_change(struct lifecycle *lifecycle, struct intent *intent, const struct change *change,
                   store_done *done, void *context);
/* Follows the job's attempt, or puts the job in line. For a busy job, this is called again later. */
void intent_act(struct lifecycle *lifecycle, struct intent *intent);
bool intent_is_busy(const struct intent *intent);

const char *intent_id(const struct intent *intent);
struct position intent_position(const struct intent *intent);
struct workload *intent_workload(struct intent *intent);
struct intent *intent_of(const struct workload *workload);
bool intent_is_in_line(const struct intent *intent);
/* Returns words that complete "waits ", or NULL unless the job waits for others. */
char *intent_describe_awaited(const struct lifecycle *lifecycle, const struct intent *intent);
/* Returns NULL unless the job is placed. */
struct attempt *intent_attempt(const struct intent *intent);
int intent_attempt_count(const struct intent *intent);
void intent_restore_attempt(struct intent *intent, struct attempt *attempt);

/* After a restore from a backup, a job is held until it is known whether it ran on since. */
void intent_hold(struct lifecycle *lifecycle, struct intent *intent);
bool intent_is_held(const struct intent *intent);
bool lifecycle_is_recovering(const struct lifecycle *lifecycle);
void lifecycle_end_recovery(struct lifecycle *lifecycle);
/* No job gets in line while the store awaits release, so this must follow that. */
void lifecycle_act_on_all(struct lifecycle *lifecycle);
