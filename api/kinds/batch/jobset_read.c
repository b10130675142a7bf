/* Each replicated job becomes a role, and each of its Jobs a group of that role. */
#include "api/check/check.h"
#include "api/kinds/batch/batch.h"
#include "api/kinds/batch/jobset.h"
#include "api/kube/names.h"
#include "api/schema/schema.h"

#define BY_NODE_SELECTOR "alpha.jobset.sigs.k8s.io/node-selector"

enum { MOST_RULES = 1000, MOST_REASONS = 16 };

struct jobset_reading {
    struct reader *reader;
    json_t *spec;
    const char *path;
    json_t *jobs; /* These are the jobs read so far, by name. */
};

static bool has_jobs(const json_t *replicated)
{
    return tree_int(replicated, "replicas", 1) > 0;
}

/* Returns whether the name is that of a replicated job that has Jobs, and reports an unknown name. */
static bool refers(const struct jobset_reading *reading, const char *name, const char *field,
                   const char *which)
{
    const json_t *replicated = json_object_get(reading->jobs, text_or(name, ""));
    autofree char *advice = replicated || !name || !json_object_size(reading->jobs)
                                ? xstrdup("")
                                : schema_suggest(name, reading->jobs);

    if (name && !replicated)
        findings_error(reading->reader->findings, field, "no %sreplicated job is named \"%.80s\"%s", which,
                       name, advice);
    return replicated && has_jobs(replicated);
}

static void read_dependencies(const struct jobset_reading *reading, const json_t *replicated,
                              const char *path, json_t *role)
{
    const json_t *roles = tree_get(reading->reader->to, "roles");
    bool in_order = tree_is(reading->spec, "startupPolicy.startupPolicyOrder", "InOrder");

    if (in_order && json_array_size(tree_get(replicated, "dependsOn")))
        findings_error(reading->reader->findings, FORMAT("%s.dependsOn", path),
                       "cannot go with startupPolicyOrder: InOrder; remove one of them");
    if (in_order && json_array_size(roles) > 1)
        json_array_append(tree_array(role, "dependsOn.roles"),
                          tree_get(json_array_get(roles, json_array_size(roles) - 2), "name"));
    TREE_EACH(each, tree_get(replicated, "dependsOn"))
        if (refers(reading, tree_text(each, "name"), FORMAT("%s.dependsOn[%zu].name", path, TREE_INDEX(each)),
                   "earlier "))
            json_array_append(tree_array(role, tree_is(each, "status", "Complete") ? "dependsOn.completed"
                                                                                   : "dependsOn.roles"),
                              tree_get(each, "name"));
}

static void read_exclusion(const struct jobset_reading *reading, const json_t *replicated, const char *path,
                           const char *own, json_t *role)
{
    struct reader *reader = reading->reader;
    bool is_own = tree_entry(replicated, "template.metadata.annotations", JOBSET_EXCLUSIVE);
    const json_t *notes = is_own ? tree_get(replicated, "template.metadata.annotations")
                                 : tree_get(reader->metadata, "annotations");
    const char *field = is_own ? FORMAT("%s.template.metadata.annotations", path) : "metadata.annotations";

    if (!json_object_get(notes, JOBSET_EXCLUSIVE))
        return;
    json_object_set(role, "exclusiveTopology", json_object_get(notes, JOBSET_EXCLUSIVE));
    reader_alias(reader, FORMAT("%s.exclusiveTopology", own), FORMAT("%s." JOBSET_EXCLUSIVE, field));
    if (json_object_get(notes, BY_NODE_SELECTOR))
        findings_error(reader->findings, FORMAT("%s." BY_NODE_SELECTOR, field),
                       "needs nodes that were labelled for this job beforehand; remove it, and Muster "
                       "chooses each Job's domain");
}

static void warn_of_idle_fields(struct findings *findings, const json_t *job, const char *path)
{
    static const char *const fields[] = {"ttlSecondsAfterFinished", "suspend", "managedBy"};

    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        if (tree_get(job, fields[i]) && !json_is_false(tree_get(job, fields[i])))
            findings_warn(findings, FORMAT("%s.%s", path, fields[i]),
                          "has no effect on one Job of a set; set it for the whole");
}

