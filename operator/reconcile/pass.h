/* One pass over one job, shared by the files that each hold one policy. */
#pragma once

#include "base/clock.h"
#include "operator/reconcile/reconcile.h"

/* The causes of trouble, each of which has a row in causes.c. Those before TROUBLE_NODE_NOT_READY take a pod
 * from its peers. */
enum trouble {
    TROUBLE_NODE_LOST,
    TROUBLE_EVICTED,
    TROUBLE_DELETED,
    TROUBLE_FENCED,
    TROUBLE_NODE_ENDING,
    TROUBLE_NODE_FAULT,
    TROUBLE_CONTAINER_LOST,
    TROUBLE_REJECTED,
    TROUBLE_REJECTED_UNEXPECTEDLY,
    TROUBLE_NODE_NOT_READY,
    TROUBLE_INJECTED_FAILED,
    TROUBLE_STUCK,
    TROUBLE_FINALIZER,
    TROUBLE_SLOW_START,
    TROUBLE_CANNOT_START,
    TROUBLE_PEERS_STARTING,
    TROUBLE_RESIZED,
    TROUBLE_FAILED,
    TROUBLE_BY_RULE,
    TROUBLE_STALLED,
    TROUBLE_DEADLINE,
    TROUBLE_UNBOUND,
    TROUBLE_NO_SCHEDULER,
    TROUBLE_TRIAL,
    TROUBLE_OVER_QUOTA,
    TROUBLE_REFUSED,
    TROUBLE_INVALID,
    TROUBLE_STOCK_OUT,
    TROUBLE_LEASE_EXPIRED,
    TROUBLES
};

struct slot {
    const struct observed_pod *pod; /* This is the current pod, or NULL. */
    bool taken;                     /* Some pod of the job has the slot's name. */
};

/* A role's current pods. `live` ones have not ended, and the others count among those. */
struct tally {
    int crashing; /* These are in the phase Running, with a container that does not run. */
    int live, bound, running, ready, succeeded, failed, leaving;
    int starting; /* These are pending, and no container of the job's own has failed in them. */
    int resting;  /* These have failed, and are yet to be judged or wait for their retry. */
    bool closed;  /* See batch_is_closed. */
    bool complete;
};

struct pass {
    const struct reconcile_input *input;
    const struct job *job;
    struct status *status;
    struct plan *plan;
    int64_t now;
    struct slot **slots; /* These are by role, then by index. */
    struct tally *tallies;
    int *sizes;
    int leaving; /* This many discarded pods, and pods of earlier rounds, still hold room. */
    int placeholders;
    const char *claim_suffix;
    json_t *wanted; /* Provisioning needs these children, beside the job's own. */
};

/* pass.c */
void pass_wake_at(struct pass *pass, int64_t moment);
/* Returns whether the moment has come, and if not asks to be woken then. */
bool pass_is_due(struct pass *pass, int64_t moment);
/* Sorts the pods into slots again, after the status has changed. */
void pass_survey(struct pass *pass);
/* Returns whether the job, at its present sizes, has this role and index. `role` is from job_role. */
bool pass_has_slot(const struct pass *pass, int role, int index);
bool pass_is_current(const struct pass *pass, const struct observed_pod *pod);
bool pod_has_ended(const struct observed_pod *pod);
/* Returns whether the kubelet would have restarted the failed pod's container, had the pod no fence. */
bool pod_is_for_kubelet(const struct role *role, const struct observed_pod *pod);
/* Returns whether the job's pods work together, so that one may fail for another's sake. */
bool pass_has_peers(const struct pass *pass);
/* Returns how many of a role's pods the gang still needs to run. */
int pass_count_needed(const struct pass *pass, int role);
/* Returns whether pods that the gang needs exist and have yet to start. */
bool pass_has_starting_pods(const struct pass *pass);
struct render pass_render(const struct pass *pass);
/* Writes on a pod or a placeholder what its device claims come to. */
void pass_note_devices(const struct pass *pass, int role, json_t *pod);
/* Holds the pod to the node by its host name too, if admission would not leave its affinity alone. */
void pass_secure_pin(const struct pass *pass, int role, const char *node, json_t *pod);
/* Takes the reference to `object`. */
void pass_create(struct pass *pass, json_t *object);
/* With `as_seen`, only if nothing has happened to it since. */
void pass_delete_pod(struct pass *pass, const struct observed_pod *pod, bool as_seen);
/* The pod's name is free at once, whatever its containers do. */
void pass_force_delete(struct pass *pass, const struct observed_pod *pod);
/* From now on the pod is only to be deleted: how it ends no longer matters. */
void pass_discard(struct pass *pass, const struct observed_pod *pod);
/* Begins a new round, so that every pod goes. Finished indexes stay finished unless `afresh`. */
void pass_release_gang(struct pass *pass, bool afresh);
void pass_set_cause(struct pass *pass, const char *reason, const char *message);
void pass_finish(struct pass *pass, enum phase phase, const char *reason, const char *message);

/* sizes.c: takes or refuses the sizes that the spec asks for. */
void sizes_settle(struct pass *pass);
/* success.c: records the pods that have succeeded, and ends the job if its rule is met. */
void success_judge(struct pass *pass);
void success_judge_last_round(struct pass *pass);
/* Goes on counting how the pods end once the job has succeeded, and says so if any did not finish. */
void success_follow_peers(struct pass *pass);

