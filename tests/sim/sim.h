/* A fleet on a virtual clock around the production scheduler. Its operators place pods with the production
 * fit and write production reports, late if told to. It keeps its own books, and notes the first breach of
 * what must always hold. */
#pragma once

#include "gateway/schedule/search/search.h"

enum { SIM_MODELS = 2, SIM_NODE_GPUS = 8, SIM_RACK_NODES = 2, SIM_MOST_PODS = 20, SIM_UNCAPPED = -1 };

/* Amounts are GPUs. */
struct sim_queue {
    int parent; /* -1 for none; comes before its children */
    int cap, model_caps[SIM_MODELS], guarantee, weight;
    bool by_submitter;
    int half_life; /* The half-life is in minutes. */
    bool keeps;    /* The queue is not reclaimable. */
    int used, used_by_model[SIM_MODELS];
    double gpu_time;
};

struct sim_job {
    /* The workload comes first, so that a pointer to it is one to the job. */
    struct workload workload;
    int queue, priority, gpus, pods, most;
    int64_t arrival, work; /* `work` is the time that the job has yet to run. */
    int64_t run_time;      /* The job says that it runs this long, or with 0 says nothing. */
    int submitter;
    int64_t estimate; /* Whoever asks for an estimate of the job's start keeps it here. */
    bool in_one_rack;
    int indexes; /* A sweep has this many left to finish, each of which takes `work`. Other jobs have none. */

    enum { SIM_COMING, SIM_WAITING, SIM_SENT, SIM_RUNNING, SIM_STOPPING, SIM_DONE } state;
    struct allocation *allocation;
    int cluster, attempt, granted, live, nodes[SIM_MOST_PODS];
    char key[24];
    int64_t due, resize_due, placed_at, started_at, first_start, end;
    int64_t owed_by; /* Others were displaced for the job, so it must be placed by then. */
    int stops, shrinks;

    /* These are of a sweep. Its operator keeps `allowed` pods going, unless it has been told to pause. */
    int64_t pod_ends[SIM_MOST_PODS];
    int allowed, finished;
    int discarded; /* This many of its last pods are being stopped. */
    bool paused;
};

struct sim_cluster {
    struct candidate *candidate;
    struct snapshot snapshot;
    int64_t report_due, version;
    int gpus;
};

struct sim {
    struct scheduler *scheduler;
    int64_t now, wake_at;
    int64_t lag; /* Every message takes this long. */
    int64_t grace;
    bool has_racks; /* Set this before any cluster is added. */
    struct sim_cluster *clusters;
    size_t cluster_count;
    struct sim_queue *queues;
    size_t queue_count;
    struct sim_job **jobs;
    size_t job_count;
    int given_back, stops, shrinks, reservations, pauses, backfills;
    double cpu_seconds; /* The scheduler has taken this much. */
    char breach[TEXT_SHORT];
};

void sim_start(struct sim *sim);
void sim_clear(struct sim *sim);
void sim_add_cluster(struct sim *sim, const int nodes_by_model[SIM_MODELS]);
/* An open queue with no limit, for sim_add_queue. */
struct sim_queue sim_plain_queue(void);
int sim_add_queue(struct sim *sim, struct sim_queue queue);
/* The job's fields up to `work` must be set. `most` may be 0 for a fixed size. */
struct sim_job *sim_add_job(struct sim *sim, struct sim_job job);
/* Until then, until nothing is left to happen, or until a breach. */
void sim_run(struct sim *sim, int64_t until);

/* cluster.c, for sim.c */
void sim_report(struct sim *sim, struct sim_cluster *cluster);
/* Makes pods until the job has `pods`: its gang all or none, and the rest as room allows. */
void sim_add_pods(struct sim *sim, struct sim_job *job, int pods);
void sim_remove_pods(struct sim *sim, struct sim_job *job, int keep);
/* sweeps.c, for sim.c: ends the pods that are due, and starts the next. Returns when the next one ends, or 0.
 */
int64_t sim_turn_pods_over(struct sim *sim, struct sim_job *job);
#define sim_check(sim, holds, ...) \
    ((holds) || *(sim)->breach ? (void)0 : (void)text_format_into((sim)->breach, __VA_ARGS__))
