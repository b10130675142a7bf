#include "operator/reconcile/pass.h"

#include "api/job/batch_policy.h"
#include "api/kinds/kinds.h"
#include "api/kube/names.h"

void pass_wake_at(struct pass *pass, int64_t moment)
{
    if (!pass->plan->wake_at || moment < pass->plan->wake_at)
        pass->plan->wake_at = moment;
}

bool pass_is_due(struct pass *pass, int64_t moment)
{
    if (moment > pass->now)
        pass_wake_at(pass, moment);
    return moment <= pass->now;
}

bool pod_has_ended(const struct observed_pod *pod)
{
    return pod->phase == POD_SUCCEEDED || pod->phase == POD_FAILED;
}

bool pod_is_for_kubelet(const struct role *role, const struct observed_pod *pod)
{
    return pod->fenced_at && (role->restart == RESTART_ON_FAILURE || role->restart == RESTART_ALWAYS);
}

bool pod_is_stuck(const struct observed_pod *pod, int64_t now)
{
    return pod->stuck_at && now >= pod->stuck_at && !pod->gone;
}

bool pass_has_slot(const struct pass *pass, int role, int index)
{
    return role >= 0 && index >= 0 && index < pass->status->roles[role].size;
}

bool pass_is_current(const struct pass *pass, const struct observed_pod *pod)
{
    const struct status *status = pass->status;
    int role = job_role(pass->job, pod->role);

    if (pod->round != status->round ||
        text_index(pod->uid, (const char *const *)status->discarded, status->discarded_count) >= 0)
        return false;
    if (pod->placeholder)
        return status->phase == PHASE_PROVISIONING;
    return pass_has_slot(pass, role, pod->index);
}

static void count_pod(struct pass *pass, const struct observed_pod *pod)
{
    int role = job_role(pass->job, pod->role);
    struct slot *slot = pass_has_slot(pass, role, pod->index) ? &pass->slots[role][pod->index] : NULL;

    if (slot)
        slot->taken |= !pod->gone;
    pass->placeholders += pod->placeholder && !pod->gone;
    if (!pass_is_current(pass, pod)) {
        pass->leaving += !pod->gone;
        if (role >= 0 && !pod->placeholder)
            pass->tallies[role].leaving += pod->holds_room;
    } else if (slot) {
        struct tally *tally = &pass->tallies[role];

        slot->pod = pod;
        tally->leaving += pod_has_ended(pod) && pod->holds_room;
        tally->resting +=
            pod->phase == POD_FAILED && pass->status->roles[role].marks[pod->index] < SLOT_SUCCEEDED;
        if (pod_has_ended(pod) || pod->gone)
            return;
        tally->live++;
        tally->bound += pod->bound;
        tally->running += pod->phase == POD_RUNNING;
        tally->starting += pod->phase == POD_PENDING && !pod->restarts && !pod->between_runs;
        tally->ready += pod->ready;
        tally->crashing += pod->phase == POD_RUNNING && !pod->ready && pod->reason;
    }
}

void pass_survey(struct pass *pass)
{
    pass->leaving = pass->placeholders = 0;
    for (int i = 0; i < pass->job->role_count; i++) {
        const struct role_status *role = &pass->status->roles[i];

        pass->sizes[i] = role->size;
        pass->tallies[i] = (struct tally){0};
        free(pass->slots[i]);
        pass->slots[i] = xcalloc((size_t)role->size, sizeof **pass->slots);
        for (int index = 0; index < role->size; index++) {
            pass->tallies[i].succeeded += role->marks[index] == SLOT_SUCCEEDED;
            pass->tallies[i].failed += role->marks[index] == SLOT_FAILED;
        }
    }
    for (size_t i = 0; i < pass->input->pod_count; i++)
        count_pod(pass, pass->input->pods[i]);
    for (int i = 0; i < pass->job->role_count; i++) {
        pass->tallies[i].closed = batch_is_closed(&pass->job->roles[i], &pass->status->roles[i]);
        pass->tallies[i].complete = batch_is_complete(&pass->job->roles[i], &pass->status->roles[i],
                                                      pass->tallies[i].live + pass->tallies[i].resting);
    }
}

bool pass_has_peers(const struct pass *pass)
{
    const struct job *job = pass->job;

    if (job->framework->is_one_batch)
        return pass->sizes[0] > 1 && role_gang_size(&job->roles[0], pass->sizes[0]) == pass->sizes[0];
    return !job_is_parted(job);
}

int pass_count_needed(const struct pass *pass, int role)
{
    const struct tally *tally = &pass->tallies[role];
    int ended = tally->succeeded + tally->failed + tally->resting;

    return tally->closed ? 0 : max_int(role_gang_size(&pass->job->roles[role], pass->sizes[role]) - ended, 0);
}

bool pass_has_starting_pods(const struct pass *pass)
{
    for (int role = 0; role < pass->job->role_count; role++) {
        const struct tally *tally = &pass->tallies[role];

        if (tally->starting && tally->live - tally->starting < pass_count_needed(pass, role))
            return true;
    }
    return false;
}

static bool is_up(const void *context, int role, int index)
{
    const struct observed_pod *pod = ((const struct pass *)context)->slots[role][index].pod;

    return pod && pod->phase == POD_RUNNING && !pod->disrupted;
}

struct render pass_render(const struct pass *pass)
{
    const struct reconcile_input *input = pass->input;
    enum gang_scheduler scheduler = pass->status->scheduler;

