#include "cli/submit/submission.h"

#include "api/kube/names.h"
#include "api/objects/companion.h"
#include "base/crypto/crypto.h"
#include "base/url.h"
#include "cli/code/archive.h"
#include "cli/submit/belongings.h"
#include "cli/submit/file_parts.h"
#include "cli/terminal/output.h"

/* These are the limits of one request to a gateway. */
enum { LARGEST_BODY = 1280 << 10, MOST_DOCUMENTS = 1000, KEY_LENGTH = 32 };

int submission_begin(struct submission *submission, const struct invocation *invocation)
{
    const char *priority = flag_value(invocation, "priority"), *folder = flag_value(invocation, "workdir");
    struct error error;
    int64_t number;

    *submission = (struct submission){invocation, .jobs = json_array(),
                                      .report = wants_json(invocation) ? NULL : stdout};
    if (priority && !text_to_int(priority, &number))
        return fail_usage(invocation, "--priority takes a whole number");
    if (flag_value(invocation, "wait") && flag_value(invocation, "dry-run"))
        return fail_usage(invocation, "a dry run leaves nothing to wait for");
    if (!wait_read_timeout(&(struct wait){0}, invocation))
        return EXIT_USAGE;
    if (wants_json(invocation) && flag_value(invocation, "wait"))
        submission->report = stderr;
    return !folder || (submission->code = code_archive_pack(folder, &error)) ? EXIT_DONE
                                                                             : fail("%s", error.text);
}

void submission_annotate(const struct submission *submission, json_t *manifest)
{
    /* A manifest of the wrong shape is left as it is, for the gateway to say what is wrong. */
    const json_t *notes = tree_get(manifest, "metadata.annotations");

    if (!json_is_object(tree_get(manifest, "metadata")) ||
        (notes && !json_is_object(notes) && !json_is_null(notes)) || companion_kind_of(manifest))
        return;
    tree_set_entry(manifest, "metadata.annotations", ANNOTATION_QUEUE,
                   flag_value(submission->invocation, "queue"));
    tree_set_entry(manifest, "metadata.annotations", ANNOTATION_PRIORITY,
                   flag_value(submission->invocation, "priority"));
    tree_set_entry(manifest, "metadata.annotations", ANNOTATION_CODE,
                   submission->code ? code_archive_digest(submission->code) : NULL);
}

static size_t size_of(const json_t *document)
{
    return json_dumpb(document, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY) + 1;
}

/* Returns where the request that starts at `first` ends. `extras`, which may be NULL, gets its jobs'
 * belongings. A job that does not fit in one request with all of its own goes with as many as do. */
static size_t plan_request(const struct submission *submission, const struct input *input, size_t first,
                           json_t *extras)
{
    json_auto_t *taken = extras ? json_incref(extras) : json_object();
    size_t end = first;

    for (size_t size = 64; end < input->list->count; end++) {
        json_auto_t *wanted = json_object();
        size_t more = 0;

        size += size_of(input->list->items[end].document);
        belongings_find(submission->belongings, &(struct input){.list = input->list, .index = end}, first,
                        flag_value(submission->invocation, "namespace"), wanted);
        TREE_EACH_FIELD(each, wanted)
            if (json_object_get(taken, each.key) ||
                (end == first && size + more + size_of(each.value) > LARGEST_BODY))
                json_object_del(wanted, each.key);
            else
                more += size_of(each.value);
        size += more;
        if (end > first &&
            (size > LARGEST_BODY ||
             end - first + json_object_size(taken) + json_object_size(wanted) >= MOST_DOCUMENTS ||
             end - first >= submission->most_at_once))
            break;
        json_object_update(taken, wanted);
    }
    return end;
}

