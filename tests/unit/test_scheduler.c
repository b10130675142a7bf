#include "clusters/capacity/report/report.h"
#include "gateway/schedule/search/mix.h"
#include "tests/unit/support.h"

#define ROOM(gpus) "{cpu: '64', pods: '99', nvidia.com/gpu: '" #gpus "'}"
#define NODES(model, count, gpus)                            \
    "{state: Ready, labels: {nvidia.com/gpu.product: " model \
    "}, allocatable: " ROOM(8) ", nodes: [{count: " #count ", free: " ROOM(gpus) "}]}"
#define ROLE(name, count, gpus, more)                                                                      \
    "{name: " name ", count: " #count ", pod: {containers: [{resources: {limits: {nvidia.com/gpu: '" #gpus \
    "'}}}], " more "}}"

enum { MOST_JOBS = 1024 };

struct world {
    struct scheduler *scheduler;
    struct candidate *cluster;
    struct workload workloads[MOST_JOBS];
    struct assumed_placement assumed[MOST_JOBS];
    int count;
    struct text placed; /* "seq:model" of each decision */
};

static int set_up(void **state)
{
    struct world *world = *state = xcalloc(1, sizeof *world);

    world->scheduler = scheduler_create();
    world->cluster = scheduler_add_cluster(world->scheduler, "c");
    return 0;
}

static int tear_down(void **state)
{
    struct world *world = *state;

    for (int i = 0; i < world->count; i++)
        workload_set_shape(world->scheduler, &world->workloads[i], NULL);
    scheduler_destroy(world->scheduler);
    text_clear(&world->placed);
    free(world);
    return 0;
}

static void report(struct world *world, const char *classes, const char *jobs_version)
{
    json_auto_t *status = report_of(classes);

    tree_set(status, "jobsVersion", json_string(jobs_version));
    candidate_set_report(world->cluster, status);
}

static void submit_with(struct world *world, const char *roles, const char *more)
{
    struct workload *workload = &world->workloads[world->count];
    json_auto_t *shape = yaml("{namespace: default, roles: [%s], %s}", roles, more);
    autofree char *text = tree_dump_sorted(shape);

    workload->seq = world->count++;
    workload_set_shape(world->scheduler, workload, text);
    workload_expect_more(workload);
    workload_wait(workload);
}

static void submit(struct world *world, const char *roles, int priority)
{
    submit_with(world, roles, FORMAT("priority: %d", priority));
}

static void decide(void *context, const struct decision *decision)
{
    struct world *world = context;

    text_join(&world->placed, " ", "%d:%s", (int)decision->workload->seq,
              decision->fit->spots[0].group->class->model);
    placement_assume(&world->assumed[decision->workload->seq], decision->candidate, decision->workload->shape,
                     NULL, decision->fit);
}

static const char *pass(struct world *world, int64_t now)
{
    text_clear(&world->placed);
    scheduler_pass(world->scheduler, now, decide, world);
    return text_get(&world->placed);
}

static void a_placement_stays_assumed_until_a_report_has_counted_the_job(void **state)
{
    struct world *world = *state;

    report(world, NODES("A", 1, 8), "5");
    submit(world, ROLE("w", 1, 6, ""), 0);
    submit(world, ROLE("w", 1, 6, ""), 0);
    assert_ptr_equal(world->workloads[0].shape, world->workloads[1].shape);
    assert_string_equal(pass(world, 1), "0:A");
    placement_set_version(&world->assumed[0], 9);
    report(world, NODES("A", 1, 7), "8");
    assert_string_equal(pass(world, 2), "");
    assert_string_equal(workload_summary(&world->workloads[1], 2)->message,
                        "c: needs 6 GPUs on one node, the most free is 1");
    report(world, NODES("A", 1, 7), "9");
    assert_string_equal(pass(world, 3), "1:A");
}

static void priority_then_age_and_an_impossible_job_blocks_nobody(void **state)
{
    struct world *world = *state;

    submit(world, ROLE("w", 1, 9, ""), 9);
    submit(world, ROLE("a", 1, 1, ""), 0);
    submit(world, ROLE("b", 1, 1, ""), 0);
    submit(world, ROLE("a", 1, 1, ""), 0);
    submit(world, ROLE("a", 1, 1, ""), 5);
    report(world, NODES("A", 1, 8), "0");
    assert_string_equal(pass(world, 1), "4:A 1:A 2:A 3:A");
}

