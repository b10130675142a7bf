/* Starting up: the store, the admin's token, the members, and the jobs that were under way. */
#include "gateway/gateway.h"

#include "api/schema.h"
#include "base/crypto.h"
#include "base/document.h"
#include "base/file.h"
#include "base/log.h"
#include "gateway/dispatch/attempt.h"

#include <unistd.h>

static void add_token(struct gateway *gateway, const char *hash, const char *name, const char *role)
{
    json_object_set_new(gateway->tokens, hash, json_pack("{s:s,s:s}", "name", name, "role", role));
}

/* The file says what the admin's token is, so removing it and restarting replaces the token. */
static bool settle_admin_token(struct gateway *gateway, const char *folder, const json_t *stored,
                               struct error *error)
{
    enum { TOKEN_LENGTH = 40 /* 200 bits */, SHORTEST_TOKEN = 16 };
    autofree char *path = xasprintf("%s/admin.token", folder);

    if (access(path, F_OK) != 0) {
        char secret[TOKEN_LENGTH + 1];

        crypto_random_text(secret, TOKEN_LENGTH);
        if (!file_write_secret(path, FORMAT("muster_%s\n", secret), error))
            return false;
        log_info("wrote the admin's token to %s", path);
    }
    autofree char *token = file_read_text(path, error);
    if (!token)
        return false;
    text_trim_end(token);
    if (strlen(token) < SHORTEST_TOKEN)
        return error_set(error, "%s holds no usable token; remove it to get a new one", path);
    struct digest hash = crypto_sha256_text(token);
    TREE_EACH(row, (json_t *)stored)
        if (!tree_is(row, "name", "admin"))
            add_token(gateway, tree_text(row, "hash"), tree_text(row, "name"), tree_text(row, "role"));
    add_token(gateway, hash.hex, "admin", "admin");
    return tree_find(stored, "hash", hash.hex) ||
           store_save_token(gateway->store, "admin", hash.hex, "admin", error);
}

static json_t *read_config(const char *path, struct error *error)
{
    json_auto_t *config = path ? document_read_one(path, error) : json_object();
    findings_auto findings = {0};

    if (!config)
        return NULL;
    schema_check(config, "GatewayConfig", "", &findings);
    TREE_EACH(cluster, tree_get(config, "clusters")) {
        const char *field = FORMAT("clusters[%zu]", TREE_INDEX(cluster));

        member_check_settings(cluster, field, &findings);
        if (tree_find(tree_get(config, "clusters"), "name", tree_text(cluster, "name")) != cluster)
            findings_error(&findings, FORMAT("%s.name", field), "duplicate name; give each cluster its own");
    }
    if (!findings.errors)
        return json_incref(config);
    autofree char *summary = findings_summary(&findings);
    error_set(error, "%s: %s", path, summary);
    return NULL;
}

static bool connect_members(struct gateway *gateway, const char *config_path, const json_t *config,
                            json_t *stored, struct error *error)
{
    TREE_EACH(settings, tree_get(config, "clusters")) {
        autofree char *path = file_beside(config_path, tree_text(settings, "kubeconfig"));
        kubeconfig_auto kubeconfig = {0};
        struct member *member = member_get(gateway, tree_text(settings, "name"));

        if (!kubeconfig_load(&kubeconfig, path, tree_text(settings, "context"), error))
            return error_wrap(error, "cluster %s", member->candidate->name);
        member->configured = true;
        member_connect(member, settings, &kubeconfig);
    }
    TREE_EACH(row, stored) {
        const json_t *settings = tree_get(row, "settings");
        struct member *member = settings ? member_get(gateway, tree_text(row, "name"))
                                         : member_find(gateway, tree_text(row, "name"));
        kubeconfig_auto kubeconfig = {0};
        struct error unreadable;

        if (member)
            member->candidate->draining = tree_int(row, "draining", 0);
        if (!member || member->configured)
            continue;
        if (kubeconfig_parse_inline(&kubeconfig, text_or(tree_text(settings, "kubeconfig"), ""),
                                    tree_text(settings, "context"), &unreadable))
            member_connect(member, settings, &kubeconfig);
        else
            log_warn("cluster %s: %s", member->candidate->name, unreadable.text);
    }
    return true;
}

static void restore_job(void *gateway, const struct stored_job *stored)
{
    struct intent *intent = intent_restore(gateway, stored);

    if (stored->cluster)
        attempt_restore(gateway, intent, stored);
    else
        intent_act(gateway, intent);
}

static void on_decision(void *gateway, const struct decision *decision)
{
    if (decision->verb == DECIDE_PLACE)
        attempt_begin(gateway, decision);
    else
        holding_decided(((struct intent *)decision->ticket)->attempt, decision);
}

static void configure_scheduler(struct scheduler *scheduler, const json_t *config, json_t *queues)
{
    clock_parse_duration(tree_text(config, "reserveAfter"), &scheduler->reserve_after);
    clock_parse_duration(tree_text(config, "minRunTime"), &scheduler->min_run_time);
    TREE_EACH(queue, queues)
        scheduler_set_queue(scheduler, tree_text(queue, "settings.name"), tree_get(queue, "settings"));
}

static void run_pass(void *context)
{
    struct gateway *gateway = context;
    int64_t now = clock_now(), next = scheduler_pass(gateway->scheduler, now, on_decision, gateway);

    if (next)
        timer_within(gateway->pass, next - now);
    if (next != now)
        attempts_seek_free_room(gateway, now);
}

void gateway_schedule(struct gateway *gateway)
{
    timer_within(gateway->pass, 0);
}

bool gateway_start(struct gateway *gateway, struct event_base *loop, const char *folder,
                   const char *config_path, struct error *error)
{
    json_auto_t *config = read_config(config_path, error);
    struct store *store = config ? store_open(loop, folder, error) : NULL;

    if (!store)
        return false;
    *gateway = (struct gateway){.loop = loop,
                                .store = store,
                                .scheduler = scheduler_create(),
                                .config = json_incref(config),
                                .tokens = json_object(),
                                .pass = timer_new(loop, run_pass, gateway)};
    json_auto_t *stored = store_load(store, error);
    gateway->id = xstrdup(tree_text(stored, "gateway"));
    configure_scheduler(gateway->scheduler, config, tree_get(stored, "queues"));
    if (!stored || !settle_admin_token(gateway, folder, tree_get(stored, "tokens"), error) ||
        !connect_members(gateway, config_path, config, tree_get(stored, "clusters"), error) ||
        !store_load_jobs(store, restore_job, gateway, error))
        return false;
    holdings_restore_claims(gateway);
    return true;
}

void gateway_stop(struct gateway *gateway)
{
    if (gateway->store)
        store_close(gateway->store);
    gateway->store = NULL;
}
