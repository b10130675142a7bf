#include "api/names.h"
#include "gateway/schedule/mix.h"
#include "gateway/schedule/pass.h"

#include <utlist.h>

static void describe_reach(json_t *description, const struct job *job, const int *sizes)
{
    bool flexible = false, has_gang = false;

    for (int i = 0; i < job->role_count; i++) {
        const struct role *role = &job->roles[i];

        flexible |= role->resizable || role_gang_size(role, sizes[i]) < min_int(sizes[i], role->parallelism);
        has_gang |= role_gang_size(role, sizes[i]) > 0;
    }
    TREE_EACH(item, flexible ? tree_get(description, "roles") : NULL) {
        int limit = min_int(job->roles[TREE_INDEX(item)].parallelism, JOB_MOST_PODS),
            most = min_int(sizes[TREE_INDEX(item)], limit);

        tree_set(item, "most", json_integer(most));
        tree_set(item, "limit", json_integer(limit));
        /* With no minimum, one pod is the gang. */
        if (!has_gang && most)
            tree_set(item, "count", json_integer(1));
        has_gang |= most > 0;
    }
    if (flexible)
        tree_set(description, "shrinks", json_boolean(!job->restart_gang));
}

static void describe_failover(json_t *description, const struct job *job)
{
    enum { DEFAULT_GRACE_SECONDS = 30 };
    int64_t lease, grace = 0;

    if (!clock_parse_duration(job_annotation(job, ANNOTATION_FAILOVER), &lease))
        return;
    for (int i = 0; i < job->role_count; i++)
        grace = max64(grace, tree_int(job->roles[i].template, "spec.terminationGracePeriodSeconds",
                                      DEFAULT_GRACE_SECONDS) *
                                 SECOND);
    tree_set(description, "lease", json_integer(lease));
    tree_set(description, "grace", json_integer(grace));
}

char *shape_describe(const struct job *job, const int *sizes, int priority)
{
    json_auto_t *description = gang_describe(job, sizes);

    tree_set(description, "clusters", tree_string(job_annotation(job, ANNOTATION_CLUSTERS)));
    tree_set(description, "queue", tree_string(job_queue(job)));
    tree_set(description, "priority", priority ? json_integer(priority) : NULL);
    describe_failover(description, job);
    TREE_EACH(role, tree_get(description, "roles")) {
        demand_auto demand = {0};
        resources_auto requests = {0};

        demand_read(&demand, tree_get(role, "pod"));
        demand_total(&demand, (struct demand_defaults){0}, &requests, NULL);
        /* For lists of jobs, which read nothing else of it. */
        json_object_set_new(tree_object(description, "devices"), tree_text(role, "name"),
                            json_integer(resources_accelerators(&requests) / QUANTITY_ONE));
    }
    describe_reach(description, job, sizes);
    return tree_dump_sorted(description);
}

static void read_demand(struct shape *shape, const json_t *description)
{
    if (tree_get(description, "shrinks"))
        shape->reaches = xcalloc((size_t)shape->gang.role_count, sizeof *shape->reaches);
    shape->shrinks = tree_true(description, "shrinks");
    TREE_EACH(item, tree_get(description, "roles")) {
        const struct gang_role *role = &shape->gang.roles[TREE_INDEX(item)];
        resources_auto requests = {0};

        demand_total(&role->demand, (struct demand_defaults){0}, &requests, NULL);
        resources_add(&shape->demand, &requests, role->count);
        if (shape->reaches)
            shape->reaches[TREE_INDEX(item)] = (struct reach){(int)tree_int(item, "most", role->count),
                                                              (int)tree_int(item, "limit", JOB_MOST_PODS)};
    }
}

/* A shape that is not shared is filed under a key that no text equals: its own address. */
static struct shape *create(struct scheduler *scheduler, const char *text, bool shared)
{
    struct shape *shape = xcalloc(1, sizeof *shape);
    json_auto_t *description = tree_parse(text);
    struct error unused;

