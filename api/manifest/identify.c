/* Finds a document's kind, or says what to do with one that Muster does not take. */
#include "api/job/companion_kinds.h"
#include "api/job/definitions.h"
#include "api/kinds/kinds.h"
#include "api/manifest/manifest.h"
#include "api/schema/schema.h"

/* Returns how a version that is not taken differs from those that are. In the table, a NULL name stands for
 * any kind. */
static const char *differences(const char *api_version, const char *name)
{
    static const struct {
        const char *name, *version, *advice;
    } older[] = {
        {"MPIJob", "kubeflow.org/v1alpha1",
         "put template and replicas under mpiReplicaSpecs.Launcher and .Worker, and gpus or processingUnits "
         "into each container's resources"},
        {"MPIJob", "kubeflow.org/v1alpha2",
         "move backoffLimit, activeDeadlineSeconds and cleanPodPolicy under runPolicy, and replace "
         "mpiDistribution by mpiImplementation"},
        {"TFJob", "kubeflow.org/v1alpha1",
         "turn the list replicaSpecs into the mapping tfReplicaSpecs, with each tfReplicaType as a key"},
        {"PyTorchJob", "kubeflow.org/v1alpha1",
         "turn the list replicaSpecs into the mapping pytorchReplicaSpecs, with each replicaType as a key"},
        {"TrainJob", "kubeflow.org/v2alpha1",
         "rename datasetConfig to initializer.dataset, and modelConfig.input to initializer.model"},
        {"XGBoostJob", "xgboostjob.kubeflow.org/",
         "move cleanPodPolicy, ttlSecondsAfterFinished, activeDeadlineSeconds and backoffLimit under "
         "runPolicy"},
        {NULL, "kubeflow.org/v1alpha",
         "move cleanPodPolicy, ttlSecondsAfterFinished, activeDeadlineSeconds and backoffLimit under "
         "runPolicy"},
        {NULL, "kubeflow.org/v1beta",
         "move cleanPodPolicy, ttlSecondsAfterFinished, activeDeadlineSeconds and backoffLimit under "
         "runPolicy"},
        {"JobSet", "jobset.x-k8s.io/v1alpha1",
         "move each replicated job's network to spec.network, and remove failurePolicy's operator and "
         "restartPolicy"},
        {APPWRAPPER, "",
         "list each generictemplate of resources.GenericItems as a template under components"},
        {"Job", "extensions/", "remove autoSelector"},
        {"Job", "batch/v2alpha1", "nothing else"},
    };

    for (size_t i = 0; i < ARRAY_LEN(older); i++)
        if (text_starts(api_version, older[i].version) && (!older[i].name || text_equal(older[i].name, name)))
            return older[i].advice;
    return NULL;
}

static bool is_near(const char *name, const json_t *names)
{
    TREE_EACH_FIELD(known, names)
        if (text_distance(name, known.key) <= 3)
            return true;
    return false;
}

/* A sound wrapper gets here only from within another, or where a manifest is not read as a file. */
static void refuse_wrapper(const json_t *document, struct findings *findings)
{
    json_auto_t *objects = appwrapper_open(document, findings);

    if (objects)
        findings_error(findings, "kind",
                       "an " APPWRAPPER " cannot stand here; write the job that is within it");
}

static const struct kind *refuse_kind(const json_t *document, const char *api_version, const char *name,
                                      bool beside_job, struct findings *findings)
{
    json_auto_t *names = json_object();
    text_auto versions = {0};

    for (size_t i = 0; i < kind_count; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it takes a kind that was found for NULL. */
        json_object_set_new(names, kinds[i]->name, json_true());
        if (text_equal(kinds[i]->name, name))
            text_join(&versions, " or ", "%s", kinds[i]->api_version);
    }
    if (text_equal(name, APPWRAPPER))
        text_printf(&versions, APPWRAPPER_API_VERSION);
    for (size_t i = 0; i < companion_kind_count && !companion_kind_named(name); i++)
        json_object_set_new(names, companion_kinds[i].name, json_true());
    autofree char *advice = schema_suggest(text_or(name, ""), names);
    if (!json_is_object(document))
        findings_error(
            findings, "",
            "the document is no manifest; it must be a mapping with apiVersion, kind, metadata and spec");
    else if (!name)
        findings_missing(findings, "kind", advice);
    else if (appwrapper_is(document))
        refuse_wrapper(document, findings);
    else if (versions.length)
        findings_error(findings, "apiVersion", "must be %s for a %s, not \"%.80s\"%s%s", versions.data, name,
                       text_or(api_version, ""), differences(api_version, name) ? "; change it, and " : "",
                       text_or(differences(api_version, name), ""));
    else if (text_starts(api_version, KUEUE_GROUP) || text_equal(name, "Queue"))
        findings_error(findings, "kind",
                       "%.80s \"%.80s\" is %s; have an admin give it to `muster queue apply`, and take "
                       "it out of the file",
                       name, text_or(tree_text(document, "metadata.name"), ""),
                       text_equal(name, "Queue") ? "no job" : "Kueue's");
    else if (text_starts(api_version, "rbac.authorization.k8s.io/"))
        findings_error(
            findings, "kind",
            "%.80s \"%.80s\" grants rights, which only a cluster's admin may; have an admin apply it in each "
            "cluster, with the ServiceAccount that it is for, and take both out of the file",
            name, text_or(tree_text(document, "metadata.name"), ""));
    else if (text_equal(name, "Namespace"))
        findings_error(findings, "kind",
                       "a Namespace is for an admin to make; have one run `muster team create %.80s`",
                       text_or(tree_text(document, "metadata.name"), "NAME"));
    else
        findings_error(
            findings, "kind", "%.80s \"%.80s\" is not a job or a companion that Muster takes%s", name,
            text_or(tree_text(document, "metadata.name"), ""),
            is_near(name, names) ? advice
            : beside_job
                ? "; have an admin apply it in each cluster, and take it out of the file"
                : "; if it is the job, write it as a kind that Muster runs, such as a JobSet, a PyTorchJob "
                  "or a RayJob; if it only serves one, have an admin apply it in each cluster");
    return NULL;
}

static const struct kind *identify(const json_t *document, bool beside_job, struct findings *findings)
{
    const char *api_version = tree_text(document, "apiVersion"), *name = tree_text(document, "kind");
    const struct kind *kind = kinds_find(api_version, name);

    return kind ? kind : refuse_kind(document, api_version, name, beside_job, findings);
}

const struct kind *manifest_identify(const json_t *document, struct findings *findings)
{
    return identify(document, false, findings);
}

const struct kind *manifest_identify_beside_job(const json_t *document, struct findings *findings)
{
    return identify(document, true, findings);
}
