#include "operator/cache/health.h"

#include "api/job/incidents.h"
#include "api/kube/names.h"
#include "base/telemetry/log.h"

#define NOT_READY "NotReady"
#define ADMISSION_ERROR "UnexpectedAdmissionError"
/* A kubelet looks for changes to its node's status every 10 s, so a pod may tell of one first. */
#define STATUS_LAG (15 * SECOND)

/* Only the records of the most recent faults are kept, so that the report fits in etcd. */
enum { MOST_RECORDS = 500 };

struct health {
    struct cache *cache;
    struct timer *timer;
    json_t *restored; /* These are by node, and NULL once they have been taken in. */
    json_t *orders;   /* These are an admin's orders, as {cordoned, version} by node. */
};

static void ask_for_refresh(void *context)
{
    struct health *health = context;

    health->cache->nodes_changed = true;
    cache_changed(health->cache, true);
}

static void *on_order(void *context, void *value, json_t *object)
{
    struct health *health = context;
    char *node = value ? value : xstrdup(text_or(tree_text(object, "data.node"), ""));

    json_object_set_new(health->orders, node,
                        json_pack("{s:b,s:I}", "cordoned", tree_is(object, "data.cordoned", "true"),
                                  "version", (json_int_t)kube_version(object)));
    ask_for_refresh(health);
    return node;
}

static void on_order_deleted(void *context, void *value, json_t *last)
{
    autofree char *node = value;

    json_object_del(((struct health *)context)->orders, node);
    ask_for_refresh(context);
}

struct health *health_watch(struct cache *cache)
{
    struct health *health = xcalloc(1, sizeof *health);

    *health = (struct health){cache, timer_new(kube_loop(cache->kube), ask_for_refresh, health),
                              .orders = json_object()};
    cache_watch(cache, (struct watch_options){.api_version = "v1",
                                              .plural = "configmaps",
                                              .namespace = MUSTER_NAMESPACE,
                                              .query = "labelSelector=" LABEL_NODE_ORDER,
                                              .update = on_order,
                                              .remove = on_order_deleted,
                                              .context = health});
    return health;
}

void health_restore(struct health *health, const json_t *report)
{
    json_decref(health->restored);
    health->restored = json_incref(tree_get(report, "nodeHealth"));
    ask_for_refresh(health);
}

static bool is_cordoned(const struct health *health, const struct node *node)
{
    return tree_true(json_object_get(health->orders, node->name), "cordoned");
}

/* A node offers no accelerator while its device plugin or its kubelet restarts. Returns how much longer that
 * can explain what the node does, which is not positive if it cannot. */
static int64_t restart_time_left(const struct health *health, const struct node *node, int64_t now)
{
    return node->signs.emptied_at + health->cache->config->devices_missing_after - now;
}

/* Returns the node's ailment, unless a restart of its device plugin explains it. */
static const char *find_ailment(const struct health *health, struct node *node, int64_t now)
{
    const struct node_signs *signs = &node->signs;
    struct node_record *record = &node->record;
    int64_t left = restart_time_left(health, node, now);

    if (left <= 0 || signs->devices || signs->bars ||
        (node_record_is_ailing(record) && text_equal(record->reason, DEVICES_MISSING)))
        return signs->ailment;
    if (record->faults == 1 && text_equal(record->reason, ADMISSION_ERROR) &&
        record->faulted_at > signs->emptied_at - STATUS_LAG)
        node_record_clear(record);
    timer_within(health->timer, left);
    return NULL;
}

static void follow_signs(const struct health *health, struct node *node, int64_t now)
{
    const struct health_settings *settings = &health->cache->config->health;
    const struct node_signs *signs = &node->signs;
    const json_t *order = json_object_get(health->orders, node->name);
    struct node_record *record = &node->record;
    const char *ailment = find_ailment(health, node, now);
    bool is_down = node->own_state == NODE_NOT_READY && (signs->has_been_ready || record->faults);
    struct node_fault fault =
        ailment ? (struct node_fault){ailment, signs->detail, signs->bars ? FAULT_BARRING : FAULT_SHOWN}
                : (struct node_fault){NOT_READY, "it was not ready", FAULT_SLIGHT};

    if (!ailment && !is_down)
        node_record_mend(record, settings, now);
    else if (!node_record_is_ailing(record) || (ailment && !text_equal(record->reason, ailment)))
        node_record_add(record, &fault, settings, now);
    else if (ailment)
        node_record_describe(record, signs->detail);
    if (!order || tree_true(order, "cordoned") || tree_int(order, "version", 0) == record->pardon)
        return;
    record->pardon = tree_int(order, "version", 0);
    node_record_forgive(record);
}

/* By pool, and within one the most deserving of rest first. */
static int compare_needs(const void *left, const void *right)
{
    const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;
    int pools = strcmp(a->class.pool, b->class.pool);

    if (pools)
        return pools;
    if (a->record.barred != b->record.barred)
        return b->record.barred - a->record.barred;
    return a->record.strikes != b->record.strikes ? b->record.strikes - a->record.strikes
                                                  : strcmp(a->name, b->name);
}

static void leave_out(const struct health *health, struct node **needy, size_t count)
{
    int allowed = 0;

    mem_sort(needy, count, sizeof *needy, compare_needs);
    for (size_t i = 0; i < count; i++) {
        if (!i || !text_equal(needy[i]->class.pool, needy[i - 1]->class.pool)) {
            int size = 0;

            for (const struct node *node = health->cache->nodes; node; node = node->hh.next)
                size += node->objects && text_equal(node->class.pool, needy[i]->class.pool);
            allowed = (size * health->cache->config->health.most_left_out + 99) / 100;
        }
        needy[i]->class.left_out = allowed-- > 0;
    }
}

