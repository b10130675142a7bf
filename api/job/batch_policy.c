#include "api/job/batch_policy.h"

#include <ctype.h>

/* Kubernetes's own limits. */
enum { MOST_RULES = 20, MOST_EXIT_CODES = 255 };

static int count_succeeded(const struct role_status *status)
{
    int count = 0;

    for (int index = 0; index < status->size; index++)
        count += status->marks[index] == SLOT_SUCCEEDED;
    return count;
}

static bool meets(const json_t *rule, const struct role_status *status)
{
    const char *list = tree_text(rule, "succeededIndexes");
    autofree uint8_t *listed = xcalloc((size_t)status->size, 1);
    int named = 0, succeeded = 0;

    status_mark_indexes(listed, status->size, list, SLOT_SUCCEEDED);
    for (int index = 0; index < status->size; index++) {
        named += !list || listed[index];
        succeeded += (!list || listed[index]) && status->marks[index] == SLOT_SUCCEEDED;
    }
    return succeeded && succeeded >= tree_int(rule, "succeededCount", named);
}

bool batch_meets_success_rule(const struct role *role, const struct role_status *status)
{
    TREE_EACH(rule, role->batch.success_rules)
        if (meets(rule, status))
            return true;
    return false;
}

bool batch_is_closed(const struct role *role, const struct role_status *status)
{
    return (role->batch.work_queue && count_succeeded(status)) || batch_meets_success_rule(role, status);
}

bool batch_is_complete(const struct role *role, const struct role_status *status, int live)
{
    return count_succeeded(status) == status->size || (!live && batch_is_closed(role, status));
}

static void check_exit_codes(const struct role *role, const json_t *on, const char *path,
                             struct findings *findings)
{
    const char *container = tree_text(on, "containerName");
    json_t *values = tree_get(on, "values");

    if (container && !tree_find(tree_get(role->template, "spec.containers"), "name", container) &&
        !tree_find(tree_get(role->template, "spec.initContainers"), "name", container))
        findings_error(findings, FORMAT("%s.containerName", path),
                       "the pod has no container \"%.80s\"; name one of its own", container);
    if (!json_array_size(values) || json_array_size(values) > MOST_EXIT_CODES)
        findings_error(findings, FORMAT("%s.values", path), "must have from 1 to %d exit codes",
                       MOST_EXIT_CODES);
    TREE_EACH(value, values)
        if (!json_integer_value(value) && tree_is(on, "operator", "In"))
            findings_error(findings, FORMAT("%s.values[%zu]", path, TREE_INDEX(value)),
                           "0 is no failure; remove it");
}

static void check_failure_rules(const struct role *role, const char *path, struct findings *findings)
{
    if (json_array_size(role->batch.failure_rules) > MOST_RULES)
        findings_error(findings, FORMAT("%s.rules", path), "has more than %d rules; join some", MOST_RULES);
    if (role->restart != RESTART_NEVER)
        findings_error(findings, path,
                       "needs pods that end when they fail; set the template's restartPolicy to Never");
    TREE_EACH(rule, role->batch.failure_rules) {
        const char *field = FORMAT("%s.rules[%zu]", path, TREE_INDEX(rule));
        const json_t *codes = tree_get(rule, "onExitCodes");

        if (!codes == !json_array_size(tree_get(rule, "onPodConditions")))
            findings_error(findings, field, "must have either onExitCodes or onPodConditions");
        if (codes)
            check_exit_codes(role, codes, FORMAT("%s.onExitCodes", field), findings);
        if (tree_is(rule, "action", "FailIndex") && role->batch.index_limit < 0)
            findings_error(findings, FORMAT("%s.action", field),
                           "FailIndex needs backoffLimitPerIndex; set that, or use FailJob");
    }
}

/* Returns how many indexes the list has, or -1 unless they rise and are all below `size`. */
static int64_t count_listed(const char *list, int size)
{
    int64_t count = 0, last = -1;

    for (char *rest = (char *)list; isdigit((unsigned char)*rest); rest++) {
        int64_t first = strtol(rest, &rest, 10), previous = last;

        last = *rest == '-' ? strtol(rest + 1, &rest, 10) : first;
        if (first <= previous || last < first || last >= size || (*rest && *rest != ','))
            break;
        count += last - first + 1;
        if (!*rest)
            return count;
    }
    return -1;
}

static void check_success_rules(const struct role *role, const char *path, struct findings *findings)
{
    if (!role->batch.indexed)
        findings_error(findings, path, "needs completionMode: Indexed; set that, or remove it");
    if (!json_array_size(role->batch.success_rules) ||
        json_array_size(role->batch.success_rules) > MOST_RULES)
        findings_error(findings, FORMAT("%s.rules", path), "must have from 1 to %d rules", MOST_RULES);
    TREE_EACH(rule, role->batch.success_rules) {
        const char *field = FORMAT("%s.rules[%zu]", path, TREE_INDEX(rule)),
                   *list = tree_text(rule, "succeededIndexes");
        int64_t listed = list ? count_listed(list, role->replicas) : role->replicas;

        if (!json_object_size(rule))
            findings_error(findings, field, "is empty; add succeededIndexes or succeededCount");
        else if (listed < 0)
            findings_error(findings, FORMAT("%s.succeededIndexes", field),
                           "must be rising indexes below %d, such as 0 or 0-2,5", role->replicas);
        else if (tree_int(rule, "succeededCount", 0) > listed)
            findings_error(findings, FORMAT("%s.succeededCount", field),
                           "is more than the %lld indexes that it counts; lower it", (long long)listed);
    }
}

void batch_check(const struct role *role, struct findings *findings)
{
    const struct batch_policy *batch = &role->batch;

    if (batch->failure_rules)
        check_failure_rules(role, ROLE_PATH(role, ".batch.podFailurePolicy"), findings);
    if (batch->success_rules)
        check_success_rules(role, ROLE_PATH(role, ".batch.successPolicy"), findings);
    if (batch->index_limit >= 0 && !batch->indexed)
        findings_error(findings, ROLE_PATH(role, ".batch.backoffLimitPerIndex"),
                       "needs completionMode: Indexed; set that, or use backoffLimit");
    if (batch->most_failed_indexes >= 0 && batch->index_limit < 0)
        findings_error(findings, ROLE_PATH(role, ".batch.maxFailedIndexes"),
                       "needs backoffLimitPerIndex; set that, or remove it");
    else if (batch->most_failed_indexes > role->replicas)
        findings_error(findings, ROLE_PATH(role, ".batch.maxFailedIndexes"),
                       "is more than the %d completions; lower it", role->replicas);
}
