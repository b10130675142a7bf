#include "clusters/kube/kubeconfig.h"

#include "base/crypto/crypto.h"
#include "base/file.h"
#include "base/json/document.h"
#include "base/url.h"

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount/"
#define USE_CONFIG_FILE "list this cluster under `clusters` in the gateway's config file instead"

static const json_t *named(const json_t *document, const char *list, const char *name, const char *field)
{
    return tree_get(tree_find(tree_get(document, list), "name", name), field);
}

static const char *nonempty(const json_t *object, const char *field)
{
    const char *text = tree_text(object, field);

    return text && *text ? text : NULL;
}

/* `origin` is the kubeconfig's own path, or NULL if it came over the network. */
static bool read_pem(char **pem, const json_t *object, const char *field, const char *origin,
                     struct error *error)
{
    autofree char *data_field = xasprintf("%s-data", field);
    const char *data = nonempty(object, data_field), *path = nonempty(object, field);

    if (path && !origin)
        return error_set(error, "%s names a file, which the gateway will not read on a caller's word; use %s",
                         field, data_field);
    if (data)
        return (*pem = crypto_unbase64(data)) || error_set(error, "%s is not base64", data_field);
    if (!path)
        return true;
    autofree char *resolved = file_beside(origin, path);
    return (*pem = file_read_text(resolved, error)) != NULL;
}

static bool read_exec(struct kubeconfig *config, const json_t *exec, const char *origin, struct error *error)
{
    const char *command = nonempty(exec, "command");

    if (!origin)
        return error_set(
            error,
            "exec names a program, which the gateway will not run on a caller's word; " USE_CONFIG_FILE);
    if (!command)
        return error_set(error, "exec has no command");
    autofree char *resolved = strchr(command, '/') ? file_beside(origin, command) : xstrdup(command);
    config->exec = json_deep_copy(exec);
    tree_set(config->exec, "command", tree_string(resolved));
    return true;
}

static bool read_user(struct kubeconfig *config, const json_t *user, const char *origin, struct error *error)
{
    static const char *const unsupported[] = {"auth-provider", "username", "as", "as-uid", "as-groups"};
    const char *token_file = nonempty(user, "tokenFile");

    for (size_t i = 0; i < ARRAY_LEN(unsupported); i++) {
        const json_t *value = tree_get(user, unsupported[i]);
        if (value && !json_is_null(value))
            return error_set(
                error, "the user's %s is not supported; use a token, a client certificate or an exec plugin",
                unsupported[i]);
    }
    if (token_file && !origin)
        return error_set(error, "tokenFile names a file, which the gateway will not read on a caller's word; "
                                "use token, or " USE_CONFIG_FILE);
    config->token = xstrdup(nonempty(user, "token"));
    config->token_file = token_file ? file_beside(origin, token_file) : NULL;
    const json_t *exec = tree_get(user, "exec");
    if (!read_pem(&config->certificate, user, "client-certificate", origin, error) ||
        !read_pem(&config->key, user, "client-key", origin, error))
        return false;
    /* As in client-go, any other credential wins over a plugin. */
    if (json_is_object(exec) && !config->token && !token_file && !config->certificate &&
        !read_exec(config, exec, origin, error))
        return false;
    return !config->certificate == !config->key ||
           error_set(error, "a client certificate and its key must come together");
}

static bool read_document(struct kubeconfig *config, const json_t *document, const char *name,
                          const char *origin, struct error *error)
{
    const json_t *contexts = tree_get(document, "contexts");

    if (!name)
        name = nonempty(document, "current-context");
    if (!name && json_array_size(contexts) == 1)
        name = tree_text(json_array_get(contexts, 0), "name");
    if (!name)
        return error_set(error, "it has no current-context; name a context");
    const json_t *context = named(document, "contexts", name, "context");
    if (!context)
        return error_set(error, "it has no context \"%.100s\"; `kubectl config get-contexts` lists them",
                         name);
    const json_t *cluster = named(document, "clusters", tree_text(context, "cluster"), "cluster");
    const json_t *user = named(document, "users", tree_text(context, "user"), "user");
    const char *server = tree_text(cluster, "server");
    if (!server || !url_is_http(server))
        return error_set(error, "the cluster of context \"%.100s\" needs a server such as https://HOST:PORT",
                         name);
    if (!user && nonempty(context, "user"))
        return error_set(error, "it has no user \"%.100s\"", tree_text(context, "user"));

    config->server = xstrndup(server, strlen(server) - text_ends(server, "/"));
    config->server_name = xstrdup(nonempty(cluster, "tls-server-name"));
    config->proxy = xstrdup(nonempty(cluster, "proxy-url"));
    config->insecure = tree_true(cluster, "insecure-skip-tls-verify");
    if (config->proxy && !origin && strstr(config->proxy, "://localhost/"))
        return error_set(error, "proxy-url names a socket file; " USE_CONFIG_FILE);
    if (!read_pem(&config->ca, cluster, "certificate-authority", origin, error) ||
        !read_user(config, user, origin, error))
        return false;
    if (config->exec)
        tree_set(
            config->exec, "clusterConfig",
            json_deep_copy(named(cluster, "extensions", "client.authentication.k8s.io/exec", "extension")));
    return true;
}

