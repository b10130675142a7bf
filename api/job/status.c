#include "api/job/status.h"

#include "api/kube/names.h"
#include "base/clock.h"

static const char *const phase_names[] = {"Queued",    "Provisioning", "Starting",  "Running", "Stopping",
                                          "Suspended", "Returned",     "Succeeded", "Failed"};
static const char *const scheduler_names[] = {"muster", "volcano", "coscheduling"};
static const char *const mark_fields[SLOT_MARKS] = {NULL, "startedIndexes", "succeededIndexes",
                                                    "failedIndexes"};

const char *phase_name(enum phase phase)
{
    return phase_names[phase];
}

enum phase phase_named(const char *name)
{
    return max_int(text_index(name, phase_names, ARRAY_LEN(phase_names)), 0);
}

bool phase_is_final(enum phase phase)
{
    return phase == PHASE_SUCCEEDED || phase == PHASE_FAILED;
}

bool status_reason_is_of_peers(const char *reason)
{
    return text_equal(reason, REASON_PEER_FAILED) || text_equal(reason, REASON_PEER_STOPPED);
}

static int64_t priced_share(const json_t *role)
{
    return tree_get(role, "podCost")
               ? max64(min64(tree_int(role, "pricedShare", QUANTITY_ONE), QUANTITY_ONE), 0)
               : 0;
}

int status_count_stopped(const struct role_status *role)
{
    int started = 0;

    for (int i = 0; i < role->size; i++)
        started += role->marks[i] == SLOT_STARTED;
    return max_int(started - role->active, 0);
}

const struct role_status *status_role(const struct status *status, const char *name, int likely)
{
    static const struct role_status absent;

    if (likely < status->role_count && text_equal(status->roles[likely].name, name))
        return &status->roles[likely];
    ARRAY_EACH(role, status->roles, status->role_count)
        if (text_equal(role->name, name))
            return role;
    return &absent;
}

const json_t *status_condition(const struct status *status, const char *type)
{
    return tree_find(status->conditions, "type", type);
}

void status_resize_role(struct role_status *role, int size)
{
    role->marks = xrealloc(role->marks, (size_t)size);
    if (role->counts)
        role->counts = xrealloc(role->counts, (size_t)size * sizeof *role->counts);
    for (int i = role->size; i < size; i++) {
        role->marks[i] = SLOT_NEW;
        if (role->counts)
            role->counts[i] = (struct slot_counts){0};
    }
    role->size = size;
}

struct slot_counts status_counts(const struct role_status *role, int index)
{
    return role->counts ? role->counts[index] : (struct slot_counts){0};
}

struct slot_counts *status_edit_counts(struct role_status *role, int index)
{
    if (!role->counts)
        role->counts = xcalloc((size_t)role->size, sizeof *role->counts);
    return &role->counts[index];
}

void status_refresh_role(struct role_status *role)
{
    free(role->counts);
    role->counts = NULL;
    role->retries = role->streak = 0;
    role->started_at = 0;
}

/* As FIRST[-LAST]:RETRIES[:SEEN:OWN:EXCUSES] with commas, for the indexes that are not finished. They share
 * one field because an API server drops a field that its CRD lacks, and a restart would then be counted anew.
 */
static json_t *write_counts(const struct role_status *role)
{
    text_auto list = {0};

    for (int first = 0, last; role->counts && first < role->size; first = last + 1) {
        const struct slot_counts *counts = &role->counts[first];
        bool of_pod = counts->restarts_seen || counts->excuses;

        last = first;
        if (role->marks[first] >= SLOT_SUCCEEDED || !(of_pod || counts->retries))
            continue;
        while (of_pod && last + 1 < role->size &&
               memcmp(counts, &role->counts[last + 1], sizeof *counts) == 0)
            last++;
        text_join(&list, ",", "%d%s:%d", first, last > first ? FORMAT("-%d", last) : "", counts->retries);
        if (of_pod)
            text_printf(&list, ":%d:%d:%d", counts->restarts_seen, counts->restarts_own, counts->excuses);
    }
    return tree_string(list.data);
}

