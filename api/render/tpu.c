#include "api/render/tpu.h"

#include "api/job/kind.h"
#include "api/kube/quantity.h"

#define TOPOLOGY "cloud.google.com/gke-tpu-topology"
#define SLICES "MEGASCALE_NUM_SLICES"
#define HOSTNAMES "TPU_WORKER_HOSTNAMES"

static int64_t chips_of(const json_t *container)
{
    int64_t asked = 0;

    quantity_parse(tree_entry(container, "resources.limits", "google.com/tpu"), &asked);
    return asked / QUANTITY_ONE;
}

int tpu_slice_hosts(const json_t *spec)
{
    char *rest = (char *)tree_entry(spec, "nodeSelector", TOPOLOGY);
    int64_t chips = 1, own = 0;

    TREE_EACH(container, rest ? tree_get(spec, "containers") : NULL)
        own += chips_of(container);
    while (own > 0 && *rest) {
        chips = min64(chips * min64(max64(strtol(rest, &rest, 10), 0), JOB_MOST_PODS), INT32_MAX);
        rest += *rest != '\0';
    }
    return own > 0 ? (int)max64(chips / own, 1) : 0;
}

static int hosts_of(const struct role *role)
{
    return tpu_slice_hosts(tree_get(role->template, "spec"));
}

static bool wants_one_slice(const struct role *role)
{
    TREE_EACH(container, tree_get(role->template, "spec.containers"))
        if (tree_is(tree_find(tree_get(container, "env"), "name", SLICES), "value", "1"))
            return true;
    return false;
}

/* Jobs of one host each are as often independent, so only those that claim a node pool each are joined. Ray's
 * replicas are no Jobs, and Ray joins them itself. */
static bool is_multislice(const struct role *role)
{
    return role->groups > 1 && role->replicas == hosts_of(role) &&
           (role->exclusive_topology || (role->replicas > 1 && role->batch.applies)) &&
           !wants_one_slice(role);
}

static bool lacks(const struct role *role, const char *variable)
{
    TREE_EACH(container, tree_get(role->template, "spec.containers"))
        if (chips_of(container) && !tree_find(tree_get(container, "env"), "name", variable))
            return true;
    return false;
}

bool tpu_needs_names(const struct role *role)
{
    return (hosts_of(role) > 1 && lacks(role, HOSTNAMES)) ||
           (is_multislice(role) && lacks(role, "MEGASCALE_COORDINATOR_ADDRESS"));
}

char *tpu_hostname(const struct job *job, int role, int index)
{
    char *own = job->framework->hostname ? job->framework->hostname(job, role, index) : NULL;

    return own || !tpu_needs_names(&job->roles[role]) ? own : job_pod_name(job, role, index);
}

/* Roles that fill no whole number of slices share them, as a Master of one pod and its three Workers do. */
static bool shares_slices(const struct wiring *wiring, int other, int hosts)
{
    const struct role *roles = wiring->job->roles;
    const int *sizes = wiring->render->sizes;

    return other == wiring->role ||
           (sizes[wiring->role] % hosts && sizes[other] % hosts && hosts_of(&roles[other]) == hosts &&
            text_equal(tree_entry(roles[other].template, "spec.nodeSelector", TOPOLOGY),
                       tree_entry(roles[wiring->role].template, "spec.nodeSelector", TOPOLOGY)));
}

static void add_address(struct text *list, const struct wiring *wiring, int role, int index)
{
    autofree char *host = tpu_hostname(wiring->job, role, index);
    const char *subdomain = tree_text(wiring->pod, "spec.subdomain");

    if (host && subdomain)
        text_join(list, ",", "%s.%s", host, subdomain);
}

/* Lists the hosts of the pod's slice, and returns its own position among them. */
static int list_hosts(const struct wiring *wiring, int hosts, struct text *list)
{
    const int *sizes = wiring->render->sizes;
    int position = wiring->index;

    for (int role = 0; role < wiring->role; role++)
        position += shares_slices(wiring, role, hosts) ? sizes[role] : 0;
    int skipped = position - position % hosts, left = hosts;
    for (int role = 0; left && role < wiring->job->role_count; role++) {
        int size = shares_slices(wiring, role, hosts) ? sizes[role] : 0;

        for (int index = skipped; left && index < size; index++, left--)
            add_address(list, wiring, role, index);
        skipped = max_int(skipped - size, 0);
    }
    return position % hosts;
}

static void offer(const struct wiring *wiring, const char *name, const char *value)
{
    TREE_EACH(container, value ? tree_get(wiring->pod, "spec.containers") : NULL)
        if (chips_of(container))
            wiring_offer(container, name, value);
}

void tpu_wire(const struct wiring *wiring)
{
    const struct role *role = &wiring->job->roles[wiring->role];
    int hosts = hosts_of(role);
    text_auto list = {0};
    text_auto coordinator = {0};

    if (!hosts)
        return;
    if (tpu_needs_names(role) && !tree_get(wiring->pod, "spec.subdomain"))
        tree_set(wiring->pod, "spec.subdomain", tree_format("%s" TPU_SERVICE_SUFFIX, wiring->job->name));
    offer(wiring, "TPU_WORKER_ID", FORMAT("%d", list_hosts(wiring, hosts, &list)));
    offer(wiring, HOSTNAMES, hosts > 1 ? list.data : "localhost");
    if (!is_multislice(role))
        return;
    add_address(&coordinator, wiring, wiring->role - role->group, 0);
    offer(wiring, SLICES, FORMAT("%d", role->groups));
    offer(wiring, "MEGASCALE_SLICE_ID", FORMAT("%d", role->group));
    offer(wiring, "MEGASCALE_COORDINATOR_ADDRESS", coordinator.data);
}
