/* Passes the steps of signing in on to the issuer. So a client needs only the gateway's address, and the
 * dashboard talks to no other host. The gateway keeps nothing of them. */
#include "base/url.h"
#include "gateway/access/access.h"
#include "gateway/access/jwt.h"
#include "gateway/access/oidc.h"

/* Anybody may call, so this bounds what the issuer gets from it. */
enum { MOST_UNDER_WAY = 16 };

struct login_relay {
    struct oidc *oidc;
    const struct oidc_config *config;
    bool begins;
    login_done *done;
    void *context;
};

static int under_way;

static const char *find_endpoint(const struct oidc *oidc, const char *name, struct problem *problem)
{
    const char *url = oidc ? tree_text(oidc_discovery(oidc), name) : NULL;

    if (!oidc || !oidc_config_of(oidc)->login.client_id)
        problem_set(problem, PROBLEM_NOT_FOUND, NULL,
                    "this gateway has no sign-in; use a token, or have an admin set oidc.login");
    else if (!oidc_discovery(oidc))
        problem_set(problem, PROBLEM_UNAVAILABLE, NULL, "the issuer cannot be reached just now; try again");
    else if (!oidc_is_safe_url(url))
        problem_set(problem, PROBLEM_NOT_FOUND, NULL, "the issuer has no %s that is https", name);
    return problem->kind ? NULL : url;
}

void login_describe(struct authenticator *authenticator, login_done *done, void *context)
{
    const struct oidc *oidc = authenticator_oidc(authenticator);
    problem_auto problem = {0};
    const char *url = find_endpoint(oidc, "authorization_endpoint", &problem);
    json_auto_t *answer =
        url ? json_pack("{s:s,s:s,s:s}", "authorizationEndpoint", url, "clientId",
                        oidc_config_of(oidc)->login.client_id, "scope", oidc_config_of(oidc)->login.scope)
            : NULL;

    done(context, &problem, answer);
}

static json_t *read_device_code(const json_t *body)
{
    enum { DEFAULT_INTERVAL = 5 };

    return json_pack(
        "{s:s,s:s,s:s,s:I,s:I}", "deviceCode", tree_text(body, "device_code"), "userCode",
        tree_text(body, "user_code"), "url",
        text_or(tree_text(body, "verification_uri_complete"),
                text_or(tree_text(body, "verification_uri"), tree_text(body, "verification_url"))),
        "expiresIn", (json_int_t)tree_int(body, "expires_in", 0), "interval",
        (json_int_t)tree_int(body, "interval", DEFAULT_INTERVAL));
}

static json_t *read_tokens(const struct login_relay *relay, const json_t *body, struct problem *problem)
{
    const char *field = relay->config->login.uses_access_token ? "access_token" : "id_token",
               *token = tree_text(body, field);
    json_auto_t *claims = NULL;
    struct error error = {"there is none"};
    enum jwt_verdict verdict =
        token ? jwt_verify(token, oidc_keys(relay->oidc), relay->config, clock_now(), &claims, &error)
              : JWT_REFUSED;
    int64_t life =
        claims ? tree_int(claims, "exp", 0) - clock_now() / SECOND : tree_int(body, "expires_in", 0);

    if (verdict != JWT_REFUSED)
        return json_pack("{s:s,s:s*,s:I}", "token", token, "refreshToken", tree_text(body, "refresh_token"),
                         "expiresIn", (json_int_t)life);
    problem_set(problem, PROBLEM_UNAUTHORIZED, NULL,
                "the issuer's %s will not do: %s; an admin should look at oidc.audience and oidc.login.token",
                field, error.text);
    return NULL;
}

static void on_reply(void *context, const struct http_reply *reply)
{
    autofree struct login_relay *relay = context;
    json_auto_t *body = tree_parse(reply->body);
    json_auto_t *answer = NULL;
    problem_auto problem = {0};

    under_way--;
    if (tree_is(body, "error", "authorization_pending") || tree_is(body, "error", "slow_down"))
        answer = json_pack("{s:b,s:b}", "pending", true, "slowDown", tree_is(body, "error", "slow_down"));
    else if (reply->status == 200)
        answer = relay->begins ? read_device_code(body) : read_tokens(relay, body, &problem);
    else if (reply->status / 100 == 4 && reply->status != 429)
        problem_set(&problem, PROBLEM_UNAUTHORIZED, NULL, "the issuer refuses it: %.200s",
                    text_or(tree_text(body, "error_description"),
                            text_or(tree_text(body, "error"), "it gives no reason")));
    if (!answer && !problem.kind)
        problem_set(&problem, PROBLEM_UNAVAILABLE, NULL, "the issuer gave no good answer; try again");
    relay->done(relay->context, &problem, answer);
}

/* `fields` are names and values in turn, and then NULL. */
static void pass_on(struct login_relay relay, const char *const *fields)
{
    problem_auto problem = {0};
    const char *url = find_endpoint(
        relay.oidc, relay.begins ? "device_authorization_endpoint" : "token_endpoint", &problem);
    text_auto form = {0};

    if (url && under_way == MOST_UNDER_WAY)
        problem_set(&problem, PROBLEM_TOO_MANY, NULL, "too many are signing in; try again");
    if (problem.kind) {
        relay.done(relay.context, &problem, NULL);
        return;
    }
    relay.config = oidc_config_of(relay.oidc);
    text_printf(&form, "/");
    url_add_query(&form, "client_id", relay.config->login.client_id);
    url_add_query(&form, "client_secret", relay.config->login.client_secret);
    url_add_query(&form, "scope", relay.begins ? relay.config->login.scope : NULL);
    for (; *fields; fields += 2)
        url_add_query(&form, fields[0], fields[1]);
    under_way++;
    http_start(oidc_http(relay.oidc),
               &(struct http_request){.method = "POST",
                                      .url = url,
                                      .accept = "application/json",
                                      .content_type = "application/x-www-form-urlencoded",
                                      .body = form.data + strlen("/?"),
                                      .route.ca = relay.config->ca,
                                      .timeout = 5 * SECOND,
                                      .on_done = on_reply,
                                      .context = memcpy(xcalloc(1, sizeof relay), &relay, sizeof relay)});
}

void login_begin_device(struct authenticator *authenticator, login_done *done, void *context)
{
    pass_on((struct login_relay){authenticator_oidc(authenticator), NULL, true, done, context},
            (const char *[]){NULL});
}

void login_redeem(struct authenticator *authenticator, const json_t *grant, login_done *done, void *context)
{
    const char *type = tree_text(grant, "deviceCode") ? "urn:ietf:params:oauth:grant-type:device_code"
                       : tree_text(grant, "code")     ? "authorization_code"
                                                      : "refresh_token";

    pass_on((struct login_relay){authenticator_oidc(authenticator), NULL, false, done, context},
            (const char *[]){"grant_type", type, "device_code", tree_text(grant, "deviceCode"), "code",
                             tree_text(grant, "code"), "code_verifier", tree_text(grant, "codeVerifier"),
                             "redirect_uri", tree_text(grant, "redirectUri"), "refresh_token",
                             tree_text(grant, "refreshToken"), NULL});
}
