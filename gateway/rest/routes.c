#include "base/embed.h"
#include "base/json/document.h"
#include "gateway/rest/handlers.h"
#include "gateway/rest/rest.h"

EMBED(openapi_yaml, "api/openapi.yaml");

static void route_openapi(struct request *request)
{
    static char *text;

    if (!text) {
        struct error error;
        json_auto_t *document = mem_check(document_parse_one(openapi_yaml, strlen(openapi_yaml), &error));
        text = tree_dump(document);
    }
    reply_text(request, 200, "application/json", text);
}

static const struct route routes[] = {
    {"GET", "/healthz", route_health, ACCESS_OPEN},
    {"GET", "/readyz", route_ready, ACCESS_OPEN},
    {"GET", "/openapi.json", route_openapi, ACCESS_OPEN},
    {"GET", "/login", route_describe_login, ACCESS_OPEN},
    {"POST", "/login/device", route_begin_device_login, ACCESS_OPEN},
    {"POST", "/login/token", route_redeem_login, ACCESS_OPEN},
    {"GET", "/metrics", route_metrics, ACCESS_METRICS},
    {"POST", "/v1/jobs", route_submit, ACCESS_USER, "namespace dryRun rerunOf ", BODY_SELF_CHARGED},
    {"GET", "/v1/jobs", route_list_jobs, ACCESS_VIEWER,
     "limit cursor state namespace queue cluster name search labelSelector submitter "},
    {"GET", "/v1/jobs/*", route_get_job, ACCESS_VIEWER, "namespace "},
    {"DELETE", "/v1/jobs/*", route_delete_job, ACCESS_USER, "namespace "},
    {"GET", "/v1/jobs/*/events", route_job_events, ACCESS_VIEWER, "namespace "},
    {"GET", "/v1/jobs/*/incidents", route_job_incidents, ACCESS_VIEWER, "namespace "},
    {"GET", "/v1/jobs/*/logs", route_job_logs, ACCESS_VIEWER,
     "namespace role index container follow tail previous all attempt across timestamps since "},
    {"GET", "/v1/jobs/*/manifest", route_job_manifest, ACCESS_VIEWER, "namespace "},
    {"GET", "/v1/jobs/*/parts", route_job_parts, ACCESS_VIEWER, "namespace "},
    {"GET", "/v1/jobs/*/pods", route_job_pods, ACCESS_VIEWER, "namespace "},
    {"GET", "/v1/jobs/*/exec", route_exec, ACCESS_USER,
     "namespace role index container command stdin stdout stderr tty "},
    {"GET", "/v1/jobs/*/portforward", route_port_forward, ACCESS_USER, "namespace role index ports "},
    {"POST", "/v1/jobs/*/move", route_move, ACCESS_USER, "namespace "},
    {"GET", "/v1/jobs/*/why", route_job_why, ACCESS_VIEWER, "namespace "},
    {"POST", "/v1/jobs/*/cancel", route_cancel, ACCESS_USER, "namespace "},
    {"POST", "/v1/jobs/*/suspend", route_suspend, ACCESS_USER, "namespace "},
    {"POST", "/v1/jobs/*/resume", route_resume, ACCESS_USER, "namespace "},
    {"POST", "/v1/jobs/*/scale", route_scale, ACCESS_USER, "namespace "},
    {"POST", "/v1/files", route_submit_file, ACCESS_USER, "namespace dryRun forJobs ", BODY_SELF_CHARGED},
    {"GET", "/v1/companions", route_list_companions, ACCESS_VIEWER, "namespace "},
    {"DELETE", "/v1/companions/*", route_delete_companion, ACCESS_USER, "namespace kind dryRun "},
    {"GET", "/v1/profiles", route_list_profiles, ACCESS_VIEWER},
    {"POST", "/v1/code", route_offer_code, ACCESS_USER, "namespace "},
    {"PUT", "/v1/code/parts/*", route_upload_code, ACCESS_USER, "namespace ", BODY_SELF_CHARGED},
    {"GET", "/v1/events", route_events, ACCESS_VIEWER, "after namespace "},
    {"GET", "/v1/history", route_history, ACCESS_VIEWER, "limit cursor namespace reason since "},
    {"GET", "/v1/clusters", route_list_clusters, ACCESS_VIEWER},
    {"POST", "/v1/clusters", route_save_cluster, ACCESS_ADMIN},
    {"GET", "/v1/clusters/*", route_get_cluster, ACCESS_VIEWER},
    {"PUT", "/v1/clusters/*", route_save_cluster, ACCESS_ADMIN},
    {"PATCH", "/v1/clusters/*", route_change_cluster, ACCESS_ADMIN},
    {"DELETE", "/v1/clusters/*", route_remove_cluster, ACCESS_ADMIN},
    {"POST", "/v1/clusters/*/drain", route_drain, ACCESS_ADMIN, "evacuate "},
    {"POST", "/v1/clusters/*/undrain", route_undrain, ACCESS_ADMIN},
    {"POST", "/v1/clusters/*/lost", route_declare_lost, ACCESS_ADMIN},
    {"GET", "/v1/clusters/*/nodes", route_list_nodes, ACCESS_VIEWER},
    {"POST", "/v1/clusters/*/cordon", route_cordon, ACCESS_ADMIN},
    {"POST", "/v1/clusters/*/uncordon", route_uncordon, ACCESS_ADMIN},
    {"GET", "/v1/clusters/*/checks", route_check_cluster, ACCESS_ADMIN},
    {"GET", "/v1/queues", route_list_queues, ACCESS_VIEWER},
    {"POST", "/v1/queues", route_apply_queue, ACCESS_ADMIN, "dryRun "},
    {"GET", "/v1/queues/*", route_get_queue, ACCESS_VIEWER},
    {"PUT", "/v1/queues/*", route_apply_queue, ACCESS_ADMIN, "dryRun "},
    {"PATCH", "/v1/queues/*", route_patch_queue, ACCESS_ADMIN, "dryRun "},
    {"DELETE", "/v1/queues/*", route_delete_queue, ACCESS_ADMIN},
    {"GET", "/v1/teams", route_list_teams, ACCESS_VIEWER},
    {"POST", "/v1/teams", route_create_team, ACCESS_ADMIN},
    {"DELETE", "/v1/teams/*", route_delete_team, ACCESS_ADMIN},
    {"GET", "/v1/checks", route_checks, ACCESS_VIEWER},
    {"GET", "/v1/usage", route_usage, ACCESS_VIEWER, "from to step by queue namespace submitter format "},
    {"GET", "/v1/whoami", route_whoami, ACCESS_VIEWER},
    {"GET", "/v1/tokens", route_list_tokens, ACCESS_ADMIN},
    {"POST", "/v1/tokens", route_create_token, ACCESS_ADMIN},
    {"POST", "/v1/tokens/*/rotate", route_rotate_token, ACCESS_ADMIN},
    {"DELETE", "/v1/tokens/*", route_revoke_token, ACCESS_ADMIN},
    {"GET", "/v1/namespaces", route_list_namespaces, ACCESS_VIEWER},
    {"PUT", "/v1/namespaces/*", route_set_namespace, ACCESS_ADMIN},
    {"PATCH", "/v1/namespaces/*", route_change_grants, ACCESS_ADMIN},
    {"GET", "/v1/restore", route_get_restore, ACCESS_ADMIN},
    {"POST", "/v1/restore/release", route_release, ACCESS_ADMIN},
    {"GET", "/v1/audit", route_audit, ACCESS_ADMIN, "limit cursor actor subject "},
};

static bool owns(const char *path)
{
    return true;
}

static void handle(struct request *request)
{
    routes_serve(routes, ARRAY_LEN(routes), request);
}

const struct frontend rest_frontend = {owns, handle};
