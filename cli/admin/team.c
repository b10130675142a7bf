#include "base/url.h"
#include "cli/admin/queue_settings.h"
#include "cli/terminal/command.h"
#include "cli/terminal/output.h"

/* `create` waits this long for the namespaces. */
#define PATIENCE (5 * SECOND)

static bool is_being_made(const json_t *team)
{
    return tree_find(tree_get(team, "clusters"), "message", "it is being made") != NULL;
}

static void warn_of_clusters(const json_t *team, const char *what)
{
    TREE_EACH(cluster, tree_get(team, "clusters"))
        if (tree_text(cluster, "message"))
            print_line(stderr, "warning: cluster %s %s the namespace %s: %s", tree_text(cluster, "name"),
                       what, tree_text(team, "name"), tree_text(cluster, "message"));
}

static int run_create(const struct invocation *invocation)
{
    const char *name = invocation->arguments[0];
    json_auto_t *settings = json_pack("{s:o}", "name", tree_string(name));
    client_auto client = {0};
    int status = queue_settings_read(invocation, settings);

    if (status != EXIT_DONE)
        return status;
    json_auto_t *team = client_open(&client) ? client_call(&client, "POST", "/v1/teams", settings) : NULL;
    if (!team)
        return EXIT_FAILED;
    queue_settings_warn(name, team);
    for (int64_t until = clock_steady() + PATIENCE; is_being_made(team) && clock_steady() < until;) {
        client_sleep(POLL_INTERVAL / 2);
        json_auto_t *list = client_call(&client, "GET", "/v1/teams", NULL);
        json_object_update(team, tree_find(tree_get(list, "items"), "name", name));
    }
    warn_of_clusters(team, "lacks");
    if (wants_json(invocation))
        print_json(team);
    else
        print_line(
            stdout,
            "team %s created; give each member a token with `muster token create NAME --role user -n %s`",
            name, name);
    return EXIT_DONE;
}

static int run_list(const struct invocation *invocation)
{
    return client_print_list(
        invocation, "/v1/teams", "NAME USED GUARANTEED CAP RUNNING WAITING",
        "name queue.gpus.used queue.gpus.guaranteed queue.gpus.cap queue.running queue.waiting");
}

static int run_delete(const struct invocation *invocation)
{
    autofree char *name = url_escape(invocation->arguments[0]);
    json_auto_t *team = client_call_once("DELETE", FORMAT("/v1/teams/%s", name), NULL);

    if (!team)
        return EXIT_FAILED;
    warn_of_clusters(team, "keeps");
    if (wants_json(invocation))
        print_json(team);
    else
        print_line(stdout,
                   "team %s deleted; tokens have lost its namespace, and those with no other are revoked",
                   invocation->arguments[0]);
    return EXIT_DONE;
}

const struct command command_team_create = {
    "team create",
    "NAME",
    "Make a namespace in every cluster, and a queue that its jobs must use",
    1,
    1,
    run_create,
    {CAP_FLAG, GUARANTEE_FLAG, PARENT_FLAG, OUTPUT_FLAG}};
const struct command command_team_list = {"team list", "",           "Show each team's GPUs and jobs", 0, 0,
                                          run_list,    {OUTPUT_FLAG}};
const struct command command_team_delete = {
    "team delete",
    "NAME",
    "Delete a team that has no unfinished job, and its namespace where that holds no data",
    1,
    1,
    run_delete,
    {OUTPUT_FLAG}};
