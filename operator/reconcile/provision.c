/* The cluster autoscaler grows a pool only for pods that the stock scheduler has marked unschedulable, or for
 * a ProvisioningRequest. So a gang asks for all its nodes in one of those ways, and its real pods come only
 * once all are there.
 *
 * status.growth is {nodesNeeded, nodesReady, class?, parts: [{role, pods, pool?, selector?, node?}]}. A part
 * has either the pool that grows for it, or the node that it was found room on. */
#include "operator/reconcile/pass.h"

/* GKE keeps other pods off the nodes of a queued request with this taint. */
#define QUEUED_TAINT "cloud.google.com/gke-queued"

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
    const char *role = pass->job->roles[spot->role].name, *topology = pass->input->gang->topology;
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
        if (grown && topology)
            tree_set_entry(part, "selector", topology, labels_get(&class->labels, topology));
        if (grown && pass->input->installed[CHILD_PROVISIONING_REQUEST])
            tree_set(pass->status->growth, "class", tree_string(grown->provisioning_class));
    }
    tree_set(part, "pods", json_integer(tree_int(part, "pods", 0) + spot->pods));
}

void provision_begin(struct pass *pass)
{
    const struct fit *fit = &pass->plan->fit;

    pass->status->growth =
        json_pack("{s:i,s:i,s:[]}", "nodesNeeded", fit->new_nodes, "nodesReady", 0, "parts");
    for (size_t i = 0; i < fit->spot_count; i++)
        add_part(pass, &fit->spots[i]);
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

static void tolerate_queued_nodes(json_t *pod)
{
    json_array_append_new(tree_array(pod, "spec.tolerations"),
                          json_pack("{s:s,s:s}", "key", QUEUED_TAINT, "operator", "Exists"));
}

static json_t *stand_in(const struct pass *pass, const json_t *part, const char *name)
{
    struct render render = pass_render(pass);
    json_t *pod = render_placeholder(&render, max_int(job_role(pass->job, tree_text(part, "role")), 0), name,
                                     tree_text(part, "node"));

    if (tree_get(part, "selector"))
        json_object_update(tree_object(pod, "spec.nodeSelector"), tree_get(part, "selector"));
    return pod;
}

/* A request cannot be changed, so each round's has a name of its own. */
static char *request_name(const struct pass *pass)
{
    return xasprintf("%s-%d", pass->job->name, pass->status->round);
}

void provision_keep_booking(struct pass *pass)
{
    const char *class = tree_text(pass->status->growth, "class");
    struct render render = pass_render(pass);
    autofree char *name = request_name(pass);

    if (!class)
        return;
    json_t *spec = json_pack("{s:s}", "provisioningClassName", class);
    TREE_EACH(part, parts_of(pass)) {
        if (!tree_get(part, "pool"))
            continue;
        autofree char *template = xasprintf("%s-%zu", name, TREE_INDEX(part));
        json_auto_t *pod = stand_in(pass, part, template);
        struct taints *tolerations =
            &pass->input->gang->roles[max_int(job_role(pass->job, tree_text(part, "role")), 0)]
                 .rules.tolerations;
        struct taint queued = {QUEUED_TAINT, "true", "NoSchedule"};

        tolerate_queued_nodes(pod);
        if (taints_untolerated(&(struct taints){&queued, 1}, tolerations, NULL))
            taints_add(tolerations, &queued);
        json_array_append_new(
            pass->wanted, render_child(&render, CHILD_POD_TEMPLATE, template,
                                       json_pack("{s:{s:O}}", "template", "spec", tree_get(pod, "spec"))));
        json_array_append_new(
            tree_array(spec, "podSets"),
            json_pack("{s:O,s:{s:s}}", "count", tree_get(part, "pods"), "podTemplateRef", "name", template));
    }
    json_array_append_new(pass->wanted, render_child(&render, CHILD_PROVISIONING_REQUEST, name,
                                                     json_pack("{s:o}", "spec", spec)));
}

bool provision_consume(const struct pass *pass, int role, json_t *pod)
{
    const char *class = tree_text(pass->status->growth, "class");
    bool booked = false;

    TREE_EACH(part, class ? parts_of(pass) : NULL)
        booked |= tree_get(part, "pool") && tree_is(part, "role", pass->job->roles[role].name);
    if (!booked || !pod)
        return booked;
    autofree char *name = request_name(pass);
    tree_set_entry(pod, "metadata.annotations", "autoscaling.x-k8s.io/consume-provisioning-request", name);
    tree_set_entry(pod, "metadata.annotations", "autoscaling.x-k8s.io/provisioning-class-name", class);
    tolerate_queued_nodes(pod);
    return true;
}

struct progress {
    bool complete;
    const char *failure;
    int *unbound; /* by role: pods whose room no placeholder holds */
};

static const struct observed_pod *find_placeholder(const struct pass *pass, const char *name)
{
    for (size_t i = 0; i < pass->input->pod_count; i++)
        if (pass->input->pods[i]->placeholder && !pass->input->pods[i]->gone &&
            text_equal(pass->input->pods[i]->name, name))
            return pass->input->pods[i];
    return NULL;
}

/* Returns the placeholders that are still to be made. */
static json_t *follow_placeholders(struct pass *pass, struct progress *progress)
{
    json_t *missing = json_array();
    int ordinal = 0;

    progress->complete = true;
    TREE_EACH(part, parts_of(pass))
        for (int i = 0; i < tree_int(part, "pods", 0); i++) {
            autofree char *name = xasprintf("%s.placeholder-%d", pass->job->name, ordinal++);
            const struct observed_pod *pod = find_placeholder(pass, name);

            if (!pod)
                json_array_append_new(missing, stand_in(pass, part, name));
            else if (pod_has_ended(pod) || pod->disrupted ||
                     (pod->node_lost_at && pass_is_due(pass, pod->node_lost_at)))
                pass_discard(pass, pod);
            else if (pod->bound)
                continue;
            else if (pod->cannot_grow && tree_get(part, "pool"))
                progress->failure = pod->message;
            progress->complete = false;
            progress->unbound[max_int(job_role(pass->job, tree_text(part, "role")), 0)]++;
        }
    return missing;
}

static void follow_request(struct pass *pass, struct progress *progress)
{
    autofree char *name = request_name(pass);

    provision_keep_booking(pass);
    TREE_EACH(part, parts_of(pass))
        progress->unbound[max_int(job_role(pass->job, tree_text(part, "role")), 0)] +=
            (int)tree_int(part, "pods", 0);
    for (size_t i = 0; i < pass->input->child_count; i++) {
        const struct observed_child *child = pass->input->children[i];

        if (child->type != CHILD_PROVISIONING_REQUEST || !text_equal(child->name, name))
            continue;
        progress->complete = child->provisioned;
        progress->failure = child->failure;
    }
}

static bool is_asked_for(const void *context, int role, const struct node_class *class)
{
    return tree_find(parts_of(context), "pool", class->pool) ||
           tree_find(parts_of(context), "node", class->name);
}

/* Room in a growing pool is the placeholders' to find, ours or another job's. */
static bool is_elsewhere(const void *context, int role, const struct node_class *class)
{
    return !tree_find(parts_of(context), "pool", class->pool);
}

static void lend_placeholder_room(struct pass *pass, int sign)
{
    for (size_t i = 0; i < pass->input->pod_count; i++) {
        const struct observed_pod *pod = pass->input->pods[i];
        if (pod->placeholder && pod->node && !pod->gone && !pod_has_ended(pod))
            resources_add(&pod->node->free, pod->requests, sign);
    }
}

/* Quota was checked before the pools were asked, and now counts the placeholders. */
static bool has_its_nodes(struct pass *pass, bool complete)
{
    int wanted = room_want(pass, false);

    lend_placeholder_room(pass, 1);
    bool fits =
        room_fit(pass, (struct fit_options){.partial = true, .allow = complete ? NULL : is_elsewhere}) &&
        fit_pod_count(&pass->plan->fit) == wanted;
    lend_placeholder_room(pass, -1);
    return fits;
}

/* Keeps the nodes that have come, and the headroom for the rest, from every other job. */
static void hold_the_rest(struct pass *pass, const struct progress *progress)
{
    json_t *growth = pass->status->growth;
    int wanted = 0;

    for (int i = 0; i < pass->job->role_count; i++) {
        pass->input->gang->roles[i].count = progress->unbound[i];
        wanted += progress->unbound[i];
    }
    room_fit(pass, (struct fit_options){.partial = true, .grow = true, .allow = is_asked_for});
    room_hold(pass);
    if (fit_pod_count(&pass->plan->fit) == wanted)
        tree_set(growth, "nodesReady",
                 json_integer(max64(tree_int(growth, "nodesNeeded", 0) - pass->plan->fit.new_nodes, 0)));
    pass->plan->hungry = true;
}

bool provision_advance(struct pass *pass)
{
    struct status *status = pass->status;
    int64_t timeout = pass->input->settings->provisioning_timeout;
    autofree int *unbound = xcalloc((size_t)pass->job->role_count, sizeof *unbound);
    struct progress progress = {.unbound = unbound};
    json_auto_t *missing = NULL;
    json_auto_t *pools = pool_names(pass);
    text_auto names = {0};

    if (gang_meet_refusal(pass))
        return false;
    if (tree_get(status->growth, "class"))
        follow_request(pass, &progress);
    else
        missing = follow_placeholders(pass, &progress);
    if (has_its_nodes(pass, progress.complete)) {
        json_array_clear(pass->wanted);
        if (progress.complete)
            pass->plan->grown_pools = json_incref(pools);
        else
            json_object_del(status->growth, "class");
        return true;
    }
    TREE_EACH(pool, pools)
        text_join(&names, " and ", "%s", json_string_value(pool));
    if (progress.failure || pass_is_due(pass, status->waiting_since + timeout)) {
        autofree char *message = xasprintf(
            "pool %s gave only %d of %d nodes (%s)", text_get(&names),
            (int)tree_int(status->growth, "nodesReady", 0), (int)tree_int(status->growth, "nodesNeeded", 0),
            text_or(progress.failure, FORMAT("no more came in %s", clock_format_age(timeout).text)));

        json_array_clear(pass->wanted);
        pass->plan->failed_pools = json_incref(pools);
        pass_release_gang(pass, false);
        pass_set_cause(pass, "StockOut", message);
        /* The pools are rested between this pass and the next. */
        status->retry_at = pass->now + 1;
        return false;
    }
    hold_the_rest(pass, &progress);
    TREE_EACH(pod, missing)
        pass_create(pass, json_incref(pod));
    status_explain(status, "Provisioning", "%d of %d nodes ready in pool %s",
                   (int)tree_int(status->growth, "nodesReady", 0),
                   (int)tree_int(status->growth, "nodesNeeded", 0), text_get(&names));
    return false;
}
