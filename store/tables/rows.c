#include "store/tables/rows.h"

#include "api/kinds/kinds.h"

struct role_sizes role_sizes_of(const struct job *job, const int *sizes)
{
    struct role_sizes by_role = {xcalloc((size_t)job->role_count, sizeof *by_role.items), job->role_count};

    for (int i = 0; i < job->role_count; i++)
        by_role.items[i] = (struct role_size){job->roles[i].name, sizes[i]};
    return by_role;
}

void role_sizes_clear(struct role_sizes *sizes)
{
    free(sizes->items);
    *sizes = (struct role_sizes){0};
}

const struct role_size *role_sizes_find(struct role_sizes sizes, const char *name, int likely_at)
{
    for (int i = 0; i < sizes.count; i++)
        if (text_equal(sizes.items[(likely_at + i) % sizes.count].name, name))
            return &sizes.items[(likely_at + i) % sizes.count];
    return NULL;
}

struct job *job_of_row(const struct job_row *row)
{
    struct job *job = job_load(row->normal);

    for (int i = 0; job && i < job->role_count; i++) {
        const struct role_size *size = role_sizes_find(row->sizes, job->roles[i].name, i);

        if (size)
            job->roles[i].replicas = size->replicas;
    }
    return job;
}

struct object_row object_row_of_job(const struct job_row *job)
{
    return (struct object_row){.id = job->id,
                               .namespace = job->namespace,
                               .name = job->name,
                               .manifest = job->manifest,
                               .version = job->version,
                               .born = job->born,
                               .edited = job->edited,
                               .created_at = job->created_at,
                               .job = job};
}

const struct status *job_row_status(const struct job_row *row)
{
    static const struct status none = {.reason = "", .message = ""};

    return row->status.read ? row->status.read : &none;
}

const char *job_row_profiles(const struct job_row *row)
{
    TREE_EACH(verdict, row->verdicts)
        if (tree_true(verdict, "chosen"))
            return tree_text(verdict, "profile");
    return NULL;
}
