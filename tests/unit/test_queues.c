/* One rule of sharing at a time, on the simulated fleet. */
#include "api/objects/queue.h"
#include "tests/sim/sim.h"
#include "tests/unit/support.h"

#define HOUR (60 * MINUTE)
#define JOB(sim, ...) sim_add_job(sim, (struct sim_job){__VA_ARGS__})

static int set_up(void **state)
{
    struct sim *sim = *state = xcalloc(1, sizeof *sim);

    sim_start(sim);
    sim->grace = 5 * SECOND;
    sim->scheduler->min_run_time = 10 * SECOND;
    sim_add_cluster(sim, (int[]){2, 0});
    sim_add_queue(sim, sim_plain_queue());
    return 0;
}

static int tear_down(void **state)
{
    struct sim *sim = *state;

    assert_string_equal(sim->breach, "");
    sim_clear(sim);
    free(sim);
    return 0;
}

static int add_queue(struct sim *sim, int parent, int guarantee, int cap)
{
    struct sim_queue queue = sim_plain_queue();

    queue.parent = parent;
    queue.guarantee = guarantee;
    queue.cap = cap;
    return sim_add_queue(sim, queue);
}

static const char *reason(struct sim *sim, const struct sim_job *job)
{
    return workload_summary((struct workload *)&job->workload, sim->now)->reason;
}

/* Small jobs come faster than they end, for ten minutes. */
static int64_t wait_of_a_gang_among_small_jobs(struct sim *sim, int queue, int pods)
{
    const struct sim_job *gang =
        JOB(sim, .queue = queue, .gpus = 8, .pods = pods, .arrival = 30 * SECOND, .work = SECOND);

    for (int i = 0; i < 600; i++)
        JOB(sim, .queue = queue, .gpus = 1, .pods = 1, .arrival = i * SECOND, .work = 20 * SECOND);
    sim_run(sim, HOUR);
    return gang->first_start - gang->arrival;
}

static void small_jobs_backfill_until_a_gang_has_waited_long_enough(void **state)
{
    struct sim *sim = *state;

    sim->scheduler->reserve_after = MINUTE;
    assert_in_range(wait_of_a_gang_among_small_jobs(sim, 0, 2), MINUTE, MINUTE + 21 * SECOND);
}

static void with_no_reservation_that_gang_would_starve(void **state)
{
    struct sim *sim = *state;

    sim->scheduler->reserve_after = HOUR;
    assert_true(wait_of_a_gang_among_small_jobs(sim, 0, 2) > 9 * MINUTE);
}

static void quota_is_reserved_too(void **state)
{
    struct sim *sim = *state;

    sim->scheduler->reserve_after = MINUTE;
    assert_in_range(wait_of_a_gang_among_small_jobs(sim, add_queue(sim, -1, 0, 8), 1), MINUTE,
                    MINUTE + 21 * SECOND);
}

/* One node is free in an hour, and half of the other in two. The gang needs both. */
static const struct sim_job *reserve_for_two_hours(struct sim *sim)
{
    sim->scheduler->reserve_after = 1;
    JOB(sim, .gpus = 8, .pods = 1, .work = HOUR, .run_time = HOUR);
    JOB(sim, .gpus = 4, .pods = 1, .work = 2 * HOUR, .run_time = 2 * HOUR);
    return JOB(sim, .gpus = 8, .pods = 2, .arrival = MINUTE, .work = HOUR, .run_time = HOUR);
}

