#include "store/tables/job_rows.h"

#include "api/kube/demand.h"

void field_state(struct arena *arena, void *member, const struct value *value)
{
    *(enum job_state *)member = max_int(text_index(value->text, job_state_names, STATE_COUNT), 0);
}

void field_goal(struct arena *arena, void *member, const struct value *value)
{
    *(enum goal *)member = max_int(text_index(value->text, goal_names, GOAL_COUNT), 0);
}

/* The column `reason` is never NULL, and comes before `cause`. */
static void field_word(struct arena *arena, void *member, const struct value *value)
{
    *(struct reason *)member = (struct reason){CAUSE_REPORTED, arena_text(arena, value->text)};
}

static void field_cause(struct arena *arena, void *member, const struct value *value)
{
    *(enum cause *)member = cause_named(value->text);
}

static void field_facts(struct arena *arena, void *member, const struct value *value)
{
    reason_read_facts(member, arena_keep(arena, tree_parse(value->text)));
}

static void clear_status(void *status)
{
    status_clear(status);
}

static void field_status(struct arena *arena, void *member, const struct value *value)
{
    json_t *tree = arena_keep(arena, tree_parse(value->text));
    struct status *read = tree ? arena_alloc(arena, sizeof *read) : NULL;

    *(struct stored_status *)member = (struct stored_status){tree, read};
    if (!tree)
        return;
    status_read(read, tree, NULL);
    arena_defer(arena, clear_status, read);
}

static void field_sizes(struct arena *arena, void *member, const struct value *value)
{
    json_auto_t *by_role = tree_parse(value->text);
    struct role_sizes *sizes = member;

    *sizes = (struct role_sizes){arena_alloc(arena, json_object_size(by_role) * sizeof *sizes->items)};
    TREE_EACH_FIELD(role, by_role)
        sizes->items[sizes->count++] =
            (struct role_size){arena_text(arena, role.key), (int)json_integer_value(role.value)};
}

/* The column `demands` comes after `sizes`. */
static void field_demands(struct arena *arena, void *member, const struct value *value)
{
    json_auto_t *roles = tree_parse(value->text);

    TREE_EACH(role, roles) {
        struct role_size *size = (struct role_size *)role_sizes_find(
            *(struct role_sizes *)member, text_or(tree_text(role, "name"), ""), (int)TREE_INDEX(role));
        demand_auto demand = {0};
        resources_auto requests = {0};

        if (!size)
            continue;
        demand_read(&demand, tree_get(role, "pod"));
        demand_total(&demand, (struct demand_defaults){0}, &requests, NULL);
        size->accelerators = resources_accelerators(&requests);
        size->at_once = (int)tree_int(role, "limit", tree_int(role, "count", 0));
    }
}

#define REASON_FIELDS(type)                                                                           \
    FIELD_BY(field_word, "reason", type, reason), FIELD_BY(field_text, "message", type, reason.text), \
        FIELD_BY(field_cause, "cause", type, reason.cause), FIELD_BY(field_facts, "facts", type, reason)
#define JOB(member) FIELD(struct job_row, member)
#define EVENT(member) FIELD(struct event_row, member)

LAYOUT(job_layout, struct job_row, JOB(seq), JOB(id), JOB(namespace), JOB(name), JOB(kind), JOB(queue),
       FIELD_BY(field_state, "state", struct job_row, state),
       FIELD_BY(field_goal, "goal", struct job_row, goal), REASON_FIELDS(struct job_row), JOB(cluster),
       JOB(attempt), JOB(priority), JOB(resize), FIELD_BY(field_sizes, "sizes", struct job_row, sizes),
       FIELD_BY(field_demands, "demands", struct job_row, sizes),
       FIELD_BY(field_status, "status", struct job_row, status), JOB(warnings), JOB(created_at),
       JOB(changed_at), JOB(finished_at), JOB(lingers), JOB(version), JOB(born), JOB(edited), JOB(generation),
       JOB(submitter), JOB(normal), JOB(verdicts), JOB(manifest), JOB(labels));
LAYOUT(event_layout, struct event_row, EVENT(seq), EVENT(at),
       FIELD_BY(field_state, "state", struct event_row, state), REASON_FIELDS(struct event_row),
       EVENT(cluster), EVENT(attempt), EVENT(id), EVENT(namespace), EVENT(name), EVENT(kind), EVENT(resource),
       EVENT(incident), EVENT(recovered_at));

json_t *job_rows_read_labels(struct store_call *call)
{
    struct job_row row = {0};

    call_row(call, "job_labels", &job_layout, &row);
    return row.labels;
}

bool job_rows_fill(struct store_call *call, const char *id, enum job_detail detail, struct job_row *row)
{
    call_set_text(call, "job", id);
    if (!id || !call_row(call, "job", &job_layout, row))
        return false;
    if (detail == JOB_WITH_INTENT)
        call_row(call, "job_intent", &job_layout, row);
    if (detail == JOB_WITH_MANIFEST)
        call_row(call, "job_manifest", &job_layout, row);
    if (detail == JOB_WITH_EVENTS)
        job_rows_read_events(call, "job_events");
    if (detail == JOB_WITH_INCIDENTS)
        job_rows_read_events(call, "job_incidents");
    if (call_number(call, "withLabels"))
        row->labels = job_rows_read_labels(call);
    return true;
}

struct job_row *job_rows_read(struct store_call *call, const char *id, enum job_detail detail)
{
    struct job_row *row = arena_alloc(&call->arena, sizeof *row);

    return job_rows_fill(call, id, detail, row) ? row : NULL;
}

void job_rows_read_events(struct store_call *call, const char *query)
{
    call->result.events = call_rows(call, query, &event_layout, &call->result.count);
}

void job_rows_set_reason(struct store_call *call, const struct reason *reason)
{
    json_auto_t *facts = reason_write_facts(reason);

    call_set_text(call, "reason", reason_word(reason));
    call_set_text(call, "message", text_or(reason->text, ""));
    call_set_text(call, "cause", cause_name(reason->cause));
    call_set_tree(call, "facts", facts);
}

void job_rows_set_sizes(struct store_call *call, struct role_sizes sizes)
{
    json_auto_t *by_role = sizes.items ? json_object() : NULL;

    for (int i = 0; by_role && i < sizes.count; i++)
        json_object_set_new(by_role, sizes.items[i].name, json_integer(sizes.items[i].replicas));
    call_set_tree(call, "sizes", by_role);
}
