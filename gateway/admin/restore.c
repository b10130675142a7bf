/* What a restored gateway holds back, and the admin's word to let that go on. */
#include "gateway/admin/turn.h"

bool admin_awaits_release(const struct admin *admin)
{
    return store_awaits_release(admin->uses.store);
}

const struct member *admin_unheard_cluster(const struct admin *admin)
{
    return lifecycle_is_recovering(admin->uses.lifecycle) ? members_unheard(admin->uses.members) : NULL;
}

void admin_list_unfinished(struct admin *admin, store_done *done, void *context)
{
    store_list_unfinished(admin->uses.store, done, context);
}

bool admin_holds_back(const struct admin *admin, const char *job_id)
{
    const struct intent *intent = lifecycle_find(admin->uses.lifecycle, job_id);

    return intent && admin_awaits_release(admin) && dispatch_would_start(intent);
}

static void on_released(void *context, const struct store_result *result)
{
    struct turn *turn = context;

    if (problem_check_store(&turn->problem, result->failure))
        lifecycle_act_on_all(turn->admin->uses.lifecycle);
    turn_finish(turn, (struct admin_result){0});
}

static void release(void *context)
{
    struct turn *turn = context;
    struct audit_record audit = permit_audit(&turn->permit, "restore.release", "gateway", NULL);

    store_release(turn->admin->uses.store, &audit, on_released, turn);
}

void admin_release(struct admin *admin, struct actor actor, admin_done *done, void *context)
{
    struct turn *turn = xcalloc(1, sizeof *turn);

    *turn = (struct turn){admin, release, NULL, done, context};
    turn_ask(turn, actor);
}
