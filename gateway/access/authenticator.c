/* Finds out who is calling, and holds them to their rate. */
#include "gateway/access/access.h"
#include "gateway/access/jwt.h"
#include "gateway/access/oidc.h"

#include <uthash.h>

/* A caller's bucket holds this long's worth of requests. */
#define BURST (2 * SECOND)

struct bucket {
    char *name;
    double full_at;
    UT_hash_handle hh;
};

struct authenticator {
    struct event_base *loop;
    const struct tokens *tokens;
    int64_t requests_a_second, admin_requests_a_second;
    struct oidc *oidc;
    struct bucket *buckets;
};

struct authenticator *authenticator_create(struct event_base *loop, const struct tokens *tokens)
{
    struct authenticator *authenticator = xcalloc(1, sizeof *authenticator);

    *authenticator = (struct authenticator){loop, tokens};
    return authenticator;
}

void authenticator_configure(struct authenticator *authenticator, const struct oidc_config *oidc,
                             int64_t requests_a_second, int64_t admin_requests_a_second)
{
    authenticator->requests_a_second = requests_a_second;
    authenticator->admin_requests_a_second = admin_requests_a_second;
    if (oidc && !authenticator->oidc)
        authenticator->oidc = oidc_create(authenticator->loop);
    if (authenticator->oidc)
        oidc_configure(authenticator->oidc, oidc);
}

struct oidc *authenticator_oidc(const struct authenticator *authenticator)
{
    return authenticator->oidc && oidc_config_of(authenticator->oidc) ? authenticator->oidc : NULL;
}

static struct caller *identify_by_oidc(const struct authenticator *authenticator, const char *token,
                                       struct key_wait *wait, struct problem *problem)
{
    json_auto_t *claims = NULL;
    struct error error;
    enum jwt_verdict verdict = jwt_verify(token, oidc_keys(authenticator->oidc),
                                          oidc_config_of(authenticator->oidc), clock_now(), &claims, &error);

    if (verdict == JWT_VALID)
        return jwt_caller(claims, oidc_config_of(authenticator->oidc));
    if (verdict == JWT_UNKNOWN_KEY && !wait->waited &&
        (wait->waited = oidc_refresh(authenticator->oidc, wait->again, wait->context)))
        return NULL;
    if (verdict == JWT_REFUSED || (wait->waited && !oidc_failure(authenticator->oidc)))
        problem_set(problem, PROBLEM_UNAUTHORIZED, NULL, "the token is refused: %s", error.text);
    else
        problem_set(problem, PROBLEM_UNAVAILABLE, NULL,
                    "the keys of the token's issuer cannot be had just now; try again");
    return NULL;
}

static struct caller *identify(const struct authenticator *authenticator, const char *token,
                               struct key_wait *wait, struct problem *problem)
{
    struct caller *caller = tokens_find(authenticator->tokens, token);

    if (caller)
        return caller_is_valid(caller, clock_now(), problem) ? caller_retain(caller) : NULL;
    if (authenticator_oidc(authenticator) && strchr(token, '.'))
        return identify_by_oidc(authenticator, token, wait, problem);
    problem_set(problem, PROBLEM_UNAUTHORIZED, NULL, "the token is not known here");
    return NULL;
}

static bool is_within_rate(struct authenticator *authenticator, const struct caller *caller,
                           struct problem *problem)
{
    int64_t rate = caller->access == ACCESS_ADMIN ? authenticator->admin_requests_a_second
                                                  : authenticator->requests_a_second;
    double now = (double)clock_steady();
    struct bucket *bucket;

    HASH_FIND_STR(authenticator->buckets, caller->name, bucket);
    if (!bucket) {
        bucket = xcalloc(1, sizeof *bucket);
        bucket->name = xstrdup(caller->name);
        HASH_ADD_KEYPTR(hh, authenticator->buckets, bucket->name, strlen(bucket->name), bucket);
    }
    double full_at = (bucket->full_at > now ? bucket->full_at : now) + (double)SECOND / (double)rate;
    if (full_at > now + (double)BURST)
        return problem_set(problem, PROBLEM_TOO_MANY, NULL,
                           "this token may make %lld requests a second; slow down", (long long)rate);
    bucket->full_at = full_at;
    return true;
}

struct caller *authenticator_admit(struct authenticator *authenticator, const char *token,
                                   struct key_wait *wait, struct problem *problem)
{
    struct caller *caller = identify(authenticator, token, wait, problem);

    if (caller && tokens_hold_back(authenticator->tokens, caller))
        problem_set(problem, PROBLEM_FORBIDDEN, NULL,
                    "the gateway was restored from a backup, and admits only admins until one of them runs "
                    "`muster restore --release`; jobs that run are not disturbed");
    else if (!caller || is_within_rate(authenticator, caller, problem))
        return caller;
    caller_release(caller);
    return NULL;
}

void authenticator_sweep(struct authenticator *authenticator)
{
    double now = (double)clock_steady();
    struct bucket *bucket, *next;

    HASH_ITER(hh, authenticator->buckets, bucket, next) {
        if (bucket->full_at > now)
            continue;
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): uthash allows deleting while iterating */
        HASH_DEL(authenticator->buckets, bucket);
        free(bucket->name);
        free(bucket);
    }
}
