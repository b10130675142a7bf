/* Trouble is met in three steps. judge.c turns what was observed into incidents, causes.c says what each
 * cause calls for, and respond.c does that and enters it in the job's status. */
#pragma once

#include "api/job/incidents.h"
#include "operator/reconcile/pass.h"

struct remedy {
    const char *reason;
    enum culprit culprit;
    enum budget budget;
    enum response response;
    bool first_at_once;  /* The waits begin only with the second time. */
    bool under_policy;   /* A batch role's podFailurePolicy has a say. */
    bool avoids_node;    /* The job keeps away from the pod's node, where it can. */
    bool keeps_progress; /* A restart of the job does not run finished indexes again. */
    /* The wait before the next try doubles from the first of these to the second, while the trouble recurs.
     */
    int64_t first_wait, longest_wait;
    const char *node_sign; /* The node's record gets a fault of this reason, unless it is NULL. */
    const char *advice;
};
extern const struct remedy remedies[TROUBLES];

/* One thing that has gone wrong, mostly in one slot. */
struct incident {
    enum trouble cause;
    int role, index;                /* The index is -1 if the incident is of no slot. */
    const struct observed_pod *pod; /* This may be NULL. */
    const char *reason;             /* With NULL, it is the cause's. */
    char *message;
    const char *node; /* With NULL, it is the pod's. */
    enum response response;
    enum budget budget;
    int restarts; /* The pod's containers have restarted in place this many times, if it has not ended. */
    /* The incident that explains this one has the entry and pays for both. If it was met in an earlier pass,
     * only its entry is known, and nothing is spent. */
    struct incident *leader;
    json_t *entry;
    bool paid, is_named;
};

struct incidents {
    struct incident **items;
    size_t count;
};
#define incidents_auto CLEANUP(incidents_clear) struct incidents

/* judge.c: finds the job's incidents, each after the one that explains it. It changes nothing, but may ask to
 * be woken. */
struct incidents judge(struct pass *pass);
/* hearing.c */
void incident_give_cause(struct incident *incident, enum trouble cause);
const char *incident_reason(const struct incident *incident);
/* Returns the message of an incident for which the job has none of its `limit` retries left. */
char *incident_describe_as_last(const struct incident *incident, int limit);
void incidents_clear(struct incidents *incidents);
enum response response_of_rule(const struct rule *rule);

/* respond.c */
/* Enters the incident, and says in its entry what was done and spent, where that is more than it says. */
void respond_note(struct pass *pass, struct incident *incident, enum response response, enum budget spent);
/* Pays for the incident, and carries its response out unless that was one too many. */
void respond(struct pass *pass, struct incident *incident);
/* The index has failed for good. */
void respond_fail_index(struct pass *pass, const struct incident *incident);
/* Lets the slot have a new pod, once its present one has gone. */
void respond_renew_slot(struct pass *pass, int role, int index);

/* batch.c: responds for the roles that have a batch policy. */
struct ending;
struct ending *batch_begin(const struct pass *pass);
/* Returns false if the pod's end must be awaited. */
bool batch_meet(struct pass *pass, struct ending *endings, struct incident *incident);
/* Acts on the roles that have failed, and frees `endings`. Only if all was `decided` are roles judged whole.
 */
void batch_end(struct pass *pass, struct ending *endings, bool decided);
