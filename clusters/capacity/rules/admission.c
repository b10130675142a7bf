#include "clusters/capacity/rules/admission.h"

#include "api/kube/names.h"
#include "api/objects/claim_editions.h"
#include "api/objects/companion.h"
#include "api/render/profile.h"
#include "base/clock.h"
#include "clusters/capacity/model/devices.h"
#include "clusters/capacity/model/fillers.h"
#include "clusters/capacity/model/gpu_sharing.h"
#include "clusters/capacity/rules/profiles.h"
#include "clusters/capacity/rules/volumes.h"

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

static const char *priority_class_of(const struct admitted_pod *pod)
{
    return text_or(tree_text(pod->changes, "priorityClassName"), pod->role->priority_class);
}

/* Another scheduler has its own idea of whom to evict. */
static int64_t find_priority(const struct snapshot *snapshot, const struct admitted_pod *pod)
{
    const json_t *value = json_object_get(snapshot->priorities, text_or(priority_class_of(pod), ""));

    return json_is_null(value) || pod->role->scheduler || pod->unlisted.count ? DISPLACES_NONE
                                                                              : json_integer_value(value);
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
    if (priority_class_of(pod))
        labels_add(&pod->scopes, "PriorityClass", priority_class_of(pod));
}

static void add_tolerations(const struct snapshot *snapshot, struct admitted_pod *pod)
{
    for (size_t i = 0; pod->runtime && i < pod->runtime->rules.tolerations.count; i++)
        taints_add(&pod->added.tolerations, &pod->runtime->rules.tolerations.items[i]);
    for (size_t i = 0; snapshot->tolerates_devices && i < pod->requests.count; i++)
        if (resource_is_extended(pod->requests.items[i].name))
            taints_add(&pod->added.tolerations, &(struct taint){.key = (char *)pod->requests.items[i].name,
                                                                .value = "",
                                                                .effect = "NoSchedule",
                                                                .any_value = true});
}

static int count_sharers(const struct gang *gang, const char *claim)
{
    int pods = 0;

    for (int i = 0; i < gang->role_count; i++)
        pods += tree_find(gang->roles[i].also.device_claims, "resourceClaimName", claim)
                    ? gang->roles[i].count
                    : 0;
    return max_int(pods, 1);
}

static const json_t *companions_at_hand(const struct snapshot *snapshot, const struct gang *gang)
{
    return json_object_get(snapshot->companions, gang->namespace);
}

/* A webhook that asks for a network by a resource knows that new nodes will have it, though no pool says so.
 */
static void change_amounts(const struct snapshot *snapshot, struct resources *amounts,
                           const json_t *difference)
{
    resources_auto more = {0};

    resources_read(&more, difference);
    ARRAY_EACH(amount, more.items, more.count)
        if (!resource_is_extended(amount->name) || resource_is_accelerator(amount->name) ||
            snapshot_offers(snapshot, amount->name))
            resources_set(amounts, amount->name,
                          max64(quantity_add(resources_get(amounts, amount->name), amount->value), 0));
}

/* `devices` are those of a template that the gateway keeps, as the job will get it. They count whatever copy
 * the cluster has. */
static json_t *describe_claim(const struct snapshot *snapshot, const struct snapshot_namespace *namespace,
                              const char *key, const json_t *devices)
{
    if (devices && snapshot->knows_devices && snapshot->device_asks)
        return devices_describe_claim(snapshot->device_asks, devices);
    return namespace ? json_incref(json_object_get(namespace->device_claims, key)) : NULL;
}

/* Neither quotas nor admission's tolerations see claimed devices as the resources that they are counted
 * as. */
