/* Which cluster a member is. Names, addresses and credentials can all be reused or doubled, so nothing is
 * done to a member's jobs until it has said that, and is no other member. */
#include "base/telemetry/log.h"
#include "gateway/members/member.h"

#define IDENTITY_PATH "/api/v1/namespaces/kube-system"
#define ASK_AGAIN SECOND
#define PROBE_TIMEOUT (3 * SECOND)

const char *member_identity(const struct member *member)
{
    return candidate_facts(member->candidate)->identity;
}

static void set_identity(const struct member *member, const char *identity)
{
    struct candidate_facts facts = *candidate_facts(member->candidate);

    facts.identity = identity;
    candidate_set_facts(member->candidate, &facts);
}

void member_remember_identity(struct member *member, const char *identity)
{
    if (identity && !member_identity(member) && !member->identification.done)
        set_identity(member, identity);
}

const struct member *members_find_identity(const struct members *members, const char *identity,
                                           const struct member *except)
{
    for (const struct member *member = members->all; member && identity; member = member->hh.next)
        if (member != except && text_equal(member_identity(member), identity))
            return member;
    return NULL;
}

static const char *identity_in(const struct kube_reply *reply)
{
    return reply->ok ? tree_text(reply->body, "metadata.uid") : NULL;
}

static void on_identified(void *context, const struct kube_reply *reply)
{
    struct member *member = context;
    const char *identity = identity_in(reply);
    const struct member *first = members_find_identity(member->members, identity, member);
    bool replaced = identity && member_identity(member) && !text_equal(identity, member_identity(member));

    member->identification.call = NULL;
    member->identification.done = identity && !first;
    member->identification.retry_at = clock_steady() + ASK_AGAIN;
    text_replace(
        &member->identification.failure,
        first ? FORMAT("it is the same cluster as %s; remove one of the two", member_name(first))
              : FORMAT("it does not tell which cluster it is: %s; if the gateway lacks a right, " REINSTALL,
                       reply->message));
    if (member->identification.done && !text_equal(identity, member_identity(member)))
        set_identity(member, identity);
    timer_set(member->review, 0);
    if (first || !replaced)
        return;
    log_warn("cluster %s is another cluster than it was, so the jobs that ran there are gone",
             member_name(member));
    member->members->observer.changed(member->members->observer.context, member);
    member->identification.done = false;
    member->is_replaced = true;
}

void identity_forget(struct member *member)
{
    if (member->identification.call)
        kube_cancel(member->identification.call);
    free(member->identification.failure);
    memset(&member->identification, 0, sizeof member->identification);
}

void identity_review(struct member *member)
{
    enum watch_state state = member->jobs ? watch_state(member->jobs) : WATCH_BEHIND;

    if (state != member->identification.of)
        identity_forget(member);
    member->identification.of = state;
    if (state != WATCH_BEHIND && !member->identification.done && !member->identification.call &&
        clock_steady() >= member->identification.retry_at)
        member->identification.call =
            kube_start(member->kube, &(struct kube_request){.method = "GET",
                                                            .path = IDENTITY_PATH,
                                                            .urgent = true,
                                                            .on_done = on_identified,
                                                            .context = member});
}

struct identity_probe {
    struct kube *kube;
    struct kube_call *call;
    struct timer *end; /* A client cannot be destroyed from within its callback. */
    char *identity;
    void (*done)(void *context, const char *identity);
    void *context;
};

static void on_probed(void *context, const struct kube_reply *reply)
{
    struct identity_probe *probe = context;

    probe->call = NULL;
    probe->identity = xstrdup(identity_in(reply));
    timer_set(probe->end, 0);
}

static void end_probe(void *context)
{
    autofree struct identity_probe *probe = context;

    if (probe->call)
        kube_cancel(probe->call);
    kube_destroy(probe->kube);
    timer_free(probe->end);
    probe->done(probe->context, probe->identity);
    free(probe->identity);
}

void members_identify(struct members *members, const struct kubeconfig *kubeconfig,
                      void (*done)(void *context, const char *identity), void *context)
{
    struct identity_probe *probe = xcalloc(1, sizeof *probe);
    struct kubeconfig copy = kubeconfig_copy(kubeconfig);

    *probe = (struct identity_probe){kube_create(members->loop, &copy),
                                     .end = timer_new(members->loop, end_probe, probe), .done = done,
                                     .context = context};
    probe->call = kube_start(
        probe->kube, &(struct kube_request){
                         .method = "GET", .path = IDENTITY_PATH, .on_done = on_probed, .context = probe});
    timer_set(probe->end, PROBE_TIMEOUT);
}
