#pragma once

#include "cli/terminal/command.h"

extern const struct command command_submit, command_get, command_why, command_events, command_logs,
    command_wait, command_scale, command_suspend, command_resume, command_cancel, command_delete,
    command_lint, command_render, command_cluster_add, command_cluster_list, command_cluster_drain,
    command_cluster_undrain, command_cluster_remove, command_queue_apply, command_queue_list,
    command_queue_delete, command_usage, command_gateway, command_operator, command_manifests,
    command_cluster_lost, command_token_create, command_token_list, command_token_revoke, command_whoami,
    command_kubeconfig, command_namespace_allow, command_namespace_restrict, command_namespace_list,
    command_audit, command_doctor, command_backup, command_credentials, command_manual, command_completion,
    command_run_job, command_rerun, command_apply, command_describe, command_move, command_exec,
    command_port_forward, command_copy, command_companion_list, command_companion_delete, command_unpack,
    command_node_list, command_node_cordon, command_node_uncordon, command_login, command_logout,
    command_token_print, command_token_rotate, command_queue_set, command_queue_export, command_cluster_set,
    command_team_create, command_team_list, command_team_delete, command_store_copy, command_restore;
/* All of them, and then NULL. */
extern const struct command *const commands[];

/* release.c: `muster restore --release`. */
int release_restored(const struct invocation *invocation);

/* served.c */
struct kind;
#define SERVE_FLAG                                                                         \
    {                                                                                      \
        "serve", 0, "KIND,...",                                                            \
            "kinds for the operator to reconcile itself, such as pytorchjobs.kubeflow.org" \
    }
/* The kinds that --serve names, in a new array. Returns false after printing why not. */
bool served_kinds(const struct invocation *invocation, const struct kind ***served, size_t *count);
