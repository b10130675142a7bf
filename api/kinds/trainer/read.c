/* Finds a TrainJob's runtime, and writes the job's own settings over a copy of it. */
#include "api/job/definitions.h"
#include "api/kinds/batch/jobset.h"
#include "api/kinds/trainer/trainer.h"
#include "api/kube/patch.h"
#include "api/kube/resources.h"
#include "api/schema/schema.h"

#define STEP "trainer.kubeflow.org/trainjob-ancestor-step"
/* Findings about the runtime's JobSet are said to be at this path. */
#define RUNTIME_PATH "spec.runtimeRef(runtime).template.spec"
#define POD "template.spec.template"

/* Merging costs by the product of these. */
enum { MOST_JOBS = 32, MOST_OVERRIDES = 64, LONGEST_LIST = 1000 };
/* This much is taken from the allowance before a runtime is parsed, so that a small one does not parse a
 * large text. */
enum { LEAST_TIMES_TEXT = 8 };

struct trainjob_reading {
    struct reader *reader;
    json_t *runtime, *jobs; /* These are the copy's spec, and its replicated jobs. */
    int overrides;
};

void trainer_check_runtime(const json_t *spec, struct findings *findings)
{
    json_auto_t *set = json_deep_copy(tree_get(spec, "template.spec"));

    TREE_EACH(job, tree_get(set, "replicatedJobs"))
        TREE_EACH(container, tree_get(job, POD ".spec.containers"))
            if (json_is_object(container) && !tree_get(container, "image"))
                tree_set(container, "image", json_string("from-the-job"));
    if (set)
        schema_check(set, "JobSetSpec", "spec.template.spec", findings);
    if (json_array_size(tree_get(set, "replicatedJobs")) > MOST_JOBS)
        findings_error(findings, "spec.template.spec.replicatedJobs", "has more than %d; use fewer",
                       MOST_JOBS);
    if (json_object_size(tree_get(spec, "mlPolicy")) > 1U + (tree_get(spec, "mlPolicy.numNodes") != NULL))
        findings_error(findings, "spec.mlPolicy",
                       "may have only one of torch, mpi, jax and xgboost; remove the others");
}

/* Returns what `muster lint` checks a job's own fields against, when only a gateway has its runtime. */
static json_t *stand_in(void)
{
    return json_pack("{s:{s:{s:[{s:s,s:{s:{s:{s:s}},s:{s:{s:{s:[{s:s,s:s}]}}}}}]}}}", "template", "spec",
                     "replicatedJobs", "name", TRAINER_NODE, "template", "metadata", "labels", STEP,
                     "trainer", "spec", "template", "spec", "containers", "name", TRAINER_NODE, "image",
                     "from-the-runtime");
}

static void refuse_runtime(struct reader *reader, const char *kind, const char *name)
{
    const char *namespace = tree_text(reader->metadata, "namespace");
    text_auto known = {0};

    definitions_list(reader->options->definitions, KIND_CLUSTER_RUNTIME, namespace, &known);
    definitions_list(reader->options->definitions, KIND_RUNTIME, namespace, &known);
    findings_error(reader->findings, "spec.runtimeRef.name",
                   "there is no %s \"%.80s\"; add its manifest, or name another; %s%s", kind, name,
                   known.length ? "these exist: " : "none exists yet", text_get(&known));
}

/* Returns a copy of the runtime's spec, or NULL. The normal form keeps the runtime as it was found. */
static json_t *find_runtime(struct reader *reader)
{
    const char *kind = text_or(tree_text(reader->from, "runtimeRef.kind"), KIND_CLUSTER_RUNTIME),
               *name = tree_text(reader->from, "runtimeRef.name");
    const json_t *earlier = reader->options->previous ? reader->options->previous : reader->options->original;
    const json_t *kept = tree_get(earlier, "spec.options.runtime");
    bool keeps = tree_is(kept, "kind", kind) && tree_is(kept, "name", name);
    const char *text = keeps ? NULL
                             : definitions_find(reader->options->definitions, kind,
                                                tree_text(reader->metadata, "namespace"), name);

    if (text && !allowance_take(reader->allowance, (int64_t)strlen(text) * LEAST_TIMES_TEXT,
                                "spec.runtimeRef", reader->findings))
        return NULL;
    json_auto_t *stored = tree_parse(text);
    json_t *found = tree_get(keeps ? kept : stored, "spec");
    if (found &&
        !allowance_take(reader->allowance, 2 * tree_weight(found), "spec.runtimeRef", reader->findings))
        return NULL;
    if (found) {
        tree_set(reader->to, "options.runtime",
                 json_pack("{s:s,s:s,s:o}", "kind", kind, "name", name, "spec", json_deep_copy(found)));
        return keeps ? json_deep_copy(found) : json_incref(found);
    }
    if (name && reader->options->offline)
        findings_warn(reader->findings, "spec.runtimeRef.name",
                      "%s \"%.80s\" is not among the files, so only the job's own fields are checked", kind,
                      name);
    else if (name)
        refuse_runtime(reader, kind, name);
    return NULL;
}

