/* A call to the store has parameters, which are copied on the loop, and work, which runs named queries with
 * them on a worker's thread. Work is run again if its transaction is rolled back for another call's sake, so
 * it must not overwrite a parameter that it was given. */
#pragma once

#include "base/json/arena.h"
#include "base/loop/shares.h"
#include "base/loop/thread_pool.h"
#include "store/engine/backend.h"
#include "store/store.h"

enum { MOST_PARAMETERS = 48 };

struct store_call;
typedef void call_work(struct store_call *call);

struct store_call {
    struct task task;
    call_work *work;
    store_done *done;
    void *context;
    bool writes;
    bool audited;
    bool bare; /* A bare call runs outside any transaction, and no other call may be under way. */

    const struct backend *backend;
    struct database *database;
    struct arena arena;
    struct store_result result;
    bool changed, deposed;
    struct worker *worker;
    struct charge turn;
    struct store_call *members; /* A group has these calls, and no work of its own. */

    size_t parameter_count;
    struct value parameters[MOST_PARAMETERS];
};

/* Every call has the parameter `now`. */
struct store_call *call_read(call_work *work, store_done *done, void *context);
struct store_call *call_write(call_work *work, const struct audit_record *audit, store_done *done,
                              void *context);
/* Makes a write that runs one query. */
struct store_call *call_write_query(const char *query, const struct audit_record *audit, store_done *done,
                                    void *context);
void call_destroy(struct store_call *call);

/* These set a parameter to a copy, and to NULL given NULL. Trees and lists become JSON text. */
void call_set_bytes(struct store_call *call, const char *name, const char *bytes, size_t length);
void call_set_text(struct store_call *call, const char *name, const char *text);
void call_set_tree(struct store_call *call, const char *name, const json_t *tree);
void call_set_list(struct store_call *call, const char *name, const struct string_list *list);
void call_set_number(struct store_call *call, const char *name, int64_t number);
/* These return NULL or 0 for a parameter that is not set. */
const char *call_text(const struct store_call *call, const char *name);
int64_t call_number(const struct store_call *call, const char *name);

/* A field reader puts a column into a struct. A column that is NULL leaves its member as it is. With no
 * arena, text stays where the back end has it. */
typedef void field_reader(struct arena *arena, void *member, const struct value *value);
field_reader field_text, field_int, field_int64, field_bool, field_tree;

struct field {
    const char *column;
    field_reader *read;
    size_t offset;
};

struct layout {
    size_t size;
    const struct field *fields;
    size_t count;
};

/* clang-format off */
#define FIELD_BY(reader, column, type, member) {column, reader, offsetof(type, member)}
/* FIELD is for a member that has its column's name, and a plain type. */
#define FIELD(type, member)                                                                        \
    FIELD_BY(_Generic(((type *)0)->member, const char *: field_text, int: field_int,               \
                      int64_t: field_int64, bool: field_bool, json_t *: field_tree),               \
             #member, type, member)
#define LAYOUT(name, type, ...)                                \
    static const struct field name##_fields[] = {__VA_ARGS__}; \
    static const struct layout name = {sizeof(type), name##_fields, ARRAY_LEN(name##_fields)}
/* clang-format on */

void layout_fill(const struct layout *layout, struct arena *arena, void *row, struct values columns);

/* The first failure sticks in the result, and later queries do nothing. */
void call_run(struct store_call *call, const char *query);
void call_each(struct store_call *call, const char *query, row_visitor *visit, void *context);
/* Adds to `row` the columns of a query that has one row at most, and returns whether there was a row. */
bool call_row(struct store_call *call, const char *query, const struct layout *layout, void *row);
/* Fills in the result's `version` and `forgotten`. */
void call_read_versions(struct store_call *call);
void *call_rows(struct store_call *call, const char *query, const struct layout *layout, size_t *count);
/* These run a query whose one column is text, and is named `value`. */
const char *call_value(struct store_call *call, const char *query);
const char **call_values(struct store_call *call, const char *query, size_t *count);
