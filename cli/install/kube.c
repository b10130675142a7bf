#include "cli/install/kube.h"

#include "api/kube/names.h"
#include "base/crypto/crypto.h"
#include "cli/client/client.h"
#include "cli/terminal/output.h"

#define TOKEN_WAIT (30 * SECOND)

bool admin_open(struct admin_connection *admin, const struct invocation *invocation)
{
    kubeconfig_auto config = {0};
    struct error error;

    if (!kubeconfig_load(&config, flag_value(invocation, "kubeconfig"), flag_value(invocation, "context"),
                         &error))
        return !fail("%s", error.text);
    admin->route = (struct kubeconfig){.server = xstrdup(config.server),
                                       .server_name = xstrdup(config.server_name),
                                       .proxy = xstrdup(config.proxy),
                                       .insecure = config.insecure,
                                       .ca = xstrdup(config.ca)};
    admin->loop = loop_create();
    admin->kube = kube_create(admin->loop, &config);
    return true;
}

void admin_close(struct admin_connection *admin)
{
    if (!admin->kube)
        return;
    kube_destroy(admin->kube);
    event_base_free(admin->loop);
    kubeconfig_clear(&admin->route);
}

struct admin_request {
    struct event_base *loop;
    const char *path;
    json_t *body;
};

static void on_reply(void *context, const struct kube_reply *reply)
{
    struct admin_request *exchange = context;

    exchange->body = reply->ok ? json_incref(reply->body) : NULL;
    if (!exchange->body)
        fail("%.*s: %s", (int)strcspn(exchange->path, "?"), exchange->path, reply->message);
    event_base_loopbreak(exchange->loop);
}

/* A call with a body is a server-side apply. */
static json_t *call(struct admin_connection *admin, const char *path, const json_t *body)
{
    struct admin_request exchange = {admin->loop, path};

    kube_start(admin->kube, &(struct kube_request){.method = body ? "PATCH" : "GET",
                                                   .path = path,
                                                   .body = body,
                                                   .content_type = "application/apply-patch+yaml",
                                                   .on_done = on_reply,
                                                   .context = &exchange});
    event_base_dispatch(admin->loop);
    return exchange.body;
}

char *admin_install(struct admin_connection *admin, json_t *objects)
{
    struct error unused;

    TREE_EACH(object, objects) {
        autofree char *plural = text_lower(FORMAT("%ss", tree_text(object, "kind")));
        autofree char *path =
            kube_path(tree_text(object, "apiVersion"), plural, tree_text(object, "metadata.namespace"),
                      tree_text(object, "metadata.name"));
        json_auto_t *applied = call(admin, FORMAT("%s?fieldManager=muster&force=true", path), object);

        if (!applied)
            return NULL;
        print_line(stderr, "applied %s %s", tree_text(object, "kind"), tree_text(object, "metadata.name"));
    }
    for (int64_t until = clock_steady() + TOKEN_WAIT; clock_steady() < until; client_sleep(POLL_INTERVAL)) {
        json_auto_t *secret =
            call(admin, "/api/v1/namespaces/" MUSTER_NAMESPACE "/secrets/muster-gateway-token", NULL);

        if (!secret)
            return NULL;
        if (!tree_text(secret, "data.token"))
            continue;
        admin->route.token = crypto_unbase64(tree_text(secret, "data.token"));
        return kubeconfig_flatten(&admin->route, &unused);
    }
    fail("the cluster put no token in the Secret " MUSTER_NAMESPACE
         "/muster-gateway-token; check that its controller manager runs");
    return NULL;
}
