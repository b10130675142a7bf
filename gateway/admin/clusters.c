/* Membership: adding, replacing, draining and removing clusters. */
#include "base/crypto/seal.h"
#include "base/telemetry/log.h"
#include "gateway/admin/turn.h"

struct cluster_turn {
    struct turn turn;
    const char *name;
    struct cluster_request request;
    enum standing standing;
    struct member *member;
    struct actor actor;
    char *identity; /* This is the identity of the cluster that is to be saved, or NULL. */
    const json_t *change;
};

static void clear(void *context)
{
    struct cluster_turn *own = context;

    labels_clear(&own->request.settings.labels);
    kubeconfig_clear(&own->request.kubeconfig);
    free(own->identity);
}

static void start(struct cluster_turn wanted, struct actor actor)
{
    struct cluster_turn *own = xcalloc(1, sizeof *own);

    *own = wanted;
    turn_ask(&own->turn, actor);
}

static bool check_not_configured(const struct member *member, struct problem *problem)
{
    return !member || !member_is_configured(member) ||
           problem_set(problem, PROBLEM_CONFLICT, NULL,
                       "cluster %s comes from the gateway's config file; change it there",
                       member_name(member));
}

static bool check_identity(struct cluster_turn *own, const struct member *member)
{
    const struct member *first = members_find_identity(own->turn.admin->uses.members, own->identity, member);

    if (first)
        return problem_set(&own->turn.problem, PROBLEM_CONFLICT, "kubeconfig",
                           "that is already the cluster %s: their kube-system namespaces have the same UID",
                           member_name(first));
    if (!own->identity || !member || !member_identity(member) ||
        text_equal(member_identity(member), own->identity) || !member_is_live(member) ||
        !member_attempt_count(member))
        return true;
    return problem_set(&own->turn.problem, PROBLEM_CONFLICT, "kubeconfig",
                       "that is another cluster than %s, which is in reach and has jobs that would then run "
                       "twice; add it under a name of its own, or drain %s first",
                       own->name, own->name);
}

static bool may_save(struct cluster_turn *own)
{
    struct members *members = own->turn.admin->uses.members;

    for (const struct member *other = NULL; (other = members_next(members, other));) {
        bool same_name = text_equal(member_name(other), own->name);

        if (!member_kube(other))
            continue;
        if (same_name && !own->request.replaces)
            return problem_set(&own->turn.problem, PROBLEM_NAME_TAKEN, "name",
                               "cluster %s exists; `muster cluster add --replace` gives it new settings",
                               own->name);
        /* Under two names, its room would be given out twice. */
        if (!same_name && text_equal(kube_server(member_kube(other)), own->request.kubeconfig.server))
            return problem_set(&own->turn.problem, PROBLEM_CONFLICT, "kubeconfig",
                               "that server is already the cluster %s", member_name(other));
    }
    const struct member *member = members_find(members, own->name);
    return check_not_configured(member, &own->turn.problem) && check_identity(own, member);
}

static void on_saved(void *context, const struct store_result *result)
{
    struct cluster_turn *own = context;

    if (!problem_check_store(&own->turn.problem, result->failure)) {
        turn_refuse(own);
        return;
    }
    struct member *member = members_get(own->turn.admin->uses.members, own->name);
    bool created = !member_kube(member);
    member_connect(member, &own->request.settings, &own->request.kubeconfig);
    member_remember_identity(member, own->identity);
    turn_finish(&own->turn, (struct admin_result){created, member});
}

