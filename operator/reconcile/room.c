#include "api/kube/names.h"
#include "clusters/capacity/report/report.h"
#include "operator/reconcile/pass.h"

/* Each pod can list all its peers, so a large gang's pods at once would take memory by the square. */
enum { MOST_PODS_A_PASS = 64 };

static bool is_met(const struct pass *pass, struct dependency dependency)
{
    const struct tally *tally = &pass->tallies[dependency.role];
    int size = pass->sizes[dependency.role],
        least = max_int(role_gang_size(&pass->job->roles[dependency.role], size), min_int(size, 1));

    return tally->complete || (!dependency.on_success && tally->ready == tally->live &&
                               tally->ready + tally->succeeded + tally->failed >= least);
}

bool room_role_may_start(const struct pass *pass, int index)
{
    const struct role *role = &pass->job->roles[index];
    size_t met = 0;

    /* Once it has started, a role no longer waits on the ups and downs of the others. */
    if (pass->tallies[index].live)
        return true;
    for (size_t i = 0; i < role->after_count; i++)
        met += is_met(pass, role->after[i]);
    return met == role->after_count || (role->after_any && met);
}

bool room_role_is_later_step(const struct pass *pass, int index)
{
    const struct role *role = &pass->job->roles[index];

    for (size_t i = 0; i < role->after_count && !pass->tallies[index].live; i++)
        if (role->after[i].on_success && !pass->tallies[role->after[i].role].complete)
            return true;
    return false;
}

static bool is_open(const struct pass *pass, int role, int index)
{
    return pass->status->roles[role].marks[index] == SLOT_NEW && !pass->slots[role][index].taken &&
           !pass->tallies[role].closed;
}

int room_want(struct pass *pass, bool with_extras)
{
    struct gang *gang = pass->input->gang;
    int total = 0, live = 0;

    for (int i = 0; i < gang->role_count; i++)
        live += pass->tallies[i].live + pass->tallies[i].leaving;
    for (int i = 0; i < gang->role_count; i++) {
        const struct role *role = &pass->job->roles[i];
        const struct tally *tally = &pass->tallies[i];
        int open = 0;

        for (int index = 0; index < pass->sizes[i]; index++)
            open += is_open(pass, i, index);
        open = max_int(min_int(open, role->parallelism - tally->live - tally->leaving), 0);
        gang->roles[i].count = min_int(open, max_int(role_gang_size(role, pass->sizes[i]) - tally->live -
                                                         tally->succeeded - tally->failed - tally->resting,
                                                     0));
        gang->roles[i].extra = with_extras && room_role_may_start(pass, i) ? open - gang->roles[i].count : 0;
        total += gang->roles[i].count;
    }
    /* With work left and nothing running, the next pod is the gang. */
    for (int i = 0; i < gang->role_count && !live && !total; i++)
        if (gang->roles[i].extra) {
            gang->roles[i].extra--;
            gang->roles[i].count = total = 1;
        }
    return total;
}

/* The gateway has seen the whole fleet's demand, so its choice of nodes comes before best fit. */
static double price(const void *context, const struct node_group *group, const struct resources *free,
                    const struct resources *requests, int pods)
{
    return report_price_choice(((const struct pass *)context)->input->orders.preferred, group, free, requests,
                               pods);
}

/* `role` may be NULL, for any. */
static const struct node_class *node_of_gang(const struct pass *pass, const char *role)
{
    const struct node_class *any = NULL;

    for (size_t i = 0; i < pass->input->pod_count; i++) {
        const struct observed_pod *pod = pass->input->pods[i];

        if (!pod->node || pod->placeholder || pod_has_ended(pod) || !pass_is_current(pass, pod) ||
            (role && !text_equal(role, pod->role)))
            continue;
        any = pod->node->class;
        if (resources_accelerators(pod->requests))
            break;
    }
    return any;
}

bool room_is_not_avoided(const void *pass, int role, const struct node_class *class)
{
    return !node_state_is_real(class->state) ||
           !string_list_has(&((const struct pass *)pass)->status->avoided, class->name);
}

/* A pool that grows by requests does not for a pod that merely waits. */
static bool grows_for_pods(const void *context, int role, const struct node_class *class)
{
    return !class->provisioning_class && room_is_not_avoided(context, role, class);
}

static bool is_own_placeholder(const void *context, const struct resident *resident)
{
    const struct pass *pass = context;
    const struct observed_pod *pod = resident->holder;

    return pod && pod->placeholder &&
           text_equal(labels_get(&resident->sort->labels, LABEL_JOB_UID), pass->input->owner.uid);
}

