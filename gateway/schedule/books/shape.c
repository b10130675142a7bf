#include "api/kinds/kinds.h"
#include "api/kube/names.h"
#include "gateway/schedule/policy/pass.h"
#include "gateway/schedule/search/mix.h"

#include <utlist.h>

enum { LONGEST_OWN_NEEDS = 1 << 10 };

static void describe_reach(json_t *description, const struct job *job, const int *sizes)
{
    bool flexible = false, has_gang = false, exceeds_gang = false;

    for (int i = 0; i < job->role_count; i++) {
        const struct role *role = &job->roles[i];

        flexible |= role->resizable || role_gang_size(role, sizes[i]) < min_int(sizes[i], role->parallelism);
        /* Its parallelism may be changed while it runs. */
        flexible |= job->framework->is_one_batch && sizes[i] > 1;
        has_gang |= role_gang_size(role, sizes[i]) > 0;
        exceeds_gang |= role_gang_size(role, sizes[i]) < sizes[i];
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
    if (flexible && exceeds_gang && !job->restart_gang &&
        (job->framework->is_one_batch || text_equal(job_annotation(job, ANNOTATION_GANG), "false")))
        tree_set(description, "turnsOver", json_true());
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

char *shape_describe(const struct job *job, const int *sizes, int priority, const char *submitter)
{
    json_auto_t *description = gang_describe(job, sizes);

    tree_set(description, "clusters", tree_string(job_annotation(job, ANNOTATION_CLUSTERS)));
    tree_set(description, "queue", tree_string(job_queue(job)));
    tree_set(description, "priority", priority ? json_integer(priority) : NULL);
    tree_set(description, "roams", job_annotation(job, ANNOTATION_VOLUMES) ? json_true() : NULL);
    tree_set(description, "submitter", tree_string(submitter));
    describe_failover(description, job);
    describe_reach(description, job, sizes);
    return tree_dump_sorted(description);
}

static void read_demand(struct shape *shape, const json_t *description)
{
    bool claims_devices = false;

    if (tree_get(description, "shrinks"))
        shape->reaches = xcalloc((size_t)shape->gang.role_count, sizeof *shape->reaches);
    shape->accelerators = xcalloc((size_t)shape->gang.role_count, sizeof *shape->accelerators);
    shape->shrinks = tree_true(description, "shrinks");
    shape->turns_over = tree_true(description, "turnsOver");
    TREE_EACH(item, tree_get(description, "roles")) {
        const struct gang_role *role = &shape->gang.roles[TREE_INDEX(item)];
        resources_auto requests = {0};

        demand_total(&role->demand, (struct demand_defaults){0}, &requests, NULL);
        resources_add(&shape->demand, &requests, role->count);
        claims_devices |= role->also.device_claims != NULL;
        if (role->count)
            resources_raise_to(&shape->largest, &requests);
        shape->accelerators[TREE_INDEX(item)] = resources_accelerators(&requests);
        if (shape->reaches)
            shape->reaches[TREE_INDEX(item)] = (struct reach){(int)tree_int(item, "most", role->count),
                                                              (int)tree_int(item, "limit", JOB_MOST_PODS)};
    }
    /* Only a look at a cluster tells what those come to. */
    if (claims_devices)
        resources_clear(&shape->largest);
}

int64_t scheduler_weight_of(const struct scheduler *scheduler, const char *namespace)
{
    return json_integer_value(json_object_get(scheduler->shape_weights, namespace));
}

static void add_weight(struct scheduler *scheduler, const struct shape *shape, int sign)
{
    /* What is read out of a shape's text takes up to about this many times as much. */
    enum { TIMES_TEXT = 5 };
    const char *namespace = shape->gang.namespace;
    int64_t weight =
        scheduler_weight_of(scheduler, namespace) + sign * (int64_t)strlen(shape->text) * TIMES_TEXT;

    if (!scheduler->shape_weights)
        scheduler->shape_weights = json_object();
    if (weight)
        json_object_set_new(scheduler->shape_weights, namespace, json_integer(weight));
    else
        json_object_del(scheduler->shape_weights, namespace);
}

/* A shape that is not shared is filed under a key that no text equals: its own address. */
static struct shape *create(struct scheduler *scheduler, const char *text, bool shared)
{
    struct shape *shape = xcalloc(1, sizeof *shape);
    json_auto_t *description = tree_parse(text);
    struct error unused;

    scheduler->effort += (int64_t)strlen(text) / 4;
    *shape = (struct shape){.scheduler = scheduler,
                            .text = xstrdup(text),
                            .priority = (int)tree_int(description, "priority", 0),
                            .lease = tree_int(description, "lease", 0),
                            .grace = tree_int(description, "grace", 0),
                            .shared = shared};
    shape->queue = queue_get(&scheduler->queues, text_or(tree_text(description, "queue"), DEFAULT_QUEUE));
    shape->share = share_get(shape->queue, text_or(tree_text(description, "submitter"), ""));
    shape->share->shapes++;
    gang_read(&shape->gang, description);
    add_weight(scheduler, shape, 1);
    read_demand(shape, description);
    lessons_read(shape, description);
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
    add_weight(scheduler, shape, -1);
    for (size_t i = 0; i < shape->rest_count; i++) {
        free(shape->rests[i].cluster);
        free(shape->rests[i].reason);
        free(shape->rests[i].message);
        free(shape->rests[i].facts);
    }
    shape->share->shapes--;
    share_prune(shape->queue, shape->share);
    mix_forget(shape);
    lessons_clear(shape);
    free(shape->accelerators);
    gang_clear(&shape->gang);
    selector_clear(&shape->clusters);
    refusal_clear(&shape->summary);
    resources_clear(&shape->demand);
    resources_clear(&shape->largest);
    free(shape->reaches);
    free(shape->rests);
    free(shape->text);
    free(shape);
}

static void adopt(struct scheduler *scheduler, struct workload *workload, struct shape *shape)
{
    bool waits = workload->prev != NULL;

    if (shape == workload->shape)
        return;
    workload_leave(workload);
    if (shape) {
        shape->users++;
        shape->jobs++;
        shape->queue->jobs++;
    }
    if (workload->shape) {
        workload->shape->jobs--;
        workload->shape->queue->jobs--;
    }
    shape_release(scheduler, workload->shape);
    workload->shape = shape;
    if (waits && shape)
        workload_wait(workload);
}

int scheduler_jobs_in(const struct scheduler *scheduler, const char *namespace)
{
    int jobs = 0;

    for (const struct shape *shape = scheduler->shapes; shape; shape = shape->hh.next)
        jobs += text_equal(shape->gang.namespace, namespace) ? shape->jobs : 0;
    return jobs;
}

/* With `keeps_rests`, a shape that has any hands them on. */
static void give_shape(struct scheduler *scheduler, struct workload *workload, const char *text,
                       bool keeps_rests)
{
    struct shape *old = workload->shape, *shape = NULL;

    if (keeps_rests && old->rest_count) {
        shape = create(scheduler, text, false);
        shape->rests = old->rests;
        shape->rest_count = old->rest_count;
        old->rests = NULL;
        old->rest_count = 0;
    } else if (text) {
        HASH_FIND(hh, scheduler->shapes, text, strlen(text), shape);
    }
    adopt(scheduler, workload, text && !shape ? create(scheduler, text, true) : shape);
}

static void take_text(struct scheduler *scheduler, struct workload *workload, const char *text,
                      bool keeps_rests)
{
    json_auto_t *description = text && strstr(text, "\"needs\"") ? tree_parse(text) : NULL;

    free(workload->needs);
    workload->needs = description ? needs_take(description) : NULL;
    /* A long list stays in the shape, where it is counted. */
    if (workload->needs && strlen(workload->needs) > LONGEST_OWN_NEEDS)
        text_replace(&workload->needs, NULL);
    autofree char *common = workload->needs ? tree_dump_sorted(description) : NULL;
    give_shape(scheduler, workload, text_or(common, text), keeps_rests);
}

void workload_set_shape(struct scheduler *scheduler, struct workload *workload, const char *text)
{
    take_text(scheduler, workload, text, false);
}

void workload_amend_shape(struct scheduler *scheduler, struct workload *workload, const char *text)
{
    take_text(scheduler, workload, text, true);
}

void workload_copy_shape(struct scheduler *scheduler, struct workload *workload, const struct workload *other)
{
    text_replace(&workload->needs, other->needs);
    adopt(scheduler, workload, other->shape);
}

bool workload_heed_needs(struct scheduler *scheduler, struct workload *workload)
{
    /* Its reservation was made where it had them, and would go with its shape. */
    if (!workload->needs || workload->reservation || needs_are_met_everywhere(scheduler, workload))
        return false;
    json_auto_t *description = workload_describe(workload);
    autofree char *text = tree_dump_sorted(description);
    text_replace(&workload->needs, NULL);
    give_shape(scheduler, workload, text, true);
    return true;
}

/* A job that is not the first of its shape may still be one to backfill. */
static void note_eligible(struct workload *workload)
{
    line_update(workload->shape);
    if (!workload->frozen && workload->shape->scheduler->reservations && workload_run_time(workload))
        line_retry(workload->shape);
}

void workload_freeze(struct workload *workload, bool frozen)
{
    if (workload->frozen == frozen)
        return;
    workload->frozen = frozen;
    if (workload->reservation)
        workload->shape->scheduler->sweep.as_of = 0;
    if (workload->prev)
        note_eligible(workload);
}

void workload_wait(struct workload *workload)
{
    struct shape *shape = workload->shape;
    struct workload *later = shape->waiting;

    if (workload->prev)
        return;
    shape->queue->waiting++;
    shape->waiting_count++;
    /* New jobs go last, and those that come back belong near the front. */
    if (!later || later->prev->seq < workload->seq) {
        DL_APPEND(shape->waiting, workload);
    } else {
        while (later->seq < workload->seq)
            later = later->next;
        DL_PREPEND_ELEM(shape->waiting, later, workload);
    }
    note_eligible(workload);
}

void workload_leave(struct workload *workload)
{
    if (workload->reservation)
        reservation_drop(workload->reservation);
    if (!workload->prev)
        return;
    DL_DELETE(workload->shape->waiting, workload);
    workload->shape->queue->waiting--;
    workload->shape->waiting_count--;
    workload->prev = workload->next = NULL;
    line_update(workload->shape);
}

struct rest *workload_rest(struct scheduler *scheduler, struct workload *workload, const char *cluster,
                           const char *reason, const char *message)
{
    struct rest *rest = NULL;

    if (workload->shape->shared)
        adopt(scheduler, workload, create(scheduler, workload->shape->text, false));
    struct shape *shape = workload->shape;
    for (size_t i = 0; i < shape->rest_count; i++)
        if (text_equal(shape->rests[i].cluster, cluster))
            rest = &shape->rests[i];
    if (!rest)
        rest = APPEND(shape->rests, shape->rest_count);
    text_replace(&rest->cluster, cluster);
    text_replace(&rest->reason, reason);
    text_replace(&rest->message, message);
    text_replace(&rest->facts, NULL);
    rest->count++;
    shape->no_place_at = shape->no_place_aside_at = shape->no_victims_at = shape->summarized = 0;
    return rest;
}
