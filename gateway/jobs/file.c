/* A file of jobs and companions is taken whole or not at all. Every document is read; then, under a permit
 * that keeps out all other changes, every one is checked; and then all are written in one commit. */
#include "api/job/definitions.h"
#include "api/kinds/kinds.h"
#include "api/manifest/manifest.h"
#include "base/loop/payer.h"
#include "gateway/jobs/submit.h"

enum { MOST_DOCUMENTS = 1000, MOST_FINDINGS = 200 };

struct document {
    /* The applicant comes first, so that a pointer to it is one to the document. A companion uses only its
     * problem. */
    struct applicant applicant;
    struct file *file;
    char *text; /* A job has this stored as its manifest, so that no Secret of the file is in that. */
    json_t *companion;
    bool is_new; /* A new document is to be written. */
};

struct file {
    struct jobs *jobs;
    struct job_submission submission;
    struct manifest_list list;
    struct document *documents;
    struct applicant **in_order; /* This has the file's valid jobs, and then NULL. */
    json_t *brought;             /* This has the facts of the file's companions, as the catalog would. */
    json_t *definitions, *usages;
    struct intake_account *account;
    size_t next_to_read, pending;
    int64_t permitted_at;
    struct permit permit;
    struct problem problem;
    job_done *done;
    void *context;
};

static struct problem *problem_of(struct document *document)
{
    return &document->applicant.intake.problem;
}

static void take_findings(struct file *file, size_t index)
{
    const struct problem *own = problem_of(&file->documents[index]);
    struct findings *all = &file->problem.findings;

    file->problem.kind = file->problem.kind ? file->problem.kind : own->kind;
    ARRAY_EACH(finding, own->findings.items, own->findings.count) {
        if ((finding->is_error ? all->errors : all->count - all->errors) >= MOST_FINDINGS)
            continue;
        *APPEND(all->items, all->count) =
            (struct finding){finding->is_error,
                             finding->is_missing,
                             xstrdup(finding->field),
                             xstrdup(finding->message),
                             manifest_list_line(&file->list, index, finding->field),
                             (int)index + 1};
        all->errors += finding->is_error;
    }
}

/* Every other change has waited for as long as the permit was held, so that time is the tenant's too. */
static void release_permit(struct file *file)
{
    if (file->permit.held)
        payer_charge(payer_current(), clock_steady_nanos() - file->permitted_at);
    permit_release(&file->permit);
}

static void finish(void *context)
{
    struct file *file = context;

    for (size_t i = 0; file->documents && i < file->list.count; i++)
        take_findings(file, i);
    file->done(file->context, &file->problem, &(struct job_result){0});
    release_permit(file);
    for (size_t i = 0; file->documents && i < file->list.count; i++) {
        intake_clear(&file->documents[i].applicant.intake);
        json_decref(file->documents[i].companion);
        json_decref(file->documents[i].applicant.outside);
        free(file->documents[i].text);
    }
    manifest_list_clear(&file->list);
    problem_clear(&file->problem);
    free(file->documents);
    free(file->in_order);
    json_decref(file->brought);
    json_decref(file->definitions);
    json_decref(file->usages);
    intake_account_close(file->account);
    free(file);
}

static bool has_problem(struct file *file)
{
    for (size_t i = 0; i < file->list.count; i++)
        if (problem_of(&file->documents[i])->kind)
            return true;
    return false;
}

static void add_job(struct document *document, bool dry_run, store_done *done)
{
    struct file *file = document->file;
    const char *key = file->submission.idempotency_key;

    applicant_add(&document->applicant, &file->permit,
                  key && *key ? FORMAT("%s\n%td", key, document - file->documents) : NULL, dry_run, done,
                  document);
}

static void tell_companion(const struct document *document)
{
    json_auto_t *name =
        json_pack("{s:O,s:s,s:O}", "kind", tree_get(document->companion, "kind"), "namespace",
                  companion_shown_namespace(tree_text(document->companion, "kind"),
                                            tree_text(document->companion, "metadata.namespace")),
                  "name", tree_get(document->companion, "metadata.name"));

    document->file->submission.each(document->file->context,
                                    &(struct job_result){.changed = document->is_new, .companion = name});
}

static void on_written(void *context, const struct store_result *result)
{
    struct document *document = context;

    if (!result->failure && document->text)
        applicant_tell_stored(&document->applicant, result->at, document->file->submission.each,
                              document->file->context);
}

static void on_committed(void *context, const struct store_result *result)
{
    struct file *file = context;

    problem_check_store(&file->problem, result->failure);
    finish(file);
}

static void write_all(struct file *file)
{
    store_begin_group(file->jobs->uses.store, on_committed, file);
    /* A job gets in line when it is answered, and by then its companions must be known. */
    ARRAY_EACH(each, file->documents, file->list.count)
        if (each->is_new && each->companion)
            jobs_store_companion(
                file->jobs, &file->permit, each->companion,
                (struct companion_change){file->submission.for_jobs ? CHANGE_REPLACE : CHANGE_EDIT},
                on_written, each);
    for (struct applicant **job = file->in_order; *job; job++)
        if (((struct document *)*job)->is_new)
            add_job((struct document *)*job, false, on_written);
    store_end_group(file->jobs->uses.store);
}