static void a_job_given_back_rests_without_holding_up_its_equals(void **state)
{
    struct world *world = *state;

    report(world, NODES("A", 1, 8), "0");
    submit(world, ROLE("w", 1, 1, ""), 0);
    submit(world, ROLE("w", 1, 1, ""), 0);
    workload_back_off(&world->workloads[0], &(struct backoff_order){.cluster = "c",
                                                                    .reason = "AdmissionRefused",
                                                                    .message = "gave the job back: no",
                                                                    .until = 100});
    assert_string_equal(pass(world, 1), "1:A");
    assert_int_equal(scheduler_pass(world->scheduler, 2, decide, world), 100);
    assert_string_equal(pass(world, 100), "0:A");
}

static void a_scarce_model_is_kept_for_the_jobs_that_need_it(void **state)
{
    struct world *world = *state;

    /* Best fit alone would put the second job beside the first. */
    report(world, NODES("T4", 1, 3) ", " NODES("G2", 9, 8), "0");
    submit(world, ROLE("w", 1, 1, "nodeSelector: {nvidia.com/gpu.product: T4}"), 0);
    submit(world, ROLE("w", 1, 1, ""), 0);
    assert_string_equal(pass(world, 1), "0:T4 1:G2");
}

static void a_role_with_few_choices_gets_its_node(void **state)
{
    struct world *world = *state;

    report(world,
           "{state: Ready, labels: {disk: ssd}, allocatable: " ROOM(8) ", nodes: [{count: 1, free: " ROOM(
               4) "}]}, {state: Ready, allocatable: " ROOM(8) ", nodes: [{count: 1, free: " ROOM(8) "}]}",
           "0");
    submit(world, ROLE("big", 1, 4, "") ", " ROLE("picky", 1, 2, "nodeSelector: {disk: ssd}"), 0);
    assert_string_equal(pass(world, 1), "0:");
}

static int64_t slots_for(const struct snapshot *snapshot, int gpus)
{
    int64_t slots = 0;

    for (size_t i = 0; i < snapshot->group_count; i++) {
        int64_t free = resources_get(&snapshot->groups[i]->free, "nvidia.com/gpu");

        assert_true(free >= 0 && snapshot->groups[i]->count >= 0);
        slots += free / QUANTITY_ONE / gpus * snapshot->groups[i]->count;
    }
    return slots;
}

/* A gang of equal pods fits exactly when the nodes have that many slots, and takes exactly its GPUs. */
static void random_gangs_fit_when_they_can_and_never_overcommit(void **state)
{
    uint64_t seed = 5;

    for (int round = 0; round < 200; round++) {
        text_auto groups = {0};
        struct snapshot snapshot = {0};

        for (int n = 1 + draw(&seed, 5); n > 0; n--)
            text_join(&groups, ", ", "{count: %d, free: {pods: '99', nvidia.com/gpu: '%d'}}",
                      1 + draw(&seed, 4), draw(&seed, 9));
        json_auto_t *status =
            report_of(FORMAT("{state: Ready, allocatable: " ROOM(8) ", nodes: [%s]}", groups.data));
        cluster_report_auto report = {0};
        report_take(&report, status);
        report_read(&snapshot, &report, NULL, NULL);
        for (int job = 0; job < 10; job++) {
            int count = 1 + draw(&seed, 6), gpus = 1 + draw(&seed, 5);
            int64_t before = slots_for(&snapshot, 1);
            json_auto_t *description = yaml("{namespace: default, roles: [{count: %d, pod: {containers: "
                                            "[{resources: {limits: {nvidia.com/gpu: '%d'}}}]}}]}",
                                            count, gpus);
            gang_auto gang = {0};
            fit_auto fit = {0};

            gang_read(&gang, description);
            assert_int_equal(fit_gang(&fit, &snapshot, &gang, &(struct fit_options){0}),
                             slots_for(&snapshot, gpus) >= count);
            if (fit.ok)
                fit_take(&snapshot, &gang, &fit, NULL);
            assert_int_equal(before - slots_for(&snapshot, 1), fit.ok ? count * gpus : 0);
        }
        snapshot_clear(&snapshot);
    }
}

static void cluster_selectors_have_kubectls_syntax(void **state)
{
    static const char *const matching[] = {"",     "a=1",         "a == 1, b", "a in (2, 1),!c",
                                           "c!=1", "a notin (2)", "b>4"},
                             *const other[] = {"a=2", "!a", "c", "b<5"};
    static const char *const bad[] = {"a=1,", "a in 1", "=1", "a=b c", "a in (1"};
    labels_auto labels = {0};
    struct error error;

    labels_add(&labels, "a", "1");
    labels_add(&labels, "b", "5");
    for (size_t i = 0; i < ARRAY_LEN(matching) + ARRAY_LEN(other); i++) {
        selector_auto selector = {0};

        assert_true(selector_parse(
            &selector, i < ARRAY_LEN(matching) ? matching[i] : other[i - ARRAY_LEN(matching)], &error));
        assert_int_equal(selector_mismatch(&selector, &labels) == NULL, i < ARRAY_LEN(matching));
    }
    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        selector_auto selector = {0};
        assert_false(selector_parse(&selector, bad[i], &error));
    }
}

