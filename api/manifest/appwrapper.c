/* An AppWrapper only queues and retries the objects within it, which Muster does for any job. So it is opened
 * as a List is, and its job gets its metadata. */
#include "api/manifest/manifest.h"
#include "api/schema/schema.h"

bool appwrapper_is(const json_t *document)
{
    return tree_is(document, "kind", APPWRAPPER) && tree_is(document, "apiVersion", APPWRAPPER_API_VERSION);
}

static void hand_down(json_t *object, const json_t *wrapper)
{
    static const char *const maps[] = {"metadata.labels", "metadata.annotations"};

    /* What has the wrong shape is left as it is, for its own reader to refuse. */
    if (!json_is_object(tree_get(object, "metadata")))
        return;
    if (!tree_get(object, "metadata.namespace"))
        tree_copy(object, "metadata.namespace", wrapper, "metadata.namespace");
    if (!manifest_is_job(object))
        return;
    for (size_t i = 0; i < ARRAY_LEN(maps); i++)
        if (tree_get(wrapper, maps[i]) &&
            (json_is_object(tree_get(object, maps[i])) || !tree_get(object, maps[i]) ||
             json_is_null(tree_get(object, maps[i]))))
            json_object_update_missing(tree_object(object, maps[i]), tree_get(wrapper, maps[i]));
    if (tree_true(wrapper, "spec.suspend") && json_is_object(tree_get(object, "spec")))
        manifest_set_suspend(object, NULL, true);
}

json_t *appwrapper_open(const json_t *document, struct findings *findings)
{
    json_auto_t *wrapper = json_deep_copy(document);
    size_t errors = findings->errors, jobs = 0;

    schema_check(wrapper, APPWRAPPER, "", findings);
    json_t *components = tree_get(wrapper, "spec.components");
    TREE_EACH(component, components)
        jobs += manifest_is_job(tree_get(component, "template"));
    if (jobs > 1)
        findings_error(
            findings, "spec.components",
            "has %zu jobs, which would not start together; write one JobSet, or give each its own document",
            jobs);
    else if (components && !json_array_size(components))
        findings_error(findings, "spec.components", "is empty; add the job");
    if (findings->errors > errors)
        return NULL;
    json_t *objects = json_array();
    TREE_EACH(component, components) {
        hand_down(tree_get(component, "template"), wrapper);
        json_array_append(objects, tree_get(component, "template"));
    }
    return objects;
}
