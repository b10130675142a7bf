/* One copy in one cluster. An object that this gateway did not make is never changed: every update and
 * deletion names the UID that the ledger has. If that was lost with a reply, the object's managedFields tell
 * who made it, and a dry run shows those with no right to read it. */
#include "api/kube/names.h"
#include "api/render/code.h"
#include "base/crypto/crypto.h"
#include "base/json/arena.h"
#include "base/loop/lock.h"
#include "gateway/companions/state.h"

#include <uthash.h>

#define TIMEOUT (10 * SECOND)
#define PATIENCE_FOR_DELETION (10 * SECOND)
/* For this long, jobs that share a copy take it to be still there. */
#define FRESH (10 * SECOND)
/* The reply to a deletion can have the whole object, and the gateway is to read no Secret. */
#define METADATA_ONLY "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
enum { MOST_REQUESTS = 12 };

struct copy_lock {
    char *key;
    struct lock lock;
    int users;
    UT_hash_handle hh;
};

struct copy {
    struct companions *companions;
    struct copy_order order;
    struct arena arena;
    struct copy_lock *lock;
    struct lock_request turn;
    struct charge slot;
    const char *source;
    const struct companion_kind *kind;
    json_t *object;
    const char *uid;
    int64_t version;
    bool removing, identified, taken, has_receipt;
    /* The copy is of an earlier companion of this name, and so must go before anything else. */
    bool outlived;
    int requests;
    size_t parts_read;
    struct text piece;
    struct delivery_result result;
};

static void create(struct copy *copy);
static void act_on_own(struct copy *copy);
static void identify(struct copy *copy);
static void withdraw_receipt(struct copy *copy);
static void read_row(void *context);

static void leave(struct companions *companions, struct copy_lock *lock)
{
    if (--lock->users)
        return;
    HASH_DEL(companions->locks, lock);
    free(lock->key);
    free(lock);
}

static void end(struct copy *copy)
{
    charge_end(&copy->slot);
    lock_release(&copy->lock->lock);
    leave(copy->companions, copy->lock);
    if (copy->taken && copy->order.taken)
        copy->order.taken(copy->order.context, copy->version);
    else
        copy->order.done(copy->order.context, &copy->result);
    json_decref(copy->result.refusal);
    json_decref(copy->object);
    text_clear(&copy->piece);
    arena_clear(&copy->arena);
    free(copy);
}

static void on_users(void *context, const struct store_result *result)
{
    struct copy *copy = context;
    json_t *jobs = json_object();

    for (size_t i = 0; i < result->count; i++)
        json_object_set_new(jobs, result->keys[i], json_true());
    copy->result.refusal = json_pack(
        "{s:o,s:o,s:o}", "companion", tree_format("%s/%s", copy->kind->name, copy->source), "message",
        tree_format("cluster %s: %s", copy->order.key.cluster, copy->result.message), "jobs", jobs);
    end(copy);
}

/* A job is told of a refusal by its own delivery. One that a review meets is for all the jobs that use the
 * copy. */
static void finish(struct copy *copy)
{
    if (copy->result.outcome == DELIVERY_REFUSED && !copy->order.use.job)
        store_list_jobs_of_copy(copy->companions->uses.store, &copy->order.key, on_users, copy);
    else
        end(copy);
}

static void note(struct copy *copy, int outcome, const char *reason, const char *why)
{
    const struct copy_key *key = &copy->order.key;

    copy->result = (struct delivery_result){outcome, reason,
                                            arena_text(&copy->arena, FORMAT("cannot %s %s %.100s: %.340s",
                                                                            copy->removing        ? "delete"
                                                                            : copy->order.use.job ? "make"
                                                                                                  : "update",
                                                                            key->kind, key->name, why))};
}

static void fail(struct copy *copy, const char *why)
{
    note(copy, DELIVERY_FAILED, "RequestFailed", why);
    finish(copy);
}

static void on_saved(void *context, const struct store_result *result)
{
    struct copy *copy = context;

    if (result->failure)
        fail(copy, result->failure);
    else if (copy->outlived && copy->order.use.job && copy->result.outcome == DELIVERED)
        read_row(copy);
    else
        finish(copy);
}

