/* Why a call was not carried out. Each of the gateway's APIs gives it in its own form. */
#pragma once

#include "api/schema/findings.h"

enum problem_kind {
    PROBLEM_NONE,
    PROBLEM_MALFORMED,
    PROBLEM_UNAUTHORIZED,
    PROBLEM_FORBIDDEN,
    PROBLEM_NOT_FOUND,
    PROBLEM_WRONG_METHOD,
    PROBLEM_CONFLICT,
    PROBLEM_NAME_TAKEN,
    PROBLEM_STALE, /* The object is not at the version that the caller expects. */
    PROBLEM_EXPIRED,
    PROBLEM_TOO_LARGE,
    PROBLEM_WRONG_MEDIA_TYPE,
    PROBLEM_INVALID,
    PROBLEM_TOO_MANY,
    PROBLEM_UNAVAILABLE,
    PROBLEM_COUNT
};

/* The findings can hold warnings though there is no problem. */
struct problem {
    enum problem_kind kind;
    struct findings findings;
};
#define problem_auto CLEANUP(problem_clear) struct problem

/* Returns false, so that a failing function can end with it. `field` may be NULL. */
bool problem_set(struct problem *problem, enum problem_kind kind, const char *field, const char *format, ...)
    PRINTF(4, 5);
/* These return whether all is well. The first makes any errors among the findings a problem of this kind. */
bool problem_check(struct problem *problem, enum problem_kind kind);
bool problem_check_store(struct problem *problem, const char *failure);
void problem_clear(struct problem *problem);

/* A precondition is what a caller expects of the object that they change. A field that is 0 or NULL holds for
 * any. */
struct precondition {
    const char *uid;
    int64_t version;
};

bool precondition_check(struct precondition expected, const char *uid, int64_t version,
                        struct problem *problem);
