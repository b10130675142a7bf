#include "api/kube/names.h"
#include "operator/reconcile/pass.h"

static void prefer(json_t *pod, const char *node)
{
    json_array_append_new(
        tree_array(pod, "spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution"),
        json_pack("{s:i,s:{s:[{s:s,s:s,s:[s]}]}}", "weight", 100, "preference", "matchFields", "key",
                  "metadata.name", "operator", "In", "values", node));
}

/* A webhook may pass over a placeholder, and none sees a ProvisioningRequest's template. One that does act
 * must find nothing in its way, so the stand-in gets the real pod's rules, and no container. */
static void follow_admission(const struct pass *pass, int role, json_t *pod)
{
    const json_t *changes = pass->status->roles[role].pod_changes;

    TREE_EACH_FIELD(note, tree_get(pass->job->roles[role].template, "metadata.annotations"))
        if (annotation_is_off(json_string_value(note.value)))
            json_object_set(tree_object(pod, "metadata.annotations"), note.key, note.value);
    TREE_EACH_FIELD(entry, tree_get(changes, "nodeSelector"))
        json_object_set(tree_object(pod, "spec.nodeSelector"), entry.key, entry.value);
    TREE_EACH(toleration, tree_get(changes, "tolerations"))
        json_array_append(tree_array(pod, "spec.tolerations"), toleration);
    if (json_array_size(tree_get(changes, "nodeTerms")))
        tree_copy(
            pod,
            "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms",
            changes, "nodeTerms");
}

/* The requests of a whole pod stay the same whether or not containers are injected into it. */
static void ask_as_admitted(const struct pass *pass, int role, json_t *pod)
{
    static const char *const names[] = {"cpu", "memory"};
    const struct gang_role *own = &pass->input->gang->roles[role];
    struct demand_defaults defaults =
        snapshot_defaults(pass->input->snapshot, pass->job->namespace, own->runtime_class);
    demand_auto demand = {0};
    resources_auto more = {0};
    resources_auto total = {0};

    resources_read(&more, tree_get(pass->status->roles[role].pod_changes, "requests"));
    defaults.overhead = &(struct resources){0};
    demand_read(&demand, tree_get(pod, "spec"));
    demand_total(&demand, defaults, &total, NULL);
    resources_add(&total, &more, 1);
    for (size_t i = 0; i < ARRAY_LEN(names) && !tree_get(pod, "spec.resources.limits"); i++)
        if (resources_get(&more, names[i]) > 0)
            tree_set_entry(pod, "spec.resources.requests", names[i],
                           quantity_format(resources_get(&total, names[i])).text);
}

/* An autoscaler reads a template as it is, so one more container asks for all that admission would add. */
static void add_admitted_container(const struct pass *pass, int role, json_t *template)
{
    resources_auto more = {0};
    json_auto_t *amounts = json_object();
    json_t *containers = tree_get(template, "spec.containers");

    resources_read(&more, tree_get(pass->status->roles[role].pod_changes, "requests"));
    ARRAY_EACH(amount, more.items, more.count)
        if (amount->value > 0)
            tree_set_entry(amounts, "", amount->name, quantity_format(amount->value).text);
    if (json_object_size(amounts))
        json_array_append_new(containers, json_pack("{s:s,s:O,s:{s:O,s:O}}", "name", "muster-admitted",
                                                    "image", tree_get(json_array_get(containers, 0), "image"),
                                                    "resources", "requests", amounts, "limits", amounts));
}

/* On trial, the fit's node is only a wish: kube-scheduler knows better. */
json_t *placeholders_render(const struct pass *pass, const json_t *part, const char *name)
{
    struct render render = pass_render(pass);
    int role = max_int(job_role(pass->job, tree_text(part, "role")), 0);
    const struct gang_role *own = &pass->input->gang->roles[role];
    const char *node = tree_text(part, "node");
    bool loose =
        node && !own->rules.node_name && (own->unpinnable || tree_get(pass->status->growth, "unproven"));
    json_t *pod = render_placeholder(&render, role, name, loose ? NULL : node);

    if (role < pass->plan->fit.role_count && pass->plan->fit.pods[role].unlisted.count &&
        pass->status->scheduler == GANG_OWN && !render.use_default_scheduler)
        tree_set(pod, "spec.schedulerName", tree_string(own->scheduler));
    follow_admission(pass, role, pod);
    (tree_get(pass->status->growth, "class") ? add_admitted_container : ask_as_admitted)(pass, role, pod);
    if (loose)
        prefer(pod, node);
    else if (node)
        pass_secure_pin(pass, role, node, pod);
    if (json_object_size(tree_get(part, "selector")))
        json_object_update(tree_object(pod, "spec.nodeSelector"), tree_get(part, "selector"));
    pass_note_devices(pass, role, pod);
    return pod;
}