/* trouble.c: has the job's pods judged, and meets what is found. See incident.h. */
void trouble_meet(struct pass *pass);
/* The job's pods may fall over, since this node is not ready, or with NULL since Muster has removed one of
 * them. */
void trouble_expect(struct pass *pass, const char *node);
/* Ends each pass, and forgets what no longer holds. */
void trouble_settle(struct pass *pass);
/* respond.c: meets trouble of the whole gang's, which only a fit or a request shows. With no `reason`, it is
 * the cause's own. */
void respond_to(struct pass *pass, enum trouble cause, const char *reason, const char *message);

/* avoid.c. A node that is avoided is used only if no other will do. */
void avoid_node(struct pass *pass, const struct observed_pod *pod);
/* Has a fault entered in the node's record. */
void avoid_tell(struct pass *pass, const char *node, const char *reason, const char *message);
/* Notes a retry that the job is charged for. `pod` failed first, and may be NULL. */
void avoid_note_retry(struct pass *pass, const struct observed_pod *pod);
/* Blames the node of that failure, once the job has done well without it. */
void avoid_conclude(struct pass *pass);

/* lease.c: stops a gang whose lease has ended, and passes a renewal on to its pods. */
void lease_check(struct pass *pass);
void lease_extend(struct pass *pass);

/* gang.c: starts the gang whole or not at all, and keeps it so. */
void gang_advance(struct pass *pass);

/* yield.c */
int64_t gang_bind_timeout(const struct pass *pass);
/* Returns whether kube-scheduler has yet to say anything of the pod, and is still waited for. */
bool gang_awaits_verdict(const struct pass *pass, const struct observed_pod *pod);
/* Acts on a refusal by the API server. Returns whether there was one. */
bool gang_meet_refusal(struct pass *pass);

/* room.c: fits the pods that are missing, and turns the result into holds and pods. */
/* Sets the gang's counts to the missing pods of its minimum, and returns their number. */
int room_want(struct pass *pass, bool with_extras);
bool room_fit(struct pass *pass, struct fit_options options);
void room_hold(struct pass *pass);
/* For fit_options, whose context room_fit sets. */
bool room_is_not_avoided(const void *pass, int role, const struct node_class *class);
/* Before a restart, so that each pod gets its node again. */
void room_remember_nodes(struct pass *pass);
/* Keeps a pod to the GPU model and the required domains of this node. */
void room_confine(const struct pass *pass, int role, const struct node_class *class, json_t *selector);
/* Returns false if some are left for the next pass, with their room held. */
bool room_create_pods(struct pass *pass);
/* Returns whether the roles that this one depends on are ready. */
bool room_role_may_start(const struct pass *pass, int role);
/* Returns whether the role waits for another to finish, so that the job is running without it. */
bool room_role_is_later_step(const struct pass *pass, int role);

/* provision.c: gets a gang's room before its pods are made, where pools must grow or the fit is unproven. */
/* The request goes by the plan's fit. */
void provision_begin(struct pass *pass);
/* Returns true once the gang has its nodes. */
bool provision_advance(struct pass *pass);

/* This says how far provisioning has come. */
struct provisioning_progress {
    bool complete;
    const char *failure;                /* A pool has failed for certain. */
    const char *stall;                  /* A pool has stalled, which is a failure if it lasts. */
    const struct observed_pod *refused; /* kube-scheduler has no node for this placeholder. */
    int *unbound; /* For each role, this counts the pods whose room no placeholder holds. */
};

/* placeholders.c: asks by pods that stand in for the real ones. */
json_t *placeholders_render(const struct pass *pass, const json_t *part, const char *name);
/* Returns {name, part} for those that are still to be made. */
json_t *placeholders_follow(struct pass *pass, struct provisioning_progress *progress);
/* Counts their room as free, and with -1 no longer. */
void placeholders_lend_room(const struct pass *pass, int sign);
/* Where they are, in the form of an assignment. */
char *placeholders_describe_nodes(const struct pass *pass);

/* booking.c: asks by a ProvisioningRequest. */
void booking_begin(struct pass *pass);
void booking_follow(struct pass *pass, struct provisioning_progress *progress);
/* Keeps the request until its pods are bound. */
void booking_keep(struct pass *pass);
/* Ties a pod to the request, and returns whether there is one for it. */
bool booking_consume(const struct pass *pass, int role, json_t *pod);
/* Lets the gang use the nodes that a queued request has ever brought it. */
void booking_recall(struct pass *pass);

/* children.c: makes the objects besides pods match what the job needs now. */
void children_sync(struct pass *pass);
/* claims.c: a gateway's job has one MusterJob for each attempt, so its claims belong to none of them. */
const char *claims_choose_suffix(const struct pass *pass);
/* Makes a claim that is about to be created the job's, and not the attempt's. */
void claims_mark(const struct pass *pass, json_t *claim);
/* Returns a merge patch that does the same for a claim that exists, or NULL if it needs none. */
json_t *claims_detach(const struct pass *pass, const struct observed_child *child);
/* cleanup.c: deletes the pods that are no longer wanted, and a job whose TTL has ended. */
void cleanup(struct pass *pass);
/* usage.c: writes what the pods hold, for a gateway's accounts. */
void usage_write(struct pass *pass);
