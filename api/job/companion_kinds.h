/* The kinds of object that a job may bring with it. */
#pragma once

#include "base/json/tree.h"

#define KIND_SECRET "Secret"
#define KIND_CLAIM "PersistentVolumeClaim"
#define KIND_ACCOUNT "ServiceAccount"
#define KIND_CLAIM_TEMPLATE "ResourceClaimTemplate"
#define KIND_COMPUTE_DOMAIN "ComputeDomain"
#define COMPUTE_DOMAIN_TEMPLATE "spec.channel.resourceClaimTemplate.name"

struct companion_kind {
    const char *api_version, *name, *plural;
    const char *short_name; /* This may be NULL. */
    bool is_fixed;          /* The spec cannot change, and a copy is never updated. */
    bool has_editions;   /* A job keeps the content that it was sent with, if need be under another name. */
    bool is_definition;  /* See definitions.h. */
    bool for_admins;     /* Only an admin may change such an object. */
    bool cluster_scoped; /* Such an object is stored in Muster's own namespace, and shown in none. */
};

extern const struct companion_kind companion_kinds[];
extern const size_t companion_kind_count;

/* These give NULL for any other kind. */
const struct companion_kind *companion_kind_named(const char *name);
const struct companion_kind *companion_kind_of(const json_t *document);

bool companion_is_definition(const char *kind);

/* "" for a kind that has none. */
const char *companion_shown_namespace(const char *kind, const char *namespace);
