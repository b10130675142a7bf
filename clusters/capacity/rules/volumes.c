#include "clusters/capacity/rules/volumes.h"

const json_t *volumes_find_claim(const struct snapshot *snapshot, const char *namespace, const char *name)
{
    return json_object_get(tree_get(snapshot->storage, "claims"), FORMAT("%s/%s", namespace, name));
}

static const json_t *find_class(const struct snapshot *snapshot, const char *name)
{
    return name ? json_object_get(tree_get(snapshot->storage, "classes"), name) : NULL;
}

static const json_t *source_of(const struct snapshot *snapshot, const json_t *claim)
{
    return tree_true(claim, "unbound") ? find_class(snapshot, tree_text(claim, "class")) : claim;
}

const char *volumes_driver(const struct snapshot *snapshot, const json_t *claim)
{
    return tree_text(source_of(snapshot, claim), "driver");
}

static void add(struct admitted_pod *pod, const char *claim, const json_t *source, bool one_pod)
{
    struct admitted_volume *volume = APPEND(pod->volumes, pod->volume_count);

    *volume = (struct admitted_volume){xstrdup(claim), tree_text(source, "driver"), one_pod};
    node_rules_read_terms(&volume->reach, tree_get(source, "terms"));
}

static bool is_own(const struct gang *gang, const char *claim)
{
    for (size_t i = 0; i < gang->needs.count; i++)
        if (text_equal(gang->needs.items[i].value, claim) &&
            text_equal(gang->needs.items[i].key, "PersistentVolumeClaim"))
            return false;
    return true;
}

static int count_users(const struct gang *gang, const char *claim)
{
    int pods = 0;

    ARRAY_EACH(role, gang->roles, gang->role_count)
        pods += string_list_has(&role->sort->claims, claim) ? role->count + role->extra : 0;
    return pods;
}

static void admit_claim(const struct snapshot *snapshot, const struct gang *gang, struct admitted_pod *pod,
                        const char *written)
{
    bool own = is_own(gang, written), renamed = own && gang->claim_suffix;
    autofree char *name = renamed ? xasprintf("%s-%s", written, gang->claim_suffix) : xstrdup(written);
    const json_t *claim = volumes_find_claim(snapshot, gang->namespace, name),
                 *source = source_of(snapshot, claim);

    if (!claim || (own && (!gang->has_own_claims || tree_true(claim, "reused")))) {
        pod->unproven = own ? "its claim is yet to be made" : "its volumes are not known";
        return;
    }
    add(pod, name, source, tree_true(claim, "onePod"));
    /* The first pod's node decides where the volume is, and so where the others can be. */
    if (tree_true(claim, "unbound") && (!tree_true(source, "provisions") || count_users(gang, written) > 1))
        pod->unproven = "a claim of it has no volume yet";
}

void volumes_admit(const struct snapshot *snapshot, const struct gang *gang, struct admitted_pod *pod)
{
    const struct string_list *claims = &pod->role->sort->claims;

    for (size_t i = 0; i < claims->count; i++)
        admit_claim(snapshot, gang, pod, claims->items[i]);
    TREE_EACH(name, pod->role->also.ephemeral_classes) {
        const json_t *class = find_class(
            snapshot, text_or(json_string_value(name), tree_text(snapshot->storage, "defaultClass")));

        add(pod, NULL, class, false);
        if (!tree_true(class, "provisions"))
            pod->unproven = "it cannot be told where its ephemeral volumes will be";
    }
}

void volumes_clear(struct admitted_pod *pod)
{
    for (size_t i = 0; i < pod->volume_count; i++) {
        free(pod->volumes[i].claim);
        node_rules_clear(&pod->volumes[i].reach);
    }
    free(pod->volumes);
}