static void a_job_behind_many_that_cannot_run_is_reached_though_the_fleet_keeps_changing(void **state)
{
    struct world *world = *state;

    report(world, NODES("a", 1, 8), "0");
    for (int i = 1; i <= 1000; i++)
        submit(world, ROLE("w", 1, 9, ""), i);
    submit(world, ROLE("w", 1, 1, ""), 0);
    for (int passes = 0; passes < 10; passes++) {
        candidate_changed(world->cluster);
        scheduler_pass(world->scheduler, 1, decide, world);
    }
    assert_string_equal(text_get(&world->placed), "1000:a");
}

static void a_place_in_line_counts_the_jobs_of_every_shape(void **state)
{
    struct world *world = *state;
    uint64_t seed = 1;

    for (int i = 0; i < 200; i++)
        submit(world, draw(&seed, 3) ? ROLE("a", 1, 1, "") : ROLE("b", 1, 1, ""), i >= 190);
    for (int i = 0; i < 200; i++)
        assert_int_equal(workload_jobs_ahead(&world->workloads[i]), (i + 10) % 200);
}

static void begin(void *context, const struct decision *decision)
{
    allocation_begin(decision, "id.1", 1);
}

static void report_occupant(struct world *world, const char *key)
{
    report(world,
           FORMAT("{state: Ready, allocatable: %s, nodes: [{count: 1, tenants: {'%s:0:1:-1': '00000001'}}]}",
                  ROOM(8), key),
           "5");
}

static void an_ended_attempt_is_not_taken_for_one_whose_key_it_begins(void **state)
{
    struct world *world = *state;

    report(world, NODES("A", 1, 8), "5");
    submit(world, ROLE("w", 1, 6, ""), 0);
    scheduler_pass(world->scheduler, 1, begin, world);
    report_occupant(world, "id.1");
    allocation_end(world->cluster->allocations);
    assert_non_null(world->cluster->allocations);
    report_occupant(world, "id.10");
    assert_null(world->cluster->allocations);
}

static int64_t effort_of_one_more(struct world *world, const char *more)
{
    while (scheduler_pass(world->scheduler, 1, decide, world) == 1)
        ;
    int64_t before = world->scheduler->effort;
    submit_with(world, ROLE("new", 1, 8, ""), more);
    assert_string_equal(pass(world, 1), "");
    return world->scheduler->effort - before;
}

static void a_job_that_must_wait_costs_the_same_however_many_queues_do(void **state)
{
    struct world *world = *state;
    int64_t among_few = 0;

    report(world, NODES("A", 1, 4), "0");
    for (int i = 0; i < 1000; i++) {
        submit_with(world, ROLE("w", 1, 8, ""), FORMAT("queue: q%03d", i));
        if (i == 99)
            among_few = effort_of_one_more(world, "queue: q000, priority: 1");
    }
    assert_int_equal(effort_of_one_more(world, "queue: q000, priority: 2"), among_few);
    submit_with(world, ROLE("w", 1, 4, ""), "queue: q500, priority: 1");
    assert_string_equal(pass(world, 1), "1002:A");
    report(world, NODES("A", 2, 8), "0");
    assert_string_equal(pass(world, 1), "1:A");
}

static void names_split_a_shape_only_where_an_object_is_missing(void **state)
{
    struct world *world = *state;
    json_auto_t *status = report_of(NODES("A", 1, 8));

    for (int i = 0; i < 3; i++)
        submit_with(world, ROLE("w", 1, 4, ""),
                    FORMAT("needs: {ConfigMap: {own-%d: true}, Secret: {s%d: true}}", i, i));
    submit_with(world, ROLE("w", 1, 4, ""), "");
    assert_int_equal(HASH_COUNT(world->scheduler->shapes), 1);
    tree_set(status, "namespaces.default.objects", json_string(object_hash_of("ConfigMap", "own-1").text));
    candidate_set_report(world->cluster, status);
    assert_string_equal(pass(world, 1), "1:A 3:A");
    assert_string_equal(workload_summary(&world->workloads[2], 1)->message,
                        "c: ConfigMap own-2 does not exist");
    report(world, NODES("A", 3, 8), "0");
    assert_string_equal(pass(world, 2), "0:A 2:A");
}

