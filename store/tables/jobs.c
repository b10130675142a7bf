/* This changes jobs, with their intents, attempts and events. */
#include "base/crypto/crypto.h"
#include "store/engine/worker.h"
#include "store/tables/code.h"
#include "store/tables/job_rows.h"

/* A write must know this much of a job that is stored already. */
struct earlier {
    const char *id, *fingerprint, *resource;
    int64_t finished_at, version;
};

#define EARLIER(member) FIELD(struct earlier, member)
LAYOUT(earlier_layout, struct earlier, EARLIER(id), EARLIER(fingerprint), EARLIER(resource),
       EARLIER(finished_at), EARLIER(version));
LAYOUT(seq_layout, struct store_result, FIELD(struct store_result, seq));
LAYOUT(expired_layout, struct job_row, FIELD(struct job_row, id), FIELD(struct job_row, namespace),
       FIELD(struct job_row, name), FIELD(struct job_row, cluster));

#define DEPENDENCY(member) FIELD(struct dependency_row, member)
LAYOUT(dependency_layout, struct dependency_row, DEPENDENCY(id), DEPENDENCY(other_id), DEPENDENCY(other_name),
       DEPENDENCY(any_end), DEPENDENCY(ending));

/* The hash has 128 bits, so that nobody can make two shapes that a restart takes for one. */
static void hash_shape(struct store_call *call)
{
    const char *shape = call_text(call, "shape");

    if (shape)
        call_set_bytes(call, "shapeHash", crypto_sha256_text(shape).hex, SHAPE_HASH_LENGTH);
}

/* Answers with the earlier job that is in the new one's way, and returns false. */
static bool give_way(struct store_call *call, enum store_answer answer, const char *id)
{
    call->result.answer = answer;
    call->result.job = job_rows_read(call, id, call_number(call, "asObject") ? JOB_WITH_MANIFEST : JOB_ALONE);
    return false;
}

static bool is_first_request(struct store_call *call)
{
    struct earlier earlier = {0};

    if (call_text(call, "key") && call_row(call, "job_by_key", &earlier_layout, &earlier))
        return give_way(call,
                        text_equal(earlier.fingerprint, call_text(call, "fingerprint")) ? STORE_REPEATED
                                                                                        : STORE_KEY_REUSED,
                        earlier.id);
    if (call_number(call, "adopted") && job_rows_read(call, call_text(call, "id"), JOB_ALONE))
        return give_way(call, STORE_ID_KNOWN, call_text(call, "id"));
    return true;
}

/* A finished job stays, but is its resource's object of that name no longer. */
static bool take_name(struct store_call *call)
{
    size_t count;
    const struct earlier *namesakes = call_rows(call, "namesakes", &earlier_layout, &count);
    const char *superseded = NULL;

    for (size_t i = 0; i < count; i++) {
        bool same_resource = text_equal(namesakes[i].resource, call_text(call, "resource"));

        if (!namesakes[i].finished_at || (same_resource && call_number(call, "asObject")))
            return give_way(call, STORE_NAME_TAKEN, namesakes[i].id);
        if (same_resource)
            superseded = namesakes[i].id;
    }
    call_set_text(call, "job", superseded);
    if (superseded && call->writes)
        call_run(call, "add_tombstone");
    return true;
}

static bool has_code(struct store_call *call)
{
    call->result.lacks_code = call_text(call, "archive") && !call_value(call, "archive_is_whole");
    if (call->result.lacks_code && !call_number(call, "codeMayFollow"))
        call->result.answer = STORE_CODE_MISSING;
    return call->result.answer == STORE_DONE;
}

static bool has_editions(struct store_call *call)
{
    size_t lost = 0;

    if (call_text(call, "original") && call_text(call, "holds"))
        call->result.keys = call_values(call, "lost_edition", &lost);
    if (lost)
        call->result.answer = STORE_EDITION_LOST;
    return !lost;
}

static bool find_awaited(struct store_call *call)
{
    struct store_result *result = &call->result;

    if (call_text(call, "awaited"))
        result->dependencies = call_rows(call, "awaited_jobs", &dependency_layout, &result->count);
    for (size_t i = 0; i < result->count; i++)
        if (!result->dependencies[i].other_id) {
            *result = (struct store_result){.answer = STORE_AWAITED_UNKNOWN,
                                            .dependencies = &result->dependencies[i]};
            return false;
        }
    return true;
}

static void add_dependencies(struct store_call *call)
{
    struct store_result *result = &call->result;

    for (size_t i = 0; i < result->count; i++) {
        call_set_text(call, "other", result->dependencies[i].other_id);
        call_set_number(call, "anyEnd", result->dependencies[i].any_end);
        call_run(call, "add_dependency");
    }
    if (result->count)
        result->dependencies = call_rows(call, "dependencies_of_job", &dependency_layout, &result->count);
}

