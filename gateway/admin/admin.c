#include "gateway/admin/turn.h"

struct admin *admin_create(const struct admin_options *options)
{
    struct admin *admin = xcalloc(1, sizeof *admin);

    admin->uses = *options;
    return admin;
}

const char *admin_store_failure(const struct admin *admin)
{
    return store_failure(admin->uses.store);
}

void admin_list_audit(struct admin *admin, const struct audit_filter *filter, store_done *done, void *context)
{
    store_list_audit(admin->uses.store, filter, done, context);
}
