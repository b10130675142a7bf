/* This folder has the commands that print Muster's own manifests, and check a cluster that has them.
 *
 * An installation is the files of deploy/, with what depends on the schemas and on the flags filled in. */
#pragma once

#include "api/render/code.h"
#include "cli/terminal/command.h"

#define DEFAULT_IMAGE MUSTER_IMAGE
#define IMAGE_FLAG                                                                              \
    {                                                                                           \
        "image", 0, "IMAGE",                                                                    \
            "the image of `make image`, as the cluster can pull it; " DEFAULT_IMAGE " if unset" \
    }
#define OPERATOR_CONFIG_FLAG                                                            \
    {                                                                                   \
        "operator-config", 0, "F", "a config file for the operator, put in a ConfigMap" \
    }
#define NO_DEPLOYMENT_FLAG                                                                           \
    {                                                                                                \
        "no-deployment", 0, NULL, "leave out the operator's Deployment, for one that runs elsewhere" \
    }

/* Each of these adds objects, in the order in which to apply them. Those that return a status have printed
 * any failure. */
int installation_add_crds(json_t *objects, const struct invocation *invocation);
/* The operator comes with Muster's own CRDs. */
int installation_add_operator(json_t *objects, const struct invocation *invocation);
/* The access is what the gateway needs in a member. */
void installation_add_access(json_t *objects);
void installation_add_gateway(json_t *objects, const char *image);