static void add_job(struct store_call *call)
{
    call->result.at = call_number(call, "now");
    if (!is_first_request(call) || !has_code(call) || !has_editions(call) || !find_awaited(call) ||
        !take_name(call) || !call->writes)
        return;
    hash_shape(call);
    call_row(call, "add_job", &seq_layout, &call->result);
    add_dependencies(call);
    call_set_text(call, "job", call_text(call, "id"));
    if (call_text(call, "holds"))
        call_run(call, "hold");
    if (call_text(call, "original"))
        call_run(call, "inherit_holds");
    if (call_number(call, "asObject"))
        call->result.job = job_rows_read(call, call_text(call, "id"), JOB_WITH_MANIFEST);
}

void store_add_job(struct store *store, const struct new_job *job, const struct audit_record *audit,
                   store_done *done, void *context)
{
    struct store_call *call =
        job->dry_run ? call_read(add_job, done, context) : call_write(add_job, audit, done, context);

    call_set_text(call, "id", job->row.id);
    call_set_text(call, "namespace", job->row.namespace);
    call_set_text(call, "name", job->row.name);
    call_set_text(call, "kind", job->row.kind);
    call_set_text(call, "queue", job->row.queue);
    call_set_text(call, "state", job_state_names[job->row.state]);
    call_set_text(call, "goal", goal_names[job->row.goal]);
    job_rows_set_reason(call, &job->row.reason);
    job_rows_set_sizes(call, job->row.sizes);
    call_set_text(call, "shape", job->shape);
    call_set_tree(call, "warnings", job->row.warnings);
    call_set_text(call, "key", job->key);
    call_set_text(call, "fingerprint", job->fingerprint);
    call_set_text(call, "resource", job->resource);
    call_set_bytes(call, "manifest", job->row.manifest, job->manifest_length);
    call_set_text(call, "normal", job->row.normal);
    call_set_number(call, "asObject", job->as_object);
    call_set_number(call, "adopted", job->adopted);
    call_set_text(call, "archive", job->code);
    call_set_tree(call, "holds", job->holds);
    call_set_number(call, "codeMayFollow", job->code_may_follow);
    call_set_text(call, "original", job->original);
    call_set_tree(call, "awaited", job->after);
    call_set_number(call, "runTime", job->run_time);
    call_set_text(call, "submitter", job->row.submitter);
    worker_submit(job->dry_run ? &store->reader : &store->writer, call);
}

static bool is_as_expected(struct store_call *call)
{
    struct earlier earlier = {0};

    if (call_number(call, "version"))
        call_row(call, "job_version", &earlier_layout, &earlier);
    if (earlier.version != call_number(call, "version"))
        call->result.answer = STORE_STALE;
    return call->result.answer == STORE_DONE;
}

/* Most statuses bring nothing new, and then cost one read. */
static void save_incidents(struct store_call *call)
{
    json_auto_t *incidents = tree_parse(call_text(call, "incidents"));
    size_t count;

    call_set_number(call, "incidentCount", (int64_t)json_array_size(incidents));
    const char **saved = call_values(call, "reported_incidents", &count);
    TREE_EACH(incident, incidents) {
        autofree char *text = tree_dump_sorted(incident);

        if (text_index(text, saved, count) >= 0)
            continue;
        call_set_text(call, "incident", text);
        call_set_text(call, "incidentReason", text_or(tree_text(incident, "reason"), ""));
        call_set_text(call, "incidentMessage", text_or(tree_text(incident, "message"), ""));
        call_set_number(call, "incidentAttempt", tree_int(incident, "attempt", 0));
        call_set_number(call, "incidentNumber", tree_int(incident, "number", 0));
        call_run(call, "save_incident");
    }
}

static void update_job(struct store_call *call)
{
    bool ends = call_text(call, "outcome");

    if (!is_as_expected(call))
        return;
    if (call_text(call, "manifest"))
        call_run(call, "edit_job");
    if (call_text(call, "holds"))
        call_run(call, "hold");
    if (call_text(call, "incidents"))
        save_incidents(call);
    hash_shape(call);
    call_run(call, "change_job");
    if (call_number(call, "finishes"))
        call_run(call, "end_dependencies");
    if (call_number(call, "begins"))
        call_run(call, "begin_attempt");
    if (call_text(call, "uid") || call_text(call, "allocation") || ends)
        call_run(call, "update_attempt");
    if (call_text(call, "usage") || ends)
        call_run(call, "end_usage");
    if (call_text(call, "usage"))
        call_run(call, "begin_usage");
    if (call_number(call, "logs") && text_equal(call_text(call, "state"), job_state_names[STATE_RUNNING]))
        call_run(call, "end_own_incidents");
    if (call_number(call, "logs"))
        call_run(call, "add_event");
    call->result.job = job_rows_read(call, call_text(call, "job"), call_number(call, "jobDetail"));
}

