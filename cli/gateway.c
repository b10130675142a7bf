
#include "base/log.h"
#include "base/tls.h"
#include "cli/commands.h"
#include "gateway/http/routes.h"

#define DRAIN_TIME (10 * SECOND)

/* They last as long as the process, and need no taking apart at its end. */
static struct gateway gateway;
static char *own_certificate, *own_key;

static bool make_certificate(const struct invocation *invocation, struct http_server_options *options,
                             struct error *error)
{
    json_auto_t *names = json_pack("[s,s,s]", "localhost", "127.0.0.1", "::1");

    TREE_EACH(name, flag_values(invocation, "tls-name"))
        if (!tree_has_text(names, json_string_value(name)))
            json_array_append(names, name);
    options->certificate_file = own_certificate = xasprintf("%s/server.crt", gateway.folder);
    options->key_file = own_key = xasprintf("%s/server.key", gateway.folder);
    return tls_make_certificate(gateway.folder, names, error);
}

static int run(const struct invocation *invocation)
{
    struct http_server_options options = {
        .listen = flag_value(invocation, "listen"),
        .certificate_file = flag_value(invocation, "tls-cert"),
        .key_file = flag_value(invocation, "tls-key"),
        .allow_plain = flag_value(invocation, "allow-plain-http") != NULL,
        .largest_body = LARGEST_BODY,
        .handle = routes_handle,
        .context = &gateway,
        .describe_refusal = problem_describe,
    };
    struct error error;

    if (!options.certificate_file != !options.key_file)
        return fail_usage(invocation, "--tls-cert and --tls-key go together");
    if (options.certificate_file && flag_value(invocation, "tls-name"))
        return fail_usage(invocation, "--tls-name makes a certificate, so it cannot go with --tls-cert");
    choose_log_format(invocation);
    struct event_base *loop = gateway.loop = loop_create();
    bool started = gateway_start(&gateway, loop,
                                 &(struct gateway_files){flag_value(invocation, "data"),
                                                         flag_value(invocation, "config"),
                                                         flag_value(invocation, "key-file")},
                                 &error) &&
                   (!flag_value(invocation, "tls-name") || make_certificate(invocation, &options, &error));
    options.most_connections = (size_t)tree_int(gateway.config, "limits.connections", 0);
    options.request_timeout = gateway_duration(&gateway, "limits.requestTimeout", 0);
    started = started && (gateway.server = http_server_create(loop, &options, &error));
    if (started) {
        log_info("listening on %s", http_server_url(gateway.server));
        loop_run(loop);
        log_info("stopping, once the requests under way are answered");
        http_server_drain(gateway.server, DRAIN_TIME);
    }
    gateway_stop(&gateway);
    return started ? EXIT_DONE : fail("%s", error.text);
}

const struct command command_gateway = {
    "gateway",
    "--data DIR --listen HOST:PORT",
    "Serve the REST API and place jobs on clusters",
    0,
    0,
    run,
    {
        {"data", 0, "DIR", "the store's folder; the first start writes admin.token there", true},
        {"listen", 0, "HOST:PORT", "where to serve", true},
        {"config", 0, "F", "a YAML file of settings"},
        {"key-file", 0, "F", "the key to clusters' credentials, made if missing; DIR/store.key if unset"},
        {"tls-cert", 0, "F", "a PEM certificate chain, read again when it changes"},
        {"tls-key", 0, "F", "its PEM key"},
        {"tls-name", 0, "HOST",
         "make a certificate for this name and loopback, under DIR/ca.crt; may be repeated"},
        LOG_FORMAT_FLAG,
        {"allow-plain-http", 0, NULL, "serve without TLS beyond loopback, behind a proxy that ends TLS"},
    }};
