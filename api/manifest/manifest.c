#include "api/manifest/manifest.h"

#include "api/check/check.h"
#include "api/job/definitions.h"
#include "api/job/orders.h"
#include "api/kinds/common/reader.h"
#include "api/kinds/kinds.h"
#include "api/kube/names.h"
#include "api/render/code.h"
#include "api/schema/schema.h"

/* Muster and kubectl write these on an object, and so an export of it carries them. */
static const char *const own_labels[] = {LABEL_GATEWAY, LABEL_JOB_ID, LABEL_ATTEMPT};
static const char *const own_annotations[] = {ANNOTATION_STATE, ANNOTATION_LEASE,
                                              "kubectl.kubernetes.io/last-applied-configuration"};

static void drop_keys(json_t *metadata, const char *map, const char *const *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        json_object_del(tree_get(metadata, map), keys[i]);
    if (!json_object_size(tree_get(metadata, map)))
        json_object_del(metadata, map);
}

/* A checked copy of the document, without what an API server adds. */
static json_t *tidy(const json_t *document, const struct kind *kind, const struct manifest_options *options,
                    struct findings *findings)
{
    json_t *manifest = json_deep_copy(document);
    json_auto_t *spec = json_incref(tree_get(manifest, "spec"));

    orders_drop(manifest);
    if (options->in_cluster) {
        json_object_del(tree_get(manifest, "metadata"), "ownerReferences");
        json_object_del(tree_get(manifest, "metadata"), "finalizers");
    }
    /* The spec has a type of its own, which depends on the kind. */
    if (json_is_object(spec))
        tree_set(manifest, "spec", json_object());
    schema_check(manifest, "Manifest", "", findings);
    if (json_is_object(spec)) {
        schema_check(spec, kind->spec_type, "spec", findings);
        tree_set(manifest, "spec", json_incref(spec));
    }
    drop_keys(tree_object(manifest, "metadata"), "labels", own_labels, ARRAY_LEN(own_labels));
    drop_keys(tree_object(manifest, "metadata"), "annotations", own_annotations, ARRAY_LEN(own_annotations));
    return manifest;
}

static void settle_namespace(json_t *metadata, const char *asked, struct findings *findings)
{
    const char *written = text_or(tree_text(metadata, "namespace"), "");

    if (*written && asked && !text_equal(written, asked))
        findings_error(findings, "metadata.namespace",
                       "is \"%.80s\", but the request is for \"%.80s\"; remove one of them", written, asked);
    if (!*written)
        tree_set(metadata, "namespace", tree_string(text_or(asked, "default")));
}

/* Returns the field that the name came from. */
static const char *settle_name(json_t *metadata, const char *suffix, struct findings *findings)
{
    const char *prefix = text_or(tree_text(metadata, "generateName"), "");
    bool named = *text_or(tree_text(metadata, "name"), ""), generated = !named && *prefix;

    if (!named && !generated)
        findings_missing(findings, "metadata.name", "; add it, or a generateName");
    if (!named)
        tree_set(metadata, "name", tree_format("%s%s", prefix, text_or(suffix, "xxxxx")));
    json_object_del(metadata, "generateName");
    return generated ? "metadata.generateName" : "metadata.name";
}

static bool has_valid_roles(const struct job *job)
{
    for (int i = 0; i < job->role_count; i++)
        if (!name_is_valid(job->roles[i].name, NAME_DNS_LABEL))
            return false;
    return job->role_count > 0;
}

static void rename_job(struct job *job, const char *name)
{
    tree_set(job->object, "metadata.name", json_string(name));
    job->name = tree_text(job->object, "metadata.name");
}

static void settle_derived_names(struct job *job, const char *field, struct findings *findings)
{
    bool convert = text_equal(job_annotation(job, ANNOTATION_NAMES), "convert");
    struct error error;

    if (!has_valid_roles(job) || check_names(job, NULL, &error))
        return;
    autofree char *repaired = name_repair(job->name, check_longest_name(job), convert);
    if (!repaired) {
        findings_error(findings, field, "%s; shorten the names of the roles", error.text);
    } else if (!convert) {
        findings_error(findings, field,
                       "%s; name the job \"%s\", or set the annotation " ANNOTATION_NAMES ": convert",
                       error.text, repaired);
    } else {
        findings_warn(findings, field, "the job is named \"%s\" instead, because %s", repaired, error.text);
        rename_job(job, repaired);
    }
}

