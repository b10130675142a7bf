/* Which namespaces there are, and whose jobs may go beyond the baseline Pod Security Standard. */
#include "gateway/admin/turn.h"

struct namespace_turn {
    struct turn turn;
    const char *name;
    bool privileged;
};

const struct string_list *admin_privileged_namespaces(struct admin *admin)
{
    return jobs_privileged_namespaces(admin->uses.jobs);
}

static void on_saved(void *context, const struct store_result *result)
{
    struct namespace_turn *own = context;
    struct string_list *privileged = jobs_privileged_namespaces(own->turn.admin->uses.jobs);

    if (problem_check_store(&own->turn.problem, result->failure))
        (own->privileged ? string_list_add : string_list_remove)(privileged, own->name);
    turn_finish(&own->turn, (struct admin_result){0});
}

static void save(void *context)
{
    struct namespace_turn *own = context;
    struct audit_record audit = permit_audit(&own->turn.permit, "namespace.set", own->name,
                                             own->privileged ? "privileged" : "baseline");

    store_set_privileged(own->turn.admin->uses.store, own->name, own->privileged, &audit, on_saved, own);
}

void admin_set_privileged(struct admin *admin, struct actor actor, const char *namespace, bool privileged,
                          admin_done *done, void *context)
{
    struct namespace_turn *own = xcalloc(1, sizeof *own);

    *own = (struct namespace_turn){{admin, save, NULL, done, context}, namespace, privileged};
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
