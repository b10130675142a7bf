#include "clusters/kube/checkup.h"

#include "api/job/orders.h"
#include "api/kube/names.h"
#include "clusters/capacity/report/report.h"

/* This is the first release of Kubernetes with validation rules in CRDs and with sidecar containers. */
enum { OLDEST_MINOR = 29 };

struct checkup {
    struct kube *kube;
    json_t *roles, *checks, *lacking;
    int pending;
    checkup_done *done;
    void *context;
};
struct access_review {
    struct checkup *checkup;
    char *account, *what;
};

void checkup_skip(json_t *checks, const char *name, const char *why)
{
    checkup_add(checks, name, NULL, "not checked: %s", why);
    tree_set(json_array_get(checks, json_array_size(checks) - 1), "checked", json_false());
}

void checkup_add(json_t *checks, const char *name, const char *fix, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    autofree char *message = text_vformat(format, args);
    va_end(args);
    json_array_append_new(checks, json_pack("{s:s,s:b,s:o,s:o*}", "name", name, "ok", !fix, "message",
                                            tree_string(message), "fix", tree_string(fix)));
}

void checkup_warn(json_t *checks, const char *name, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    autofree char *message = text_vformat(format, args);
    va_end(args);
    checkup_add(checks, name, NULL, "%s", message);
    tree_set(json_array_get(checks, json_array_size(checks) - 1), "warning", json_true());
}

static void step_done(struct checkup *checkup)
{
    if (--checkup->pending)
        return;
    TREE_EACH_FIELD(account, checkup->lacking) {
        const char *who = *account.key ? account.key : "the gateway";
        text_auto lacking = {0};

        TREE_EACH(what, account.value)
            text_join(&lacking, ", ", "%s", json_string_value(what));
        if (lacking.length)
            checkup_add(checkup->checks, "permissions", REINSTALL, "%s may not %s", who, lacking.data);
        else
            checkup_add(checkup->checks, "permissions", NULL, "%s has all that it needs", who);
    }
    checkup->done(checkup->context, checkup->checks);
    json_decref(checkup->roles);
    json_decref(checkup->checks);
    json_decref(checkup->lacking);
    free(checkup);
}

static void ask(struct checkup *checkup, const char *path, const json_t *body, kube_done *done, void *context)
{
    checkup->pending++;
    kube_start(checkup->kube, &(struct kube_request){.method = body ? "POST" : "GET",
                                                     .path = path,
                                                     .body = body,
                                                     .timeout = 10 * SECOND,
                                                     .on_done = done,
                                                     .context = context});
}

static void on_review(void *context, const struct kube_reply *reply)
{
    autofree struct access_review *review = context;

    if (!tree_true(reply->body, "status.allowed"))
        json_array_append_new(json_object_get(review->checkup->lacking, review->account),
                              json_string(review->what));
    free(review->account);
    free(review->what);
    step_done(review->checkup);
}

static void review_access(struct checkup *checkup, const char *account, const char *group,
                          const char *resource, const char *name, const char *verb)
{
    struct access_review *review = xcalloc(1, sizeof *review);
    size_t length = strcspn(resource, "/");
    json_auto_t *body =
        json_pack("{s:{s:o*,s:{s:s,s:s%,s:s,s:s}}}", "spec", "user",
                  *account ? tree_format("system:serviceaccount:" MUSTER_NAMESPACE ":%s", account) : NULL,
                  "resourceAttributes", "group", group, "resource", resource, length, "subresource",
                  resource + length + (resource[length] == '/'), "verb", verb);

    tree_set(body, "spec.resourceAttributes.name", tree_string(name));
    /* Roles give some rights only in Muster's own namespace. */
    if (text_equal(resource, "leases") ||
        (text_equal(resource, "configmaps") &&
         text_index(verb, (const char *[]){"get", "list", "watch"}, 3) >= 0))
        tree_set(body, "spec.resourceAttributes.namespace", json_string(MUSTER_NAMESPACE));
    *review = (struct access_review){checkup, xstrdup(account), xasprintf("%s %s", verb, resource)};
    ask(checkup,
        *account ? "/apis/authorization.k8s.io/v1/subjectaccessreviews"
                 : "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
        body, on_review, review);
}

static void on_resources(void *context, const struct kube_reply *reply)
{
    struct checkup *checkup = context;
    const json_t *resources = tree_get(reply->body, "resources");
    bool whole =
        tree_find(resources, "name", "musterjobs/scale") && tree_find(resources, "name", "clusterreports");

    checkup_add(checkup->checks, "CRDs", whole ? NULL : APPLY_CRDS, "MusterJob and ClusterReport are %s",
                whole ? "installed" : "not both installed");
    step_done(checkup);
}

