/* Whether one cluster may take a job: whether it is open to it, and whether a fit there is within the caps of
 * the job's queue. */
#include "gateway/schedule/search/search.h"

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
    const struct requirement *unmet = selector_mismatch(&shape->clusters, &candidate->facts.labels);

    if (!shape_is_at_home(shape, candidate)) {
        refusal_set(refusal, "VolumesElsewhere",
                    text_equal(shape->terms.home.cluster, candidate->facts.name)
                        ? "has replaced the cluster %s that had the job's volumes"
                        : "lacks the job's volumes, which are on %s",
                    shape->terms.home.cluster);
        return false;
    }
    if (unmet) {
        autofree char *wanted = requirement_describe(unmet);
        refusal_set(refusal, "NotSelected", "its labels do not match %s", wanted);
        return false;
    }
    if (candidate->facts.trouble) {
        refusal_set(refusal, "ClusterNotReady", "is not ready: %s", candidate->facts.trouble);
        return false;
    }
    if (candidate->facts.draining || candidate->facts.leaving) {
        refusal_set(refusal, "Draining", "is draining, and takes no new job");
        return false;
    }
    ARRAY_EACH(backoff, shape->backoffs, shape->backoff_count)
        if (backoff->until > now && text_equal(backoff->cluster, candidate->facts.name)) {
            refusal_set(refusal, backoff->reason, "%s", backoff->message);
            return false;
        }
    return true;
}

/* Wraps a fit's options, to keep it off the models and the profiles whose caps are reached. */
struct model_limit {
    const struct fit_options *options;
    const struct shape *shape;
    const struct admitted_pod *pods;
    enum counting counting;
    bool by_role;    /* The roles may be on different models. */
    json_t *answers; /* Answers are kept by model and part of a GPU, unless they differ by role. */
};

static bool model_has_room(const void *context, int role, const struct node_class *class)
{
    const struct model_limit *limit = context;
    const struct gang *gang = &limit->shape->gang;
    const char *key = FORMAT("%s/%d", class->model, admission_gpu_part(&limit->pods[role], class));
    const json_t *known = limit->by_role ? NULL : json_object_get(limit->answers, key);
    resources_auto charge = {0};

    if (limit->options->allow && !limit->options->allow(limit->options->context, role, class))
        return false;
    if (!limit->pods[role].wants_device || known)
        return !limit->pods[role].wants_device || json_is_true(known);
    for (int i = 0; i < gang->role_count; i++)
        if (i == role || !limit->by_role)
            charge_add(&charge, &limit->pods[i].requests, class->model,
                       admission_gpu_part(&limit->pods[i], class), gang->roles[i].count);
    bool has_room = queue_room(limit->shape->queue, &charge, limit->counting, NULL);
    json_object_set_new(limit->answers, key, json_boolean(has_room));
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

        charge_add(&charge, &fit->pods[i].requests, class ? class->model : NULL, fit_gpu_part(fit, i),
                   shape->gang.roles[i].count);
    }
    return queue_room(shape->queue, &charge, counting, refusal);
}

static bool limit_accepts(const void *context, const struct fit *fit)
{
    const struct model_limit *limit = context;

    return is_within_caps(fit, limit->shape, limit->counting, NULL);
}

bool scheduler_fit(struct fit *fit, const struct candidate *candidate, struct shape *shape,
                   enum counting counting, const struct fit_options *options, struct refusal *refusal)
{
    effort_count_fit(candidate->scheduler, &candidate->snapshot, &shape->gang);
    if (!fit_gang(fit, &candidate->snapshot, &shape->gang, options))
        return false;
    if (is_within_caps(fit, shape, counting, refusal))
        return true;
    shape->tried.capped = true;
    if (!fit->profiles && !queue_has_model_caps(shape->queue) && !candidate->scheduler->has_divided_gpus)
        return fit->ok = false;

    struct admitted_pod *pods = admission_pods(&candidate->snapshot, &shape->gang);
    json_auto_t *answers = json_object();
    struct model_limit limit = {
        .options = options, .shape = shape, .pods = pods, .counting = counting, .answers = answers};
    struct fit_options limited = {.grow = options->grow,
                                  .pool = options->pool,
                                  .allow = model_has_room,
                                  .price = unwrapped_price,
                                  .accept = limit_accepts,
                                  .context = &limit,
                                  .is_gone = options->is_gone,
                                  .gone_context = options->gone_context};
    fit->ok = false;
    for (int tries = shape->gang.role_count > 1 && !gang_is_large(&shape->gang) ? 2 : 1; tries && !fit->ok;
         tries--, limit.by_role = true) {
        limited.allows_alike = !limit.by_role && !options->allow;
        fit_gang(fit, &candidate->snapshot, &shape->gang, &limited);
    }
    admission_pods_free(pods, shape->gang.role_count);
    return fit->ok;
}
