/* What the other files of this folder ask of an attempt. */
#include "gateway/dispatch/attempt.h"

void attempt_touch(struct attempt *attempt)
{
    timer_within(attempt->timer, 0);
}

void attempt_change(struct attempt *attempt, const struct change *change, store_done *done)
{
    intent_change(attempt->dispatch->uses.lifecycle, attempt->intent, change, done, attempt);
}

bool attempt_cluster_is_replaced(const struct attempt *attempt)
{
    const char *now = member_identity(attempt->member);

    return now && attempt->cluster_identity && !text_equal(now, attempt->cluster_identity);
}

struct attempt *dispatch_attempt_of(const struct dispatch *dispatch, const struct member *member,
                                    const struct remote_job *remote)
{
    const struct intent *intent = lifecycle_find(dispatch->uses.lifecycle, remote->job_id);
    struct attempt *attempt = intent ? intent_attempt(intent) : NULL;

    return attempt && attempt->member == member && attempt->number == remote->attempt &&
                   (!attempt->uid || text_equal(attempt->uid, remote->uid))
               ? attempt
               : NULL;
}

bool dispatch_grants_pods(const struct intent *intent)
{
    return intent && intent_attempt(intent) && allocation_view(intent_attempt(intent)->allocation).flexible;
}