static void read_counts(struct role_status *role, const char *list)
{
    for (char *rest = (char *)list; rest && *rest; rest = *rest == ',' ? rest + 1 : NULL) {
        int64_t first = strtol(rest, &rest, 10), last = *rest == '-' ? strtol(rest + 1, &rest, 10) : first;
        int counts[4] = {0};

        for (size_t i = 0; i < ARRAY_LEN(counts) && *rest == ':'; i++)
            counts[i] = (int)max64(min64(strtol(rest + 1, &rest, 10), INT32_MAX / 2), 0);
        for (int64_t index = max64(first, 0); index <= last && index < role->size; index++)
            *status_edit_counts(role, (int)index) =
                (struct slot_counts){counts[0], counts[1], counts[2], counts[3]};
    }
}

char *status_indexes(const struct role_status *role, enum slot_mark mark)
{
    struct text list = {0};

    for (int first = 0; first < role->size; first++) {
        int last = first;

        if (role->marks[first] != mark)
            continue;
        while (last + 1 < role->size && role->marks[last + 1] == mark)
            last++;
        text_join(&list, ",", "%d", first);
        if (last > first)
            text_printf(&list, "%c%d", last > first + 1 ? '-' : ',', last);
        first = last;
    }
    return text_take(&list);
}

void status_mark_indexes(uint8_t *marks, int size, const char *list, enum slot_mark mark)
{
    for (char *rest = (char *)list; rest && *rest; rest = *rest == ',' ? rest + 1 : NULL) {
        int64_t first = strtol(rest, &rest, 10), last = *rest == '-' ? strtol(rest + 1, &rest, 10) : first;

        for (int64_t i = max64(first, 0); i <= last && i < size; i++)
            marks[i] = mark;
    }
}

static int count_at(const json_t *object, const char *path, int fallback)
{
    return (int)max64(0, min64(tree_int(object, path, fallback), INT32_MAX / 2));
}

static void read_role(struct status *status, const char *name, const json_t *object, int default_size)
{
    struct role_status *role = &status->roles[status->role_count++];

    *role = (struct role_status){.name = xstrdup(name),
                                 .model = xstrdup(tree_text(object, "model")),
                                 .pod_cost = tree_int(object, "podCost", 0),
                                 .priced = priced_share(object),
                                 .active = count_at(object, "active", 0),
                                 .ready = count_at(object, "ready", 0),
                                 .succeeded = count_at(object, "succeeded", 0),
                                 .failed = count_at(object, "failed", 0)};
    role->holding = count_at(object, "holding", role->active);
    role->pod_changes = json_incref(tree_get(object, "podChanges"));
    role->gpu_part = count_at(object, "gpuPart", 0) % QUANTITY_ONE;
    role->stuck = count_at(object, "stuck", 0);
    resources_read(&role->requests, tree_get(object, "requests"));
    status_resize_role(role, min_int(count_at(object, "replicas", default_size), JOB_MOST_PODS));
    for (int mark = SLOT_STARTED; mark < SLOT_MARKS; mark++)
        status_mark_indexes(role->marks, role->size, tree_text(object, mark_fields[mark]), mark);
    role->retries = count_at(object, "retries", 0);
    role->streak = count_at(object, "failuresInARow", 0);
    role->restarts = count_at(object, "restarts", 0);
    role->started_at = tree_time(object, "startTime");
    read_counts(role, tree_text(object, "indexRetries"));
}

