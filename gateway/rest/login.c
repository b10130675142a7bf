/* The routes for signing in. They need no token. */
#include "gateway/rest/handlers.h"

static void on_answer(void *request, const struct problem *problem, json_t *answer)
{
    if (!reply_problem(request, problem))
        reply_json(request, 200, json_incref(answer));
}

void route_describe_login(struct request *request)
{
    login_describe(request_services(request)->authenticator, on_answer, request);
}

void route_begin_device_login(struct request *request)
{
    login_begin_device(request_services(request)->authenticator, on_answer, request);
}

void route_redeem_login(struct request *request)
{
    const json_t *grant = request_document(request, "LoginGrant");

    if (grant)
        login_redeem(request_services(request)->authenticator, grant, on_answer, request);
}
