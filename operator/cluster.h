/* The operator's view of its cluster, shared by the files that keep it current and act on it. */
#pragma once

#include "api/kinds/kinds.h"
#include "clusters/kube/watch.h"
#include "operator/election.h"
#include "operator/operator.h"

struct node {
    char *name;
    struct node_class class;
    struct node_group group;
    uint32_t mark;
    struct resources used;
    int users;   /* pods that point here; the record outlives its Node while there are any */
    int objects; /* Nodes of this name: 0, 1, or 2 for a moment when a list shows one replaced */
    char *digest;
    int64_t created_at, lost_at;
    UT_hash_handle hh;
};

/* Every pod that holds room. Only a job's own have more than that. */
struct pod {
    struct node *node; /* bound to, or reserved on; may be NULL */
    struct resources requests;
    bool counted; /* in the node's use */
    bool judged;  /* it is gone, and a pass has seen that */
    struct record *owner;
    struct observed_pod *observed;
};

/* A watch on one kind of job. */
struct source {
    struct cluster *cluster;
    const struct kind *kind;
    struct watch *watch;
    bool absent;
    struct source *next;
};

/* A job, by UID. It exists as soon as the job or any of its children is seen. */
struct record {
    struct cluster *cluster;
    char *uid;
    const struct source *source;
    const struct kind *kind;
    char *object; /* as JSON text; NULL if the job does not exist */
    char *tenant; /* what reports call it, if a gateway made it */
    int64_t created_at;
    int priority;
    enum phase phase;
    bool holds_room; /* so it is reconciled ahead of jobs that want some */
    bool undecided;  /* from a gateway, and not yet admitted or given back */

    struct job *job; /* of the last spec that could be read */
    struct gang gang;
    int64_t job_generation;
    char *invalid; /* why the present spec cannot be */
    char *warnings;

    struct pod **pods;
    size_t pod_count;
    struct observed_child **children;
    size_t child_count;

    struct plan plan; /* the last one, for its holds */
    struct obstacle obstacle;
    int failures;
    int64_t creates_paused_until;
    char *missing_secret;
    int64_t secrets_checked_at;
    char *shown; /* digest of the status last written in a served kind's shape */
    bool probed, lists_discarded;

    int requests; /* under way; the job is not reconciled until they end */
    int64_t
        awaited[CHILD_TYPES + 1]; /* resource versions of our writes, by child type and then for the job */
    bool dirty;
    struct timer *wake;
    UT_hash_handle hh;
};

struct cluster {
    struct kube *kube;
    const struct operator_config *config;
    struct site site;
    struct node *nodes;
    bool nodes_changed;
    struct source *sources;
    struct record *records;
    struct record **dirty;
    size_t dirty_count;
    int acting;  /* plans with actions that are being carried out */
    int untried; /* jobs' pods that kube-scheduler has yet to come to */
    int64_t scheduler_moved_at;
    bool room_changed;  /* some may have appeared */
    int64_t newest_job; /* the highest resource version of a MusterJob seen */

    struct watch **watches;
    size_t watch_count;
    struct watch *child_watches[CHILD_TYPES];
    struct facts *facts;
    struct pools *pools;
    struct reporter *reporter;
    struct timer *tick;
    struct election *election;
    bool led; /* at the last tick */
    uint64_t reconciles, failed_reconciles;
    char *trouble;
};

/* operator.c */
/* The watch's context is the cluster unless the options set one. */
struct watch *cluster_watch(struct cluster *cluster, struct watch_options options);
/* Asks for a tick, after which the report is written again. */
void cluster_changed(struct cluster *cluster, bool room_may_have_appeared);

/* pace.c */
/* `object` is NULL once the pod is gone, or no longer a job's. */
void pace_note_pod(struct cluster *cluster, struct observed_pod *pod, const json_t *object);
bool pace_scheduler_is_behind(struct cluster *cluster);
/* Whether a job that holds no room may have its turn now. If not, a later tick is sure to come. */
bool pace_admits(struct cluster *cluster);

/* turn.c */
bool turn_sees_own_writes(const struct record *record);
/* Returns false if the job must be looked at again once something that it waits for has happened. */
bool turn_take(struct record *record);

/* records.c */
struct record *record_get(struct cluster *cluster, const char *uid);
/* The job that controls this object and whose label it has, or NULL. */
struct record *record_of_child(struct cluster *cluster, const json_t *object);
void record_touch(struct record *record);
/* Frees it if nothing is left of the job. */
void record_release(struct record *record);
void records_watch(struct cluster *cluster, const struct kind *kind);
/* Warns, once each time, of a served kind whose CRD is not installed. */
void records_report_absent(struct cluster *cluster);
/* Reads the spec again if it has changed. */
void record_read_job(struct record *record, const json_t *object, const json_t *status);
void record_forget_job(struct record *record);
/* Muster's status of the job, from wherever its kind keeps it; NULL if there is none. */
json_t *record_read_status(const struct record *record, const json_t *object);

/* nodes.c */
void nodes_watch(struct cluster *cluster);
struct node *node_acquire(struct cluster *cluster, const char *name);
void node_release(struct cluster *cluster, struct node *node);
void node_use(struct node *node, const struct resources *requests, int sign);
/* Brings the site's list of groups up to date. */
void nodes_refresh(struct cluster *cluster);
/* A node's group or a pool's, by the name of its class. */
struct node_group *nodes_find_group(const struct cluster *cluster, const char *name);

/* pods.c */
void pods_watch(struct cluster *cluster);
/* Drops the deleted pods whose ends the status now has. */
void pods_forget_gone(struct record *record);

/* pod_status.c */
void pod_status_read(struct observed_pod *pod, const json_t *object);

/* children.c */
void children_watch(struct cluster *cluster);
/* For a child that no watch will show. */
void children_remember(struct record *record, enum child_type type, const char *name);
void children_free(struct observed_child *child);

/* facts.c: namespaces and what admission does in them. */
struct facts *facts_watch(struct cluster *cluster);
void facts_refresh(struct facts *facts);
void facts_write(const struct facts *facts, json_t *report);

/* secrets.c */
/* Returns false while it is still finding out whether the job's Secrets exist. */
bool secrets_check(struct record *record, int64_t now);
/* Gives a Secret an SSH key pair, unless it has one. */
void secrets_fill_keys(json_t *secret);

/* apply.c: stores the status, then carries out the record's plan. */
void apply_plan(struct record *record, const json_t *object, const json_t *old_status,
                const struct status *status);
void record_request_ended(struct record *record);

/* tenants.c: notes on each node's group which of the gateways' jobs are there, and takes that back. */
void tenants_note(struct cluster *cluster);
void tenants_forget(struct cluster *cluster);

/* reporter.c */
struct reporter *reporter_create(struct cluster *cluster);
bool reporter_is_ready(const struct reporter *reporter);
void reporter_touch(struct reporter *reporter);
/* Another operator may have written the report, and with it the pools' history. */
void reporter_take_over(struct reporter *reporter);
/* Writes the report if one is due. The site must have all holds taken out. */
void reporter_publish(struct reporter *reporter, bool all_decided);
