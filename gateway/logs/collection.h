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

/* What is being asked of one cluster. Each of its shares, and of those below, is charged to a namespace. */
struct cluster_load {
    char *name;
    struct shares *requests; /* These will end soon. */
    struct shares *streams;
    struct shares *turns; /* See pace.c. */
    struct namespace_rest *rests;
    int burst;           /* jobs that have begun to run, each soon after the last */
    int64_t burst_until; /* unless another does */
    UT_hash_handle hh;
};

struct logs {
    struct logs_options uses;
    struct collection *collections; /* by ID.ATTEMPT */
    struct log *open;               /* by key */
    struct cluster_load *loads;
    struct shares *buffers, *writers;
    struct shares *slices; /* These are what paused readers hold. */
    uint64_t turn;         /* orders what is asked for and the listings that answer it */
    struct timer *retention;
    int64_t bytes;
    bool stopping;
};

/* The logs of one attempt, for as long as more of them may come. */
struct collection {
    struct logs *logs;
    struct cluster_load *load;
    char *key;
    char job_id[JOB_ID_LENGTH + 1];
    int attempt;
    char *namespace, *uid; /* The UID is its remote job's, and NULL if only tails have been seen. */
    enum { UNREAD, READING, OPEN, CLOSED /* its job is gone, or all was collected before */ } state;
    bool finished, gone;
    int64_t active; /* its pods, as its status has them */
    struct log *first;
    struct timer *timer;

    /* Listing its pods. */
    int64_t list_at;          /* 0 if there is no need to */
    int64_t poll_at;          /* the same, for logs that are not followed */
    int64_t patient_until;    /* its first listing may wait for a burst to end; 0 if it may not */
    uint64_t listing, listed; /* the turns at which the present one, and the last whole one, began */
    struct kube_call *call;
    char *page;
    int pods, idle_listings, failures;
    int64_t pod_bytes;
    bool more_to_come, refused;
    bool met_burst; /* which matters until its first listing */
    bool is_paced;  /* its last listing had a turn */
    struct charge turn, request;

    bool asks_for_tails; /* its remote job does */
    json_t *tails;       /* that are left to take, by UID */
    char *tail;          /* the UID of the one that is being taken */
    struct kube_call *tail_call;
    struct charge tail_request;
    bool has_given_up; /* The blob store has refused lines since that tail was asked for. */
    int64_t tails_at;  /* after a failure */

    uint64_t safe_from; /* see logs_secure */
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
    uint64_t listed;    /* the turn of the last listing that had it */

    struct kube_call *call;
    struct charge slot; /* It is one of its cluster's streams or requests. */
    bool following, is_last_request, overfull;
    bool caught_up;
    int failures;

    bool changed; /* its row has */
    bool urgent;  /* all of the buffer is to be written */
    struct charge writer;
    struct writing *writing;
    struct timer *timer;
    struct log *next;
    UT_hash_handle hh;
};

/* collection.c */
struct collection *collection_find(const struct logs *logs, const char *job_id, int attempt);
/* NULL unless it can be asked. */
struct kube *collection_kube(const struct collection *collection);
struct share_holder collection_holder(const struct collection *collection);
/* Returns whether the charge is held. If it is not, it waits, and the collection is touched once it is. */
bool collection_holds(struct collection *collection, struct shares *shares, struct charge *charge);
void collection_touch(struct collection *collection);
/* Someone needs its logs, so it waits for no burst. It may be NULL. */
void collection_want(struct collection *collection);
void collection_list_within(struct collection *collection, int64_t delay);
/* The same, but later and later while listings bring nothing new. */
void collection_list_again(struct collection *collection);
/* It has a log that is not followed, and is to be read again in its turn: at once if its stream has just
 * ended. */
void collection_poll(struct collection *collection, bool was_followed);
/* Someone waits for new lines of such a log. */
void collection_poll_soon(struct collection *collection);

/* pace.c */
bool pace_is_in_burst(const struct cluster_load *load);
void pace_note_start(struct cluster_load *load);
void pace_note_request(const struct collection *collection);

/* sync.c. Its pods can go at any time with no tail saved, so what is read of them is stored at once. */
bool collection_is_ending(const struct collection *collection);

/* tails.c. These return whether there is nothing to do for now. */
bool tails_advance(struct collection *collection);
bool tails_are_taken(const struct collection *collection);
/* Tells the operator that all is kept. If that fails, it merely saves tails that nobody needs. */
void tails_call_off(const struct collection *collection);

/* log.c */
struct log *log_find(const struct logs *logs, const char *key);
struct log *log_restore(struct collection *collection, const struct log_row *row);
/* Makes it if it is new, and notes how it has ended. */
struct log *log_of_run(struct collection *collection, const json_t *pod, const struct container_run *run);
/* Its pod was in the last listing. */
bool log_is_present(const struct log *log);
/* Its kubelet may have more of it. */
bool log_is_live(const struct log *log);
/* Nothing is left that is to be written now. */
bool log_is_written(const struct log *log);
void log_take(struct log *log, const char *bytes, size_t length);
void log_end_reply(struct log *log, bool for_good);
void log_set_open_ended(struct log *log, bool open_ended);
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
void fetch_cancel(struct log *log);

/* retention.c */
void retention_begin(struct logs *logs);
