/* Usage: inserts STORE FIRST COUNT
 *
 * Inserts copies of the rows that the store's first job has, 64 jobs a commit, with nothing between this and
 * SQLite, and prints the seconds that it took. */
#include "store/sqlite/database.h"
#include "tests/bench/bench.h"

enum { JOBS_A_COMMIT = 64 };

struct table {
    const char *name, *first_row;
    sqlite3_stmt *insert;
    char *columns[MOST_COLUMNS];
    int column_count;
};

static sqlite3 *connection;

static void check(int result)
{
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
        return;
    fprintf(stderr, "inserts: %s\n", sqlite3_errmsg(connection));
    exit(1);
}

/* Binds the first row's values, once for all. */
static void prepare(struct table *table)
{
    sqlite3_stmt *row;
    text_auto hashes = {0};

    check(sqlite3_prepare_v2(connection, FORMAT("SELECT * FROM %s WHERE %s", table->name, table->first_row),
                             -1, &row, NULL));
    if (sqlite3_step(row) != SQLITE_ROW)
        exit(1);
    for (; table->column_count < sqlite3_column_count(row); table->column_count++) {
        table->columns[table->column_count] = xstrdup(sqlite3_column_name(row, table->column_count));
        text_join(&hashes, ",", "?");
    }
    check(sqlite3_prepare_v2(connection, FORMAT("INSERT INTO %s VALUES (%s)", table->name, hashes.data), -1,
                             &table->insert, NULL));
    for (int i = 0; i < table->column_count; i++)
        if (!text_equal(table->columns[i], "seq"))
            check(sqlite3_bind_value(table->insert, i + 1, sqlite3_column_value(row, i)));
    sqlite3_finalize(row);
}

/* From 1; 0, which binds nothing, if the table has none. */
static int column(const struct table *table, const char *name)
{
    return text_index(name, (const char *const *)table->columns, (size_t)table->column_count) + 1;
}

int main(int argc, char **argv)
{
    static struct table tables[] = {{"jobs", "seq = 1"},
                                    {"intents", "job = 1"},
                                    {"events", "job = 1"},
                                    {"audit", "action = 'job.submit'"}};
    char name[] = BENCH_NAME_PREFIX "00000000", id[17];
    int64_t first, count;

    if (argc != 4 || !text_to_int(argv[2], &first) || !text_to_int(argv[3], &count))
        return 2;
    check(sqlite3_open_v2(argv[1], &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
    check(sqlite3_exec(connection, DATABASE_WRITER_SETTINGS, NULL, NULL, NULL));
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        prepare(&tables[i]);
    int id_at = column(tables, "id"), name_at = column(tables, "name"),
        version_at = column(tables, "version");

    double start = bench_seconds(CLOCK_MONOTONIC);
    for (int64_t number = first; number < first + count;) {
        check(sqlite3_exec(connection, "BEGIN IMMEDIATE", NULL, NULL, NULL));
        for (int64_t end = min64(number + JOBS_A_COMMIT, first + count), job = 0; number < end; number++) {
            bench_name(name, number);
            snprintf(id, sizeof id, "z%015llx", (long long)number & 0xffffffffffffffLL);
            sqlite3_bind_text(tables->insert, id_at, id, -1, SQLITE_STATIC);
            sqlite3_bind_text(tables->insert, name_at, name, -1, SQLITE_STATIC);
            sqlite3_bind_int64(tables->insert, version_at, number);
            for (size_t i = 0; i < ARRAY_LEN(tables); i++) {
                if (i && column(&tables[i], "job"))
                    sqlite3_bind_int64(tables[i].insert, column(&tables[i], "job"), job);
                check(sqlite3_step(tables[i].insert));
                sqlite3_reset(tables[i].insert);
                job = i ? job : sqlite3_last_insert_rowid(connection);
            }
        }
        check(sqlite3_exec(connection, "COMMIT", NULL, NULL, NULL));
    }
    printf("%f\n", bench_seconds(CLOCK_MONOTONIC) - start);
    return 0;
}
