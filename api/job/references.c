#include "api/job/references.h"

/* A site is a place, in some part of a pod, where an object is named. */
struct reference_site {
    const char *kind, *path, *field;
    bool can_do_without;
};

struct reference_walk {
    reference_visitor *visit; /* If it is NULL, the walk renames. */
    void *context;
    const json_t *names;
};

static void look(const struct reference_walk *walk, const json_t *part, struct reference_site site)
{
    json_t *reference = site.path ? tree_get(part, site.path) : (json_t *)part;
    const char *name = tree_text(reference, site.field);

    if (!name || !*name)
        return;
    if (walk->visit)
        walk->visit(walk->context, site.kind, name,
                    !site.can_do_without && !tree_true(reference, "optional"));
    else
        tree_set(reference, site.field,
                 json_incref(json_object_get(walk->names, FORMAT("%s/%s", site.kind, name))));
}

static void walk_volume(const struct reference_walk *walk, const json_t *volume)
{
    look(walk, volume,
         (struct reference_site){"PersistentVolumeClaim", "persistentVolumeClaim", "claimName"});
    look(walk, volume, (struct reference_site){"ConfigMap", "configMap", "name"});
    look(walk, volume, (struct reference_site){"Secret", "secret", "secretName"});
    look(walk, volume, (struct reference_site){"Secret", "csi.nodePublishSecretRef", "name", true});
    TREE_EACH(source, tree_get(volume, "projected.sources")) {
        look(walk, source, (struct reference_site){"ConfigMap", "configMap", "name"});
        look(walk, source, (struct reference_site){"Secret", "secret", "name"});
    }
}

static void walk_container(const struct reference_walk *walk, const json_t *container)
{
    TREE_EACH(set, tree_get(container, "envFrom")) {
        look(walk, set, (struct reference_site){"ConfigMap", "configMapRef", "name"});
        look(walk, set, (struct reference_site){"Secret", "secretRef", "name"});
    }
    TREE_EACH(variable, tree_get(container, "env")) {
        look(walk, variable, (struct reference_site){"ConfigMap", "valueFrom.configMapKeyRef", "name"});
        look(walk, variable, (struct reference_site){"Secret", "valueFrom.secretKeyRef", "name"});
    }
}

static void walk_job(const struct reference_walk *walk, const struct job *job)
{
    JOB_EACH_ENTRY(i, job) {
        const json_t *spec = tree_get(job->roles[i].template, "spec");

        look(walk, spec, (struct reference_site){"PriorityClass", NULL, "priorityClassName"});
        look(walk, spec,
             (struct reference_site){"ServiceAccount", NULL,
                                     tree_get(spec, "serviceAccountName") ? "serviceAccountName"
                                                                          : "serviceAccount"});
        look(walk, spec, (struct reference_site){"Service", NULL, "subdomain", true});
        TREE_EACH(secret, tree_get(spec, "imagePullSecrets"))
            look(walk, secret, (struct reference_site){"Secret", NULL, "name", true});
        /* The fit has its own account of these. */
        TREE_EACH(claim, tree_get(spec, "resourceClaims"))
            look(walk, claim,
                 (struct reference_site){"ResourceClaimTemplate", NULL, "resourceClaimTemplateName", true});
        TREE_EACH(volume, tree_get(spec, "volumes"))
            walk_volume(walk, volume);
        TREE_EACH(container, tree_get(spec, "initContainers"))
            walk_container(walk, container);
        TREE_EACH(container, tree_get(spec, "containers"))
            walk_container(walk, container);
    }
    TREE_EACH(volume, tree_get(job->options, "volumes"))
        look(walk, volume, (struct reference_site){"PersistentVolumeClaim", NULL, "volumeClaimName"});
}

void references_each(const struct job *job, reference_visitor *visit, void *context)
{
    walk_job(&(struct reference_walk){visit, context}, job);
}

void references_rename(const struct job *job, const json_t *names)
{
    walk_job(&(struct reference_walk){.names = names}, job);
}
