/* Which companions there are. Their bodies stay in the store. */
#include "api/job/definitions.h"
#include "api/kube/names.h"
#include "api/objects/claim_editions.h"
#include "base/crypto/seal.h"
#include "gateway/companions/state.h"

#include <string.h>

struct saving {
    struct companions *companions;
    json_t *entry; /* This has the object's kind and names, its `facts`, and a definition's `body`. */
    store_done *done;
    void *context;
};

json_t *catalog_find(const struct companions *companions, const char *namespace, const char *kind,
                     const char *name)
{
    return json_object_get(json_object_get(companions->catalog, namespace), FORMAT("%s/%s", kind, name));
}

/* With no facts, it is removed. */
void catalog_enter(void *context, const struct companion_row *row)
{
    struct companions *companions = context;
    const char *key = FORMAT("%s/%s", row->kind, row->name);
    bool is_template = text_equal(row->kind, KIND_CLAIM_TEMPLATE),
         is_definition = companion_is_definition(row->kind);

    companions->changes++;
    if (is_template)
        claim_editions_define(companions->definitions, row->namespace, row->name, row->facts);
    if (is_definition)
        definitions_set(companions->definitions, row->kind, row->namespace, row->name, row->body);
    if (is_template || is_definition)
        json_decrefp(&companions->published);
    if (!json_object_get(companions->catalog, row->namespace))
        json_object_set_new(companions->catalog, row->namespace, json_object());
    json_t *own = json_object_get(companions->catalog, row->namespace);
    if (row->facts)
        tree_set(row->facts, "home",
                 tree_string(text_or(row->home, tree_text(json_object_get(own, key), "home"))));
    if (row->facts)
        json_object_set(own, key, row->facts);
    else
        json_object_del(own, key);
    if (!json_object_size(own))
        json_object_del(companions->catalog, row->namespace);
}

void catalog_note_owner(struct companions *companions, const struct copy_key *key, const char *owner)
{
    json_auto_t *facts = json_pack("{s:i,s:i,s:s}", "kept", 1, "stray", 1, "owner", owner);

    catalog_enter(companions, &(struct companion_row){key->namespace, key->kind, key->name, .facts = facts});
}

void catalog_forget(struct companions *companions, const struct companion_row *row)
{
    catalog_enter(companions, &(struct companion_row){row->namespace, row->kind, row->name});
    scheduler_set_companions(companions->uses.scheduler, companions->catalog);
}

void catalog_set_home(struct companions *companions, json_t *facts, const char *cluster)
{
    json_object_del(facts, "home");
    tree_set(facts, "home", tree_string(cluster));
    scheduler_set_companions(companions->uses.scheduler, companions->catalog);
}

const json_t *companions_catalog(const struct companions *companions)
{
    return companions->catalog;
}

uint64_t companions_count_changes(const struct companions *companions)
{
    return companions->changes;
}

const char *companions_owner(const struct companions *companions, const char *namespace, const char *kind,
                             const char *name)
{
    return tree_text(catalog_find(companions, namespace, kind, name), "owner");
}

json_t *companions_definitions(struct companions *companions)
{
    if (!companions->published)
        companions->published = definitions_copy(companions->definitions);
    return json_incref(companions->published);
}

json_t *companions_open(const struct companions *companions, const struct companion_row *row)
{
    if (!text_equal(row->kind, KIND_SECRET))
        return tree_parse(row->body);
    autofree char *text =
        seal_open(companions->uses.key, FORMAT("Secret %s/%s", row->namespace, row->name), row->body);
    return tree_parse(text);
}

static struct companion_row row_of(const json_t *object, json_t *facts)
{
    return (struct companion_row){tree_text(object, "metadata.namespace"), tree_text(object, "kind"),
                                  tree_text(object, "metadata.name"), .facts = facts};
}

static void on_stored(void *context, const struct store_result *result)
{
    autofree struct saving *saving = context;
    json_auto_t *entry = saving->entry;
    struct companion_row row = row_of(entry, tree_get(entry, "facts"));
    bool removes = !row.facts;

    row.body = tree_text(entry, "body");
    if (removes && result->count)
        row.facts = result->companions->facts;
    if (!result->failure) {
        catalog_enter(saving->companions, &row);
        scheduler_set_companions(saving->companions->uses.scheduler, saving->companions->catalog);
    }
    saving->done(saving->context, removes ? &(struct store_result){result->failure} : result);
}

void companions_store(struct companions *companions, const json_t *object, struct companion_change change,
                      const struct audit_record *audit, store_done *done, void *context)
{
    struct saving *saving = xcalloc(1, sizeof *saving);
    bool removes = change.how == CHANGE_REMOVE;
    struct companion_row row = row_of(object, removes ? NULL : companion_facts(object));
    autofree char *text = removes ? NULL : tree_dump(object);
    autofree char *sealed =
        text && text_equal(row.kind, KIND_SECRET)
            ? seal_text(companions->uses.key, FORMAT("Secret %s/%s", row.namespace, row.name), text)
            : NULL;

    row.body = text_or(sealed, text);
    row.temporary = companion_is_temporary(object);
    const json_t *before = catalog_find(companions, row.namespace, row.kind, row.name);
    if (row.body && (row.temporary || companion_is_release(object)))
        tree_set(
            row.facts, "owner",
            tree_string(before && !tree_get(before, "kept") ? tree_text(before, "owner") : audit->actor));
    claim_editions_inherit(row.facts, before, change.how == CHANGE_REPLACE, change.editor);
    if (row.body)
        tree_set(row.facts, "size", json_integer((json_int_t)strlen(row.body) + tree_weight(row.facts)));
    *saving = (struct saving){companions,
                              json_pack("{s:s,s:{s:s,s:s},s:o*,s:s*}", "kind", row.kind, "metadata",
                                        "namespace", row.namespace, "name", row.name, "facts", row.facts,
                                        "body", companion_is_definition(row.kind) ? text : NULL),
                              done, context};
    store_save_companion(companions->uses.store, &row, change, audit, on_stored, saving);
}

json_t *companions_suppose(struct companions *companions, json_t *objects)
{
    json_t *supposed = json_array();

    TREE_EACH(object, objects) {
        json_auto_t *facts = companion_facts(object);
        struct companion_row row = row_of(object, facts);

        if (catalog_find(companions, row.namespace, row.kind, row.name))
            continue;
        catalog_enter(companions, &row);
        json_array_append(supposed, object);
    }
    if (json_array_size(supposed))
        scheduler_forget_summaries(companions->uses.scheduler);
    return supposed;
}

void companions_stop_supposing(struct companions *companions, json_t *supposed)
{
    TREE_EACH(object, supposed) {
        struct companion_row row = row_of(object, NULL);

        catalog_forget(companions, &row);
    }
    json_decref(supposed);
}
