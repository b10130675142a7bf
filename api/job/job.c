#include "api/job/job.h"

#include "api/job/kind.h"
#include "api/kube/names.h"
#include "api/schema/schema.h"
#include "base/clock.h"

#include <limits.h>

static const char *const restart_words[] = {"Never", "OnFailure", "Always", "ExitCode"};
static const char *const clean_words[] = {NULL, "None", "Running", "All"};
static const char *const success_words[] = {"All", "Any", "First", "Ended", "Complete"};
static const char *const event_words[] = {"PodFailed",     "PodEvicted", "PodPending",
                                          "RoleSucceeded", "RoleFailed", "GroupFailed"};
static const char *const action_words[] = {"RestartPod", "RestartRole", "RestartJob",
                                           "SucceedJob", "FailJob",     "Ignore"};

/* The first word is the default. */
#define CHOICE(tree, path, words) max_int(text_index(tree_text(tree, path), words, ARRAY_LEN(words)), 0)

static int resolve_role(const struct job *job, const char *name, const char *path, struct findings *findings)
{
    int role = job_entry_role(job, name);

    if (name && role < 0) {
        json_auto_t *known = json_object();

        for (int i = 0; i < job->role_count; i++)
            json_object_set_new(known, job->roles[i].title, json_true());
        autofree char *advice = schema_suggest(name, known);
        findings_error(findings, path, "the job has no role \"%.80s\"%s", name, advice);
    }
    return role;
}

static int64_t seconds(const json_t *spec, const char *path)
{
    return tree_get(spec, path) ? tree_int(spec, path, 0) * SECOND : -1;
}

/* A batch/v1 Job that needs nothing of `batch` is stored without it. */
static struct batch_policy read_batch(const struct job *job, const json_t *batch)
{
    bool whole = job->framework->is_one_batch;
    const json_t *spec = tree_get(job->object, "spec");

    return (struct batch_policy){
        .applies = batch || whole,
        .indexed = tree_true(whole ? job->options : batch, "indexed"),
        .work_queue = whole ? tree_is(spec, "successPolicy.when", "Ended") : tree_true(batch, "workQueue"),
        .backoff_limit = (int)tree_int(whole ? spec : batch, "backoffLimit", JOB_DEFAULT_BACKOFF_LIMIT),
        .index_limit = (int)tree_int(batch, "backoffLimitPerIndex", -1),
        .most_failed_indexes = (int)tree_int(batch, "maxFailedIndexes", -1),
        .deadline = seconds(batch, "activeDeadlineSeconds"),
        .failure_rules = tree_get(batch, "podFailurePolicy.rules"),
        .success_rules = tree_get(batch, "successPolicy.rules")};
}

static void read_role(const struct job *job, struct role *role, const json_t *spec)
{
    const json_t *containers = tree_get(spec, "template.spec.containers");

    role->title = text_or(tree_text(spec, "name"), "");
    autofree char *lower = text_lower(role->title);
    role->name = role->groups ? xasprintf("%s-%d", lower, role->group) : xstrdup(lower);
    role->exclusive_topology = tree_text(spec, "exclusiveTopology");
    role->batch = read_batch(job, tree_get(spec, "batch"));
    role->replicas = (int)tree_int(spec, "replicas", 1);
    role->resizable = tree_get(spec, "minReplicas") || tree_get(spec, "maxReplicas");
    role->min_replicas = (int)tree_int(spec, "minReplicas", 1);
    role->max_replicas = (int)tree_int(spec, "maxReplicas", -1);
    role->min_available =
        (int)tree_int(spec, "minAvailable", role->resizable ? max_int(role->min_replicas, 1) : -1);
    role->parallelism = (int)tree_int(spec, "parallelism", INT_MAX);
    role->min_succeeded = (int)tree_int(spec, "minSucceeded", 0);
    role->restart =
        CHOICE(spec, tree_get(spec, "restartPolicy") ? "restartPolicy" : "template.spec.restartPolicy",
               restart_words);
    role->container = text_or(tree_text(spec, "container"), tree_text(json_array_get(containers, 0), "name"));
    role->names_container = tree_get(spec, "container") != NULL;
    role->port = (int)tree_int(spec, "port", job->framework->port);
    role->after_any = tree_true(spec, "dependsOn.any");
    role->template = tree_get(spec, "template");
}

