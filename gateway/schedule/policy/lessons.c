/* What a job's attempts have taught: where its data is, what its pods really ask for, and that preempting for
 * it was in vain. */
#include "api/render/render.h"
#include "gateway/schedule/policy/pass.h"

static bool has_claims(const json_t *description)
{
    return json_object_size(tree_get(description, "needs.PersistentVolumeClaim")) ||
           json_object_get(tree_get(description, "objects"), child_kinds[CHILD_CLAIM].plural);
}

void lessons_read(struct shape *shape, const json_t *description)
{
    shape->bar = (struct bar){xstrdup(tree_text(description, "bar.cluster")),
                              xstrdup(tree_text(description, "bar.nodes")),
                              xstrdup(text_or(tree_text(description, "bar.message"), ""))};
    shape->gang.roams = tree_true(description, "roams");
    shape->gang.has_own_claims = tree_get(description, "home") && !tree_true(description, "roams");
    if (!has_claims(description) || tree_true(description, "roams"))
        return;
    shape->home = (struct home){xstrdup(tree_text(description, "home.cluster")),
                                xstrdup(tree_text(description, "home.identity"))};
    /* The claims that it makes for itself are in its namespace's quota by now. */
    if (shape->home.cluster && resources_has(&shape->gang.objects, child_kinds[CHILD_CLAIM].plural))
        resources_set(&shape->gang.objects, child_kinds[CHILD_CLAIM].plural, 0);
}

void lessons_clear(struct shape *shape)
{
    char *strings[] = {shape->home.cluster, shape->home.identity, shape->bar.cluster, shape->bar.nodes,
                       shape->bar.message};

    for (size_t i = 0; i < ARRAY_LEN(strings); i++)
        free(strings[i]);
}

bool shape_stays_with_volumes(const struct shape *shape)
{
    json_auto_t *description = tree_parse(shape->text);

    return has_claims(description) && !shape->gang.roams;
}

bool shape_is_at_home(const struct shape *shape, const struct candidate *candidate)
{
    if (shape->home.identity && candidate->identity)
        return text_equal(shape->home.identity, candidate->identity);
    return !shape->home.cluster || text_equal(shape->home.cluster, candidate->name);
}

bool shape_is_barred(struct scheduler *scheduler, const struct shape *shape)
{
    for (size_t i = 0; shape->bar.cluster && i < scheduler->candidate_count; i++)
        if (text_equal(scheduler->candidates[i]->name, shape->bar.cluster))
            return text_equal(room_digest(scheduler, scheduler->candidates[i]), shape->bar.nodes);
    return false;
}

/* As requests of the whole pod, which raise its demand and never lower it. */
static void learn_requests(json_t *description, const struct allocation *allocation)
{
    TREE_EACH(role, tree_get(description, "roles")) {
        json_t *requests = resources_to_json(&allocation->roles[TREE_INDEX(role)].requests);

        json_object_del(requests, "pods");
        /* What its device claims come to is added to these. */
        TREE_EACH_FIELD(amount, tree_get(role, "deviceClaims") ? requests : NULL)
            if (resource_is_accelerator(amount.key) || text_starts(amount.key, RESOURCE_CLAIMED))
                json_object_del(requests, amount.key);
        tree_set(role, "pod.resources.requests", requests);
    }
}

char *shape_learn(struct scheduler *scheduler, const struct allocation *allocation, const char *identity,
                  struct lessons lessons)
{
    const struct candidate *candidate = allocation->candidate;
    json_auto_t *before = workload_describe(allocation->workload);
    json_auto_t *description = json_deep_copy(before);

    if (lessons.used_volumes && has_claims(description))
        tree_set(description, "home",
                 json_pack("{s:s,s:s*}", "cluster", candidate->name, "identity", identity));
    if (lessons.ran)
        json_object_del(description, "bar");
    if (lessons.vain_because) {
        const char *nodes = room_digest(scheduler, allocation->candidate);
        tree_set(description, "bar",
                 json_pack("{s:s,s:s,s:o}", "cluster", candidate->name, "nodes", nodes, "message",
                           tree_string(lessons.vain_because)));
    }
    if (lessons.dearer)
        learn_requests(description, allocation);
    return json_equal(description, before) ? NULL : tree_dump_sorted(description);
}

char *shape_inherit(const char *text, const struct shape *old)
{
    if (!strstr(old->text, "\"home\""))
        return xstrdup(text);
    json_auto_t *description = tree_parse(text);
    json_auto_t *before = tree_parse(old->text);

    tree_copy(description, "home", before, "home");
    return tree_dump_sorted(description);
}
