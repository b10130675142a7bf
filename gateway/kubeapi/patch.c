/* Works out the command that a create, an update, a patch or a delete comes to, from the object as it is. */
#include "api/kube/patch.h"
#include "api/schema/schema.h"
#include "gateway/kubeapi/exchange.h"

#define MERGE_PATCH "application/merge-patch+json"
#define JSON_PATCH "application/json-patch+json"
#define STRATEGIC_PATCH "application/strategic-merge-patch+json"
#define APPLY_PATCH "application/apply-patch+yaml"

static bool has_type(const struct exchange *exchange, const char *type)
{
    return text_starts(request_header(exchange->request, "Content-Type"), type);
}

bool patch_is_apply(const struct exchange *exchange)
{
    return exchange_is(exchange, "PATCH") && has_type(exchange, APPLY_PATCH) && !exchange->subresource;
}

bool patch_check_type(const struct exchange *exchange)
{
    bool is_built_in = !exchange->group || text_equal(exchange->group, "batch") ||
                       text_equal(exchange->group, "resource.k8s.io") || exchange->subresource;

    if (!exchange_is(exchange, "PATCH") || has_type(exchange, MERGE_PATCH) ||
        has_type(exchange, JSON_PATCH) || (has_type(exchange, STRATEGIC_PATCH) && is_built_in))
        return true;
    if (!has_type(exchange, APPLY_PATCH))
        return request_refuse(exchange->request, PROBLEM_WRONG_MEDIA_TYPE, NULL,
                              "the patch must be " MERGE_PATCH ", " JSON_PATCH " or " APPLY_PATCH);
    return request_query(exchange->request, "fieldManager") ||
           request_refuse(exchange->request, PROBLEM_INVALID, NULL, "fieldManager is required for apply");
}

/* Without a fieldManager, Kubernetes takes the client's name. */
static const char *manager_of(struct exchange *exchange)
{
    const char *agent = text_or(request_header(exchange->request, "User-Agent"), "unknown");

    text_replace(&exchange->write.manager, text_or(request_query(exchange->request, "fieldManager"),
                                                   FORMAT("%.*s", (int)strcspn(agent, "/"), agent)));
    return exchange->write.manager;
}

/* Takes the reference to `object`, and turns it into the write's `wanted`. */
static bool change(struct exchange *exchange, json_t *object, struct problem *problem)
{
    json_t *sent = exchange->write.sent;
    struct error error;

    json_decref(exchange->write.wanted);
    exchange->write.wanted = object;
    if (!exchange_is(exchange, "PATCH")) {
        json_object_clear(object);
        json_object_update_new(object, json_deep_copy(sent));
        /* Kubernetes's typed clients leave these out. */
        json_object_update_missing_new(
            object, json_pack("{s:s,s:s}", "apiVersion", exchange->api_version, "kind", exchange->kind_name));
        return json_is_object(sent) ||
               problem_set(problem, PROBLEM_MALFORMED, NULL, "the body must be an object");
    }
    if (has_type(exchange, JSON_PATCH))
        return patch_operations(object, sent, &error) ||
               problem_set(problem, PROBLEM_INVALID, NULL, "%s", error.text);
    if (!json_is_object(sent))
        return problem_set(problem, PROBLEM_MALFORMED, NULL, "the patch must be an object");
    if (has_type(exchange, STRATEGIC_PATCH))
        return patch_strategic(object, exchange->kind_name, sent, &error) ||
               problem_set(problem, PROBLEM_INVALID, NULL, "%s", error.text);
    if (has_type(exchange, MERGE_PATCH)) {
        patch_merge(object, sent);
        return true;
    }
    return patch_apply(object, sent, manager_of(exchange), exchange_flag(exchange, "force"), &error) ||
           problem_set(problem, PROBLEM_CONFLICT, NULL, "%s", error.text);
}

/* A companion's change is recorded later, once a Secret's values can be compared. */
static bool change_and_record(struct exchange *exchange, const json_t *current, struct problem *problem)
{
    json_t *object = current ? json_deep_copy(current) : json_object();

    if (current)
        tree_set(object, "apiVersion", json_string(exchange->api_version));
    if (!change(exchange, object, problem))
        return false;
    if (!patch_is_apply(exchange) && !exchange->companion)
        patch_record(object, current, manager_of(exchange));
    return true;
}

/* What is stored is what was sent, without what a server adds. */
static json_t *as_manifest(const json_t *object)
{
    static const char *const added[] = {"uid", "resourceVersion", "generation", "creationTimestamp",
                                        "deletionTimestamp"};
    json_t *manifest = json_copy((json_t *)object);

    /* Only the metadata and the spec's own fields are changed later, so what is below those can be shared. */
    tree_set(manifest, "metadata", json_deep_copy(tree_get(object, "metadata")));
    tree_set(manifest, "spec", json_copy(tree_get(object, "spec")));
    for (size_t i = 0; i < ARRAY_LEN(added); i++)
        json_object_del(tree_get(manifest, "metadata"), added[i]);
    json_object_del(manifest, "status");
    return manifest;
}