static const char *standing_of(const struct health *health, const struct node *node)
{
    return is_cordoned(health, node) ? "Cordoned"
           : node->signs.notice      ? "Ending"
           : node->class.left_out    ? "LeftOut"
           : node->class.suspect     ? "Suspect"
                                     : NULL;
}

static void announce(const struct health *health, const struct node *node)
{
    const char *message = "Muster places pods there as on any other node";
    autofree char *sign =
        node->signs.notice
            ? xasprintf("it announces its end with %.300s", node->signs.notice)
            : xasprintf("%.100s: %s", text_or(node->record.reason, ""), text_or(node->record.message, ""));

    if (node->standing)
        message = is_cordoned(health, node) ? "an admin has cordoned it for Muster's jobs" : sign;
    const char *reason = FORMAT("Node%s", text_or(node->standing, "Sound"));
    json_auto_t *now = tree_moment(clock_now());
    json_auto_t *event =
        json_pack("{s:{s:o},s:{s:s,s:s,s:s},s:s,s:s,s:o,s:{s:s},s:O,s:O,s:i}", "metadata", "generateName",
                  tree_format("%.63s.", node->name), "involvedObject", "kind", "Node", "name", node->name,
                  "uid", node->name, "type", node->standing ? "Warning" : "Normal", "reason", reason,
                  "message", tree_string(message), "source", "component", "muster-operator", "firstTimestamp",
                  now, "lastTimestamp", now, "count", 1);

    log_line(node->standing ? "warn" : "info", "node %s: %s: %s", node->name, reason, message);
    kube_start(
        health->cache->kube,
        &(struct kube_request){.method = "POST", .path = "/api/v1/namespaces/default/events", .body = event});
}

static void settle(const struct health *health, struct node *node)
{
    const char *standing = standing_of(health, node),
               *before = health->restored
                             ? tree_text(json_object_get(health->restored, node->name), "standing")
                             : node->standing;
    bool closed = is_cordoned(health, node) || node->signs.notice || node->class.left_out;

    node->class.state = closed && node->own_state == NODE_READY ? NODE_CORDONED : node->own_state;
    node->standing = standing;
    if (!text_equal(standing, before))
        announce(health, node);
}

void health_refresh(struct health *health)
{
    autofree struct node **needy = NULL;
    size_t count = 0;
    int64_t now = clock_now();

    for (struct node *node = health->cache->nodes; node; node = node->hh.next) {
        if (!node->objects)
            continue;
        if (health->restored)
            node_record_read(&node->record, json_object_get(health->restored, node->name));
        follow_signs(health, node, now);
        int64_t next = node_record_mark(&node->record, &node->class, now);
        if (next)
            timer_within(health->timer, next - now);
        node->class.left_out = false;
        if (node_record_wants_rest(&node->record, now))
            *APPEND(needy, count) = node;
    }
    leave_out(health, needy, count);
    for (struct node *node = health->cache->nodes; node; node = node->hh.next)
        if (node->objects)
            settle(health, node);
    json_decref(health->restored);
    health->restored = NULL;
}

void health_blame(struct health *health, const struct blame *blame, const char *namespace)
{
    struct node *node;

    HASH_FIND_STR(health->cache->nodes, blame->node, node);
    if (!node || !node->objects)
        return;
    if (text_equal(blame->reason, ADMISSION_ERROR) && restart_time_left(health, node, clock_now()) > 0)
        return;
    node_record_add(&node->record, &(struct node_fault){blame->reason, blame->message, FAULT_TOLD, namespace},
                    &health->cache->config->health, clock_now());
    /* At once, since a report may be written before the next refresh. */
    node_record_mark(&node->record, &node->class, clock_now());
    ask_for_refresh(health);
}

void health_tell_pod(const struct node *node, struct observed_pod *pod, int64_t now)
{
    const struct node_record *record = node && node->objects && pod->bound ? &node->record : NULL;
    bool explains = record && record->shown_at >= pod->created_at &&
                    (node_record_is_ailing(record) || now < record->quiet_since + AFTERMATH);

    pod->node_notice = record ? node->signs.notice : NULL;
    pod->node_fault = explains ? record->reason : NULL;
}

static int compare_news(const void *left, const void *right)
{
    const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;

    return !a->standing != !b->standing ? !a->standing - !b->standing
                                        : compare64(b->record.faulted_at, a->record.faulted_at);
}

void health_write(const struct health *health, json_t *report)
{
    autofree struct node **noted = NULL;
    json_t *records = tree_object(report, "nodeHealth");
    size_t count = 0;

    for (struct node *node = health->cache->nodes; node; node = node->hh.next)
        if (node->objects && (node->class.wear || node->standing))
            *APPEND(noted, count) = node;
    mem_sort(noted, count, sizeof *noted, compare_news);
    for (size_t i = 0; i < count && i < MOST_RECORDS; i++) {
        json_t *record = node_record_to_json(&noted[i]->record, clock_now());

        tree_set(record, "standing", tree_string(noted[i]->standing));
        tree_set(record, "notice", tree_string(noted[i]->signs.notice));
        json_object_set_new(records, noted[i]->name, record);
    }
}
