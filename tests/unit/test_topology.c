/* These tests fit gangs whose roles each need a domain, as the Jobs of a JobSet do, from a few roles to
 * many. */
#include "clusters/capacity/fit/fit.h"
#include "tests/unit/support.h"

#define GPU "nvidia.com/gpu"

enum { RACK = 4, BLOCK = 4 * RACK, MOST_NODES = 1200, NODE_GPUS = 8 };

static struct node_group *add_node(struct snapshot *snapshot, int free_gpus)
{
    size_t number = snapshot->class_count;
    struct node_class *class = *APPEND(snapshot->classes, snapshot->class_count) = xcalloc(1, sizeof *class);

    *class =
        (struct node_class){xasprintf("n%zu", number), xstrdup("default"), .model = "", .position = number};
    labels_add(&class->labels, "zone", FORMAT("z%zu", number / BLOCK % 2));
    labels_add(&class->labels, "block", FORMAT("b%zu", number / BLOCK));
    labels_add(&class->labels, "rack", FORMAT("r%zu", number / RACK));
    resources_set(&class->allocatable, GPU, NODE_GPUS * QUANTITY_ONE);
    resources_set(&class->allocatable, "pods", 110 * QUANTITY_ONE);
    struct node_group *group = snapshot_add_group(snapshot, class, &class->allocatable, 1);
    *APPEND(group->hashes, group->hash_count) = node_hash(class->name);
    resources_set(&group->free, GPU, free_gpus * QUANTITY_ONE);
    return group;
}

static void begin_cluster(struct snapshot *snapshot, int free_nodes)
{
    json_auto_t *no_limits = json_object();

    *snapshot = (struct snapshot){.knows_nodes = true, .knows_all_pods = true};
    snapshot_set_namespace(snapshot, "default", no_limits);
    string_list_add(&snapshot->topology_levels, "block");
    string_list_add(&snapshot->topology_levels, "rack");
    for (int i = 0; i < free_nodes; i++)
        add_node(snapshot, NODE_GPUS);
}

struct groups {
    int count, pods, gpus;
    const char *topology, *of_gang;
    bool exclusive, host_port;
    /* A launcher is one more role, with no topology, which comes first and takes a whole node. */
    bool with_launcher;
};

static json_t *describe_role(const char *name, int pods, int gpus)
{
    return yaml("{name: %s, count: %d, sort: {labels: {group: %s}}, "
                "pod: {containers: [{resources: {limits: {" GPU ": '%d'}}}]}}",
                name, pods, name, gpus);
}

static void make_gang(struct gang *gang, struct groups groups)
{
    json_auto_t *description = json_pack("{s:s,s:s*}", "namespace", "default", "topology", groups.of_gang);

    if (groups.with_launcher)
        json_array_append_new(tree_array(description, "roles"), describe_role("launcher", 1, NODE_GPUS));
    for (int i = 0; i < groups.count; i++) {
        json_t *role = describe_role(FORMAT("g%d", i), groups.pods, groups.gpus);

        tree_set(role, "topology", yaml("{%s}", text_or(groups.topology, "required: rack")));
        tree_set(role, "sort.ports", groups.host_port ? yaml("[80/TCP]") : NULL);
        if (groups.exclusive) {
            tree_set(role, "attracts",
                     yaml("[{topologyKey: rack, labelSelector: {matchLabels: {group: g%d}}}]", i));
            tree_set(role, "sort.repels",
                     yaml("[{topologyKey: rack, labelSelector: {matchExpressions: [{key: group, operator: "
                          "NotIn, values: [g%d]}]}}]",
                          i));
        }
        json_array_append_new(tree_array(description, "roles"), role);
    }
    gang_read(gang, description);
}

static int node_of(const struct spot *spot)
{
    return (int)spot->group->class->position;
}

/* Returns how many domains of so many nodes the role's pods are in. A negative role stands for all pods. */
static int domains_of(const struct fit *fit, int role, int size)
{
    bool seen[MOST_NODES] = {0};
    int count = 0;

    ARRAY_EACH(spot, fit->spots, fit->spot_count)
        if (role < 0 || spot->role == role) {
            count += !seen[node_of(spot) / size];
            seen[node_of(spot) / size] = true;
        }
    return count;
}

static void assert_sound(const struct fit *fit, struct groups groups)
{
    int pods[MOST_NODES] = {0};

    assert_int_equal(fit_pod_count(fit), groups.count * groups.pods);
    ARRAY_EACH(spot, fit->spots, fit->spot_count) {
        int there = pods[node_of(spot)] += spot->pods;

        assert_true((int64_t)there * groups.gpus * QUANTITY_ONE <= resources_get(&spot->group->free, GPU));
        assert_true(there == 1 || !groups.host_port);
    }
    for (int role = 0; role < groups.count; role++)
        assert_int_equal(domains_of(fit, role, RACK), 1);
    if (groups.exclusive)
        assert_int_equal(domains_of(fit, -1, RACK), groups.count);
}

