#include "base/file.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "store/store.h"

#include <errno.h>
#include <unistd.h>

static bool pour(int from, struct error *error)
{
    char block[1 << 16];
    ssize_t length;

    output_make_private();
    while ((length = read(from, block, sizeof block)) > 0)
        if (fwrite(block, 1, (size_t)length, stdout) != (size_t)length)
            break;
    return !length || error_set(error, "cannot write the backup: %s", strerror(errno));
}

/* The copy gets its name only once it is whole and on disk. */
static int run(const struct invocation *invocation)
{
    const char *folder = flag_value(invocation, "data"), *target = invocation->arguments[0];
    bool piped = text_equal(target, "-");
    autofree char *temporary = piped ? xasprintf("%s/backup.XXXXXX", folder) : xasprintf("%s.XXXXXX", target);
    struct error error;

    if (!piped && access(target, F_OK) == 0)
        return fail("%s exists; name a new file", target);
    int fd = mkstemp(temporary);
    if (fd < 0)
        return fail("cannot write beside %s: %s", piped ? folder : target, strerror(errno));
    bool ok = store_back_up(folder, temporary, &error) &&
              (piped ? pour(fd, &error)
                     : (fsync(fd) == 0 && rename(temporary, target) == 0) ||
                           error_set(&error, "cannot write %s: %s", target, strerror(errno)));
    close(fd);
    unlink(temporary);
    if (!ok)
        return fail("%s", error.text);
    if (!piped)
        file_sync_folder_of(target);
    print_line(stderr,
               "wrote %s; clusters' credentials in it need the gateway's key file, which it does not hold",
               piped ? "the backup" : target);
    return EXIT_DONE;
}

const struct command command_backup = {
    "backup",
    "--data DIR FILE",
    "Copy a gateway's store, while it runs, to a new file or with - to standard output",
    1,
    1,
    run,
    {{"data", 0, "DIR", "the gateway's folder", true}}};
