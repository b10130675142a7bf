/* The order in which a file's jobs are stored: each after those of the file that it waits for. Only there can
 * jobs wait in a circle, since a name is bound to a job that exists. */
#include "api/job/after.h"
#include "api/kube/names.h"
#include "gateway/jobs/submit.h"

struct applicant **applicants_order(struct applicant **jobs, size_t count)
{
    autofree struct after_entry *entries = xcalloc(count, sizeof *entries);
    struct applicant **ordered = xcalloc(count + 1, sizeof *jobs);

    for (size_t i = 0; i < count; i++) {
        const struct intake *intake = &jobs[i]->intake;

        jobs[i]->outside = json_copy(intake->facts.after);
        entries[i] = (struct after_entry){intake->job->namespace, intake->job->name, intake->facts.after,
                                          jobs[i]->outside};
    }
    autofree size_t *order = after_order(entries, count);
    for (size_t i = 0; i < count; i++) {
        ordered[i] = jobs[order[i]];
        if (entries[i].cycle)
            problem_set(&jobs[i]->intake.problem, PROBLEM_INVALID, "metadata.annotations." ANNOTATION_AFTER,
                        AFTER_CYCLE, entries[i].cycle);
    }
    return ordered;
}
