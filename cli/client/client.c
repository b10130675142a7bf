#include "cli/client/client.h"

#include "api/schema/schema.h"
#include "base/file.h"
#include "base/json/document.h"
#include "base/url.h"
#include "cli/client/sign_in.h"
#include "cli/terminal/output.h"

#include <unistd.h>

static const char *from_environment(const char *name, const char *fallback)
{
    const char *value = getenv(name);

    return value && *value ? value : fallback;
}

static char *read_address(const char *word)
{
    return xstrndup(word, strlen(word) - text_ends(word, "/"));
}

static bool read_addresses(struct client *client, const char *given)
{
    autofree char *copy = xstrdup(given);
    text_auto all = {0};

    for (char *rest = copy, *word; (word = strsep(&rest, ", "));) {
        if (!*word)
            continue;
        if (!url_is_http(word))
            return !fail("the server \"%s\" must start with https:// or http://, and name a host and a valid "
                         "port, if any",
                         word);
        autofree char *address = read_address(word);
        text_join(&all, ",", "%s", address);
    }
    client->addresses = text_take(&all);
    client->server = xstrndup(client->addresses, strcspn(client->addresses, ","));
    return *client->server || !fail("the server \"%s\" must start with https:// or http://", given);
}

bool client_open(struct client *client)
{
    const char *folder = from_environment("XDG_CONFIG_HOME", NULL);
    client->folder =
        xasprintf("%s%s/muster", text_or(folder, from_environment("HOME", "")), folder ? "" : "/.config");
    autofree char *path = xasprintf("%s/config.yaml", client->folder);
    struct error error;
    json_auto_t *config = access(path, F_OK) == 0 ? document_read_one(path, &error) : json_object();
    findings_auto findings = {0};

    if (!config)
        return !fail("%s", error.text);
    schema_check(config, "ClientConfig", "", &findings);
    autofree char *faults = findings_summary(&findings);
    if (findings.errors)
        return !fail("%s: %s", path, faults);

    const char *server = from_environment("MUSTER_SERVER", tree_text(config, "server"));
    autofree char *configured_ca =
        tree_text(config, "ca") ? file_beside(path, tree_text(config, "ca")) : NULL;
    const char *ca = from_environment("MUSTER_CA", configured_ca);
    if (!server)
        return !fail(
            "no gateway is set; export MUSTER_SERVER and MUSTER_TOKEN, or put `server` and `token` in %s",
            path);
    if (!read_addresses(client, server))
        return false;
    if (ca && !(client->ca = file_read_text(ca, &error)))
        return !fail("%s", error.text);
    client->ca_file = xstrdup(ca);
    client->token = xstrdup(from_environment("MUSTER_TOKEN", tree_text(config, "token")));
    if (client->token)
        text_trim_end(client->token);
    client->loop = loop_create();
    client->http = http_client_create(client->loop);
    client_find_leader(client);
    return client->token || client->signs_in || sign_in_resume(client);
}

void client_close(struct client *client)
{
    if (client->http)
        http_client_destroy(client->http);
    if (client->loop)
        event_base_free(client->loop);
    free(client->addresses);
    free(client->folder);
    free(client->ca_file);
    free(client->server);
    free(client->token);
    free(client->ca);
}

json_t *client_try(struct client *client, struct call *call)
{
    if (client->refresh_at && !call->anonymous && clock_now() >= client->refresh_at)
        sign_in_resume(client);
    return call_make(client, call);
}

json_t *client_call(struct client *client, const char *method, const char *path, const json_t *body)
{
    struct call call = {.method = method, .path = path, .body = body};
    json_auto_t *reply = client_try(client, &call);

    if (call.status / 100 == 2)
        return json_incref(reply);
    fail("%s", tree_text(reply, "detail"));
    return NULL;
}

json_t *client_call_once(const char *method, const char *path, const json_t *body)
{
    client_auto client = {0};

    return client_open(&client) ? client_call(&client, method, path, body) : NULL;
}

int client_print_rows(const struct invocation *invocation, const char *path, const char *header,
                      const char *fields, void (*add_cells)(struct table *table, const json_t *item))
{
    json_auto_t *list = client_call_once("GET", path, NULL);
    table_auto table = {0};

    if (!list)
        return EXIT_FAILED;
    table_header(&table, header);
    TREE_EACH(item, tree_get(list, "items")) {
        table_fields(&table, item, fields);
        if (add_cells)
            add_cells(&table, item);
        table_end_row(&table);
    }
    if (wants_json(invocation))
        print_json(list);
    else
        table_print(&table);
    if (tree_text(list, "next") && !wants_json(invocation))
        print_line(stderr, "for more, add --cursor %s", tree_text(list, "next"));
    return EXIT_DONE;
}

int client_print_list(const struct invocation *invocation, const char *path, const char *header,
                      const char *fields)
{
    return client_print_rows(invocation, path, header, fields, NULL);
}
