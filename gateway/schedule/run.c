/* What placed jobs hold. A queue is charged for a pod from before it can exist until it is confirmed gone. */
#include "gateway/schedule/pass.h"

void charge_add(struct resources *charge, const struct resources *requests, const char *model, int pods)
{
    resources_add(charge, requests, pods);
    if (!model || !*model)
        return;
    const char *name = FORMAT(MODEL_MARK "%s", model);
    resources_set(
        charge, name,
        quantity_add(resources_get(charge, name), quantity_times(resources_accelerators(requests), pods)));
}

const struct node_class *fit_class_of(const struct fit *fit, int role)
{
    for (size_t i = 0; i < fit->spot_count; i++)
        if (fit->spots[i].role == role)
            return fit->spots[i].group->class;
    return NULL;
}

static void post(const struct run *run, int sign)
{
    for (struct queue *queue = run->shape->queue; queue; queue = queue->parent) {
        resources_add(run->claim ? &queue->reserved : &queue->used, &run->charge, sign);
        resources_add(&queue->leaving, &run->leaving, sign);
    }
}

void run_recount(struct run *run)
{
    post(run, -1);
    resources_clear(&run->charge);
    resources_clear(&run->leaving);
    if (!run->ticket || (run->claim && !run->claim->counted))
        return;
    for (int i = 0; i < run->shape->gang.role_count; i++) {
        const struct seat *seat = &run->seats[i];
        int staying = run->stopping || run->cut ? 0 : seat->pods - seat->cut;

        charge_add(&run->charge, &seat->requests, seat->model, seat->held);
        /* On a silent cluster, nothing can be counted on to leave. */
        if (seat->held > staying && !run->candidate->trouble)
            charge_add(&run->leaving, &seat->requests, seat->model, seat->held - staying);
    }
    post(run, 1);
}

/* A cap on a model holds only if the pods cannot land on another. */
static void seat_on(struct seat *seat, const struct node_class *class, const struct queue *queue)
{
    seat->cost = class->cost * node_class_share(class, &seat->requests, 1);
    if (!resources_accelerators(&seat->requests))
        return;
    text_replace(&seat->model, class->model);
    text_replace(&seat->model_label, queue_has_model_caps(queue) ? class->model_label : NULL);
}

void run_wish(const struct run *run, bool wishing)
{
    for (int i = 0; i < run->shape->gang.role_count; i++) {
        run->shape->gang.roles[i].wishes = run->seats[i].seating.marks;
        run->shape->gang.roles[i].wish_count = wishing ? run->seats[i].seating.count : 0;
    }
}

void run_seat(struct run *run, const struct fit *fit, int first_rank)
{
    autofree int *seated = xcalloc((size_t)fit->role_count, sizeof *seated);

    for (size_t i = 0; i < fit->spot_count; i++) {
        const struct spot *spot = &fit->spots[i];

        seating_set(&run->seats[spot->role].seating, first_rank + seated[spot->role], spot->pods, spot->mark);
        seated[spot->role] += spot->pods;
    }
}

char *run_describe_seating(const struct run *run)
{
    struct text text = {0};

    for (int i = 0; i < run->shape->gang.role_count; i++)
        seating_write(&run->seats[i].seating, &text);
    return text_take(&text);
}

struct run *run_create(struct ticket *ticket, struct candidate *candidate, const char *key,
                       const struct fit *fit)
{
    struct run *run = xcalloc(1, sizeof *run);
    struct shape *shape = ticket->shape;
    struct admitted_pod *pods = admission_pods(&candidate->site, &shape->gang);
    const struct node_class *with_devices = NULL;

    *run = (struct run){.key = xstrdup(key),
                        .ticket = ticket,
                        .shape = shape,
                        .candidate = candidate,
                        .revision = 1,
                        .seats = xcalloc((size_t)shape->gang.role_count, sizeof *run->seats)};
    shape->users++;
    for (int i = 0; fit && i < shape->gang.role_count && !with_devices; i++)
        with_devices = pods[i].wants_device ? fit_class_of(fit, i) : NULL;
    for (int i = 0; i < shape->gang.role_count; i++) {
        struct seat *seat = &run->seats[i];
        const struct node_class *class = fit ? fit_class_of(fit, i) : NULL;

        seat->pods = seat->held = seat->wanted = shape->gang.roles[i].count;
        resources_default(&seat->requests, &pods[i].requests);
        if (!class && with_devices &&
            admission_exclusion(&candidate->site, &pods[i], with_devices, NULL) == NOT_EXCLUDED)
            class = with_devices;
        if (class)
            seat_on(seat, class, shape->queue);
    }
    admission_pods_free(pods, shape->gang.role_count);
    if (fit)
        run_seat(run, fit, 0);
    HASH_ADD_KEYPTR(hh, candidate->runs, run->key, strlen(run->key), run);
    return run;
}

static struct run *start(struct run *run, int64_t since)
{
    struct queue *queue = run->shape->queue;

    queue->lowest_priority =
        queue->running++ ? min_int(queue->lowest_priority, run->shape->priority) : run->shape->priority;
    run->since = since;
    run_recount(run);
    return run;
}

struct run *run_begin(struct scheduler *scheduler, const struct decision *decision, const char *key,
                      int64_t now)
{
    struct run *run = run_create(decision->ticket, decision->candidate, key, decision->fit);
    struct shape *shape = run->shape;

    for (int i = 0; shape->reaches && !decision->fit->new_nodes && i < shape->gang.role_count; i++)
        run->seats[i].wanted = shape->reaches[i].most;
    promise_make(&run->promise, run->candidate, shape, run, decision->fit);
    return start(run, now);
}

