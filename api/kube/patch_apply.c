/* Server-side apply, and the record of who owns which field. Managers are kept here as a map from "OPERATION
 * NAME" to a set. Their entries have no time, so a request that is repeated gives the same object. */
#include "api/kube/field_set.h"
#include "api/kube/patch.h"

#define APPLIER "Apply "
#define UPDATER "Update "
#define ANNOTATIONS "metadata.annotations"

enum { MOST_CONFLICTS_NAMED = 5 };

/* Sets of fields take many times the memory of their object, and the record of one this heavy would hardly
 * fit in it. So it has none, as in Kubernetes. */
static bool is_too_heavy(const json_t *object)
{
    enum { HEAVIEST = 8 << 20 };

    return tree_weight(object) - tree_weight(tree_get(object, MANAGED_FIELDS)) > HEAVIEST;
}

static json_t *fold(const json_t *object)
{
    json_auto_t *bare = object ? json_copy((json_t *)object) : json_object();

    tree_set(bare, "metadata", json_copy(tree_get(bare, "metadata")));
    json_object_del(tree_get(bare, "metadata"), "managedFields");
    return fields_fold(bare);
}

/* Nobody owns what names an object, or what the server writes. This returns the set that it is given. */
static json_t *ownable(json_t *set)
{
    static const char *const of_object[] = {".", "f:apiVersion", "f:kind", "f:status"};
    static const char *const owned[] = {"f:labels", "f:annotations", "f:finalizers", "f:ownerReferences",
                                        "f:generateName"};

    for (size_t i = 0; i < ARRAY_LEN(of_object); i++)
        json_object_del(set, of_object[i]);
    TREE_EACH_FIELD(field, tree_get(set, "f:metadata"))
        if (text_index(field.key, owned, ARRAY_LEN(owned)) < 0)
            json_object_del(field.object, field.key);
    if (!json_object_size(tree_get(set, "f:metadata")))
        json_object_del(set, "f:metadata");
    return set;
}

static json_t *set_of_manager(json_t *managers, const char *key)
{
    if (!json_object_get(managers, key))
        json_object_set_new(managers, key, json_object());
    return json_object_get(managers, key);
}

static json_t *read_managers(const json_t *object, const json_t *folded)
{
    json_t *managers = json_object();

    TREE_EACH(entry, tree_get(object, MANAGED_FIELDS)) {
        bool applies = tree_is(entry, "operation", "Apply");
        autofree char *key =
            xasprintf("%s%s", applies ? APPLIER : UPDATER, text_or(tree_text(entry, "manager"), ""));
        json_auto_t *set = ownable(field_set_read(tree_get(entry, "fieldsV1"), applies ? folded : NULL));

        field_set_add(set_of_manager(managers, key), set);
    }
    return managers;
}

static void write_managers(json_t *object, const json_t *managers)
{
    json_auto_t *entries = json_array();

    TREE_EACH_FIELD(manager, managers)
        if (json_object_size(manager.value))
            json_array_append_new(entries, json_pack("{s:s,s:s%,s:s*,s:s,s:o}", "manager",
                                                     strchr(manager.key, ' ') + 1, "operation", manager.key,
                                                     strcspn(manager.key, " "), "apiVersion",
                                                     tree_text(object, "apiVersion"), "fieldsType",
                                                     "FieldsV1", "fieldsV1", field_set_write(manager.value)));
    json_object_del(tree_get(object, "metadata"), "managedFields");
    if (json_array_size(entries))
        tree_set(object, MANAGED_FIELDS, json_incref(entries));
}

static json_t *key_of_manager(const char *operation, const char *name)
{
    return tree_format("%s%.128s", operation, name);
}

/* Takes from every manager but `spared` what has changed or gone. Returns the changed fields of each. */
static json_t *dispossess(json_t *managers, const char *spared, const json_t *old, const json_t *new)
{
    json_auto_t *changed = field_set_of_changes(old, new);
    json_auto_t *gone = field_set_of_changes(new, old);
    json_t *taken = json_object();

    TREE_EACH_FIELD(manager, managers) {
        if (text_equal(manager.key, spared))
            continue;
        json_object_set_new(taken, manager.key, field_set_remove(manager.value, changed));
        json_decref(field_set_remove(manager.value, gone));
    }
    return taken;
}

static void record(json_t *managers, const char *key, const json_t *old, const json_t *new)
{
    json_auto_t *changed = ownable(field_set_of_changes(old, new));

    json_decref(dispossess(managers, NULL, old, new));
    field_set_add(set_of_manager(managers, key), changed);
}

