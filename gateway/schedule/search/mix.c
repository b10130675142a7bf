#include "gateway/schedule/search/mix.h"

#include <math.h>

enum {
    MOST_RULES = 64, /* Each set of rules has one bit in a class's mask. */
    MOST_SORTS = 192,
    HALF_LIFE = 8192,  /* Weights are halved after this many jobs. */
    SURVEY_EVERY = 16, /* The fleet is surveyed after this many jobs or changes. */
};

/* The rules say which accelerator some pods ask for, and which nodes they may use. */
struct rules {
    char *key, *device;
    struct node_rules nodes;
    double weight;
};

/* A sort is the pods under the same rules that ask for about the same. */
struct sort {
    int rules, cpu_band, memory_band;
    double devices, cpu, memory;
    double weight; /* The pods have asked for this many accelerators. */
    double value;  /* One accelerator that they could use is worth this. */
};

struct mix {
    struct rules rules[MOST_RULES];
    int rule_count;
    uint64_t rules_version;
    struct sort sorts[MOST_SORTS];
    int sort_count;
    uint64_t observed, surveyed;
};

struct room {
    const char *device;
    double devices, cpu, memory;
};

struct mix *mix_create(void)
{
    struct mix *mix = xcalloc(1, sizeof *mix);

    mix->rules_version = 1;
    return mix;
}

static void clear_rules(struct rules *rules)
{
    free(rules->key);
    free(rules->device);
    node_rules_clear(&rules->nodes);
}

void mix_destroy(struct mix *mix)
{
    for (int i = 0; i < mix->rule_count; i++)
        clear_rules(&mix->rules[i]);
    free(mix);
}

/* When a table is full, its lightest entry makes way. */
static int find_rules(struct mix *mix, const char *key)
{
    int place = 0;

    for (int i = 0; i < mix->rule_count; i++) {
        if (text_equal(mix->rules[i].key, key))
            return i;
        if (mix->rules[i].weight < mix->rules[place].weight)
            place = i;
    }
    if (mix->rule_count < MOST_RULES)
        place = mix->rule_count++;
    for (int i = 0; i < mix->sort_count; i++)
        if (mix->sorts[i].rules == place)
            mix->sorts[i--] = mix->sorts[--mix->sort_count];
    clear_rules(&mix->rules[place]);
    json_auto_t *relevant = tree_parse(key);
    mix->rules[place] = (struct rules){.key = xstrdup(key), .device = xstrdup(tree_text(relevant, "device"))};
    node_rules_read(&mix->rules[place].nodes, relevant);
    mix->rules_version++;
    return place;
}

static struct sort *find_sort(struct mix *mix, const struct sort *like)
{
    struct sort *place = mix->sorts;

    ARRAY_EACH(sort, mix->sorts, mix->sort_count) {
        if (sort->rules == like->rules && sort->devices == like->devices &&
            sort->cpu_band == like->cpu_band && sort->memory_band == like->memory_band)
            return sort;
        if (sort->weight < place->weight)
            place = sort;
    }
    if (mix->sort_count < MOST_SORTS)
        place = &mix->sorts[mix->sort_count++];
    *place = *like;
    return place;
}

static struct room room_in(const struct resources *resources, const char *device)
{
    return (struct room){device, (double)resources_get(resources, device),
                         (double)resources_get(resources, "cpu"), (double)resources_get(resources, "memory")};
}

static void observe_pods(struct mix *mix, const struct sample *sample)
{
    int rules = find_rules(mix, sample->rules);
    double weight = sample->devices * sample->count;
    /* Bands are half an octave wide for CPU, and one for memory. */
    struct sort *sort = find_sort(mix, &(struct sort){.rules = rules,
                                                      .cpu_band = (int)(2 * log2(sample->cpu + 1)),
                                                      .memory_band = (int)log2(sample->memory + 1),
                                                      .devices = sample->devices});

    mix->rules[rules].weight += weight;
    sort->weight += weight;
    sort->cpu += (sample->cpu - sort->cpu) * weight / sort->weight;
    sort->memory += (sample->memory - sort->memory) * weight / sort->weight;
}

static void take_samples(struct shape *shape)
{
    shape_spec_auto spec = shape_spec_decode(shape->text);

    shape->demand.samples = xcalloc((size_t)shape->gang.role_count, sizeof *shape->demand.samples);
    TREE_EACH(item, tree_get(spec.gang, "roles")) {
        const struct gang_role *role = &shape->gang.roles[TREE_INDEX(item)];
        struct node_class pod = {0};

        demand_total(&role->demand, (struct demand_defaults){0}, &pod.allocatable, NULL);
        const struct amount *device = role->count ? node_class_device(&pod) : NULL;
        if (device) {
            json_auto_t *relevant =
                json_pack("{s:s,s:O*,s:O*,s:O*}", "device", device->name, "nodeSelector",
                          tree_get(item, "pod.nodeSelector"), "affinity", tree_get(item, "pod.affinity"),
                          "tolerations", tree_get(item, "pod.tolerations"));
            struct room asked = room_in(&pod.allocatable, device->name);

            shape->demand.samples[shape->demand.sample_count++] =
                (struct sample){.rules = tree_dump(relevant),
                                .devices = asked.devices,
                                .cpu = asked.cpu,
                                .memory = asked.memory,
                                .count = role->count};
        }
        resources_clear(&pod.allocatable);
    }
}

