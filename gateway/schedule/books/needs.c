/* A job's ConfigMaps, Secrets and ServiceAccount change nothing of its demand, and many jobs have their own.
 * So their names are kept with the job, and split its shape only if some cluster lacks one when that matters.
 */
#include "gateway/schedule/policy/pass.h"

char *needs_take(json_t *description)
{
    static const char *const kinds[] = {"ConfigMap", "Secret", "ServiceAccount"};
    json_t *all = tree_get(description, "needs");
    json_auto_t *own = json_object();

    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        tree_copy(own, kinds[i], all, kinds[i]);
        json_object_del(all, kinds[i]);
    }
    if (!json_object_size(all))
        json_object_del(description, "needs");
    return json_object_size(own) ? tree_dump(own) : NULL;
}

json_t *workload_describe(const struct workload *workload)
{
    json_t *description = tree_parse(workload->shape->text);

    if (workload->needs)
        json_object_update_new(tree_object(description, "needs"), tree_parse(workload->needs));
    return description;
}

bool needs_are_met_everywhere(struct scheduler *scheduler, const struct workload *workload)
{
    json_auto_t *needs = tree_parse(workload->needs);
    const struct gang *gang = &workload->shape->gang;

    scheduler_refresh(scheduler);
    TREE_EACH_FIELD(kind, needs)
        TREE_EACH_FIELD(name, kind.value)
            for (size_t i = 0; i < scheduler->candidate_count; i++, scheduler->effort += 20)
                if (!admission_has_object(&scheduler->candidates[i]->snapshot, gang, kind.key, name.key,
                                          NULL))
                    return false;
    return true;
}
