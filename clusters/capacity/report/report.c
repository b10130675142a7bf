/* This writes a whole report's nodes, and has the hashes that tell nodes apart. */
#include "clusters/capacity/model/fillers.h"
#include "clusters/capacity/report/detail.h"
#include "clusters/capacity/report/part.h"

#include <inttypes.h>

/* A label is left out once it has more values than this, and one for at least every other node. */
enum { MOST_LABEL_VALUES = 32 };
/* Occupants past this many bytes are left out, so that the report fits in etcd. They cannot be preempted. */
enum { MOST_OCCUPANT_TEXT = 600 << 10 };
/* etcd takes 1.5 MiB, and the rest of that is for namespaces and pools. */
enum { MOST_CLASS_TEXT = 400 << 10, MOST_DETAIL_TEXT = 400 << 10, MOST_TEXT = 1100 << 10 };
/* An entry takes about this many bytes, beside its key and value. */
enum { ENTRY_TEXT = 6, AMOUNT_TEXT = 40, ALIKE_TEXT = 40 };
/* Of alike nodes with no occupant, this many have their hashes told, so that the size still follows variety.
 */
enum { MOST_HASHES = 16 };
/* More groups would make a choice long, and a gang that big has little choice anyway. */
enum { MOST_CHOSEN = 64 };

/* Each step is taken if the report would be too large with the one before. */
static const struct coarseness {
    /* A label with more values is left out. With 0, only those that are nearly unique are. */
    size_t most_values;
    int bits;
} coarsenesses[] = {{0, 0}, {MOST_LABEL_VALUES, 0}, {MOST_LABEL_VALUES, 3}, {4, 1}};

static bool names_model(const struct snapshot *snapshot, const char *key)
{
    for (size_t i = 0; i < snapshot->group_count; i++)
        if (text_equal(snapshot->groups[i]->class->model_label, key))
            return true;
    return false;
}

static json_t *labels_to_omit(const struct snapshot *snapshot, size_t most_values)
{
    json_auto_t *values = json_object();
    json_t *omitted = json_array();

    for (size_t i = 0; snapshot->group_count > MOST_LABEL_VALUES && i < snapshot->group_count; i++) {
        const struct labels *labels = &snapshot->groups[i]->class->labels;

        for (size_t j = 0; j < labels->count; j++) {
            if (!json_object_get(values, labels->items[j].key))
                json_object_set_new(values, labels->items[j].key, json_object());
            json_object_set_new(json_object_get(values, labels->items[j].key), labels->items[j].value,
                                json_true());
        }
    }
    TREE_EACH_FIELD(label, values)
        if (most_values ? json_object_size(label.value) > most_values && !names_model(snapshot, label.key)
                        : json_object_size(label.value) > MOST_LABEL_VALUES &&
                              json_object_size(label.value) * 2 >= snapshot->group_count)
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

/* A debt is told only where it is to be paid from what fillers hold. */
static bool is_told(const struct resources *resources, const struct amount *amount)
{
    return amount->value > 0 || (amount->value && fillers_below(resources, INT64_MAX, NULL));
}

/* The entries' hashes are summed, so that their order does not matter. */
static uint64_t hash_resources(uint64_t seed, const struct resources *resources)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < resources->count; i++)
        if (is_told(resources, &resources->items[i]))
            hash += scramble(hash_text(seed, resources->items[i].name) +
                             scramble((uint64_t)resources->items[i].value));
    return hash;
}

static uint64_t hash_class(const struct node_class *class, const json_t *omitted)
{
    uint64_t hash = scramble(hash_text(class->state + 1, class->pool)) +
                    hash_resources(1, &class->allocatable) +
                    scramble((uint64_t) class->wear << 2 | (uint64_t) class->suspect << 1 | class->left_out);

    for (size_t i = 0; i < class->labels.count; i++)
        if (!node_state_is_real(class->state) || !tree_has_text(omitted, class->labels.items[i].key))
            hash +=
                scramble(hash_text(hash_text(2, class->labels.items[i].key), class->labels.items[i].value));
    for (size_t i = 0; i < class->taints.count; i++) {
        const struct taint *taint = &class->taints.items[i];
        hash += scramble(hash_text(hash_text(hash_text(3, taint->key), taint->value), taint->effect));
    }
    return hash;
}