static bool has_own_claims(const struct pass *pass)
{
    for (size_t i = 0; i < pass->input->child_count; i++)
        if (pass->input->children[i]->type == CHILD_CLAIM)
            return true;
    return false;
}

/* Nodes that are avoided are used only if the gang fits nowhere else. */
static bool fit_avoiding(struct pass *pass, const struct gang *gang, struct fit_options options)
{
    struct fit_options choosy = options;

    choosy.allow = room_is_not_avoided;
    return (pass->status->avoided.count && !options.allow && !options.partial &&
            fit_gang(&pass->plan->fit, pass->input->snapshot, gang, &choosy)) ||
           fit_gang(&pass->plan->fit, pass->input->snapshot, gang, &options);
}

bool room_fit(struct pass *pass, struct fit_options options)
{
    struct gang gang = *pass->input->gang;
    autofree struct node_assignment *assignments = xcalloc((size_t)gang.role_count, sizeof *assignments);

    assignment_read(assignments, gang.role_count,
                    text_or(tree_text(pass->status->growth, "nodes"),
                            text_or(pass->status->last_nodes, pass->input->orders.nodes)));
    for (int i = 0; i < gang.role_count; i++) {
        int assigned = min_int(pass->tallies[i].live, assignments[i].count);

        gang.roles[i].beside =
            gang.roles[i].topology.required || gang.roles[i].topology.preferred || gang.roles[i].slice_hosts
                ? node_of_gang(pass, gang.roles[i].name)
                : NULL;
        gang.roles[i].wish_count = assignments[i].count - assigned;
        gang.roles[i].wishes = assignments[i].hashes ? assignments[i].hashes + assigned : NULL;
    }

    /* What the job has made by now is in the quota's count already. */
    if (pass->status->admitted || pass->input->child_count)
        gang.objects = (struct resources){0};
    gang.has_own_claims = has_own_claims(pass);
    gang.claim_suffix = pass->claim_suffix;
    if (options.grow_extras)
        options.allow = grows_for_pods;
    options.beside = node_of_gang(pass, NULL);
    options.is_gone = is_own_placeholder;
    options.gone_context = pass;
    options.price = price;
    options.context = pass;
    bool fits = fit_avoiding(pass, &gang, options);
    struct fit *fit = &pass->plan->fit;
    /* Fillers stop each in their own time, so placeholders wait for them, and no pod runs before its peers
     * can. */
    if (fits && fit->displaces && !fit->unproven && !pass->status->admitted && fit_pod_count(fit) > 1)
        fit->unproven = "pods of lower priority must first make way";
    for (int i = 0; i < gang.role_count; i++) {
        gang.roles[i].wish_count = 0;
        gang.roles[i].beside = NULL;
        free(assignments[i].hashes);
    }
    return fits;
}

void room_remember_nodes(struct pass *pass)
{
    text_auto text = {0};

    for (int role = 0; role < pass->job->role_count; role++) {
        struct node_assignment assignment = {0};

        for (int index = 0; index < pass->sizes[role]; index++) {
            const struct observed_pod *pod = pass->slots[role][index].pod;

            if (pod)
                assignment_set(&assignment, assignment.count, 1,
                               pod->node ? node_hash(pod->node->class->name) : 0);
        }
        assignment_write(&assignment, &text);
        free(assignment.hashes);
    }
    text_replace(&pass->status->last_nodes, text.data);
}

void room_hold(struct pass *pass)
{
    struct plan *plan = pass->plan;

    for (size_t i = 0; i < plan->fit.spot_count; i++) {
        const struct spot *spot = &plan->fit.spots[i];
        bool opens = !node_state_is_real(spot->group->class->state);

        for (size_t j = 0; opens && j < i; j++)
            opens = plan->fit.spots[j].group != spot->group || plan->fit.spots[j].node != spot->node;
        for (int pod = 0; pod < spot->pods; pod++)
            *APPEND(plan->holds, plan->hold_count) =
                (struct hold){xstrdup(spot->group->class->name), spot->role, -1, opens && !pod};
    }
}

void room_confine(const struct pass *pass, int role, const struct node_class *class, json_t *selector)
{
    const struct gang_role *own = &pass->input->gang->roles[role];
    bool by_model = pass->plan->fit.pods[role].wants_device && node_state_is_real(class->state) &&
                    !text_equal(class->model_label, LABEL_DEVICE_MODEL);
    const char *keys[] = {pass->input->gang->topology.required, own->topology.required,
                          by_model ? class->model_label : NULL,
                          own->slice_hosts ? "cloud.google.com/gke-nodepool" : NULL};

    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (keys[i])
            tree_set_entry(selector, "", keys[i], labels_get(&class->labels, keys[i]));
}

