/* This finds the nodes that each role may use, and the GPU model that the gang keeps to. topology.c and
 * pack.c then place the gang. */
#include "clusters/capacity/fit/fit.h"

#include "clusters/capacity/fit/pack.h"
#include "clusters/capacity/rules/profiles.h"

#include <math.h>

struct fit_search {
    const struct snapshot *snapshot;
    const struct gang *gang;
    const struct fit_options *options;
    struct pack_problem problem;
    /* Groups of one class are side by side, in a run. This has where each run begins, and then the end of the
     * last. */
    size_t *runs;
    size_t run_count;
    /* By role and then by run, this says whether the role is allowed there, on a node that is large enough.
     * Roles that are alike share a row. */
    const bool **eligible;
    bool only_sound; /* Suspect nodes count as not eligible. */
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

static void find_runs(struct fit_search *search)
{
    const struct snapshot *snapshot = search->snapshot;

    search->runs = xcalloc(snapshot->group_count + 1, sizeof *search->runs);
    for (size_t i = 0; i < snapshot->group_count; i++)
        if (!i || snapshot->groups[i - 1]->class != snapshot->groups[i]->class)
            search->runs[search->run_count++] = i;
    search->runs[search->run_count] = snapshot->group_count;
}

static const struct node_class *class_of(const struct fit_search *search, size_t run)
{
    return search->snapshot->groups[search->runs[run]]->class;
}

/* These are the nodes' sizes: the allocatable of each run that differs in it from the run before. */
struct sizes {
    const struct resources **items;
    size_t count;
};

static struct sizes find_sizes(const struct fit_search *search)
{
    struct sizes sizes = {0};

    for (size_t run = 0; run < search->run_count; run++) {
        const struct resources *size = &class_of(search, run)->allocatable,
                               *last = sizes.count ? sizes.items[sizes.count - 1] : NULL;

        if (!last || (last->items != size->items && !resources_equal(last, size)))
            *APPEND(sizes.items, sizes.count) = size;
    }
    return sizes;
}

static bool suits_as_previous(const struct admitted_pod *pod, struct sizes sizes)
{
    for (size_t i = 0; i < sizes.count; i++)
        if (!admission_slots(sizes.items[i], &pod->requests) !=
            !admission_slots(sizes.items[i], &pod[-1].requests))
            return false;
    return true;
}

static void find_admitted(const struct fit_search *search, const struct admitted_pod *pod, bool *row)
{
    for (size_t run = 0; run < search->run_count; run++) {
        const struct node_class *class = class_of(search, run);

        row[run] = (!search->options->pool || text_equal(class->pool, search->options->pool)) &&
                   admission_slots(&class->allocatable, &pod->requests) &&
                   admission_exclusion(search->snapshot, pod, class, NULL) == NOT_EXCLUDED;
    }
}

static void find_eligible(struct fit_search *search, struct arena *arena)
{
    const struct fit_options *options = search->options;
    size_t runs = search->run_count;
    struct sizes sizes = gang_is_large(search->gang) ? find_sizes(search) : (struct sizes){0};
    bool *admitted = arena_alloc(arena, runs), *row = options->allow ? arena_alloc(arena, runs) : admitted;
    const bool **rows = search->eligible =
        arena_alloc(arena, (size_t)search->gang->role_count * sizeof *rows);

    for (int role = 0; role < search->gang->role_count; role++) {
        const struct admitted_pod *pod = &search->problem.pods[role];
        bool same = role && admission_is_like_previous(pod) &&
                    (resources_equal(&pod->requests, &pod[-1].requests) ||
                     (sizes.count && suits_as_previous(pod, sizes)));

        if (!same)
            find_admitted(search, pod, admitted);
        same &= !options->allow || options->allows_alike;
        for (size_t run = 0; run < runs && options->allow && !same; run++)
            row[run] = admitted[run] && options->allow(options->context, role, class_of(search, run));
        same = same || (role && !memcmp(row, rows[role - 1], runs));
        rows[role] = same ? rows[role - 1] : memcpy(arena_alloc(arena, runs), row, runs);
    }
    free(sizes.items);
}

static bool is_eligible(const struct fit_search *search, int role, size_t run)
{
    return search->eligible[role][run] && !(search->only_sound && class_of(search, run)->suspect);
}

static bool binds_to_model(const struct fit_search *search, int role)
{
    return search->problem.pods[role].wants_device && pack_pods_of(&search->problem, role) > 0;
}

static struct words models_of(const struct fit_search *search, int role)
{
    struct words models = {0};

