/* Builds the parts in their order, runs them, and stops them. */
#include "gateway/gateway.h"

#include "base/file.h"
#include "base/http/tls.h"
#include "base/json/arena.h"
#include "base/telemetry/log.h"
#include "gateway/kubeapi/kubeapi.h"
#include "gateway/rest/rest.h"
#include "gateway/state.h"
#include "gateway/web/web.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRAIN_TIME (10 * SECOND)

static const struct frontend *const frontends[] = {&kubeapi_frontend, &web_frontend, &rest_frontend};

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

static bool start_access(struct gateway *gateway, const struct stored_settings *stored, struct error *error)
{
    gateway->permits = permits_create();
    gateway->services.tokens =
        tokens_load(gateway->store, gateway->permits, gateway->options->folder, stored, error);
    if (!gateway->services.tokens)
        return false;
    gateway->services.authenticator = authenticator_create(gateway->loop, gateway->services.tokens);
    return !store_failure(gateway->store) ||
           error_set(error, "cannot store the admin's token: %s", store_failure(gateway->store));
}

static void start_scheduler(struct gateway *gateway, const struct stored_settings *stored)
{
    gateway->scheduler = scheduler_create();
    for (size_t i = 0; i < stored->queue_count; i++)
        scheduler_set_queue(gateway->scheduler, stored->queues[i].name, stored->queues[i].settings);
}

static bool start_services(struct gateway *gateway, const struct stored_settings *stored, struct error *error)
{
    struct services *services = &gateway->services;

    start_scheduler(gateway, stored);
    gateway->lifecycle =
        lifecycle_create(gateway->loop, gateway->store, gateway->scheduler, stored->restored);
    gateway->members = members_create(gateway->loop, gateway->scheduler, stored->gateway);
    if (gateway->lead.epoch)
        members_set_lead(gateway->members, gateway->lead.epoch, 0);
    struct pods *pods = pods_create(gateway->loop, gateway->members);
    gateway->companions = companions_load(&(struct companions_options){gateway->loop, gateway->store,
                                                                       gateway->blobs, gateway->scheduler,
                                                                       gateway->members, pods, gateway->key},
                                          error);
    if (!gateway->companions)
        return false;
    gateway->logs = logs_create(&(struct logs_options){gateway->loop, gateway->store, gateway->blobs, pods});
    gateway->dispatch = dispatch_create(
        &(struct dispatch_options){gateway->loop, gateway->store, gateway->scheduler, gateway->lifecycle,
                                   gateway->members, gateway->companions, gateway->logs});
    services->jobs = jobs_create(
        &(struct jobs_options){gateway->loop, gateway->store, gateway->scheduler, gateway->lifecycle,
                               gateway->members, gateway->permits, gateway->companions, gateway->logs});
    json_object_update(jobs_grants(services->jobs), stored->grants);
    services->admin = admin_create(&(struct admin_options){
        gateway->store, gateway->scheduler, gateway->lifecycle, gateway->members, gateway->dispatch,
        services->jobs, gateway->permits, gateway->key, gateway->logs, services->tokens});
    return true;
}

static bool restore(struct gateway *gateway, struct error *error)
{
    arena_auto arena = {0};
    struct stored_settings stored;

    if (!store_load_settings(gateway->store, &arena, &stored, error) ||
        !blob_store_claim(gateway, &stored, error) || !start_access(gateway, &stored, error) ||
        !start_services(gateway, &stored, error))
        return false;
    reload_apply(gateway);
    admin_restore_clusters(gateway->services.admin, &stored);
    if (stored.restored)
        log_info("this store is a backup, so its jobs are held until every cluster has been heard");
    return dispatch_restore(gateway->dispatch, error);
}

static bool make_certificate(struct gateway *gateway, const struct gateway_options *options,
                             struct error *error)
{
    json_auto_t *names = json_pack("[s,s,s]", "localhost", "127.0.0.1", "::1");

    TREE_EACH(name, options->tls_names)
        if (!tree_has_text(names, json_string_value(name)))
            json_array_append(names, name);
    gateway->certificate_file = xasprintf("%s/server.crt", options->folder);
    gateway->key_file = xasprintf("%s/server.key", options->folder);
    return tls_make_certificate(options->folder, names, error);
}

static bool start_server(struct gateway *gateway, const struct gateway_options *options, struct error *error)
{
    static const struct frontend *const standby[] = {&standby_frontend};

    if (json_array_size(options->tls_names) && !make_certificate(gateway, options, error))
        return false;
    struct http_server_options http = {.listen = options->listen,
                                       .certificate_file =
                                           text_or(gateway->certificate_file, options->tls_certificate_file),
                                       .key_file = text_or(gateway->key_file, options->tls_key_file),
                                       .allow_plain = options->allow_plain_http,
                                       .most_connections = (size_t)gateway->config->connections,
                                       .request_timeout = gateway->config->request_timeout};
    gateway->server =
        server_create(gateway->loop, &(struct server_options){http, .frontends = standby}, error);
    return gateway->server != NULL;
}

