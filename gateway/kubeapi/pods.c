/* Jobs' pods and their logs, read from their clusters. Each is got by name, since the gateway may not list
 * pods, and is shown only if a job of this gateway's owns it. */
#include "api/names.h"
#include "gateway/dispatch/member.h"
#include "gateway/kubeapi/exchange.h"

enum { JOBS_A_BATCH = 50, MOST_PODS = 5000 };

struct gathering {
    struct exchange *exchange;
    json_t *found; /* {pod, cluster}, or null, in the order asked */
    int pending;
    int64_t before, limit; /* `before` is 0 once no job is left */
    char *failure;
};

struct fetch {
    struct gathering *gathering;
    size_t place;
    char *cluster, *owner;
};

static void gather(struct gathering *gathering);

static void relay_log(struct exchange *exchange, const json_t *found)
{
    static const char *const passed[] = {"container", "follow",       "previous",  "timestamps",
                                         "tailLines", "sinceSeconds", "sinceTime", "limitBytes"};
    struct member *member = member_find(exchange->request->gateway, tree_text(found, "cluster"));
    autofree char *pod = kube_path("v1", "pods", exchange->namespace, exchange->name);
    text_auto path = {0};

    text_printf(&path, "%s/log?", pod);
    for (size_t i = 0; i < ARRAY_LEN(passed); i++) {
        autofree char *value = text_url_encode(text_or(request_query(exchange->request, passed[i]), ""));

        if (*value)
            text_printf(&path, "%s=%s&", passed[i], value);
    }
    if (member && member->kube)
        logs_relay(exchange->request, member, exchange->name, path.data, false);
    else
        exchange_not_found(exchange);
}

static void reply_one(struct gathering *gathering)
{
    struct exchange *exchange = gathering->exchange;
    const json_t *newest = NULL;

    TREE_EACH(found, gathering->found)
        if (tree_time(found, "pod.metadata.creationTimestamp") >
            tree_time(newest, "pod.metadata.creationTimestamp"))
            newest = found;
    json_auto_t *shown = newest ? table_present(exchange, tree_get(newest, "pod"), newest) : NULL;
    if (newest && exchange->subresource)
        relay_log(exchange, newest);
    else if (newest)
        exchange_reply(exchange, 200, shown);
    else if (gathering->failure)
        reply_problem(exchange->request, 503, NULL, "%s", gathering->failure);
    else
        exchange_not_found(exchange);
}

static void reply_list(struct gathering *gathering)
{
    struct exchange *exchange = gathering->exchange;
    json_auto_t *list = table_list(exchange, 0);
    json_auto_t *warnings = gathering->failure ? json_pack("[{s:s,s:o}]", "field", "some pods are missing",
                                                           "message", tree_string(gathering->failure))
                                               : NULL;
    json_t *items = tree_array(list, exchange->as_table ? "rows" : "items");

    TREE_EACH(found, gathering->found)
        if (tree_get(found, "pod") && exchange_selects(exchange, tree_get(found, "pod")))
            json_array_append_new(items, table_row(exchange, tree_get(found, "pod"), found));
    if (gathering->before)
        tree_set(list, "metadata.continue", tree_format("%lld", (long long)gathering->before));
    exchange_warn(exchange, warnings);
    if (gathering->before && !gathering->limit)
        exchange_refuse(exchange, 400, NULL, "there are too many pods for one reply; set limit");
    else
        exchange_reply(exchange, 200, list);
}

static void step_done(struct gathering *gathering)
{
    if (--gathering->pending)
        return;
    if (gathering->before && (int64_t)json_array_size(gathering->found) <
                                 (gathering->limit ? min64(gathering->limit, MOST_PODS) : MOST_PODS)) {
        gather(gathering);
        return;
    }
    if (gathering->exchange->name)
        reply_one(gathering);
    else
        reply_list(gathering);
    json_decref(gathering->found);
    free(gathering->failure);
    free(gathering);
}

static void on_pod(void *context, const struct kube_reply *reply)
{
    autofree struct fetch *fetch = context;

    if (reply->ok && text_equal(kube_controller(reply->body), fetch->owner))
        json_array_set_new(fetch->gathering->found, fetch->place,
                           json_pack("{s:O,s:s}", "pod", reply->body, "cluster", fetch->cluster));
    else if (!reply->ok && reply->status != 404)
        text_replace(&fetch->gathering->failure, FORMAT("cluster %s: %s", fetch->cluster, reply->message));
    free(fetch->cluster);
    free(fetch->owner);
    step_done(fetch->gathering);
}

