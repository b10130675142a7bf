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

/* `followers` has the digests that the jobs which follow the template were sent with. The same
 * content can come again, so a `generation` counts the changes, and an edition is only for jobs sent by then.
 */
void claim_editions_inherit(json_t *facts, const json_t *before, bool came_with_jobs, const char *editor)
{
    autofree char *own = digest_of(facts);

    if (!own)
        return;
    const json_t *devices = tree_get(before, "devices");
    bool changes = devices && !json_equal(devices, tree_get(facts, "devices"));
    json_t *followers = tree_object(facts, "followers"), *editions = json_array();
    json_int_t generation = tree_int(before, "generation", 0);

    tree_set(facts, "generation", json_integer(generation + (changes || !devices)));
    tree_set(facts, "editions", editions);
    json_array_extend(editions, tree_get(before, "editions"));
    if (changes && (came_with_jobs || editor))
        json_array_append_new(editions, json_pack("{s:O,s:I,s:O*,s:s*}", "devices", devices, "generation",
                                                  generation, "followers", tree_get(before, "followers"),
                                                  "editor", came_with_jobs ? NULL : editor));
    if (!changes || !came_with_jobs)
        json_object_update(followers, tree_get(before, "followers"));
    json_object_del(followers, own);
    json_object_set_new(followers, own, json_true());
    if (json_array_size(editions) > MOST_REMEMBERED)
        json_array_remove(editions, 0);
    if (json_object_size(followers) > MOST_REMEMBERED)
        json_object_del(followers, json_object_iter_key(json_object_iter(followers)));
}

void claim_editions_define(json_t *definitions, const char *namespace, const char *name, const json_t *facts)
{
    autofree char *digest = digest_of(facts);
    json_auto_t *note =
        json_pack("{s:s*,s:O*}", "digest", digest, "generation", tree_get(facts, "generation"));
    autofree char *text = digest ? tree_dump(note) : NULL;

    definitions_set(definitions, KIND_CLAIM_TEMPLATE, namespace, name, text);
}

static json_t *note_of(const struct job *job, const char *name, struct claim_sources sources,
                       const json_t *earlier)
{
    autofree char *brought =
        digest_of(json_object_get(sources.brought, FORMAT(KIND_CLAIM_TEMPLATE "/%s", name)));
    json_auto_t *stored =
        tree_parse(definitions_find(sources.definitions, KIND_CLAIM_TEMPLATE, job->namespace, name));

    if (!brought)
        return json_incref(json_object_get(earlier, name) ? json_object_get(earlier, name) : stored);
    return json_pack("{s:s,s:I,s:s*}", "digest", brought, "generation",
                     (json_int_t)tree_int(stored, "generation", 0) + !tree_is(stored, "digest", brought),
                     "broughtBy", sources.submitter);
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
        if (tree_int(edition, "generation", 0) >= tree_int(note, "generation", 0) &&
            json_object_get(tree_get(edition, "followers"), digest) &&
            (!tree_get(edition, "editor") || (bringer && !tree_is(edition, "editor", bringer))))
            return tree_get(edition, "devices");
    return !note || json_object_get(tree_get(facts, "followers"), digest) ? tree_get(facts, "devices") : NULL;
}
