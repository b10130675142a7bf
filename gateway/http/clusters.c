/* Membership: adding, replacing, draining and removing clusters. */
#include "base/document.h"
#include "base/embed.h"
#include "base/seal.h"
#include "clusters/kube/checkup.h"
#include "gateway/dispatch/member.h"
#include "gateway/http/routes.h"

EMBED(access_yaml, "deploy/gateway-access.yaml");

struct edit {
    struct request *request;
    struct member *member;
    json_t *settings;
    struct kubeconfig kubeconfig;
    enum standing standing;
    bool is_new, was_draining;
};

static struct member *find(struct request *request)
{
    struct member *member = member_find(request->gateway, request->subject);

    if (!member)
        reply_problem(request, 404, NULL, "there is no cluster \"%.100s\"; `muster cluster list` shows them",
                      request->subject);
    return member;
}

static struct edit *begin_edit(struct request *request, struct member *member, bool of_settings)
{
    if (!member)
        return NULL;
    if (member->changing) {
        reply_problem(request, 409, NULL, "cluster %s is being changed; try again", member->candidate->name);
        return NULL;
    }
    if (member->configured && of_settings) {
        reply_problem(request, 409, NULL, "cluster %s comes from the gateway's config file; change it there",
                      member->candidate->name);
        return NULL;
    }
    struct edit *edit = xcalloc(1, sizeof *edit);
    *edit = (struct edit){.request = request, .member = member, .was_draining = member->candidate->draining};
    member->changing = true;
    return edit;
}

static void end_edit(struct edit *edit)
{
    json_decref(edit->settings);
    kubeconfig_clear(&edit->kubeconfig);
    free(edit);
}

void route_list_clusters(struct request *request)
{
    struct scheduler *scheduler = request->gateway->scheduler;
    json_t *items = json_array();

    for (size_t i = 0; i < scheduler->candidate_count; i++)
        json_array_append_new(items,
                              cluster_view(member_find(request->gateway, scheduler->candidates[i]->name)));
    reply_json(request, 200, json_pack("{s:o}", "items", items));
}

void route_get_cluster(struct request *request)
{
    const struct member *member = find(request);

    if (member)
        reply_json(request, 200, cluster_view(member));
}

static void on_saved(void *context, json_t *result, const char *failure)
{
    struct edit *edit = context;
    struct member *member = edit->member;

    member->changing = false;
    if (!failure && edit->settings)
        member_connect(member, edit->settings, &edit->kubeconfig);
    if (!failure && !edit->settings)
        member_set_standing(member, edit->standing);
    scheduler_cluster_changed(member->gateway->scheduler, member->candidate);
    gateway_schedule(member->gateway);
    if (!reply_store_failure(edit->request, failure))
        reply_json(edit->request, edit->is_new ? 201 : 200, cluster_view(member));
    else if (edit->is_new && !member->attempt_count)
        member_destroy(member);
    end_edit(edit);
}

static void check_settings(const struct request *request, const json_t *settings,
                           struct kubeconfig *kubeconfig, struct findings *findings)
{
    struct error error;

    member_check_settings(settings, "", findings);
    if (request->subject && !tree_is(settings, "name", request->subject))
        findings_error(findings, "name", "differs from the name in the path");
    if (!kubeconfig_parse_inline(kubeconfig, tree_text(settings, "kubeconfig"),
                                 tree_text(settings, "context"), &error))
        findings_error(findings, "kubeconfig", "%s", error.text);
}

