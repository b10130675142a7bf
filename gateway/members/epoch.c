/* A leader writes its epoch into each member before it takes anything there for absent. From then on, that
 * cluster's operator starts no job that an earlier leader sends. */
#include "api/kube/names.h"
#include "gateway/members/member.h"

#define ASK_AGAIN SECOND

void members_set_lead(struct members *members, int64_t epoch, int64_t until)
{
    members->epoch = epoch;
    members->leads_until = until;
    for (struct member *member = members->all; member; member = member->hh.next)
        if (member->kube)
            kube_fence(member->kube, until);
}

int64_t members_epoch(const struct members *members)
{
    return members->epoch;
}

static void on_written(void *context, const struct kube_reply *reply)
{
    struct member *member = context;
    bool is_absent = reply->status == 404 && !member->epoch.creates;

    member->epoch.call = NULL;
    member->epoch.written = reply->ok;
    if (!reply->ok && !is_absent)
        error_set(&member->epoch.failure,
                  "the gateway cannot write its epoch to a ConfigMap in " MUSTER_NAMESPACE
                  "; let it, as `muster manifests gateway` does, and exempt it from quotas and policies: %s",
                  reply->message);
    member->epoch.creates = is_absent;
    member->epoch.retry_at = is_absent ? 0 : clock_steady() + ASK_AGAIN;
    timer_set(member->review, 0);
}

void epoch_review(struct member *member)
{
    const struct members *members = member->members;

    if (epoch_is_written(member) || !member->identification.done || member->epoch.call ||
        clock_steady() < member->epoch.retry_at || clock_steady() >= members->leads_until)
        return;
    const char *name = FORMAT("muster-epoch-%s", members->gateway_id);
    autofree char *path =
        kube_path("v1", "configmaps", MUSTER_NAMESPACE, member->epoch.creates ? NULL : name);
    json_auto_t *record =
        json_pack("{s:{s:s,s:{s:s}},s:{s:o}}", "metadata", "name", name, "labels", LABEL_EPOCH_OF,
                  members->gateway_id, "data", "epoch", tree_format("%lld", (long long)members->epoch));
    member->epoch.call =
        kube_start(member->kube, &(struct kube_request){.method = member->epoch.creates ? "POST" : "PUT",
                                                        .path = path,
                                                        .body = record,
                                                        .urgent = true,
                                                        .on_done = on_written,
                                                        .context = member});
}

void epoch_forget(struct member *member)
{
    if (member->epoch.call)
        kube_cancel(member->epoch.call);
    memset(&member->epoch, 0, sizeof member->epoch);
}
