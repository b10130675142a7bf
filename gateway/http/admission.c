/* Whether this gateway takes a job that is valid in itself. */
#include "api/names.h"
#include "api/schema.h"
#include "gateway/http/routes.h"

static void refuse_unknown_queue(const struct queues *queues, const char *name, const char *field,
                                 struct findings *findings)
{
    json_auto_t *known = json_object();

    for (const struct queue *queue = queues->all; queue; queue = queue->hh.next)
        if (queue->settings && !queue->children)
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
        refuse_unknown_queue(&gateway->scheduler->queues, job_queue(job), field, findings);
    else if (own->children)
        findings_error(findings, field, "queue %s only groups other queues; name one of those, such as %s",
                       own->name, own->children->name);
    for (const struct queue *queue = own; queue; queue = queue->parent) {
        const json_t *namespaces = tree_get(queue->settings, "namespaces");
        int64_t highest = tree_int(queue->settings, "maxPriority", INT32_MAX);

        if (tree_is(queue->settings, "state", "Closed"))
            findings_error(findings, field,
                           "queue %s is closed, and takes no new job; name another, or have an admin open it",
                           queue->name);
        if (json_array_size(namespaces) && !tree_has_text(namespaces, job->namespace))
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
}