static void read_job(const struct jobset_reading *reading, json_t *replicated, const char *path)
{
    struct reader *reader = reading->reader;
    const char *own = FORMAT("spec.roles[%zu]", json_array_size(tree_get(reader->to, "roles"))),
               *name = text_or(tree_text(replicated, "name"), ""),
               *job_path = FORMAT("%s.template.spec", path),
               *group = text_or(tree_text(replicated, "groupName"), "default");
    json_t *job = tree_object(replicated, "template.spec");

    if (!tree_get(job, "completionMode"))
        tree_set(job, "completionMode", json_string("Indexed"));
    if (tree_get(job, "template.spec") && !tree_get(job, "template.spec.restartPolicy"))
        tree_set(job, "template.spec.restartPolicy", json_string("OnFailure"));
    if (!tree_int(job, "parallelism", 1))
        findings_error(
            reader->findings, FORMAT("%s.parallelism", job_path),
            "must be at least 1, or the set could never end; to leave these Jobs out, set replicas: 0");
    if (!name_is_valid(group, NAME_DNS_1035))
        findings_error(reader->findings, FORMAT("%s.groupName", path), "must be %s",
                       name_rule_text(NAME_DNS_1035));
    else if (!text_equal(group, "default"))
        tree_set_entry(reader->to, "options.groupNames", name, group);
    warn_of_idle_fields(reader->findings, job, job_path);

    json_t *role = batch_add_role(reader, name, job, job_path);
    tree_set(role, "groups", json_integer(tree_int(replicated, "replicas", 1)));
    reader_alias(reader, FORMAT("%s.name", own), FORMAT("%s.name", path));
    reader_alias(reader, FORMAT("%s.dependsOn", own), FORMAT("%s.dependsOn", path));
    read_dependencies(reading, replicated, path, role);
    read_exclusion(reading, replicated, path, own, role);
    check_foreign_keys(NULL, tree_get(replicated, "template.metadata"), KEYS_OF_GROUP,
                       FORMAT("%s.template.metadata", path), reader->findings);
}

static void read_success(const struct jobset_reading *reading)
{
    json_t *policy = tree_object(reading->reader->to, "successPolicy"),
           *targets = tree_get(reading->spec, "successPolicy.targetReplicatedJobs");
    const char *path = FORMAT("%s.successPolicy.targetReplicatedJobs", reading->path);

    tree_set(policy, "when", json_string("Complete"));
    tree_set(policy, "count",
             tree_is(reading->spec, "successPolicy.operator", "Any") ? json_integer(1) : NULL);
    TREE_EACH(name, targets)
        if (refers(reading, json_string_value(name), FORMAT("%s[%zu]", path, TREE_INDEX(name)), ""))
            json_array_append(tree_array(policy, "roles"), name);
    if (json_array_size(targets) && !tree_get(policy, "roles") && !reading->reader->findings->errors)
        findings_error(reading->reader->findings, path,
                       "have no replicas, so nothing would decide; name others");
}

static void add_rule(const struct jobset_reading *reading, const json_t *written, const char *path,
                     const char *target)
{
    struct reader *reader = reading->reader;
    const char *action = text_or(tree_text(written, "action"), "");
    size_t position = json_array_size(tree_get(reader->to, "rules"));

    if (position >= MOST_RULES || json_array_size(tree_get(written, "onJobFailureReasons")) > MOST_REASONS) {
        findings_error(reader->findings, path,
                       "the rules may have %d targets in all, and each %d reasons; use fewer", MOST_RULES,
                       MOST_REASONS);
        return;
    }
    json_t *rule = reader_add_rule(reader, target, "GroupFailed",
                                   text_equal(action, "FailJobSet")       ? "FailJob"
                                   : text_starts(action, "RestartJobSet") ? "RestartJob"
                                                                          : "RestartRole");
    tree_set(rule, "uncounted", text_ends(action, "AndIgnoreMaxRestarts") ? json_true() : NULL);
    tree_copy(rule, "reasons", written, "onJobFailureReasons");
    tree_copy(rule, "messages", written, "onJobFailureMessagePatterns");
    reader_alias(reader, FORMAT("spec.rules[%zu].messages", position),
                 FORMAT("%s.onJobFailureMessagePatterns", path));
}

static void read_failure(const struct jobset_reading *reading)
{
    const json_t *policy = tree_get(reading->spec, "failurePolicy");

    tree_set(reading->reader->to, "backoffLimit", json_integer(tree_int(policy, "maxRestarts", 0)));
    TREE_EACH(rule, tree_get(policy, "rules")) {
        const char *path = FORMAT("%s.failurePolicy.rules[%zu]", reading->path, TREE_INDEX(rule));
        json_t *targets = tree_get(rule, "targetReplicatedJobs");

        if (!json_array_size(targets))
            add_rule(reading, rule, path, NULL);
        TREE_EACH(name, targets)
            if (refers(reading, json_string_value(name),
                       FORMAT("%s.targetReplicatedJobs[%zu]", path, TREE_INDEX(name)), ""))
                add_rule(reading, rule, path, json_string_value(name));
    }
    if (policy)
        reader_add_rule(reading->reader, NULL, "GroupFailed", "RestartJob");
    if (tree_is(policy, "restartStrategy", "InPlaceRestart"))
        findings_error(reading->reader->findings, FORMAT("%s.failurePolicy.restartStrategy", reading->path),
                       "InPlaceRestart needs JobSet's own controller and agent; use Recreate, which keeps "
                       "the gang's nodes");
}

