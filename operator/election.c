#include "operator/election.h"

#include "api/kube/names.h"
#include "base/crypto/crypto.h"
#include "base/file.h"
#include "base/telemetry/log.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define LEASE_NAME "muster-operator"
#define LEASES "/apis/coordination.k8s.io/v1/namespaces/" MUSTER_NAMESPACE "/leases"

struct election {
    struct kube *kube;
    struct timer *timer, *lapse;
    struct kube_call *call;
    void (*changed)(void *context);
    void *context;
    char *neighbours; /* The identities of processes that this one could see begin so. */
    char *identity, *trouble;
    json_t *lease;
    int64_t duration, seen_at, sent_at, leads_until;
    bool led;
};

bool election_leads(const struct election *election)
{
    return clock_steady() < election->leads_until;
}

const char *election_trouble(const struct election *election)
{
    return election_leads(election) ? NULL : election->trouble;
}

static const char *holder_of(const struct election *election)
{
    return text_or(tree_text(election->lease, "spec.holderIdentity"), "");
}

static void announce(void *context)
{
    struct election *election = context;
    bool leads = election_leads(election);

    kube_fence(election->kube, election->leads_until);
    if (leads)
        timer_set(election->lapse, election->leads_until - clock_steady());
    if (leads != election->led)
        log_line(leads ? "info" : "warn", leads ? "leading, as %s" : "%s no longer leads, and stops acting",
                 election->identity);
    election->led = leads;
    election->changed(election->context);
}

static void rest(struct election *election, const char *trouble)
{
    election->call = NULL;
    text_replace(&election->trouble, trouble);
    timer_set(election->timer, election->duration / (election_leads(election) && !trouble ? 4 : 15));
    announce(election);
}

static void send_request(struct election *election, const char *method, const char *path, const json_t *body,
                         kube_done *done)
{
    election->call = kube_start(election->kube, &(struct kube_request){.method = method,
                                                                       .path = path,
                                                                       .body = body,
                                                                       .timeout = election->duration / 3,
                                                                       .unfenced = true,
                                                                       .on_done = done,
                                                                       .context = election});
}

static void remember(struct election *election, json_t *lease)
{
    if (kube_version(lease) != kube_version(election->lease))
        election->seen_at = clock_steady();
    json_decref(election->lease);
    election->lease = json_incref(lease);
}

static void on_namespace(void *context, const struct kube_reply *reply)
{
    struct election *election = context;

    rest(election,
         "the namespace " MUSTER_NAMESPACE ", which holds the operators' Lease, is missing; create it");
    if (reply->ok)
        timer_set(election->timer, 0);
}

static void on_written(void *context, const struct kube_reply *reply)
{
    struct election *election = context;

    if (reply->status == 404 && tree_is(reply->body, "details.kind", "namespaces")) {
        json_auto_t *namespace = json_pack("{s:{s:s}}", "metadata", "name", MUSTER_NAMESPACE);

        send_request(election, "POST", "/api/v1/namespaces", namespace, on_namespace);
        return;
    }
    if (reply->ok) {
        remember(election, reply->body);
        election->leads_until = election->sent_at + election->duration * 2 / 3;
    }
    rest(election, reply->ok ? NULL : FORMAT("cannot take the Lease: %s", reply->message));
}

static void write_lease(struct election *election, const char *holder, kube_done *done)
{
    json_auto_t *lease = election->lease ? json_deep_copy(election->lease)
                                         : json_pack("{s:{s:s}}", "metadata", "name", LEASE_NAME);
    struct clock_text now = clock_format(clock_now() / SECOND * SECOND + 1);
    /* A Lease's times have six decimals. */
    json_auto_t *moment = tree_format("%.19s.000000Z", now.text);

    if (!text_equal(holder_of(election), holder)) {
        tree_set(lease, "spec.acquireTime", json_incref(moment));
        tree_set(lease, "spec.leaseTransitions",
                 json_integer(tree_int(lease, "spec.leaseTransitions", -1) + (*holder != '\0')));
    }
    tree_set(lease, "spec.holderIdentity", json_string(holder));
    tree_set(lease, "spec.renewTime", json_incref(moment));
    tree_set(lease, "spec.leaseDurationSeconds", json_integer((election->duration + SECOND - 1) / SECOND));
    /* Renewals within one second would else be the same object, which the others would not see change. */
    tree_set_entry(lease, "metadata.annotations", "muster.dev/renewal",
                   FORMAT("%lld", (long long)clock_now()));
    election->sent_at = clock_steady();
    send_request(election, election->lease ? "PUT" : "POST", election->lease ? LEASES "/" LEASE_NAME : LEASES,
                 lease, done);
}

