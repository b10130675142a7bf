/* The `oidc` section of the gateway's config. */
#pragma once

#include "gateway/access/caller.h"

struct oidc_group {
    const char *name;
    enum access access;
    const char *team;              /* may be NULL */
    struct string_list namespaces; /* with none, it has them all */
};

struct oidc_config {
    const char *issuer, *audience, *username_claim, *groups_claim;
    const char *ca; /* PEM text, or NULL for the system's */
    struct oidc_group *groups;
    size_t group_count;
    struct {
        const char *client_id; /* NULL if nobody signs in through the gateway */
        const char *client_secret, *scope;
        bool uses_access_token;
    } login;
};

/* For a section that has passed the schema. The config points into it, and its `ca` is left to the caller. */
void oidc_config_read(struct oidc_config *config, const json_t *section, struct findings *findings);
void oidc_config_clear(struct oidc_config *config);
/* Whether keys may be fetched from there: over TLS, or from loopback. */
bool oidc_is_safe_url(const char *url);