/* With muster.dev/gang: "false", the first pod is the whole gang, and each is restarted alone. */
static void part_gang(const struct reader *reader)
{
    static const char *const independent[] = {"none", "batch", "volcano", "pod"};
    int least = 1;

    if (!text_equal(tree_entry(reader->metadata, "annotations", ANNOTATION_GANG), "false"))
        return;
    if (text_index(text_or(tree_text(reader->to, "framework"), "none"), independent, ARRAY_LEN(independent)) <
        0) {
        findings_error(reader->findings, "metadata.annotations." ANNOTATION_GANG,
                       "the pods of a %s are peers, and cannot start without each other; remove it, or write "
                       "an Indexed Job",
                       reader->kind->name);
        return;
    }
    TREE_EACH(role, tree_get(reader->to, "roles"))
        if (json_is_object(role) && tree_int(role, "replicas", 1) > 0) {
            tree_set(role, "minAvailable", json_integer(least));
            least = 0;
        }
    tree_set(reader->to, "restartScope", json_string("Pod"));
}

/* With muster.dev/success: all-pods, no role decides for the others. */
static void require_all_pods(const struct reader *reader)
{
    if (!tree_entry(reader->metadata, "annotations", ANNOTATION_SUCCESS))
        return;
    if (tree_is(reader->to, "framework", "pytorch"))
        tree_set(reader->to, "successPolicy", json_pack("{s:s}", "when", "All"));
    else
        findings_error(reader->findings, "metadata.annotations." ANNOTATION_SUCCESS,
                       "is only for a PyTorchJob; remove it");
}

struct job *manifest_read(const json_t *document, const struct manifest_options *options,
                          struct findings *findings)
{
    const struct kind *kind = manifest_identify(document, findings);
    struct allowance whole = {LARGEST_ALLOWANCE},
                     *allowance = options->allowance || options->accepted ? options->allowance : &whole;

    if (!kind || !allowance_take_document(allowance, document, findings))
        return NULL;
    json_auto_t *manifest = tidy(document, kind, options, findings);
    json_auto_t *aliases = options->aliases ? json_incref(options->aliases) : json_object();
    json_auto_t *normal = json_pack("{s:s,s:s,s:O,s:{}}", "apiVersion", MUSTER_API_VERSION, "kind",
                                    "MusterJob", "metadata", tree_get(manifest, "metadata"), "spec");
    struct reader reader = {.kind = kind,
                            .manifest = manifest,
                            .from = tree_object(manifest, "spec"),
                            .to = tree_get(normal, "spec"),
                            .aliases = aliases,
                            .findings = findings,
                            .options = options,
                            .metadata = tree_get(normal, "metadata"),
                            .allowance = allowance};

    settle_namespace(tree_get(normal, "metadata"), options->namespace, findings);
    const char *name_field = settle_name(tree_get(normal, "metadata"), options->suffix, findings);
    if (kind != &kind_musterjob) {
        tree_set(reader.to, "origin",
                 json_pack("{s:s,s:s}", "apiVersion", kind->api_version, "kind", kind->name));
        tree_set(reader.to, "framework", json_string(kind->framework->name));
    }
    kind->read(&reader);
    if (!allowance_take(allowance, allowance_weigh_groups(normal), "spec", findings))
        return NULL;
    part_gang(&reader);
    require_all_pods(&reader);
    if (!options->in_cluster)
        manifest_apply_kueue(&reader);
    else if (!options->accepted && tree_entry(reader.metadata, "annotations", ANNOTATION_AFTER))
        findings_error(findings, "metadata.annotations." ANNOTATION_AFTER,
                       "needs a gateway; send the job there, or remove this");

    findings->aliases = aliases;
    struct job *job = job_create(normal, findings);
    if (job->namespace && json_object_get(options->teams, job->namespace) &&
        text_equal(job_queue(job), DEFAULT_QUEUE))
        tree_set_entry(normal, "metadata.annotations", ANNOTATION_QUEUE, job->namespace);
    check_job(job, findings);
    /* In a cluster, that container may be the one that a gateway has added. */
    if (!options->in_cluster || job_annotation(job, ANNOTATION_CODE))
        code_check_names(job, findings);
    /* An accepted job's sizes, and its names at those sizes, are checked as they are taken. No edit renames
     * it. */
    if (options->converted_name)
        rename_job(job, options->converted_name);
    if (!options->accepted) {
        check_sizes(job, findings);
        JOB_EACH_ENTRY(i, job)
            check_pod_resources(tree_get(job->roles[i].template, "spec"),
                                ROLE_PATH(&job->roles[i], ".template.spec"), findings);
        settle_derived_names(job, name_field, findings);
    }
    if (!findings->errors && !options->accepted)
        check_intent(job, findings);
    if (!findings->errors && options->admit)
        options->admit(options->context, job, findings);
    findings->aliases = NULL;
    /* The scale subresource, and so the HPA, needs the size spelt out. */
    if (job->metrics && job->role_count && !options->in_cluster)
        tree_set(normal, "spec.replicas", json_integer(job->roles[job->scale_role].replicas));
    if (!findings->errors)
        return job;
    job_destroy(job);
    return NULL;
}
