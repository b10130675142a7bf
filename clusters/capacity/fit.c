/* Chooses the GPU model and the topology domain that a gang keeps to; pack.c places it within them. */
#include "clusters/capacity/fit.h"

#include "clusters/capacity/pack.h"

#include <math.h>

struct search {
    const struct site *site;
    const struct gang *gang;
    const struct fit_options *options;
    struct pack_problem problem;
    const bool *eligible; /* by role, then by group: allowed there, on a node that is large enough */
    struct fit *best;
};

struct words {
    const char **items;
    size_t count;
};

static void add_word(struct words *words, const char *word)
{
    if (word && text_index(word, words->items, words->count) < 0)
        *APPEND(words->items, words->count) = word;
}

static bool *find_eligible(const struct search *search)
{
    const struct site *site = search->site;
    const struct fit_options *options = search->options;
    bool *eligible = xcalloc((size_t)search->gang->role_count * site->group_count, sizeof *eligible),
         *next = eligible;

    for (int role = 0; role < search->gang->role_count; role++) {
        const struct admitted_pod *pod = &search->problem.pods[role];

        for (size_t i = 0; i < site->group_count; i++, next++) {
            const struct node_class *class = site->groups[i]->class;

            if (i && site->groups[i - 1]->class == class)
                *next = next[-1];
            else
                *next = admission_slots(&class->allocatable, &pod->requests) &&
                        admission_exclusion(site, pod, class, NULL) == NOT_EXCLUDED &&
                        (!options->allow || options->allow(options->context, role, class));
        }
    }
    return eligible;
}

static bool binds_to_model(const struct search *search, int role)
{
    return search->problem.pods[role].wants_device &&
           search->problem.counts[role] + search->problem.extras[role] > 0;
}

static struct words models_of(const struct search *search, int role)
{
    struct words models = {0};

    for (size_t i = 0; i < search->site->group_count; i++)
        if (search->eligible[(size_t)role * search->site->group_count + i])
            add_word(&models, search->site->groups[i]->class->model);
    return models;
}

/* The models that every role with accelerators can use. Empty if the roles ask for different ones. */
static struct words shared_models(const struct search *search)
{
    struct words shared = {0};
    bool first = true;

    for (int role = 0; role < search->gang->role_count; role++) {
        if (!binds_to_model(search, role))
            continue;
        struct words own = models_of(search, role), kept = {0};
        for (size_t i = 0; i < own.count; i++)
            if (first || text_index(own.items[i], shared.items, shared.count) >= 0)
                add_word(&kept, own.items[i]);
        free(own.items);
        free(shared.items);
        shared = kept;
        first = false;
    }
    return shared;
}

int fit_pod_count(const struct fit *fit)
{
    int pods = 0;

    for (size_t i = 0; i < fit->spot_count; i++)
        pods += fit->spots[i].pods;
    return pods;
}

int fit_compare(const struct fit *a, const struct fit *b)
{
    if ((a->new_nodes > 0) != (b->new_nodes > 0))
        return a->new_nodes > 0 ? 1 : -1;
    if (a->wishes_met != b->wishes_met)
        return b->wishes_met - a->wishes_met;
    if (fit_pod_count(a) != fit_pod_count(b))
        return fit_pod_count(b) - fit_pod_count(a);
    /* Equal costs can differ in their rounding. */
    if (fabs(a->cost - b->cost) > 1e-9 * a->cost)
        return a->cost > b->cost ? 1 : -1;
    return (a->price > b->price) - (a->price < b->price);
}

/* `model` and `domain` may each be NULL, for any. */
static void try_within(struct search *search, const char *model, const char *domain)
{
    const struct site *site = search->site;
    autofree bool *usable = xcalloc((size_t)search->gang->role_count * site->group_count, sizeof *usable);
    fit_auto fit = {0};

    for (size_t role = 0, at = 0; role < (size_t)search->gang->role_count; role++)
        for (size_t i = 0; i < site->group_count; i++, at++) {
            const struct node_class *class = site->groups[i]->class;

            usable[at] =
                search->eligible[at] &&
                (!model || !search->problem.pods[role].wants_device || text_equal(class->model, model)) &&
                (!domain || text_equal(labels_get(&class->labels, search->gang->topology), domain));
        }
    search->problem.usable = usable;
    fit.ok = pack(&fit, &search->problem);
    search->problem.usable = NULL;
    if (!fit.ok || (search->best->ok && fit_compare(&fit, search->best) >= 0))
        return;
    struct fit worse = *search->best;
    *search->best = fit;
    fit = worse;
}