static void only_what_ends_first_uses_reserved_room(void **state)
{
    struct sim *sim = *state;
    const struct sim_job *gang = reserve_for_two_hours(sim),
                         *unknown = JOB(sim, .gpus = 1, .pods = 1, .arrival = 2 * MINUTE, .work = MINUTE),
                         *slow = JOB(sim, .gpus = 1, .pods = 1, .arrival = 3 * MINUTE, .work = MINUTE,
                                     .run_time = 2 * HOUR),
                         *fast = JOB(sim, .gpus = 1, .pods = 1, .arrival = 4 * MINUTE, .work = HOUR,
                                     .run_time = HOUR),
                         *wide = JOB(sim, .gpus = 8, .pods = 1, .arrival = 5 * MINUTE, .work = MINUTE,
                                     .run_time = 50 * MINUTE);

    sim_run(sim, 9 * HOUR);
    assert_int_equal(fast->first_start, 4 * MINUTE);
    assert_in_range(wide->first_start, HOUR, HOUR + SECOND);
    assert_in_range(gang->first_start, 2 * HOUR, 2 * HOUR + SECOND);
    assert_true(unknown->first_start > gang->first_start && slow->first_start > gang->first_start);
}

static void a_liar_is_stopped_when_the_holder_is_ready_and_no_sooner(void **state)
{
    struct sim *sim = *state;
    const struct sim_job *gang = reserve_for_two_hours(sim),
                         *liar = JOB(sim, .gpus = 4, .pods = 1, .arrival = 2 * MINUTE, .work = 5 * HOUR,
                                     .run_time = MINUTE);

    sim_run(sim, 2 * HOUR - SECOND);
    assert_true(liar->first_start == 2 * MINUTE && !liar->stops);
    sim_run(sim, 9 * HOUR);
    assert_in_range(gang->first_start, 2 * HOUR, 2 * HOUR + sim->grace + SECOND);
    assert_int_equal(liar->stops, 1);
}

static void the_node_that_is_free_soonest_is_reserved(void **state)
{
    struct sim *sim = *state;

    sim->scheduler->reserve_after = 1;
    JOB(sim, .gpus = 6, .pods = 1, .work = HOUR, .run_time = HOUR);
    JOB(sim, .gpus = 3, .pods = 1, .work = 5 * HOUR, .run_time = 5 * HOUR);
    const struct sim_job *whole = JOB(sim, .gpus = 8, .pods = 1, .arrival = MINUTE, .work = HOUR),
                         *small = JOB(sim, .gpus = 2, .pods = 1, .arrival = 2 * MINUTE, .work = 8 * HOUR);
    sim_run(sim, 20 * HOUR);
    assert_int_equal(small->first_start, 2 * MINUTE);
    assert_in_range(whole->first_start, HOUR, HOUR + SECOND);
}

static void estimates_follow_the_line_as_far_as_run_times_are_known(void **state)
{
    struct sim *sim = *state;
    const struct sim_job *gang = reserve_for_two_hours(sim),
                         *unknown = JOB(sim, .gpus = 8, .pods = 2, .arrival = 2 * MINUTE, .work = HOUR),
                         *last = JOB(sim, .gpus = 8, .pods = 2, .arrival = 3 * MINUTE, .work = HOUR,
                                     .run_time = HOUR);

    sim_run(sim, 10 * MINUTE);
    assert_int_equal(workload_estimate_start(&gang->workload, sim->now) / MINUTE, 120);
    assert_int_equal(workload_estimate_start(&unknown->workload, sim->now) / MINUTE, 180);
    assert_int_equal(workload_estimate_start(&last->workload, sim->now), 0);
}

/* One submitter sends 500 jobs that each fill the fleet for a minute, and then another sends one. */
static int64_t wait_behind_a_colleague(struct sim *sim, struct sim_queue settings)
{
    int queue = sim_add_queue(sim, settings);

    for (int i = 0; i < 500; i++)
        JOB(sim, .queue = queue, .gpus = 8, .pods = 2, .work = MINUTE);
    const struct sim_job *one = JOB(sim, .queue = queue, .submitter = 1, .gpus = 8, .pods = 2,
                                    .arrival = 90 * SECOND, .work = MINUTE);
    sim_run(sim, 10 * HOUR);
    return one->first_start / MINUTE;
}

static void a_queue_that_does_not_ask_goes_by_age(void **state)
{
    assert_int_equal(wait_behind_a_colleague(*state, sim_plain_queue()), 500);
}

