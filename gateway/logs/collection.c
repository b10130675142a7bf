/* Finds an attempt's containers. Its pods are listed when its status has changed, when a log has ended or is
 * to be polled, and while a container has yet to start; a followed job that just runs costs no request. */
#include "gateway/logs/collection.h"

#include "api/kube/names.h"
#include "api/render/code.h"

#define SOON (SECOND / 4)
#define SELDOM (5 * SECOND)
#define LIST_TIME (30 * SECOND)
/* Opening a pod's log costs the API server half of what starting the pod does. In a burst of starts the gangs
 * go first, since their GPUs are idle meanwhile, and the kubelets keep the lines. */
#define PATIENCE_IN_A_BURST MINUTE
/* How often, at most, a container is read if its cluster has too many to follow. */
#define POLL (30 * SECOND)
enum { PODS_A_PAGE = 50, MOST_PODS_FROM_CACHE = 256 };
/* The more that a listing has cost, the later the next one comes. */
enum { MILLISECONDS_A_POD = 5, BYTES_A_MILLISECOND = 10 << 10 };

/* These are for each cluster. A page or a tail is asked for only while its namespace has room for a request.
 * The reads that a page leads to cannot wait and may be many, so they count against no other namespace. */
static const struct share_limits requests = {.tenant = 32}, streams = {.total = 1000},
                                 turns = {.total = 16, .tenant = 1};

struct collection *collection_find(const struct logs *logs, const char *job_id, int attempt)
{
    const char *key = FORMAT("%s.%d", job_id, attempt);
    struct collection *collection;

    HASH_FIND_STR(logs->collections, key, collection);
    return collection;
}

static const struct member *member_of(const struct collection *collection)
{
    return members_find(collection->logs->uses.members, collection->load->name);
}

struct kube *collection_kube(const struct collection *collection)
{
    const struct member *member = member_of(collection);

    return member && member_is_current(member) && !collection->logs->stopping ? member_kube(member) : NULL;
}

void collection_touch(struct collection *collection)
{
    timer_set(collection->timer, 0);
}

static void on_held(void *collection)
{
    collection_touch(collection);
}

struct share_holder collection_holder(const struct collection *collection)
{
    return (struct share_holder){text_or(collection->namespace, "")};
}

bool collection_holds(struct collection *collection, struct shares *shares, struct charge *charge)
{
    if (charge->account)
        return charge->is_held;
    *charge = (struct charge){on_held, .context = collection};
    return shares_ask(shares, collection_holder(collection), 1, charge);
}

static void leave_lines(struct collection *collection)
{
    charge_end(&collection->turn);
    charge_end(&collection->request);
}

void collection_want(struct collection *collection)
{
    if (!collection || !collection->patient_until)
        return;
    collection->patient_until = 0;
    collection_touch(collection);
}

void collection_list_within(struct collection *collection, int64_t delay)
{
    int64_t at = clock_steady() + delay;

    if (!collection->uid)
        return;
    collection->list_at = collection->list_at ? min64(collection->list_at, at) : at;
    collection_touch(collection);
}

static int64_t next_delay(const struct collection *collection)
{
    return clock_backoff(collection->idle_listings + 1, SOON, SELDOM) +
           max64((int64_t)collection->pods * MILLISECONDS_A_POD, collection->pod_bytes / BYTES_A_MILLISECOND);
}

void collection_list_again(struct collection *collection)
{
    collection_list_within(collection, next_delay(collection));
}

void collection_poll(struct collection *collection, bool was_followed)
{
    int64_t at = clock_steady() + (was_followed ? next_delay(collection) : POLL);

    collection->poll_at = collection->poll_at ? min64(collection->poll_at, at) : at;
    collection_touch(collection);
}

void collection_poll_soon(struct collection *collection)
{
    if (collection->poll_at && !collection->list_at)
        collection_list_again(collection);
}

