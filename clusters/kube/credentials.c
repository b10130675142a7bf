#include "clusters/kube/credentials.h"

#include "base/crypto/crypto.h"
#include "base/file.h"
#include "base/loop/process.h"

#define FILE_LIFE MINUTE
#define PLUGIN_TIMEOUT (30 * SECOND)
#define EXPIRY_MARGIN (10 * SECOND)
/* A plugin runs at most this often, however many requests fail. */
#define PLUGIN_REST (2 * SECOND)

struct credentials {
    struct event_base *loop;
    struct kubeconfig *config;
    struct process *plugin;
    int64_t good_until, rest_until; /* Both are on the steady clock. */
    struct error failure;
    void (*changed)(void *context);
    void *context;
};

struct credentials *credentials_create(struct event_base *loop, struct kubeconfig *config,
                                       void (*changed)(void *context), void *context)
{
    struct credentials *credentials = xcalloc(1, sizeof *credentials);

    *credentials =
        (struct credentials){.loop = loop, .config = config, .changed = changed, .context = context};
    return credentials;
}

void credentials_destroy(struct credentials *credentials)
{
    if (credentials->plugin)
        process_cancel(credentials->plugin);
    free(credentials);
}

static void on_plugin_done(void *context, const char *output, const char *failure)
{
    struct credentials *credentials = context;
    struct kubeconfig *config = credentials->config;
    json_auto_t *answer = tree_parse(output);
    const char *token = tree_text(answer, "status.token"),
               *certificate = tree_text(answer, "status.clientCertificateData");
    int64_t expiry = tree_time(answer, "status.expirationTimestamp");

    credentials->plugin = NULL;
    credentials->rest_until = clock_steady() + PLUGIN_REST;
    if (token || certificate) {
        text_replace(&config->token, token);
        text_replace(&config->certificate, certificate);
        text_replace(&config->key, tree_text(answer, "status.clientKeyData"));
        credentials->good_until = expiry ? clock_steady() + expiry - clock_now() - EXPIRY_MARGIN : INT64_MAX;
    } else {
        error_set(&credentials->failure, "the credential plugin %s %s", tree_text(config->exec, "command"),
                  output ? "printed no ExecCredential" : failure);
    }
    credentials->changed(credentials->context);
}

static char *exec_info(const struct kubeconfig *config)
{
    json_auto_t *info =
        json_pack("{s:s,s:s,s:{s:b}}", "apiVersion",
                  text_or(tree_text(config->exec, "apiVersion"), "client.authentication.k8s.io/v1"), "kind",
                  "ExecCredential", "spec", "interactive", 0);
    autofree char *ca = config->ca ? crypto_base64(config->ca, strlen(config->ca)) : NULL;

    if (tree_true(config->exec, "provideClusterInfo"))
        tree_set(info, "spec.cluster",
                 json_pack("{s:s,s:s*,s:s*,s:s*,s:o*,s:O?}", "server", config->server, "tls-server-name",
                           config->server_name, "certificate-authority-data", ca, "proxy-url", config->proxy,
                           "insecure-skip-tls-verify", config->insecure ? json_true() : NULL, "config",
                           tree_get(config->exec, "clusterConfig")));
    autofree char *text = tree_dump(info);
    return xasprintf("KUBERNETES_EXEC_INFO=%s", text);
}

static void start_plugin(struct credentials *credentials)
{
    const json_t *exec = credentials->config->exec;
    autofree char **arguments = NULL;
    autofree char **variables = NULL;
    size_t argument_count = 0, variable_count = 0;

    *APPEND(arguments, argument_count) = (char *)tree_text(exec, "command");
    TREE_EACH(argument, tree_get(exec, "args"))
        *APPEND(arguments, argument_count) = (char *)text_or(json_string_value(argument), "");
    *APPEND(arguments, argument_count) = NULL;
    *APPEND(variables, variable_count) = exec_info(credentials->config);
    TREE_EACH(variable, tree_get(exec, "env"))
        *APPEND(variables, variable_count) = xasprintf("%s=%s", text_or(tree_text(variable, "name"), ""),
                                                       text_or(tree_text(variable, "value"), ""));
    *APPEND(variables, variable_count) = NULL;
    credentials->failure = (struct error){0};
    credentials->rest_until = clock_steady() + PLUGIN_REST;
    credentials->plugin = process_start(credentials->loop, arguments, variables, PLUGIN_TIMEOUT,
                                        on_plugin_done, credentials, &credentials->failure);
    for (size_t i = 0; i < variable_count; i++)
        free(variables[i]);
}

static enum credentials_state read_token_file(struct credentials *credentials, struct error *error)
{
    autofree char *token = file_read_text(credentials->config->token_file, error);

    if (!token)
        return credentials->config->token ? CREDENTIALS_READY : CREDENTIALS_FAILED;
    text_trim_end(token);
    text_replace(&credentials->config->token, token);
    credentials->good_until = clock_steady() + FILE_LIFE;
    return CREDENTIALS_READY;
}

enum credentials_state credentials_prepare(struct credentials *credentials, struct error *error)
{
    if (clock_steady() < credentials->good_until)
        return CREDENTIALS_READY;
    if (!credentials->config->exec)
        return credentials->config->token_file ? read_token_file(credentials, error) : CREDENTIALS_READY;
    if (!credentials->plugin && clock_steady() >= credentials->rest_until)
        start_plugin(credentials);
    if (credentials->plugin)
        return CREDENTIALS_PENDING;
    *error = credentials->failure;
    return *error->text ? CREDENTIALS_FAILED : CREDENTIALS_READY;
}

bool credentials_reject(struct credentials *credentials)
{
    credentials->good_until = 0;
    return credentials->config->exec || credentials->config->token_file;
}