bool kubeconfig_load(struct kubeconfig *config, const char *path, const char *context, struct error *error)
{
    json_auto_t *document = document_read_one(path, error);

    return document &&
           (read_document(config, document, context, path, error) || error_wrap(error, "%s", path));
}

bool kubeconfig_parse_inline(struct kubeconfig *config, const char *text, const char *context,
                             struct error *error)
{
    json_auto_t *document = document_parse_one(text, strlen(text), error);

    return document && read_document(config, document, context, NULL, error);
}

bool kubeconfig_in_cluster(struct kubeconfig *config, struct error *error)
{
    const char *host = getenv("KUBERNETES_SERVICE_HOST"), *port = getenv("KUBERNETES_SERVICE_PORT");

    if (!host || !port)
        return error_set(error, "not in a pod; give --kubeconfig");
    config->server =
        strchr(host, ':') ? xasprintf("https://[%s]:%s", host, port) : xasprintf("https://%s:%s", host, port);
    config->token_file = xstrdup(SERVICE_ACCOUNT "token");
    config->ca = file_read_text(SERVICE_ACCOUNT "ca.crt", error);
    return config->ca != NULL;
}

static json_t *encoded(const char *pem)
{
    autofree char *text = pem ? crypto_base64(pem, strlen(pem)) : NULL;

    return tree_string(text);
}

char *kubeconfig_flatten(const struct kubeconfig *config, struct error *error)
{
    if (config->exec) {
        error_set(error,
                  "its user needs the program %s, which the gateway will not run on a caller's "
                  "word; " USE_CONFIG_FILE,
                  tree_text(config->exec, "command"));
        return NULL;
    }
    autofree char *token =
        config->token_file ? file_read_text(config->token_file, error) : xstrdup(config->token);
    if (config->token_file && !token)
        return NULL;
    if (token)
        text_trim_end(token);
    json_t *cluster = json_pack("{s:s,s:s*,s:s*,s:b,s:o*}", "server", config->server, "tls-server-name",
                                config->server_name, "proxy-url", config->proxy, "insecure-skip-tls-verify",
                                config->insecure, "certificate-authority-data", encoded(config->ca));
    json_t *user = json_pack("{s:o*,s:o*,s:o*}", "token", tree_string(token), "client-certificate-data",
                             encoded(config->certificate), "client-key-data", encoded(config->key));
    json_auto_t *document =
        json_pack("{s:[{s:s,s:o}],s:[{s:s,s:o}],s:[{s:s,s:{s:s,s:s}}]}", "clusters", "name", "only",
                  "cluster", cluster, "users", "name", "only", "user", user, "contexts", "name", "only",
                  "context", "cluster", "only", "user", "only");
    return tree_dump(document);
}

struct kubeconfig kubeconfig_copy(const struct kubeconfig *config)
{
    return (struct kubeconfig){.server = xstrdup(config->server),
                               .server_name = xstrdup(config->server_name),
                               .proxy = xstrdup(config->proxy),
                               .insecure = config->insecure,
                               .ca = xstrdup(config->ca),
                               .certificate = xstrdup(config->certificate),
                               .key = xstrdup(config->key),
                               .token = xstrdup(config->token),
                               .token_file = xstrdup(config->token_file),
                               .exec = json_deep_copy(config->exec)};
}

bool kubeconfig_equal(const struct kubeconfig *a, const struct kubeconfig *b)
{
    return text_equal(a->server, b->server) && text_equal(a->server_name, b->server_name) &&
           text_equal(a->proxy, b->proxy) && a->insecure == b->insecure && text_equal(a->ca, b->ca) &&
           text_equal(a->certificate, b->certificate) && text_equal(a->key, b->key) &&
           text_equal(a->token, b->token) && text_equal(a->token_file, b->token_file) &&
           (a->exec == b->exec || json_equal(a->exec, b->exec));
}

void kubeconfig_clear(struct kubeconfig *config)
{
    char *strings[] = {config->server,      config->server_name, config->proxy, config->ca,
                       config->certificate, config->key,         config->token, config->token_file};

    for (size_t i = 0; i < ARRAY_LEN(strings); i++)
        free(strings[i]);
    json_decref(config->exec);
    *config = (struct kubeconfig){0};
}