static void a_colleagues_one_job_goes_next(void **state)
{
    struct sim_queue queue = sim_plain_queue();

    queue.by_submitter = true;
    assert_int_equal(wait_behind_a_colleague(*state, queue), 2);
}

/* One side has had the fleet to itself for an hour. After a pause, both send 16 jobs. Returns how many of the
 * other's start at once. */
static int newcomers_started(struct sim *sim, int half_life, int64_t pause, bool as_queues)
{
    struct sim_queue settings = sim_plain_queue();
    int64_t then = sim->now + HOUR + pause;
    int started = 0;

    settings.by_submitter = true;
    settings.half_life = half_life;
    int first = sim_add_queue(sim, settings), second = as_queues ? sim_add_queue(sim, settings) : first;
    JOB(sim, .queue = first, .gpus = 8, .pods = 2, .arrival = sim->now + 1, .work = HOUR);
    for (int i = 0; i < 32; i++)
        JOB(sim, .queue = i < 16 ? first : second, .submitter = i >= 16, .gpus = 1, .pods = 1,
            .arrival = then, .work = MINUTE);
    sim_run(sim, then + HOUR);
    for (size_t i = sim->job_count - 16; i < sim->job_count; i++)
        started += sim->jobs[i]->first_start < then + SECOND;
    return started;
}

static void recent_use_counts_and_fades_by_its_half_life(void **state)
{
    for (int as_queues = 0; as_queues < 2; as_queues++) {
        assert_int_equal(newcomers_started(*state, 0, MINUTE, as_queues), 8);
        /* An hour of 16 GPUs is an average of 8 then, and of 4 an hour later. */
        assert_in_range(newcomers_started(*state, 60, MINUTE, as_queues), 11, 12);
        assert_int_equal(newcomers_started(*state, 60, HOUR, as_queues), 10);
    }
}

static void a_job_that_can_never_run_reserves_nothing(void **state)
{
    struct sim *sim = *state;
    int queue = add_queue(sim, -1, 0, 12);
    const struct sim_job *over = JOB(sim, .queue = queue, .gpus = 8, .pods = 2, .work = 1),
                         *huge = JOB(sim, .gpus = 8, .pods = 3, .work = 1),
                         *late = JOB(sim, .queue = queue, .gpus = 4, .pods = 3, .arrival = HOUR, .work = 1);

    sim_run(sim, 2 * HOUR);
    assert_int_equal(late->first_start, HOUR);
    assert_string_equal(reason(sim, over), "LargerThanCap");
    assert_string_equal(reason(sim, huge), "NoRoom");
}

static void a_higher_priority_goes_before_a_reservation(void **state)
{
    struct sim *sim = *state;
    const struct sim_job *old = JOB(sim, .gpus = 8, .pods = 2, .arrival = 2, .work = MINUTE),
                         *urgent = JOB(sim, .priority = 1, .gpus = 8, .pods = 2, .arrival = 20 * MINUTE,
                                       .work = MINUTE);

    JOB(sim, .priority = 1, .gpus = 1, .pods = 1, .work = HOUR);
    JOB(sim, .gpus = 1, .pods = 1, .arrival = 10 * MINUTE, .work = MINUTE);
    sim_run(sim, 15 * MINUTE);
    assert_string_equal(reason(sim, old), "Reserved");
    sim_run(sim, 2 * HOUR);
    assert_true(urgent->first_start && urgent->first_start < old->first_start && !old->stops);
}

