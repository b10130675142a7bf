/* The tails of logs that a member's operator has left for this gateway. */
#include "api/kube/names.h"
#include "base/url.h"
#include "gateway/members/member.h"

static void on_tail_deleted(void *member, void *value, json_t *last)
{
    autofree struct remote_tail *tail = value;

    free(tail->uid);
    free(tail->path);
    free(tail->pod_uid);
}

static void *on_tail(void *context, void *value, json_t *object)
{
    struct member *member = context;
    struct remote_tail *tail = value;
    int64_t attempt = 0;

    if (tail)
        return tail;
    text_to_int(tree_entry(object, "metadata.labels", LABEL_ATTEMPT), &attempt);
    tail = xcalloc(1, sizeof *tail);
    *tail = (struct remote_tail){
        xstrdup(tree_text(object, "metadata.uid")),
        kube_path("v1", "configmaps", MUSTER_NAMESPACE, tree_text(object, "metadata.name")),
        xstrdup(tree_entry(object, "metadata.labels", LABEL_TAIL_OF)), kube_version(object), (int)attempt};
    text_copy(tail->job_id, sizeof tail->job_id,
              text_or(tree_entry(object, "metadata.labels", LABEL_JOB_ID), ""));
    member->members->observer.tail(member->members->observer.context, member, tail);
    return tail;
}

struct watch *remote_tails_watch(struct member *member)
{
    autofree char *selector =
        url_escape(FORMAT(LABEL_TAIL_OF "," LABEL_GATEWAY "=%s", member->members->gateway_id));

    return watch_start(member->kube, &(struct watch_options){.api_version = "v1",
                                                             .plural = "configmaps",
                                                             .namespace = MUSTER_NAMESPACE,
                                                             .query = FORMAT("labelSelector=%s", selector),
                                                             .metadata_only = true,
                                                             .update = on_tail,
                                                             .remove = on_tail_deleted,
                                                             .context = member});
}

const struct remote_tail *member_tail_with_uid(const struct member *member, const char *uid)
{
    return member && member->tails ? watch_find(member->tails, uid) : NULL;
}

bool member_tails_are_known(const struct member *member)
{
    return member->tails && watch_state(member->tails) == WATCH_CURRENT;
}
