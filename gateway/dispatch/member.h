/* One member cluster's connection. The gateway watches two things there: MusterJobs and the ClusterReport. */
#pragma once

#include "clusters/kube/watch.h"
#include "gateway/intent.h"

#define DELETE_RETRY (5 * SECOND)

enum standing { STANDING_OPEN, STANDING_DRAINED, STANDING_LOST };

struct member {
    struct gateway *gateway;
    struct candidate *candidate;
    bool configured;   /* by the config file, and so not to be changed over REST */
    bool changing;     /* its settings are being stored */
    struct kube *kube; /* NULL if all that is left of it is the name on some attempts */
    struct watch *jobs, *reports;
    struct copy *copies; /* by namespace and name */
    bool lost;           /* by an admin's word, so nothing there is waited for */
    bool was_current;
    int attempt_count;
    int64_t heartbeat;   /* by the operator's clock */
    int64_t heard_until; /* by ours */
    struct timer *sweep;
    UT_hash_handle hh;
};

/* A MusterJob in a member, ours or not. */
struct copy {
    char *key, *uid, *path;
    char job_id[JOB_ID_LENGTH + 1];    /* empty unless this gateway made it */
    char successor[JOB_ID_LENGTH + 1]; /* a job that waits for its name */
    int attempt;
    bool deleting, listed;
    json_t *finalizers; /* but for ours and the garbage collector's */
    int64_t release_at; /* when those two are to be taken off; 0 for never */
    int64_t
        collect_at; /* when the garbage collector is to stop its pods, if the operator has not; 0 for never */
    bool collected; /* the garbage collector has been at it */
    int64_t expires_at; /* when its TTL ends; 0 for never */
    enum {
        COPY_UNJUDGED,
        COPY_ASKING,
        COPY_KEPT,
        COPY_UNKNOWN,
        COPY_DISCARDED
    } fate; /* once no attempt has it */
    int64_t retry_at;
    UT_hash_handle hh;
};

struct member *member_find(const struct gateway *gateway, const char *name);
/* Makes one, not yet connected, if there is none. */
struct member *member_get(struct gateway *gateway, const char *name);
/* For settings that have passed the schema. */
void member_check_settings(const json_t *settings, const char *path, struct findings *findings);
/* In place of any earlier connection. Takes over the kubeconfig's contents. */
void member_connect(struct member *member, const json_t *settings, struct kubeconfig *kubeconfig);
void member_set_standing(struct member *member, enum standing standing);
/* Looks again at what only time tells of each: slowness and silence. */
void members_review(struct gateway *gateway);
/* It must have no attempt. */
void member_destroy(struct member *member);
/* Whether what it holds of the cluster's MusterJobs is up to date. */
bool member_is_current(const struct member *member);

/* copies.c */
struct copy *copy_find(const struct member *member, const char *namespace, const char *name);
void *copies_update(void *member, void *value, json_t *object);
void copies_remove(void *member, void *value, json_t *last);
/* Deletes the copies that are left over from ended attempts and deleted jobs, and those past their TTL. */
void copies_sweep(void *member);
void copy_discard(struct member *member, struct copy *copy);
/* After a finished job has been deleted from the store. */
void copies_job_deleted(struct gateway *gateway, const json_t *job);
/* Whether each copy of ours has either an attempt or a fate. */
bool copies_are_judged(const struct member *member);

/* recovery.c */
/* For a copy of ours, being asked about, that the store has no ended attempt for. */
void recovery_adopt(struct member *member, const struct copy *copy);
/* Holds the copy's job if the copy is of a later attempt than the store knows. */
void recovery_notice(struct gateway *gateway, const struct copy *copy);
/* A cluster that has yet to be heard, or NULL. */
const struct member *recovery_awaits(const struct gateway *gateway);
void recovery_advance(struct gateway *gateway);