static void save(void *context)
{
    struct cluster_turn *own = context;
    const struct admin_options *uses = &own->turn.admin->uses;
    const struct member *member = members_find(uses->members, own->name);
    struct error unused;

    if (!may_save(own)) {
        turn_refuse(own);
        return;
    }
    /* Only the chosen context is stored, and none of the file's other credentials. */
    autofree char *flat = kubeconfig_flatten(&own->request.kubeconfig, &unused);
    autofree char *sealed = seal_text(uses->key, own->name, flat);
    json_auto_t *labels = labels_to_json(&own->request.settings.labels);
    struct audit_record audit =
        permit_audit(&own->turn.permit, member && member_kube(member) ? "cluster.replace" : "cluster.add",
                     own->name, own->request.kubeconfig.server);
    store_save_cluster(uses->store,
                       &(struct cluster_row){own->name, .kubeconfig = sealed, .labels = labels,
                                             .preference = own->request.settings.preference},
                       &audit, on_saved, own);
}

static void on_identified(void *context, const char *identity)
{
    struct cluster_turn *own = context;

    own->identity = xstrdup(identity);
    turn_ask(&own->turn, own->actor);
}

/* The cluster is asked before the turn is, since that holds up every other change. */
void admin_save_cluster(struct admin *admin, struct actor actor, struct cluster_request *request,
                        admin_done *done, void *context)
{
    struct cluster_turn *own = xcalloc(1, sizeof *own);

    *own = (struct cluster_turn){
        {admin, save, clear, done, context}, request->settings.name, *request, .actor = actor};
    *request = (struct cluster_request){0};
    members_identify(admin->uses.members, &own->request.kubeconfig, on_identified, own);
}

static void on_changed(void *context, const struct store_result *result)
{
    struct cluster_turn *own = context;
    bool stored = problem_check_store(&own->turn.problem, result->failure);

    if (stored)
        member_set_settings(own->member, &own->request.settings);
    turn_finish(&own->turn, (struct admin_result){.member = stored ? own->member : NULL});
}

static void change_cluster(void *context)
{
    struct cluster_turn *own = context;
    struct problem *problem = &own->turn.problem;

    own->member = admin_find_cluster(own->turn.admin, own->name, problem);
    if (!own->member || !check_not_configured(own->member, problem)) {
        turn_refuse(own);
        return;
    }
    const struct candidate_facts *candidate = candidate_facts(member_candidate(own->member));
    json_auto_t *settings =
        json_pack("{s:s,s:o,s:I}", "name", own->name, "labels", labels_to_json(&candidate->labels),
                  "preference", (json_int_t)tree_int(own->change, "preference", candidate->preference));
    json_t *labels = tree_get(settings, "labels");
    json_object_del(labels, "muster.dev/name");
    TREE_EACH(key, tree_get(own->change, "removeLabels"))
        if (json_object_del(labels, json_string_value(key)) != 0)
            findings_error(&problem->findings, "removeLabels",
                           "it has no label %.100s; `muster cluster list` shows them",
                           json_string_value(key));
    json_object_update(labels, tree_get(own->change, "labels"));
    member_settings_read(&own->request.settings, settings, "", &problem->findings);
    own->request.settings.name = own->name;
    autofree char *detail = tree_dump(own->change);
    struct audit_record audit = permit_audit(&own->turn.permit, "cluster.set", own->name, detail);
    if (problem_check(problem, PROBLEM_INVALID))
        store_save_cluster(own->turn.admin->uses.store,
                           &(struct cluster_row){own->name, .labels = labels,
                                                 .preference = own->request.settings.preference},
                           &audit, on_changed, own);
    else
        turn_refuse(own);
}

void admin_change_cluster(struct admin *admin, struct actor actor, const char *cluster, const json_t *change,
                          admin_done *done, void *context)
{
    start((struct cluster_turn){{admin, change_cluster, clear, done, context}, cluster, .change = change},
          actor);
}

static void on_standing_stored(void *context, const struct store_result *result)
{
    struct cluster_turn *own = context;
    bool stored = problem_check_store(&own->turn.problem, result->failure);

    if (stored)
        member_set_standing(own->member, own->standing);
    turn_finish(&own->turn, (struct admin_result){.member = stored ? own->member : NULL});
}