static void forecast_all(struct file *file)
{
    json_auto_t *companions = json_array();
    autofree struct applicant **jobs = NULL;
    size_t count = 0;

    ARRAY_EACH(each, file->documents, file->list.count) {
        json_array_append(companions, each->companion);
        if (each->text)
            *APPEND(jobs, count) = &each->applicant;
    }
    release_permit(file);
    forecast_begin(file->jobs, &(struct forecast_order){jobs, count, companions, file->submission.each,
                                                        file->context, finish, file});
}

static void end_check(struct file *file)
{
    size_t jobs = 0, new_jobs = 0;

    if (--file->pending)
        return;
    if (has_problem(file)) {
        finish(file);
        return;
    }
    ARRAY_EACH(each, file->documents, file->list.count) {
        jobs += each->text != NULL;
        new_jobs += each->text && each->is_new;
    }
    ARRAY_EACH(each, file->documents, file->list.count) {
        /* A repeated request must not undo what has been changed since the first. */
        each->is_new &= new_jobs || !jobs;
        if (each->companion)
            tell_companion(each);
    }
    (file->submission.dry_run ? forecast_all : write_all)(file);
}

static void on_job_checked(void *context, const struct store_result *result)
{
    struct document *document = context;

    document->is_new = applicant_check_answer(&document->applicant, result) && result->answer == STORE_DONE;
    if (result->answer == STORE_REPEATED)
        document->file->submission.each(document->file->context, &(struct job_result){result->job});
    end_check(document->file);
}

/* This is asked again under the permit, since a Secret may have got an owner meanwhile. */
static bool may_change(struct document *document)
{
    const json_t *companion = document->companion;

    return caller_may_change_companions(document->file->jobs, document->file->permit.actor.caller,
                                        (struct companion_key){companion_kind_of(companion),
                                                               tree_text(companion, "metadata.namespace"),
                                                               tree_text(companion, "metadata.name")},
                                        problem_of(document));
}

/* A Service or an account has one name in a cluster, so an earlier job cannot keep an edition of it. */
static void check_unused(const struct document *document, const struct companion_row *old, json_t *stored,
                         struct problem *problem)
{
    json_auto_t *before = json_copy(stored);
    json_auto_t *after = json_copy(document->companion);

    json_object_del(before, "metadata");
    json_object_del(after, "metadata");
    if (!json_equal(before, after))
        problem_set(problem, PROBLEM_CONFLICT, "metadata.name",
                    "the unfinished job %s uses another %s of this name; rename yours, or send it with no "
                    "job to change it for both",
                    old->used_by, old->kind);
}

static void check_companion(struct document *document, const struct companion_row *old)
{
    const struct file *file = document->file;
    struct problem *problem = problem_of(document);
    json_auto_t *stored = old ? companions_open(file->jobs->uses.companions, old) : NULL;

    document->is_new = admission_check_companion(file->jobs, document->companion, old, stored,
                                                 old ? "muster" : NULL, file->usages, &problem->findings);
    if (problem_check(problem, PROBLEM_INVALID) && file->submission.for_jobs && old && old->used_by)
        check_unused(document, old, stored, problem);
    if (document->is_new && !file->submission.for_jobs)
        warn_of_editions(old, &problem->findings);
}

static void on_companion_read(void *context, const struct store_result *result)
{
    struct document *document = context;

    if (problem_check_store(problem_of(document), result->failure) && may_change(document))
        check_companion(document, result->companions);
    end_check(document->file);
}

static void check_name(struct document *document, json_t *names)
{
    const struct job *job = document->applicant.intake.job;
    const json_t *object = job ? job->object : document->companion;
    const char *key = FORMAT("%s/%s/%s", tree_text(object, "kind"), tree_text(object, "metadata.namespace"),
                             tree_text(object, "metadata.name"));

    if (json_object_get(names, key))
        problem_set(problem_of(document), PROBLEM_INVALID, "metadata.name",
                    "an earlier document has this name too; give each its own");
    json_object_set_new(names, key, json_true());
}

static void order_jobs(struct file *file)
{
    autofree struct applicant **jobs = NULL;
    size_t count = 0;

    ARRAY_EACH(each, file->documents, file->list.count)
        if (each->applicant.intake.job)
            *APPEND(jobs, count) = &each->applicant;
    file->in_order = applicants_order(jobs, count);
}

static void check_all(void *context)
{
    struct file *file = context;
    json_auto_t *names = json_object();

    file->permitted_at = clock_steady_nanos();
    file->usages = json_object();
    order_jobs(file);
    file->pending = 1;
    ARRAY_EACH(each, file->documents, file->list.count) {
        const json_t *companion = each->companion;

        if (problem_of(each)->kind ||
            (each->text && !applicant_admit(&each->applicant, file->permit.actor.caller)))
            continue;
        check_name(each, names);
        file->pending++;
        if (each->text)
            add_job(each, true, on_job_checked);
        else
            store_list_companions(file->jobs->uses.store,
                                  &(struct object_filter){tree_text(companion, "kind"),
                                                          tree_text(companion, "metadata.namespace"),
                                                          tree_text(companion, "metadata.name"), .limit = 1},
                                  on_companion_read, each);
    }
    end_check(file);
}

