/* Whether this gateway takes a job that is valid in itself. */
#include "api/check/pod_security.h"
#include "api/job/references.h"
#include "api/kube/names.h"
#include "api/objects/profile.h"
#include "api/schema/schema.h"
#include "gateway/jobs/service.h"

bool jobs_may_use_queue(const struct jobs *jobs, const struct queue *queue, const char *namespace)
{
    return queue_takes_namespace(queue, namespace) &&
           (queue->namespaces.count || !json_object_get(jobs->teams, namespace));
}

/* A queue that the namespace may not use gets the same answer as one that does not exist. */
static void refuse_queue(const struct jobs *jobs, const struct job *job, struct findings *findings)
{
    json_auto_t *known = json_object();

    for (const struct queue *queue = NULL; (queue = queues_next(jobs->uses.scheduler, queue));)
        if (queue->settings && !queue->children && jobs_may_use_queue(jobs, queue, job->namespace))
            json_object_set_new(known, queue->name, json_true());
    autofree char *advice = schema_suggest(job_queue(job), known);
    findings_error(findings, job_queue_field(job),
                   "there is no queue \"%.80s\" that takes jobs from namespace %s, and an admin makes or "
                   "opens one with `muster queue apply`%s%s",
                   job_queue(job), job->namespace,
                   json_object_get(jobs->teams, job->namespace)
                       ? "; a team may use only its own queue, and those that list its namespace"
                       : "",
                   advice);
}

static void check_queue(const struct jobs *jobs, const struct job *job, struct findings *findings)
{
    const char *field = job_queue_field(job);
    const struct queue *own = queue_find(jobs->uses.scheduler, job_queue(job));
    int priority = job_priority(job, jobs->priority_classes);

    if (!own || !jobs_may_use_queue(jobs, own, job->namespace)) {
        refuse_queue(jobs, job, findings);
        return;
    }
    if (own->children)
        findings_error(
            findings, field,
            "queue %s only groups other queues; name one of those, which `muster queue list` shows",
            own->name);
    for (const struct queue *queue = own; queue; queue = queue->parent) {
        if (queue->closed)
            findings_error(findings, field,
                           "queue %s is closed, and takes no new job; name another, or have an admin open it",
                           queue->name);
        if (queue->max_run_time && job_annotation(job, ANNOTATION_RUN_TIME) &&
            job_run_time(job) * SECOND > queue->max_run_time)
            findings_error(findings, "metadata.annotations." ANNOTATION_RUN_TIME,
                           "is above the maxRunTime of queue %s, which would stop the job after %s; lower "
                           "it, or name another queue",
                           queue->name, tree_text(queue->settings, "maxRunTime"));
        if (priority > queue->max_priority)
            findings_error(findings,
                           job_annotation(job, ANNOTATION_PRIORITY)
                               ? "metadata.annotations." ANNOTATION_PRIORITY
                               : "spec.scheduling.priorityClassName",
                           "gives priority %d, and queue %s allows at most %lld; lower it", priority,
                           queue->name, (long long)queue->max_priority);
    }
}

struct use {
    const struct jobs *jobs;
    const char *namespace, *person, *advice;
    struct findings *findings;
};

static void check_owner(void *context, const char *kind, const char *name, bool required)
{
    const struct use *use = context;
    const char *owner = companions_owner(use->jobs->uses.companions, use->namespace, kind, name);

    if (owner && !text_equal(owner, use->person))
        findings_error(use->findings, "spec", "uses Secret %s, which belongs to %s; %s", name, owner,
                       use->advice);
}

void admission_check_secrets(const struct jobs *jobs, const struct job *job, const char *person,
                             const char *advice, struct findings *findings)
{
    references_each(job, check_owner, &(struct use){jobs, job->namespace, person, advice, findings});
}

static void check_copy_name(void *findings, const char *kind, const char *name, bool required)
{
    if (companion_is_edition_name(name))
        findings_error(findings, "spec",
                       "names %s %.253s, which is Muster's copy for another job; name the companion itself",
                       kind, name);
}

void admission_check(const struct jobs *jobs, const struct job *job, const char *submitter,
                     struct findings *findings)
{
    references_each(job, check_copy_name, findings);
    admission_check_secrets(jobs, job, submitter,
                            "name a Secret of your own, or pass your value with `muster run --secret`",
                            findings);
    check_queue(jobs, job, findings);
    autofree char *no_profile = NULL;
    if (!profile_may_be_asked_for(companions_catalog(jobs->uses.companions), job->namespace,
                                  job_annotation(job, ANNOTATION_PROFILE), &no_profile))
        findings_error(findings, "metadata.annotations." ANNOTATION_PROFILE, "%s", no_profile);
    pod_security_enforce(job, json_object_get(jobs->grants, job->namespace), findings);
}

/* A shell is another command than the one that an image was granted for. */
bool admission_check_entry(const struct jobs *jobs, const struct job *job, struct problem *problem)
{
    json_auto_t *grants = json_array();
    findings_auto findings = {0};

    TREE_EACH(grant, json_object_get(jobs->grants, job->namespace))
        if (!text_starts(json_string_value(grant), GRANT_IMAGE "="))
            json_array_append(grants, grant);
    pod_security_enforce(job, grants, &findings);
    return !findings.errors ||
           problem_set(problem, PROBLEM_FORBIDDEN, NULL,
                       "only an admin may enter the pods of job %s, since no grant of namespace %s lets a "
                       "command of your own have its %s; read its logs, or ask an admin",
                       job->name, job->namespace, findings.items[0].field);
}

bool admission_check_shapes(const struct jobs *jobs, const struct caller *caller, const char *namespace,
                            struct problem *problem)
{
    enum { HEAVIEST_SHAPES = 64 << 20 };

    return caller->access == ACCESS_ADMIN ||
           scheduler_weight_of(jobs->uses.scheduler, namespace) < HEAVIEST_SHAPES ||
           problem_set(problem, PROBLEM_TOO_MANY, NULL,
                       "the unfinished jobs of namespace %s differ in so much that placing them takes %d "
                       "MiB, which is "
                       "the most; wait for some to end, or cancel them",
                       namespace, HEAVIEST_SHAPES >> 20);
}

bool jobs_is_reserved(const struct jobs *jobs, const char *namespace)
{
    return namespace_is_system(namespace) || string_list_has(jobs->reserved_namespaces, namespace);
}

bool admission_check_namespace(const struct jobs *jobs, const struct caller *caller, const char *namespace,
                               struct problem *problem)
{
    if (jobs_is_reserved(jobs, namespace))
        return problem_set(problem, PROBLEM_FORBIDDEN, "metadata.namespace",
                           "%.100s is a system namespace, and takes no job; use another", namespace);
    if (string_list_has(&caller->teams, namespace) && !json_object_get(jobs->teams, namespace))
        return problem_set(problem, PROBLEM_FORBIDDEN, "metadata.namespace",
                           "your group belongs to team %s, and there is no such team; an admin makes it with "
                           "`muster team create`",
                           namespace);
    return caller_may_change(caller, namespace, problem);
}
