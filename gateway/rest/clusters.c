/* The cluster routes. */
#include "gateway/rest/handlers.h"

static json_t *accelerators_view(const struct node_count *nodes)
{
    json_t *list = json_array();

    for (size_t i = 0; i < nodes->accelerator_count; i++) {
        const struct accelerator_count *count = &nodes->accelerators[i];
        double part = (double)resource_accelerators(count->resource, QUANTITY_ONE) / QUANTITY_ONE;

        json_array_append_new(
            list, json_pack("{s:s,s:s,s:I,s:I,s:I,s:I,s:o*}", "model", count->model, "resource",
                            count->resource, "total", (json_int_t)count->total, "used",
                            (json_int_t)count->used, "free", (json_int_t)count->free, "obtainable",
                            (json_int_t)count->obtainable, "part", part < 1 ? json_real(part) : NULL));
    }
    return list;
}

static json_t *pools_view(const struct cluster_view *view)
{
    json_t *pools = json_array();

    for (size_t i = 0; i < view->pool_count; i++) {
        const struct node_count *pool = &view->pools[i];

        json_array_append_new(pools,
                              json_pack("{s:s,s:I,s:I,s:o,s:o*,s:o*}", "name", pool->pool, "nodes",
                                        (json_int_t)pool->nodes, "obtainableNodes",
                                        (json_int_t)pool->obtainable_nodes, "gpus", accelerators_view(pool),
                                        "costPerHour", pool->priced ? json_real(pool->cost) : NULL,
                                        "restingUntil", tree_moment(pool->resting_until)));
    }
    return pools;
}

static json_t *warnings_view(struct member_health health, const struct caller *caller)
{
    const char *state = health.cloud_as_of ? FORMAT("as they were %s ago",
                                                    clock_format_age(clock_now() - health.cloud_as_of).text)
                                           : "unknown";

    json_t *warnings =
        json_pack("[o*]", health.cloud_failure ? tree_format("GKE's API fails, so pools are %s: %s", state,
                                                             health.cloud_failure)
                                               : NULL);

    TREE_EACH(pod, (json_t *)health.stuck_pods) {
        const char *namespace = text_or(tree_text(pod, "namespace"), "");

        if (caller_sees(caller, namespace))
            json_array_append_new(warnings, tree_format("pod %s/%s is stuck in Terminating on node %s; look "
                                                        "at that node, and at the pod's finalizers",
                                                        namespace, text_or(tree_text(pod, "name"), ""),
                                                        text_or(tree_text(pod, "node"), "(none)")));
    }
    return warnings;
}

static json_t *cluster_view(const struct request *request, const struct member *member)
{
    cluster_view_auto view = admin_view_cluster(member);
    const struct candidate_facts *candidate = candidate_facts(member_candidate(member));
    struct member_health health = member_health(member);

    /* clang-format off */
    return json_pack("{s:s,s:b,s:o,s:s?,s:o,s:i,s:b,s:i,s:I,s:o?,s:o,s:o,s:o,s:o,s:b}",
                     "name", member_name(member),
                     "ready", !health.trouble,
                     "message", tree_string(text_or(health.trouble, "")),
                     "server", member_kube(member) ? kube_server(member_kube(member)) : NULL,
                     "labels", labels_to_json(&candidate->labels),
                     "preference", candidate->preference,
                     "draining", candidate->draining,
                     "jobs", member_attempt_count(member),
                     "nodes", (json_int_t)view.all.nodes,
                     "reportedAt", tree_moment(health.heartbeat),
                     "gpus", accelerators_view(&view.all),
                     "pools", pools_view(&view),
                     "warnings", warnings_view(health, request_caller(request)),
                     "markedNodes", marked_nodes_view(member),
                     "lost", member_is_lost(member));
    /* clang-format on */
}

void route_list_clusters(struct request *request)
{
    json_t *items = json_array();
    const struct member *member;

    for (size_t i = 0; (member = admin_cluster_at(request_services(request)->admin, i)); i++)
        json_array_append_new(items, cluster_view(request, member));
    reply_json(request, 200, json_pack("{s:o}", "items", items));
}

