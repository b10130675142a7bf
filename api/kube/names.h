/* This folder has Kubernetes's own rules, for names, quantities, labels, a pod's demand and patches, so that
 * Muster's answers are an API server's.
 *
 * Kubernetes's rules for names, and the labels and annotations that Muster sets or reads. */
#pragma once

#include "base/text.h"

#define MUSTER_API_VERSION "muster.dev/v1"
#define DEFAULT_QUEUE "default"
#define MUSTER_NAMESPACE "muster-system"

#define LABEL_JOB_NAME "muster.dev/job-name"
#define LABEL_JOB_UID "muster.dev/job-uid"
#define LABEL_ROLE "muster.dev/role"
#define LABEL_INDEX "muster.dev/index"
#define LABEL_PLACEHOLDER "muster.dev/placeholder"
/* These are on a MusterJob that a gateway made. */
#define LABEL_GATEWAY "muster.dev/gateway"
#define LABEL_JOB_ID "muster.dev/job-id"
#define LABEL_ATTEMPT "muster.dev/attempt"

#define ANNOTATION_NAMES "muster.dev/names"
#define ANNOTATION_QUEUE "muster.dev/queue"
#define ANNOTATION_PRIORITY "muster.dev/priority"
#define ANNOTATION_CLUSTERS "muster.dev/clusters"
#define ANNOTATION_TOPOLOGY "muster.dev/topology"
#define ANNOTATION_FAILOVER "muster.dev/failover-after"
#define ANNOTATION_ELASTIC "muster.dev/elastic"
#define ANNOTATION_TOPOLOGY_PREFERRED "muster.dev/topology-preferred"
#define ANNOTATION_GROW_POOLS "muster.dev/grow-pools"
#define ANNOTATION_VOLUMES "muster.dev/volumes"
#define ANNOTATION_GANG "muster.dev/gang"
#define ANNOTATION_SUCCESS "muster.dev/success"
#define ANNOTATION_AFTER "muster.dev/after"
#define ANNOTATION_RUN_TIME "muster.dev/run-time"
#define ANNOTATION_STALL "muster.dev/stall-after"
#define ANNOTATION_PROFILE "muster.dev/profile" /* A pod has here the profiles that it got, with commas. */
#define ANNOTATION_CODE "muster.dev/code"       /* This is the digest of an uploaded archive. */
/* A Secret that has this goes with the last job that names it. */
#define ANNOTATION_TEMPORARY "muster.dev/temporary"
/* A gateway shows this on a companion whose change a cluster refuses. */
#define ANNOTATION_REFUSED "muster.dev/refused"
/* Muster keeps these on a pod. */
#define ANNOTATION_ROUND "muster.dev/round" /* The pod belongs to this start of the gang. */
#define ANNOTATION_NODE "muster.dev/node"   /* The pod's room is reserved on this node. */
/* This lists the job's own containers, with commas. Only their exits and restarts count. */
#define ANNOTATION_MAIN "muster.dev/main-container"
#define ANNOTATION_STOP_AT "muster.dev/stop-at" /* See fence.h. */
#define ANNOTATION_DEVICES "muster.dev/devices" /* The pod's device claims come to these resources. */
/* Muster keeps these on a job's other children. */
#define ANNOTATION_HASH "muster.dev/hash"     /* This is the digest of the content last written. */
#define ANNOTATION_SHARED "muster.dev/shared" /* An object of this name that exists already will do. */
/* A job of a served kind has here the status that its own shape cannot hold. */
#define ANNOTATION_STATE "muster.dev/state"
/* A MusterJob must stop at this time, unless its gateway moves it on. */
#define ANNOTATION_LEASE "muster.dev/lease"
/* This has, as JSON by name, what each of the job's claim templates held when the job was sent. */
#define ANNOTATION_SENT_TEMPLATES "gateway.muster.dev/claim-templates"
/* A normal form has here the queue that its LocalQueue led to, and the value of its WorkloadPriorityClass. */
#define ANNOTATION_KUEUE_QUEUE "gateway.muster.dev/cluster-queue"
#define ANNOTATION_KUEUE_PRIORITY "gateway.muster.dev/class-priority"
/* A ConfigMap in Muster's own namespace that holds the tails of one pod's logs has that pod's UID here. */
#define LABEL_TAIL_OF "muster.dev/tail-of"
/* A ConfigMap that names a copy of a companion has here the id of the gateway that made the copy. */
#define LABEL_RECEIPT_OF "muster.dev/receipt-of"
/* The data of such a ConfigMap, `node` and `cordoned`, are an admin's last word on that node. */
#define LABEL_NODE_ORDER "muster.dev/node-order"
/* A ConfigMap whose `epoch` is that of a gateway's present leader has that gateway's id here. */
#define LABEL_EPOCH_OF "muster.dev/epoch-of"
#define ANNOTATION_DEFAULT_CONTAINER "kubectl.kubernetes.io/default-container"

#define QUEUED_PROVISIONING "queued-provisioning.gke.io" /* This is a class of ProvisioningRequest. */

/* These are on a job. */
#define KUEUE_QUEUE "kueue.x-k8s.io/queue-name"
#define KUEUE_PRIORITY_CLASS "kueue.x-k8s.io/priority-class"
/* The rest of such a key names a parameter of the job's ProvisioningRequests. */
#define KUEUE_PARAMETER_PREFIX "provreq.kueue.x-k8s.io/"
/* These are on a pod template. */
#define KUEUE_REQUIRED_TOPOLOGY "kueue.x-k8s.io/podset-required-topology"
#define KUEUE_PREFERRED_TOPOLOGY "kueue.x-k8s.io/podset-preferred-topology"

#define LABEL_CONTROLLER_UID "batch.kubernetes.io/controller-uid"
#define JOBSET_EXCLUSIVE "alpha.jobset.sigs.k8s.io/exclusive-topology"
/* All pods of one group have the same value of this label. */
#define JOBSET_JOB_KEY "jobset.sigs.k8s.io/job-key"

/* No Node has these labels. The operator adds them to what it knows of one. */
#define LABEL_DEVICE_MODEL "muster.dev/device-model"
#define LABEL_DEVICE_MEMORY "muster.dev/device-memory" /* One GPU has this many MiB. */
#define LABEL_ONLY_BY_CLAIM \
    "muster.dev/only-by-claim" /* The value is a resource that no container can ask for on that node. */
#define LABEL_ATTACH_LIMIT "attach.muster.dev/" /* A CSI driver's name follows this. */

/* A MusterJob that its gateway is about to delete has this until the operator has let go of it. */
#define FINALIZER_RELEASE "muster.dev/release"

enum name_rule { NAME_DNS_1035, NAME_DNS_LABEL, NAME_SUBDOMAIN, NAME_LABEL_VALUE, NAME_LABEL_KEY };
enum { NAME_LONGEST_LABEL = 63 };

bool name_is_valid(const char *name, enum name_rule rule);
/* Completes "must be ...". */
const char *name_rule_text(enum name_rule rule);
size_t name_rule_longest(enum name_rule rule);

/* Returns whether this is a label by which some kind tells the pods of one job, or of one of its groups, from
 * all others. */
bool label_names_job(const char *key);

/* Returns whether an annotation with this value turns something off, such as a webhook. */
bool annotation_is_off(const char *value);

/* The nearest DNS-1035 label of at most `longest` characters. With `unique` it ends in a hash of the
 * original, so that different names stay different. NULL if `longest` leaves no room. */
char *name_repair(const char *name, size_t longest, bool unique);
