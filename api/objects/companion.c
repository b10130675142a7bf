/* Reading companions, and what may change in one. */
#include "api/objects/companion.h"

#include "api/check/check.h"
#include "api/job/allowance.h"
#include "api/job/definitions.h"
#include "api/kinds/trainer/trainer.h"
#include "api/kube/names.h"
#include "api/kube/patch.h"
#include "api/kube/quantity.h"
#include "api/objects/profile.h"
#include "api/render/code.h"
#include "api/schema/schema.h"
#include "base/crypto/crypto.h"

#include <string.h>

/* "<hidden>" */
#define HIDDEN "PGhpZGRlbj4="
/* "<changed>" */
#define CHANGED "PGNoYW5nZWQ+"
#define CLAIM_SIZE "spec.resources.requests.storage"
/* Kubernetes's own limit. */
enum { LARGEST_DATA = 1 << 20, LARGEST_ANNOTATIONS = 256 << 10, LONGEST_KEY = 253 };

bool companion_is_temporary(const json_t *object)
{
    return text_equal(tree_entry(object, "metadata.annotations", ANNOTATION_TEMPORARY), "true");
}

static void check_name(const json_t *object, struct findings *findings)
{
    const char *name = text_or(tree_text(object, "metadata.name"), "");
    enum name_rule rule = tree_is(object, "kind", "Service") ? NAME_DNS_1035 : NAME_SUBDOMAIN;

    if (!*name)
        findings_missing(findings, "metadata.name", ", since jobs find it by its name; add it");
    else if (!name_is_valid(name, rule))
        findings_error(findings, "metadata.name", "\"%.80s\" must be %s", name, name_rule_text(rule));
    else if (companion_is_edition_name(name))
        findings_error(findings, "metadata.name", "ends as the names of Muster's own copies do; use another");
    else if (tree_is(object, "kind", KIND_ACCOUNT)
                 ? text_equal(name, "default")
                 : tree_is(object, "kind", "ConfigMap") &&
                       (text_equal(name, "kube-root-ca.crt") || text_starts(name, CODE_PIECE_PREFIX)))
        findings_error(findings, "metadata.name", "\"%s\" is Kubernetes's or Muster's own; use another",
                       name);
}

static void read_metadata(json_t *object, const char *asked, const char *home, struct findings *findings)
{
    const char *written = text_or(tree_text(object, "metadata.namespace"), "");

    if (*written && asked && !text_equal(written, asked))
        findings_error(findings, "metadata.namespace",
                       "is \"%.80s\", but the request is for \"%.80s\"; remove one of them", written, asked);
    if (!*written)
        tree_set(object, "metadata.namespace", tree_string(text_or(asked, home)));
    if (!name_is_valid(tree_text(object, "metadata.namespace"), NAME_DNS_LABEL))
        findings_error(findings, "metadata.namespace", "must be %s", name_rule_text(NAME_DNS_LABEL));
    check_name(object, findings);
    json_object_del(tree_get(object, "metadata"), "generateName");
    json_object_del(tree_get(object, "metadata.annotations"), ANNOTATION_REFUSED);
    check_labels(tree_get(object, "metadata.labels"), "metadata.labels", true, findings);
    check_labels(tree_get(object, "metadata.annotations"), "metadata.annotations", false, findings);
    TREE_EACH_FIELD(label, tree_get(object, "metadata.labels"))
        if (text_starts(label.key, "muster.dev/"))
            findings_error(findings, FORMAT("metadata.labels.%s", label.key),
                           "Muster sets the muster.dev/ labels itself; remove it");
    TREE_EACH_FIELD(note, tree_get(object, "metadata.annotations"))
        if (text_starts(note.key, "muster.dev/") &&
            !(text_equal(note.key, ANNOTATION_TEMPORARY) && tree_is(object, "kind", KIND_SECRET)))
            findings_error(findings, FORMAT("metadata.annotations.%s", note.key),
                           "means nothing on this kind; remove it, or move it to the job");
}

/* A copy lacks kubectl's record of what was applied. */
static void check_annotations_size(const json_t *object, struct findings *findings)
{
    size_t size = 0;

    TREE_EACH_FIELD(note, tree_get(object, "metadata.annotations"))
        size += text_equal(note.key, ANNOTATION_LAST_APPLIED)
                    ? 0
                    : strlen(note.key) + json_string_length(note.value);
    if (size > LARGEST_ANNOTATIONS)
        findings_error(findings, "metadata.annotations",
                       "come to more than 256 KiB; move the text into a ConfigMap's data");
}

