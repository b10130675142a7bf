/* What failure.c and batch.c share. Most of it is in incident.c. */
#pragma once

#include "operator/reconcile/pass.h"

#define NODE_ENDING "NodeEnding"
#define NODE_FAULT "NodeFault"

/* Something that has gone wrong in one slot. */
struct incident {
    int role, index;
    const struct observed_pod *pod; /* This may be NULL. */
    const char *reason, *message;
    bool users_fault;
    bool for_kubelet; /* The kubelet would have restarted the container, had the pod no fence. */
    bool uncounted;   /* A rule keeps the restart from counting, though it is the user's fault. */
};

/* If the cluster has taken the slot's pod away, says how in a new string, and gives the reason. Else NULL. */
char *failure_find_loss(struct pass *pass, int role, int index, const char **reason);
/* Counts a restart, and carries the action out unless that was one too many. */
void failure_act(struct pass *pass, enum rule_action action, const struct incident *incident);
/* Fails the job, which has used up `limit` retries. */
void failure_exhaust(struct pass *pass, int limit, const char *message);
/* Lets the slot have a new pod, once its present one has gone. */
void failure_renew_slot(struct pass *pass, int role, int index);

/* batch.c: judges the roles that have a batch policy. */
void batch_judge(struct pass *pass);
