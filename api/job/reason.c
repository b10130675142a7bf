#include "api/job/reason.h"

static const struct {
    const char *name, *word;
} causes[CAUSE_COUNT] = {
    [CAUSE_SUBMITTED] = {"submitted", "Submitted"},
    [CAUSE_SUBMITTED_SUSPENDED] = {"submittedSuspended", "Suspended"},
    [CAUSE_PLACED] = {"placed", "Placed"},
    [CAUSE_RESIZED] = {"resized", "Resized"},
    [CAUSE_MOVED] = {"moved", "Moved"},
    [CAUSE_RESUMED] = {"resumed", "Resumed"},
    [CAUSE_RESUMING] = {"resuming", "Resumed"},
    [CAUSE_SUSPENDING] = {"suspending", "Suspending"},
    [CAUSE_SUSPENDED] = {"suspended", "Suspended"},
    [CAUSE_CANCELLING] = {"cancelling", "Cancelling"},
    [CAUSE_CANCELLED] = {"cancelled", "Cancelled"},
    [CAUSE_DELETING] = {"deleting", "Deleting"},
    [CAUSE_DELETED] = {"deleted", "Deleted"},
    [CAUSE_PREEMPTED] = {"preempted", "Preempted"},
    [CAUSE_SHRUNK] = {"shrunk", "Shrunk"},
    [CAUSE_OUTSTAYED] = {"outstayed", "Preempted"},
    [CAUSE_GAVE_WAY] = {"gaveWay", "GaveWay"},
    [CAUSE_EVACUATED] = {"evacuated", "Evacuated"},
    [CAUSE_DEPENDENCY_FAILED] = {"dependencyFailed", "DependencyFailed"},
    [CAUSE_ROOM_ELSEWHERE] = {"roomElsewhere", "RoomElsewhere"},
    [CAUSE_LEASE_EXPIRED] = {"leaseExpired", "FailedOver"},
    [CAUSE_FAILED_OVER] = {"failedOver", "FailedOver"},
    [CAUSE_CLUSTER_LOST] = {"clusterLost", "ClusterLost"},
    [CAUSE_CLUSTER_REPLACED] = {"clusterReplaced", "ClusterReplaced"},
    [CAUSE_OVER_CAP] = {"overCap", "OverCap"},
    [CAUSE_DELETED_IN_CLUSTER] = {"deletedInCluster", "DeletedInCluster"},
    [CAUSE_FOUND_UNKNOWN] = {"foundUnknown", "Recovering"},
    [CAUSE_FOUND_LATER_ATTEMPT] = {"foundLaterAttempt", "Recovering"},
    [CAUSE_RECOVERED] = {"recovered", "Recovered"},
    [CAUSE_ENDED_AFTER_BACKUP] = {"endedAfterBackup", "EndedAfterBackup"},
};

const char *reason_word(const struct reason *reason)
{
    return text_or(causes[reason->cause].word, text_or(reason->word, ""));
}

const char *cause_name(enum cause cause)
{
    return causes[cause].name;
}

enum cause cause_named(const char *name)
{
    for (enum cause cause = 0; name && cause < CAUSE_COUNT; cause++)
        if (text_equal(causes[cause].name, name))
            return cause;
    return CAUSE_REPORTED;
}

json_t *reason_write_facts(const struct reason *reason)
{
    json_auto_t *facts = json_pack(
        "{s:s*,s:s*,s:o*,s:o*,s:s*,s:s*,s:s*,s:s*}", "cluster", reason->cluster, "role", reason->role, "from",
        reason->from ? json_integer(reason->from) : NULL, "to", reason->to ? json_integer(reason->to) : NULL,
        "otherId", reason->other_id, "otherNamespace", reason->other_namespace, "otherName",
        reason->other_name, "otherQueue", reason->other_queue);

    return json_object_size(facts) ? json_incref(facts) : NULL;
}

void reason_read_facts(struct reason *reason, const json_t *facts)
{
    reason->cluster = tree_text(facts, "cluster");
    reason->role = tree_text(facts, "role");
    reason->from = (int)tree_int(facts, "from", 0);
    reason->to = (int)tree_int(facts, "to", 0);
    reason->other_id = tree_text(facts, "otherId");
    reason->other_namespace = tree_text(facts, "otherNamespace");
    reason->other_name = tree_text(facts, "otherName");
    reason->other_queue = tree_text(facts, "otherQueue");
}