static void save(struct copy *copy, const char *uid)
{
    const struct copy_key *key = &copy->order.key;
    json_t *facts = catalog_find(copy->companions, key->namespace, key->kind, key->name);

    /* When a claim's copy is removed, any facts under its name are those of a later claim. */
    if (!uid && !copy->removing && tree_is(facts, "home", key->cluster))
        catalog_set_home(copy->companions, facts, NULL);
    if (!uid && copy->removing && tree_get(facts, "stray"))
        catalog_forget(copy->companions, &(struct companion_row){key->namespace, key->kind, key->name});
    if (!uid && !text_equal(key->kind, KIND_CLAIM))
        withdraw_receipt(copy);
    else
        store_save_copy(copy->companions->uses.store, key, uid, copy->version, on_saved, copy);
}

static bool is_kind(const struct copy *copy, const char *kind)
{
    return text_equal(copy->order.key.kind, kind);
}

static const char *gateway_id(const struct copy *copy)
{
    return members_gateway_id(copy->companions->uses.members);
}

static void ask(struct copy *copy, const char *method, const char *path, const json_t *body, kube_done *done)
{
    const struct member *member = members_find(copy->companions->uses.members, copy->order.key.cluster);

    if (!member || !member_is_current(member) || ++copy->requests > MOST_REQUESTS)
        fail(copy, "the cluster is not ready, or the object keeps changing");
    else
        kube_start(member_kube(member),
                   &(struct kube_request){.method = method,
                                          .path = path,
                                          .body = body,
                                          .accept = text_equal(method, "DELETE") ? METADATA_ONLY : NULL,
                                          .timeout = TIMEOUT,
                                          .on_done = done,
                                          .context = copy});
}

static void ask_of_object(struct copy *copy, const char *method, const char *query, const json_t *body,
                          kube_done *done)
{
    bool named = text_equal(method, "PUT") || text_equal(method, "DELETE");
    autofree char *base = kube_path(copy->kind->api_version, copy->kind->plural, copy->order.key.namespace,
                                    named ? copy->order.key.name : NULL);
    autofree char *path = xasprintf("%s?%s", base, query);

    ask(copy, method, path, body, done);
}

static bool is_refusal(const struct kube_reply *reply)
{
    return reply->status / 100 == 4 && reply->status != 401 && reply->status != 429;
}

static void give_up(struct copy *copy, const struct kube_reply *reply)
{
    /* Any other 404, such as that of a namespace, names what is missing. */
    bool unserved = reply->status == 404 && !tree_get(reply->body, "details.kind");

    note(copy, is_refusal(reply) ? DELIVERY_REFUSED : DELIVERY_FAILED,
         reply->status == 422 ? "Invalid" : "AdmissionRefused",
         unserved ? FORMAT("the cluster does not serve %s", copy->kind->api_version) : reply->message);
    /* With no UID, a claim that was refused would keep its jobs to this cluster for nothing. */
    if (reply->status == 403 && !copy->uid && !copy->identified && copy->order.use.job)
        save(copy, NULL);
    else
        finish(copy);
}

/* A receipt that stays is found at the next start. */
static void on_receipt_withdrawn(void *context, const struct kube_reply *reply)
{
    struct copy *copy = context;

    store_save_copy(copy->companions->uses.store, &copy->order.key, NULL, 0, on_saved, copy);
}

static void withdraw_receipt(struct copy *copy)
{
    json_auto_t *receipt = receipt_for(gateway_id(copy), &copy->order.key);

    ask(copy, "DELETE", FORMAT(RECEIPTS_PATH "/%s", tree_text(receipt, "metadata.name")), NULL,
        on_receipt_withdrawn);
}

/* A cluster that refuses receipts still runs jobs, and their MusterJobs then tell of their copies. */
static void on_receipt_left(void *context, const struct kube_reply *reply)
{
    struct copy *copy = context;

    copy->has_receipt = reply->ok || is_refusal(reply);
    if (copy->has_receipt)
        create(copy);
    else
        give_up(copy, reply);
}

static void leave_receipt(struct copy *copy)
{
    json_auto_t *receipt = receipt_for(gateway_id(copy), &copy->order.key);

    ask(copy, "POST", RECEIPTS_PATH, receipt, on_receipt_left);
}

