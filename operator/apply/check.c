#include "operator/apply/check.h"

#include "api/kube/messages.h"
#include "operator/apply/dry_run.h"

struct check_question {
    struct record *record;
    char *what;
    bool name_may_be_taken;
};

static bool has_suitable_node(const struct snapshot *snapshot, const struct admitted_pod *pod)
{
    for (size_t i = 0; i < snapshot->group_count; i++)
        if (admission_exclusion(snapshot, pod, snapshot->groups[i]->class, NULL) == NOT_EXCLUDED)
            return true;
    return false;
}

/* Quotas are left out, since the victims may be what fills them. */
static void check_snapshot(const struct record *record, struct refusal *refusal)
{
    const struct snapshot *snapshot = &record->cache->snapshot;
    struct gang gang = record->parsed.gang;
    struct admitted_pod *pods = admission_pods(snapshot, &gang);
    autofree int *none = xcalloc((size_t)gang.role_count, sizeof *none);

    gang.objects = (struct resources){0};
    admission_allows(snapshot, &gang, pods, none, refusal);
    for (int i = 0; i < gang.role_count && !refusal->reason; i++)
        if (role_gang_size(&record->parsed.job->roles[i], record->parsed.job->roles[i].replicas) &&
            !has_suitable_node(snapshot, &pods[i]))
            refusal_set(refusal, "NoNode", "no node suits the %s pods", gang.roles[i].name);
    admission_pods_free(pods, gang.role_count);
}

static void on_dry_run(void *context, const struct kube_reply *reply)
{
    autofree struct check_question *run = context;
    bool for_room = reply->status == 403 && message_is_of_quota(reply->message);

    if (!reply->ok && !for_room && !(reply->status == 409 && run->name_may_be_taken))
        refusal_set(&run->record->in_flight.objection,
                    reply->status == 409       ? "NameInUse"
                    : reply->status == 422     ? "Invalid"
                    : reply->status / 100 == 4 ? "AdmissionRefused"
                                               : "RequestFailed",
                    "cannot create %s: %.600s", run->what, reply->message);
    record_request_ended(run->record);
    free(run->what);
}

static void try_to_create(struct record *record, const json_t *child, bool name_may_be_taken)
{
    const struct child_kind *kind = &child_kinds[render_child_type(child)];
    autofree char *path = kube_path(kind->api_version, kind->plural, record->parsed.job->namespace, NULL);
    struct check_question *run = xcalloc(1, sizeof *run);

    *run = (struct check_question){record, xasprintf("%s %s", kind->kind, tree_text(child, "metadata.name")),
                                   name_may_be_taken};
    record->in_flight.requests++;
    kube_start(record->cache->kube, &(struct kube_request){.method = "POST",
                                                           .path = FORMAT("%s?dryRun=All", path),
                                                           .body = child,
                                                           .on_done = on_dry_run,
                                                           .context = run});
}

/* One pod of each role, and one of each other sort of object that can be made without another being there. */
static void start_dry_runs(struct record *record, const json_t *object, bool replaces)
{
    const struct job *job = record->parsed.job;
    autofree int *sizes = job_sizes(job);
    struct render render = dry_run_render(record, object, sizes);
    bool tried[CHILD_TYPES] = {0};

    json_auto_t *children = render_children(&render);
    TREE_EACH(child, children) {
        enum child_type type = render_child_type(child);

        if (type == CHILD_CLAIM ||
            (!tried[type] && type != CHILD_ROLE_BINDING && !child_kinds[type].optional))
            try_to_create(record, child, replaces || child_kinds[type].lasting || render_is_shared(child));
        tried[type] = true;
    }
    JOB_EACH_ENTRY(role, job) {
        json_auto_t *pod = sizes[role] ? dry_run_pod(&render, role, NULL) : NULL;

        if (pod)
            try_to_create(record, pod, replaces);
    }
}

bool check_answer(struct record *record, const json_t *object, const struct orders *orders,
                  struct status *status, int64_t now)
{
    struct refusal *objection = &record->in_flight.objection;

    if (status_condition(status, CONDITION_ADMISSIBLE) || status_condition(status, CONDITION_INADMISSIBLE))
        return true;
    if (!record->in_flight.checked) {
        record->in_flight.checked = true;
        if (record->in_flight.missing_secret)
            refusal_set(objection, "MissingObject", "Secret %s does not exist",
                        record->in_flight.missing_secret);
        else
            check_snapshot(record, objection);
        if (!objection->reason)
            start_dry_runs(record, object, orders->replaces);
    }
    if (record->in_flight.requests)
        return false;
    status_note(status, objection->reason ? CONDITION_INADMISSIBLE : CONDITION_ADMISSIBLE,
                text_or(objection->reason, "Checked"), objection->message, now);
    return true;
}
