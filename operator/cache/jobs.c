#include "operator/cache/jobs.h"

#include "api/job/definitions.h"
#include "api/kube/names.h"
#include "base/telemetry/log.h"
#include "operator/cache/children.h"
#include "operator/cache/mirror.h"
#include "operator/cache/pods.h"
#include "operator/cache/silence.h"

void jobs_release(struct record *record)
{
    if (record->observed.object || record->in_flight.requests || record->dirty)
        return;
    silence_stop(record);
    pods_forget_gone(record);
    if (record->observed.pod_count)
        return;
    for (size_t i = 0; i < record->observed.child_count; i++)
        if (record->observed.children[i]->uid)
            return;
    for (size_t i = 0; i < record->observed.child_count; i++)
        children_free(record->observed.children[i]);
    HASH_DEL(record->cache->records, record);
    plan_clear(&record->in_flight.plan);
    record_forget_job(record);
    refusal_clear(&record->in_flight.objection);
    json_decref(record->in_flight.dry_run.changes);
    timer_free(record->wake);
    void *owned[] = {record->uid,
                     record->observed.report_key,
                     record->parsed.invalid,
                     record->parsed.warnings,
                     record->observed.pods,
                     record->observed.children,
                     record->in_flight.obstacle.message,
                     record->in_flight.missing_secret,
                     record->in_flight.shown,
                     record};
    for (size_t i = 0; i < ARRAY_LEN(owned); i++)
        free(owned[i]);
}

/* One CRD can serve two versions that mean different things. Only its managedFields say which was written. */
static const struct kind *kind_as_written(const struct job_watch *source, const json_t *object)
{
    TREE_EACH(entry, tree_get(object, "metadata.managedFields")) {
        const struct kind *kind = kinds_find(tree_text(entry, "apiVersion"), source->kind->name);

        if (kind && tree_get(entry, "fieldsV1.f:spec") && !tree_get(entry, "subresource"))
            return kind;
    }
    const struct kind *served = kinds_find(watch_api_version(source->watch), source->kind->name);
    return served ? served : source->kind;
}

static void *on_job(void *context, void *value, json_t *object)
{
    const struct job_watch *source = context;
    struct cache *cache = source->cache;
    struct record *record = record_get(cache, tree_text(object, "metadata.uid"));
    int64_t priority = 0;

    if (!record->observed.kind)
        record->observed.kind = kind_as_written(source, object);
    record->observed.source = source;
    json_object_del(tree_get(object, "metadata"), "managedFields");
    json_object_del(tree_get(object, "metadata.annotations"),
                    "kubectl.kubernetes.io/last-applied-configuration");
    tree_set(object, "apiVersion", json_string(record->observed.kind->api_version));
    tree_set(object, "kind", json_string(record->observed.kind->name));
    record_unpack_for(record, object);
    free(record->observed.object);
    record->observed.object = tree_dump(object);

    json_auto_t *status = record_read_status(record, object);
    text_to_int(tree_entry(object, "metadata.annotations", ANNOTATION_PRIORITY), &priority);
    record->observed.priority = (int)priority;
    record->observed.phase = phase_named(tree_text(status, "phase"));
    record->observed.created_at = tree_time(object, "metadata.creationTimestamp");
    record->observed.holds_room =
        status && !tree_is(status, "phase", "Queued") && !tree_is(status, "phase", "Suspended");
    if (source->kind == &kind_musterjob) {
        const char *id = tree_entry(object, "metadata.labels", LABEL_JOB_ID),
                   *attempt = tree_entry(object, "metadata.labels", LABEL_ATTEMPT);

        text_replace(&record->observed.report_key, id && attempt ? FORMAT("%s.%s", id, attempt) : NULL);
        record->in_flight.undecided |= !value;
        cache->newest_job = max64(cache->newest_job, kube_version(object));
    }
    record_touch(record);
    return record;
}

static void on_job_deleted(void *context, void *value, json_t *last)
{
    struct record *record = value;

    text_replace(&record->observed.object, NULL);
    record_touch(record);
}

static void on_listing(void *context)
{
    const struct job_watch *source = context;

    records_forget_writes(source->cache, CHILD_TYPES);
    if (source->kind == &kind_musterjob)
        source->cache->newest_job = 0;
}

void jobs_report_absent(struct cache *cache)
{
    for (struct job_watch *source = cache->sources; source; source = source->next) {
        bool absent = watch_state(source->watch) == WATCH_ABSENT;
        autofree char *resource = absent && !source->absent ? kinds_resource_name(source->kind) : NULL;

        if (resource)
            log_warn("the CRD %s is not installed; apply upstream's, or `muster manifests crds --serve %s`",
                     resource, resource);
        source->absent = absent;
    }
}

static json_t *read_runtime(const json_t *object)
{
    json_auto_t *bare = json_pack("{s:O*}", "spec", tree_get(object, "spec"));
    autofree char *text = tree_dump(bare);

    return json_string(text);
}

static json_t *watch_runtimes(struct cache *cache)
{
    return json_pack(
        "{s:O,s:O}", KIND_RUNTIME,
        mirror_start(cache, TRAINER_API_VERSION, "trainingruntimes", read_runtime)->items,
        KIND_CLUSTER_RUNTIME,
        mirror_start(cache, TRAINER_API_VERSION, "clustertrainingruntimes", read_runtime)->items);
}

void jobs_watch(struct cache *cache, const struct kind *kind)
{
    struct job_watch *source = xcalloc(1, sizeof *source);
    autofree char *resource = kinds_resource_name(kind);
    const struct kind *other = kinds_by_resource(resource, kind);

    *source = (struct job_watch){.cache = cache, .kind = kind, .next = cache->sources};
    cache->sources = source;
    if (kind == &kind_trainjob)
        cache->definitions = watch_runtimes(cache);
    source->watch =
        cache_watch(cache, (struct watch_options){.api_version = kind->api_version,
                                                  .other_api_version = other ? other->api_version : NULL,
                                                  .plural = kind->plural,
                                                  .update = on_job,
                                                  .remove = on_job_deleted,
                                                  .listing = on_listing,
                                                  .context = source});
}
