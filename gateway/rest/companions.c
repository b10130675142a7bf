/* Listing and deleting companions, and uploading code. */
#include "gateway/rest/handlers.h"

static const char *namespace_of(const struct request *request)
{
    return text_or(request_query(request, "namespace"), caller_home(request_caller(request)));
}

void route_list_companions(struct request *request)
{
    reply_json(request, 200,
               json_pack("{s:o}", "items",
                         jobs_name_companions(request_services(request)->jobs, request_caller(request),
                                              request_query(request, "namespace"))));
}

void route_list_profiles(struct request *request)
{
    reply_json(request, 200,
               json_pack("{s:o}", "items",
                         jobs_list_profiles(request_services(request)->jobs, request_caller(request))));
}

static bool plan_deletion(void *request, const json_t *current, const json_t *stored,
                          struct companion_command *command, struct problem *problem)
{
    command->verb = COMPANION_DELETE;
    request_flag(request, "dryRun", &command->dry_run);
    if (!current && !*companion_shown_namespace(request_query(request, "kind"), "any"))
        return problem_set(problem, PROBLEM_NOT_FOUND, NULL, "there is no %s \"%.100s\"",
                           request_query(request, "kind"), request_subject(request));
    return current ||
           problem_set(problem, PROBLEM_NOT_FOUND, NULL, "namespace %.63s has no %s \"%.100s\"",
                       namespace_of(request), request_query(request, "kind"), request_subject(request));
}

static void on_deleted(void *request, const struct problem *problem, const json_t *object)
{
    if (!reply_problem(request, problem))
        reply_json(request, 204, NULL);
}

void route_delete_companion(struct request *request)
{
    const struct companion_kind *kind = companion_kind_named(request_query(request, "kind"));
    text_auto kinds = {0};
    bool dry_run;

    if (!request_flag(request, "dryRun", &dry_run))
        return;
    for (size_t i = 0; i < companion_kind_count; i++)
        text_join(&kinds, ", ", "%s", companion_kinds[i].name);
    if (kind)
        jobs_plan_companion(request_services(request)->jobs, request_actor(request),
                            (struct companion_key){kind, namespace_of(request), request_subject(request)},
                            plan_deletion, on_deleted, request);
    else
        request_refuse(request, PROBLEM_MALFORMED, "kind", "must be one of %s", kinds.data);
}

static struct companions *code_store(struct request *request)
{
    problem_auto problem = {0};
    struct companions *store = jobs_code_store(request_services(request)->jobs, request_caller(request),
                                               namespace_of(request), &problem);

    reply_problem(request, &problem);
    return store;
}

static void on_uploaded(void *request, const struct problem *problem, const json_t *reply)
{
    if (!reply_problem(request, problem))
        reply_json(request, reply ? 200 : 204, json_incref((json_t *)reply));
}

void route_offer_code(struct request *request)
{
    struct companions *store = code_store(request);
    const json_t *offer = store ? request_document(request, "ArchiveOffer") : NULL;

    if (offer)
        code_offer(store, namespace_of(request), tree_get(offer, "parts"), on_uploaded, request);
}

void route_upload_code(struct request *request)
{
    size_t length;
    const char *bytes = request_body(request, &length);
    struct companions *store = code_store(request);

    if (store)
        code_upload(store, namespace_of(request), request_subject(request), bytes, length, on_uploaded,
                    request);
}
