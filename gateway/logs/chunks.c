/* A log's way from its buffer to the blobs. A chunk is stored before its row, and leaves the buffer only once
 * both are, so a reader finds each line in one place or the other.
 *
 * A chunk that the blob store refuses waits in memory through a short outage. After that it is given up with
 * all that follows it, so that memory stays bounded and the last lines still reach the database. The row
 * counts these lines as unkept, and they are read again once the blob store is back. */
#include "base/crypto/crypto.h"
#include "gateway/logs/collection.h"

/* The kubelet still has what is in the buffer, so this can be long, and a quiet log has few blobs. */
#define LONGEST_IN_BUFFER (5 * MINUTE)
#define AFTER_FAILURE SECOND
#define SHORT_OUTAGE (5 * SECOND)
enum {
    LARGEST_CHUNK = 256 << 10,
    SMALL_CHUNK = 4 << 10,
    CHUNKS_IN_A_POD = 16,
    CHUNKS_IN_A_LOG = 8,
    DIGEST_LENGTH = 32
};

struct chunk_writing {
    struct log_row row;
    struct log_chunk_row chunk; /* The chunk has no key if it is empty or given up. */
    struct text key, last_lines;
    int64_t began_at;
    void (*retry)(struct log *log); /* This is set while the log's timer runs for a retry. */
};

static void retry_later(struct log *log, void (*retry)(struct log *log))
{
    charge_end(&log->writer);
    log->writing->retry = retry;
    timer_set(log->timer, AFTER_FAILURE);
}

void log_flush(void *context)
{
    struct log *log = context;
    void (*retry)(struct log * log) = log->writing ? log->writing->retry : NULL;

    if (retry) {
        log->writing->retry = NULL;
        retry(log);
    }
    log_write(log, !retry || log->collection->logs->stopping);
}

void log_note_buffer(struct log *log)
{
    if (!log->buffer.length) {
        charge_end(&log->memory);
        text_clear(&log->buffer);
        return;
    }
    if (log->memory.is_held) {
        charge_settle(&log->memory, (int64_t)log->buffer.length);
        return;
    }
    shares_take(log->collection->logs->buffers, collection_holder(log->collection),
                (int64_t)log->buffer.length, &log->memory);
    timer_within(log->timer, LONGEST_IN_BUFFER);
}

static void save(struct log *log);

static void on_saved(void *context, const struct store_result *result)
{
    struct log *log = context;

    if (result->failure) {
        retry_later(log, save);
        return;
    }
    autofree struct chunk_writing *writing = log->writing;
    log->writing = NULL;
    charge_end(&log->writer);
    collection_touch(log->collection);
    if (result->answer == STORE_STALE)
        log->collection->state = CLOSED;
    log->row.id = result->seq;
    log->row.lines = writing->row.lines;
    log->row.first_at = writing->row.first_at;
    log->row.last_at = writing->row.last_at;
    log->row.ties = writing->row.ties;
    text_clear(&writing->key);
    text_clear(&log->last_lines);
    log->last_lines = writing->last_lines;
    text_drop(&log->buffer, (size_t)writing->chunk.length);
    log_note_buffer(log);
    if (log->buffer.length)
        timer_within(log->timer, LONGEST_IN_BUFFER);
    log_write(log, false);
}

static void save(struct log *log)
{
    const struct logs_options *uses = &log->collection->logs->uses;
    struct chunk_writing *writing = log->writing;

    writing->row.last_lines = writing->last_lines.data;
    writing->row.lossy = log->row.lossy;
    writing->row.unkept = log->row.unkept;
    writing->row.kept_at = log->row.kept_at;
    writing->row.kept_ties = log->row.kept_ties;
    store_save_log(uses->store, &writing->row, writing->chunk.key ? &writing->chunk : NULL, uses->pod_limit,
                   on_saved, log);
}

static void give_up_chunk(struct log *log)
{
    struct log_row *row = &log->row;

    if (!row->unkept) {
        row->kept_at = row->last_at;
        row->kept_ties = row->ties;
    }
    row->unkept += log->writing->row.lines - row->lines;
    row->lossy = log->collection->tails.has_given_up = true;
    log->writing->chunk.key = NULL;
    save(log);
}

static void put(struct log *log);

static void on_put(void *context, const struct blob_result *result)
{
    struct log *log = context;
    const struct logs *logs = log->collection->logs;

    log->writing->chunk.size = (int64_t)result->length;
    if (!result->failure)
        save(log);
    else if (max64(blobs_outage(logs->uses.blobs), clock_steady() - log->writing->began_at) < SHORT_OUTAGE &&
             !logs->stopping)
        retry_later(log, put);
    else
        give_up_chunk(log);
}

