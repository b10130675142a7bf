/* Logs that last: following every container of every placed job, keeping what it writes, and reading that
 * back. */
#pragma once

#include "api/schema/problem.h"
#include "gateway/pods/pods.h"
#include "store/blobs/blobs.h"
#include "store/tables/logs.h"

struct logs;

struct logs_options {
    struct event_base *loop;
    struct store *store;
    struct blobs *blobs;
    struct pods *pods;
    int64_t keep; /* Logs are kept this long after a job or an attempt has ended. */
    /* These are in bytes, the first before compression and the second after. */
    int64_t pod_limit, total_limit;
};

struct logs *logs_create(const struct logs_options *options);
/* Has what is in memory written. The blobs and the store must then be drained. */
void logs_stop(struct logs *logs);

struct logs_standing {
    int64_t bytes;
    int followed;
    const char *failure; /* This is the blob store's failure, or NULL. */
};

struct logs_standing logs_standing(const struct logs *logs);

/* collection.c: takes in what has been seen in a member. With no `seen`, the remote job has gone. */
void logs_notice_job(struct logs *logs, const struct member *member, const struct remote_job *remote,
                     const struct seen_job *seen);
void logs_notice_tail(struct logs *logs, const struct member *member, const struct remote_tail *tail);

/* sync.c. Stores all that a remote job's pods had written when this was first called, and says how that
 * stands. The logs are at risk if that has taken too long, or if the blob store has refused some. */
enum log_safety logs_secure(struct logs *logs, const struct remote_job *remote);
/* Calls `done`, later, once all that a job's attempts up to this one have written can be read. */
struct log_sync *logs_sync(struct logs *logs, const char *job_id, int attempt, void (*done)(void *context),
                           void *context);
void log_sync_cancel(struct log_sync *sync);

/* reader.c */
struct log_request {
    struct log_filter filter;
    int latest_attempt;
    /* Every run in this attempt is read. With 0, only the last run is, or with `all` every run of the last
     * attempt, and of the indexes that finished in earlier ones. */
    int attempt;
    bool all;      /* Several pods and containers are read, so each line has a prefix. */
    bool previous; /* The run before the last is read. */
    bool follow;   /* The reader goes on until the runs end. */
    bool across;   /* The reader goes on with later runs, until the job ends. */
    bool timestamps;
    bool only_whole; /* A log counts as absent if the blob store has refused part of it. */
    int64_t tail;    /* With -1, every line is read. */
    int64_t since;   /* If this is set, only lines after that nanosecond are read, of any run. */
};

struct log_handlers {
    void (*data)(void *context, const char *bytes, size_t length);
    void (*end)(void *context, const struct problem *problem);
    void (*absent)(void *context); /* This is called in place of the other two if there is no such log. */
};

/* The request must last. A reader ends itself after `end` or `absent`. */
struct log_reader *logs_read(struct logs *logs, const struct log_request *request,
                             const struct log_handlers *handlers, void *context);
void log_reader_pause(struct log_reader *reader, bool paused);
void log_reader_cancel(struct log_reader *reader);

/* Replaces the options of the same names. */
void logs_configure(struct logs *logs, int64_t keep, int64_t pod_limit, int64_t total_limit);
