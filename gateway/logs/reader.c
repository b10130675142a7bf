/* Merges logs by the times of their lines. It holds only a slice of each, and does nothing while it is
 * paused, so a log's size costs no memory. The slices of slow readers are charged to their logs' namespace.
 */
#include "gateway/logs/cursor.h"

#define POLL (SECOND / 10)
#define LIST_INTERVAL (SECOND / 2)
enum {
    ALL_SLICES = 4 << 20,
    LARGEST_SLICE = 320 << 10,
    SMALLEST_SLICE = 2 << 10,
    OUTPUT_A_STEP = 64 << 10,
    LOOKS_A_STEP = 50000
};

struct log_reader {
    struct logs *logs;
    const struct log_request *request;
    const struct log_handlers *handlers; /* This is NULL once the reader is cancelled. */
    void *context;
    struct cursor *cursors;
    size_t count;
    struct log_filter filter;
    char *namespace;
    struct charge slices;
    struct log_sync *sync;
    struct timer *timer;
    int64_t list_at;
    enum { STARTING, FOLLOWING, LAST_LISTING /* The job has ended. */, DRAINING } state;
    bool busy, paused, has_begun;
};

static void list(void *context);

void log_reader_cancel(struct log_reader *reader)
{
    reader->handlers = NULL;
    charge_end(&reader->slices);
    if (reader->busy)
        return;
    if (reader->sync)
        log_sync_cancel(reader->sync);
    for (size_t i = 0; i < reader->count; i++)
        cursor_clear(&reader->cursors[i]);
    timer_free(reader->timer);
    free(reader->cursors);
    free(reader->namespace);
    free(reader);
}

static void end(struct log_reader *reader, const char *failure)
{
    problem_auto problem = {0};

    if (failure)
        problem_set(&problem, PROBLEM_UNAVAILABLE, NULL, "cannot read the kept log: %s", failure);
    reader->handlers->end(reader->context, &problem);
    log_reader_cancel(reader);
}

static void shrink_slices(void *context)
{
    struct log_reader *reader = context;

    charge_end(&reader->slices);
    ARRAY_EACH(cursor, reader->cursors, reader->count)
        cursor_shrink(cursor);
}

static void charge_slices(struct log_reader *reader)
{
    int64_t size = 0;

    charge_end(&reader->slices);
    if (!reader->paused)
        return;
    ARRAY_EACH(cursor, reader->cursors, reader->count)
        size += (int64_t)cursor->slice.length;
    reader->slices = (struct charge){.give_way = shrink_slices, .context = reader};
    /* Each reader is a user of its own, and asks for next to nothing, so that one which still reads pushes
     * out those that have stalled. */
    struct share_holder holder = {text_or(reader->namespace, ""), FORMAT("%p", (void *)reader)};
    if (shares_try(reader->logs->slices, holder, 1, &reader->slices))
        charge_settle(&reader->slices, size);
    else
        shrink_slices(reader);
}

/* Returns whether the reader goes on. */
static bool resume(struct log_reader *reader, const char *failure)
{
    reader->busy = false;
    if (!reader->handlers || failure) {
        if (reader->handlers)
            end(reader, failure);
        else
            log_reader_cancel(reader);
        return false;
    }
    charge_slices(reader);
    timer_set(reader->timer, 0);
    return true;
}

static void on_loaded(void *reader, const char *failure)
{
    resume(reader, failure);
}

static void add_cursor(struct log_reader *reader, const struct log_row *row)
{
    const struct log_request *request = reader->request;
    const struct log *log = log_find(reader->logs, row->key);
    bool from_tail = reader->state == STARTING && request->tail >= 0 && !(request->since && request->across);

    *APPEND(reader->cursors, reader->count) =
        (struct cursor){reader->logs,
                        row->id,
                        xstrdup(row->key),
                        request->all ? xasprintf("[%s%s%s] ", row->pod, row->is_main ? "" : "/",
                                                 row->is_main ? "" : row->container)
                                     : NULL,
                        from_tail ? max64((log ? log->lines : row->lines) - request->tail, 0) : 0,
                        INT64_MAX,
                        request->since,
                        .rewinds = log ? log->rewinds : 0};
}

static bool is_chosen(const struct log_reader *reader, const struct log_row *rows, size_t count, size_t index)
{
    const struct log_request *request = reader->request;

    if (request->attempt)
        return rows[index].attempt == request->attempt;
    if (reader->state != STARTING || (request->since && request->across))
        return true;
    if (!request->all)
        return index + 1 + request->previous == count;
    return rows[index].attempt == rows[count - 1].attempt || rows[index].mark == SLOT_SUCCEEDED ||
           rows[index].mark == SLOT_FAILED;
}

