/* Cancel, suspend, resume, delete, scale and edit. Each is decided at its caller's turn, on the job as last
 * committed, and acknowledged once its own change is. The cluster follows after that. */
#include "gateway/dispatch/dispatch.h"
#include "gateway/jobs/service.h"

static const struct {
    enum job_event event;
    const char *action; /* The audit log has this name for the verb. */
} verbs[] = {
    [JOB_RESUME] = {EVENT_RESUME, "job.resume"}, [JOB_SUSPEND] = {EVENT_SUSPEND, "job.suspend"},
    [JOB_CANCEL] = {EVENT_CANCEL, "job.cancel"}, [JOB_DELETE] = {EVENT_DELETE, "job.delete"},
    [JOB_SCALE] = {EVENT_RESIZE, "job.scale"},   [JOB_EDIT] = {EVENT_EDIT, "job.edit"},
    [JOB_MOVE] = {EVENT_MOVE, "job.move"},
};

struct commanding {
    struct jobs *jobs;
    struct job_key asked;
    struct job_key key; /* The key has an id or a name, but not both. */
    struct job_command command;
    job_planner *plan;
    size_t sent_size;
    struct permit permit;
    struct charge turn; /* A large job is changed at its tenant's turn. */
    struct problem problem;
    job_done *done;
    void *context;
    struct arena arena;
    /* These are the job's id, and the cluster that may still have what is left of the job. */
    const char *id, *finished_on;
    const char *namespace, *name;
    /* These last from the read of the job until its command is carried out. */
    const struct job_row *row;
    struct arena row_memory;
    struct explanation why;
    struct draft draft;
    size_t size; /* This adds up the sizes of the job and of what was sent. */
    bool ignored;
};

static void finish(struct commanding *commanding, const struct job_row *job, bool changed)
{
    commanding->done(commanding->context, &commanding->problem, &(struct job_result){job, changed});
    permit_release(&commanding->permit);
    charge_end(&commanding->turn);
    problem_clear(&commanding->problem);
    arena_clear(&commanding->arena);
    free(commanding);
}

static void refuse(void *commanding)
{
    finish(commanding, NULL, false);
}

static void read_job(void *context);

static void on_opened(void *commanding, const struct store_result *result)
{
    finish(commanding, result->job, !result->failure);
}

static void on_stored(void *context, const struct store_result *result)
{
    struct commanding *commanding = context;

    /* A finished job can be purged with no permit. */
    if (result->answer == STORE_STALE) {
        read_job(commanding);
        return;
    }
    bool stored = problem_check_store(&commanding->problem, result->failure);
    if (stored && !result->job)
        members_discard_job(commanding->jobs->uses.members, commanding->finished_on, commanding->namespace,
                            commanding->name, commanding->id);
    jobs_open_now(commanding->jobs, result, on_opened, commanding);
}

static void store(struct commanding *commanding, const struct job_row *row, const struct change *change)
{
    struct reason reason = change->reason;
    text_auto detail = {0};

    text_printf(&detail, "%s/%s", row->namespace, row->name);
    if (change->event == EVENT_RESIZE || change->event == EVENT_MOVE) {
        reason.cause = change->event == EVENT_MOVE ? CAUSE_MOVED : CAUSE_RESIZED;
        autofree char *words = reason_describe(&reason, commanding->permit.actor.caller);
        text_printf(&detail, ": %s", words);
    }
    commanding->id = arena_text(&commanding->arena, row->id);
    commanding->finished_on = row->finished_at ? arena_text(&commanding->arena, row->cluster) : NULL;
    struct audit_record audit =
        permit_audit(&commanding->permit, verbs[commanding->command.verb].action, row->id, detail.data);
    lifecycle_change(commanding->jobs->uses.lifecycle, row, change, &audit,
                     commanding->plan ? JOB_WITH_MANIFEST : JOB_ALONE, on_stored, commanding);
}

static bool fill_draft(struct commanding *commanding)
{
    const struct job_command *command = &commanding->command;
    struct draft *draft = &commanding->draft;

    if (command->verb == JOB_SCALE)
        return draft_scale(draft, commanding->row, command->role, command->replicas, &commanding->problem);
    if (command->verb == JOB_MOVE)
        return draft_move(draft, commanding->row, command, &commanding->problem);
    return command->verb != JOB_EDIT ||
           draft_edit(draft, commanding->row, command->manifest, &commanding->problem);
}

