/* What each allocation's queue, and its submitter's share, are charged. */
#include "gateway/schedule/books/books.h"

void charge_add(struct resources *charge, const struct resources *requests, const char *model, int gpu_part,
                int pods)
{
    ARRAY_EACH(amount, requests->items, requests->count) {
        int64_t each = gpu_part < QUANTITY_ONE && resource_is_accelerator(amount->name)
                           ? amount->value / QUANTITY_ONE * gpu_part
                           : amount->value;

        if (!text_starts(amount->name, RESOURCE_CLAIMED))
            resources_set(charge, amount->name,
                          quantity_add(resources_get(charge, amount->name), quantity_times(each, pods)));
    }
    if (!model || !*model)
        return;
    const char *name = FORMAT(MODEL_PREFIX "%s", model);
    resources_set(charge, name,
                  quantity_add(resources_get(charge, name), charge_accelerators(requests, gpu_part, pods)));
}

int64_t charge_accelerators(const struct resources *requests, int gpu_part, int pods)
{
    int64_t each = resources_accelerators(requests);

    return quantity_times(gpu_part < QUANTITY_ONE ? quantity_times(each, gpu_part) / QUANTITY_ONE : each,
                          pods);
}

static void post(const struct allocation *allocation, int sign)
{
    int64_t weight = sign * share_weight(&allocation->charge);

    allocation->shape->share->held += weight;
    allocation->shape->share->reserved += allocation->reservation ? weight : 0;
    for (struct queue *queue = allocation->shape->queue; queue; queue = queue->parent) {
        resources_add(allocation->reservation ? &queue->reserved : &queue->used, &allocation->charge, sign);
        resources_add(&queue->books->leaving, &allocation->leaving, sign);
    }
    allocation->shape->scheduler->queues.held_has_changed = true;
    line_reorder(allocation->shape);
}

static void recount(struct allocation *allocation)
{
    post(allocation, -1);
    resources_clear(&allocation->charge);
    resources_clear(&allocation->leaving);
    if (!allocation->workload ||
        (allocation->reservation && allocation->reservation->force != KEEPS_ROOM_AND_QUOTA))
        return;
    for (int i = 0; i < allocation->shape->gang.role_count; i++) {
        const struct role_allocation *own = &allocation->roles[i];
        int staying =
            own->stuck + (allocation_is_stopping(allocation) || allocation->cut ? 0 : own->pods - own->cut);

        charge_add(&allocation->charge, &own->requests, own->model, own->gpu_part, own->held);
        /* On a silent cluster, nothing can be counted on to leave. */
        if (own->held > staying && !allocation->candidate->facts.trouble)
            charge_add(&allocation->leaving, &own->requests, own->model, own->gpu_part, own->held - staying);
    }
    post(allocation, 1);
}

void allocation_recount(struct allocation *allocation)
{
    if (allocation->recounting == RECOUNT_AT_ONCE)
        recount(allocation);
    else
        allocation->recounting = RECOUNT_OWED;
}

void allocation_defer_count(struct allocation *allocation, bool defers)
{
    if (allocation->recounting == RECOUNT_OWED)
        recount(allocation);
    allocation->recounting = defers ? RECOUNT_DEFERRED : RECOUNT_AT_ONCE;
}

void allocation_suppose_gone(struct allocation *allocation, bool gone)
{
    allocation->cut = gone;
    allocation_recount(allocation);
}
