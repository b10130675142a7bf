/* An admin makes blocking calls straight to a cluster, with the kubeconfig that --kubeconfig and --context
 * name. */
#pragma once

#include "cli/terminal/command.h"
#include "clusters/kube/client.h"

struct admin_connection {
    struct event_base *loop;
    struct kube *kube;
    struct kubeconfig route; /* The route leads to the server, and has no credentials. */
};

#define admin_auto CLEANUP(admin_close) struct admin_connection

/* These functions print any failure. */
bool admin_open(struct admin_connection *admin, const struct invocation *invocation);
void admin_close(struct admin_connection *admin);
/* Applies the operator and the gateway's account, and returns a kubeconfig that has only that account's
 * token. */
char *admin_install(struct admin_connection *admin, json_t *objects);
