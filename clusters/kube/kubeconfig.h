/* Where a cluster is and who we are to it: from a kubeconfig, or from the pod that we run in. */
#pragma once

#include "base/error.h"
#include "base/json/tree.h"

struct kubeconfig {
    char *server, *server_name, *proxy;
    bool insecure;
    char *ca, *certificate, *key; /* PEM */
    char *token, *token_file;
    json_t *exec; /* the plugin's settings, with its cluster's extension as `clusterConfig`; or NULL */
};
#define kubeconfig_auto CLEANUP(kubeconfig_clear) struct kubeconfig

/* A NULL `context` means the current one. */
bool kubeconfig_load(struct kubeconfig *config, const char *path, const char *context, struct error *error);
/* For text from the network, which must not make us read a file or run a program. */
bool kubeconfig_parse_inline(struct kubeconfig *config, const char *text, const char *context,
                             struct error *error);
bool kubeconfig_in_cluster(struct kubeconfig *config, struct error *error);
/* One context with its files inlined, as kubeconfig_parse_inline takes it. NULL if it needs a plugin. */
char *kubeconfig_flatten(const struct kubeconfig *config, struct error *error);
struct kubeconfig kubeconfig_copy(const struct kubeconfig *config);
bool kubeconfig_equal(const struct kubeconfig *a, const struct kubeconfig *b);
void kubeconfig_clear(struct kubeconfig *config);
