#include "store/store.h"
#include "cli/terminal/command.h"
#include "cli/terminal/output.h"

#include <unistd.h>

static int run(const struct invocation *invocation)
{
    const char *from = flag_value(invocation, "from");
    autofree char *file = xasprintf("%s/muster.db", from);
    int64_t rows = 0;
    struct error error;

    if (!store_is_url(from) && access(file, F_OK) != 0)
        return fail("--from must be a postgresql:// URL, or a gateway's folder that has muster.db");
    if (!store_copy(from, flag_value(invocation, "to"), &rows, &error))
        return fail("%s", error.text);
    print_line(stdout,
               "copied and verified %lld rows; a gateway on the copy needs the same key file and blobs, and "
               "none may run on the original any more",
               (long long)rows);
    return EXIT_DONE;
}

const struct command command_store_copy = {
    "store copy",
    "--from A --to B",
    "Copy a store that no gateway is using to a new one, and verify that",
    0,
    0,
    run,
    {{"from", 0, "A", "a gateway's folder, or a postgresql:// URL", true},
     {"to", 0, "B", "the same, but never used", true}}};
