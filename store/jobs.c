/* Jobs, with their intents, attempts and events. */
#include "base/crypto.h"
#include "store/threads.h"

/* 128 bits, so that nobody can make two shapes that a restart takes for one. */
static void hash_shape(json_t *parameters)
{
    const char *shape = tree_text(parameters, "shape");

    if (shape)
        tree_set(parameters, "shapeHash",
                 json_stringn_nocheck(crypto_sha256_text(shape).hex, SHAPE_HASH_LENGTH));
}

static json_t *outcome(struct database *database, const char *word, const json_t *of)
{
    return json_pack("{s:s,s:o*}", "outcome", word, "job", of ? database_row(database, "job", of) : NULL);
}

static json_t *add_job(struct database *database, json_t *job)
{
    json_auto_t *earlier = tree_get(job, "key") ? database_row(database, "job_by_key", job) : NULL;

    if (earlier)
        return outcome(database,
                       tree_is(earlier, "fingerprint", tree_text(job, "fingerprint")) ? "repeated"
                                                                                      : "keyReused",
                       earlier);
    json_auto_t *known = tree_get(job, "adopted") ? database_row(database, "job", job) : NULL;
    if (known)
        return outcome(database, "known", known);
    json_auto_t *namesakes = database_rows(database, "namesakes", job);
    json_t *superseded = tree_find(namesakes, "resource", tree_text(job, "resource"));
    TREE_EACH(namesake, namesakes)
        if (!tree_get(namesake, "finished_at") || (namesake == superseded && tree_get(job, "keepsName")))
            return outcome(database, "nameTaken", namesake);
    bool dry_run = tree_true(job, "dryRun");
    if (superseded && !dry_run) {
        tree_copy(superseded, "now", job, "now");
        database_run(database, "bury_job", superseded);
    }
    hash_shape(job);
    json_t *result = dry_run ? NULL : database_row(database, "add_job", job);
    result = result ? result : json_object();
    tree_set(result, "outcome", json_string("created"));
    tree_copy(result, "created_at", job, "now");
    tree_set(result, "job", tree_get(job, "adopted") ? database_row(database, "job", job) : NULL);
    return result;
}

void store_add_job(struct store *store, const struct new_job *job, store_done *done, void *context)
{
    json_t *parameters = json_pack(
        "{s:s,s:s,s:s,s:s,s:s,s:s,s:s,s:s,s:s,s:s,s:s*,s:s*,s:b,s:I}", "id", job->id, "namespace",
        job->namespace, "name", job->name, "kind", job->kind, "queue", job->queue, "state", job->state,
        "goal", job->goal, "reason", job->reason, "message", job->message, "shape", job->shape, "key",
        job->key, "fingerprint", job->fingerprint, "dryRun", job->dry_run, "now", (json_int_t)clock_now());

    tree_set(parameters, "manifest", json_stringn_nocheck(job->manifest, job->manifest_length));
    tree_set(parameters, "resource", tree_string(job->resource));
    tree_set(parameters, "keepsName", job->keeps_name ? json_true() : NULL);
    tree_set(parameters, "adopted", job->adopted ? json_true() : NULL);
    tree_set(parameters, "normal", json_string_nocheck(job->normal));
    tree_set(parameters, "sizes", store_text(job->sizes));
    tree_set(parameters, "warnings", store_text(job->warnings));
    worker_submit(job->dry_run ? store->reader : store->writer, add_job, parameters, done, context);
}

static json_t *update_job(struct database *database, json_t *update)
{
    json_auto_t *before = tree_int(update, "version", 0) ? database_row(database, "job", update) : NULL;

    if (tree_int(before, "version", 0) != tree_int(update, "version", 0))
        return NULL;
    if (tree_get(update, "manifest"))
        database_run(database, "edit_job", update);
    hash_shape(update);
    database_run(database, "change_job", update);
    if (tree_int(update, "begins", 0))
        database_run(database, "begin_attempt", update);
    if (tree_get(update, "uid") || tree_get(update, "holding") || tree_get(update, "outcome"))
        database_run(database, "update_attempt", update);
    if (tree_get(update, "usage") || tree_get(update, "outcome"))
        database_run(database, "end_usage", update);
    if (tree_get(update, "usage"))
        database_run(database, "begin_usage", update);
    if (tree_true(update, "logs"))
        database_run(database, "add_event", update);
    return database_row(database, "job", update);
}

