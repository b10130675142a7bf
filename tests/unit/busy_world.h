/* A busy world has the troubles of a real cluster. Its kubelets write pods' statuses as real ones do, and the
 * operator's own code reads those. The job's programs are sound unless a test says otherwise, but fall over
 * when a peer is taken away, and a launcher fails until it can reach its workers. */
#pragma once

#include "tests/unit/world.h"

enum busy_trouble {
    /* These harm no pod. */
    BUSY_PROXY,
    BUSY_SIDECAR,
    BUSY_DEVICE_PLUGIN,
    BUSY_SLOW_PULL,
    BUSY_SILENT_SCHEDULER,
    BUSY_LATE_NAMES,
    /* These make a job wait. */
    BUSY_WEBHOOK_DOWN,
    BUSY_QUOTA_FULL,
    BUSY_NO_ROOM,
    /* These take pods away, or keep them. */
    BUSY_REJECTION,
    BUSY_DISK_PRESSURE,
    BUSY_PREEMPTION,
    BUSY_DRAIN,
    BUSY_VANISH,
    BUSY_TERMINATING,
    BUSY_TROUBLES
};

struct busy_world {
    struct world world;
    unsigned troubles; /* This has a bit for each that may happen. */
    bool peers_fall;
    int64_t until[BUSY_TROUBLES][WORLD_NODES]; /* One of the whole cluster's is under node 0. */
    int64_t ends_from;                         /* Programs that need their peers succeed only after this. */
    int64_t crashes_after; /* Unless this is 0, every program fails by itself this long after it starts. */
    int crash_code;
    int falls;
};

/* Begins one of the world's troubles at random. */
void busy_begin_trouble(struct busy_world *busy);
/* Lets the scheduler, the kubelets and the operator work for one second. */
void busy_tick(struct busy_world *busy);
/* Does what the API server would do of an action, for the world's `admits`. */
bool busy_admits(struct busy_world *busy, const struct child_action *action);