static void the_victims_are_the_cheapest_that_free_one_node(void **state)
{
    struct sim *sim = *state;
    /* One node gets 5 + 3 and the other 6 + 1 + 1. The two smallest free too little, on any node. */
    const struct sim_job *five = JOB(sim, .gpus = 5, .pods = 1, .work = HOUR),
                         *three = JOB(sim, .gpus = 3, .pods = 1, .arrival = 2, .work = HOUR),
                         *urgent =
                             JOB(sim, .priority = 1, .gpus = 3, .pods = 1, .arrival = MINUTE, .work = MINUTE);

    JOB(sim, .gpus = 6, .pods = 1, .arrival = 3, .work = HOUR);
    JOB(sim, .gpus = 1, .pods = 1, .arrival = 4, .work = HOUR);
    JOB(sim, .gpus = 1, .pods = 1, .arrival = 5, .work = HOUR);
    sim_run(sim, SECOND);
    assert_int_equal(five->nodes[0], three->nodes[0]);
    sim_run(sim, MINUTE + 1);
    assert_string_equal(reason(sim, urgent), "Preempting");
    sim_run(sim, 2 * HOUR);
    assert_int_equal(sim->stops, 1);
    assert_int_equal(three->stops, 1);
    assert_int_equal(urgent->first_start, MINUTE + sim->grace);
}

static void none_is_stopped_if_no_set_makes_room(void **state)
{
    struct sim *sim = *state;

    for (int i = 0; i < 4; i++)
        JOB(sim, .priority = i % 2 * 9, .gpus = 4, .pods = 1, .arrival = 1 + i, .work = HOUR);
    const struct sim_job *urgent =
        JOB(sim, .priority = 5, .gpus = 8, .pods = 1, .arrival = MINUTE, .work = 1);
    sim_run(sim, 30 * MINUTE);
    assert_int_equal(sim->stops + urgent->first_start, 0);
}

static void elastic_jobs_shrink_before_any_gang_stops_and_grow_back(void **state)
{
    struct sim *sim = *state;
    const struct sim_job *elastic = JOB(sim, .gpus = 2, .pods = 1, .most = 7, .arrival = 2, .work = HOUR);

    JOB(sim, .gpus = 2, .pods = 1, .work = HOUR);
    JOB(sim, .queue = add_queue(sim, -1, 8, SIM_UNCAPPED), .gpus = 2, .pods = 2, .arrival = MINUTE,
        .work = MINUTE);
    sim_run(sim, 2 * MINUTE);
    assert_int_equal(elastic->live, 5);
    sim_run(sim, 3 * MINUTE);
    assert_int_equal(elastic->live, 7);
    assert_int_equal(sim->stops, 0);
}

static void a_young_job_is_left_until_its_minimum_run_time(void **state)
{
    struct sim *sim = *state;
    const struct sim_job *urgent =
        JOB(sim, .priority = 1, .gpus = 8, .pods = 2, .arrival = SECOND, .work = 1);

    JOB(sim, .gpus = 8, .pods = 2, .work = HOUR);
    sim_run(sim, MINUTE);
    assert_int_equal(urgent->first_start, 1 + sim->scheduler->min_run_time + sim->grace);
}

static void a_guarantee_is_restored_under_a_shared_cap_from_another_cluster(void **state)
{
    struct sim *sim = *state;
    int group = add_queue(sim, -1, 0, 16), owner = add_queue(sim, group, 8, SIM_UNCAPPED),
        borrower = add_queue(sim, group, 8, SIM_UNCAPPED);
    const struct sim_job *first =
                             JOB(sim, .queue = owner, .gpus = 8, .pods = 1, .arrival = MINUTE, .work = HOUR),
                         *second = JOB(sim, .queue = owner, .priority = 0, .gpus = 8, .pods = 1,
                                       .arrival = MINUTE, .work = HOUR);

    sim_add_cluster(sim, (int[]){0, 4});
    for (int i = 0; i < 4; i++)
        JOB(sim, .queue = borrower, .gpus = 4, .pods = 1, .work = HOUR);
    sim_run(sim, 10 * MINUTE);
    assert_int_equal(sim->stops, 2);
    assert_int_equal(first->state, SIM_RUNNING);
    assert_string_equal(reason(sim, second), "QueueFull");
}

