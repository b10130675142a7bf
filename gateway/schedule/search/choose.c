/* Where one job would best go now. */
#include "gateway/schedule/policy/pass.h"
#include "gateway/schedule/search/mix.h"

void effort_count_fit(struct scheduler *scheduler, const struct snapshot *snapshot, const struct gang *gang)
{
    enum { OF_A_ROLE = 20, OF_A_SURVEYED_NODE = 4 };
    int64_t groups = (int64_t)snapshot->group_count;

    if (snapshot->knows_nodes && fit_needs_nodes(snapshot, gang))
        scheduler->effort += gang->role_count * (OF_A_ROLE + groups) + OF_A_SURVEYED_NODE * groups;
    else
        scheduler->effort += gang->role_count * (OF_A_ROLE + groups / (gang_is_large(gang) ? 16 : 1));
}

bool scheduler_may_use(const struct candidate *candidate, const struct shape *shape, int64_t now,
                       struct refusal *refusal)
{
    const struct requirement *unmet = selector_mismatch(&shape->clusters, &candidate->labels);

    if (!shape_is_at_home(shape, candidate)) {
        refusal_set(refusal, "VolumesElsewhere",
                    text_equal(shape->home.cluster, candidate->name)
                        ? "has replaced the cluster %s that had the job's volumes"
                        : "lacks the job's volumes, which are on %s",
                    shape->home.cluster);
        return false;
    }
    if (unmet) {
        autofree char *wanted = requirement_describe(unmet);
        refusal_set(refusal, "NotSelected", "its labels do not match %s", wanted);
        return false;
    }
    if (candidate->trouble) {
        refusal_set(refusal, "ClusterNotReady", "is not ready: %s", candidate->trouble);
        return false;
    }
    if (candidate->draining || candidate->leaving) {
        refusal_set(refusal, "Draining", "is draining, and takes no new job");
        return false;
    }
    for (size_t i = 0; i < shape->rest_count; i++) {
        const struct rest *rest = &shape->rests[i];
        if (rest->until > now && text_equal(rest->cluster, candidate->name)) {
            refusal_set(refusal, rest->reason, "%s", rest->message);
            return false;
        }
    }
    return true;
}

/* Free nodes come before new ones, then sound before suspect ones, then the cluster's preference, then how
 * near an elastic job gets to its size, then cost, then what it leaves for others. */
bool choose_is_better(const struct candidate *candidate, const struct fit *fit, const struct candidate *other,
                      const struct fit *other_fit)
{
    bool alike = (fit->new_nodes > 0) == (other_fit->new_nodes > 0);

    if (alike && !fit->on_suspects != !other_fit->on_suspects)
        return !fit->on_suspects;
    if (alike && candidate->preference != other->preference)
        return candidate->preference > other->preference;
    if (alike && !fit->unproven == !other_fit->unproven && fit->shortfall != other_fit->shortfall)
        return fit->shortfall < other_fit->shortfall;
    return fit_compare(fit, other_fit) < 0;
}

/* Wraps a fit's options, to keep it off the models whose caps are reached. */
struct model_limit {
    const struct fit_options *options;
    const struct shape *shape;
    const struct admitted_pod *pods;
    enum counting counting;
    bool by_role;    /* the roles may be on different models */
    json_t *answers; /* by model, unless they are by role */
};

static bool model_has_room(const void *context, int role, const struct node_class *class)
{
    const struct model_limit *limit = context;
    const struct gang *gang = &limit->shape->gang;
    const json_t *known = limit->by_role ? NULL : json_object_get(limit->answers, class->model);
    resources_auto charge = {0};

    if (limit->options->allow && !limit->options->allow(limit->options->context, role, class))
        return false;
    if (!limit->pods[role].wants_device || known)
        return !limit->pods[role].wants_device || json_is_true(known);
    for (int i = 0; i < gang->role_count; i++)
        if (i == role || !limit->by_role)
            charge_add(&charge, &limit->pods[i].requests, class->model, gang->roles[i].count);
    bool has_room = queue_room(limit->shape->queue, &charge, limit->counting, NULL);
    json_object_set_new(limit->answers, class->model, json_boolean(has_room));
    return has_room;
}

