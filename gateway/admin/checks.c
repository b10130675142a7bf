/* Settings that are valid, and are likely to be mistakes. */
#include "api/schema/schema.h"
#include "clusters/capacity/rules/profiles.h"
#include "gateway/admin/turn.h"

/* The names that any cluster has, or that any pool could add; NULL until a cluster has reported. */
static json_t *survey(struct scheduler *scheduler)
{
    json_t *known = NULL;

    for (size_t i = 0; scheduler_cluster_at(scheduler, i); i++) {
        const struct snapshot *snapshot = candidate_snapshot(scheduler_cluster_at(scheduler, i));

        if (!known && snapshot->class_count)
            known = json_pack("{s:{s:b,s:b,s:b,s:b},s:{},s:{}}", "resource", "cpu", 1, "memory", 1, "pods", 1,
                              "ephemeral-storage", 1, "model", "namespace");
        for (size_t j = 0; j < snapshot->class_count; j++) {
            const struct node_class *class = snapshot->classes[j];

            json_object_set_new(tree_get(known, "model"), text_or(class->model, ""), json_true());
            for (size_t k = 0; k < class->allocatable.count; k++) {
                const char *name = class->allocatable.items[k].name;

                json_object_set_new(tree_get(known, "resource"), name, json_true());
                json_object_set_new(tree_get(known, "resource"), text_or(resource_whole(name), name),
                                    json_true());
            }
        }
    }
    for (size_t i = 0; known && scheduler_cluster_at(scheduler, i); i++)
        for (const struct snapshot_namespace *each =
                 candidate_snapshot(scheduler_cluster_at(scheduler, i))->namespaces;
             each; each = each->hh.next)
            json_object_set_new(tree_get(known, "namespace"), each->name, json_true());
    return known;
}

static void check_name(const json_t *known, const char *sort, const char *name, const char *field,
                       struct findings *findings)
{
    if (!known || json_object_get(tree_get(known, sort), name))
        return;
    autofree char *advice = schema_suggest(name, tree_get(known, sort));
    findings_warn(findings, field, "no cluster has the %s %s, so this has no effect%s", sort, name,
                  text_starts(advice, "; did you mean") ? advice : "");
}

static void check_names(struct admin *admin, const json_t *known, const json_t *settings,
                        struct findings *findings)
{
    static const char *const maps[][2] = {
        {"cap", "resource"}, {"guarantee", "resource"}, {"modelCaps", "model"}};

    for (size_t i = 0; i < ARRAY_LEN(maps); i++)
        TREE_EACH_FIELD(entry, tree_get(settings, maps[i][0]))
            check_name(known, maps[i][1], entry.key, FORMAT("%s.%s", maps[i][0], entry.key), findings);
    TREE_EACH(namespace, tree_get(settings, "namespaces")) {
        const char *name = json_string_value(namespace);

        if (!json_object_get(jobs_teams(admin->uses.jobs), name) &&
            !(tree_true(settings, "team") && tree_is(settings, "name", name)))
            check_name(known, "namespace", name, FORMAT("namespaces[%zu]", TREE_INDEX(namespace)), findings);
    }
}

void checks_of_queue(struct admin *admin, const json_t *settings, struct findings *findings)
{
    json_auto_t *known = survey(admin->uses.scheduler);

    check_names(admin, known, settings, findings);
}

static void check_team(struct admin *admin, const char *team, json_t *checks)
{
    for (const struct member *member = NULL; (member = members_next(admin->uses.members, member));) {
        const char *trouble =
            member_health(member).trouble ? NULL : admin_namespace_trouble(admin, member, team);

        if (trouble)
            checkup_warn(checks, "teams", "cluster %s lacks the namespace %s: %s", member_name(member), team,
                         trouble);
    }
}