static void read_network(const struct jobset_reading *reading)
{
    struct reader *reader = reading->reader;
    const json_t *network = tree_get(reading->spec, "network");
    const char *subdomain = text_or(tree_text(network, "subdomain"), ""),
               *path = FORMAT("%s.coordinator", reading->path),
               *coordinator = tree_text(reading->spec, "coordinator.replicatedJob");
    bool named = !json_is_false(tree_get(network, "enableDNSHostnames"));

    tree_set(reader->to, "options.noService", named ? NULL : json_true());
    tree_set(reader->to, "options.onlyReadyAddresses",
             json_is_false(tree_get(network, "publishNotReadyAddresses")) ? json_true() : NULL);
    tree_set(reader->to, "options.subdomain", *subdomain ? json_string(subdomain) : NULL);
    reader_alias(reader, "spec.options.subdomain", FORMAT("%s.network.subdomain", reading->path));
    refers(reading, coordinator, FORMAT("%s.replicatedJob", path), "");
    tree_copy(reader->to, "options.coordinator", reading->spec, "coordinator");
    reader_alias(reader, "spec.options.coordinator", path);
}

static void read_claims(const struct jobset_reading *reading)
{
    struct reader *reader = reading->reader;

    TREE_EACH(policy, tree_get(reading->spec, "volumeClaimPolicies"))
        TREE_EACH(template, tree_get(policy, "templates")) {
            json_t *claims = tree_array(reader->to, "options.claims");
            const char *own = FORMAT("spec.options.claims[%zu]", json_array_size(claims)),
                       *path = FORMAT("%s.volumeClaimPolicies[%zu].templates[%zu]", reading->path,
                                      TREE_INDEX(policy), TREE_INDEX(template));

            reader_alias(reader, own, path);
            reader_alias(reader, FORMAT("%s.name", own), FORMAT("%s.metadata.name", path));
            json_array_append_new(
                claims,
                json_pack("{s:O*,s:O*,s:O*,s:b}", "name", tree_get(template, "metadata.name"), "metadata",
                          tree_get(template, "metadata"), "spec", tree_get(template, "spec"), "retained",
                          tree_is(policy, "retentionPolicy.whenDeleted", "Retain")));
        }
}

/* The pods whose log is wanted are the coordinator's, or those that decide, or the first that prepare for no
 * others. */
static const char *choose_lead(const struct jobset_reading *reading)
{
    json_t *roles = tree_get(reading->reader->to, "roles");
    json_auto_t *prepares = json_object();
    const char *coordinator = tree_text(reading->spec, "coordinator.replicatedJob");

    if (tree_find(roles, "name", coordinator))
        return coordinator;
    if (tree_get(reading->reader->to, "successPolicy.roles"))
        return json_string_value(json_array_get(tree_get(reading->reader->to, "successPolicy.roles"), 0));
    TREE_EACH(role, roles)
        TREE_EACH(name, tree_get(role, "dependsOn.completed"))
            json_object_set_new(prepares, json_string_value(name), json_true());
    TREE_EACH(role, roles)
        if (!json_object_get(prepares, tree_text(role, "name")))
            return tree_text(role, "name");
    return NULL;
}

void jobset_read(struct reader *reader, json_t *spec, const char *path)
{
    json_auto_t *jobs = json_object();
    const struct jobset_reading reading = {reader, spec, path, jobs};

    reader_alias(reader, "spec.roles", FORMAT("%s.replicatedJobs", path));
    TREE_EACH(replicated, tree_get(spec, "replicatedJobs")) {
        if (has_jobs(replicated))
            read_job(&reading, replicated, FORMAT("%s.replicatedJobs[%zu]", path, TREE_INDEX(replicated)));
        json_object_set(jobs, text_or(tree_text(replicated, "name"), ""), replicated);
    }
    read_success(&reading);
    read_failure(&reading);
    read_network(&reading);
    read_claims(&reading);
    tree_set(reader->to, "leadRole", tree_string(choose_lead(&reading)));
    tree_copy(reader->to, "ttlSecondsAfterFinished", spec, "ttlSecondsAfterFinished");
    /* This keeps finished Jobs finished through a suspension. */
    tree_set(reader->to, "restartScope", json_string("Pod"));
    tree_set(reader->to, "cleanPodPolicy", json_string("Running"));
}
