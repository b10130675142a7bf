/* What a caller can do with jobs, whichever API they came by. Arguments must last until the answer. */
#pragma once

#include "base/json/arena.h"
#include "gateway/access/access.h"
#include "gateway/companions/companions.h"
#include "gateway/lifecycle/lifecycle.h"
#include "gateway/logs/logs.h"

/* etcd takes 1.5 MiB, and a MusterJob needs room for its status. */
enum { LARGEST_MANIFEST = 1280 << 10 };

struct jobs;

struct jobs_options {
    struct event_base *loop;
    struct store *store;
    struct scheduler *scheduler;
    struct lifecycle *lifecycle;
    struct members *members;
    struct permits *permits;
    struct companions *companions;
    struct logs *logs;
};

struct jobs *jobs_create(const struct jobs_options *options);
/* `priority_classes` may be NULL, and it, the list and the table must last. `keep` says how long things are
 * kept. */
void jobs_configure(struct jobs *jobs, const json_t *priority_classes,
                    const struct string_list *reserved_namespaces, struct retention keep, json_t *last_words);
/* Returns the teams' names, as keys. That object is replaced, and never changed. */
const json_t *jobs_teams(const struct jobs *jobs);
/* Call this after a team has come or gone. */
void jobs_review_teams(struct jobs *jobs);
/* This is the one rule for whether a namespace's jobs may name a queue, and so for who sees that queue. */
bool jobs_may_use_queue(const struct jobs *jobs, const struct queue *queue, const char *namespace);
bool jobs_is_reserved(const struct jobs *jobs, const char *namespace);
/* Tells whether the caller may bring anything new to that namespace. */
bool admission_check_namespace(const struct jobs *jobs, const struct caller *caller, const char *namespace,
                               struct problem *problem);
/* Blocks until the manifests that are being read have gone on to the store, and refuses any more. */
void jobs_stop(struct jobs *jobs);
/* Returns an object that has an array of grants for each namespace that has any. */
json_t *jobs_grants(struct jobs *jobs);

/* work.c has the work whose cost follows the size of its input. Past a size at which it would hold up the
 * loop, the work is done on a thread, and must touch nothing of the gateway's. Else jobs_work calls both its
 * functions before it returns. */
bool jobs_is_heavy(size_t bytes);
/* Returns the size that a caller's text counts as, since aliases can make much of a short one. */
size_t jobs_size_text(const char *text, size_t length);
void jobs_work(struct jobs *jobs, size_t bytes, void (*work)(void *context), void (*done)(void *context),
               void *context);

/* A forecast says where a job would go now. */
struct forecast {
    const char *cluster; /* The cluster is NULL if the job would wait. */
    const struct refusal *outcome;
    json_t *verdicts;
};

/* A result is empty if there is a problem. */
struct job_result {
    const struct job_row *job;       /* The job is NULL if its record was removed. */
    bool changed;                    /* The job was changed, or would have been but for a dry run. */
    const struct forecast *forecast; /* Only the dry run of a submission has one. */
    const struct event_row *events;  /* JOB_WITH_EVENTS and JOB_WITH_INCIDENTS give these. */
    size_t event_count;
    const struct log_row *logs; /* jobs_find_with_failure gives these. */
    size_t log_count;
    const json_t *companion; /* A file may give this in place of a job. */
};

typedef void job_done(void *context, const struct problem *problem, const struct job_result *result);

/* submit.c */
struct job_submission {
    const char *manifest; /* The manifest is JSON or YAML. */
    size_t length;
    const char *namespace;       /* This may be NULL. */
    const char *idempotency_key; /* This may be NULL. */
    /* A finished job of the same resource still holds the name, and the result has the manifest. */
    bool as_object;
    bool dry_run;
    /* If this is set, the text may be a file of jobs and companions, which is taken whole or not at all. Each
     * is given to this, and then `done` gets an empty result. With a problem, none of them counts. */
    void (*each)(void *context, const struct job_result *result);
    bool one_job;  /* The file must have exactly one job. */
    bool for_jobs; /* The file's companions come with jobs, even if those are in a later request. */
    /* The job gets the editions of companions that the job of this id has. It may be NULL. */
    const char *rerun_of;
};

