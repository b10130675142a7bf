/* Making, changing and deleting queues. */
#include "api/kube/names.h"
#include "api/kube/patch.h"
#include "api/objects/queue.h"
#include "gateway/admin/turn.h"

enum { MOST_QUEUES = 4096 };

struct queue_turn {
    struct turn turn;
    const char *name;
    struct queue_command command;
    queue_planner *plan;
    json_t *patched, *settings, *changes;
};

static void check_guarantees(const struct queue *parent, const json_t *settings, const char *field,
                             struct findings *findings)
{
    resources_auto sum = {0};

    resources_read(&sum, tree_get(settings, "guarantee"));
    for (const struct queue *other = parent->children; other; other = other->sibling)
        if (!tree_is(settings, "name", other->name))
            resources_add(&sum, &other->guarantee, 1);
    for (size_t i = 0; i < parent->cap.count; i++)
        if (resources_get(&sum, parent->cap.items[i].name) > parent->cap.items[i].value)
            findings_warn(
                findings, field,
                "the queues under %s are guaranteed more %s than its cap, so not all can have theirs at once",
                parent->name, parent->cap.items[i].name);
}

static void check_place(const struct scheduler *scheduler, const json_t *settings, const char *field,
                        struct findings *findings)
{
    const char *name = tree_text(settings, "parent");
    const struct queue *own = queue_find(scheduler, tree_text(settings, "name")),
                       *parent = queue_find(scheduler, name);

    if (!own && queues_count(scheduler) >= MOST_QUEUES)
        findings_error(findings, "", "there are %d queues already, which is the most", MOST_QUEUES);
    if (tree_is(settings, "name", name) || (own && queue_is_within(parent, own)))
        findings_error(findings, field, "would put the queue below itself; name another");
    else if (name && !parent && !text_equal(name, ROOT_QUEUE))
        findings_error(findings, field, "there is no queue \"%s\"; apply it first", name);
    else if (parent && parent->is_team)
        findings_error(findings, field, "queue %s is a team's, and so groups no others; name another", name);
    else if (parent && parent->jobs)
        findings_error(findings, field,
                       "queue %s has unfinished jobs, and one that groups others can have none; wait for "
                       "them, or name another",
                       name);
    else if (parent)
        check_guarantees(parent, settings, field, findings);
}

/* Volcano's form cannot say these, so it must not lift them. */
static void keep_own_limits(json_t *settings, const struct queue *queue)
{
    static const char *const fields[] = {"namespaces", "modelCaps", "maxPriority",
                                         "maxRunTime", "shareBy",   "usageHalfLife"};

    for (size_t i = 0; queue && i < ARRAY_LEN(fields); i++)
        tree_copy(settings, fields[i], queue->settings, fields[i]);
}

/* No change to its settings ends a team, or opens its queue to all. */
static void make_team(struct queue_turn *own)
{
    struct findings *findings = &own->turn.problem.findings;

    if (!name_is_valid(own->name, NAME_DNS_LABEL))
        findings_error(findings, "name", "is also its namespace's, and so must be %s",
                       name_rule_text(NAME_DNS_LABEL));
    if (own->command.of_team && jobs_is_reserved(own->turn.admin->uses.jobs, own->name))
        findings_error(findings, "name", "is that of a system namespace; use another");
    tree_set(own->settings, "team", json_true());
    if (!tree_has_text(tree_get(own->settings, "namespaces"), own->name))
        json_array_insert_new(tree_get(own->settings, "namespaces"), 0, json_string(own->name));
}

static void list_changes(json_t *changes, const json_t *old, const json_t *new, const char *prefix)
{
    json_auto_t *keys = json_object();

    json_object_update(keys, (json_t *)old);
    json_object_update(keys, (json_t *)new);
    TREE_EACH_FIELD(key, keys) {
        json_t *from = json_object_get(old, key.key), *to = json_object_get(new, key.key);

        if (json_is_object(key.value))
            list_changes(changes, from, to, FORMAT("%s.", key.key));
        else if (!json_equal(from, to))
            json_array_append_new(
                changes, json_pack("{s:s+,s:O?,s:O?}", "field", prefix, key.key, "from", from, "to", to));
    }
}