static void save(struct request *request, bool replace)
{
    struct gateway *gateway = request->gateway;
    json_auto_t *settings = request_json(request, "ClusterSettings");
    kubeconfig_auto kubeconfig = {0};
    findings_auto findings = {0};
    struct member *member, *next;

    if (!settings)
        return;
    check_settings(request, settings, &kubeconfig, &findings);
    if (findings.errors) {
        reply_findings(request, 422, &findings);
        return;
    }
    const char *name = tree_text(settings, "name");
    HASH_ITER(hh, gateway->members, member, next) {
        bool same_name = text_equal(member->candidate->name, name);

        if (!member->kube)
            continue;
        if (same_name && !replace) {
            reply_problem(request, 409, "name",
                          "cluster %s exists; `muster cluster add --replace` gives it new settings", name);
            return;
        }
        /* Under two names, its room would be promised twice. */
        if (!same_name && text_equal(kube_server(member->kube), kubeconfig.server)) {
            reply_problem(request, 409, "kubeconfig", "that server is already the cluster %s",
                          member->candidate->name);
            return;
        }
    }
    struct edit *edit = begin_edit(request, member_get(gateway, name), true);
    if (!edit)
        return;
    /* Only the chosen context is stored, and none of the file's other credentials. */
    struct error unused;
    autofree char *flat = kubeconfig_flatten(&kubeconfig, &unused);
    autofree char *sealed = seal_text(gateway->key, name, flat);
    tree_set(settings, "kubeconfig", tree_string(sealed));
    request_audit(request, edit->member->kube ? "cluster.replace" : "cluster.add", name, kubeconfig.server);
    json_object_del(settings, "context");
    edit->is_new = !edit->member->kube;
    edit->settings = json_incref(settings);
    edit->kubeconfig = kubeconfig;
    kubeconfig = (struct kubeconfig){0};
    store_save_cluster(gateway->store, name, settings, -1, on_saved, edit);
}

void route_add_cluster(struct request *request)
{
    save(request, false);
}

void route_replace_cluster(struct request *request)
{
    save(request, true);
}

static void set_standing(struct request *request, struct member *member, enum standing standing)
{
    static const char *const actions[] = {"cluster.undrain", "cluster.drain", "cluster.lost"};
    struct edit *edit = begin_edit(request, member, false);

    if (!edit)
        return;
    edit->standing = standing;
    request_audit(request, actions[standing], request->subject, NULL);
    store_save_cluster(request->gateway->store, request->subject, NULL, standing, on_saved, edit);
}

void route_drain(struct request *request)
{
    set_standing(request, find(request), STANDING_DRAINED);
}

void route_undrain(struct request *request)
{
    set_standing(request, find(request), STANDING_OPEN);
}

void route_declare_lost(struct request *request)
{
    struct member *member = find(request);

    if (member && !member->candidate->trouble)
        reply_problem(request, 409, NULL,
                      "cluster %s is ready, so its jobs would run twice; drain it, and suspend and resume "
                      "them to move them",
                      request->subject);
    else
        set_standing(request, member, STANDING_LOST);
}

static void on_checked(void *request, json_t *checks)
{
    reply_json(request, 200, json_pack("{s:O}", "items", checks));
}

void route_check_cluster(struct request *request)
{
    const struct member *member = find(request);
    struct error unused;
    json_auto_t *access = document_parse(access_yaml, strlen(access_yaml), &unused);
    json_auto_t *roles = json_pack("{s:O}", "", tree_get(tree_find(access, "kind", "ClusterRole"), "rules"));
    json_auto_t *checks = json_array();

    if (!member)
        return;
    if (member->kube) {
        checkup_start(member->kube, roles, on_checked, request);
        return;
    }
    checkup_add(checks, "reachability",
                "start the gateway with the old --key-file, or run `muster cluster add` again", "%s",
                member->candidate->trouble);
    on_checked(request, checks);
}

static void on_removed(void *context, json_t *result, const char *failure)
{
    struct edit *edit = context;

    edit->member->changing = false;
    edit->member->candidate->draining = edit->was_draining;
    if (!reply_store_failure(edit->request, failure)) {
        member_destroy(edit->member);
        reply_json(edit->request, 204, NULL);
    }
    end_edit(edit);
}

void route_remove_cluster(struct request *request)
{
    struct member *member = find(request);

    if (member && member->attempt_count) {
        reply_problem(
            request, 409, NULL,
            "cluster %s still has %d unfinished job%s; drain it and wait, cancel them, or declare it lost",
            request->subject, member->attempt_count, text_plural(member->attempt_count));
        return;
    }
    struct edit *edit = begin_edit(request, member, true);
    if (!edit)
        return;
    /* No job may be placed there while its removal is being written. */
    edit->member->candidate->draining = true;
    request_audit(request, "cluster.remove", request->subject, NULL);
    store_remove_cluster(request->gateway->store, request->subject, on_removed, edit);
}
