#include "api/schema/problem.h"

bool problem_set(struct problem *problem, enum problem_kind kind, const char *field, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    autofree char *message = text_vformat(format, args);
    va_end(args);
    problem_clear(problem);
    problem->kind = kind;
    findings_error(&problem->findings, text_or(field, ""), "%s", message);
    return false;
}

bool problem_check(struct problem *problem, enum problem_kind kind)
{
    if (problem->findings.errors)
        problem->kind = kind;
    return !problem->kind;
}

bool problem_check_store(struct problem *problem, const char *failure)
{
    return !failure || problem_set(problem, PROBLEM_UNAVAILABLE, NULL,
                                   "the store failed, and nothing was changed: %s", failure);
}

void problem_clear(struct problem *problem)
{
    findings_clear(&problem->findings);
    problem->kind = PROBLEM_NONE;
}

bool precondition_check(struct precondition expected, const char *uid, int64_t version,
                        struct problem *problem)
{
    return ((!expected.uid || text_equal(expected.uid, uid)) &&
            (!expected.version || expected.version == version)) ||
           problem_set(
               problem, PROBLEM_STALE, NULL,
               "the object has been modified; please apply your changes to the latest version and try again");
}
