/* Queues, clusters and namespaces as an admin changes them and callers see them, whichever API they came by.
 * A change holds once it is on disk. Arguments must last until the answer. */
#pragma once

#include "base/telemetry/metrics.h"
#include "clusters/kube/checkup.h"
#include "gateway/dispatch/dispatch.h"
#include "gateway/jobs/jobs.h"

struct admin;

struct admin_options {
    struct store *store;
    struct scheduler *scheduler;
    struct lifecycle *lifecycle;
    struct members *members;
    struct dispatch *dispatch;
    struct jobs *jobs;
    struct permits *permits;
    const char *key; /* This is the key to clusters' stored credentials. */
    const struct logs *logs;
    struct tokens *tokens;
};

/* Each call says which of these it fills. Empty if there is a problem. */
struct admin_result {
    bool created;
    const struct member *member;
    const struct queue *queue;
    const struct object_row *object;
    json_t *changes; /* An applied queue's changes are [{field, from, to}], even in a dry run. */
    /* A dry run would have given the queue these settings. `queue` is then as it was, or NULL. */
    json_t *tried;
};

typedef void admin_done(void *context, const struct problem *problem, const struct admin_result *result);

/* admin.c */
struct admin *admin_create(const struct admin_options *options);
/* Returns why the store cannot be written, or NULL. */
const char *admin_store_failure(const struct admin *admin);
void admin_list_audit(struct admin *admin, const struct audit_filter *filter, store_done *done,
                      void *context);

/* metrics.c */
void admin_add_metrics(struct admin *admin, struct metrics *metrics);

/* namespaces.c */
/* Returns what jobs_grants does. */
const json_t *admin_grants(struct admin *admin);
/* `change` is a NamespaceSettings or a GrantChange. Jobs that have been taken already are left as they are.
 */
void admin_change_grants(struct admin *admin, struct actor actor, const char *namespace, const json_t *change,
                         admin_done *done, void *context);
/* Visits the namespaces that the caller may see, once for each cluster that has them. */
void admin_each_namespace(struct admin *admin, const struct caller *caller,
                          void (*visit)(void *context, const char *name), void *context);

/* queues.c. Jobs that already run are never stopped for a change. */
enum queue_verb {
    QUEUE_KEEP,
    QUEUE_CREATE,
    QUEUE_APPLY,
    QUEUE_DELETE,
    QUEUE_PATCH /* The queue's settings are patched, by RFC 7386. */
};

struct queue_command {
    enum queue_verb verb;
    const json_t *manifest;
    struct precondition expected; /* Only a planner can set this. */
    bool dry_run;
    bool of_team; /* The command makes or deletes a team, and not just a queue. */
};

/* Works out the command from the queue as it is at the caller's turn, or else fills the problem. */
typedef bool queue_planner(void *context, const struct object_row *queue, struct queue_command *command,
                           struct problem *problem);

/* These give the `queue` and its `object`, unless it is deleted; a dry run gives no `object`. `name` may be
 * NULL if there is a manifest. */
void admin_command_queue(struct admin *admin, struct actor actor, const char *name,
                         const struct queue_command *command, admin_done *done, void *context);
void admin_plan_queue_command(struct admin *admin, struct actor actor, const char *name, queue_planner *plan,
                              admin_done *done, void *context);

/* teams.c */
/* Makes the teams' namespaces in the members that lack them. */
void admin_keep_teams(struct admin *admin);
/* Returns why the member lacks the team's namespace, or NULL if it has it. */
const char *admin_namespace_trouble(struct admin *admin, const struct member *member, const char *team);
/* Deletes the namespace of a team that has been deleted, where that is safe. `done` gets [{name,
 * hasNamespace, message?}]. */
void admin_clear_team(struct admin *admin, const char *team, void (*done)(void *context, json_t *outcomes),
                      void *context);

/* checks.c: returns checks in the form that checkup_add makes. */
json_t *admin_check_settings(struct admin *admin, const struct caller *caller);

/* restore.c */
bool admin_awaits_release(const struct admin *admin);
/* Returns a cluster that jobs from a backup are waiting to hear from, or NULL. */
const struct member *admin_unheard_cluster(const struct admin *admin);
/* This does as store_list_unfinished. */
void admin_list_unfinished(struct admin *admin, store_done *done, void *context);
/* Returns whether the release would let that job start. */
bool admin_holds_back(const struct admin *admin, const char *job_id);
void admin_release(struct admin *admin, struct actor actor, admin_done *done, void *context);

