/* The tree of queues, and what its caps and guarantees allow. */
#include "gateway/schedule/books/books.h"

#include <limits.h>

static struct queue *find(const struct queues *queues, const char *name)
{
    struct queue_books *books = NULL;

    if (name)
        HASH_FIND_STR(queues->by_name, name, books);
    return books ? books->queue : NULL;
}

static struct queue *find_undeleted(const struct queues *queues, const char *name)
{
    struct queue *queue = find(queues, name);

    return queue && queue->settings ? queue : NULL;
}

const struct queue *queue_find(const struct scheduler *scheduler, const char *name)
{
    return find_undeleted(&scheduler->queues, name);
}

const struct queue *queues_next(const struct scheduler *scheduler, const struct queue *after)
{
    const struct queue_books *next = after ? after->books->hh.next : scheduler->queues.by_name;

    return next ? next->queue : NULL;
}

const struct queue *queues_top(const struct scheduler *scheduler)
{
    return scheduler->queues.top;
}

size_t queues_count(const struct scheduler *scheduler)
{
    return scheduler->queues.count;
}

static void link_tree(struct queues *queues)
{
    queues->top = NULL;
    for (struct queue_books *each = queues->by_name; each; each = each->hh.next)
        each->queue->children = each->queue->parent = NULL;
    for (struct queue_books *each = queues->by_name; each; each = each->hh.next) {
        struct queue *queue = each->queue, *parent = find_undeleted(queues, queue->parent_name);

        queue->parent = queue_is_within(parent, queue) ? NULL : parent;
        struct queue **first = queue->parent ? &queue->parent->children : &queues->top;
        queue->sibling = *first;
        *first = queue;
    }
}

struct queue *queue_get(struct queues *queues, const char *name)
{
    struct queue *queue = find(queues, name);

    if (queue)
        return queue;
    queue = xcalloc(1, sizeof *queue);
    *queue = (struct queue){.name = xstrdup(name),
                            .weight = 1,
                            .sibling = queues->top,
                            .books = xcalloc(1, sizeof *queue->books)};
    queue->books->queue = queue;
    HASH_ADD_KEYPTR(hh, queues->by_name, queue->name, strlen(name), queue->books);
    return queues->top = queue;
}

static void clear_amounts(struct queue *queue)
{
    resources_clear(&queue->used);
    resources_clear(&queue->books->leaving);
    resources_clear(&queue->reserved);
    for (struct share *share = queue->books->shares; share; share = share->hh.next)
        share->held = share->reserved = 0;
}

static void set_settings(struct queue *queue, json_t *settings)
{
    json_incref(settings);
    json_decref(queue->settings);
    queue->settings = settings;
    resources_clear(&queue->cap);
    resources_clear(&queue->guarantee);
    resources_read(&queue->cap, tree_get(settings, "cap"));
    resources_read(&queue->guarantee, tree_get(settings, "guarantee"));
    TREE_EACH_FIELD(model, tree_get(settings, "modelCaps"))
        resources_set(&queue->cap, FORMAT(MODEL_PREFIX "%s", model.key),
                      json_integer_value(model.value) * QUANTITY_ONE);
    queue->weight = (int)tree_int(settings, "weight", 1);
    queue->reclaimable = !json_is_false(tree_get(settings, "reclaimable"));
    queue->closed = tree_is(settings, "state", "Closed");
    queue->has_model_caps = json_object_size(tree_get(settings, "modelCaps")) > 0;
    queue->max_priority = tree_int(settings, "maxPriority", INT32_MAX);
    queue->max_run_time = 0;
    clock_parse_duration(tree_text(settings, "maxRunTime"), &queue->max_run_time);
    queue->max_run_time = min64(queue->max_run_time, INT32_MAX * SECOND);
    queue->is_team = tree_true(settings, "team");
    queue->by_submitter = tree_is(settings, "shareBy", "Submitter");
    queue->half_life = 0;
    clock_parse_duration(tree_text(settings, "usageHalfLife"), &queue->half_life);
    queue->half_life = min64(queue->half_life, INT32_MAX * SECOND);
    text_replace(&queue->parent_name, tree_text(settings, "parent"));
    string_list_clear(&queue->namespaces);
    string_list_read(&queue->namespaces, tree_get(settings, "namespaces"));
}

