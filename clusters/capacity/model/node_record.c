#include "clusters/capacity/model/node_record.h"

#include "base/clock.h"

#define HOUR (60 * MINUTE)
/* The pods of one gang, and a pass that is made again, tell of the same fault. */
#define SAME_FAULT MINUTE

/* Wear falls by one each time that the quiet hours double, and so lasts for about a year. */
enum { MOST_WEAR = 14, LONGEST_MESSAGE = 160 };

bool node_record_is_ailing(const struct node_record *record)
{
    return record->faults && !record->quiet_since;
}

void node_record_describe(struct node_record *record, const char *message)
{
    text_replace(&record->message, FORMAT("%.*s", LONGEST_MESSAGE, message));
}

void node_record_add(struct node_record *record, const struct node_fault *fault,
                     const struct health_settings *settings, int64_t now)
{
    bool told = fault->weight == FAULT_TOLD, ailing = node_record_is_ailing(record);
    uint32_t witness = told ? node_hash(fault->namespace) : 0;
    bool repeats = told && witness == record->witness;

    /* While a node is suspect and shows a fault itself, that explains what pods meet there. */
    if (told && ailing && now < record->suspect_until)
        return;
    record->faults += !repeats || now >= record->faulted_at + SAME_FAULT;
    record->faulted_at = now;
    record->quiet_since = told && !ailing ? now : 0;
    text_replace(&record->reason, fault->reason);
    node_record_describe(record, fault->message);
    if (fault->weight == FAULT_SLIGHT)
        return;
    if (now >= record->suspect_until)
        record->strikes = 0;
    else if (!repeats && now >= record->left_out_until)
        record->left_out_until = now + clock_backoff(++record->strikes, settings->left_out_for,
                                                     max64(settings->suspect_for, settings->left_out_for));
    record->witness = witness;
    record->shown_at = told ? record->shown_at : now;
    record->barred = fault->weight == FAULT_BARRING;
    record->suspect_until = told ? max64(now, record->left_out_until) + settings->suspect_for : INT64_MAX;
}

void node_record_mend(struct node_record *record, const struct health_settings *settings, int64_t now)
{
    if (!node_record_is_ailing(record))
        return;
    record->quiet_since = now;
    record->barred = false;
    if (record->suspect_until == INT64_MAX)
        record->suspect_until = max64(now, record->left_out_until) + settings->suspect_for;
}

void node_record_forgive(struct node_record *record)
{
    record->suspect_until = record->left_out_until = record->witness = 0;
    record->strikes = 0;
    record->barred = false;
}

bool node_record_wants_rest(const struct node_record *record, int64_t now)
{
    return record->barred || now < record->left_out_until;
}

int64_t node_record_mark(const struct node_record *record, struct node_class *class, int64_t now)
{
    int64_t next = record->quiet_since ? record->quiet_since + HOUR : 0;

    class->suspect = now < record->suspect_until;
    class->wear = record->faults ? MOST_WEAR : 0;
    for (; next && next <= now; class->wear--)
        next = class->wear > 1 ? next + (next - record->quiet_since) : 0;
    const int64_t ends[] = {record->left_out_until, record->suspect_until};
    for (size_t i = 0; i < ARRAY_LEN(ends); i++)
        if (ends[i] > now && ends[i] < INT64_MAX)
            next = next ? min64(next, ends[i]) : ends[i];
    return next;
}

json_t *node_record_to_json(const struct node_record *record, int64_t now)
{
    json_t *object =
        json_pack("{s:i,s:s*,s:o*,s:o*}", "faults", record->faults, "reason", record->reason, "faultedAt",
                  tree_moment(record->faulted_at), "quietSince", tree_moment(record->quiet_since));

    /* Most records are of old faults, and all go into each report. */
    if (now >= record->suspect_until)
        return object;
    json_object_update_new(
        object,
        json_pack("{s:o,s:i,s:b,s:I,s:I,s:o*,s:o*,s:o*}", "message", tree_string(record->message), "strikes",
                  record->strikes, "barred", record->barred, "witness", (json_int_t)record->witness, "pardon",
                  (json_int_t)record->pardon, "shownAt", tree_moment(record->shown_at), "leftOutUntil",
                  tree_moment(record->left_out_until), "suspectUntil",
                  record->suspect_until == INT64_MAX ? NULL : tree_moment(record->suspect_until)));
    return object;
}

void node_record_read(struct node_record *record, const json_t *object)
{
    bool suspect_for_now = tree_get(object, "strikes") && !tree_get(object, "suspectUntil");

    node_record_clear(record);
    *record =
        (struct node_record){.reason = xstrdup(tree_text(object, "reason")),
                             .message = xstrdup(tree_text(object, "message")),
                             .faults = (int)min64(tree_int(object, "faults", 0), INT32_MAX / 2),
                             .strikes = (int)min64(tree_int(object, "strikes", 0), INT32_MAX / 2),
                             .faulted_at = tree_time(object, "faultedAt"),
                             .shown_at = tree_time(object, "shownAt"),
                             .quiet_since = tree_time(object, "quietSince"),
                             .suspect_until = suspect_for_now ? INT64_MAX : tree_time(object, "suspectUntil"),
                             .left_out_until = tree_time(object, "leftOutUntil"),
                             .barred = tree_true(object, "barred"),
                             .witness = (uint32_t)tree_int(object, "witness", 0),
                             .pardon = tree_int(object, "pardon", 0)};
}

void node_record_clear(struct node_record *record)
{
    free(record->reason);
    free(record->message);
    *record = (struct node_record){0};
}