static double unwrapped_price(const void *context, const struct node_group *group,
                              const struct resources *free, const struct resources *requests, int pods)
{
    const struct fit_options *options = ((const struct model_limit *)context)->options;

    return (options->price ? options->price : fit_best_fit)(options->context, group, free, requests, pods);
}

/* A cluster's defaults and overhead can make the pods larger than the shape says. */
static bool is_within_caps(const struct fit *fit, const struct shape *shape, enum counting counting,
                           struct refusal *refusal)
{
    resources_auto charge = {0};

    for (int i = 0; i < shape->gang.role_count; i++) {
        const struct node_class *class = fit_class_of(fit, i);

        charge_add(&charge, &fit->pods[i].requests, class ? class->model : NULL, shape->gang.roles[i].count);
    }
    return queue_room(shape->queue, &charge, counting, refusal);
}

bool scheduler_fit(struct fit *fit, const struct candidate *candidate, struct shape *shape,
                   enum counting counting, const struct fit_options *options, struct refusal *refusal)
{
    effort_count_fit(candidate->scheduler, &candidate->snapshot, &shape->gang);
    if (!fit_gang(fit, &candidate->snapshot, &shape->gang, options))
        return false;
    if (is_within_caps(fit, shape, counting, refusal))
        return true;
    shape->capped = true;
    if (!queue_has_model_caps(shape->queue))
        return fit->ok = false;

    struct admitted_pod *pods = admission_pods(&candidate->snapshot, &shape->gang);
    json_auto_t *answers = json_object();
    struct model_limit limit = {options, shape, pods, counting, .answers = answers};
    struct fit_options limited = {.grow = options->grow,
                                  .pool = options->pool,
                                  .allow = model_has_room,
                                  .price = unwrapped_price,
                                  .context = &limit,
                                  .is_gone = options->is_gone,
                                  .gone_context = options->gone_context};
    fit->ok = false;
    for (int tries = shape->gang.role_count > 1 && !gang_is_large(&shape->gang) ? 2 : 1; tries && !fit->ok;
         tries--, limit.by_role = true) {
        limited.allows_alike = !limit.by_role && !options->allow;
        fit->ok = fit_gang(fit, &candidate->snapshot, &shape->gang, &limited) &&
                  is_within_caps(fit, shape, counting, NULL);
    }
    admission_pods_free(pods, shape->gang.role_count);
    return fit->ok;
}

/* A running job stays on its cluster, so where it starts decides how far it can grow. */
static int count_shortfall(struct scheduler *scheduler, const struct snapshot *snapshot,
                           const struct shape *shape)
{
    struct gang gang = shape->gang;
    fit_auto fit = {0};
    int wanted = 0;

    if (!shape->reaches || scheduler->candidate_count < 2)
        return 0;
    autofree struct gang_role *roles = gang.roles = xcalloc((size_t)gang.role_count, sizeof *roles);
    for (int i = 0; i < gang.role_count; i++) {
        roles[i] = shape->gang.roles[i];
        roles[i].extra = max_int(shape->reaches[i].most - roles[i].count, 0);
        wanted += roles[i].count + roles[i].extra;
    }
    effort_count_fit(scheduler, snapshot, &gang);
    fit_gang(&fit, snapshot, &gang, &(struct fit_options){.grow = true, .grow_extras = true});
    return wanted - fit_pod_count(&fit);
}

/* A cluster, with the fit on its coarse snapshot: it can do no better in growth or cost. */
struct entrant {
    struct candidate *candidate;
    struct fit hope;
};

static int compare_entrants(const void *left, const void *right)
{
    const struct entrant *a = left, *b = right;

    return choose_is_better(a->candidate, &a->hope, b->candidate, &b->hope) ? -1
           : choose_is_better(b->candidate, &b->hope, a->candidate, &a->hope)
               ? 1
               : strcmp(a->candidate->name, b->candidate->name);
}

