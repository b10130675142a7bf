/* Which companions a job uses, and what a member gets of one. */
#include "api/job/references.h"
#include "api/kube/names.h"
#include "api/kube/patch.h"
#include "api/objects/companion.h"
#include "api/objects/profile.h"
#include "api/render/render.h"

#define EDITION_MARK ".muster-"

struct choice {
    const json_t *known;
    json_t *used;
};

json_t *companion_facts(const json_t *object)
{
    return json_pack(
        "{s:o*,s:O*,s:O*,s:O*,s:O*}", "profile", profile_of(object), "devices",
        tree_is(object, "kind", KIND_CLAIM_TEMPLATE) ? tree_get(object, "spec.spec.devices") : NULL,
        "selector", tree_is(object, "kind", "Service") ? tree_get(object, "spec.selector") : NULL,
        "pullSecrets", tree_get(object, "imagePullSecrets"), "claimTemplate",
        tree_get(object, COMPUTE_DOMAIN_TEMPLATE));
}

const char *companion_for_claim_template(const json_t *known, const char *name)
{
    void *own = json_object_iter_at((json_t *)known, FORMAT(KIND_CLAIM_TEMPLATE "/%s", name));

    if (own)
        return json_object_iter_key(own);
    TREE_EACH_FIELD(each, known)
        if (tree_is(each.value, "claimTemplate", name))
            return each.key;
    return NULL;
}

static void choose(void *context, const char *kind, const char *name, bool required)
{
    const struct choice *choice = context;
    const char *key = text_equal(kind, KIND_CLAIM_TEMPLATE)
                          ? companion_for_claim_template(choice->known, name)
                          : FORMAT("%s/%s", kind, name);
    const json_t *facts = json_object_get(choice->known, key);

    TREE_EACH(secret, tree_get(facts, "pullSecrets"))
        choose(context, KIND_SECRET, text_or(tree_text(secret, "name"), ""), false);
    if (facts)
        json_object_set_new(choice->used, key, json_true());
}

/* The labels are those of a role's first pod, which stands for any index. */
static bool selects(const json_t *selector, const json_t *labels)
{
    TREE_EACH_FIELD(term, selector) {
        const json_t *value = json_object_get(labels, term.key);

        if (!json_equal(value, term.value) &&
            !(text_ends(term.key, "index") && json_object_size(selector) > 1))
            return false;
    }
    return json_object_size(selector) > 0;
}

json_t *companions_of_job(const struct job *job, const json_t *known)
{
    struct choice choice = {known, json_object()};

    if (!json_object_size(known))
        return choice.used;
    autofree int *sizes = job_sizes(job);
    struct render render = render_preview(job, sizes);
    references_each(job, choose, &choice);
    json_auto_t *labels = json_array();
    TREE_EACH_FIELD(each, known) {
        const json_t *selector = tree_get(each.value, "selector");

        for (int role = (int)json_array_size(labels); selector && role < job->role_count; role++)
            json_array_append_new(labels, render_labels(&render, role));
        TREE_EACH(own, selector ? labels : NULL)
            if (selects(selector, own))
                json_object_set_new(choice.used, each.key, json_true());
    }
    return choice.used;
}

static void hold(void *holds, const char *kind, const char *name, bool required)
{
    const char *key = FORMAT("%s/%.253s", kind, name);

    if (companion_kind_named(kind) && !json_object_get(holds, key))
        json_object_set_new(holds, key, json_false());
}

json_t *companions_held_by(const struct job *job, const json_t *brought)
{
    json_t *holds = companions_of_job(job, brought);

    references_each(job, hold, holds);
    if (job_annotation(job, ANNOTATION_CODE))
        json_object_set_new(holds, FORMAT("code/%s", job_annotation(job, ANNOTATION_CODE)), json_false());
    return holds;
}

char *companion_edition_name(const char *name, int64_t version)
{
    enum { LONGEST_STEM = 220 };
    size_t length = strnlen(name, LONGEST_STEM);

    while (length && strchr(".-", name[length - 1]))
        length--;
    return xasprintf("%.*s" EDITION_MARK "%lld", (int)length, name, (long long)version);
}

bool companion_is_edition_name(const char *name)
{
    const char *end = strrchr(name, '.');
    int64_t version;

    return text_starts(end, EDITION_MARK) && text_to_int(end + strlen(EDITION_MARK), &version);
}

json_t *companion_copy(const json_t *object, const char *gateway)
{
    json_t *copy = json_deep_copy(object);

    json_object_del(tree_get(copy, "metadata.annotations"), ANNOTATION_LAST_APPLIED);
    json_object_del(tree_get(copy, "metadata"), "managedFields");
    json_object_del(copy, "immutable");
    tree_set_entry(copy, "metadata.labels", LABEL_GATEWAY, gateway);
    return copy;
}
