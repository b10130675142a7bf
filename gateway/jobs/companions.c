/* What a caller can do with one companion, and what this gateway asks of any. */
#include "api/check/grants.h"
#include "api/job/definitions.h"
#include "api/kube/names.h"
#include "api/kube/patch.h"
#include "api/objects/profile.h"
#include "gateway/jobs/service.h"

enum { MOST_IN_NAMESPACE = 2000, MOST_BYTES_IN_NAMESPACE = 64 << 20 };

struct companion_turn {
    struct jobs *jobs;
    struct companion_key key;
    struct permit permit;
    struct problem problem;
    json_t *object;
    companion_planner *plan;
    companion_done *done;
    void *context;
};

static void show(json_t *object, const struct companion_row *row)
{
    companion_hide(object);
    if (row)
        json_object_update_new(
            tree_object(object, "metadata"),
            json_pack("{s:o,s:o,s:o}", "uid", tree_format("companion-%lld", (long long)row->born),
                      "resourceVersion", tree_format("%lld", (long long)row->version), "creationTimestamp",
                      tree_moment(row->created_at / SECOND * SECOND)));
}

/* A release that was stored with no owner may once have been any other Secret, so nobody reads it. */
static bool may_read_release(const struct caller *reader, const struct companion_row *row)
{
    const char *owner = tree_text(row->facts, "owner");

    return reader && owner && (reader->access == ACCESS_ADMIN || text_equal(reader->name, owner));
}

/* Returns the messages of what clusters refuse, by KIND/NAME. */
static json_t *index_refusals(const struct jobs *jobs, const char *namespace)
{
    json_t *messages = json_object();

    TREE_EACH_FIELD(each, companions_refusals(jobs->uses.companions, namespace))
        json_object_set(messages, tree_text(each.value, "companion"), tree_get(each.value, "message"));
    return messages;
}

json_t *jobs_warnings(const struct jobs *jobs, const struct job_row *job)
{
    enum { MOST = 20 };
    json_t *warnings = job_row_warnings(job);

    TREE_EACH_FIELD(each, job->cluster ? companions_refusals(jobs->uses.companions, job->namespace) : NULL)
        if (json_object_get(json_object_get(each.value, "jobs"), job->id) && json_array_size(warnings) < MOST)
            json_array_append_new(warnings, json_pack("{s:s,s:o}", "field", "companions", "message",
                                                      tree_format("%s; the job has what it had before",
                                                                  tree_text(each.value, "message"))));
    return warnings;
}

json_t *jobs_show_companion(const struct jobs *jobs, const struct companion_row *row,
                            const struct caller *reader, bool *withheld)
{
    json_t *object = companions_open(jobs->uses.companions, row);
    json_t *values = companion_is_release(object) && may_read_release(reader, row)
                         ? json_copy(tree_get(object, "data"))
                         : NULL;

    if (!object)
        object = json_pack("{s:s,s:s,s:{s:s,s:s}}", "apiVersion", "v1", "kind", row->kind, "metadata",
                           "namespace", row->namespace, "name", row->name);
    if (withheld)
        *withheld = companion_is_release(object) && !values;
    show(object, row);
    tree_set(object, "data", values);
    const char *key = FORMAT("%s/%s", row->kind, row->name);
    TREE_EACH_FIELD(each, reader ? companions_refusals(jobs->uses.companions, row->namespace) : NULL)
        if (tree_is(each.value, "companion", key))
            tree_set_entry(object, "metadata.annotations", ANNOTATION_REFUSED,
                           tree_text(each.value, "message"));
    return object;
}

bool caller_may_read_companions(const struct caller *caller, const struct companion_kind *kind,
                                const char *namespace, struct problem *problem)
{
    return !text_equal(kind->name, KIND_SECRET) ||
           (caller_has_role(caller, ACCESS_USER, problem) &&
            (!namespace || caller_may_change(caller, namespace, problem)));
}

bool caller_may_change_companions(const struct jobs *jobs, const struct caller *caller,
                                  struct companion_key key, struct problem *problem)
{
    const char *owner = companions_owner(jobs->uses.companions, key.namespace, key.kind->name, key.name);

