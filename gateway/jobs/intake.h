/* Reads submitted manifests on threads of their own, since that is most of what a submission costs, and a
 * large one would hold up the loop. What needs the gateway's state is left to the loop. */
#pragma once

#include "api/manifest.h"
#include "api/problem.h"
#include "base/thread_pool.h"
#include "store/rows.h"

struct intake {
    struct task task;
    /* These must stay as they are until `done` is called. */
    const char *text;
    size_t length;
    const char *asked, *home; /* namespaces: the request's, which may be NULL, and the caller's */
    const json_t *priority_classes;
    const char *submitter;
    const json_t *brought; /* This has the facts of its file's companions by namespace and KIND/NAME, and may
                              be NULL. */
    char *original;        /* For a rerun, it owns the earlier job's normal form. */
    json_t *definitions, *teams; /* references of its own */
    void (*done)(struct intake *intake);

    /* It has a kind only if the text is unreadable. Else its findings are the manifest's. */
    struct problem problem;
    struct manifest_list list;
    bool is_file; /* of several documents, or of a companion; nothing more is then read */
    const char *namespace;
    json_t *aliases; /* for more findings */
    struct job *job; /* NULL if those have errors; else the rest is set */
    char *normal, *shape, *resource;
    struct role_sizes sizes;
    json_t *warnings, *holds;
    json_t *after;   /* from after_parse */
    json_t *endings; /* In a dry run, this has how each of those jobs ended, if it has. */
    int priority;
};

struct jobs;
struct thread_pool *intake_start(struct event_base *loop);
void intake_submit(struct jobs *jobs, struct intake *intake);
/* jansson reads a count of references without a lock, so those that the loop shares are dropped on the loop.
 * The rest can then be cleared on any thread. */
void intake_release_shared(struct intake *intake);
void intake_clear(struct intake *intake);