static void on_pod(void *context, json_t *pod, size_t size)
{
    struct collection *collection = context;

    collection->pods++;
    collection->pod_bytes += (int64_t)size;
    if (!text_equal(kube_controller(pod), collection->uid))
        return;
    container_runs_auto runs = container_runs_of(pod);
    collection->more_to_come |= runs.more_to_come;
    if (code_awaited_by(pod))
        code_push(collection->logs->uses.companions, collection->load->name, collection->namespace, pod,
                  code_awaited_by(pod));
    for (size_t i = 0; i < runs.count; i++) {
        struct log *log = log_of_run(collection, pod, &runs.items[i]);

        if (log->changed)
            collection->idle_listings = 0;
        log->listed = collection->listing;
        fetch_start(log, &runs.items[i]);
    }
}

/* Before Kubernetes 1.31, or with an older etcd, any other list reads every pod of the namespace from etcd.
 * One from the API server's cache has no pages, and may be late. */
static bool lists_from_cache(const struct collection *collection)
{
    return collection->is_paced && collection->active <= MOST_PODS_FROM_CACHE;
}

static void end_listing(struct collection *collection, const struct kube_reply *reply)
{
    /* The roles of the first release allow no list. Such a member's logs are read from its pods, and not
     * kept. */
    collection->refused = reply->status == 403;
    if (reply->ok || collection->refused)
        collection->listed = collection->listing;
    collection->listing = 0;
    charge_end(&collection->turn);
    collection->idle_listings++;
    collection->failures = reply->ok ? 0 : collection->failures + 1;
    text_replace(&collection->page, NULL);
    for (struct log *log = collection->first; log; log = log->next)
        if (!log->call || log->following)
            log_write(log, !log_is_live(log));
    collection->more_to_come |= collection->is_paced && collection->pods < collection->active;
    if (reply->ok ? collection->more_to_come : !collection->refused)
        collection_list_again(collection);
}

static void on_page(void *context, const struct kube_reply *reply)
{
    struct collection *collection = context;

    collection->call = NULL;
    charge_end(&collection->request);
    text_replace(&collection->page, text_or(tree_text(reply->body, "metadata.continue"), ""));
    if (!reply->ok || !*collection->page)
        end_listing(collection, reply);
    collection_touch(collection);
}

static bool needs_turn(const struct collection *collection)
{
    return collection->patient_until ? collection->met_burst
                                     : !collection->list_at || collection->list_at > clock_steady();
}

static void list_page(struct collection *collection, struct kube *kube)
{
    autofree char *base = kube_path("v1", "pods", collection->namespace, NULL);
    text_auto path = {0};

    if (!collection->listing) {
        collection->is_paced = needs_turn(collection);
        if (!collection->is_paced)
            charge_end(&collection->turn);
        collection->listing = ++collection->logs->turn;
        collection->list_at = collection->poll_at = collection->patient_until = collection->pods = 0;
        collection->pod_bytes = 0;
        collection->more_to_come = false;
    }
    text_printf(&path, "%s?limit=%d", base, PODS_A_PAGE);
    text_add_query(&path, "labelSelector", FORMAT(LABEL_JOB_UID "=%s,!" LABEL_PLACEHOLDER, collection->uid));
    text_add_query(&path, "continue", collection->page);
    text_add_query(&path, "resourceVersion", !collection->page && lists_from_cache(collection) ? "0" : NULL);
    pace_note_request(collection);
    collection->call = kube_start(kube, &(struct kube_request){.method = "GET",
                                                               .path = path.data,
                                                               .timeout = LIST_TIME,
                                                               .for_logs = true,
                                                               .on_item = on_pod,
                                                               .on_done = on_page,
                                                               .context = collection});
}

/* INT64_MAX if none is. */
static int64_t listing_due(const struct collection *collection)
{
    const struct cluster_load *load = collection->load;
    int64_t asked = collection->list_at ? collection->list_at : INT64_MAX;

    if (collection->patient_until && pace_is_in_burst(load))
        asked = max64(asked, min64(collection->patient_until, load->burst_until));
    return collection->poll_at ? min64(asked, collection->poll_at) : asked;
}

