/* Finds out who is calling, and holds them to their rate. */
#include "base/crypto.h"
#include "gateway/access/jwt.h"
#include "gateway/access/oidc.h"
#include "gateway/http/routes.h"

enum { REQUESTS_A_SECOND = 1000, ADMIN_REQUESTS_A_SECOND = 100000 };

static bool refuse(struct request *request, const char *why)
{
    request_add_header(request, "WWW-Authenticate", "Bearer");
    reply_problem(request, 401, NULL, "%s", why);
    return false;
}

static bool identify_by_oidc(struct request *request, const char *token, void (*again)(void *request))
{
    struct oidc *oidc = request->gateway->oidc;
    const json_t *config = tree_get(request->gateway->config, "oidc");
    json_auto_t *claims = NULL;
    struct error error;
    enum jwt_verdict verdict = jwt_verify(token, oidc_keys(oidc), config, clock_now(), &claims, &error);

    if (verdict == JWT_VALID) {
        request->caller = jwt_caller(claims, config);
        return true;
    }
    if (verdict == JWT_UNKNOWN_KEY && !request->awaited_keys &&
        (request->awaited_keys = oidc_refresh(oidc, again, request)))
        return false;
    if (verdict == JWT_REFUSED || (request->awaited_keys && !oidc_failure(oidc)))
        return refuse(request, FORMAT("the token is refused: %s", error.text));
    reply_problem(request, 503, NULL, "the keys of the token's issuer cannot be had just now; try again");
    return false;
}

/* Tokens are looked up by their hash, so the time that takes tells nothing of them. */
static bool identify(struct request *request, void (*again)(void *request))
{
    const char *header = request_header(request, "Authorization");

    if (!header || strncasecmp(header, "Bearer ", 7) != 0)
        return refuse(request, "send `Authorization: Bearer TOKEN`; the admin's is in " ADMIN_TOKEN_FILE
                               " in the gateway's data folder");
    const char *token = header + 7 + strspn(header + 7, " ");
    request->caller = json_incref(json_object_get(request->gateway->tokens, crypto_sha256_text(token).hex));
    if (request->caller)
        return !caller_has_expired(request->caller, clock_now()) ||
               refuse(request, "the token has expired; ask an admin for a new one");
    return request->gateway->oidc && strchr(token, '.') ? identify_by_oidc(request, token, again)
                                                        : refuse(request, "the token is not known here");
}

bool auth_admit(struct request *request, void (*again)(void *request))
{
    const json_t *limits = tree_get(request->gateway->config, "limits");

    if (!identify(request, again))
        return false;
    int64_t rate = caller_access(request->caller) == ACCESS_ADMIN
                       ? tree_int(limits, "adminRequestsPerSecond", ADMIN_REQUESTS_A_SECOND)
                       : tree_int(limits, "requestsPerSecond", REQUESTS_A_SECOND);
    if (rates_admit(&request->gateway->rates, tree_text(request->caller, "name"), rate, clock_steady()))
        return true;
    reply_problem(request, 429, NULL, "this token may make %lld requests a second; slow down",
                  (long long)rate);
    return false;
}

bool auth_require(struct request *request, enum access access)
{
    if (caller_access(request->caller) >= access)
        return true;
    if (tree_get(request->caller, "role"))
        reply_problem(request, 403, NULL, "this needs the role %s, and the token has %s",
                      access_names[access], tree_text(request->caller, "role"));
    else
        reply_problem(request, 403, NULL,
                      "none of the token's groups has a role here; an admin maps them in oidc.groups");
    return false;
}

bool auth_require_namespace(struct request *request, const char *namespace)
{
    if (caller_may_change(request->caller, namespace))
        return true;
    reply_problem(request, 403, "metadata.namespace",
                  "the token may change no job in namespace %.100s; `muster whoami` shows its own",
                  namespace);
    return false;
}
