/* A cluster may give a pod the toleration that it lacks. No attempt would ever show that, so a job that only
 * taints keep from a cluster has it asked. */
#include "gateway/schedule/policy/policy.h"

#define ASK_SPACING (SECOND / 4)
/* A job that no cluster had to be asked about is looked at again after this. */
#define LOOK_SPACING (10 * SECOND)

static bool is_kept_off_by_taints(const struct snapshot *snapshot, const struct admitted_pod *pod)
{
    bool tainted = false;

    for (size_t i = 0; i < snapshot->class_count; i++) {
        const struct node_class *class = snapshot->classes[i];
        enum exclusion exclusion = admission_slots(&class->allocatable, &pod->requests)
                                       ? admission_exclusion(snapshot, pod, class, NULL)
                                       : NOT_SELECTED;

        if (exclusion == NOT_EXCLUDED)
            return false;
        tainted |= exclusion == NOT_TOLERATED;
    }
    return tainted;
}

static bool is_worth_asking(struct candidate *candidate, const struct gang *gang)
{
    bool has_taints = false, worth = false;

    for (size_t i = 0; i < candidate->snapshot.class_count && !has_taints; i++)
        has_taints = candidate->snapshot.classes[i]->taints.count > 0;
    if (!has_taints || admitted_is_known(candidate, gang))
        return false;
    struct admitted_pod *pods = admission_pods(&candidate->snapshot, gang);
    effort_count_fit(candidate->scheduler, &candidate->snapshot, gang);
    for (int i = 0; i < gang->role_count && !worth; i++)
        worth = gang->roles[i].count && is_kept_off_by_taints(&candidate->snapshot, &pods[i]);
    admission_pods_free(pods, gang->role_count);
    return worth;
}

void ask_about_taints(struct scheduling_pass *pass, struct shape *shape)
{
    const struct scheduler *scheduler = pass->scheduler;

    if (!scheduler->driver.checks || pass->now < shape->tried.ask_after)
        return;
    shape->tried.ask_after = pass->now + LOOK_SPACING;
    for (size_t i = 0; i < scheduler->candidate_count; i++) {
        struct candidate *candidate = scheduler->candidates[i];

        if (!scheduler_may_use(candidate, shape, pass->now, NULL) ||
            !is_worth_asking(candidate, &shape->gang))
            continue;
        if (pass->now < candidate->admitted.ask_after) {
            shape->tried.ask_after = min64(shape->tried.ask_after, candidate->admitted.ask_after);
            schedule_wake_at(pass, candidate->admitted.ask_after);
            continue;
        }
        candidate->admitted.ask_after = pass->now + ASK_SPACING;
        admitted_note_asking(candidate, &shape->gang);
        pass->decide(pass->context, &(struct decision){.verb = DECIDE_DRY_RUN,
                                                       .workload = shape_first(shape),
                                                       .candidate = candidate});
    }
}
