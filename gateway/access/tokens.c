/* The gateway's own tokens. The admin's is also in a file, which the next start would take it from again. So
 * that file is set aside while its revocation is written, and is removed or put back as the store decides. */
#include "base/crypto/crypto.h"
#include "base/file.h"
#include "gateway/access/access.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>
#include <uthash.h>

#define TOKEN_PREFIX "muster_"
#define ADMIN "admin"

struct token {
    struct digest hash;
    struct caller *caller;
    UT_hash_handle hh;
};

struct tokens {
    struct store *store;
    struct permits *permits;
    /* The table is by hash, so the time that a search takes tells nothing of any secret. */
    struct token *all;
    char *admin_file, *set_aside;
};

struct token_change {
    struct tokens *tokens;
    struct permit permit;
    struct problem problem;
    token_done *done;
    void *context;
    struct caller *caller;
    char *name, *secret, *as_sent;
    int64_t life;
};

static void add(struct tokens *tokens, const char *hash, struct caller *caller)
{
    struct token *token = xcalloc(1, sizeof *token);

    text_copy(token->hash.hex, sizeof token->hash.hex, hash);
    token->caller = caller;
    HASH_ADD_STR(tokens->all, hash.hex, token);
}

static struct token *named(const struct tokens *tokens, const char *name)
{
    struct token *token = tokens->all;

    while (token && !text_equal(token->caller->name, name))
        token = token->hh.next;
    return token;
}

struct caller *tokens_find(const struct tokens *tokens, const char *secret)
{
    struct digest hash = crypto_sha256_text(secret);
    const struct token *token;

    HASH_FIND_STR(tokens->all, hash.hex, token);
    return token ? token->caller : NULL;
}

bool tokens_hold_back(const struct tokens *tokens, const struct caller *caller)
{
    return caller->access != ACCESS_ADMIN && store_awaits_release(tokens->store);
}

const struct caller *tokens_next(const struct tokens *tokens, const void **cursor)
{
    const struct token *token = *cursor ? ((const struct token *)*cursor)->hh.next : tokens->all;

    *cursor = token;
    return token ? token->caller : NULL;
}

static void settle_admin_file(const struct tokens *tokens, bool revoked)
{
    if (access(tokens->set_aside, F_OK) != 0)
        return;
    if (revoked || access(tokens->admin_file, F_OK) == 0)
        unlink(tokens->set_aside);
    else
        rename(tokens->set_aside, tokens->admin_file);
    file_sync_folder_of(tokens->admin_file);
}

static void save(const struct tokens *tokens, const struct caller *caller, struct digest hash,
                 const struct audit_record *audit, store_done *done, void *context)
{
    json_auto_t *namespaces = string_list_to_json(&caller->namespaces);

    store_save_token(tokens->store,
                     &(struct token_row){caller->name, hash.hex, access_names[caller->access], namespaces,
                                         caller->created_at, caller->expires_at},
                     audit, done, context);
}

struct tokens *tokens_load(struct store *store, struct permits *permits, const char *folder,
                           const struct stored_settings *stored, struct error *error)
{
    struct tokens own = {store, permits, NULL, xasprintf("%s/" ADMIN_TOKEN_FILE, folder),
                         xasprintf("%s/" ADMIN_TOKEN_FILE ".revoking", folder)};
    bool has_admin = false;

    for (size_t i = 0; i < stored->token_count; i++)
        has_admin |= text_equal(stored->tokens[i].name, ADMIN);
    settle_admin_file(&own, !has_admin);
    /* Another gateway may have revoked the one in this folder. */
    if (store_is_shared(store) && !has_admin)
        unlink(own.admin_file);
    bool follows_file = !store_is_shared(store) || !has_admin;
    autofree char *secret =
        follows_file ? secret_read_or_make(own.admin_file, TOKEN_PREFIX, "the admin's token", error)
                     : xstrdup("");
    struct digest hash = crypto_sha256_text(text_or(secret, ""));
    for (size_t i = 0; secret && i < stored->token_count; i++) {
        const struct token_row *row = &stored->tokens[i];

        if (follows_file && text_equal(row->name, ADMIN) && !text_equal(row->hash, hash.hex))
            continue;
        struct caller *caller = caller_create(row->name, access_named(row->role));
        string_list_read(&caller->namespaces, row->namespaces);
        caller->created_at = row->created_at;
        caller->expires_at = row->expires_at;
        add(&own, row->hash, caller);
    }
    if (!secret) {
        free(own.admin_file);
        free(own.set_aside);
        return NULL;
    }
    if (follows_file && !tokens_find(&own, secret)) {
        struct caller *admin = caller_create(ADMIN, ACCESS_ADMIN);

        admin->created_at = clock_now();
        add(&own, hash.hex, admin);
        save(&own, admin, hash, NULL, NULL, NULL);
        store_drain(store);
    }
    return memcpy(xcalloc(1, sizeof own), &own, sizeof own);
}

