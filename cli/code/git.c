#include "cli/code/git.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GIT_NO = 1, GIT_FAILED = 128 };

bool git_is_top(const char *folder)
{
    autofree char *objects = xasprintf("%s.git/objects", folder);

    /* In a submodule or a linked work tree, .git is a file. */
    return access(objects, F_OK) == 0 || errno == ENOTDIR;
}

/* A file name need not be UTF-8, so no key is checked for that. */
static void add_path(json_t *set, const char *path, size_t length)
{
    json_object_setn_new_nocheck(set, path, length, json_true());
}

static void read_paths(FILE *output, const char *folder, json_t *paths, json_t *parents)
{
    autofree char *name = NULL;

    rewind(output);
    for (size_t size = 0; getdelim(&name, &size, '\0', output) > 0;) {
        autofree char *path = xasprintf("%s%s", folder, name);
        size_t length = strlen(path) - text_ends(path, "/");

        add_path(paths, path, length);
        for (size_t at = strlen(folder); at < length; at++)
            if (path[at] == '/')
                add_path(parents, path, at);
    }
}

/* Returns git's exit status. Git itself says what has gone wrong, on standard error. */
static int run(const char *folder, const char *words, json_t *paths, json_t *parents)
{
    autofree char *line = xstrdup(words);
    char *arguments[12] = {"git", "-C", (char *)folder}, *rest = line;
    FILE *output = tmpfile();
    posix_spawn_file_actions_t actions;
    int status = -1;
    pid_t pid;

    if (!output)
        return GIT_FAILED;
    for (size_t i = 3; rest; i++)
        arguments[i] = strsep(&rest, " ");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
    if (posix_spawnp(&pid, "git", &actions, NULL, arguments, environ) == 0)
        waitpid(pid, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    read_paths(output, folder, paths, parents);
    fclose(output);
    return WIFEXITED(status) ? WEXITSTATUS(status) : GIT_FAILED;
}

bool git_list(struct git_listing *listing, const char *folder, struct error *error)
{
    int status = git_is_top(folder) ? GIT_NO : run(folder, "check-ignore --quiet .", NULL, NULL);

    if (status == 0)
        return true;
    json_auto_t *parents = json_object();
    *listing = (struct git_listing){json_object(), json_object()};
    if (status != GIT_NO || run(folder, "ls-files -z --cached", listing->tracked, listing->tracked) ||
        run(folder, "ls-files -z --others --ignored --exclude-standard --directory", listing->ignored,
            parents))
        return error_set(error,
                         "%.200s is in a git repository, and git could not list its files; install git, or "
                         "make `git status` work there",
                         folder);
    /* Git also lists a folder that no pattern names if all that is in it is ignored. */
    TREE_EACH_FIELD(parent, parents)
        json_object_del(listing->ignored, parent.key);
    return true;
}

void git_listing_clear(struct git_listing *listing)
{
    json_decref(listing->tracked);
    json_decref(listing->ignored);
}