static bool has_long_list(const json_t *tree)
{
    bool found = json_array_size(tree) > LONGEST_LIST;

    TREE_EACH(item, (json_t *)tree)
        found = found || has_long_list(item);
    TREE_EACH_FIELD(field, tree)
        found = found || has_long_list(field.value);
    return found;
}

static void check_containers(const struct trainjob_reading *reading, const json_t *job, const json_t *patch,
                             const char *path)
{
    static const char *const lists[] = {"initContainers", "containers"};

    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        TREE_EACH(container, tree_get(patch, lists[i]))
            if (!tree_find(tree_get(tree_get(job, POD ".spec"), lists[i]), "name",
                           tree_text(container, "name")))
                findings_error(reading->reader->findings,
                               FORMAT("%s.%s[%zu].name", path, lists[i], TREE_INDEX(container)),
                               "the runtime's job %s has no such container; name one of its own",
                               tree_text(job, "name"));
}

/* `patch` is of a Job's template, and the spec of its pod stands at `pod_path`. Takes its reference. */
static void override(struct trainjob_reading *reading, const char *name, const char *name_path, json_t *patch,
                     const char *pod_path)
{
    json_t *job = tree_find(reading->jobs, "name", name);
    struct error error;

    if (++reading->overrides > MOST_OVERRIDES) {
        findings_error(reading->reader->findings, name_path,
                       "a job may change its runtime's jobs %d times; join some", MOST_OVERRIDES);
    } else if (job) {
        check_containers(reading, job, tree_get(patch, "spec.template.spec"), pod_path);
        if (!patch_strategic(tree_object(job, "template"), "template", patch, &error))
            findings_error(reading->reader->findings, pod_path, "%s", error.text);
    } else {
        findings_error(reading->reader->findings, name_path,
                       "the runtime has no replicated job \"%.80s\"; name one of its own", text_or(name, ""));
    }
    json_decref(patch);
}

static void apply_overrides(struct trainjob_reading *reading, const char *list, bool only_spec)
{
    TREE_EACH(each, tree_get(reading->reader->from, list)) {
        const char *path = FORMAT("spec.%s[%zu]", list, TREE_INDEX(each));
        json_auto_t *own = json_copy(each);

        json_object_del(own, "targetJobs");
        TREE_EACH(target, tree_get(each, "targetJobs"))
            override(reading, tree_text(target, "name"),
                     FORMAT("%s.targetJobs[%zu].name", path, TREE_INDEX(target)),
                     only_spec ? json_pack("{s:{s:{s:O}}}", "spec", "template", "spec", own)
                               : json_pack("{s:{s:O}}", "spec", "template", own),
                     FORMAT("%s%s", path, only_spec ? "" : ".spec"));
    }
}

static void apply_patches(struct trainjob_reading *reading)
{
    apply_overrides(reading, "podSpecOverrides", true);
    apply_overrides(reading, "podTemplateOverrides", false);
    TREE_EACH(patch, tree_get(reading->reader->from, "runtimePatches"))
        TREE_EACH(job, tree_get(patch, "trainingRuntimeSpec.template.spec.replicatedJobs")) {
            const char *path =
                FORMAT("spec.runtimePatches[%zu].trainingRuntimeSpec.template.spec.replicatedJobs[%zu]",
                       TREE_INDEX(patch), TREE_INDEX(job));

            override(reading, tree_text(job, "name"), FORMAT("%s.name", path),
                     json_incref(tree_get(job, "template")), FORMAT("%s." POD ".spec", path));
        }
}