static void add_dependencies(struct job *job, int role, const char *list, bool on_success,
                             struct findings *findings)
{
    struct role *own = &job->roles[role];
    const json_t *entry = json_array_get(tree_get(job->object, "spec.roles"), (size_t)own->entry);

    TREE_EACH(name, tree_get(entry, list + 1)) {
        int first = resolve_role(job, json_string_value(name), ROLE_PATH(own, list), findings);

        /* Only a list that repeats a name can go past this bound. */
        for (int other = first; first >= 0 && other < job_next_entry(job, first) &&
                                own->after_count < 2 * (size_t)JOB_MOST_ROLES;
             other++)
            *APPEND(own->after, own->after_count) = (struct dependency){other, on_success};
    }
}

static void read_roles(struct job *job, const json_t *spec, struct findings *findings)
{
    json_t *roles = tree_get(spec, "roles");
    int64_t total = 0;

    TREE_EACH(entry, roles)
        total += max64(tree_int(entry, "groups", 1), 1);
    if (total > JOB_MOST_ROLES)
        findings_error(findings, "spec.roles", "has %lld roles%s; the most is %d", (long long)total,
                       total > (int64_t)json_array_size(roles) ? " and groups" : "", JOB_MOST_ROLES);
    job->roles = xcalloc((size_t)min64(total, JOB_MOST_ROLES), sizeof *job->roles);
    TREE_EACH(entry, roles) {
        int groups = (int)min64(max64(tree_int(entry, "groups", 0), 0), JOB_MOST_ROLES - job->role_count);

        for (int group = 0; group < max_int(groups, 1) && job->role_count < JOB_MOST_ROLES; group++) {
            struct role *role = &job->roles[job->role_count++];

            *role = (struct role){.entry = (int)TREE_INDEX(entry), group, groups};
            read_role(job, role, entry);
        }
    }
    JOB_EACH_ENTRY(first, job) {
        struct role *role = &job->roles[first];

        add_dependencies(job, first, ".dependsOn.roles", false, findings);
        add_dependencies(job, first, ".dependsOn.completed", true, findings);
        for (int group = 1; group < role->groups; group++) {
            role[group].after = role->after;
            role[group].after_count = role->after_count;
        }
    }

    job->scale_role = resolve_role(job, tree_text(spec, "scaleRole"), "spec.scaleRole", findings);
    for (int i = 0; i < job->role_count && job->scale_role < 0; i++)
        if (job->roles[i].resizable)
            job->scale_role = i;
    if (job->scale_role < 0)
        job->scale_role = max_int(job_role(job, "worker"), 0);
    if (job->role_count && !job->roles[job->scale_role].groups)
        job->roles[job->scale_role].replicas =
            (int)tree_int(spec, "replicas", job->roles[job->scale_role].replicas);
}

static void read_rules(struct job *job, const json_t *spec, struct findings *findings)
{
    TREE_EACH(item, tree_get(spec, "rules")) {
        struct rule *rule = APPEND(job->rules, job->rule_count);

        rule->role = resolve_role(job, tree_text(item, "role"),
                                  FORMAT("spec.rules[%zu].role", TREE_INDEX(item)), findings);
        rule->event = CHOICE(item, "event", event_words);
        rule->action = CHOICE(item, "action", action_words);
        rule->exit_code = (int)tree_int(item, "exitCode", 0);
        rule->restarts = (int)tree_int(item, "restarts", 3);
        rule->uncounted = tree_true(item, "uncounted");
        rule->reasons = tree_get(item, "reasons");
        rule->messages = tree_get(item, "messages");
        if (clock_parse_duration(tree_text(item, "after"), &rule->after) &&
            (rule->event == ON_POD_EVICTED || rule->event >= ON_ROLE_FAILED))
            findings_error(findings, FORMAT("spec.rules[%zu].after", TREE_INDEX(item)),
                           "this event cannot be waited out; remove it, or use a PodPending rule");
    }
}