static bool apply_patch(struct queue_turn *own)
{
    const struct queue *queue =
        admin_find_queue(own->turn.admin, own->turn.permit.actor.caller, own->name, &own->turn.problem);

    if (!queue)
        return false;
    own->patched = json_deep_copy(queue->settings);
    json_object_del(own->patched, "team");
    patch_merge(own->patched, own->command.manifest);
    own->command.manifest = own->patched;
    return true;
}

static bool may_apply(struct queue_turn *own)
{
    const json_t *manifest = own->command.manifest;
    struct problem *problem = &own->turn.problem;
    bool bare = !tree_get(manifest, "kind");
    const struct queue *existing =
        queue_find(own->turn.admin->uses.scheduler, tree_text(manifest, bare ? "name" : "metadata.name"));

    if (existing && own->command.of_team)
        return problem_set(problem, PROBLEM_NAME_TAKEN, "name",
                           existing->is_team ? "team %s exists; `muster queue set` changes its limits"
                                             : "there is a queue %s; delete it first, or use another name",
                           existing->name);
    if (existing && own->command.verb == QUEUE_CREATE)
        return problem_set(problem, PROBLEM_NAME_TAKEN, "metadata.name", "is taken");
    own->settings = queue_read(manifest, &problem->findings);
    if (!own->settings)
        return problem_check(problem, PROBLEM_INVALID);
    if (own->name && !tree_is(own->settings, "name", own->name))
        findings_error(&problem->findings, bare ? "name" : "metadata.name",
                       "differs from the name in the path");
    own->name = tree_text(own->settings, "name");
    if (tree_is(manifest, "apiVersion", VOLCANO_QUEUE_API_VERSION))
        keep_own_limits(own->settings, existing);
    if (own->command.of_team || (existing && existing->is_team))
        make_team(own);
    own->changes = json_array();
    if (existing)
        list_changes(own->changes, existing->settings, own->settings, "");
    checks_of_queue(own->turn.admin, own->settings, &problem->findings);
    check_place(own->turn.admin->uses.scheduler, own->settings, bare ? "parent" : "spec.parent",
                &problem->findings);
    return problem_check(problem, PROBLEM_INVALID);
}

static bool may_delete(struct queue_turn *own)
{
    struct problem *problem = &own->turn.problem;
    const struct queue *queue =
        admin_find_queue(own->turn.admin, own->turn.permit.actor.caller, own->name, problem);

    if (!queue)
        return false;
    if (queue->is_team != own->command.of_team)
        return problem_set(problem, queue->is_team ? PROBLEM_CONFLICT : PROBLEM_NOT_FOUND, NULL,
                           queue->is_team
                               ? "queue %s is a team's; `muster team delete` deletes both"
                               : "there is no team %s, only a queue; `muster queue delete` deletes that",
                           queue->name);
    int jobs = queue->is_team ? scheduler_jobs_in(own->turn.admin->uses.scheduler, queue->name) : 0;
    if (jobs)
        return problem_set(problem, PROBLEM_CONFLICT, NULL,
                           "team %s still has %d unfinished job%s; close its queue and wait, or cancel them",
                           queue->name, jobs, text_plural(jobs));
    if (text_equal(queue->name, DEFAULT_QUEUE))
        return problem_set(problem, PROBLEM_CONFLICT, NULL,
                           "the default queue always exists; to stop its use, close it");
    if (queue->children)
        return problem_set(problem, PROBLEM_CONFLICT, NULL,
                           "queue %s is the parent of %s; delete or move that first", queue->name,
                           queue->children->name);
    return !queue->jobs ||
           problem_set(problem, PROBLEM_CONFLICT, NULL,
                       "queue %s still has %d unfinished job%s; close it and wait, or cancel them",
                       queue->name, queue->jobs, text_plural(queue->jobs));
}

static bool deletes_team(const struct queue_turn *own)
{
    return own->command.of_team && own->command.verb == QUEUE_DELETE;
}