/* Sends the request that starts at document `first`. `end` gets where it ends, and `status` the reply's. */
static json_t *post_once(struct submission *submission, const struct input *input, size_t first, size_t *end,
                         bool dry_run, int *status)
{
    json_auto_t *file = json_pack("{s:s,s:s,s:[]}", "apiVersion", "v1", "kind", "List", "items");
    json_auto_t *extras = json_object();
    json_auto_t *waits = json_object();
    size_t count = (*end = plan_request(submission, input, first, extras)) - first;
    bool one_job =
        count + json_object_size(extras) == 1 && !companion_kind_of(input->list->items[first].document);
    char key[KEY_LENGTH + 1];
    text_auto path = {0};

    for (size_t i = first; i < *end; i++)
        json_array_append_new(tree_get(file, "items"),
                              file_parts_stand_alone(input->list->items[i].document,
                                                     dry_run ? submission->positions : NULL, first,
                                                     flag_value(submission->invocation, "namespace"), waits));
    TREE_EACH_FIELD(extra, extras)
        json_array_append(tree_get(file, "items"), extra.value);
    text_printf(&path, "/v1/%s?dryRun=%s", one_job ? "jobs" : "files", dry_run ? "true" : "false");
    url_add_query(&path, "namespace", flag_value(submission->invocation, "namespace"));
    url_add_query(&path, "rerunOf", one_job ? submission->rerun_of : NULL);
    url_add_query(&path, "forJobs", !one_job && submission->has_jobs ? "true" : NULL);
    /* With a key, sending the request again after a lost reply cannot make a second job. */
    crypto_random_text(key, KEY_LENGTH);
    struct call call = {.method = "POST",
                        .path = path.data,
                        .body = one_job ? json_array_get(tree_get(file, "items"), 0) : file,
                        .idempotency_key = key};
    json_auto_t *reply = client_try(&submission->client, &call);
    *status = call.status;
    if (one_job && call.status / 100 == 2) {
        json_t *as_file = json_pack("{s:[O],s:O}", "items", reply, "warnings", tree_get(reply, "warnings"));

        file_parts_add_waits(tree_get(as_file, "items"), waits);
        return as_file;
    }
    file_parts_add_waits(tree_get(reply, "items"), waits);
    for (const char *const *list = (const char *const[]){"errors", "warnings", NULL}; *list; list++)
        TREE_EACH(finding, tree_get(reply, *list))
            tree_set(
                finding, "document",
                json_integer((json_int_t)first + min64(tree_int(finding, "document", 1), (int64_t)count)));
    /* The extras are reported with their own files. */
    for (size_t i = 0; i < json_object_size(extras); i++)
        json_array_remove(tree_get(reply, "companions"), json_array_size(tree_get(reply, "companions")) - 1);
    return json_incref(reply);
}

/* Only the gateway can tell how far documents expand. This returns whether fewer at once are worth a try. */
static bool send_fewer(struct submission *submission, size_t count, int status)
{
    if (status == 413 && count > 1)
        submission->most_at_once = count / 2;
    return status == 413 && count > 1;
}

/* This is post_once, but makes a part smaller if the file is in parts already and the gateway finds the part
 * too large. */
static json_t *post(struct submission *submission, const struct input *input, size_t first, size_t *end,
                    bool dry_run, int *status)
{
    json_t *reply = post_once(submission, input, first, end, dry_run, status);

    while (submission->positions && send_fewer(submission, *end - first, *status)) {
        json_decref(reply);
        reply = post_once(submission, input, first, end, dry_run, status);
    }
    return reply;
}

static bool report_findings(const struct input *input, size_t first, const json_t *reply, int status)
{
    const struct input at = {input->file, input->list, first};
    bool ok = status / 100 == 2,
         about_manifest = status == 400 || status == 409 || status == 413 || status == 422;

    if (about_manifest && json_array_size(tree_get(reply, "errors")))
        inputs_report(&at, "error", tree_get(reply, "errors"));
    else if (!ok)
        fail("%s: %s", input->file, tree_text(reply, "detail"));
    inputs_report(&at, "warning", tree_get(reply, "warnings"));
    /* Warnings about the fleet come only with their jobs. */
    TREE_EACH(job, tree_get(reply, "companions") ? tree_get(reply, "items") : NULL)
        TREE_EACH(warning, tree_get(job, "warnings"))
            if (!tree_find(tree_get(reply, "warnings"), "message", tree_text(warning, "message")))
                print_line(stderr, "%s: warning: job %s: %s", input->file, tree_text(job, "name"),
                           tree_text(warning, "message"));
    return ok;
}

