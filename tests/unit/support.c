#include "tests/unit/support.h"

#include "api/manifest/manifest.h"
#include "base/json/document.h"

int draw(uint64_t *seed, int bound)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int)((*seed >> 33) % (uint64_t)bound);
}

json_t *yaml(const char *format, ...)
{
    struct error error;
    va_list args;

    va_start(args, format);
    autofree char *text = text_vformat(format, args);
    va_end(args);
    json_auto_t *documents = document_parse(text, strlen(text), &error);
    if (!documents)
        fail_msg("%s: %s", text, error.text);
    return json_incref(json_array_get(documents, 0));
}

struct job *read_job(struct findings *findings, const char *api_version, const char *kind, const char *name,
                     const char *spec)
{
    json_auto_t *document =
        yaml("{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s}}", api_version, kind, name, spec);

    return manifest_read(document, &(struct manifest_options){0}, findings);
}

struct job *valid_job(const char *api_version, const char *kind, const char *spec)
{
    findings_auto findings = {0};
    struct job *job = read_job(&findings, api_version, kind, "j", spec);

    if (!job)
        fail_msg("%s", findings_summary(&findings));
    return mem_check(job);
}

void assert_contains(const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_msg("\"%s\" lacks \"%s\"", text_or(text, "(null)"), part);
}

void assert_tree(const json_t *tree, const char *expected)
{
    json_auto_t *wanted = yaml("%s", expected);

    if (!json_equal(tree, wanted))
        fail_msg("%s is not %s", text_or(tree_dump(tree), "nothing"), expected);
}

json_t *report_of(const char *classes)
{
    return yaml("{namespaces: {default: {}}, classes: [%s]}", classes);
}
