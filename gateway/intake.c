#include "gateway/intake.h"

#include "api/kinds/kinds.h"
#include "api/schema_types.h"
#include "base/crypto.h"
#include "gateway/intent.h"

#include <sched.h>

/* More threads would outrun the loop and the store. */
enum { MOST_THREADS = 3, MOST_AT_ONCE = 8, SUFFIX_LENGTH = 5 };

/* Returns 0, or the status to refuse it with. */
static int parse(struct intake *intake)
{
    struct manifest_list *list = &intake->list;

    if (!manifest_list_parse(list, intake->text, intake->length, &intake->error))
        return 400;
    if (!list->count || !json_is_object(list->items[0].document)) {
        error_set(&intake->error, "the body holds no manifest; send one job as JSON or YAML");
        return 400;
    }
    if (list->count == 1)
        return 0;
    error_set(&intake->error, "the body holds %zu documents; send one a request, as `muster submit` does",
              list->count);
    return 422;
}

static void read_job(struct intake *intake)
{
    const json_t *document = intake->list.items[0].document;
    const char *written = text_or(tree_text(document, "metadata.namespace"), "");
    char suffix[SUFFIX_LENGTH + 1];

    crypto_random_text(suffix, SUFFIX_LENGTH);
    intake->namespace = *written ? written : text_or(intake->asked, intake->home);
    intake->aliases = json_object();
    const struct job *job = intake->job =
        manifest_list_read(&intake->list, 0,
                           &(struct manifest_options){.namespace = text_or(intake->asked, intake->namespace),
                                                      .suffix = suffix,
                                                      .aliases = intake->aliases},
                           &intake->findings);
    if (!job)
        return;
    autofree int *sizes = job_sizes(job);
    intake->normal = tree_dump(job->object);
    intake->priority = job_priority(job, intake->priority_classes);
    intake->shape = shape_describe(job, sizes, intake->priority);
    intake->resource = kinds_resource_name(kinds_identify(document, &intake->findings));
    intake->sizes = intent_sizes(job, sizes);
    intake->warnings = findings_to_json(&intake->findings, false);
}

static void work(void *context, struct chore *first)
{
    for (struct intake *intake = (struct intake *)first; intake;
         intake = (struct intake *)intake->chore.next) {
        intake->refusal = parse(intake);
        if (!intake->refusal)
            read_job(intake);
    }
}

static void answer(void *context, struct chore *chore)
{
    ((struct intake *)chore)->done((struct intake *)chore);
}

struct crew *intake_start(struct event_base *loop)
{
    cpu_set_t cpus = {0};

    /* The schemas are read on first use, which must not fall to two threads at once. */
    schema_type("");
    sched_getaffinity(0, sizeof cpus, &cpus);
    return crew_start(loop, &(struct crew_options){max_int(min_int(CPU_COUNT(&cpus) - 1, MOST_THREADS), 1),
                                                   MOST_AT_ONCE, work, answer});
}

void intake_clear(struct intake *intake)
{
    manifest_list_clear(&intake->list);
    findings_clear(&intake->findings);
    job_destroy(intake->job);
    json_decref(intake->aliases);
    json_decref(intake->sizes);
    json_decref(intake->warnings);
    free(intake->normal);
    free(intake->shape);
    free(intake->resource);
}
