/* Whether this gateway takes a job that is valid in itself. */
#include "api/names.h"
#include "api/pod_security.h"
#include "api/schema.h"
#include "gateway/http/routes.h"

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

static void check_queue(const struct gateway *gateway, const struct job *job, struct findings *findings)
{
    const char *field = job_queue_field(job);
    const struct queue *own = queue_find(&gateway->scheduler->queues, job_queue(job));
    int priority = job_priority(job, tree_get(gateway->config, "priorityClasses"));

    if (!own || own->deleting)
        refuse_unknown_queue(&gateway->scheduler->queues, job, field, findings);
    else if (own->children)
        findings_error(findings, field, "queue %s only groups other queues; name one of those, such as %s",
                       own->name, own->children->name);
    for (const struct queue *queue = own; queue; queue = queue->parent) {

        int64_t highest = tree_int(queue->settings, "maxPriority", INT32_MAX);

        if (tree_is(queue->settings, "state", "Closed"))
            findings_error(findings, field,
                           "queue %s is closed, and takes no new job; name another, or have an admin open it",
                           queue->name);
        if (!queue_takes_namespace(queue, job->namespace))
            findings_error(
                findings, field,
                "queue %s takes no job from namespace %s; name another, or have an admin add the namespace",
                queue->name, job->namespace);
        if (priority > highest)
            findings_error(findings,
                           job_annotation(job, ANNOTATION_PRIORITY)
                               ? "metadata.annotations." ANNOTATION_PRIORITY
                               : "spec.scheduling.priorityClassName",
                           "gives priority %d, and queue %s allows at most %lld; lower it", priority,
                           queue->name, (long long)highest);
    }
}

void admission_check(void *context, const struct job *job, struct findings *findings)
{
    const struct request *request = context;

    check_queue(request->gateway, job, findings);
    if (!json_object_get(request->gateway->privileged, job->namespace))
        pod_security_check(job, false, findings);
}

bool admission_allows_namespace(struct request *request, const char *namespace)
{
    if (!namespace_is_system(namespace) &&
        !tree_has_text(tree_get(request->gateway->config, "reservedNamespaces"), namespace))
        return auth_require_namespace(request, namespace);
    reply_problem(request, 403, "metadata.namespace",
                  "%.100s is a system namespace, and takes no job; use another", namespace);
    return false;
}