static void finish(void *context)
{
    autofree struct token_change *change = context;

    change->done(change->context, &change->problem, change->caller, change->secret);
    permit_release(&change->permit);
    problem_clear(&change->problem);
    caller_release(change->caller);
    free(change->name);
    free(change->secret);
    free(change->as_sent);
}

static struct token_change *prepare(struct tokens *tokens, struct actor actor, const char *name,
                                    void (*granted)(void *change), token_done *done, void *context)
{
    struct token_change *change = xcalloc(1, sizeof *change);

    *change = (struct token_change){tokens,
                                    {actor, granted, finish, &change->problem, change},
                                    .done = done,
                                    .context = context,
                                    .name = xstrdup(name)};
    return change;
}

static void on_created(void *context, const struct store_result *result)
{
    struct token_change *change = context;

    if (problem_check_store(&change->problem, result->failure))
        add(change->tokens, crypto_sha256_text(change->secret).hex, caller_retain(change->caller));
    finish(change);
}

static void create(void *context)
{
    struct token_change *change = context;
    struct audit_record audit = permit_audit(&change->permit, "token.create", change->name, change->as_sent);
    const struct token *other = named(change->tokens, change->name);

    if (text_equal(change->name, ADMIN) || other) {
        problem_set(&change->problem, PROBLEM_NAME_TAKEN, "name",
                    "\"%s\" is taken%s; rotate or revoke that token, or use another name", change->name,
                    other && caller_has_expired(other->caller, clock_now()) ? " by one that has expired"
                                                                            : "");
        finish(change);
        return;
    }
    change->secret = secret_make(TOKEN_PREFIX);
    save(change->tokens, change->caller, crypto_sha256_text(change->secret), &audit, on_created, change);
}

void tokens_create(struct tokens *tokens, struct actor actor, const struct token_request *request,
                   token_done *done, void *context)
{
    struct token_change *change = prepare(tokens, actor, request->name, create, done, context);
    struct caller *caller = change->caller = caller_create(request->name, request->access);

    string_list_extend(&caller->namespaces, &request->namespaces);
    caller->created_at = clock_now();
    caller->expires_at = request->life ? caller->created_at + request->life : 0;
    change->as_sent = xstrdup(request->as_sent);
    permit_ask_for_settings(&change->permit, tokens->permits);
}

/* Returns the reference to its caller, or NULL. */
static struct caller *take_out(struct tokens *tokens, const char *name)
{
    autofree struct token *token = named(tokens, name);

    if (!token)
        return NULL;
    token->caller->revoked = true;
    HASH_DEL(tokens->all, token);
    return token->caller;
}

static void on_revoked(void *context, const struct store_result *result)
{
    struct token_change *change = context;
    bool revoked = problem_check_store(&change->problem, result->failure);

    settle_admin_file(change->tokens, revoked);
    if (revoked)
        change->caller = take_out(change->tokens, change->name);
    finish(change);
}

static bool set_admin_file_aside(const struct tokens *tokens, struct problem *problem)
{
    if (rename(tokens->admin_file, tokens->set_aside) != 0 && errno != ENOENT)
        return problem_set(problem, PROBLEM_CONFLICT, NULL,
                           "the gateway cannot remove " ADMIN_TOKEN_FILE
                           "; replace that file, and restart it");
    file_sync_folder_of(tokens->admin_file);
    return true;
}