/* What would be on the JobSet goes on the job, where the job has nothing of that name. */
static void inherit_metadata(const struct trainjob_reading *reading)
{
    static const char *const maps[] = {"labels", "annotations"};
    struct reader *reader = reading->reader;

    for (size_t i = 0; i < ARRAY_LEN(maps); i++) {
        json_auto_t *entries = json_object();

        json_object_update(entries, tree_get(tree_get(reading->runtime, "template.metadata"), maps[i]));
        json_object_update(entries, tree_get(reader->from, maps[i]));
        TREE_EACH(patch, tree_get(reader->from, "runtimePatches"))
            json_object_update(entries,
                               tree_get(tree_get(patch, "trainingRuntimeSpec.template.metadata"), maps[i]));
        if (json_object_size(entries))
            json_object_update_missing(tree_object(reader->metadata, maps[i]), entries);
    }
}

static json_t *find_step(const struct trainjob_reading *reading, const char *step)
{
    TREE_EACH(job, reading->jobs)
        if (text_equal(tree_entry(job, "template.metadata.labels", STEP), step))
            return job;
    return NULL;
}

static json_t *find_container(const json_t *job, const char *name)
{
    return tree_find(tree_get(job, POD ".spec.containers"), "name", name);
}

/* Takes the reference to `patch`. */
static void merge(json_t *container, json_t *patch)
{
    if (container)
        patch_merge(container, patch);
    json_decref(patch);
}

static void set_variables(json_t *container, json_t *variables)
{
    TREE_EACH(variable, container ? variables : NULL)
        wiring_set_variable(container, json_deep_copy(variable));
}

static void apply_initializer(const struct trainjob_reading *reading, const char *what)
{
    const char *step = FORMAT("%s-initializer", what), *path = FORMAT("spec.initializer.%s", what);
    const json_t *wanted = tree_get(tree_get(reading->reader->from, "initializer"), what);
    json_t *container = find_container(find_step(reading, step), step);
    json_auto_t *source = tree_get(wanted, "storageUri") ? json_pack("[{s:s,s:O}]", "name", "STORAGE_URI",
                                                                     "value", tree_get(wanted, "storageUri"))
                                                         : NULL;

    if (wanted && !container) {
        findings_error(reading->reader->findings, path,
                       "the runtime has no job with the step and the container %s; name a runtime that has, "
                       "or remove this",
                       step);
        return;
    }
    set_variables(container, source);
    set_variables(container, tree_get(wanted, "env"));
    if (tree_get(wanted, "secretRef"))
        json_array_append_new(tree_array(container, "envFrom"),
                              json_pack("{s:O}", "secretRef", tree_get(wanted, "secretRef")));
}

static void set_size(json_t *job, int64_t pods)
{
    if (!job)
        return;
    tree_set(job, "replicas", json_integer(1));
    tree_set(job, "template.spec.parallelism", json_integer(pods));
    tree_set(job, "template.spec.completions", json_integer(pods));
}

static void apply_trainer(const struct trainjob_reading *reading, json_t *job)
{
    static const char *const replaced[] = {"image", "command", "args"};
    const json_t *trainer = tree_get(reading->reader->from, "trainer"),
                 *policy = tree_get(reading->runtime, "mlPolicy");
    json_t *container = find_container(job, TRAINER_NODE),
           *nodes = tree_get(policy, "mpi") ? tree_find(reading->jobs, "name", TRAINER_NODE) : NULL,
           *command = tree_get(trainer, "command");
    int64_t count = tree_int(trainer, "numNodes", tree_int(policy, "numNodes", 1));
    json_t *containers[] = {container, nodes != job ? find_container(nodes, TRAINER_NODE) : NULL};

    if (json_object_size(trainer) && !job && !nodes)
        findings_warn(reading->reader->findings, "spec.trainer",
                      "is left out, as Kubeflow Trainer leaves it, and the runtime runs as it is written; to "
                      "have it applied, give one of the runtime's jobs the label " STEP
                      ": trainer and a container named " TRAINER_NODE);
    else if (json_object_size(trainer) && !container)
        findings_error(reading->reader->findings, "spec.trainer",
                       "the runtime has no job with the step trainer and a container named " TRAINER_NODE
                       "; name a runtime that has");
    if (json_array_size(command) == 2 && text_equal(json_string_value(json_array_get(command, 0)), "tune") &&
        text_equal(json_string_value(json_array_get(command, 1)), "run"))
        findings_error(
            reading->reader->findings, "spec.trainer.command",
            "leaves the recipe to Kubeflow Trainer itself; add the recipe and its --config to the command");
    for (size_t i = 0; container && i < ARRAY_LEN(replaced); i++)
        tree_copy(container, replaced[i], trainer, replaced[i]);
    /* An MPI launcher that is no node leaves the nodes as the runtime has them. */
    for (size_t i = 0; i < 1U + tree_true(policy, "mpi.runLauncherAsNode"); i++) {
        merge(containers[i], json_pack("{s:O*}", "resources", tree_get(trainer, "resourcesPerNode")));
        set_variables(containers[i], tree_get(trainer, "env"));
    }
    if (!nodes && (policy || tree_get(trainer, "numNodes")))
        set_size(job, count);
    else if (nodes && (tree_get(trainer, "numNodes") || count > 1))
        set_size(nodes, max64(count - tree_true(policy, "mpi.runLauncherAsNode"), 1));
}