static void report_job(FILE *report, const json_t *job, bool dry_run)
{
    const char *name = FORMAT("%s %s/%s", tree_text(job, "kind"), tree_text(job, "namespace"),
                              tree_text(job, "name")),
               *message = tree_text(job, "message");

    if (!dry_run)
        print_line(report, "%s submitted as %s", name, tree_text(job, "id"));
    else if (tree_text(job, "cluster"))
        print_line(report, "%s %s", name, message);
    else
        print_line(report, "%s would %s: %s", name,
                   tree_is(job, "reason", "DependencyFailed") ? "fail" : "wait", message);
    print_verdicts(tree_get(job, "clusters"));
}

static void report_taken(const struct submission *submission, const json_t *reply, bool dry_run)
{
    const char *stored = dry_run ? "would be stored" : "stored";

    json_array_extend(submission->jobs, tree_get(reply, "items"));
    if (!submission->report)
        return;
    TREE_EACH(each, tree_get(reply, "companions"))
        print_line(submission->report, "%s %s%s%s %s", tree_text(each, "kind"), tree_text(each, "namespace"),
                   tree_is(each, "namespace", "") ? "" : "/", tree_text(each, "name"),
                   tree_true(each, "changed") ? stored : "is unchanged");
    TREE_EACH(job, tree_get(reply, "items"))
        report_job(submission->report, job, dry_run);
}

static bool stop_namesake(struct submission *submission, const json_t *manifest)
{
    autofree char *name = url_escape(text_or(tree_text(manifest, "metadata.name"), ""));
    struct wait wait = {0};
    text_auto path = {0};

    text_printf(&path, "/v1/jobs/%s", name);
    url_add_query(&path, "namespace",
                  inputs_namespace(manifest, flag_value(submission->invocation, "namespace")));
    struct call call = {.method = "GET", .path = path.data};
    json_auto_t *old = *name && !companion_kind_of(manifest) ? client_try(&submission->client, &call) : NULL;
    if (call.status != 200 || job_has_ended(old))
        return true;
    print_line(stderr, "stopping %s/%s (%s), which has the name", tree_text(old, "namespace"),
               tree_text(old, "name"), tree_text(old, "id"));
    /* The job may end by itself meanwhile, which is as good. */
    json_decref(client_try(
        &submission->client,
        &(struct call){"POST", FORMAT("/v1/jobs/%s/cancel", tree_text(old, "id")), .repeatable = true}));
    json_auto_t *last = wait_read_timeout(&wait, submission->invocation)
                            ? wait_for_job(&submission->client, tree_text(old, "id"), &wait)
                            : NULL;
    return last != NULL;
}

/* Returns whether a refusal is only that a name is taken. The status alone is that of the file's first
 * fault. */
static bool has_only_names_taken(const json_t *reply, int status)
{
    TREE_EACH(error, tree_get(reply, "errors"))
        if (!tree_is(error, "field", "metadata.name"))
            return false;
    return status == 409;
}

enum outcome { SENT, REFUSED, TO_BE_SPLIT };

/* A rehearsal is for when something is to be done before the whole file is known to be taken. */
static enum outcome send_all(struct submission *submission, const struct input *input, bool rehearses)
{
    bool dry_run = rehearses || flag_value(submission->invocation, "dry-run"), ok = true;

    for (size_t first = 0, end; (ok || rehearses) && first < input->list->count; first = end) {
        int status;
        json_auto_t *reply = post(submission, input, first, &end, dry_run, &status);

        if (!submission->positions && send_fewer(submission, end - first, status))
            return TO_BE_SPLIT;
        if (!rehearses || (status != 200 && !(flag_value(submission->invocation, "replace") &&
                                              has_only_names_taken(reply, status))))
            ok &= report_findings(input, first, reply, status);
        if (!rehearses)
            report_taken(submission, reply, dry_run);
    }
    return ok ? SENT : REFUSED;
}