/* history.c */
void admin_recall_use(struct admin *admin);

/* queue_view.c */
/* A queue's usage includes that of the queues below it. Amounts that are zero are left out. */
struct queue_usage {
    struct resources used, borrowed, reserved;
    struct resources used_by_model;
    int running, waiting;
    int64_t gpus_used, gpus_borrowed, gpus_guaranteed;
    int64_t gpus_cap; /* This is -1 if the queue has no such cap. */
};
#define queue_usage_auto CLEANUP(queue_usage_clear) struct queue_usage

struct queue_usage queue_usage_of(const struct queue *queue);
void queue_usage_clear(struct queue_usage *usage);
/* Returns NULL, with the problem filled, unless the queue exists and the caller may see it. */
const struct queue *admin_find_queue(struct admin *admin, const struct caller *caller, const char *name,
                                     struct problem *problem);
/* Returns whether there is a queue of that name that takes none of the caller's namespaces. */
bool admin_hides_queue(struct admin *admin, const struct caller *caller, const char *name);
/* Each parent before its children, and siblings by name. */
void admin_each_queue(struct admin *admin, const struct caller *caller,
                      void (*visit)(void *context, const struct queue *queue), void *context);

/* clusters.c */
struct cluster_request {
    struct member_settings settings;
    struct kubeconfig kubeconfig;
    bool replaces;
};

/* These give the `member`, unless it is removed. The first takes over the request's contents. */
void admin_save_cluster(struct admin *admin, struct actor actor, struct cluster_request *request,
                        admin_done *done, void *context);
/* `change` is a ClusterChange. */
void admin_change_cluster(struct admin *admin, struct actor actor, const char *cluster, const json_t *change,
                          admin_done *done, void *context);
void admin_set_standing(struct admin *admin, struct actor actor, const char *cluster, enum standing standing,
                        admin_done *done, void *context);
void admin_remove_cluster(struct admin *admin, struct actor actor, const char *cluster, admin_done *done,
                          void *context);
/* Connects to the stored clusters that the config file does not name, and gives all their standing. */
void admin_restore_clusters(struct admin *admin, const struct stored_settings *stored);

/* Evacuates a cluster that is drained. See dispatch_evacuate. */
void admin_evacuate(struct admin *admin, const struct member *member, evacuee_visitor *visit, void *context);

/* nodes.c */
struct node_summary {
    const char *name, *state;
    const json_t *record; /* This may be NULL. See node_record_to_json. */
    const char *pool, *model;
    /* If only the node's record is known, `gpus` is -1 and the two fields before are NULL. */
    int64_t gpus, used;
};

/* Returns false if the cluster does not report single nodes, so that only those with a record were visited.
 */
bool admin_each_node(const struct member *member,
                     void (*visit)(void *context, const struct node_summary *node), void *context);
/* Uncordoning a node also forgives its faults. */
void admin_cordon(struct admin *admin, struct actor actor, const char *cluster, const char *node,
                  bool cordoned, admin_done *done, void *context);

/* cluster_view.c */
struct accelerator_count {
    const char *model, *resource;
    int64_t total, used, free, obtainable;
};

/* Of a pool, or of a whole cluster. */
struct node_count {
    const char *pool;
    int64_t nodes, obtainable_nodes;
    double cost;
    bool priced;
    int64_t resting_until;
    struct accelerator_count *accelerators;
    size_t accelerator_count;
};

/* A view holds until the loop's next turn. */
struct cluster_view {
    struct node_count all;
    struct node_count *pools;
    size_t pool_count;
};
#define cluster_view_auto CLEANUP(cluster_view_clear) struct cluster_view

struct cluster_view admin_view_cluster(const struct member *member);
void cluster_view_clear(struct cluster_view *view);
struct member *admin_find_cluster(struct admin *admin, const char *name, struct problem *problem);
/* Returns the clusters in order of name, and NULL past the last. */
const struct member *admin_cluster_at(struct admin *admin, size_t index);
void admin_check_cluster(const struct member *member, checkup_done *done, void *context);