/* Returns a count in whole units. A request counts before a limit, and a GPU is any accelerator with that
 * word in its name. */
static int64_t count_of(const json_t *resources, const char *word)
{
    static const char *const lists[] = {"requests", "limits"};
    int64_t amount = 0;

    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        TREE_EACH_FIELD(each, tree_get(resources, lists[i]))
            if (!amount &&
                (text_equal(word, "cpu") ? text_equal(each.key, word)
                                         : strcasestr(each.key, word) && resource_is_accelerator(each.key)))
                quantity_parse(json_string_value(each.value), &amount);
    return quantity_ceiling(amount);
}

/* Returns how many processes each node runs. */
static json_t *count_processes(const struct trainjob_reading *reading, const char *policy, const json_t *job)
{
    static const char *const words[] = {"auto", "gpu", "cpu"};
    const json_t *trainer = tree_get(reading->reader->from, "trainer"),
                 *own = tree_get(trainer, "numProcPerNode"),
                 *asked = own ? own
                              : tree_get(tree_get(tree_get(reading->runtime, "mlPolicy"), policy),
                                         "numProcPerNode"),
                 *resources = tree_get(trainer, "resourcesPerNode")
                                  ? tree_get(trainer, "resourcesPerNode")
                                  : tree_get(find_container(job, TRAINER_NODE), "resources");
    int64_t gpus = count_of(resources, "gpu"), number = json_integer_value(asked);
    const char *word = text_to_int(json_string_value(asked), &number) ? NULL : json_string_value(asked);
    bool torch = text_equal(policy, "torch");

    if (word ? !torch || text_index(word, words, ARRAY_LEN(words)) < 0
             : asked && (number < 1 || number > JOB_MOST_PODS))
        findings_error(reading->reader->findings, own ? "spec.trainer.numProcPerNode" : "spec.runtimeRef",
                       "numProcPerNode must be from 1 to %d%s", JOB_MOST_PODS,
                       torch ? ", or auto, cpu or gpu" : "");
    if (own && !torch && !text_equal(policy, "mpi"))
        findings_warn(reading->reader->findings, "spec.trainer.numProcPerNode",
                      "has no effect: only the torch and mpi policies use it");
    if (torch && !number && (text_equal(word, "gpu") || (gpus && !text_equal(word, "cpu"))))
        return json_string(text_or(word, "auto"));
    if (torch && !number)
        number = count_of(resources, "cpu");
    else if (!torch && (text_equal(policy, "xgboost") || (!own && number <= 1)))
        number = gpus;
    return tree_format("%lld", (long long)max64(number, 1));
}

static void read_policy(const struct trainjob_reading *reading, const json_t *job)
{
    static const char *const copied[][2] = {{"options.launcherIsNode", "mlPolicy.mpi.runLauncherAsNode"},
                                            {"options.sshAuthMountPath", "mlPolicy.mpi.sshAuthMountPath"},
                                            {"options.envTargets", "mlPolicy.torch.envInjection.targets"}};
    json_t *to = reading->reader->to;

    TREE_EACH_FIELD(policy, tree_get(reading->runtime, "mlPolicy"))
        if (json_is_object(policy.value)) {
            tree_set(to, "options.policy", json_string(policy.key));
            tree_set(to, "options.processes", count_processes(reading, policy.key, job));
        }
    for (size_t i = 0; i < ARRAY_LEN(copied); i++)
        tree_copy(to, copied[i][0], reading->runtime, copied[i][1]);
    reader_alias(reading->reader, "spec.options", "spec.runtimeRef(runtime).mlPolicy");
}

