/* These tests check what follows from a node's faults. */
#include "base/clock.h"
#include "clusters/capacity/model/node_record.h"
#include "tests/unit/support.h"

#define HOUR (60 * MINUTE)
#define START (1000 * HOUR)

static const struct health_settings settings = {24 * HOUR, 10 * MINUTE};

static void tell(struct node_record *record, const char *namespace, int64_t now)
{
    node_record_add(
        record,
        &(struct node_fault){.reason = "R", .message = "m", .weight = FAULT_TOLD, .namespace = namespace},
        &settings, now);
}

static struct node_class marks(const struct node_record *record, int64_t now)
{
    struct node_class class = {0};

    node_record_mark(record, &class, now);
    return class;
}

static void one_tenant_makes_a_node_suspect_and_no_more(void **state)
{
    struct node_record record = {0};

    for (int64_t now = START; now < START + 9 * HOUR; now += MINUTE) {
        tell(&record, "a", now);
        assert_true(marks(&record, now).suspect && !node_record_wants_rest(&record, now));
    }
    assert_false(marks(&record, START + 34 * HOUR).suspect);
    node_record_clear(&record);
}

static void the_rest_doubles_up_to_a_limit_and_begins_anew_after_a_quiet_day(void **state)
{
    struct node_record record = {0};
    int64_t now = START;

    tell(&record, "b", now);
    for (int i = 0; i < 12; i++, now = record.left_out_until) {
        tell(&record, i % 2 ? "b" : "a", now);
        assert_int_equal(record.left_out_until - now, min64(10 * MINUTE << i, 24 * HOUR));
    }
    now += 24 * HOUR;
    tell(&record, "a", now);
    assert_false(node_record_wants_rest(&record, now));
    tell(&record, "b", now);
    assert_int_equal(record.left_out_until - now, 10 * MINUTE);
    node_record_clear(&record);
}

static void wear_only_falls_and_each_change_is_foretold(void **state)
{
    struct node_record record = {0};
    struct node_class class = {0};
    int changes = 0;

    node_record_add(&record, &(struct node_fault){"NotReady", "", FAULT_SLIGHT}, &settings, START);
    node_record_mend(&record, &settings, START + HOUR);
    for (int64_t next = START + HOUR; (next = node_record_mark(&record, &class, next)); changes++) {
        assert_false(class.suspect);
        assert_int_equal(marks(&record, next - 1).wear, class.wear);
        assert_int_equal(marks(&record, next).wear, class.wear - 1);
    }
    assert_true(changes > 9 && !class.wear);
    node_record_clear(&record);
}

static void a_record_that_is_read_back_means_the_same(void **state)
{
    struct node_record record = {0}, copy = {0};
    uint64_t seed = 1;

    for (int64_t step = 0, now = START; step < 5000;
         step++, now += draw(&seed, 3) ? MINUTE : draw(&seed, 50) * HOUR) {
        struct node_fault fault = {
            .reason = "R", .message = "m", .weight = draw(&seed, 4), .namespace = draw(&seed, 2) ? "a" : "b"};
        bool mends = draw(&seed, 2);

        for (int i = 0; i < 2; i++)
            if (mends)
                node_record_mend(i ? &copy : &record, &settings, now);
            else
                node_record_add(i ? &copy : &record, &fault, &settings, now);
        json_auto_t *stored = node_record_to_json(&copy, now);
        node_record_read(&copy, stored);
        assert_int_equal(marks(&copy, now).suspect, marks(&record, now).suspect);
        assert_int_equal(marks(&copy, now).wear, marks(&record, now).wear);
        assert_int_equal(node_record_wants_rest(&copy, now), node_record_wants_rest(&record, now));
    }
    node_record_clear(&record);
    node_record_clear(&copy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_tenant_makes_a_node_suspect_and_no_more),
        cmocka_unit_test(the_rest_doubles_up_to_a_limit_and_begins_anew_after_a_quiet_day),
        cmocka_unit_test(wear_only_falls_and_each_change_is_foretold),
        cmocka_unit_test(a_record_that_is_read_back_means_the_same)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
