#include "clusters/capacity/report.h"
#include "operator/reconcile/pass.h"

/* Each pod can list all its peers, so a large gang's pods at once would take memory by the square. */
enum { MOST_PODS_A_PASS = 64 };

bool room_role_may_start(const struct pass *pass, int index)
{
    const struct role *role = &pass->job->roles[index];
    size_t ready = 0;

    /* Once it has started, a role no longer waits on the ups and downs of the others. */
    if (pass->tallies[index].live)
        return true;
    for (size_t i = 0; i < role->after_count; i++) {
        int other = role->after[i], size = pass->sizes[other];
        const struct tally *tally = &pass->tallies[other];
        int least = max_int(role_gang_size(&pass->job->roles[other], size), min_int(size, 1));

        ready += tally->ready == tally->live && tally->ready + tally->succeeded + tally->failed >= least;
    }
    return ready == role->after_count || (role->after_any && ready);
}

static bool is_open(const struct pass *pass, int role, int index)
{
    return pass->status->roles[role].marks[index] == SLOT_NEW && !pass->slots[role][index].taken;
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
                                                         tally->succeeded - tally->failed,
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
    return report_price_choice(((const struct pass *)context)->input->preferred, group, free, requests, pods);
}

static const struct node_class *node_of_gang(const struct pass *pass)
{
    const struct node_class *any = NULL;

    for (size_t i = 0; i < pass->input->pod_count; i++) {
        const struct observed_pod *pod = pass->input->pods[i];

        if (!pod->node || pod->placeholder || pod_has_ended(pod) || !pass_is_current(pass, pod))
            continue;
        any = pod->node->class;
        if (resources_accelerators(pod->requests))
            break;
    }
    return any;
}

bool room_fit(struct pass *pass, struct fit_options options)
{
    struct gang gang = *pass->input->gang;
    autofree struct seating *seatings = xcalloc((size_t)gang.role_count, sizeof *seatings);

    seating_read(seatings, gang.role_count, pass->input->seating);
    for (int i = 0; i < gang.role_count; i++) {
        int seated = min_int(pass->tallies[i].live, seatings[i].count);

        gang.roles[i].wish_count = seatings[i].count - seated;
        gang.roles[i].wishes = seatings[i].marks ? seatings[i].marks + seated : NULL;
    }

    /* What the job has made by now is in the quota's count already. */
    if (pass->status->admitted || pass->input->child_count)
        gang.objects = (struct resources){0};
    options.beside = node_of_gang(pass);
    options.price = price;
    options.context = pass;
    bool fits = fit_gang(&pass->plan->fit, pass->input->site, &gang, &options);
    for (int i = 0; i < gang.role_count; i++) {
        gang.roles[i].wish_count = 0;
        free(seatings[i].marks);
    }
    return fits;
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

static void create_pod(struct pass *pass, const struct render *render, int role, int index, const char *node)
{
    const json_t *template = pass->job->roles[role].template;
    bool own_scheduler = render->scheduler == GANG_OWN &&
                         (render->use_default_scheduler ||
                          text_equal(text_or(tree_text(template, "spec.schedulerName"), "default-scheduler"),
                                     "default-scheduler"));
    struct pod_place place = {node, own_scheduler && !pass->input->gang->roles[role].unmodelled &&
                                        !provision_consume(pass, role, NULL)};
    json_t *pod = render_pod(render, role, index, node ? &place : NULL);

    provision_consume(pass, role, pod);
    pass_create(pass, pod);
}

bool room_create_pods(struct pass *pass)
{
    struct render render = pass_render(pass);
    struct plan *plan = pass->plan;
    size_t last_action = plan->action_count + MOST_PODS_A_PASS;

    room_hold(pass);
    for (int role = 0; role < pass->job->role_count; role++) {
        const struct gang_role *wanted = &pass->input->gang->roles[role];
        /* With no fit, the job's own gang scheduler is left to find the nodes. */
        int unplaced = plan->fit.ok ? 0 : wanted->count + wanted->extra;
        size_t next = 0;

        for (int index = 0; index < pass->sizes[role] && room_role_may_start(pass, role); index++) {
            while (next < plan->hold_count && plan->holds[next].role != role)
                next++;
            if (!is_open(pass, role, index))
                continue;
            if (plan->action_count == last_action)
                return false;
            if (next < plan->hold_count) {
                plan->holds[next].index = index;
                create_pod(pass, &render, role, index, plan->holds[next++].node);
            } else if (unplaced-- > 0)
                create_pod(pass, &render, role, index, NULL);
        }
    }
    return true;
}