static void missing_objects_are_named_in_order_of_kind(void **state)
{
    struct world *world = *state;
    json_auto_t *status = report_of(NODES("A", 1, 8));

    tree_set(status, "namespaces.default.objects", json_string(object_hash_of("ConfigMap", "other").text));
    candidate_set_report(world->cluster, status);
    submit_with(world, ROLE("w", 1, 4, ""),
                "needs: {ConfigMap: {own: true}, PersistentVolumeClaim: {data: true}}");
    assert_string_equal(workload_summary(&world->workloads[0], 1)->message,
                        "c: ConfigMap own does not exist");
}

static void a_stored_shape_keeps_every_field(void **state)
{
    json_auto_t *stored =
        yaml("{namespace: n, queue: q, submitter: ann, clusters: a=b, priority: -3, roams: true, "
             "shrinks: false, turnsOver: true, lease: 5, grace: 7, home: {cluster: c, identity: i}, "
             "bar: {cluster: d, nodes: digest, message: why}, needs: {Secret: {s: true}}, "
             "roles: [{name: w, count: 1, most: 2, limit: 3, pod: {}}]}");
    autofree char *text = tree_dump_sorted(stored);
    shape_spec_auto spec = shape_spec_decode(text);
    autofree char *again = shape_spec_encode(&spec);

    assert_int_equal(spec.terms.reaches[0].limit, 3);
    assert_string_equal(spec.terms.ban.digest, "digest");
    assert_string_equal(again, text);
}

static void a_job_stored_by_a_release_shares_the_shape_of_its_equals(void **state)
{
    struct world *world = *state;

    submit_with(world, ROLE("w", 1, 4, ""), "needsGroups: true");
    submit_with(world, ROLE("w", 1, 4, ""), "");
    assert_ptr_equal(world->workloads[0].shape, world->workloads[1].shape);
}

static void an_elastic_job_goes_where_it_can_reach_its_size(void **state)
{
    struct world *world = *state;
    struct candidate *roomy = scheduler_add_cluster(world->scheduler, "d");
    json_auto_t *status = report_of(NODES("B", 1, 7));

    report(world, NODES("A", 1, 1), "0");
    candidate_set_report(roomy, status);
    submit_with(
        world,
        "{name: w, count: 1, most: 3, pod: {containers: [{resources: {limits: {nvidia.com/gpu: '1'}}}]}}",
        "shrinks: true");
    submit(world, ROLE("w", 1, 1, ""), 0);
    assert_string_equal(pass(world, 1), "0:B 1:A");
}

static void a_large_gang_fills_every_node_and_no_more(void **state)
{
    struct world *world = *state;

    report(world, NODES("A", 20, 8) ", " NODES("A", 10, 3), "0");
    for (int singles = 31; singles >= 30; singles--) {
        text_auto roles = {0};

        for (int i = 0; i < 40 + singles; i++)
            text_join(&roles, ", ", "%s", i < singles ? ROLE("one", 1, 1, "") : ROLE("four", 1, 4, ""));
        submit(world, roles.data, 0);
    }
    assert_string_equal(pass(world, 1), "1:A");
    assert_int_equal(slots_for(&world->cluster->snapshot, 1), 0);
}

#define IN_WORLD(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_WORLD(a_placement_stays_assumed_until_a_report_has_counted_the_job),
        IN_WORLD(priority_then_age_and_an_impossible_job_blocks_nobody),
        IN_WORLD(a_job_given_back_rests_without_holding_up_its_equals),
        IN_WORLD(a_scarce_model_is_kept_for_the_jobs_that_need_it),
        IN_WORLD(a_role_with_few_choices_gets_its_node),
        IN_WORLD(a_place_in_line_counts_the_jobs_of_every_shape),
        IN_WORLD(a_job_behind_many_that_cannot_run_is_reached_though_the_fleet_keeps_changing),
        IN_WORLD(a_job_that_must_wait_costs_the_same_however_many_queues_do),
        IN_WORLD(names_split_a_shape_only_where_an_object_is_missing),
        IN_WORLD(missing_objects_are_named_in_order_of_kind),
        cmocka_unit_test(a_stored_shape_keeps_every_field),
        IN_WORLD(a_job_stored_by_a_release_shares_the_shape_of_its_equals),
        IN_WORLD(an_elastic_job_goes_where_it_can_reach_its_size),
        IN_WORLD(a_large_gang_fills_every_node_and_no_more),
        IN_WORLD(an_ended_attempt_is_not_taken_for_one_whose_key_it_begins),
        cmocka_unit_test(random_gangs_fit_when_they_can_and_never_overcommit),
        cmocka_unit_test(cluster_selectors_have_kubectls_syntax)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
