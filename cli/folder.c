#include "cli/folder.h"

#include "cli/ignore.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct walk {
    struct folder *folder;
    bool ignoring;
    size_t most;
    struct ignore_rules of_git, of_muster;
    struct error *error;
};

static bool is_ignored(const struct walk *walk, const char *path, bool is_folder)
{
    int own = ignore_judge(&walk->of_muster, path, is_folder);

    return text_ends(path, "/.git") || (own ? own : ignore_judge(&walk->of_git, path, is_folder)) > 0;
}

static int is_own_entry(const struct dirent *entry)
{
    return !text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..");
}

static int compare_names(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool walk_folder(struct walk *walk, const char *path);

static bool visit(struct walk *walk, const char *parent, const char *name)
{
    struct folder *folder = walk->folder;
    autofree char *path = xasprintf("%s%s", parent, name);
    autofree char *inside = xasprintf("%s/", path);
    struct stat status;

    if (lstat(path, &status) != 0)
        return error_set(walk->error, "cannot read %s: %m", path);
    bool is_folder = S_ISDIR(status.st_mode);
    if ((walk->ignoring && is_ignored(walk, path, is_folder)) ||
        !(is_folder || S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)))
        return true;
    int64_t size = S_ISREG(status.st_mode) ? status.st_size : 0;
    *APPEND(folder->entries, folder->count) =
        (struct folder_entry){xstrdup(path + strlen(folder->root)), status.st_mode, size};
    folder->size += size;
    return !is_folder || walk_folder(walk, inside);
}

static bool walk_folder(struct walk *walk, const char *path)
{
    autofree struct dirent **entries = NULL;
    size_t of_git = walk->of_git.count, of_muster = walk->of_muster.count;
    int count = scandir(path, &entries, is_own_entry, compare_names);
    bool ok = count >= 0 || error_set(walk->error, "cannot read %s: %m", path);

    ignore_read(&walk->of_git, path, ".gitignore");
    ignore_read(&walk->of_muster, path, ".musterignore");
    for (int i = 0; i < count; i++) {
        ok = ok && (walk->folder->count > walk->most || visit(walk, path, entries[i]->d_name));
        free(entries[i]);
    }
    ignore_truncate(&walk->of_git, of_git);
    ignore_truncate(&walk->of_muster, of_muster);
    return ok;
}

/* Within a repository, the folders above have their say too. */
static void read_rules_above(struct walk *walk, const char *root)
{
    size_t length = strlen(root);
    const char *top = NULL;

    for (const char *slash = root + length; !top && (slash = memrchr(root, '/', (size_t)(slash - root)));) {
        autofree char *git = xasprintf("%.*s/.git", (int)(slash - root), root);

        top = access(git, F_OK) == 0 ? slash : NULL;
    }
    for (const char *slash = top; slash; slash = strchr(slash + 1, '/')) {
        autofree char *folder = xstrndup(root, (size_t)(slash + 1 - root));

        if (slash == top)
            ignore_read(&walk->of_git, folder, ".git/info/exclude");
        if (!slash[1])
            break;
        ignore_read(&walk->of_git, folder, ".gitignore");
        ignore_read(&walk->of_muster, folder, ".musterignore");
    }
}

bool folder_read(struct folder *folder, const char *path, bool ignoring, size_t most, struct error *error)
{
    autofree char *real = realpath(path, NULL);
    struct walk walk = {folder, ignoring, most, .error = error};

    if (!real)
        return error_set(error, "cannot read %s: %m", path);
    folder->root = xasprintf("%s%s", real, text_ends(real, "/") ? "" : "/");
    read_rules_above(&walk, folder->root);
    bool ok = walk_folder(&walk, folder->root);
    ignore_truncate(&walk.of_git, 0);
    ignore_truncate(&walk.of_muster, 0);
    return ok;
}

void folder_clear(struct folder *folder)
{
    for (size_t i = 0; i < folder->count; i++)
        free(folder->entries[i].path);
    free(folder->entries);
    free(folder->root);
}