static const struct member *find(struct request *request)
{
    problem_auto problem = {0};
    const struct member *member =
        admin_find_cluster(request_services(request)->admin, request_subject(request), &problem);

    reply_problem(request, &problem);
    return member;
}

void route_get_cluster(struct request *request)
{
    const struct member *member = find(request);
    int claims = 0;

    if (!member)
        return;
    for (void *cursor = NULL; member_next_claim(member, &cursor);)
        claims++;
    json_t *view = cluster_view(request, member);
    if (!caller_namespaces(request_caller(request)))
        tree_set(view, "kept",
                 json_pack("{s:i,s:i}", "jobs", member_count_kept_jobs(member), "claims", claims));
    reply_json(request, 200, view);
}

static void on_checked(void *request, json_t *checks)
{
    reply_json(request, 200, json_pack("{s:O}", "items", checks));
}

void route_check_cluster(struct request *request)
{
    const struct member *member = find(request);

    if (member)
        admin_check_cluster(member, on_checked, request);
}

static void on_done(void *request, const struct problem *problem, const struct admin_result *result)
{
    if (reply_problem(request, problem))
        return;
    if (result->member)
        reply_json(request, result->created ? 201 : 200, cluster_view(request, result->member));
    else
        reply_json(request, 204, NULL);
}

void route_save_cluster(struct request *request)
{
    const json_t *body = request_document(request, "ClusterSettings");
    problem_auto problem = {0};
    struct error error;

    if (!body)
        return;
    struct cluster_request cluster = {.replaces = request_subject(request) != NULL};
    member_settings_read(&cluster.settings, body, "", &problem.findings);
    if (cluster.replaces && !text_equal(cluster.settings.name, request_subject(request)))
        findings_error(&problem.findings, "name", "differs from the name in the path");
    if (!kubeconfig_parse_inline(&cluster.kubeconfig, tree_text(body, "kubeconfig"),
                                 tree_text(body, "context"), &error))
        findings_error(&problem.findings, "kubeconfig", "%s", error.text);
    if (problem_check(&problem, PROBLEM_INVALID))
        admin_save_cluster(request_services(request)->admin, request_actor(request), &cluster, on_done,
                           request);
    else
        reply_problem(request, &problem);
    labels_clear(&cluster.settings.labels);
    kubeconfig_clear(&cluster.kubeconfig);
}

void route_change_cluster(struct request *request)
{
    const json_t *change = request_document(request, "ClusterChange");

    if (change)
        admin_change_cluster(request_services(request)->admin, request_actor(request),
                             request_subject(request), change, on_done, request);
}

static void set_standing(struct request *request, enum standing standing)
{
    admin_set_standing(request_services(request)->admin, request_actor(request), request_subject(request),
                       standing, on_done, request);
}

static void add_evacuee(void *evacuation, const struct evacuee *evacuee)
{
    json_array_append_new(tree_get(evacuation, evacuee->obstacle ? "staying" : "moving"),
                          json_pack("{s:s,s:s,s:s?,s:o*}", "id", evacuee->id, "namespace", evacuee->namespace,
                                    "name", evacuee->name, "message", tree_string(evacuee->obstacle)));
}

static void on_drained(void *request, const struct problem *problem, const struct admin_result *result)
{
    if (reply_problem(request, problem))
        return;
    json_t *view = cluster_view(request, result->member);
    tree_set(view, "evacuation", json_pack("{s:[],s:[]}", "moving", "staying"));
    admin_evacuate(request_services(request)->admin, result->member, add_evacuee,
                   tree_get(view, "evacuation"));
    reply_json(request, 200, view);
}

void route_drain(struct request *request)
{
    bool evacuates = false;

    if (request_flag(request, "evacuate", &evacuates))
        admin_set_standing(request_services(request)->admin, request_actor(request), request_subject(request),
                           STANDING_DRAINED, evacuates ? on_drained : on_done, request);
}

void route_undrain(struct request *request)
{
    set_standing(request, STANDING_OPEN);
}

void route_declare_lost(struct request *request)
{
    set_standing(request, STANDING_LOST);
}

void route_remove_cluster(struct request *request)
{
    admin_remove_cluster(request_services(request)->admin, request_actor(request), request_subject(request),
                         on_done, request);
}
