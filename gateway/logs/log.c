/* One log in memory, and its way to the blobs. A chunk is stored before its row, and leaves the buffer only
 * once both are, so a reader finds each line in one place or the other. A chunk that the blob store refuses
 * is given up, so that memory stays bounded and the last lines still reach the database. */
#include "api/names.h"
#include "base/crypto.h"
#include "gateway/logs/collection.h"

/* The kubelet still has what is in the buffer, so this can be long, and a quiet log has few blobs. */
#define LONGEST_IN_BUFFER (5 * MINUTE)
#define AFTER_FAILURE SECOND
enum { LARGEST_CHUNK = 256 << 10, CHUNKS_IN_A_POD = 16, KEY_LENGTH = 32 };

struct writing {
    struct log_row row;
    struct log_chunk_row chunk;
    struct text key, last_lines;
};

struct log *log_find(const struct logs *logs, const char *key)
{
    struct log *log;

    HASH_FIND_STR(logs->open, key, log);
    return log;
}

static void on_timer(void *log)
{
    log_write(log, true);
}

struct log *log_restore(struct collection *collection, const struct log_row *row)
{
    struct log *log = xcalloc(1, sizeof *log);

    *log = (struct log){collection,
                        *row,
                        .splitter = {row->last_at, row->ties},
                        .lines = row->lines,
                        .timer = timer_new(collection->logs->uses.loop, on_timer, log),
                        .next = collection->first};
    const char **texts[] = {&log->row.key,       &log->row.node,   &log->row.pod,   &log->row.pod_uid,
                            &log->row.container, &log->row.labels, &log->row.reason};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        *texts[i] = arena_text(&log->arena, *texts[i]);
    log->row.job_id = collection->job_id;
    log->row.cluster = collection->load->name;
    text_printf(&log->last_lines, "%s", text_or(row->last_lines, ""));
    collection->first = log;
    HASH_ADD_KEYPTR(hh, collection->logs->open, log->row.key, strlen(log->row.key), log);
    return log;
}

struct log *log_of_run(struct collection *collection, const json_t *pod, const struct container_run *run)
{
    const char *uid = text_or(tree_text(pod, "metadata.uid"), "");
    struct digest key =
        crypto_sha256_text(FORMAT("%s %.100s/%.100s/%d", collection->key, uid, run->container, run->restart));

    key.hex[KEY_LENGTH] = '\0';
    struct log *log = log_find(collection->logs, key.hex);
    if (!log) {
        autofree char *labels = tree_dump(tree_get(pod, "metadata.labels"));
        int64_t round = 0;

        text_to_int(tree_entry(pod, "metadata.annotations", ANNOTATION_ROUND), &round);
        log = log_restore(collection,
                          &(struct log_row){.key = key.hex,
                                            .attempt = collection->attempt,
                                            .round = (int)round,
                                            .node = tree_text(pod, "spec.nodeName"),
                                            .pod = text_or(tree_text(pod, "metadata.name"), ""),
                                            .pod_uid = uid,
                                            .container = run->container,
                                            .labels = labels,
                                            .restart = run->restart,
                                            .is_main = text_equal(tree_entry(pod, "metadata.annotations",
                                                                             ANNOTATION_DEFAULT_CONTAINER),
                                                                  run->container)});
        log->changed = true;
    }
    if (run->ended_at && !log->row.ended_at) {
        log->row.ended_at = run->ended_at;
        log->row.exit_code = run->exit_code;
        log->row.reason = arena_text(&log->arena, run->reason);
        log->changed = true;
    }
    return log;
}

bool log_is_present(const struct log *log)
{
    return log->listed && log->listed >= log->collection->listed;
}

bool log_is_live(const struct log *log)
{
    return !log->row.complete && (log->call || log_is_present(log));
}

bool log_is_written(const struct log *log)
{
    return !log->writing && !log->changed && !log->urgent;
}

static void note_growth(struct log *log, size_t before, int64_t lines)
{
    log->collection->logs->buffered += log->buffer.length - before;
    log->lines += lines;
    if (!before && lines)
        timer_within(log->timer, LONGEST_IN_BUFFER);
}

void log_take(struct log *log, const char *bytes, size_t length)
{
    size_t before = log->buffer.length;

    note_growth(log, before, log_splitter_feed(&log->splitter, bytes, length, &log->buffer));
    log_write(log, false);
}

