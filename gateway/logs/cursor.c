#include "gateway/logs/cursor.h"

struct load {
    struct cursor *cursor;
    size_t size;
    int64_t first_line, lines;
    void (*done)(void *context, const char *failure);
    void *context;
};

static void read_next(struct cursor *cursor)
{
    if (log_line_read(&cursor->next, text_get(&cursor->slice) + cursor->at,
                      cursor->slice.length - cursor->at))
        return;
    cursor->next = (struct log_line){0};
    cursor->at = 0;
    text_clear(&cursor->slice);
}

void cursor_advance(struct cursor *cursor)
{
    cursor->at += cursor->next.size;
    read_next(cursor);
}

void cursor_shrink(struct cursor *cursor)
{
    /* A log's last lines, which may end in a mark, come to less. Any other slice has one only at its start.
     */
    enum { SMALL_SLICE = 16 << 10 };

    if (cursor->slice.length <= SMALL_SLICE)
        return;
    text_auto old = cursor->slice;
    for (size_t at = cursor->at + cursor->next.size; at < old.length; at++)
        cursor->line -= old.data[at] == '\n';
    cursor->last_at = cursor->next.at;
    cursor->slice = (struct text){0};
    text_add(&cursor->slice, old.data + cursor->at, cursor->next.size);
    cursor->at = 0;
    read_next(cursor);
}

static void skip_to(struct cursor *cursor, int64_t line, int64_t at)
{
    const char *mark = FORMAT("[muster: %lld line%s cut here]", (long long)(line - cursor->line),
                              line - cursor->line == 1 ? " was" : "s were");

    if (line > cursor->line && at > cursor->since)
        log_line_write(&(struct log_line){at, mark, strlen(mark)}, &cursor->slice);
    cursor->line = max64(cursor->line, line);
}

/* The bytes are the log's lines from `first` on. */
static void take(struct cursor *cursor, int64_t first, const char *bytes, size_t length, size_t size)
{
    struct log_line line;

    for (size_t at = 0; cursor->slice.length < size && cursor->line < cursor->end &&
                        log_line_read(&line, bytes + at, length - at);
         at += line.size, first++) {
        skip_to(cursor, first, line.at);
        if (first < cursor->line)
            continue;
        cursor->line++;
        if (line.at <= cursor->since)
            continue;
        cursor->since = 0;
        cursor->last_at = line.at;
        text_add(&cursor->slice, bytes + at, line.size);
    }
    read_next(cursor);
}

/* A follower is near the buffer's end, so it is searched from there. */
static void take_buffered(struct cursor *cursor, const struct log *log, size_t size)
{
    const char *start = log->buffer.data + log->buffer.length;

    for (int64_t left = log->lines - cursor->line; left > 0; left--) {
        const char *newline = memrchr(log->buffer.data, '\n', (size_t)(start - 1 - log->buffer.data));

        start = newline ? newline + 1 : log->buffer.data;
    }
    take(cursor, cursor->line, start, log->buffer.length - (size_t)(start - log->buffer.data), size);
}

static int64_t moment_after(int64_t last_at)
{
    return last_at ? last_at + 1 : clock_now() * NANOS_A_MILLISECOND;
}

void cursor_mark_end(struct cursor *cursor, int64_t since)
{
    static const char mark[] = "[muster: the end of this log could not be read]";

    if (cursor->broken_at > since)
        log_line_write(&(struct log_line){cursor->broken_at, mark, sizeof mark - 1}, &cursor->slice);
    read_next(cursor);
}

/* Lines that are read again get other numbers if some have been rotated away, so the place is found by time.
 */
static void follow_rewinds(struct cursor *cursor, const struct log *log)
{
    if (log->rewinds > cursor->rewinds && cursor->line > log->rewound_to) {
        cursor->line = log->rewound_to;
        cursor->since = max64(cursor->since, cursor->last_at);
    }
    cursor->rewinds = log->rewinds;
}

enum cursor_state cursor_fill(struct cursor *cursor, size_t size, bool follow)
{
    if (cursor->next.size)
        return CURSOR_READY;
    const struct log *log = log_find(cursor->logs, cursor->key);
    bool live = log && log_is_live(log) && collection_kube(log->collection),
         behind = live && !log->caught_up && !log->failures;
    if (log) {
        bool is_broken = log->row.open_ended && (!live || (log->row.ended_at && log->failures));

        cursor->broken_at = is_broken ? moment_after(log->splitter.last_at) : 0;
        follow_rewinds(cursor, log);
    }
    if (log && !follow && !behind)
        cursor->end = min64(cursor->end, log->lines);
    if (follow && live && !log->call)
        pod_listing_hurry_poll(log->collection->pods.listing);
    cursor->exhausted &= !log;
    if (cursor->line >= cursor->end || cursor->exhausted)
        return CURSOR_ENDED;
    if (!log || cursor->line < log->row.lines)
        return CURSOR_STORED;
    if (cursor->line < log->lines)
        take_buffered(cursor, log, size);
    if (cursor->next.size)
        return CURSOR_READY;
    if (behind)
        return CURSOR_AWAITED;
    return follow && (live || json_object_size(log->collection->tails.left)) &&
                   collection_kube(log->collection)
               ? CURSOR_IDLE
               : CURSOR_ENDED;
}

static void on_blob(void *context, const struct blob_result *result)
{
    autofree struct load *load = context;
    struct cursor *cursor = load->cursor;
    int64_t before = cursor->line;

    take(cursor, load->first_line, result->bytes, result->failure ? 0 : result->length, load->size);
    if (cursor->line == before && (result->absent || !result->failure)) {
        skip_to(cursor, load->first_line + load->lines, max64(cursor->last_at, cursor->since) + 1);
        read_next(cursor);
    }
    load->done(load->context, result->absent ? NULL : result->failure);
}

static void on_chunk(void *context, const struct store_result *result)
{
    struct load *load = context;
    struct cursor *cursor = load->cursor;

    /* The lines that are too early to be wanted are no gap. */
    cursor->line = max64(cursor->line, result->seq);
    if (result->chunk && !result->failure) {
        load->first_line = result->chunk->first_line;
        load->lines = result->chunk->lines;
        blobs_get(cursor->logs->uses.blobs, result->chunk->key, true, on_blob, load);
        return;
    }
    const char *last = result->logs ? text_or(result->logs->last_lines, "") : "";
    int64_t lines = result->logs ? result->logs->lines : 0, first = lines;
    for (const char *newline = last; (newline = strchr(newline, '\n')); newline++)
        first--;
    take(cursor, first, last, strlen(last), SIZE_MAX);
    if (result->logs) {
        skip_to(cursor, min64(lines, cursor->end), result->logs->last_at);
        read_next(cursor);
        cursor->broken_at = result->logs->open_ended ? moment_after(result->logs->last_at) : 0;
    }
    cursor->exhausted = true;
    /* The log has been removed, so what memory says of it leads nowhere. */
    if (!result->logs)
        cursor->end = cursor->line;
    load->done(load->context, result->failure);
    free(load);
}

void cursor_load(struct cursor *cursor, size_t size, void (*done)(void *context, const char *failure),
                 void *context)
{
    struct load *load = xcalloc(1, sizeof *load);

    *load = (struct load){cursor, size, .done = done, .context = context};
    store_find_log_chunk(cursor->logs->uses.store, cursor->id, cursor->line, cursor->since, on_chunk, load);
}

void cursor_clear(struct cursor *cursor)
{
    free(cursor->key);
    free(cursor->prefix);
    text_clear(&cursor->slice);
}
