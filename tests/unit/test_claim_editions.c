/* This test holds what the scheduler takes a job's claim template for to the manual's rules for editions. */
#include "api/job/companion_kinds.h"
#include "api/kube/names.h"
#include "api/objects/claim_editions.h"
#include "tests/unit/support.h"

enum { STEPS = 30, CONTENTS = 3, RUNS = 100 };

struct sent_job {
    json_t *note;
    const char *bringer;
    int content;
    bool follows;
};

struct history {
    json_t *facts, *definitions;
    int content;
    struct sent_job jobs[STEPS];
    int job_count;
};

static json_t *facts_of(int content)
{
    return yaml("{devices: {count: %d}}", content);
}

static void change(struct history *history, int content, bool came_with_jobs, const char *editor)
{
    if (content == history->content)
        return;
    json_auto_t *before = history->facts;

    history->content = content;
    history->facts = facts_of(content);
    claim_editions_inherit(history->facts, before, came_with_jobs, editor);
    claim_editions_define(history->definitions, "default", "own", history->facts);
    for (int i = 0; i < history->job_count; i++) {
        struct sent_job *job = &history->jobs[i];

        job->follows &= !came_with_jobs && !(editor && job->bringer && !text_equal(editor, job->bringer));
        job->content = job->follows ? content : job->content;
    }
}

/* With no `bringer`, the job comes without the template. */
static void submit(struct history *history, int content, const char *bringer)
{
    job_auto *job = valid_job("v1", "Pod",
                              "restartPolicy: Never, containers: [{name: a, image: i}], "
                              "resourceClaims: [{name: a, resourceClaimTemplateName: own}]");
    json_auto_t *brought =
        json_pack("{s:o*}", KIND_CLAIM_TEMPLATE "/own", bringer ? facts_of(content) : NULL);

    claim_editions_note(job, (struct claim_sources){brought, bringer, NULL, history->definitions});
    if (bringer)
        change(history, content, true, bringer);
    json_auto_t *notes = tree_parse(job_annotation(job, ANNOTATION_SENT_TEMPLATES));
    history->jobs[history->job_count++] =
        (struct sent_job){json_incref(tree_get(notes, "own")), bringer, history->content, true};
}

static void each_job_is_counted_with_what_it_keeps(void **state)
{
    static const char *const people[] = {"ada", "bob", NULL};
    uint64_t seed = 1;

    for (int run = 0; run < RUNS; run++) {
        struct history history = {.definitions = json_object()};

        change(&history, 1, false, NULL);
        for (int step = 0; step < STEPS; step++) {
            int content = 1 + draw(&seed, CONTENTS);
            const char *person = people[draw(&seed, ARRAY_LEN(people))];

            if (draw(&seed, 2))
                submit(&history, content, person);
            else
                change(&history, content, false, person);
            for (int i = 0; i < history.job_count; i++)
                assert_int_equal(
                    tree_int(claim_editions_devices(history.facts, history.jobs[i].note), "count", 0),
                    history.jobs[i].content);
        }
        for (int i = 0; i < history.job_count; i++)
            json_decref(history.jobs[i].note);
        json_decref(history.facts);
        json_decref(history.definitions);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_job_is_counted_with_what_it_keeps)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
