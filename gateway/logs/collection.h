/* The structs of this folder. */
#pragma once

#include "api/job/log_lines.h"
#include "api/kube/container_runs.h"
#include "base/json/arena.h"
#include "base/loop/shares.h"
#include "gateway/logs/logs.h"

#include <uthash.h>

/* A write of a row takes one of the writers, and one with a chunk takes more. They are enough to fill commits
 * and to keep the blobs' threads busy, and so few that no other call waits long behind them. */
enum { MOST_WRITERS = 64, WRITERS_A_CHUNK = 8 };

struct logs {
    struct logs_options uses;
    struct collection *collections; /* These are by ID.ATTEMPT. */
    struct log *open;               /* These are by key. */
    struct shares *buffers, *writers;
    struct shares *slices; /* These are what paused readers hold. */
    struct timer *retention;
    int64_t bytes;
    bool stopping;
};

/* The logs of one attempt, for as long as more of them may come. */
struct collection {
    struct logs *logs;
    struct pod_follower pods;
    char job_id[JOB_ID_LENGTH + 1];
    int attempt;
    char *namespace; /* This is NULL until the job, or its row, has been seen. */
    /* A collection is closed if its job has been deleted, or if all was collected before. */
    enum { UNREAD, READING, OPEN, CLOSED } state;
    struct log *first;
    struct timer *timer;

    struct {
        bool are_saved; /* The remote job's orders still have the operator save them. */
        json_t *left;   /* These are yet to be taken, by UID. */
        char *taking;   /* This is the UID of the one that is being taken. */
        struct kube_call *call;
        struct charge request;
        bool has_given_up; /* The blob store has refused lines since that one was asked for. */
        int64_t retry_at;
    } tails;

    /* See logs_secure. */
    uint64_t safe_after_pass;
    int64_t safe_by;
    UT_hash_handle hh;
};

/* One run of one container. Its lines from `row.lines` on are in the buffer. */
struct log {
    struct collection *collection;
    struct log_row row;
    struct arena arena;
    struct log_splitter splitter;
    struct text buffer, last_lines;
    int64_t lines;
    struct charge memory;
    int containers_in_pod;
    int rewinds;
    int64_t rewound_to; /* The last rewind went back to this line. */
    uint64_t listed;    /* This is the last pass that had its pod. */

    struct kube_call *call;
    struct charge slot; /* The slot is one of the cluster's streams or requests. */
    bool following, is_last_request, overfull;
    bool caught_up;
    int failures;

    bool changed; /* The row has changed. */
    bool urgent;  /* All of the buffer is to be written. */
    struct charge writer;
    struct chunk_writing *writing;
    struct timer *timer;
    struct log *next;
    UT_hash_handle hh;
};

/* state.c */
struct collection *collection_find(const struct logs *logs, const char *job_id, int attempt);
/* Returns NULL unless its cluster can be asked. */
struct kube *collection_kube(const struct collection *collection);
struct share_holder collection_holder(const struct collection *collection);
/* Has the collection advance soon. */
void collection_touch(void *collection);
/* Returns whether its pods can go at any time with no tail saved, so that what is read is stored at once. */
bool collection_is_ending(const struct collection *collection);
struct log *log_find(const struct logs *logs, const char *key);
/* Returns whether the log's pod was in the last listing. */
bool log_is_present(const struct log *log);
/* Returns whether the kubelet may have more of the log. */
bool log_is_live(const struct log *log);
/* Nothing is left that is to be written now. */
bool log_is_written(const struct log *log);
void log_set_open_ended(struct log *log, bool open_ended);
/* Cancels the request for the log, if one is under way. */
void log_end_call(struct log *log);

/* tails.c. These return whether there is nothing to do for now. */
bool tails_advance(struct collection *collection);
bool tails_are_taken(const struct collection *collection);
/* Tells the operator that all is kept. If that fails, it merely saves tails that nobody needs. */
void tails_call_off(const struct collection *collection);

/* log.c */
struct log *log_restore(struct collection *collection, const struct log_row *row);
/* Makes it if it is new, and notes how it has ended. */
struct log *log_of_run(struct collection *collection, const json_t *pod, const struct container_run *run);
void log_take(struct log *log, const char *bytes, size_t length);
void log_end_reply(struct log *log, bool for_good);
void log_destroy(struct log *log);

/* chunks.c */
/* Call this whenever the buffer's length has changed. */
void log_note_buffer(struct log *log);
/* With `all`, not only whole chunks. */
void log_write(struct log *log, bool all);
/* This is for the log's timer, and for the gateway's end. */
void log_flush(void *log);
/* Forgets the unkept lines, so that they are taken again. It does nothing during a write. */
void log_rewind(struct log *log);

/* fetch.c */
void fetch_start(struct log *log, const struct container_run *run);

/* retention.c */
void retention_begin(struct logs *logs);
