#include "api/kinds/kubeflow/kubeflow.h"

#include "api/schema/schema.h"

static const struct kubeflow_role *find_role(const struct kubeflow_shape *shape, const char *key)
{
    for (const struct kubeflow_role *role = shape->roles; role->name; role++)
        if (strcasecmp(role->name, key) == 0)
            return role;
    return NULL;
}

static void add_role(struct reader *reader, const struct kubeflow_shape *shape,
                     const struct kubeflow_role *known, const char *path, json_t *spec)
{
    json_t *role = reader_add_role(reader, known->name, path, tree_get(spec, "template"));
    const json_t *containers = tree_get(spec, "template.spec.containers");
    const json_t *container = tree_find(containers, "name", shape->container);
    int64_t replicas = tree_int(spec, "replicas", 1);

    if (known->single && replicas != 1 && !reader->options->accepted)
        findings_error(reader->findings, FORMAT("%s.replicas", path), "must be 1: a job has one %s",
                       known->name);
    tree_set(role, "replicas", json_integer(replicas));
    tree_set(role, "restartPolicy",
             json_string(text_or(tree_text(spec, "restartPolicy"), known->restart_policy)));
    if (container)
        tree_copy(role, "container", container, "name");
    else
        container = json_array_get(containers, 0);
    tree_copy(role, "port", tree_find(tree_get(container, "ports"), "name", shape->port_name),
              "containerPort");
}

static void read_roles(struct reader *reader, const struct kubeflow_shape *shape)
{
    const char *path = FORMAT("spec.%s", reader->kind->roles_field);
    json_t *specs = tree_get(reader->from, reader->kind->roles_field);
    json_auto_t *names = json_object();

    reader_alias(reader, "spec.roles", path);
    for (const struct kubeflow_role *role = shape->roles; role->name; role++) {
        json_object_set_new(names, role->name, json_true());
        TREE_EACH_FIELD(spec, specs) {
            if (find_role(shape, spec.key) != role)
                continue;
            if (reader_role(reader, role->name))
                findings_error(reader->findings, FORMAT("%s.%s", path, spec.key),
                               "%s is given twice, in different letter case; keep one", role->name);
            else
                add_role(reader, shape, role, FORMAT("%s.%s", path, spec.key), spec.value);
        }
        if (role->required && !reader_role(reader, role->name))
            findings_missing(reader->findings, FORMAT("%s.%s", path, role->name), "; add it");
    }
    TREE_EACH_FIELD(spec, specs) {
        if (find_role(shape, spec.key))
            continue;
        autofree char *advice = schema_suggest(spec.key, names);
        findings_error(reader->findings, FORMAT("%s.%s", path, spec.key), "a %s has no such role%s",
                       reader->kind->name, advice);
    }
}

/* The path of a run policy's field, which older files put straight under spec. */
static const char *policy_path(struct reader *reader, const char *field, char *buffer)
{
    const char *nested = text_format_into(buffer, "runPolicy.%s", field);
    const json_t *inner = tree_get(reader->from, nested), *outer = tree_get(reader->from, field);

    if (inner && outer && !json_equal(inner, outer))
        findings_error(reader->findings, FORMAT("spec.%s", field), "differs from spec.%s; keep one", nested);
    return inner ? nested : field;
}

/* Workers beyond minAvailable join as room allows; the other roles are always in the gang. */
static void read_min_available(struct reader *reader, const char *path)
{
    json_t *workers = reader_role(reader, "Worker");
    int64_t wanted = tree_int(reader->from, path, -1), total = 0;

    if (wanted < 0)
        return;
    TREE_EACH(role, tree_get(reader->to, "roles"))
        total += tree_int(role, "replicas", 0);
    if (wanted > total && !reader->options->accepted)
        findings_error(reader->findings, FORMAT("spec.%s", path),
                       "is %lld, but the job has only %lld pods; lower it", (long long)wanted,
                       (long long)total);
    if (workers)
        tree_set(workers, "minAvailable",
                 json_integer(
                     min64(max64(wanted - (total - tree_int(workers, "replicas", 0)), 1), JOB_MOST_PODS)));
}