/* By anything but what it leaves for others. */
static bool may_outdo(const struct entrant *entrant, const struct candidate *chosen, const struct fit *best)
{
    struct fit hope = {.new_nodes = entrant->hope.new_nodes,
                       .shortfall = entrant->hope.shortfall,
                       .unpriced = entrant->hope.unpriced,
                       .cost = entrant->hope.cost};

    return choose_is_better(entrant->candidate, &hope, chosen,
                            &(struct fit){.new_nodes = best->new_nodes,
                                          .on_suspects = best->on_suspects,
                                          .shortfall = best->shortfall,
                                          .unpriced = best->unpriced,
                                          .cost = best->cost});
}

static bool weigh(struct scheduler *scheduler, const struct wish *wish, struct candidate *candidate,
                  const struct candidate *chosen, struct fit *best)
{
    struct mix_view view = {scheduler, candidate};
    fit_auto fit = {0};

    room_prepare(scheduler, candidate, wish->shape);
    if (!scheduler_fit(&fit, candidate, wish->shape, wish->counting,
                       &(struct fit_options){.grow = !wish->only_free, .price = mix_price, .context = &view},
                       NULL))
        return false;
    fit.shortfall = wish->only ? 0 : count_shortfall(scheduler, &candidate->snapshot, wish->shape);
    if (chosen && !choose_is_better(candidate, &fit, chosen, best))
        return false;
    struct fit worse = *best;
    *best = fit;
    fit = worse;
    return true;
}

/* In a large fleet, clusters are weighed in full in the order of their coarse snapshots, until none of the
 * rest can win but by price. */
struct candidate *scheduler_choose(struct scheduler *scheduler, const struct wish *wish, struct fit *best)
{
    enum { FINALISTS = 2 };
    autofree struct entrant *entrants = NULL;
    struct candidate *chosen = NULL;
    size_t count = 0;

    scheduler_refresh(scheduler);
    scheduler->effort += (int64_t)scheduler->candidate_count / 4;
    bool by_coarse = scheduler->candidate_count > FINALISTS && coarse_is_needed(scheduler);
    for (size_t i = 0; i < scheduler->candidate_count; i++) {
        struct candidate *candidate = scheduler->candidates[i];
        struct mix_view view = {scheduler, candidate};
        struct fit hope = {0};

        if (candidate == wish->except || (wish->only && candidate != wish->only) ||
            candidate->changed <= wish->since ||
            !scheduler_may_use(candidate, wish->shape, wish->now, NULL) ||
            !coarse_has_node_for(candidate, wish->shape))
            continue;
        bool roughly =
            by_coarse && !candidate->expanded && !fit_needs_nodes(&candidate->snapshot, &wish->shape->gang);
        if (roughly)
            effort_count_fit(scheduler, coarse_snapshot(candidate), &wish->shape->gang);
        if (roughly &&
            fit_gang(&hope, coarse_snapshot(candidate), &wish->shape->gang,
                     &(struct fit_options){.grow = !wish->only_free, .price = mix_price, .context = &view})) {
            hope.shortfall = count_shortfall(scheduler, coarse_snapshot(candidate), wish->shape);
            *APPEND(entrants, count) = (struct entrant){candidate, hope};
            continue;
        }
        fit_clear(&hope);
        if ((!roughly || coarse_may_hold(candidate, &wish->shape->gang)) &&
            weigh(scheduler, wish, candidate, chosen, best))
            chosen = candidate;
    }
    mem_sort(entrants, count, sizeof *entrants, compare_entrants);
    for (size_t i = 0; i < count; i++) {
        if ((i < FINALISTS || !chosen || may_outdo(&entrants[i], chosen, best)) &&
            weigh(scheduler, wish, entrants[i].candidate, chosen, best))
            chosen = entrants[i].candidate;
        fit_clear(&entrants[i].hope);
    }
    return chosen;
}
