/* This folder has the commands that read manifests, and check, render or send them.
 *
 * This sends manifests to the gateway, for `submit`, `run` and `rerun`. */
#pragma once

#include "cli/jobs/jobs.h"
#include "cli/submit/inputs.h"

#define QUEUE_FLAG                                                 \
    {                                                              \
        "queue", 0, "QUEUE", "in place of the queue that it names" \
    }
#define PRIORITY_FLAG                                              \
    {                                                              \
        "priority", 0, "N", "in place of the priority that it has" \
    }
#define WORKDIR_FLAG                                                       \
    {                                                                      \
        "workdir", 0, "DIR", "upload this folder, which the pods start in" \
    }
#define REPLACE_FLAG                                                          \
    {                                                                         \
        "replace", 0, NULL, "first cancel an unfinished job of the same name" \
    }

struct submission {
    const struct invocation *invocation;
    size_t most_at_once; /* No more of the present file's documents go in one request. */
    /* This is from file_parts_arrange, and is NULL unless the present file goes in parts. */
    json_t *positions;
    struct client client;
    struct code_archive *code; /* This is the folder that --workdir names. */
    json_t *jobs;              /* The gateway has taken these jobs. */
    bool has_jobs;             /* Some file of the command has a job, so its companions are no mere edits. */
    const char *rerun_of;      /* This is a job's id, and may be NULL. */
    json_t *belongings;        /* This is from belongings_index, and may be NULL. */
    FILE *report;              /* What the gateway has taken is printed here, unless this is NULL. */
};

#define submission_auto CLEANUP(submission_clear) struct submission

/* Checks the command's flags, and packs the code. Returns the exit status. */
int submission_begin(struct submission *submission, const struct invocation *invocation);
/* Writes what the flags say into a job's manifest. */
void submission_annotate(const struct submission *submission, json_t *manifest);
/* Sends the input's whole file, annotated and with its code. Returns whether it was taken. */
bool submission_send(const struct input *input, void *submission);
/* This is submission_send for documents that are in no file. */
bool submission_send_documents(struct submission *submission, json_t *documents);
/* Waits if --wait was given, and prints the jobs if JSON is wanted. Returns the exit status. */
int submission_end(struct submission *submission, bool all_taken);
void submission_clear(struct submission *submission);
