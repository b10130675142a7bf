/* The claims that a gateway's job has made for it have no owner in the cluster. They carry the job's id, by
 * which each attempt finds them again, and by which the gateway deletes them when the job's time has come. */
#include "api/kube/names.h"
#include "operator/reconcile/pass.h"

/* A claim that an earlier job of the same name has left holds that job's data. */
const char *claims_choose_suffix(const struct pass *pass)
{
    const struct reconcile_input *input = pass->input;
    const struct snapshot_namespace *namespace = snapshot_namespace(input->snapshot, pass->job->namespace);

    if (!input->job_id || !namespace ||
        !resources_has(&input->gang->objects, child_kinds[CHILD_CLAIM].plural))
        return NULL;
    for (size_t i = 0; i < input->child_count; i++)
        if (input->children[i]->type == CHILD_CLAIM)
            return text_ends(input->children[i]->name, input->job_id) ? input->job_id : NULL;
    struct render render = pass_render(pass);
    render.only_names = true;
    json_auto_t *children = render_children(&render);
    TREE_EACH(child, children)
        if (render_child_type(child) == CHILD_CLAIM && !render_is_shared(child) &&
            !snapshot_lacks_object(namespace->objects, child_kinds[CHILD_CLAIM].kind,
                                   tree_text(child, "metadata.name")))
            return input->job_id;
    return NULL;
}

void claims_mark(const struct pass *pass, json_t *claim)
{
    if (!pass->input->job_id)
        return;
    json_object_del(tree_get(claim, "metadata"), "ownerReferences");
    tree_set_entry(claim, "metadata.labels", LABEL_GATEWAY, pass->input->gateway);
    tree_set_entry(claim, "metadata.labels", LABEL_JOB_ID, pass->input->job_id);
}

json_t *claims_detach(const struct pass *pass, const struct observed_child *child)
{
    if (child->type != CHILD_CLAIM || !child->owned || child->deleting || !pass->input->job_id)
        return NULL;
    json_t *patch = json_object();
    claims_mark(pass, patch);
    json_object_set_new(tree_get(patch, "metadata"), "ownerReferences", json_null());
    return patch;
}
