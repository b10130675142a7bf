/* The node routes. */
#include "gateway/rest/handlers.h"

struct node_listing {
    const char *cluster;
    json_t *items;
};

static json_t *node_view(const char *cluster, const struct node_summary *node)
{
    const json_t *record = node->record;
    bool ending = text_equal(node->state, "Ending");

    /* clang-format off */
    return json_pack("{s:s,s:o,s:o,s:o?,s:o?,s:o?,s:o?,s:I,s:o?,s:o?,s:o?,s:o?}",
                     "cluster", cluster,
                     "name", tree_string(node->name),
                     "state", tree_string(node->state),
                     "pool", tree_string(node->pool),
                     "model", tree_string(node->model),
                     "gpus", node->gpus < 0 ? NULL : json_integer(node->gpus),
                     "used", node->gpus < 0 ? NULL : json_integer(node->used),
                     "faults", (json_int_t)tree_int(record, "faults", 0),
                     "faultedAt", tree_moment(tree_time(record, "faultedAt")),
                     "reason", tree_string(tree_text(record, ending ? "notice" : "reason")),
                     "message", tree_string(ending ? "it announces its end" : tree_text(record, "message")),
                     "until", tree_moment(text_equal(node->state, "Suspect") ? tree_time(record, "suspectUntil")
                                          : text_equal(node->state, "LeftOut") && !tree_true(record, "barred") ? tree_time(record, "leftOutUntil")
                                          : 0));
    /* clang-format on */
}

static void add_node(void *context, const struct node_summary *node)
{
    const struct node_listing *listing = context;

    json_array_append_new(listing->items, node_view(listing->cluster, node));
}

json_t *marked_nodes_view(const struct member *member)
{
    json_t *items = json_array();

    TREE_EACH_FIELD(record, member_health(member).nodes)
        if (tree_text(record.value, "standing"))
            json_array_append_new(
                items, node_view(member_name(member),
                                 &(struct node_summary){record.key, tree_text(record.value, "standing"),
                                                        record.value, .gpus = -1}));
    return items;
}

void route_list_nodes(struct request *request)
{
    problem_auto problem = {0};
    const struct member *member =
        admin_find_cluster(request_services(request)->admin, request_subject(request), &problem);

    if (reply_problem(request, &problem))
        return;
    struct node_listing listing = {member_name(member), json_array()};
    bool complete = admin_each_node(member, add_node, &listing);
    reply_json(request, 200, json_pack("{s:o,s:b}", "items", listing.items, "complete", complete));
}

static void on_done(void *request, const struct problem *problem, const struct admin_result *result)
{
    if (!reply_problem(request, problem))
        reply_json(request, 204, NULL);
}

static void order(struct request *request, bool cordoned)
{
    const json_t *body = request_document(request, "NodeOrder");

    if (body)
        admin_cordon(request_services(request)->admin, request_actor(request), request_subject(request),
                     tree_text(body, "node"), cordoned, on_done, request);
}

void route_cordon(struct request *request)
{
    order(request, true);
}

void route_uncordon(struct request *request)
{
    order(request, false);
}