static void read_success(struct job *job, const json_t *spec, struct findings *findings)
{
    json_t *deciding = tree_get(spec, "successPolicy.roles");
    bool has_batch = false;

    job->success = (struct success_policy){
        .role = resolve_role(job, tree_text(spec, "successPolicy.role"), "spec.successPolicy.role", findings),
        .when = CHOICE(spec, "successPolicy.when", success_words),
        .count = (int)tree_int(spec, "successPolicy.count", 1),
    };
    for (int i = 0; i < job->role_count; i++) {
        has_batch |= job->roles[i].batch.applies;
        job->roles[i].decides = !json_array_size(deciding);
    }
    if (job->framework->is_one_batch ||
        (has_batch && !tree_get(spec, "successPolicy.when") && job->success.role == JOB_ANY_ROLE))
        job->success.when = SUCCESS_COMPLETE;
    if (job->success.when == SUCCESS_COMPLETE)
        job->success.count = (int)tree_int(spec, "successPolicy.count", 0);
    TREE_EACH(name, deciding) {
        int first = resolve_role(job, json_string_value(name), "spec.successPolicy.roles", findings);

        for (int i = first; first >= 0 && i < job_next_entry(job, first); i++)
            job->roles[i].decides = true;
    }
    resolve_role(job, tree_text(spec, "leadRole"), "spec.leadRole", findings);
}

struct job *job_read(json_t *object, const struct kind *origin, const struct framework *framework,
                     struct findings *findings)
{
    struct job *job = xcalloc(1, sizeof *job);
    const json_t *spec = tree_get(object, "spec");

    job->object = json_incref(object);
    job->name = text_or(tree_text(object, "metadata.name"), "");
    job->namespace = text_or(tree_text(object, "metadata.namespace"), "default");
    job->origin = origin;
    job->framework = framework;
    job->options = tree_get(spec, "options");
    read_roles(job, spec, findings);
    read_rules(job, spec, findings);
    read_success(job, spec, findings);
    job->metrics = json_array_size(tree_get(spec, "metrics")) ? tree_get(spec, "metrics") : NULL;
    bool elastic = job->role_count && job->roles[job->scale_role].resizable;
    job->restart_gang = tree_get(spec, "restartScope") ? tree_is(spec, "restartScope", "Gang") : !elastic;
    job->backoff_limit = (int)tree_int(spec, "backoffLimit", JOB_DEFAULT_BACKOFF_LIMIT);
    job->container_restart_limit = (int)tree_int(spec, "containerRestartLimit", -1);
    job->deadline = seconds(spec, "activeDeadlineSeconds");
    job->ttl = seconds(spec, "ttlSecondsAfterFinished");
    job->bind_timeout = seconds(spec, "scheduling.timeoutSeconds");
    job->clean = CHOICE(spec, "cleanPodPolicy", clean_words);
    job->clean_after = seconds(spec, "cleanAfterSeconds");
    job->suspend = tree_true(spec, "suspend");
    return job;
}

void job_destroy(struct job *job)
{
    if (!job)
        return;
    for (int i = 0; i < job->role_count; i++) {
        free(job->roles[i].name);
        if (!job->roles[i].group)
            free(job->roles[i].after);
    }
    free(job->roles);
    free(job->rules);
    json_decref(job->object);
    json_decref(job->profiles);
    free(job);
}

void job_destroy_pointer(struct job **job)
{
    job_destroy(*job);
}

int job_role(const struct job *job, const char *name)
{
    for (int i = 0; name && i < job->role_count; i++)
        if (strcasecmp(job->roles[i].name, name) == 0)
            return i;
    return job_entry_role(job, name);
}

int job_entry_role(const struct job *job, const char *name)
{
    JOB_EACH_ENTRY(role, job)
        if (name && strcasecmp(job->roles[role].title, name) == 0)
            return role;
    return -1;
}

int job_next_entry(const struct job *job, int role)
{
    return role + max_int(job->roles[role].groups - job->roles[role].group, 1);
}

bool rule_applies(const struct job *job, const struct rule *rule, int role, enum rule_event event)
{
    return rule->event == event &&
           (rule->role == JOB_ANY_ROLE || job->roles[rule->role].entry == job->roles[role].entry);
}

bool job_counts_whole_restarts(const struct job *job)
{
    static const char *const of_job[] = {"leadRole", "cleanAfterSeconds", "successPolicy.roles"};
    static const char *const of_role[] = {"groups", "batch", "exclusiveTopology", "dependsOn.completed"};
    const json_t *spec = tree_get(job->object, "spec");
    bool counts = job->framework->counts_whole_restarts || job_annotation(job, ANNOTATION_STALL) ||
                  tree_is(spec, "successPolicy.when", "Complete");

    for (size_t i = 0; i < ARRAY_LEN(of_job); i++)
        counts |= tree_get(spec, of_job[i]) != NULL;
    TREE_EACH(entry, tree_get(spec, "roles"))
        for (size_t i = 0; i < ARRAY_LEN(of_role); i++)
            counts |= tree_get(entry, of_role[i]) != NULL;
    for (size_t i = 0; i < job->rule_count; i++)
        counts |= job->rules[i].uncounted || job->rules[i].event == ON_GROUP_FAILED;
    return counts;
}

