/* What each cluster's admission has lately done to pods, as jobs' statuses tell it. The next job of the same
 * template is then placed and charged for the pod that will exist. */
#include "api/job/status.h"
#include "clusters/capacity/model/pod_changes.h"
#include "gateway/schedule/books/books.h"

void admitted_remember(struct candidate *candidate, const struct gang_role *role, const json_t *changes)
{
    struct admitted_memory *memory = &candidate->admitted;
    const json_t *before = json_object_get(memory->changes, role->key);

    if (json_object_size(changes) ? !json_equal(before, changes) : before != NULL)
        candidate_reconsider(candidate);
    json_object_del(memory->changes, role->key);
    if (!json_object_size(changes))
        return;
    json_object_set(memory->changes, role->key, (json_t *)changes);
    json_object_set_new(memory->told_at, role->key, json_integer(memory->now));
}

void admitted_remember_requests(struct candidate *candidate, const struct gang *gang, int role,
                                const struct resources *requests)
{
    struct admitted_pod *pods = admission_pods(&candidate->snapshot, gang);
    json_auto_t *changes = pods[role].changes ? json_deep_copy(pods[role].changes) : json_object();
    resources_auto raised = {0};
    resources_auto claimed = {0};

    resources_default(&raised, requests);
    resources_raise_to(&raised, &pods[role].requests);
    resources_add(&raised, &pods[role].requests, -1);
    /* What the pod's device claims come to follows from their templates, which may be edited. */
    ARRAY_EACH(amount, raised.items, raised.count) {
        if (!gang->roles[role].also.device_claims ||
            !(resource_is_accelerator(amount->name) || text_starts(amount->name, RESOURCE_CLAIMED)))
            continue;
        if (pods[role].may_keep_edition)
            resources_set(&claimed, amount->name, amount->value);
        amount->value = 0;
    }
    pod_changes_add(changes, "requests", &raised, 1);
    pod_changes_add(changes, "claimed", &claimed, 1);
    admitted_remember(candidate, &gang->roles[role], changes);
    admission_pods_free(pods, gang->role_count);
}

bool admitted_is_known(const struct candidate *candidate, const struct gang *gang)
{
    ARRAY_EACH(role, gang->roles, gang->role_count)
        if (!json_object_get(candidate->admitted.told_at, role->key))
            return false;
    return true;
}

void admitted_note_asking(struct candidate *candidate, const struct gang *gang)
{
    ARRAY_EACH(role, gang->roles, gang->role_count)
        json_object_set_new(candidate->admitted.told_at, role->key, json_integer(candidate->admitted.now));
}

void workload_learn_pods(const struct workload *workload, struct candidate *candidate,
                         const struct status *status)
{
    const struct gang *gang = &workload->shape->gang;

    for (int i = 0; i < gang->role_count; i++) {
        const json_t *changes = status_role(status, gang->roles[i].name, i)->pod_changes;

        if (changes)
            admitted_remember(candidate, &gang->roles[i], changes);
    }
}
