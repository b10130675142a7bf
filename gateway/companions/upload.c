/* An archive is offered as a list of parts, and then the parts that its namespace lacks are sent, one a
 * request. */
#include "api/render/code.h"
#include "base/crypto/crypto.h"
#include "gateway/companions/state.h"

#define MOST_FOR_NAMESPACE (INT64_C(4) << 30)
/* A part is a file and a row, and each entry in an archive's list is a row, whatever their sizes. Parts that
 * are never uploaded cost their sender nothing, so fewer of them may wait. */
enum { KEY_LENGTH = 26, PART_COST = 4 << 10, ENTRY_COST = 2 << 10, MOST_MISSING = 2 * MOST_CODE_PARTS };

struct upload {
    struct companions *companions;
    const char *namespace, *bytes;
    size_t length;
    struct digest digest;
    const json_t *parts;
    struct charge turn;
    char key[KEY_LENGTH + sizeof "code/"];
    struct problem problem;
    upload_done *done;
    void *context;
};

static void finish(struct upload *upload, const json_t *reply)
{
    upload->done(upload->context, &upload->problem, reply);
    charge_end(&upload->turn);
    problem_clear(&upload->problem);
    free(upload);
}

static void on_offered(void *context, const struct store_result *result)
{
    struct upload *upload = context;
    json_auto_t *reply = json_pack("{s:s,s:[]}", "digest", upload->digest.hex, "missing");

    problem_check_store(&upload->problem, result->failure);
    for (size_t i = 0; i < result->count; i++)
        if (!result->parts[i].key)
            json_array_append_new(tree_get(reply, "missing"), json_string(result->parts[i].digest));
    finish(upload, reply);
}

static bool check_usage(struct upload *upload, const struct code_usage *usage)
{
    if (usage->bytes + usage->parts * PART_COST + usage->entries * ENTRY_COST > MOST_FOR_NAMESPACE)
        return problem_set(&upload->problem, PROBLEM_TOO_LARGE, "parts",
                           "namespace %s would have over %d GiB of code; delete old jobs, whose code goes "
                           "within a day",
                           upload->namespace, (int)(MOST_FOR_NAMESPACE >> 30));
    return usage->missing <= MOST_MISSING ||
           problem_set(
               &upload->problem, PROBLEM_TOO_MANY, "parts",
               "namespace %s would have over %d parts that are offered and not uploaded; upload those, or "
               "try again in an hour, when they have gone",
               upload->namespace, MOST_MISSING);
}

static void on_weighed(void *context, const struct store_result *result)
{
    struct upload *upload = context;

    if (problem_check_store(&upload->problem, result->failure) && check_usage(upload, result->code))
        store_offer_archive(upload->companions->uses.store, upload->namespace, upload->digest.hex,
                            upload->parts, on_offered, upload);
    else
        finish(upload, NULL);
}

static void weigh(void *context)
{
    struct upload *upload = context;

    store_weigh_offer(upload->companions->uses.store, upload->namespace, upload->digest.hex, upload->parts,
                      on_weighed, upload);
}

void code_offer(struct companions *companions, const char *namespace, json_t *parts, upload_done *done,
                void *context)
{
    struct upload *upload = xcalloc(1, sizeof *upload);
    text_auto digests = {0};
    int64_t size = 0;

    TREE_EACH(part, parts) {
        if (!code_is_digest(tree_text(part, "digest")))
            findings_error(&upload->problem.findings, FORMAT("parts[%zu].digest", TREE_INDEX(part)),
                           "must be a SHA-256, in lower-case hex");
        text_printf(&digests, "%s\n", tree_text(part, "digest"));
        size += tree_int(part, "size", 0);
    }
    *upload = (struct upload){companions,
                              namespace,
                              .digest = crypto_sha256_text(text_get(&digests)),
                              .parts = parts,
                              .turn = {.start = weigh, .context = upload},
                              .problem = upload->problem,
                              .done = done,
                              .context = context};
    if (!json_array_size(parts))
        findings_error(&upload->problem.findings, "parts", "is empty; an archive has at least one part");
    if (size > LARGEST_CODE_TAR || json_array_size(parts) > MOST_CODE_PARTS)
        problem_set(&upload->problem, PROBLEM_TOO_LARGE, "parts",
                    "code may be %d MiB, in %d parts; put data on a volume", LARGEST_CODE >> 20,
                    MOST_CODE_PARTS);
    if (upload->problem.kind || !problem_check(&upload->problem, PROBLEM_INVALID))
        finish(upload, NULL);
    else if (shares_ask(companions->offer_slots, (struct share_holder){namespace}, 1, &upload->turn))
        weigh(upload);
}

static void on_saved(void *context, const struct store_result *result)
{
    struct upload *upload = context;

    problem_check_store(&upload->problem, result->failure);
    finish(upload, NULL);
}

static void on_put(void *context, const struct blob_result *result)
{
    struct upload *upload = context;

    if (!result->failure) {
        store_save_part(upload->companions->uses.store, upload->namespace,
                        &(struct part_row){upload->digest.hex, .key = upload->key}, on_saved, upload);
        return;
    }
    problem_set(&upload->problem, PROBLEM_UNAVAILABLE, NULL,
                "the gateway's blob store cannot take code now: %s", result->failure);
    finish(upload, NULL);
}

static void on_part(void *context, const struct store_result *result)
{
    struct upload *upload = context;
    const struct part_row *part = result->parts;
    char random[KEY_LENGTH + 1];

    if (problem_check_store(&upload->problem, result->failure) &&
        (!part || part->size != (int64_t)upload->length))
        problem_set(&upload->problem, PROBLEM_CONFLICT, NULL,
                    "no archive that was offered in this namespace has such a part; POST /v1/code first");
    if (!part || upload->problem.kind || part->key) {
        finish(upload, NULL);
        return;
    }
    /* The key must be new, since one that was used before may be about to be removed. */
    crypto_random_text(random, KEY_LENGTH);
    text_copy(upload->key, sizeof upload->key, FORMAT("code/%s", random));
    blobs_put(upload->companions->uses.blobs, upload->key, upload->bytes, upload->length, false, on_put,
              upload);
}

void code_upload(struct companions *companions, const char *namespace, const char *digest, const char *bytes,
                 size_t length, upload_done *done, void *context)
{
    struct upload *upload = xcalloc(1, sizeof *upload);

    *upload = (struct upload){companions,   namespace,         bytes, length, crypto_sha256(bytes, length),
                              .done = done, .context = context};
    if (text_equal(digest, upload->digest.hex)) {
        store_find_part(companions->uses.store, namespace, digest, on_part, upload);
        return;
    }
    problem_set(&upload->problem, PROBLEM_INVALID, "digest",
                "is not the SHA-256 of the body; send the part again");
    finish(upload, NULL);
}
