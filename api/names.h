/* Kubernetes's rules for names, and the labels and annotations that Muster sets or reads. */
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
/* On a MusterJob that a gateway made. */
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
/* Muster's own bookkeeping. */
#define ANNOTATION_ROUND "muster.dev/round"     /* pod: which start of the gang it belongs to */
#define ANNOTATION_NODE "muster.dev/node"       /* pod: where its room is reserved */
#define ANNOTATION_HASH "muster.dev/hash"       /* other children: of the content last written */
#define ANNOTATION_STATE "muster.dev/state"     /* served job: the status that its own shape cannot hold */
#define ANNOTATION_CARRIED "muster.dev/carried" /* MusterJob: the status of the attempt before */
#define ANNOTATION_RESIZE "muster.dev/resize"   /* MusterJob: the last resize request applied */

#define ANNOTATION_PREFER "muster.dev/prefer"   /* MusterJob: the node groups that the gateway counted on */
#define ANNOTATION_SEATING "muster.dev/seating" /* MusterJob: and the very nodes, where it knows them */

#define ANNOTATION_LIMITS "muster.dev/limits" /* MusterJob: each role's own `parallelism`, before grants */
#define ANNOTATION_LEASE "muster.dev/lease"   /* MusterJob: the time at which it must stop */

/* On a MusterJob that its gateway is about to delete, until the operator has let go of it. */
#define FINALIZER_RELEASE "muster.dev/release"

enum name_rule { NAME_DNS_1035, NAME_DNS_LABEL, NAME_SUBDOMAIN, NAME_LABEL_VALUE, NAME_LABEL_KEY };
enum { NAME_LONGEST_LABEL = 63 };

bool name_is_valid(const char *name, enum name_rule rule);
/* Completes "must be ...". */
const char *name_rule_text(enum name_rule rule);
size_t name_rule_longest(enum name_rule rule);

/* The nearest DNS-1035 label of at most `longest` characters. With `unique` it ends in a hash of the
 * original, so that different names stay different. NULL if `longest` leaves no room. */
char *name_repair(const char *name, size_t longest, bool unique);
