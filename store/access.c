/* Who may do what, and who did. */
#include "store/threads.h"

static json_t *token_parameters(const json_t *token)
{
    json_t *parameters = json_deep_copy(token);

    tree_set(parameters, "namespaces", store_text(tree_get(token, "namespaces")));
    return parameters;
}

static json_t *save_token(struct database *database, json_t *parameters)
{
    return database_row(database, tree_get(parameters, "hash") ? "save_token" : "remove_token", parameters);
}

bool store_save_first_token(struct store *store, const json_t *token, struct error *error)
{
    json_auto_t *parameters = token_parameters(token);

    database_begin(store->database);
    database_run(store->database, "save_token", parameters);
    return database_end(store->database, error);
}

void store_save_token(struct store *store, const json_t *token, store_done *done, void *context)
{
    worker_submit(store->writer, save_token, token_parameters(token), done, context);
}

static json_t *set_privileged(struct database *database, json_t *parameters)
{
    return database_row(database, "set_privileged", parameters);
}

void store_set_privileged(struct store *store, const char *namespace, bool privileged, store_done *done,
                          void *context)
{
    worker_submit(store->writer, set_privileged,
                  json_pack("{s:s,s:b}", "name", namespace, "privileged", privileged), done, context);
}

void store_attribute(struct store *store, const struct audit_record *record)
{
    worker_attribute(store->writer,
                     json_pack("{s:I,s:o,s:o,s:s,s:o,s:o}", "now", (json_int_t)clock_now(), "actor",
                               tree_string(record->actor), "address", tree_string(record->address), "action",
                               record->action, "subject", tree_string(record->subject), "detail",
                               tree_string(text_or(record->detail, ""))));
}

static json_t *list_audit(struct database *database, json_t *parameters)
{
    return database_rows(database, "audit", parameters);
}

void store_list_audit(struct store *store, const char *actor, const char *subject, int64_t before, int limit,
                      store_done *done, void *context)
{
    worker_submit(store->reader, list_audit,
                  json_pack("{s:o*,s:o*,s:I,s:i}", "actor", tree_string(actor), "subject",
                            tree_string(subject), "before", (json_int_t)before, "limit", limit),
                  done, context);
}
