/* The audit log says who changed what. */
#include "store/engine/worker.h"

#define AUDIT(member) FIELD(struct audit_record, member)
LAYOUT(audit_layout, struct audit_record, AUDIT(seq), AUDIT(at), AUDIT(actor), AUDIT(address), AUDIT(action),
       AUDIT(subject), AUDIT(detail));

static void list_audit(struct store_call *call)
{
    call->result.audit = call_rows(call, "audit", &audit_layout, &call->result.count);
    call->result.more = (int64_t)call->result.count == call_number(call, "limit");
    call->result.count -= call->result.more;
}

void store_list_audit(struct store *store, const struct audit_filter *filter, store_done *done, void *context)
{
    struct store_call *call = call_read(list_audit, done, context);

    call_set_text(call, "actor", filter->actor);
    call_set_text(call, "subject", filter->subject);
    call_set_number(call, "before", filter->before);
    call_set_number(call, "limit", filter->limit + 1);
    worker_submit(&store->scanner, call);
}

void store_add_audit(struct store *store, const struct audit_record *audit, store_done *done, void *context)
{
    struct store_call *call = call_write_query("add_audit", audit, done, context);

    call->audited = false;
    worker_submit(&store->writer, call);
}
