#include "cli/code/folder.h"

#include "cli/code/git.h"
#include "cli/code/personal.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct folder_walk {
    struct folder *folder;
    bool ignoring;
    size_t most;
    struct ignore_rules of_git, of_muster, personal;
    struct error *error;
};

enum verdict {
    SENT,
    IGNORED,
    WITHHELD,     /* The entry is personal, or inside a folder that is. */
    BROUGHT_BACK, /* The entry is personal, and .musterignore names it or a personal folder that it is in. */
};

/* A scope is what a folder passes on to its entries. */
struct scope {
    const struct git_listing *git; /* The listing is empty outside a repository. */
    enum verdict verdict;
};

static enum verdict judge(const struct folder_walk *walk, struct scope scope, const char *path,
                          const struct stat *status)
{
    bool is_folder = S_ISDIR(status->st_mode);
    enum ignore_verdict own = ignore_judge(&walk->of_muster, path, is_folder);
    bool git_ignores = scope.git->ignored ? json_object_get(scope.git->ignored, path) != NULL
                                          : ignore_judge(&walk->of_git, path, is_folder) == IGNORE_LEFT_OUT;

    if (text_ends(path, "/.git") || own == IGNORE_LEFT_OUT || (own == IGNORE_UNMATCHED && git_ignores))
        return IGNORED;
    if (scope.verdict == BROUGHT_BACK)
        return BROUGHT_BACK;
    if ((!is_folder && json_object_get(scope.git->tracked, path)) ||
        (scope.verdict == SENT && !personal_matches(&walk->personal, path, status)))
        return SENT;
    return own == IGNORE_NAMED ? BROUGHT_BACK : WITHHELD;
}

static int is_own_entry(const struct dirent *entry)
{
    return !text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..");
}

static int compare_names(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool walk_folder(struct folder_walk *walk, struct scope scope, const char *path);

static void drop_withheld(struct folder *folder, size_t kept)
{
    while (folder->withheld_count > kept)
        free(folder->withheld[--folder->withheld_count]);
}

static bool visit(struct folder_walk *walk, struct scope scope, const char *parent, const char *name)
{
    struct folder *folder = walk->folder;
    autofree char *path = xasprintf("%s%s", parent, name);
    autofree char *inside = xasprintf("%s/", path);
    struct stat status;

    if (lstat(path, &status) != 0)
        return error_set(walk->error, "cannot read %s: %m", path);
    bool is_folder = S_ISDIR(status.st_mode);
    scope.verdict = walk->ignoring ? judge(walk, scope, path, &status) : SENT;
    if (scope.verdict == IGNORED || !(is_folder || S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)))
        return true;
    struct folder_entry entry = {xstrdup(path + strlen(folder->root)), status.st_mode,
                                 S_ISREG(status.st_mode) ? status.st_size : 0};
    *APPEND(folder->entries, folder->count) = entry;
    size_t entries = folder->count, withheld = folder->withheld_count;
    /* A personal folder is entered only if something in it may be wanted. */
    bool enters = is_folder && (scope.verdict != WITHHELD || json_object_get(scope.git->tracked, path) ||
                                ignore_has_exceptions(&walk->of_muster));
    if (enters && !walk_folder(walk, scope, inside))
        return false;
    if (scope.verdict != WITHHELD || folder->count > entries) {
        folder->size += entry.size;
        return true;
    }
    drop_withheld(folder, withheld);
    *APPEND(folder->withheld, folder->withheld_count) = xasprintf("%s%s", entry.path, is_folder ? "/" : "");
    free(folder->entries[--folder->count].path);
    return true;
}

static bool walk_folder(struct folder_walk *walk, struct scope scope, const char *path)
{
    autofree struct dirent **entries = NULL;
    git_listing_auto own = {0};
    size_t of_git = walk->of_git.count, of_muster = walk->of_muster.count;

    if (walk->ignoring && git_is_top(path)) {
        if (!git_list(&own, path, walk->error))
            return false;
        scope.git = &own;
    }
    int count = scandir(path, &entries, is_own_entry, compare_names);
    bool ok = count >= 0 || error_set(walk->error, "cannot read %s: %m", path);
    if (ok && walk->ignoring)
        ok = (scope.git->ignored || ignore_read(&walk->of_git, path, ".gitignore", walk->error)) &&
             ignore_read(&walk->of_muster, path, ".musterignore", walk->error);
    for (int i = 0; i < count; i++) {
        ok = ok && (walk->folder->count > walk->most || visit(walk, scope, path, entries[i]->d_name));
        free(entries[i]);
    }
    ignore_truncate(&walk->of_git, of_git);
    ignore_truncate(&walk->of_muster, of_muster);
    return ok;
}

/* Below the top of a repository, git and the .musterignore files above have their say too. */
static bool look_above(struct folder_walk *walk, const char *root, struct git_listing *git)
{
    const char *end = root + strlen(root) - 1, *top = NULL;

    for (const char *slash = end + 1; !top && (slash = memrchr(root, '/', (size_t)(slash - root)));) {
        autofree char *folder = xstrndup(root, (size_t)(slash + 1 - root));

        top = git_is_top(folder) ? slash : NULL;
    }
    for (const char *slash = top; slash && slash < end; slash = strchr(slash + 1, '/')) {
        autofree char *folder = xstrndup(root, (size_t)(slash + 1 - root));

        if (!ignore_read(&walk->of_muster, folder, ".musterignore", walk->error))
            return false;
    }
    return !top || top == end || git_list(git, root, walk->error);
}

bool folder_read(struct folder *folder, const char *path, bool ignoring, size_t most, struct error *error)
{
    autofree char *real = realpath(path, NULL);
    struct folder_walk walk = {folder, ignoring, most, .error = error};
    git_listing_auto git = {0};

    if (!real)
        return error_set(error, "cannot read %s: %m", path);
    folder->root = xasprintf("%s%s", real, text_ends(real, "/") ? "" : "/");
    personal_add_rules(&walk.personal, folder->root);
    bool ok = (!ignoring || look_above(&walk, folder->root, &git)) &&
              walk_folder(&walk, (struct scope){&git, SENT}, folder->root);
    ignore_truncate(&walk.of_git, 0);
    ignore_truncate(&walk.of_muster, 0);
    ignore_truncate(&walk.personal, 0);
    return ok;
}

void folder_clear(struct folder *folder)
{
    for (size_t i = 0; i < folder->count; i++)
        free(folder->entries[i].path);
    drop_withheld(folder, 0);
    free(folder->withheld);
    free(folder->entries);
    free(folder->root);
}
