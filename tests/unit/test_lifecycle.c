/* These tests cover the whole life-cycle table: every event at every position that a job can reach. */
#include "gateway/lifecycle/table.h"
#include "tests/unit/support.h"

/* A cell is the stage that follows, or `=` if the stage stays and something is stored, `-` if the event is
 * ignored, `!` if it is refused, `x` if the record is removed, and `.` if the event cannot come. */
static const char stage_letters[STAGE_COUNT + 1] = "WSPAMRUCDLNGEK";
/* clang-format off */
static const char *const grid[EVENT_COUNT] = {
    /* The columns are Waiting, Suspended, Provisioning, Active, Moving, Requeueing, sUspending, Cancelling,
     * Deleting, Lingering, cleariNg, purGing, Ended, and cancelled (K). */
    /*                                WSPAMRUCDLNGEK */
    [EVENT_RESUME]                 = "-W----R!!!!!!!",
    [EVENT_SUSPEND]                = "S-UUUU-!!!!!!!",
    [EVENT_CANCEL]                 = "KKCCCCC--N--!-",
    [EVENT_DELETE]                 = "xxDDDDDD-GG-xx",
    [EVENT_RESIZE]                 = "=======!!!!!!!",
    [EVENT_MOVE]                   = "==!!!!!!!!!!!!",
    [EVENT_EDIT]                   = "==============",
    [EVENT_EVACUATED]              = "..RR--------..",
    [EVENT_DEPENDENCY_FAILED]      = "EE............",
    [EVENT_PLACED]                 = "A.............",
    [EVENT_PLACED_ON_NEW_NODES]    = "P.............",
    [EVENT_PREEMPTED]              = "..RR-----N--..",
    [EVENT_GAVE_WAY]               = "..RR--------..",
    [EVENT_OUTSTAYED]              = "..RR--------..",
    [EVENT_SHRUNK]                 = "..==--------..",
    [EVENT_ROOM_ELSEWHERE]         = "..M...........",
    [EVENT_OVER_CAP]               = "..RR--------..",
    [EVENT_SEEN_QUEUED]            = "..A=========..",
    [EVENT_SEEN_PROVISIONING]      = "..=P========..",
    [EVENT_SEEN_STARTING]          = "..A=========..",
    [EVENT_SEEN_RUNNING]           = "..A=========..",
    [EVENT_SEEN_STOPPING]          = "..A=========..",
    [EVENT_RETURNED]               = "..RR========..",
    [EVENT_SUCCEEDED]              = "..EEEEE.......",
    [EVENT_FAILED]                 = "..EEEEE.......",
    [EVENT_SUCCEEDED_LEAVING_PODS] = "..LLNNN.......",
    [EVENT_FAILED_LEAVING_PODS]    = "..LLNNN.......",
    [EVENT_PEER_UNFINISHED]        = "..==========..",
    [EVENT_NODES_CAME]             = "....P.........",
    [EVENT_NOTED]                  = "..==========..",
    [EVENT_LEASE_EXPIRED]          = "..RR..........",
    [EVENT_GONE]                   = "..WWWWSKxEEx..",
    [EVENT_ADOPTED]                = "AA............",
    [EVENT_SUPERSEDED]             = "EEEEEEEEx.....",
};
/* clang-format on */

enum { MOST_POSITIONS = STATE_COUNT * GOAL_COUNT * 2 };

struct positions {
    struct position items[MOST_POSITIONS];
    int count;
};

static bool is_same(struct position a, struct position b)
{
    return a.state == b.state && a.goal == b.goal && a.placed == b.placed;
}

static struct positions reachable(void)
{
    struct positions all = {{{STATE_QUEUED, GOAL_RUN}, {STATE_SUSPENDED, GOAL_SUSPEND}}, 2};

    for (int i = 0; i < all.count; i++)
        for (enum job_event event = 0; event < EVENT_COUNT; event++) {
            struct transition transition = position_after(all.items[i], event);
            bool known = transition.removes;

            for (int j = 0; j < all.count; j++)
                known |= is_same(all.items[j], transition.to);
            if (!known)
                all.items[all.count++] = transition.to;
        }
    return all;
}

static char cell_of(struct position from, struct transition transition)
{
    if (transition.verdict != VERDICT_MADE)
        return ".!-"[transition.verdict];
    if (transition.removes)
        return 'x';
    return position_stage(transition.to) == position_stage(from)
               ? '='
               : stage_letters[position_stage(transition.to)];
}

static void every_event_at_every_position_is_as_the_grid_says(void **state)
{
    struct positions all = reachable();
    int stages = 0, states = 0;

    for (int i = 0; i < all.count; i++) {
        struct position from = all.items[i];

        stages |= 1 << position_stage(from);
        states |= 1 << from.state;
        for (enum job_event event = 0; event < EVENT_COUNT; event++)
            if (cell_of(from, position_after(from, event)) != grid[event][position_stage(from)])
                fail_msg("event %d on %s, to %s: %c", event, job_state_names[from.state],
                         goal_names[from.goal], cell_of(from, position_after(from, event)));
    }
    assert_int_equal(stages, (1 << STAGE_COUNT) - 1);
    assert_int_equal(states, (1 << STATE_COUNT) - 1);
}

static void check_laws(struct position from, enum job_event event)
{
    struct transition transition = position_after(from, event);
    struct position to = transition.to;

    if (transition.verdict != VERDICT_MADE)
        assert_true(is_same(from, to) && !transition.logs_event && !transition.removes);
    /* A final state is final, and a cancellation is never taken back. */
    if (from.state >= STATE_SUCCEEDED)
        assert_int_equal(to.state, from.state);
    if (from.goal >= GOAL_CANCEL)
        assert_true(to.goal >= from.goal);
    /* No caller's word ends an attempt: only news of it does, and that is stored as its outcome. */
    assert_int_equal(transition.outcome != OUTCOME_NONE, from.placed && !to.placed);
    if (event <= EVENT_EDIT)
        assert_int_equal(to.placed, from.placed);
    assert_false(to.placed &&
                 (to.state == STATE_SUSPENDED || to.state == STATE_CANCELLED || transition.removes));
    assert_true(to.placed || to.state == STATE_QUEUED || to.state >= STATE_SUSPENDED);
    if (to.state != from.state)
        assert_true(transition.logs_event);
}

static void no_transition_breaks_a_law(void **state)
{
    struct positions all = reachable();

    for (int i = 0; i < all.count; i++)
        for (enum job_event event = 0; event < EVENT_COUNT; event++)
            check_laws(all.items[i], event);
}

static void a_reason_is_read_as_it_was_stored(void **state)
{
    struct reason stored = {.cause = CAUSE_SHRUNK,

                            .cluster = "east",
                            .role = "Worker",
                            .from = 4,
                            .to = 2,
                            .other_id = "id",
                            .other_namespace = "ns",
                            .other_name = "name",
                            .other_queue = "team"},
                  read = {0};
    json_auto_t *facts = reason_write_facts(&stored);

    reason_read_facts(&read, facts);
    json_auto_t *again = reason_write_facts(&read);
    assert_int_equal(json_object_size(facts), 8);
    assert_true(json_equal(facts, again));
    for (enum cause cause = CAUSE_REPORTED; cause < CAUSE_COUNT; cause++)
        assert_int_equal(cause_named(cause_name(cause)), cause);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_event_at_every_position_is_as_the_grid_says),
                                       cmocka_unit_test(no_transition_breaks_a_law),
                                       cmocka_unit_test(a_reason_is_read_as_it_was_stored)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
