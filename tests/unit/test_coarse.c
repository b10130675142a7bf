#include "gateway/schedule/search/search.h"
#include "tests/unit/support.h"

enum { CLUSTERS = 12, CLASSES = 3, GROUPS = 60, FLEETS = 3, JOBS = 60 };

static json_t *amounts(int gpus, int cpu)
{
    return json_pack("{s:s,s:o,s:o}", "pods", "99", "nvidia.com/gpu", tree_format("%d", gpus), "cpu",
                     tree_format("%d", cpu));
}

/* Nodes with GPUs free mostly lack CPU, so a coarse snapshot assumed placements far more than is there. */
static void add_cluster(struct scheduler *scheduler, int number, uint64_t *seed)
{
    struct candidate *candidate = scheduler_add_cluster(scheduler, FORMAT("c%d", number));
    json_auto_t *report = report_of("");

    for (int i = 0; i < CLASSES; i++) {
        bool obtainable = !i && !draw(seed, 4);
        json_t *class = json_pack("{s:s,s:{s:o},s:o,s:i,s:[]}", "state", obtainable ? "Obtainable" : "Ready",
                                  "labels", "nvidia.com/gpu.product", tree_format("m%d", draw(seed, 2)),
                                  "allocatable", amounts(8, 64), "costPerHour", 1 + draw(seed, 9), "nodes");

        for (int j = 0; j < (obtainable ? 1 : 2 * GROUPS); j++)
            json_array_append_new(
                tree_get(class, "nodes"),
                json_pack("{s:i,s:o}", "count", obtainable ? 20 : 1, "free",
                          obtainable ? amounts(8, 64)
                                     : amounts(draw(seed, 9), draw(seed, draw(seed, 20) ? 8 : 64))));
        json_array_append_new(tree_get(report, "classes"), class);
    }
    candidate->facts.preference = draw(seed, 2);
    candidate_set_report(candidate, report);
}

static char *draw_shape(uint64_t *seed)
{
    json_auto_t *shape = yaml("{namespace: default, roles: []}");

    for (int roles = 1 + draw(seed, 2); roles > 0; roles--)
        json_array_append_new(tree_get(shape, "roles"),
                              json_pack("{s:o,s:i,s:{s:[{s:{s:o}}]}}", "name", tree_format("r%d", roles),
                                        "count", 1 + draw(seed, 24), "pod", "containers", "resources",
                                        "limits", amounts(1 + draw(seed, 8), 1 + draw(seed, 40))));
    return tree_dump(shape);
}

static const char *outcome(const struct candidate *candidate, const struct fit *fit, char *buffer)
{
    return candidate ? text_format_into(buffer, "grows %d, preference %d, costs %.6f", fit->new_nodes > 0,
                                        candidate->facts.preference, fit->cost)
                     : "waits";
}

/* Asks each cluster by itself. */
static const struct candidate *choose_slowly(struct scheduler *scheduler, struct shape *shape,
                                             struct fit *best)
{
    const struct candidate *chosen = NULL;

    for (size_t i = 0; i < scheduler->candidate_count; i++) {
        const struct candidate *candidate = scheduler->candidates[i];
        fit_auto fit = {0};

        if (!scheduler_fit(&fit, candidate, shape, COUNT_ALL, &(struct fit_options){.grow = true}, NULL))
            continue;
        int growth = (fit.new_nodes > 0) - (best->new_nodes > 0);
        if (chosen && (growth ? growth > 0
                       : candidate->facts.preference != chosen->facts.preference
                           ? candidate->facts.preference < chosen->facts.preference
                           : fit.cost >= best->cost))
            continue;
        *best = (struct fit){.new_nodes = fit.new_nodes, .cost = fit.cost};
        chosen = candidate;
    }
    return chosen;
}

static void coarse_snapshots_lose_no_place_and_no_better_one(void **state)
{
    int waits = 0, grows = 0, fits = 0;

    for (uint64_t fleet = 1; fleet <= FLEETS; fleet++) {
        struct scheduler *scheduler = scheduler_create();
        uint64_t seed = fleet;

        for (int i = 0; i < CLUSTERS; i++)
            add_cluster(scheduler, i, &seed);
        scheduler_refresh(scheduler);
        assert_true(coarse_is_needed(scheduler));
        for (int i = 0; i < JOBS; i++) {
            autofree char *shape = draw_shape(&seed);
            struct workload workload = {0};
            struct fit quick = {0}, slow = {0};
            char texts[2][TEXT_SHORT];

            workload_set_shape(scheduler, &workload, shape);
            const struct candidate *chosen = scheduler_choose(&(struct wish){workload.shape}, &quick),
                                   *expected = choose_slowly(scheduler, workload.shape, &slow);
            assert_string_equal(outcome(chosen, &quick, texts[0]), outcome(expected, &slow, texts[1]));
            *(!chosen ? &waits : quick.new_nodes ? &grows : &fits) += 1;
            fit_clear(&quick);
            workload_set_shape(scheduler, &workload, NULL);
        }
        scheduler_destroy(scheduler);
    }
    assert_true(waits && grows && fits);
}

static double worst_fit(const void *context, const struct node_group *group, const struct resources *free,
                        const struct resources *requests, int pods)
{
    return -fit_best_fit(context, group, free, requests, pods);
}

/* `why` and dry runs fit by best fit, and placement by what a node is worth to other jobs. */
static void a_gang_that_is_said_to_fit_is_placed_at_any_price(void **state)
{
    uint64_t seed = 1;
    int fitting = 0;

    for (int round = 0; round < 2000; round++) {
        struct scheduler *scheduler = scheduler_create();
        struct candidate *candidate = scheduler_add_cluster(scheduler, "c");
        json_auto_t *report =
            report_of("{state: Ready, allocatable: {pods: '99', nvidia.com/gpu: '8', cpu: '8'}}");
        json_auto_t *shape = yaml("{namespace: default, roles: []}");
        struct workload workload = {0};
        fit_auto plain = {0};
        fit_auto priced = {0};

        for (int i = 0; i < 4; i++) {
            json_array_append_new(
                tree_array(json_array_get(tree_get(report, "classes"), 0), "nodes"),
                json_pack("{s:i,s:o}", "count", 1, "free", amounts(2 + draw(&seed, 7), 2 + draw(&seed, 7))));
            json_array_append_new(tree_get(shape, "roles"),
                                  json_pack("{s:o,s:i,s:{s:[{s:{s:o}}]}}", "name", tree_format("r%d", i),
                                            "count", 1 + draw(&seed, 2), "pod", "containers", "resources",
                                            "limits", amounts(1 + draw(&seed, 4), 1 + draw(&seed, 4))));
        }
        autofree char *text = tree_dump(shape);
        candidate_set_report(candidate, report);
        scheduler_refresh(scheduler);
        workload_set_shape(scheduler, &workload, text);
        if (fit_gang(&plain, &candidate->snapshot, &workload.shape->gang, &(struct fit_options){0})) {
            fitting++;
            assert_true(fit_gang(&priced, &candidate->snapshot, &workload.shape->gang,
                                 &(struct fit_options){.price = worst_fit}));
        }
        workload_set_shape(scheduler, &workload, NULL);
        scheduler_destroy(scheduler);
    }
    assert_in_range(fitting, 200, 1800);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(coarse_snapshots_lose_no_place_and_no_better_one),
                                       cmocka_unit_test(a_gang_that_is_said_to_fit_is_placed_at_any_price)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