    return (!key.kind->for_admins || caller_has_role(caller, ACCESS_ADMIN, problem)) &&
           (key.kind->cluster_scoped || admission_check_namespace(jobs, caller, key.namespace, problem)) &&
           (!owner || text_equal(owner, caller->name) || caller->access == ACCESS_ADMIN ||
            problem_set(problem, PROBLEM_FORBIDDEN, "metadata.name",
                        "Secret %s belongs to %s, and only they or an admin may change it; use another name",
                        key.name, owner));
}

static const struct object_filter *within_sight(struct object_filter *filter, const struct caller *caller)
{
    filter->visible = text_equal(filter->resource, KIND_SECRET) && caller->writable.count
                          ? &caller->writable
                          : caller_namespaces(caller);
    if (companion_kind_named(filter->resource)->cluster_scoped)
        filter->visible = NULL;
    return filter;
}

void jobs_list_companions(struct jobs *jobs, const struct caller *caller, struct object_filter filter,
                          store_done *done, void *context)
{
    store_list_companions(jobs->uses.store, within_sight(&filter, caller), done, context);
}

void jobs_list_companion_changes(struct jobs *jobs, const struct caller *caller, struct object_filter filter,
                                 store_done *done, void *context)
{
    store_list_companion_changes(jobs->uses.store, within_sight(&filter, caller), done, context);
}

uint64_t jobs_count_companion_changes(const struct jobs *jobs)
{
    return companions_count_changes(jobs->uses.companions);
}

bool jobs_has_companion(const struct jobs *jobs, const char *namespace, const char *key)
{
    return json_object_get(json_object_get(companions_catalog(jobs->uses.companions), namespace), key) !=
           NULL;
}

json_t *jobs_name_companions(const struct jobs *jobs, const struct caller *caller, const char *namespace)
{
    json_t *items = json_array();

    TREE_EACH_FIELD(own, companions_catalog(jobs->uses.companions)) {
        problem_auto refusal = {0};
        json_auto_t *refused = index_refusals(jobs, own.key);
        bool secrets =
            caller_may_read_companions(caller, companion_kind_named(KIND_SECRET), own.key, &refusal);

        /* Only kinds that have no namespace are stored in Muster's own. */
        bool everywhere = text_equal(own.key, MUSTER_NAMESPACE);

        TREE_EACH_FIELD(each, everywhere || (caller_sees(caller, own.key) &&
                                             (!namespace || text_equal(namespace, own.key)))
                                  ? own.value
                                  : NULL)
            if (!tree_get(each.value, "kept") && (secrets || !text_starts(each.key, KIND_SECRET "/")))
                json_array_append_new(
                    items, json_pack("{s:s%,s:s,s:s,s:O*,s:O*}", "kind", each.key, strcspn(each.key, "/"),
                                     "namespace", everywhere ? "" : own.key, "name",
                                     strchr(each.key, '/') + 1, "cluster", tree_get(each.value, "home"),
                                     "refused", json_object_get(refused, each.key)));
    }
    return items;
}

json_t *jobs_list_profiles(const struct jobs *jobs, const struct caller *caller)
{
    json_auto_t *all = profiles_all(companions_catalog(jobs->uses.companions));
    json_t *items = json_array();

    TREE_EACH(profile, all) {
        json_auto_t *shown = json_copy(profile);

        json_object_del(shown, "namespaces");
        TREE_EACH(namespace, tree_get(profile, "namespaces"))
            if (caller_sees(caller, json_string_value(namespace)))
                json_array_append(tree_array(shown, "namespaces"), namespace);
        if (tree_get(shown, "namespaces") || !json_array_size(tree_get(profile, "namespaces")))
            json_array_append(items, shown);
    }
    return items;
}

struct companions *jobs_code_store(const struct jobs *jobs, const struct caller *caller,
                                   const char *namespace, struct problem *problem)
{
    if (!name_is_valid(namespace, NAME_DNS_LABEL))
        problem_set(problem, PROBLEM_MALFORMED, "namespace", "must be %s", name_rule_text(NAME_DNS_LABEL));
    return !problem->kind && admission_check_namespace(jobs, caller, namespace, problem)
               ? jobs->uses.companions
               : NULL;
}

