/* Jobs' pods, read from their clusters in the lane for callers: one request for each cluster and namespace of
 * a batch of jobs. A pod is shown only if a job of this gateway's owns it. */
#include "api/job/status.h"
#include "api/kube/names.h"
#include "base/url.h"
#include "gateway/jobs/service.h"

#include <utlist.h>

#define TIMEOUT (10 * SECOND)

enum { JOBS_A_BATCH = 50, MOST_PODS = 5000 };

/* A fetch gets the pods of some jobs in one namespace of one cluster. */
struct fetch {
    struct pod_gathering *gathering;
    char *cluster, *namespace;
    struct string_list owners; /* These are the UIDs of the jobs' MusterJobs. */
    struct kube_call *call;
    struct fetch *prev, *next;
};

struct pod_gathering {
    struct jobs *jobs;
    const struct caller *caller;
    struct pod_query query;
    const struct pod_handlers *handlers; /* A cancelled gathering has none. */
    void *context;
    struct pod_list list;
    struct fetch *fetches;
    struct timer *step;
    bool reading; /* A read of the store is under way. */
    bool has_enough;
};

static void end_fetch(struct fetch *fetch)
{
    if (fetch->call)
        kube_cancel(fetch->call);
    DL_DELETE(fetch->gathering->fetches, fetch);
    if (!fetch->gathering->fetches)
        timer_set(fetch->gathering->step, 0);
    string_list_clear(&fetch->owners);
    free(fetch->cluster);
    free(fetch->namespace);
    free(fetch);
}

void pod_gathering_cancel(void *context)
{
    struct pod_gathering *gathering = context;
    struct fetch *fetch, *next;

    gathering->handlers = NULL;
    if (gathering->reading)
        return;
    DL_FOREACH_SAFE(gathering->fetches, fetch, next)
        end_fetch(fetch);
    timer_free(gathering->step);
    free(gathering->list.failure);
    free(gathering);
}

void jobs_relabel_pod(json_t *pod, const char *job_id)
{
    json_auto_t *labels = json_pack("{s:s,s:s}", LABEL_CONTROLLER_UID, job_id, "controller-uid", job_id);

    json_object_update_existing(tree_get(pod, "metadata.labels"), labels);
}

static void on_pod(void *context, json_t *pod, size_t size)
{
    const struct fetch *fetch = context;
    struct pod_gathering *gathering = fetch->gathering;

    if (gathering->has_enough || !string_list_has(&fetch->owners, kube_controller(pod)))
        return;
    const struct remote_job *owner = member_job_with_uid(
        members_find(gathering->jobs->uses.members, fetch->cluster), kube_controller(pod));
    struct found_pod found = {pod, fetch->cluster, owner ? owner->job_id : ""};
    tree_set(pod, "apiVersion", json_string("v1"));
    tree_set(pod, "kind", json_string("Pod"));
    /* Managed fields add much to a pod's size, and mean nothing to a caller, who cannot change it. */
    json_object_del(tree_get(pod, "metadata"), "managedFields");
    jobs_relabel_pod(pod, found.job_id);
    gathering->list.count++;
    gathering->has_enough = !gathering->handlers->pod(gathering->context, &found);
    if (gathering->has_enough)
        timer_set(gathering->step, 0);
}

static void on_reply(void *context, const struct kube_reply *reply)
{
    struct fetch *fetch = context;
    bool is_named = fetch->gathering->query.name;

    fetch->call = NULL;
    if (reply->ok && is_named)
        on_pod(fetch, reply->body, 0);
    if (!reply->ok && !(is_named && reply->status == 404))
        text_replace(&fetch->gathering->list.failure,
                     FORMAT("cluster %s: %s", fetch->cluster, reply->message));
    end_fetch(fetch);
}

static void ask(struct fetch *fetch)
{
    const struct member *member = members_find(fetch->gathering->jobs->uses.members, fetch->cluster);
    const char *name = fetch->gathering->query.name;
    autofree char *base = kube_path("v1", "pods", fetch->namespace, name);
    text_auto owners = {0};

    for (size_t i = 0; i < fetch->owners.count; i++)
        text_join(&owners, ",", "%s", fetch->owners.items[i]);
    autofree char *selector = xasprintf(LABEL_JOB_UID " in (%s),!" LABEL_PLACEHOLDER, owners.data);
    autofree char *encoded = url_escape(selector);
    autofree char *path = name ? xstrdup(base) : xasprintf("%s?labelSelector=%s", base, encoded);
    fetch->call = kube_start(member_kube(member), &(struct kube_request){.method = "GET",
                                                                         .path = path,
                                                                         .timeout = TIMEOUT,
                                                                         .for_caller = true,
                                                                         .on_item = name ? NULL : on_pod,
                                                                         .on_done = on_reply,
                                                                         .context = fetch});
}