void status_read(struct status *status, const json_t *object, const struct job *job)
{
    const json_t *roles = tree_get(object, "roles");
    json_t *conditions = tree_get(object, "conditions"), *incidents = tree_get(object, "incidents");

    *status = (struct status){
        .exists = tree_get(object, "phase") != NULL,
        .phase = phase_named(tree_text(object, "phase")),
        .reason = xstrdup(text_or(tree_text(object, "reason"), "")),
        .message = xstrdup(text_or(tree_text(object, "message"), "")),
        .generation = tree_int(object, "observedGeneration", 0),
        .converted_name = xstrdup(tree_text(object, "convertedName")),
        .admitted = tree_true(object, "admitted"),
        .yielded = tree_true(object, "yielded"),
        .growth = json_deep_copy(tree_get(object, "growth")),
        .round = count_at(object, "round", 0),
        .retries = count_at(object, "retries", 0),
        .restarts = count_at(object, "restarts", 0),
        .recoveries = count_at(object, "recoveries", 0),
        .recoveries_forgiven = count_at(object, "recoveriesForgiven", 0),
        .start_failures = count_at(object, "startFailures", 0),
        .whole_restarts = count_at(object, "wholeRestarts", 0),
        .pods_bound = tree_true(object, "podsBound"),
        .failed_on = xstrdup(tree_text(object, "failedOn")),
        .cleared_at = tree_time(object, "clearedAt"),
        .fails_anywhere = tree_true(object, "failsAnywhere"),
        .last_nodes = xstrdup(tree_text(object, "lastNodes")),
        .started_at = tree_time(object, "startTime"),
        .finished_at = tree_time(object, "completionTime"),
        .waiting_since = tree_time(object, "waitingSince"),
        .retry_at = tree_time(object, "retryAt"),
        .cause_reason = xstrdup(tree_text(object, "cause.reason")),
        .cause = xstrdup(tree_text(object, "cause.message")),
        .failure_reason = xstrdup(tree_text(object, "failure.reason")),
        .failure = xstrdup(tree_text(object, "failure.message")),
        .incidents = json_is_array(incidents) ? json_deep_copy(incidents) : NULL,
        .aftermath_until = tree_time(object, "aftermath.until"),
        .aftermath_of = count_at(object, "aftermath.of", 0),
        .aftermath_node = xstrdup(tree_text(object, "aftermath.node")),
        .awaits_peers = tree_true(object, "awaitsPeers"),
        .scheduler = max_int(
            text_index(tree_text(object, "gangScheduler"), scheduler_names, ARRAY_LEN(scheduler_names)), 0),
        .roles = xcalloc(job ? (size_t)job->role_count : json_object_size(roles), sizeof *status->roles),
        .conditions = json_is_array(conditions) ? json_copy(conditions) : json_array(),
    };
    for (int i = 0; job && i < job->role_count; i++)
        read_role(status, job->roles[i].name, json_object_get(roles, job->roles[i].name),
                  job->roles[i].replicas);
    TREE_EACH_FIELD(role, job ? NULL : roles)
        read_role(status, role.key, role.value, 0);
    string_list_read(&status->avoided, tree_get(object, "avoidedNodes"));
    TREE_EACH(uid, tree_get(object, "discardedPods"))
        *APPEND(status->discarded, status->discarded_count) = xstrdup(text_or(json_string_value(uid), ""));
}

static json_t *unless_zero(int64_t count)
{
    return count ? json_integer(count) : NULL;
}

static json_t *role_to_json(const struct role_status *role)
{
    json_t *object = json_pack("{s:i,s:i,s:i,s:i,s:i}", "replicas", role->size, "active", role->active,
                               "ready", role->ready, "succeeded", role->succeeded, "failed", role->failed);

    tree_set(object, "holding", role->holding != role->active ? json_integer(role->holding) : NULL);
    tree_set(object, "stuck", unless_zero(role->stuck));
    tree_set(object, "requests", role->requests.count ? resources_to_json(&role->requests) : NULL);
    tree_set(object, "podChanges", json_incref(role->pod_changes));
    tree_set(object, "model", tree_string(role->model));
    tree_set(object, "gpuPart", unless_zero(role->gpu_part));
    tree_set(object, "podCost", role->priced ? json_integer(role->pod_cost) : NULL);
    tree_set(object, "pricedShare", unless_zero(role->priced % QUANTITY_ONE));
    tree_set(object, "retries", unless_zero(role->retries));
    tree_set(object, "failuresInARow", unless_zero(role->streak));
    tree_set(object, "restarts", unless_zero(role->restarts));
    tree_set(object, "startTime", tree_moment(role->started_at));
    tree_set(object, "indexRetries", write_counts(role));

    for (int mark = SLOT_STARTED; mark < SLOT_MARKS; mark++) {
        autofree char *indexes = status_indexes(role, mark);

        if (*indexes)
            tree_set(object, mark_fields[mark], json_string(indexes));
    }
    return object;
}

char *status_selector(const char *uid, const char *role)
{
    return xasprintf(LABEL_JOB_UID "=%s," LABEL_ROLE "=%s", uid, role);
}

