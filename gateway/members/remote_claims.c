/* The claims in a member that this gateway's jobs have made for themselves. */
#include "api/kube/names.h"
#include "base/url.h"
#include "gateway/members/member.h"

static void on_claim_deleted(void *member, void *value, json_t *last)
{
    autofree struct remote_claim *claim = value;

    free(claim->uid);
    free(claim->path);
}

static void *on_claim(void *member, void *value, json_t *object)
{
    struct remote_claim *claim = value;
    const char *job_id = tree_entry(object, "metadata.labels", LABEL_JOB_ID);

    if (!job_id || tree_get(object, "metadata.deletionTimestamp")) {
        if (claim)
            on_claim_deleted(member, claim, NULL);
        return NULL;
    }
    if (!claim) {
        claim = xcalloc(1, sizeof *claim);
        claim->uid = xstrdup(tree_text(object, "metadata.uid"));
        claim->path = kube_path("v1", "persistentvolumeclaims", tree_text(object, "metadata.namespace"),
                                tree_text(object, "metadata.name"));
    }
    text_copy(claim->job_id, sizeof claim->job_id, job_id);
    return claim;
}

struct watch *remote_claims_watch(struct member *member)
{
    autofree char *selector = url_escape(FORMAT(LABEL_GATEWAY "=%s", member->members->gateway_id));

    return watch_start(member->kube, &(struct watch_options){.api_version = "v1",
                                                             .plural = "persistentvolumeclaims",
                                                             .query = FORMAT("labelSelector=%s", selector),
                                                             .metadata_only = true,
                                                             .update = on_claim,
                                                             .remove = on_claim_deleted,
                                                             .context = member});
}

struct remote_claim *member_next_claim(const struct member *member, void **cursor)
{
    return member->claims ? watch_next(member->claims, cursor) : NULL;
}

struct remote_claim *member_claim_with_uid(const struct member *member, const char *uid)
{
    return member && member->claims ? watch_find(member->claims, uid) : NULL;
}

void remote_claims_review_now(const struct member *member, const char *job_id)
{
    void *cursor = NULL;

    for (struct remote_claim *claim; (claim = member_next_claim(member, &cursor));)
        if (text_equal(claim->job_id, job_id))
            claim->review_at = 0;
}