/* Returns the example profile for machines with a fast network, or NULL for any others. */
static const char *find_example(const struct node_class *class)
{
    enum { GPUS_OF_A_WHOLE_MACHINE = 8 };
    static const char *const by_model[][2] = {{"nvidia-h100-80gb", "gke-a3-high"},
                                              {"nvidia-h100-mega-80gb", "gke-a3-mega"},
                                              {"nvidia-h200-141gb", "gke-a3-ultra"},
                                              {"nvidia-b200", "gke-a4"}};
    int64_t gpus = resources_accelerators(&class->allocatable) / QUANTITY_ONE;

    for (size_t i = 0; i < ARRAY_LEN(by_model) && gpus >= GPUS_OF_A_WHOLE_MACHINE; i++)
        if (text_equal(class->model, by_model[i][0]))
            return by_model[i][1];
    ARRAY_EACH(amount, class->allocatable.items, gpus ? class->allocatable.count : 0) {
        if (text_equal(amount->name, "vpc.amazonaws.com/efa"))
            return "efa";
        if (text_starts(amount->name, "rdma/") || text_equal(amount->name, "nvidia.com/roce_gdr"))
            return "infiniband";
    }
    return NULL;
}

/* A profile that gives containers nothing, such as a flavor's, is not about the network. */
static void check_profiles(struct candidate *candidate, json_t *checks)
{
    const struct snapshot *snapshot = candidate_snapshot(candidate);
    json_auto_t *profiles = profiles_all(snapshot->companions);
    json_auto_t *told = json_object();

    for (size_t i = 0; i < snapshot->class_count; i++) {
        const struct node_class *class = snapshot->classes[i];
        const char *example = find_example(class);

        TREE_EACH(profile, profiles)
            if (tree_get(profile, "container") && profile_selects(profile, class))
                example = NULL;
        if (!example || json_object_get(told, class->pool))
            continue;
        json_object_set_new(told, class->pool, json_true());
        checkup_warn(
            checks, "profiles",
            "pool %s of cluster %s has a fast network and no profile, so a plain job does not use it; "
            "start from examples/profiles/%s.yaml, and run `muster profile apply`",
            class->pool, candidate_facts(candidate)->name, example);
    }
}

json_t *admin_check_settings(struct admin *admin, const struct caller *caller)
{
    json_auto_t *known = survey(admin->uses.scheduler);
    json_t *checks = json_array();

    for (const struct queue *queue = NULL; (queue = queues_next(admin->uses.scheduler, queue));) {
        findings_auto findings = {0};

        if (!queue->settings && queue->jobs && !caller_namespaces(caller))
            checkup_add(
                checks, "queues", "make it again, with `muster queue apply` or `muster team create`",
                "queue %s does not exist, as after a restore, so no cap holds its %d unfinished job%s",
                queue->name, queue->jobs, text_plural(queue->jobs));
        if (!queue->settings || admin_hides_queue(admin, caller, queue->name))
            continue;
        check_names(admin, known, queue->settings, &findings);
        for (size_t i = 0; i < findings.count; i++)
            checkup_warn(checks, "queues", "queue %s: %s: %s", queue->name, findings.items[i].field,
                         findings.items[i].message);
        if (queue->is_team)
            check_team(admin, queue->name, checks);
    }
    if (!json_array_size(checks))
        checkup_add(checks, "queues", NULL, "all that they name exists");
    for (size_t i = 0; scheduler_cluster_at(admin->uses.scheduler, i); i++)
        check_profiles(scheduler_cluster_at(admin->uses.scheduler, i), checks);
    const char *blob_failure = logs_standing(admin->uses.logs).failure;
    if (blob_failure)
        checkup_add(checks, "blobs",
                    "bring the folder or the bucket back; until then no code or log is stored", "%s",
                    caller->access == ACCESS_ADMIN ? blob_failure : "the blob store takes no writes");
    if (admin_awaits_release(admin))
        checkup_add(
            checks, "restore",
            "see what `muster restore --release --dry-run` lists, cancel and revoke what should not go "
            "on, and run `muster restore --release`",
            "the gateway was restored from a backup, so it starts no job and admits only admins");
    return checks;
}
