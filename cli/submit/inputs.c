#include "cli/submit/inputs.h"

#include "api/check/pod_security.h"
#include "api/job/definitions.h"
#include "api/manifest/manifest.h"
#include "api/objects/companion.h"
#include "api/objects/queue.h"
#include "base/file.h"
#include "cli/submit/kueue.h"
#include "cli/terminal/output.h"

#include <dirent.h>

struct input_file {
    char *name;
    struct text text;
    struct manifest_list list;
};

static bool report_unreadable(const struct inputs *inputs, const char *file, const char *message)
{
    print_line(stderr, "%s: error: %s", file, message);
    json_array_append_new(inputs->unreadable,
                          json_pack("{s:o,s:o}", "file", tree_string(file), "message", tree_string(message)));
    return false;
}

static bool read_file(struct inputs *inputs, const char *path)
{
    struct input_file *file = APPEND(inputs->files, inputs->file_count);
    struct error error;

    *file = (struct input_file){xstrdup(text_equal(path, "-") ? "(standard input)" : path)};
    if (!file_read(path, &file->text, &error) ||
        !manifest_list_parse(&file->list, text_get(&file->text), file->text.length, &error)) {
        manifest_list_clear(&file->list);
        return report_unreadable(inputs, file->name, error.text);
    }
    ARRAY_EACH(finding, file->list.left_out.items, file->list.left_out.count)
        print_line(stderr, "%s: warning: %s", file->name, finding->message);
    return file->list.count || report_unreadable(inputs, file->name, "it holds no manifest");
}

static int is_manifest(const struct dirent *entry)
{
    autofree char *name = text_lower(entry->d_name);

    return *name != '.' && (text_ends(name, ".yaml") || text_ends(name, ".yml") || text_ends(name, ".json"));
}

static bool read_path(struct inputs *inputs, const char *path)
{
    autofree struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_manifest, alphasort);
    bool ok = true;

    if (count <= 0)
        return count ? read_file(inputs, path)
                     : report_unreadable(inputs, path, "the folder has no .yaml, .yml or .json file");
    for (int i = 0; i < count; i++) {
        autofree char *file = xasprintf("%s%s%s", path, text_ends(path, "/") ? "" : "/", entries[i]->d_name);

        ok &= read_file(inputs, file);
        free(entries[i]);
    }
    return ok;
}

static json_t *gather_definitions(const struct inputs *inputs, const struct invocation *invocation)
{
    json_t *definitions = json_object();

    ARRAY_EACH(file, inputs->files, inputs->file_count)
        for (size_t i = 0; i < file->list.count; i++) {
            const json_t *document = file->list.items[i].document;
            findings_auto unused = {0};
            json_auto_t *object =
                companion_kind_of(document) && companion_kind_of(document)->is_definition
                    ? companion_read(document, flag_value(invocation, "namespace"), "default", &unused)
                    : NULL;

            definitions_add(definitions, object);
        }
    return definitions;
}

void inputs_load(struct inputs *inputs, const struct invocation *invocation, json_t *unreadable)
{
    *inputs = (struct inputs){.unreadable = unreadable, .all_read = true};
    TREE_EACH(path, flag_values(invocation, "file"))
        inputs->all_read &= read_path(inputs, json_string_value(path));
    inputs->definitions = gather_definitions(inputs, invocation);
}

bool inputs_visit(const struct inputs *inputs, input_visitor *visitor, void *context)
{
    bool ok = true;

    ARRAY_EACH(file, inputs->files, inputs->file_count)
        for (size_t i = 0; i < file->list.count; i++)
            ok &= visitor(
                &(struct input){
                    .file = file->name, .list = &file->list, .index = i, .definitions = inputs->definitions},
                context);
    return ok;
}

bool inputs_is_for_queues(const json_t *document)
{
    return kueue_is_object(document) || queue_is_manifest(document);
}

static bool has_job(const struct input_file *file)
{
    ARRAY_EACH(entry, file->list.items, file->list.count)
        if (!companion_kind_of(entry->document) && !inputs_is_for_queues(entry->document))
            return true;
    return false;
}

bool inputs_have_jobs(const struct inputs *inputs)
{
    ARRAY_EACH(file, inputs->files, inputs->file_count)
        if (has_job(file))
            return true;
    return false;
}