/* Returns the namespace's entry, which starts at what is stored. */
static json_t *find_usage(const struct jobs *jobs, json_t *usages, const char *namespace)
{
    const json_t *stored = json_object_get(companions_catalog(jobs->uses.companions), namespace);
    int64_t bytes = 0;

    if (json_object_get(usages, namespace))
        return json_object_get(usages, namespace);
    TREE_EACH_FIELD(each, stored)
        bytes += tree_int(each.value, "size", 0);
    json_t *usage =
        json_pack("{s:I,s:I}", "count", (json_int_t)json_object_size(stored), "bytes", (json_int_t)bytes);
    json_object_set_new(usages, namespace, usage);
    return usage;
}

static void charge_companion(json_t *usage, const json_t *object, const struct companion_row *old,
                             struct findings *findings)
{
    json_auto_t *facts = companion_facts(object);
    int64_t count = tree_int(usage, "count", 0), bytes = tree_int(usage, "bytes", 0),
            growth = (int64_t)json_dumpb(object, NULL, 0, JSON_COMPACT) + tree_weight(facts) -
                     (old ? tree_int(old->facts, "size", 0) : 0);

    if ((!old && count >= MOST_IN_NAMESPACE) || (growth > 0 && bytes >= MOST_BYTES_IN_NAMESPACE))
        findings_error(
            findings, "metadata.namespace",
            "%s would have over %d companions or %d MiB of them, which is the most; delete some with "
            "`muster companion delete`",
            tree_text(object, "metadata.namespace"), MOST_IN_NAMESPACE, MOST_BYTES_IN_NAMESPACE >> 20);
    tree_set(usage, "count", json_integer(count + !old));
    tree_set(usage, "bytes", json_integer(bytes + growth));
}

bool admission_check_companion(const struct jobs *jobs, json_t *object, const struct companion_row *old,
                               const json_t *before, const char *manager, json_t *usages,
                               struct findings *findings)
{
    const char *namespace = tree_text(object, "metadata.namespace");
    json_auto_t *own_usages = usages ? json_incref(usages) : json_object();

    companion_check_change(object, before, findings);
    if (manager)
        patch_record(object, before, manager);
    if (json_equal(object, before))
        return false;
    if (!grants_cover(json_object_get(jobs->grants, namespace), GRANT_COMPANIONS))
        companion_check_rights(object, false, findings);
    charge_companion(find_usage(jobs, own_usages, namespace), object, old, findings);
    return true;
}

void warn_of_editions(const struct companion_row *old, struct findings *findings)
{
    if (old && old->kept_by)
        findings_warn(findings, "metadata.name",
                      "job %s keeps the %s %s that it was sent with, and does not get this change; to change "
                      "that too, send the two again together",
                      old->kept_by, old->kind, old->name);
}

void jobs_store_companion(const struct jobs *jobs, const struct permit *permit, const json_t *object,
                          struct companion_change change, store_done *done, void *context)
{
    const char *kind = tree_text(object, "kind"), *name = tree_text(object, "metadata.name");
    bool is_profile = text_equal(kind, KIND_PROFILE);
    struct audit_record audit = permit_audit(
        permit,
        FORMAT("%s.%s", is_profile ? "profile" : "companion",
               change.how == CHANGE_REMOVE ? "delete" : "apply"),
        is_profile ? name : FORMAT("%s %s/%s", kind, tree_text(object, "metadata.namespace"), name), "");

    /* An admin's edit reaches every job that follows the companion, so that a key can be rotated. */
    if (permit->actor.caller->access < ACCESS_ADMIN || change.how != CHANGE_EDIT)
        change.editor = permit->actor.caller->name;
    companions_store(jobs->uses.companions, object, change, &audit, done, context);
}