void workload_expect_more(const struct workload *workload)
{
    struct shape *shape = workload->shape;
    struct mix *mix = shape->scheduler->mix;

    if (!shape->demand.samples)
        take_samples(shape);
    for (size_t i = 0; i < shape->demand.sample_count; i++)
        observe_pods(mix, &shape->demand.samples[i]);
    if (++mix->observed % HALF_LIFE)
        return;
    for (int i = 0; i < mix->rule_count; i++)
        mix->rules[i].weight /= 2;
    for (int i = 0; i < mix->sort_count; i++)
        mix->sorts[i].weight /= 2;
}

/* Returns, for each of the cluster's classes, the rules that it suits. */
static const uint64_t *suits(const struct mix *mix, struct candidate *candidate)
{
    const struct snapshot *snapshot = &candidate->snapshot;

    if (candidate->suits_as_of == mix->rules_version)
        return candidate->suits;
    free(candidate->suits);
    candidate->suits = xcalloc(snapshot->class_count, sizeof *candidate->suits);
    candidate->suits_as_of = mix->rules_version;
    for (size_t i = 0; i < snapshot->class_count; i++) {
        const struct node_class *class = snapshot->classes[i];
        const struct amount *device = class->state == NODE_READY ? node_class_device(class) : NULL;
        struct node_view node = {NULL, &class->labels, &snapshot->unknown_labels, &class->taints};

        for (int j = 0; device && j < mix->rule_count; j++) {
            const struct rules *rules = &mix->rules[j];
            if (text_equal(rules->device, device->name) && node_rules_select(&rules->nodes, &node, NULL) &&
                !taints_untolerated(&class->taints, &rules->nodes.tolerations, NULL))
                candidate->suits[i] |= UINT64_C(1) << j;
        }
    }
    return candidate->suits;
}

/* Returns how many of the room's accelerators pods of this sort could use. */
static double usable(const struct sort *sort, const struct room *room)
{
    if (room->devices < sort->devices || room->cpu < sort->cpu || room->memory < sort->memory)
        return 0;
    double pods = room->devices / sort->devices;
    if (sort->cpu * pods > room->cpu && sort->cpu > 0)
        pods = room->cpu / sort->cpu;
    if (sort->memory * pods > room->memory && sort->memory > 0)
        pods = room->memory / sort->memory;
    return pods >= 1 ? (double)(int64_t)pods * sort->devices : 0;
}

static void survey(struct scheduler *scheduler)
{
    struct mix *mix = scheduler->mix;
    double supply[MOST_SORTS] = {0}, demand = 0;
    bool roughly = coarse_is_needed(scheduler);

    for (size_t i = 0; i < scheduler->candidate_count; i++) {
        struct candidate *candidate = scheduler->candidates[i];
        const uint64_t *masks = suits(mix, candidate);

        const struct snapshot *snapshot = roughly ? coarse_snapshot(candidate) : &candidate->snapshot;

        for (size_t j = 0;
             j < snapshot->group_count && !candidate->facts.trouble && !candidate->facts.draining; j++) {
            const struct node_group *group = snapshot->groups[j];
            uint64_t mask = masks[group->class->position];
            struct room room = room_in(&group->free, mask ? node_class_device(group->class)->name : "");

            for (int k = 0; k < mix->sort_count && room.devices > 0; k++)
                if (mask >> mix->sorts[k].rules & 1)
                    supply[k] += usable(&mix->sorts[k], &room) * group->count;
        }
    }
    for (int k = 0; k < mix->sort_count; k++)
        demand += mix->sorts[k].weight;
    for (int k = 0; k < mix->sort_count; k++)
        mix->sorts[k].value = mix->sorts[k].weight / demand / (supply[k] + mix->sorts[k].devices);
}

double mix_price(const void *context, const struct node_group *group, const struct resources *free,
                 const struct resources *requests, int pods)
{
    /* This weight is small enough only to break ties. */
    const double best_fit_weight = 1e-9;
    struct candidate *candidate = (struct candidate *)context;
    struct scheduler *scheduler = candidate->scheduler;
    struct mix *mix = scheduler->mix;
    uint64_t events = mix->observed + scheduler->version;
    double price = best_fit_weight * fit_best_fit(NULL, group, free, requests, pods);

    if (events - mix->surveyed >= SURVEY_EVERY || (events != mix->surveyed && mix->observed < SURVEY_EVERY)) {
        mix->surveyed = events;
        survey(scheduler);
    }
    uint64_t mask = suits(mix, candidate)[group->class->position];
    if (!mask)
        return price;
    struct room before = room_in(free, node_class_device(group->class)->name),
                taken = room_in(requests, before.device);
    struct room after = {before.device, before.devices - taken.devices * pods, before.cpu - taken.cpu * pods,
                         before.memory - taken.memory * pods};
    ARRAY_EACH(sort, mix->sorts, before.devices > 0 ? mix->sort_count : 0)
        if (mask >> sort->rules & 1)
            price += sort->value * (usable(sort, &before) - usable(sort, &after));
    return price;
}
