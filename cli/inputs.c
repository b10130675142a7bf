#include "cli/inputs.h"

#include "api/pod_security.h"
#include "base/file.h"
#include "cli/output.h"

#include <dirent.h>

struct visit {
    input_visitor *visitor;
    void *context;
    json_t *unreadable;
};

static bool report_unreadable(const struct visit *visit, const char *file, const char *message)
{
    print_line(stderr, "%s: error: %s", file, message);
    json_array_append_new(visit->unreadable,
                          json_pack("{s:o,s:o}", "file", tree_string(file), "message", tree_string(message)));
    return false;
}

static bool visit_file(const struct visit *visit, const char *path)
{
    const char *file = text_equal(path, "-") ? "(standard input)" : path;
    text_auto text = {0};
    manifest_list_auto list = {0};
    struct error error;
    bool ok = true;

    if (!file_read(path, &text, &error) || !manifest_list_parse(&list, text_get(&text), text.length, &error))
        return report_unreadable(visit, file, error.text);
    if (!list.count)
        return report_unreadable(visit, file, "it holds no manifest");
    for (size_t i = 0; i < list.count; i++)
        ok &= visit->visitor(&(struct input){file, &list, i}, visit->context);
    return ok;
}

static int is_manifest(const struct dirent *entry)
{
    autofree char *name = text_lower(entry->d_name);

    return *name != '.' && (text_ends(name, ".yaml") || text_ends(name, ".yml") || text_ends(name, ".json"));
}

static bool visit_path(const struct visit *visit, const char *path)
{
    autofree struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_manifest, alphasort);
    bool ok = true;

    if (count <= 0)
        return count ? visit_file(visit, path)
                     : report_unreadable(visit, path, "the folder has no .yaml, .yml or .json file");
    for (int i = 0; i < count; i++) {
        autofree char *file = xasprintf("%s%s%s", path, text_ends(path, "/") ? "" : "/", entries[i]->d_name);

        ok &= visit_file(visit, file);
        free(entries[i]);
    }
    return ok;
}

bool inputs_each(const struct invocation *invocation, input_visitor *visitor, void *context,
                 json_t *unreadable)
{
    bool ok = true;

    TREE_EACH(path, flag_values(invocation, "file"))
        ok &= visit_path(&(struct visit){visitor, context, unreadable}, json_string_value(path));
    return ok;
}

void inputs_report(const struct input *input, const char *level, json_t *findings)
{
    TREE_EACH(finding, findings) {
        const char *field = text_or(tree_text(finding, "field"), "");
        int line = manifest_list_line(input->list, input->index, field);

        print_line(stderr, "%s%s: %s: %s%s%s", input->file, line ? FORMAT(":%d", line) : "", level, field,
                   *field ? ": " : "", text_or(tree_text(finding, "message"), ""));
    }
}

/* Only a gateway knows whether the namespace is let off. */
static void warn_of_privilege(void *context, const struct job *job, struct findings *findings)
{
    pod_security_check(job, true, findings);
}

struct job *inputs_read(const struct input *input, const struct invocation *invocation,
                        struct findings *findings)
{
    return manifest_list_read(input->list, input->index,
                              &(struct manifest_options){.namespace = flag_value(invocation, "namespace"),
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
