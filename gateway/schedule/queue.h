/* Queues are a tree of quotas over the whole fleet. Jobs are only in its leaves. Other folders get a queue
 * only to read it. */
#pragma once

#include "api/kube/demand.h"
#include "base/json/string_list.h"

/* In amounts, the accelerators of one model go under this prefix and the model's name. */
#define MODEL_PREFIX "@"

struct scheduler;

struct queue {
    char *name;
    /* The settings are as queue_read gives them. A deleted queue has none, and stays for its jobs' sake. */
    json_t *settings;
    char *parent_name;
    struct queue *parent, *children, *sibling;
    struct resources cap, guarantee;
    int weight;
    bool reclaimable, closed, has_model_caps, is_team, by_submitter;
    int64_t max_priority;
    int64_t max_run_time;          /* 0 means no limit. */
    int64_t half_life;             /* 0 means that past use is not remembered. */
    struct string_list namespaces; /* An empty list takes every namespace. */

    /* The amounts include the queues below, and the counts do not. */
    struct resources used, reserved;
    int jobs, waiting, running;

    struct queue_books *books;
};

/* A queue with this half-life remembers what was used before the gateway's start. */
struct past_use {
    const char *queue, *submitter;
    double gpu_hours;
    int64_t age, half_life;
};

/* NULL `settings` delete the queue. */
void scheduler_set_queue(struct scheduler *scheduler, const char *name, json_t *settings);
void scheduler_recall(struct scheduler *scheduler, const struct past_use *use);

/* Returns NULL if there is no such queue, or it has been deleted. */
const struct queue *queue_find(const struct scheduler *scheduler, const char *name);
/* Walks all the queues, deleted ones too. NULL begins and ends the walk. */
const struct queue *queues_next(const struct scheduler *scheduler, const struct queue *after);
/* Returns the first of the queues that have no parent. */
const struct queue *queues_top(const struct scheduler *scheduler);
size_t queues_count(const struct scheduler *scheduler);

bool queue_is_within(const struct queue *queue, const struct queue *ancestor);
/* Returns the least limit from this queue up, or 0 if there is none. */
int64_t queue_max_run_time(const struct queue *queue);
bool queue_takes_namespace(const struct queue *queue, const char *namespace);
