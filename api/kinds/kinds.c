#include "api/kinds/kinds.h"

#include "api/schema/schema.h"

extern const struct kind kind_pytorch, kind_tensorflow, kind_mpi, kind_mpi_v2, kind_xgboost, kind_jax,
    kind_paddle, kind_kubedl_pytorch, kind_kubedl_tensorflow, kind_kubedl_mpi, kind_kubedl_xgboost,
    kind_jobset, kind_rayjob, kind_rayjob_alpha;

const struct kind *const kinds[] = {
    &kind_musterjob,
    &kind_pytorch,
    &kind_tensorflow,
    &kind_mpi,
    &kind_mpi_v2,
    &kind_xgboost,
    &kind_jax,
    &kind_paddle,
    &kind_kubedl_pytorch,
    &kind_kubedl_tensorflow,
    &kind_kubedl_mpi,
    &kind_kubedl_xgboost,
    &kind_volcano,
    &kind_batch,
    &kind_jobset,
    &kind_trainjob,
    &kind_rayjob,
    &kind_rayjob_alpha,
    &kind_pod,
};
const size_t kind_count = ARRAY_LEN(kinds);

const struct kind *kinds_find(const char *api_version, const char *name)
{
    for (size_t i = 0; i < kind_count; i++)
        if (text_equal(kinds[i]->api_version, api_version) && text_equal(kinds[i]->name, name))
            return kinds[i];
    return NULL;
}

char *kinds_resource_name(const struct kind *kind)
{
    if (!strchr(kind->api_version, '/'))
        return xstrdup(kind->plural);
    return xasprintf("%s.%.*s", kind->plural, (int)strcspn(kind->api_version, "/"), kind->api_version);
}

const struct kind *kinds_by_resource(const char *resource, const struct kind *previous)
{
    for (size_t i = 0; i < kind_count; i++) {
        autofree char *name = kinds_resource_name(kinds[i]);

        if (!previous && text_equal(name, resource))
            return kinds[i];
        if (kinds[i] == previous)
            previous = NULL;
    }
    return NULL;
}

/* An unknown name is reported, and read as no framework. */
static const struct framework *find_framework(const char *name, struct findings *findings)
{
    json_auto_t *known = NULL;

    for (size_t i = 0; i < kind_count; i++)
        if (!name || text_equal(kinds[i]->framework->name, name))
            return kinds[i]->framework;
    known = json_object();
    for (size_t i = 0; i < kind_count; i++)
        json_object_set_new(known, kinds[i]->framework->name, json_true());
    autofree char *advice = schema_suggest(text_or(name, ""), known);
    findings_error(findings, "spec.framework", "\"%.80s\" is not a known framework%s", name, advice);
    return kind_musterjob.framework;
}

struct job *job_create(json_t *object, struct findings *findings)
{
    const json_t *spec = tree_get(object, "spec");
    const struct kind *origin =
        kinds_find(tree_text(spec, "origin.apiVersion"), tree_text(spec, "origin.kind"));

    if (!origin && tree_get(spec, "origin"))
        findings_error(findings, "spec.origin", "names no kind that Muster takes; remove it");
    return job_read(object, origin ? origin : &kind_musterjob,
                    find_framework(tree_text(spec, "framework"), findings), findings);
}

struct job *job_load(const char *text)
{
    json_auto_t *object = tree_parse(text);
    findings_auto unused = {0};

    return json_array_size(tree_get(object, "spec.roles")) ? job_create(object, &unused) : NULL;
}
