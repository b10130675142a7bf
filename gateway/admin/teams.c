/* A team is a queue that has the setting `team`, and the namespace of that name in every member. The
 * namespace is made wherever a report lacks it. It is deleted only as its team is, and never because a team
 * is absent, which it may be from a backup. */
#include "api/kube/names.h"
#include "gateway/admin/turn.h"

#define RETRY (5 * SECOND)
#define TIMEOUT (5 * SECOND)

struct making {
    struct admin *admin;
    char key[];
};

static void on_made(void *context, const struct kube_reply *reply)
{
    autofree struct making *making = context;
    json_t *last = json_object_get(making->admin->namespace_tries, making->key);

    if (last && !reply->ok)
        tree_set(last, "failure",
                 tree_string(reply->status == 403 ? "the gateway may not make namespaces there; run `muster "
                                                    "cluster add --install --replace`"
                                                  : reply->message));
}

static bool has_namespace(const struct member *member, const char *name)
{
    return snapshot_namespace(candidate_snapshot(member_candidate(member)), name) != NULL;
}

static void make_namespace(struct admin *admin, const struct member *member, const char *team,
                           const char *key)
{
    struct making *making = xcalloc(1, sizeof *making + strlen(key) + 1);
    json_auto_t *namespace = json_pack("{s:{s:s,s:{s:s}}}", "metadata", "name", team, "labels", LABEL_GATEWAY,
                                       members_gateway_id(admin->uses.members));

    making->admin = admin;
    text_copy(making->key, strlen(key) + 1, key);
    kube_start(member_kube(member), &(struct kube_request){.method = "POST",
                                                           .path = "/api/v1/namespaces",
                                                           .body = namespace,
                                                           .timeout = TIMEOUT,
                                                           .for_caller = true,
                                                           .on_done = on_made,
                                                           .context = making});
}

void admin_keep_teams(struct admin *admin)
{
    const json_t *teams = jobs_teams(admin->uses.jobs);
    json_auto_t *before = admin->namespace_tries;

    admin->namespace_tries = json_object();
    for (const struct member *member = NULL; (member = members_next(admin->uses.members, member));)
        TREE_EACH_FIELD(team, member_health(member).trouble ? NULL : teams) {
            if (has_namespace(member, team.key))
                continue;
            const char *key = FORMAT("%s/%s", member_name(member), team.key);
            json_t *last = json_object_get(before, key);
            json_object_set_new(admin->namespace_tries, key, last = last ? json_incref(last) : json_object());
            if (clock_steady() < tree_int(last, "until", 0))
                continue;
            tree_set(last, "until", json_integer(clock_steady() + RETRY));
            make_namespace(admin, member, team.key, key);
        }
}

const char *admin_namespace_trouble(struct admin *admin, const struct member *member, const char *team)
{
    if (has_namespace(member, team))
        return NULL;
    return member_health(member).trouble
               ? "it is made once the cluster is ready"
               : text_or(tree_text(json_object_get(admin->namespace_tries,
                                                   FORMAT("%s/%s", member_name(member), team)),
                                   "failure"),
                         "it is being made");
}

struct clearing {
    struct admin *admin;
    char *team;
    json_t *outcomes;
    int pending;
    void (*done)(void *context, json_t *outcomes);
    void *context;
};

/* In one member: a question at a time, and then the deletion. */
struct inspection {
    struct clearing *clearing;
    char *cluster, *uid;
    size_t step;
};

static const struct {
    const char *query, *objection;
} steps[] = {{"", "Muster did not make it"},
             {"/persistentvolumeclaims?limit=1", "it holds claims"},
             {"/pods?limit=1&fieldSelector=status.phase!%3DSucceeded,status.phase!%3DFailed",
              "it has pods that have not ended"}};

static void step_done(struct clearing *clearing)
{
    if (--clearing->pending)
        return;
    clearing->done(clearing->context, clearing->outcomes);
    json_decref(clearing->outcomes);
    free(clearing->team);
    free(clearing);
}

/* `objection` is NULL if the namespace is gone. */
static void conclude(struct inspection *inspection, const char *objection)
{
    json_array_append_new(inspection->clearing->outcomes,
                          json_pack("{s:s,s:b,s:o*}", "name", inspection->cluster, "hasNamespace",
                                    objection != NULL, "message", tree_string(objection)));
    step_done(inspection->clearing);
    free(inspection->cluster);
    free(inspection->uid);
    free(inspection);
}

static void inspect(struct inspection *inspection);

static void on_inspected(void *context, const struct kube_reply *reply)
{
    struct inspection *inspection = context;
    const char *gateway = members_gateway_id(inspection->clearing->admin->uses.members);

    if (!reply->ok || inspection->step == ARRAY_LEN(steps)) {
        conclude(inspection, reply->ok || reply->status == 404 ? NULL : reply->message);
    } else if (inspection->step
                   ? json_array_size(tree_get(reply->body, "items")) > 0
                   : !text_equal(tree_entry(reply->body, "metadata.labels", LABEL_GATEWAY), gateway)) {
        conclude(inspection, steps[inspection->step].objection);
    } else {
        if (!inspection->step++)
            inspection->uid = xstrdup(tree_text(reply->body, "metadata.uid"));
        inspect(inspection);
    }
}

static void inspect(struct inspection *inspection)
{
    const struct clearing *clearing = inspection->clearing;
    const struct member *member = members_find(clearing->admin->uses.members, inspection->cluster);
    const char *path = FORMAT("/api/v1/namespaces/%s%s", clearing->team,
                              inspection->step < ARRAY_LEN(steps) ? steps[inspection->step].query : "");

    if (!member || !member_is_current(member))
        conclude(inspection, "the cluster cannot be reached");
    else if (json_object_get(jobs_teams(clearing->admin->uses.jobs), clearing->team) ||
             scheduler_jobs_in(clearing->admin->uses.scheduler, clearing->team))
        conclude(inspection, "it has come into use again");
    else if (inspection->step == ARRAY_LEN(steps))
        kube_delete(member_kube(member), path, (struct kube_deletion){inspection->uid}, on_inspected,
                    inspection);
    else
        kube_start(member_kube(member), &(struct kube_request){.method = "GET",
                                                               .path = path,
                                                               .timeout = TIMEOUT,
                                                               .for_caller = true,
                                                               .on_done = on_inspected,
                                                               .context = inspection});
}

void admin_clear_team(struct admin *admin, const char *team, void (*done)(void *context, json_t *outcomes),
                      void *context)
{
    struct clearing *clearing = xcalloc(1, sizeof *clearing);

    *clearing = (struct clearing){admin, xstrdup(team), json_array(), 1, done, context};
    for (const struct member *member = NULL; (member = members_next(admin->uses.members, member));) {
        struct inspection *inspection = xcalloc(1, sizeof *inspection);

        *inspection = (struct inspection){clearing, xstrdup(member_name(member))};
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): its own count has kept it */
        clearing->pending++;
        inspect(inspection);
    }
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): its own count has kept it */
    step_done(clearing);
}
