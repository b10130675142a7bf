/* Reads a job's manifest and its normal form out of its row. */
#include "api/kinds/kinds.h"
#include "api/manifest/manifest.h"
#include "gateway/jobs/service.h"

json_t *stored_manifest(const char *text)
{
    manifest_list_auto list = {0};
    struct error unused;

    return text && manifest_list_parse(&list, text, strlen(text), &unused) && list.count
               ? json_incref(list.items[0].document)
               : json_object();
}

json_t *job_row_manifest(const struct job_row *row)
{
    if (row->document)
        return json_incref(row->document);
    job_auto *own = row->loaded ? NULL : job_load(row->normal);
    const struct job *job = row->loaded ? row->loaded : own;
    json_t *manifest = stored_manifest(row->manifest);

    for (int i = 0; job && i < job->role_count; i++) {
        const struct role_size *size = role_sizes_find(row->sizes, job->roles[i].name, i);
        json_t *role = manifest_role(manifest, job, i);

        if (role && size && size->replicas != job->roles[i].replicas)
            tree_set(role, manifest_size_field(manifest), json_integer(size->replicas));
    }
    if (job && ((row->goal == GOAL_SUSPEND) != job->suspend || manifest_suspend_is_kueues(job->object)))
        manifest_set_suspend(manifest, job, row->goal == GOAL_SUSPEND);
    return manifest;
}

struct job *jobs_load(const struct job_row *row, struct problem *problem)
{
    struct job *job = job_of_row(row);

    problem_check_store(problem, job ? NULL : "the job's stored form is unreadable");
    return job;
}
