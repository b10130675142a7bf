/* A job is acknowledged only once it is on disk, and a refused one leaves nothing behind. */
#include "gateway/jobs/submit.h"

enum { LONGEST_KEY = 255, LIGHT_JOB = 256 << 10 };

struct submitting {
    /* The applicant comes first, so that a pointer to it is one to the whole. */
    struct applicant applicant;
    struct job_submission submission;
    struct permit permit;
    job_done *done;
    void *context;
};

static void clear(void *intake)
{
    intake_clear(intake);
}

static void on_cleared(void *context)
{
    autofree struct submitting *submitting = context;

    intake_account_close(submitting->applicant.intake.account);
}

static void destroy(struct submitting *submitting)
{
    permit_release(&submitting->permit);
    intake_release_shared(&submitting->applicant.intake);
    jobs_work(submitting->applicant.intake.jobs, submitting->applicant.intake.is_heavy ? SIZE_MAX : 0, clear,
              on_cleared, submitting);
}

static void finish(void *context, const struct job_result *result)
{
    struct submitting *submitting = context;

    submitting->done(submitting->context, &submitting->applicant.intake.problem, result);
    destroy(submitting);
}

static void refuse(void *submitting)
{
    finish(submitting, &(struct job_result){0});
}

static void on_opened(void *submitting, const struct store_result *result)
{
    finish(submitting, &(struct job_result){result->job, result->answer == STORE_DONE});
}

static void forecast(struct submitting *submitting)
{
    struct applicant *applicant = &submitting->applicant;

    permit_release(&submitting->permit);
    forecast_begin(applicant->intake.jobs,
                   &(struct forecast_order){&applicant, 1, .tell = finish, submitting});
}

static void on_added(void *context, const struct store_result *result)
{
    struct submitting *submitting = context;

    if (!applicant_check_answer(&submitting->applicant, result))
        refuse(submitting);
    else if (result->job)
        jobs_open_now(submitting->applicant.intake.jobs, result, on_opened, submitting);
    else if (submitting->submission.dry_run)
        forecast(submitting);
    else
        applicant_tell_stored(&submitting->applicant, result->at, finish, submitting);
}

static void admit(void *context)
{
    struct submitting *submitting = context;

    if (applicant_admit(&submitting->applicant, submitting->permit.actor.caller))
        applicant_add(&submitting->applicant, &submitting->permit, submitting->submission.idempotency_key,
                      submitting->submission.dry_run, on_added, submitting);
    else
        refuse(submitting);
}

static void on_read(struct intake *intake)
{
    struct submitting *submitting = (struct submitting *)intake;
    struct jobs *jobs = submitting->applicant.intake.jobs;

    if (intake->is_file && submitting->submission.each) {
        file_submit(jobs, submitting->permit.actor, &submitting->submission, intake, submitting->done,
                    submitting->context);
        destroy(submitting);
        return;
    }
    /* A short text that only may have had aliases need not keep others waiting while it is stored. */
    if (intake->account->allowance > LARGEST_ALLOWANCE - LIGHT_JOB && intake->job)
        charge_end(&intake->account->turn);
    if (intake->is_file)
        problem_set(&intake->problem, PROBLEM_INVALID, NULL, "the body must hold one job");
    if (intake->problem.kind || !admission_check_namespace(jobs, submitting->permit.actor.caller,
                                                           intake->namespace, &intake->problem))
        refuse(submitting);
    else if (!intake->job)
        admit(submitting);
    else
        permit_ask_for_job(&submitting->permit, jobs->uses.permits, intake->job->namespace,
                           intake->job->name);
}

static bool may_begin(const struct jobs *jobs, const struct job_submission *submission,
                      struct problem *problem)
{
    if (!jobs->intake)
        return problem_set(problem, PROBLEM_UNAVAILABLE, NULL, "the gateway is stopping; try again");
    return strlen(text_or(submission->idempotency_key, "")) <= LONGEST_KEY ||
           problem_set(problem, PROBLEM_MALFORMED, "Idempotency-Key", "must be at most %d characters",
                       LONGEST_KEY);
}

static void begin(struct submitting *submitting)
{
    struct applicant *applicant = &submitting->applicant;

    if (may_begin(applicant->intake.jobs, &submitting->submission, &applicant->intake.problem))
        intake_submit(&applicant->intake);
    else
        refuse(submitting);
}

static void on_original(void *context, const struct store_result *result)
{
    struct submitting *submitting = context;
    struct intake *intake = &submitting->applicant.intake;

    if (!jobs_check_found(submitting->permit.actor.caller, &(struct job_key){submitting->submission.rerun_of},
                          result, &intake->problem)) {
        refuse(submitting);
        return;
    }
    intake->original = xstrdup(result->job->normal);
    begin(submitting);
}

void jobs_submit(struct jobs *jobs, struct actor actor, const struct job_submission *submission,
                 job_done *done, void *context)
{
    struct submitting *submitting = xcalloc(1, sizeof *submitting);
    struct intake *intake = &submitting->applicant.intake;

    *submitting =
        (struct submitting){.applicant.intake = {.jobs = jobs,
                                                 .account = intake_account_open(),
                                                 .text = submission->manifest,
                                                 .length = submission->length,
                                                 .asked = submission->namespace,
                                                 .home = caller_home(actor.caller),
                                                 .priority_classes = jobs->priority_classes,
                                                 .definitions = companions_definitions(jobs->uses.companions),
                                                 .teams = json_incref(jobs->teams),
                                                 .submitter = actor.caller->name,
                                                 .done = on_read},
                            .applicant.submission = &submitting->submission,
                            .submission = *submission,
                            .permit = {actor, admit, refuse, &intake->problem, submitting},
                            .done = done,
                            .context = context};
    if (submission->rerun_of)
        store_find_job(jobs->uses.store, &(struct job_key){submission->rerun_of}, JOB_WITH_INTENT,
                       on_original, submitting);
    else
        begin(submitting);
}
