/* What users are told of a job: why it waits, when it will start, and where it would go. */
#pragma once

#include "clusters/capacity/rules/admission.h"

struct allocation;
struct candidate;
struct decision;
struct scheduler;
struct workload;

/* Says in one line why the job waits. The answer lasts until the next call. */
const struct refusal *workload_summary(struct workload *workload, int64_t now);
/* Gives the summary for one job of a list. Once such calls have taken long, it gives what was last found. */
const struct refusal *workload_glance(struct workload *workload, int64_t now);
/* Has every summary worked out anew, for a dry run that supposes other companions. */
void scheduler_forget_summaries(struct scheduler *scheduler);
/* Says for each cluster and pool whether the job fits, and the fact that decides it. `chosen` may be NULL. */
json_t *workload_verdicts(struct workload *workload, int64_t now, const struct candidate *chosen);
/* Gives the verdicts of a placement. In a large fleet those are of its cluster and only a few others. */
json_t *decision_verdicts(const struct decision *decision, int64_t now);

/* Counts the waiting jobs of the workload's queue that come before it. */
int64_t workload_jobs_ahead(const struct workload *workload);
/* Returns 0 if no time can be given. */
int64_t workload_estimate_start(const struct workload *workload, int64_t now);
/* Tells whether one pod of the job asks for more than any node has, or than any pool could add. */
bool workload_is_outgrown(const struct workload *workload, struct refusal *refusal);
/* Tells whether any cluster that is open to the job would hold it, with none of the gateway's jobs there. */
bool workload_could_move(const struct workload *workload, bool used_volumes, int64_t now,
                         struct refusal *refusal);
/* Says why a job that runs there has fewer pods than it wants. Returns false if it has them all. */
bool workload_explain_size(const struct workload *workload, const struct candidate *candidate,
                           struct refusal *refusal);

/* Returns where a dry run's job would go now, or NULL. */
struct candidate *workload_foresee(struct workload *workload, int64_t now);
/* Has a dry run's job hold its room there, until allocation_end. Returns NULL if it does not fit. */
struct allocation *workload_suppose_placed(struct workload *workload, struct candidate *candidate,
                                           const char *key, int64_t now);
