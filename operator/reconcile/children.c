/* Nothing outlives its purpose: whatever is observed and not wanted is deleted, pass after pass, until it is
 * gone. */
#include "api/kube/names.h"
#include "base/crypto/crypto.h"
#include "operator/reconcile/pass.h"

/* Services and files stay through a restart, and beside the pods that a finished job keeps. */
static bool is_kept_idle(const struct pass *pass, enum child_type type)
{
    const struct status *status = pass->status;
    bool for_pods = type == CHILD_SERVICE || type == CHILD_CONFIG_MAP || type == CHILD_NETWORK_POLICY;

    if (pass->input->deleting)
        return false;
    if (phase_is_final(status->phase))
        return for_pods && pass->job->clean <= CLEAN_NONE;
    return status->phase == PHASE_STARTING && !status->yielded;
}

static const char *key_of(enum child_type type, const char *name, char *buffer)
{
    return text_format_into(buffer, "%d/%s", (int)type, name);
}

static void stamp(json_t *child)
{
    autofree char *text = tree_dump_sorted(child);

    tree_set_entry(child, "metadata.annotations", ANNOTATION_HASH,
                   FORMAT("%.16s", crypto_sha256_text(text).hex));
}

static void add_action(struct pass *pass, int verb, const struct observed_child *child, json_t *object)
{
    *APPEND(pass->plan->actions, pass->plan->action_count) =
        (struct child_action){.verb = verb,
                              .type = child->type,
                              .name = xstrdup(child->name),
                              .uid = xstrdup(child->uid),
                              .object = json_incref(object)};
}

void children_sync(struct pass *pass)
{
    struct render render = pass_render(pass);
    bool active = pass->status->admitted;
    json_auto_t *children =
        active || pass->status->growth || pass->input->child_count ? render_children(&render) : json_array();
    json_auto_t *missing = json_object();
    char key[TEXT_SHORT];

    /* Placeholders need the claims, and nothing else. */
    for (size_t i = json_array_size(children); !active && pass->status->growth && i-- > 0;)
        if (render_child_type(json_array_get(children, i)) != CHILD_CLAIM)
            json_array_remove(children, i);
    if (pass->status->growth)
        json_array_extend(children, pass->wanted);
    active |= pass->status->growth != NULL;
    TREE_EACH(child, children) {
        enum child_type type = render_child_type(child);

        if (child_kinds[type].mutable)
            stamp(child);
        if (type == CHILD_CLAIM && !render_is_shared(child))
            claims_mark(pass, child);
        json_object_set(missing, key_of(type, tree_text(child, "metadata.name"), key), child);
    }
    for (size_t i = 0; i < pass->input->child_count; i++) {
        const struct observed_child *child = pass->input->children[i];
        json_t *wanted = json_object_get(missing, key_of(child->type, child->name, key));
        const char *hash = tree_entry(wanted, "metadata.annotations", ANNOTATION_HASH);
        bool kept =
            child_kinds[child->type].lasting || (wanted && (active || is_kept_idle(pass, child->type)));

        json_auto_t *detachment = claims_detach(pass, child);

        if (detachment)
            add_action(pass, ACTION_UPDATE, child, detachment);
        else if (!kept && !child->deleting)
            add_action(pass, ACTION_DELETE, child, NULL);
        else if (active && hash && !child->deleting && !text_equal(hash, child->hash))
            add_action(pass, ACTION_UPDATE, child, wanted);
        json_object_del(missing, key);
    }
    TREE_EACH_FIELD(child, active ? missing : NULL)
        if (!render_is_shared(child.value) || pass_is_due(pass, pass->input->shared_until))
            pass_create(pass, json_incref(child.value));
}
