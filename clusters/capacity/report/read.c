/* This reads a report once, and makes snapshots of it and its changes as often as they are needed. */
#include "clusters/capacity/report/detail.h"
#include "clusters/capacity/report/part.h"

struct hashes {
    uint32_t *items;
    size_t count;
};

/* A tenancy is some occupants, and the nodes that have just those. */
struct tenancy {
    const char *occupants;
    struct hashes nodes;
};

/* An alike is one entry of a class's `nodes`. */
struct report_alike {
    size_t class;
    struct resources free;
    int count;
    struct hashes marks;
    struct tenancy *tenants;
    size_t tenant_count;
};

static void destroy_part(struct report_part *part)
{
    if (!part)
        return;
    for (size_t i = 0; i < part->alike_count; i++)
        resources_clear(&part->alikes[i].free);
    json_decref(part->status);
    json_decref(part->gone);
    arena_clear(&part->arena);
    free(part->alikes);
    free(part->serial);
    free(part);
}

void report_forget(struct cluster_report *report)
{
    destroy_part(report->whole);
    destroy_part(report->changes);
    *report = (struct cluster_report){0};
}

static uint32_t read_hash(const char *hashes)
{
    char digits[NODE_HASH_LENGTH + 1] = "";

    memcpy(digits, hashes, strnlen(hashes, NODE_HASH_LENGTH));
    return (uint32_t)strtoul(digits, NULL, 16);
}

static struct hashes take_hashes(struct arena *arena, const json_t *text)
{
    size_t count = json_string_length(text) / NODE_HASH_LENGTH;
    uint32_t *items = arena_alloc(arena, count * sizeof *items);

    for (size_t i = 0; i < count; i++)
        items[i] = read_hash(json_string_value(text) + i * NODE_HASH_LENGTH);
    return (struct hashes){items, count};
}

static void take_alike(struct report_part *part, size_t class, const json_t *object)
{
    enum { MOST_NODES = 1 << 20 };
    struct report_alike *alike = APPEND(part->alikes, part->alike_count);
    const json_t *tenants = tree_get(object, "tenants");

    *alike = (struct report_alike){
        class, .count = (int)max64(min64(tree_int(object, "count", 0), MOST_NODES), 0),
        .marks = take_hashes(&part->arena, tree_get(object, "marks")),
        .tenants = arena_alloc(&part->arena, json_object_size(tenants) * sizeof *alike->tenants)};
    resources_read(&alike->free, tree_get(object, "free"));
    TREE_EACH_FIELD(each, tenants)
        alike->tenants[alike->tenant_count++] =
            (struct tenancy){arena_text(&part->arena, each.key), take_hashes(&part->arena, each.value)};
}

/* Takes over `status`, a copy whose members are shared. */
static struct report_part *create_part(json_t *status, struct digest digest)
{
    struct report_part *part = xcalloc(1, sizeof *part);
    json_t *classes = json_array();
    autofree char *gone = xstrdup(tree_text(status, "gone"));

    *part = (struct report_part){status, .digest = digest, .gone = json_object()};
    TREE_EACH(class, tree_get(status, "classes")) {
        json_t *bare = json_copy(class);

        TREE_EACH(alike, tree_get(class, "nodes"))
            take_alike(part, TREE_INDEX(class), alike);
        json_object_del(bare, "nodes");
        json_array_append_new(classes, bare);
    }
    tree_set(status, "classes", classes);
    for (char *rest = gone, *word; (word = strsep(&rest, ","));) {
        int64_t alike = strtol(word, &word, 10);
        uint32_t hash = *word == ':' ? read_hash(word + 1) : 0;

        if (hash)
            json_object_setn_new_nocheck(part->gone, (const char *)&hash, sizeof hash, json_integer(alike));
    }
    return part;
}

