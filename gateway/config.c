#include "gateway/config.h"

#include "api/check/check.h"
#include "api/kube/quantity.h"
#include "api/schema/schema.h"
#include "base/file.h"
#include "base/json/document.h"
#include "base/url.h"
#include "gateway/jobs/jobs.h"

#define DAY (MINUTE * 60 * 24)

enum { REQUESTS_A_SECOND = 1000, ADMIN_REQUESTS_A_SECOND = 100000 };

static int64_t duration(const json_t *document, const char *key, int64_t fallback)
{
    clock_parse_duration(tree_text(document, key), &fallback);
    return fallback;
}

static void read_clusters(struct gateway_config *config, const char *path, struct findings *findings)
{
    json_t *clusters = tree_get(config->document, "clusters");

    TREE_EACH(item, clusters) {
        struct configured_cluster *cluster = APPEND(config->clusters, config->cluster_count);
        const char *field = FORMAT("clusters[%zu]", TREE_INDEX(item));

        member_settings_read(&cluster->settings, item, field, findings);
        cluster->settings.configured = true;
        cluster->kubeconfig = file_beside(path, text_or(tree_text(item, "kubeconfig"), ""));
        cluster->context = tree_text(item, "context");
        if (tree_find(clusters, "name", cluster->settings.name) != item)
            findings_error(findings, FORMAT("%s.name", field), "duplicate name; give each cluster its own");
    }
}

static int64_t size(const json_t *document, const char *key, int64_t fallback, struct findings *findings)
{
    enum { SMALLEST = 64 << 10 };
    int64_t quantity = 0;

    if (!tree_text(document, key) || !quantity_parse(tree_text(document, key), &quantity))
        return fallback;
    if (quantity / QUANTITY_ONE < SMALLEST)
        findings_error(findings, key, "must be at least 64Ki");
    return quantity / QUANTITY_ONE;
}

static const char *path_at(json_t *blobs, const char *key, const char *config_path)
{
    autofree char *path = tree_text(blobs, key) ? file_beside(config_path, tree_text(blobs, key)) : NULL;

    tree_set(blobs, key, tree_string(path));
    return tree_text(blobs, key);
}

static void read_bucket_keys(struct blob_settings *settings, json_t *blobs, const char *path,
                             struct findings *findings)
{
    const char *file = path_at(blobs, "credentialsFile", path);
    struct error error;
    json_t *keys = file ? document_read_one(file, &error) : NULL;

    if (keys)
        schema_check(keys, "BucketCredentials", "blobs.credentialsFile", findings);
    tree_set(blobs, "keys", keys);
    settings->access_key = file ? tree_text(keys, "accessKeyId") : getenv("AWS_ACCESS_KEY_ID");
    settings->secret_key = file ? tree_text(keys, "secretAccessKey") : getenv("AWS_SECRET_ACCESS_KEY");
    settings->session_token = file ? tree_text(keys, "sessionToken") : getenv("AWS_SESSION_TOKEN");
    if (text_equal(settings->session_token, ""))
        settings->session_token = NULL;
    if (strpbrk(text_or(settings->session_token, ""), "\r\n"))
        findings_error(findings, file ? "blobs.credentialsFile.sessionToken" : "AWS_SESSION_TOKEN",
                       "has a line break; remove it");
    if (file && !keys)
        findings_error(findings, "blobs.credentialsFile", "%s", error.text);
    else if (!file && !(settings->access_key && settings->secret_key))
        findings_missing(findings, "blobs.credentialsFile",
                         " unless AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are set");
}

static bool is_plain_path(const char *text)
{
    return !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._/")] &&
           *text && *text != '/' && !text_ends(text, "/");
}

static const char *without_last_slash(json_t *blobs, const char *key)
{
    const char *text = tree_text(blobs, key);

    if (text && text_ends(text, "/"))
        tree_set(blobs, key, json_stringn(text, strlen(text) - 1));
    return tree_text(blobs, key);
}

