/* One pass over one job, shared by the files that each hold one policy. */
#pragma once

#include "base/clock.h"
#include "operator/reconcile/reconcile.h"

struct slot {
    const struct observed_pod *pod; /* the current one, or NULL */
    bool taken;                     /* its name is, by any pod of the job */
};

/* A role's current pods. `live` ones have not ended, and the others count among those. */
struct tally {
    int live, bound, running, ready, succeeded, failed, leaving;
};

struct pass {
    const struct reconcile_input *input;
    const struct job *job;
    struct status *status;
    struct plan *plan;
    int64_t now;
    struct slot **slots; /* by role, then by index */
    struct tally *tallies;
    int *sizes;
    int leaving; /* pods of earlier rounds and discarded ones, which still hold room */
    int placeholders;
    json_t *wanted; /* children that provisioning needs, beside the job's own */
};

/* pass.c */
void pass_wake_at(struct pass *pass, int64_t moment);
/* Whether the moment has come. If not, asks to be woken then. */
bool pass_is_due(struct pass *pass, int64_t moment);
/* Sorts the pods into slots again, after the status has changed. */
void pass_survey(struct pass *pass);
/* Whether the job, at its present sizes, has this role and index. `role` is from job_role. */
bool pass_has_slot(const struct pass *pass, int role, int index);
bool pass_is_current(const struct pass *pass, const struct observed_pod *pod);
bool pod_has_ended(const struct observed_pod *pod);
struct render pass_render(const struct pass *pass);
/* Takes the reference to `object`. */
void pass_create(struct pass *pass, json_t *object);
void pass_delete_pod(struct pass *pass, const struct observed_pod *pod);
/* From now on the pod is only to be deleted: how it ends no longer matters. */
void pass_discard(struct pass *pass, const struct observed_pod *pod);
/* Begins a new round, so that every pod goes. Finished indexes stay finished unless `afresh`. */
void pass_release_gang(struct pass *pass, bool afresh);
void pass_set_cause(struct pass *pass, const char *reason, const char *message);
void pass_finish(struct pass *pass, enum phase phase, const char *reason, const char *message);
/* Container restarts of the current pods, as far as they count against the backoff limit. */
int pass_container_restarts(const struct pass *pass);

/* sizes.c: takes or refuses the sizes that the spec asks for. */
void sizes_settle(struct pass *pass);
/* success.c: records the pods that have succeeded, and ends the job if its rule is met. */
void success_judge(struct pass *pass);
void success_judge_last_round(struct pass *pass);
/* failure.c: acts on pods that were lost or have failed, and on the job's rules. */
void failure_judge(struct pass *pass);
/* Counts a restart that is not the user's. Returns false if that was one too many, and the job has failed. */
bool failure_recover(struct pass *pass, const char *reason, const char *message);

/* gang.c: starts the gang whole or not at all, and keeps it so. */
void gang_advance(struct pass *pass);
/* Lets go of everything, to try again later or elsewhere. */
void gang_yield(struct pass *pass, const char *reason, const char *message);
/* Acts on a refusal by the API server. Returns whether there was one. */
bool gang_meet_refusal(struct pass *pass);

/* room.c: fits the pods that are missing, and turns the result into holds and pods. */
/* Sets the gang's counts to the missing pods of its minimum, and returns their number. */
int room_want(struct pass *pass, bool with_extras);
bool room_fit(struct pass *pass, struct fit_options options);
void room_hold(struct pass *pass);
/* Returns false if some are left for the next pass, with their room held. */
bool room_create_pods(struct pass *pass);
/* Whether the roles that this one depends on are ready. */
bool room_role_may_start(const struct pass *pass, int role);

/* provision.c: grows pools for a gang. */
/* The plan's fit must count on new nodes. */
void provision_begin(struct pass *pass);
/* Returns true once the gang has its nodes. */
bool provision_advance(struct pass *pass);
/* Keeps a ProvisioningRequest until its pods are bound, and ties them to it. */
void provision_keep_booking(struct pass *pass);
bool provision_consume(const struct pass *pass, int role, json_t *pod);

/* children.c: makes the objects besides pods match what the job needs now. */
void children_sync(struct pass *pass);
/* cleanup.c: what stays of a finished job, and for how long. */
void cleanup_finished(struct pass *pass);