static void of_many_small_jobs_only_one_nodes_are_stopped(void **state)
{
    struct sim *sim = *state;

    sim_add_cluster(sim, (int[]){10, 0});
    for (int i = 0; i < 96; i++)
        JOB(sim, .gpus = 1, .pods = 1, .arrival = 1 + i, .work = HOUR);
    const struct sim_job *urgent =
        JOB(sim, .priority = 1, .gpus = 8, .pods = 1, .arrival = MINUTE, .work = HOUR);
    sim_run(sim, 10 * MINUTE);
    assert_int_equal(sim->stops, 8);
    assert_int_equal(urgent->state, SIM_RUNNING);
}

static void the_simulation_notices_a_passed_cap(void **state)
{
    struct sim *sim = *state;

    sim->queues[0].cap = 4;
    JOB(sim, .gpus = 8, .pods = 1, .work = 1);
    sim_run(sim, MINUTE);
    assert_string_equal(sim->breach, "q0 passed its cap");
    *sim->breach = '\0';
}

static void volcanos_queue_is_read_and_faults_are_named(void **state)
{
    json_auto_t *volcano =
        yaml("{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: q}, status: {state: "
             "Closing}, spec: {capability: {cpu: 0, nvidia.com/gpu: 8}, deserved: {cpu: 2}, guarantee: "
             "{resource: {cpu: 1, memory: 1}}, priority: 3}}");
    json_auto_t *bad = yaml("{name: Q, cap: {gpu: 1, cpu: 1}, guarantee: {cpu: 2}, wieght: 1}");
    findings_auto findings = {0};
    findings_auto faults = {0};
    json_auto_t *settings = queue_read(volcano, &findings);

    assert_tree(settings, "{name: q, cap: {nvidia.com/gpu: '8'}, guarantee: {cpu: '2', memory: '1'}, state: "
                          "Closed, modelCaps: {}, weight: 1, reclaimable: true, namespaces: []}");
    assert_string_equal(findings.items[0].field, "spec.priority");
    assert_null(queue_read(bad, &faults));
    assert_int_equal(faults.errors, 4);
}

static void csv_cells_stay_text(void **state)
{
    static const char *const cells[][2] = {
        {"a100", "a100"}, {"=1+1", "\"'=1+1\""}, {"\t@x", "\"' @x\""}, {"a,\"b\"\n", "\"a,\"\"b\"\" \""}};

    for (size_t i = 0; i < ARRAY_LEN(cells); i++) {
        text_auto csv = {0};

        text_add_csv(&csv, cells[i][0]);
        assert_string_equal(csv.data, cells[i][1]);
    }
}

#define IN_SIM(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SIM(small_jobs_backfill_until_a_gang_has_waited_long_enough),
        IN_SIM(with_no_reservation_that_gang_would_starve),
        IN_SIM(quota_is_reserved_too),
        IN_SIM(only_what_ends_first_uses_reserved_room),
        IN_SIM(a_liar_is_stopped_when_the_holder_is_ready_and_no_sooner),
        IN_SIM(the_node_that_is_free_soonest_is_reserved),
        IN_SIM(estimates_follow_the_line_as_far_as_run_times_are_known),
        IN_SIM(a_queue_that_does_not_ask_goes_by_age),
        IN_SIM(a_colleagues_one_job_goes_next),
        IN_SIM(recent_use_counts_and_fades_by_its_half_life),
        IN_SIM(a_job_that_can_never_run_reserves_nothing),
        IN_SIM(a_higher_priority_goes_before_a_reservation),
        IN_SIM(the_victims_are_the_cheapest_that_free_one_node),
        IN_SIM(none_is_stopped_if_no_set_makes_room),
        IN_SIM(elastic_jobs_shrink_before_any_gang_stops_and_grow_back),
        IN_SIM(a_young_job_is_left_until_its_minimum_run_time),
        IN_SIM(a_guarantee_is_restored_under_a_shared_cap_from_another_cluster),
        IN_SIM(of_many_small_jobs_only_one_nodes_are_stopped),
        IN_SIM(the_simulation_notices_a_passed_cap),
        cmocka_unit_test(volcanos_queue_is_read_and_faults_are_named),
        cmocka_unit_test(csv_cells_stay_text)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