static bool is_key(const char *key)
{
    size_t length = strspn(key, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._");

    return length && length <= LONGEST_KEY && !key[length] && !text_equal(key, ".") &&
           !text_starts(key, "..");
}

/* Returns the size of the values. */
static size_t check_data(const json_t *object, const char *map, bool encoded, struct findings *findings)
{
    size_t size = 0;

    TREE_EACH_FIELD(entry, tree_get(object, map)) {
        const char *field = FORMAT("%s.%s", map, entry.key), *value = json_string_value(entry.value);
        text_auto bytes = {0};

        if (!is_key(entry.key))
            findings_error(findings, field,
                           "the key must be letters, digits, -, _ and ., such as settings.json");
        else if (text_equal(map, "binaryData") && tree_entry(object, "data", entry.key))
            findings_error(findings, field, "is a key of data too; remove one of them");
        else if (!value)
            findings_error(findings, field, "must be a string; put it in quotes");
        else if (encoded && !crypto_unbase64_bytes(value, &bytes))
            findings_error(findings, field, "must be base64; encode it, or move it to %s",
                           tree_is(object, "kind", KIND_SECRET) ? "stringData" : "data");
        size += encoded ? bytes.length : json_string_length(entry.value);
    }
    return size;
}

static void hide_values(json_t *secret)
{
    TREE_EACH_FIELD(entry, tree_get(secret, "data"))
        json_object_set_new(tree_get(secret, "data"), entry.key, json_string(HIDDEN));
    TREE_EACH_FIELD(entry, tree_get(secret, "stringData"))
        json_object_set_new(tree_get(secret, "stringData"), entry.key, json_string(""));
}

static size_t read_secret(json_t *secret, struct findings *findings)
{
    size_t size =
        check_data(secret, "data", true, findings) + check_data(secret, "stringData", false, findings);
    json_auto_t *applied = tree_parse(tree_entry(secret, "metadata.annotations", ANNOTATION_LAST_APPLIED));

    TREE_EACH_FIELD(entry, tree_get(secret, "stringData")) {
        autofree char *encoded =
            crypto_base64(text_or(json_string_value(entry.value), ""), json_string_length(entry.value));

        json_object_set_new(tree_object(secret, "data"), entry.key, json_string(encoded));
    }
    json_object_del(secret, "stringData");
    /* kubectl's record has the values too. It needs only the keys. */
    hide_values(applied);
    autofree char *record = tree_dump(applied);
    json_object_del(tree_get(secret, "metadata.annotations"), ANNOTATION_LAST_APPLIED);
    tree_set_entry(secret, "metadata.annotations", ANNOTATION_LAST_APPLIED, record);
    if (!*text_or(tree_text(secret, "type"), ""))
        tree_set(secret, "type", json_string("Opaque"));
    if (tree_is(secret, "type", "kubernetes.io/service-account-token"))
        findings_error(findings, "type",
                       "would get a token that outlives its job; a pod gets its account's token by itself");
    return size;
}

static void check_service(const json_t *spec, struct findings *findings)
{
    companion_check_ports(spec, findings);
    if (!json_array_size(tree_get(spec, "ports")) && !tree_is(spec, "clusterIP", "None") &&
        !tree_is(spec, "type", "ExternalName"))
        findings_missing(findings, "spec.ports", " unless clusterIP is None; add one");
    if (!json_object_size(tree_get(spec, "selector")))
        findings_warn(
            findings, "spec.selector",
            "is empty, so the Service goes only with a job whose pods have its name as their subdomain");
}

json_t *companion_read(const json_t *document, const char *asked, const char *home, struct findings *findings)
{
    const struct companion_kind *kind = companion_kind_of(document);
    size_t errors = findings->errors, size = 0;

    if (!allowance_take_document(&(struct allowance){LARGEST_ALLOWANCE}, document, findings))
        return NULL;
    json_auto_t *object = json_deep_copy(document);
    /* The two versions do not differ in these kinds. */
    if (tree_is(object, "apiVersion", KUEUE_GROUP "v1beta1"))
        tree_set(object, "apiVersion", json_string(KUEUE_API_VERSION));
    if (!tree_is(object, "apiVersion", kind->api_version))
        findings_error(findings, "apiVersion", "must be %s for a %s", kind->api_version, kind->name);
    for (const char *const *map = (const char *const[]){"data", "stringData", NULL}; *map; map++)
        if (json_is_string(json_object_get(object, *map)) || json_is_number(json_object_get(object, *map))) {
            /* The schema's own message would quote the value. */
            findings_error(findings, *map, "must be a mapping; write each entry as KEY: VALUE");
            json_object_del(object, *map);
        }
    schema_check(object, kind->name, "", findings);
    if (kind->cluster_scoped)
        tree_set(object, "metadata.namespace", json_string(MUSTER_NAMESPACE));
    read_metadata(object, kind->cluster_scoped ? NULL : asked, home, findings);
    check_annotations_size(object, findings);
    if (text_equal(kind->api_version, TRAINER_API_VERSION))
        trainer_check_runtime(tree_get(object, "spec"), findings);
    if (tree_get(object, "spec.clusterQueue") &&
        !name_is_valid(tree_text(object, "spec.clusterQueue"), NAME_SUBDOMAIN))
        findings_error(findings, "spec.clusterQueue", "must be %s", name_rule_text(NAME_SUBDOMAIN));
    if (tree_text(object, COMPUTE_DOMAIN_TEMPLATE) &&
        !name_is_valid(tree_text(object, COMPUTE_DOMAIN_TEMPLATE), NAME_SUBDOMAIN))
        findings_error(findings, COMPUTE_DOMAIN_TEMPLATE, "must be %s", name_rule_text(NAME_SUBDOMAIN));
    if (text_equal(kind->name, KIND_PROFILE))
        profile_check(object, findings);
    if (text_equal(kind->name, KIND_SECRET))
        size = read_secret(object, findings);
    if (text_equal(kind->name, "ConfigMap"))
        size = check_data(object, "data", false, findings) + check_data(object, "binaryData", true, findings);
    if (text_equal(kind->name, "Service"))
        check_service(tree_get(object, "spec"), findings);
    if (text_equal(kind->name, KIND_CLAIM) && !tree_get(object, CLAIM_SIZE))
        findings_missing(findings, CLAIM_SIZE, "; add a size, such as 10Gi");
    if (size > LARGEST_DATA)
        findings_error(findings, "data",
                       "has more than 1 MiB; send files with --workdir, or put them on a volume");
    return findings->errors == errors ? json_incref(object) : NULL;
}

bool companion_is_release(const json_t *object)
{
    return tree_is(object, "kind", KIND_SECRET) && tree_is(object, "type", "helm.sh/release.v1");
}

void companion_hide(json_t *object)
{
    if (tree_is(object, "kind", KIND_SECRET))
        hide_values(object);
    if (companion_kind_of(object) && companion_kind_of(object)->cluster_scoped)
        json_object_del(tree_get(object, "metadata"), "namespace");
}

void companion_mark_changed(json_t *hidden, const json_t *whole, const json_t *old)
{
    TREE_EACH_FIELD(entry, tree_is(old, "kind", KIND_SECRET) ? tree_get(whole, "data") : NULL)
        if (!json_equal(entry.value, json_object_get(tree_get(old, "data"), entry.key)))
            tree_set_entry(hidden, "data", entry.key, CHANGED);
}

void companion_hide_unchanged(json_t *object, const json_t *old)
{
    TREE_EACH_FIELD(entry, tree_is(old, "kind", KIND_SECRET) ? tree_get(object, "data") : NULL)
        if (json_equal(entry.value, json_object_get(tree_get(old, "data"), entry.key)))
            json_object_set_new(entry.object, entry.key, json_string(HIDDEN));
}

static bool differs(const json_t *object, const json_t *old, const char *path)
{
    return (tree_get(object, path) || tree_get(old, path)) &&
           !json_equal(tree_get(object, path), tree_get(old, path));
}

static bool has_same_size(const json_t *claim, const json_t *old)
{
    int64_t size, old_size;

    return quantity_parse(tree_text(claim, CLAIM_SIZE), &size) &&
           quantity_parse(tree_text(old, CLAIM_SIZE), &old_size) && size == old_size;
}

void companion_check_change(json_t *object, const json_t *old, struct findings *findings)
{
    static const char *const of_immutable[] = {"data", "binaryData", "immutable"};
    bool secret = tree_is(object, "kind", KIND_SECRET), claim = tree_is(object, "kind", KIND_CLAIM);

    TREE_EACH_FIELD(entry, secret ? tree_get(object, "data") : NULL)
        if (text_equal(json_string_value(entry.value), HIDDEN) &&
            json_object_set(tree_get(object, "data"), entry.key,
                            json_object_get(tree_get(old, "data"), entry.key)) != 0)
            findings_error(findings, FORMAT("data.%s", entry.key),
                           "is the placeholder for a hidden value; give the value itself");
    if (secret)
        companion_check_secret(object, findings);
    if (old && companion_is_temporary(object) != companion_is_temporary(old))
        findings_error(findings, "metadata.annotations." ANNOTATION_TEMPORARY,
                       "cannot change, since it says whose the Secret is; use another name");
    /* Who may read a Secret depends on its type, so values must not be carried into another. */
    if (old && secret && differs(object, old, "type"))
        findings_error(findings, "type", "cannot change; delete the Secret and create it again");
    for (size_t i = 0; tree_true(old, "immutable") && i < ARRAY_LEN(of_immutable); i++)
        if (differs(object, old, of_immutable[i]))
            findings_error(findings, of_immutable[i],
                           "cannot change while immutable is set; delete the object and create it again");
    if (claim && old && has_same_size(object, old))
        tree_copy(object, CLAIM_SIZE, old, CLAIM_SIZE);
    if (old && companion_kind_of(object)->is_fixed && differs(object, old, "spec"))
        findings_error(findings, "spec", "cannot change; use another name, or delete %s first",
                       claim ? "the claim and its data" : "this one");
}
