/* The jobs of the cluster, of every kind that is served, by UID. */
#include "api/names.h"
#include "base/log.h"
#include "operator/cluster.h"

static void on_wake(void *record)
{
    record_touch(record);
}

struct record *record_get(struct cluster *cluster, const char *uid)
{
    struct record *record;

    HASH_FIND_STR(cluster->records, uid, record);
    if (record)
        return record;
    record = xcalloc(1, sizeof *record);
    *record = (struct record){.cluster = cluster,
                              .uid = xstrdup(uid),
                              .wake = timer_new(kube_loop(cluster->kube), on_wake, record)};
    HASH_ADD_KEYPTR(hh, cluster->records, record->uid, strlen(record->uid), record);
    return record;
}

struct record *record_of_child(struct cluster *cluster, const json_t *object)
{
    const char *uid = kube_controller(object);

    return uid && text_equal(uid, tree_entry(object, "metadata.labels", LABEL_JOB_UID))
               ? record_get(cluster, uid)
               : NULL;
}

void record_touch(struct record *record)
{
    struct cluster *cluster = record->cluster;

    if (!record->dirty) {
        *APPEND(cluster->dirty, cluster->dirty_count) = record;
        timer_within(cluster->tick, 0);
    }
    record->dirty = true;
}

void record_forget_job(struct record *record)
{
    job_destroy(record->job);
    record->job = NULL;
    record->job_generation = 0;
    if (!record->plan.hold_count)
        gang_clear(&record->gang);
}

void record_release(struct record *record)
{
    if (record->object || record->requests || record->dirty)
        return;
    pods_forget_gone(record);
    if (record->pod_count)
        return;
    for (size_t i = 0; i < record->child_count; i++)
        if (record->children[i]->uid)
            return;
    for (size_t i = 0; i < record->child_count; i++)
        children_free(record->children[i]);
    HASH_DEL(record->cluster->records, record);
    plan_clear(&record->plan);
    record_forget_job(record);
    timer_free(record->wake);
    void *owned[] = {
        record->uid,      record->tenant,           record->invalid,        record->warnings, record->pods,
        record->children, record->obstacle.message, record->missing_secret, record->shown,    record};
    for (size_t i = 0; i < ARRAY_LEN(owned); i++)
        free(owned[i]);
}

json_t *record_read_status(const struct record *record, const json_t *object)
{
    if (record->kind == &kind_musterjob)
        return tree_get(object, "status.phase") ? json_incref(tree_get(object, "status")) : NULL;

    /* A copy of an exported job has the annotation of the original. */
    json_auto_t *state = tree_parse(tree_entry(object, "metadata.annotations", ANNOTATION_STATE));
    return tree_is(state, "uid", record->uid) ? json_incref(tree_get(state, "status")) : NULL;
}

void record_read_job(struct record *record, const json_t *object, const json_t *status)
{
    bool accepted = json_object_size(tree_get(status, "roles")) > 0;
    int64_t generation = tree_int(object, "metadata.generation", 1);
    findings_auto findings = {0};
    text_auto warnings = {0};

    if (generation == record->job_generation)
        return;
    struct job *job = manifest_read(
        object,
        &(struct manifest_options){
            .in_cluster = true, .accepted = accepted, .converted_name = tree_text(status, "convertedName")},
        &findings);
    record->job_generation = generation;
    free(record->invalid);
    record->invalid = job ? NULL : findings_summary(&findings);
    for (size_t i = 0; job && !accepted && i < findings.count; i++)
        text_join(&warnings, "; ", "%s: %s", findings.items[i].field, findings.items[i].message);
    text_replace(&record->warnings, warnings.data);
    if (!job)
        return;

    autofree int *sizes = job_sizes(job);
    json_auto_t *gang = gang_describe(job, sizes);
    job_destroy(record->job);
    record->job = job;
    gang_clear(&record->gang);
    gang_read(&record->gang, gang);
}

/* One CRD can serve two versions that mean different things. Only its managedFields say which was written. */
static const struct kind *kind_as_written(const struct source *source, const json_t *object)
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
    const struct source *source = context;
    struct cluster *cluster = source->cluster;
    struct record *record = record_get(cluster, tree_text(object, "metadata.uid"));
    int64_t priority = 0;

    if (!record->kind)
        record->kind = kind_as_written(source, object);
    record->source = source;
    json_object_del(tree_get(object, "metadata"), "managedFields");
    json_object_del(tree_get(object, "metadata.annotations"),
                    "kubectl.kubernetes.io/last-applied-configuration");
    tree_set(object, "apiVersion", json_string(record->kind->api_version));
    tree_set(object, "kind", json_string(record->kind->name));
    free(record->object);
    record->object = tree_dump(object);

    json_auto_t *status = record_read_status(record, object);
    text_to_int(tree_entry(object, "metadata.annotations", ANNOTATION_PRIORITY), &priority);
    record->priority = (int)priority;
    record->phase = phase_named(tree_text(status, "phase"));
    record->created_at = tree_time(object, "metadata.creationTimestamp");
    record->holds_room =
        status && !tree_is(status, "phase", "Queued") && !tree_is(status, "phase", "Suspended");
    if (source->kind == &kind_musterjob) {
        const char *id = tree_entry(object, "metadata.labels", LABEL_JOB_ID),
                   *attempt = tree_entry(object, "metadata.labels", LABEL_ATTEMPT);

        text_replace(&record->tenant, id && attempt ? FORMAT("%s.%s", id, attempt) : NULL);
        record->undecided |= !value;
        cluster->newest_job = max64(cluster->newest_job, kube_version(object));
    }
    record_touch(record);
    return record;
}

static void on_job_deleted(void *context, void *value, json_t *last)
{
    struct record *record = value;

    text_replace(&record->object, NULL);
    record_touch(record);
}

void records_report_absent(struct cluster *cluster)
{
    for (struct source *source = cluster->sources; source; source = source->next) {
        bool absent = watch_state(source->watch) == WATCH_ABSENT;
        autofree char *resource = absent && !source->absent ? kinds_resource_name(source->kind) : NULL;

        if (resource)
            log_warn("the CRD %s is not installed; apply upstream's, or `muster manifests crds --serve %s`",
                     resource, resource);
        source->absent = absent;
    }
}

void records_watch(struct cluster *cluster, const struct kind *kind)
{
    struct source *source = xcalloc(1, sizeof *source);
    autofree char *resource = kinds_resource_name(kind);
    const struct kind *other = kinds_by_resource(resource, kind);

    *source = (struct source){.cluster = cluster, .kind = kind, .next = cluster->sources};
    cluster->sources = source;
    source->watch =
        cluster_watch(cluster, (struct watch_options){.api_version = kind->api_version,
                                                      .other_api_version = other ? other->api_version : NULL,
                                                      .plural = kind->plural,
                                                      .update = on_job,
                                                      .remove = on_job_deleted,
                                                      .context = source});
}