uint64_t report_hash_group(const struct node_group *group)
{
    const struct node_class *class = group->class;
    const int64_t numbers[] = {group->count, class->resting_until, (int64_t)(class->cost * 1e6),
                               class->shares_limit << 2 | class->alone << 1 | class->invented};
    uint64_t hash = hash_class(class, NULL) + hash_resources(2, &group->free);

    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        hash = scramble(hash + (uint64_t)numbers[i]);
    ARRAY_EACH(each, group->occupants, group->occupant_count)
        hash = scramble(scramble(hash_text(hash, each->job) + (uint64_t)each->role) +
                        ((uint64_t)each->pods << 32) + (uint64_t)each->rank);
    for (size_t i = 0; i < group->resident_count; i++) {
        const struct resident *resident = group->residents[i];

        hash += scramble(hash_text(hash_text((uint64_t)resident->pods, text_or(resident->sort->text, "")),
                                   text_or(resident->job, "")));
    }
    return hash;
}

char *report_digest_nodes(const struct snapshot *snapshot)
{
    uint64_t digest = hash_text(0, text_or(snapshot->facts, ""));
    json_auto_t *omitted = json_array();

    for (size_t i = 0; i < snapshot->omitted_labels.count; i++)
        json_array_append_new(omitted, json_string(snapshot->omitted_labels.items[i].key));

    for (size_t i = 0; i < snapshot->group_count; i++)
        digest += node_state_is_real(snapshot->groups[i]->class->state)
                      ? hash_class(snapshot->groups[i]->class, omitted) * (uint64_t)snapshot->groups[i]->count
                      : 0;
    return xasprintf("%016" PRIx64, digest);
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

static void add_hash(json_t *object, const char *key, const struct node_group *group)
{
    json_object_set_new(object, key,
                        tree_format("%s%08x", text_or(json_string_value(json_object_get(object, key)), ""),
                                    group->hashes[0]));
}

/* `occupants` maps "JOB:ROLE:PODS:RANK JOB:..." to the hashes of the nodes that have just those. */
static size_t write_occupants(json_t *alike, const struct node_group *group)
{
    text_auto key = {0};

    ARRAY_EACH(occupant, group->occupants, group->occupant_count)
        text_join(&key, " ", "%s:%d:%d:%d", occupant->job, occupant->role, occupant->pods, occupant->rank);
    bool known = json_object_get(tree_object(alike, "tenants"), key.data) != NULL;
    add_hash(tree_get(alike, "tenants"), key.data, group);
    return NODE_HASH_LENGTH + (known ? 0 : key.length);
}

static json_t *nonzero(const struct resources *resources)
{
    json_t *list = resources_to_json(resources);

    for (size_t i = 0; i < resources->count; i++)
        if (!is_told(resources, &resources->items[i]))
            json_object_del(list, resources->items[i].name);
    return list;
}

static json_t *write_class(const struct node_class *class, json_t *omitted)
{
    json_t *object =
        json_pack("{s:s,s:s,s:o,s:o,s:o,s:[]}", "pool", class->pool, "state", node_state_names[class->state],
                  "labels", labels_to_json(&class->labels), "taints", taints_to_json(&class->taints),
                  "allocatable", nonzero(&class->allocatable), "nodes");

    tree_set(object, "sharesLimit", class->shares_limit ? json_true() : NULL);
    tree_set(object, "suspect", class->suspect ? json_true() : NULL);
    tree_set(object, "leftOut", class->left_out ? json_true() : NULL);
    tree_set(object, "wear", class->wear ? json_integer(class->wear) : NULL);
    tree_set(object, "alone", class->alone ? json_true() : NULL);
    tree_set(object, "invented", class->invented ? json_true() : NULL);
    TREE_EACH(key, node_state_is_real(class->state) ? omitted : NULL)
        json_object_del(tree_get(object, "labels"), json_string_value(key));
    if (class->priced)
        tree_set(object, "costPerHour", json_real(class->cost));
    tree_set(object, "restingUntil", tree_moment(class->resting_until));
    return object;
}

static size_t class_size(const json_t *class)
{
    size_t size = (json_object_size(tree_get(class, "allocatable")) +
                   3 * json_array_size(tree_get(class, "taints")) + 3) *
                  AMOUNT_TEXT;

    TREE_EACH_FIELD(label, tree_get(class, "labels"))
        size += strlen(label.key) + json_string_length(label.value) + ENTRY_TEXT;
    return size;
}

static void round_down(struct resources *free, int bits)
{
    ARRAY_EACH(amount, free->items, free->count) {
        int dropped = amount->value > 0 && !resource_is_extended(amount->name)
                          ? 64 - __builtin_clzll((uint64_t)amount->value) - bits
                          : 0;

        if (dropped > 0)
            amount->value = amount->value >> dropped << dropped;
    }
}

struct report_writing {
    json_t *classes, *by_hash, *omitted;
    json_t **alikes; /* Each group has one, or NULL if it is left out. */
    size_t class_text, occupant_text;
};

/* Returns false if the report has no room for the group. */
static bool write_group(struct report_writing *writing, const struct node_group *group, int bits,
                        json_t **place)
{
    resources_auto rounded = {0};

    if (bits) {
        resources_default(&rounded, &group->free);
        round_down(&rounded, bits);
    }
    const struct resources *free = bits ? &rounded : &group->free;
    const uint64_t key[] = {hash_class(group->class, writing->omitted), hash_resources(2, free)};
    json_t *class = json_object_getn(writing->by_hash, (const char *)key, sizeof key[0]);
    json_t *alike = json_object_getn(writing->by_hash, (const char *)key, sizeof key);

    if (!alike && writing->class_text > MOST_CLASS_TEXT)
        return false;
    if (!class) {
        class = write_class(group->class, writing->omitted);
        writing->class_text += class_size(class);
        json_array_append_new(writing->classes, class);
        json_object_setn_nocheck(writing->by_hash, (const char *)key, sizeof key[0], class);
    }
    if (!alike) {
        alike = json_pack("{s:o}", "free", nonzero(free));
        writing->class_text += ALIKE_TEXT + free->count * AMOUNT_TEXT / 2;
        json_array_append_new(tree_get(class, "nodes"), alike);
        json_object_setn_nocheck(writing->by_hash, (const char *)key, sizeof key, alike);
    }
    tree_set(alike, "count", json_integer(tree_int(alike, "count", 0) + max_int(group->count, 0)));
    if (group->hash_count && group->occupant_count && writing->occupant_text < MOST_OCCUPANT_TEXT)
        writing->occupant_text += write_occupants(alike, group) + ENTRY_TEXT;
    else if (group->hash_count &&
             json_string_length(tree_get(alike, "marks")) / NODE_HASH_LENGTH < MOST_HASHES) {
        add_hash(alike, "marks", group);
        writing->class_text += NODE_HASH_LENGTH;
    }
    *place = alike;
    return true;
}

static void number_alikes(const struct snapshot *snapshot, const struct report_writing *writing, int *numbers)
{
    json_auto_t *by_address = json_object();

    TREE_EACH(class, writing->classes)
        TREE_EACH(alike, tree_get(class, "nodes"))
            json_object_setn_new_nocheck(by_address, (const char *)&alike, sizeof(void *),
                                         json_integer((json_int_t)json_object_size(by_address)));
    for (size_t i = 0; i < snapshot->group_count; i++)
        numbers[i] = writing->alikes[i] ? (int)json_integer_value(json_object_getn(
                                              by_address, (const char *)&writing->alikes[i], sizeof(void *)))
                                        : -1;
}

bool report_write_on_terms(const struct snapshot *snapshot, struct report_terms terms, bool may_leave_out,
                           json_t *status, int *alike)
{
    autofree json_t **alikes = xcalloc(snapshot->group_count, sizeof *alikes);
    json_auto_t *classes = json_array();
    json_auto_t *by_hash = json_object();
    struct report_writing writing = {
        .classes = classes, .by_hash = by_hash, .omitted = terms.omitted, .alikes = alikes};

    for (size_t i = 0; i < snapshot->group_count; i++)
        if (!write_group(&writing, snapshot->groups[i], terms.bits, &alikes[i]) && !may_leave_out)
            return false;
    number_alikes(snapshot, &writing, alike);
    int64_t left = MOST_TEXT - (int64_t)(writing.class_text + writing.occupant_text);
    tree_set(status, "classes", json_incref(classes));
    json_t *detail =
        detail_write(snapshot, alike, terms.omitted, (size_t)max64(min64(left, MOST_DETAIL_TEXT), 0));
    json_object_update(detail, tree_get(status, "detail"));
    tree_set(status, "detail", detail);
    return true;
}

/* At the last step, nodes that there is no room for are left out. */
struct report_terms report_write_fitting(const struct snapshot *snapshot, json_t *status, int *alike)
{
    struct report_terms terms = {0};
    bool written = false;

    for (size_t step = 0; step < ARRAY_LEN(coarsenesses) && !written; step++) {
        json_decref(terms.omitted);
        terms = (struct report_terms){labels_to_omit(snapshot, coarsenesses[step].most_values),
                                      coarsenesses[step].bits};
        written = report_write_on_terms(snapshot, terms, step + 1 == ARRAY_LEN(coarsenesses), status, alike);
    }
    tree_set(status, "extendedResourceToleration", json_boolean(snapshot->tolerates_devices));
    tree_set(status, "omittedLabels", json_incref(terms.omitted));
    return terms;
}

void report_write_nodes(const struct snapshot *snapshot, json_t *status)
{
    autofree int *alike = xcalloc(snapshot->group_count, sizeof *alike);

    json_decref(report_write_fitting(snapshot, status, alike).omitted);
}
