/* A candidate is a cluster as the scheduler sees it. */
#pragma once

#include "clusters/capacity/report/report.h"

struct scheduler;
struct candidate;

/* The gateway knows these things of a cluster without its reports. */
struct candidate_facts {
    const char *name;
    const char *identity; /* NULL means that it is not known. */
    const char *trouble;  /* A cluster that is not ready says why here. */
    struct labels labels;
    int preference;
    bool draining;
    bool leaving; /* The cluster's removal is being written. */
};

struct candidate *scheduler_add_cluster(struct scheduler *scheduler, const char *name);
/* Clusters are in the order of their names. Returns NULL past the last. */
struct candidate *scheduler_cluster_at(const struct scheduler *scheduler, size_t index);
/* The catalog is as struct snapshot has it, and is borrowed. Call this again whenever it has changed. */
void scheduler_set_companions(struct scheduler *scheduler, const json_t *catalog);

/* Every allocation there must have ended. */
void candidate_remove(struct candidate *candidate);
const struct candidate_facts *candidate_facts(const struct candidate *candidate);
/* Copies all but the name, and asks for a pass. The new facts may point into the old. */
void candidate_set_facts(struct candidate *candidate, const struct candidate_facts *facts);
/* Takes either of a cluster's reports: the whole one, or its changes. */
void candidate_set_report(struct candidate *candidate, const json_t *status);
const struct cluster_report *candidate_report(const struct candidate *candidate);
/* Returns the reported room, less what has been placed, granted and reserved since. */
const struct snapshot *candidate_snapshot(struct candidate *candidate);
/* Returns a digest of the cluster's nodes, volumes and devices, which lasts until the next report. */
const char *candidate_digest(struct candidate *candidate);
