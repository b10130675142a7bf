/* A kubeconfig says where a cluster is and who we are to it. It comes from a file, or from the pod that we
 * run in. */
#pragma once

#include "base/error.h"
#include "base/json/tree.h"

struct kubeconfig {
    char *server, *server_name, *proxy;
    bool insecure;
    char *ca, *certificate, *key; /* These are in PEM. */
    char *token, *token_file;
    /* A plugin's settings are here, with its cluster's extension as `clusterConfig`. This may be NULL. */
    json_t *exec;
};
#define kubeconfig_auto CLEANUP(kubeconfig_clear) struct kubeconfig

/* A NULL `context` means the current one. */
bool kubeconfig_load(struct kubeconfig *config, const char *path, const char *context, struct error *error);
/* This parses text from the network, which must not make us read a file or run a program. */
bool kubeconfig_parse_inline(struct kubeconfig *config, const char *text, const char *context,
                             struct error *error);
bool kubeconfig_in_cluster(struct kubeconfig *config, struct error *error);
/* Returns one context with its files inlined, as kubeconfig_parse_inline takes it, or NULL if it needs a
 * plugin. */
char *kubeconfig_flatten(const struct kubeconfig *config, struct error *error);
struct kubeconfig kubeconfig_copy(const struct kubeconfig *config);
bool kubeconfig_equal(const struct kubeconfig *a, const struct kubeconfig *b);
void kubeconfig_clear(struct kubeconfig *config);