static void add_devices(const struct snapshot *snapshot, const struct snapshot_namespace *namespace,
                        const struct gang *gang, struct admitted_pod *pod)
{
    TREE_EACH(entry, pod->role->also.device_claims) {
        const char *shared = tree_text(entry, "resourceClaimName"),
                   *name = text_or(shared, text_or(tree_text(entry, "resourceClaimTemplateName"), ""));
        const json_t *facts = shared ? NULL
                                     : json_object_get(companions_at_hand(snapshot, gang),
                                                       FORMAT(KIND_CLAIM_TEMPLATE "/%s", name)),
                     *note = shared ? NULL : json_object_get(gang->sent_templates, name),
                     *devices = claim_editions_devices(facts, note);

        pod->may_keep_edition |= note ? !devices : json_array_size(tree_get(facts, "editions")) > 0;
        /* The cluster's copy of that name may be of any other edition. */
        if (facts && note && !devices) {
            pod->unproven = "it keeps an earlier edition of its claim template";
            continue;
        }
        json_auto_t *claim = describe_claim(snapshot, namespace,
                                            FORMAT("%s/%s", shared ? "claim" : "template", name), devices);
        int64_t sharers = shared ? count_sharers(gang, shared) : 1;
        resources_auto whole = {0};

        resources_read(&whole, tree_get(claim, "requests"));
        for (size_t i = 0; i < whole.count; i++)
            whole.items[i].value =
                (whole.items[i].value / QUANTITY_ONE + sharers - 1) / sharers * QUANTITY_ONE;
        resources_add(&pod->claimed, &whole, 1);
        if (!claim && !shared && companion_for_claim_template(companions_at_hand(snapshot, gang), name))
            pod->unproven = "its claim template is yet to be made there";
        else if (!claim && snapshot->knows_devices)
            text_replace(&pod->missing,
                         FORMAT("%s %s", shared ? "ResourceClaim" : "ResourceClaimTemplate", name));
        else if (tree_get(claim, "missing"))
            text_replace(&pod->missing, tree_text(claim, "missing"));
        else if (!claim)
            pod->unproven = "its cluster's devices are not known";
        else if (shared)
            pod->unproven = "it shares a device claim";
        else if (tree_true(claim, "unproven"))
            pod->unproven = "a device claim of it cannot be evaluated";
    }
    if (pod->may_keep_edition)
        change_amounts(snapshot, &pod->claimed, tree_get(pod->changes, "claimed"));
    resources_add(&pod->requests, &pod->claimed, 1);
}

static void add_changes(const struct snapshot *snapshot, struct admitted_pod *pod, struct resources *limits)
{
    const json_t *changes =
        pod->role->changes ? pod->role->changes : json_object_get(snapshot->pod_changes, pod->role->key);

    if (!json_object_size(changes))
        return;
    pod->changes = json_incref((json_t *)changes);
    change_amounts(snapshot, &pod->requests, tree_get(changes, "requests"));
    change_amounts(snapshot, limits, tree_get(changes, "limits"));
    node_rules_read(&pod->added, changes);
    node_rules_read_terms(&pod->added, tree_get(changes, "nodeTerms"));
    if (tree_get(changes, "unproven"))
        pod->unproven = tree_is(changes, "unproven", "refused")
                            ? "a webhook refuses a dry run of its pods"
                            : "admission gives its pods volumes, devices or rules about other pods";
}

/* Only an operator, which has the whole job, knows the ports that a pod would take on its node. */
static void add_profiles(const struct snapshot *snapshot, struct admitted_pod *pod)
{
    TREE_EACH(profile, pod->profiles.chosen) {
        if (!profile_only_tolerates(profile))
            taints_read(&pod->added.tolerations, tree_get(profile, "pod.spec.tolerations"));
        if (snapshot->cluster && tree_true(profile, "pod.spec.hostNetwork") && !pod->role->sort->ports.count)
            pod->unproven = "its profile gives it the host's network, where its ports may be taken";
    }
}

