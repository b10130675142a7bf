/* Copies that the ledger lacks, as it does after a restore. The gateway may list no Secret, so it leaves a
 * receipt for each copy in Muster's own namespace, and a MusterJob says which copies it uses. Both only lead
 * to entries in the ledger. The sweep does the rest, and finds out whose an object is before it deletes one.
 */
#include "api/kube/names.h"
#include "api/render/code.h"
#include "base/crypto/crypto.h"
#include "base/url.h"
#include "gateway/companions/state.h"

#define ASK_AFTER_FAILURE (15 * SECOND)
enum { RECEIPTS_A_PAGE = 500 };

/* One reading of a member's receipts. */
struct receipt_reading {
    struct companions *companions;
    char *cluster, *next_page;
};

json_t *receipt_for(const char *gateway, const struct copy_key *key)
{
    autofree char *identity = xasprintf("%s/%s/%s/%s", gateway, key->namespace, key->kind, key->name);

    return json_pack("{s:s,s:s,s:{s:o,s:{s:s}},s:{s:s,s:s,s:s}}", "apiVersion", "v1", "kind", "ConfigMap",
                     "metadata", "name", tree_format("muster-copy-%.32s", crypto_sha256_text(identity).hex),
                     "labels", LABEL_RECEIPT_OF, gateway, "data", "namespace", key->namespace, "kind",
                     key->kind, "name", key->name);
}

/* A claim is data, so one that the ledger lacks is left alone. What any other copy holds is not known, and
 * so a job that brings other content must not write over it. Code is named by its content. */
static void enter(struct companions *companions, const struct copy_key *key, const char *job_id,
                  const char *owner)
{
    const struct companion_kind *kind = companion_kind_named(key->kind);

    if (!kind || kind->is_definition || text_equal(kind->name, KIND_CLAIM) || !key->namespace || !key->name)
        return;
    bool keeps_content = kind->has_editions && !text_starts(key->name, CODE_PIECE_PREFIX);
    store_enter_stray_copy(companions->uses.store, key,
                           owner           ? STRAY_OF_A_PERSON
                           : keeps_content ? STRAY_WITH_OWN_CONTENT
                                           : STRAY_PLAIN,
                           job_id);
    if (owner && !catalog_find(companions, key->namespace, key->kind, key->name))
        catalog_note_owner(companions, key, owner);
}

void companions_enter_strays(struct companions *companions, const char *cluster, const struct seen_job *seen,
                             const struct job *job, store_done *done, void *context)
{
    const json_t *object = seen->object;
    json_auto_t *used = json_incref(seen->orders.copies);
    const char *namespace = tree_text(object, "metadata.namespace");

    /* Orders that were migrated from annotations have no list of them. */
    if (!used && job && seen->orders.has_companions)
        used = companions_held_by(job, json_object_get(companions->catalog, namespace));
    store_begin_group(companions->uses.store, done, context);
    TREE_EACH_FIELD(each, used) {
        autofree char *kind = xstrdup(each.key);
        char *slash = strchr(kind, '/');

        if (!slash)
            continue;
        *slash = '\0';
        enter(companions, &(struct copy_key){cluster, namespace, kind, slash + 1},
              tree_entry(object, "metadata.labels", LABEL_JOB_ID), tree_text(each.value, "owner"));
    }
    store_end_group(companions->uses.store);
}

static void read_page(struct receipt_reading *reading);

static void end_reading(struct receipt_reading *reading, bool whole)
{
    if (!whole)
        json_object_set_new(reading->companions->receipts_due, reading->cluster,
                            json_integer(clock_steady() + ASK_AFTER_FAILURE));
    free(reading->cluster);
    free(reading->next_page);
    free(reading);
}

static void on_entered(void *context, const struct store_result *result)
{
    struct receipt_reading *reading = context;

    if (!result->failure && *reading->next_page)
        read_page(reading);
    else
        end_reading(reading, !result->failure);
}

static void on_page(void *context, const struct kube_reply *reply)
{
    struct receipt_reading *reading = context;
    struct store *store = reading->companions->uses.store;

    text_replace(&reading->next_page, text_or(tree_text(reply->body, "metadata.continue"), ""));
    if (!reply->ok || !json_array_size(tree_get(reply->body, "items"))) {
        on_entered(reading, &(struct store_result){reply->ok ? NULL : reply->message});
        return;
    }
    store_begin_group(store, on_entered, reading);
    TREE_EACH(receipt, tree_get(reply->body, "items"))
        enter(reading->companions,
              &(struct copy_key){reading->cluster, tree_text(receipt, "data.namespace"),
                                 tree_text(receipt, "data.kind"), tree_text(receipt, "data.name")},
              NULL, NULL);
    store_end_group(store);
}

static void read_page(struct receipt_reading *reading)
{
    const struct members *members = reading->companions->uses.members;
    const struct member *member = members_find(members, reading->cluster);
    text_auto path = {0};

    if (!member || !member_is_current(member)) {
        end_reading(reading, false);
        return;
    }
    text_printf(&path, RECEIPTS_PATH "?limit=%d", RECEIPTS_A_PAGE);
    url_add_query(&path, "labelSelector", FORMAT(LABEL_RECEIPT_OF "=%s", members_gateway_id(members)));
    url_add_query(&path, "continue", reading->next_page);
    kube_start(
        member_kube(member),
        &(struct kube_request){.method = "GET", .path = path.data, .on_done = on_page, .context = reading});
}

/* A cluster that is a member twice is not live under its second name, and so no copy is entered twice. */
void receipts_read(struct companions *companions, const struct member *member)
{
    if (!companions->receipts_due)
        companions->receipts_due = json_object();
    if (!member_is_live(member) ||
        clock_steady() < json_integer_value(json_object_get(companions->receipts_due, member_name(member))))
        return;
    struct receipt_reading *reading = xcalloc(1, sizeof *reading);
    *reading = (struct receipt_reading){companions, xstrdup(member_name(member))};
    json_object_set_new(companions->receipts_due, reading->cluster, json_integer(INT64_MAX));
    read_page(reading);
}
