/* What other folders read of an allocation, and what is stored of it for a restart. */
#include "api/job/status.h"
#include "gateway/schedule/books/books.h"

struct allocation_view allocation_view(const struct allocation *allocation)
{
    const struct shape *shape = allocation->shape;

    return (struct allocation_view){.namespace = shape->gang.namespace,
                                    .queue = shape->queue,
                                    .choice = allocation->placement.choice,
                                    .profiles = allocation->profiles,
                                    .role_count = shape->gang.role_count,
                                    .revision = allocation->revision,
                                    .flexible = shape->terms.reaches != NULL,
                                    .paused = allocation->turnover.paused,
                                    .yields = allocation->yields_to != NULL,
                                    .reported = allocation->reported,
                                    .preempted_others = allocation->preempted_others};
}

const struct reach *allocation_reaches(const struct allocation *allocation)
{
    const struct shape *placed = allocation->shape,
                       *edited = allocation->workload ? allocation->workload->shape : NULL;

    return edited && edited->terms.reaches && edited->gang.role_count == placed->gang.role_count
               ? edited->terms.reaches
               : placed->terms.reaches;
}

struct allocation_role allocation_role(const struct allocation *allocation, int role)
{
    const struct shape *shape = allocation->shape;
    const struct role_allocation *own = &allocation->roles[role];

    return (struct allocation_role){.name = shape->gang.roles[role].name,
                                    .pods = own->pods,
                                    .parallelism = allocation->turnover.paused ? 0 : own->pods,
                                    .limit = shape->terms.reaches ? allocation_reaches(allocation)[role].limit
                                                                  : own->pods,
                                    .model = own->model,
                                    .model_label = own->model_label,
                                    .division = own->division};
}

char *allocation_describe_nodes(const struct allocation *allocation)
{
    struct text text = {0};

    for (int i = 0; i < allocation->shape->gang.role_count; i++)
        assignment_write(&allocation->roles[i].assignment, &text);
    return text_take(&text);
}

json_t *allocation_describe_usage(const struct allocation *allocation)
{
    json_t *usage = json_object();
    const char *main_model = "";

    for (int i = allocation->shape->gang.role_count; i-- > 0;)
        main_model = text_or(allocation->roles[i].model, main_model);
    ARRAY_EACH(own, allocation->roles, allocation->shape->gang.role_count) {
        /* A launcher's cost goes with the model that its workers are on. */
        const char *model = text_or(own->model, main_model);
        const json_t *before = json_object_get(usage, model);
        json_int_t gpus = charge_accelerators(&own->requests, own->gpu_part, own->held),
                   unpriced = quantity_times(gpus, QUANTITY_ONE - own->priced) / QUANTITY_ONE,
                   unpriced_pods = gpus ? 0 : own->held * (QUANTITY_ONE - own->priced),
                   cost = (json_int_t)(own->cost * own->held * COST_ONE);

        if (gpus || cost || unpriced_pods)
            json_object_set_new(usage, model,
                                json_pack("{s:I,s:I,s:I,s:I}", "unpricedPods",
                                          unpriced_pods + tree_int(before, "unpricedPods", 0), "gpus",
                                          gpus + tree_int(before, "gpus", 0), "unpriced",
                                          unpriced + tree_int(before, "unpriced", 0), "cost",
                                          cost + tree_int(before, "cost", 0)));
    }
    return usage;
}

json_t *allocation_describe(const struct allocation *allocation)
{
    json_t *roles = json_array();

    ARRAY_EACH(own, allocation->roles, allocation->shape->gang.role_count)
        json_array_append_new(
            roles,
            json_pack("{s:O*,s:o*,s:i,s:i,s:o,s:o*,s:s*,s:f,s:I}", "division", own->division, "gpuPart",
                      own->gpu_part < QUANTITY_ONE ? json_integer(own->gpu_part) : NULL, "pods", own->pods,
                      "held", own->held, "requests", resources_to_json(&own->requests), "model",
                      tree_string(own->model), "modelLabel", own->model_label, "cost", own->cost, "priced",
                      (json_int_t)own->priced));
    return json_pack("{s:s*,s:I,s:o,s:o*,s:o*}", "profiles", allocation->profiles, "since",
                     (json_int_t)allocation->since, "roles", roles, "preemptedOthers",
                     allocation->preempted_others ? json_true() : NULL, "backfilled",
                     allocation->backfilled ? json_true() : NULL);
}

struct allocation *allocation_restore(struct workload *workload, struct candidate *candidate, const char *key,
                                      const json_t *description)
{
    struct allocation *allocation;

    /* An allocation of this key may be left from before the attempt was given up for lost. */
    HASH_FIND_STR(candidate->allocations, key, allocation);
    if (allocation)
        allocation_destroy(allocation);
    allocation = allocation_create(workload, candidate, key, NULL);
    for (int i = 0; i < allocation->shape->gang.role_count; i++) {
        const json_t *role = json_array_get(tree_get(description, "roles"), (size_t)i);
        struct role_allocation *own = &allocation->roles[i];

        own->pods = own->wanted = (int)tree_int(role, "pods", own->pods);
        own->held = (int)tree_int(role, "held", own->pods);
        own->model = xstrdup(tree_text(role, "model"));
        own->model_label = xstrdup(tree_text(role, "modelLabel"));
        own->division = json_incref(tree_get(role, "division"));
        own->gpu_part = (int)tree_int(role, "gpuPart", QUANTITY_ONE);
        own->cost = json_number_value(tree_get(role, "cost"));
        own->priced = tree_int(role, "priced", own->cost > 0 ? QUANTITY_ONE : 0);
        resources_auto charged = {0};
        resources_read(&charged, tree_get(role, "requests"));
        resources_raise_to(&own->requests, &charged);
    }
    allocation->profiles = xstrdup(tree_text(description, "profiles"));
    allocation->preempted_others = tree_true(description, "preemptedOthers");
    allocation->backfilled = tree_true(description, "backfilled");
    placement_assume(&allocation->placement, candidate, allocation->shape, allocation, NULL);
    allocation_start(allocation, tree_int(description, "since", 0));
    return allocation;
}
