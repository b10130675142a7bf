/* The queue routes. A change holds once it is on disk; jobs that already run are never stopped for it. */
#include "api/names.h"
#include "api/queue.h"
#include "base/document.h"
#include "gateway/http/routes.h"

enum { MOST_QUEUES = 4096 };

struct edit {
    struct request *request;
    struct queue *queue;
    json_t *settings, *warnings;
};

static json_int_t whole_accelerators(const struct resources *resources)
{
    return resources_accelerators(resources) / QUANTITY_ONE;
}

/* Leaves out what is zero, and sets the models aside. */
static void split_amounts(const struct resources *amounts, struct resources *plain, json_t *by_model)
{
    for (size_t i = 0; i < amounts->count; i++) {
        const struct amount *amount = &amounts->items[i];

        if (amount->value > 0 && *amount->name == *MODEL_MARK)
            json_object_set_new(by_model, amount->name + 1, json_integer(amount->value / QUANTITY_ONE));
        else if (amount->value > 0)
            resources_set(plain, amount->name, amount->value);
    }
}

static void count_jobs(const struct queue *queue, int *running, int *waiting)
{
    *running += queue->running;
    *waiting += queue->waiting;
    for (const struct queue *child = queue->children; child; child = child->sibling)
        count_jobs(child, running, waiting);
}

bool queues_show(const struct queue *queue, const json_t *caller)
{
    TREE_EACH(namespace, (json_t *)caller_namespaces(caller))
        if (queue_takes_namespace(queue, json_string_value(namespace)))
            return true;
    return !caller_namespaces(caller);
}

json_t *queue_view(const struct queue *queue)
{
    json_t *view = json_pack("{s:s,s:n,s:n}", "name", queue->name, "parent", "maxPriority");
    resources_auto used = {0};
    resources_auto reserved = {0};
    resources_auto borrowed = {0};
    int running = 0, waiting = 0;
    bool caps_gpus = false;

    json_object_update(view, queue->settings);
    split_amounts(&queue->used, &used, tree_object(view, "usedByModel"));
    split_amounts(&queue->reserved, &reserved, NULL);
    for (size_t i = 0; i < used.count; i++) {
        int64_t over = used.items[i].value - resources_get(&queue->guarantee, used.items[i].name);

        if (over > 0)
            resources_set(&borrowed, used.items[i].name, over);
    }
    for (size_t i = 0; i < queue->cap.count; i++)
        caps_gpus |= resource_is_accelerator(queue->cap.items[i].name);
    count_jobs(queue, &running, &waiting);
    json_object_update_new(
        view, json_pack("{s:o,s:o,s:o,s:{s:I,s:I,s:I,s:o?},s:i,s:i}", "used", resources_to_json(&used),
                        "borrowed", resources_to_json(&borrowed), "reserved", resources_to_json(&reserved),
                        "gpus", "used", whole_accelerators(&used), "guaranteed",
                        whole_accelerators(&queue->guarantee), "borrowed", whole_accelerators(&borrowed),
                        "cap", caps_gpus ? json_integer(whole_accelerators(&queue->cap)) : NULL, "running",
                        running, "waiting", waiting));
    return view;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(const struct queue *const *)a)->name, (*(const struct queue *const *)b)->name);
}

static void add_views(json_t *items, const struct queue *siblings, const json_t *caller)
{
    autofree const struct queue **sorted = NULL;
    size_t count = 0;

    for (; siblings; siblings = siblings->sibling)
        if (siblings->settings && queues_show(siblings, caller))
            *APPEND(sorted, count) = siblings;
    mem_sort(sorted, count, sizeof *sorted, compare_names);
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(items, queue_view(sorted[i]));
        add_views(items, sorted[i]->children, caller);
    }
}

void route_list_queues(struct request *request)
{
    json_t *items = json_array();

    add_views(items, request->gateway->scheduler->queues.top, request->caller);
    reply_json(request, 200, json_pack("{s:o}", "items", items));
}

static struct queue *find(struct request *request)
{
    struct queue *queue = queue_find(&request->gateway->scheduler->queues, request->subject);

    if (queue && !queues_show(queue, request->caller))
        queue = NULL;
    if (!queue)
        reply_problem(request, 404, NULL, "there is no queue \"%.100s\"; `muster queue list` shows them",
                      request->subject);
    return queue;
}

void route_get_queue(struct request *request)
{
    const struct queue *queue = find(request);

    if (queue)
        reply_json(request, 200, queue_view(queue));
}

static void on_saved(void *context, json_t *result, const char *failure)
{
    autofree struct edit *edit = context;
    struct gateway *gateway = edit->request->gateway;
    bool is_new = !edit->queue->settings;

    edit->queue->changing = edit->queue->deleting = false;
    if (!reply_store_failure(edit->request, failure)) {
        scheduler_set_queue(gateway->scheduler, edit->queue->name, edit->settings);
        gateway_schedule(gateway);
        gateway_announce(gateway);
        json_t *view = edit->settings ? queue_view(edit->queue) : NULL;
        if (view)
            tree_set(view, "warnings", json_incref(edit->warnings));
        reply_json(edit->request, !view ? 204 : is_new ? 201 : 200, view);
    }
    json_decref(edit->settings);
    json_decref(edit->warnings);
}