bool report_take(struct cluster_report *report, const json_t *status)
{
    static const char *const passing[] = {"heartbeat", "jobsVersion", "serial", "base"};
    const char *base = tree_text(status, "base");
    struct report_part **part = base ? &report->changes : &report->whole;
    bool had_changes = report_changes(report);
    json_auto_t *content = json_is_object(status) ? json_copy((json_t *)status) : json_object();

    for (size_t i = 0; i < ARRAY_LEN(passing); i++)
        json_object_del(content, passing[i]);
    autofree char *text = tree_dump(content);
    struct digest digest = crypto_sha256_text(text);
    bool differs = !*part || !text_equal((*part)->digest.hex, digest.hex);
    if (differs) {
        destroy_part(*part);
        *part = create_part(json_incref(content), digest);
    }
    text_replace(&(*part)->serial, text_or(base, tree_text(status, "serial")));
    (*part)->jobs_version = 0;
    text_to_int(tree_text(status, "jobsVersion"), &(*part)->jobs_version);
    return had_changes != (report_changes(report) != NULL) || (differs && (!base || had_changes));
}

int64_t report_jobs_version(const struct cluster_report *report)
{
    const struct report_part *latest = report_changes(report) ? report->changes : report->whole;

    return latest ? latest->jobs_version : 0;
}

struct report_reading {
    struct snapshot *snapshot;
    report_meeting *meet;
    void *context;
    const json_t *gone; /* These nodes are to be left out. This may be NULL. */
};

static bool is_gone(const json_t *gone, uint32_t hash)
{
    return gone && json_object_getn(gone, (const char *)&hash, sizeof hash);
}

static int count_staying(const json_t *gone, struct hashes hashes)
{
    size_t staying = hashes.count;

    for (size_t i = 0; gone && i < hashes.count; i++)
        staying -= is_gone(gone, hashes.items[i]);
    return (int)staying;
}

static void read_hashes(const struct report_reading *reading, struct node_group *group, struct hashes hashes)
{
    for (size_t i = 0; i < hashes.count && group->hash_count < (size_t)group->count; i++)
        if (!is_gone(reading->gone, hashes.items[i]))
            *APPEND(group->hashes, group->hash_count) = hashes.items[i];
}

static int read_number(char **rest, int low)
{
    return **rest == ':' ? (int)max64(low, min64(strtol(*rest + 1, rest, 10), JOB_MOST_PODS)) : low;
}

/* Nodes with an occupant worth noting leave the group for one of their own. */
static void read_occupants(const struct report_reading *reading, struct node_group *all, const char *text,
                           struct hashes hashes)
{
    int nodes = min_int(count_staying(reading->gone, hashes), all->count - (int)all->hash_count);
    autofree char *copy = xstrdup(text);
    struct node_group *own = NULL;

    for (char *rest = copy, *word; nodes > 0 && (word = strsep(&rest, " "));) {
        char *numbers = word + strcspn(word, ":"), *end = numbers;
        struct occupant occupant = {.job = word};

        occupant.role = read_number(&numbers, 0);
        occupant.pods = read_number(&numbers, 0);
        occupant.rank = read_number(&numbers, -1);
        *end = '\0';
        if (!reading->meet(reading->context, &occupant, all->class, nodes))
            continue;
        if (!own) {
            own = snapshot_add_group(reading->snapshot, all->class, &all->free, nodes);
            all->count -= nodes;
        }
        node_group_add_occupant(own, occupant);
    }
    read_hashes(reading, own ? own : all, hashes);
}

