/* The simulator's one argument is a lab's folder. */
#include "tests/lab/simulator.h"

#include <stdio.h>

static struct simulator simulator;
static struct http_server *server;

/* A kubelet tries again after a write that was lost. One that met a conflict is followed by the newer object.
 */
void simulator_on_written(void *context, const struct kube_reply *reply)
{
    struct simulator *self = context;

    if (reply->ok || reply->status == 404 || reply->status == 409 || reply->status == 422)
        return;
    TREE_EACH_FIELD(seen, self->seen)
        json_object_del(seen.value, "answered");
    json_decref(self->ready);
    self->ready = NULL;
    timer_within(self->kubelet, SECOND);
}

void simulator_patch_status(struct simulator *self, const char *api_version, const char *plural,
                            const json_t *object, json_t *status)
{
    autofree char *path = kube_path(api_version, plural, tree_text(object, "metadata.namespace"),
                                    tree_text(object, "metadata.name"));
    json_auto_t *patch = json_pack("{s:{s:O},s:o}", "metadata", "resourceVersion",
                                   tree_get(object, "metadata.resourceVersion"), "status", status);

    kube_start(self->kube, &(struct kube_request){.method = "PATCH",
                                                  .path = FORMAT("%s/status", path),
                                                  .body = patch,
                                                  .content_type = KUBE_MERGE_PATCH,
                                                  .on_done = simulator_on_written,
                                                  .context = self});
}

bool simulator_node_is_ready(const json_t *node)
{
    return tree_is(tree_find(tree_get(node, "status.conditions"), "type", "Ready"), "status", "True");
}

static void *keep(void *context, void *value, json_t *object)
{
    json_decref(value);
    json_object_del(tree_get(object, "metadata"), "managedFields");
    if (tree_get(object, "spec.containers")) {
        json_object_set_new(simulator.due, tree_text(object, "metadata.uid"), json_true());
    } else {
        json_decref(simulator.ready);
        simulator.ready = NULL;
    }
    timer_within(simulator.kubelet, 0);
    return json_incref(object);
}

static void forget(void *context, void *value, json_t *last)
{
    json_object_del(simulator.seen, tree_text(value, "metadata.uid"));
    if (!tree_get(value, "metadata.namespace"))
        json_object_del(simulator.ready, tree_text(value, "metadata.name"));
    json_decref(value);
}

static struct watch *follow(const char *api_version, const char *plural)
{
    return watch_start(simulator.kube,
                       &(struct watch_options){
                           .api_version = api_version, .plural = plural, .update = keep, .remove = forget});
}

int main(int argc, char **argv)
{
    struct event_base *loop = loop_create();
    struct kubeconfig kubeconfig = {0};
    struct error error = {"usage: simulator DIR"};

    if (argc != 2 || !kubeconfig_load(&kubeconfig, FORMAT("%s/admin.kubeconfig", argv[1]), NULL, &error) ||
        !(server = http_server_create(
              loop,
              &(struct http_server_options){.listen = "127.0.0.1:0",
                                            .certificate_file = FORMAT("%s/server.crt", argv[1]),
                                            .key_file = FORMAT("%s/server.key", argv[1]),
                                            .handle = kubelet_serve_logs,
                                            .context = &simulator},
              &error))) {
        fprintf(stderr, "simulator: %s\n", error.text);
        return 1;
    }
    simulator = (struct simulator){.folder = argv[1],
                                   .kube = kube_create(loop, &kubeconfig),
                                   .kubelet_port = http_server_port(server),
                                   .seen = json_object(),
                                   .due = json_object(),
                                   .kubelet = timer_new(loop, kubelet_sync, &simulator),
                                   .autoscaler = timer_new(loop, autoscaler_scan, &simulator)};
    simulator.pods = follow("v1", "pods");
    simulator.nodes = follow("v1", "nodes");
    simulator.templates = follow("v1", "podtemplates");
    simulator.requests = follow("autoscaling.x-k8s.io/v1", "provisioningrequests");
    timer_set(simulator.autoscaler, 0);
    loop_run(loop);
    return 0;
}
