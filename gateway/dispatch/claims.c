/* The only place where Muster deletes a claim. One goes only if a job made it for itself, and the store says
 * that the job's TTL has ended or that it was deleted. A claim of a job that the store does not know stays.
 */
#include "gateway/dispatch/attempt.h"

#define REVIEW_INTERVAL (60 * MINUTE)
#define RETRY (5 * SECOND)

/* By name and UID, since the member or the claim may be gone when the answer comes. */
struct claim_review {
    struct dispatch *dispatch;
    char *cluster, *uid;
};

static void on_expiry(void *context, const struct store_result *result)
{
    autofree struct claim_review *review = context;
    const struct member *member = members_find(review->dispatch->uses.members, review->cluster);
    struct remote_claim *claim = member_claim_with_uid(member, review->uid);
    int64_t now = clock_now();
    bool expired = result->at && result->at <= now;

    if (claim && (result->at || result->failure))
        claim->review_at = min64(claim->review_at, expired || result->failure ? now + RETRY : result->at);
    if (claim && expired && !lifecycle_find(review->dispatch->uses.lifecycle, claim->job_id))
        kube_delete(member_kube(member), claim->path, (struct kube_deletion){claim->uid}, NULL, NULL);
    free(review->cluster);
    free(review->uid);
}

static void sweep(struct dispatch *dispatch, const struct member *member, int64_t now)
{
    void *cursor = NULL;

    for (struct remote_claim *claim; (claim = member_next_claim(member, &cursor));) {
        if (now < claim->review_at || lifecycle_find(dispatch->uses.lifecycle, claim->job_id))
            continue;
        struct claim_review *review = xcalloc(1, sizeof *review);
        *review = (struct claim_review){dispatch, xstrdup(member_name(member)), xstrdup(claim->uid)};
        claim->review_at = now + REVIEW_INTERVAL;
        store_find_expiry(dispatch->uses.store, claim->job_id, on_expiry, review);
    }
}

void dispatch_sweep_claims(struct dispatch *dispatch)
{
    for (const struct member *member = NULL; (member = members_next(dispatch->uses.members, member));)
        if (member_is_current(member))
            sweep(dispatch, member, clock_now());
}