static void put(struct log *log)
{
    const struct log_chunk_row *chunk = &log->writing->chunk;

    blobs_put(log->collection->logs->uses.blobs, chunk->key, log->buffer.data, (size_t)chunk->length, true,
              on_put, log);
}

/* Makes the row that of the log up to the chunk's end. */
static void cut_chunk(struct chunk_writing *writing, const struct text *buffer, size_t size)
{
    struct log_row *row = &writing->row;
    struct log_line line;
    size_t at = 0;

    writing->chunk.first_line = row->lines;
    for (; at < size && log_line_read(&line, text_get(buffer) + at, buffer->length - at); at += line.size) {
        row->lines++;
        row->first_at = row->first_at ? row->first_at : line.at;
        row->ties = line.at == row->last_at ? row->ties + 1 : 1;
        row->last_at = line.at;
    }
    writing->chunk.length = (int64_t)at;
    row->complete &= at == buffer->length;
    row->open_ended |= at < buffer->length;
    log_lines_keep_last(&writing->last_lines, text_get(buffer), at,
                        row->ended_at && !row->exit_code ? LOG_LAST_LINES : LOG_SEARCHED_LINES);
}

/* A pod's limit is kept in whole chunks, and each of its logs needs several to keep its start and its end. */
static size_t chunk_size(const struct log *log)
{
    int64_t limit = log->collection->logs->uses.pod_limit,
            share = limit / CHUNKS_IN_A_LOG / max_int(log->containers_in_pod, 1);

    return (size_t)max64(min64(min64(LARGEST_CHUNK, limit / CHUNKS_IN_A_POD), max64(share, SMALL_CHUNK)), 1);
}

/* A chunk's key needs the id of its row, so a new log's row goes first. */
static bool has_chunk(const struct log *log)
{
    return log->row.id && (log->urgent || log->buffer.length >= chunk_size(log));
}

static bool is_due(const struct log *log)
{
    return log->collection->state != CLOSED && (has_chunk(log) || log->changed);
}

static void begin_writing(void *context)
{
    struct log *log = context;

    if (!is_due(log)) {
        charge_end(&log->writer);
        return;
    }
    struct chunk_writing *writing = log->writing = xcalloc(1, sizeof *writing);
    *writing = (struct chunk_writing){log->row, .began_at = clock_steady()};
    text_add(&writing->last_lines, text_get(&log->last_lines), log->last_lines.length);
    cut_chunk(writing, &log->buffer, has_chunk(log) ? chunk_size(log) : 0);
    log->urgent &= (size_t)writing->chunk.length < log->buffer.length;
    log->changed = false;
    if (!writing->chunk.length) {
        save(log);
    } else if (log->row.unkept) {
        give_up_chunk(log);
    } else {
        /* The digest keeps other bytes from this key. The row's id, which is never given out again, keeps it
         * from being used once it has been garbage. */
        text_printf(&writing->key, "logs/%.2s/%lld-%lld-%.*s", log->row.key, (long long)log->row.id,
                    (long long)writing->chunk.first_line, DIGEST_LENGTH,
                    crypto_sha256(log->buffer.data, (size_t)writing->chunk.length).hex);
        writing->chunk.key = writing->key.data;
        put(log);
    }
}

void log_write(struct log *log, bool all)
{
    const struct logs *logs = log->collection->logs;

    log->urgent = (log->urgent || all) && log->buffer.length;
    if (log->writing || !is_due(log))
        return;
    log->writer.start = begin_writing;
    log->writer.context = log;
    /* The loop, which gives out the turns, runs no more once the gateway stops. */
    if (logs->stopping)
        charge_end(&log->writer);
    if (logs->stopping ||
        (!log->writer.account && shares_ask(logs->writers, collection_holder(log->collection),
                                            has_chunk(log) ? WRITERS_A_CHUNK : 1, &log->writer)))
        begin_writing(log);
}

void log_rewind(struct log *log)
{
    struct log_row *row = &log->row;

    if (!row->unkept || log->writing)
        return;
    log_end_call(log);
    log->lines = log->rewound_to = row->lines -= row->unkept;
    log->rewinds++;
    /* Even if no line is kept, the time of the first tells whether the kubelet still has it. */
    log->splitter.last_at = row->last_at = row->kept_at ? row->kept_at : row->first_at;
    log->splitter.ties = row->ties = row->kept_ties;
    row->unkept = log->failures = 0;
    row->lossy = row->complete = log->caught_up = log->urgent = false;
    row->open_ended = true;
    text_clear(&log->last_lines);
    text_clear(&log->buffer);
    log_note_buffer(log);
}
