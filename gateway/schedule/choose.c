/* Where one job would best go now. */
#include "gateway/schedule/mix.h"
#include "gateway/schedule/pass.h"

bool scheduler_may_use(const struct candidate *candidate, const struct shape *shape, int64_t now,
                       struct refusal *refusal)
{
    const struct requirement *unmet = selector_mismatch(&shape->clusters, &candidate->labels);

    if (unmet) {
        autofree char *wanted = requirement_describe(unmet);
        refusal_set(refusal, "NotSelected", "its labels do not match %s", wanted);
        return false;
    }
    if (candidate->trouble) {
        refusal_set(refusal, "ClusterNotReady", "is not ready: %s", candidate->trouble);
        return false;
    }
    if (candidate->draining) {
        refusal_set(refusal, "Draining", "is draining, and takes no new job");
        return false;
    }
    for (size_t i = 0; i < shape->rest_count; i++) {
        const struct rest *rest = &shape->rests[i];
        if (rest->until > now && text_equal(rest->cluster, candidate->name)) {
            refusal_set(refusal, rest->reason, "gave the job back: %s", rest->message);
            return false;
        }
    }
    return true;
}

/* Free nodes come before new ones, then the cluster's preference, then cost, then what it leaves for others.
 */
static bool is_better(const struct candidate *candidate, const struct fit *fit, const struct candidate *other,
                      const struct fit *other_fit)
{
    if ((fit->new_nodes > 0) == (other_fit->new_nodes > 0) && candidate->preference != other->preference)
        return candidate->preference > other->preference;
    return fit_compare(fit, other_fit) < 0;
}

/* Wraps a fit's options, to keep it off the models whose caps are reached. */
struct model_limit {
    const struct fit_options *options;
    const struct shape *shape;
    const struct admitted_pod *pods;
    enum counting counting;
    bool by_role; /* the roles may be on different models */
};

static bool model_has_room(const void *context, int role, const struct node_class *class)
{
    const struct model_limit *limit = context;
    const struct gang *gang = &limit->shape->gang;
    resources_auto charge = {0};

    for (int i = 0; i < gang->role_count && limit->pods[role].wants_device; i++)
        if (i == role || !limit->by_role)
            charge_add(&charge, &limit->pods[i].requests, class->model, gang->roles[i].count);
    return (!limit->options->allow || limit->options->allow(limit->options->context, role, class)) &&
           queue_room(limit->shape->queue, &charge, limit->counting, NULL);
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
    if (!fit_gang(fit, &candidate->site, &shape->gang, options))
        return false;
    if (is_within_caps(fit, shape, counting, refusal))
        return true;
    shape->capped = true;
    if (!queue_has_model_caps(shape->queue))
        return fit->ok = false;

    struct admitted_pod *pods = admission_pods(&candidate->site, &shape->gang);
    struct model_limit limit = {options, shape, pods, counting};
    struct fit_options limited = {
        .grow = options->grow, .allow = model_has_room, .price = unwrapped_price, .context = &limit};
    fit->ok = false;
    for (int tries = 0; tries < min_int(shape->gang.role_count, 2) && !fit->ok; tries++, limit.by_role = true)
        fit->ok = fit_gang(fit, &candidate->site, &shape->gang, &limited) &&
                  is_within_caps(fit, shape, counting, NULL);
    admission_pods_free(pods, shape->gang.role_count);
    return fit->ok;
}

/* A cluster, with what its outline promises: it does no better in growth or cost. */
struct entrant {
    struct candidate *candidate;
    struct fit hope;
};

static int compare_entrants(const void *left, const void *right)
{
    const struct entrant *a = left, *b = right;

    return is_better(a->candidate, &a->hope, b->candidate, &b->hope) ? -1
           : is_better(b->candidate, &b->hope, a->candidate, &a->hope)
               ? 1
               : strcmp(a->candidate->name, b->candidate->name);
}

/* By anything but what it leaves for others. */
static bool may_outdo(const struct entrant *entrant, const struct candidate *chosen, const struct fit *best)
{

    struct fit hope = {.new_nodes = entrant->hope.new_nodes, .cost = entrant->hope.cost};

    return is_better(entrant->candidate, &hope, chosen,
                     &(struct fit){.new_nodes = best->new_nodes, .cost = best->cost});
}

static bool weigh(struct scheduler *scheduler, const struct wish *wish, struct candidate *candidate,
                  const struct candidate *chosen, struct fit *best)
{
    struct mix_view view = {scheduler, candidate};
    fit_auto fit = {0};

    if (!scheduler_fit(&fit, candidate, wish->shape, wish->counting,
                       &(struct fit_options){.grow = !wish->only_free, .price = mix_price, .context = &view},
                       NULL) ||
        (chosen && !is_better(candidate, &fit, chosen, best)))
        return false;
    struct fit worse = *best;
    *best = fit;
    fit = worse;
    return true;
}

/* In a large fleet, clusters are weighed in full in the order of their outlines, until none of the rest can
 * win but by price. */
struct candidate *scheduler_choose(struct scheduler *scheduler, const struct wish *wish, struct fit *best)
{
    enum { FINALISTS = 2 };
    autofree struct entrant *entrants = NULL;
    struct candidate *chosen = NULL;
    size_t count = 0;

    scheduler_refresh(scheduler);
    bool by_outline = scheduler->candidate_count > FINALISTS && outlines_are_needed(scheduler);
    for (size_t i = 0; i < scheduler->candidate_count; i++) {
        struct candidate *candidate = scheduler->candidates[i];
        struct mix_view view = {scheduler, candidate};
        struct fit hope = {0};

        if (candidate == wish->except || (wish->only && candidate != wish->only) ||
            candidate->changed <= wish->since || !scheduler_may_use(candidate, wish->shape, wish->now, NULL))
            continue;
        if (by_outline &&
            fit_gang(&hope, outline_of(candidate), &wish->shape->gang,
                     &(struct fit_options){.grow = !wish->only_free, .price = mix_price, .context = &view})) {
            *APPEND(entrants, count) = (struct entrant){candidate, hope};
            continue;
        }
        fit_clear(&hope);
        if ((!by_outline || outline_may_hold(candidate, &wish->shape->gang)) &&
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
