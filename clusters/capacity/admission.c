#include "clusters/capacity/admission.h"

#include "base/clock.h"

void refusal_set(struct refusal *refusal, const char *reason, const char *format, ...)
{
    va_list args;

    if (!refusal)
        return;
    va_start(args, format);
    char *message = text_vformat(format, args);
    va_end(args);
    free(refusal->message);
    *refusal = (struct refusal){reason, message};
}

void refusal_clear(struct refusal *refusal)
{
    free(refusal->message);
    *refusal = (struct refusal){0};
}

static void charge_for(struct admitted_pod *pod, const struct resources *limits)
{
    bool best_effort = !resources_get(&pod->requests, "cpu") && !resources_get(&pod->requests, "memory");

    for (size_t i = 0; i < pod->requests.count; i++) {
        const struct amount *request = &pod->requests.items[i];
        resources_set(&pod->charge,
                      text_equal(request->name, "pods") ? "pods" : FORMAT("requests.%s", request->name),
                      request->value);
    }
    for (size_t i = 0; i < limits->count; i++)
        if (!resource_is_extended(limits->items[i].name))
            resources_set(&pod->charge, FORMAT("limits.%s", limits->items[i].name), limits->items[i].value);
    labels_add(&pod->scopes, pod->role->terminating ? "Terminating" : "NotTerminating", "");
    labels_add(&pod->scopes, best_effort ? "BestEffort" : "NotBestEffort", "");
    if (pod->role->priority_class)
        labels_add(&pod->scopes, "PriorityClass", pod->role->priority_class);
}

static void add_tolerations(const struct site *site, struct admitted_pod *pod)
{
    for (size_t i = 0; pod->runtime && i < pod->runtime->rules.tolerations.count; i++)
        taints_add(&pod->tolerations, &pod->runtime->rules.tolerations.items[i]);
    for (size_t i = 0; site->tolerates_devices && i < pod->requests.count; i++)
        if (resource_is_extended(pod->requests.items[i].name))
            taints_add(&pod->tolerations,
                       &(struct taint){(char *)pod->requests.items[i].name, "", "NoSchedule", true});
}

struct admitted_pod *admission_pods(const struct site *site, const struct gang *gang)
{
    const struct site_namespace *namespace = site_namespace(site, gang->namespace);
    struct admitted_pod *pods = xcalloc((size_t)gang->role_count, sizeof *pods);

    for (int i = 0; i < gang->role_count; i++) {
        struct admitted_pod *pod = &pods[i];
        struct demand_defaults defaults = {0};
        resources_auto limits = {0};
        bool has_quota = namespace && namespace->quota_count;

        pod->role = &gang->roles[i];
        pod->runtime = site_runtime(site, pod->role->runtime_class);
        if (namespace)
            defaults = (struct demand_defaults){&namespace->default_requests, &namespace->default_limits};
        if (pod->runtime)
            defaults.overhead = &pod->runtime->overhead;
        demand_total(&pod->role->demand, defaults, &pod->requests, has_quota ? &limits : NULL);
        if (has_quota)
            charge_for(pod, &limits);
        pod->wants_device = resources_accelerators(&pod->requests) > 0;
        add_tolerations(site, pod);
    }
    return pods;
}

void admission_pods_free(struct admitted_pod *pods, int count)
{
    for (int i = 0; pods && i < count; i++) {
        resources_clear(&pods[i].requests);
        resources_clear(&pods[i].charge);
        labels_clear(&pods[i].scopes);
        taints_clear(&pods[i].tolerations);
    }
    free(pods);
}