void jobs_submit(struct jobs *jobs, struct actor actor, const struct job_submission *submission,
                 job_done *done, void *context);

/* commands.c */
enum job_verb { JOB_KEEP, JOB_RESUME, JOB_SUSPEND, JOB_CANCEL, JOB_DELETE, JOB_SCALE, JOB_EDIT, JOB_MOVE };

struct job_command {
    enum job_verb verb;
    struct precondition expected;
    bool dry_run;
    /* JOB_SCALE resizes this role, or with NULL the only one that can be resized. */
    const char *role;
    int replicas;
    const json_t *manifest; /* JOB_EDIT gives the job this. */
    const char *queue;      /* JOB_MOVE sends the job here. It may be NULL. */
    bool sets_priority;
    int priority;
};

struct explanation;
/* A planner works out the command from the job as it is at the caller's turn, or else fills the problem. It
 * is run as by jobs_work. */
typedef bool job_planner(void *context, const struct job_row *job, const struct explanation *why,
                         struct job_command *command, struct problem *problem);

void jobs_command(struct jobs *jobs, struct actor actor, const struct job_key *key,
                  const struct job_command *command, job_done *done, void *context);
/* The planner, which may be asked again, and `done` get the job with its manifest. `sent_size` is that of
 * what the planner works from. */
void jobs_plan_command(struct jobs *jobs, struct actor actor, const struct job_key *key, job_planner *plan,
                       size_t sent_size, job_done *done, void *context);

/* stored.c. Returns the manifest as it was sent, at the present sizes. The row must have been read with it.
 */
json_t *job_row_manifest(const struct job_row *row);
/* Returns the first document of a stored text, or an empty object. */
json_t *stored_manifest(const char *text);

/* companions.c: a Secret's values are hidden in all that these give, but for a Helm release's. */
struct companion_key {
    const struct companion_kind *kind;
    const char *namespace, *name;
};

struct companion_command {
    enum { COMPANION_KEEP, COMPANION_SAVE, COMPANION_DELETE } verb;
    const json_t *manifest;
    struct precondition expected;
    bool dry_run;
    /* The changed fields become this manager's. There is none if the manifest's managedFields are up to date.
     */
    const char *manager;
    /* The jobs of the same Helm release are being deleted too, so they do not keep a claim. */
    bool with_release;
};

/* `current` is NULL if there is none. `stored` has a Secret's values, which must reach no caller. */
typedef bool companion_planner(void *context, const json_t *current, const json_t *stored,
                               struct companion_command *command, struct problem *problem);
/* `object` is as it is now, or as it was if it has been deleted. */
typedef void companion_done(void *context, const struct problem *problem, const json_t *object);

void jobs_plan_companion(struct jobs *jobs, struct actor actor, struct companion_key key,
                         companion_planner *plan, companion_done *done, void *context);
bool caller_may_read_companions(const struct caller *caller, const struct companion_kind *kind,
                                const char *namespace, struct problem *problem);
/* Gives what store_list_companions does. */
void jobs_list_companions(struct jobs *jobs, const struct caller *caller, struct object_filter filter,
                          store_done *done, void *context);
/* Gives what store_list_companion_changes does. */
void jobs_list_companion_changes(struct jobs *jobs, const struct caller *caller, struct object_filter filter,
                                 store_done *done, void *context);
uint64_t jobs_count_companion_changes(const struct jobs *jobs);
/* A Helm release keeps its values if `reader` is its owner or an admin, and is else `withheld`. Both may be
 * NULL. */
json_t *jobs_show_companion(const struct jobs *jobs, const struct companion_row *row,
                            const struct caller *reader, bool *withheld);
/* Returns job_row_warnings, and the changes to the job's companions that its cluster refuses. */
json_t *jobs_warnings(const struct jobs *jobs, const struct job_row *job);
/* `key` is KIND/NAME. */
bool jobs_has_companion(const struct jobs *jobs, const char *namespace, const char *key);
/* Returns [{kind, namespace, name, cluster?, refused?}]. */
json_t *jobs_name_companions(const struct jobs *jobs, const struct caller *caller, const char *namespace);
/* Each profile has only those of its `namespaces` that the caller may see. */
json_t *jobs_list_profiles(const struct jobs *jobs, const struct caller *caller);
/* Returns NULL, with a problem, if the caller may bring no code to that namespace. */
struct companions *jobs_code_store(const struct jobs *jobs, const struct caller *caller,
                                   const char *namespace, struct problem *problem);

