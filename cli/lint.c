#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/output.h"

struct lint {
    const struct invocation *invocation;
    json_t *results;
};

static bool lint_one(const struct input *input, void *context)
{
    const struct lint *lint = context;
    const json_t *document = input->list->items[input->index].document;
    findings_auto findings = {0};
    job_auto *job = inputs_read(input, lint->invocation, &findings);
    const char *kind = tree_text(document, "kind"),
               *name = job ? job->name : tree_text(document, "metadata.name");
    size_t warnings = findings.count - findings.errors;

    json_array_append_new(lint->results,
                          json_pack("{s:o,s:s?,s:s?,s:b,s:o,s:o}", "file", tree_string(input->file), "kind",
                                    kind, "name", name, "valid", job != NULL, "errors",
                                    findings_to_json(&findings, true), "warnings",
                                    findings_to_json(&findings, false)));
    if (wants_json(lint->invocation))
        return job != NULL;
    inputs_report_findings(input, &findings);
    print_line(stdout, "%s: %s %s is %s%s", input->file, text_or(kind, "document"),
               text_or(name, "with no name"), job ? "valid" : "refused",
               job && warnings ? FORMAT(", with %zu warning%s", warnings, text_plural((int64_t)warnings))
                               : "");
    return job != NULL;
}

static int run(const struct invocation *invocation)
{
    json_auto_t *report = json_pack("{s:[],s:[]}", "items", "unreadable");
    bool ok = inputs_each(invocation, lint_one, &(struct lint){invocation, tree_get(report, "items")},
                          tree_get(report, "unreadable"));

    if (wants_json(invocation))
        print_json(report);
    return ok ? EXIT_DONE : EXIT_FAILED;
}

const struct command command_lint = {"lint", "-f F", "Check manifests, with no gateway",      0,
                                     0,      run,    {FILE_FLAG, NAMESPACE_FLAG, OUTPUT_FLAG}};
