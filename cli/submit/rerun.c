#include "base/json/place.h"
#include "base/json/yaml.h"
#include "cli/submit/submission.h"
#include "cli/terminal/command.h"
#include "cli/terminal/output.h"

static void put(const struct place *place, json_t *value)
{
    if (json_is_object(place->parent))
        json_object_set_new(place->parent, place->key, value);
    else if (place->index < json_array_size(place->parent))
        json_array_set_new(place->parent, place->index, value);
    else
        json_array_append_new(place->parent, value);
}

/* In a list, a step is a position, or the name of an item. */
static bool enter(struct place *place, json_t *parent, char *key)
{
    int64_t index = -1;

    free(place->key);
    *place = (struct place){parent, key};
    TREE_EACH(item, parent)
        if (tree_is(item, "name", key))
            index = (int64_t)TREE_INDEX(item);
    if (index < 0)
        text_to_int(key, &index);
    place->index = (size_t)index;
    return json_is_object(parent) ? *key != '\0'
                                  : json_is_array(parent) && place->index <= json_array_size(parent);
}

/* The keys of labels, annotations and resources have dots of their own, so each is all the rest of the path.
 */
static bool takes_rest(const char *key)
{
    static const char *const maps[] = {"labels", "annotations", "limits", "requests", "nodeSelector"};

    return text_index(key, maps, ARRAY_LEN(maps)) >= 0;
}

static json_t *typed_value(const char *text, bool is_text)
{
    struct error unused;
    json_auto_t *documents =
        strchr("[{", *text) && *text && !is_text ? yaml_read(text, strlen(text), NULL, &unused) : NULL;

    if (json_array_size(documents) == 1)
        return json_incref(json_array_get(documents, 0));
    return is_text ? tree_string(text) : yaml_type_scalar(text);
}

static bool set(json_t *manifest, const char *assignment)
{
    const char *rest = assignment + (*assignment == '.'), *value = strchr(assignment, '=');
    place_auto place = {0};
    json_t *parent = manifest;
    bool of_texts = false;

    while (value && rest < value) {
        bool bracketed = *rest == '[';
        const char *ends_of_key = takes_rest(place.key) ? "=" : ".[=";
        size_t length = strcspn(rest += bracketed, bracketed ? "]=" : ends_of_key);

        of_texts = takes_rest(place.key) || text_equal(place.key, "args") || text_equal(place.key, "command");
        if (!enter(&place, parent, xstrndup(rest, length)))
            return !fail("--set %s: the manifest has no place for \"%s\" there; `muster rerun JOB --dry-run` "
                         "prints it",
                         assignment, place.key);
        rest += length + (rest[length] == ']');
        if (rest < value && !place_value(&place))
            put(&place, *rest == '[' ? json_array() : json_object());
        rest += *rest == '.';
        parent = place_value(&place);
    }
    if (!place.parent)
        return !fail("--set %s: write PATH=VALUE, such as spec.template.spec.containers[0].env[LR].value=0.1",
                     assignment);
    put(&place, typed_value(value + 1, of_texts || json_is_string(place_value(&place)) ||
                                           text_equal(place.key, "value")));
    return true;
}

static int run(const struct invocation *invocation)
{
    static const char *const added[] = {"uid", "resourceVersion", "creationTimestamp", "managedFields"};
    submission_auto submission = {0};
    int status = submission_begin(&submission, invocation);

    if (status != EXIT_DONE)
        return status;
    json_auto_t *job =
        client_open(&submission.client) ? client_find_job(&submission.client, invocation) : NULL;
    json_auto_t *manifest = job ? client_call(&submission.client, "GET",
                                              FORMAT("/v1/jobs/%s/manifest", tree_text(job, "id")), NULL)
                                : NULL;
    if (!manifest)
        return EXIT_FAILED;
    tree_copy(manifest, "metadata.namespace", job, "namespace");
    for (size_t i = 0; i < ARRAY_LEN(added); i++)
        json_object_del(tree_get(manifest, "metadata"), added[i]);
    if (tree_true(manifest, "spec.suspend"))
        json_object_del(tree_get(manifest, "spec"), "suspend");
    json_object_del(tree_get(manifest, "spec.runPolicy"), "suspend");
    tree_set(manifest, "metadata.name", tree_string(flag_value(invocation, "name")));
    TREE_EACH(assignment, flag_values(invocation, "set"))
        if (!set(manifest, json_string_value(assignment)))
            return EXIT_USAGE;
    json_auto_t *documents = json_pack("[O]", manifest);
    submission.rerun_of = tree_text(job, "id");
    if (!flag_value(invocation, "dry-run"))
        return submission_end(&submission, submission_send_documents(&submission, documents));
    submission_annotate(&submission, manifest);
    print_objects(documents, wants_json(invocation));
    return EXIT_DONE;
}

const struct command command_rerun = {
    "rerun",
    "JOB",
    "Submit a job again, with its code, ConfigMaps and Secrets",
    1,
    1,
    run,
    {
        {"set", 0, "PATH=VALUE",
         "change a field, as in spec.template.spec.containers[0].env[LR].value=0.1; may be repeated"},
        {"name", 0, "N", "the new job's name, if not the same"},
        WORKDIR_FLAG,
        QUEUE_FLAG,
        PRIORITY_FLAG,
        REPLACE_FLAG,
        {"wait", 0, NULL, "wait until it ends; fail unless it succeeds"},
        TIMEOUT_FLAG,
        DETAILED_FLAG,
        {"dry-run", 0, NULL, "only print the manifest"},
        NAMESPACE_FLAG,
        OUTPUT_FLAG,
    }};