static bool fits(const struct snapshot *snapshot, struct groups groups)
{
    gang_auto gang = {0};
    fit_auto fit = {0};

    make_gang(&gang, groups);
    if (fit_gang(&fit, snapshot, &gang, &(struct fit_options){0}) && !groups.with_launcher)
        assert_sound(&fit, groups);
    return fit.ok;
}

static void groups_fill_every_rack_and_no_more(void **state)
{
    static const int sizes[] = {2, 5, 33, 65, MOST_NODES / RACK};

    ARRAY_EACH(racks, sizes, ARRAY_LEN(sizes)) {
        struct snapshot snapshot;

        begin_cluster(&snapshot, *racks * RACK);
        assert_true(fits(&snapshot, (struct groups){*racks, RACK, NODE_GPUS}));
        assert_false(fits(&snapshot, (struct groups){*racks + 1, RACK, NODE_GPUS}));
        assert_false(fits(&snapshot, (struct groups){*racks, RACK, NODE_GPUS, .with_launcher = true}));
        add_node(&snapshot, NODE_GPUS);
        assert_true(fits(&snapshot, (struct groups){*racks, RACK, NODE_GPUS, .with_launcher = true}));
        snapshot_clear(&snapshot);
    }
}

static void groups_keep_to_one_model_and_the_refusal_says_so(void **state)
{
    struct snapshot snapshot;
    gang_auto gang = {0};
    refusal_auto refusal = {0};

    begin_cluster(&snapshot, 6 * RACK);
    for (int i = 0; i < RACK; i++)
        snapshot.classes[i]->model = "other";
    assert_true(fits(&snapshot, (struct groups){5, RACK, NODE_GPUS}));
    assert_false(fits(&snapshot, (struct groups){6, RACK, NODE_GPUS}));
    make_gang(&gang, (struct groups){6, RACK, NODE_GPUS});
    fit_explain(&refusal, &snapshot, &gang, NULL);
    assert_string_equal(refusal.message, "has too few values of rack with room for the 6 roles or groups "
                                         "that each need one, on one GPU model");
    snapshot_clear(&snapshot);
}

static void equal_groups_fit_just_when_the_racks_hold_them(void **state)
{
    uint64_t seed = 1;

    for (int round = 0; round < 200; round++) {
        struct groups groups = {0, 1 + draw(&seed, RACK), 1 << draw(&seed, 4), .exclusive = !draw(&seed, 3),
                                .host_port = !draw(&seed, 3)};
        struct snapshot snapshot;

        begin_cluster(&snapshot, 0);
        for (int racks = 1 + draw(&seed, 12); racks > 0; racks--) {
            int slots = 0;

            for (int node = 0; node < RACK; node++) {
                int free = draw(&seed, 2) ? NODE_GPUS : draw(&seed, NODE_GPUS);

                add_node(&snapshot, free);
                slots += min_int(free / groups.gpus, groups.host_port ? 1 : NODE_GPUS);
            }
            groups.count += min_int(slots / groups.pods, groups.exclusive ? 1 : slots);
        }
        assert_true(!groups.count || fits(&snapshot, groups));
        groups.count++;
        assert_false(fits(&snapshot, groups));
        snapshot_clear(&snapshot);
    }
}

static void many_groups_take_the_racks_with_the_least_room(void **state)
{
    struct snapshot snapshot;
    gang_auto gang = {0};
    fit_auto fit = {0};

    begin_cluster(&snapshot, 6 * RACK);
    for (int i = 0; i < 6 * RACK; i++)
        add_node(&snapshot, i % RACK ? NODE_GPUS : 0);
    make_gang(&gang, (struct groups){6, RACK - 1, NODE_GPUS});
    assert_true(fit_gang(&fit, &snapshot, &gang, &(struct fit_options){0}));
    ARRAY_EACH(spot, fit.spots, fit.spot_count)
        assert_true(node_of(spot) >= 6 * RACK);
    snapshot_clear(&snapshot);
}