json_t *run_describe(const struct run *run)
{
    json_t *roles = json_array();

    for (const struct seat *seat = run->seats; seat < run->seats + run->shape->gang.role_count; seat++)
        json_array_append_new(roles, json_pack("{s:i,s:i,s:o,s:o*,s:s*,s:f}", "pods", seat->pods, "held",
                                               seat->held, "requests", resources_to_json(&seat->requests),
                                               "model", tree_string(seat->model), "modelLabel",
                                               seat->model_label, "cost", seat->cost));
    return json_pack("{s:I,s:o}", "since", (json_int_t)run->since, "roles", roles);
}

struct run *run_restore(struct scheduler *scheduler, struct ticket *ticket, struct candidate *candidate,
                        const char *key, const json_t *description)
{
    struct run *run;

    /* What is left of it from before it was given up for lost. */
    HASH_FIND_STR(candidate->runs, key, run);
    if (run)
        run_destroy(scheduler, run);
    run = run_create(ticket, candidate, key, NULL);
    for (int i = 0; i < run->shape->gang.role_count; i++) {
        const json_t *role = json_array_get(tree_get(description, "roles"), (size_t)i);
        struct seat *seat = &run->seats[i];

        seat->pods = seat->wanted = (int)tree_int(role, "pods", seat->pods);
        seat->held = (int)tree_int(role, "held", seat->pods);
        seat->model = xstrdup(tree_text(role, "model"));
        seat->model_label = xstrdup(tree_text(role, "modelLabel"));
        seat->cost = json_number_value(tree_get(role, "cost"));
        resources_read(&seat->requests, tree_get(role, "requests"));
    }
    promise_make(&run->promise, candidate, run->shape, run, NULL);
    return start(run, tree_int(description, "since", 0));
}

static void ease(struct scheduler *scheduler, struct run *run)
{
    run_recount(run);
    scheduler->eased = ++scheduler->version;
}

void run_set_pods(struct run *run, int role, int pods)
{
    struct seat *seat = &run->seats[role];

    /* Room may have been taken for pods that now will not come. */
    run->candidate->stale |= pods < seat->pods;
    seat->pods = pods;
    seat->held = max_int(seat->held, pods);
    run->revision++;
    run_recount(run);
}

void run_want(struct scheduler *scheduler, struct run *run, int role, int pods)
{
    struct seat *seat = &run->seats[role];

    if (pods > seat->wanted)
        run->sought = 0;
    seat->wanted = pods;
    if (pods >= seat->pods)
        return;
    run_set_pods(run, role, pods);
    scheduler_cluster_changed(scheduler, run->candidate);
}

void run_yield_to(struct run *run, struct claim *claim)
{
    if (run->yields_to && !--run->yields_to->victims)
        run->yields_to->run->candidate->stale = true;
    run->yields_to = claim;
    if (claim)
        claim->victims++;
}

void run_settle(struct scheduler *scheduler, struct run *run)
{
    bool shrunk = false;

    for (int i = 0; i < run->shape->gang.role_count; i++) {
        shrunk |= run->seats[i].held > run->seats[i].pods;
        run->seats[i].held = run->seats[i].pods;
    }
    if (!run->stopping)
        run_yield_to(run, NULL);
    if (!shrunk)
        return;
    run->revision++;
    ease(scheduler, run);
}

void run_locate(struct scheduler *scheduler, struct run *run, int role, const char *model, double cost)
{
    const double tolerance = 1e-5;
    struct seat *seat = &run->seats[role];

    if (cost > 0 && (cost > seat->cost + tolerance || cost < seat->cost - tolerance)) {
        seat->cost = cost;
        run->revision++;
    }
    if (!model || text_equal(model, seat->model))
        return;
    text_replace(&seat->model, model);
    run->revision++;
    ease(scheduler, run);
}

void run_set_stopping(struct scheduler *scheduler, struct run *run, bool stopping)
{
    if (run->stopping == stopping)
        return;
    run->stopping = stopping;
    ease(scheduler, run);
}

void run_destroy(struct scheduler *scheduler, struct run *run)
{
    run->ticket = NULL;
    run_recount(run);
    /* The site may have it as a tenant. */
    run->candidate->stale |= run->candidate->detailed;
    HASH_DEL(run->candidate->runs, run);
    for (int i = 0; i < run->shape->gang.role_count; i++) {
        resources_clear(&run->seats[i].requests);
        free(run->seats[i].model);
        free(run->seats[i].model_label);
        free(run->seats[i].seating.marks);
    }
    shape_release(scheduler, run->shape);
    free(run->seats);
    free(run->key);
    free(run);
}

void run_end(struct scheduler *scheduler, struct run *run)
{
    struct candidate *candidate = run->candidate;

    promise_withdraw(scheduler, &run->promise);
    run_yield_to(run, NULL);
    run->shape->queue->running--;
    run->ticket = NULL;
    run->stopping = true;
    ease(scheduler, run);
    if (run->shape->reaches || candidate->detailed) {
        candidate->stale = true;
        scheduler_cluster_changed(scheduler, candidate);
    }
    if (!candidate->report || !strstr(candidate->report, run->key))
        run_destroy(scheduler, run);
}
