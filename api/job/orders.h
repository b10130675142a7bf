/* What a gateway tells the operator about one MusterJob, in its `spec.orders`. A user's manifest never has
 * orders: they are dropped as it is read.
 *
 * A job's lease is no order, but the annotation ANNOTATION_LEASE. It must be renewed across an upgrade, when
 * the two programs differ, and a renewal must not be a new generation of the spec. */
#pragma once

#include "base/json/tree.h"

/* A gateway gives orders only to an operator whose report has this number. Raise it whenever either program
 * would misread what the other writes. */
enum { PROTOCOL = 2 };
#define APPLY_CRDS "run `muster manifests crds | kubectl apply --server-side -f -`"
#define REINSTALL                                                                                        \
    "run `muster cluster add NAME --kubeconfig ADMIN --install --replace --image IMAGE` with the flags " \
    "that it was added with"
/* Says what to run for a cluster whose report has another number. The text is a constant. */
const char *protocol_advice(const json_t *report);

/* The strings and trees are borrowed, and each may be NULL. */
struct orders {
    const char *submitter;
    int64_t epoch;         /* This is the sending leader's where gateways share a store, and else 0. */
    int resize;            /* This counts the requests to resize the job that its spec has taken in. */
    const char *preferred; /* These are the keys of the node groups that the gateway counted on. */
    const char *nodes;     /* These are the very nodes, where it knows them: see assignment_write. */
    json_t *limits;        /* This lists each role's own `parallelism`, which grants have replaced. */
    json_t *kept;          /* While the job is paused, this lists how many pods of each role may finish. */
    json_t *carried;       /* This is the status of the attempt before. */
    json_t *profiles;      /* The job's pods get these. See api/render/profile.h. */
    bool has_companions;   /* Objects that the job needs were made a moment before it. */
    json_t *copies;        /* These are the copies that it uses, as {owner} by KIND/NAME. */
    bool save_tails;       /* The gateway does not yet have all of its pods' logs. */
    /* A check is a suspended MusterJob that only asks whether the cluster would take the job of this name. */
    const char *check;
    bool replaces;  /* An earlier job of the gateway's has the checked name, and will make way. */
    json_t *source; /* This keeps alive what orders_read has borrowed. */
};
#define orders_auto CLEANUP(orders_clear) struct orders

/* Only a MusterJob with a gateway's label has orders. */
struct orders orders_read(const json_t *musterjob);
void orders_write(const struct orders *orders, json_t *musterjob);
void orders_clear(struct orders *orders);
/* Takes the orders out of a manifest, in whichever form an export has them. */
void orders_drop(json_t *manifest);
/* Returns the merge patch that turns the annotations with which a release stored a MusterJob into its orders,
 * or NULL if it needs none. */
json_t *orders_migration(const json_t *musterjob);
