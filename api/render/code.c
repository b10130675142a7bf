#include "api/render/code.h"

#include "api/render/wiring.h"

#include <string.h>

#define PIECES_VOLUME "muster-archive"
#define AWAIT_FLAG "--await="

bool code_is_digest(const char *text)
{
    enum { DIGEST_LENGTH = 64 };

    return text && strlen(text) == DIGEST_LENGTH && strspn(text, "0123456789abcdef") == DIGEST_LENGTH;
}

char *code_piece_name(const char *digest, int piece)
{
    return xasprintf(CODE_PIECE_PREFIX "%.32s-%d", digest, piece);
}

void code_check_names(const struct job *job, struct findings *findings)
{
    static const char *const lists[] = {"initContainers", "containers"};

    JOB_EACH_ENTRY(role, job)
        for (size_t i = 0; i < ARRAY_LEN(lists); i++)
            TREE_EACH(container, tree_get(tree_get(job->roles[role].template, "spec"), lists[i]))
                if (tree_is(container, "name", CODE_CONTAINER))
                    findings_error(
                        findings,
                        FORMAT("%s.%s[%zu].name", ROLE_PATH(&job->roles[role], ".template.spec"), lists[i],
                               TREE_INDEX(container)),
                        "is the name of the container that brings a job's code; use another, or if a restore "
                        "has recovered this job, submit its own manifest again with --workdir");
}

static void check_containers(json_t *containers, const char *path, struct findings *findings)
{
    TREE_EACH(container, containers) {
        if (tree_find(tree_get(container, "volumeMounts"), "mountPath", CODE_FOLDER) ||
            tree_find(tree_get(container, "volumeMounts"), "mountPath", CODE_FOLDER "/"))
            findings_error(findings, FORMAT("%s[%zu].volumeMounts", path, TREE_INDEX(container)),
                           "mounts " CODE_FOLDER ", where the job's code goes; use another path");
    }
}

void code_check(const struct job *job, struct findings *findings)
{
    JOB_EACH_ENTRY(i, job) {
        const json_t *spec = tree_get(job->roles[i].template, "spec"), *volumes = tree_get(spec, "volumes");

        check_containers(tree_get(spec, "initContainers"),
                         ROLE_PATH(&job->roles[i], ".template.spec.initContainers"), findings);
        check_containers(tree_get(spec, "containers"), ROLE_PATH(&job->roles[i], ".template.spec.containers"),
                         findings);
        if (tree_find(volumes, "name", CODE_CONTAINER) || tree_find(volumes, "name", PIECES_VOLUME))
            findings_error(findings, ROLE_PATH(&job->roles[i], ".template.spec.volumes"),
                           "the names " CODE_CONTAINER " and " PIECES_VOLUME
                           " are for the job's code; use others");
    }
}

static void mount_pieces(json_t *pod, json_t *helper, const char *digest, int pieces)
{
    json_t *sources = json_array();

    for (int i = 0; i < pieces; i++) {
        autofree char *name = code_piece_name(digest, i);

        json_array_append_new(sources, json_pack("{s:{s:s,s:[{s:s,s:o}]}}", "configMap", "name", name,
                                                 "items", "key", "piece", "path", tree_format("%d", i)));
        json_array_append_new(tree_get(helper, "command"), tree_format("/archive/%d", i));
    }
    json_array_append_new(tree_array(pod, "spec.volumes"),
                          json_pack("{s:s,s:{s:o}}", "name", PIECES_VOLUME, "projected", "sources", sources));
    json_array_append_new(tree_get(helper, "volumeMounts"),
                          json_pack("{s:s,s:s}", "name", PIECES_VOLUME, "mountPath", "/archive"));
}

static void wire_role(const struct job *job, int role, const char *digest, int pieces)
{
    json_t *pod = (json_t *)job->roles[role].template;
    struct wiring wiring = {.job = job, .role = role, .pod = pod};
    json_auto_t *helper = json_incref(wiring_helper(&wiring, CODE_CONTAINER, MUSTER_IMAGE, ""));
    json_t *before = tree_get(pod, "spec.initContainers");

    json_array_remove(before, json_array_size(before) - 1);
    json_array_insert(before, 0, helper);
    tree_set(helper, "command", json_pack("[s,s,s]", "muster", "unpack", CODE_FOLDER));
    wiring_volume(&wiring, EVERY_CONTAINER, CODE_CONTAINER, json_pack("{s:{}}", "emptyDir"),
                  json_pack("{s:s}", "mountPath", CODE_FOLDER));
    if (pieces)
        mount_pieces(pod, helper, digest, pieces);
    else
        json_array_append_new(tree_get(helper, "command"), tree_format(AWAIT_FLAG "%s", digest));
    if (!tree_get(wiring_main_container(&wiring), "workingDir"))
        tree_set(wiring_main_container(&wiring), "workingDir", json_string(CODE_FOLDER));
}

void code_wire(const struct job *job, const char *digest, int pieces)
{
    for (int role = 0; role < job->role_count; role++)
        /* Roles can share a template. */
        if (!tree_find(tree_get(job->roles[role].template, "spec.volumes"), "name", CODE_CONTAINER))
            wire_role(job, role, digest, pieces);
}

const char *code_to_await(const json_t *pod)
{
    const json_t *command =
        tree_get(tree_find(tree_get(pod, "spec.initContainers"), "name", CODE_CONTAINER), "command");
    const char *last = json_string_value(json_array_get(command, json_array_size(command) - 1));

    return text_starts(last, AWAIT_FLAG) ? last + strlen(AWAIT_FLAG) : NULL;
}

const char *code_awaited_by(const json_t *pod)
{
    const json_t *helper = tree_find(tree_get(pod, "status.initContainerStatuses"), "name", CODE_CONTAINER);

    return tree_get(helper, "state.running") ? code_to_await(pod) : NULL;
}
