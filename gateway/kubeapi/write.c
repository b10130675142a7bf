/* Create, update, patch, scale and delete. */
#include "api/job/allowance.h"
#include "base/json/document.h"
#include "gateway/kubeapi/exchange.h"

static void create(struct exchange *exchange);
static void update(struct exchange *exchange);

/* An apply creates what is missing, and updates what another caller has created meanwhile. */
static bool deal_with_problem(struct exchange *exchange, const struct problem *problem)
{
    struct write *write = &exchange->write;

    if (problem->kind == PROBLEM_NOT_FOUND && patch_is_apply(exchange)) {
        create(exchange);
    } else if (problem->kind == PROBLEM_NOT_FOUND && exchange->kind == &kind_pod) {
        /* That tells another job's pod, which may not be changed, from none at all. */
        pods_serve(exchange);
    } else if (problem->kind == PROBLEM_NOT_FOUND) {
        exchange_not_found(exchange);
    } else if (problem->kind == PROBLEM_NAME_TAKEN && patch_is_apply(exchange) && !write->retried) {
        write->retried = true;
        update(exchange);
    } else {
        return reply_problem(exchange->request, problem);
    }
    return true;
}

static void reply_written(struct exchange *exchange, const struct object_row *row)
{
    const struct write *write = &exchange->write;
    int status = write->creates ? 201 : 200;
    bool deletes = exchange_is(exchange, "DELETE");

    if (!deletes && write->dry_run)
        json_object_update_missing_new(tree_object(write->wanted, "metadata"),
                                       json_pack("{s:s*,s:s,s:i,s:o}", "namespace", exchange->namespace,
                                                 "uid", "dry-run", "generation", 1, "creationTimestamp",
                                                 tree_moment(clock_now() / SECOND * SECOND)));
    if (deletes || write->dry_run)
        reply_json(exchange->request, status, json_incref(write->wanted));
    else
        read_reply(exchange, status, row);
}

static void on_job(void *context, const struct problem *problem, const struct job_result *result)
{
    struct exchange *exchange = context;

    if (deal_with_problem(exchange, problem))
        return;
    struct object_row row = result->job ? object_row_of_job(result->job) : (struct object_row){0};
    if (result->job && result->changed)
        exchange_warn(exchange, job_row_warnings(result->job));
    if (exchange->write.creates)
        tree_set(exchange->write.wanted, "metadata.name", tree_string(row.name));
    reply_written(exchange, &row);
}

static void on_queue(void *context, const struct problem *problem, const struct admin_result *result)
{
    if (deal_with_problem(context, problem))
        return;
    exchange_warn(context, findings_to_json(&problem->findings, false));
    reply_written(context, result->object);
}

static void create(struct exchange *exchange)
{
    struct request *request = exchange->request;
    struct write *write = &exchange->write;
    problem_auto problem = {0};

    write->creates = true;
    if (!patch_for_creation(exchange, &problem))
        reply_problem(request, &problem);
    else if (exchange->kind)
        jobs_submit(exchange->jobs, request_actor(request),
                    &(struct job_submission){write->text, strlen(write->text), exchange->namespace,
                                             request_header(request, "Idempotency-Key"), .as_object = true,
                                             .dry_run = write->dry_run},
                    on_job, exchange);
    else
        admin_command_queue(exchange->admin, request_actor(request), NULL,
                            &(struct queue_command){QUEUE_CREATE, write->manifest, .dry_run = write->dry_run},
                            on_queue, exchange);
}

static void update(struct exchange *exchange)
{
    struct actor actor = request_actor(exchange->request);

    exchange->write.creates = false;
    if (exchange->kind)
        jobs_plan_command(exchange->jobs, actor,
                          &(struct job_key){NULL, exchange->namespace, exchange->name, exchange->resource},
                          patch_plan_job, exchange->write.size, on_job, exchange);
    else
        admin_plan_queue_command(exchange->admin, actor, exchange->name, patch_plan_queue, on_queue,
                                 exchange);
}

static bool is_allowed(const struct exchange *exchange)
{
    if (!exchange->name)
        return exchange_is(exchange, "POST") && (exchange->namespace || !exchange_is_namespaced(exchange));
    if (exchange_is(exchange, "DELETE"))
        return !exchange->subresource;
    return (exchange_is(exchange, "PUT") || exchange_is(exchange, "PATCH")) &&
           !text_equal(exchange->subresource, "status");
}

static bool is_binary(const struct exchange *exchange)
{
    return text_starts(request_header(exchange->request, "Content-Type"), "application/vnd.kubernetes.");
}

static void parse_body(void *context)
{
    struct exchange *exchange = context;
    struct write *write = &exchange->write;
    json_auto_t *documents = is_binary(exchange) ? json_pack("[o*]", protobuf_read(write->body, write->size))
                                                 : document_parse(write->body, write->size, &write->fault);

    write->sent = json_incref(json_array_get(documents, 0));
    write->malformed =
        !documents || json_array_size(documents) > 1 || (!write->sent && !exchange_is(exchange, "DELETE"));
    if (documents && write->malformed)
        error_set(&write->fault, "the body must hold one document");
    if (!allowance_take_document(&(struct allowance){LARGEST_ALLOWANCE}, write->sent,
                                 &write->excess.findings))
        json_decrefp(&write->sent);
}

static void on_parsed(void *context)
{
    struct exchange *exchange = context;
    struct request *request = exchange->request;
    struct write *write = &exchange->write;

    write->dry_run = request_query(request, "dryRun") ||
                     (exchange_is(exchange, "DELETE") && json_array_size(tree_get(write->sent, "dryRun")));
    if (!problem_check(&write->excess, PROBLEM_TOO_LARGE))
        reply_problem(request, &write->excess);
    else if (is_binary(exchange) && !write->sent)
        request_refuse(request, PROBLEM_WRONG_MEDIA_TYPE, NULL,
                       "Muster's gateway takes JSON or YAML; with `kubectl create`, add --dry-run=client -o "
                       "yaml and apply that");
    else if (write->malformed)
        request_refuse(request, PROBLEM_MALFORMED, NULL, "%s", write->fault.text);
    else if (exchange->target == TARGET_REVIEWS)
        reviews_answer(exchange);
    else if (exchange->target == TARGET_NAMESPACES)
        core_refuse_namespace(exchange);
    else if (exchange->companion)
        companions_write(exchange);
    else if (exchange->name)
        update(exchange);
    else
        create(exchange);
}

void write_object(struct exchange *exchange)
{
    struct write *write = &exchange->write;

    write->body = request_body(exchange->request, &write->size);
    if (!is_allowed(exchange))
        request_refuse(exchange->request, PROBLEM_WRONG_METHOD, NULL,
                       "Muster's gateway does not take this method here");
    else if (patch_check_type(exchange))
        jobs_work(exchange->jobs, jobs_size_text(write->body, write->size), parse_body, on_parsed, exchange);
}
