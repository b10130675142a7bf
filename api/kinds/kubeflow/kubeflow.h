/* This folder has the kinds of Kubeflow's training operator and MPI operator, and KubeDL's.
 *
 * What the kinds shaped like Kubeflow's share, KubeDL's among them. */
#pragma once

#include "api/kinds/common/reader.h"

#define KUBEFLOW_V1 "kubeflow.org/v1"
#define KUBEDL_V1 "training.kubedl.io/v1alpha1"

extern const struct family family_kubeflow, family_kubedl;

struct kubeflow_role {
    const char *name, *restart_policy;
    bool single, required;
};

struct kubeflow_shape {
    const char *container, *port_name;
    struct kubeflow_role roles[6]; /* The list ends at the first role with no name. */
    const char *clean_policy;      /* This is the default, if that is not None. */
};

/* Reads the roles, in the shape's order, and the run policy. */
void kubeflow_read(struct reader *reader, const struct kubeflow_shape *shape);
/* Makes Worker resizable within the bounds of spec.elasticPolicy, if there is one. */
void kubeflow_read_elastic(struct reader *reader);
/* The job succeeds with the first of these roles that it has; returns whether it has one. Ends in NULL. */
bool kubeflow_succeed_with(struct reader *reader, const char *when, const char *const *roles);
/* Reports a role that the framework needs and a MusterJob lacks. */
void kubeflow_require_role(const struct job *job, const char *role, struct findings *findings);
/* Declares the role's port on the main container. */
void kubeflow_wire_port(const struct wiring *wiring, const char *port_name);
