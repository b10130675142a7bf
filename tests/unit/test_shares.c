#include "base/loop/payer.h"
#include "base/loop/shares.h"
#include "tests/unit/support.h"

enum { CLAIMS = 60 };

static struct event_base *loop;
static struct shares *shares;
static struct claim {
    struct charge charge;
    int tenant, user, starts;
    bool gave_way;
} claims[CLAIMS];

static void on_start(void *claim)
{
    ((struct claim *)claim)->starts++;
}

static void on_give_way(void *context)
{
    struct claim *claim = context;

    claim->gave_way = true;
    charge_end(&claim->charge);
}

static struct charge *ask(int index, int tenant, int user, int64_t amount)
{
    struct claim *claim = &claims[index];

    *claim = (struct claim){.charge = {.start = on_start, .context = claim}, .tenant = tenant, .user = user};
    claim->starts += shares_ask(shares, (struct share_holder){FORMAT("t%d", tenant), FORMAT("u%d", user)},
                                amount, &claim->charge);
    return &claim->charge;
}

static void turn(void)
{
    event_base_loop(loop, EVLOOP_NONBLOCK);
}

static void begin(struct share_limits limits)
{
    loop = loop_create();
    shares = shares_create(loop, limits);
}

static int end(void **state)
{
    for (int i = 0; i < CLAIMS; i++)
        charge_end(&claims[i].charge);
    bool is_empty = !shares_held(shares, NULL) && !shares_greatest(shares);
    shares_destroy(shares);
    event_base_free(loop);
    return !is_empty;
}

static void the_tenant_that_has_least_goes_first(void **state)
{
    begin((struct share_limits){.total = 2});
    for (int i = 0; i < 10; i++)
        ask(i, 0, i, 1);
    ask(10, 1, 0, 1);
    charge_end(&claims[0].charge);
    assert_false(ask(11, 0, 11, 1)->is_held);
    turn();
    assert_int_equal(claims[10].starts, 1);
    assert_int_equal(shares_held(shares, "t0"), 1);
}

static void a_user_at_the_limit_holds_up_no_teammate(void **state)
{
    begin((struct share_limits){.total = 100, .tenant = 10, .user = 4});
    assert_true(ask(0, 0, 0, 7)->is_held);
    assert_false(ask(1, 0, 0, 1)->is_held);
    assert_true(ask(2, 0, 1, 3)->is_held);
    charge_settle(&claims[0].charge, 2);
    turn();
    assert_true(claims[1].charge.is_held);
}

static void the_tenant_that_has_most_gives_way(void **state)
{
    begin((struct share_limits){.total = 6});
    for (int i = 0; i < 6; i++)
        ask(i, i < 2 ? 0 : 1, 0, 1)->give_way = on_give_way;
    assert_string_equal(shares_greatest(shares), "t1");
    ask(6, 2, 0, 1);
    /* This tenant would have as much as the greatest, so it has to wait. */
    ask(7, 0, 0, 1);
    turn();
    for (int i = 0; i < 8; i++) {
        assert_int_equal(claims[i].gave_way, i == 2);
        assert_int_equal(claims[i].starts, i != 7);
    }
}

static void a_payer_in_debt_rests_only_while_another_wants_time(void **state)
{
    struct payer *busy = payer_get("busy", "a", false), *quiet = payer_get("quiet", "a", false);

    begin((struct share_limits){0});
    payer_switch(busy);
    payer_charge(busy, MINUTE * NANOS_A_MILLISECOND);
    assert_true(ask(0, 0, 0, 1)->is_held);
    payer_switch(quiet);
    assert_true(ask(1, 1, 0, 1)->is_held);
    payer_switch(busy);
    payer_charge(busy, MINUTE * NANOS_A_MILLISECOND);
    ask(2, 0, 0, 1);
    payer_switch(NULL);
    turn();
    assert_false(claims[2].charge.is_held);
    assert_int_equal(payer_rest(quiet), 0);
    assert_int_equal(payer_rest(payer_get("busy", "teammate", false)), 0);
}

static void assert_within(int64_t limit, int tenant, int user)
{
    int64_t sum = 0, count = 0;

    ARRAY_EACH(claim, claims, CLAIMS) {
        bool counts = claim->charge.is_held && (tenant < 0 || claim->tenant == tenant) &&
                      (user < 0 || claim->user == user);

        sum += counts ? claim->charge.amount : 0;
        count += counts;
    }
    assert_true(sum <= limit || count == 1);
    if (user < 0)
        assert_int_equal(sum, shares_held(shares, tenant < 0 ? NULL : FORMAT("t%d", tenant)));
}

static void limits_hold_and_every_charge_starts_once(void **state)
{
    const struct share_limits limits = {.total = 30, .tenant = 16, .user = 8};

    begin(limits);
    for (uint64_t history = 1; history <= 100; history++) {
        uint64_t seed = history;

        for (int asked = 0, ended = 0, step = 0; ended < CLAIMS; step++) {
            struct claim *claim = &claims[draw(&seed, CLAIMS)];

            assert_true(step < 100000);
            if (asked < CLAIMS && draw(&seed, 2)) {
                int tenant = draw(&seed, 3), user = draw(&seed, 3);
                ask(asked++, tenant, user, 1 + draw(&seed, draw(&seed, 10) ? 6 : 40));
            } else if (claim->charge.is_held) {
                assert_int_equal(claim->starts, 1);
                charge_end(&claim->charge);
                ended++;
                turn();
            }
            assert_within(limits.total, -1, -1);
            assert_within(limits.tenant, claim->tenant, -1);
            assert_within(limits.user, claim->tenant, claim->user);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_tenant_that_has_least_goes_first, end),
        cmocka_unit_test_teardown(a_user_at_the_limit_holds_up_no_teammate, end),
        cmocka_unit_test_teardown(the_tenant_that_has_most_gives_way, end),
        cmocka_unit_test_teardown(a_payer_in_debt_rests_only_while_another_wants_time, end),
        cmocka_unit_test_teardown(limits_hold_and_every_charge_starts_once, end)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
