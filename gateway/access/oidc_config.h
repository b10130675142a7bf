/* The `oidc` section of the gateway's config. */
#pragma once

#include "gateway/access/caller.h"

struct oidc_group {
    const char *name;
    enum access access;
    const char *team;              /* This may be NULL. */
    struct string_list namespaces; /* A group with no namespace here has them all. */
};

struct oidc_config {
    const char *issuer, *audience, *username_claim, *groups_claim;
    const char *ca; /* PEM text, or NULL for the system's */
    struct oidc_group *groups;
    size_t group_count;
    struct {
        const char *client_id; /* This is NULL if nobody signs in through the gateway. */
        const char *client_secret, *scope;
        bool uses_access_token;
    } login;
};

/* Reads a section that has passed the schema. The config points into it, and its `ca` is left to the caller.
 */
void oidc_config_read(struct oidc_config *config, const json_t *section, struct findings *findings);
void oidc_config_clear(struct oidc_config *config);
/* Returns whether keys may be fetched from the URL, which is so over TLS or from loopback. */
bool oidc_is_safe_url(const char *url);