static bool visit_files(const struct inputs *inputs, bool with_jobs, input_visitor *visitor, void *context)
{
    bool ok = true;

    ARRAY_EACH(file, inputs->files, inputs->file_count)
        if (file->list.count && has_job(file) == with_jobs)
            ok &= visitor(
                &(struct input){
                    .file = file->name, .list = &file->list, .index = 0, .definitions = inputs->definitions},
                context);
    return ok;
}

bool inputs_visit_files(const struct inputs *inputs, input_visitor *visitor, void *context)
{
    if (visit_files(inputs, false, visitor, context))
        return visit_files(inputs, true, visitor, context);
    /* A job whose ConfigMap was refused would run with an earlier one of that name. */
    if (inputs_have_jobs(inputs))
        print_line(stderr, "no job was sent, since the jobs may need what was refused");
    return false;
}

const char *inputs_namespace(const json_t *document, const char *asked)
{
    return text_or(asked, text_or(tree_text(document, "metadata.namespace"), ""));
}

void inputs_clear(struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->file_count; i++) {
        manifest_list_clear(&inputs->files[i].list);
        text_clear(&inputs->files[i].text);
        free(inputs->files[i].name);
    }
    free(inputs->files);
    json_decref(inputs->definitions);
}

bool inputs_each(const struct invocation *invocation, input_visitor *visitor, void *context,
                 json_t *unreadable)
{
    inputs_auto inputs = {0};

    inputs_load(&inputs, invocation, unreadable);
    return inputs_visit(&inputs, visitor, context) && inputs.all_read;
}

static bool collect_kueue(const struct input *input, void *context)
{
    struct kueue_batch *batch = context;
    const json_t *document = input->list->items[input->index].document;

    if (kueue_is_object(document))
        *APPEND(batch->items, batch->count) = (struct kueue_item){document};
    return true;
}

void inputs_collect_kueue(const struct inputs *inputs, struct kueue_batch *batch)
{
    inputs_visit(inputs, collect_kueue, batch);
}

void inputs_leave_out_queues(const struct input *input)
{
    struct manifest_list *list = input->list;
    size_t kept = 0;

    for (size_t i = 0; i < list->count; i++) {
        struct manifest_entry entry = list->items[i];

        if (!inputs_is_for_queues(entry.document)) {
            list->items[kept++] = entry;
            continue;
        }
        print_line(stderr,
                   "%s: warning: %s %s is left out; it is for an admin to give to `muster queue apply`",
                   input->file, text_or(tree_text(entry.document, "kind"), "document"),
                   text_or(tree_text(entry.document, "metadata.name"), "with no name"));
        json_decref(entry.document);
        free(entry.prefix);
    }
    list->count = kept;
}

void inputs_report(const struct input *input, const char *level, json_t *findings)
{
    TREE_EACH(finding, findings) {
        const char *field = text_or(tree_text(finding, "field"), "");
        size_t document = (size_t)tree_int(finding, "document", 0);
        int line = manifest_list_line(
            input->list, document && document <= input->list->count ? document - 1 : input->index, field);

        print_line(stderr, "%s%s: %s: %s%s%s", input->file, line ? FORMAT(":%d", line) : "", level, field,
                   *field ? ": " : "", text_or(tree_text(finding, "message"), ""));
    }
}

/* Only a gateway knows whether the namespace may run privileged pods. */
static void warn_of_privilege(void *context, const struct job *job, struct findings *findings)
{
    pod_security_check(job, true, findings);
}

struct job *inputs_read(const struct input *input, const struct invocation *invocation, bool only_to_check,
                        struct findings *findings)
{
    return manifest_list_read(input->list, input->index,
                              &(struct manifest_options){.namespace = flag_value(invocation, "namespace"),
                                                         .definitions = input->definitions,
                                                         .offline = only_to_check,
                                                         .admit = warn_of_privilege},
                              findings);
}

void inputs_report_findings(const struct input *input, const struct findings *findings)
{
    json_auto_t *errors = findings_to_json(findings, true);
    json_auto_t *warnings = findings_to_json(findings, false);

    inputs_report(input, "error", errors);
    inputs_report(input, "warning", warnings);
}

json_t *inputs_read_companion(const struct input *input, const struct invocation *invocation,
                              struct findings *findings)
{
    json_t *object = companion_read(input->list->items[input->index].document,
                                    flag_value(invocation, "namespace"), "default", findings);

    if (object)
        companion_check_rights(object, true, findings);
    companion_hide(object);
    manifest_list_locate(input->list, input->index, findings);
    return object;
}
