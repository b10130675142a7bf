#include "api/kinds/batch/stand_in.h"

#include "api/render/tpu.h"

/* JAX would choose this port itself. */
#define COORDINATOR_PORT "55527"

/* The default account may read no Job unless an admin has let it, so other jobs are spared the object. On
 * TPUs, JAX goes by their variables, and under mpirun by its. A Job that is served in its cluster is there to
 * be read already. */
static bool is_needed(const struct render *render, int role, const char *subdomain)
{
    const struct role *own = &render->job->roles[role];
    const json_t *spec = tree_get(own->template, "spec");

    return subdomain && own->batch.indexed && render->sizes[role] &&
           (tree_get(spec, "serviceAccountName") || tree_get(spec, "serviceAccount")) &&
           !json_is_false(tree_get(spec, "automountServiceAccountToken")) && !tpu_slice_hosts(spec) &&
           !tree_is(render->job->options, "policy", "mpi") &&
           !text_equal(render->owner.api_version, child_kinds[CHILD_JOB].api_version);
}

void stand_in_wire(const struct wiring *wiring, const char *subdomain)
{
    if (!is_needed(wiring->render, wiring->role, subdomain))
        return;
    autofree char *first = tpu_hostname(wiring->job, wiring->role, 0);

    TREE_EACH(container, first ? tree_get(wiring->pod, "spec.containers") : NULL)
        wiring_offer(container, "JAX_COORDINATOR_ADDRESS",
                     FORMAT("%s.%s:%s", first, subdomain,
                            tree_find(tree_get(container, "env"), "name", "JAX_COORDINATOR_PORT")
                                ? "$(JAX_COORDINATOR_PORT)"
                                : COORDINATOR_PORT));
}

/* No controller answers to that `managedBy`, and a Kubernetes that is too old for the field heeds `suspend`.
 * The template is a placeholder's, since policies judge a Job by its pod. */
void stand_in_add(const struct render *render, int role, const char *subdomain, json_t *children)
{
    const struct job *job = render->job;

    if (!is_needed(render, role, subdomain))
        return;
    const char *name =
        job->framework->is_one_batch ? job->name : FORMAT("%s-%s", job->name, job->roles[role].name);
    json_auto_t *pod = render->only_names ? json_object() : render_placeholder(render, role, name, NULL);

    tree_set(pod, "spec.restartPolicy", json_string("Never"));
    json_t *template = json_pack("{s:O}", "spec", tree_get(pod, "spec"));
    render_inherit(template, tree_get(job->roles[role].template, "metadata.labels"), "metadata.labels");
    json_t *spec =
        json_pack("{s:s,s:b,s:i,s:i,s:o}", "managedBy", "muster.dev/stand-in", "suspend", 1, "completions",
                  render->sizes[role], "parallelism",
                  min_int(render->sizes[role], job->roles[role].parallelism), "template", template);
    json_array_append_new(children, render_child(render, CHILD_JOB, name, json_pack("{s:o}", "spec", spec)));
}
