/* How many accelerators a gang comes to can depend on where it goes. Caps, guarantees and the queues' order
 * go by the least that any cluster would charge, and a fit then checks the caps for its own nodes. */
#include "gateway/schedule/search/search.h"

static int least_part(const struct snapshot *snapshot, const struct admitted_pod *pod)
{
    int least = QUANTITY_ONE;

    for (size_t i = 0; pod->wants_device && i < snapshot->class_count; i++)
        if (admission_slots(&snapshot->classes[i]->allocatable, &pod->requests) &&
            admission_selects(snapshot, pod, snapshot->classes[i], NULL))
            least = min_int(least, admission_gpu_part(pod, snapshot->classes[i]));
    return least;
}

static void charge_there(struct resources *charge, const struct snapshot *snapshot, const struct gang *gang)
{
    struct admitted_pod *pods = admission_pods(snapshot, gang);

    for (int i = 0; i < gang->role_count; i++)
        charge_add(charge, &pods[i].requests, NULL, least_part(snapshot, &pods[i]), gang->roles[i].count);
    admission_pods_free(pods, gang->role_count);
}

void shape_weigh(struct shape *shape)
{
    struct scheduler *scheduler = shape->scheduler;
    struct shape_demand *demand = &shape->demand;
    resources_auto least = {0};

    if (demand->weighed_at == scheduler->version ||
        !(demand->depends_on_cluster || scheduler->has_divided_gpus))
        return;
    scheduler_refresh(scheduler);
    demand->weighed_at = scheduler->version;
    for (size_t i = 0; i < scheduler->candidate_count; i++) {
        resources_auto charge = {0};

        scheduler->effort +=
            shape->gang.role_count * (int64_t)(1 + scheduler->candidates[i]->snapshot.class_count);
        charge_there(&charge, &scheduler->candidates[i]->snapshot, &shape->gang);
        if (resources_accelerators(&charge) &&
            (!least.count || resources_accelerators(&charge) < resources_accelerators(&least))) {
            resources_clear(&least);
            resources_default(&least, &charge);
        }
    }
    ARRAY_EACH(amount, least.items, least.count)
        if (resource_is_accelerator(amount->name))
            resources_set(&demand->total, amount->name, 0);
    ARRAY_EACH(amount, demand->total.items, scheduler->candidate_count ? demand->total.count : 0)
        if (resource_is_accelerator(amount->name))
            amount->value = resources_get(&least, amount->name);
}