/* Deciding touches nothing of the gateway's, and ends with a problem, a command that is ignored, or a draft.
 */
static void decide(void *context)
{
    struct commanding *commanding = context;
    struct job_command *command = &commanding->command;
    struct problem *problem = &commanding->problem;
    const struct job_row *row = commanding->row;

    if ((commanding->plan &&
         !commanding->plan(commanding->context, row, &commanding->why, command, problem)) ||
        !precondition_check(command->expected, row->id, row->version, problem))
        return;
    commanding->draft.change.event = verbs[command->verb].event;
    enum verdict verdict = command->verb == JOB_KEEP
                               ? VERDICT_IGNORED
                               : position_after(lifecycle_position(row), verbs[command->verb].event).verdict;
    commanding->ignored = verdict == VERDICT_IGNORED;
    if (verdict == VERDICT_REFUSED && row->finished_at)
        problem_set(problem, PROBLEM_CONFLICT, NULL, "job %s has already ended as %s", row->name,
                    job_state_names[row->state]);
    else if (verdict == VERDICT_REFUSED && row->goal < GOAL_CANCEL)
        problem_set(problem, PROBLEM_CONFLICT, NULL, "job %s is placed; suspend it first", row->name);
    else if (verdict == VERDICT_REFUSED)
        problem_set(problem, PROBLEM_CONFLICT, NULL, "job %s is being cancelled", row->name);
    else if (!commanding->ignored)
        fill_draft(commanding);
}

static bool admit(struct commanding *commanding, const struct draft *draft)
{
    struct findings *findings = &commanding->problem.findings;
    const struct caller *caller = commanding->permit.actor.caller;

    if (commanding->problem.kind || !draft->applicant)
        return !commanding->problem.kind;
    findings->aliases = draft->aliases;
    admission_check(commanding->jobs, draft->applicant, commanding->row->submitter, findings);
    /* Whoever can change a job's command can read its Secrets. */
    if (commanding->command.verb == JOB_EDIT && caller->access < ACCESS_ADMIN)
        admission_check_secrets(commanding->jobs, draft->applicant, caller->name,
                                "only they or an admin may edit the job", findings);
    findings->aliases = NULL;
    return problem_check(&commanding->problem, PROBLEM_INVALID);
}

static void inherit_shape(struct draft *draft, const struct jobs *jobs, const struct job_row *row)
{
    struct intent *intent = lifecycle_find(jobs->uses.lifecycle, row->id);
    autofree char *shape = draft->change.amends.shape && intent
                               ? workload_inherit(intent_workload(intent), draft->change.amends.shape)
                               : NULL;

    if (shape)
        draft->change.amends.shape = arena_text(&draft->arena, shape);
}

/* An edit that makes a job much larger counts as a new job would. */
static bool may_grow(struct commanding *commanding, const struct job_row *row, const char *shape)
{
    struct intent *intent = shape ? lifecycle_find(commanding->jobs->uses.lifecycle, row->id) : NULL;

    return !intent || !workload_would_double(intent_workload(intent), shape) ||
           admission_check_shapes(commanding->jobs, commanding->permit.actor.caller, row->namespace,
                                  &commanding->problem);
}

static void carry_out(void *context)
{
    struct commanding *commanding = context;
    struct lifecycle *lifecycle = commanding->jobs->uses.lifecycle;
    struct draft draft = commanding->draft;
    arena_auto row_memory = arena_take(&commanding->row_memory);
    struct job_row row = *commanding->row;
    bool is_heavy = jobs_is_heavy(commanding->size);

    explanation_clear(&commanding->why);
    if (!admit(commanding, &draft) || !may_grow(commanding, &row, draft.change.amends.shape)) {
        refuse(commanding);
    } else if (commanding->ignored || commanding->command.dry_run) {
        row.warnings = draft.change.amends.edit ? (json_t *)draft.change.amends.edit->warnings : row.warnings;
        finish(commanding, &row, !commanding->ignored);
    } else {
        inherit_shape(&draft, commanding->jobs, &row);
        store(commanding, &row, &draft.change);
    }
    if (is_heavy)
        lifecycle_keep_still(lifecycle, row.id, false);
    job_destroy(draft.applicant);
    arena_clear(&draft.arena);
}

