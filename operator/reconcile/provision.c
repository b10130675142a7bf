/* The cluster autoscaler grows a pool only for pods that the stock scheduler has marked unschedulable, or for
 * a ProvisioningRequest. So a gang asks for all its nodes in one of those ways, and its real pods come only
 * once all are there. An unproven gang does the same, with placeholders, for nodes that exist: that is its
 * trial.
 *
 * status.growth has
 *   nodesNeeded, nodesReady
 *   parts         [{role, pods, pool?, selector?, node?}]: the pool that grows for it, or the node that it
 * was found room on class         of the request, with `podSet` if it takes only one unproven      why the
 * gang is on trial failedZones   as POOL/ZONE, with the last `zoneFailure` stalledSince  when the autoscaler
 * gave up, with no node on its way nodes         where the placeholders of a trial were, once all had a node
 */
#include "operator/reconcile/pass.h"

static json_t *parts_of(const struct pass *pass)
{
    return tree_get(pass->status->growth, "parts");
}

static const struct node_class *grown_class(const struct fit *fit, const char *pool)
{
    for (size_t i = 0; i < fit->spot_count; i++) {
        const struct node_class *class = fit->spots[i].group->class;

        if (!node_state_is_real(class->state) && text_equal(class->pool, pool))
            return class;
    }
    return NULL;
}

/* Pods for a growing pool's existing nodes are not pinned, or those that are not would take their room. */
static void add_part(struct pass *pass, const struct spot *spot)
{
    const struct node_class *class = spot->group->class, *grown = grown_class(&pass->plan->fit, class->pool);
    const char *role = pass->job->roles[spot->role].name;
    json_t *part = NULL;

    TREE_EACH(other, parts_of(pass))
        if (tree_is(other, "role", role) &&
            (grown ? tree_is(other, "pool", class->pool) : tree_is(other, "node", class->name)))
            part = other;
    if (!part) {
        part =
            json_pack("{s:s,s:s}", "role", role, grown ? "pool" : "node", grown ? class->pool : class->name);
        json_array_append_new(parts_of(pass), part);
        if (grown)
            tree_set(part, "selector", json_deep_copy(grown->pool_selector));
        if (grown || pass->plan->fit.unproven)
            room_confine(pass, spot->role, grown ? grown : class, tree_object(part, "selector"));
        if (grown && pass->input->installed[CHILD_PROVISIONING_REQUEST])
            tree_set(pass->status->growth, "class", tree_string(grown->provisioning_class));
    }
    tree_set(part, "pods", json_integer(tree_int(part, "pods", 0) + spot->pods));
}

void provision_begin(struct pass *pass)
{
    const struct fit *fit = &pass->plan->fit;

    pass->status->growth = json_pack("{s:i,s:i,s:[],s:s*}", "nodesNeeded", fit->new_nodes, "nodesReady", 0,
                                     "parts", "unproven", fit->unproven);
    for (size_t i = 0; i < fit->spot_count; i++)
        add_part(pass, &fit->spots[i]);
    booking_begin(pass);
    pass->status->phase = PHASE_PROVISIONING;
    pass->status->waiting_since = pass->now;
}

static json_t *pool_names(const struct pass *pass)
{
    json_t *names = json_array();

    TREE_EACH(part, parts_of(pass))
        if (tree_get(part, "pool") && !tree_has_text(names, tree_text(part, "pool")))
            json_array_append(names, tree_get(part, "pool"));
    return names;
}

/* kube-scheduler has put all the placeholders on such a node that their rules about each other allow. */
static bool has_placeholder(const struct pass *pass, const struct node_class *class)
{
    for (size_t i = 0; node_state_is_real(class->state) && i < pass->input->pod_count; i++) {
        const struct observed_pod *pod = pass->input->pods[i];

        if (pod->placeholder && pod->node && pod->node->class == class && pass_is_current(pass, pod))
            return true;
    }
    return false;
}

static bool is_asked_for(const void *context, int role, const struct node_class *class)
{
    const struct pass *pass = context;

    if (tree_has_text(tree_get(pass->status->growth, "failedZones"), class->name))
        return false;
    return (tree_find(parts_of(pass), "pool", class->pool) ||
            tree_find(parts_of(pass), "node", class->name)) &&
           !has_placeholder(pass, class);
}

/* Room in a growing pool is the placeholders' to find, ours or another job's. */
static bool is_elsewhere(const void *context, int role, const struct node_class *class)
{
    return !tree_find(parts_of(context), "pool", class->pool);
}

/* Quota was checked before the pools were asked, and now counts the placeholders. */
static bool has_its_nodes(struct pass *pass, bool complete)
{
    json_t *growth = pass->status->growth;
    int wanted = room_want(pass, false);
    autofree char *nodes = complete && tree_get(growth, "unproven") && !tree_get(growth, "class")
                               ? placeholders_describe_nodes(pass)
                               : NULL;

    tree_set(growth, "nodes", tree_string(nodes));
    placeholders_lend_room(pass, 1);
    bool fits =
        room_fit(pass, (struct fit_options){.partial = true, .allow = complete ? NULL : is_elsewhere}) &&
        fit_pod_count(&pass->plan->fit) == wanted;
    placeholders_lend_room(pass, -1);
    return fits && (complete || !pass->plan->fit.unproven);
}

/* Fits the pods that have no placeholder on a node to the nodes that have come, and to the headroom for the
 * rest. */
