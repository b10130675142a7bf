/* The gateway's config file, checked and with its defaults. */
#pragma once

#include "gateway/access/access.h"
#include "gateway/members/members.h"
#include "store/blobs/blobs.h"

struct configured_cluster {
    struct member_settings settings;
    char *kubeconfig; /* its path */
    const char *context;
    struct kubeconfig loaded;
};

struct gateway_config {
    json_t *document; /* that the rest points into */
    struct configured_cluster *clusters;
    size_t cluster_count;
    const json_t *priority_classes;
    struct string_list reserved_namespaces;
    int64_t reserve_after, min_run_time;
    int64_t failover_margin;
    struct retention keep;
    int64_t keep_logs, pod_log_limit, total_log_limit;
    struct blob_settings blobs;           /* with neither a folder nor a bucket, they are beside the store */
    int64_t connections, request_timeout; /* 0 for the HTTP server's own */
    int64_t requests_a_second, admin_requests_a_second;
    struct oidc_config oidc;        /* with no issuer if there is none */
    struct gateway_config *earlier; /* that it has replaced; work under way may still point into that */
};

/* `path` may be NULL. NULL on failure. */
struct gateway_config *gateway_config_read(const char *path, struct error *error);
/* Takes NULL. */
void gateway_config_destroy(struct gateway_config *config);
