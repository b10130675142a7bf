/* A job's companions, one after the other, and then its code if that is small enough for ConfigMaps. */
#include "api/kube/names.h"
#include "api/render/code.h"
#include "base/json/arena.h"
#include "gateway/companions/state.h"

#include <string.h>

/* A check is followed by its victims' stopping, and then by the job itself. */
#define KEPT_FOR_CHECK (30 * SECOND)
#define PATIENCE_FOR_TEMPLATE (10 * SECOND)
#define TEMPLATE_POLL (SECOND / 4)

struct delivery {
    struct companions *companions;
    struct delivery_order order; /* The order is kept without its job. */
    struct arena arena;
    const char *namespace, *code;
    bool roams;
    json_t *left, *names, *copies; /* These are by KIND/NAME. */
    const char *kind, *name;       /* These are of the copy that is being made. */
    struct part_row *parts;
    size_t part_count, parts_sent;
    int pieces;
    const char *template; /* The ComputeDomain that was sent last has yet to bring about this template. */
    int64_t template_by;
    struct timer *timer;
};

static void go_on(void *context, const struct delivery_result *last);

static void finish(struct delivery *delivery, struct delivery_result result)
{
    result.pieces = delivery->pieces;
    result.names = delivery->names;
    result.copies = delivery->copies;
    if (delivery->order.done)
        delivery->order.done(delivery->order.context, &result);
    json_decref(delivery->left);
    json_decref(delivery->names);
    json_decref(delivery->copies);
    timer_free(delivery->timer);
    arena_clear(&delivery->arena);
    free(delivery);
}

static struct copy_order order_copy(struct delivery *delivery, const char *name)
{
    int64_t until = delivery->order.only_to_check ? clock_now() + KEPT_FOR_CHECK : 0;

    json_object_del(delivery->copies, FORMAT("%s/%s", delivery->kind, delivery->name));
    json_object_set_new(delivery->copies, FORMAT("%s/%s", delivery->kind, name),
                        json_pack("{s:s*}", "owner",
                                  companions_owner(delivery->companions, delivery->namespace, delivery->kind,
                                                   delivery->name)));
    return (struct copy_order){.key = {delivery->order.cluster, delivery->namespace, delivery->kind, name},
                               .use = {delivery->order.job_id, delivery->name, until},
                               .done = go_on,
                               .context = delivery};
}

static void settle_under_other_name(void *context, int64_t version)
{
    struct delivery *delivery = context;
    autofree char *name = companion_edition_name(delivery->name, version);
    struct copy_order order = order_copy(delivery, name);

    json_object_set_new(delivery->names, FORMAT("%s/%s", delivery->kind, delivery->name), json_string(name));
    copy_settle(delivery->companions, &order);
}

static void settle(struct delivery *delivery, const char *kind, const char *name,
                   const struct part_row *parts, size_t count)
{
    delivery->kind = kind;
    delivery->name = arena_text(&delivery->arena, name);
    struct copy_order order = order_copy(delivery, name);
    order.parts = parts;
    order.part_count = count;
    order.taken = settle_under_other_name;
    copy_settle(delivery->companions, &order);
}

static void on_template(void *context, const struct kube_reply *reply)
{
    struct delivery *delivery = context;

    if (reply->ok || !delivery->order.done) {
        delivery->template = NULL;
        go_on(delivery, &(struct delivery_result){DELIVERED});
    } else if (clock_steady() < delivery->template_by) {
        timer_set(delivery->timer, TEMPLATE_POLL);
    } else if (reply->status == 404) {
        finish(delivery, (struct delivery_result){
                             DELIVERY_REFUSED, "ComputeDomainNotReady",
                             FORMAT("no controller has made ResourceClaimTemplate %.100s for the job's "
                                    "ComputeDomain; check NVIDIA's DRA driver there",
                                    delivery->template)});
    } else {
        finish(delivery, (struct delivery_result){DELIVERY_FAILED, "RequestFailed", reply->message});
    }
}

/* An operator gives back a job whose template is missing, and the ComputeDomain would then be taken away. */
static void look_for_template(void *context)
{
    struct delivery *delivery = context;
    const struct member *member = members_find(delivery->companions->uses.members, delivery->order.cluster);
    const struct companion_kind *kind = companion_kind_named(KIND_CLAIM_TEMPLATE);
    autofree char *path = kube_path(kind->api_version, kind->plural, delivery->namespace, delivery->template);

    if (!member || !member_is_current(member))
        finish(delivery,
               (struct delivery_result){DELIVERY_FAILED, "RequestFailed", "the cluster is not ready"});
    else
        kube_start(member_kube(member), &(struct kube_request){.method = "GET",
                                                               .path = path,
                                                               .timeout = PATIENCE_FOR_TEMPLATE,
                                                               .on_done = on_template,
                                                               .context = delivery});
}