const char *job_annotation(const struct job *job, const char *key)
{
    return tree_entry(job->object, "metadata.annotations", key);
}

int64_t job_stall_limit(const struct job *job)
{
    int64_t limit = 0;

    clock_parse_duration(job_annotation(job, ANNOTATION_STALL), &limit);
    return limit;
}

int job_run_time(const struct job *job)
{
    int64_t time = job->deadline;

    if (clock_parse_duration(job_annotation(job, ANNOTATION_RUN_TIME), &time) && job->deadline > 0)
        time = min64(time, job->deadline);
    return time > 0 ? (int)min64(time / SECOND + (time % SECOND > 0), INT32_MAX) : 0;
}

bool job_is_parted(const struct job *job)
{
    return text_equal(job_annotation(job, ANNOTATION_GANG), "false");
}

const char *job_queue(const struct job *job)
{
    const char *sources[] = {job_annotation(job, ANNOTATION_QUEUE),
                             tree_text(job->object, "spec.scheduling.queue"),
                             tree_entry(job->object, "metadata.labels", KUEUE_QUEUE)};

    for (size_t i = 0; i < ARRAY_LEN(sources); i++)
        if (sources[i] && *sources[i])
            return sources[i];
    return DEFAULT_QUEUE;
}

const char *job_queue_field(const struct job *job)
{
    const char *queue = job_queue(job);

    if (queue == tree_text(job->object, "spec.scheduling.queue"))
        return "spec.scheduling.queue";
    return queue == tree_entry(job->object, "metadata.labels", KUEUE_QUEUE)
               ? "metadata.labels." KUEUE_QUEUE
               : "metadata.annotations." ANNOTATION_QUEUE;
}

static void raise_to_class(int64_t *priority, const json_t *classes, const char *name)
{
    const json_t *value = name ? json_object_get(classes, name) : NULL;

    if (value)
        *priority = max64(*priority, json_integer_value(value));
}

int job_priority(const struct job *job, const json_t *classes)
{
    int64_t priority = INT64_MIN;

    if (text_to_int(job_annotation(job, ANNOTATION_PRIORITY), &priority))
        return (int)priority;
    raise_to_class(&priority, classes, tree_text(job->object, "spec.scheduling.priorityClassName"));
    raise_to_class(&priority, classes, tree_entry(job->object, "metadata.labels", KUEUE_PRIORITY_CLASS));
    for (int i = 0; i < job->role_count; i++)
        raise_to_class(&priority, classes, tree_text(job->roles[i].template, "spec.priorityClassName"));
    return priority == INT64_MIN ? 0 : (int)priority;
}

int *job_sizes(const struct job *job)
{
    int *sizes = xcalloc((size_t)job->role_count, sizeof *sizes);

    for (int i = 0; i < job->role_count; i++)
        sizes[i] = job->roles[i].replicas;
    return sizes;
}

char *job_pod_name(const struct job *job, int role, int index)
{
    return job->framework->is_one_pod ? xstrdup(job->name)
                                      : xasprintf("%s-%s-%d", job->name, job->roles[role].name, index);
}

int job_lead_role(const struct job *job)
{
    int named = job_entry_role(job, tree_text(job->object, "spec.leadRole"));

    if (named >= 0)
        return named;
    if (job->success.role != JOB_ANY_ROLE)
        return job->success.role;
    for (size_t i = 0; i < job->rule_count; i++)
        if (job->rules[i].action == DO_SUCCEED_JOB && job->rules[i].role != JOB_ANY_ROLE)
            return job->rules[i].role;
    for (int i = 0; i < job->role_count; i++)
        if (job->roles[i].replicas)
            return i;
    return 0;
}

int role_gang_size(const struct role *role, int size)
{
    return min_int(min_int(size, role->parallelism), role->min_available < 0 ? size : role->min_available);
}
