/* What a job's attempts have taught: where its data is, and that preempting for it was in vain. */
#include "gateway/schedule/policy/policy.h"

bool shape_is_banned(const struct shape *shape)
{
    struct candidate *candidate = candidate_find(shape->scheduler, shape->terms.ban.cluster);

    return candidate && text_equal(candidate_digest(candidate), shape->terms.ban.digest);
}

static void set_home(struct volume_location *home, const char *cluster, const char *identity)
{
    text_replace(&home->cluster, cluster);
    text_replace(&home->identity, identity);
}

/* NULL for all three lifts the ban. */
static void set_ban(struct preemption_ban *ban, const char *cluster, const char *digest, const char *message)
{
    text_replace(&ban->cluster, cluster);
    text_replace(&ban->digest, digest);
    text_replace(&ban->message, message);
}

char *allocation_learn(const struct allocation *allocation, const char *identity, struct lessons lessons)
{
    struct candidate *candidate = allocation->candidate;
    shape_spec_auto spec = workload_spec(allocation->workload);
    autofree char *before = shape_spec_encode(&spec);

    if (lessons.used_volumes && shape_spec_has_claims(&spec))
        set_home(&spec.terms.home, candidate->facts.name, identity);
    if (lessons.vain_because)
        set_ban(&spec.terms.ban, candidate->facts.name, candidate_digest(candidate), lessons.vain_because);
    else if (lessons.ran)
        set_ban(&spec.terms.ban, NULL, NULL, NULL);
    char *after = shape_spec_encode(&spec);
    if (!text_equal(after, before))
        return after;
    free(after);
    return NULL;
}

char *workload_inherit(const struct workload *workload, const char *shape)
{
    const struct volume_location *home = &workload->shape->terms.home;

    if (!home->cluster)
        return xstrdup(shape);
    shape_spec_auto spec = shape_spec_decode(shape);
    set_home(&spec.terms.home, home->cluster, home->identity);
    return shape_spec_encode(&spec);
}