static bool quota_holds(const struct quota *quota, const struct gang *gang, const struct admitted_pod *pods,
                        const int *counts, struct refusal *refusal)
{
    resources_auto total = {0};

    if (!quota->scopes.count)
        resources_add(&total, &gang->objects, 1);
    for (int i = 0; i < gang->role_count; i++)
        if (!selector_mismatch(&quota->scopes, &pods[i].scopes))
            resources_add(&total, &pods[i].charge, counts[i]);
    for (size_t i = 0; i < quota->left.count; i++) {
        const struct amount *left = &quota->left.items[i];
        int64_t wanted = resources_get(&total, left->name);

        if (wanted > max64(left->value, 0)) {
            refusal_set(refusal, "QuotaExceeded", "the gang needs %s of %s, and ResourceQuota %s has %s left",
                        quantity_format(wanted).text, left->name, quota->name,
                        quantity_format(max64(left->value, 0)).text);
            return false;
        }
    }
    return true;
}

bool admission_allows(const struct site *site, const struct gang *gang, const struct admitted_pod *pods,
                      const int *counts, struct refusal *refusal)
{
    const struct site_namespace *namespace = site_namespace(site, gang->namespace);

    if (!namespace) {
        refusal_set(refusal, "NoNamespace", "namespace %s does not exist", gang->namespace);
        return false;
    }
    for (int i = 0; i < gang->role_count; i++)
        if (gang->roles[i].runtime_class && !pods[i].runtime) {
            refusal_set(refusal, "MissingObject", "RuntimeClass %s does not exist",
                        gang->roles[i].runtime_class);
            return false;
        }
    for (size_t i = 0; i < gang->needs.count; i++) {
        const struct label *need = &gang->needs.items[i];
        const char *listed = text_equal(need->key, "PriorityClass") ? site->objects : namespace->objects;

        /* Secrets are not listed: the operator asks after each one that a job needs. */
        if (!text_equal(need->key, "Secret") && site_lacks_object(listed, need->key, need->value)) {
            refusal_set(refusal, "MissingObject", "%s %s does not exist", need->key, need->value);
            return false;
        }
    }
    for (size_t i = 0; i < namespace->quota_count; i++)
        if (!quota_holds(&namespace->quotas[i], gang, pods, counts, refusal))
            return false;
    return true;
}

enum exclusion admission_exclusion(const struct site *site, const struct admitted_pod *pod,
                                   const struct node_class *class, char **why)
{
    bool real = node_state_is_real(class->state);
    /* A node that does not exist yet cannot be the one that a pod names. */
    struct node_view node = {real ? class->name : "", &class->labels, real ? &site->unknown_labels : NULL,
                             &class->taints};
    autofree char *unmet = NULL;

    if (!node_rules_select(&pod->role->rules, &node, why ? &unmet : NULL) ||
        (pod->runtime && !node_rules_select(&pod->runtime->rules, &node, why ? &unmet : NULL))) {
        if (why)
            *why = xasprintf("no node matches %s", unmet);
        return NOT_SELECTED;
    }
    if (class->state == NODE_NOT_READY || class->state == NODE_CORDONED) {
        if (why)
            *why = xasprintf("the nodes that would fit are %s",
                             class->state == NODE_CORDONED ? "cordoned" : "not ready");
        return NOT_AVAILABLE;
    }
    const struct taint *taint =
        taints_untolerated(&class->taints, &pod->role->rules.tolerations, &pod->tolerations);
    if (taint) {
        if (why)
            *why = xasprintf("taint %s%s%s is not tolerated", taint->key, *taint->value ? "=" : "",
                             taint->value);
        return NOT_TOLERATED;
    }
    if (class->state != NODE_RESTING)
        return NOT_EXCLUDED;
    if (why)
        *why = xasprintf("pool %s failed to grow, and rests until %s", class->pool,
                         clock_format(class->resting_until).text);
    return NOT_AVAILABLE;
}

int admission_slots(const struct resources *room, const struct resources *requests)
{
    int64_t slots = JOB_MOST_PODS;

    for (size_t i = 0; i < requests->count && slots > 0; i++)
        if (requests->items[i].value > 0)
            slots = min64(slots, resources_get(room, requests->items[i].name) / requests->items[i].value);
    return (int)max64(slots, 0);
}
