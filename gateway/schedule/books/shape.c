/* Shapes are made from specs, shared by equal jobs, and freed with their last user. */
#include "api/kube/names.h"
#include "api/render/render.h"
#include "gateway/schedule/books/books.h"

static void add_up_demand(struct shape_demand *demand, const struct gang *gang)
{
    bool claims_devices = false;

    demand->accelerators = xcalloc((size_t)gang->role_count, sizeof *demand->accelerators);
    for (int i = 0; i < gang->role_count; i++) {
        const struct gang_role *role = &gang->roles[i];
        resources_auto requests = {0};

        demand_total(&role->demand, (struct demand_defaults){0}, &requests, NULL);
        resources_add(&demand->total, &requests, role->count);
        claims_devices |= role->also.device_claims != NULL;
        ARRAY_EACH(amount, requests.items, requests.count)
            if (gang_role_may_leave_unlisted(role, amount->name)) {
                amount->value = 0;
                demand->depends_on_cluster = true;
            }
        if (role->count)
            resources_raise_to(&demand->largest, &requests);
        demand->accelerators[i] = resources_accelerators(&requests);
    }
    /* Only a look at a cluster tells what device claims come to. */
    demand->depends_on_cluster |= claims_devices;
    if (claims_devices)
        resources_clear(&demand->largest);
}

static void clear_demand(struct shape_demand *demand)
{
    ARRAY_EACH(sample, demand->samples, demand->sample_count)
        free(sample->rules);
    free(demand->samples);
    free(demand->accelerators);
    resources_clear(&demand->total);
    resources_clear(&demand->largest);
}

const char *shape_home(const struct shape *shape)
{
    return shape->stays_with_volumes ? shape->terms.home.cluster : NULL;
}

bool shape_is_at_home(const struct shape *shape, const struct candidate *candidate)
{
    const struct volume_location *home = &shape->terms.home;

    if (!shape_home(shape))
        return true;
    if (home->identity && candidate->facts.identity)
        return text_equal(home->identity, candidate->facts.identity);
    return text_equal(home->cluster, candidate->facts.name);
}

static void tell_gang_of_claims(struct shape *shape)
{
    const char *claims = child_kinds[CHILD_CLAIM].plural;

    shape->gang.roams = shape->terms.roams;
    shape->gang.has_own_claims = shape->terms.home.cluster && !shape->terms.roams;
    /* The claims that the job makes for itself are in its namespace's quota by now. */
    if (shape_home(shape) && resources_has(&shape->gang.objects, claims))
        resources_set(&shape->gang.objects, claims, 0);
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

static int compare_needs(const void *left, const void *right)
{
    const struct label *a = left, *b = right;

    return text_equal(a->key, b->key) ? strcmp(a->value, b->value) : strcmp(a->key, b->key);
}

/* Takes over the text, and the spec's terms. */
static struct shape *create(struct scheduler *scheduler, struct shape_spec *spec, char *text)
{
    struct shape *shape = xcalloc(1, sizeof *shape);
    struct error unused;

    scheduler->effort += (int64_t)strlen(text) / 4;
    *shape = (struct shape){.scheduler = scheduler,
                            .text = text,
                            .terms = spec->terms,
                            .stays_with_volumes = !spec->terms.roams && shape_spec_has_claims(spec),
                            .queue = queue_get(&scheduler->queues, text_or(spec->queue, DEFAULT_QUEUE))};
    spec->terms = (struct shape_terms){0};
    shape->share = share_get(shape->queue, text_or(spec->submitter, ""));
    shape->share->shapes++;
    gang_read(&shape->gang, spec->gang);
    /* A refusal names the first missing object, which must not depend on how the spec was put together. */
    mem_sort(shape->gang.needs.items, shape->gang.needs.count, sizeof *shape->gang.needs.items,
             compare_needs);
    tell_gang_of_claims(shape);
    add_weight(scheduler, shape, 1);
    add_up_demand(&shape->demand, &shape->gang);
    selector_parse(&shape->clusters, text_or(spec->clusters, ""), &unused);
    return shape;
}

struct shape *shape_find(const struct scheduler *scheduler, const char *text)
{
    struct shape *shape;

    HASH_FIND_STR(scheduler->shapes, text, shape);
    return shape;
}

struct shape *shape_get(struct scheduler *scheduler, struct shape_spec *spec)
{
    char *text = shape_spec_encode(spec);
    struct shape *shape = shape_find(scheduler, text);

    if (shape) {
        free(text);
        return shape;
    }
    shape = create(scheduler, spec, text);
    shape->shared = true;
    HASH_ADD_KEYPTR(hh, scheduler->shapes, text, strlen(text), shape);
    return shape;
}

struct shape *shape_create_own(struct scheduler *scheduler, struct shape_spec *spec)
{
    struct shape *shape = create(scheduler, spec, shape_spec_encode(spec));

    /* The shape is filed under a key that no text equals: the address of its own. */
    HASH_ADD_KEYPTR(hh, scheduler->shapes, &shape->text, sizeof shape->text, shape);
    return shape;
}

void shape_release(struct shape *shape)
{
    if (!shape || --shape->users)
        return;
    HASH_DEL(shape->scheduler->shapes, shape);
    add_weight(shape->scheduler, shape, -1);
    ARRAY_EACH(backoff, shape->backoffs, shape->backoff_count) {
        free(backoff->cluster);
        free(backoff->reason);
        free(backoff->message);
        free(backoff->digest);
    }
    shape->share->shapes--;
    share_prune(shape->queue, shape->share);
    gang_clear(&shape->gang);
    shape_terms_clear(&shape->terms);
    clear_demand(&shape->demand);
    selector_clear(&shape->clusters);
    refusal_clear(&shape->summary);
    free(shape->backoffs);
    free(shape->text);
    free(shape);
}

int scheduler_jobs_in(const struct scheduler *scheduler, const char *namespace)
{
    int jobs = 0;

    for (const struct shape *shape = scheduler->shapes; shape; shape = shape->hh.next)
        jobs += text_equal(shape->gang.namespace, namespace) ? shape->jobs : 0;
    return jobs;
}
