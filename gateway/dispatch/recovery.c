/* Takes back the jobs that clusters have and a restored store does not know. Until every cluster has been
 * heard, the backup's own jobs are held, since any of them may have run on since it was made. */
#include "api/kinds/kinds.h"
#include "api/names.h"
#include "base/log.h"
#include "gateway/dispatch/attempt.h"

/* By name and UID, since the member or the copy may be gone when an answer comes. */
struct adoption {
    struct gateway *gateway;
    char *cluster, *uid, *shape;
    json_t *object;
};

static struct copy *copy_of(const struct adoption *adoption, struct member **member)
{
    *member = member_find(adoption->gateway, adoption->cluster);
    struct copy *copy = *member && (*member)->jobs ? watch_find((*member)->jobs, adoption->uid) : NULL;

    return copy && copy->fate == COPY_ASKING ? copy : NULL;
}

/* A copy that is left unjudged is looked at again. */
static void conclude(struct adoption *adoption, int fate)
{
    struct member *member;
    struct copy *copy = copy_of(adoption, &member);

    if (copy) {
        copy->fate = fate;
        timer_within(member->sweep, fate == COPY_UNJUDGED ? SECOND / 4 : 0);
    }
    json_decref(adoption->object);
    free(adoption->cluster);
    free(adoption->uid);
    free(adoption->shape);
    free(adoption);
}

static int fate_of_leftover(const struct adoption *adoption)
{
    return tree_get(adoption->object, "status.completionTime") ? COPY_KEPT : COPY_DISCARDED;
}

static void take_back(struct adoption *adoption, struct member *member, const struct copy *copy,
                      struct intent *intent)
{
    if (intent->busy || (intent->attempt && intent->attempt->calling)) {
        conclude(adoption, COPY_UNJUDGED);
        return;
    }
    if (intent->attempt_count >= copy->attempt) {
        conclude(adoption, COPY_DISCARDED);
        return;
    }
    intent->held = adoption->gateway->recovering = true;
    /* A later attempt began only once the one that the store knows was gone. */
    if (intent->attempt)
        attempt_end(intent->attempt, "Recovering", "a later attempt was found");
    else
        attempt_adopt(adoption->gateway, intent, member, copy->attempt, adoption->object);
    conclude(adoption, COPY_UNJUDGED);
}

/* Its name went to a later job, which can only have been once it had ended. */
static void retire(struct gateway *gateway, struct intent *holder)
{
    const struct attempt *attempt = holder->attempt;

    if (holder->busy || (attempt && (attempt->calling || !member_is_current(attempt->member) ||
                                     watch_find(attempt->member->jobs, attempt->uid))))
        return;
    intent_change(
        gateway, holder,
        &(struct job_update){.state = job_state_names[STATE_FAILED],
                             .reason = "EndedAfterBackup",
                             .message = "it ended after the backup was made, and no cluster still shows how",
                             .outcome = attempt ? "requeue" : NULL,
                             .finishes = true,
                             .logs_event = true},
        NULL, NULL);
}

static void on_added(void *context, json_t *result, const char *failure)
{
    struct adoption *adoption = context;
    const json_t *row = tree_get(result, "job");
    const char *id = tree_entry(adoption->object, "metadata.labels", LABEL_JOB_ID);
    struct intent *holder = intent_find(adoption->gateway, tree_text(row, "id"));
    int fate = COPY_UNJUDGED;

    if (tree_is(result, "outcome", "created")) {
        intent_restore(adoption->gateway, &(struct stored_job){.seq = tree_int(row, "seq", 0),
                                                               .id = id,
                                                               .shape = adoption->shape,
                                                               .created_at = tree_int(row, "created_at", 0)})
            ->held = true;
        /* If the copy goes before it is taken back, the end of recovery puts the job in line. */
        adoption->gateway->recovering = true;
    } else if (tree_is(result, "outcome", "known")) {
        fate = fate_of_leftover(adoption);
    } else if (holder && strcmp(holder->id, id) < 0) {
        retire(adoption->gateway, holder);
    } else if (!failure && fate_of_leftover(adoption) == COPY_KEPT) {
        fate = COPY_KEPT;
    }
    conclude(adoption, fate);
}

/* The normal form, without what dispatch and the cluster have added to it. */
static struct job *read_original(const json_t *object)
{
    json_auto_t *original = json_deep_copy(object);
    json_auto_t *limits = tree_parse(tree_entry(object, "metadata.annotations", ANNOTATION_LIMITS));
    findings_auto findings = {0};