    return (struct render){
        .job = pass->job,
        .owner = input->owner,
        .sizes = pass->sizes,
        .attempt = input->attempt,
        .round = pass->status->round,
        .status = pass->status,
        .leased_until = input->leased_until,
        .claim_suffix = pass->claim_suffix,
        .scheduler = scheduler,
        .use_default_scheduler =
            scheduler != render_wanted_scheduler(pass->job, input->settings->coscheduling_name),
        .images = input->settings->images,
        .is_up = is_up,
        .context = pass,
    };
}

void pass_create(struct pass *pass, json_t *object)
{
    *APPEND(pass->plan->actions, pass->plan->action_count) =
        (struct child_action){.verb = ACTION_CREATE,
                              .type = render_child_type(object),
                              .name = xstrdup(tree_text(object, "metadata.name")),
                              .object = object};
}

static void delete_pod(struct pass *pass, const struct observed_pod *pod, int64_t version, bool at_once)
{
    *APPEND(pass->plan->actions, pass->plan->action_count) = (struct child_action){
        ACTION_DELETE, CHILD_POD, xstrdup(pod->name), xstrdup(pod->uid), .version = version, at_once};
}

void pass_delete_pod(struct pass *pass, const struct observed_pod *pod, bool as_seen)
{
    /* On a lost node, the grace period is still waited out in case the pod runs on, cut off from us. */
    bool stranded =
        pod->deleted_by && pod->node_lost_at &&
        pass_is_due(pass, pod->node ? max64(pod->deleted_by, pod->node_lost_at) : pod->node_lost_at);

    if (!pod->gone && (!pod->deleted_by || stranded))
        delete_pod(pass, pod, as_seen ? pod->version : 0, stranded || pod->placeholder);
}

void pass_force_delete(struct pass *pass, const struct observed_pod *pod)
{
    delete_pod(pass, pod, 0, true);
}

void pass_discard(struct pass *pass, const struct observed_pod *pod)
{
    struct status *status = pass->status;

    if (!pass_is_current(pass, pod))
        return;
    *APPEND(status->discarded, status->discarded_count) = xstrdup(pod->uid);
    if (!pod->placeholder)
        status->roles[job_role(pass->job, pod->role)].marks[pod->index] = SLOT_NEW;
}

void pass_release_gang(struct pass *pass, bool afresh)
{
    struct status *status = pass->status;

    status->round++;
    status->admitted = status->awaits_peers = false;
    status->waiting_since = 0;
    status->phase = PHASE_STARTING;
    json_decref(status->growth);
    status->growth = NULL;
    status->whole_restarts += afresh && job_counts_whole_restarts(pass->job);
    for (int i = 0; i < status->role_count; i++) {
        for (int index = 0; index < status->roles[i].size; index++)
            if (afresh || pass->job->restart_gang || status->roles[i].marks[index] == SLOT_STARTED)
                status->roles[i].marks[index] = SLOT_NEW;
        status->roles[i].started_at = 0;
        if (afresh)
            status_refresh_role(&status->roles[i]);
    }
    pass_survey(pass);
}

void pass_set_cause(struct pass *pass, const char *reason, const char *message)
{
    text_replace(&pass->status->cause_reason, reason);
    text_replace(&pass->status->cause, message);
}

void pass_finish(struct pass *pass, enum phase phase, const char *reason, const char *message)
{
    struct status *status = pass->status;

    status_explain(status, reason, "%s", message);
    status->phase = phase;
    status->finished_at = pass->now;
    status->admitted = false;
    status->waiting_since = status->retry_at = 0;
    json_decref(status->growth);
    status->growth = NULL;
    pass_set_cause(pass, NULL, NULL);
}

void plan_clear(struct plan *plan)
{
    for (size_t i = 0; i < plan->action_count; i++) {
        free(plan->actions[i].name);
        free(plan->actions[i].uid);
        json_decref(plan->actions[i].object);
    }
    for (size_t i = 0; i < plan->hold_count; i++)
        free(plan->holds[i].node);
    for (size_t i = 0; i < plan->blame_count; i++) {
        free(plan->blames[i].node);
        free(plan->blames[i].message);
    }
    free(plan->blames);
    free(plan->actions);
    free(plan->holds);
    fit_clear(&plan->fit);
    json_decref(plan->failed_pools);
    json_decref(plan->grown_pools);
    *plan = (struct plan){0};
}

void pass_note_devices(const struct pass *pass, int role, json_t *pod)
{
    const struct fit *fit = &pass->plan->fit;

    if (role >= fit->role_count || !fit->pods[role].claimed.count)
        return;
    json_auto_t *devices = resources_to_json(&fit->pods[role].claimed);
    autofree char *text = tree_dump(devices);
    tree_set_entry(pod, "metadata.annotations", ANNOTATION_DEVICES, text);
}

void pass_secure_pin(const struct pass *pass, int role, const char *node, json_t *pod)
{
    const struct snapshot *snapshot = pass->input->snapshot;
    bool is_at_risk = tree_get(pass->status->roles[role].pod_changes, "nodeTerms");

    for (size_t i = 0; is_at_risk && i < snapshot->group_count; i++)
        if (text_equal(snapshot->groups[i]->class->name, node))
            tree_set_entry(pod, "spec.nodeSelector", LABEL_HOSTNAME,
                           labels_get(&snapshot->groups[i]->class->labels, LABEL_HOSTNAME));
}