/* read.c. Each of these gives only what the caller may see. */
void jobs_find(struct jobs *jobs, const struct caller *caller, const struct job_key *key,
               enum job_detail detail, job_done *done, void *context);
/* Gives the job with its intent, and if it has failed, with the `logs` of store_list_failed_logs. */
void jobs_find_with_failure(struct jobs *jobs, const struct caller *caller, const struct job_key *key,
                            job_done *done, void *context);
/* `queue`, which may be NULL, stands for those below it too. */
void jobs_list(struct jobs *jobs, const struct caller *caller, struct job_filter filter, const char *queue,
               store_done *done, void *context);
void jobs_list_objects(struct jobs *jobs, const struct caller *caller, struct object_filter filter,
                       store_done *done, void *context);
void jobs_list_changes(struct jobs *jobs, const struct caller *caller, struct object_filter filter,
                       store_done *done, void *context);
void jobs_list_object_events(struct jobs *jobs, const struct caller *caller, struct object_filter filter,
                             store_done *done, void *context);
void jobs_sum_usage(struct jobs *jobs, const struct caller *caller, struct usage_filter filter,
                    const char *queue, store_done *done, void *context);
/* Gives what store_list_events does, but `seq` is where to go on from. `namespace` may be NULL. The arguments
 * need not last. */
void jobs_list_events(struct jobs *jobs, struct caller *caller, const char *namespace, int64_t after,
                      store_done *done, void *context);
void jobs_search_events(struct jobs *jobs, const struct caller *caller, struct event_filter filter,
                        store_done *done, void *context);

/* last_words.c. Returns the table of last words: an admin's rows, which may be NULL, and then Muster's own.
 */
json_t *last_words_read(json_t *added, struct findings *findings);
/* Returns the {name, meaning} of the first row that the log's last lines or its message match, or NULL. */
json_t *jobs_diagnose(const struct jobs *jobs, const struct log_row *log);

/* explain.c */
struct explanation {
    char *reason, *message;
};
#define explanation_auto CLEANUP(explanation_clear) struct explanation

void explanation_clear(struct explanation *explanation);
/* Puts a stored reason into words, without what this reader may not know. */
char *reason_describe(const struct reason *reason, const struct caller *reader);
/* Says why the job is as it is now. */
struct explanation jobs_explain(struct jobs *jobs, const struct caller *reader, const struct job_row *job);

struct place_in_line {
    int64_t position;
    int waiting;
    const struct refusal *why;
};

/* Returns whether the job is in line. */
bool jobs_find_in_line(struct jobs *jobs, const struct job_row *job, struct place_in_line *place);
/* Returns whether the job runs with fewer pods than it wants. */
bool jobs_explain_size(struct jobs *jobs, const struct job_row *job, struct refusal *why);
/* Returns 0 unless the job waits, and a time can be given. */
int64_t jobs_estimate_start(struct jobs *jobs, const struct job_row *job);
/* Says why each cluster was chosen or not, or would be now. The job must have been read with its intent. */
json_t *jobs_verdicts(struct jobs *jobs, const struct job_row *job);
/* Returns the warnings about the job's manifest, and its operator's, as [{field, message}]. */
json_t *job_row_warnings(const struct job_row *job);
int64_t job_row_accelerators(const struct job_row *job);

/* pods.c */
struct pod_query {
    const char *namespace; /* The namespace may be NULL, unless there is a name. */
    const char *name;      /* Several clusters may have a pod of this name. */
    const char *job_name;
    int64_t before; /* This is an earlier list's `next`, or INT64_MAX. */
    int64_t limit;  /* 0 asks for as many as one reply may have. A job's pods stay together. */
};

/* A found pod lasts for one call. */
struct found_pod {
    json_t *object;
    const char *cluster, *job_id;
};