static void advance_listing(struct collection *collection)
{
    struct kube *kube = collection_kube(collection);
    int64_t due = collection->listing ? 0 : listing_due(collection), wait = due - clock_steady();

    if (collection->call || due == INT64_MAX)
        return;
    collection->met_burst |= pace_is_in_burst(collection->load);
    if (wait > 0 || !kube) {
        leave_lines(collection);
        timer_set(collection->timer, wait > 0 ? wait : SECOND);
    } else if (!collection->listing && needs_turn(collection) &&
               !collection_holds(collection, collection->load->turns, &collection->turn)) {
        charge_end(&collection->request);
        if (!collection->patient_until && collection->list_at)
            timer_set(collection->timer, collection->list_at - clock_steady());
    } else if (collection_holds(collection, collection->load->requests, &collection->request)) {
        list_page(collection, kube);
    }
}

static void destroy(struct collection *collection)
{
    for (struct log *log; (log = collection->first); log_destroy(log))
        collection->first = log->next;
    if (collection->call)
        kube_cancel(collection->call);
    charge_end(&collection->tail_request);
    leave_lines(collection);
    HASH_DEL(collection->logs->collections, collection);
    timer_free(collection->timer);
    json_decref(collection->tails);
    void *owned[] = {collection->key,  collection->namespace, collection->uid,
                     collection->page, collection->tail,      collection};
    for (size_t i = 0; i < ARRAY_LEN(owned); i++)
        free(owned[i]);
}

static void on_opened(void *context, const struct store_result *result)
{
    struct collection *collection = context;

    if (result->keys && !collection->namespace)
        collection->namespace = xstrdup(result->keys[0]);
    for (size_t i = 0; i < result->count; i++)
        log_restore(collection, &result->logs[i]);
    collection->state = result->failure ? UNREAD : result->answer == STORE_STALE ? CLOSED : OPEN;
    timer_set(collection->timer, result->failure ? SELDOM : 0);
}

static bool is_over(const struct collection *collection, bool has_member)
{
    bool waits = collection->state == OPEN && has_member;

    if (waits && (!(collection->finished || collection->gone) || collection->listing || collection->list_at))
        return false;
    for (const struct log *log = collection->first; log; log = log->next)
        if (log->writing || (collection->state == OPEN && (!log_is_written(log) || log->buffer.length)) ||
            (waits && (log_is_live(log) || (log->row.unkept && log_is_present(log)))))
            return false;
    return true;
}

/* What the blob store has refused is read again once that is back, if the kubelet still has the pod. */
static void read_unkept(struct collection *collection)
{
    bool refuses = blobs_failure(collection->logs->uses.blobs), waits = json_object_size(collection->tails);

    for (struct log *log = collection->first; log; log = log->next) {
        if (!log->row.unkept || !log_is_present(log))
            continue;
        waits = true;
        if (refuses || log->writing)
            continue;
        log_rewind(log);
        collection_poll(collection, true);
    }
    if (waits && refuses)
        timer_within(collection->timer, SECOND);
}

static void advance(void *context)
{
    struct collection *collection = context;
    const struct member *member = member_of(collection);
    struct store *store = collection->logs->uses.store;

    if (collection->state == UNREAD) {
        collection->state = READING;
        store_open_logs(store, collection->job_id, collection->attempt, on_opened, collection);
    }
    if (collection->state == READING)
        return;
    if (collection->state == OPEN && member) {
        advance_listing(collection);
        read_unkept(collection);
    } else {
        leave_lines(collection);
    }
    if (!tails_advance(collection) || !is_over(collection, member))
        return;
    if (member && collection->state == OPEN &&
        (json_object_size(collection->tails) || member_tail_access(member) == TAILS_AWAITED)) {
        timer_set(collection->timer, SECOND);
        return;
    }
    if (member && collection->state == OPEN && collection->finished && !collection->failures) {
        store_close_logs(store, collection->job_id, collection->attempt);
        tails_call_off(collection);
    }
    destroy(collection);
}