static void let_claim_go(const struct copy *copy)
{
    const struct copy_key *key = &copy->order.key;

    if (is_kind(copy, KIND_CLAIM))
        member_discard_users_of_claim(members_find(copy->companions->uses.members, key->cluster),
                                      key->namespace, key->name);
}

/* The job holds room meanwhile, so it is soon given back, which also tells its owner why. */
static void await_deletion(struct copy *copy, int64_t deleted_at)
{
    let_claim_go(copy);
    note(copy, clock_now() < deleted_at + PATIENCE_FOR_DELETION ? DELIVERY_FAILED : DELIVERY_REFUSED,
         "StillDeleting",
         "its earlier copy is still being deleted; remove the pods or finalizers that hold that in the "
         "cluster");
    finish(copy);
}

static void on_deleted(void *context, const struct kube_reply *reply)
{
    struct copy *copy = context;

    if (!reply->ok && reply->status != 404 && reply->status != 409) {
        give_up(copy, reply);
        return;
    }
    copy->uid = NULL;
    if (reply->ok)
        let_claim_go(copy);
    /* A ledger from a backup has the UID of a copy that may have been made again since. */
    if (copy->removing && reply->status == 409 && !copy->identified && !is_kind(copy, KIND_CLAIM))
        identify(copy);
    else if (copy->removing)
        save(copy, NULL);
    else
        create(copy);
}

static void delete_own(struct copy *copy)
{
    json_auto_t *options = json_pack("{s:{s:s}}", "preconditions", "uid", copy->uid);

    ask_of_object(copy, "DELETE", "propagationPolicy=Background", options, on_deleted);
}

static void on_identified(void *context, const struct kube_reply *reply)
{
    struct copy *copy = context;
    const json_t *object =
        copy->kind->is_fixed ? json_array_get(tree_get(reply->body, "items"), 0) : reply->body;
    bool is_own = reply->ok && tree_find(tree_get(object, "metadata.managedFields"), "manager",
                                         FORMAT("muster-%s", gateway_id(copy)));

    if (!reply->ok && (!is_refusal(reply) || reply->status == 403)) {
        give_up(copy, reply);
    } else if (is_own && tree_get(object, "metadata.deletionTimestamp") && !copy->removing) {
        await_deletion(copy, tree_time(object, "metadata.deletionTimestamp"));
    } else if (is_own) {
        copy->uid = arena_text(&copy->arena, tree_text(object, "metadata.uid"));
        act_on_own(copy);
    } else if ((reply->ok ? !object : reply->status == 404) && !copy->removing) {
        create(copy);
    } else {
        /* A job may use any account of its namespace, and an admin makes one to give it rights. */
        if (!copy->removing && !is_kind(copy, KIND_ACCOUNT))
            note(copy, DELIVERY_REFUSED, "NameInUse",
                 "the cluster has one of that name that Muster did not make; rename yours, or to use the "
                 "cluster's, delete yours at "
                 "the gateway and send the job alone");
        save(copy, NULL);
    }
}

static void identify(struct copy *copy)
{
    copy->identified = true;
    json_object_del(tree_get(copy->object, "metadata"), "uid");
    if (copy->kind->is_fixed)
        ask_of_object(copy, "GET", FORMAT("fieldSelector=metadata.name%%3D%s", copy->order.key.name), NULL,
                      on_identified);
    /* What the copy holds may not be known, and an update would then be invalid. This deletion changes
     * nothing, and gives the object's metadata because it would add a finalizer. */
    else if (copy->removing)
        ask_of_object(copy, "DELETE", "dryRun=All&propagationPolicy=Orphan", NULL, on_identified);
    else
        ask_of_object(copy, "PUT", "dryRun=All&fieldManager=muster-probe", copy->object, on_identified);
}

/* Only a name that is taken shows that the new content is valid, and that a field of it merely cannot change.
 */
static void on_replacement_tried(void *context, const struct kube_reply *reply)
{
    if (reply->ok || reply->status == 409)
        delete_own(context);
    else
        give_up(context, reply);
}