static void set_standing(void *context)
{
    static const char *const actions[] = {"cluster.undrain", "cluster.drain", "cluster.lost"};
    struct cluster_turn *own = context;
    struct audit_record audit = permit_audit(&own->turn.permit, actions[own->standing], own->name, NULL);

    own->member = admin_find_cluster(own->turn.admin, own->name, &own->turn.problem);
    if (own->member && own->standing == STANDING_LOST && member_is_live(own->member))
        problem_set(
            &own->turn.problem, PROBLEM_CONFLICT, NULL,
            "cluster %s is in reach, so its jobs would run twice; drain it, and suspend and resume them to "
            "move them",
            own->name);
    if (own->turn.problem.kind)
        turn_refuse(own);
    else
        store_set_standing(own->turn.admin->uses.store, own->name, own->standing, &audit, on_standing_stored,
                           own);
}

void admin_set_standing(struct admin *admin, struct actor actor, const char *cluster, enum standing standing,
                        admin_done *done, void *context)
{
    start((struct cluster_turn){{admin, set_standing, NULL, done, context}, cluster, .standing = standing},
          actor);
}

void admin_evacuate(struct admin *admin, const struct member *member, evacuee_visitor *visit, void *context)
{
    dispatch_evacuate(admin->uses.dispatch, member, visit, context);
}

static void on_removed(void *context, const struct store_result *result)
{
    struct cluster_turn *own = context;

    if (problem_check_store(&own->turn.problem, result->failure))
        member_destroy(own->member);
    else
        member_set_leaving(own->member, false);
    turn_finish(&own->turn, (struct admin_result){0});
}

static void remove_cluster(void *context)
{
    struct cluster_turn *own = context;
    struct problem *problem = &own->turn.problem;
    struct audit_record audit = permit_audit(&own->turn.permit, "cluster.remove", own->name, NULL);

    own->member = admin_find_cluster(own->turn.admin, own->name, problem);
    int jobs = own->member ? member_attempt_count(own->member) : 0;
    if (jobs)
        problem_set(
            problem, PROBLEM_CONFLICT, NULL,
            "cluster %s still has %d unfinished job%s; drain it and wait, cancel them, or declare it lost",
            own->name, jobs, text_plural(jobs));
    if (problem->kind || !check_not_configured(own->member, problem)) {
        turn_refuse(own);
        return;
    }
    member_set_leaving(own->member, true);
    store_remove_cluster(own->turn.admin->uses.store, own->name, &audit, on_removed, own);
}

void admin_remove_cluster(struct admin *admin, struct actor actor, const char *cluster, admin_done *done,
                          void *context)
{
    start((struct cluster_turn){{admin, remove_cluster, NULL, done, context}, cluster}, actor);
}

static void connect_stored(struct member *member, const struct cluster_row *row, const char *key)
{
    autofree char *text = seal_open(key, row->name, row->kubeconfig);
    labels_auto labels = {0};
    kubeconfig_auto kubeconfig = {0};
    struct error unreadable;

    labels_read(&labels, row->labels);
    if (text && kubeconfig_parse_inline(&kubeconfig, text, NULL, &unreadable))
        member_connect(member, &(struct member_settings){row->name, labels, row->preference}, &kubeconfig);
    else
        log_warn(
            "cluster %s: %s", row->name,
            text ? unreadable.text
                 : "its credentials were stored under another key; start with that --key-file, or add the "
                   "cluster again");
}

void admin_restore_clusters(struct admin *admin, const struct stored_settings *stored)
{
    for (size_t i = 0; i < stored->cluster_count; i++) {
        const struct cluster_row *row = &stored->clusters[i];
        struct member *member = row->kubeconfig ? members_get(admin->uses.members, row->name)
                                                : members_find(admin->uses.members, row->name);

        if (member)
            member_set_standing(member, row->standing);
        if (member && !member_is_configured(member))
            connect_stored(member, row, admin->uses.key);
    }
}
