/* Derived names are taken from the code that makes the objects, so none can go unchecked. */
#include "api/kube/names.h"
#include "api/check/check.h"
#include "api/job/kind.h"
#include "api/render/tpu.h"

struct name_survey {
    const struct job *job;
    bool valid;
    struct error *error;
    int64_t longest; /* The job's own name may be this long. */
};

static void consider(struct name_survey *survey, const char *what, const char *name, enum name_rule rule)
{
    const char *own = survey->job->name, *dot = strrchr(name, '.');
    /* A host's name may have the job's as its domain too, and one that the user chose need not have it at
     * all. */
    int64_t times = (strstr(name, own) != NULL) + (dot && text_equal(dot + 1, own)),
            added = (int64_t)strlen(name) - times * (int64_t)strlen(own);

    if (times)
        survey->longest = min64(survey->longest, ((int64_t)name_rule_longest(rule) - added) / times);
    if (survey->valid && !name_is_valid(name, rule))
        survey->valid =
            error_set(survey->error, "its %s \"%.300s\" must be %s", what, name, name_rule_text(rule));
}

static void survey_labels(struct name_survey *survey, const struct render *render, int role)
{
    json_auto_t *labels = render_labels(render, role);

    TREE_EACH_FIELD(label, labels)
        if (text_starts(json_string_value(label.value), survey->job->name) &&
            !tree_entry(survey->job->roles[role].template, "metadata.labels", label.key))
            consider(survey, FORMAT("label %s", label.key), json_string_value(label.value), NAME_LABEL_VALUE);
}

static void survey_names(struct name_survey *survey, const int *sizes)
{
    const struct job *job = survey->job;
    autofree int *largest = job_sizes(job);

    for (int i = 0; i < job->role_count; i++)
        largest[i] = min_int(max_int(largest[i], job->roles[i].max_replicas), JOB_MOST_PODS);
    struct render render = render_preview(job, sizes ? sizes : largest);
    render.only_names = true;
    json_auto_t *children = render_children(&render);

    TREE_EACH(child, children)
        consider(survey, tree_text(child, "kind"), tree_text(child, "metadata.name"),
                 tree_is(child, "kind", "Service") ? NAME_DNS_1035 : NAME_SUBDOMAIN);
    JOB_EACH_ENTRY(first, job) {
        int i = job_next_entry(job, first) - 1, last = max_int(render.sizes[i] - 1, 0);
        autofree char *pod = job_pod_name(job, i, last);
        autofree char *host = tpu_hostname(job, i, last);

        consider(survey, "Pod", pod, NAME_SUBDOMAIN);
        if (host)
            consider(survey, "pod's host name", host, NAME_DNS_LABEL);
        if (job->framework->labels_tell_name)
            survey_labels(survey, &render, i);
    }
    consider(survey, "name", job->name, NAME_SUBDOMAIN);
    consider(survey, "label " LABEL_JOB_NAME, job->name, NAME_LABEL_VALUE);
}

bool check_names(const struct job *job, const int *sizes, struct error *error)
{
    struct name_survey survey = {.job = job, .valid = true, .error = error};

    survey_names(&survey, sizes);
    return survey.valid;
}

size_t check_longest_name(const struct job *job)
{
    struct name_survey survey = {.job = job, .longest = NAME_LONGEST_LABEL};

    survey_names(&survey, NULL);
    return (size_t)max64(survey.longest, 0);
}
