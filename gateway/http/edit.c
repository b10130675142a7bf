/* A job that waits can be given any manifest. One that is placed can change only in size, in being suspended,
 * and in labels and annotations that mean nothing to Muster; a finished one only in those last. */
#include "api/check.h"
#include "api/manifest.h"
#include "api/names.h"
#include "gateway/dispatch/attempt.h"
#include "gateway/http/routes.h"

struct edit {
    struct request *request;
    struct intent *intent; /* NULL if the job has finished */
    const struct job *old; /* at its present sizes */
    int *sizes;            /* asked for */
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

static json_t *fixed_part(const struct job *job)
{
    static const char *const maps[] = {"metadata.labels", "metadata.annotations"};
    json_t *part = json_pack("{s:o}", "spec", json_copy(tree_get(job->object, "spec")));

    json_object_del(tree_get(part, "spec"), "suspend");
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
    json_auto_t *old = fixed_part(edit->old);
    json_auto_t *new = fixed_part(job);
    autofree int *sizes = job_sizes(edit->old);
    const char *why =
        edit->intent
            ? "cannot change while the job is placed; suspend it first, or delete it and create it again"
            : "cannot change once the job has ended; delete it and create it again";
    struct error error;

    refuse_differences(old, new, "", why, findings);
    for (int i = 0; i < edit->old->role_count; i++) {
        if (edit->sizes[i] != sizes[i] &&
            !(edit->intent && check_resize(edit->old, sizes, i, edit->sizes[i], &error)))
            findings_error(findings, FORMAT("spec.roles[%d].replicas", i), "%s",
                           edit->intent ? error.text : why);
        else
            sizes[i] = edit->sizes[i];
    }
}

/* Other settings can follow from a role's size, so a placed job's manifest is kept at the sizes that it was
 * placed with, and the present ones are written over it whenever it is read. */
static void set_sizes_aside(struct edit *edit, json_t *manifest, const json_t *row)
{
    job_auto *original = job_load(tree_text(row, "normal"));

    for (int i = 0; i < edit->old->role_count; i++) {
        json_t *role = manifest_role(manifest, original, i);

        if (!json_is_integer(tree_get(role, "replicas")))
            continue;
        edit->sizes[i] = (int)max64(min64(tree_int(role, "replicas", 0), INT32_MAX), -1);
        tree_set(role, "replicas", json_integer(original->roles[i].replicas));
    }
}

static void on_stored(void *context, json_t *row, const char *failure)
{
    struct request *request = context;

    gateway_announce(request->gateway);
    if (reply_store_failure(request, failure))
        return;
    if (row)
        reply_json(request, 200, jobs_view(request, row));
    else
        reply_problem(request, 409, NULL, "the job has changed; read it again");
}

static void store_edit(const struct edit *edit, const json_t *row, const struct job *job,
                       const json_t *manifest, const struct findings *findings)
{
    struct gateway *gateway = edit->request->gateway;
    bool replaces = edit->intent && !edit->intent->attempt;
    autofree int *own_sizes = job_sizes(job);
    const int *sizes = replaces ? own_sizes : edit->sizes;
    autofree char *text = tree_dump(manifest);
    autofree char *normal = tree_dump(job->object);
    autofree char *shape =
        shape_describe(job, sizes,
                       replaces ? job_priority(job, tree_get(gateway->config, "priorityClasses"))
                                : (int)tree_int(row, "priority", 0));
    json_auto_t *by_role = intent_sizes(job, sizes);
    json_auto_t *warnings = findings_to_json(findings, false);
    bool resizes = !json_equal(by_role, tree_get(row, "sizes"));
    struct job_edit change = {
        text,
        normal,
        job_queue(job),
        warnings,
        resizes || !json_equal(tree_get(job->object, "spec"), tree_get(edit->old->object, "spec")),
        edit->intent ? 0 : tree_int(row, "version", 0)};
    struct job_update update = {.edit = &change, .sizes = by_role, .shape = shape, .resizes = resizes};

    if (strlen(text) > LARGEST_BODY || strlen(normal) > LARGEST_BODY) {
        reply_problem(edit->request, 413, "", "the job would be larger than %d KiB", LARGEST_BODY >> 10);
        return;
    }
    /* A Volcano Job has no field for it, so its manifest says nothing of whether it is suspended. */
    if (edit->intent && edit->intent->goal < GOAL_CANCEL && !tree_get(manifest, "spec.tasks"))
        command_direct(edit->intent, job->suspend ? GOAL_SUSPEND : GOAL_RUN, &update);
    request_audit(edit->request, "job.edit", tree_text(row, "id"),
                  FORMAT("%s/%s", job->namespace, job->name));
    if (edit->intent)
        intent_change(gateway, edit->intent, &update, on_stored, edit->request);
    else
        store_update_job(gateway->store, tree_text(row, "id"), &update, on_stored, edit->request);
}

void edit_job(struct request *request, const json_t *row, json_t *manifest, bool dry_run)
{
    struct intent *intent = intent_find(request->gateway, tree_text(row, "id"));
    job_auto *old = intent_load_job(row);
    findings_auto findings = {0};

    if (!old) {
        reply_store_failure(request, "the job's stored form is unreadable");
        return;
    }
    /* A row can show the job's end before the writer's answer has come, which frees the intent. */
    if (intent ? intent->busy || intent->revision != tree_int(row, "revision", 0)
               : !tree_get(row, "finished_at")) {
        reply_problem(request, 409, NULL, "the job has changed; read it again");
        return;
    }
    autofree int *sizes = job_sizes(old);
    struct edit edit = {request, intent, old, sizes};
    bool replaces = intent && !intent->attempt;
    if (!replaces)
        set_sizes_aside(&edit, manifest, row);
    job_auto *job =
        manifest_read(manifest,
                      &(struct manifest_options){.namespace = old->namespace,
                                                 .converted_name = old->name,
                                                 .admit = replaces ? admission_check : check_fixed,
                                                 .context = replaces ? (void *)request : &edit},
                      &findings);
    if (!job)
        reply_findings(request, 422, &findings);
    else if (dry_run)
        reply_json(request, 200, json_pack("{s:o}", "warnings", findings_to_json(&findings, false)));
    else
        store_edit(&edit, row, job, manifest, &findings);
}
