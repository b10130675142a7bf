/* These are the libFuzzer targets for every parser of ours. FUZZ_TARGET names the one to run. */
#include "api/check/pod_security.h"
#include "api/job/after.h"
#include "api/job/definitions.h"
#include "api/job/log_lines.h"
#include "api/job/status.h"
#include "api/kinds/kinds.h"
#include "api/kube/patch.h"
#include "api/manifest/manifest.h"
#include "api/objects/companion.h"
#include "api/objects/queue.h"
#include "api/render/render.h"
#include "base/clock.h"
#include "base/crypto/seal.h"
#include "base/json/document.h"
#include "base/json/yaml.h"
#include "cli/submit/kueue.h"
#include "clusters/capacity/model/device_selector.h"
#include "clusters/capacity/report/report.h"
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

static json_t *gather_definitions(const struct manifest_list *list)
{
    json_t *definitions = json_object();

    for (size_t i = 0; i < list->count; i++) {
        findings_auto findings = {0};
        const json_t *document = list->items[i].document;
        json_auto_t *object =
            companion_kind_of(document) ? companion_read(document, NULL, "default", &findings) : NULL;

        if (object)
            definitions_add(definitions, object);
    }
    return definitions;
}

/* What is accepted must also render, and load again. The job comes last, after what defines its names. */
static void fuzz_manifest(const char *text, size_t length)
{
    manifest_list_auto list = {0};
    findings_auto findings = {0};

    if (!manifest_list_parse(&list, text, length, &error) || !list.count)
        return;
    json_auto_t *definitions = gather_definitions(&list);
    job_auto *job = manifest_list_read(
        &list, list.count - 1,
        &(struct manifest_options){.definitions = definitions, .admit = check_security}, &findings);
    if (!job)
        return;
    autofree int *sizes = job_sizes(job);
    autofree char *normal = tree_dump(job->object);
    struct render render = render_preview(job, sizes);
    json_auto_t *description = gang_describe(job, sizes);
    json_auto_t *pod = render_pod(&render, job->role_count - 1, 0, NULL);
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

static void fuzz_kueue(const char *text, size_t length)
{
    json_auto_t *documents = document_parse(text, length, &error);
    json_auto_t *existing = json_pack("[{s:s}]", "name", "default");
    struct kueue_batch batch = {0};

    TREE_EACH(document, documents)
        if (kueue_is_object(document))
            *APPEND(batch.items, batch.count) = (struct kueue_item){document};
    json_decref(kueue_translate(&batch, existing));
    kueue_clear(&batch);
}

/* The input is an object, and then patches to it. */
static void fuzz_patch(const char *text, size_t length)
{
    json_auto_t *documents = document_parse(text, length, &error);
    json_auto_t *target = json_deep_copy(json_array_get(documents, 0));

    TREE_EACH(patch, json_is_object(target) ? documents : NULL) {
        if (!json_is_object(patch))
            patch_operations(target, patch, &error);
        else if (tree_text(patch, "manager"))
            patch_apply(target, patch, tree_text(patch, "manager"), tree_true(patch, "force"), &error);
        else if (tree_true(patch, "strategic"))
            patch_strategic(target, "Job", patch, &error);
        else
            patch_merge(target, patch);
        if (!tree_text(patch, "manager"))
            patch_record(target, json_array_get(documents, 0), "editor");
    }
}

static void fuzz_scalars(const char *text, size_t length)
{
    int64_t value, again;
    selector_auto selector = {0};
    struct node_assignment assignments[2] = {0};

    if (quantity_parse(text, &value))
        require(quantity_parse(quantity_format(value).text, &again) && again == value);
    clock_parse_duration(text, &value);
    clock_format(clock_parse(text));
    text_to_int(text, &value);
    selector_parse(&selector, text, &error);
    device_selector_test(text, "gpu.nvidia.com", NULL);
    assignment_read(assignments, ARRAY_LEN(assignments), text);
    free(assignments[0].hashes);
    free(assignments[1].hashes);
    require(!seal_open("key", "subject", text));
    json_decref(tree_string(text));
    json_decref(after_parse(text));
}

static void fuzz_kubeconfig(const char *text, size_t length)
{
    kubeconfig_auto config = {0};

    if (kubeconfig_parse_inline(&config, text, NULL, &error))
        require(!config.exec && !config.token_file);
}

static bool keep_occupant(void *context, struct occupant *occupant, const struct node_class *class, int nodes)
{
    occupant->job = "";
    return true;
}

/* The next target reads what a cluster or a cloud says: a report, a job's status or a node pool. */
static const void *find_no_holder(void *context, const char *job)
{
    return NULL;
}

static void fuzz_cluster(const char *text, size_t length)
{
    json_auto_t *tree = tree_parse(text);
    struct snapshot snapshot = {0};
    status_auto status = {0};

    if (!json_is_object(tree))
        return;
    cluster_report_auto report = {0};
    report_take(&report, tree);
    report_take(&report, tree_get(tree, "changes") ? tree_get(tree, "changes") : tree);
    report_read(&snapshot, &report, keep_occupant, NULL);
    report_read_detail(&snapshot, &report, find_no_holder, NULL);
    snapshot_clear(&snapshot);
    status_read(&status, tree, NULL);
    json_decref(status_to_json(&status, NULL, NULL));
    json_decref(gke_pool_convert(tree, tree));
}

static void fuzz_token(const char *text, size_t length)
{
    const struct oidc_config *config = &(struct oidc_config){.issuer = "i",
                                                             .audience = "a",
                                                             .username_claim = "sub",
                                                             .groups_claim = "groups",
                                                             .groups = &(struct oidc_group){"g", ACCESS_USER},
                                                             .group_count = 1};
    json_auto_t *keys = json_pack("[{s:s,s:s,s:s}]", "kty", "RSA", "n", "AQAB", "e", "AQAB");
    json_auto_t *claims = NULL;

    require(jwt_verify(text, keys, config, 1, &claims, &error) != JWT_VALID);
    claims = tree_parse(text);
    if (tree_text(claims, "sub"))
        caller_release(jwt_caller(claims, config));
}

static void fuzz_companion(const char *text, size_t length)
{
    json_auto_t *documents = document_parse(text, length, &error);
    findings_auto findings = {0};

    TREE_EACH(document, documents) {
        json_auto_t *object =
            companion_kind_of(document) ? companion_read(document, NULL, "n", &findings) : NULL;

        if (object)
            companion_check_rights(object, false, &findings);
    }
}

static void fuzz_log(const char *text, size_t length)
{
    struct log_splitter splitter = {0};
    struct log_line line;
    text_auto kept = {0};
    text_auto last = {0};
    int64_t lines = 0;

    for (size_t from = 0; from < 2; from++) {
        log_splitter_begin(&splitter, from);
        lines += log_splitter_feed(&splitter, text + from * length / 2, length - from * length / 2, &kept);
        lines += log_splitter_end(&splitter, from, &kept);
    }
    for (size_t at = 0; log_line_read(&line, text_get(&kept) + at, kept.length - at); at += line.size)
        lines--;
    require(lines == 0);
    log_lines_keep_last(&last, text_get(&kept), kept.length, LOG_SEARCHED_LINES);
    text_clear(&splitter.rest);
}

static const struct {
    const char *name;
    void (*run)(const char *text, size_t length);
} targets[] = {
    {"document", fuzz_document}, {"manifest", fuzz_manifest},   {"queue", fuzz_queue},
    {"kueue", fuzz_kueue},       {"scalars", fuzz_scalars},     {"kubeconfig", fuzz_kubeconfig},
    {"cluster", fuzz_cluster},   {"token", fuzz_token},         {"patch", fuzz_patch},
    {"json", fuzz_json},         {"companion", fuzz_companion}, {"log", fuzz_log},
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
