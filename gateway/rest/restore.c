/* What a restored gateway holds back, and its release. */
#include "gateway/rest/handlers.h"

static void reply_hold(void *request, const struct store_result *result)
{
    const struct admin *admin = request_services(request)->admin;
    const struct member *unheard = admin_unheard_cluster(admin);
    const struct caller *token;

    if (reply_store_failure(request, result->failure))
        return;
    json_t *jobs = json_array(), *tokens = json_array(), *admins = json_array();
    ARRAY_EACH(job, result->jobs, result->count)
        if (admin_holds_back(admin, job->id))
            json_array_append_new(jobs, json_pack("{s:s,s:s,s:s}", "id", job->id, "namespace", job->namespace,
                                                  "name", job->name));
    for (const void *cursor = NULL; (token = tokens_next(request_services(request)->tokens, &cursor));)
        if (admin_awaits_release(admin) && !caller_has_expired(token, clock_now()))
            json_array_append_new(tokens_hold_back(request_services(request)->tokens, token) ? tokens
                                                                                             : admins,
                                  caller_view(token));
    reply_json(request, 200,
               json_pack("{s:b,s:o,s:o,s:o,s:s?}", "awaitsRelease", admin_awaits_release(admin), "jobs", jobs,
                         "tokens", tokens, "adminTokens", admins, "unheardCluster",
                         unheard ? member_name(unheard) : NULL));
}

void route_get_restore(struct request *request)
{
    struct admin *admin = request_services(request)->admin;

    if (admin_awaits_release(admin))
        admin_list_unfinished(admin, reply_hold, request);
    else
        reply_hold(request, &(struct store_result){0});
}

static void on_released(void *request, const struct problem *problem, const struct admin_result *result)
{
    if (!reply_problem(request, problem))
        route_get_restore(request);
}

void route_release(struct request *request)
{
    admin_release(request_services(request)->admin, request_actor(request), on_released, request);
}
