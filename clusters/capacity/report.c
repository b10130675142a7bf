#include "clusters/capacity/report.h"

#include <inttypes.h>

/* A label is left out once it has more values than this, and one for at least every other node. */
enum { MOST_LABEL_VALUES = 32 };
/* Tenants past this many bytes are left out, so that the report fits in etcd. They cannot be preempted. */
enum { MOST_TENANT_TEXT = 600 << 10 };
/* Of alike nodes with no tenant, this many have their marks told, so that the size still follows variety. */
enum { MOST_MARKS = 16, MARK_LENGTH = 8 };
/* More would make a choice long, and a gang that big has little choice anyway. */
enum { MOST_CHOSEN = 64 };

static const char *const state_names[] = {"Ready", "NotReady", "Cordoned", "Obtainable", "Resting"};

static json_t *labels_to_omit(const struct site *site)
{
    json_auto_t *values = json_object();
    json_t *omitted = json_array();

    for (size_t i = 0; site->group_count > MOST_LABEL_VALUES && i < site->group_count; i++) {
        const struct labels *labels = &site->groups[i]->class->labels;

        for (size_t j = 0; j < labels->count; j++) {
            if (!json_object_get(values, labels->items[j].key))
                json_object_set_new(values, labels->items[j].key, json_object());
            json_object_set_new(json_object_get(values, labels->items[j].key), labels->items[j].value,
                                json_true());
        }
    }
    TREE_EACH_FIELD(label, values)
        if (json_object_size(label.value) > MOST_LABEL_VALUES &&
            json_object_size(label.value) * 2 >= site->group_count)
            json_array_append_new(omitted, json_string(label.key));
    return omitted;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    do
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    while (*text++);
    return hash;
}

static uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 31) * UINT64_C(0x9e3779b97f4a7c15);
    return value ^ value >> 29;
}

/* Sums, so that the order of the entries does not matter. */
static uint64_t hash_resources(uint64_t seed, const struct resources *resources)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < resources->count; i++)
        if (resources->items[i].value > 0)
            hash += scramble(hash_text(seed, resources->items[i].name) +
                             scramble((uint64_t)resources->items[i].value));
    return hash;
}

static uint64_t hash_class(const struct node_class *class, const json_t *omitted)
{
    uint64_t hash =
        scramble(hash_text(class->state + 1, class->pool)) + hash_resources(1, &class->allocatable);

    for (size_t i = 0; i < class->labels.count; i++)
        if (!tree_has_text(omitted, class->labels.items[i].key))
            hash +=
                scramble(hash_text(hash_text(2, class->labels.items[i].key), class->labels.items[i].value));
    for (size_t i = 0; i < class->taints.count; i++) {
        const struct taint *taint = &class->taints.items[i];
        hash += scramble(hash_text(hash_text(hash_text(3, taint->key), taint->value), taint->effect));
    }
    return hash;
}

static uint64_t group_key(const struct node_group *group)
{
    const struct node_class *class = group->class;

    return scramble(hash_text(hash_text(class->state + 1, class->pool), class->model)) +
           hash_resources(1, &class->allocatable) + hash_resources(2, &group->free);
}

char *report_describe_choice(const struct fit *fit)
{
    struct text keys = {0};

    for (size_t i = 0; i < fit->spot_count && i < MOST_CHOSEN; i++)
        if (!i || fit->spots[i].group != fit->spots[i - 1].group)
            text_join(&keys, ",", "%016" PRIx64, group_key(fit->spots[i].group));
    return text_take(&keys);
}

double report_price_choice(const void *context, const struct node_group *group, const struct resources *free,
                           const struct resources *requests, int pods)
{
    const double decisive = 1e6;
    bool chosen = context && strstr(context, FORMAT("%016" PRIx64, group_key(group)));

    return fit_best_fit(NULL, group, free, requests, pods) - (chosen ? decisive * pods : 0);
}

static void add_mark(json_t *object, const char *key, const struct node_group *group)
{
    json_object_set_new(
        object, key,
        tree_format("%s%08x", text_or(json_string_value(json_object_get(object, key)), ""), group->marks[0]));
}

/* `tenants` maps "JOB:ROLE:PODS:RANK JOB:..." to the marks of the nodes that have just those. */
static size_t write_tenants(json_t *alike, const struct node_group *group)
{
    text_auto key = {0};

    for (const struct tenant *tenant = group->tenants; tenant < group->tenants + group->tenant_count;
         tenant++)
        text_join(&key, " ", "%s:%d:%d:%d", tenant->job, tenant->role, tenant->pods, tenant->rank);
    bool known = json_object_get(tree_object(alike, "tenants"), key.data) != NULL;
    add_mark(tree_get(alike, "tenants"), key.data, group);
    return MARK_LENGTH + (known ? 0 : key.length);
}

static json_t *nonzero(const struct resources *resources)
{
    json_t *list = resources_to_json(resources);

    for (size_t i = 0; i < resources->count; i++)
        if (resources->items[i].value <= 0)
            json_object_del(list, resources->items[i].name);
    return list;
}

static json_t *write_class(const struct node_class *class, json_t *omitted)
{
    json_t *object =
        json_pack("{s:s,s:s,s:o,s:o,s:o,s:[]}", "pool", class->pool, "state", state_names[class->state],
                  "labels", labels_to_json(&class->labels), "taints", taints_to_json(&class->taints),
                  "allocatable", nonzero(&class->allocatable), "nodes");

    TREE_EACH(key, omitted)
        json_object_del(tree_get(object, "labels"), json_string_value(key));
    if (class->cost > 0)
        tree_set(object, "costPerHour", json_real(class->cost));
    tree_set(object, "restingUntil", tree_moment(class->resting_until));
    return object;
}

