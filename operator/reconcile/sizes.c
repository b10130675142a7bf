/* A resize is never a failure or a success: the pods that it removes are discarded before they stop. */
#include "api/check/check.h"
#include "operator/reconcile/pass.h"

/* A gateway holds a job to its queue's quota, and shrinks it for another, by lowering `parallelism`. A job
 * that it has paused may keep more pods than that, until they finish. */
static void keep_to_parallelism(struct pass *pass, int role)
{
    int64_t most = max64(pass->job->roles[role].parallelism,
                         json_integer_value(json_array_get(pass->input->orders.kept, (size_t)role))),
            surplus = pass->tallies[role].live - most;

    if (surplus <= 0)
        return;
    for (int index = pass->sizes[role] - 1; index >= 0 && surplus; index--) {
        const struct observed_pod *pod = pass->slots[role][index].pod;

        if (!pod || pod->gone || pod_has_ended(pod))
            continue;
        pass_discard(pass, pod);
        surplus--;
    }
    pass_survey(pass);
    trouble_expect(pass, NULL);
}

void sizes_settle(struct pass *pass)
{
    text_auto refusals = {0};

    for (int role = 0; role < pass->job->role_count; role++) {
        int wanted = pass->job->roles[role].replicas;
        struct error error;

        if (wanted == pass->sizes[role])
            continue;
        if (!check_resize(pass->job, pass->sizes, role, wanted, &error)) {
            text_join(&refusals, "; ", "%s, so it stays at %d", error.text, pass->sizes[role]);
            continue;
        }
        bool shrinks = wanted < pass->sizes[role];
        for (int index = wanted; index < pass->sizes[role]; index++)
            if (pass->slots[role][index].pod)
                pass_discard(pass, pass->slots[role][index].pod);
        status_resize_role(&pass->status->roles[role], wanted);
        pass_survey(pass);
        if (shrinks)
            trouble_expect(pass, NULL);
    }
    for (int role = 0; role < pass->job->role_count; role++)
        keep_to_parallelism(pass, role);
    status_note(pass->status, "ResizeRefused", refusals.length ? "ResizeRefused" : NULL, refusals.data,
                pass->now);
}
