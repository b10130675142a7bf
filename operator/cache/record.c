#include "operator/cache/record.h"

#include "api/kube/names.h"
#include "api/manifest/manifest.h"

static void on_wake(void *record)
{
    record_touch(record);
}

struct record *record_get(struct cache *cache, const char *uid)
{
    struct record *record;

    HASH_FIND_STR(cache->records, uid, record);
    if (record)
        return record;
    record = xcalloc(1, sizeof *record);
    *record = (struct record){
        .cache = cache, .uid = xstrdup(uid), .wake = timer_new(kube_loop(cache->kube), on_wake, record)};
    HASH_ADD_KEYPTR(hh, cache->records, record->uid, strlen(record->uid), record);
    return record;
}

struct record *record_of_child(struct cache *cache, const json_t *object)
{
    const char *uid = kube_controller(object);

    return uid && text_equal(uid, tree_entry(object, "metadata.labels", LABEL_JOB_UID))
               ? record_get(cache, uid)
               : NULL;
}

void record_touch(struct record *record)
{
    struct cache *cache = record->cache;

    if (!record->dirty) {
        *APPEND(cache->dirty, cache->dirty_count) = record;
        timer_within(cache->tick, 0);
    }
    record->dirty = true;
}

static void drop_job(struct record *record)
{
    job_destroy(record->parsed.job);
    record->parsed.job = NULL;
    record->parsed.gang.profiles.chosen = NULL;
    record->parsed.generation = record->parsed.packed_generation = 0;
    if (!record->in_flight.plan.hold_count)
        gang_clear(&record->parsed.gang);
}

static void outline_roles(struct record *record)
{
    ARRAY_EACH(role, record->parsed.roles, record->parsed.role_count)
        free(role->name);
    free(record->parsed.roles);
    record->parsed.role_count = record->parsed.job ? record->parsed.job->role_count : 0;
    record->parsed.roles =
        record->parsed.job ? xcalloc((size_t)record->parsed.role_count, sizeof *record->parsed.roles) : NULL;
    for (int i = 0; i < record->parsed.role_count; i++)
        record->parsed.roles[i] =
            (struct role_outline){xstrdup(record->parsed.job->roles[i].name),
                                  role_gang_size(&record->parsed.job->roles[i], JOB_MOST_PODS)};
}

int record_role(const struct record *record, const char *name)
{
    for (int i = 0; name && i < record->parsed.role_count; i++)
        if (strcasecmp(record->parsed.roles[i].name, name) == 0)
            return i;
    return -1;
}

void record_forget_job(struct record *record)
{
    drop_job(record);
    outline_roles(record);
}

void record_pack_job(struct record *record)
{
    enum { LONGEST = 32 << 10 };
    int64_t generation = record->parsed.generation;

    if (!record->parsed.job || record->parsed.invalid || record->in_flight.requests ||
        record->observed.silence || record->in_flight.plan.hold_count || record->in_flight.plan.hungry ||
        gang_is_large(&record->parsed.gang) || strlen(record->observed.object) > LONGEST)
        return;
    drop_job(record);
    record->parsed.packed_generation = generation;
}

void record_unpack_for(struct record *record, const json_t *next)
{
    if (!record->observed.object || !record->parsed.packed_generation ||
        record->parsed.packed_generation == tree_int(next, "metadata.generation", 1))
        return;
    json_auto_t *object = tree_parse(record->observed.object);
    json_auto_t *status = record_read_status(record, object);
    record_read_job(record, object, status);
}

json_t *record_read_state(const struct record *record, const json_t *object)
{
    json_auto_t *state = tree_parse(tree_entry(object, "metadata.annotations", ANNOTATION_STATE));

    /* A copy of an exported job has the annotation of the original. */
    return tree_is(state, "uid", record->uid) ? json_incref(state) : NULL;
}

json_t *record_read_status(const struct record *record, const json_t *object)
{
    if (record->observed.kind == &kind_musterjob)
        return tree_get(object, "status.phase") ? json_incref(tree_get(object, "status")) : NULL;
    json_auto_t *state = record_read_state(record, object);
    return json_incref(tree_get(state, "status"));
}

void record_read_job(struct record *record, const json_t *object, const json_t *status)
{
    bool accepted = json_object_size(tree_get(status, "roles")) > 0;
    int64_t generation = tree_int(object, "metadata.generation", 1);
    findings_auto findings = {0};
    text_auto warnings = {0};

    if (generation == record->parsed.generation)
        return;
    orders_auto orders = orders_read(object);
    json_auto_t *state = record->observed.kind == &kind_trainjob ? record_read_state(record, object) : NULL;
    json_auto_t *previous =
        json_pack("{s:{s:{s:O*}}}", "spec", "options", "runtime", tree_get(state, "runtime"));
    struct job *job =
        manifest_read(object,
                      &(struct manifest_options){
                          .in_cluster = true,
                          .accepted = accepted,
                          .definitions = record->cache->definitions,
                          .previous = previous,
                          .converted_name = text_or(tree_text(status, "convertedName"), orders.check)},
                      &findings);
    record->parsed.generation = generation;
    record->parsed.packed_generation = 0;
    free(record->parsed.invalid);
    record->parsed.invalid = job ? NULL : findings_summary(&findings);
    for (size_t i = 0; job && !accepted && i < findings.count; i++)
        text_join(&warnings, "; ", "%s: %s", findings.items[i].field, findings.items[i].message);
    text_replace(&record->parsed.warnings, warnings.data);
    if (!job)
        return;

    job->suspend |= orders.check != NULL;
    job->profiles = json_incref(orders.profiles);
    autofree int *sizes = job_sizes(job);
    json_auto_t *gang = gang_describe_own(job, sizes, record->uid);
    job_destroy(record->parsed.job);
    record->parsed.job = job;
    outline_roles(record);
    gang_clear(&record->parsed.gang);
    gang_read(&record->parsed.gang, gang);
    record->parsed.gang.profiles.chosen = job->profiles;
}

void record_request_ended(struct record *record)
{
    record->in_flight.requests--;
    timer_within(record->cache->tick, 0);
}

void records_forget_writes(struct cache *cache, int type)
{
    for (struct record *record = cache->records; record; record = record->hh.next)
        record->in_flight.awaited[type] = 0;
}
