#include "api/check.h"
#include "api/names.h"
#include "base/log.h"
#include "clusters/capacity/report.h"
#include "gateway/dispatch/attempt.h"

#include <utlist.h>

/* Three heartbeats and a margin. */
#define SILENCE (3 * REPORT_HEARTBEAT + 5 * SECOND)

struct member *member_find(const struct gateway *gateway, const char *name)
{
    struct member *member = NULL;

    if (name)
        HASH_FIND_STR(gateway->members, name, member);
    return member;
}

bool member_is_current(const struct member *member)
{
    return member->jobs && watch_state(member->jobs) == WATCH_CURRENT;
}

static const char *find_trouble(const struct member *member)
{
    if (!member->kube)
        return "the gateway has no credentials for it, or lacks their key; add it again";
    const struct watch *watches[] = {member->jobs, member->reports};
    for (size_t i = 0; i < ARRAY_LEN(watches); i++) {
        if (watch_state(watches[i]) == WATCH_ABSENT)
            return "Muster's CRDs are not installed; apply `muster manifests crds` there";
        if (watch_state(watches[i]) == WATCH_BEHIND)
            return text_or(watch_failure(watches[i]), "connecting");
    }
    if (!member->heartbeat)
        return "no operator has reported; start `muster operator` there";
    return clock_steady() < member->heard_until ? kube_strain(member->kube)
                                                : "its operator has stopped reporting";
}

static void review(void *context)
{
    struct member *member = context;
    struct gateway *gateway = member->gateway;
    struct candidate *candidate = member->candidate;
    const char *trouble = find_trouble(member);
    bool caught_up = (member_is_current(member) && !member->was_current) || (candidate->trouble && !trouble);
    struct attempt *attempt, *next;

    if (!trouble != !candidate->trouble)
        log_line(trouble ? "warn" : "info", "cluster %s: %s", candidate->name, text_or(trouble, "ready"));
    if (!text_equal(trouble, candidate->trouble)) {
        text_replace(&candidate->trouble, trouble);
        scheduler_cluster_changed(gateway->scheduler, candidate);
        gateway_schedule(gateway);
    }
    member->was_current = member_is_current(member);
    if (!caught_up)
        return;
    DL_FOREACH_SAFE(gateway->attempts, attempt, next)
        if (attempt->member == member)
            attempt_touch(attempt);
    timer_within(member->sweep, 0);
}

void members_review(struct gateway *gateway)
{
    for (struct member *member = gateway->members; member; member = member->hh.next)
        review(member);
}

void member_set_standing(struct member *member, enum standing standing)
{
    struct attempt *attempt;

    member->candidate->draining = standing != STANDING_OPEN;
    member->lost = standing == STANDING_LOST;
    scheduler_cluster_changed(member->gateway->scheduler, member->candidate);
    gateway_schedule(member->gateway);
    DL_FOREACH(member->gateway->attempts, attempt)
        if (attempt->member == member)
            attempt_touch(attempt);
}

static void *on_report(void *context, void *value, json_t *object)
{
    struct member *member = context;
    int64_t heartbeat = tree_time(object, "status.heartbeat");

    if (!tree_is(object, "metadata.name", REPORT_NAME))
        return NULL;
    /* Only a report found at the start is judged by its own time, so the clocks need not agree. */
    int64_t age = watch_state(member->reports) == WATCH_CURRENT ? 0 : max64(clock_now() - heartbeat, 0);
    if (heartbeat != member->heartbeat)
        member->heard_until = clock_steady() + SILENCE - age;
    member->heartbeat = heartbeat;

    scheduler_set_report(member->gateway->scheduler, member->candidate, tree_object(object, "status"));
    gateway_schedule(member->gateway);
    return member;
}

static void on_report_deleted(void *context, void *value, json_t *last)
{
    struct member *member = context;

    if (last)
        member->heartbeat = 0;
}

struct member *member_get(struct gateway *gateway, const char *name)
{
    struct member *member = member_find(gateway, name);

    if (member)
        return member;
    member = xcalloc(1, sizeof *member);
    *member = (struct member){.gateway = gateway,
                              .candidate = scheduler_add_cluster(gateway->scheduler, name),

                              .sweep = timer_new(gateway->loop, copies_sweep, member)};
    member->candidate->trouble = xstrdup(find_trouble(member));
    HASH_ADD_KEYPTR(hh, gateway->members, member->candidate->name, strlen(name), member);
    return member;
}

void member_check_settings(const json_t *settings, const char *path, struct findings *findings)
{
    const char *name = text_or(tree_text(settings, "name"), "");

    if (!name_is_valid(name, NAME_LABEL_VALUE) || !*name)
        findings_error(findings, FORMAT("%s.name", path), "must be %s", name_rule_text(NAME_LABEL_VALUE));
    check_labels(tree_get(settings, "labels"), FORMAT("%s.labels", path), true, findings);
}

static void disconnect(struct member *member)
{
    struct kube *kube = member->kube;

    if (!kube)
        return;
    watch_destroy(member->jobs);
    watch_destroy(member->reports);
    member->jobs = member->reports = NULL;
    member->kube = NULL;
    member->heartbeat = 0;
    kube_destroy(kube);
}

void member_connect(struct member *member, const json_t *settings, struct kubeconfig *kubeconfig)
{
    struct candidate *candidate = member->candidate;

    disconnect(member);
    labels_clear(&candidate->labels);
    labels_read(&candidate->labels, tree_get(settings, "labels"));
    if (!labels_get(&candidate->labels, "muster.dev/name"))
        labels_add(&candidate->labels, "muster.dev/name", candidate->name);
    candidate->preference = (int)tree_int(settings, "preference", 0);
    member->kube = kube_create(member->gateway->loop, kubeconfig);
    member->jobs = watch_start(member->kube, &(struct watch_options){.api_version = MUSTER_API_VERSION,
                                                                     .plural = "musterjobs",
                                                                     .update = copies_update,
                                                                     .remove = copies_remove,
                                                                     .progress = review,
                                                                     .context = member});
    member->reports = watch_start(member->kube, &(struct watch_options){.api_version = MUSTER_API_VERSION,
                                                                        .plural = "clusterreports",
                                                                        .update = on_report,
                                                                        .remove = on_report_deleted,
                                                                        .progress = review,
                                                                        .context = member});
    review(member);
}

void member_destroy(struct member *member)
{
    disconnect(member);
    HASH_DEL(member->gateway->members, member);
    scheduler_remove_cluster(member->gateway->scheduler, member->candidate);

    timer_free(member->sweep);
    free(member);
}