static void read_next_job(struct file *file);

static void on_job_read(struct intake *intake)
{
    struct file *file = ((struct document *)intake)->file;

    if (!intake->problem.kind)
        admission_check_namespace(file->jobs, file->permit.actor.caller, intake->namespace, &intake->problem);
    if (!intake->allowance.exceeded) {
        read_next_job(file);
        return;
    }
    file->problem.kind = PROBLEM_TOO_LARGE;
    finish(file);
}

static void read_companion(struct file *file, struct document *document, const json_t *tree)
{
    const struct caller *caller = file->permit.actor.caller;
    struct problem *problem = problem_of(document);

    document->companion =
        companion_read(tree, file->submission.namespace, caller_home(caller), &problem->findings);
    if (!problem_check(problem, PROBLEM_INVALID) || !may_change(document))
        return;
    definitions_add(file->definitions, document->companion);
    /* A namespace's name has no dot, so it can stand as a path. */
    json_object_set_new(tree_object(file->brought, tree_text(document->companion, "metadata.namespace")),
                        FORMAT("%s/%s", tree_text(tree, "kind"), tree_text(tree, "metadata.name")),
                        companion_facts(document->companion));
}

/* Returns whether the job is being read. */
static bool read_job(struct file *file, struct document *document, const json_t *tree)
{
    if (!manifest_list_identify(&file->list, (size_t)(document - file->documents),
                                &problem_of(document)->findings)) {
        problem_check(problem_of(document), PROBLEM_INVALID);
        return false;
    }
    document->text = tree_dump(tree);
    document->applicant.intake = (struct intake){.jobs = file->jobs,
                                                 .account = file->account,
                                                 .text = document->text,
                                                 .length = strlen(document->text),
                                                 .asked = file->submission.namespace,
                                                 .home = caller_home(file->permit.actor.caller),
                                                 .priority_classes = file->jobs->priority_classes,
                                                 .definitions = json_incref(file->definitions),
                                                 .teams = json_incref(file->jobs->teams),
                                                 .submitter = file->permit.actor.caller->name,
                                                 .brought = file->brought,
                                                 .done = on_job_read};
    intake_submit(&document->applicant.intake);
    return true;
}

/* Jobs are read one after the other, so that each has what those before it have left of the allowance. */
static void read_next_job(struct file *file)
{
    while (file->next_to_read < file->list.count) {
        size_t at = file->next_to_read++;
        const json_t *tree = file->list.items[at].document;

        if (!companion_kind_of(tree) && read_job(file, &file->documents[at], tree))
            return;
    }
    permit_ask_for_settings(&file->permit, file->jobs->uses.permits);
}

/* A job may name a definition that stands anywhere in its file. */
static void read_documents(void *context)
{
    struct file *file = context;
    json_auto_t *stored = companions_definitions(file->jobs->uses.companions);

    file->definitions = definitions_copy(stored);
    file->brought = json_object();
    file->documents = xcalloc(file->list.count, sizeof *file->documents);
    for (size_t i = 0; i < file->list.count; i++) {
        file->documents[i] = (struct document){{.submission = &file->submission}, file};
        if (companion_kind_of(file->list.items[i].document))
            read_companion(file, &file->documents[i], file->list.items[i].document);
    }
    read_next_job(file);
}

void file_submit(struct jobs *jobs, struct actor actor, const struct job_submission *submission,
                 struct intake *intake, job_done *done, void *context)
{
    struct file *file = xcalloc(1, sizeof *file);
    size_t job_count = 0;

    *file = (struct file){.jobs = jobs,
                          .submission = *submission,
                          .list = intake->list,
                          .account = intake->account,
                          .permit = {actor, check_all, finish, &file->problem, file},
                          .done = done,
                          .context = context};
    manifest_list_warn(&file->list, &file->problem.findings);
    intake->list = (struct manifest_list){0};
    intake->account = NULL;
    for (size_t i = 0; i < file->list.count; i++)
        job_count += kinds_find(tree_text(file->list.items[i].document, "apiVersion"),
                                tree_text(file->list.items[i].document, "kind")) != NULL;
    file->submission.for_jobs |= job_count > 0;
    if (file->list.count > MOST_DOCUMENTS)
        problem_set(&file->problem, PROBLEM_TOO_LARGE, NULL,
                    "the file has %zu documents, and the most is %d; split it", file->list.count,
                    MOST_DOCUMENTS);
    else if (submission->one_job && job_count != 1)
        problem_set(
            &file->problem, PROBLEM_INVALID, NULL,
            "the body holds %zu jobs among its documents; send one a request, or send the file to /v1/files",
            job_count);
    if (file->problem.kind) {
        finish(file);
        return;
    }
    jobs_ask_turn(jobs, TURN_TO_CHANGE, &file->account->turn, read_documents, file);
}