static void try_replacement(struct copy *copy)
{
    json_object_del(tree_get(copy->object, "metadata"), "uid");
    ask_of_object(copy, "POST", "dryRun=All", copy->object, on_replacement_tried);
}

static void on_updated(void *context, const struct kube_reply *reply)
{
    struct copy *copy = context;

    if (reply->ok)
        save(copy, copy->uid);
    else if (reply->status == 422)
        try_replacement(copy);
    else if (reply->status == 409)
        identify(copy);
    else if (reply->status == 404)
        create(copy);
    else
        give_up(copy, reply);
}

static void act_on_own(struct copy *copy)
{
    if (copy->removing) {
        delete_own(copy);
    } else if (copy->kind->is_fixed) {
        save(copy, copy->uid);
    } else {
        tree_set(copy->object, "metadata.uid", json_string(copy->uid));
        ask_of_object(copy, "PUT", FORMAT("fieldManager=muster-%s", gateway_id(copy)), copy->object,
                      on_updated);
    }
}

static void on_created(void *context, const struct kube_reply *reply)
{
    struct copy *copy = context;

    if (reply->ok)
        save(copy, tree_text(reply->body, "metadata.uid"));
    else if (reply->status != 409)
        give_up(copy, reply);
    else if (copy->uid && !copy->kind->is_fixed)
        act_on_own(copy);
    else
        identify(copy);
}

static void create(struct copy *copy)
{
    if (!copy->has_receipt) {
        leave_receipt(copy);
        return;
    }
    json_object_del(tree_get(copy->object, "metadata"), "uid");
    ask_of_object(copy, "POST", FORMAT("fieldManager=muster-%s", gateway_id(copy)), copy->object, on_created);
}

/* A binding that names an account that does not exist would give its rights to whoever makes one. */
static void on_account_tried(void *context, const struct kube_reply *reply)
{
    struct copy *copy = context;

    if (reply->status == 409) {
        identify(copy);
    } else if (!reply->ok) {
        give_up(copy, reply);
    } else {
        note(copy, DELIVERY_REFUSED, "AdmissionRefused",
             "a role is bound to that name there, so only the cluster's admin may make it; ask for that, or "
             "rename it");
        save(copy, NULL);
    }
}

static bool binds_account(const struct copy *copy, const json_t *binding)
{
    const struct copy_key *key = &copy->order.key;

    TREE_EACH(subject, tree_get(binding, "subjects"))
        if (tree_is(subject, "kind", KIND_ACCOUNT)
                ? tree_is(subject, "name", key->name) &&
                      text_equal(
                          text_or(tree_text(subject, "namespace"), tree_text(binding, "metadata.namespace")),
                          key->namespace)
                : tree_is(subject, "name", FORMAT("system:serviceaccount:%s:%s", key->namespace, key->name)))
            return true;
    return false;
}

