#include "store/engine/call.h"

struct store_call *call_read(call_work *work, store_done *done, void *context)
{
    struct store_call *call = xrealloc(NULL, sizeof *call);

    memset(call, 0, offsetof(struct store_call, parameters));
    call->work = work;
    call->done = done;
    call->context = context;
    call_set_number(call, "now", clock_now());
    return call;
}

struct store_call *call_write(call_work *work, const struct audit_record *audit, store_done *done,
                              void *context)
{
    struct store_call *call = call_read(work, done, context);

    call->writes = true;
    call->audited = audit != NULL;
    if (audit) {
        call_set_text(call, "actor", audit->actor);
        call_set_text(call, "address", audit->address);
        call_set_text(call, "action", audit->action);
        call_set_text(call, "subject", audit->subject);
        call_set_text(call, "detail", text_or(audit->detail, ""));
    }
    return call;
}

static void run_query(struct store_call *call)
{
    call_run(call, call_text(call, "query"));
}

struct store_call *call_write_query(const char *query, const struct audit_record *audit, store_done *done,
                                    void *context)
{
    struct store_call *call = call_write(run_query, audit, done, context);

    call_set_text(call, "query", query);
    return call;
}

void call_destroy(struct store_call *call)
{
    arena_clear(&call->arena);
    free(call);
}

static size_t position(const struct store_call *call, const char *name)
{
    size_t at = 0;

    while (at < call->parameter_count &&
           (*call->parameters[at].name != *name || strcmp(call->parameters[at].name, name) != 0))
        at++;
    return at;
}

static void set(struct store_call *call, struct value value)
{
    size_t at = position(call, value.name);

    if (at == call->parameter_count && value.type == VALUE_NULL)
        return;
    if (at == MOST_PARAMETERS)
        abort();
    call->parameter_count += at == call->parameter_count;
    call->parameters[at] = value;
}

void call_set_bytes(struct store_call *call, const char *name, const char *bytes, size_t length)
{
    set(call, (struct value){name, bytes ? VALUE_TEXT : VALUE_NULL,
                             .text = arena_copy(&call->arena, bytes, length), .length = length});
}

void call_set_text(struct store_call *call, const char *name, const char *text)
{
    call_set_bytes(call, name, text, text ? strlen(text) : 0);
}

void call_set_tree(struct store_call *call, const char *name, const json_t *tree)
{
    autofree char *text = tree_dump(tree);

    call_set_text(call, name, text);
}

void call_set_list(struct store_call *call, const char *name, const struct string_list *list)
{
    json_auto_t *array = list ? string_list_to_json(list) : NULL;

    call_set_tree(call, name, array);
}

void call_set_number(struct store_call *call, const char *name, int64_t number)
{
    set(call, (struct value){name, VALUE_INTEGER, .integer = number});
}

const char *call_text(const struct store_call *call, const char *name)
{
    size_t at = position(call, name);

    return at < call->parameter_count ? call->parameters[at].text : NULL;
}

int64_t call_number(const struct store_call *call, const char *name)
{
    size_t at = position(call, name);

    return at < call->parameter_count ? call->parameters[at].integer : 0;
}

void field_text(struct arena *arena, void *member, const struct value *value)
{
    *(const char **)member = arena ? arena_copy(arena, value->text, value->length) : value->text;
}

void field_int(struct arena *arena, void *member, const struct value *value)
{
    *(int *)member = (int)value->integer;
}

void field_int64(struct arena *arena, void *member, const struct value *value)
{
    *(int64_t *)member = value->integer;
}

void field_bool(struct arena *arena, void *member, const struct value *value)
{
    *(bool *)member = value->integer != 0;
}

void field_tree(struct arena *arena, void *member, const struct value *value)
{
    *(json_t **)member = arena_keep(arena, tree_parse(value->text));
}

/* Columns mostly come in the layout's order, so each search starts where the last one ended. */
void layout_fill(const struct layout *layout, struct arena *arena, void *row, struct values columns)
{
    size_t at = 0;

    for (const struct value *column = columns.items; column < columns.items + columns.count; column++, at++) {
        for (size_t tried = 0; strcmp(layout->fields[at %= layout->count].column, column->name) != 0; at++)
            if (++tried == layout->count)
                abort();
        if (column->type != VALUE_NULL)
            layout->fields[at].read(arena, (char *)row + layout->fields[at].offset, column);
    }
}

void call_each(struct store_call *call, const char *query, row_visitor *visit, void *context)
{
    struct error error;

    if (!call->result.failure &&
        !call->backend->query(call->database, query, (struct values){call->parameters, call->parameter_count},
                              visit, context, &error))
        call->result.failure = arena_text(&call->arena, error.text);
}

void call_run(struct store_call *call, const char *query)
{
    call_each(call, query, NULL, NULL);
}

struct gathered_rows {
    struct arena *arena;
    const struct layout *layout;
    char *rows;
    size_t count, capacity;
};

static void collect(void *context, struct values columns)
{
    struct gathered_rows *collection = context;
    size_t size = collection->layout->size;

    if (collection->count == collection->capacity) {
        const char *earlier = collection->rows;

        collection->capacity = collection->capacity * 4 + 2;
        collection->rows = arena_alloc(collection->arena, collection->capacity * size);
        if (earlier)
            memcpy(collection->rows, earlier, collection->count * size);
    }
    layout_fill(collection->layout, collection->arena, collection->rows + collection->count++ * size,
                columns);
}

bool call_row(struct store_call *call, const char *query, const struct layout *layout, void *row)
{
    struct gathered_rows collection = {&call->arena, layout, row, .capacity = 1};

    call_each(call, query, collect, &collection);
    return collection.count > 0;
}

void *call_rows(struct store_call *call, const char *query, const struct layout *layout, size_t *count)
{
    struct gathered_rows collection = {&call->arena, layout};

    call_each(call, query, collect, &collection);
    *count = collection.count;
    return collection.rows;
}

LAYOUT(value_layout, const char *, {"value", field_text, 0});

const char *call_value(struct store_call *call, const char *query)
{
    const char *value = NULL;

    call_row(call, query, &value_layout, &value);
    return value;
}

const char **call_values(struct store_call *call, const char *query, size_t *count)
{
    return call_rows(call, query, &value_layout, count);
}

LAYOUT(versions_layout, struct store_result, FIELD(struct store_result, version),
       FIELD(struct store_result, forgotten));

void call_read_versions(struct store_call *call)
{
    call_row(call, "versions", &versions_layout, &call->result);
}