void kubeflow_read(struct reader *reader, const struct kubeflow_shape *shape)
{
    static const char *const policy[][2] = {
        {"cleanPodPolicy", "cleanPodPolicy"},
        {"ttlSecondsAfterFinished", "ttlSecondsAfterFinished"},
        {"activeDeadlineSeconds", "activeDeadlineSeconds"},
        {"backoffLimit", "backoffLimit"},
        {"suspend", "suspend"},
        {"scheduling.queue", "schedulingPolicy.queue"},
        {"scheduling.minResources", "schedulingPolicy.minResources"},
        {"scheduling.priorityClassName", "schedulingPolicy.priorityClass"},
        {"scheduling.priorityClassName", "schedulingPolicy.priorityClassName"},
        {"scheduling.timeoutSeconds", "schedulingPolicy.scheduleTimeoutSeconds"},
    };
    char buffer[TEXT_SHORT];

    read_roles(reader, shape);
    tree_set(reader->to, "cleanPodPolicy", tree_string(shape->clean_policy));
    for (size_t i = 0; i < ARRAY_LEN(policy); i++)
        reader_copy(reader, policy[i][0], policy_path(reader, policy[i][1], buffer));
    read_min_available(reader, policy_path(reader, "schedulingPolicy.minAvailable", buffer));
    reader_check_managed_by(reader, policy_path(reader, "managedBy", buffer));
    TREE_EACH_FIELD(annotation, tree_get(reader->manifest, "metadata.annotations"))
        if (text_starts(annotation.key, "kubedl.io/"))
            findings_warn(reader->findings, FORMAT("metadata.annotations.%s", annotation.key),
                          "has no effect: Muster lacks the KubeDL feature that this turns on");
}

void kubeflow_read_elastic(struct reader *reader)
{
    const json_t *policy = tree_get(reader->from, "elasticPolicy");
    json_t *workers = reader_role(reader, "Worker");

    if (!policy)
        return;
    if (!workers) {
        findings_error(reader->findings, "spec.elasticPolicy",
                       "only workers are elastic; add a Worker role or remove this");
        return;
    }
    /* One bound stands for both, and with neither the job keeps its size. */
    int64_t low = tree_int(policy, "minReplicas", tree_int(policy, "maxReplicas", -1));
    if (low >= 0) {
        const char *path = FORMAT("spec.roles[%zu]", json_array_size(tree_get(reader->to, "roles")) - 1);

        tree_set(workers, "minReplicas", json_integer(low));
        tree_set(workers, "maxReplicas", json_integer(tree_int(policy, "maxReplicas", low)));
        reader_alias(reader, FORMAT("%s.minReplicas", path), "spec.elasticPolicy.minReplicas");
        if (tree_int(workers, "minAvailable", low) < low)
            json_object_del(workers, "minAvailable");
    }
    reader_copy(reader, "metrics", "elasticPolicy.metrics");
    tree_set(reader->to, "restartScope", json_string("Pod"));
}

bool kubeflow_succeed_with(struct reader *reader, const char *when, const char *const *roles)
{
    for (; *roles; roles++)
        if (reader_role(reader, *roles)) {
            tree_set(reader->to, "successPolicy", json_pack("{s:s,s:s}", "role", *roles, "when", when));
            return true;
        }
    return false;
}

void kubeflow_require_role(const struct job *job, const char *role, struct findings *findings)
{
    if (job->origin->is_normal_form && job_role(job, role) < 0)
        findings_error(findings, "spec.roles", "the framework %s needs a role named %s; add it",
                       job->framework->name, role);
}

void kubeflow_wire_port(const struct wiring *wiring, const char *port_name)
{
    wiring_port(wiring_main_container(wiring), port_name, wiring->job->roles[wiring->role].port);
}
