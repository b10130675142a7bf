/* This folder has the commands that run a gateway or an operator. */
#include "gateway/gateway.h"
#include "cli/terminal/command.h"
#include "cli/terminal/output.h"
#include "store/store.h"

static int run(const struct invocation *invocation)
{
    struct gateway_options options = {.folder = flag_value(invocation, "data"),
                                      .listen = flag_value(invocation, "listen"),
                                      .config_file = flag_value(invocation, "config"),
                                      .key_file = flag_value(invocation, "key-file"),
                                      .tls_certificate_file = flag_value(invocation, "tls-cert"),
                                      .tls_key_file = flag_value(invocation, "tls-key"),
                                      .tls_names = flag_values(invocation, "tls-name"),
                                      .allow_plain_http = flag_value(invocation, "allow-plain-http") != NULL,
                                      .store = flag_value(invocation, "store")};
    const char *generation = flag_value(invocation, "generation");
    struct error error;

    if (!options.tls_certificate_file != !options.tls_key_file)
        return fail_usage(invocation, "--tls-cert and --tls-key go together");
    if (options.tls_certificate_file && flag_value(invocation, "tls-name"))
        return fail_usage(invocation, "--tls-name makes a certificate, so it cannot go with --tls-cert");
    if (options.store && !store_is_url(options.store))
        return fail_usage(invocation,
                          "--store takes a postgresql:// URL; without it, the store is SQLite in --data");
    if (generation && !(options.store && text_to_int(generation, &options.generation) &&
                        options.generation >= 0 && options.generation <= INT32_MAX))
        return fail_usage(invocation, "--generation takes a whole number from 0 to %d, and goes with --store",
                          INT32_MAX);
    if (flag_value(invocation, "check")) {
        if (!gateway_check(&options, &error))
            return fail("%s", error.text);
        print_line(stdout, "the config is valid");
        return EXIT_DONE;
    }
    if (!options.folder || !options.listen)
        return fail_usage(invocation, "--%s is required", options.folder ? "listen" : "data");
    choose_log_format(invocation);
    return gateway_run(&options, &error) ? EXIT_DONE : fail("%s", error.text);
}

const struct command command_gateway = {
    "gateway",
    "--data DIR --listen HOST:PORT",
    "Serve the REST API and place jobs on clusters",
    0,
    0,
    run,
    {
        {"data", 0, "DIR", "the store's folder; the first start writes admin.token there"},
        {"listen", 0, "HOST:PORT", "where to serve"},
        {"config", 0, "F", "a YAML file of settings, read again on SIGHUP"},
        {"check", 0, NULL, "only check that file and the certificate"},
        {"store", 0, "URL", "keep the store in PostgreSQL, which standby gateways can share"},
        {"generation", 0, "N", "as a standby, take the lead from a gateway that has a lower one; 0 if unset"},
        {"key-file", 0, "F", "the key to clusters' credentials, made if missing; DIR/store.key if unset"},
        {"tls-cert", 0, "F", "a PEM certificate chain, read again when it changes"},
        {"tls-key", 0, "F", "its PEM key"},
        {"tls-name", 0, "HOST",
         "make a certificate for this name and loopback, under DIR/ca.crt; may be repeated"},
        LOG_FORMAT_FLAG,
        {"allow-plain-http", 0, NULL, "serve without TLS beyond loopback, behind a proxy that ends TLS"},
    }};
