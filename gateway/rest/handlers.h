/* The REST routes' handlers, and what they share. */
#pragma once

#include "gateway/server/server.h"

/* jobs.c */
route_handler route_list_jobs, route_get_job, route_job_events, route_job_incidents, route_job_why,
    route_job_manifest;
/* pods.c */
route_handler route_job_logs, route_exec, route_port_forward;
/* parts.c */
route_handler route_job_parts, route_job_pods;
/* submit.c */
route_handler route_submit, route_submit_file;
/* companions.c */
route_handler route_list_companions, route_list_profiles, route_delete_companion, route_offer_code,
    route_upload_code;
/* commands.c */
route_handler route_move, route_cancel, route_suspend, route_resume, route_scale, route_delete_job;
/* clusters.c */
route_handler route_list_clusters, route_get_cluster, route_save_cluster, route_remove_cluster, route_drain,
    route_undrain, route_declare_lost, route_check_cluster, route_change_cluster;
/* nodes.c */
route_handler route_list_nodes, route_cordon, route_uncordon;
json_t *marked_nodes_view(const struct member *member);
/* queues.c */
route_handler route_list_queues, route_get_queue, route_apply_queue, route_patch_queue, route_delete_queue;
json_t *queue_view(const struct queue *queue);
/* teams.c */
route_handler route_list_teams, route_create_team, route_delete_team;
/* login.c */
route_handler route_describe_login, route_begin_device_login, route_redeem_login;
/* tokens.c */
route_handler route_whoami, route_list_tokens, route_create_token, route_rotate_token, route_revoke_token;
json_t *caller_view(const struct caller *caller);
/* restore.c */
route_handler route_get_restore, route_release;
/* namespaces.c */
route_handler route_list_namespaces, route_set_namespace, route_change_grants;
/* health.c */
route_handler route_health, route_ready, route_metrics, route_checks;
/* usage.c, events.c, audit.c */
route_handler route_usage, route_events, route_history, route_audit;

/* job_view.c */
/* The route's job: by its id, or else by its name. */
struct job_key job_key_of(const struct request *request);
json_t *job_view(const struct request *request, const struct job_row *job);
json_t *event_view(const struct request *request, const struct event_row *event);
json_t *incident_view(const struct request *request, const struct event_row *event);
/* Shows the rows from store_list_failed_logs, or returns NULL if there are none. */
json_t *failure_view(const struct request *request, const struct log_row *logs, size_t count);
void find_job(struct request *request, enum job_detail detail, job_done *done);

/* pages.c */
/* Replies with a problem, and returns false, if the query's `limit` or `cursor` is bad. */
bool page_read_query(struct request *request, int64_t *before, int *limit);
/* Takes the reference to `items`. `next` is the seq that a next page starts after, or 0. */
void page_reply(struct request *request, json_t *items, int64_t next);
