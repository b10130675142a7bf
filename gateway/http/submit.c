/* POST /v1/jobs. A job is acknowledged only once it is on disk, and a refused one leaves nothing behind. */
#include "api/kinds/kinds.h"
#include "base/crypto.h"
#include "gateway/http/routes.h"
#include "gateway/intake.h"
#include "gateway/schedule/mix.h"

/* Writes in waiting hold their manifests in memory. */
enum { LONGEST_BACKLOG = 4096, LONGEST_KEY = 255 };

struct reading {
    struct intake intake;
    struct request *request;
    bool dry_run;
};

struct submission {
    struct request *request;
    struct ticket ticket; /* in no line, but it keeps the queue from being deleted */
    enum goal goal;
    json_t *row; /* as the store will have it, which spares reading it back */
};

static void reply_dry_run(struct submission *submission)
{
    struct scheduler *scheduler = submission->request->gateway->scheduler;
    json_t *job = jobs_view(submission->request, submission->row);
    struct shape *shape = submission->ticket.shape;
    struct fit fit = {0};
    int64_t now = clock_now();

    const struct candidate *chosen = scheduler_choose(scheduler, &(struct wish){shape, now}, &fit);
    const struct refusal *summary = chosen ? NULL : scheduler_summary(scheduler, &submission->ticket, now);
    tree_set(job, "reason", json_string(chosen ? "DryRun" : summary->reason));
    tree_set(job, "message",
             chosen ? tree_format("would be placed on %s", chosen->name) : tree_string(summary->message));
    tree_set(job, "cluster", chosen ? json_string(chosen->name) : NULL);
    tree_set(job, "clusters", scheduler_verdicts(scheduler, shape, now, chosen, false));
    fit_clear(&fit);
    reply_json(submission->request, 200, job);
}

static void enqueue(const struct submission *submission, const json_t *row)
{
    struct gateway *gateway = submission->request->gateway;
    struct intent *intent =
        intent_restore(gateway, &(struct stored_job){.seq = tree_int(row, "seq", 0),
                                                     .id = tree_text(row, "id"),
                                                     .state = tree_text(row, "state"),
                                                     .goal = goal_names[submission->goal],
                                                     .shape_memo = &(void *){submission->ticket.shape},
                                                     .created_at = tree_int(row, "created_at", 0)});

    mix_observe(gateway->scheduler->mix, intent->ticket.shape);
    intent_act(gateway, intent);
    gateway_announce(gateway);
}

static void answer(struct submission *submission, const json_t *result)
{
    struct request *request = submission->request;
    const json_t *row = tree_get(result, "job") ? tree_get(result, "job") : submission->row;

    tree_copy(submission->row, "seq", result, "seq");
    tree_copy(submission->row, "created_at", result, "created_at");

    if (tree_is(result, "outcome", "nameTaken")) {
        reply_problem(request, 409, "metadata.name",
                      "\"%s\" is taken in namespace %s by the unfinished job %s; cancel that job, or use "
                      "another name or generateName",
                      tree_text(row, "name"), tree_text(row, "namespace"), tree_text(row, "id"));
    } else if (tree_is(result, "outcome", "keyReused")) {
        reply_problem(request, 422, "Idempotency-Key",
                      "was used for a different request, which made job %s; use a new key",
                      tree_text(row, "id"));
    } else if (!tree_get(row, "seq")) {
        reply_dry_run(submission);
    } else {
        /* The reply comes before the job is in line, so that it costs no fit. */
        json_t *job = jobs_view(request, row);

        if (tree_is(result, "outcome", "created"))
            enqueue(submission, row);
        request_add_header(request, "Location", FORMAT("/v1/jobs/%s", tree_text(row, "id")));
        reply_json(request, 201, job);
    }
}

static void on_added(void *context, json_t *result, const char *failure)
{
    struct submission *submission = context;
    struct scheduler *scheduler = submission->request->gateway->scheduler;

    if (!reply_store_failure(submission->request, failure))
        answer(submission, result);
    json_decref(submission->row);
    ticket_set_shape(scheduler, &submission->ticket, NULL);
    free(submission);
}

