/* The runs of a pod's containers whose logs its kubelet can still give. */
#pragma once

#include "base/json/tree.h"

/* The strings point into the pod. */
struct container_run {
    const char *container;
    int restart;
    bool previous;    /* The run's log is to be asked for as the previous one. */
    int64_t ended_at; /* This is 0 while the container runs. */
    int exit_code;
    const char *reason;
    const json_t *message;
};

struct container_runs {
    struct container_run *items;
    size_t count;
    bool more_to_come; /* A container has yet to start, or to start again. */
};

#define container_runs_auto CLEANUP(container_runs_clear) struct container_runs

/* Init containers come first. */
struct container_runs container_runs_of(const json_t *pod);
void container_runs_clear(struct container_runs *runs);
/* Adds to a pod's path that of the run's log, with times. */
void container_run_add_path(const struct container_run *run, struct text *path);
/* Returns what the run's log is called in a tail, which is a ConfigMap. */
char *container_run_key(const struct container_run *run);
/* All of a pod that these, and the index of logs, read. */
json_t *container_runs_trim_pod(const json_t *pod);