void report_write_nodes(const struct site *site, json_t *status)
{
    json_t *omitted = labels_to_omit(site), *classes = json_array();
    json_auto_t *by_hash = json_object();
    size_t tenant_text = 0;

    for (size_t i = 0; i < site->group_count; i++) {
        const struct node_group *group = site->groups[i];
        const uint64_t key[] = {hash_class(group->class, omitted), hash_resources(2, &group->free)};
        json_t *class = json_object_getn(by_hash, (const char *)key, sizeof key[0]);
        json_t *alike = json_object_getn(by_hash, (const char *)key, sizeof key);

        if (!class) {
            class = write_class(group->class, omitted);
            json_array_append_new(classes, class);
            json_object_setn_nocheck(by_hash, (const char *)key, sizeof key[0], class);
        }
        if (!alike) {
            alike = json_pack("{s:o}", "free", nonzero(&group->free));
            json_array_append_new(tree_get(class, "nodes"), alike);
            json_object_setn_nocheck(by_hash, (const char *)key, sizeof key, alike);
        }
        tree_set(alike, "count", json_integer(tree_int(alike, "count", 0) + max_int(group->count, 0)));
        if (group->mark_count && group->tenant_count && tenant_text < MOST_TENANT_TEXT)
            tenant_text += write_tenants(alike, group);
        else if (group->mark_count && json_string_length(tree_get(alike, "marks")) / MARK_LENGTH < MOST_MARKS)
            add_mark(alike, "marks", group);
    }
    tree_set(status, "classes", classes);
    tree_set(status, "extendedResourceToleration", json_boolean(site->tolerates_devices));
    tree_set(status, "omittedLabels", omitted);
}

struct reading {
    struct site *site;
    report_meeting *meet;
    void *context;
};

static int read_number(char **rest, int low)
{
    return **rest == ':' ? (int)max64(low, min64(strtol(*rest + 1, rest, 10), JOB_MOST_PODS)) : low;
}

static void read_marks(struct node_group *group, const char *marks)
{
    for (size_t left = strlen(marks) / MARK_LENGTH; left && group->mark_count < (size_t)group->count;
         left--, marks += MARK_LENGTH) {
        char digits[MARK_LENGTH + 1] = "";

        memcpy(digits, marks, MARK_LENGTH);
        *APPEND(group->marks, group->mark_count) = (uint32_t)strtoul(digits, NULL, 16);
    }
}

/* Nodes with a tenant worth noting leave the group for one of their own. */
static void read_tenants(const struct reading *reading, struct node_group *all, const char *text,
                         const char *marks)
{
    int nodes = (int)min64((int64_t)strlen(marks) / MARK_LENGTH, all->count - (int)all->mark_count);
    autofree char *copy = xstrdup(text);
    struct node_group *own = NULL;

    for (char *rest = copy, *word; nodes > 0 && (word = strsep(&rest, " "));) {
        char *numbers = word + strcspn(word, ":"), *end = numbers;
        struct tenant tenant = {.job = word};

        tenant.role = read_number(&numbers, 0);
        tenant.pods = read_number(&numbers, 0);
        tenant.rank = read_number(&numbers, -1);
        *end = '\0';
        if (!reading->meet(reading->context, &tenant, all->class, nodes))
            continue;
        if (!own) {
            own = site_add_group(reading->site, all->class, &all->free, nodes);
            all->count -= nodes;
        }
        node_group_add_tenant(own, tenant);
    }
    read_marks(own ? own : all, marks);
}

static void read_class(const struct reading *reading, const json_t *object)
{
    enum { MOST_NODES = 1 << 20 };
    struct site *site = reading->site;
    struct node_class *class = xcalloc(1, sizeof *class);
    int state = text_index(tree_text(object, "state"), state_names, ARRAY_LEN(state_names));

    class->position = site->class_count;
    *APPEND(site->classes, site->class_count) = class;
    class->pool = xstrdup(text_or(tree_text(object, "pool"), ""));
    class->state = state < 0 ? NODE_NOT_READY : state;
    class->cost = json_number_value(tree_get(object, "costPerHour"));
    class->resting_until = tree_time(object, "restingUntil");
    labels_read(&class->labels, tree_get(object, "labels"));
    taints_read(&class->taints, tree_get(object, "taints"));
    resources_read(&class->allocatable, tree_get(object, "allocatable"));
    node_class_find_model(class);
    TREE_EACH(alike, tree_get(object, "nodes")) {
        resources_auto free = {0};

        resources_read(&free, tree_get(alike, "free"));
        struct node_group *all =
            site_add_group(site, class, &free, (int)max64(min64(tree_int(alike, "count", 0), MOST_NODES), 0));
        TREE_EACH_FIELD(tenants, reading->meet ? tree_get(alike, "tenants") : NULL)
            read_tenants(reading, all, tenants.key, text_or(json_string_value(tenants.value), ""));
        read_marks(all, text_or(tree_text(alike, "marks"), ""));
    }
}

void report_read(struct site *site, const json_t *status, report_meeting *meet, void *context)
{
    TREE_EACH(class, tree_get(status, "classes"))
        read_class(&(struct reading){site, meet, context}, class);
    TREE_EACH(key, tree_get(status, "omittedLabels"))
        labels_add(&site->unknown_labels, text_or(json_string_value(key), ""), "");
    TREE_EACH_FIELD(namespace, tree_get(status, "namespaces"))
        site_set_namespace(site, namespace.key, namespace.value);
    site_set_runtimes(site, tree_get(status, "runtimeClasses"));
    site->tolerates_devices = tree_true(status, "extendedResourceToleration");
    site->objects = xstrdup(tree_text(status, "objects"));
}
