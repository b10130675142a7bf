/* This is the index of kept logs, whose lines are in blobs. The rules of store.h apply. */
#pragma once

#include "store/store.h"

/* A log is of one run of one container. The times of lines are in nanoseconds. */
struct log_row {
    int64_t id; /* The id rises with each log that is found. */
    const char *key, *job_id;
    int attempt, round;
    const char *cluster, *node, *pod, *pod_uid, *container;
    const char *labels; /* These are the pod's labels as JSON. Only some calls give them. */
    int restart;
    bool is_main;
    int64_t lines, first_at, last_at;
    int ties;               /* This many lines have the last line's time. */
    const char *last_lines; /* Only some calls give the last lines. */
    int64_t ended_at;       /* This is 0 unless the container is known to have ended. */
    int exit_code;
    const char *reason;
    const char *message; /* A container that failed may have the kubelet's message, or its own. */
    bool lossy;          /* The blob store has refused some lines, or the kubelet the log's end. */
    bool complete;       /* The kubelet is asked for no more. */
    bool open_ended;     /* The container may have written more than these lines. */
    /* The blob store has refused the last `unkept` lines. `kept_at` and `kept_ties` are what `last_at` and
     * `ties` were before those lines. */
    int64_t unkept, kept_at;
    int kept_ties;
    /* Only store_list_logs gives these three. The mark is what the job's status says of the pod's index. It
     * is SLOT_NEW in any attempt but that pod's last. */
    const char *role, *pod_index;
    enum slot_mark mark;
};

struct log_chunk_row {
    int64_t first_line, lines;
    const char *key;
    int64_t length, size; /* The length is before compression, and the size after. Only a write has them. */
};

/* Gives the attempt's `logs` with their last lines, and its namespace in `keys`. The answer is STORE_STALE if
 * the job is gone, or its logs are collected. */
void store_open_logs(struct store *store, const char *job, int attempt, store_done *done, void *context);
void store_close_logs(struct store *store, const char *job, int attempt);
/* `chunk` ends at the log's last line, and may be NULL. The answer is STORE_STALE if the job is gone. */
void store_save_log(struct store *store, const struct log_row *log, const struct log_chunk_row *chunk,
                    int64_t pod_limit, store_done *done, void *context);

struct log_filter {
    const char *job;
    const char *pod, *role, *container; /* What is NULL lets all pass. */
    int64_t after;                      /* Only logs with a higher id pass. */
};

/* Gives the `job` and its `logs`, oldest first. */
void store_list_logs(struct store *store, const struct log_filter *filter, store_done *done, void *context);
/* Gives the last `logs` of each container, by pod and with labels. They are those of the pod with this name,
 * or with no `pod` those of the job. */
void store_list_logs_of_pods(struct store *store, const char *namespace, const char *pod,
                             const char *job_name, store_done *done, void *context);
/* Gives the first `chunk` that has a line from `line` on and after `since`, if there is one; and in `logs`,
 * if it is still kept, the log's end. `seq` is the line after the chunks that are too early. */
void store_find_log_chunk(struct store *store, int64_t log, int64_t line, int64_t since, store_done *done,
                          void *context);
/* Gives `logs` with their last lines: the container that failed first, and then those of other pods. They are
 * of the last round that had a failure which still counts. */
void store_list_failed_logs(struct store *store, const char *job, int limit, store_done *done, void *context);

/* Gives the size of all logs in `seq`, whether store_trim_logs has `more` to do, and `keys` of unwanted
 * blobs. */
void store_survey_logs(struct store *store, int64_t before, int64_t total_limit, store_done *done,
                       void *context);
void store_trim_logs(struct store *store, int64_t before, int64_t total_limit);
void store_forget_garbage(struct store *store, const struct string_list *keys, store_done *done,
                          void *context);

/* Adds the keys of a few of the blobs that the store names, and tells whether their mark has been seen in
 * this place. This blocks, and is for when no other call is under way. */
bool store_sample_blobs(struct store *store, const char *place, struct string_list *keys, bool *was_marked,
                        struct error *error);
void store_note_blob_mark(struct store *store, const char *place, store_done *done, void *context);
