#include "gateway/jobs/intake.h"

#include "api/job/after.h"
#include "api/kinds/kinds.h"
#include "api/kube/names.h"
#include "api/manifest/manifest.h"
#include "api/objects/claim_editions.h"
#include "api/schema/types.h"
#include "base/crypto/crypto.h"
#include "gateway/jobs/service.h"

#include <sched.h>

/* More threads would outrun the loop and the store. */
enum { MOST_THREADS = 3, MOST_AT_ONCE = 8, SUFFIX_LENGTH = 5 };
/* The server has charged each request this much, and this many times its body. */
enum { SMALL_ALLOWANCE = 256 << 10, SMALL_TIMES_TEXT = 32 };

static bool parse(struct intake *intake)
{
    struct manifest_list *list = &intake->list;
    struct error error;

    if (!manifest_list_parse(list, intake->text, intake->length, &error))
        return problem_set(&intake->problem, PROBLEM_MALFORMED, NULL, "%s", error.text);
    if (!list->count || (list->count == 1 && !json_is_object(list->items[0].document)))
        return problem_set(&intake->problem, PROBLEM_MALFORMED, NULL,
                           "the body holds no manifest; send one job as JSON or YAML");
    intake->is_file = list->count > 1 || companion_kind_of(list->items[0].document);
    return !intake->is_file;
}

static void describe_job(struct intake *intake, const json_t *document, const json_t *original)
{
    const struct job *job = intake->job;
    const char *after = job_annotation(job, ANNOTATION_AFTER);
    const json_t *brought = json_object_get(intake->brought, job->namespace);
    struct new_job *facts = &intake->facts;

    claim_editions_note(intake->job,
                        (struct claim_sources){brought, intake->submitter, original, intake->definitions});
    *facts = new_job_describe(job, intake->priority_classes, intake->submitter);
    facts->row.reason.cause = CAUSE_SUBMITTED;
    if (job->suspend) {
        facts->row.state = STATE_SUSPENDED;
        facts->row.goal = GOAL_SUSPEND;
        facts->row.reason.cause = CAUSE_SUBMITTED_SUSPENDED;
    }
    facts->resource = kinds_resource_name(manifest_identify(document, &intake->problem.findings));
    facts->code = job_annotation(job, ANNOTATION_CODE);
    facts->holds = companions_held_by(job, brought);
    facts->after = after ? after_parse(after) : NULL;
    facts->row.warnings = findings_to_json(&intake->problem.findings, false);
}

static void read_job(struct intake *intake)
{
    const json_t *document = intake->list.items[0].document;
    const char *written = text_or(tree_text(document, "metadata.namespace"), "");
    json_auto_t *original = tree_parse(intake->original);
    char suffix[SUFFIX_LENGTH + 1];

    crypto_random_text(suffix, SUFFIX_LENGTH);
    intake->namespace = *written ? written : text_or(intake->asked, intake->home);
    intake->aliases = json_object();
    intake->job =
        manifest_list_read(&intake->list, 0,
                           &(struct manifest_options){.namespace = text_or(intake->asked, intake->namespace),
                                                      .suffix = suffix,
                                                      .definitions = intake->definitions,
                                                      .original = original,
                                                      .teams = intake->teams,
                                                      .aliases = intake->aliases,
                                                      .allowance = &intake->allowance},
                           &intake->problem.findings);
    manifest_list_warn(&intake->list, &intake->problem.findings);
    if (intake->job)
        describe_job(intake, document, original);
}

static void read_text(void *intake)
{
    if (parse(intake))
        read_job(intake);
}

static int64_t allowance_of(const struct intake *intake)
{
    return min64(intake->account->allowance,
                 intake->is_heavy ? INT64_MAX : SMALL_ALLOWANCE + SMALL_TIMES_TEXT * (int64_t)intake->length);
}

static void tell(void *context)
{
    struct intake *intake = context;

    if (intake->allowance.exceeded && !intake->is_heavy) {
        manifest_list_clear(&intake->list);
        problem_clear(&intake->problem);
        json_decrefp(&intake->aliases);
        intake->is_heavy = true;
        intake_submit(intake);
        return;
    }
    intake->account->allowance -= allowance_of(intake) - intake->allowance.left;
    if (intake->allowance.exceeded)
        intake->problem.kind = PROBLEM_TOO_LARGE;
    intake->done(intake);
}

static void work(void *context, struct task *first)
{
    for (struct task *task = first; task; task = task->next) {
        int64_t began_at = clock_steady_nanos();

        read_text(task);
        task->nanos = clock_steady_nanos() - began_at;
    }
}

static void answer(void *context, struct task *task)
{
    tell(task);
}

static void read_heavy(void *context)
{
    struct intake *intake = context;

    jobs_work(intake->jobs, SIZE_MAX, read_text, tell, intake);
}

void intake_submit(struct intake *intake)
{
    struct jobs *jobs = intake->jobs;

    intake->is_heavy |= jobs_is_heavy(jobs_size_text(intake->text, intake->length)) || !jobs->intake;
    intake->allowance = (struct allowance){allowance_of(intake)};
    if (intake->is_heavy)
        jobs_ask_turn(jobs, TURN_TO_CHANGE, &intake->account->turn, read_heavy, intake);
    else
        thread_pool_submit(jobs->intake, &intake->task);
}

struct intake_account *intake_account_open(void)
{
    struct intake_account *account = xcalloc(1, sizeof *account);

    account->allowance = LARGEST_ALLOWANCE;
    return account;
}

void intake_account_close(struct intake_account *account)
{
    if (account)
        charge_end(&account->turn);
    free(account);
}

struct thread_pool *intake_start(struct event_base *loop)
{
    cpu_set_t cpus = {0};

    /* The schemas are read on first use, which must not fall to two threads at once. */
    schema_type("");
    sched_getaffinity(0, sizeof cpus, &cpus);
    return thread_pool_start(
        loop, &(struct thread_pool_options){max_int(min_int(CPU_COUNT(&cpus) - 1, MOST_THREADS), 1),
                                            MOST_AT_ONCE, work, answer});
}

void intake_release_shared(struct intake *intake)
{
    json_decrefp(&intake->definitions);
    json_decrefp(&intake->teams);
}

void intake_clear(struct intake *intake)
{
    manifest_list_clear(&intake->list);
    problem_clear(&intake->problem);
    job_destroy(intake->job);
    json_decref(intake->aliases);
    intake_release_shared(intake);
    new_job_clear(&intake->facts);
    json_decref(intake->endings);
    free(intake->original);
}
