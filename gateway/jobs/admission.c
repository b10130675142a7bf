/* Whether this gateway takes a job that is valid in itself. */
#include "api/names.h"
#include "api/pod_security.h"
#include "api/schema.h"
#include "gateway/jobs/service.h"

static void refuse_unknown_queue(const struct queues *queues, const struct job *job, const char *field,
                                 struct findings *findings)
{
    json_auto_t *known = json_object();
    const char *name = job_queue(job);

    for (const struct queue *queue = queues->all; queue; queue = queue->hh.next)
        if (queue->settings && !queue->children && queue_takes_namespace(queue, job->namespace))
            json_object_set_new(known, queue->name, json_true());
    autofree char *advice = schema_suggest(name, known);
    findings_error(findings, field,
                   "there is no queue \"%.80s\", and an admin makes one with `muster queue apply`%s", name,
                   advice);
}

static void check_queue(const struct jobs *jobs, const struct job *job, struct findings *findings)
{
    const char *field = job_queue_field(job);
    const struct queue *own = queue_find(&jobs->uses.scheduler->queues, job_queue(job));
    int priority = job_priority(job, jobs->priority_classes);

    if (!own)
        refuse_unknown_queue(&jobs->uses.scheduler->queues, job, field, findings);
    else if (own->children)
        findings_error(findings, field, "queue %s only groups other queues; name one of those, such as %s",
                       own->name, own->children->name);
    else if (json_object_get(jobs->teams, job->namespace) && !own->namespaces.count)
        findings_error(findings, field,
                       "team %s may use only its own queue; remove this, or have an admin add the team to "
                       "the namespaces of queue %s",
                       job->namespace, own->name);
    for (const struct queue *queue = own; queue; queue = queue->parent) {
        if (queue->closed)
            findings_error(findings, field,
                           "queue %s is closed, and takes no new job; name another, or have an admin open it",
                           queue->name);
        if (!queue_takes_namespace(queue, job->namespace))
            findings_error(
                findings, field,
                "queue %s takes no job from namespace %s; name another, or have an admin add the namespace",
                queue->name, job->namespace);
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

void admission_check(void *context, const struct job *job, struct findings *findings)
{
    const struct jobs *jobs = context;

    check_queue(jobs, job, findings);
    if (!string_list_has(&jobs->privileged, job->namespace))
        pod_security_check(job, false, findings);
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
    return caller_may_change(caller, namespace, problem);
}
