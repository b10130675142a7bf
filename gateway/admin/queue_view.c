/* The queues that a caller may see, and what each holds. */
#include "gateway/admin/turn.h"

static int64_t whole_accelerators(const struct resources *resources)
{
    return quantity_ceiling(resources_accelerators(resources));
}

/* A limit on slices adds nothing to one on their accelerator, which covers them. */
static int64_t accelerator_limit(const struct resources *limits)
{
    resources_auto outermost = {0};

    ARRAY_EACH(limit, limits->items, limits->count) {
        const char *whole = resource_whole(limit->name);

        if (whole && (text_equal(whole, limit->name) || !resources_has(limits, whole)))
            resources_set(&outermost, limit->name, limit->value);
    }
    return whole_accelerators(&outermost);
}

/* `by_model` may be NULL. */
static void split_amounts(const struct resources *amounts, struct resources *plain,
                          struct resources *by_model)
{
    ARRAY_EACH(amount, amounts->items, amounts->count) {
        bool of_model = *amount->name == *MODEL_PREFIX;

        if (amount->value > 0 && (by_model || !of_model))
            resources_set(of_model ? by_model : plain, amount->name + of_model, amount->value);
    }
}

static void count_jobs(const struct queue *queue, struct queue_usage *usage)
{
    usage->running += queue->running;
    usage->waiting += queue->waiting;
    for (const struct queue *child = queue->children; child; child = child->sibling)
        count_jobs(child, usage);
}

/* The part of its use that is within its own guarantee, or within those of the queues below it. */
static int64_t guaranteed_use(const struct queue *queue, const char *resource)
{
    int64_t below = 0;

    for (const struct queue *child = queue->children; child; child = child->sibling)
        below = quantity_add(below, guaranteed_use(child, resource));
    return min64(resources_counted(&queue->used, resource, 1),
                 max64(resources_get(&queue->guarantee, resource), below));
}

struct queue_usage queue_usage_of(const struct queue *queue)
{
    struct queue_usage usage = {.gpus_guaranteed = accelerator_limit(&queue->guarantee), .gpus_cap = -1};

    split_amounts(&queue->used, &usage.used, &usage.used_by_model);
    split_amounts(&queue->reserved, &usage.reserved, NULL);
    for (size_t i = 0; i < usage.used.count; i++) {
        const char *name = usage.used.items[i].name;

        if (!resources_has(&queue->guarantee, name))
            name = text_or(resource_whole(name), name);
        int64_t over = resources_counted(&queue->used, name, 1) - guaranteed_use(queue, name);
        if (over > 0)
            resources_set(&usage.borrowed, name, over);
    }
    for (size_t i = 0; i < queue->cap.count; i++)
        if (resource_is_accelerator(queue->cap.items[i].name))
            usage.gpus_cap = accelerator_limit(&queue->cap);
    /* A cap on one kind is none on the sum. */
    for (size_t i = 0; i < usage.used.count; i++)
        if (resource_is_accelerator(usage.used.items[i].name) &&
            !resources_has(&queue->cap, usage.used.items[i].name) &&
            !resources_has(&queue->cap, resource_whole(usage.used.items[i].name)))
            usage.gpus_cap = -1;
    usage.gpus_used = whole_accelerators(&usage.used);
    usage.gpus_borrowed = whole_accelerators(&usage.borrowed);
    count_jobs(queue, &usage);
    return usage;
}

void queue_usage_clear(struct queue_usage *usage)
{
    resources_clear(&usage->used);
    resources_clear(&usage->borrowed);
    resources_clear(&usage->reserved);
    resources_clear(&usage->used_by_model);
}

static bool is_open_to(const struct admin *admin, const struct queue *queue, const char *namespace)
{
    if (!jobs_may_use_queue(admin->uses.jobs, queue, namespace))
        return false;
    for (const struct queue *child = queue->children; child; child = child->sibling)
        if (is_open_to(admin, child, namespace))
            return true;
    return !queue->children;
}

static bool is_shown(const struct admin *admin, const struct queue *queue, const struct caller *caller)
{
    for (size_t i = 0; queue && i < caller->namespaces.count; i++)
        if (is_open_to(admin, queue, caller->namespaces.items[i]))
            return true;
    return !caller_namespaces(caller);
}

const struct queue *admin_find_queue(struct admin *admin, const struct caller *caller, const char *name,
                                     struct problem *problem)
{
    const struct queue *queue = queue_find(admin->uses.scheduler, name);

    if (queue && is_shown(admin, queue, caller))
        return queue;
    problem_set(problem, PROBLEM_NOT_FOUND, NULL,
                "there is no queue \"%.100s\"; `muster queue list` shows them", name);
    return NULL;
}

bool admin_hides_queue(struct admin *admin, const struct caller *caller, const char *name)
{
    return !is_shown(admin, queue_find(admin->uses.scheduler, name), caller);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(const struct queue *const *)a)->name, (*(const struct queue *const *)b)->name);
}

static void visit_siblings(const struct admin *admin, const struct queue *siblings,
                           const struct caller *caller,
                           void (*visit)(void *context, const struct queue *queue), void *context)
{
    autofree const struct queue **sorted = NULL;
    size_t count = 0;

    for (; siblings; siblings = siblings->sibling)
        if (siblings->settings)
            *APPEND(sorted, count) = siblings;
    mem_sort(sorted, count, sizeof *sorted, compare_names);
    for (size_t i = 0; i < count; i++) {
        if (is_shown(admin, sorted[i], caller))
            visit(context, sorted[i]);
        visit_siblings(admin, sorted[i]->children, caller, visit, context);
    }
}

void admin_each_queue(struct admin *admin, const struct caller *caller,
                      void (*visit)(void *context, const struct queue *queue), void *context)
{
    visit_siblings(admin, queues_top(admin->uses.scheduler), caller, visit, context);
}