/* Does what no event brings about. */
static void keep_up(void *context)
{
    struct gateway *gateway = context;

    timer_set(gateway->upkeep, SECOND);
    authenticator_sweep(gateway->services.authenticator);
    server_check_streams(gateway->server);
    members_review(gateway->members);
    dispatch_advance_recovery(gateway->dispatch);
    dispatch_sweep_claims(gateway->dispatch);
    admin_keep_teams(gateway->services.admin);
    blob_store_note_mark(gateway);
}

static void begin_service(struct gateway *gateway)
{
    server_take_over(gateway->server, gateway->services, frontends);
    store_on_commit(gateway->store, server_announce, gateway->server);
    admin_recall_use(gateway->services.admin);
    gateway->upkeep = timer_new(gateway->loop, keep_up, gateway);
    timer_set(gateway->upkeep, SECOND / 4);
}

static void take_over(struct gateway *gateway)
{
    struct error error;

    if (restore(gateway, &error)) {
        begin_service(gateway);
        return;
    }
    gateway->failure = error;
    event_base_loopbreak(gateway->loop);
}

static bool note_sort_of_store(const char *folder, bool shared, struct error *error)
{
    autofree char *sign = xasprintf("%s/" SHARED_STORE_FILE, folder);

    if (!shared)
        unlink(sign);
    return !shared || file_write(sign, "", 0, error);
}

/* With a store of its own, it listens only once that is loaded. */
static bool start(struct gateway *gateway, struct error *error)
{
    const struct gateway_options *options = gateway->options;
    autofree char *own_key = xasprintf("%s/store.key", options->folder);
    bool shared = store_is_shared(gateway->store);
    const char *key_file = text_or(options->key_file, own_key);

    /* A shared store holds all its gateways to the first key that it is shown. */
    if (shared && access(key_file, F_OK) != 0 && store_has_clusters(gateway->store))
        return error_set(
            error,
            "%s does not exist, and the store has credentials that were sealed with a key; put that key "
            "there, or if it is lost, 40 random letters, and add every cluster again",
            key_file);
    if (!note_sort_of_store(options->folder, shared, error))
        return false;
    gateway->key = secret_read_or_make(key_file, "", "the key to clusters' credentials and Secrets", error);
    if (!gateway->key || !(shared ? lead_share_secrets(gateway, error) : restore(gateway, error)) ||
        !start_server(gateway, options, error))
        return false;
    if (shared)
        lead_seek(gateway, take_over);
    else
        begin_service(gateway);
    return true;
}

static void on_hang_up(evutil_socket_t number, short what, void *gateway)
{
    reload_config(gateway);
}

static bool serve(struct gateway *gateway, struct error *error)
{
    log_info("listening on %s", server_url(gateway->server));
    loop_run(gateway->loop);
    if (*gateway->failure.text)
        return error_set(error, "%s", gateway->failure.text);
    log_info("stopping, once the requests under way are answered");
    gateway->lead.take_over = NULL;
    server_drain(gateway->server, DRAIN_TIME);
    return true;
}

bool gateway_check(const struct gateway_options *options, struct error *error)
{
    struct gateway_config *config = gateway_config_read(options->config_file, error);
    struct tls tls = {options->tls_certificate_file, options->tls_key_file};
    bool ok = config && (!tls.certificate_file || tls_load(&tls, error));

    SSL_CTX_free(tls.context);
    gateway_config_destroy(config);
    return ok;
}

bool gateway_run(const struct gateway_options *options, struct error *error)
{
    /* They last as long as the process, and need no taking apart at its end. */
    static struct gateway gateway;
    static struct event *hang_up;

    gateway.options = options;
    gateway.config = gateway_config_read(options->config_file, error);
    if (!gateway.config ||
        !(options->store ? file_make_folder(options->folder, error) : is_not_emptied(options->folder, error)))
        return false;
    resources_know_accelerators(tree_get(gateway.config->document, "accelerators"));
    gateway.loop = loop_create();
    hang_up = mem_check(evsignal_new(gateway.loop, SIGHUP, on_hang_up, &gateway));
    event_add(hang_up, NULL);
    gateway.store = store_open(gateway.loop, text_or(options->store, options->folder), error);
    if (!gateway.store)
        return false;
    bool ok = start(&gateway, error) && serve(&gateway, error);
    if (gateway.services.jobs)
        jobs_stop(gateway.services.jobs);
    if (gateway.logs)
        logs_stop(gateway.logs);
    /* An answer from either may lead to a call to the other. */
    do
        store_drain(gateway.store);
    while (gateway.blobs && blobs_drain(gateway.blobs));
    store_close(gateway.store);
    return ok;
}