struct pod_list {
    size_t count;
    int64_t next;  /* 0 means that there are no more. */
    char *failure; /* This says why some pods may be missing. */
};

/* Pods are given one at a time and not kept, since their trees together can take gigabytes. */
struct pod_handlers {
    /* Returns false if no more are wanted. */
    bool (*pod)(void *context, const struct found_pod *pod);
    void (*done)(void *context, const struct pod_list *pods);
};

/* In a cluster, a Job's pod is labelled with the UID of its MusterJob. A caller knows the job by its id. */
void jobs_relabel_pod(json_t *pod, const char *job_id);

struct pod_gathering;
/* No handler is called before this returns. */
struct pod_gathering *jobs_list_pods(struct jobs *jobs, const struct caller *caller,
                                     const struct pod_query *query, const struct pod_handlers *handlers,
                                     void *context);
/* Takes back the requests of a struct pod_gathering to the clusters. The gathering's arguments need last no
 * longer. */
void pod_gathering_cancel(void *gathering);

/* logs.c */
/* A choice names a container of a job. What is NULL means the one that speaks for the job, or with several
 * any. */
struct container_choice {
    const char *role, *container;
    int64_t index; /* -1 means that none was given. */
};

/* The job must have been read with its intent. Returns the pod's name, and fills in the choice, from `job`.
 */
char *jobs_choose_container(const struct job_row *row, const struct job *job, struct container_choice *choice,
                            struct problem *problem);

/* A log is read from what is kept of it, and else from its pod. */
struct log_source {
    struct arena arena;
    struct log_request kept; /* The request has no job if the kept log is not to be asked. */
    const char *cluster;     /* The cluster is NULL if the pod is not to be asked. */
    const char *namespace, *pod;
    struct labels parameters; /* These are as the API server's pods/log takes them. */
    bool job_finished;
    struct problem absence; /* The caller is told this if neither has the log. */
};

#define log_source_auto CLEANUP(log_source_clear) struct log_source

struct log_reading;

/* The source's `kept` says how to read. */
bool jobs_locate_log(struct jobs *jobs, const struct job_row *job, struct container_choice choice,
                     struct log_source *source, struct problem *problem);
void log_source_clear(struct log_source *source);
/* Takes over the source's contents. No handler is called before this returns, and `absent` never. */
struct log_reading *jobs_read_log(struct jobs *jobs, struct log_source *source,
                                  const struct log_handlers *handlers, void *context);
void log_reading_pause(struct log_reading *reading, bool paused);
void log_reading_cancel(struct log_reading *reading);
/* Gives what store_list_logs_of_pods does, for a namespace that the caller sees. */
void jobs_list_past_pods(struct jobs *jobs, const struct pod_query *query, store_done *done, void *context);

/* tunnel.c. A tunnel is a connection to a pod's exec or portforward, in whatever protocol its client and its
 * kubelet agree on. */
struct tunnel_target {
    const char *cluster, *namespace, *pod, *subresource;
    const char *job_id;
    const char *method, *query, *upgrade;
    const char *container; /* The query names this too. It may be NULL. */
    const char *summary;   /* The audit log gets this. */
};

struct tunnel_handlers {
    void (*opened)(void *context, const char *head);
    void (*data)(void *context, const char *bytes, size_t length);
    void (*drained)(void *context);
    void (*closed)(void *context, const struct problem *problem);
};

/* Returns the job's remote job if its pods may be there, and else NULL with a problem. */
const struct remote_job *jobs_find_remote(const struct jobs *jobs, const struct job_row *job,
                                          struct problem *problem);
/* The tunnel is opened once its audit record is committed. No handler is called before this returns, and the
 * target need not last. */
struct tunnel *jobs_open_tunnel(struct jobs *jobs, struct actor actor, const struct tunnel_target *target,
                                const struct tunnel_handlers *handlers, void *context);
/* See http_send. */
bool tunnel_send(struct tunnel *tunnel, const char *bytes, size_t length);
void tunnel_pause(struct tunnel *tunnel, bool paused);
void tunnel_cancel(struct tunnel *tunnel);