static void drop_volume(json_t *job, const char *name)
{
    json_t *volumes = tree_get(job, POD ".spec.volumes");

    TREE_EACH(volume, volumes)
        if (tree_is(volume, "name", name)) {
            json_array_remove(volumes, TREE_INDEX(volume));
            return;
        }
}

/* A runtime may declare the MPI policy's volumes so as to mount them elsewhere too, and Kubeflow replaces
 * them. */
static void drop_mpi_volumes(const struct trainjob_reading *reading)
{
    json_t *launcher = tree_find(reading->jobs, "name", "launcher");

    drop_volume(tree_find(reading->jobs, "name", TRAINER_NODE), TRAINER_KEYS_VOLUME);
    drop_volume(launcher, TRAINER_KEYS_VOLUME);
    drop_volume(launcher, TRAINER_HOSTFILE_VOLUME);
}

/* What is wrong with the settings that the job gave is said of the job's own fields. */
static void alias_trainer(struct reader *reader, const json_t *job)
{
    static const char *const fields[][2] = {
        {"image", "image"}, {"resources", "resourcesPerNode"}, {"env", "env"}};
    const json_t *trainer = tree_get(reader->from, "trainer"), *container = find_container(job, TRAINER_NODE);

    TREE_EACH(role, tree_get(reader->to, "roles")) {
        if (!tree_is(role, "name", tree_text(job, "name")))
            continue;
        tree_copy(reader->to, "options.trainerRole", role, "name");
        tree_copy(reader->to, "leadRole", role, "name");
        reader_alias(reader, FORMAT("spec.roles[%zu].replicas", TREE_INDEX(role)), "spec.trainer.numNodes");
        TREE_EACH(each, tree_get(role, "template.spec.containers"))
            for (size_t i = 0; each == container && i < ARRAY_LEN(fields); i++)
                if (tree_get(trainer, fields[i][1]) && json_array_size(tree_get(trainer, fields[i][1])) ==
                                                           json_array_size(tree_get(each, fields[i][0])))
                    reader_alias(reader,
                                 FORMAT("spec.roles[%zu].template.spec.containers[%zu].%s", TREE_INDEX(role),
                                        TREE_INDEX(each), fields[i][0]),
                                 FORMAT("spec.trainer.%s", fields[i][1]));
    }
}

void trainer_read(struct reader *reader)
{
    json_auto_t *runtime = find_runtime(reader);
    bool found = runtime != NULL, too_long = has_long_list(reader->from);

    if (too_long)
        findings_error(reader->findings, "spec", "has a list of more than %d items; shorten it",
                       LONGEST_LIST);
    if (!found)
        runtime = stand_in();
    /* A runtime that an operator has from its cluster has not been checked yet. */
    if (reader->options->in_cluster)
        schema_check(runtime, "RuntimeSpec", "spec.runtimeRef(runtime)", reader->findings);
    struct trainjob_reading reading = {reader, runtime, tree_get(runtime, "template.spec.replicatedJobs")};
    json_t *set = tree_object(runtime, "template.spec"), *job = find_step(&reading, "trainer");

    inherit_metadata(&reading);
    if (found && !too_long) {
        apply_patches(&reading);
        apply_initializer(&reading, "dataset");
        apply_initializer(&reading, "model");
    }
    if (!too_long)
        apply_trainer(&reading, job);
    schema_check(set, "JobSetSpec", RUNTIME_PATH, reader->findings);
    /* That may have dropped what was mistyped. */
    reading.jobs = tree_get(set, "replicatedJobs");
    job = find_step(&reading, "trainer");
    if (tree_get(runtime, "mlPolicy.mpi"))
        drop_mpi_volumes(&reading);
    jobset_read(reader, set, RUNTIME_PATH);
    /* Logs, shells and the MPI policy's files are for that container, wherever it stands. */
    TREE_EACH(role, tree_get(reader->to, "roles"))
        if (tree_find(tree_get(role, "template.spec.containers"), "name", TRAINER_NODE) &&
            json_array_size(tree_get(role, "template.spec.containers")) > 1)
            tree_set(role, "container", json_string(TRAINER_NODE));
    read_policy(&reading, job);
    alias_trainer(reader, job);
    reader_copy(reader, "suspend", "suspend");
    reader_copy(reader, "activeDeadlineSeconds", "activeDeadlineSeconds");
    reader_check_managed_by(reader, "managedBy");
}