static void await_template(struct delivery *delivery)
{
    if (!delivery->timer)
        delivery->timer = timer_new(delivery->companions->uses.loop, look_for_template, delivery);
    delivery->template_by = clock_steady() + PATIENCE_FOR_TEMPLATE;
    look_for_template(delivery);
}

static void send_companion(struct delivery *delivery)
{
    char *kind = arena_text(&delivery->arena, json_object_iter_key(json_object_iter(delivery->left))),
         *name = strchr(kind, '/');

    json_object_del(delivery->left, kind);
    *name++ = '\0';
    json_t *facts = catalog_find(delivery->companions, delivery->namespace, kind, name),
           *claim = text_equal(kind, KIND_CLAIM) ? facts : NULL;
    const char *home = tree_text(claim, "home"), *owner = tree_text(facts, "owner");
    /* The job may have been taken before the Secret was, or may name it through an account. */
    if (owner && !text_equal(owner, delivery->order.submitter)) {
        finish(delivery,
               (struct delivery_result){DELIVERY_REFUSED, "SecretOfAnother",
                                        FORMAT("Secret %s is for the jobs of %s alone", name, owner)});
        return;
    }
    /* Two jobs that share a new claim can be placed at once. The first decides where its data is. */
    if (home && !delivery->roams && !text_equal(home, delivery->order.cluster)) {
        finish(delivery, (struct delivery_result){DELIVERY_REFUSED, "VolumesElsewhere",
                                                  FORMAT("the data of claim %s is on %s", name, home)});
        return;
    }
    if (claim && !home)
        catalog_set_home(delivery->companions, claim, delivery->order.cluster);
    delivery->template = arena_text(&delivery->arena, tree_text(facts, "claimTemplate"));
    settle(delivery, kind, name, NULL, 0);
}

static void send_piece(struct delivery *delivery)
{
    autofree char *name = code_piece_name(delivery->code, delivery->pieces++);
    size_t first = delivery->parts_sent;

    for (int64_t size = 0; delivery->parts_sent < delivery->part_count &&
                           (size += delivery->parts[delivery->parts_sent].size) <= LARGEST_CODE_PIECE;)
        delivery->parts_sent++;
    settle(delivery, "ConfigMap", name, delivery->parts + first, delivery->parts_sent - first);
}

static void go_on(void *context, const struct delivery_result *last)
{
    struct delivery *delivery = context;

    if (last->outcome != DELIVERED || !delivery->order.done)
        finish(delivery, *last);
    else if (delivery->template)
        await_template(delivery);
    else if (json_object_size(delivery->left))
        send_companion(delivery);
    else if (delivery->parts_sent < delivery->part_count)
        send_piece(delivery);
    else
        finish(delivery, (struct delivery_result){DELIVERED});
}

static void on_archive(void *context, const struct store_result *result)
{
    struct delivery *delivery = context;
    bool whole = !delivery->code || result->count;
    int64_t size = 0;

    delivery->parts = arena_alloc(&delivery->arena, (result->count + 1) * sizeof *delivery->parts);
    for (size_t i = 0; i < result->count; i++) {
        const struct part_row *part = &result->parts[i];

        whole &= part->key != NULL;
        size += part->size;
        delivery->parts[i] = (struct part_row){arena_text(&delivery->arena, part->digest), part->size,
                                               arena_text(&delivery->arena, part->key)};
    }
    delivery->part_count = size <= LARGEST_INLINE_CODE ? result->count : 0;
    go_on(delivery, &(struct delivery_result){
                        result->failure ? DELIVERY_FAILED
                        : whole         ? DELIVERED
                                        : DELIVERY_IMPOSSIBLE,
                        "CodeMissing",
                        text_or(result->failure,
                                "the gateway does not have the job's code; submit it again with --workdir")});
}

struct delivery *companions_deliver(struct companions *companions, const struct delivery_order *order)
{
    const struct job *job = order->job;
    json_auto_t *used = companions_of_job(job, json_object_get(companions->catalog, job->namespace));
    const char *code = order->only_to_check ? NULL : job_annotation(job, ANNOTATION_CODE);

    if (!json_object_size(used) && !code)
        return NULL;
    struct delivery *delivery = xcalloc(1, sizeof *delivery);
    struct arena *arena = &delivery->arena;
    delivery->companions = companions;
    delivery->order = (struct delivery_order){arena_text(arena, order->cluster),
                                              arena_text(arena, order->job_id),
                                              arena_text(arena, order->submitter),
                                              NULL,
                                              order->only_to_check,
                                              order->done,
                                              order->context};
    delivery->namespace = arena_text(arena, job->namespace);
    delivery->code = arena_text(arena, code);
    delivery->roams = job_annotation(job, ANNOTATION_VOLUMES) != NULL;
    delivery->left = json_incref(used);
    delivery->names = json_object();
    delivery->copies = json_object();
    store_find_archive(companions->uses.store, job->namespace, text_or(code, ""), on_archive, delivery);
    return delivery;
}

void delivery_abandon(struct delivery *delivery)
{
    if (delivery)
        delivery->order.done = NULL;
}