/* Returns NULL if the cluster cannot be asked. */
static struct fetch *fetch_for(struct pod_gathering *gathering, const struct member *member,
                               const char *namespace, const struct remote_job *owner)
{
    struct fetch *fetch = gathering->fetches;

    if (!member_is_current(member)) {
        text_replace(&gathering->list.failure, FORMAT("cluster %s is not ready", member_name(member)));
        return NULL;
    }
    while (fetch &&
           !(text_equal(fetch->cluster, member_name(member)) && text_equal(fetch->namespace, namespace)))
        fetch = fetch->next;
    if (!fetch) {
        fetch = xcalloc(1, sizeof *fetch);
        *fetch = (struct fetch){gathering, xstrdup(member_name(member)), xstrdup(namespace)};
        DL_APPEND(gathering->fetches, fetch);
    }
    string_list_add(&fetch->owners, owner->uid);
    return fetch;
}

static void start_fetches(struct pod_gathering *gathering)
{
    struct fetch *fetch;

    DL_FOREACH(gathering->fetches, fetch)
        ask(fetch);
    if (!gathering->fetches)
        timer_set(gathering->step, 0);
}

/* Returns how many pods the job may have: the indexes that have had one, and as many others as may have one
 * that is not yet bound. */
static size_t add_job(struct pod_gathering *gathering, const struct job_row *row)
{
    const struct member *member = members_find(gathering->jobs->uses.members, row->cluster);
    const struct remote_job *remote = member_job_named(member, row->namespace, row->name);
    struct fetch *fetch = remote && text_equal(row->id, remote->job_id)
                              ? fetch_for(gathering, member, row->namespace, remote)
                              : NULL;
    const struct status *status = job_row_status(row);

    if (!fetch)
        return 0;
    size_t pods = 0;
    ARRAY_EACH(role, status->roles, status->role_count)
        for (int index = 0, unbound = role->active; index < role->size; index++)
            pods += role->marks[index] != SLOT_NEW || unbound-- > 0;
    return pods;
}

static void on_jobs(void *context, const struct store_result *result)
{
    struct pod_gathering *gathering = context;
    struct pod_list *list = &gathering->list;
    size_t taken = 0;

    gathering->reading = false;
    if (!gathering->handlers) {
        pod_gathering_cancel(gathering);
        return;
    }
    if (result->failure)
        text_replace(&list->failure, result->failure);
    for (size_t expected = list->count; taken < result->count && expected < MOST_PODS;)
        expected += add_job(gathering, &result->jobs[taken++]);
    list->next = taken && (result->more || taken < result->count) ? result->jobs[taken - 1].seq : 0;
    start_fetches(gathering);
}

static void step(void *context)
{
    struct pod_gathering *gathering = context;
    const struct pod_query *query = &gathering->query;

    if (gathering->has_enough || !gathering->list.next ||
        (int64_t)gathering->list.count >= (query->limit ? min64(query->limit, MOST_PODS) : MOST_PODS)) {
        gathering->handlers->done(gathering->context, &gathering->list);
        pod_gathering_cancel(gathering);
        return;
    }
    gathering->reading = true;
    jobs_list(gathering->jobs, gathering->caller,
              (struct job_filter){.namespace = query->namespace,
                                  .name = query->job_name,
                                  .placed = true,
                                  .before = gathering->list.next,
                                  .limit = JOBS_A_BATCH},
              NULL, on_jobs, gathering);
}

/* A pod's name is its job's or begins with it, and that may itself hold dashes. */
static void add_named_pod(struct pod_gathering *gathering, const struct member *member)
{
    const char *namespace = gathering->query.namespace, *name = gathering->query.name;

    for (int length = 1; length <= NAME_LONGEST_LABEL && name[length - 1]; length++) {
        const struct remote_job *remote =
            name[length] == '-' || !name[length]
                ? member_job_named(member, namespace, FORMAT("%.*s", length, name))
                : NULL;

        if (remote && *remote->job_id)
            fetch_for(gathering, member, namespace, remote);
    }
}

struct pod_gathering *jobs_list_pods(struct jobs *jobs, const struct caller *caller,
                                     const struct pod_query *query, const struct pod_handlers *handlers,
                                     void *context)
{
    struct pod_gathering *gathering = xcalloc(1, sizeof *gathering);

    *gathering = (struct pod_gathering){jobs,
                                        caller,
                                        *query,
                                        handlers,
                                        context,
                                        {.next = query->name ? 0 : query->before},
                                        .step = timer_new_for_payer(jobs->uses.loop, step, gathering)};
    if (query->name && caller_sees(caller, query->namespace))
        for (const struct member *member = NULL; (member = members_next(jobs->uses.members, member));)
            add_named_pod(gathering, member);
    start_fetches(gathering);
    return gathering;
}
