/* A resize is never a failure or a success: the pods that it removes are discarded before they stop. */
#include "api/check.h"
#include "operator/reconcile/pass.h"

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
        for (int index = wanted; index < pass->sizes[role]; index++)
            if (pass->slots[role][index].pod)
                pass_discard(pass, pass->slots[role][index].pod);
        status_resize_role(&pass->status->roles[role], wanted);
        pass_survey(pass);
    }
    status_note(pass->status, "ResizeRefused", refusals.length ? "ResizeRefused" : NULL, refusals.data,
                pass->now);
}
