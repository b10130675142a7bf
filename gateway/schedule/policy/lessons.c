/* What a job's attempts have taught: where its data is, what its pods really ask for, and that preempting for
 * it was in vain. */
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

/* The real requests are written as requests of the whole pod, which raise its demand and never lower it. */
static void learn_requests(json_t *gang, const struct allocation *allocation)
{
    TREE_EACH(role, tree_get(gang, "roles")) {
        json_t *requests = resources_to_json(&allocation->roles[TREE_INDEX(role)].requests);

        json_object_del(requests, "pods");
        /* What the pod's device claims come to will be added to its requests. */
        TREE_EACH_FIELD(amount, tree_get(role, "deviceClaims") ? requests : NULL)
            if (resource_is_accelerator(amount.key) || text_starts(amount.key, RESOURCE_CLAIMED))
                json_object_del(requests, amount.key);
        tree_set(role, "pod.resources.requests", requests);
    }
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
    if (lessons.dearer)
        learn_requests(spec.gang, allocation);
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
