/* A cluster's room: its report, less what has been promised, granted and claimed since. And that room as it
 * will be once some of its tenants have gone. */
#include "clusters/capacity/report.h"
#include "gateway/schedule/pass.h"

#include <utlist.h>

/* Of a role's pods from `rank` on, how many will have gone. */
static int leavers(const struct run *run, int role, int rank, int pods, enum outlook outlook)
{
    const struct seat *seat = &run->seats[role];

    if (run->claim)
        return outlook == ONCE_BARE ? pods : 0;
    if (outlook != ONCE_LEFT || run->stopping || run->cut)
        return pods;
    return rank < 0 ? 0 : max_int(min_int(rank + pods - (seat->pods - seat->cut), pods), 0);
}

static void add_leavers(struct resources *room, const struct node_group *group, enum outlook outlook,
                        int sign)
{
    for (size_t i = 0; i < group->tenant_count; i++) {
        const struct tenant *tenant = &group->tenants[i];
        const struct run *run = tenant->holder;
        int pods = leavers(run, tenant->role, tenant->rank, tenant->pods, outlook);

        if (pods)
            resources_add(room, &run->seats[tenant->role].requests, (int64_t)sign * pods);
    }
}

static void lend_quota(struct site *site, const struct run *run, enum outlook outlook, int sign)
{
    const struct gang *gang = &run->shape->gang;
    struct admitted_pod *pods = admission_pods(site, gang);
    bool present = false;

    for (int i = 0; i < gang->role_count; i++) {
        present |= run->seats[i].present > 0;
        site_charge(site, gang->namespace, &pods[i].scopes, &pods[i].charge,
                    -sign * leavers(run, i, 0, run->seats[i].present, outlook));
    }
    if (present && leavers(run, 0, -1, 1, outlook))
        site_charge(site, gang->namespace, &(struct labels){0}, &gang->objects, -sign);
    admission_pods_free(pods, gang->role_count);
}

/* Only the ResourceQuotas of the shape's own namespace matter to it. */
static void lend(struct candidate *candidate, const struct shape *shape, enum outlook outlook, int sign)
{
    const struct site_namespace *namespace = site_namespace(&candidate->site, shape->gang.namespace);

    for (size_t i = 0; i < candidate->site.group_count; i++)
        add_leavers(&candidate->site.groups[i]->free, candidate->site.groups[i], outlook, sign);
    for (const struct run *run = candidate->runs; namespace && namespace->quota_count && run;
         run = run->hh.next)
        if (text_equal(run->shape->gang.namespace, namespace->name))
            lend_quota(&candidate->site, run, outlook, sign);
}

/* How much of the node must yet be vacated. */
static double price_wait(const void *outlook, const struct node_group *group, const struct resources *free,
                         const struct resources *requests, int pods)
{
    const double tie_break = 1e-6;
    resources_auto lacking = {0};

    resources_add(&lacking, requests, pods);
    add_leavers(&lacking, group, *(const enum outlook *)outlook, 1);
    resources_add(&lacking, free, -1);
    return node_class_share(group->class, &lacking, 1) +
           tie_break * fit_best_fit(NULL, group, free, requests, pods);
}

bool room_foresee(struct fit *fit, struct candidate *candidate, struct shape *shape, enum outlook outlook,
                  enum counting counting)
{
    lend(candidate, shape, outlook, 1);
    bool fits =
        scheduler_fit(fit, candidate, shape, counting,
                      &(struct fit_options){.grow = true, .price = price_wait, .context = &outlook}, NULL);
    lend(candidate, shape, outlook, -1);
    return fits;
}

void room_take(struct candidate *candidate, const struct gang *gang, const struct fit *fit, struct run *run,
               int first_rank)
{
    for (size_t i = 0; run && i < fit->spot_count; i++) {
        run->seats[fit->spots[i].role].present += fit->spots[i].pods;
        if (!run->beside || fit->pods[fit->spots[i].role].wants_device)
            run->beside = fit->spots[i].group->class;
    }
    outline_forget(candidate);
    fit_take(&candidate->site, gang, fit,
             run && candidate->detailed ? &(struct tenant){run->key, run, .rank = first_rank} : NULL);
}

static bool has_seat_model(const void *context, int role, const struct node_class *class)
{
    const struct seat *seat = &((const struct run *)context)->seats[role];

    return !seat->model_label || text_equal(class->model, seat->model);
}

int room_take_extras(struct run *run, int role, int first_rank, int pods)
{
    struct gang gang = run->shape->gang;
    autofree struct gang_role *roles = xcalloc((size_t)gang.role_count, sizeof *roles);
    fit_auto fit = {0};

    for (int i = 0; i < gang.role_count; i++) {
        roles[i] = gang.roles[i];
        roles[i].count = 0;
        roles[i].extra = i == role ? pods : 0;
    }
    const struct seating *seating = &run->seats[role].seating;
    /* Pods that were granted before keep to their nodes. */
    if (first_rank < min_int(seating->count, run->seats[role].pods)) {
        roles[role].wishes = seating->marks + first_rank;
        roles[role].wish_count = seating->count - first_rank;
    }
    gang.roles = roles;
    gang.objects = (struct resources){0};
    if (!fit_gang(&fit, &run->candidate->site, &gang,
                  &(struct fit_options){.beside = run->beside, .allow = has_seat_model, .context = run}))
        return 0;
    int found = fit_pod_count(&fit);
    if (!roles[role].wish_count)
        run_seat(run, &fit, first_rank);
    room_take(run->candidate, &gang, &fit, run, first_rank);
    return found;
}

