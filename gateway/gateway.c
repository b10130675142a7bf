/* Starting up: the store, the secrets, the members, and the jobs that were under way. */
#include "gateway/gateway.h"

#include "api/schema.h"
#include "base/document.h"
#include "base/file.h"
#include "base/log.h"
#include "base/seal.h"
#include "gateway/access/oidc.h"
#include "gateway/access/secrets.h"
#include "gateway/dispatch/attempt.h"
#include "gateway/http/stream.h"
#include "gateway/intake.h"

#include <sys/stat.h>
#include <unistd.h>

static json_t *read_config(const char *path, struct error *error)
{
    json_auto_t *config = path ? document_read_one(path, error) : json_object();
    findings_auto findings = {0};

    if (!config)
        return NULL;
    schema_check(config, "GatewayConfig", "", &findings);
    oidc_check_config(tree_get(config, "oidc"), &findings);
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
            member_set_standing(member, (enum standing)tree_int(row, "draining", 0));
        if (!member || member->configured)
            continue;
        autofree char *text =
            seal_open(gateway->key, member->candidate->name, text_or(tree_text(settings, "kubeconfig"), ""));
        if (text && kubeconfig_parse_inline(&kubeconfig, text, NULL, &unreadable))
            member_connect(member, settings, &kubeconfig);
        else
            log_warn("cluster %s: %s", member->candidate->name,
                     text ? unreadable.text
                          : "its credentials were stored under another key; start with that --key-file, or "
                            "add the cluster again");
    }
    return true;
}

static void restore_job(void *gateway, const struct stored_job *stored)
{
    struct intent *intent = intent_restore(gateway, stored);

    intent->held = ((struct gateway *)gateway)->recovering;
    if (stored->cluster)
        attempt_restore(gateway, intent, stored);
    else if (intent->state == STATE_QUEUED && !intent->held)
        ticket_wait(&intent->ticket);
}

static void on_decision(void *gateway, const struct decision *decision)
{
    ((struct gateway *)gateway)->tallies.placements += decision->verb == DECIDE_PLACE;
    ((struct gateway *)gateway)->tallies.preemptions += decision->verb == DECIDE_STOP;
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

void gateway_announce(struct gateway *gateway)
{
    if (gateway->streams)
        timer_within(gateway->news, SECOND / 50);
}

int64_t gateway_duration(const struct gateway *gateway, const char *key, int64_t fallback)
{
    clock_parse_duration(tree_text(gateway->config, key), &fallback);
    return fallback;
}

static bool start_oidc(struct gateway *gateway, const char *config_path, struct error *error)
{
    json_t *config = tree_get(gateway->config, "oidc");
    autofree char *path =
        tree_text(config, "caFile") ? file_beside(config_path, tree_text(config, "caFile")) : NULL;
    autofree char *ca = path ? file_read_text(path, error) : NULL;

    if (path && !ca)
        return false;
    gateway->oidc = config ? oidc_start(gateway->loop, config, ca) : NULL;
    return true;
}

/* SQLite would take an empty file for a new store. */
static bool is_not_emptied(const char *folder, struct error *error)
{
    autofree char *store = xasprintf("%s/muster.db", folder);
    autofree char *token = xasprintf("%s/" ADMIN_TOKEN_FILE, folder);
    struct stat status;

    return stat(store, &status) != 0 || status.st_size || access(token, F_OK) != 0 ||
           error_set(error,
                     "%s is damaged: it is empty; put a backup in its place, or remove it to start afresh",
                     store);
}

bool gateway_start(struct gateway *gateway, struct event_base *loop, const struct gateway_files *files,
                   struct error *error)
{
    json_auto_t *config = read_config(files->config, error);
    struct store *store =
        config && is_not_emptied(files->folder, error) ? store_open(loop, files->folder, error) : NULL;

    if (!store)
        return false;
    json_auto_t *stored = store_load(store, error);
    *gateway = (struct gateway){.loop = loop,
                                .store = store,
                                .intake = intake_start(loop),
                                .scheduler = scheduler_create(),
                                .id = xstrdup(tree_text(stored, "gateway")),
                                .folder = xstrdup(files->folder),
                                .config = json_incref(config),
                                .in_state = xcalloc(STATE_COUNT, sizeof *gateway->in_state),
                                .tokens = json_object(),
                                .privileged = json_object(),
                                .recovering = tree_int(stored, "restored", 0),
                                .pass = timer_new(loop, run_pass, gateway),
                                .upkeep = timer_new(loop, upkeep_run, gateway),
                                .news = timer_new(loop, streams_announce, gateway)};
    configure_scheduler(gateway->scheduler, config, tree_get(stored, "queues"));
    TREE_EACH(namespace, tree_get(stored, "privileged"))
        json_object_set_new(gateway->privileged, tree_text(namespace, "name"), json_true());
    if (!stored || !secrets_settle_tokens(gateway, tree_get(stored, "tokens"), error) ||
        !secrets_settle_key(gateway, files->key, error) || !start_oidc(gateway, files->config, error) ||
        !connect_members(gateway, files->config, config, tree_get(stored, "clusters"), error) ||
        !store_load_jobs(store, restore_job, gateway, error))
        return false;
    if (gateway->recovering)
        log_info("this store is a backup, so its jobs are held until every cluster has been heard");
    holdings_restore_claims(gateway);
    gateway_schedule(gateway);
    timer_set(gateway->upkeep, SECOND / 4);
    return true;
}

void gateway_stop(struct gateway *gateway)
{
    if (!gateway->store)
        return;
    crew_stop(gateway->intake);
    gateway->intake = NULL;
    store_close(gateway->store);
    gateway->store = NULL;
}
