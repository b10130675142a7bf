/* Puts a config into force: at the start, and again on SIGHUP. A new one is taken whole or not at all. */
#include "base/telemetry/log.h"
#include "gateway/state.h"

static const struct configured_cluster *find_cluster(const struct gateway_config *config, const char *name)
{
    for (size_t i = 0; config && i < config->cluster_count; i++)
        if (text_equal(config->clusters[i].settings.name, name))
            return &config->clusters[i];
    return NULL;
}

static void connect_clusters(struct gateway *gateway)
{
    for (size_t i = 0; i < gateway->config->cluster_count; i++) {
        const struct configured_cluster *cluster = &gateway->config->clusters[i],
                                        *before =
                                            find_cluster(gateway->config->earlier, cluster->settings.name);
        struct member *member = members_get(gateway->members, cluster->settings.name);
        kubeconfig_auto kubeconfig = kubeconfig_copy(&cluster->loaded);

        if (member_kube(member) && before && kubeconfig_equal(&before->loaded, &kubeconfig))
            member_set_settings(member, &cluster->settings);
        else
            member_connect(member, &cluster->settings, &kubeconfig);
    }
}

void reload_apply(struct gateway *gateway)
{
    const struct gateway_config *config = gateway->config;

    scheduler_configure(gateway->scheduler, config->reserve_after, config->min_run_time);
    authenticator_configure(gateway->services.authenticator, config->oidc.issuer ? &config->oidc : NULL,
                            config->requests_a_second, config->admin_requests_a_second);
    logs_configure(gateway->logs, config->keep_logs, config->pod_log_limit, config->total_log_limit);
    dispatch_configure(gateway->dispatch, config->failover_margin, config->priority_classes);
    jobs_configure(gateway->services.jobs, config->priority_classes, &config->reserved_namespaces,
                   config->keep, config->last_words);
    connect_clusters(gateway);
}

static bool may_follow(const struct gateway *gateway, const struct gateway_config *config,
                       struct error *error)
{
    static const char *const fixed[] = {"accelerators", "blobs", "limits.connections",
                                        "limits.requestTimeout"};
    const struct gateway_config *old = gateway->config;

    for (size_t i = 0; i < ARRAY_LEN(fixed); i++) {
        const json_t *before = tree_get(old->document, fixed[i]), *now = tree_get(config->document, fixed[i]);

        if ((before || now) && !json_equal(before, now))
            return error_set(error, "%s: changes only with a restart", fixed[i]);
    }
    for (size_t i = 0; i < old->cluster_count; i++)
        if (!find_cluster(config, old->clusters[i].settings.name))
            return error_set(error, "clusters: %s is removed only with a restart; drain it first",
                             old->clusters[i].settings.name);
    for (size_t i = 0; gateway->members && i < config->cluster_count; i++) {
        const struct member *member = members_find(gateway->members, config->clusters[i].settings.name);

        if (member && !member_is_configured(member))
            return error_set(
                error, "clusters: %s was added by a call, and the file takes it over only with a restart",
                member_name(member));
    }
    return true;
}

void reload_config(struct gateway *gateway)
{
    struct error error;
    struct gateway_config *config = gateway_config_read(gateway->options->config_file, &error);

    if (!config || !may_follow(gateway, config, &error)) {
        log_warn("the config stays as it was: %s", error.text);
        gateway_config_destroy(config);
        return;
    }
    config->earlier = gateway->config;
    gateway->config = config;
    if (gateway->members) {
        reload_apply(gateway);
        scheduler_wake(gateway->scheduler);
    }
    log_info("the config is reloaded");
}
