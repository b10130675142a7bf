#include "api/render/render.h"
#include "api/job/definitions.h"
#include "api/kube/names.h"
#include "api/objects/companion.h"
#include "api/render/code.h"
#include "api/render/profile.h"
#include "cli/submit/inputs.h"
#include "cli/terminal/command.h"
#include "cli/terminal/output.h"
#include "clusters/capacity/rules/profiles.h"

struct rendering {
    const struct invocation *invocation;
    json_t *objects;
};

/* With no nodes to go by, a profile is taken unless the job, or one taken before, selects other ones. */
static void choose_profiles(struct job *job, const int *sizes, const json_t *definitions)
{
    json_auto_t *catalog = json_object();
    json_auto_t *description = gang_describe(job, sizes);
    json_auto_t *selected = json_object();
    gang_auto gang = {0};

    gang_read(&gang, description);
    TREE_EACH_FIELD(each, tree_get(definitions, KIND_PROFILE)) {
        json_auto_t *object = tree_parse(json_string_value(each.value));

        json_object_set_new(tree_object(catalog, MUSTER_NAMESPACE), FORMAT(KIND_PROFILE "/%s", each.key),
                            companion_facts(object));
    }
    json_auto_t *offered = profiles_offered(catalog, &gang);
    json_object_update(selected, tree_get(tree_find(offered, "name", gang.profiles.asked), "nodeSelector"));
    for (int i = 0; i < job->role_count; i++)
        if (gang_role_takes_profiles(&gang, &gang.roles[i]))
            json_object_update(selected, tree_get(job->roles[i].template, "spec.nodeSelector"));
    job->profiles = json_array();
    TREE_EACH(profile, offered) {
        bool clashes = false;

        TREE_EACH_FIELD(label, tree_get(profile, "nodeSelector"))
            clashes |= json_object_get(selected, label.key) &&
                       !json_equal(json_object_get(selected, label.key), label.value);
        if (clashes)
            continue;
        if (!profile_only_tolerates(profile))
            json_object_update(selected, tree_get(profile, "nodeSelector"));
        json_array_append(job->profiles, profile);
    }
}

static bool render_one(const struct input *input, void *context)
{
    const struct rendering *rendering = context;
    findings_auto findings = {0};

    if (inputs_is_for_queues(input->list->items[input->index].document))
        return true;
    bool is_job = !companion_kind_of(input->list->items[input->index].document);
    job_auto *job = is_job ? inputs_read(input, rendering->invocation, false, &findings) : NULL;
    json_t *companion = is_job ? NULL : inputs_read_companion(input, rendering->invocation, &findings);

    inputs_report_findings(input, &findings);
    if (!job)
        return json_array_append_new(rendering->objects, companion) == 0;
    if (job_annotation(job, ANNOTATION_CODE))
        code_wire(job, job_annotation(job, ANNOTATION_CODE), 1);
    autofree int *sizes = job_sizes(job);
    choose_profiles(job, sizes, input->definitions);
    struct render render = render_preview(job, sizes);
    json_auto_t *children = render_children(&render);
    json_array_append(rendering->objects, job->object);
    json_array_extend(rendering->objects, children);
    for (int role = 0; role < job->role_count; role++)
        for (int index = 0; index < sizes[role]; index++)
            json_array_append_new(rendering->objects, render_pod(&render, role, index, NULL));
    return true;
}

static int run(const struct invocation *invocation)
{
    json_auto_t *objects = json_array();
    bool ok = inputs_each(invocation, render_one, &(struct rendering){invocation, objects}, NULL);

    if (json_array_size(objects))
        print_objects(objects, wants_json(invocation));
    return ok ? EXIT_DONE : EXIT_FAILED;
}

const struct command command_render = {
    "render",
    "-f F",
    "Print the objects that jobs would get, with no gateway",
    0,
    0,
    run,
    {FILE_FLAG, NAMESPACE_FLAG, {"output", 'o', "json|yaml", "the format; YAML if unset"}}};
