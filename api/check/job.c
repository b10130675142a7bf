#include "api/check/check.h"

#include "api/job/after.h"
#include "api/job/batch_policy.h"
#include "api/job/kind.h"
#include "api/kube/labels.h"
#include "api/kube/names.h"
#include "api/render/code.h"
#include "api/schema/schema.h"
#include "base/clock.h"
#include "base/pattern.h"

static bool is_convert(const char *value)
{
    return text_equal(value, "convert");
}

static bool is_any_cluster(const char *value)
{
    return text_equal(value, "any-cluster");
}

static bool is_all_pods(const char *value)
{
    return text_equal(value, "all-pods");
}

static bool is_boolean(const char *value)
{
    return text_equal(value, "true") || text_equal(value, "false");
}

static bool is_subdomain(const char *value)
{
    return name_is_valid(value, NAME_SUBDOMAIN);
}

static bool is_label_key(const char *value)
{
    return name_is_valid(value, NAME_LABEL_KEY);
}

static bool is_priority(const char *value)
{
    int64_t number;

    return text_to_int(value, &number) && number >= INT32_MIN && number <= INT32_MAX;
}

static bool is_duration(const char *value)
{
    int64_t duration;

    return clock_parse_duration(value, &duration) && duration >= SECOND;
}

static bool is_list_of_jobs(const char *value)
{
    json_auto_t *awaited = after_parse(value);

    return awaited != NULL;
}

static bool is_selector(const char *value)
{
    selector_auto selector = {0};
    struct error unused;

    return selector_parse(&selector, value, &unused);
}

static const struct {
    const char *key;
    bool (*valid)(const char *value);
    const char *wanted;
} annotations[] = {
    {ANNOTATION_NAMES, is_convert, "\"convert\""},
    {ANNOTATION_QUEUE, is_subdomain, "a queue's name, in lower case"},
    {ANNOTATION_PRIORITY, is_priority, "a whole number of at most 32 bits"},
    {ANNOTATION_CLUSTERS, is_selector, "a label selector, such as region=eu,tier in (a,b)"},
    {ANNOTATION_TOPOLOGY, is_label_key, "the key of a node label, such as topology.kubernetes.io/zone"},
    {ANNOTATION_TOPOLOGY_PREFERRED, is_label_key,
     "the key of a node label, such as cloud.google.com/gce-topology-block"},
    {ANNOTATION_GROW_POOLS, is_boolean, "\"true\" or \"false\""},
    {ANNOTATION_FAILOVER, is_duration, "a duration of a second or more, such as 10m"},
    {ANNOTATION_RUN_TIME, is_duration, "a duration of a second or more, such as 90m or 36h"},
    {ANNOTATION_STALL, is_duration, "a duration of a second or more, such as 15m"},
    {ANNOTATION_PROFILE, is_subdomain, "a profile's name, in lower case, or \"none\""},
    {ANNOTATION_GANG, is_boolean, "\"true\" or \"false\""},
    {ANNOTATION_SUCCESS, is_all_pods, "\"all-pods\""},
    {ANNOTATION_AFTER, is_list_of_jobs,
     "up to 100 jobs' names or ids, with commas, each as NAME or NAME:ended"},
    {ANNOTATION_VOLUMES, is_any_cluster, "\"any-cluster\""},
    {ANNOTATION_CODE, code_is_digest, "the digest that --workdir gives it"},
    {ANNOTATION_ELASTIC, is_boolean, "\"true\" or \"false\""},
};

static void check_annotation(const char *key, const char *value, struct findings *findings)
{
    const char *path = FORMAT("metadata.annotations.%s", key);
    json_auto_t *known = json_object();

    for (size_t i = 0; i < ARRAY_LEN(annotations); i++) {
        json_object_set_new(known, annotations[i].key, json_true());
        if (text_equal(key, annotations[i].key) && !annotations[i].valid(value))
            findings_error(findings, path, "must be %s, not \"%.80s\"", annotations[i].wanted, value);
    }
    if (json_object_get(known, key))
        return;
    autofree char *advice = schema_suggest(key, known);
    findings_error(findings, path, "unknown annotation%s", advice);
}

static void check_metadata(const struct job *job, struct findings *findings)
{
    if (!name_is_valid(job->namespace, NAME_DNS_LABEL))
        findings_error(findings, "metadata.namespace", "\"%.80s\" must be %s", job->namespace,
                       name_rule_text(NAME_DNS_LABEL));
    check_labels(tree_get(job->object, "metadata.labels"), "metadata.labels", true, findings);
    check_labels(tree_get(job->object, "metadata.annotations"), "metadata.annotations", false, findings);
    TREE_EACH_FIELD(annotation, tree_get(job->object, "metadata.annotations"))
        if (text_starts(annotation.key, "muster.dev/"))
            check_annotation(annotation.key, json_string_value(annotation.value), findings);
    json_auto_t *awaited =
        job_annotation(job, ANNOTATION_AFTER) ? after_parse(job_annotation(job, ANNOTATION_AFTER)) : NULL;
    if (json_object_get(awaited, job->name))
        findings_error(
            findings, "metadata.annotations." ANNOTATION_AFTER,
            "makes a cycle, since it names the job itself; to mean an earlier job of that name, give its id");

    TREE_EACH_FIELD(label, tree_get(job->object, "metadata.labels"))
        if (text_starts(label.key, "muster.dev/"))
            findings_error(findings, FORMAT("metadata.labels.%s", label.key),
                           "Muster sets the muster.dev/ labels itself; remove it, or if it is a setting make "
                           "it an annotation");
    const char *queue = tree_text(job->object, "spec.scheduling.queue");
    if (queue && *queue && !(is_subdomain(queue) && name_is_valid(queue, NAME_LABEL_VALUE)))
        findings_error(findings, "spec.scheduling.queue", "\"%.80s\" must be %s", queue,
                       name_rule_text(NAME_DNS_LABEL));
}