static bool make_manifest(struct exchange *exchange, struct problem *problem)
{
    struct write *write = &exchange->write;
    const char *namespace = text_or(tree_text(write->wanted, "metadata.namespace"), "");

    if (!tree_is(write->wanted, "apiVersion", exchange->api_version) ||
        !tree_is(write->wanted, "kind", exchange->kind_name))
        return problem_set(problem, PROBLEM_MALFORMED, NULL, "the body must be a %s of %s",
                           exchange->kind_name, exchange->api_version);
    if (exchange->name && !tree_is(write->wanted, "metadata.name", exchange->name))
        return problem_set(problem, PROBLEM_MALFORMED, NULL,
                           "the name of the object does not match the name on the URL");
    if (exchange->namespace && *namespace && !text_equal(namespace, exchange->namespace))
        return problem_set(problem, PROBLEM_MALFORMED, NULL,
                           "the namespace of the object does not match the namespace on the URL");
    json_decref(write->manifest);
    free(write->text);
    write->manifest = as_manifest(write->wanted);
    /* As in Kubernetes, the record of managers gives way where the object would not fit with it. */
    if (json_dumpb(write->manifest, NULL, 0, JSON_COMPACT) > LARGEST_MANIFEST)
        json_object_del(tree_get(write->manifest, "metadata"), "managedFields");
    write->text = tree_dump(write->manifest);
    return strlen(write->text) <= LARGEST_MANIFEST ||
           problem_set(problem, PROBLEM_TOO_LARGE, NULL, "the object is larger than %d KiB",
                       LARGEST_MANIFEST >> 10);
}

bool patch_for_creation(struct exchange *exchange, struct problem *problem)
{
    struct write *write = &exchange->write;

    if (!change_and_record(exchange, NULL, problem) || !make_manifest(exchange, problem))
        return false;
    if (!exchange->kind)
        tree_copy(write->manifest, "status.state", write->wanted, "status.state");
    json_decref(write->wanted);
    /* A job goes on as text, so it needs no second tree. */
    write->wanted = exchange->kind ? json_incref(write->manifest) : json_deep_copy(write->manifest);
    return true;
}

static struct precondition precondition_of(const json_t *metadata)
{
    const char *uid = text_or(tree_text(metadata, "uid"), ""),
               *version = text_or(tree_text(metadata, "resourceVersion"), "");
    struct precondition expected = {*uid ? uid : NULL};

    if (*version && !(text_to_int(version, &expected.version) && expected.version))
        expected.version = -1;
    return expected;
}

enum plan { PLAN_REFUSED, PLAN_KEEP, PLAN_EDIT, PLAN_DELETE };

static enum plan plan_deletion(struct exchange *exchange, const struct object_row *row,
                               struct precondition *expected, struct problem *problem)
{
    struct write *write = &exchange->write;

    json_decref(write->wanted);
    write->wanted = json_pack("{s:s,s:s,s:{},s:s,s:{s:s,s:s*,s:s,s:s}}", "kind", "Status", "apiVersion", "v1",
                              "metadata", "status", "Success", "details", "name", exchange->name, "group",
                              exchange->group, "kind", exchange->plural, "uid", row->id);
    *expected = precondition_of(tree_get(write->sent, "preconditions"));
    if (!tree_is(write->sent, "propagationPolicy", "Orphan") && !tree_true(write->sent, "orphanDependents") &&
        !text_equal(request_query(exchange->request, "propagationPolicy"), "Orphan"))
        return PLAN_DELETE;
    problem_set(problem, PROBLEM_MALFORMED, NULL,
                "a job's pods cannot be orphaned, since they count against its queue");
    return PLAN_REFUSED;
}

/* `why` is NULL for a queue. */
static enum plan plan_change(struct exchange *exchange, const struct object_row *row,
                             const struct explanation *why, struct precondition *expected,
                             struct problem *problem)
{
    struct write *write = &exchange->write;

    if (exchange_is(exchange, "DELETE"))
        return plan_deletion(exchange, row, expected, problem);
    json_auto_t *current = why ? object_from_job(exchange, row, why) : object_from_row(exchange, row, true);
    json_auto_t *before = as_manifest(current);
    if (!change_and_record(exchange, current, problem) || !make_manifest(exchange, problem))
        return PLAN_REFUSED;
    json_t *object = write->wanted;
    if (!*text_or(tree_text(object, "metadata.uid"), ""))
        tree_copy(object, "metadata.uid", current, "metadata.uid");
    *expected = precondition_of(tree_get(object, "metadata"));
    tree_copy(write->manifest, "apiVersion", current, "apiVersion");
    tree_copy(write->manifest, "metadata.namespace", current, "metadata.namespace");
    json_auto_t *stored = row->job ? stored_manifest(row->job->manifest) : NULL;
    object_remove_defaults(write->manifest, stored);
    object_remove_defaults(before, stored);
    if (json_equal(write->manifest, before))
        return PLAN_KEEP;
    if (!exchange->kind)
        tree_copy(write->manifest, "status.state", current, "status.state");
    return PLAN_EDIT;
}

