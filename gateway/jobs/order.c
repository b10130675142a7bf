/* The order in which a file's jobs are stored: each after those of the file that it waits for. Only there can
 * jobs wait in a circle, since a name is bound to a job that exists. */
#include "api/names.h"
#include "gateway/jobs/submit.h"

enum visit { UNSEEN, ON_PATH, ORDERED };

struct ordering {
    struct applicant **jobs, **ordered;
    size_t count;
    json_t *positions; /* by NAMESPACE/NAME */
    enum visit *visits;
};

static const char *key_of(char key[TEXT_SHORT], const struct job *job, const char *name)
{
    return text_format_into(key, "%s/%s", job->namespace, name);
}

static void visit(struct ordering *ordering, size_t position)
{
    struct applicant *applicant = ordering->jobs[position];
    struct intake *intake = &applicant->intake;
    char key[TEXT_SHORT];

    ordering->visits[position] = ON_PATH;
    applicant->outside = json_copy(intake->after);
    TREE_EACH_FIELD(name, intake->after) {
        const json_t *found = json_object_get(ordering->positions, key_of(key, intake->job, name.key));
        size_t other = (size_t)json_integer_value(found);

        if (!found)
            continue;
        json_object_del(applicant->outside, name.key);
        if (ordering->visits[other] == ON_PATH)
            problem_set(&intake->problem, PROBLEM_INVALID, "metadata.annotations." ANNOTATION_AFTER,
                        "makes a cycle, since %s waits for this job in turn; remove one of the two",
                        name.key);
        else if (ordering->visits[other] == UNSEEN)
            visit(ordering, other);
    }
    ordering->visits[position] = ORDERED;
    ordering->ordered[ordering->count++] = applicant;
}

struct applicant **applicants_order(struct applicant **jobs, size_t count)
{
    json_auto_t *positions = json_object();
    autofree enum visit *visits = xcalloc(count, sizeof *visits);
    struct ordering ordering = {jobs, xcalloc(count + 1, sizeof *jobs), 0, positions, visits};
    char key[TEXT_SHORT];

    for (size_t i = 0; i < count; i++)
        json_object_set_new(positions, key_of(key, jobs[i]->intake.job, jobs[i]->intake.job->name),
                            json_integer((json_int_t)i));
    for (size_t i = 0; i < count; i++)
        if (visits[i] == UNSEEN)
            visit(&ordering, i);
    return ordering.ordered;
}