    TREE_EACH(role, limits ? tree_get(original, "spec.roles") : NULL)
        tree_set(role, "parallelism", json_incref(json_array_get(limits, TREE_INDEX(role))));
    return manifest_read(original, &(struct manifest_options){.in_cluster = true, .accepted = true},
                         &findings);
}

static void add_job(struct adoption *adoption, const struct copy *copy)
{
    job_auto *job = read_original(adoption->object);

    if (!job) {
        log_warn("cluster %s has MusterJob %s, which cannot be read; it is left alone", adoption->cluster,
                 copy->key);
        conclude(adoption, COPY_UNKNOWN);
        return;
    }
    autofree int *sizes = job_sizes(job);
    autofree char *normal = tree_dump(job->object);
    json_auto_t *by_role = intent_sizes(job, sizes);
    json_auto_t *warnings = json_array();
    /* The manifest as it was sent is lost, so as an object it is its normal form. */
    autofree char *resource = kinds_resource_name(&kind_musterjob);
    adoption->shape =
        shape_describe(job, sizes, job_priority(job, tree_get(adoption->gateway->config, "priorityClasses")));
    store_attribute(adoption->gateway->store,
                    &(struct audit_record){"muster:recovery", "", "job.adopt", copy->job_id, copy->key});
    store_add_job(adoption->gateway->store,
                  &(struct new_job){.id = copy->job_id,
                                    .namespace = job->namespace,
                                    .name = job->name,
                                    .kind = job->origin->name,
                                    .queue = job_queue(job),
                                    .state = job_state_names[STATE_QUEUED],
                                    .goal = goal_names[GOAL_RUN],
                                    .reason = "Recovering",
                                    .message = "found in a cluster, and not in the store",
                                    .manifest = normal,
                                    .manifest_length = strlen(normal),
                                    .normal = normal,
                                    .shape = adoption->shape,
                                    .sizes = by_role,
                                    .warnings = warnings,
                                    .resource = resource,
                                    .adopted = true},
                  on_added, adoption);
}

static void on_object(void *context, const struct kube_reply *reply)
{
    struct adoption *adoption = context;
    struct member *member;
    const struct copy *copy = copy_of(adoption, &member);
    struct intent *intent = copy ? intent_find(adoption->gateway, copy->job_id) : NULL;

    adoption->object = json_incref(reply->body);
    if (!copy || !reply->ok || !tree_is(reply->body, "metadata.uid", adoption->uid))
        conclude(adoption, COPY_UNJUDGED);
    else if (intent)
        take_back(adoption, member, copy, intent);
    else
        add_job(adoption, copy);
}

void recovery_adopt(struct member *member, const struct copy *copy)
{
    struct adoption *adoption = xcalloc(1, sizeof *adoption);

    *adoption = (struct adoption){member->gateway, xstrdup(member->candidate->name), xstrdup(copy->uid)};
    kube_start(member->kube,
               &(struct kube_request){
                   .method = "GET", .path = copy->path, .on_done = on_object, .context = adoption});
}

void recovery_notice(struct gateway *gateway, const struct copy *copy)
{
    struct intent *intent = intent_find(gateway, copy->job_id);

    if (!intent || copy->attempt <= intent->attempt_count + (intent->busy && intent->attempt))
        return;
    intent->held = gateway->recovering = true;
    ticket_leave(&intent->ticket);
}

const struct member *recovery_awaits(const struct gateway *gateway)
{
    for (const struct member *member = gateway->members; member; member = member->hh.next)
        if (!member->lost && !(member_is_current(member) && copies_are_judged(member)))
            return member;
    return NULL;
}

static void on_recovered(void *context, json_t *result, const char *failure)
{
    struct gateway *gateway = context;
    struct intent *intent, *next;

    if (failure || !gateway->recovering || recovery_awaits(gateway))
        return;
    gateway->recovering = false;
    log_info("every cluster has been heard, and the restored jobs go on");
    HASH_ITER(hh, gateway->intents, intent, next) {
        if (intent->held && intent->attempt)
            intent->attempt->may_be_stale = !member_is_current(intent->attempt->member) ||
                                            !watch_find(intent->attempt->member->jobs, intent->attempt->uid);
        intent->held = false;
        intent_act(gateway, intent);
    }
}

void recovery_advance(struct gateway *gateway)
{
    if (!recovery_awaits(gateway))
        store_probe(gateway->store, true, on_recovered, gateway);
}
