/* What each cause of trouble calls for. A kind adds to this through its job's rules, and has no code here.
 * docs/jobs.md shows this table to users. */
#include "operator/reconcile/incident.h"

#define AT_ONCE_THEN_WAIT .first_wait = SECOND, .longest_wait = MINUTE, .first_at_once = true
#define SHORT_WAIT .first_wait = SECOND, .longest_wait = 2 * MINUTE
#define LONG_WAIT .first_wait = 2 * SECOND, .longest_wait = 5 * MINUTE

const struct remedy remedies[TROUBLES] = {
    [TROUBLE_NODE_LOST] = {"NodeLost", CULPRIT_NODE, SPEND_RECOVERY, RESPOND_AS_LOSS, AT_ONCE_THEN_WAIT,
                           .under_policy = true},
    [TROUBLE_EVICTED] = {"Evicted", CULPRIT_CLUSTER, SPEND_RECOVERY, RESPOND_AS_LOSS, AT_ONCE_THEN_WAIT,
                         .under_policy = true},
    [TROUBLE_DELETED] = {"PodDeleted", CULPRIT_CLUSTER, SPEND_RECOVERY, RESPOND_AS_LOSS, AT_ONCE_THEN_WAIT,
                         .under_policy = true},
    [TROUBLE_FENCED] = {"LeaseExpired", CULPRIT_CLUSTER, SPEND_RECOVERY, RESPOND_AS_LOSS, AT_ONCE_THEN_WAIT},
    [TROUBLE_NODE_ENDING] = {"NodeEnding", CULPRIT_NODE, SPEND_RECOVERY, RESPOND_AS_LOSS, AT_ONCE_THEN_WAIT},
    [TROUBLE_NODE_FAULT] = {"NodeFault", CULPRIT_NODE, SPEND_RECOVERY, RESPOND_AS_LOSS, AT_ONCE_THEN_WAIT,
                            .avoids_node = true},
    [TROUBLE_CONTAINER_LOST] = {"ContainerLost", CULPRIT_NODE, SPEND_RECOVERY, RESPOND_AS_LOSS,
                                AT_ONCE_THEN_WAIT},
    [TROUBLE_NODE_NOT_READY] = {"NodeNotReady", CULPRIT_NODE, SPEND_RECOVERY, RESPOND_AS_LOSS,
                                AT_ONCE_THEN_WAIT},
    [TROUBLE_REJECTED] = {NODE_REJECTED, CULPRIT_NODE, SPEND_RECOVERY, RESPOND_AS_LOSS, SHORT_WAIT,
                          .avoids_node = true},
    /* A pod can bring about any other rejection, so only this one is held against the node. */
    [TROUBLE_REJECTED_UNEXPECTEDLY] = {NODE_REJECTED, CULPRIT_NODE, SPEND_RECOVERY, RESPOND_AS_LOSS,
                                       SHORT_WAIT, .avoids_node = true,
                                       .node_sign = "UnexpectedAdmissionError"},
    [TROUBLE_INJECTED_FAILED] = {"InjectedContainerFailed", CULPRIT_CLUSTER, SPEND_RECOVERY,
                                 RESPOND_RESTART_POD, SHORT_WAIT, .avoids_node = true,
                                 .advice = "The cluster added this container to the pod; tell its admin."},
    [TROUBLE_STUCK] = {CONDITION_POD_STUCK, CULPRIT_NODE, SPEND_NOTHING, RESPOND_FORCE_DELETE,
                       .avoids_node = true, .node_sign = CONDITION_POD_STUCK,
                       .advice = "Its containers may still run there; an admin should look at the node."},
    [TROUBLE_FINALIZER] = {CONDITION_POD_STUCK, CULPRIT_CLUSTER, SPEND_NOTHING, RESPOND_REQUEUE, LONG_WAIT,
                           .advice = "The job goes on once the finalizer's owner, or an admin, removes it."},
    [TROUBLE_SLOW_START] = {"StartTimeout", CULPRIT_NODE, SPEND_RECOVERY, RESPOND_REQUEUE, LONG_WAIT,
                            .avoids_node = true},
    [TROUBLE_CANNOT_START] = {"CannotStart", CULPRIT_JOB, SPEND_NOTHING, RESPOND_FAIL_JOB,
                              .advice =
                                  "Check the image's name, its pull secret, and what the pod refers to."},
    [TROUBLE_PEERS_STARTING] = {"PeersStarting", CULPRIT_NOBODY, SPEND_NOTHING, RESPOND_WAIT,
                                .first_wait = SECOND, .longest_wait = MINUTE},
    [TROUBLE_RESIZED] = {"PeerRemoved", CULPRIT_NOBODY, SPEND_NOTHING, RESPOND_AS_LOSS, AT_ONCE_THEN_WAIT},
    [TROUBLE_FAILED] = {"PodFailed", CULPRIT_JOB, SPEND_RETRY, RESPOND_AS_FAILURE, AT_ONCE_THEN_WAIT,
                        .under_policy = true},
    [TROUBLE_BY_RULE] = {"PodFailed", CULPRIT_JOB, SPEND_RETRY, RESPOND_FAIL_JOB, AT_ONCE_THEN_WAIT},
    [TROUBLE_STALLED] = {"Stalled", CULPRIT_NOBODY, SPEND_RECOVERY, RESPOND_RESTART_JOB, AT_ONCE_THEN_WAIT,
                         .keeps_progress = true,
                         .advice = "`muster logs --previous` has the run that fell silent."},
    [TROUBLE_DEADLINE] = {"DeadlineExceeded", CULPRIT_JOB, SPEND_NOTHING, RESPOND_FAIL_JOB},
    [TROUBLE_UNBOUND] = {"GangTimeout", CULPRIT_CLUSTER, SPEND_NOTHING, RESPOND_REQUEUE, LONG_WAIT},
    [TROUBLE_NO_SCHEDULER] = {"GangTimeout", CULPRIT_CLUSTER, SPEND_RECOVERY, RESPOND_REQUEUE, LONG_WAIT,
                              .advice = "No scheduler has tried a pod of it; check the pod's schedulerName."},
    [TROUBLE_TRIAL] = {"TrialFailed", CULPRIT_NOBODY, SPEND_NOTHING, RESPOND_REQUEUE, LONG_WAIT},
    [TROUBLE_OVER_QUOTA] = {"AdmissionRefused", CULPRIT_NOBODY, SPEND_NOTHING, RESPOND_REQUEUE, LONG_WAIT},
    [TROUBLE_REFUSED] = {"AdmissionRefused", CULPRIT_CLUSTER, SPEND_RECOVERY, RESPOND_REQUEUE, LONG_WAIT},
    [TROUBLE_INVALID] = {"Invalid", CULPRIT_JOB, SPEND_NOTHING, RESPOND_FAIL_JOB},
    /* The pools are rested between this pass and the next, which may then ask others. */
    [TROUBLE_STOCK_OUT] = {"StockOut", CULPRIT_CLUSTER, SPEND_NOTHING, RESPOND_RESTART_JOB, .first_wait = 1,
                           .longest_wait = 1, .keeps_progress = true},
    [TROUBLE_LEASE_EXPIRED] = {"LeaseExpired", CULPRIT_CLUSTER, SPEND_NOTHING, RESPOND_REQUEUE},
};
