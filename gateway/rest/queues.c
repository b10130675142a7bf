/* The queue routes. */
#include "gateway/rest/handlers.h"

static json_t *view_with(const struct queue *queue, json_t *settings)
{
    json_t *view =
               json_pack("{s:s?,s:n,s:n,s:n}", "name", queue->name, "parent", "maxPriority", "maxRunTime"),
           *by_model = json_object();
    queue_usage_auto usage = queue_usage_of(queue);

    for (size_t i = 0; i < usage.used_by_model.count; i++)
        json_object_set_new(by_model, usage.used_by_model.items[i].name,
                            json_integer(quantity_ceiling(usage.used_by_model.items[i].value)));
    json_t *gpus = json_pack("{s:I,s:I,s:I,s:o?}", "used", (json_int_t)usage.gpus_used, "guaranteed",
                             (json_int_t)usage.gpus_guaranteed, "borrowed", (json_int_t)usage.gpus_borrowed,
                             "cap", usage.gpus_cap < 0 ? NULL : json_integer(usage.gpus_cap));
    json_object_update(view, settings);
    json_object_update_new(view, json_pack("{s:o,s:o,s:o,s:o,s:o,s:i,s:i}", "usedByModel", by_model, "used",
                                           resources_to_json(&usage.used), "borrowed",
                                           resources_to_json(&usage.borrowed), "reserved",
                                           resources_to_json(&usage.reserved), "gpus", gpus, "running",
                                           usage.running, "waiting", usage.waiting));
    return view;
}

json_t *queue_view(const struct queue *queue)
{
    return view_with(queue, queue->settings);
}

/* A dry run gives the settings that the queue would have, beside what it holds now. */
static json_t *tried_view(const struct admin_result *result)
{
    json_t *view = view_with(result->queue ? result->queue : &(struct queue){0}, result->tried);

    tree_set(view, "created", json_boolean(result->created));
    return view;
}

static void add_view(void *items, const struct queue *queue)
{
    json_array_append_new(items, queue_view(queue));
}

void route_list_queues(struct request *request)
{
    json_t *items = json_array();

    admin_each_queue(request_services(request)->admin, request_caller(request), add_view, items);
    reply_json(request, 200, json_pack("{s:o}", "items", items));
}

void route_get_queue(struct request *request)
{
    problem_auto problem = {0};
    const struct queue *queue = admin_find_queue(request_services(request)->admin, request_caller(request),
                                                 request_subject(request), &problem);

    if (queue)
        reply_json(request, 200, queue_view(queue));
    else
        reply_problem(request, &problem);
}

static void on_done(void *request, const struct problem *problem, const struct admin_result *result)
{
    if (reply_problem(request, problem))
        return;
    json_t *view = result->tried ? tried_view(result) : result->queue ? queue_view(result->queue) : NULL;
    if (view)
        json_object_update_new(view, json_pack("{s:o,s:O*}", "warnings",
                                               findings_to_json(&problem->findings, false), "changes",
                                               result->changes));
    reply_json(request, !view ? 204 : result->queue && result->created ? 201 : 200, view);
}

static void command(struct request *request, struct queue_command command)
{
    if (request_flag(request, "dryRun", &command.dry_run))
        admin_command_queue(request_services(request)->admin, request_actor(request),
                            request_subject(request), &command, on_done, request);
}

void route_apply_queue(struct request *request)
{
    const json_t *manifest = request_document(request, NULL);

    if (manifest)
        command(request, (struct queue_command){QUEUE_APPLY, manifest});
}

void route_patch_queue(struct request *request)
{
    const json_t *patch = request_document(request, NULL);

    if (patch && (json_is_object(patch) ||
                  request_refuse(request, PROBLEM_MALFORMED, NULL, "the body must be an object of settings")))
        command(request, (struct queue_command){QUEUE_PATCH, patch});
}

void route_delete_queue(struct request *request)
{
    command(request, (struct queue_command){QUEUE_DELETE});
}