static void leave_to_scheduler(const struct snapshot *snapshot, struct admitted_pod *pod)
{
    ARRAY_EACH(amount, pod->requests.items, pod->requests.count) {
        if (!amount->value || !gang_role_may_leave_unlisted(pod->role, amount->name) ||
            snapshot_offers(snapshot, amount->name))
            continue;
        resources_set(&pod->unlisted, amount->name, amount->value);
        amount->value = 0;
        pod->unproven = "it asks for what no node lists, and only another scheduler can fit";
    }
}

int64_t admission_priority(const struct gang *gang, const struct admitted_pod *pods)
{
    int64_t lowest = INT64_MAX;

    for (int i = 0; i < gang->role_count; i++)
        if (gang->roles[i].count + gang->roles[i].extra)
            lowest = min64(lowest, pods[i].priority);
    return lowest == INT64_MAX ? DISPLACES_NONE : lowest;
}

int admission_gpu_part(const struct admitted_pod *pod, const struct node_class *class)
{
    resources_auto all = {0};

    if (!class)
        return QUANTITY_ONE;
    if (!pod->unlisted.count)
        return gpu_part_of(class, &pod->requests);
    resources_add(&all, &pod->requests, 1);
    resources_add(&all, &pod->unlisted, 1);
    return gpu_part_of(class, &all);
}

struct admitted_pod *admission_pods(const struct snapshot *snapshot, const struct gang *gang)
{
    const struct snapshot_namespace *namespace = snapshot_namespace(snapshot, gang->namespace);
    struct admitted_pod *pods = xcalloc((size_t)gang->role_count, sizeof *pods);

    for (int i = 0; i < gang->role_count; i++) {
        struct admitted_pod *pod = &pods[i];
        demand_auto profiled = {0};
        resources_auto limits = {0};
        bool has_quota = namespace && namespace->quota_count;

        pod->role = &gang->roles[i];
        pod->runtime = snapshot_runtime(snapshot, pod->role->runtime_class);
        if (gang_role_takes_profiles(gang, pod->role))
            pod->profiles = gang->profiles;
        if (json_array_size(pod->profiles.chosen))
            profiles_add_demand(&profiled, &pod->role->demand, pod->profiles.chosen);
        pod->openers = gang->profiles.chosen;
        add_profiles(snapshot, pod);
        demand_total(profiled.count ? &profiled : &pod->role->demand,
                     snapshot_defaults(snapshot, gang->namespace, pod->role->runtime_class), &pod->requests,
                     has_quota ? &limits : NULL);
        add_changes(snapshot, pod, &limits);
        if (has_quota)
            charge_for(pod, &limits);
        add_tolerations(snapshot, pod);
        leave_to_scheduler(snapshot, pod);
        pod->priority = find_priority(snapshot, pod);
        add_devices(snapshot, namespace, gang, pod);
        volumes_admit(snapshot, gang, pod);
        pod->wants_device = resources_accelerators(&pod->requests) > 0;
    }
    return pods;
}

