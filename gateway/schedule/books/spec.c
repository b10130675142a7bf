/* A job's spec, and its one encoder and decoder. The text is the gang's tree with the other fields beside its
 * own. The store keeps that text, and its queries read `priority`, `roles` and `objects` from it. */
#include "gateway/schedule/books/spec.h"

#include "api/job/kind.h"
#include "api/kube/names.h"
#include "api/render/render.h"
#include "clusters/capacity/model/gang.h"
#include "gateway/schedule/scheduler.h"

static json_t *encode_roles(const struct shape_spec *spec)
{
    json_t *roles = json_array();

    TREE_EACH(own, json_object_get(spec->gang, "roles")) {
        json_t *role = json_copy(own);

        tree_set(role, "most", json_integer(spec->terms.reaches[TREE_INDEX(own)].most));
        tree_set(role, "limit", json_integer(spec->terms.reaches[TREE_INDEX(own)].limit));
        json_array_append_new(roles, role);
    }
    return roles;
}

char *shape_spec_encode(const struct shape_spec *spec)
{
    const struct shape_terms *terms = &spec->terms;
    json_auto_t *tree = json_copy(spec->gang);

    tree_set(tree, "queue", tree_string(spec->queue));
    tree_set(tree, "submitter", tree_string(spec->submitter));
    tree_set(tree, "clusters", tree_string(spec->clusters));
    tree_set(tree, "priority", terms->priority ? json_integer(terms->priority) : NULL);
    tree_set(tree, "roams", terms->roams ? json_true() : NULL);
    tree_set(tree, "turnsOver", terms->turns_over ? json_true() : NULL);
    if (terms->reaches) {
        tree_set(tree, "roles", encode_roles(spec));
        tree_set(tree, "shrinks", json_boolean(terms->shrinks));
    }
    if (terms->lease || terms->grace) {
        tree_set(tree, "lease", json_integer(terms->lease));
        tree_set(tree, "grace", json_integer(terms->grace));
    }
    tree_set(tree, "home.cluster", tree_string(terms->home.cluster));
    tree_set(tree, "home.identity", tree_string(terms->home.identity));
    tree_set(tree, "bar.cluster", tree_string(terms->ban.cluster));
    tree_set(tree, "bar.nodes", tree_string(terms->ban.digest));
    tree_set(tree, "bar.message", tree_string(terms->ban.message));
    return tree_dump_sorted(tree);
}

/* Takes the reaches out of the roles. Returns NULL unless the job is flexible. */
static struct reach *decode_reaches(json_t *tree)
{
    json_t *roles = tree_get(tree, "roles");
    struct reach *reaches =
        tree_get(tree, "shrinks") ? xcalloc(json_array_size(roles), sizeof *reaches) : NULL;

    TREE_EACH(role, reaches ? roles : NULL) {
        reaches[TREE_INDEX(role)] =
            (struct reach){.most = (int)tree_int(role, "most", tree_int(role, "count", 0)),
                           .limit = (int)tree_int(role, "limit", JOB_MOST_PODS)};
        json_object_del(role, "most");
        json_object_del(role, "limit");
    }
    return reaches;
}

struct shape_spec shape_spec_decode(const char *text)
{
    /* A stored shape may have `needsGroups`, which means nothing, and must not set its job apart. */
    static const char *const not_of_gang[] = {"queue", "submitter", "clusters", "priority",
                                              "roams", "turnsOver", "shrinks",  "lease",
                                              "grace", "home",      "bar",      "needsGroups"};
    json_t *tree = tree_parse(text);
    struct shape_spec spec = {.gang = tree ? tree : json_object(),
                              .queue = xstrdup(tree_text(tree, "queue")),
                              .submitter = xstrdup(tree_text(tree, "submitter")),
                              .clusters = xstrdup(tree_text(tree, "clusters")),
                              .terms = {.priority = (int)tree_int(tree, "priority", 0),
                                        .reaches = decode_reaches(tree),
                                        .shrinks = tree_true(tree, "shrinks"),
                                        .turns_over = tree_true(tree, "turnsOver"),
                                        .roams = tree_true(tree, "roams"),
                                        .lease = tree_int(tree, "lease", 0),
                                        .grace = tree_int(tree, "grace", 0),
                                        .home.cluster = xstrdup(tree_text(tree, "home.cluster")),
                                        .home.identity = xstrdup(tree_text(tree, "home.identity")),
                                        .ban.cluster = xstrdup(tree_text(tree, "bar.cluster")),
                                        .ban.digest = xstrdup(tree_text(tree, "bar.nodes")),
                                        .ban.message = xstrdup(tree_text(tree, "bar.message"))}};

