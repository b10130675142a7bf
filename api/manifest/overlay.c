#include "api/kinds/kinds.h"
#include "api/manifest/manifest.h"

static const struct kind *kind_of(const json_t *manifest)
{
    return kinds_find(tree_text(manifest, "apiVersion"), tree_text(manifest, "kind"));
}

json_t *manifest_role(const json_t *manifest, const struct job *job, int role)
{
    const struct kind *kind = kind_of(manifest);
    json_t *spec = tree_get(manifest, "spec"), *found = NULL;

    if (kind && kind->find_size)
        return kind->find_size(spec, job, role);
    if (job->roles[role].groups)
        return NULL;
    if (kind == &kind_musterjob && role == job->scale_role && tree_get(spec, "replicas"))
        return spec;
    if (!kind || !kind->roles_field)
        found = json_array_get(tree_get(spec, kind == &kind_musterjob ? "roles" : "tasks"),
                               (size_t)job->roles[role].entry);
    TREE_EACH_FIELD(field, kind && kind->roles_field ? tree_get(spec, kind->roles_field) : NULL)
        if (job_role(job, field.key) == role)
            found = field.value;
    return json_is_object(found) ? found : NULL;
}

const char *manifest_size_field(const json_t *manifest)
{
    const struct kind *kind = kind_of(manifest);

    return text_or(kind ? kind->size_field : NULL, "replicas");
}

bool manifest_can_suspend(const json_t *manifest)
{
    const struct kind *kind = kind_of(manifest);

    return kind && kind != &kind_volcano && kind != &kind_pod;
}

void manifest_set_suspend(json_t *manifest, const struct job *job, bool suspend)
{
    const struct kind *kind = kind_of(manifest);

    /* A Job with no parallelism is taken for suspended, and is resumed with one pod. */
    if (kind == &kind_batch && !suspend && !tree_int(manifest, "spec.parallelism", 1))
        tree_set(manifest, "spec.parallelism", json_integer(1));
    if (manifest_can_suspend(manifest))
        tree_set(manifest,
                 kind->roles_field && !tree_get(manifest, "spec.suspend") ? "spec.runPolicy.suspend"
                                                                          : "spec.suspend",
                 json_boolean(suspend));
}
