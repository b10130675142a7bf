/* libFuzzer targets for every parser of ours. FUZZ_TARGET names the one to run. */
#include "api/manifest.h"
#include "api/pod_security.h"
#include "api/queue.h"
#include "api/status.h"
#include "base/clock.h"
#include "base/document.h"
#include "base/patch.h"
#include "base/seal.h"
#include "base/yaml.h"
#include "clusters/capacity/report.h"
#include "clusters/gke/gke.h"
#include "clusters/kube/kubeconfig.h"
#include "gateway/access/jwt.h"

#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static struct error error;

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void fuzz_document(const char *text, size_t length)
{
    json_auto_t *documents = document_parse(text, length, &error);
    json_auto_t *lines = document_lines(text, length);
    text_auto written = {0};

    TREE_EACH(document, documents)
        yaml_write(document, &written);
}

/* Our reader and writer must do just what jansson's do. */
static void fuzz_json(const char *text, size_t length)
{
    static const size_t modes[] = {0, JSON_ALLOW_NUL, JSON_REJECT_DUPLICATES | JSON_DISABLE_EOF_CHECK};

    for (size_t i = 0; i < ARRAY_LEN(modes); i++) {
        json_error_t our_end, their_end;
        json_auto_t *ours = tree_read(text, length, modes[i], &our_end);
        json_auto_t *theirs = json_loadb(text, length, modes[i], &their_end);
        autofree char *plain = tree_dump(ours), *expected = json_dumps(theirs, JSON_COMPACT);
        autofree char *sorted = tree_dump_sorted(ours),
                      *expected_sorted = json_dumps(theirs, JSON_COMPACT | JSON_SORT_KEYS);

        require(text_equal(plain, expected) && text_equal(sorted, expected_sorted));
        require(!(modes[i] & JSON_DISABLE_EOF_CHECK) || our_end.position == their_end.position);
    }
}

static void check_security(void *context, const struct job *job, struct findings *findings)
{
    pod_security_check(job, true, findings);
}

/* What is accepted must also render, and load again. */
static void fuzz_manifest(const char *text, size_t length)
{
    manifest_list_auto list = {0};
    findings_auto findings = {0};

    if (!manifest_list_parse(&list, text, length, &error) || !list.count)
        return;
    job_auto *job =
        manifest_list_read(&list, 0, &(struct manifest_options){.admit = check_security}, &findings);
    if (!job)
        return;
    autofree int *sizes = job_sizes(job);
    autofree char *normal = tree_dump(job->object);
    struct render render = render_preview(job, sizes);
    json_auto_t *description = gang_describe(job, sizes);
    json_auto_t *pod = render_pod(&render, 0, 0, NULL);
    job_auto *loaded = job_load(normal);
    gang_auto gang = {0};
    gang_read(&gang, description);
    require(loaded && pod);
}

static void fuzz_queue(const char *text, size_t length)
{
    json_auto_t *document = document_parse_one(text, length, &error);
    findings_auto findings = {0};

    json_decref(queue_read(document, &findings));
}

/* An object, then patches to it. */
static void fuzz_patch(const char *text, size_t length)
{
    json_auto_t *documents = document_parse(text, length, &error);
    json_auto_t *target = json_deep_copy(json_array_get(documents, 0));

    TREE_EACH(patch, json_is_object(target) ? documents : NULL) {
        if (!json_is_object(patch))
            patch_operations(target, patch, &error);
        else if (tree_text(patch, "manager"))
            patch_apply(target, patch, tree_text(patch, "manager"), tree_true(patch, "force"), &error);
        else
            patch_merge(target, patch, tree_true(patch, "strategic"));
    }
}

static void fuzz_scalars(const char *text, size_t length)
{
    int64_t value, again;
    selector_auto selector = {0};
    struct seating seatings[2] = {0};

    if (quantity_parse(text, &value))
        require(quantity_parse(quantity_format(value).text, &again) && again == value);
    clock_parse_duration(text, &value);
    clock_format(clock_parse(text));
    text_to_int(text, &value);
    selector_parse(&selector, text, &error);
    seating_read(seatings, ARRAY_LEN(seatings), text);
    free(seatings[0].marks);
    free(seatings[1].marks);
    require(!seal_open("key", "subject", text));
    json_decref(tree_string(text));
}

static void fuzz_kubeconfig(const char *text, size_t length)
{
    kubeconfig_auto config = {0};

    if (kubeconfig_parse_inline(&config, text, NULL, &error))
        require(!config.exec && !config.token_file);
}

static bool keep_tenant(void *context, struct tenant *tenant, const struct node_class *class, int nodes)
{
    tenant->job = "";
    return true;
}

/* What a cluster or a cloud says: a report, a job's status, a node pool. */
static void fuzz_cluster(const char *text, size_t length)
{
    json_auto_t *tree = tree_parse(text);
    struct site site = {0};
    status_auto status = {0};

    if (!json_is_object(tree))
        return;
    report_read(&site, tree, keep_tenant, NULL);
    site_clear(&site);
    status_read(&status, tree, NULL);
    json_decref(status_to_json(&status, NULL, NULL));
    json_decref(gke_pool_convert(tree, tree));
}

static void fuzz_token(const char *text, size_t length)
{
    json_auto_t *config = json_pack("{s:s,s:s,s:[{s:s,s:s}]}", "issuer", "i", "audience", "a", "groups",
                                    "group", "g", "role", "user");
    json_auto_t *keys = json_pack("[{s:s,s:s,s:s}]", "kty", "RSA", "n", "AQAB", "e", "AQAB");
    json_auto_t *claims = NULL;

    require(jwt_verify(text, keys, config, 1, &claims, &error) != JWT_VALID);
    claims = tree_parse(text);
    if (tree_text(claims, "sub"))
        json_decref(jwt_caller(claims, config));
}

static const struct {
    const char *name;
    void (*run)(const char *text, size_t length);
} targets[] = {
    {"document", fuzz_document}, {"manifest", fuzz_manifest},     {"queue", fuzz_queue},
    {"scalars", fuzz_scalars},   {"kubeconfig", fuzz_kubeconfig}, {"cluster", fuzz_cluster},
    {"token", fuzz_token},       {"patch", fuzz_patch},           {"json", fuzz_json},
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    autofree char *text = xcalloc(length + 1, 1);
    size_t target = 0;

    while (!text_equal(targets[target].name, getenv("FUZZ_TARGET")))
        require(++target < ARRAY_LEN(targets));
    memcpy(text, bytes, length);
    targets[target].run(text, length);
    return 0;
}
