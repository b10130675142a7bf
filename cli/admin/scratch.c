#include "cli/admin/scratch.h"

#include "base/text.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    return remove(path);
}

/* The cleaner has a session of its own, so that it outlives a signal to the command's process group. */
static void clean_at_end(const char *path, int lifeline)
{
    char byte;

    setsid();
    close(STDOUT_FILENO);
    _exit(read(lifeline, &byte, 1) != 0 || nftw(path, remove_entry, 1, FTW_DEPTH | FTW_PHYS) != 0);
}

bool scratch_make(struct scratch *scratch, const char *parent, struct error *error)
{
    int ends[2];

    scratch->path = xasprintf("%s/scratch.XXXXXX", parent);
    if (!mkdtemp(scratch->path))
        return error_set(error, "cannot write in %s: %m", parent);
    if (pipe2(ends, O_CLOEXEC) != 0 || (scratch->cleaner = fork()) < 0) {
        error_set(error, "cannot start a process: %m");
        rmdir(scratch->path);
        return false;
    }
    close(ends[!scratch->cleaner]);
    if (!scratch->cleaner)
        clean_at_end(scratch->path, ends[0]);
    scratch->lifeline = ends[1];
    return true;
}

void scratch_remove(struct scratch *scratch)
{
    if (scratch->cleaner > 0) {
        close(scratch->lifeline);
        waitpid(scratch->cleaner, NULL, 0);
    }
    free(scratch->path);
}