enum visit { UNSEEN, ON_PATH, CLEARED };

static bool leads_to_cycle(const struct job *job, int role, enum visit *visits)
{
    if (visits[role] != UNSEEN)
        return visits[role] == ON_PATH;
    visits[role] = ON_PATH;
    for (size_t i = 0; i < job->roles[role].after_count; i++)
        if (leads_to_cycle(job, job->roles[role].after[i].role, visits))
            return true;
    visits[role] = CLEARED;
    return false;
}

static void check_podset(const json_t *template, const char *path, struct findings *findings)
{
    TREE_EACH_FIELD(note, tree_get(template, "metadata.annotations"))
        if ((text_equal(note.key, KUEUE_REQUIRED_TOPOLOGY) ||
             text_equal(note.key, KUEUE_PREFERRED_TOPOLOGY)) &&
            !is_label_key(text_or(json_string_value(note.value), "")))
            findings_warn(
                findings, FORMAT("%s.template.metadata.annotations.%s", path, note.key),
                "is no label's key, so no node matches it; name one, such as topology.kubernetes.io/zone");
}

/* Returns whether a role's group has the name of an earlier role, as the second of "a" would beside a role
 * "a-1". */
static bool names_later_group(const struct job *job, int first)
{
    for (int role = first + 1; role < job_next_entry(job, first); role++)
        if (job_role(job, job->roles[role].name) < role)
            return true;
    return false;
}

static void check_groups(const struct job *job, const struct role *role, struct findings *findings)
{
    bool has_several = job->roles[job->role_count - 1].entry < job->role_count - 1;

    /* A gateway grants pods to an entry as a whole. */
    if ((has_several || role->groups) &&
        (role->resizable ||
         (has_several && role_gang_size(role, role->replicas) < min_int(role->replicas, role->parallelism))))
        findings_error(findings, ROLE_PATH(role, role->resizable ? ".minReplicas" : ".minAvailable"),
                       "cannot be set in a job with groups, all of whose pods start together; remove it");
    if (role->exclusive_topology && !is_label_key(role->exclusive_topology))
        findings_error(findings, ROLE_PATH(role, ".exclusiveTopology"),
                       "must be the key of a node label, such as cloud.google.com/gke-nodepool");
    batch_check(role, findings);
}

static void check_patterns(const struct job *job, struct findings *findings)
{
    enum { MOST_PATTERNS = 1000, LONGEST_PATTERN = 500 };
    size_t count = 0;
    struct error error;

    for (size_t i = 0; i < job->rule_count; i++)
        TREE_EACH(pattern, job->rules[i].messages) {
            const char *field = FORMAT("spec.rules[%zu].messages[%zu]", i, TREE_INDEX(pattern));

            if (++count > MOST_PATTERNS || json_string_length(pattern) > LONGEST_PATTERN)
                findings_error(findings, field,
                               "a job may have %d patterns of %d characters; use fewer or shorter ones",
                               MOST_PATTERNS, LONGEST_PATTERN);
            else if (!pattern_is_valid(json_string_value(pattern), &error))
                findings_error(findings, field, "must be a regular expression: %s", error.text);
        }
}

static void check_role(const struct job *job, int index, enum visit *visits, struct findings *findings)
{
    const struct role *role = &job->roles[index];
    const char *path = ROLE_PATH(role, "");

    if (!name_is_valid(role->name, NAME_DNS_LABEL)) {
        autofree char *repaired = name_repair(role->name, 20, false);
        findings_error(findings, FORMAT("%s.name", path),
                       "\"%.80s\" goes into pod names, so it must be %s; \"%s\" would work", role->title,
                       name_rule_text(NAME_DNS_LABEL), repaired);
    } else if (job_entry_role(job, role->title) != index || job_role(job, role->name) < index ||
               names_later_group(job, index)) {
        findings_error(findings, FORMAT("%s.name", path), "duplicate name \"%s\"; give each its own",
                       role->title);
    }
    if (role->resizable && role->max_replicas >= 0 && role->min_replicas > role->max_replicas)
        findings_error(findings, FORMAT("%s.minReplicas", path), "is %d, above the maximum of %d; lower it",
                       role->min_replicas, role->max_replicas);
    if (leads_to_cycle(job, index, visits))
        findings_error(findings, FORMAT("%s.dependsOn", path),
                       "leads to a cycle, so \"%s\" could never start; remove one link", role->title);
    check_groups(job, role, findings);
    check_podset(role->template, path, findings);
    if (role->template)
        check_template(role, FORMAT("%s.template", path), findings);
}

