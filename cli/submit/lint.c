#include "api/objects/companion.h"
#include "api/objects/queue.h"
#include "cli/submit/inputs.h"
#include "cli/submit/kueue.h"
#include "cli/terminal/command.h"
#include "cli/terminal/output.h"

struct lint {
    const struct invocation *invocation;
    json_t *results;
    struct kueue_batch kueue;
    size_t visited; /* This many of Kueue's objects have been visited. */
};

static bool lint_one(const struct input *input, void *context)
{
    struct lint *lint = context;
    const json_t *document = input->list->items[input->index].document;
    findings_auto findings = {0};
    bool of_kueue = kueue_is_object(document), is_queue = queue_is_manifest(document),
         is_job = !of_kueue && !is_queue && !companion_kind_of(document);
    job_auto *job = is_job ? inputs_read(input, lint->invocation, true, &findings) : NULL;
    json_auto_t *companion =
        is_job || of_kueue || is_queue ? NULL : inputs_read_companion(input, lint->invocation, &findings);

    if (of_kueue) {
        findings = lint->kueue.items[lint->visited].findings;
        lint->kueue.items[lint->visited++].findings = (struct findings){0};
    }
    if (is_queue)
        json_decref(queue_read(document, &findings));
    if (of_kueue || is_queue)
        manifest_list_locate(input->list, input->index, &findings);
    bool valid = of_kueue || is_queue ? !findings.errors : job || companion;
    const char *kind = tree_text(document, "kind"),
               *name = job ? job->name : tree_text(document, "metadata.name");
    size_t warnings = findings.count - findings.errors;

    json_array_append_new(lint->results,
                          json_pack("{s:o,s:s?,s:s?,s:b,s:o,s:o}", "file", tree_string(input->file), "kind",
                                    kind, "name", name, "valid", valid, "errors",
                                    findings_to_json(&findings, true), "warnings",
                                    findings_to_json(&findings, false)));
    if (wants_json(lint->invocation))
        return valid;
    inputs_report_findings(input, &findings);
    print_line(stdout, "%s: %s %s is %s%s", input->file, text_or(kind, "document"),
               text_or(name, "with no name"), valid ? "valid" : "refused",
               valid && warnings ? FORMAT(", with %zu warning%s", warnings, text_plural((int64_t)warnings))
                                 : "");
    return valid;
}

static int run(const struct invocation *invocation)
{
    json_auto_t *report = json_pack("{s:[],s:[]}", "items", "unreadable");
    inputs_auto inputs = {0};
    struct lint lint = {invocation, tree_get(report, "items")};

    inputs_load(&inputs, invocation, tree_get(report, "unreadable"));
    inputs_collect_kueue(&inputs, &lint.kueue);
    json_decref(kueue_translate(&lint.kueue, NULL));
    bool ok = inputs_visit(&inputs, lint_one, &lint) && inputs.all_read;
    kueue_clear(&lint.kueue);
    if (wants_json(invocation))
        print_json(report);
    return ok ? EXIT_DONE : EXIT_FAILED;
}

const struct command command_lint = {"lint", "-f F", "Check jobs and queues, with no gateway", 0,
                                     0,      run,    {FILE_FLAG, NAMESPACE_FLAG, OUTPUT_FLAG}};