static void on_bindings(void *context, const struct kube_reply *reply)
{
    struct copy *copy = context;
    bool bound = false;

    TREE_EACH(binding, tree_get(reply->body, "items"))
        bound |= binds_account(copy, binding);
    if (!reply->ok)
        give_up(copy, reply);
    else if (bound)
        ask_of_object(copy, "POST", "dryRun=All", copy->object, on_account_tried);
    else if (tree_is(reply->body, "kind", "RoleBindingList"))
        ask(copy, "GET", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", NULL, on_bindings);
    else
        create(copy);
}

static void read_piece(struct copy *copy);

static void on_part(void *context, const struct blob_result *result)
{
    struct copy *copy = context;

    if (result->absent) {
        store_lose_part(copy->companions->uses.store, copy->order.key.namespace,
                        &copy->order.parts[copy->parts_read]);
        note(copy, DELIVERY_IMPOSSIBLE, "CodeMissing",
             "the blob store has lost the job's code; submit it again with --workdir");
        finish(copy);
    } else if (result->failure) {
        note(copy, DELIVERY_REFUSED, "CodeUnavailable", result->failure);
        finish(copy);
    } else {
        text_add(&copy->piece, result->bytes, result->length);
        copy->parts_read++;
        read_piece(copy);
    }
}

static void read_piece(struct copy *copy)
{
    if (copy->parts_read < copy->order.part_count) {
        blobs_get(copy->companions->uses.blobs, copy->order.parts[copy->parts_read].key, false, on_part,
                  copy);
        return;
    }
    autofree char *encoded = crypto_base64(copy->piece.data, copy->piece.length);
    tree_set(copy->object, "binaryData.piece", json_string(encoded));
    create(copy);
}

static void on_row(void *context, const struct store_result *result)
{
    struct copy *copy = context;
    const struct copy_key *key = &copy->order.key;
    const struct copy_row *row = result->copies;

    copy->taken = result->answer == STORE_NAME_TAKEN;
    copy->version = result->version;
    if (copy->taken)
        note(copy, DELIVERY_REFUSED, "NameInUse", "another job there has other content under that name");
    if (!row) {
        copy->outlived = false;
        on_saved(copy, result);
        return;
    }
    json_auto_t *wanted =
        row->body ? companions_open(copy->companions, &(struct companion_row){key->namespace, key->kind,
                                                                              row->source, row->body})
                  : NULL;
    json_auto_t *bare = json_pack("{s:s,s:s,s:{s:s}}", "apiVersion", copy->kind->api_version, "kind",
                                  key->kind, "metadata", "name", key->name);
    bool fresh = row->uid && row->version == row->wanted_version && clock_now() < row->checked_at + FRESH;

    json_decref(copy->object);
    copy->source = arena_text(&copy->arena, row->source);
    copy->outlived = row->is_outlived;
    copy->identified = false;
    copy->object = companion_copy(wanted ? wanted : bare, gateway_id(copy));
    tree_set(copy->object, "metadata.name", json_string(key->name));
    copy->uid = arena_text(&copy->arena, row->uid);
    copy->has_receipt = row->uid || is_kind(copy, KIND_CLAIM);
    copy->version = row->wanted_version;
    copy->removing =
        copy->outlived || (!copy->order.use.job && !row->used && !(is_kind(copy, KIND_CLAIM) && row->body));
    if (row->body && !wanted && !copy->removing)
        note(copy, DELIVERY_REFUSED, "SecretUnreadable",
             "the gateway lacks the key that it was sealed with; send it again");
    if (copy->removing)
        (copy->uid ? delete_own : identify)(copy);
    else if (copy->order.parts && !fresh)
        read_piece(copy);
    else if (fresh || !wanted || (!copy->order.use.job && !row->used))
        finish(copy);
    else if (is_kind(copy, KIND_ACCOUNT))
        ask(copy, "GET", "/apis/rbac.authorization.k8s.io/v1/rolebindings", NULL, on_bindings);
    else
        create(copy);
}

static void read_row(void *context)
{
    struct copy *copy = context;

    store_find_copy(copy->companions->uses.store, &copy->order.key, &copy->order.use, on_row, copy);
}

static void on_turn(void *context)
{
    struct copy *copy = context;
    const struct copy_key *key = &copy->order.key;

    copy->slot = (struct charge){.start = read_row, .context = copy};
    if (shares_ask(copy->companions->copy_slots, (struct share_holder){key->namespace, key->cluster}, 1,
                   &copy->slot))
        read_row(copy);
}

void copy_settle(struct companions *companions, const struct copy_order *order)
{
    struct copy *copy = xcalloc(1, sizeof *copy);
    const struct copy_key *key = &order->key;
    autofree char *name = xasprintf("%s/%s/%s/%s", key->cluster, key->namespace, key->kind, key->name);
    struct arena *arena = &copy->arena;

    *copy = (struct copy){companions, *order, .turn = {true, on_turn, copy},
                          .kind = companion_kind_named(key->kind)};
    copy->order.key = (struct copy_key){arena_text(arena, key->cluster), arena_text(arena, key->namespace),
                                        copy->kind->name, arena_text(arena, key->name)};
    HASH_FIND_STR(companions->locks, name, copy->lock);
    if (!copy->lock) {
        copy->lock = xcalloc(1, sizeof *copy->lock);
        copy->lock->key = xstrdup(name);
        HASH_ADD_KEYPTR(hh, companions->locks, copy->lock->key, strlen(name), copy->lock);
    }
    copy->lock->users++;
    lock_acquire(&copy->lock->lock, &copy->turn);
}