static bool meet(void *context, struct tenant *tenant, const struct node_class *class, int nodes)
{
    const struct candidate *candidate = context;
    struct run *run;

    HASH_FIND_STR(candidate->runs, tenant->job, run);
    if (!run || run->claim || tenant->role >= run->shape->gang.role_count)
        return false;
    struct seat *seat = &run->seats[tenant->role];
    seat->present = (int)min64(seat->present + (int64_t)tenant->pods * nodes, JOB_MOST_PODS);
    if (!run->beside || resources_accelerators(&seat->requests))
        run->beside = class;
    tenant->job = run->key;
    tenant->holder = run;
    return candidate->detailed;
}

static void keep_promise(struct candidate *candidate, const struct promise *promise)
{
    fit_auto fit = {0};

    /* The report has its pods already. */
    if (promise->run && promise->run->beside)
        return;
    if (promise->run)
        run_wish(promise->run, true);
    /* If the room has shrunk since, what is left of it is still spoken for. */
    if (fit_gang(
            &fit, &candidate->site, &promise->shape->gang,
            &(struct fit_options){
                .grow = true, .partial = true, .price = report_price_choice, .context = promise->choice}))
        room_take(candidate, &promise->shape->gang, &fit, promise->run, -1);
    if (promise->run)
        run_wish(promise->run, false);
}

static void keep_grant(struct run *run)
{
    for (int i = 0; run->shape->reaches && !run->claim && !run->stopping && i < run->shape->gang.role_count;
         i++) {
        struct seat *seat = &run->seats[i];
        int first = max_int(seat->present, run->shape->gang.roles[i].count), missing = seat->pods - first;

        if (missing > 0)
            seat->unplaced = missing - room_take_extras(run, i, first, missing);
    }
}

static void foresee_claim(struct fit *fit, struct candidate *candidate, struct claim *claim)
{
    struct shape *shape = claim->run->shape;
    enum outlook outlook = claim->preempts ? ONCE_LEFT : ONCE_ENDED;

    fit_auto now = {0};

    claim->whole = room_foresee(fit, candidate, shape, outlook, COUNT_NOTHING);
    /* Room that is free sooner on other nodes than it wishes for may be a later claim's. */
    claim->met =
        claim->whole && !claim->victims &&
        scheduler_fit(&now, candidate, shape, COUNT_NOTHING, &(struct fit_options){.grow = true}, NULL) &&
        now.wishes_met >= fit->wishes_met;
    if (claim->met) {
        fit_clear(fit);
        *fit = now;
        now = (struct fit){0};
    }
    claim->sound =
        claim->whole || (!claim->preempts && room_foresee(fit, candidate, shape, ONCE_BARE, COUNT_NOTHING));
    if (claim->whole)
        return;
    lend(candidate, shape, outlook, 1);
    fit_gang(fit, &candidate->site, &shape->gang,
             &(struct fit_options){.partial = true, .price = price_wait, .context = &outlook});
    lend(candidate, shape, outlook, -1);
}

/* A preemption keeps to the nodes that it frees. A reservation moves to whichever are nearest to holding it.
 */
static void keep_claim(struct candidate *candidate, struct claim *claim)
{
    fit_auto fit = {0};

    run_wish(claim->run, claim->preempts);
    foresee_claim(&fit, candidate, claim);
    run_wish(claim->run, false);
    if (fit.ok && claim->has_quota)
        room_take(candidate, &claim->run->shape->gang, &fit, claim->run, -1);
}

static void rebuild(struct scheduler *scheduler, struct candidate *candidate)
{
    json_auto_t *report = tree_parse(candidate->report);
    struct promise *promise;
    struct claim *claim;

    for (struct run *run = candidate->runs; run; run = run->hh.next) {
        run->beside = NULL;
        candidate->detailed |= run->claim != NULL;
        for (int i = 0; i < run->shape->gang.role_count; i++)
            run->seats[i].present = run->seats[i].unplaced = 0;
    }
    outline_forget(candidate);
    site_clear(&candidate->site);
    report_read(&candidate->site, report, meet, candidate);
    candidate->stale = false;
    candidate->suits_as_of = 0;
    resources_clear(&candidate->total);
    for (size_t i = 0; i < candidate->site.group_count; i++) {
        const struct node_group *group = candidate->site.groups[i];

        if (group->class->state == NODE_READY || group->class->state == NODE_OBTAINABLE)
            resources_add(&candidate->total, &group->class->allocatable, group->count);
    }
    DL_FOREACH(candidate->promises, promise)
        keep_promise(candidate, promise);
    for (struct run *run = candidate->runs; run; run = run->hh.next)
        keep_grant(run);
    DL_FOREACH(scheduler->claims, claim)
        if (claim->run->candidate == candidate && claim->applied)
            keep_claim(candidate, claim);
}

void room_detail(struct scheduler *scheduler, struct candidate *candidate)
{
    candidate->stale |= !candidate->detailed;
    candidate->detailed = true;
    scheduler_refresh(scheduler);
}

void scheduler_refresh(struct scheduler *scheduler)
{
    for (size_t i = 0; i < scheduler->candidate_count; i++)
        if (scheduler->candidates[i]->stale)
            rebuild(scheduler, scheduler->candidates[i]);
}
