/* Definitions are the objects that say what a name in a job means: training runtimes, profiles, and Kueue's
 * LocalQueues and priority classes. A gateway keeps them as companions that go to no cluster. A set of them
 * is a tree, by kind and then by NAME or NAMESPACE/NAME, and a job is read against one. It has each as JSON
 * text, which is many times smaller than its tree. A gateway's set also has a digest of each claim template.
 */
#pragma once

#include "api/schema/findings.h"

#define TRAINER_API_VERSION "trainer.kubeflow.org/v1alpha1"
#define KIND_RUNTIME "TrainingRuntime"
#define KIND_CLUSTER_RUNTIME "ClusterTrainingRuntime"
#define KUEUE_GROUP "kueue.x-k8s.io/"
#define KUEUE_API_VERSION KUEUE_GROUP "v1beta2"
#define KIND_PROFILE "Profile"
#define KIND_LOCAL_QUEUE "LocalQueue"
#define KIND_PRIORITY_CLASS "WorkloadPriorityClass"

/* With no `text`, the entry is removed. The namespace counts only for a kind that has one. */
void definitions_set(json_t *definitions, const char *kind, const char *namespace, const char *name,
                     const char *text);
/* Sets the entry for an object from companion_read, if that is a definition. */
void definitions_add(json_t *definitions, const json_t *object);
const char *definitions_find(const json_t *definitions, const char *kind, const char *namespace,
                             const char *name);
/* A set that later changes to this one leave alone. */
json_t *definitions_copy(const json_t *definitions);
/* Adds "KIND NAME" for each that a job of this namespace can name, with commas. */
void definitions_list(const json_t *definitions, const char *kind, const char *namespace, struct text *list);
