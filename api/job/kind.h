/* What the job model knows of a kind. Each kind fills these in, under api/kinds/. */
#pragma once

#include "api/job/job.h"

struct reader;
struct render;
struct status;
struct wiring;

/* A framework gives a job's pods what they need in order to find each other. Any function may be NULL. */
struct framework {
    const char *name, *options_type;
    int port;
    const char *why_fixed; /* This completes "<role> cannot be resized: ". */
    bool is_one_batch;     /* The job as a whole is a batch/v1 Job. */
    bool is_one_pod;       /* The job is one pod, which has the job's own name. */
    /* The labels that it gives a pod may have values that are made from the job's name. */
    bool labels_tell_name;
    bool counts_whole_restarts;
    bool adds_volumes; /* The framework adds volumes, which the user's containers may mount. */
    void (*check)(const struct job *job, struct findings *findings);
    /* Returns whether the role's pods only serve the others, and so are meant to be stopped at the end. */
    bool (*serves)(const struct job *job, int role);
    char *(*hostname)(const struct job *job, int role, int index); /* This may return NULL. */
    void (*wire)(const struct wiring *wiring);
    void (*add_children)(const struct render *render, json_t *children);
};

/* A family has what the kinds of one upstream project share. */
struct family {
    void (*label)(const struct wiring *wiring);
    /* The status in the kind's own shape. `job` is NULL if the manifest was refused. */
    json_t *(*write_status)(const struct status *status, const struct job *job, const char *uid);
    /* Returns whether an object that has no state of Muster's is for `--serve` to take. */
    bool (*is_ours)(const json_t *object);
    bool labels_tasks; /* The family's pods say which task they are of, for Volcano's scheduler. */
};

struct kind {
    const char *api_version, *name, *plural, *spec_type;
    const char *roles_field; /* Kinds that are shaped like Kubeflow's have their roles here. */
    const struct family *family;
    const struct framework *framework;
    void (*read)(struct reader *reader);
    /* Optional: the object within the manifest's spec that has a role's size, or NULL if none has. */
    json_t *(*find_size)(json_t *spec, const struct job *job, int role);
    const char *size_field; /* This is the key of the size in that object, or NULL for "replicas". */
    bool is_normal_form;
};