static void try_domains(struct search *search)
{
    const struct site *site = search->site;
    const struct node_class *beside = search->options->beside;
    const char *topology = search->gang->topology;
    struct words models = shared_models(search), domains = {0};
    int pods = 0;

    for (int role = 0; role < search->gang->role_count; role++)
        pods += search->problem.counts[role] + search->problem.extras[role];
    if (beside && models.count && text_index(beside->model, models.items, models.count) >= 0) {
        models.items[0] = beside->model;
        models.count = 1;
    } else if (pods == 1)
        models.count = 0;
    /* Where a report leaves the label out, only the operator can tell. */
    if (topology && labels_get(&site->unknown_labels, topology))
        topology = NULL;
    for (size_t i = 0; topology && i < site->group_count; i++)
        add_word(&domains, labels_get(beside ? &beside->labels : &site->groups[i]->class->labels, topology));
    for (size_t model = 0; model < models.count || model == 0; model++)
        for (size_t domain = 0; domain < (topology ? domains.count : 1); domain++)
            try_within(search, models.count ? models.items[model] : NULL,
                       topology ? domains.items[domain] : NULL);
    free(models.items);
    free(domains.items);
}

/* Cuts each role's extra pods to what the quotas hold beside the rest. */
static void limit_extras(const struct search *search, int *extras)
{
    const struct gang *gang = search->gang;
    autofree int *totals = xcalloc((size_t)gang->role_count, sizeof *totals);

    memcpy(totals, search->problem.counts, (size_t)gang->role_count * sizeof *totals);
    for (int role = 0; role < gang->role_count; role++) {
        int low = 0;

        for (int high = extras[role]; low < high;) {
            int middle = (low + high + 1) / 2;

            totals[role] = gang->roles[role].count + middle;
            if (admission_allows(search->site, gang, search->problem.pods, totals, NULL))
                low = middle;
            else
                high = middle - 1;
        }
        extras[role] = low;
        totals[role] = gang->roles[role].count + low;
    }
}

bool fit_gang(struct fit *fit, const struct site *site, const struct gang *gang,
              const struct fit_options *options)
{
    autofree int *counts = xcalloc((size_t)gang->role_count, sizeof *counts);
    autofree int *extras = xcalloc((size_t)gang->role_count, sizeof *extras);
    struct admitted_pod *pods = admission_pods(site, gang);
    struct search search = {
        site, gang, options, {site, options, pods, counts, extras, gang->role_count}, .best = fit};

    fit_clear(fit);
    for (int i = 0; i < gang->role_count; i++) {
        counts[i] = gang->roles[i].count;
        extras[i] = gang->roles[i].extra;
    }
    if (options->partial || admission_allows(site, gang, pods, counts, NULL)) {
        autofree bool *eligible = find_eligible(&search);

        search.eligible = eligible;
        limit_extras(&search, extras);
        try_domains(&search);
    }
    fit->pods = pods;
    fit->role_count = gang->role_count;
    return fit->ok;
}

void fit_clear(struct fit *fit)
{
    admission_pods_free(fit->pods, fit->role_count);
    free(fit->spots);
    *fit = (struct fit){0};
}

void fit_take(struct site *site, const struct gang *gang, const struct fit *fit, const struct tenant *tenant)
{
    int rank = tenant ? tenant->rank : -1;
    autofree struct node_group **own = xcalloc(fit->spot_count, sizeof *own);
    size_t first_new = site->group_count;

    for (size_t i = 0; i < fit->spot_count; i++) {
        const struct spot *spot = &fit->spots[i];
        const struct admitted_pod *pod = &fit->pods[spot->role];

        for (size_t j = 0; j < i && !own[i]; j++)
            if (fit->spots[j].group == spot->group && fit->spots[j].node == spot->node)
                own[i] = own[j];
        if (!own[i]) {
            own[i] = site_add_group(site, spot->group->class, &spot->group->free, 1);
            for (size_t j = 0; j < spot->group->tenant_count; j++)
                node_group_add_tenant(own[i], spot->group->tenants[j]);
            node_group_move_mark(spot->group, own[i], spot->mark);
            spot->group->count--;
        }
        if (tenant)
            node_group_add_tenant(own[i],
                                  (struct tenant){tenant->job, tenant->holder, spot->role, spot->pods, rank});
        rank += rank < 0 ? 0 : spot->pods;
        resources_add(&own[i]->free, &pod->requests, -spot->pods);
        /* A node that a pool has yet to add is claimed whole. */
        if (!node_state_is_real(spot->group->class->state))
            own[i]->count = 0;
        site_charge(site, gang->namespace, &pod->scopes, &pod->charge, spot->pods);
    }
    site_charge(site, gang->namespace, &(struct labels){0}, &gang->objects, 1);
    site_regroup(site, first_new);
}
