/* Gives one role of a job a new size. */
#include "api/check/check.h"
#include "api/kube/patch.h"
#include "api/manifest/manifest.h"
#include "api/schema/schema.h"
#include "gateway/jobs/service.h"

void draft_set_sizes(struct draft *draft, const struct job *job, const int *sizes, int priority,
                     const char *submitter)
{
    autofree char *shape = shape_describe(job, sizes, priority, submitter);
    struct role_size *items = arena_alloc(&draft->arena, (size_t)job->role_count * sizeof *items);

    for (int i = 0; i < job->role_count; i++)
        items[i] = (struct role_size){arena_text(&draft->arena, job->roles[i].name), sizes[i]};
    draft->change.amends.sizes = (struct role_sizes){items, job->role_count};
    draft->change.amends.shape = arena_text(&draft->arena, shape);
}

static int choose_role(const struct job *job, const char *name, struct problem *problem)
{
    json_auto_t *all = json_object();
    int resizable = 0, role = name ? job_role(job, name) : job->scale_role;

    for (int i = 0; i < job->role_count; i++) {
        json_object_set_new(all, job->roles[i].title, json_true());
        resizable += job->roles[i].resizable;
    }
    if (role >= 0 && (name || resizable <= 1))
        return role;
    autofree char *advice = schema_suggest(text_or(name, ""), all);
    problem_set(problem, PROBLEM_INVALID, "role", "%s%s",
                name ? "the job has no such role" : "is required, since several roles can be resized",
                advice);
    return -1;
}

/* The size is taken from whoever applied it, so that their next server-side apply does not undo it unasked.
 */
static void record_size(struct draft *draft, const struct job_row *row, const struct job *job, int role,
                        int replicas)
{
    json_auto_t *stored = stored_manifest(row->manifest);

    if (!tree_find(tree_get(stored, MANAGED_FIELDS), "operation", "Apply"))
        return;
    json_auto_t *before = job_row_manifest(row);
    json_auto_t *after = json_deep_copy(before);
    tree_set(manifest_role(after, job, role), manifest_size_field(after), json_integer(replicas));
    patch_record(after, before, "muster");
    tree_copy(stored, MANAGED_FIELDS, after, MANAGED_FIELDS);
    autofree char *text = tree_dump(stored);
    struct job_edit *edit = arena_alloc(&draft->arena, sizeof *edit);
    *edit = (struct job_edit){.manifest = arena_text(&draft->arena, text),
                              .normal = row->normal,
                              .queue = row->queue,
                              .warnings = row->warnings};
    draft->change.amends.edit = edit;
}

bool draft_scale(struct draft *draft, const struct job_row *row, const char *role_name, int replicas,
                 struct problem *problem)
{
    job_auto *job = jobs_load(row, problem);
    int role = job ? choose_role(job, role_name, problem) : -1;
    struct error error;

    if (role < 0)
        return false;
    autofree int *sizes = job_sizes(job);
    if (!check_resize(job, sizes, role, replicas, &error))
        return problem_set(problem, PROBLEM_INVALID, job->roles[role].resizable ? "replicas" : "role", "%s",
                           error.text);
    draft->change.reason = (struct reason){
        .role = arena_text(&draft->arena, job->roles[role].title), .from = sizes[role], .to = replicas};
    draft->change.amends.resizes = true;
    sizes[role] = replicas;
    draft_set_sizes(draft, job, sizes, row->priority, row->submitter);
    record_size(draft, row, job, role, replicas);
    return true;
}
