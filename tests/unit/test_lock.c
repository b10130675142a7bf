#include "base/loop/lock.h"
#include "tests/unit/support.h"

enum { HOLDERS = 40 };

static struct lock lock;
static struct holder {
    struct lock_request request;
    bool holds, releases_at_once;
} holders[HOLDERS];
static int grants;

static void release(struct holder *holder)
{
    holder->holds = false;
    lock_release(&lock);
}

static void on_granted(void *context)
{
    struct holder *holder = context;

    assert_int_equal(holder - holders, grants++);
    for (int i = 0; i < HOLDERS; i++)
        assert_false(holders[i].holds && (holders[i].request.exclusive || holder->request.exclusive));
    holder->holds = true;
    if (holder->releases_at_once)
        release(holder);
}

static void it_is_granted_in_order_and_a_writer_holds_it_alone(void **state)
{
    int most_at_once = 0;

    for (uint64_t history = 1; history <= 500; history++) {
        uint64_t seed = history;

        grants = 0;
        for (int asked = 0, step = 0; grants < HOLDERS || lock.holders; step++) {
            struct holder *holder = &holders[draw(&seed, HOLDERS)];

            assert_true(step < 100000);
            if (asked < HOLDERS && !draw(&seed, 8)) {
                holders[asked] = (struct holder){.request = {!draw(&seed, 3), on_granted, &holders[asked]},

                                                 .releases_at_once = !draw(&seed, 4)};
                lock_acquire(&lock, &holders[asked++].request);
            } else if (holder->holds) {
                release(holder);
            }
            most_at_once = max_int(most_at_once, lock.holders);
        }
    }
    assert_true(most_at_once > 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_is_granted_in_order_and_a_writer_holds_it_alone)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