    for (size_t i = 0; i < ARRAY_LEN(not_of_gang); i++)
        json_object_del(spec.gang, not_of_gang[i]);
    return spec;
}

void shape_terms_clear(struct shape_terms *terms)
{
    char *strings[] = {terms->home.cluster, terms->home.identity, terms->ban.cluster, terms->ban.digest,
                       terms->ban.message};

    for (size_t i = 0; i < ARRAY_LEN(strings); i++)
        free(strings[i]);
    free(terms->reaches);
}

void shape_spec_clear(struct shape_spec *spec)
{
    json_decref(spec->gang);
    free(spec->queue);
    free(spec->submitter);
    free(spec->clusters);
    shape_terms_clear(&spec->terms);
}

bool shape_spec_has_claims(const struct shape_spec *spec)
{
    return json_object_size(tree_get(spec->gang, "needs.PersistentVolumeClaim")) ||
           json_object_get(tree_get(spec->gang, "objects"), child_kinds[CHILD_CLAIM].plural);
}

static void find_reaches(struct shape_spec *spec, const struct job *job, const int *sizes)
{
    bool flexible = false, has_gang = false, exceeds_gang = false;

    for (int i = 0; i < job->role_count; i++) {
        const struct role *role = &job->roles[i];

        flexible |= role->resizable || role_gang_size(role, sizes[i]) < min_int(sizes[i], role->parallelism);
        /* A Job's parallelism may be changed while it runs. */
        flexible |= job->framework->is_one_batch && sizes[i] > 1;
        has_gang |= role_gang_size(role, sizes[i]) > 0;
        exceeds_gang |= role_gang_size(role, sizes[i]) < sizes[i];
    }
    if (!flexible)
        return;
    spec->terms.reaches = xcalloc((size_t)job->role_count, sizeof *spec->terms.reaches);
    TREE_EACH(role, tree_get(spec->gang, "roles")) {
        struct reach *reach = &spec->terms.reaches[TREE_INDEX(role)];

        reach->limit = min_int(job->roles[TREE_INDEX(role)].parallelism, JOB_MOST_PODS);
        reach->most = min_int(sizes[TREE_INDEX(role)], reach->limit);
        /* With no minimum, one pod is the gang. */
        if (!has_gang && reach->most)
            tree_set(role, "count", json_integer(1));
        has_gang |= reach->most > 0;
    }
    spec->terms.shrinks = !job->restart_gang;
    spec->terms.turns_over =
        exceeds_gang && !job->restart_gang && (job->framework->is_one_batch || job_is_parted(job));
}

static void find_failover(struct shape_terms *terms, const struct job *job)
{
    enum { DEFAULT_GRACE_SECONDS = 30 };
    int64_t lease;

    if (!clock_parse_duration(job_annotation(job, ANNOTATION_FAILOVER), &lease))
        return;
    terms->lease = lease;
    ARRAY_EACH(role, job->roles, job->role_count)
        terms->grace =
            max64(terms->grace, SECOND * tree_int(role->template, "spec.terminationGracePeriodSeconds",
                                                  DEFAULT_GRACE_SECONDS));
}

char *shape_describe(const struct job *job, const int *sizes, int priority, const char *submitter)
{
    shape_spec_auto spec = {.gang = gang_describe(job, sizes),
                            .queue = xstrdup(job_queue(job)),
                            .submitter = xstrdup(submitter),
                            .clusters = xstrdup(job_annotation(job, ANNOTATION_CLUSTERS)),
                            .terms.priority = priority,
                            .terms.roams = job_annotation(job, ANNOTATION_VOLUMES) != NULL};

    find_failover(&spec.terms, job);
    find_reaches(&spec, job, sizes);
    return shape_spec_encode(&spec);
}

json_t *shape_needed_names(const char *shape, const char *kind)
{
    shape_spec_auto spec = shape_spec_decode(shape);

    return json_incref(json_object_get(tree_get(spec.gang, "needs"), kind));
}