static void finish(void *context)
{
    struct companion_turn *turn = context;

    turn->done(turn->context, &turn->problem, turn->problem.kind ? NULL : turn->object);
    permit_release(&turn->permit);
    problem_clear(&turn->problem);
    json_decref(turn->object);
    free(turn);
}

static void on_stored(void *context, const struct store_result *result)
{
    struct companion_turn *turn = context;

    problem_check_store(&turn->problem, result->failure);
    show(turn->object, result->companions);
    finish(turn);
}

static bool may_delete(const struct companion_row *row, const struct companion_command *command,
                       struct problem *problem)
{
    const char *user = command->with_release ? row->used_outside_release : row->used_by;

    return !user || !text_equal(row->kind, KIND_CLAIM) ||
           problem_set(problem, PROBLEM_CONFLICT, NULL,
                       "the unfinished job %s uses claim %s; wait for it to end, or cancel it", user,
                       row->name);
}

static void on_read(void *context, const struct store_result *result)
{
    struct companion_turn *turn = context;
    struct problem *problem = &turn->problem;
    const struct companion_row *row = result->companions;
    struct companion_command command = {0};
    json_auto_t *stored = row ? companions_open(turn->jobs->uses.companions, row) : NULL;

    turn->object = row ? jobs_show_companion(turn->jobs, row, NULL, NULL) : NULL;
    bool changes = problem_check_store(problem, result->failure) &&
                   caller_may_change_companions(turn->jobs, turn->permit.actor.caller, turn->key, problem) &&
                   turn->plan(turn->context, turn->object, stored, &command, problem) &&
                   (!row || precondition_check(command.expected, tree_text(turn->object, "metadata.uid"),
                                               row->version, problem)) &&
                   command.verb != COMPANION_KEEP;
    if (changes && command.verb == COMPANION_DELETE && row)
        changes = may_delete(row, &command, problem);
    if (changes && command.verb == COMPANION_SAVE) {
        json_decref(turn->object);
        turn->object = companion_read(command.manifest, turn->key.namespace, NULL, &problem->findings);
        if (turn->object)
            tree_copy(turn->object, MANAGED_FIELDS, command.manifest, MANAGED_FIELDS);
        changes = turn->object && admission_check_companion(turn->jobs, turn->object, row, stored,
                                                            command.manager, NULL, &problem->findings);
        changes &= problem_check(problem, PROBLEM_INVALID);
        warn_of_editions(changes ? row : NULL, &problem->findings);
    }
    if (changes && !command.dry_run) {
        tree_set(turn->object, "metadata.namespace", json_string(turn->key.namespace));
        jobs_store_companion(
            turn->jobs, &turn->permit, turn->object,
            (struct companion_change){command.verb == COMPANION_DELETE ? CHANGE_REMOVE : CHANGE_EDIT},
            on_stored, turn);
        return;
    }
    json_auto_t *whole = changes && command.verb == COMPANION_SAVE ? json_deep_copy(turn->object) : NULL;
    if (turn->object)
        show(turn->object, row);
    /* `kubectl diff` compares this with the stored one. */
    companion_mark_changed(turn->object, whole, stored);
    finish(turn);
}

static void read_companion(void *context)
{
    struct companion_turn *turn = context;

    store_list_companions(
        turn->jobs->uses.store,
        &(struct object_filter){turn->key.kind->name, turn->key.namespace, turn->key.name, .limit = 1},
        on_read, turn);
}

void jobs_plan_companion(struct jobs *jobs, struct actor actor, struct companion_key key,
                         companion_planner *plan, companion_done *done, void *context)
{
    struct companion_turn *turn = xcalloc(1, sizeof *turn);

    if (key.kind->cluster_scoped)
        key.namespace = MUSTER_NAMESPACE;
    *turn = (struct companion_turn){jobs,         key,  {actor, read_companion, finish, &turn->problem, turn},
                                    .plan = plan, done, context};
    if (caller_may_change_companions(jobs, actor.caller, key, &turn->problem))
        permit_ask_for_job(&turn->permit, jobs->uses.permits, key.namespace,
                           FORMAT("%s/%.253s", key.kind->name, key.name));
    else
        finish(turn);
}
