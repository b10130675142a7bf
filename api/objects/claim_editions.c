#include "api/objects/claim_editions.h"

#include "api/job/companion_kinds.h"
#include "api/job/definitions.h"
#include "api/kube/names.h"
#include "base/crypto/crypto.h"

enum { MOST_REMEMBERED = 32 };

static char *digest_of(const json_t *facts)
{
    autofree char *text = tree_get(facts, "devices") ? tree_dump_sorted(tree_get(facts, "devices")) : NULL;

    return text ? xasprintf("%.16s", crypto_sha256_text(text).hex) : NULL;
}

/* `followers` has the digests that the jobs which follow the template were sent with. */
void claim_editions_inherit(json_t *facts, const json_t *before, bool came_with_jobs, const char *editor)
{
    autofree char *own = digest_of(facts);

    if (!own)
        return;
    const json_t *devices = tree_get(before, "devices");
    bool changes = devices && !json_equal(devices, tree_get(facts, "devices"));
    json_t *followers = tree_object(facts, "followers"), *editions = json_array();

    tree_set(facts, "editions", editions);
    TREE_EACH(edition, tree_get(before, "editions"))
        json_array_append_new(editions, json_deep_copy(edition));
    if (changes && (came_with_jobs || editor))
        json_array_append_new(editions, json_pack("{s:O,s:o*,s:s*}", "devices", devices, "followers",
                                                  json_copy(tree_get(before, "followers")), "editor",
                                                  came_with_jobs ? NULL : editor));
    if (!changes || !came_with_jobs)
        json_object_update(followers, tree_get(before, "followers"));
    json_object_del(followers, own);
    json_object_set_new(followers, own, json_true());
    TREE_EACH(edition, editions)
        json_object_del(tree_get(edition, "followers"), own);
    if (json_array_size(editions) > MOST_REMEMBERED)
        json_array_remove(editions, 0);
    if (json_object_size(followers) > MOST_REMEMBERED)
        json_object_del(followers, json_object_iter_key(json_object_iter(followers)));
}

void claim_editions_define(json_t *definitions, const char *namespace, const char *name, const json_t *facts)
{
    autofree char *digest = digest_of(facts);

    definitions_set(definitions, KIND_CLAIM_TEMPLATE, namespace, name, digest);
}

static json_t *note_of(const struct job *job, const char *name, struct claim_sources sources,
                       const json_t *earlier)
{
    autofree char *brought =
        digest_of(json_object_get(sources.brought, FORMAT(KIND_CLAIM_TEMPLATE "/%s", name)));
    const char *stored = definitions_find(sources.definitions, KIND_CLAIM_TEMPLATE, job->namespace, name);

    if (brought)
        return json_pack("{s:s,s:s*}", "digest", brought, "broughtBy", sources.submitter);
    if (json_object_get(earlier, name))
        return json_incref(json_object_get(earlier, name));
    return stored ? json_pack("{s:s}", "digest", stored) : NULL;
}

void claim_editions_note(struct job *job, struct claim_sources sources)
{
    json_auto_t *earlier =
        tree_parse(tree_entry(sources.earlier, "metadata.annotations", ANNOTATION_SENT_TEMPLATES));
    json_auto_t *notes = json_object();

    JOB_EACH_ENTRY(role, job)
        TREE_EACH(claim, tree_get(job->roles[role].template, "spec.resourceClaims")) {
            const char *name = text_or(tree_text(claim, "resourceClaimTemplateName"), "");

            json_object_set_new(notes, name, note_of(job, name, sources, earlier));
        }
    autofree char *text = json_object_size(notes) ? tree_dump_sorted(notes) : NULL;
    json_object_del(tree_get(job->object, "metadata.annotations"), ANNOTATION_SENT_TEMPLATES);
    tree_set_entry(job->object, "metadata.annotations", ANNOTATION_SENT_TEMPLATES, text);
}

const json_t *claim_editions_devices(const json_t *facts, const json_t *note)
{
    const char *digest = text_or(tree_text(note, "digest"), ""), *bringer = tree_text(note, "broughtBy");

    TREE_EACH(edition, tree_get(facts, "editions"))
        if (json_object_get(tree_get(edition, "followers"), digest) &&
            (!tree_get(edition, "editor") || (bringer && !tree_is(edition, "editor", bringer))))
            return tree_get(edition, "devices");
    return tree_get(facts, "devices");
}
