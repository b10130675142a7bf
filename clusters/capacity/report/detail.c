#include "clusters/capacity/report/detail.h"

#include "clusters/capacity/report/part.h"

/* The sorts change with every job, and so are written most often. */
enum { MOST_REPELLERS = 64, MOST_SORT_TEXT = 96 << 10, MOST_STORAGE_TEXT = 192 << 10, LEAST_LINE = 24 };

struct detail_writing {
    bool all_pods;
    json_t *numbers; /* This has each sort's number, by the sort's address. */
    struct text nodes, sorts;
};

static void write_resident(struct detail_writing *writing, const struct resident *resident)
{
    const struct pod_sort *sort = resident->sort;

    if (!sort->text || !(writing->all_pods || pod_sort_is_assertive(sort)))
        return;
    if (!json_object_getn(writing->numbers, (const char *)&sort, sizeof(void *))) {
        json_object_setn_new_nocheck(writing->numbers, (const char *)&sort, sizeof(void *),
                                     json_integer((json_int_t)json_object_size(writing->numbers)));
        text_printf(&writing->sorts, "%s\n", sort->text);
    }
    text_printf(
        &writing->nodes, " %d:%d%s%s",
        (int)json_integer_value(json_object_getn(writing->numbers, (const char *)&sort, sizeof(void *))),
        resident->pods, resident->job ? ":" : "", text_or(resident->job, ""));
}

static void write_node(struct detail_writing *writing, const struct node_group *group, int alike,
                       const json_t *omitted)
{
    text_printf(&writing->nodes, "%s %d ", group->class->name, alike);
    TREE_EACH(key, (json_t *)omitted) {
        const char *value = labels_get(&group->class->labels, json_string_value(key));

        text_printf(&writing->nodes, "%s,",
                    text_equal(value, group->class->name) ? "=" : text_or(value, "!"));
    }
    for (size_t i = 0; i < group->resident_count; i++)
        write_resident(writing, group->residents[i]);
    text_add(&writing->nodes, "\n", 1);
}

static bool write_nodes(json_t *detail, const struct snapshot *snapshot, const int *alike,
                        const json_t *omitted, size_t budget, bool all_pods)
{
    struct detail_writing writing = {all_pods, json_object()};
    bool fits = snapshot->group_count * LEAST_LINE <= budget;

    for (size_t i = 0; i < snapshot->group_count && fits; i++) {
        if (node_state_is_real(snapshot->groups[i]->class->state))
            write_node(&writing, snapshot->groups[i], alike[i], omitted);
        /* Quotes are escaped in the report. */
        fits = writing.sorts.length <= MOST_SORT_TEXT &&
               writing.nodes.length + 2 * writing.sorts.length <= budget;
    }
    if (fits)
        json_object_update_new(detail, json_pack("{s:s,s:s,s:b}", "nodes", text_get(&writing.nodes), "sorts",
                                                 text_get(&writing.sorts), "allPods", all_pods));
    json_decref(writing.numbers);
    text_clear(&writing.nodes);
    text_clear(&writing.sorts);
    return fits;
}

json_t *detail_write(const struct snapshot *snapshot, const int *alike, const json_t *omitted, size_t budget)
{
    json_t *detail = json_pack("{s:o,s:b,s:s*}", "levels", string_list_to_json(&snapshot->topology_levels),
                               "devices", snapshot->knows_devices, "facts", snapshot->facts);
    autofree char *storage = tree_dump(snapshot->storage);
    size_t size = storage ? strlen(storage) * 3 / 2 : 0;

    TREE_EACH_FIELD(ask, snapshot->device_asks) {
        json_t *brief = json_copy(ask.value);

        json_object_del(brief, "expressions");
        json_object_set_new(tree_object(detail, "asks"), ask.key, brief);
    }
    for (size_t i = 0; i < snapshot->repeller_count && i < MOST_REPELLERS; i++)
        json_array_append_new(tree_array(detail, "repellers"), json_string(snapshot->repellers[i]->text));
    if (snapshot->repeller_count > MOST_REPELLERS)
        tree_set(detail, "moreRepellers", json_true());
    if (size <= MOST_STORAGE_TEXT && size <= budget) {
        tree_set(detail, "storage", tree_string(storage));
        budget -= size;
    }
    if (snapshot->knows_nodes && !write_nodes(detail, snapshot, alike, omitted, budget, true))
        write_nodes(detail, snapshot, alike, omitted, budget, false);
    return detail;
}

void detail_read(struct snapshot *snapshot, const json_t *detail)
{
    string_list_read(&snapshot->topology_levels, tree_get(detail, "levels"));
    snapshot->knows_devices = tree_true(detail, "devices");
    snapshot->device_asks = tree_get(detail, "asks") ? json_incref(tree_get(detail, "asks")) : json_object();
    snapshot->facts = xstrdup(tree_text(detail, "facts"));
    snapshot->has_unlisted_repellers = tree_true(detail, "moreRepellers");
    TREE_EACH(text, tree_get(detail, "repellers"))
        snapshot_acquire_sort(snapshot, text_or(json_string_value(text), ""));
}

struct detail_reading {
    struct snapshot *snapshot;
    const void *(*holder_of)(void *context, const char *job);
    void *context;
    struct node_group **alikes;
    size_t alike_count;
    json_t *occupied; /* This has the positions of groups, by the hashes of their nodes. */
    struct pod_sort **sorts;
    size_t sort_count;
    size_t first_alike; /* The alikes of the report that is being read begin at this number. */
    const json_t *gone; /* The report is not to be believed about these nodes. This may be NULL. */
};