void queue_configure(struct queues *queues, struct queue *queue, json_t *settings)
{
    queues->count += (settings != NULL) - (queue->settings != NULL);
    queues->remembering -= queue->half_life > 0;
    set_settings(queue, settings);
    queues->remembering += queue->half_life > 0;
    queues->held_has_changed = true;
    link_tree(queues);
    for (struct queue_books *each = queues->by_name; each; each = each->hh.next)
        clear_amounts(each->queue);
}

void queues_clear(struct queues *queues)
{
    struct queue_books *books = queues->by_name;

    HASH_CLEAR(hh, queues->by_name);
    for (struct queue_books *next; books; books = next) {
        struct queue *queue = books->queue;

        next = books->hh.next;
        set_settings(queue, NULL);
        clear_amounts(queue);
        struct share *share = queue->books->shares;
        HASH_CLEAR(hh, queue->books->shares);
        for (struct share *later; share; share = later) {
            later = share->hh.next;
            free(share->submitter);
            free(share);
        }
        free(queue->name);
        free(queue);
        free(books);
    }
}

bool queue_is_within(const struct queue *queue, const struct queue *ancestor)
{
    while (queue && queue != ancestor)
        queue = queue->parent;
    return queue != NULL;
}

int64_t queue_max_run_time(const struct queue *queue)
{
    int64_t least = 0;

    for (; queue; queue = queue->parent)
        if (queue->max_run_time && (!least || queue->max_run_time < least))
            least = queue->max_run_time;
    return least;
}

bool queue_has_model_caps(const struct queue *queue)
{
    return queue && (queue->has_model_caps || queue_has_model_caps(queue->parent));
}

bool queue_takes_namespace(const struct queue *queue, const char *namespace)
{
    return !queue || ((!queue->namespaces.count || string_list_has(&queue->namespaces, namespace)) &&
                      queue_takes_namespace(queue->parent, namespace));
}

static int64_t count(const struct queue *queue, const char *name, enum counting counting)
{
    int64_t amount = counting < COUNT_RESERVED ? resources_counted(&queue->used, name, 1) : 0;

    if (counting == COUNT_STAYING || counting == COUNT_USED_STAYING)
        amount -= resources_counted(&queue->books->leaving, name, 1);
    return counting <= COUNT_STAYING || counting == COUNT_RESERVED
               ? quantity_add(amount, resources_counted(&queue->reserved, name, 1))
               : amount;
}

static char *describe(const char *name, int64_t value)
{
    return *name == *MODEL_PREFIX ? xasprintf("%s %s", resource_format(name, value).text, name + 1)
                                  : resource_describe(name, value);
}

static void explain_cap(const struct queue *queue, const struct amount *cap, int64_t asked,
                        struct refusal *refusal)
{
    autofree char *needs = describe(cap->name, asked);
    int64_t reserved = resources_counted(&queue->reserved, cap->name, 1);

    if (asked > cap->value)
        refusal_set(refusal, "LargerThanCap", "needs %s, and the cap of queue %s is %s", needs, queue->name,
                    quantity_format(cap->value).text);
    else
        refusal_set(refusal, "QueueFull", "needs %s, and queue %s uses %s of its cap of %s%s", needs,
                    queue->name,
                    resource_format(cap->name, resources_counted(&queue->used, cap->name, 1)).text,
                    quantity_format(cap->value).text,
                    reserved ? FORMAT(", with %s reserved for waiting jobs",
                                      resource_format(cap->name, reserved).text)
                             : "");
}

int queue_room(const struct queue *queue, const struct resources *charge, enum counting counting,
               struct refusal *refusal)
{
    int64_t times = INT_MAX;

    for (; queue; queue = queue->parent)
        for (size_t i = 0; i < queue->cap.count; i++) {
            const struct amount *cap = &queue->cap.items[i];
            int64_t asked = resources_counted(charge, cap->name, 1);
            int64_t room = asked > 0 ? cap->value - count(queue, cap->name, counting) : INT64_MAX;

            times = min64(times, room / max64(asked, 1));
            /* One charge of slices has been rounded down. */
            while (times > 1 && times <= JOB_MOST_PODS && resources_counted(charge, cap->name, times) > room)
                times--;
            if (times > 0)
                continue;
            if (refusal)
                explain_cap(queue, cap, asked, refusal);
            return 0;
        }
    return (int)times;
}

