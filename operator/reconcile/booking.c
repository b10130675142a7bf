#include "api/kube/names.h"
#include "operator/reconcile/pass.h"

/* GKE keeps other pods off the nodes of a queued request with this taint. */
#define QUEUED_TAINT "cloud.google.com/gke-queued"
/* This condition is true of a job from its first queued request on. */
#define CONDITION_QUEUED "QueuedProvisioning"

static const char *class_of(const struct pass *pass)
{
    return tree_text(pass->status->growth, "class");
}

static bool has_queued(const struct pass *pass)
{
    return tree_is(tree_find(pass->status->conditions, "type", CONDITION_QUEUED), "status", "True");
}

/* A request cannot be changed, so each round's has a name of its own. */
static char *request_name(const struct pass *pass)
{
    return xasprintf("%s-%d", pass->job->name, pass->status->round);
}

static void tolerate(json_t *pod, const char *key)
{
    json_array_append_new(tree_array(pod, "spec.tolerations"),
                          json_pack("{s:s,s:s}", "key", key, "operator", "Exists"));
}

void booking_recall(struct pass *pass)
{
    struct taint queued = {QUEUED_TAINT, "", "NoSchedule", true};

    for (int i = 0; has_queued(pass) && i < pass->input->gang->role_count; i++) {
        struct taints *tolerations = &pass->input->gang->roles[i].rules.tolerations;

        if (taints_untolerated(&(struct taints){&queued, 1}, tolerations, NULL))
            taints_add(tolerations, &queued);
    }
}

/* A queued request takes one pod set. It is of the largest pods, and of enough of them to bring every node.
 */
void booking_begin(struct pass *pass)
{
    const struct fit *fit = &pass->plan->fit;
    const struct spot *lead = NULL;
    int pods = 0;

    if (!text_equal(class_of(pass), QUEUED_PROVISIONING))
        return;
    ARRAY_EACH(spot, fit->spots, fit->spot_count)
        if (!node_state_is_real(spot->group->class->state) &&
            (!lead || resources_accelerators(&fit->pods[spot->role].requests) >
                          resources_accelerators(&fit->pods[lead->role].requests)))
            lead = spot;
    if (!lead)
        return;
    const struct resources *requests = &fit->pods[lead->role].requests;
    ARRAY_EACH(spot, fit->spots, fit->spot_count)
        pods += spot->group == lead->group && resources_equal(&fit->pods[spot->role].requests, requests)
                    ? spot->pods
                    : 0;
    pods = max_int(pods, (fit->new_nodes - 1) * admission_slots(&lead->group->free, requests) + 1);
    tree_set(pass->status->growth, "podSet",
             json_pack("{s:s,s:i}", "role", pass->job->roles[lead->role].name, "pods", pods));
    status_note(pass->status, CONDITION_QUEUED, "Requested", "its pods may use nodes of queued requests",
                pass->now);
    booking_recall(pass);
}

/* Admission adds tolerations to pods, and never to a template. */
static json_t *render_template(const struct pass *pass, const json_t *part, const char *name)
{
    struct render render = pass_render(pass);
    json_auto_t *pod = placeholders_render(pass, part, name);
    demand_auto demand = {0};
    resources_auto requests = {0};
    bool queued = text_equal(class_of(pass), QUEUED_PROVISIONING);

    demand_read(&demand, tree_get(pod, "spec"));
    demand_total(&demand, (struct demand_defaults){0}, &requests, NULL);
    for (size_t i = 0; i < requests.count && (queued || pass->input->snapshot->tolerates_devices); i++)
        if (resource_is_extended(requests.items[i].name))
            tolerate(pod, requests.items[i].name);
    tolerate(pod, QUEUED_TAINT);
    json_t *template =
        render_child(&render, CHILD_POD_TEMPLATE, name,
                     json_pack("{s:{s:{s:O},s:O}}", "template", "metadata", "labels",
                               tree_get(pod, "metadata.labels"), "spec", tree_get(pod, "spec")));
    tree_set_entry(template, "metadata.labels", "cloud.google.com/apply-warden-policies",
                   queued ? "true" : NULL);
    return template;
}

void booking_keep(struct pass *pass)
{
    const json_t *only = tree_get(pass->status->growth, "podSet");
    struct render render = pass_render(pass);

    if (!class_of(pass))
        return;
    autofree char *name = request_name(pass);
    json_t *spec = json_pack("{s:s}", "provisioningClassName", class_of(pass));
    TREE_EACH_FIELD(note, tree_get(pass->job->object, "metadata.annotations"))
        if (text_starts(note.key, KUEUE_PARAMETER_PREFIX))
            json_object_set(tree_object(spec, "parameters"), note.key + strlen(KUEUE_PARAMETER_PREFIX),
                            note.value);
    TREE_EACH(part, tree_get(pass->status->growth, "parts")) {
        if (!tree_get(part, "pool") || (only && !tree_is(part, "role", tree_text(only, "role"))))
            continue;
        autofree char *template = xasprintf("%s-%zu", name, TREE_INDEX(part));

        json_array_append_new(pass->wanted, render_template(pass, part, template));
        json_array_append_new(tree_array(spec, "podSets"),
                              json_pack("{s:O,s:{s:s}}", "count", tree_get(only ? only : part, "pods"),
                                        "podTemplateRef", "name", template));
    }
    json_array_append_new(pass->wanted, render_child(&render, CHILD_PROVISIONING_REQUEST, name,
                                                     json_pack("{s:o}", "spec", spec)));
}

bool booking_consume(const struct pass *pass, int role, json_t *pod)
{
    bool booked = false;

    TREE_EACH(part, class_of(pass) ? tree_get(pass->status->growth, "parts") : NULL)
        booked |= tree_get(part, "pool") && tree_is(part, "role", pass->job->roles[role].name);
    if (pod && (booked || has_queued(pass)))
        tolerate(pod, QUEUED_TAINT);
    if (!booked || !pod)
        return booked;
    autofree char *name = request_name(pass);
    tree_set_entry(pod, "metadata.annotations", "autoscaling.x-k8s.io/consume-provisioning-request", name);
    tree_set_entry(pod, "metadata.annotations", "autoscaling.x-k8s.io/provisioning-class-name",
                   class_of(pass));
    return true;
}

void booking_follow(struct pass *pass, struct provisioning_progress *progress)
{
    autofree char *name = request_name(pass);

    booking_keep(pass);
    TREE_EACH(part, tree_get(pass->status->growth, "parts"))
        progress->unbound[max_int(job_role(pass->job, tree_text(part, "role")), 0)] +=
            (int)tree_int(part, "pods", 0);
    for (size_t i = 0; i < pass->input->child_count; i++) {
        const struct observed_child *child = pass->input->children[i];

        if (child->type != CHILD_PROVISIONING_REQUEST || !text_equal(child->name, name))
            continue;
        progress->complete = child->provisioned;
        progress->failure = child->failure;
        /* Waiting is what a queued request is for. */
        progress->stall = text_equal(class_of(pass), QUEUED_PROVISIONING) ? NULL : child->unmet;
    }
}