void log_end_reply(struct log *log, bool for_good)
{
    size_t before = log->buffer.length;

    note_growth(log, before, log_splitter_end(&log->splitter, for_good, &log->buffer));
}

static void on_saved(void *context, const struct store_result *result)
{
    struct log *log = context;
    autofree struct writing *writing = log->writing;
    text_auto last_lines = writing->last_lines;

    log->writing = NULL;
    text_clear(&writing->key);
    collection_touch(log->collection);
    if (result->failure) {
        log->changed = true;
        timer_set(log->timer, AFTER_FAILURE);
        return;
    }
    if (result->answer == STORE_STALE)
        log->collection->state = CLOSED;
    log->row.id = result->seq;
    log->row.lines = writing->row.lines;
    log->row.first_at = writing->row.first_at;
    log->row.last_at = writing->row.last_at;
    log->row.ties = writing->row.ties;
    text_clear(&log->last_lines);
    text_add(&log->last_lines, text_get(&last_lines), last_lines.length);
    text_drop(&log->buffer, (size_t)writing->chunk.length);
    log->collection->logs->buffered -= (size_t)writing->chunk.length;
    if (log->buffer.length)
        timer_within(log->timer, LONGEST_IN_BUFFER);
    log_write(log, false);
}

static void save(struct log *log, bool with_chunk)
{
    const struct logs_options *uses = &log->collection->logs->uses;
    struct writing *writing = log->writing;

    writing->row.last_lines = writing->last_lines.data;
    writing->row.lossy = log->row.lossy;
    store_save_log(uses->store, &writing->row, with_chunk ? &writing->chunk : NULL, uses->pod_limit, on_saved,
                   log);
}

static void on_put(void *context, const struct blob_result *result)
{
    struct log *log = context;

    log->writing->chunk.size = (int64_t)result->length;
    log->row.lossy |= result->failure != NULL;
    save(log, !result->failure);
}

/* Makes the row that of the log up to the chunk's end. */
static void cut_chunk(struct writing *writing, const struct text *buffer, size_t size)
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
    log_lines_keep_last(&writing->last_lines, text_get(buffer), at);
}

void log_write(struct log *log, bool all)
{
    const struct logs *logs = log->collection->logs;
    size_t size = (size_t)max64(min64(LARGEST_CHUNK, logs->uses.pod_limit / CHUNKS_IN_A_POD), 1);

    log->urgent = (log->urgent || all) && log->buffer.length;
    bool has_chunk = log->row.id && (log->urgent || log->buffer.length >= size);
    if (log->writing || log->collection->state == CLOSED || !(has_chunk || log->changed))
        return;
    struct writing *writing = log->writing = xcalloc(1, sizeof *writing);
    writing->row = log->row;
    text_add(&writing->last_lines, text_get(&log->last_lines), log->last_lines.length);
    cut_chunk(writing, &log->buffer, has_chunk ? size : 0);
    log->urgent &= (size_t)writing->chunk.length < log->buffer.length;
    writing->row.complete &= (size_t)writing->chunk.length == log->buffer.length;
    log->changed = false;
    if (!has_chunk) {
        save(log, false);
        return;
    }
    /* The digest keeps other bytes from this key. The row's id, which is never given out again, keeps it from
     * being used once it has been garbage. */
    text_printf(&writing->key, "logs/%.2s/%lld-%lld-%.*s", log->row.key, (long long)log->row.id,
                (long long)writing->chunk.first_line, KEY_LENGTH,
                crypto_sha256(log->buffer.data, (size_t)writing->chunk.length).hex);
    writing->chunk.key = writing->key.data;
    blobs_put(logs->uses.blobs, writing->key.data, log->buffer.data, (size_t)writing->chunk.length, true,
              on_put, log);
}

void log_destroy(struct log *log)
{
    struct logs *logs = log->collection->logs;

    fetch_cancel(log);
    HASH_DEL(logs->open, log);
    logs->buffered -= log->buffer.length;
    text_clear(&log->splitter.rest);
    text_clear(&log->buffer);
    text_clear(&log->last_lines);
    timer_free(log->timer);
    arena_clear(&log->arena);
    free(log);
}