    *shape = (struct shape){.text = xstrdup(text),
                            .priority = (int)tree_int(description, "priority", 0),
                            .lease = tree_int(description, "lease", 0),
                            .grace = tree_int(description, "grace", 0),
                            .devices = json_incref(tree_get(description, "devices")),
                            .shared = shared};
    shape->queue = queue_get(&scheduler->queues, text_or(tree_text(description, "queue"), DEFAULT_QUEUE));
    gang_read(&shape->gang, description);
    read_demand(shape, description);
    selector_parse(&shape->clusters, text_or(tree_text(description, "clusters"), ""), &unused);
    if (shared)
        HASH_ADD_KEYPTR(hh, scheduler->shapes, shape->text, strlen(shape->text), shape);
    else
        HASH_ADD_KEYPTR(hh, scheduler->shapes, &shape->text, sizeof shape->text, shape);
    return shape;
}

void shape_release(struct scheduler *scheduler, struct shape *shape)
{
    if (!shape || --shape->users)
        return;
    HASH_DEL(scheduler->shapes, shape);
    for (size_t i = 0; i < shape->rest_count; i++) {
        free(shape->rests[i].cluster);
        free(shape->rests[i].reason);
        free(shape->rests[i].message);
    }
    mix_forget(shape);
    json_decref(shape->devices);
    gang_clear(&shape->gang);
    selector_clear(&shape->clusters);
    refusal_clear(&shape->summary);
    resources_clear(&shape->demand);
    free(shape->reaches);
    free(shape->rests);
    free(shape->text);
    free(shape);
}

void ticket_adopt_shape(struct scheduler *scheduler, struct ticket *ticket, struct shape *shape)
{
    bool waits = ticket->prev != NULL;

    ticket_leave(ticket);
    if (shape) {
        shape->users++;
        shape->queue->jobs++;
    }
    if (ticket->shape)
        ticket->shape->queue->jobs--;
    shape_release(scheduler, ticket->shape);
    ticket->shape = shape;
    if (waits && shape)
        ticket_wait(ticket);
}

void ticket_set_shape(struct scheduler *scheduler, struct ticket *ticket, const char *text)
{
    struct shape *shape = NULL;

    if (text)
        HASH_FIND(hh, scheduler->shapes, text, strlen(text), shape);
    ticket_adopt_shape(scheduler, ticket, text && !shape ? create(scheduler, text, true) : shape);
}

void ticket_wait(struct ticket *ticket)
{
    struct shape *shape = ticket->shape;
    struct ticket *later = shape->waiting;

    if (ticket->prev)
        return;
    shape->queue->waiting++;
    shape->waiting_count++;
    /* New jobs go last, and those that come back belong near the front. */
    if (!later || later->prev->seq < ticket->seq) {
        DL_APPEND(shape->waiting, ticket);
        return;
    }
    while (later->seq < ticket->seq)
        later = later->next;
    DL_PREPEND_ELEM(shape->waiting, later, ticket);
}

void ticket_leave(struct ticket *ticket)
{
    if (ticket->claim)
        claim_drop(ticket->claim);
    if (!ticket->prev)
        return;
    DL_DELETE(ticket->shape->waiting, ticket);
    ticket->shape->queue->waiting--;
    ticket->shape->waiting_count--;
    ticket->prev = ticket->next = NULL;
}

void ticket_rest(struct scheduler *scheduler, struct ticket *ticket, const char *cluster, const char *reason,
                 const char *message, int64_t until)
{
    struct rest *rest = NULL;

    if (ticket->shape->shared)
        ticket_adopt_shape(scheduler, ticket, create(scheduler, ticket->shape->text, false));
    struct shape *shape = ticket->shape;
    for (size_t i = 0; i < shape->rest_count; i++)
        if (text_equal(shape->rests[i].cluster, cluster))
            rest = &shape->rests[i];
    if (!rest)
        rest = APPEND(shape->rests, shape->rest_count);
    text_replace(&rest->cluster, cluster);
    text_replace(&rest->reason, reason);
    text_replace(&rest->message, message);
    rest->until = until;
    shape->tried = shape->sought = shape->summarized = 0;
}
