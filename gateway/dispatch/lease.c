/* Failover. A job that opts in runs only until the moment that its MusterJob names, and the gateway keeps
 * moving that on. Once the last moment that it may have sent is past, with the pods' grace and a margin, the
 * job has stopped, whatever became of the messages. The margin also covers the difference between the two
 * clocks. */
#include "gateway/dispatch/attempt.h"

enum { RENEWALS_A_LEASE = 4 };

struct clock_text lease_extend(struct attempt *attempt)
{
    int64_t lease = attempt->run->shape->lease;

    attempt->leased_until = clock_steady() + lease;
    attempt->renew_at = clock_steady() + lease / RENEWALS_A_LEASE;
    return clock_format(clock_now() + lease);
}

bool lease_has_run_out(struct attempt *attempt)
{
    const struct shape *shape = attempt->run->shape;

    if (!shape->lease)
        return false;
    int64_t left = attempt->leased_until + shape->grace +
                   gateway_duration(attempt->gateway, "failoverMargin", 30 * SECOND) - clock_steady();
    if (left > 0)
        timer_within(attempt->timer, left);
    return left <= 0;
}

bool lease_needs_renewing(struct attempt *attempt)
{
    /* Its operator may be down, and the cluster then counts as silent too. */
    if (!attempt->run->shape->lease || attempt->member->candidate->trouble)
        return false;
    if (clock_steady() < attempt->renew_at)
        timer_within(attempt->timer, attempt->renew_at - clock_steady());
    return clock_steady() >= attempt->renew_at;
}
