/* A job that waits can be given any manifest. One that is placed can change only in size, in being suspended,
 * and in labels and annotations that mean nothing to Muster; a finished one only in those last. */
#include "api/check/check.h"
#include "api/job/definitions.h"
#include "api/kinds/kinds.h"
#include "api/kube/names.h"
#include "api/manifest/manifest.h"
#include "api/objects/claim_editions.h"
#include "gateway/jobs/service.h"

struct edit {
    bool finished;
    bool may_change_parallelism;
    const struct job *old; /* The job has its present sizes here. */
    int *sizes;            /* The edit asks for these. */
    /* The job is read again from its stored manifest, since a kind may have been read otherwise when it was
     * stored. */
    const struct job *reread;
};

static void refuse_differences(const json_t *old, const json_t *new, const char *path, const char *why,
                               struct findings *findings)
{
    if (json_equal(old, new) || (!old && !new))
        return;
    if (json_is_array(old) && json_is_array(new) && json_array_size(old) == json_array_size(new)) {
        TREE_EACH(item, (json_t *)old)
            refuse_differences(item, json_array_get(new, TREE_INDEX(item)),
                               FORMAT("%s[%zu]", path, TREE_INDEX(item)), why, findings);
    } else if (json_is_object(old) && json_is_object(new)) {
        TREE_EACH_FIELD(field, old)
            refuse_differences(field.value, json_object_get(new, field.key), FORMAT("%s.%s", path, field.key),
                               why, findings);
        TREE_EACH_FIELD(field, new)
            if (!json_object_get(old, field.key))
                findings_error(findings, FORMAT("%s.%s", path, field.key), "%s", why);
    } else {
        findings_error(findings, path, "%s", why);
    }
}

static json_t *fixed_part(const struct job *job, const struct edit *edit)
{
    static const char *const maps[] = {"metadata.labels", "metadata.annotations"};
    json_t *part = json_pack("{s:o}", "spec", json_copy(tree_get(job->object, "spec")));

    json_object_del(tree_get(part, "spec"), "suspend");
    if (job->framework->is_one_batch && edit->may_change_parallelism) {
        tree_set(part, "spec.roles",
                 json_pack("[o]", json_copy(json_array_get(tree_get(part, "spec.roles"), 0))));
        json_object_del(json_array_get(tree_get(part, "spec.roles"), 0), "parallelism");
    }
    for (size_t i = 0; i < ARRAY_LEN(maps); i++) {
        json_t *kept = tree_object(part, maps[i]);

        TREE_EACH_FIELD(entry, tree_get(job->object, maps[i]))
            if (text_starts(entry.key, "muster.dev/") || text_starts(entry.key, "kueue.x-k8s.io/"))
                json_object_set(kept, entry.key, entry.value);
    }
    return part;
}

static void check_fixed(void *context, const struct job *job, struct findings *findings)
{
    const struct edit *edit = context;
    json_auto_t *old = fixed_part(edit->reread, edit);
    json_auto_t *new = fixed_part(job, edit);
    autofree int *sizes = job_sizes(edit->old);
    const char *why =
        edit->finished
            ? "cannot change once the job has ended; delete it and create it again"
            : "cannot change while the job is placed; suspend it first, or delete it and create it again";
    struct error error;

    refuse_differences(old, new, "", why, findings);
    for (int i = 0; i < edit->old->role_count; i++) {
        if (edit->sizes[i] != sizes[i] &&
            (edit->finished || !check_resize(edit->old, sizes, i, edit->sizes[i], &error)))
            findings_error(findings, ROLE_PATH(&edit->old->roles[i], ".replicas"), "%s",
                           edit->finished ? why : error.text);
        else
            sizes[i] = edit->sizes[i];
    }
}

/* Other settings can follow from a role's size, so a placed job's manifest is kept at the sizes that it was
 * placed with, and the present ones are written over it whenever it is read. */
static void set_sizes_aside(struct edit *edit, json_t *manifest, const struct job_row *row)
{
    job_auto *original = job_load(row->normal);
    const char *field = manifest_size_field(manifest);

    for (int i = 0; i < edit->old->role_count; i++) {
        json_t *role = manifest_role(manifest, original, i);

        if (!json_is_integer(tree_get(role, field)))
            continue;
        edit->sizes[i] = (int)max64(min64(tree_int(role, field, 0), INT32_MAX), -1);
        tree_set(role, field, json_integer(original->roles[i].replicas));
    }
}

static bool has_other_sizes(struct role_sizes new, struct role_sizes old)
{
    for (int i = 0; i < new.count; i++) {
        const struct role_size *size = role_sizes_find(old, new.items[i].name, i);

        if (!size || size->replicas != new.items[i].replicas)
            return true;
    }
    return new.count != old.count;
}

