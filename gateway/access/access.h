/* Who a caller is, and what they may do. */
#pragma once

#include "base/error.h"
#include "gateway/access/caller.h"
#include "gateway/access/oidc_config.h"
#include "gateway/access/permit.h"

#define ADMIN_TOKEN_FILE "admin.token"

/* tokens.c: a token is made once, kept only as a hash, and refused from the moment that its revocation is on
 * disk. */
struct tokens;

struct token_request {
    const char *name;
    enum access access;
    struct string_list namespaces;
    int64_t life;        /* With 0, the token has no end. */
    const char *as_sent; /* This is for the audit log. */
};

/* `secret` is set if a token was made. */
typedef void token_done(void *context, const struct problem *problem, const struct caller *token,
                        const char *secret);

/* The file in `folder` says what the admin's token is, so removing it and restarting replaces that token.
 * With a shared store, the file is only written, whenever the store has no such token. This blocks. */
struct tokens *tokens_load(struct store *store, struct permits *permits, const char *folder,
                           const struct stored_settings *stored, struct error *error);
/* Borrowed; NULL if there is none. */
struct caller *tokens_find(const struct tokens *tokens, const char *secret);
/* Returns whether the caller, who may have signed in elsewhere, is kept out until a restored gateway is
 * released. */
bool tokens_hold_back(const struct tokens *tokens, const struct caller *caller);
/* Yields each in turn. `*cursor` starts as NULL. */
const struct caller *tokens_next(const struct tokens *tokens, const void **cursor);
void tokens_create(struct tokens *tokens, struct actor actor, const struct token_request *request,
                   token_done *done, void *context);
/* Gives it a new secret. `life` is -1 for as long as it was made for. */
void tokens_rotate(struct tokens *tokens, struct actor actor, const char *name, int64_t life,
                   token_done *done, void *context);
void tokens_revoke(struct tokens *tokens, struct actor actor, const char *name, token_done *done,
                   void *context);
/* These take a namespace from every token that names it, and revoke those that have no other. The first makes
 * the writes, which belong in a group, and the second follows their commit. */
void tokens_store_without(struct tokens *tokens, const struct permit *permit, const char *namespace);
void tokens_drop_namespace(struct tokens *tokens, const char *namespace);

/* secrets.c */
/* Returns 200 random bits. */
char *secret_make(const char *prefix);
/* Makes the file if there is none. NULL on failure. */
char *secret_read_or_make(const char *path, const char *prefix, const char *what, struct error *error);

/* authenticator.c: finds the caller of a bearer token, and holds them to their rate. */
struct authenticator;

/* One request's wait for an issuer's keys. */
struct key_wait {
    void (*again)(void *context);
    void *context;
    bool waited;
};

struct authenticator *authenticator_create(struct event_base *loop, const struct tokens *tokens);
/* `oidc` may be NULL, and must last. */
void authenticator_configure(struct authenticator *authenticator, const struct oidc_config *oidc,
                             int64_t requests_a_second, int64_t admin_requests_a_second);
/* Returns NULL if there is no issuer. */
struct oidc *authenticator_oidc(const struct authenticator *authenticator);
/* A new reference, or NULL. If there is then no problem either, it is to be asked `again`. */
struct caller *authenticator_admit(struct authenticator *authenticator, const char *token,
                                   struct key_wait *wait, struct problem *problem);
/* Forgets the callers who have been quiet. */
void authenticator_sweep(struct authenticator *authenticator);

/* login.c. The answers are as api/openapi.yaml has them, and borrowed. */
typedef void login_done(void *context, const struct problem *problem, json_t *answer);
void login_describe(struct authenticator *authenticator, login_done *done, void *context);
void login_begin_device(struct authenticator *authenticator, login_done *done, void *context);
void login_redeem(struct authenticator *authenticator, const json_t *grant, login_done *done, void *context);
