/* One log in memory. */
#include "api/kube/names.h"
#include "base/crypto/crypto.h"
#include "gateway/logs/collection.h"

enum { KEY_LENGTH = 32 };
/* A kubelet reads no more than this of a termination message. */
enum { LONGEST_MESSAGE = 4096 };

struct log *log_restore(struct collection *collection, const struct log_row *row)
{
    struct log *log = xcalloc(1, sizeof *log);

    *log = (struct log){collection,
                        *row,
                        .splitter = {row->last_at, row->ties},
                        .lines = row->lines,
                        .timer = timer_new(collection->logs->uses.loop, log_flush, log),
                        .next = collection->first};
    const char **texts[] = {&log->row.key,       &log->row.node,   &log->row.pod,    &log->row.pod_uid,
                            &log->row.container, &log->row.labels, &log->row.reason, &log->row.message};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        *texts[i] = arena_text(&log->arena, *texts[i]);
    log->row.job_id = collection->job_id;
    log->row.cluster = collection->pods.listing->cluster;
    text_printf(&log->last_lines, "%s", text_or(row->last_lines, ""));
    collection->first = log;
    HASH_ADD_KEYPTR(hh, collection->logs->open, log->row.key, strlen(log->row.key), log);
    return log;
}

struct log *log_of_run(struct collection *collection, const json_t *pod, const struct container_run *run)
{
    const char *uid = text_or(tree_text(pod, "metadata.uid"), "");
    struct digest key = crypto_sha256_text(
        FORMAT("%s %.100s/%.100s/%d", collection->pods.listing->key, uid, run->container, run->restart));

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
                                            .open_ended = true,
                                            .is_main = text_equal(tree_entry(pod, "metadata.annotations",
                                                                             ANNOTATION_DEFAULT_CONTAINER),
                                                                  run->container)});
        log->changed = true;
    }
    log->containers_in_pod = (int)json_array_size(tree_get(pod, "status.containerStatuses"));
    if (run->ended_at && !log->row.ended_at) {
        log->row.ended_at = run->ended_at;
        log->row.exit_code = run->exit_code;
        log->row.reason = arena_text(&log->arena, run->reason);
        if (run->exit_code && run->message) {
            autofree char *message = tree_dup_string(run->message);

            log->row.message = arena_copy(&log->arena, message, strnlen(message, LONGEST_MESSAGE));
        }
        log->changed = true;
    }
    return log;
}

void log_take(struct log *log, const char *bytes, size_t length)
{
    log->lines += log_splitter_feed(&log->splitter, bytes, length, &log->buffer);
    log_note_buffer(log);
    log_write(log, false);
}

void log_end_reply(struct log *log, bool for_good)
{
    log->lines += log_splitter_end(&log->splitter, for_good, &log->buffer);
    log_note_buffer(log);
}

void log_destroy(struct log *log)
{
    struct logs *logs = log->collection->logs;

    log_end_call(log);
    HASH_DEL(logs->open, log);
    charge_end(&log->memory);
    charge_end(&log->writer);
    text_clear(&log->splitter.rest);
    text_clear(&log->buffer);
    text_clear(&log->last_lines);
    timer_free(log->timer);
    arena_clear(&log->arena);
    free(log);
}
