/* Reports of large clusters fit in etcd, and lose detail before they lose truth. */
#include "clusters/capacity/report/report.h"
#include "tests/unit/support.h"

#define GPU "nvidia.com/gpu"

enum { ETCD_LIMIT = 1536 << 10, LABELS = 30, BLOCK = 3 };

/* With `varied`, nearly every node has its own free memory, and a pod. */
static void build(struct snapshot *snapshot, int nodes, bool varied)
{
    uint64_t seed = 1;

    snapshot->knows_nodes = snapshot->knows_all_pods = true;
    for (int i = 0; i < nodes; i++) {
        struct node_class *class = *APPEND(snapshot->classes, snapshot->class_count) =
            xcalloc(1, sizeof *class);

        *class = (struct node_class){
            .name = xasprintf("gke-training-a3-highgpu-%08d", i), .pool = xstrdup("a3"), .model = ""};
        labels_add(&class->labels, LABEL_HOSTNAME, class->name);
        labels_add(&class->labels, "block", FORMAT("%032d", i / BLOCK));
        for (int label = 2; label < LABELS; label++)
            labels_add(&class->labels, FORMAT("cloud.google.com/label-%d", label), "some-value");
        resources_set(&class->allocatable, GPU, 8 * QUANTITY_ONE);
        resources_set(&class->allocatable, "pods", 110 * QUANTITY_ONE);
        resources_set(&class->allocatable, "memory", (INT64_C(1) << 40) * QUANTITY_ONE);
        struct node_group *group = snapshot_add_group(snapshot, class, &class->allocatable, 1);
        *APPEND(group->hashes, group->hash_count) = node_hash(class->name);
        if (!varied)
            continue;
        resources_set(&group->free, GPU, draw(&seed, 9) * QUANTITY_ONE);
        resources_set(&group->free, "memory", ((int64_t)draw(&seed, 1 << 20) << 20) * QUANTITY_ONE);
        node_group_add_occupant(group, (struct occupant){arena_text(&snapshot->arena, FORMAT("%016d.1", i)),
                                                         .pods = 1, .rank = -1});
    }
}

static int64_t total_free(const struct snapshot *snapshot, const char *resource)
{
    int64_t total = 0;

    for (size_t i = 0; i < snapshot->group_count; i++)
        total +=
            resources_get(&snapshot->groups[i]->free, resource) / QUANTITY_ONE * snapshot->groups[i]->count;
    return total;
}

static const void *no_holder(void *context, const char *job)
{
    return NULL;
}

static void pass_on(struct snapshot *read, int nodes, bool varied)
{
    struct snapshot whole = {0};
    json_auto_t *status = yaml("{namespaces: {default: {}}}");

    build(&whole, nodes, varied);
    report_write_nodes(&whole, status);
    autofree char *text = tree_dump(status);
    assert_in_range(strlen(text), 1, ETCD_LIMIT * 3 / 4);
    cluster_report_auto report = {0};
    report_take(&report, status);
    report_read(read, &report, NULL, NULL);
    report_read_detail(read, &report, no_holder, NULL);
    assert_int_equal(total_free(read, GPU), total_free(&whole, GPU));
    assert_in_range(total_free(read, "memory"), total_free(&whole, "memory") / 2,
                    total_free(&whole, "memory"));
    snapshot_clear(&whole);
}

/* Returns "yes", "no" or "unproven", for a gang that wants whole nodes of one block. */
static const char *answer(const struct snapshot *snapshot, int pods)
{
    json_auto_t *description = yaml("{namespace: default, topology: block, roles: [{name: w, count: %d, "
                                    "pod: {containers: [{resources: {limits: {" GPU ": '8'}}}]}}]}",
                                    pods);
    gang_auto gang = {0};
    fit_auto fit = {0};

    gang_read(&gang, description);
    return !fit_gang(&fit, snapshot, &gang, &(struct fit_options){0}) ? "no"
           : fit.unproven                                             ? "unproven"
                                                                      : "yes";
}

static void blocks_of_three_among_3000_nodes_are_still_known(void **state)
{
    struct snapshot snapshot = {0};

    pass_on(&snapshot, 3000, false);
    assert_string_equal(answer(&snapshot, BLOCK), "yes");
    assert_string_equal(answer(&snapshot, BLOCK + 1), "no");
    snapshot_clear(&snapshot);
}