/* An operator that is restarted on the same machine need not wait for its own predecessor. */
static bool holder_is_dead(const struct election *election)
{
    int64_t process;

    return text_starts(holder_of(election), election->neighbours) &&
           text_to_int(holder_of(election) + strlen(election->neighbours), &process) && process > 0 &&
           kill((pid_t)process, 0) != 0 && errno == ESRCH;
}

static void on_read(void *context, const struct kube_reply *reply)
{
    struct election *election = context;

    if (!reply->ok && reply->status != 404) {
        rest(election, FORMAT("cannot read the Lease: %s", reply->message));
        return;
    }
    /* A Lease that was deleted may have a holder still, who will make it again. */
    bool vanished =
        !reply->ok && *holder_of(election) && !text_equal(holder_of(election), election->identity);
    if (vanished && clock_steady() < election->seen_at + election->duration) {
        rest(election, NULL);
        return;
    }
    remember(election, reply->ok ? reply->body : NULL);
    if (!*holder_of(election) || text_equal(holder_of(election), election->identity) ||
        holder_is_dead(election) ||
        clock_steady() >=
            election->seen_at + tree_int(election->lease, "spec.leaseDurationSeconds", 0) * SECOND) {
        write_lease(election, election->identity, on_written);
        return;
    }
    election->leads_until = 0;
    rest(election, NULL);
}

static void take_turn(void *context)
{
    struct election *election = context;

    if (election_leads(election) && !election->trouble)
        write_lease(election, election->identity, on_written);
    else
        send_request(election, "GET", LEASES "/" LEASE_NAME, NULL, on_read);
}

/* The host's name, and a hash of its boot and of our process namespace, within which a process id means one
 * thing. */
static char *name_neighbourhood(void)
{
    char host[256] = "", random[17];
    struct error unused;
    struct stat namespace = {0};
    autofree char *boot = file_read_text("/proc/sys/kernel/random/boot_id", &unused);

    gethostname(host, sizeof host - 1);
    crypto_random_text(random, sizeof random - 1);
    bool known = boot && stat("/proc/self/ns/pid", &namespace) == 0;
    return xasprintf(
        "%s_%.16s_", host,
        known ? crypto_sha256_text(FORMAT("%s%llu", boot, (unsigned long long)namespace.st_ino)).hex
              : random);
}

struct election *election_start(struct kube *kube, int64_t duration, void (*changed)(void *context),
                                void *context)
{
    struct election *election = xcalloc(1, sizeof *election);

    *election = (struct election){.kube = kube,
                                  .timer = timer_new(kube_loop(kube), take_turn, election),
                                  .lapse = timer_new(kube_loop(kube), announce, election),
                                  .changed = changed,
                                  .context = context,
                                  .neighbours = name_neighbourhood(),
                                  .trouble = xstrdup("reading the cluster"),
                                  .duration = duration};
    election->identity = xasprintf("%s%d", election->neighbours, (int)getpid());
    kube_fence(kube, 0);
    take_turn(election);
    return election;
}

static void on_resigned(void *context, const struct kube_reply *reply)
{
    ((struct election *)context)->call = NULL;
}

void election_resign(struct election *election)
{
    bool led = election_leads(election);
    int64_t deadline = clock_steady() + SECOND;

    election->leads_until = 0;
    election->led = false;
    kube_fence(election->kube, 0);
    timer_stop(election->timer);
    if (election->call)
        kube_cancel(election->call);
    election->call = NULL;
    event_base_loopexit(kube_loop(election->kube), &(struct timeval){.tv_sec = 1});
    /* Writes that are under way must land before another operator starts from what it sees. */
    while (led && kube_is_busy(election->kube) && clock_steady() < deadline)
        event_base_loop(kube_loop(election->kube), EVLOOP_ONCE);
    if (led && clock_steady() < deadline)
        write_lease(election, "", on_resigned);
    while (election->call)
        event_base_loop(kube_loop(election->kube), EVLOOP_ONCE);
}