static void fetch_pod(struct gathering *gathering, const struct member *member, const struct copy *copy,
                      const char *namespace, const char *name)
{
    if (!member_is_current(member)) {
        text_replace(&gathering->failure, FORMAT("cluster %s is not ready", member->candidate->name));
        return;
    }
    struct fetch *fetch = xcalloc(1, sizeof *fetch);
    autofree char *path = kube_path("v1", "pods", namespace, name);

    *fetch = (struct fetch){gathering, json_array_size(gathering->found), xstrdup(member->candidate->name),
                            xstrdup(copy->uid)};
    json_array_append_new(gathering->found, json_null());
    gathering->pending++;
    kube_start(
        member->kube,
        &(struct kube_request){
            .method = "GET", .path = path, .timeout = 10 * SECOND, .on_done = on_pod, .context = fetch});
}

/* The indexes that have had a pod, and as many others as may have one that is not yet bound. */
static void fetch_job(struct gathering *gathering, const json_t *row)
{
    const char *namespace = tree_text(row, "namespace"), *name = tree_text(row, "name");
    const struct member *member =
        member_find(gathering->exchange->request->gateway, tree_text(row, "cluster"));
    const struct copy *copy = member ? copy_find(member, namespace, name) : NULL;
    status_auto status = {0};

    if (!copy || !tree_is(row, "id", copy->job_id))
        return;
    status_read(&status, tree_get(row, "status"), NULL);
    for (const struct role_status *role = status.roles; role < status.roles + status.role_count; role++)
        for (int index = 0, unbound = role->active; index < role->size; index++)
            if (role->marks[index] != SLOT_NEW || unbound-- > 0)
                fetch_pod(gathering, member, copy, namespace, FORMAT("%s-%s-%d", name, role->name, index));
}

static void on_jobs(void *context, json_t *rows, const char *failure)
{
    struct gathering *gathering = context;

    gathering->before = 0;
    if (failure)
        text_replace(&gathering->failure, failure);
    TREE_EACH(row, rows) {
        fetch_job(gathering, row);
        bool full = json_array_size(gathering->found) >= MOST_PODS;
        if (full || TREE_INDEX(row) + 1 == JOBS_A_BATCH)
            gathering->before = tree_int(row, "seq", 0);
        if (full)
            break;
    }
    step_done(gathering);
}

static void gather(struct gathering *gathering)
{
    const struct exchange *exchange = gathering->exchange;
    struct job_filter filter = {.namespace = exchange->namespace,
                                .visible = caller_namespaces(exchange->request->caller),
                                .placed = true,
                                .before = gathering->before,
                                .limit = JOBS_A_BATCH};

    /* Every kind's label for its job's name ends alike. */
    for (size_t i = 0; i < exchange->labels.count; i++) {
        const struct requirement *term = &exchange->labels.items[i];

        if (text_ends(term->key, "job-name") && term->match == MATCH_IN && term->value_count == 1)
            filter.name = term->values[0];
    }
    gathering->pending++;
    store_list_jobs(exchange->request->gateway->store, &filter, on_jobs, gathering);
}

void pods_serve(struct exchange *exchange)
{
    int64_t before = INT64_MAX, limit = 0;

    if (!request_number(exchange->request, "continue", 1, INT64_MAX, &before) ||
        !request_number(exchange->request, "limit", 0, INT64_MAX, &limit))
        return;
    struct gathering *gathering = xcalloc(1, sizeof *gathering);
    *gathering = (struct gathering){exchange, json_array(), 1, exchange->name ? 0 : before, limit};
    /* A pod's name begins with its job's, which may itself hold dashes. */
    for (const struct member *member = exchange->request->gateway->members; exchange->name && member;
         member = member->hh.next)
        for (int length = 1; length <= NAME_LONGEST_LABEL && exchange->name[length - 1]; length++) {
            const struct copy *copy =
                exchange->name[length] == '-'
                    ? copy_find(member, exchange->namespace, FORMAT("%.*s", length, exchange->name))
                    : NULL;

            if (copy && *copy->job_id)
                fetch_pod(gathering, member, copy, exchange->namespace, exchange->name);
        }
    step_done(gathering);
}