static const struct node_class *find_class(const struct fit *fit, const char *name)
{
    for (size_t i = 0; name && i < fit->spot_count; i++)
        if (text_equal(fit->spots[i].group->class->name, name))
            return fit->spots[i].group->class;
    return NULL;
}

/* By the fit, or by a placeholder that was there. */
static bool is_proven(const struct pass *pass, const char *node)
{
    const char *tried = tree_text(pass->status->growth, "nodes");

    return !pass->plan->fit.unproven || (tried && strstr(tried, FORMAT("%x*", node_hash(node))));
}

static void create_pod(struct pass *pass, const struct render *render, int role, int index, const char *node)
{
    const json_t *template = pass->job->roles[role].template;
    bool own_scheduler = render->scheduler == GANG_OWN &&
                         (render->use_default_scheduler ||
                          text_equal(text_or(tree_text(template, "spec.schedulerName"), "default-scheduler"),
                                     "default-scheduler"));
    const struct node_class *class = find_class(&pass->plan->fit, node);
    bool exists = class && node_state_is_real(class->state), booked = booking_consume(pass, role, NULL);
    struct pod_place place = {node,
                              exists && own_scheduler && !booked &&
                                  !pass->input->gang->roles[role].unpinnable && is_proven(pass, node),
                              &pass->status->avoided};
    json_t *pod = render_pod(render, role, index, exists ? &place : NULL);
    json_auto_t *selector =
        class && class->pool_selector ? json_deep_copy(class->pool_selector) : json_object();

    if (class && !place.pin && !booked)
        room_confine(pass, role, class, selector);
    if (json_object_size(selector))
        json_object_update(tree_object(pod, "spec.nodeSelector"), selector);
    if (place.pin)
        pass_secure_pin(pass, role, node, pod);
    pass_note_devices(pass, role, pod);
    booking_consume(pass, role, pod);
    pass_create(pass, pod);
}

/* A fit has the nodes that were wished for first, in their order. So a pod whose node is not among them takes
 * the role's last, and leaves the others theirs. */
static void keep_rank(struct plan *plan, size_t next, const struct node_assignment *last, int rank)
{
    size_t spare = plan->hold_count - 1;

    if (rank >= last->count || node_hash(plan->holds[next].node) == last->hashes[rank])
        return;
    while (plan->holds[spare].role != plan->holds[next].role)
        spare--;
    struct hold moved = plan->holds[spare];
    memmove(plan->holds + next + 1, plan->holds + next, (spare - next) * sizeof moved);
    plan->holds[next] = moved;
}

/* Returns false if the plan is full. */
static bool create_pods_of(struct pass *pass, int role, const struct node_assignment *last,
                           size_t last_action)
{
    struct render render = pass_render(pass);
    struct plan *plan = pass->plan;
    const struct gang_role *wanted = &pass->input->gang->roles[role];
    /* With no fit, the job's own gang scheduler is left to find the nodes. */
    int unplaced = plan->fit.ok ? 0 : wanted->count + wanted->extra, rank = pass->tallies[role].live;
    size_t next = 0;

    for (int index = 0; index < pass->sizes[role]; index++) {
        while (next < plan->hold_count && plan->holds[next].role != role)
            next++;
        if (!is_open(pass, role, index))
            continue;
        if (plan->action_count == last_action)
            return false;
        if (next < plan->hold_count) {
            keep_rank(plan, next, last, rank++);
            plan->holds[next].index = index;
            create_pod(pass, &render, role, index, plan->holds[next++].node);
        } else if (unplaced-- > 0)
            create_pod(pass, &render, role, index, NULL);
    }
    return true;
}

bool room_create_pods(struct pass *pass)
{
    size_t last_action = pass->plan->action_count + MOST_PODS_A_PASS;
    autofree struct node_assignment *last = xcalloc((size_t)pass->job->role_count, sizeof *last);
    bool whole = true;

    room_hold(pass);
    assignment_read(last, pass->job->role_count, pass->status->last_nodes);
    for (int role = 0; role < pass->job->role_count; role++) {
        whole = whole &&
                (!room_role_may_start(pass, role) || create_pods_of(pass, role, &last[role], last_action));
        free(last[role].hashes);
    }
    return whole;
}
