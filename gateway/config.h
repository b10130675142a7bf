/* The gateway's config file, checked and with its defaults. */
#pragma once

#include "gateway/access/access.h"
#include "gateway/members/members.h"
#include "store/blobs/blobs.h"

struct configured_cluster {
    struct member_settings settings;
    char *kubeconfig; /* This is the file's path. */
    const char *context;
    struct kubeconfig loaded;
};

struct gateway_config {
    json_t *document; /* The other fields point into the document. */
    struct configured_cluster *clusters;
    size_t cluster_count;
    const json_t *priority_classes;
    struct string_list reserved_namespaces;
    int64_t reserve_after, min_run_time;
    int64_t failover_margin;
    struct retention keep;
    json_t *last_words;
    int64_t keep_logs, pod_log_limit, total_log_limit;
    struct blob_settings blobs; /* With neither a folder nor a bucket, the blobs are beside the store. */
    int64_t connections, request_timeout; /* With 0, the HTTP server's default holds. */
    int64_t requests_a_second, admin_requests_a_second;
    struct oidc_config oidc; /* Without sign-in, this has no issuer. */
    /* This config has replaced that one, into which work under way may still point. */
    struct gateway_config *earlier;
};

/* `path` may be NULL. NULL on failure. */
struct gateway_config *gateway_config_read(const char *path, struct error *error);
/* Takes NULL. */
void gateway_config_destroy(struct gateway_config *config);
