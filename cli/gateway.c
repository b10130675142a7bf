#include "base/http_server.h"
#include "base/log.h"
#include "cli/commands.h"
#include "gateway/http/routes.h"

/* They last as long as the process, and need no taking apart at its end. */
static struct gateway gateway;
static struct http_server *server;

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
    struct event_base *loop = gateway.loop = loop_create();
    bool started = gateway_start(&gateway, loop, flag_value(invocation, "data"),
                                 flag_value(invocation, "config"), &error) &&
                   (server = http_server_create(loop, &options, &error));
    if (started) {
        log_info("listening on %s", http_server_url(server));
        loop_run(loop);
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
        {"config", 0, "F", "a YAML file that lists clusters"},
        {"tls-cert", 0, "F", "a PEM certificate chain"},
        {"tls-key", 0, "F", "its PEM key"},
        {"allow-plain-http", 0, NULL, "serve without TLS beyond loopback, behind a proxy that ends TLS"},
    }};