json_t *status_to_json(const struct status *status, const struct job *job, const char *uid)
{
    json_t *object = json_pack(
        "{s:s,s:o,s:o,s:I,s:b,s:i,s:i,s:i,s:i,s:s,s:{},s:o}", "phase", phase_name(status->phase), "reason",
        tree_string(status->reason), "message", tree_string(status->message), "observedGeneration",
        (json_int_t)status->generation, "admitted", status->admitted, "round", status->round, "retries",
        status->retries, "restarts", status->restarts, "recoveries", status->recoveries, "gangScheduler",
        scheduler_names[status->scheduler], "roles", "conditions", json_deep_copy(status->conditions));

    tree_set(object, "convertedName", tree_string(status->converted_name));
    tree_set(object, "yielded", status->yielded ? json_true() : NULL);
    tree_set(object, "podsBound", json_boolean(status->pods_bound));
    tree_set(object, "startFailures", unless_zero(status->start_failures));
    tree_set(object, "wholeRestarts", unless_zero(status->whole_restarts));
    for (size_t i = 0; i < status->avoided.count; i++)
        json_array_append_new(tree_array(object, "avoidedNodes"), json_string(status->avoided.items[i]));
    tree_set(object, "failedOn", tree_string(status->failed_on));
    tree_set(object, "clearedAt", status->failed_on ? tree_moment(status->cleared_at) : NULL);
    tree_set(object, "failsAnywhere", status->fails_anywhere ? json_true() : NULL);
    tree_set(object, "lastNodes", tree_string(status->last_nodes));
    tree_set(object, "growth", json_deep_copy(status->growth));
    tree_set(object, "startTime", tree_moment(status->started_at));
    tree_set(object, "completionTime", tree_moment(status->finished_at));
    tree_set(object, "waitingSince", tree_moment(status->waiting_since));
    tree_set(object, "retryAt", tree_moment(status->retry_at));
    tree_set(object, "cause.reason", tree_string(status->cause_reason));
    tree_set(object, "cause.message", tree_string(status->cause));
    tree_set(object, "failure.reason", tree_string(status->failure_reason));
    tree_set(object, "failure.message", tree_string(status->failure));
    tree_set(object, "incidents", json_deep_copy(status->incidents));
    tree_set(object, "aftermath.until", tree_moment(status->aftermath_until));
    tree_set(object, "aftermath.of", unless_zero(status->aftermath_of));
    tree_set(object, "aftermath.node", tree_string(status->aftermath_node));
    tree_set(object, "awaitsPeers", status->awaits_peers ? json_true() : NULL);
    tree_set(object, "recoveriesForgiven", unless_zero(status->recoveries_forgiven));
    for (int i = 0; i < status->role_count; i++)
        json_object_set_new(tree_get(object, "roles"), status->roles[i].name,
                            role_to_json(&status->roles[i]));
    for (size_t i = 0; i < status->discarded_count; i++)
        json_array_append_new(tree_array(object, "discardedPods"), json_string(status->discarded[i]));
    if (job && uid) {
        autofree char *selector = status_selector(uid, job->roles[job->scale_role].name);

        tree_set(object, "replicas", json_integer(status->roles[job->scale_role].active));
        tree_set(object, "selector", json_string(selector));
    }
    return object;
}

/* Moving a job evicts its pods. */
static bool starts_over(const struct job *job)
{
    for (size_t i = 0; i < job->rule_count; i++)
        if (job->rules[i].event == ON_POD_EVICTED && job->rules[i].action == DO_RESTART_JOB)
            return true;
    return job->restart_gang;
}

