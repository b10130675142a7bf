/* The operator: runs the jobs of one cluster, and reports the room that it has. */
#pragma once

#include "clusters/kube/client.h"
#include "operator/config/config.h"

struct kind;
struct cluster;

/* `served` lists the kinds to reconcile beside MusterJob. It runs until the process ends. */
struct cluster *operator_start(struct kube *kube, const struct operator_config *config,
                               const struct kind *const *served, size_t served_count, struct error *error);
/* Returns whether the operator has a current view of its cluster. If not, `error` says why. */
bool operator_is_ready(const struct cluster *cluster, struct error *error);
/* Hands the lead on. The process must then end. */
void operator_stop(struct cluster *cluster);
char *operator_metrics(const struct cluster *cluster);