static struct collection *collection_get(struct logs *logs, const struct member *member, const char *job_id,
                                         int attempt)
{
    struct collection *collection = collection_find(logs, job_id, attempt);
    struct cluster_load *load;

    if (collection)
        return collection;
    HASH_FIND_STR(logs->loads, member_name(member), load);
    if (!load) {
        load = xcalloc(1, sizeof *load);
        *load = (struct cluster_load){xstrdup(member_name(member)), shares_create(logs->uses.loop, requests),
                                      shares_create(logs->uses.loop, streams),
                                      shares_create(logs->uses.loop, turns)};
        HASH_ADD_KEYPTR(hh, logs->loads, load->name, strlen(load->name), load);
    }
    collection = xcalloc(1, sizeof *collection);
    *collection = (struct collection){logs,
                                      load,
                                      xasprintf("%s.%d", job_id, attempt),
                                      .attempt = attempt,
                                      .gone = true,
                                      .timer = timer_new(logs->uses.loop, advance, collection),
                                      .tails = json_object()};
    text_copy(collection->job_id, sizeof collection->job_id, job_id);
    HASH_ADD_KEYPTR(hh, logs->collections, collection->key, strlen(collection->key), collection);
    return collection;
}

/* A kubelet keeps only the run before the present one, and an evicted pod's only through its grace period. A
 * listing also finds the pods that wait for code. */
static bool can_wait(const json_t *object)
{
    TREE_EACH(role, tree_get(object, "spec.roles"))
        if (code_to_await(tree_get(role, "template")))
            return false;
    return object && !tree_get(object, "status.completionTime") && !tree_int(object, "status.restarts", 0) &&
           !tree_int(object, "status.recoveries", 0);
}

void logs_notice_job(struct logs *logs, const struct member *member, const struct remote_job *remote,
                     const json_t *object)
{
    const json_t *status = tree_get(object, "status");
    /* An earlier operator does not tell whether a pod has had a node. */
    bool has_run = tree_get(status, "podsBound") ? tree_true(status, "podsBound")
                                                 : tree_get(status, "startTime") != NULL;
    struct collection *collection = collection_find(logs, remote->job_id, remote->attempt);

    if (!*remote->job_id || !(collection || has_run))
        return;
    if (!collection) {
        collection = collection_get(logs, member, remote->job_id, remote->attempt);
        collection->patient_until = clock_steady() + PATIENCE_IN_A_BURST;
        pace_note_start(collection->load);
    }
    if (collection->patient_until && !can_wait(object))
        collection_want(collection);
    collection->gone = !object;
    collection->idle_listings = 0;
    if (object) {
        text_replace(&collection->namespace, tree_text(object, "metadata.namespace"));
        text_replace(&collection->uid, remote->uid);
        collection->finished = tree_get(status, "completionTime") != NULL;
        collection->asks_for_tails = tree_entry(object, "metadata.annotations", ANNOTATION_KEEP_LOGS) != NULL;
        collection->active = 0;
        TREE_EACH_FIELD(role, tree_get(status, "roles"))
            collection->active += tree_int(role.value, "active", 0);
    }
    collection_list_again(collection);
    collection_touch(collection);
}

void logs_notice_tail(struct logs *logs, const struct member *member, const struct remote_tail *tail)
{
    struct collection *collection = collection_get(logs, member, tail->job_id, tail->attempt);

    json_object_set_new(collection->tails, tail->uid, json_true());
    collection_want(collection);
    collection_list_again(collection);
    collection_touch(collection);
}

bool logs_are_refused(const struct logs *logs, const char *job_id, int attempt)
{
    const struct collection *collection = collection_find(logs, job_id, attempt);

    return collection && collection->refused;
}
