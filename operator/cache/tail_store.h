/* The tails of logs that wait in the cluster for their gateways, within a bound on what they take of etcd. */
#pragma once

#include "clusters/kube/watch.h"

struct tail_store;

struct tail_store *tail_store_watch(struct kube *kube);
/* Creates the ConfigMap, and deletes others if there are too many. */
void tail_store_add(struct tail_store *store, const char *namespace, json_t *tail, kube_done *done,
                    void *context);