static void on_listed(void *context, const struct store_result *result)
{
    struct log_reader *reader = context;
    bool lossy = false;

    if (!resume(reader, result->failure))
        return;
    const struct log_request *request = reader->request;
    if (result->job && !reader->namespace)
        reader->namespace = xstrdup(result->job->namespace);
    for (size_t i = 0; i < result->count; i++) {
        reader->filter.after = max64(reader->filter.after, result->logs[i].id);
        if (!is_chosen(reader, result->logs, result->count, i))
            continue;
        /* While the blob store takes nothing, an open log may lose lines as it is read. */
        lossy |= result->logs[i].lossy ||
                 (blobs_failure(reader->logs->uses.blobs) && log_find(reader->logs, result->logs[i].key));
        add_cursor(reader, &result->logs[i]);
    }
    if (reader->state == STARTING && (!reader->count || (lossy && request->only_whole))) {
        reader->handlers->absent(reader->context);
        log_reader_cancel(reader);
        return;
    }
    bool over = !result->job || result->job->finished_at ||
                (request->attempt && request->attempt < result->job->attempt);
    for (size_t i = 0; reader->state == LAST_LISTING && i < reader->count; i++)
        reader->cursors[i].exhausted = false;
    reader->list_at = clock_steady() + LIST_INTERVAL;
    if (!request->across || reader->state == LAST_LISTING)
        reader->state = DRAINING;
    else
        reader->state = over ? LAST_LISTING : FOLLOWING;
    if (reader->state == FOLLOWING && result->job) {
        const struct collection *collection =
            collection_find(reader->logs, reader->filter.job, result->job->attempt);

        if (collection)
            pod_listing_hurry(collection->pods.listing);
    }
    if (reader->state == LAST_LISTING)
        reader->sync =
            logs_sync(reader->logs, reader->filter.job, result->job ? result->job->attempt : 0, list, reader);
}

static void list(void *context)
{
    struct log_reader *reader = context;

    reader->sync = NULL;
    reader->busy = true;
    store_list_logs(reader->logs->uses.store, &reader->filter, on_listed, reader);
}

static void write_line(const struct log_reader *reader, const struct cursor *cursor, struct text *out)
{
    const struct log_line *line = &cursor->next;

    if (reader->request->timestamps)
        text_printf(out, "%s ", clock_format_nanos(line->at).text);
    if (cursor->prefix)
        text_add(out, cursor->prefix, strlen(cursor->prefix));
    text_add(out, line->text, line->length);
    if (!line->unended || cursor->prefix || reader->request->timestamps)
        text_add(out, "\n", 1);
}

/* Writes the earliest lines, up to where another log has an earlier one. Returns what stands in the way of
 * more. */
static enum cursor_state merge(struct log_reader *reader, struct text *out)
{
    size_t size = (size_t)max64(min64(ALL_SLICES / (int64_t)reader->count, LARGEST_SLICE), SMALLEST_SLICE);
    enum cursor_state standing = CURSOR_ENDED;
    struct cursor *first = NULL;
    int64_t second = INT64_MAX;

    ARRAY_EACH(cursor, reader->cursors, reader->count) {
        enum cursor_state state = cursor_fill(cursor, size, reader->request->follow);

        if (state == CURSOR_STORED) {
            reader->busy = true;
            cursor_load(cursor, size, on_loaded, reader);
        }
        if (state == CURSOR_STORED || state == CURSOR_AWAITED)
            return state;
        standing = state < standing ? state : standing;
        if (state != CURSOR_READY)
            continue;
        second = first ? min64(second, max64(first->next.at, cursor->next.at)) : second;
        first = !first || cursor->next.at < first->next.at ? cursor : first;
    }
    for (; first && first->next.size && first->next.at <= second && out->length < OUTPUT_A_STEP;
         cursor_advance(first))
        write_line(reader, first, out);
    return standing;
}

static void step(void *context)
{
    struct log_reader *reader = context;
    enum cursor_state state = CURSOR_READY;
    text_auto out = {0};

    if (reader->busy || reader->paused || reader->sync)
        return;
    for (size_t looks = 0; state == CURSOR_READY && out.length < OUTPUT_A_STEP && looks < LOOKS_A_STEP;
         looks += reader->count)
        state = merge(reader, &out);
    for (size_t i = 0; state == CURSOR_ENDED && reader->state == DRAINING && i < reader->count; i++) {
        cursor_mark_end(&reader->cursors[i], reader->request->since);
        if (reader->cursors[i].next.size)
            write_line(reader, &reader->cursors[i], &out);
    }
    /* The reply begins only once the first chunks are read, since until then it can still say why they are
     * not. */
    if (out.length || (!reader->has_begun && state != CURSOR_STORED)) {
        reader->has_begun = true;
        reader->handlers->data(reader->context, text_get(&out), out.length);
    }
    if (state == CURSOR_STORED)
        return;
    if (state == CURSOR_ENDED && reader->state == DRAINING)
        end(reader, NULL);
    else if (reader->state == FOLLOWING && clock_steady() >= reader->list_at)
        list(reader);
    else
        timer_set(reader->timer, state == CURSOR_READY ? 0 : POLL);
}

struct log_reader *logs_read(struct logs *logs, const struct log_request *request,
                             const struct log_handlers *handlers, void *context)
{
    struct log_reader *reader = xcalloc(1, sizeof *reader);

    *reader = (struct log_reader){logs,
                                  request,
                                  handlers,
                                  context,
                                  .filter = request->filter,
                                  .timer = timer_new_for_payer(logs->uses.loop, step, reader)};
    reader->sync = logs_sync(logs, request->filter.job, request->latest_attempt, list, reader);
    return reader;
}

void log_reader_pause(struct log_reader *reader, bool paused)
{
    if (reader->paused && !paused)
        timer_set(reader->timer, 0);
    reader->paused = paused;
    charge_slices(reader);
}
