/* The steps of one job's submission. */
#include "api/kube/names.h"
#include "base/crypto/crypto.h"
#include "gateway/jobs/submit.h"

static struct new_job new_job_of(const struct applicant *applicant)
{
    struct new_job job = applicant->intake.facts;

    job.row.id = applicant->id;
    job.row.manifest = applicant->intake.text;
    job.manifest_length = applicant->intake.length;
    job.holds = json_object_size(job.holds) ? job.holds : NULL;
    job.as_object = applicant->submission->as_object;
    job.code_may_follow = applicant->submission->dry_run;
    job.original = applicant->submission->rerun_of;
    return job;
}

/* Returns the job as the store has it, which spares reading it back. */
static struct job_row row_of(const struct applicant *applicant, const struct workload *workload,
                             int64_t created_at)
{
    struct job_row row = applicant->intake.facts.row;

    row.id = applicant->id;
    row.created_at = created_at;
    for (int i = 0; i < row.sizes.count; i++) {
        struct workload_role role = workload_role(workload, i);

        row.sizes.items[i].accelerators = role.accelerators;
        row.sizes.items[i].at_once = role.at_once;
    }
    return row;
}

/* A later token of the same name may have other namespaces. */
static struct digest scope_key(const struct caller *caller, const char *key)
{
    json_auto_t *list = caller_namespaces(caller) ? string_list_to_json(caller_namespaces(caller)) : NULL;
    autofree char *namespaces = tree_dump(list);
    autofree char *scope = xasprintf("%s\n%s\n%s", caller->name, text_or(namespaces, ""), key);

    return crypto_sha256_text(scope);
}

bool applicant_admit(struct applicant *applicant, const struct caller *caller)
{
    struct intake *intake = &applicant->intake;

    intake->problem.findings.aliases = intake->aliases;
    if (intake->job)
        admission_check(applicant->intake.jobs, intake->job, intake->submitter, &intake->problem.findings);
    if (!problem_check(&intake->problem, PROBLEM_INVALID))
        manifest_list_locate(&intake->list, 0, &intake->problem.findings);
    else if (strlen(intake->facts.row.normal) > LARGEST_MANIFEST)
        problem_set(&intake->problem, PROBLEM_TOO_LARGE, NULL,
                    "with its aliases expanded, the job is larger than %d KiB", LARGEST_MANIFEST >> 10);
    else
        admission_check_shapes(applicant->intake.jobs, caller, intake->job->namespace, &intake->problem);
    return !intake->problem.kind;
}

bool applicant_check_answer(struct applicant *applicant, const struct store_result *result)
{
    struct problem *problem = &applicant->intake.problem;
    const struct job_row *other = result->job;

    if (result->answer == STORE_NAME_TAKEN)
        return problem_set(problem, PROBLEM_NAME_TAKEN, "metadata.name",
                           other->goal >= GOAL_CANCEL && !other->finished_at
                               ? "\"%s\" is taken in namespace %s by job %s, which is still stopping; wait "
                                 "for it, as `muster submit --replace` does"
                               : "\"%s\" is taken in namespace %s by the unfinished job %s; cancel that job, "
                                 "as `muster submit --replace` does, or use "
                                 "another name or generateName",
                           other->name, other->namespace, other->id);
    if (result->answer == STORE_KEY_REUSED)
        return problem_set(problem, PROBLEM_INVALID, "Idempotency-Key",
                           "was used for a different request, which made job %s; use a new key", other->id);
    if (result->answer == STORE_CODE_MISSING)
        return problem_set(problem, PROBLEM_INVALID, "metadata.annotations." ANNOTATION_CODE,
                           "names no code that this namespace has; upload it with --workdir");
    if (result->answer == STORE_EDITION_LOST)
        return problem_set(
            problem, PROBLEM_CONFLICT, NULL,
            "the %s that the earlier job had has been deleted since; submit the job again, with its own",
            *result->keys);
    applicant->lacks_code = result->lacks_code;
    if (result->answer == STORE_AWAITED_UNKNOWN)
        return problem_set(problem, PROBLEM_INVALID, "metadata.annotations." ANNOTATION_AFTER,
                           "namespace %s has no job \"%s\"; submit that one first, or put both in one file",
                           applicant->intake.job->namespace, result->dependencies->other_name);
    for (size_t i = 0; applicant->submission->dry_run && i < result->count; i++) {
        if (!applicant->intake.endings)
            applicant->intake.endings = json_object();
        tree_set_entry(applicant->intake.endings, "", result->dependencies[i].other_name,
                       result->dependencies[i].ending);
    }
    return problem_check_store(problem, result->failure);
}

void applicant_add(struct applicant *applicant, const struct permit *permit, const char *key, bool dry_run,
                   store_done *done, void *context)
{
    struct new_job job = new_job_of(applicant);
    struct digest scoped_key, fingerprint;

    job.dry_run = dry_run;
    if (dry_run && applicant->outside)
        job.after = applicant->outside;
    if (key && *key && !applicant->submission->dry_run) {
        scoped_key = scope_key(permit->actor.caller, key);
        fingerprint = crypto_sha256_text(
            FORMAT("%s %s", job.row.namespace, crypto_sha256(job.row.manifest, job.manifest_length).hex));
        job.key = scoped_key.hex;
        job.fingerprint = fingerprint.hex;
    }
    if (dry_run) {
        store_add_job(applicant->intake.jobs->uses.store, &job, NULL, done, context);
        return;
    }
    lifecycle_make_id(applicant->id);
    struct audit_record audit =
        permit_audit(permit, "job.submit", job.row.id, FORMAT("%s/%s", job.row.namespace, job.row.name));
    lifecycle_add(applicant->intake.jobs->uses.lifecycle, &job, &audit, done, context);
}

/* This warning is not stored, since the fleet changes. */
static json_t *warnings_now(const struct applicant *applicant, const struct workload *workload)
{
    json_t *warnings = json_copy(applicant->intake.facts.row.warnings);
    refusal_auto outgrown = {0};

    if (workload_is_outgrown(workload, &outgrown))
        json_array_append_new(
            warnings, json_pack("{s:s,s:o}", "field", "resources", "message", tree_string(outgrown.message)));
    return warnings;
}

void applicant_tell(struct applicant *applicant, int64_t at, const struct workload *workload,
                    const struct forecast *forecast,
                    void (*tell)(void *context, const struct job_result *result), void *context)
{
    struct job_row row = row_of(applicant, workload, at);
    json_auto_t *warnings = row.warnings = warnings_now(applicant, workload);

    tell(context, &(struct job_result){&row, true, forecast});
}

/* A stored job is not in line yet, so that the answer costs no fit. */
void applicant_tell_stored(struct applicant *applicant, int64_t at,
                           void (*tell)(void *context, const struct job_result *result), void *context)
{
    struct intent *intent = lifecycle_find(applicant->intake.jobs->uses.lifecycle, applicant->id);

    applicant_tell(applicant, at, intent_workload(intent), NULL, tell, context);
}