static void among_15000_nodes_they_are_unproven(void **state)
{
    for (int varied = 0; varied < 2; varied++) {
        struct snapshot snapshot = {0};

        pass_on(&snapshot, 15000, varied);
        assert_string_equal(answer(&snapshot, BLOCK + 1), "unproven");
        snapshot_clear(&snapshot);
    }
}

static bool keep_occupant(void *snapshot, struct occupant *occupant, const struct node_class *class,
                          int nodes)
{
    occupant->job = arena_text(&((struct snapshot *)snapshot)->arena, occupant->job);
    return true;
}

static void note_job(void *facts, const char *key, size_t length)
{
    json_object_setn_new(facts, key, length, json_true());
}

/* Returns all that a gateway can learn of the nodes, by name, and how many of them have each amount free. */
static json_t *describe(const struct cluster_report *report)
{
    struct snapshot snapshot = {0};
    json_t *facts = json_object();

    report_each_job(report, note_job, facts);
    report_read(&snapshot, report, keep_occupant, &snapshot);
    tree_set(facts, "free",
             json_pack("[I,I]", (json_int_t)total_free(&snapshot, GPU),
                       (json_int_t)total_free(&snapshot, "memory")));
    report_read_detail(&snapshot, report, no_holder, NULL);
    assert_true(snapshot.knows_nodes);
    for (size_t i = 0; i < snapshot.group_count; i++) {
        const struct node_group *node = snapshot.groups[i];

        assert_null(json_object_get(facts, node->class->name));
        json_object_set_new(facts, node->class->name,
                            json_pack("[i,o,o,s?]", node->class->state, labels_to_json(&node->class->labels),
                                      resources_to_json(&node->free),
                                      node->occupant_count ? node->occupants->job : NULL));
    }
    tree_set(facts, "objects", tree_string(snapshot_namespace(&snapshot, "default")->objects));
    snapshot_clear(&snapshot);
    return facts;
}

static void disturb(struct snapshot *snapshot, uint64_t *seed)
{
    struct node_group *node = snapshot->groups[draw(seed, (int)snapshot->group_count)];

    resources_set(&node->free, GPU, draw(seed, 9) * QUANTITY_ONE);
    ((struct node_class *)node->class)->state = draw(seed, 5) ? NODE_READY : NODE_CORDONED;
    node_group_forget_occupants(node);
    if (draw(seed, 2))
        node_group_add_occupant(
            node, (struct occupant){arena_text(&snapshot->arena, FORMAT("j%d.1", draw(seed, 9))), .pods = 1});
}

static void a_report_and_its_changes_say_what_a_whole_one_would(void **state)
{
    struct snapshot snapshot = {0};
    struct report_base *base = NULL;
    cluster_report_auto followed = {0};
    uint64_t seed = 5;
    int wholes = 0;

    build(&snapshot, 100, false);
    for (int round = 0; round < 200; round++) {
        json_auto_t *rest =
            yaml("{jobsVersion: '%d', namespaces: {default: {objects: '%d'}}}", round, round / 3);
        json_auto_t *whole = json_copy(rest);
        cluster_report_auto direct = {0};

        for (int changes = draw(&seed, 3); changes > 0; changes--)
            disturb(&snapshot, &seed);
        json_auto_t *told = base ? report_write_changes(base, &snapshot, rest) : NULL;
        bool is_whole = !told;
        if (is_whole) {
            report_base_destroy(base);
            base = report_write_base(&snapshot, told = json_copy(rest));
        }
        tree_set(told, is_whole ? "serial" : "base", tree_format("%d", wholes += is_whole));
        report_take(&followed, told);
        assert_false(report_take(&followed, told));
        report_write_nodes(&snapshot, whole);
        report_take(&direct, whole);
        json_auto_t *expected = describe(&direct);
        json_auto_t *got = describe(&followed);
        assert_true(json_equal(got, expected));
        assert_int_equal(report_jobs_version(&followed), round);
    }
    assert_in_range(wholes, 5, 30);
    report_base_destroy(base);
    snapshot_clear(&snapshot);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(blocks_of_three_among_3000_nodes_are_still_known),
                                       cmocka_unit_test(among_15000_nodes_they_are_unproven),
                                       cmocka_unit_test(a_report_and_its_changes_say_what_a_whole_one_would)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
