/* Reads submitted manifests on threads of their own, since that is most of what a submission costs, and a
 * large one would hold up the loop. What needs the gateway's state is left to the loop. */
#pragma once

#include "api/manifest/manifest.h"
#include "api/schema/problem.h"
#include "base/loop/shares.h"
#include "base/loop/thread_pool.h"
#include "store/store.h"

/* This is what one request may take, which all its documents share. */
struct intake_account {
    struct charge turn; /* See jobs_ask_turn. */
    int64_t allowance;
};

struct intake {
    struct task task;
    struct jobs *jobs;
    struct intake_account *account;
    /* These must stay as they are until `done` is called. */
    const char *text;
    size_t length;
    /* The request names the first namespace, which may be NULL. The second is the caller's own. */
    const char *asked, *home;
    const json_t *priority_classes;
    const char *submitter;
    /* This has the facts of the file's companions by namespace and KIND/NAME, and may be NULL. */
    const json_t *brought;
    char *original;              /* A rerun's intake owns this copy of the earlier job's normal form. */
    json_t *definitions, *teams; /* The intake has its own references to these. */
    void (*done)(struct intake *intake);

    struct allowance allowance;
    bool is_heavy;
    /* The problem has a kind only if the text is unreadable or expands too far. Else its findings are the
     * manifest's. */
    struct problem problem;
    struct manifest_list list;
    bool is_file; /* The text has several documents, or a companion, so nothing more is read. */
    const char *namespace;
    json_t *aliases; /* Later findings need these. */
    struct job *job; /* The job is NULL if the findings have errors. Else the rest is set. */
    struct new_job facts;
    json_t *endings; /* In a dry run, this has how each job that is waited for ended, if it has. */
};

struct thread_pool *intake_start(struct event_base *loop);
/* A manifest is first read with a small allowance. One that needs more is read again at its tenant's turn,
 * which the account then holds. */
void intake_submit(struct intake *intake);
struct intake_account *intake_account_open(void);
/* The account may be NULL. */
void intake_account_close(struct intake_account *account);
/* jansson reads a count of references without a lock, so those that the loop shares are dropped on the loop.
 * The rest can then be cleared on any thread. */
void intake_release_shared(struct intake *intake);
void intake_clear(struct intake *intake);