static void on_saved(void *context, const struct store_result *result)
{
    struct queue_turn *own = context;
    struct scheduler *scheduler = own->turn.admin->uses.scheduler;
    bool created = !queue_find(scheduler, own->name);

    if (!problem_check_store(&own->turn.problem, result->failure)) {
        turn_refuse(own);
        return;
    }
    scheduler_set_queue(scheduler, own->name, own->settings);
    if (deletes_team(own))
        tokens_drop_namespace(own->turn.admin->uses.tokens, own->name);
    if (own->command.of_team)
        jobs_review_teams(own->turn.admin->uses.jobs);
    scheduler_wake(scheduler);
    turn_finish(&own->turn, (struct admin_result){created, .queue = queue_find(scheduler, own->name),
                                                  .object = result->objects, .changes = own->changes});
}

static void carry_out(void *context)
{
    struct queue_turn *own = context;
    bool deletes = own->command.verb == QUEUE_DELETE;

    if (!(deletes ? may_delete(own)
                  : (own->command.verb != QUEUE_PATCH || apply_patch(own)) && may_apply(own)) ||
        own->command.dry_run) {
        const struct queue *queue = queue_find(own->turn.admin->uses.scheduler, own->name);

        turn_finish(&own->turn, (struct admin_result){!queue, .queue = deletes ? NULL : queue,
                                                      .changes = own->changes, .tried = own->settings});
        return;
    }
    autofree char *detail = tree_dump(own->settings);
    struct audit_record audit = permit_audit(&own->turn.permit,
                                             own->command.of_team ? (deletes ? "team.delete" : "team.create")
                                             : deletes            ? "queue.delete"
                                                                  : "queue.apply",
                                             own->name, detail);
    struct store *store = own->turn.admin->uses.store;
    const struct queue_row row = {own->name, own->settings};
    if (!deletes_team(own)) {
        store_save_queue(store, &row, own->command.manifest, &audit, on_saved, own);
        return;
    }
    store_begin_group(store, on_saved, own);
    tokens_store_without(own->turn.admin->uses.tokens, &own->turn.permit, own->name);
    store_save_queue(store, &row, NULL, &audit, NULL, NULL);
    store_end_group(store);
}

static void on_read(void *context, const struct store_result *result)
{
    struct queue_turn *own = context;
    struct problem *problem = &own->turn.problem;
    const struct object_row *object = result->objects;
    const struct queue *queue =
        admin_find_queue(own->turn.admin, own->turn.permit.actor.caller, own->name, problem);

    if (!problem_check_store(problem, result->failure) || !queue ||
        !own->plan(own->turn.context, object, &own->command, problem) ||
        !precondition_check(own->command.expected, object->id, object->version, problem))
        turn_refuse(own);
    else if (own->command.verb == QUEUE_KEEP)
        turn_finish(&own->turn, (struct admin_result){.queue = queue, .object = object});
    else
        carry_out(own);
}

/* No queue is being written while this permit is held, so the reader has the latest. */
static void read_queue(void *context)
{
    struct queue_turn *own = context;

    store_list_objects(own->turn.admin->uses.store,
                       &(struct object_filter){RESOURCE_QUEUES, .name = own->name, .limit = 1}, on_read, own);
}

static void clear(void *context)
{
    struct queue_turn *own = context;

    json_decref(own->patched);
    json_decref(own->settings);
    json_decref(own->changes);
}

void admin_command_queue(struct admin *admin, struct actor actor, const char *name,
                         const struct queue_command *command, admin_done *done, void *context)
{
    struct queue_turn *own = xcalloc(1, sizeof *own);

    *own = (struct queue_turn){{admin, carry_out, clear, done, context}, name, *command};
    turn_ask(&own->turn, actor);
}

void admin_plan_queue_command(struct admin *admin, struct actor actor, const char *name, queue_planner *plan,
                              admin_done *done, void *context)
{
    struct queue_turn *own = xcalloc(1, sizeof *own);

    *own = (struct queue_turn){{admin, read_queue, clear, done, context}, name, .plan = plan};
    turn_ask(&own->turn, actor);
}
