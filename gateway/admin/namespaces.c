/* Which namespaces there are, and what their jobs may do beyond the baseline Pod Security Standard. */
#include "api/check/grants.h"
#include "gateway/admin/turn.h"

struct namespace_turn {
    struct turn turn;
    const char *name;
    const json_t *change;
    struct string_list grants; /* The namespace has these once the change is stored. */
    struct text detail;
};

const json_t *admin_grants(struct admin *admin)
{
    return jobs_grants(admin->uses.jobs);
}

static void clear(void *context)
{
    struct namespace_turn *own = context;

    string_list_clear(&own->grants);
    text_clear(&own->detail);
}

static void on_saved(void *context, const struct store_result *result)
{
    struct namespace_turn *own = context;
    json_t *all = jobs_grants(own->turn.admin->uses.jobs);
    bool stored = problem_check_store(&own->turn.problem, result->failure);

    if (stored && own->grants.count)
        json_object_set_new(all, own->name, string_list_to_json(&own->grants));
    else if (stored)
        json_object_del(all, own->name);
    turn_finish(&own->turn, (struct admin_result){0});
}

static void set_level(struct namespace_turn *own, const char *level)
{
    if (text_equal(level, "privileged"))
        string_list_add(&own->grants, GRANT_EVERYTHING);
    else
        string_list_clear(&own->grants);
    text_printf(&own->detail, "%s", level);
}

/* `verb` is a list of a GrantChange. Withdrawing what is not granted is an error, since an admin who has
 * misspelt a grant would take it for gone. */
static bool apply_list(struct namespace_turn *own, const char *verb)
{
    struct problem *problem = &own->turn.problem;
    bool allows = text_equal(verb, "allow");
    struct error error;

    TREE_EACH(item, tree_get(own->change, verb)) {
        autofree char *grant = grant_read(json_string_value(item), &error);
        const char *field = FORMAT("%s[%zu]", verb, TREE_INDEX(item));

        if (!grant)
            return problem_set(problem, PROBLEM_INVALID, field, "%s", error.text);
        if (!allows && !string_list_has(&own->grants, grant))
            return problem_set(
                problem, PROBLEM_INVALID, field,
                "namespace %s has no grant %s; `muster namespace list` shows those that it has", own->name,
                grant);
        (allows ? string_list_add : string_list_remove)(&own->grants, grant);
        if (own->grants.count > MOST_GRANTS)
            return problem_set(problem, PROBLEM_INVALID, field,
                               "namespace %s would have over %d grants, which is the most; withdraw some",
                               own->name, MOST_GRANTS);
        text_join(&own->detail, ", ", "%s %s", verb, grant);
    }
    return true;
}

static void save(void *context)
{
    struct namespace_turn *own = context;
    const char *level = tree_text(own->change, "podSecurity");

    string_list_read(&own->grants, json_object_get(admin_grants(own->turn.admin), own->name));
    if (level)
        set_level(own, level);
    else if (apply_list(own, "withdraw") && apply_list(own, "allow") && !own->detail.length)
        problem_set(&own->turn.problem, PROBLEM_INVALID, "allow",
                    "is empty, and so is withdraw; name a grant");
    if (own->turn.problem.kind) {
        turn_refuse(own);
        return;
    }
    struct audit_record audit = permit_audit(&own->turn.permit, level ? "namespace.set" : "namespace.grant",
                                             own->name, own->detail.data);
    store_set_grants(own->turn.admin->uses.store, own->name, &own->grants, &audit, on_saved, own);
}

void admin_change_grants(struct admin *admin, struct actor actor, const char *namespace, const json_t *change,
                         admin_done *done, void *context)
{
    struct namespace_turn *own = xcalloc(1, sizeof *own);

    *own = (struct namespace_turn){{admin, save, clear, done, context}, namespace, change};
    turn_ask(&own->turn, actor);
}

void admin_each_namespace(struct admin *admin, const struct caller *caller,
                          void (*visit)(void *context, const char *name), void *context)
{
    struct scheduler *scheduler = admin->uses.scheduler;

    for (size_t i = 0; scheduler_cluster_at(scheduler, i); i++)
        for (const struct snapshot_namespace *each =
                 candidate_snapshot(scheduler_cluster_at(scheduler, i))->namespaces;
             each; each = each->hh.next)
            if (caller_sees(caller, each->name))
                visit(context, each->name);
}