static void store_job(struct request *request, const struct intake *intake, bool dry_run)
{
    const struct job *job = intake->job;
    const char *key = dry_run ? NULL : request_header(request, "Idempotency-Key");
    struct submission *submission = xcalloc(1, sizeof *submission);
    struct digest scoped_key = {0}, fingerprint = {0};
    char id[JOB_ID_LENGTH + 1];

    *submission = (struct submission){request, .goal = job->suspend ? GOAL_SUSPEND : GOAL_RUN};
    ticket_set_shape(request->gateway->scheduler, &submission->ticket, intake->shape);
    if (key && *key) {
        /* A later token of the same name may have other namespaces. */
        autofree char *namespaces = tree_dump(caller_namespaces(request->caller));
        autofree char *scope =
            xasprintf("%s\n%s\n%s", tree_text(request->caller, "name"), text_or(namespaces, ""), key);

        scoped_key = crypto_sha256_text(scope);
        fingerprint = crypto_sha256_text(
            FORMAT("%s %s", job->namespace, crypto_sha256(request->body, request->length).hex));
    }
    intent_make_id(id);
    struct new_job row = {
        .id = id,
        .namespace = job->namespace,
        .name = job->name,
        .kind = job->origin->name,
        .queue = job_queue(job),
        .state = job_state_names[job->suspend ? STATE_SUSPENDED : STATE_QUEUED],
        .goal = goal_names[submission->goal],
        .reason = job->suspend ? "Suspended" : "Submitted",
        .message = job->suspend ? "submitted suspended; resume it to run it" : "accepted",
        .manifest = request->body,
        .manifest_length = request->length,
        .normal = intake->normal,
        .shape = intake->shape,
        .sizes = intake->sizes,
        .warnings = intake->warnings,
        .key = *scoped_key.hex ? scoped_key.hex : NULL,
        .fingerprint = *scoped_key.hex ? fingerprint.hex : NULL,
        .resource = intake->resource,
        .keeps_name = request->layer != NULL,
        .dry_run = dry_run,
    };
    submission->row = json_pack(
        "{s:i,s:s,s:s,s:s,s:s,s:s,s:s,s:s,s:s,s:i,s:O,s:O,s:O*}", "priority", intake->priority, "id",
        dry_run ? "" : id, "name", row.name, "namespace", row.namespace, "kind", row.kind, "queue", row.queue,
        "state", row.state, "reason", row.reason, "message", row.message, "attempt", 0, "sizes",
        intake->sizes, "warnings", intake->warnings, "devices", submission->ticket.shape->devices);
    if (!dry_run)
        request_audit(request, "job.submit", id, FORMAT("%s/%s", job->namespace, job->name));
    store_add_job(request->gateway->store, &row, on_added, submission);
}

static void admit(struct request *request, struct intake *intake, bool dry_run)
{
    intake->findings.aliases = intake->aliases;
    if (intake->job)
        admission_check(request, intake->job, &intake->findings);
    if (!intake->job || intake->findings.errors) {
        manifest_list_locate(&intake->list, 0, &intake->findings);
        reply_findings(request, 422, &intake->findings);
    } else if (strlen(intake->normal) > LARGEST_BODY) {
        reply_problem(request, 413, "", "with its aliases expanded, the job is larger than %d KiB",
                      LARGEST_BODY >> 10);
    } else {
        store_job(request, intake, dry_run);
    }
}

static void on_read(struct intake *intake)
{
    autofree struct reading *reading = (struct reading *)intake;

    if (intake->refusal)
        reply_problem(reading->request, intake->refusal, "", "%s", intake->error.text);
    else if (admission_allows_namespace(reading->request, intake->namespace))
        admit(reading->request, intake, reading->dry_run);
    intake_clear(intake);
}

void route_submit(struct request *request)
{
    struct gateway *gateway = request->gateway;
    bool dry_run;

    if (!request_flag(request, "dryRun", &dry_run))
        return;
    /* A write through another API can get this far while the gateway stops. */
    if (!gateway->intake) {
        reply_problem(request, 503, NULL, "the gateway is stopping; try again");
        return;
    }
    if (crew_backlog(gateway->intake) + store_backlog(gateway->store) >= LONGEST_BACKLOG) {
        reply_problem(request, 429, NULL, "too many submissions are waiting for the disk; try again");
        return;
    }
    if (strlen(text_or(request_header(request, "Idempotency-Key"), "")) > LONGEST_KEY) {
        reply_problem(request, 400, "Idempotency-Key", "must be at most %d characters", LONGEST_KEY);
        return;
    }
    struct reading *reading = xcalloc(1, sizeof *reading);
    *reading = (struct reading){{.text = request->body,
                                 .length = request->length,
                                 .asked = request_query(request, "namespace"),
                                 .home = caller_home(request->caller),
                                 .priority_classes = tree_get(gateway->config, "priorityClasses"),
                                 .done = on_read},
                                request,
                                dry_run};
    crew_submit(gateway->intake, &reading->intake.chore);
}