static void groups_that_only_prefer_a_rack_go_wider_once_none_is_left(void **state)
{
    struct snapshot snapshot;
    gang_auto gang = {0};
    fit_auto fit = {0};
    int in_one_rack = 0;

    begin_cluster(&snapshot, 2 * BLOCK);
    make_gang(&gang, (struct groups){10, RACK - 1, NODE_GPUS, "preferred: rack"});
    assert_true(fit_gang(&fit, &snapshot, &gang, &(struct fit_options){0}));
    for (int role = 0; role < gang.role_count; role++) {
        in_one_rack += domains_of(&fit, role, RACK) == 1;
        assert_int_equal(domains_of(&fit, role, BLOCK), 1);
    }
    assert_int_equal(in_one_rack, 8);
    snapshot_clear(&snapshot);
}

static void many_groups_keep_to_their_gangs_domain(void **state)
{
    struct snapshot snapshot;

    begin_cluster(&snapshot, 4 * BLOCK);
    assert_true(fits(&snapshot, (struct groups){8, RACK, NODE_GPUS, .of_gang = "zone"}));
    assert_false(fits(&snapshot, (struct groups){9, RACK - 1, NODE_GPUS, .of_gang = "zone"}));
    snapshot_clear(&snapshot);
}

static void many_groups_get_the_nodes_that_they_wish_for(void **state)
{
    enum { GROUPS = 40 };
    uint32_t wishes[GROUPS][2];
    struct snapshot snapshot;
    gang_auto gang = {0};
    fit_auto fit = {0};

    begin_cluster(&snapshot, 2 * GROUPS * RACK);
    make_gang(&gang, (struct groups){GROUPS, 2, NODE_GPUS});
    for (int role = 0; role < GROUPS; role++) {
        for (int pod = 0; pod < 2; pod++)
            wishes[role][pod] = node_hash(FORMAT("n%d", (2 * (GROUPS - role) - 1) * RACK + 3 - pod));
        gang.roles[role].wishes = wishes[role];
        gang.roles[role].wish_count = 2;
    }
    for (int partial = 0; partial <= 1; partial++) {
        assert_true(fit_gang(&fit, &snapshot, &gang, &(struct fit_options){.partial = partial}));
        assert_int_equal(fit.wishes_met, 2 * GROUPS);
    }
    snapshot_clear(&snapshot);
}

static void a_group_that_has_pods_stays_in_their_rack(void **state)
{
    struct snapshot snapshot;
    gang_auto gang = {0};
    fit_auto fit = {0};

    begin_cluster(&snapshot, 12 * RACK);
    make_gang(&gang, (struct groups){6, 1, NODE_GPUS});
    for (size_t role = 0; role < 6; role++)
        gang.roles[role].beside = snapshot.classes[(11 - role) * RACK];
    assert_true(fit_gang(&fit, &snapshot, &gang, &(struct fit_options){0}));
    ARRAY_EACH(spot, fit.spots, fit.spot_count)
        assert_int_equal(node_of(spot) / RACK, 11 - spot->role);
    gang.roles[5].count = RACK + 1;
    assert_false(fit_gang(&fit, &snapshot, &gang, &(struct fit_options){0}));
    snapshot_clear(&snapshot);
}

static void many_groups_take_free_racks_then_new_nodes_then_what_there_is(void **state)
{
    struct snapshot snapshot;
    gang_auto gang = {0};
    fit_auto fit = {0};

    begin_cluster(&snapshot, 5 * RACK);
    add_node(&snapshot, NODE_GPUS);
    add_node(&snapshot, NODE_GPUS)->count = 10;
    snapshot.classes[snapshot.class_count - 1]->state = NODE_OBTAINABLE;
    make_gang(&gang, (struct groups){7, RACK, NODE_GPUS});
    assert_false(fit_gang(&fit, &snapshot, &gang, &(struct fit_options){0}));
    assert_true(fit_gang(&fit, &snapshot, &gang, &(struct fit_options){.grow = true}));
    assert_int_equal(fit.new_nodes, 2 * RACK - 1);
    assert_true(fit_gang(&fit, &snapshot, &gang, &(struct fit_options){.partial = true}));
    assert_int_equal(fit_pod_count(&fit), 5 * RACK + 1);
    snapshot_clear(&snapshot);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(groups_fill_every_rack_and_no_more),
        cmocka_unit_test(groups_keep_to_one_model_and_the_refusal_says_so),
        cmocka_unit_test(equal_groups_fit_just_when_the_racks_hold_them),
        cmocka_unit_test(many_groups_take_the_racks_with_the_least_room),
        cmocka_unit_test(groups_that_only_prefer_a_rack_go_wider_once_none_is_left),
        cmocka_unit_test(many_groups_keep_to_their_gangs_domain),
        cmocka_unit_test(many_groups_get_the_nodes_that_they_wish_for),
        cmocka_unit_test(a_group_that_has_pods_stays_in_their_rack),
        cmocka_unit_test(many_groups_take_free_racks_then_new_nodes_then_what_there_is),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