static bool add_manifest(struct draft *draft, const struct job *job, const struct job *old,
                         const json_t *manifest, struct problem *problem)
{
    autofree char *text = tree_dump(manifest);
    autofree char *normal = tree_dump(job->object);
    struct arena *arena = &draft->arena;
    struct job_edit *edit = arena_alloc(arena, sizeof *edit);

    if (strlen(text) > LARGEST_MANIFEST || strlen(normal) > LARGEST_MANIFEST)
        return problem_set(problem, PROBLEM_TOO_LARGE, NULL, "the job would be larger than %d KiB",
                           LARGEST_MANIFEST >> 10);
    *edit = (struct job_edit){.manifest = arena_text(arena, text),
                              .normal = arena_text(arena, normal),
                              .queue = arena_text(arena, job_queue(job)),
                              .warnings = arena_keep(arena, findings_to_json(&problem->findings, false)),
                              .respecifies =
                                  draft->change.amends.resizes ||
                                  !json_equal(tree_get(job->object, "spec"), tree_get(old->object, "spec")),
                              .holds = arena_keep(arena, companions_held_by(job, NULL))};
    draft->change.amends.edit = edit;
    return true;
}

/* Returns NULL if the stored manifest would be refused today. */
static struct job *reread(const struct job_row *row, const struct manifest_options *options)
{
    json_auto_t *manifest = stored_manifest(row->manifest);
    findings_auto unused = {0};

    return manifest_read(manifest, options, &unused);
}

bool draft_edit(struct draft *draft, const struct job_row *row, const json_t *sent, struct problem *problem)
{
    job_auto *old = jobs_load(row, problem);

    if (!old)
        return false;
    autofree int *sizes = job_sizes(old);
    json_auto_t *manifest = json_deep_copy(sent);
    struct edit edit = {.finished = row->finished_at != 0, .old = old, .sizes = sizes};
    /* A new parallelism reaches the cluster as a grant, and means nothing to a Job of one pod. */
    edit.may_change_parallelism = !edit.finished && (draft->is_granted_pods || old->roles[0].replicas <= 1);
    bool replaces = !edit.finished && !row->cluster;
    if (!replaces)
        set_sizes_aside(&edit, manifest, row);
    /* A job that has been placed keeps its queue, whichever teams have come or gone. */
    json_auto_t *own_queue = json_pack("{s:b}", row->queue, true);
    struct manifest_options options = {.namespace = old->namespace,
                                       .teams = replaces ? draft->teams : own_queue,
                                       .converted_name = old->name,
                                       .definitions = draft->definitions,
                                       .previous = old->object,
                                       .keeps_roles = !replaces};
    job_auto *as_today = replaces ? NULL : reread(row, &options);
    edit.reread = as_today ? as_today : old;
    options.admit = replaces ? NULL : check_fixed;
    options.context = &edit;
    options.aliases = draft->aliases = arena_keep(&draft->arena, json_object());
    job_auto *job = manifest_read(manifest, &options, &problem->findings);
    if (!job)
        return problem_check(problem, PROBLEM_INVALID);
    if (!text_equal(job_annotation(job, ANNOTATION_AFTER), job_annotation(old, ANNOTATION_AFTER)))
        return problem_set(problem, PROBLEM_INVALID, "metadata.annotations." ANNOTATION_AFTER,
                           "cannot change, since its names were bound to jobs at submission; delete the job "
                           "and create it again");
    claim_editions_note(job,
                        (struct claim_sources){.earlier = old->object, .definitions = draft->definitions});
    if (replaces) {
        int *run_time = arena_alloc(&draft->arena, sizeof *run_time);

        *run_time = job_run_time(job);
        draft->change.amends.run_time = run_time;
    }
    autofree int *own_sizes = job_sizes(job);
    draft_set_sizes(draft, job, replaces ? own_sizes : sizes,
                    replaces ? job_priority(job, draft->priority_classes) : row->priority, row->submitter);
    draft->change.amends.resizes = has_other_sizes(draft->change.amends.sizes, row->sizes);
    enum job_event event = job->suspend ? EVENT_SUSPEND : EVENT_RESUME;
    if (manifest_can_suspend(manifest) && !manifest_suspend_is_kueues(job->object) &&
        position_after(lifecycle_position(row), event).verdict == VERDICT_MADE)
        draft->change.event = event;
    if (!add_manifest(draft, job, old, manifest, problem))
        return false;
    if (replaces) {
        draft->applicant = job;
        job = NULL;
    }
    return true;
}

bool draft_move(struct draft *draft, const struct job_row *row, const struct job_command *command,
                struct problem *problem)
{
    json_auto_t *manifest = job_row_manifest(row);

    tree_set(manifest, "metadata.name", json_string(row->name));
    tree_set_entry(manifest, "metadata.annotations", ANNOTATION_QUEUE, command->queue);
    if (command->sets_priority)
        tree_set_entry(manifest, "metadata.annotations", ANNOTATION_PRIORITY,
                       FORMAT("%d", command->priority));
    if (!draft_edit(draft, row, manifest, problem))
        return false;
    draft->change.reason = (struct reason){.other_queue = draft->change.amends.edit->queue,
                                           .to = command->sets_priority ? command->priority : row->priority};
    return true;
}
