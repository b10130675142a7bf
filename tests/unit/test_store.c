#include "store/store.h"
#include "tests/unit/support.h"

#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

struct world {
    char folder[32];
    struct event_base *loop;
    struct store *store;
    json_t *results;
};

static void reopen(struct world *world)
{
    struct error error;

    if (world->store)
        store_close(world->store);
    world->store = store_open(world->loop, world->folder, &error);
    if (!world->store)
        fail_msg("%s", error.text);
}

static int set_up(void **state)
{
    struct world *world = *state = xcalloc(1, sizeof *world);

    *world = (struct world){"/tmp/muster-store-XXXXXX", loop_create(), NULL, json_array()};
    assert_non_null(mkdtemp(world->folder));
    reopen(world);
    return 0;
}

static int tear_down(void **state)
{
    struct world *world = *state;

    if (world->store)
        store_close(world->store);
    assert_int_equal(unlink(FORMAT("%s/muster.db", world->folder)) + rmdir(world->folder), 0);
    event_base_free(world->loop);
    json_decref(world->results);
    free(world);
    return 0;
}

static void collect(void *context, json_t *result, const char *failure)
{
    json_array_append_new(((struct world *)context)->results, failure  ? json_string(failure)
                                                              : result ? json_incref(result)
                                                                       : json_null());
}

static void add(struct world *world, const char *id, const char *name, const char *key)
{
    json_auto_t *empty = json_object();

    store_add_job(world->store,
                  &(struct new_job){id, "ns", name, "K", "q", "Queued", "run", "r", "m", "a\0b", 3, "{}",
                                    "{}", empty, empty, key, name, "ks"},
                  collect, world);
}

static void execute(const struct world *world, const char *sql)
{
    sqlite3 *database;

    assert_int_equal(sqlite3_open(FORMAT("%s/muster.db", world->folder), &database), SQLITE_OK);
    assert_int_equal(sqlite3_exec(database, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);
}

static void writes_that_share_a_commit_see_each_other(void **state)
{
    static const char *const outcomes[] = {"created", "repeated", "keyReused", "nameTaken"};
    struct world *world = *state;

    add(world, "1", "a", "key");
    add(world, "2", "a", "key");
    add(world, "3", "b", "key");
    add(world, "4", "a", NULL);
    reopen(world);
    for (size_t i = 0; i < ARRAY_LEN(outcomes); i++) {
        assert_string_equal(tree_text(json_array_get(world->results, i), "outcome"), outcomes[i]);
        assert_int_equal(tree_int(json_array_get(world->results, i), i ? "job.seq" : "seq", 0), 1);
    }
}

static void note(void *text, const struct stored_job *job)
{
    text_join(text, " ", "%s:%s:%d:%s", job->id, text_or(job->cluster, "-"), job->attempt,
              text_or(job->uid, "-"));
}

static void a_restart_finds_the_unfinished_and_a_final_state_is_final(void **state)
{
    struct world *world = *state;
    json_auto_t *verdicts = json_array();
    text_auto found = {0};
    struct error error;

    add(world, "waits", "a", NULL);
    add(world, "runs", "b", NULL);
    add(world, "ended", "c", NULL);
    store_update_job(world->store, "runs", &(struct job_update){.cluster = "east", .verdicts = verdicts},
                     collect, world);
    store_update_job(world->store, "runs", &(struct job_update){.cluster = "", .outcome = "requeue"}, collect,
                     world);
    store_update_job(world->store, "runs",
                     &(struct job_update){.cluster = "west", .verdicts = verdicts, .uid = "u"}, collect,
                     world);
    store_update_job(world->store, "ended", &(struct job_update){.state = "Failed", .finishes = true},
                     collect, world);
    store_update_job(world->store, "ended", &(struct job_update){.state = "Queued"}, collect, world);
    reopen(world);
    assert_string_equal(tree_text(json_array_get(world->results, 7), "state"), "Failed");
    assert_true(store_load_jobs(world->store, note, &found, &error));
    assert_string_equal(found.data, "waits:-:0:- runs:west:2:u");
}

static void a_failed_write_is_not_acknowledged_and_leaves_nothing(void **state)
{
    struct world *world = *state;

    execute(world,
            "CREATE TRIGGER fault BEFORE INSERT ON events BEGIN SELECT RAISE(FAIL, 'disk trouble'); END");
    add(world, "1", "a", NULL);
    reopen(world);
    store_find_job(world->store, "1", NULL, JOB_ALONE, collect, world);
    reopen(world);
    assert_tree(world->results, "[disk trouble, null]");
}

static void a_busy_newer_or_foreign_store_is_refused(void **state)
{
    struct world *world = *state;
    struct error error;

    assert_null(store_open(world->loop, world->folder, &error));
    assert_contains(error.text, "another gateway");
    store_close(world->store);
    world->store = NULL;
    execute(world, "PRAGMA user_version = 99");
    assert_null(store_open(world->loop, world->folder, &error));
    assert_contains(error.text, "schema version 99");
    execute(world, "PRAGMA application_id = 1");
    assert_null(store_open(world->loop, world->folder, &error));
    assert_contains(error.text, "not a Muster store");
}

#define IN_WORLD(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {IN_WORLD(writes_that_share_a_commit_see_each_other),
                                       IN_WORLD(a_restart_finds_the_unfinished_and_a_final_state_is_final),
                                       IN_WORLD(a_failed_write_is_not_acknowledged_and_leaves_nothing),
                                       IN_WORLD(a_busy_newer_or_foreign_store_is_refused)};

    json_object_seed(0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
