/* These tests run on SQLite. With a URL in MUSTER_TEST_STORE they run on that database, which each test
 * empties. */
#include "store/sql/sql.h"
#include "store/store.h"
#include "tests/unit/support.h"

#include <libpq-fe.h>
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

struct world {
    char folder[32];
    struct event_base *loop;
    struct store *store;
    json_t *results;
};

static const char *url;

static void note_epoch(void *epoch, const struct store_result *result)
{
    *(int64_t *)epoch = result->seq;
}

static int64_t seek_lead(struct store *store)
{
    int64_t epoch = 0;

    store_seek_lead(store, 0, note_epoch, &epoch);
    store_drain(store);
    return epoch;
}

static void execute(const struct world *world, const char *in_sqlite, const char *in_postgresql)
{
    sqlite3 *database;

    if (url) {
        PGconn *connection = PQconnectdb(url);
        PGresult *result = PQexec(connection, in_postgresql);

        assert_int_equal(PQresultStatus(result), PGRES_COMMAND_OK);
        PQclear(result);
        PQfinish(connection);
        return;
    }
    assert_int_equal(sqlite3_open(FORMAT("%s/muster.db", world->folder), &database), SQLITE_OK);
    assert_int_equal(sqlite3_exec(database, in_sqlite, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);
}

static void reopen(struct world *world)
{
    struct error error;

    if (world->store)
        store_close(world->store);
    world->store = store_open(world->loop, text_or(url, world->folder), &error);
    if (!world->store)
        fail_msg("%s", error.text);
    for (int tries = 0; url && !seek_lead(world->store); tries++, usleep(20000))
        assert_true(tries < 500);
}

static int set_up(void **state)
{
    struct world *world = *state = xcalloc(1, sizeof *world);

    *world =
        (struct world){.folder = "/tmp/muster-store-XXXXXX", .loop = loop_create(), .results = json_array()};
    if (url)
        execute(world, NULL,
                "SET client_min_messages = error; DROP SCHEMA public CASCADE; CREATE SCHEMA public");
    else
        assert_non_null(mkdtemp(world->folder));
    reopen(world);
    return 0;
}

static int tear_down(void **state)
{
    struct world *world = *state;

    if (world->store)
        store_close(world->store);
    if (!url)
        assert_int_equal(unlink(FORMAT("%s/muster.db", world->folder)) + rmdir(world->folder), 0);
    event_base_free(world->loop);
    json_decref(world->results);
    free(world);
    return 0;
}

static void collect(void *context, const struct store_result *result)
{
    static const char *const answers[] = {"done", "stale", "repeated", "keyReused", "nameTaken", "idKnown"};
    json_t *results = ((struct world *)context)->results;
    const struct job_row *job = result->job;

    if (result->failure)
        json_array_append_new(results, json_string(result->failure));
    else
        json_array_append_new(results, tree_format("%s %d %s", answers[result->answer],
                                                   (int)(job ? job->seq : result->seq),
                                                   job ? job_state_names[job->state] : "-"));
}

static void add(struct world *world, const char *id, const char *name, const char *key)
{
    json_auto_t *warnings = json_array();

    store_add_job(world->store,
                  &(struct new_job){.row = {.id = id,
                                            .namespace = "ns",
                                            .name = name,
                                            .kind = "K",
                                            .queue = "q",
                                            .state = STATE_QUEUED,
                                            .goal = GOAL_RUN,
                                            .reason.cause = CAUSE_SUBMITTED,
                                            .manifest = "a\0b",
                                            .normal = "{}",
                                            .sizes = {&(struct role_size){"worker", 1}, 1},
                                            .warnings = warnings},
                                    .manifest_length = 3,
                                    .resource = "ks",
                                    .shape = "{}",
                                    .key = key,
                                    .fingerprint = name},
                  NULL, collect, world);
}

static void update(struct world *world, const char *id, struct job_update update)
{
    store_update_job(world->store, id, &update, NULL, collect, world);
}

static void writes_that_share_a_commit_see_each_other(void **state)
{
    struct world *world = *state;

    add(world, "1", "a", "key");
    add(world, "2", "a", "key");
    add(world, "3", "b", "key");
    add(world, "4", "a", NULL);
    reopen(world);
    assert_tree(world->results, "[done 1 -, repeated 1 Queued, keyReused 1 Queued, nameTaken 1 Queued]");
}

static void a_write_at_another_version_changes_nothing(void **state)
{
    struct world *world = *state;

    add(world, "1", "a", NULL);
    update(world, "1", (struct job_update){.version = 2, .state = STATE_SUSPENDED});
    update(world, "1", (struct job_update){.version = 2, .state = STATE_CANCELLED});
    store_remove_job(world->store, "1", 2, NULL, collect, world);
    store_find_job_in_order(world->store, &(struct job_key){"1"}, JOB_ALONE, collect, world);
    reopen(world);
    assert_tree(world->results, "[done 1 -, done 1 Suspended, stale 0 -, stale 0 -, done 1 Suspended]");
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
    update(world, "runs",
           (struct job_update){.amends.begins = 1, .cluster = "east", .amends.verdicts = verdicts});
    update(world, "runs", (struct job_update){.outcome = OUTCOME_REQUEUED, .leaves_cluster = true});
    update(world, "runs",
           (struct job_update){
               .amends.begins = 2, .cluster = "west", .amends.verdicts = verdicts, .amends.uid = "u"});
    update(world, "ended", (struct job_update){.state = STATE_FAILED});
    update(world, "ended", (struct job_update){.state = STATE_QUEUED});
    reopen(world);
    assert_string_equal(json_string_value(json_array_get(world->results, 7)), "done 3 Failed");
    assert_true(store_load_jobs(world->store, note, &found, &error));
    assert_string_equal(found.data, "waits:-:0:- runs:west:2:u");
}

static void a_failed_write_is_not_acknowledged_and_leaves_nothing(void **state)
{
    struct world *world = *state;

    execute(
        world, "CREATE TRIGGER fault BEFORE INSERT ON events BEGIN SELECT RAISE(FAIL, 'disk trouble'); END",
        "CREATE FUNCTION fault() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'disk trouble'; END$$; "
        "CREATE TRIGGER fault BEFORE INSERT ON events EXECUTE FUNCTION fault()");
    add(world, "1", "a", NULL);
    reopen(world);
    store_find_job(world->store, &(struct job_key){"1"}, JOB_ALONE, collect, world);
    reopen(world);
    assert_tree(world->results, url ? "['PostgreSQL: disk trouble', done 0 -]" : "[disk trouble, done 0 -]");
}

static void a_busy_newer_or_foreign_store_is_refused(void **state)
{
    struct world *world = *state;
    struct error error;
    struct store *second = store_open(world->loop, text_or(url, world->folder), &error);

    if (url) {
        assert_int_equal(seek_lead(second), 0);
        store_close(second);
    } else {
        assert_null(second);
        assert_contains(error.text, "another gateway");
    }
    store_close(world->store);
    world->store = NULL;
    execute(world, "PRAGMA user_version = 99", "UPDATE leader SET schema = 99");
    assert_null(store_open(world->loop, text_or(url, world->folder), &error));
    assert_contains(error.text, "schema version 99");
    if (url)
        return;
    execute(world, "PRAGMA application_id = 1", NULL);
    assert_null(store_open(world->loop, world->folder, &error));
    assert_contains(error.text, "not a Muster store");
}

static void note_statement(void *queries, const char *name, const char *statement)
{
    json_object_set_new(
        queries, name,
        tree_format("%s%s", text_or(json_string_value(json_object_get(queries, name)), ""), statement));
}

static json_t *read_queries(const char *file)
{
    json_t *queries = json_object();

    sql_each_statement(file, note_statement, queries);
    return queries;
}

static void a_query_is_shared_or_else_differs_between_the_back_ends(void **state)
{
    json_auto_t *shared = read_queries(sql_shared), *sqlite = read_queries(sql_sqlite),
                *postgresql = read_queries(sql_postgresql);
    const char *name;
    json_t *own;

    assert_non_null(json_object_get(sqlite, "add_job"));
    json_object_foreach(sqlite, name, own) {
        if (json_object_get(shared, name))
            fail_msg("%s is also in shared.sql", name);
        if (!json_object_get(postgresql, name))
            fail_msg("%s is missing from postgresql.sql", name);
        if (json_equal(own, json_object_get(postgresql, name)))
            fail_msg("%s is the same in both back ends; move it to shared.sql", name);
    }
    json_object_foreach(postgresql, name, own)
        if (!json_object_get(sqlite, name))
            fail_msg("%s is missing from sqlite.sql", name);
}

#define IN_WORLD(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

static void report(struct world *world, const char *reason, const char *incidents)
{
    json_auto_t *status = json_pack("{s:o}", "incidents", tree_parse(incidents));

    store_update_job(world->store, "a",
                     &(struct job_update){.state = STATE_STARTING,
                                          .reason = &(struct reason){CAUSE_REPORTED, reason, "now"},
                                          .logs_event = true,
                                          .amends.status = status},
                     NULL, NULL, NULL);
    store_drain(world->store);
}

static void tell_events(void *told, const struct store_result *result)
{
    assert_null(result->failure);
    ARRAY_EACH(event, result->events, result->count)
        text_printf(told, "%s %s, ", event->reason.word, event->reason.text);
    text_printf(told, "next %lld; ", (long long)result->seq);
}

static void an_incident_is_one_event_however_often_it_is_reported(void **state)
{
    struct world *world = *state;
    text_auto told = {0};

    add(world, "a", "a", NULL);
    report(world, "Lost", "[{\"number\": 1, \"reason\": \"Lost\", \"message\": \"first\"}]");
    for (int i = 0; i < 2; i++)
        report(world, "Lost",
               "[{\"number\": 1, \"reason\": \"Lost\", \"message\": \"amended\"},"
               " {\"number\": 2, \"reason\": \"Lost\", \"message\": \"second\"}]");
    for (int i = 0; i < 2; i++)
        report(world, "Waits", "[]");
    store_find_job(world->store, &(struct job_key){"a"}, JOB_WITH_EVENTS, tell_events, &told);
    store_drain(world->store);
    assert_string_equal(told.data, "Submitted , Lost amended, Lost second, Waits now, next 0; ");
}

static void a_search_of_events_is_bounded_and_says_where_to_go_on(void **state)
{
    static const char far[] = "INSERT INTO events (seq, job, at, state, reason, message, attempt)"
                              " VALUES (500000, 1, 1, 'Queued', 'Other', '', 0)";
    struct world *world = *state;
    struct event_filter filter = {.reason = "submitted", .before = INT64_MAX, .limit = 5};
    text_auto told = {0};

    add(world, "a", "a", NULL);
    store_drain(world->store);
    execute(world, far, far);
    for (int i = 0; i < 2; i++, filter.before = 2) {
        store_search_events(world->store, &filter, tell_events, &told);
        store_drain(world->store);
    }
    assert_string_equal(told.data, "next 2; Submitted , next 0; ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_WORLD(writes_that_share_a_commit_see_each_other),
        IN_WORLD(a_write_at_another_version_changes_nothing),
        IN_WORLD(a_restart_finds_the_unfinished_and_a_final_state_is_final),
        IN_WORLD(a_failed_write_is_not_acknowledged_and_leaves_nothing),
        IN_WORLD(a_busy_newer_or_foreign_store_is_refused),
        IN_WORLD(an_incident_is_one_event_however_often_it_is_reported),
        IN_WORLD(a_search_of_events_is_bounded_and_says_where_to_go_on),
        cmocka_unit_test(a_query_is_shared_or_else_differs_between_the_back_ends)};

    url = getenv("MUSTER_TEST_STORE");
    json_object_seed(0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