static bool fit_the_rest(struct pass *pass, const struct provisioning_progress *progress)
{
    json_t *growth = pass->status->growth;
    int wanted = 0;

    for (int i = 0; i < pass->job->role_count; i++) {
        pass->input->gang->roles[i].count = progress->unbound[i];
        wanted += progress->unbound[i];
    }
    room_fit(pass, (struct fit_options){.partial = true, .grow = true, .allow = is_asked_for});
    if (fit_pod_count(&pass->plan->fit) < wanted)
        return false;
    tree_set(growth, "nodesReady",
             json_integer(max64(tree_int(growth, "nodesNeeded", 0) - pass->plan->fit.new_nodes, 0)));
    return true;
}

static bool has_nodes_on_their_way(const struct pass *pass)
{
    const struct snapshot *snapshot = pass->input->snapshot;

    for (size_t i = 0; i < snapshot->group_count; i++)
        if (snapshot->groups[i]->class->arriving &&
            tree_find(parts_of(pass), "pool", snapshot->groups[i]->class->pool))
            return true;
    return false;
}

static bool stall_has_lasted(struct pass *pass, const struct provisioning_progress *progress)
{
    json_t *growth = pass->status->growth;

    if (!progress->stall || has_nodes_on_their_way(pass)) {
        json_object_del(growth, "stalledSince");
        return false;
    }
    if (!tree_get(growth, "stalledSince"))
        tree_set(growth, "stalledSince", tree_moment(pass->now));
    return pass_is_due(pass, tree_time(growth, "stalledSince") + pass->input->settings->scale_up_grace);
}

static void give_up_on_pools(struct pass *pass, json_t *pools, const char *names, const char *why)
{
    struct status *status = pass->status;
    autofree char *message = xasprintf("pool %s gave only %d of %d nodes (%s)", names,
                                       (int)tree_int(status->growth, "nodesReady", 0),
                                       (int)tree_int(status->growth, "nodesNeeded", 0), why);

    json_array_clear(pass->wanted);
    if (!pass->plan->failed_pools)
        pass->plan->failed_pools = json_array();
    json_array_extend(pass->plan->failed_pools, pools);
    respond_to(pass, TROUBLE_STOCK_OUT, NULL, message);
}

/* Returns false if the gang has let go. */
static bool await_pools(struct pass *pass, const struct provisioning_progress *progress, json_t *pools,
                        bool has_headroom)
{
    struct status *status = pass->status;
    int64_t timeout = pass->input->settings->provisioning_timeout;
    const char *zone_failure = has_headroom ? NULL : tree_text(status->growth, "zoneFailure");
    text_auto names = {0};

    TREE_EACH(pool, pools)
        text_join(&names, " and ", "%s", json_string_value(pool));
    pass->plan->pools_asked_at = status->waiting_since;
    if (progress->failure || stall_has_lasted(pass, progress))
        give_up_on_pools(pass, pools, names.data, text_or(progress->failure, progress->stall));
    else if (zone_failure)
        give_up_on_pools(pass, NULL, names.data, zone_failure);
    else if (pass_is_due(pass, status->waiting_since + timeout))
        give_up_on_pools(pass, pools, names.data,
                         FORMAT("no more came in %s", clock_format_age(timeout).text));
    else
        status_explain(status, "Provisioning", "%d of %d nodes ready in pool %s",
                       (int)tree_int(status->growth, "nodesReady", 0),
                       (int)tree_int(status->growth, "nodesNeeded", 0), names.data);
    return status->growth != NULL;
}

/* A placeholder that is not refused may be waiting for its volume to be made, which can take as long as a
 * node. */
static bool await_verdict(struct pass *pass, const struct provisioning_progress *progress)
{
    struct status *status = pass->status;
    const char *doubt = tree_text(status->growth, "unproven"),
               *verdict = progress->refused ? progress->refused->message : NULL;

    if (pass_is_due(pass, status->waiting_since + (verdict ? gang_bind_timeout(pass)
                                                           : pass->input->settings->provisioning_timeout))) {
        autofree char *message = xasprintf("failed its trial, with no pod started: a placeholder %s",
                                           text_or(verdict, "got no node in time"));

        respond_to(pass, TROUBLE_TRIAL, NULL, message);
        return false;
    }
    status_explain(status, "OnTrial", "on trial with placeholders, since %s%s%s",
                   text_or(doubt, "its fit is unproven"), verdict ? "; one " : "", text_or(verdict, ""));
    return true;
}

bool provision_advance(struct pass *pass)
{
    struct status *status = pass->status;
    autofree int *unbound = xcalloc((size_t)pass->job->role_count, sizeof *unbound);
    struct provisioning_progress progress = {.unbound = unbound};
    json_auto_t *missing = NULL;
    json_auto_t *pools = pool_names(pass);

    if (gang_meet_refusal(pass))
        return false;
    if (tree_get(status->growth, "class"))
        booking_follow(pass, &progress);
    else
        missing = placeholders_follow(pass, &progress);
    if (has_its_nodes(pass, progress.complete)) {
        json_array_clear(pass->wanted);
        if (progress.complete)
            pass->plan->grown_pools = json_incref(pools);
        else
            json_object_del(status->growth, "class");
        return true;
    }
    bool has_headroom = fit_the_rest(pass, &progress);
    if (!(json_array_size(pools) ? await_pools(pass, &progress, pools, has_headroom)
                                 : await_verdict(pass, &progress)))
        return false;
    room_hold(pass);
    pass->plan->hungry = true;
    TREE_EACH(each, missing)
        pass_create(pass, placeholders_render(pass, tree_get(each, "part"), tree_text(each, "name")));
    return false;
}