void status_carry(struct status *status, const struct job *job)
{
    struct status before = *status;

    status_read(status, NULL, job);
    status->retries = status->restarts = before.restarts;
    status->recoveries = before.recoveries;
    status->recoveries_forgiven = before.recoveries_forgiven;
    status->incidents = json_incref(before.incidents);
    status->failure_reason = xstrdup(before.failure_reason);
    status->failure = xstrdup(before.failure);
    status->start_failures = before.start_failures;
    status->fails_anywhere = before.fails_anywhere;
    status->avoided = before.avoided;
    before.avoided = (struct string_list){0};
    status->started_at = before.started_at;
    status->whole_restarts = before.whole_restarts;
    for (int i = 0; i < job->role_count; i++) {
        status->roles[i].retries = before.roles[i].retries;
        status->roles[i].restarts = before.roles[i].restarts;
        for (int index = 0;
             before.roles[i].counts && index < min_int(before.roles[i].size, status->roles[i].size); index++)
            status_edit_counts(&status->roles[i], index)->retries = before.roles[i].counts[index].retries;
    }
    for (int i = 0; !starts_over(job) && i < job->role_count; i++)
        for (int index = 0; index < min_int(before.roles[i].size, status->roles[i].size); index++)
            if (before.roles[i].marks[index] != SLOT_STARTED)
                status->roles[i].marks[index] = before.roles[i].marks[index];
    status_clear(&before);
}

void status_clear(struct status *status)
{
    for (int i = 0; i < status->role_count; i++) {
        free(status->roles[i].name);
        free(status->roles[i].marks);
        free(status->roles[i].counts);
        free(status->roles[i].model);
        json_decref(status->roles[i].pod_changes);
        resources_clear(&status->roles[i].requests);
    }
    for (size_t i = 0; i < status->discarded_count; i++)
        free(status->discarded[i]);
    string_list_clear(&status->avoided);
    free(status->roles);
    free(status->discarded);
    free(status->converted_name);
    free(status->failed_on);
    free(status->last_nodes);
    free(status->reason);
    free(status->message);
    free(status->cause_reason);
    free(status->cause);
    free(status->failure_reason);
    free(status->failure);
    free(status->aftermath_node);
    json_decref(status->incidents);
    json_decref(status->conditions);
    json_decref(status->growth);
    *status = (struct status){0};
}

void status_explain(struct status *status, const char *reason, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    autofree char *message = text_vformat(format, args);
    va_end(args);
    text_replace(&status->reason, reason);
    text_replace(&status->message, message);
}

/* Takes the condition out of the list, and returns it brought up to date. */
static json_t *take_condition(struct status *status, const char *type, bool holds, const char *reason,
                              const char *message, int64_t now)
{
    json_t *condition =
        json_pack("{s:s,s:s,s:o,s:o}", "type", type, "status", holds ? "True" : "False", "reason",
                  tree_string(text_or(reason, "")), "message", tree_string(text_or(message, "")));

    tree_set(condition, "lastTransitionTime", tree_moment(now / SECOND * SECOND));
    TREE_EACH(old, status->conditions) {
        if (!tree_is(old, "type", type))
            continue;
        if (tree_is(old, "status", "True") == holds)
            tree_copy(condition, "lastTransitionTime", old, "lastTransitionTime");
        json_array_remove(status->conditions, TREE_INDEX(old));
        break;
    }
    return condition;
}

void status_note(struct status *status, const char *type, const char *reason, const char *message,
                 int64_t now)
{
    json_auto_t *condition = take_condition(status, type, true, reason, message, now);
    size_t position = 0;

    /* In order of type, so that the same notes always give the same list. */
    TREE_EACH(other, status->conditions) {
        const char *other_type = text_or(tree_text(other, "type"), "");
        if (text_equal(other_type, "Created") || strcmp(other_type, type) > 0)
            break;
        position++;
    }
    if (reason)
        json_array_insert(status->conditions, position, condition);
}

void status_update_conditions(struct status *status, int64_t now)
{
    static const char *const types[] = {"Running", "Restarting", "Suspended", "Succeeded", "Failed"};
    const char *current = phase_name(status->phase);

    if (text_index(current, types, ARRAY_LEN(types)) < 0)
        current = status->cause && status->started_at ? "Restarting" : "Created";
    bool created_is_last = text_equal(current, "Created");
    if (!created_is_last)
        json_array_append_new(status->conditions,
                              take_condition(status, "Created", true, "Accepted", "", now));
    for (size_t i = 0; i < ARRAY_LEN(types); i++)
        if (!text_equal(types[i], current) && status_condition(status, types[i]))
            json_array_append_new(status->conditions, take_condition(status, types[i], false,
                                                                     phase_name(status->phase), "", now));
    json_array_append_new(status->conditions,
                          take_condition(status, current, true, status->reason, status->message, now));
}