static bool is_unambiguous(const struct submission *submission, const struct input *input)
{
    json_auto_t *unused = json_object();

    for (size_t i = 0; i < input->list->count; i++) {
        const char *name =
            belongings_find(submission->belongings, &(struct input){.list = input->list, .index = i}, 0,
                            flag_value(submission->invocation, "namespace"), unused);

        if (name)
            return !fail("%s: a job names %s, and other files of this command hold different ones of that "
                         "name; submit each with its own job, in a command or a file of their own",
                         input->file, name);
    }
    return true;
}

static bool prepare(struct submission *submission, const struct manifest_list *list)
{
    const char *namespace = flag_value(submission->invocation, "namespace");
    bool ok = true;

    for (size_t i = 0; ok && submission->code && i < list->count; i++)
        ok = companion_kind_of(list->items[i].document) ||
             code_archive_upload(submission->code, &submission->client,
                                 inputs_namespace(list->items[i].document, namespace));
    for (size_t i = 0; ok && flag_value(submission->invocation, "replace") && i < list->count; i++)
        ok = stop_namesake(submission, list->items[i].document);
    return ok;
}

static enum outcome send_file(struct submission *submission, const struct input *input)
{
    const struct invocation *invocation = submission->invocation;

    if (plan_request(submission, input, 0, NULL) < input->list->count &&
        !(submission->positions = file_parts_arrange(input, flag_value(invocation, "namespace"))))
        return REFUSED;
    if (!flag_value(invocation, "dry-run") &&
        (flag_value(invocation, "replace") || submission->code || submission->positions)) {
        enum outcome rehearsal = send_all(submission, input, true);

        if (rehearsal != SENT)
            return rehearsal;
        if (!prepare(submission, input->list))
            return REFUSED;
    }
    return send_all(submission, input, false);
}

bool submission_send(const struct input *input, void *context)
{
    struct submission *submission = context;
    const struct manifest_list *list = input->list;

    inputs_leave_out_queues(input);
    if (!list->count)
        return !fail("%s: it holds nothing to submit", input->file);
    for (size_t i = 0; i < list->count; i++)
        submission_annotate(submission, list->items[i].document);
    if (!is_unambiguous(submission, input))
        return false;
    submission->most_at_once = MOST_DOCUMENTS;
    enum outcome outcome = send_file(submission, input);
    if (outcome == TO_BE_SPLIT)
        outcome = send_file(submission, input);
    if (outcome != SENT && list->count > 1 && !submission->positions)
        print_line(stderr, "%s: nothing of the file was taken", input->file);
    json_decrefp(&submission->positions);
    return outcome == SENT;
}

bool submission_send_documents(struct submission *submission, json_t *documents)
{
    manifest_list_auto list = {.lines = json_array()};

    TREE_EACH(document, documents)
        *APPEND(list.items, list.count) =
            (struct manifest_entry){.document = json_incref(document), .position = 0, .prefix = xstrdup("")};
    return submission_send(&(struct input){"muster", &list}, submission);
}

int submission_end(struct submission *submission, bool all_taken)
{
    const struct invocation *invocation = submission->invocation;
    struct wait wait = {.progress = wants_json(invocation) ? NULL : stdout};
    int status = flag_value(invocation, "wait") && wait_read_timeout(&wait, invocation)
                     ? wait_for_jobs(&submission->client, invocation, submission->jobs, &wait)
                     : EXIT_DONE;

    jobs_print_json(invocation, submission->jobs);
    return all_taken ? status : EXIT_FAILED;
}

void submission_clear(struct submission *submission)
{
    client_close(&submission->client);
    code_archive_destroy(submission->code);
    json_decref(submission->jobs);
    json_decref(submission->belongings);
}
