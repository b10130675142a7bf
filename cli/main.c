#include "cli/terminal/manual.h"
#include "cli/terminal/output.h"

#include <curl/curl.h>
#include <unistd.h>

/* jemalloc reads this. By default each thread has an arena, which keeps for ten seconds what large trees have
 * left, and those would add up. */
const char *malloc_conf = "narenas:1,dirty_decay_ms:1000";

extern const struct command command_submit, command_get, command_why, command_events, command_logs,
    command_wait, command_scale, command_suspend, command_resume, command_cancel, command_delete,
    command_lint, command_render, command_cluster_add, command_cluster_list, command_cluster_drain,
    command_cluster_undrain, command_cluster_remove, command_queue_apply, command_queue_list,
    command_queue_delete, command_usage, command_gateway, command_operator, command_manifests,
    command_cluster_lost, command_token_create, command_token_list, command_token_revoke, command_whoami,
    command_kubeconfig, command_namespace_allow, command_namespace_restrict, command_namespace_list,
    command_audit, command_doctor, command_backup, command_credentials, command_run_job, command_rerun,
    command_apply, command_describe, command_move, command_exec, command_port_forward, command_copy,
    command_companion_list, command_companion_delete, command_unpack, command_node_list, command_node_cordon,
    command_node_uncordon, command_login, command_logout, command_token_print, command_token_rotate,
    command_queue_set, command_queue_export, command_cluster_set, command_team_create, command_team_list,
    command_team_delete, command_profile_apply, command_profile_list, command_profile_delete,
    command_store_copy, command_restore;

static int run_manual(const struct invocation *invocation);
static int run_completion(const struct invocation *invocation);

static const struct command command_manual = {"manual", "", "Print the man page, as roff", 0, 0, run_manual};
static const struct command command_completion = {
    "completion", "bash|zsh|fish", "Print completions for a shell to source", 1, 1, run_completion};

static const struct command *const commands[] = {
    &command_run_job,
    &command_submit,
    &command_apply,
    &command_rerun,
    &command_get,
    &command_describe,
    &command_why,
    &command_events,
    &command_logs,
    &command_exec,
    &command_port_forward,
    &command_copy,
    &command_wait,
    &command_move,
    &command_scale,
    &command_suspend,
    &command_resume,
    &command_cancel,
    &command_delete,
    &command_lint,
    &command_render,
    &command_companion_list,
    &command_companion_delete,
    &command_cluster_add,
    &command_cluster_set,
    &command_cluster_list,
    &command_cluster_drain,
    &command_cluster_undrain,
    &command_cluster_lost,
    &command_cluster_remove,
    &command_node_list,
    &command_node_cordon,
    &command_node_uncordon,
    &command_team_create,
    &command_team_list,
    &command_team_delete,
    &command_queue_apply,
    &command_queue_set,
    &command_queue_export,
    &command_queue_list,
    &command_queue_delete,
    &command_profile_apply,
    &command_profile_list,
    &command_profile_delete,
    &command_usage,
    &command_token_create,
    &command_token_list,
    &command_token_rotate,
    &command_token_revoke,
    &command_token_print,
    &command_login,
    &command_logout,
    &command_whoami,
    &command_kubeconfig,
    &command_namespace_allow,
    &command_namespace_restrict,
    &command_namespace_list,
    &command_audit,
    &command_doctor,
    &command_backup,
    &command_restore,
    &command_store_copy,
    &command_credentials,
    &command_gateway,
    &command_operator,
    &command_manifests,
    &command_unpack,
    &command_manual,
    &command_completion,
    NULL,
};

static int run_manual(const struct invocation *invocation)
{
    return manual_print(commands);
}

static int run_completion(const struct invocation *invocation)
{
    return manual_print_completion(commands, invocation);
}

static void print_commands(const char *prefix)
{
    table_auto table = {0};

    printf("Muster runs training jobs across Kubernetes clusters.\n\nUsage: muster COMMAND [--help]\n\n");
    for (size_t i = 0; commands[i]; i++) {
        if (!text_starts(commands[i]->name, prefix))
            continue;
        table_cell(&table, "  %s", commands[i]->name);
        table_cell(&table, "%s", commands[i]->summary);
        table_end_row(&table);
    }
    table_print(&table);
    printf("\nClients read MUSTER_SERVER, MUSTER_TOKEN and MUSTER_CA, else ~/.config/muster/config.yaml.\n");
}

static bool asks_for_help(const char *word)
{
    return text_equal(word, "--help") || text_equal(word, "-h") || text_equal(word, "help");
}

static int dispatch(int argc, char **argv)
{
    const char *first = argc > 1 ? argv[1] : "", *second = argc > 2 ? argv[2] : "";
    bool is_group = false;

    for (size_t i = 0; commands[i]; i++)
        is_group |= text_starts(commands[i]->name, FORMAT("%s ", first));
    autofree char *name = is_group ? xasprintf("%s %s", first, second) : xstrdup(first);
    const char *last = is_group ? second : first;
    const struct command *nearest = commands[0];

    if (text_equal(first, "version") || text_equal(first, "--version"))
        return puts("muster " MUSTER_VERSION) < 0;
    if (!*last || asks_for_help(last)) {
        print_commands(is_group ? FORMAT("%s ", first) : "");
        return *last ? EXIT_DONE : EXIT_USAGE;
    }
    for (size_t i = 0; commands[i]; i++) {
        if (text_equal(commands[i]->name, name))
            return command_run(commands[i], argc - 1 - is_group, argv + 1 + is_group);
        if (text_distance(commands[i]->name, name) < text_distance(nearest->name, name))
            nearest = commands[i];
    }
    fail("unknown command \"%s\"; did you mean \"%s\"? `muster --help` lists them", name, nearest->name);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    /* Both are seeded before any thread starts. random() only spreads out retries. */
    json_object_seed(0);
    srandom((unsigned)getpid());
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return fail("cannot start libcurl");
    int status = dispatch(argc, argv);
    return fflush(stdout) == 0 && !ferror(stdout) ? status : fail("cannot write the output");
}
