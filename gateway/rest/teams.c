/* The team routes. */
#include "gateway/rest/handlers.h"

static json_t *team_view(struct request *request, const struct queue *queue)
{
    struct admin *admin = request_services(request)->admin;
    json_t *clusters = json_array();
    const struct member *member;

    for (size_t i = 0; (member = admin_cluster_at(admin, i)); i++) {
        const char *trouble = admin_namespace_trouble(admin, member, queue->name);

        json_array_append_new(clusters, json_pack("{s:s,s:b,s:o*}", "name", member_name(member),
                                                  "hasNamespace", !trouble, "message", tree_string(trouble)));
    }
    return json_pack("{s:s,s:o,s:o}", "name", queue->name, "queue", queue_view(queue), "clusters", clusters);
}

struct team_listing {
    struct request *request;
    json_t *items;
};

static void add_team(void *context, const struct queue *queue)
{
    const struct team_listing *listing = context;

    if (queue->is_team)
        json_array_append_new(listing->items, team_view(listing->request, queue));
}

void route_list_teams(struct request *request)
{
    struct team_listing listing = {request, json_array()};

    admin_each_queue(request_services(request)->admin, request_caller(request), add_team, &listing);
    reply_json(request, 200, json_pack("{s:o}", "items", listing.items));
}

static void on_created(void *request, const struct problem *problem, const struct admin_result *result)
{
    if (reply_problem(request, problem))
        return;
    admin_keep_teams(request_services(request)->admin);
    json_t *view = team_view(request, result->queue);
    tree_set(view, "warnings", findings_to_json(&problem->findings, false));
    reply_json(request, 201, view);
}

void route_create_team(struct request *request)
{
    json_t *settings = request_document(request, "QueueSettings");

    if (!settings)
        return;
    json_object_update_missing_new(settings,
                                   json_pack("{s:s,s:s}", "shareBy", "Submitter", "usageHalfLife", "24h"));
    admin_command_queue(request_services(request)->admin, request_actor(request), NULL,
                        &(struct queue_command){QUEUE_CREATE, settings, .of_team = true}, on_created,
                        request);
}

static void on_cleared(void *request, json_t *outcomes)
{
    reply_json(request, 200, json_pack("{s:s,s:O}", "name", request_subject(request), "clusters", outcomes));
}

static void on_deleted(void *request, const struct problem *problem, const struct admin_result *result)
{
    server_check_streams(request_server(request));
    if (!reply_problem(request, problem))
        admin_clear_team(request_services(request)->admin, request_subject(request), on_cleared, request);
}

void route_delete_team(struct request *request)
{
    admin_command_queue(request_services(request)->admin, request_actor(request), request_subject(request),
                        &(struct queue_command){QUEUE_DELETE, .of_team = true}, on_deleted, request);
}
