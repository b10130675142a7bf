#include "operator/operator.h"
#include "base/http/server.h"
#include "base/telemetry/metrics.h"
#include "cli/install/served.h"

#include <event2/buffer.h>

/* These last as long as the process, and need no taking apart at its end. */
static struct {
    struct operator_config config;
    struct kube *kube;
    struct cluster *cluster;
    struct http_server *server;
} running;

static void reply(struct evhttp_request *request, int status, const char *type, const char *body)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", type);
    evbuffer_add(evhttp_request_get_output_buffer(request), body, strlen(body));
    evhttp_send_reply(request, status, NULL, NULL);
}

static void handle(struct evhttp_request *request, void *context)
{
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    bool asks_if_ready = text_equal(path, "/readyz");
    autofree char *text = NULL;
    struct error error;

    if (text_equal(path, "/metrics")) {
        text = operator_metrics(running.cluster);
        reply(request, 200, METRICS_TYPE, text);
    } else if (!asks_if_ready && !text_equal(path, "/healthz")) {
        reply(request, 404, "text/plain", "try /healthz, /readyz or /metrics\n");
    } else if (asks_if_ready && !operator_is_ready(running.cluster, &error)) {
        text = xasprintf("%s\n", error.text);
        reply(request, 503, "text/plain", text);
    } else {
        reply(request, 200, "text/plain", "ok\n");
    }
}

static int run(const struct invocation *invocation)
{
    const char *path = flag_value(invocation, "kubeconfig"), *listen = flag_value(invocation, "listen");
    autofree const struct kind **served = NULL;
    size_t served_count = 0;
    kubeconfig_auto kubeconfig = {0};
    struct error error;

    if (!served_kinds(invocation, &served, &served_count))
        return EXIT_USAGE;
    if (!operator_config_load(&running.config, flag_value(invocation, "config"), &error) ||
        !(path ? kubeconfig_load(&kubeconfig, path, flag_value(invocation, "context"), &error)
               : kubeconfig_in_cluster(&kubeconfig, &error)))
        return fail("%s", error.text);
    resources_know_accelerators(tree_get(running.config.document, "accelerators"));
    choose_log_format(invocation);
    struct event_base *loop = loop_create();
    running.kube = kube_create(loop, &kubeconfig);
    if (listen &&
        !(running.server = http_server_create(
              loop, &(struct http_server_options){.listen = listen, .allow_plain = true, .handle = handle},
              &error)))
        return fail("%s", error.text);
    if (!(running.cluster = operator_start(running.kube, &running.config, served, served_count, &error)))
        return fail("%s", error.text);
    loop_run(loop);
    operator_stop(running.cluster);
    return EXIT_DONE;
}

const struct command command_operator = {
    "operator",
    "[--kubeconfig F]",
    "Run the jobs of one cluster",
    0,
    0,
    run,
    {
        {"kubeconfig", 0, "F", "in a pod, leave it out to use the service account"},
        {"context", 0, "C", "a context other than the current one"},
        {"config", 0, "F", "a YAML file of pools and time-outs"},
        SERVE_FLAG,
        {"listen", 0, "HOST:PORT", "serve /healthz, /readyz and /metrics"},
        LOG_FORMAT_FLAG,
    }};
