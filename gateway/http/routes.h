/* The REST routes. api/openapi.yaml describes each. */
#pragma once

#include "gateway/http/request.h"

/* For http_server; its context is the gateway. */
void routes_handle(struct evhttp_request *http, void *gateway);

typedef void route_handler(struct request *request);

route_handler route_submit;                                                             /* submit.c */
route_handler route_list_jobs, route_get_job, route_job_events, route_job_why;          /* jobs.c */
route_handler route_cancel, route_suspend, route_resume, route_scale, route_delete_job; /* commands.c */
route_handler route_job_logs;                                                           /* logs.c */
route_handler route_list_clusters, route_get_cluster, route_add_cluster, route_replace_cluster,
    route_remove_cluster, route_drain, route_undrain, route_declare_lost,
    route_check_cluster; /* clusters.c */

route_handler route_list_queues, route_get_queue, route_apply_queue, route_delete_queue; /* queues.c */
route_handler route_usage;                                                               /* usage.c */

route_handler route_events;                                                            /* events.c */
route_handler route_whoami, route_list_tokens, route_create_token, route_revoke_token; /* tokens.c */
route_handler route_list_namespaces, route_set_namespace;                              /* namespaces.c */
route_handler route_audit;                                                             /* audit.c */
route_handler route_health, route_ready, route_metrics;                                /* health.c */

route_handler route_web; /* ../web/web.c */

/* edit.c: gives a job a new manifest, as far as its state allows, and replies with the job. `row` is its
 * object's; if the job has changed since, the reply is 409. */
void edit_job(struct request *request, const json_t *row, json_t *manifest, bool dry_run);
/* commands.c: fills in the change that gives the job this goal, and returns false if it needs none. */
bool command_direct(const struct intent *intent, enum goal goal, struct job_update *update);
/* logs.c: streams `path`, which is a pod's log. */
struct member;
void logs_relay(struct request *request, struct member *member, const char *pod, const char *path,
                bool job_finished);
/* queues.c */
bool queues_show(const struct queue *queue, const json_t *caller);
json_t *queue_view(const struct queue *queue);

/* auth.c: these return false if they have replied. */
/* Also returns false if it must wait for an issuer's keys, and then calls `again`. */
bool auth_admit(struct request *request, void (*again)(void *request));
bool auth_require(struct request *request, enum access access);
bool auth_require_namespace(struct request *request, const char *namespace);

/* admission.c: what this gateway asks of a valid job. The context is the request. */
void admission_check(void *context, const struct job *job, struct findings *findings);
/* Returns false if it has replied. */
bool admission_allows_namespace(struct request *request, const char *namespace);

/* jobs.c */
/* Looks up the route's job, by id or else by name. */
void jobs_find(struct request *request, enum job_detail detail, store_done *done, void *context);
/* Replies 503 or 404, and returns true, if that gave no job that the caller may see. */
bool jobs_reply_missing(struct request *request, const json_t *row, const char *failure);
/* A stored job as the API shows it. */
json_t *jobs_view(const struct request *request, const json_t *row);
/* Turns a stored event into that. */
void jobs_present_event(const struct request *request, json_t *event);

/* cluster_view.c */
json_t *cluster_view(const struct member *member);
