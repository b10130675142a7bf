/* This sums what jobs have used. The records are read once, however many steps the period has. */
#include "api/kube/names.h"
#include "store/engine/worker.h"
#include "store/tables/lists.h"

#include <uthash.h>

#define HOUR (60.0 * MINUTE)

/* These are summed over time. GPUs and pods are in thousandths, and the cost of an hour in millionths. */
enum measure { GPUS, UNPRICED_GPUS, UNPRICED_PODS, COST, MEASURES };

/* A record covers a stretch of time in which what a job held did not change. */
struct usage_record {
    const char *job_id, *job_name, *keys[USAGE_KEYS];
    int64_t started_at, ended_at;
};

/* A stretch is what is kept of a record. Its times count from the period's start. */
struct stretch {
    char job_id[JOB_ID_LENGTH];
    int64_t held[MEASURES], start, end;
};

/* A group has the records with the same keys. */
struct group {
    struct usage_row row;
    struct stretch *stretches;
    size_t count;
    UT_hash_handle hh;
};

struct usage_step {
    double partial[MEASURES]; /* This sums the stretches that begin or end in the step. */
    /* These two are differences from the step before. `held` counts only the stretches that span a step. */
    int64_t held[MEASURES], jobs;
    struct usage_row *rows;
    size_t count;
};

struct summing {
    struct store_call *call;
    int64_t from, to, length;
    bool by_job;
    struct group *groups;
    struct text key;
    struct usage_step *steps;
};

static struct group *group_of(struct summing *summing, const struct usage_record *record)
{
    struct arena *arena = &summing->call->arena;
    struct text *key = &summing->key;
    struct group *group;

    key->length = 0;
    text_add(key, "", 0);
    for (int i = 0; i < USAGE_KEYS; i++)
        if (record->keys[i]) {
            text_add(key, record->keys[i], strlen(record->keys[i]) + 1);
            key->data[key->length - 1] = (char)i;
        }
    HASH_FIND(hh, summing->groups, key->data, key->length, group);
    if (group)
        return group;
    group = arena_alloc(arena, sizeof *group);
    for (int i = 0; i < USAGE_KEYS; i++)
        group->row.keys[i] = arena_text(arena, record->keys[i]);
    group->row.job_name = arena_text(arena, record->job_name);
    const char *kept = arena_copy(arena, key->data, key->length);
    HASH_ADD_KEYPTR(hh, summing->groups, kept, key->length, group);
    return group;
}

/* The query `usage` gives its columns in this order. Its rows are too many to look columns up by name. */
enum {
    IN_JOB_ID,
    IN_GPUS,
    IN_COST,
    IN_STARTED_AT,
    IN_ENDED_AT,
    IN_JOB_NAME,
    IN_QUEUE,
    IN_NAMESPACE,
    IN_MODEL,
    IN_CLUSTER,
    IN_SUBMITTER,
    IN_UNPRICED_GPUS,
    IN_UNPRICED_PODS
};

static void collect(void *context, struct values columns)
{
    struct summing *summing = context;
    const struct value *in = columns.items;
    struct usage_record record = {.job_id = in[IN_JOB_ID].text,
                                  .job_name = in[IN_JOB_NAME].text,
                                  .keys = {[BY_QUEUE] = in[IN_QUEUE].text,
                                           [BY_NAMESPACE] = in[IN_NAMESPACE].text,
                                           [BY_MODEL] = in[IN_MODEL].text,
                                           [BY_CLUSTER] = in[IN_CLUSTER].text,
                                           [BY_SUBMITTER] = in[IN_SUBMITTER].text,
                                           [BY_JOB] = summing->by_job ? in[IN_JOB_ID].text : NULL},
                                  .started_at = in[IN_STARTED_AT].integer,
                                  .ended_at = in[IN_ENDED_AT].integer};
    struct stretch stretch = {.held = {[GPUS] = in[IN_GPUS].integer,
                                       [UNPRICED_GPUS] = in[IN_UNPRICED_GPUS].integer,
                                       [UNPRICED_PODS] = in[IN_UNPRICED_PODS].integer,
                                       [COST] = in[IN_COST].integer},
                              .start = max64(record.started_at, summing->from) - summing->from,
                              .end = min64(record.ended_at, summing->to) - summing->from};
    if (stretch.end <= stretch.start)
        return;
    memcpy(stretch.job_id, record.job_id, strnlen(record.job_id, sizeof stretch.job_id));
    struct group *group = group_of(summing, &record);
    *APPEND(group->stretches, group->count) = stretch;
}

static int compare_stretches(const void *left, const void *right)
{
    const struct stretch *a = left, *b = right;
    int jobs = memcmp(a->job_id, b->job_id, sizeof a->job_id);

    return jobs ? jobs : compare64(a->start, b->start);
}

