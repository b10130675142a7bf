/* Each member's connection and health. */
#include "api/check/check.h"
#include "api/kube/names.h"
#include "base/telemetry/log.h"
#include "clusters/capacity/report/report.h"
#include "gateway/members/member.h"

/* Three heartbeats and a margin. */
#define SILENCE (3 * REPORT_HEARTBEAT + 5 * SECOND)

struct members *members_create(struct event_base *loop, struct scheduler *scheduler, const char *gateway_id)
{
    struct members *members = xcalloc(1, sizeof *members);

    *members = (struct members){loop, scheduler, xstrdup(gateway_id), .leads_until = INT64_MAX};
    return members;
}

void members_observe(struct members *members, const struct member_observer *observer)
{
    members->observer = *observer;
}

bool member_is_heard(const struct member *member)
{
    return member_is_current(member) && remote_jobs_are_judged(member);
}

const struct member *members_unheard(const struct members *members)
{
    for (const struct member *member = members->all; member; member = member->hh.next)
        if (!member->lost && !member_is_heard(member))
            return member;
    return NULL;
}

/* Returns why the member is not live, or NULL. */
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
    if (!member->identification.done)
        return text_or(member->identification.failure, "connecting");
    if (!epoch_is_written(member))
        return *member->epoch.failure.text ? member->epoch.failure.text : "connecting";
    if (!member->heartbeat)
        return "no operator has reported; start `muster operator` there";
    return clock_steady() < member->heard_until ? kube_strain(member->kube)
                                                : "its operator has stopped reporting";
}

/* Returns why a live member is to get no new job, or NULL. */
static char *find_objection(const struct member *member)
{
    if (member->protocol != PROTOCOL)
        return xasprintf("its report has protocol %lld, and this gateway %d; %s", (long long)member->protocol,
                         PROTOCOL, member->protocol_advice);
    if (!member_tails_are_known(member) && watch_failure(member->tails))
        return xasprintf("%s; if the gateway lacks a right, " REINSTALL, watch_failure(member->tails));
    return NULL;
}

static void tell_observer(struct member *member)
{
    member->members->observer.changed(member->members->observer.context, member);
}

static void set_trouble(const struct member *member, const char *trouble)
{
    struct candidate_facts facts = *candidate_facts(member->candidate);

    facts.trouble = trouble;
    candidate_set_facts(member->candidate, &facts);
}

static void member_review(void *context)
{
    struct member *member = context;
    const struct candidate_facts *candidate = candidate_facts(member->candidate);

    identity_review(member);
    epoch_review(member);
    const char *trouble = find_trouble(member);
    bool was_live = member->is_live;
    member->is_live = !trouble;
    autofree char *objection = member->is_live ? find_objection(member) : NULL;
    bool caught_up = (member_is_current(member) && !member->was_current) || (member->is_live && !was_live);

    trouble = text_or(trouble, objection);
    if (!trouble != !candidate->trouble)
        log_line(trouble ? "warn" : "info", "cluster %s: %s", candidate->name, text_or(trouble, "ready"));
    if (!text_equal(trouble, candidate->trouble))
        set_trouble(member, trouble);
    member->was_current = member_is_current(member);
    if (!caught_up)
        return;
    tell_observer(member);
    timer_within(member->sweep, 0);
}

void members_review(struct members *members)
{
    for (struct member *member = members->all; member; member = member->hh.next)
        member_review(member);
}

static void *on_report(void *context, void *value, json_t *object)
{
    struct member *member = context;
    int64_t heartbeat = tree_time(object, "status.heartbeat");
    bool whole = tree_is(object, "metadata.name", REPORT_NAME);

    if (whole ||
        (tree_is(object, "metadata.name", REPORT_CHANGES_NAME) && tree_text(object, "status.base"))) {
        candidate_set_report(member->candidate, tree_object(object, "status"));
        scheduler_wake(member->members->scheduler);
    }
    if (!whole)
        return NULL;
    /* Only a report found at the start is judged by its own time, so the clocks need not agree. */
    int64_t age = watch_state(member->reports) == WATCH_CURRENT ? 0 : max64(clock_now() - heartbeat, 0);
    if (heartbeat != member->heartbeat)
        member->heard_until = clock_steady() + SILENCE - age;
    member->heartbeat = heartbeat;
    text_replace(&member->cloud_failure, tree_text(object, "status.gke.failure"));
    member->cloud_as_of = tree_time(object, "status.gke.asOf");
    int64_t protocol = tree_int(object, "status.protocol", 0);
    if (protocol != member->protocol)
        member->was_current = false;
    member->protocol = protocol;
    member->protocol_advice = protocol_advice(tree_get(object, "status"));
    json_decref(member->stuck_pods);
    json_decref(member->node_health);
    member->stuck_pods = json_incref(tree_get(object, "status.stuckPods"));
    member->node_health = json_incref(tree_get(object, "status.nodeHealth"));
    return member;
}