static void check_metrics(const struct job *job, struct findings *findings)
{
    static const char *const sources[][2] = {{"Resource", "resource"},
                                             {"ContainerResource", "containerResource"},
                                             {"Pods", "pods"},
                                             {"Object", "object"},
                                             {"External", "external"}};

    if (job->roles[job->scale_role].max_replicas < 1)
        findings_error(findings, "spec.metrics", "an autoscaler needs an upper bound; set maxReplicas");
    TREE_EACH(metric, (json_t *)job->metrics)
        for (size_t i = 0; i < ARRAY_LEN(sources); i++)
            if (tree_is(metric, "type", sources[i][0]) && !tree_get(metric, sources[i][1]))
                findings_missing(findings, FORMAT("spec.metrics[%zu].%s", TREE_INDEX(metric), sources[i][1]),
                                 " for this type of metric; add it");
}

void check_job(const struct job *job, struct findings *findings)
{
    autofree enum visit *visits = xcalloc((size_t)job->role_count, sizeof *visits);

    check_metadata(job, findings);
    if (!job->role_count) {
        findings_error(findings, "spec.roles", "is empty; a job needs at least one role with a pod template");
        return;
    }
    JOB_EACH_ENTRY(role, job)
        check_role(job, role, visits, findings);
    check_patterns(job, findings);
    if (job->framework->is_one_pod &&
        (job->role_count > 1 || job->roles[0].replicas > 1 || job->roles[0].resizable))
        findings_error(findings, "spec.roles",
                       "the framework %s is for one role of one pod; remove the others",
                       job->framework->name);
    if (job_annotation(job, ANNOTATION_CODE))
        code_check(job, findings);
    if (job->metrics)
        check_metrics(job, findings);
    if (job->success.when == SUCCESS_FIRST && job->success.role == JOB_ANY_ROLE)
        findings_missing(findings, "spec.successPolicy.role", " with `when: First`; add it");
    if (job->options)
        schema_check((json_t *)job->options, job->framework->options_type, "spec.options", findings);
    if (job->framework->check)
        job->framework->check(job, findings);
    /* Only a job that is sound in all else can be rendered. */
    bool sound = !findings->errors;
    JOB_EACH_ENTRY(role, job)
        check_mounts(job, role, sound, findings);
}

static bool within_bounds(const struct role *role, int replicas, struct error *error)
{
    if (role->resizable && replicas < role->min_replicas)
        return error_set(error, "%d is below the minimum of %d for %s", replicas, role->min_replicas,
                         role->title);
    if (role->max_replicas >= 0 && replicas > role->max_replicas)
        return error_set(error, "%d is above the maximum of %d for %s", replicas, role->max_replicas,
                         role->title);
    return true;
}

static bool within_total(const struct job *job, const int *sizes, struct error *error)
{
    int64_t total = 0;

    for (int i = 0; i < job->role_count; i++)
        total += sizes[i];
    if (!total && !job->framework->is_one_batch)
        return error_set(error, "the job would have no pod");
    return total <= JOB_MOST_PODS || error_set(error, "the job would have %lld pods, and the most is %d",
                                               (long long)total, JOB_MOST_PODS);
}

void check_sizes(const struct job *job, struct findings *findings)
{
    autofree int *sizes = job_sizes(job);
    struct error error;

    JOB_EACH_ENTRY(i, job)
        if (!within_bounds(&job->roles[i], sizes[i], &error))
            findings_error(findings, ROLE_PATH(&job->roles[i], ".replicas"), "%s; change it or the bounds",
                           error.text);
    if (!job->role_count)
        return;
    if (job->success.role != JOB_ANY_ROLE && !sizes[job->success.role])
        findings_error(findings, ROLE_PATH(&job->roles[job->success.role], ".replicas"),
                       "must be at least 1, since this role decides whether the job succeeds");
    else if (!within_total(job, sizes, &error))
        findings_error(findings, ROLE_PATH(&job->roles[job->scale_role], ".replicas"),
                       "%s; change the replicas", error.text);
}

bool check_resize(const struct job *job, const int *sizes, int role, int replicas, struct error *error)
{
    autofree int *resized = xcalloc((size_t)job->role_count, sizeof *resized);

    if (replicas == sizes[role])
        return true;
    if (!job->roles[role].resizable)
        return error_set(
            error, "%s cannot be resized: %s", job->roles[role].title,
            job->origin->is_normal_form
                ? "it has no minReplicas or maxReplicas"
                : text_or(job->framework->why_fixed, "its pods are told the job's size when they start"));
    memcpy(resized, sizes, (size_t)job->role_count * sizeof *sizes);
    resized[role] = replicas;
    return within_bounds(&job->roles[role], replicas, error) && within_total(job, resized, error) &&
           check_names(job, resized, error);
}