/* A node's own class borrows from the class of its equals. */
static struct node_class *own_class(struct snapshot *snapshot, const struct node_class *shared, char *name,
                                    char *values)
{
    struct node_class *class = arena_alloc(&snapshot->arena, sizeof *class);
    struct labels *labels = &class->labels;

    *class = *shared;
    class->name = name;
    labels->items = arena_alloc(&snapshot->arena,
                                (labels->count + snapshot->unknown_labels.count) * sizeof *labels->items);
    for (size_t i = 0; i < labels->count; i++)
        labels->items[i] = shared->labels.items[i];
    for (size_t i = 0; i < snapshot->unknown_labels.count && values; i++) {
        char *value = strsep(&values, ",");

        if (!text_equal(value, "!"))
            labels->items[labels->count++] =
                (struct label){snapshot->unknown_labels.items[i].key, text_equal(value, "=") ? name : value};
    }
    return class;
}

static void read_resident(const struct detail_reading *reading, struct node_group *group, char *word)
{
    size_t sort = strtoul(word, &word, 10);
    int pods = *word == ':' ? (int)strtol(word + 1, &word, 10) : 0;
    struct resident *resident = arena_alloc(&reading->snapshot->arena, sizeof *resident);

    if (sort >= reading->sort_count || pods < 1 || pods > JOB_MOST_PODS)
        return;
    *resident =
        (struct resident){reading->sorts[sort], pods,
                          .holder = *word == ':' ? reading->holder_of(reading->context, word + 1) : NULL};
    node_group_add_resident(group, resident);
}

/* A node that the classes leave out has no room, but its pods count. */
static void read_node(const struct detail_reading *reading, char *line)
{
    static const struct node_class left_out = {.pool = "", .model = "", .state = NODE_NOT_READY};
    static const struct node_group nowhere = {.class = &left_out};
    struct snapshot *snapshot = reading->snapshot;
    char *name = strsep(&line, " ");
    size_t number = line ? strtoul(strsep(&line, " "), NULL, 10) : SIZE_MAX;
    uint32_t hash = node_hash(name);
    const json_t *occupied = json_object_getn(reading->occupied, (const char *)&hash, sizeof hash);
    const struct node_group *alike = &nowhere;

    if (occupied)
        alike = snapshot->groups[json_integer_value(occupied)];
    else if (number < reading->alike_count && reading->first_alike + number < reading->alike_count)
        alike = reading->alikes[reading->first_alike + number];

    if (!line || json_object_getn(reading->gone, (const char *)&hash, sizeof hash) ||
        !node_state_is_real(alike->class->state) || !snapshot->class_count)
        return;
    struct node_group *group = snapshot_add_group(
        snapshot, own_class(snapshot, alike->class, name, strsep(&line, " ")), &alike->free, 1);
    *APPEND(group->hashes, group->hash_count) = hash;
    for (size_t i = 0; i < alike->occupant_count; i++)
        node_group_add_occupant(group, alike->occupants[i]);
    while (line)
        read_resident(reading, group, strsep(&line, " "));
}

static void read_nodes(struct detail_reading *reading, const json_t *status)
{
    struct snapshot *snapshot = reading->snapshot;
    char *nodes = arena_text(&snapshot->arena, tree_text(status, "detail.nodes")),
         *sorts = arena_text(&snapshot->arena, tree_text(status, "detail.sorts"));

    for (reading->sort_count = 0; sorts && *sorts;)
        *APPEND(reading->sorts, reading->sort_count) = snapshot_acquire_sort(snapshot, strsep(&sorts, "\n"));
    while (nodes && *nodes)
        read_node(reading, strsep(&nodes, "\n"));
    snapshot->knows_all_pods &= tree_true(status, "detail.allPods");
}

void report_read_detail(struct snapshot *snapshot, const struct cluster_report *report,
                        const void *(*holder_of)(void *context, const char *job), void *context)
{
    const struct report_part *changes = report_changes(report);
    const json_t *status = report->whole ? report->whole->status : NULL;
    struct detail_reading reading = {snapshot, holder_of, context, .gone = changes ? changes->gone : NULL};
    size_t grouped = snapshot->group_count;

    snapshot->storage = tree_parse(tree_text(status, "detail.storage"));
    if (!report->whole || !tree_text(status, "detail.nodes"))
        return;
    reading.occupied = json_object();
    for (size_t i = 0; i < grouped; i++) {
        struct node_group *group = snapshot->groups[i];

        if (!group->occupant_count)
            *APPEND(reading.alikes, reading.alike_count) = group;
        for (size_t j = 0; group->occupant_count && j < group->hash_count; j++)
            json_object_setn_new_nocheck(reading.occupied, (const char *)&group->hashes[j],
                                         sizeof *group->hashes, json_integer((json_int_t)i));
    }
    snapshot->knows_all_pods = true;
    read_nodes(&reading, status);
    reading.first_alike = report->whole->alike_count;
    reading.gone = NULL;
    if (changes)
        read_nodes(&reading, changes->status);
    for (size_t i = 0; i < grouped; i++)
        if (node_state_is_real(snapshot->groups[i]->class->state))
            snapshot->groups[i]->count = 0;
    snapshot_regroup(snapshot, snapshot->group_count);
    /* The nodes' labels borrow these keys. */
    snapshot->omitted_labels = snapshot->unknown_labels;
    snapshot->unknown_labels = (struct labels){0};
    snapshot->knows_nodes = true;
    json_decref(reading.occupied);
    free(reading.alikes);
    free(reading.sorts);
}