static void read_class(struct snapshot *snapshot, const json_t *object)
{
    struct node_class *class = xcalloc(1, sizeof *class);
    int state = text_index(tree_text(object, "state"), node_state_names, ARRAY_LEN(node_state_names));

    class->position = snapshot->class_count;
    *APPEND(snapshot->classes, snapshot->class_count) = class;
    class->pool = xstrdup(text_or(tree_text(object, "pool"), ""));
    class->state = state < 0 ? NODE_NOT_READY : state;
    class->cost = json_number_value(tree_get(object, "costPerHour"));
    class->priced = tree_get(object, "costPerHour") != NULL;
    class->resting_until = tree_time(object, "restingUntil");
    class->shares_limit = tree_true(object, "sharesLimit");
    class->suspect = tree_true(object, "suspect");
    class->left_out = tree_true(object, "leftOut");
    class->wear = (int)max64(min64(tree_int(object, "wear", 0), UINT8_MAX), 0);
    class->alone = tree_true(object, "alone");
    class->invented = tree_true(object, "invented");
    labels_read(&class->labels, tree_get(object, "labels"));
    taints_read(&class->taints, tree_get(object, "taints"));
    resources_read(&class->allocatable, tree_get(object, "allocatable"));
    node_class_find_model(class);
}

static void read_part(const struct report_reading *reading, const struct report_part *part)
{
    struct snapshot *snapshot = reading->snapshot;
    size_t first_class = snapshot->class_count;
    autofree int *lost = xcalloc(part->alike_count, sizeof *lost);

    TREE_EACH(class, tree_get(part->status, "classes"))
        read_class(snapshot, class);
    TREE_EACH_FIELD(node, reading->gone)
        if ((size_t)json_integer_value(node.value) < part->alike_count)
            lost[json_integer_value(node.value)]++;
    for (size_t i = 0; i < part->alike_count; i++) {
        const struct report_alike *alike = &part->alikes[i];
        struct report_reading own = {.snapshot = snapshot,
                                     .meet = reading->meet,
                                     .context = reading->context,
                                     .gone = lost[i] ? reading->gone : NULL};
        struct node_group *all = snapshot_add_group(snapshot, snapshot->classes[first_class + alike->class],
                                                    &alike->free, max_int(alike->count - lost[i], 0));

        for (size_t j = 0; reading->meet && j < alike->tenant_count; j++)
            read_occupants(&own, all, alike->tenants[j].occupants, alike->tenants[j].nodes);
        read_hashes(&own, all, alike->marks);
    }
    TREE_EACH_FIELD(namespace, tree_get(part->status, "namespaces"))
        snapshot_set_namespace(snapshot, namespace.key, namespace.value);
}

void report_read(struct snapshot *snapshot, const struct cluster_report *report, report_meeting *meet,
                 void *context)
{
    const struct report_part *changes = report_changes(report);
    const json_t *status = report->whole ? report->whole->status : NULL;

    if (report->whole)
        read_part(&(struct report_reading){.snapshot = snapshot,
                                           .meet = meet,
                                           .context = context,
                                           .gone = changes ? changes->gone : NULL},
                  report->whole);
    if (changes)
        read_part(&(struct report_reading){snapshot, meet, context}, changes);
    TREE_EACH(key, tree_get(status, "omittedLabels"))
        labels_add(&snapshot->unknown_labels, text_or(json_string_value(key), ""), "");
    snapshot_set_runtimes(snapshot, tree_get(status, "runtimeClasses"));
    snapshot->tolerates_devices = tree_true(status, "extendedResourceToleration");
    snapshot->priorities = json_incref(tree_get(status, "priorities"));
    detail_read(snapshot, tree_get(status, "detail"));
}

static void each_job(const struct report_part *part, const json_t *gone,
                     void (*visit)(void *context, const char *key, size_t length), void *context)
{
    for (size_t i = 0; part && i < part->alike_count; i++)
        for (size_t j = 0; j < part->alikes[i].tenant_count; j++) {
            const struct tenancy *tenants = &part->alikes[i].tenants[j];

            for (const char *word = count_staying(gone, tenants->nodes) ? tenants->occupants : ""; *word;
                 word += strspn(word, " ")) {
                visit(context, word, strcspn(word, ": "));
                word += strcspn(word, " ");
            }
        }
}

void report_each_job(const struct cluster_report *report,
                     void (*visit)(void *context, const char *key, size_t length), void *context)
{
    const struct report_part *changes = report_changes(report);

    each_job(report->whole, changes ? changes->gone : NULL, visit, context);
    each_job(changes, NULL, visit, context);
}