void admission_pods_free(struct admitted_pod *pods, int count)
{
    for (int i = 0; pods && i < count; i++) {
        resources_clear(&pods[i].requests);
        resources_clear(&pods[i].charge);
        labels_clear(&pods[i].scopes);
        node_rules_clear(&pods[i].added);
        json_decref(pods[i].changes);
        volumes_clear(&pods[i]);
        resources_clear(&pods[i].claimed);
        resources_clear(&pods[i].unlisted);
        free(pods[i].missing);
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

bool admission_has_object(const struct snapshot *snapshot, const struct gang *gang, const char *kind,
                          const char *name, struct refusal *refusal)
{
    const struct snapshot_namespace *namespace = snapshot_namespace(snapshot, gang->namespace);
    const json_t *known = companions_at_hand(snapshot, gang),
                 *companion = known ? json_object_get(known, FORMAT("%s/%s", kind, name)) : NULL;
    const char *home = gang->roams ? NULL : tree_text(companion, "home");

    if (home && !text_equal(home, snapshot->cluster)) {
        refusal_set(refusal, "VolumesElsewhere", "lacks the data of claim %s, which is on %s", name, home);
        return false;
    }
    bool lacks = text_equal(kind, "PriorityClass")
                     ? snapshot->priorities && !json_object_get(snapshot->priorities, name)
                     : namespace && snapshot_lacks_object(namespace->objects, kind, name);
    /* Secrets are not listed: the operator asks after each one that a job needs. */
    if (!namespace || companion || text_equal(kind, "Secret") || !lacks)
        return true;
    refusal_set(refusal, "MissingObject", "%s %s does not exist", kind, name);
    return false;
}

static bool has_profiles_volumes(const struct snapshot *snapshot, const struct gang *gang,
                                 struct refusal *refusal)
{
    TREE_EACH(profile, gang->profiles.chosen)
        TREE_EACH(volume, tree_get(profile, "pod.spec.volumes")) {
            const char *map = tree_true(volume, "configMap.optional") ? NULL
                                                                      : tree_text(volume, "configMap.name"),
                       *claim = tree_text(volume, "persistentVolumeClaim.claimName");

            if ((map && !admission_has_object(snapshot, gang, "ConfigMap", map, refusal)) ||
                (claim && !admission_has_object(snapshot, gang, "PersistentVolumeClaim", claim, refusal)))
                return false;
        }
    return true;
}

bool admission_allows(const struct snapshot *snapshot, const struct gang *gang,
                      const struct admitted_pod *pods, const int *counts, struct refusal *refusal)
{
    const struct snapshot_namespace *namespace = snapshot_namespace(snapshot, gang->namespace);

    if (!namespace) {
        refusal_set(refusal, "NoNamespace", "namespace %s does not exist", gang->namespace);
        return false;
    }
    autofree char *no_profile = NULL;
    if (snapshot->cluster && !gang->profiles.chosen &&
        !profile_may_be_asked_for(snapshot->companions, gang->namespace, gang->profiles.asked, &no_profile)) {
        refusal_set(refusal, "MissingObject", "%s", no_profile);
        return false;
    }
    for (int i = 0; i < gang->role_count; i++)
        if (gang->roles[i].runtime_class && !pods[i].runtime) {
            refusal_set(refusal, "MissingObject", "RuntimeClass %s does not exist",
                        gang->roles[i].runtime_class);
            return false;
        }
    for (int i = 0; i < gang->role_count; i++)
        if (pods[i].missing) {
            refusal_set(refusal, "MissingObject", "%s does not exist", pods[i].missing);
            return false;
        }
    for (size_t i = 0; i < gang->needs.count; i++)
        if (!admission_has_object(snapshot, gang, gang->needs.items[i].key, gang->needs.items[i].value,
                                  refusal))
            return false;
    for (size_t i = 0; i < namespace->quota_count; i++)
        if (!quota_holds(&namespace->quotas[i], gang, pods, counts, refusal))
            return false;
    return has_profiles_volumes(snapshot, gang, refusal);
}

static struct node_view view_of(const struct snapshot *snapshot, const struct node_class *class)
{
    bool real = node_state_is_real(class->state);

    /* A node that does not exist yet cannot be the one that a pod names. */
    return (struct node_view){.name = real ? class->name : "",
                              .labels = &class->labels,
                              .unknown = real ? &snapshot->unknown_labels : NULL,
                              .taints = &class->taints,
                              .any_labels = class->invented};
}

bool admission_selects(const struct snapshot *snapshot, const struct admitted_pod *pod,
                       const struct node_class *class, char **why)
{
    struct node_view node = view_of(snapshot, class);
    autofree char *unmet = NULL;

    if (pod->changes && !node_rules_select(&pod->added, &node, why ? &unmet : NULL)) {
        if (why)
            *why = xasprintf("no node matches %s, which the cluster adds to its pods", unmet);
        return false;
    }
    if (node_rules_select_beside(&pod->role->rules, &pod->added, &node, why ? &unmet : NULL) &&
        (!pod->runtime || node_rules_select(&pod->runtime->rules, &node, why ? &unmet : NULL)))
        return true;
    if (why)
        *why = xasprintf("no node matches %s", unmet);
    return false;
}

static bool serves(const struct snapshot *snapshot, const struct admitted_pod *pod,
                   const struct node_class *class, char **why)
{
    struct node_view node = view_of(snapshot, class);
    const char *by_claim = pod->wants_device ? labels_get(&class->labels, LABEL_ONLY_BY_CLAIM) : NULL;

    if (by_claim && resources_get(&pod->requests, by_claim) > resources_get(&pod->claimed, by_claim)) {
        if (why)
            *why = xasprintf("its nodes give %s only to device claims", by_claim);
        return false;
    }
    ARRAY_EACH(volume, pod->volumes, pod->volume_count) {
        autofree char *unmet = NULL;

        if (node_rules_select(&volume->reach, &node, why ? &unmet : NULL))
            continue;
        if (why)
            *why = xasprintf("volume %s can be reached only from nodes with %s",
                             text_or(volume->claim, "(ephemeral)"), unmet);
        return false;
    }
    return true;
}

static const struct taint *find_untolerated(const struct admitted_pod *pod, const struct node_class *class)
{
    const struct taint *taint =
        taints_untolerated(&class->taints, &pod->role->rules.tolerations, &pod->added.tolerations);
    struct taints all = {0};

    if (!taint || !pod->openers)
        return taint;
    ARRAY_EACH(each, pod->added.tolerations.items, pod->added.tolerations.count)
        taints_add(&all, each);
    profiles_open(&all, pod->openers, class);
    taint = taints_untolerated(&class->taints, &pod->role->rules.tolerations, &all);
    taints_clear(&all);
    return taint;
}

enum exclusion admission_exclusion(const struct snapshot *snapshot, const struct admitted_pod *pod,
                                   const struct node_class *class, char **why)
{
    if (!admission_selects(snapshot, pod, class, why))
        return NOT_SELECTED;
    if (!serves(snapshot, pod, class, why) ||
        (pod->profiles.chosen && !profiles_allow(&pod->profiles, class, why)))
        return NOT_SERVED;
    if (class->state == NODE_NOT_READY || class->state == NODE_CORDONED) {
        const char *cordoned =
            class->left_out ? "left out for their faults; `muster node list` tells of those" : "cordoned";

        if (why)
            *why = xasprintf("the nodes that would fit are %s",
                             class->state == NODE_NOT_READY ? "not ready" : cordoned);
        return NOT_AVAILABLE;
    }
    const struct taint *taint = find_untolerated(pod, class);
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

bool admission_is_like_previous(const struct admitted_pod *pod)
{
    if (!pod->role->has_previous_rules || pod->profiles.chosen != pod[-1].profiles.chosen ||
        pod->volume_count || pod[-1].volume_count || pod->claimed.count || pod[-1].claimed.count ||
        pod->requests.count != pod[-1].requests.count ||
        (pod->changes != pod[-1].changes && !json_equal(pod->changes, pod[-1].changes)))
        return false;
    /* Tolerations and devices go by which resources are asked for. */
    for (size_t i = 0; i < pod->requests.count; i++)
        if (!text_equal(pod->requests.items[i].name, pod[-1].requests.items[i].name) ||
            !pod->requests.items[i].value != !pod[-1].requests.items[i].value)
            return false;
    return true;
}

int admission_slots(const struct resources *room, const struct resources *requests)
{
    int64_t slots = JOB_MOST_PODS;

    for (size_t i = 0; i < requests->count && slots > 0; i++)
        if (requests->items[i].value > 0)
            slots = min64(slots, resources_get(room, requests->items[i].name) / requests->items[i].value);
    return (int)max64(slots, 0);
}