    for (size_t run = 0; run < search->run_count; run++)
        if (is_eligible(search, role, run))
            add_word(&models, class_of(search, run)->model);
    return models;
}

/* Returns the models that every role with accelerators can use. There are none if the roles ask for different
 * ones. */
static struct words shared_models(const struct fit_search *search)
{
    struct words shared = {0};
    const bool *last = NULL;

    for (int role = 0; role < search->gang->role_count; role++) {
        if (!binds_to_model(search, role) || search->eligible[role] == last)
            continue;
        struct words own = models_of(search, role), kept = {0};
        for (size_t i = 0; i < own.count; i++)
            if (!last || text_index(own.items[i], shared.items, shared.count) >= 0)
                add_word(&kept, own.items[i]);
        free(own.items);
        free(shared.items);
        shared = kept;
        last = search->eligible[role];
    }
    return shared;
}

/* Returns whether the role may use each group. With no `model`, any will do. */
static const bool *find_usable(const struct fit_search *search, int role, const char *model,
                               struct arena *arena)
{
    bool *row = arena_alloc(arena, search->snapshot->group_count);

    for (size_t run = 0; run < search->run_count; run++)
        if (is_eligible(search, role, run) && (!model || text_equal(class_of(search, run)->model, model)))
            memset(row + search->runs[run], true, search->runs[run + 1] - search->runs[run]);
    return row;
}

static void try_within(struct fit_search *search, const char *model)
{
    const struct admitted_pod *pods = search->problem.pods;
    arena_auto arena = {0};
    const bool **usable = arena_alloc(&arena, (size_t)search->gang->role_count * sizeof *usable);
    fit_auto fit = {0};

    for (int role = 0; role < search->gang->role_count; role++) {
        bool is_like_previous = role && search->eligible[role] == search->eligible[role - 1] &&
                                pods[role].wants_device == pods[role - 1].wants_device;
        const char *own_model = pods[role].wants_device ? model : NULL;

        usable[role] = is_like_previous ? usable[role - 1] : find_usable(search, role, own_model, &arena);
    }
    search->problem.usable = usable;
    fit.ok = topology_pack(&fit, &search->problem);
    for (size_t i = 0; i < fit.spot_count; i++)
        if (fit.spots[i].group->class->invented)
            fit.unproven = "an autoscaler has yet to make up its nodes";
    search->problem.usable = NULL;
    if (fit.ok && (!search->best->ok || fit_compare(&fit, search->best) < 0))
        fit_swap(search->best, &fit);
}

static void try_models(struct fit_search *search)
{
    const struct node_class *beside = search->options->beside;
    struct words models = shared_models(search);
    int pods = 0;

    for (int role = 0; role < search->gang->role_count; role++)
        pods += pack_pods_of(&search->problem, role);
    if (beside && models.count && text_index(beside->model, models.items, models.count) >= 0) {
        models.items[0] = beside->model;
        models.count = 1;
    } else if (pods == 1)
        models.count = 0;
    for (size_t model = 0; model < models.count || model == 0; model++)
        try_within(search, models.count ? models.items[model] : NULL);
    free(models.items);
}

/* Where pods differ or constrain each other, the order of the nodes can decide whether greedy packing
 * succeeds. A gang that best fit holds, which is what `why` and dry runs ask, must fit at any price. */
static void try_best_fit(struct fit_search search)
{
    struct fit_options options = *search.options;

    options.price = NULL;
    search.options = search.problem.options = &options;
    try_models(&search);
}

/* A wish, a model or a domain may have led to a suspect node that the gang can do without. */
static void try_sound_nodes(struct fit_search search)
{
    struct fit *best = search.best;
    fit_auto fit = {0};

    search.only_sound = true;
    search.best = &fit;
    try_models(&search);
    if (fit.ok && fit.new_nodes <= best->new_nodes && fit_pod_count(&fit) >= fit_pod_count(best))
        fit_swap(best, &fit);
}

static void try_all_ways(struct fit_search search)
{
    try_models(&search);
    if (!search.best->ok && search.options->price &&
        (search.problem.peers || (search.gang->role_count > 1 && !gang_is_large(search.gang))))
        try_best_fit(search);
    if (search.best->on_suspects)
        try_sound_nodes(search);
}

/* Fillers are displaced only for pods that would else find no room, or need new nodes. */
static void try_displacing(struct fit_search search)
{
    int64_t priority = admission_priority(search.gang, search.problem.pods);
    struct fit *best = search.best;
    fit_auto fit = {0};
    int wanted = 0;

    for (int role = 0; role < search.gang->role_count; role++)
        wanted += pack_pods_of(&search.problem, role);
    if ((best->ok && !best->new_nodes && fit_pod_count(best) == wanted) ||
        !snapshot_lend_fillers(search.snapshot, priority, 1))
        return;
    search.best = &fit;
    search.problem.lent_below = &priority;
    try_all_ways(search);
    snapshot_lend_fillers(search.snapshot, priority, -1);
    fit.displaces = true;
    if (fit.ok && (!best->ok || fit.new_nodes < best->new_nodes ||
                   (fit.new_nodes == best->new_nodes && fit_pod_count(&fit) > fit_pod_count(best))))
        fit_swap(best, &fit);
}

/* Cuts each role's extra pods to what the quotas hold beside the rest. */
static void limit_extras(const struct fit_search *search, int *extras)
{
    const struct gang *gang = search->gang;
    autofree int *totals = xcalloc((size_t)gang->role_count, sizeof *totals);

    memcpy(totals, search->problem.counts, (size_t)gang->role_count * sizeof *totals);
    for (int role = 0; role < gang->role_count; role++) {
        int low = 0;

        for (int high = extras[role]; low < high;) {
            int middle = (low + high + 1) / 2;

            totals[role] = gang->roles[role].count + middle;
            if (admission_allows(search->snapshot, gang, search->problem.pods, totals, NULL))
                low = middle;
            else
                high = middle - 1;
        }
        extras[role] = low;
        totals[role] = gang->roles[role].count + low;
    }
}

static bool fit_as_chosen(struct fit *fit, const struct snapshot *snapshot, const struct gang *gang,
                          const struct fit_options *options)
{
    autofree int *counts = xcalloc((size_t)gang->role_count, sizeof *counts);
    autofree int *extras = xcalloc((size_t)gang->role_count, sizeof *extras);
    struct admitted_pod *pods = admission_pods(snapshot, gang);
    struct fit_search search = {.snapshot = snapshot,
                                .gang = gang,
                                .options = options,
                                .problem = {.snapshot = snapshot,
                                            .options = options,
                                            .pods = pods,
                                            .counts = counts,
                                            .extras = extras,
                                            .role_count = gang->role_count,
                                            .gang = gang},
                                .best = fit};

    fit_clear(fit);
    for (int i = 0; i < gang->role_count; i++) {
        counts[i] = gang->roles[i].count;
        extras[i] = gang->roles[i].extra;
    }
    if (options->partial || admission_allows(snapshot, gang, pods, counts, NULL)) {
        arena_auto arena = {0};

        find_runs(&search);
        find_eligible(&search, &arena);
        limit_extras(&search, extras);
        search.problem.peers = peers_create(snapshot, gang, pods, options);
        try_all_ways(search);
        try_displacing(search);
        peers_destroy(search.problem.peers);
        free(search.runs);
    }
    fit->unproven = text_or(fit->unproven, fit_doubt(snapshot, gang, pods));
    fit->pods = pods;
    fit->role_count = gang->role_count;
    fit->profiles = json_array_size(gang->profiles.chosen) ? json_incref(gang->profiles.chosen) : NULL;
    return fit->ok = fit->ok && (!options->accept || options->accept(options->context, fit));
}

bool fit_gang(struct fit *fit, const struct snapshot *snapshot, const struct gang *gang,
              const struct fit_options *options)
{
    json_auto_t *offered = gang->profiles.chosen ? NULL : profiles_offered(snapshot->companions, gang);

    if (!offered)
        return fit_as_chosen(fit, snapshot, gang, options);
    json_auto_t *choices = profiles_choices(snapshot, gang, offered, options->pool);
    struct gang own = *gang;
    own.profiles.offered = offered;
    TREE_EACH(choice, choices) {
        fit_auto other = {0};

        own.profiles.chosen = choice;
        fit_as_chosen(&other, snapshot, &own, options);
        if (!TREE_INDEX(choice) || (other.ok && (!fit->ok || fit_compare(&other, fit) < 0)))
            fit_swap(fit, &other);
    }
    return fit->ok;
}
