#include "cli/admin/release.h"
#include "cli/client/client.h"
#include "cli/terminal/output.h"

#include <unistd.h>

static void print_list(json_t *items, const char *title, const char *header, const char *fields)
{
    table_auto table = {0};

    print_line(stdout, "%s: %zu", title, json_array_size(items));
    if (json_array_size(items))
        table_header(&table, header);
    TREE_EACH(item, items) {
        table_fields(&table, item, fields);
        table_end_row(&table);
    }
    table_print(&table);
}

int release_restored(const struct invocation *invocation)
{
    json_auto_t *hold = client_call_once("GET", "/v1/restore", NULL);

    if (!hold)
        return EXIT_FAILED;
    if (!tree_true(hold, "awaitsRelease")) {
        print_line(stdout, "the gateway is not waiting to be released");
        return EXIT_DONE;
    }
    print_list(tree_get(hold, "jobs"), "jobs that will start, unless you `muster cancel` them",
               "ID NAMESPACE NAME", "id namespace name");
    print_list(tree_get(hold, "tokens"), "tokens that will work again, unless you `muster token revoke` them",
               "NAME ROLE", "name role");
    print_list(tree_get(hold, "adminTokens"),
               "admins' tokens, which work already, also if they were revoked after the backup", "NAME ROLE",
               "name role");
    if (tree_text(hold, "unheardCluster"))
        print_line(stdout,
                   "cluster %s has yet to be heard from, and may have some of these jobs; they wait until it "
                   "is heard or declared lost",
                   tree_text(hold, "unheardCluster"));
    if (flag_value(invocation, "dry-run"))
        return EXIT_DONE;
    /* A script has nobody to ask, and looks first with --dry-run. */
    if (isatty(STDIN_FILENO) && !ask_to_confirm("Release these?"))
        return fail("nothing was released");
    json_auto_t *reply = client_call_once("POST", "/v1/restore/release", NULL);
    if (reply)
        print_line(stdout, "released");
    return reply ? EXIT_DONE : EXIT_FAILED;
}
