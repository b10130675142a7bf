/* What is known of the members, for the rest of this folder and for other folders. */
#include "gateway/members/member.h"

const char *members_gateway_id(const struct members *members)
{
    return members->gateway_id;
}

struct member *members_find(const struct members *members, const char *name)
{
    struct member *member = NULL;

    if (name)
        HASH_FIND_STR(members->all, name, member);
    return member;
}

struct member *members_next(const struct members *members, const struct member *member)
{
    return member ? member->hh.next : members->all;
}

const char *member_name(const struct member *member)
{
    return candidate_facts(member->candidate)->name;
}

struct candidate *member_candidate(const struct member *member)
{
    return member->candidate;
}

struct kube *member_kube(const struct member *member)
{
    return member->kube;
}

struct member_health member_health(const struct member *member)
{
    return (struct member_health){candidate_facts(member->candidate)->trouble,
                                  member->heartbeat,
                                  member->cloud_failure,
                                  member->cloud_as_of,
                                  member->stuck_pods,
                                  member->node_health};
}

int member_attempt_count(const struct member *member)
{
    return member->attempt_count;
}

bool member_is_configured(const struct member *member)
{
    return member->configured;
}

bool member_is_live(const struct member *member)
{
    return member->is_live;
}

bool member_is_lost(const struct member *member)
{
    return member->lost;
}

bool epoch_is_written(const struct member *member)
{
    return !member->members->epoch || member->epoch.written;
}

bool member_is_current(const struct member *member)
{
    return epoch_is_written(member) && member->identification.done &&
           member->identification.of == WATCH_CURRENT && watch_state(member->jobs) == WATCH_CURRENT;
}