static void ask_for_permit(void *context)
{
    struct commanding *commanding = context;

    permit_ask_for_job(&commanding->permit, commanding->jobs->uses.permits, commanding->namespace,
                       commanding->name);
}

static void on_read(void *context, const struct store_result *result)
{
    struct commanding *commanding = context;
    struct jobs *jobs = commanding->jobs;
    struct draft *draft = &commanding->draft;

    if (!jobs_check_found(commanding->permit.actor.caller, &commanding->asked, result,
                          &commanding->problem)) {
        refuse(commanding);
        return;
    }
    const struct job_row *row = commanding->row = result->job;
    commanding->size = job_row_size(row) + commanding->sent_size;
    if (jobs_is_heavy(commanding->size) && !commanding->turn.is_held) {
        permit_release(&commanding->permit);
        jobs_ask_turn(jobs, TURN_TO_CHANGE, &commanding->turn, ask_for_permit, commanding);
        return;
    }
    commanding->why =
        commanding->plan ? jobs_explain(jobs, commanding->permit.actor.caller, row) : (struct explanation){0};
    *draft = (struct draft){.is_granted_pods =
                                dispatch_grants_pods(lifecycle_find(jobs->uses.lifecycle, row->id))};
    draft->definitions = arena_keep(&draft->arena, companions_definitions(jobs->uses.companions));
    draft->teams = arena_keep(&draft->arena, json_incref(jobs->teams));
    draft->priority_classes = arena_keep(&draft->arena, json_incref((json_t *)jobs->priority_classes));
    if (jobs_is_heavy(commanding->size)) {
        commanding->row_memory = arena_take(result->memory);
        lifecycle_keep_still(jobs->uses.lifecycle, row->id, true);
    }
    jobs_work(jobs, commanding->size, decide, carry_out, commanding);
}

static void read_job(void *context)
{
    struct commanding *commanding = context;
    enum job_detail detail =
        commanding->plan || commanding->command.verb >= JOB_SCALE ? JOB_WITH_MANIFEST : JOB_ALONE;

    lifecycle_read(commanding->jobs->uses.lifecycle, &commanding->key, detail, on_read, commanding);
}

static void ask_for_turn(struct commanding *commanding, const char *namespace, const char *name)
{
    commanding->namespace = arena_text(&commanding->arena, namespace);
    commanding->name = arena_text(&commanding->arena, name);
    if (caller_may_change(commanding->permit.actor.caller, namespace, &commanding->problem))
        ask_for_permit(commanding);
    else
        refuse(commanding);
}

static void on_resolved(void *context, const struct store_result *result)
{
    struct commanding *commanding = context;

    if (!jobs_check_found(commanding->permit.actor.caller, &commanding->asked, result,
                          &commanding->problem)) {
        refuse(commanding);
        return;
    }
    if (text_equal(result->job->id, commanding->key.id))
        commanding->key.name = NULL;
    else
        commanding->key.id = NULL;
    ask_for_turn(commanding, result->job->namespace, result->job->name);
}

/* A permit is for a name, so an id is first looked up. */
static void start(struct commanding wanted, struct actor actor)
{
    struct commanding *commanding = xcalloc(1, sizeof *commanding);

    *commanding = wanted;
    commanding->key = wanted.asked;
    commanding->permit = (struct permit){actor, read_job, refuse, &commanding->problem, commanding};
    if (wanted.asked.id)
        store_find_job(wanted.jobs->uses.store, &wanted.asked, JOB_ALONE, on_resolved, commanding);
    else
        ask_for_turn(commanding, wanted.asked.namespace, wanted.asked.name);
}

void jobs_command(struct jobs *jobs, struct actor actor, const struct job_key *key,
                  const struct job_command *command, job_done *done, void *context)
{
    start((struct commanding){jobs, *key, .command = *command, .done = done, .context = context}, actor);
}

void jobs_plan_command(struct jobs *jobs, struct actor actor, const struct job_key *key, job_planner *plan,
                       size_t sent_size, job_done *done, void *context)
{
    start((struct commanding){jobs, *key, .plan = plan, .sent_size = sent_size, .done = done,
                              .context = context},
          actor);
}
