/* What a cluster's API server will make of a gang's pods: their true demand, and whether it lets them in. */
#pragma once

#include "clusters/capacity/gang.h"
#include "clusters/capacity/site.h"

/* One role's pod, as admitted. */
struct admitted_pod {
    const struct gang_role *role;
    const struct runtime_class *runtime;
    struct taints tolerations; /* those that admission adds */
    struct resources requests;
    struct resources charge; /* against quotas, under their keys */
    struct labels scopes;    /* the quota scopes that it is in */
    bool wants_device;
};

struct refusal {
    const char *reason; /* NULL if there is none */
    char *message;
};
#define refusal_auto CLEANUP(refusal_clear) struct refusal

void refusal_set(struct refusal *refusal, const char *reason, const char *format, ...) PRINTF(3, 4);
void refusal_clear(struct refusal *refusal);

/* One for each role. */
struct admitted_pod *admission_pods(const struct site *site, const struct gang *gang);
void admission_pods_free(struct admitted_pod *pods, int count);
/* Whether the namespace and the objects that the gang needs exist, and every quota holds `counts` (by role)
 * of its pods as a whole. `refusal` may be NULL. */
bool admission_allows(const struct site *site, const struct gang *gang, const struct admitted_pod *pods,
                      const int *counts, struct refusal *refusal);

enum exclusion { NOT_SELECTED, NOT_TOLERATED, NOT_AVAILABLE, NOT_EXCLUDED };
/* Why the pod may not run on nodes of this class, whatever their room. `why` may be NULL. */
enum exclusion admission_exclusion(const struct site *site, const struct admitted_pod *pod,
                                   const struct node_class *class, char **why);
/* How many such pods the room holds. */
int admission_slots(const struct resources *room, const struct resources *requests);