static const struct observed_pod *find(const struct pass *pass, const char *name)
{
    for (size_t i = 0; i < pass->input->pod_count; i++)
        if (pass->input->pods[i]->placeholder && !pass->input->pods[i]->gone &&
            text_equal(pass->input->pods[i]->name, name))
            return pass->input->pods[i];
    return NULL;
}

/* Returns false if the pool is not known by zone, so that the failure is the whole pool's. */
static bool note_failed_zones(struct pass *pass, const char *pool, const struct string_list *zones)
{
    const struct snapshot *snapshot = pass->input->snapshot;
    bool known = false;

    for (size_t i = 0; i < snapshot->group_count && zones->count; i++) {
        const struct node_class *class = snapshot->groups[i]->class;

        if (node_state_is_real(class->state) || !text_equal(class->pool, pool) ||
            !string_list_has(zones, labels_get(&class->labels, LABEL_ZONE)))
            continue;
        known = true;
        if (tree_has_text(tree_get(pass->status->growth, "failedZones"), class->name))
            continue;
        if (!pass->plan->failed_pools)
            pass->plan->failed_pools = json_array();
        json_array_append_new(pass->plan->failed_pools, json_string(class->name));
        json_array_append_new(tree_array(pass->status->growth, "failedZones"), json_string(class->name));
    }
    return known;
}

static void heed_autoscaler(struct pass *pass, const char *pool, const struct observed_pod *pod,
                            struct provisioning_progress *progress)
{
    if (pod->scale_up_failure && note_failed_zones(pass, pool, &pod->failed_zones))
        tree_set(pass->status->growth, "zoneFailure", tree_string(pod->scale_up_failure));
    else if (pod->scale_up_failure)
        progress->failure = pod->scale_up_failure;
    progress->stall = text_or(pod->no_scale_up, progress->stall);
}

json_t *placeholders_follow(struct pass *pass, struct provisioning_progress *progress)
{
    json_t *missing = json_array();
    int ordinal = 0;
    bool ordered = false;

    progress->complete = true;
    TREE_EACH(part, tree_get(pass->status->growth, "parts"))
        for (int i = 0; i < tree_int(part, "pods", 0); i++) {
            autofree char *name = xasprintf("%s.placeholder-%d", pass->job->name, ordinal++);
            const struct observed_pod *pod = find(pass, name);

            if (!pod)
                json_array_append_new(missing, json_pack("{s:s,s:O}", "name", name, "part", part));
            else if (pod_has_ended(pod) || pod->disrupted ||
                     (pod->node_lost_at && pass_is_due(pass, pod->node_lost_at)))
                pass_discard(pass, pod);
            else if (pod->bound)
                continue;
            else if (tree_get(part, "pool"))
                heed_autoscaler(pass, tree_text(part, "pool"), pod, progress);
            else if (pod->reason)
                progress->refused = pod;
            ordered |= pod && pod->scale_up_triggered;
            progress->complete = false;
            progress->unbound[max_int(job_role(pass->job, tree_text(part, "role")), 0)]++;
        }
    /* A pool that the gang's own nodes have filled cannot grow further, and the autoscaler says that too. */
    if (ordered)
        progress->stall = NULL;
    return missing;
}

char *placeholders_describe_nodes(const struct pass *pass)
{
    struct text text = {0};

    for (int role = 0; role < pass->job->role_count; role++) {
        struct node_assignment assignment = {0};
        int ordinal = 0;

        TREE_EACH(part, tree_get(pass->status->growth, "parts"))
            for (int i = 0; i < tree_int(part, "pods", 0); i++, ordinal++) {
                const struct observed_pod *pod =
                    tree_is(part, "role", pass->job->roles[role].name)
                        ? find(pass, FORMAT("%s.placeholder-%d", pass->job->name, ordinal))
                        : NULL;

                if (pod && pod->node)
                    assignment_set(&assignment, assignment.count, 1, node_hash(pod->node->class->name));
            }
        assignment_write(&assignment, &text);
        free(assignment.hashes);
    }
    return text_take(&text);
}

void placeholders_lend_room(const struct pass *pass, int sign)
{
    for (size_t i = 0; i < pass->input->pod_count; i++) {
        const struct observed_pod *pod = pass->input->pods[i];

        if (pod->placeholder && pod->node && !pod->gone && !pod_has_ended(pod))
            resources_add(&pod->node->free, pod->requests, sign);
    }
}