void store_update_job(struct store *store, const char *id, const struct job_update *update, store_done *done,
                      void *context)
{
    json_t *parameters = json_pack(
        "{s:s,s:s*,s:s*,s:s*,s:s*,s:s*,s:s*,s:i,s:b,s:b,s:b,s:I}", "id", id, "state", update->state, "goal",
        update->goal, "cluster", update->cluster, "shape", update->shape, "uid", update->uid, "outcome",
        update->outcome, "begins", update->verdicts ? 1 + update->skipped : 0, "resizes", update->resizes,
        "logs", update->logs_event, "finishes", update->finishes, "now", (json_int_t)clock_now());

    tree_set(parameters, "reason", tree_string(update->reason));
    tree_set(parameters, "message", tree_string(update->message));
    tree_set(parameters, "status", store_text(update->status));
    tree_set(parameters, "sizes", store_text(update->sizes));
    tree_set(parameters, "verdicts", store_text(update->verdicts));
    const struct job_edit *edit = update->edit;
    if (edit)
        json_object_update_new(
            parameters, json_pack("{s:s,s:s*,s:s*,s:o*,s:b,s:I}", "manifest", edit->manifest, "normal",
                                  edit->normal, "queue", edit->queue, "warnings", store_text(edit->warnings),
                                  "respecifies", edit->respecifies, "version", (json_int_t)edit->version));
    tree_set(parameters, "holding", store_text(update->holding));
    tree_set(parameters, "usage", store_text(update->usage));
    tree_set(parameters, "endedAt", update->ended_at ? json_integer(update->ended_at) : NULL);
    worker_submit(store->writer, update_job, parameters, done, context);
}

static json_t *remove_job(struct database *database, json_t *parameters)
{
    database_run(database, "bury_job", parameters);
    return database_row(database, "remove_job", parameters);
}

void store_remove_job(struct store *store, const char *id, store_done *done, void *context)
{
    worker_submit(store->writer, remove_job, json_pack("{s:s,s:I}", "id", id, "now", (json_int_t)clock_now()),
                  done, context);
}

static json_t *purge(struct database *database, json_t *parameters)
{
    json_t *jobs = database_rows(database, "expired_jobs", parameters);

    TREE_EACH(job, jobs) {
        tree_set(job, "now", json_integer(tree_int(parameters, "now", 0)));
        remove_job(database, job);
    }
    database_run(database, "purge_records", parameters);
    return jobs;
}

void store_purge(struct store *store, struct retention before, int limit, store_done *done, void *context)
{
    worker_submit(store->writer, purge,
                  json_pack("{s:I,s:I,s:I,s:i,s:I}", "jobsBefore", (json_int_t)before.jobs, "recordsBefore",
                            (json_int_t)before.records, "deletionsBefore", (json_int_t)before.deletions,
                            "limit", limit, "now", (json_int_t)clock_now()),
                  done, context);
}

static json_t *list_events(struct database *database, json_t *parameters)
{
    json_auto_t *last = database_row(database, "last_event", NULL);

    return json_pack("{s:I,s:o}", "last", (json_int_t)tree_int(last, "seq", 0), "items",
                     tree_int(parameters, "after", 0) < 0
                         ? json_array()
                         : database_rows(database, "events_after", parameters));
}

void store_list_events(struct store *store, int64_t after, int limit, store_done *done, void *context)
{
    worker_submit(store->reader, list_events,
                  json_pack("{s:I,s:i}", "after", (json_int_t)after, "limit", limit), done, context);
}

static json_t *find_job(struct database *database, json_t *parameters)
{
    json_t *job = database_row(database, "job", parameters);
    json_auto_t *named = job ? NULL : database_row(database, "newest_of_name", parameters);

    if (named)
        job = database_row(database, "job", named);
    if (job && tree_int(parameters, "detail", 0) == JOB_WITH_INTENT)
        json_object_update_new(job, database_row(database, "job_details", job));
    if (job && tree_int(parameters, "detail", 0) == JOB_WITH_EVENTS)
        tree_set(job, "events", database_rows(database, "job_events", job));
    return job;
}

void store_find_job(struct store *store, const char *id, const char *namespace, enum job_detail detail,
                    store_done *done, void *context)
{
    worker_submit(store->reader, find_job,
                  json_pack("{s:o,s:o*,s:i}", "id", tree_string(id), "namespace", tree_string(namespace),
                            "detail", detail),
                  done, context);
}

static json_t *find_attempt(struct database *database, json_t *parameters)
{
    return database_row(database, "attempt_outcome", parameters);
}

void store_find_attempt(struct store *store, const char *id, int number, store_done *done, void *context)
{
    worker_submit(store->reader, find_attempt, json_pack("{s:s,s:i}", "id", id, "number", number), done,
                  context);
}