static void read_blobs(struct blob_settings *settings, json_t *blobs, const char *path,
                       struct findings *findings)
{
    if (json_object_size(blobs) <= (tree_get(blobs, "folder") != NULL)) {
        settings->folder = path_at(blobs, "folder", path);
        return;
    }
    *settings = (struct blob_settings){NULL,
                                       text_or(without_last_slash(blobs, "endpoint"), ""),
                                       tree_text(blobs, "bucket"),
                                       text_or(tree_text(blobs, "region"), "us-east-1"),
                                       .ca_file = path_at(blobs, "caFile", path),
                                       .prefix = without_last_slash(blobs, "prefix")};
    if (tree_get(blobs, "folder"))
        findings_error(findings, "blobs.folder",
                       "cannot go with the settings of a bucket; remove one or the other");
    if (!url_is_http(settings->endpoint))
        findings_error(findings, "blobs.endpoint",
                       "must be the server's URL, such as https://s3.eu-west-1.amazonaws.com");
    if (!is_plain_path(text_or(settings->bucket, "")) || strchr(settings->bucket, '/'))
        findings_error(findings, "blobs.bucket", "must be the bucket's name alone, such as muster-blobs");
    if (settings->prefix && !is_plain_path(settings->prefix))
        findings_error(findings, "blobs.prefix",
                       "must be letters, digits, -, _, . and /, and not begin with /, such as gateway-1/");
    read_bucket_keys(settings, blobs, path, findings);
}

static bool read_oidc_authority(struct gateway_config *config, const char *path, struct error *error)
{
    const char *name = tree_text(config->document, "oidc.caFile");
    autofree char *file = name ? file_beside(path, name) : NULL;

    config->oidc.ca = file ? file_read_text(file, error) : NULL;
    return !file || config->oidc.ca;
}

static bool load_kubeconfigs(struct gateway_config *config, struct error *error)
{
    for (size_t i = 0; i < config->cluster_count; i++) {
        struct configured_cluster *cluster = &config->clusters[i];

        if (!kubeconfig_load(&cluster->loaded, cluster->kubeconfig, cluster->context, error))
            return error_wrap(error, "cluster %s", cluster->settings.name);
    }
    return true;
}

static bool read_config(struct gateway_config *config, const char *path, struct error *error)
{
    json_t *document = path ? document_read_one(path, error) : json_object();
    findings_auto findings = {0};

    if (!document)
        return false;
    schema_check(document, "GatewayConfig", "", &findings);
    *config = (struct gateway_config){
        .document = document,
        .priority_classes = tree_get(document, "priorityClasses"),
        .reserve_after = duration(document, "reserveAfter", DEFAULT_RESERVE_AFTER),
        .min_run_time = duration(document, "minRunTime", DEFAULT_MIN_RUN_TIME),
        .failover_margin = duration(document, "failoverMargin", 30 * SECOND),
        .keep = {duration(document, "keepFinished", 30 * DAY), duration(document, "keepRecords", 400 * DAY),
                 duration(document, "keepDeletions", 60 * MINUTE)},
        .connections = tree_int(document, "limits.connections", 0),
        .request_timeout = duration(document, "limits.requestTimeout", 0),
        .requests_a_second = tree_int(document, "limits.requestsPerSecond", REQUESTS_A_SECOND),
        .admin_requests_a_second =
            tree_int(document, "limits.adminRequestsPerSecond", ADMIN_REQUESTS_A_SECOND)};
    config->keep_logs = duration(document, "keepLogs", 30 * DAY);
    config->pod_log_limit = size(document, "logLimits.pod", 64 << 20, &findings);
    config->total_log_limit = size(document, "logLimits.total", INT64_C(4) << 30, &findings);
    config->last_words = last_words_read(tree_get(document, "lastWords"), &findings);
    read_blobs(&config->blobs, tree_get(document, "blobs"), path, &findings);
    string_list_read(&config->reserved_namespaces, tree_get(document, "reservedNamespaces"));
    oidc_config_read(&config->oidc, tree_get(document, "oidc"), &findings);
    read_clusters(config, path, &findings);
    check_accelerators(document, &findings);
    if (!findings.errors)
        return read_oidc_authority(config, path, error) && load_kubeconfigs(config, error);
    autofree char *summary = findings_summary(&findings);
    return error_set(error, "%s: %s", path, summary);
}

struct gateway_config *gateway_config_read(const char *path, struct error *error)
{
    struct gateway_config *config = xcalloc(1, sizeof *config);

    if (read_config(config, path, error))
        return config;
    gateway_config_destroy(config);
    return NULL;
}

void gateway_config_destroy(struct gateway_config *config)
{
    if (!config)
        return;
    for (size_t i = 0; i < config->cluster_count; i++) {
        labels_clear(&config->clusters[i].settings.labels);
        kubeconfig_clear(&config->clusters[i].loaded);
        free(config->clusters[i].kubeconfig);
    }
    free(config->clusters);
    string_list_clear(&config->reserved_namespaces);
    free((char *)config->oidc.ca);
    oidc_config_clear(&config->oidc);
    json_decref(config->last_words);
    json_decref(config->document);
    free(config);
}