static bool speaks_of(const struct queue *queue, const struct resources *demand)
{
    for (size_t i = 0; i < queue->guarantee.count; i++)
        if (queue->guarantee.items[i].value > 0 &&
            resources_counted(demand, queue->guarantee.items[i].name, 1) > 0)
            return true;
    return false;
}

static bool covers(const struct queue *queue, const struct resources *demand)
{
    for (size_t i = 0; i < queue->guarantee.count; i++) {
        const struct amount *sure = &queue->guarantee.items[i];
        int64_t asked = resources_counted(demand, sure->name, 1);

        if (asked > 0 && quantity_add(count(queue, sure->name, COUNT_ALL), asked) > sure->value)
            return false;
    }
    return speaks_of(queue, demand);
}

bool queue_has_guarantee(const struct queue *queue)
{
    return queue && (queue->guarantee.count || queue_has_guarantee(queue->parent));
}

bool queue_is_owed(const struct queue *queue, const struct resources *demand)
{
    return queue && (covers(queue, demand) || queue_is_owed(queue->parent, demand));
}

/* Between two branches of the tree, the highest guarantee on the job's own branch decides. */
static const struct queue *guarantor(const struct queue *queue, const struct resources *demand,
                                     const struct queue *other)
{
    const struct queue *highest = NULL;

    for (; queue && !queue_is_within(other, queue); queue = queue->parent)
        if (speaks_of(queue, demand))
            highest = queue;
    return highest && covers(highest, demand) ? highest : NULL;
}

bool queue_borrows_from(const struct queue *other, const struct queue *queue, const struct resources *demand,
                        const struct resources *held, enum counting counting)
{
    const struct queue *owner = guarantor(queue, demand, other);

    for (size_t i = 0; owner && i < owner->guarantee.count; i++) {
        const char *name = owner->guarantee.items[i].name;
        bool borrows = resources_counted(demand, name, 1) > 0 && resources_counted(held, name, 1) > 0;

        for (const struct queue *level = other; borrows && level && !queue_is_within(queue, level);
             level = level->parent)
            borrows = count(level, name, counting) - resources_counted(&level->books->leaving, name, 1) >
                      resources_get(&level->guarantee, name);
        if (borrows)
            return true;
    }
    return false;
}

bool queue_may_reclaim(const struct queue *queue, const struct resources *demand, const struct queue *other,
                       const struct resources *held)
{
    for (const struct queue *level = other; level && !queue_is_within(queue, level); level = level->parent)
        if (!level->reclaimable)
            return false;
    return queue_borrows_from(other, queue, demand, held, COUNT_USED);
}

/* Half of `next` counts as held, if that is given. */
static double dominant_share(const struct queue *queue, const struct resources *of,
                             const struct resources *next)
{
    double share = 0;

    for (size_t i = 0; i < of->count; i++) {
        const struct amount *whole = &of->items[i];
        double held = (double)count(queue, whole->name, COUNT_ALL) +
                      (next ? (double)resources_counted(next, whole->name, 1) / 2 : 0),
               part = whole->value > 0 ? held / (double)resources_counted(of, whole->name, 1) : 0;

        share = part > share ? part : share;
    }
    return share;
}

double queue_standing(const struct queue *queue, const struct resources *fleet, const struct resources *next)
{
    double filled = dominant_share(queue, &queue->guarantee, NULL);

    if (speaks_of(queue, fleet) && filled < 1)
        return filled - 1;
    /* Counting half the next job rounds shares to the nearest job, where they would else all be rounded up.
     * A queue that holds nothing comes first, however large that job is. */
    double share = count(queue, "pods", COUNT_ALL) ? dominant_share(queue, fleet, next) : 0;
    if (queue->half_life && resources_accelerators(fleet))
        share = (share + queue->books->history.average / (double)resources_accelerators(fleet)) / 2;
    return share / queue->weight;
}