void patch_record(json_t *target, const json_t *old, const char *manager)
{
    if (is_too_heavy(target) || is_too_heavy(old)) {
        json_object_del(tree_get(target, "metadata"), "managedFields");
        return;
    }
    /* A client may write the record itself, as kubectl does on its way from client-side to server-side apply.
     */
    const json_t *source = json_array_size(tree_get(target, MANAGED_FIELDS)) ? target : old;
    json_auto_t *before = fold(old);
    json_auto_t *after = fold(target);
    json_auto_t *managers = read_managers(source, before);
    json_auto_t *key = key_of_manager(UPDATER, manager);

    /* An object with no record gets one at its first apply. */
    if (!old || json_object_size(managers))
        record(managers, json_string_value(key), before, after);
    write_managers(target, managers);
}

/* kubectl may take over whatever is still as its last client-side apply left it. */
static void forgive_last_applied(json_t *conflicts, const json_t *object, const json_t *live)
{
    json_auto_t *last = tree_parse(tree_entry(object, ANNOTATIONS, ANNOTATION_LAST_APPLIED));
    json_auto_t *folded = fold(json_is_object(last) ? last : NULL);
    json_auto_t *unchanged = field_set_of(folded);
    json_auto_t *changed = field_set_of_changes(live, folded);

    json_decref(field_set_remove(unchanged, changed));
    TREE_EACH_FIELD(manager, conflicts)
        json_decref(field_set_remove(manager.value, unchanged));
}

static void update_last_applied(json_t *target, const json_t *config)
{
    json_auto_t *applied = json_deep_copy(config);

    json_object_del(tree_get(applied, ANNOTATIONS), ANNOTATION_LAST_APPLIED);
    autofree char *text = tree_dump_sorted(applied);
    autofree char *line = xasprintf("%s\n", text);
    if (tree_entry(target, ANNOTATIONS, ANNOTATION_LAST_APPLIED))
        tree_set_entry(target, ANNOTATIONS, ANNOTATION_LAST_APPLIED, line);
}

static bool check_conflicts(const json_t *conflicts, struct error *error)
{
    text_auto named = {0};
    size_t count = 0;

    TREE_EACH_FIELD(manager, conflicts) {
        json_auto_t *paths = json_array();

        count += field_set_describe(manager.value, paths,
                                    count < MOST_CONFLICTS_NAMED ? MOST_CONFLICTS_NAMED - count : 0);
        TREE_EACH(path, paths)
            text_join(&named, "\n", "conflict with \"%s\": %s", strchr(manager.key, ' ') + 1,
                      json_string_value(path));
    }
    return !count || error_set(error, "Apply failed with %zu conflict%s: %s", count,
                               text_plural((int64_t)count), text_get(&named));
}

/* With no record, nothing is known to be dropped, and nothing conflicts. */
static void apply_without_record(json_t *target, const json_t *config)
{
    json_t *live = fold(target), *wanted = fold(config);
    json_auto_t *merged = fields_merge(live, wanted);

    json_decref(live);
    json_decref(wanted);
    json_object_clear(target);
    json_object_update_new(target, fields_unfold(merged));
}

bool patch_apply(json_t *target, const json_t *config, const char *manager, bool force, struct error *error)
{
    if (is_too_heavy(target) || is_too_heavy(config)) {
        apply_without_record(target, config);
        return true;
    }
    bool is_kubectl = text_equal(manager, "kubectl");
    json_auto_t *name = key_of_manager(APPLIER, manager);
    const char *key = json_string_value(name);
    json_auto_t *live = fold(target);
    json_auto_t *wanted = fold(config);
    json_auto_t *managers = read_managers(target, live);
    json_auto_t *kept = json_object();

    if (!json_object_size(managers))
        record(managers, UPDATER "before-first-apply", NULL, live);
    json_auto_t *dropped = json_incref(json_object_get(managers, key));
    json_object_set_new(managers, key, ownable(field_set_of(wanted)));
    TREE_EACH_FIELD(each, managers)
        field_set_add(kept, each.value);
    /* The metadata holds the object's name, so it stays though nobody owns any of it. */
    tree_object(kept, "f:metadata");

    json_auto_t *merged = fields_merge(live, wanted);
    fields_prune(merged, dropped, kept);
    json_auto_t *conflicts = dispossess(managers, key, live, merged);
    if (is_kubectl)
        forgive_last_applied(conflicts, target, live);
    if (!force && !check_conflicts(conflicts, error))
        return false;

    json_object_clear(target);
    json_object_update_new(target, fields_unfold(merged));
    if (is_kubectl)
        update_last_applied(target, config);
    write_managers(target, managers);
    return true;
}