static void set_attempt(struct store_call *call, const struct job_update *update)
{
    if (update->amends.begins)
        call_set_number(call, "begins", update->amends.begins);
    call_set_text(call, "cluster", update->leaves_cluster ? "" : update->cluster);
    call_set_tree(call, "verdicts", update->amends.verdicts);
    call_set_text(call, "uid", update->amends.uid);
    call_set_tree(call, "allocation", update->allocation);
    call_set_tree(call, "usage", update->usage);
    call_set_text(call, "outcome", outcome_names[update->outcome]);
    if (update->amends.ended_at)
        call_set_number(call, "endedAt", update->amends.ended_at);
}

void store_update_job(struct store *store, const char *id, const struct job_update *update,
                      const struct audit_record *audit, store_done *done, void *context)
{
    struct store_call *call = call_write(update_job, audit, done, context);

    call_set_text(call, "job", id);
    call_set_number(call, "version", update->version);
    call_set_number(call, "jobDetail", update->detail);
    call_set_text(call, "state", job_state_names[update->state]);
    call_set_text(call, "goal", goal_names[update->goal]);
    call_set_number(call, "finishes", update->state >= STATE_SUCCEEDED);
    call_set_number(call, "lingers", update->lingers);
    if (update->reason)
        job_rows_set_reason(call, update->reason);
    call_set_number(call, "logs", update->logs_event);
    call_set_tree(call, "ownIncident", update->incident);
    call_set_number(call, "runsOn", update->runs_on);
    call_set_tree(call, "status", update->amends.status);
    call_set_tree(call, "incidents", tree_get(update->amends.status, "incidents"));
    job_rows_set_sizes(call, update->amends.sizes);
    call_set_text(call, "shape", update->amends.shape);
    call_set_number(call, "resizes", update->amends.resizes);
    if (update->amends.run_time)
        call_set_number(call, "runTime", *update->amends.run_time);
    if (update->amends.edit) {
        call_set_text(call, "manifest", update->amends.edit->manifest);
        call_set_text(call, "normal", update->amends.edit->normal);
        call_set_text(call, "queue", update->amends.edit->queue);
        call_set_tree(call, "warnings", update->amends.edit->warnings);
        call_set_number(call, "respecifies", update->amends.edit->respecifies);
        call_set_tree(call, "holds", update->amends.edit->holds);
    }
    set_attempt(call, update);
    worker_submit(&store->writer, call);
}

static void remove_job(struct store_call *call)
{
    if (!is_as_expected(call))
        return;
    code_release(call);
    call_run(call, "add_tombstone");
    call_run(call, "remove_job");
}

void store_remove_job(struct store *store, const char *id, int64_t version, const struct audit_record *audit,
                      store_done *done, void *context)
{
    struct store_call *call = call_write(remove_job, audit, done, context);

    call_set_text(call, "job", id);
    call_set_number(call, "version", version);
    job_rows_set_reason(call, &(struct reason){CAUSE_DELETED});
    worker_submit(&store->writer, call);
}

static void purge(struct store_call *call)
{
    call->result.jobs = call_rows(call, "expired_jobs", &expired_layout, &call->result.count);
    call->result.more = (int64_t)call->result.count == call_number(call, "limit");
    for (size_t i = 0; i < call->result.count; i++) {
        call_set_text(call, "job", call->result.jobs[i].id);
        remove_job(call);
    }
    call_run(call, "purge_deletions");
    call_run(call, "purge_records");
}

void store_purge(struct store *store, struct retention before, int limit, store_done *done, void *context)
{
    struct store_call *call = call_write(purge, NULL, done, context);

    call_set_number(call, "jobsBefore", before.jobs);
    call_set_number(call, "recordsBefore", before.records);
    call_set_number(call, "deletionsBefore", before.deletions);
    call_set_number(call, "limit", limit);
    job_rows_set_reason(call, &(struct reason){CAUSE_DELETED});
    worker_submit(&store->writer, call);
}

static void load_dependencies(struct store_call *call)
{
    call->result.dependencies =
        call_rows(call, "unmet_dependencies", &dependency_layout, &call->result.count);
}

bool store_load_dependencies(struct store *store,
                             void (*visit)(void *context, const struct dependency_row *row), void *context,
                             struct error *error)
{
    struct store_call *call = call_read(load_dependencies, NULL, NULL);
    bool loaded = worker_run_here(&store->writer, call, error);

    for (size_t i = 0; loaded && i < call->result.count; i++)
        visit(context, &call->result.dependencies[i]);
    call_destroy(call);
    return loaded;
}
