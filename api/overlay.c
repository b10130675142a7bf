#include "api/kinds/kinds.h"

static const struct kind *kind_of(const json_t *manifest)
{
    return kinds_find(tree_text(manifest, "apiVersion"), tree_text(manifest, "kind"));
}

json_t *manifest_role(const json_t *manifest, const struct job *job, int role)
{
    const struct kind *kind = kind_of(manifest);
    json_t *spec = tree_get(manifest, "spec"), *found = NULL;

    if (kind == &kind_musterjob && role == job->scale_role && tree_get(spec, "replicas"))
        return spec;
    if (!kind || !kind->roles_field)
        found = json_array_get(tree_get(spec, kind == &kind_musterjob ? "roles" : "tasks"), (size_t)role);
    TREE_EACH_FIELD(field, kind && kind->roles_field ? tree_get(spec, kind->roles_field) : NULL)
        if (job_role(job, field.key) == role)
            found = field.value;
    return json_is_object(found) ? found : NULL;
}

void manifest_set_suspend(json_t *manifest, const struct job *job, bool suspend)
{
    const struct kind *kind = kind_of(manifest);

    if (kind && !tree_get(manifest, "spec.tasks"))
        tree_set(manifest,
                 kind->roles_field && !tree_get(manifest, "spec.suspend") ? "spec.runPolicy.suspend"
                                                                          : "spec.suspend",
                 json_boolean(suspend));
}