static bool plan_scale(struct exchange *exchange, const struct object_row *row, const struct explanation *why,
                       struct job_command *command, struct problem *problem)
{
    struct write *write = &exchange->write;
    json_auto_t *current = object_from_job(exchange, row, why);
    json_auto_t *before = object_scale(current, row->job);
    job_auto *job = job_of_row(row->job);

    if (!change(exchange, json_deep_copy(before), problem))
        return false;
    /* Go leaves a zero out. */
    json_t *replicas = tree_get(write->wanted, "spec.replicas");
    json_auto_t *size = json_pack("{s:o}", "replicas", replicas ? json_incref(replicas) : json_integer(0));
    schema_check(size, "ScaleRequest", "", &problem->findings);
    json_object_update_missing(tree_object(write->wanted, "metadata"), tree_get(before, "metadata"));
    text_replace(&write->role, job ? job->roles[job->scale_role].name : NULL);
    *command = (struct job_command){JOB_SCALE, precondition_of(tree_get(write->wanted, "metadata")),
                                    write->dry_run, write->role, (int)tree_int(size, "replicas", 0)};
    if (command->replicas == tree_int(before, "spec.replicas", -1))
        command->verb = JOB_KEEP;
    return problem_check(problem, PROBLEM_INVALID);
}

bool patch_plan_job(void *context, const struct job_row *job, const struct explanation *why,
                    struct job_command *command, struct problem *problem)
{
    static const enum job_verb verbs[] = {
        [PLAN_KEEP] = JOB_KEEP, [PLAN_EDIT] = JOB_EDIT, [PLAN_DELETE] = JOB_DELETE};
    struct exchange *exchange = context;
    struct object_row row = object_row_of_job(job);
    struct precondition expected = {0};

    if (exchange->subresource)
        return plan_scale(exchange, &row, why, command, problem);
    enum plan plan = plan_change(exchange, &row, why, &expected, problem);
    *command = (struct job_command){verbs[plan], expected, exchange->write.dry_run,
                                    .manifest = exchange->write.manifest};
    return plan != PLAN_REFUSED;
}

bool patch_plan_queue(void *context, const struct object_row *queue, struct queue_command *command,
                      struct problem *problem)
{
    static const enum queue_verb verbs[] = {
        [PLAN_KEEP] = QUEUE_KEEP, [PLAN_EDIT] = QUEUE_APPLY, [PLAN_DELETE] = QUEUE_DELETE};
    struct exchange *exchange = context;
    struct precondition expected = {0};
    enum plan plan = plan_change(exchange, queue, NULL, &expected, problem);

    *command =
        (struct queue_command){verbs[plan], exchange->write.manifest, expected, exchange->write.dry_run};
    return plan != PLAN_REFUSED;
}

bool patch_plan_companion(void *context, const json_t *current, const json_t *stored,
                          struct companion_command *command, struct problem *problem)
{
    struct exchange *exchange = context;
    struct write *write = &exchange->write;

    /* Kubernetes lets an update create a Service, though no other kind of companion. */
    bool update_creates = exchange_is(exchange, "PUT") && text_equal(exchange->kind_name, "Service");

    write->creates = !current;
    if (current && !exchange->name)
        return problem_set(problem, PROBLEM_NAME_TAKEN, NULL, "it exists");
    if (!current && exchange->name && !patch_is_apply(exchange) && !update_creates)
        return problem_set(problem, PROBLEM_NOT_FOUND, NULL, "%s \"%.253s\" not found", exchange->plural,
                           exchange->name);
    if (exchange_is(exchange, "DELETE")) {
        *command = (struct companion_command){
            COMPANION_DELETE, NULL, precondition_of(tree_get(write->sent, "preconditions")), write->dry_run,
            .with_release = exchange_is_from_helm(exchange)};
        return true;
    }
    if (patch_is_apply(exchange))
        companion_hide_unchanged(write->sent, stored);
    if (!change_and_record(exchange, current, problem) || !make_manifest(exchange, problem))
        return false;
    *command = (struct companion_command){
        COMPANION_SAVE, write->manifest, precondition_of(tree_get(write->wanted, "metadata")), write->dry_run,
        patch_is_apply(exchange) ? NULL : manager_of(exchange)};
    return true;
}