/* Returns NULL, with a problem, if the token cannot be ended. */
static const struct caller *prepare_end(struct token_change *change)
{
    const struct token *token = named(change->tokens, change->name);

    if (!token)
        problem_set(&change->problem, PROBLEM_NOT_FOUND, NULL,
                    "there is no token \"%.100s\"; `muster token list` shows them", change->name);
    return token && (!text_equal(change->name, ADMIN) ||
                     set_admin_file_aside(change->tokens, &change->problem))
               ? token->caller
               : NULL;
}

static void revoke_token(void *context)
{
    struct token_change *change = context;
    struct audit_record audit = permit_audit(&change->permit, "token.revoke", change->name, NULL);

    if (prepare_end(change))
        store_save_token(change->tokens->store, &(struct token_row){change->name}, &audit, on_revoked,
                         change);
    else
        finish(change);
}

static void on_rotated(void *context, const struct store_result *result)
{
    struct token_change *change = context;

    if (result->failure && text_equal(change->name, ADMIN))
        unlink(change->tokens->admin_file);
    settle_admin_file(change->tokens, !result->failure);
    if (!result->failure)
        caller_release(take_out(change->tokens, change->name));
    on_created(change, result);
}

/* The admin's new secret is in its file before it is stored, so that no crash brings the old one back. */
static void rotate(void *context)
{
    struct token_change *change = context;
    struct audit_record audit = permit_audit(&change->permit, "token.rotate", change->name, NULL);
    const struct caller *old = prepare_end(change);
    struct error error;

    if (!old) {
        finish(change);
        return;
    }
    int64_t life = change->life >= 0 ? change->life : old->expires_at ? old->expires_at - old->created_at : 0;
    struct caller *caller = change->caller = caller_create(old->name, old->access);
    string_list_extend(&caller->namespaces, &old->namespaces);
    caller->created_at = clock_now();
    caller->expires_at = life ? caller->created_at + life : 0;
    change->secret = secret_make(TOKEN_PREFIX);
    if (text_equal(change->name, ADMIN) &&
        !file_write_secret(change->tokens->admin_file, FORMAT("%s\n", change->secret), &error))
        on_rotated(change, &(struct store_result){error.text});
    else
        save(change->tokens, caller, crypto_sha256_text(change->secret), &audit, on_rotated, change);
}

void tokens_rotate(struct tokens *tokens, struct actor actor, const char *name, int64_t life,
                   token_done *done, void *context)
{
    struct token_change *change = prepare(tokens, actor, name, rotate, done, context);

    change->life = life;
    permit_ask_for_settings(&change->permit, tokens->permits);
}

void tokens_revoke(struct tokens *tokens, struct actor actor, const char *name, token_done *done,
                   void *context)
{
    permit_ask_for_settings(&prepare(tokens, actor, name, revoke_token, done, context)->permit,
                            tokens->permits);
}

void tokens_store_without(struct tokens *tokens, const struct permit *permit, const char *namespace)
{
    for (const struct token *token = tokens->all; token; token = token->hh.next) {
        struct caller narrowed = *token->caller;

        if (!string_list_has(&narrowed.namespaces, namespace))
            continue;
        narrowed.namespaces = (struct string_list){0};
        string_list_extend(&narrowed.namespaces, &token->caller->namespaces);
        string_list_remove(&narrowed.namespaces, namespace);
        struct audit_record audit =
            permit_audit(permit, narrowed.namespaces.count ? "token.narrow" : "token.revoke", narrowed.name,
                         FORMAT("with the team %s", namespace));
        if (narrowed.namespaces.count)
            save(tokens, &narrowed, token->hash, &audit, NULL, NULL);
        else
            store_save_token(tokens->store, &(struct token_row){narrowed.name}, &audit, NULL, NULL);
        string_list_clear(&narrowed.namespaces);
    }
}

void tokens_drop_namespace(struct tokens *tokens, const char *namespace)
{
    string_list_auto ended = {0};

    for (const struct token *token = tokens->all; token; token = token->hh.next) {
        struct string_list *namespaces = &token->caller->namespaces;

        /* A token with an empty list would have every namespace. */
        if (namespaces->count == 1 && string_list_has(namespaces, namespace))
            string_list_add(&ended, token->caller->name);
        else
            string_list_remove(namespaces, namespace);
    }
    for (size_t i = 0; i < ended.count; i++)
        caller_release(take_out(tokens, ended.items[i]));
}
