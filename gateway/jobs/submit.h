/* What submitting one job and submitting a file share. */
#pragma once

#include "gateway/jobs/intake.h"
#include "gateway/jobs/service.h"

/* An applicant is one job on its way to the store. */
struct applicant {
    /* The intake comes first, so that a pointer to it is one to the applicant. */
    struct intake intake;
    const struct job_submission *submission;
    char id[JOB_ID_LENGTH + 1];
    bool lacks_code; /* Only a dry run, which comes before an upload, can lack its code. */
    json_t *outside; /* A job of a file waits for these jobs, which are not in the file. */
};

/* applicant.c. The first two return whether all is well, and else fill the intake's problem. */
bool applicant_admit(struct applicant *applicant, const struct caller *caller);
bool applicant_check_answer(struct applicant *applicant, const struct store_result *result);
/* With `dry_run`, the store is only asked. `key` is for idempotency, and may be NULL. */
void applicant_add(struct applicant *applicant, const struct permit *permit, const char *key, bool dry_run,
                   store_done *done, void *context);
/* The first gives the job as it would be at that moment, and the second as it has been stored then. */
void applicant_tell(struct applicant *applicant, int64_t at, const struct workload *workload,
                    const struct forecast *forecast,
                    void (*tell)(void *context, const struct job_result *result), void *context);
void applicant_tell_stored(struct applicant *applicant, int64_t at,
                           void (*tell)(void *context, const struct job_result *result), void *context);

/* forecast.c. A forecast gives each job to `tell`, and then calls `done` unless that is NULL. It may wait for
 * clusters, so its caller holds no permit. */
struct forecast_order {
    struct applicant **applicants;
    size_t count;
    json_t *companions; /* The jobs' file has these. It may be NULL. */
    void (*tell)(void *context, const struct job_result *result);
    void *tell_context;
    void (*done)(void *context);
    void *context;
};
void forecast_begin(struct jobs *jobs, const struct forecast_order *order);

/* order.c. Returns the jobs in a new array that ends in NULL. A cycle is a problem of one of its jobs. */
struct applicant **applicants_order(struct applicant **jobs, size_t count);

/* file.c. Takes over the intake's list and its account. */
void file_submit(struct jobs *jobs, struct actor actor, const struct job_submission *submission,
                 struct intake *intake, job_done *done, void *context);