static void save(struct request *request, struct queue *queue, json_t *settings, const json_t *manifest,
                 const struct findings *findings)
{
    if (queue->changing) {
        reply_problem(request, 409, NULL, "queue %s is being changed; try again", queue->name);
        return;
    }
    /* Only a layer can pass this parameter. */
    if (request_query(request, "dryRun")) {
        reply_json(
            request, 200,
            json_pack("{s:O*,s:o}", "settings", settings, "warnings", findings_to_json(findings, false)));
        return;
    }
    struct edit *edit = xcalloc(1, sizeof *edit);
    *edit = (struct edit){request, queue, json_incref(settings), findings_to_json(findings, false)};
    queue->changing = true;
    queue->deleting = !settings;
    autofree char *detail = tree_dump(settings);
    request_audit(request, settings ? "queue.apply" : "queue.delete", queue->name, detail);
    store_save_queue(request->gateway->store, queue->name, settings, manifest, on_saved, edit);
}

static void check_guarantees(const struct queue *parent, const json_t *settings, const char *field,
                             struct findings *findings)
{
    resources_auto sum = {0};

    resources_read(&sum, tree_get(settings, "guarantee"));
    for (const struct queue *other = parent->children; other; other = other->sibling)
        if (!tree_is(settings, "name", other->name))
            resources_add(&sum, &other->guarantee, 1);
    for (size_t i = 0; i < parent->cap.count; i++)
        if (resources_get(&sum, parent->cap.items[i].name) > parent->cap.items[i].value)
            findings_warn(
                findings, field,
                "the queues under %s are guaranteed more %s than its cap, so not all can have theirs at once",
                parent->name, parent->cap.items[i].name);
}

static void check_place(const struct queues *queues, const json_t *settings, const char *field,
                        struct findings *findings)
{
    const char *name = tree_text(settings, "parent");
    const struct queue *own = queue_find(queues, tree_text(settings, "name")),
                       *parent = queue_find(queues, name);

    if (!own && HASH_COUNT(queues->all) >= MOST_QUEUES)
        findings_error(findings, "", "there are %d queues already, which is the most", MOST_QUEUES);
    if (tree_is(settings, "name", name) || (own && queue_is_within(parent, own)))
        findings_error(findings, field, "would put the queue below itself; name another");
    else if (name && (parent ? parent->deleting : !text_equal(name, ROOT_QUEUE)))
        findings_error(findings, field, "there is no queue \"%s\"; apply it first", name);
    else if (parent && parent->jobs)
        findings_error(findings, field,
                       "queue %s has unfinished jobs, and one that groups others can have none; wait for "
                       "them, or name another",
                       name);
    else if (parent)
        check_guarantees(parent, settings, field, findings);
}

/* Volcano's form cannot say these, so it must not lift them. */
static void keep_own_limits(json_t *settings, const struct queue *queue)
{
    static const char *const fields[] = {"namespaces", "modelCaps", "maxPriority"};

    for (size_t i = 0; queue && i < ARRAY_LEN(fields); i++)
        tree_copy(settings, fields[i], queue->settings, fields[i]);
}

void route_apply_queue(struct request *request)
{
    struct queues *queues = &request->gateway->scheduler->queues;
    struct error error;
    json_auto_t *document = document_parse_one(request->body, request->length, &error);
    findings_auto findings = {0};

    if (!document) {
        reply_problem(request, 400, "", "%s", error.text);
        return;
    }
    bool bare = !tree_get(document, "kind");
    json_auto_t *settings = queue_read(document, &findings);
    if (settings && request->subject && !tree_is(settings, "name", request->subject))
        findings_error(&findings, bare ? "name" : "metadata.name", "differs from the name in the path");
    if (settings && tree_is(document, "apiVersion", VOLCANO_QUEUE_API_VERSION))
        keep_own_limits(settings, queue_find(queues, tree_text(settings, "name")));
    if (settings)
        check_place(queues, settings, bare ? "parent" : "spec.parent", &findings);
    if (findings.errors)
        reply_findings(request, 422, &findings);
    else
        save(request, queue_get(queues, tree_text(settings, "name")), settings, document, &findings);
}

void route_delete_queue(struct request *request)
{
    struct queue *queue = find(request);

    if (!queue)
        return;
    if (text_equal(queue->name, DEFAULT_QUEUE))
        reply_problem(request, 409, NULL, "the default queue always exists; to stop its use, close it");
    else if (queue->children)
        reply_problem(request, 409, NULL, "queue %s is the parent of %s; delete or move that first",
                      queue->name, queue->children->name);
    else if (queue->jobs)
        reply_problem(request, 409, NULL,
                      "queue %s still has %d unfinished job%s; close it and wait, or cancel them",
                      queue->name, queue->jobs, text_plural(queue->jobs));
    else
        save(request, queue, NULL, NULL, &(struct findings){0});
}