static int compare_groups(const struct group *a, const struct group *b)
{
    int order = 0;

    for (int i = 0; i < USAGE_KEYS && !order; i++)
        order = strcmp(text_or(a->row.keys[i], ""), text_or(b->row.keys[i], ""));
    return order;
}

static void add_part(struct usage_step *step, const struct stretch *stretch, int64_t time)
{
    for (int i = 0; i < MEASURES; i++)
        step->partial[i] += (double)stretch->held[i] * (double)time;
}

/* `counted` is the first step that the stretch's job is not yet counted in, and the next such step is
 * returned. */
static int64_t add_stretch(struct summing *summing, const struct stretch *stretch, int64_t counted)
{
    struct usage_step *steps = summing->steps;
    int64_t length = summing->length, first = stretch->start / length, last = (stretch->end - 1) / length;

    add_part(&steps[first], stretch, min64(stretch->end - stretch->start, length - stretch->start % length));
    if (last > first) {
        add_part(&steps[last], stretch, stretch->end - last * length);
        for (int i = 0; i < MEASURES; i++) {
            steps[first + 1].held[i] += stretch->held[i];
            steps[last].held[i] -= stretch->held[i];
        }
    }
    if (last < counted)
        return counted;
    steps[max64(first, counted)].jobs++;
    steps[last + 1].jobs--;
    return last + 1;
}

static void sum_group(struct summing *summing, struct group *group)
{
    int64_t first = INT64_MAX, end = 0, counted = 0;
    struct usage_step sum = {0};

    mem_sort(group->stretches, group->count, sizeof *group->stretches, compare_stretches);
    ARRAY_EACH(each, group->stretches, group->count) {
        bool same_job =
            each > group->stretches && !memcmp(each->job_id, each[-1].job_id, sizeof each->job_id);

        counted = add_stretch(summing, each, same_job ? counted : 0);
        first = min64(first, each->start / summing->length);
        end = max64(end, counted);
    }
    for (int64_t at = first; at <= end; at++) {
        struct usage_step *step = &summing->steps[at];
        struct usage_row row = group->row;
        double hours[MEASURES];

        for (int i = 0; i < MEASURES; i++) {
            sum.held[i] += step->held[i];
            hours[i] = (step->partial[i] + (double)sum.held[i] * (double)summing->length) / HOUR;
        }
        row.at = call_number(summing->call, "step") ? summing->from + at * summing->length : 0;
        row.gpu_hours = hours[GPUS] / 1e3;
        row.unpriced_hours = hours[UNPRICED_GPUS] / 1e3;
        row.unpriced_pod_hours = hours[UNPRICED_PODS] / 1e3;
        row.cost = hours[COST] / 1e6;
        row.jobs = sum.jobs += step->jobs;
        *step = (struct usage_step){.rows = step->rows, step->count};
        if (row.jobs)
            *APPEND(step->rows, step->count) = row;
    }
}

static void sum_usage(struct store_call *call)
{
    int64_t from = call_number(call, "from"), to = call_number(call, "to"), step = call_number(call, "step");
    struct summing summing = {.call = call,
                              .from = from,
                              .to = to,
                              .length = step ? step : max64(to - from, 1),
                              .by_job = call_number(call, "byJob")};
    size_t step_count = (size_t)(max64(to - from, 0) / summing.length) + 2, total = 0;
    autofree struct usage_step *steps = summing.steps = xcalloc(step_count, sizeof *steps);

    call_each(call, "usage", collect, &summing);
    HASH_SORT(summing.groups, compare_groups);
    for (struct group *group = summing.groups; group; group = group->hh.next) {
        sum_group(&summing, group);
        free(group->stretches);
    }
    HASH_CLEAR(hh, summing.groups);
    text_clear(&summing.key);
    for (size_t i = 0; i < step_count; i++)
        total += steps[i].count;
    struct usage_row *rows = arena_alloc(&call->arena, total * sizeof *rows);
    call->result.usage = rows;
    for (size_t i = 0; i < step_count; i++) {
        for (size_t j = 0; j < steps[i].count; j++)
            rows[call->result.count++] = steps[i].rows[j];
        free(steps[i].rows);
    }
}

void store_sum_usage(struct store *store, const struct usage_filter *filter, store_done *done, void *context)
{
    static const char *const groupings[USAGE_KEYS] = {"byQueue",   "byNamespace", "byModel",
                                                      "byCluster", "bySubmitter", "byJob"};
    struct store_call *call = call_read(sum_usage, done, context);

    lists_set_scope(call, filter->namespace, filter->visible);
    call_set_number(call, "from", filter->from);
    call_set_number(call, "to", filter->to);
    call_set_number(call, "step", filter->step);
    call_set_text(call, "queue", filter->queue);
    call_set_text(call, "submitter", filter->submitter);
    for (int key = 0; key < USAGE_KEYS; key++)
        call_set_number(call, groupings[key], filter->by[key]);
    worker_submit(&store->scanner, call);
}