static void check_pools(json_t *checks, const json_t *report)
{
    json_auto_t *pools = json_object();
    size_t before = json_array_size(checks);
    bool usable = false;

    TREE_EACH(class, tree_get(report, "classes")) {
        json_object_set(pools, text_or(tree_text(class, "pool"), ""), class);
        usable |= tree_is(class, "state", "Ready") || tree_is(class, "state", "Obtainable");
        if (tree_is(class, "state", "Resting"))
            checkup_add(checks, "pools", "check the cloud's quota and stock, and the autoscaler's events",
                        "pool %s failed to grow, and rests until %s", tree_text(class, "pool"),
                        text_or(tree_text(class, "restingUntil"), "later"));
    }
    if (tree_text(report, "gke.failure"))
        checkup_add(checks, "pools", "check the operator's `gke` settings and its Google roles",
                    "GKE's API fails: %s", tree_text(report, "gke.failure"));
    if (!usable)
        checkup_add(checks, "pools", "add nodes, or describe a pool in the operator's config",
                    "no node is ready, and no pool can grow");
    if (json_array_size(checks) == before)
        checkup_add(checks, "pools", NULL, "%zu pool%s, with %d node%s", json_object_size(pools),
                    text_plural((int64_t)json_object_size(pools)), (int)tree_int(report, "nodes", 0),
                    text_plural(tree_int(report, "nodes", 0)));
    if (json_object_size(tree_get(report, "pools")))
        checkup_skip(
            checks, "growth",
            "only a job can tell whether an autoscaler runs, and whether the cloud has quota and stock");
    if (tree_true(report, "gke.autopilot") && !tree_get(report, "pools"))
        checkup_skip(checks, "growth",
                     "Autopilot has no list of pools; set autoProvisioning in the operator's config");
}

static void check_detail(json_t *checks, const json_t *detail)
{
    text_auto unread = {0};

    TREE_EACH(plural, tree_get(detail, "unread"))
        text_join(&unread, ", ", "%s", json_string_value(plural));
    if (unread.length)
        checkup_add(checks, "volumes and devices", REINSTALL,
                    "the operator cannot list %s, so jobs that need them go on trial", unread.data);
    if (!detail)
        checkup_skip(checks, "volumes and devices",
                     "the report has no detail; upgrade the operator and its CRDs");
    else if (!tree_get(detail, "nodes") || !(tree_get(detail, "storage") || unread.length))
        checkup_skip(checks, "volumes and devices",
                     "the cluster is too large to report each node and claim, so the gateway leaves those to "
                     "the operator");
}

static void on_report(void *context, const struct kube_reply *reply)
{
    struct checkup *checkup = context;
    const json_t *report = reply->ok ? tree_get(reply->body, "status") : NULL;
    const char *version = text_or(tree_text(report, "operatorVersion"), "unknown"),
               *start = "see `kubectl logs -n " MUSTER_NAMESPACE
                        " deployment/muster-operator`; if there is none, " REINSTALL;
    int64_t age = clock_now() - tree_time(report, "heartbeat");

    if (!report)
        checkup_add(checkup->checks, "operator", start, "no report can be read: %s", reply->message);
    else if (age > 4 * REPORT_HEARTBEAT || age < -REPORT_HEARTBEAT)
        checkup_add(checkup->checks, "operator", start,
                    "its last report is %s %s, so it is down or a clock is wrong",
                    clock_format_age(llabs(age)).text, age > 0 ? "old" : "ahead");
    else if (tree_int(report, "protocol", 0) != PROTOCOL)
        checkup_add(checkup->checks, "operator", protocol_advice(report),
                    "it is version %s, and its report has protocol %lld where this has %d", version,
                    (long long)tree_int(report, "protocol", 0), PROTOCOL);
    else
        checkup_add(checkup->checks, "operator",
                    text_equal(version, MUSTER_VERSION) ? NULL : "upgrade the older one, operators first",
                    "it reports, and is version %s; this is " MUSTER_VERSION, version);
    if (report) {
        check_pools(checkup->checks, report);
        check_detail(checkup->checks, tree_get(report, "detail"));
    }
    step_done(checkup);
}

static void on_version(void *context, const struct kube_reply *reply)
{
    struct checkup *checkup = context;

    if (!reply->ok) {
        checkup_add(checkup->checks, "reachability",
                    reply->status == 401
                        ? "its credentials are refused; " REINSTALL
                        : "check the server's address and certificate, and what lies between",
                    "%s: %s", kube_server(checkup->kube), reply->message);
        step_done(checkup);
        return;
    }
    checkup_add(checkup->checks, "reachability", NULL, "%s answers", kube_server(checkup->kube));
    checkup_add(checkup->checks, "version",
                strtol(text_or(tree_text(reply->body, "minor"), ""), NULL, 10) >= OLDEST_MINOR
                    ? NULL
                    : FORMAT("upgrade it to 1.%d or later", OLDEST_MINOR),
                "Kubernetes %s", text_or(tree_text(reply->body, "gitVersion"), "of unknown version"));
    ask(checkup, "/apis/" MUSTER_API_VERSION, NULL, on_resources, checkup);
    ask(checkup, "/apis/" MUSTER_API_VERSION "/clusterreports/" REPORT_NAME, NULL, on_report, checkup);
    TREE_EACH_FIELD(account, checkup->roles) {
        json_object_set_new(checkup->lacking, account.key, json_array());
        TREE_EACH(rule, account.value)
            TREE_EACH(group, tree_get(rule, "apiGroups"))
                TREE_EACH(resource, tree_get(rule, "resources"))
                    TREE_EACH(verb, tree_get(rule, "verbs"))
                        review_access(checkup, account.key, json_string_value(group),
                                      json_string_value(resource),
                                      json_string_value(json_array_get(tree_get(rule, "resourceNames"), 0)),
                                      json_string_value(verb));
    }
    step_done(checkup);
}

void checkup_start(struct kube *kube, const json_t *roles, checkup_done *done, void *context)
{
    struct checkup *checkup = xcalloc(1, sizeof *checkup);

    *checkup = (struct checkup){.kube = kube,
                                .roles = json_deep_copy(roles),
                                .checks = json_array(),
                                .lacking = json_object(),
                                .done = done,
                                .context = context};
    ask(checkup, "/version", NULL, on_version, checkup);
}
