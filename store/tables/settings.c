/* This stores clusters, tokens and grants, and reads all settings back at a start. */
#include "api/check/grants.h"
#include "store/engine/worker.h"

static void field_restore_marks(struct arena *arena, void *row, const struct value *marks)
{
    struct stored_settings *settings = row;

    settings->restored = marks->integer & RESTORE_CLUSTERS_UNHEARD;
    settings->awaits_release = marks->integer & RESTORE_AWAITS_RELEASE;
    settings->blobs_exist = marks->integer & RESTORE_BLOBS_EXIST;
}

#define CLUSTER(member) FIELD(struct cluster_row, member)
#define TOKEN(member) FIELD(struct token_row, member)
LAYOUT(identity_layout, struct stored_settings, FIELD(struct stored_settings, gateway),
       {"restored", field_restore_marks, 0});
LAYOUT(cluster_layout, struct cluster_row, CLUSTER(name), CLUSTER(standing), CLUSTER(kubeconfig),
       CLUSTER(labels), CLUSTER(preference));
LAYOUT(queue_layout, struct queue_row, FIELD(struct queue_row, name), FIELD(struct queue_row, settings));
LAYOUT(token_layout, struct token_row, TOKEN(name), TOKEN(hash), TOKEN(role), TOKEN(namespaces),
       TOKEN(created_at), TOKEN(expires_at));

static json_t *load_grants(struct store_call *call)
{
    size_t count = 0;
    const char **rows = call_values(call, "grants", &count);
    json_t *grants = arena_keep(&call->arena, json_object());

    for (size_t i = 0; i < count; i++) {
        size_t length = strcspn(rows[i], " ");
        autofree char *namespace = xstrndup(rows[i], length);

        json_array_append_new(tree_array(grants, namespace),
                              json_string(rows[i][length] ? rows[i] + length + 1 : GRANT_EVERYTHING));
    }
    return grants;
}

static void load(struct store_call *call)
{
    struct stored_settings *settings = call->context;

    call_row(call, "identity", &identity_layout, settings);
    settings->clusters = call_rows(call, "clusters", &cluster_layout, &settings->cluster_count);
    settings->queues = call_rows(call, "queues", &queue_layout, &settings->queue_count);
    settings->tokens = call_rows(call, "tokens", &token_layout, &settings->token_count);
    settings->grants = load_grants(call);
}

bool store_load_settings(struct store *store, struct arena *arena, struct stored_settings *settings,
                         struct error *error)
{
    autofree struct store_call *call = call_read(load, NULL, settings);

    *settings = (struct stored_settings){0};
    bool loaded = worker_run_here(&store->writer, call, error);
    *arena = call->arena;
    store->awaits_release = settings->awaits_release;
    return loaded && (settings->gateway || error_set(error, "the store is damaged: it has no identity"));
}

bool store_awaits_release(const struct store *store)
{
    return store->awaits_release;
}

struct release {
    struct store *store;
    store_done *done;
    void *context;
};

static void on_released(void *context, const struct store_result *result)
{
    autofree struct release *release = context;

    if (!result->failure)
        release->store->awaits_release = false;
    release->done(release->context, result);
}

void store_release(struct store *store, const struct audit_record *audit, store_done *done, void *context)
{
    struct release *release = xcalloc(1, sizeof *release);
    struct store_call *call = call_write_query("release", audit, on_released, release);

    *release = (struct release){store, done, context};
    call_set_number(call, "cleared", RESTORE_AWAITS_RELEASE);
    worker_submit(&store->writer, call);
}

/* Makes a write of one query, about the thing with this name. */
static struct store_call *write_named(const char *query, const char *name, const struct audit_record *audit,
                                      store_done *done, void *context)
{
    struct store_call *call = call_write_query(query, audit, done, context);

    call_set_text(call, "name", name);
    return call;
}

void store_save_cluster(struct store *store, const struct cluster_row *cluster,
                        const struct audit_record *audit, store_done *done, void *context)
{
    struct store_call *call = write_named("save_cluster", cluster->name, audit, done, context);

    call_set_text(call, "kubeconfig", cluster->kubeconfig);
    call_set_tree(call, "labels", cluster->labels);
    call_set_number(call, "preference", cluster->preference);
    worker_submit(&store->writer, call);
}

void store_set_standing(struct store *store, const char *cluster, enum standing standing,
                        const struct audit_record *audit, store_done *done, void *context)
{
    struct store_call *call = write_named("set_standing", cluster, audit, done, context);

    call_set_number(call, "standing", standing);
    worker_submit(&store->writer, call);
}

void store_remove_cluster(struct store *store, const char *name, const struct audit_record *audit,
                          store_done *done, void *context)
{
    worker_submit(&store->writer, write_named("remove_cluster", name, audit, done, context));
}

void store_save_token(struct store *store, const struct token_row *token, const struct audit_record *audit,
                      store_done *done, void *context)
{
    struct store_call *call =
        write_named(token->hash ? "save_token" : "remove_token", token->name, audit, done, context);

    call_set_text(call, "hash", token->hash);
    call_set_text(call, "role", token->role);
    call_set_tree(call, "namespaces", token->namespaces);
    call_set_number(call, "createdAt", token->created_at);
    call_set_number(call, "expiresAt", token->expires_at);
    worker_submit(&store->writer, call);
}

static void set_grants(struct store_call *call)
{
    json_auto_t *grants = tree_parse(call_text(call, "grants"));
    const char *namespace = call_text(call, "name");

    call_run(call, "remove_grants");
    TREE_EACH(grant, grants) {
        const char *text = json_string_value(grant);

        call_set_text(call, "row",
                      text_equal(text, GRANT_EVERYTHING) ? namespace : FORMAT("%s %s", namespace, text));
        call_run(call, "add_grant");
    }
}

void store_set_grants(struct store *store, const char *namespace, const struct string_list *grants,
                      const struct audit_record *audit, store_done *done, void *context)
{
    struct store_call *call = call_write(set_grants, audit, done, context);

    call_set_text(call, "name", namespace);
    call_set_list(call, "grants", grants);
    worker_submit(&store->writer, call);
}
