#include "api/kinds/kinds.h"

#include "api/schema.h"

extern const struct kind kind_pytorch, kind_tensorflow, kind_mpi, kind_mpi_v2, kind_xgboost, kind_jax,
    kind_paddle, kind_kubedl_pytorch, kind_kubedl_tensorflow, kind_kubedl_mpi, kind_kubedl_xgboost,
    kind_volcano, kind_batch;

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
};
const size_t kind_count = ARRAY_LEN(kinds);

const struct kind *kinds_find(const char *api_version, const char *name)
{
    for (size_t i = 0; i < kind_count; i++)
        if (text_equal(kinds[i]->api_version, api_version) && text_equal(kinds[i]->name, name))
            return kinds[i];
    return NULL;
}

static const struct kind *refuse_kind(const json_t *document, const char *api_version, const char *name,
                                      struct findings *findings)
{
    json_auto_t *names = json_object();
    text_auto versions = {0};

    for (size_t i = 0; i < kind_count; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it takes a kind that was found for NULL. */
        json_object_set_new(names, kinds[i]->name, json_true());
        if (text_equal(kinds[i]->name, name))
            text_join(&versions, " or ", "%s", kinds[i]->api_version);
    }
    autofree char *advice = schema_suggest(text_or(name, ""), names);
    if (!json_is_object(document))
        findings_error(
            findings, "",
            "the document is no manifest; it must be a mapping with apiVersion, kind, metadata and spec");
    else if (!name)
        findings_error(findings, "kind", "is required%s", advice);
    else if (versions.length)
        findings_error(findings, "apiVersion", "must be %s for a %s, not \"%.80s\"", versions.data, name,
                       text_or(api_version, ""));
    else
        findings_error(findings, "kind", "%.80s \"%.80s\" is not a job that Muster takes%s", name,
                       text_or(tree_text(document, "metadata.name"), ""), advice);
    return NULL;
}

const struct kind *kinds_identify(const json_t *document, struct findings *findings)
{
    const char *api_version = tree_text(document, "apiVersion"), *name = tree_text(document, "kind");
    const struct kind *kind = kinds_find(api_version, name);

    return kind ? kind : refuse_kind(document, api_version, name, findings);
}

char *kinds_resource_name(const struct kind *kind)
{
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

const struct framework *kinds_framework(const char *name, struct findings *findings)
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