static void on_report_deleted(void *context, void *value, json_t *last)
{
    struct member *member = context;

    if (last)
        member->heartbeat = 0;
}

void member_settings_read(struct member_settings *settings, const json_t *object, const char *path,
                          struct findings *findings)
{
    *settings = (struct member_settings){text_or(tree_text(object, "name"), ""),
                                         .preference = (int)tree_int(object, "preference", 0)};
    labels_read(&settings->labels, tree_get(object, "labels"));
    if (!name_is_valid(settings->name, NAME_LABEL_VALUE) || !*settings->name)
        findings_error(findings, FORMAT("%s.name", path), "must be %s", name_rule_text(NAME_LABEL_VALUE));
    check_labels(tree_get(object, "labels"), FORMAT("%s.labels", path), true, findings);
}

static void on_listing(void *context)
{
    struct member *member = context;

    member->members->observer.listing(member->members->observer.context, member);
}

static void stop_watching(struct member *member)
{
    struct watch *watches[] = {member->jobs, member->reports, member->claims, member->tails};

    for (size_t i = 0; i < ARRAY_LEN(watches); i++)
        if (watches[i])
            watch_destroy(watches[i]);
    member->jobs = member->reports = member->claims = member->tails = NULL;
    member->heartbeat = member->protocol = 0;
    identity_forget(member);
    epoch_forget(member);
}

static void member_watch(struct member *member)
{
    member->is_replaced = false;
    stop_watching(member);
    member->jobs = watch_start(member->kube, &(struct watch_options){.api_version = MUSTER_API_VERSION,
                                                                     .plural = "musterjobs",
                                                                     .update = remote_jobs_update,
                                                                     .remove = remote_jobs_remove,
                                                                     .progress = member_review,
                                                                     .listing = on_listing,
                                                                     .context = member});
    member->reports = watch_start(member->kube, &(struct watch_options){.api_version = MUSTER_API_VERSION,
                                                                        .plural = "clusterreports",
                                                                        .update = on_report,
                                                                        .remove = on_report_deleted,
                                                                        .progress = member_review,
                                                                        .context = member});
    member->claims = remote_claims_watch(member);
    member->tails = remote_tails_watch(member);
    member_review(member);
}

static void on_review_due(void *context)
{
    struct member *member = context;

    if (member->is_replaced)
        member_watch(member);
    else
        member_review(member);
}

struct member *members_get(struct members *members, const char *name)
{
    struct member *member = members_find(members, name);

    if (member)
        return member;
    member = xcalloc(1, sizeof *member);
    *member = (struct member){.members = members,
                              .candidate = scheduler_add_cluster(members->scheduler, name),
                              .sweep = timer_new(members->loop, remote_jobs_sweep, member),
                              .review = timer_new(members->loop, on_review_due, member)};
    set_trouble(member, find_trouble(member));
    HASH_ADD_KEYPTR(hh, members->all, member_name(member), strlen(name), member);
    return member;
}

static void disconnect(struct member *member)
{
    struct kube *kube = member->kube;

    stop_watching(member);
    member->kube = NULL;
    if (kube)
        kube_destroy(kube);
}

void member_set_settings(struct member *member, const struct member_settings *settings)
{
    struct candidate_facts facts = *candidate_facts(member->candidate);
    labels_auto labels = {0};

    ARRAY_EACH(label, settings->labels.items, settings->labels.count)
        labels_add(&labels, label->key, label->value);
    if (!labels_get(&labels, "muster.dev/name"))
        labels_add(&labels, "muster.dev/name", facts.name);
    facts.labels = labels;
    facts.preference = settings->preference;
    member->configured = settings->configured;
    candidate_set_facts(member->candidate, &facts);
}

void member_connect(struct member *member, const struct member_settings *settings,
                    struct kubeconfig *kubeconfig)
{
    disconnect(member);
    member->kube = kube_create(member->members->loop, kubeconfig);
    kube_fence(member->kube, member->members->leads_until);
    member_watch(member);
    member_set_settings(member, settings);
}

void member_set_standing(struct member *member, enum standing standing)
{
    struct candidate_facts facts = *candidate_facts(member->candidate);

    facts.draining = standing != STANDING_OPEN;
    candidate_set_facts(member->candidate, &facts);
    member->lost = standing == STANDING_LOST;
    tell_observer(member);
}

void member_set_leaving(struct member *member, bool leaving)
{
    struct candidate_facts facts = *candidate_facts(member->candidate);

    facts.leaving = leaving;
    candidate_set_facts(member->candidate, &facts);
}

void member_destroy(struct member *member)
{
    disconnect(member);
    HASH_DEL(member->members->all, member);
    candidate_remove(member->candidate);
    timer_free(member->sweep);
    timer_free(member->review);
    free(member->cloud_failure);
    json_decref(member->stuck_pods);
    json_decref(member->node_health);
    free(member);
}

void member_count_attempt(struct member *member, int change)
{
    member->attempt_count += change;
    if (change < 0)
        member_sweep_soon(member);
}
