#include "store/tables/logs.h"

#include "store/engine/worker.h"
#include "store/tables/job_rows.h"

enum { GARBAGE_A_BATCH = 64, TRIMS_A_BATCH = 100 };

#define LOG(member) FIELD(struct log_row, member)
#define CHUNK(member) FIELD(struct log_chunk_row, member)

LAYOUT(log_layout, struct log_row, LOG(id), LOG(key), LOG(attempt), LOG(round), LOG(cluster), LOG(node),
       LOG(pod), LOG(pod_uid), LOG(container), LOG(restart), LOG(is_main), LOG(lines), LOG(first_at),
       LOG(last_at), LOG(ties), LOG(ended_at), LOG(exit_code), LOG(reason), LOG(lossy), LOG(complete),
       LOG(last_lines), LOG(labels), LOG(job_id), LOG(open_ended), LOG(unkept), LOG(kept_at), LOG(kept_ties),
       LOG(message), LOG(role), LOG(pod_index));
LAYOUT(chunk_layout, struct log_chunk_row, CHUNK(first_line), CHUNK(lines), CHUNK(key));
LAYOUT(result_layout, struct store_result, FIELD(struct store_result, more), FIELD(struct store_result, seq));

static void read_logs(struct store_call *call, const char *query)
{
    call->result.logs = call_rows(call, query, &log_layout, &call->result.count);
}

static void open_logs(struct store_call *call)
{
    if (!call_row(call, "attempt_logs_collected", &result_layout, &call->result) || call->result.more) {
        call->result.answer = STORE_STALE;
        return;
    }
    call->result.keys = call_values(call, "namespace_of_logs", &call->result.count);
    read_logs(call, "logs_of_attempt");
}

void store_open_logs(struct store *store, const char *job, int attempt, store_done *done, void *context)
{
    struct store_call *call = call_read(open_logs, done, context);

    call_set_text(call, "job", job);
    call_set_number(call, "attempt", attempt);
    worker_submit(&store->writer, call);
}

void store_close_logs(struct store *store, const char *job, int attempt)
{
    struct store_call *call = call_write_query("set_logs_collected", NULL, NULL, NULL);

    call_set_text(call, "job", job);
    call_set_number(call, "attempt", attempt);
    worker_submit(&store->writer, call);
}

static void save_log(struct store_call *call)
{
    bool saved = call_row(call, "save_log", &result_layout, &call->result);

    call_set_number(call, "log", call->result.seq);
    call->result.answer = saved ? STORE_DONE : STORE_STALE;
    if (call_text(call, "blob"))
        call_run(call, saved ? "add_log_chunk" : "add_garbage");
}

void store_save_log(struct store *store, const struct log_row *log, const struct log_chunk_row *chunk,
                    int64_t pod_limit, store_done *done, void *context)
{
    struct store_call *call = call_write(save_log, NULL, done, context);

    call_set_text(call, "key", log->key);
    call_set_text(call, "job", log->job_id);
    call_set_number(call, "attempt", log->attempt);
    call_set_number(call, "round", log->round);
    call_set_text(call, "cluster", log->cluster);
    call_set_text(call, "node", log->node);
    call_set_text(call, "pod", log->pod);
    call_set_text(call, "podUid", log->pod_uid);
    call_set_text(call, "labels", log->labels);
    call_set_text(call, "container", log->container);
    call_set_number(call, "restart", log->restart);
    call_set_number(call, "isMain", log->is_main);
    call_set_number(call, "lines", log->lines);
    call_set_number(call, "firstAt", log->first_at);
    call_set_number(call, "lastAt", log->last_at);
    call_set_number(call, "ties", log->ties);
    call_set_text(call, "lastLines", log->last_lines);
    call_set_number(call, "endedAt", log->ended_at);
    call_set_number(call, "exitCode", log->exit_code);
    call_set_text(call, "reason", log->reason);
    call_set_text(call, "message", log->message);
    call_set_number(call, "lossy", log->lossy);
    call_set_number(call, "complete", log->complete);
    call_set_number(call, "openEnded", log->open_ended);
    call_set_number(call, "unkept", log->unkept);
    call_set_number(call, "keptAt", log->kept_at);
    call_set_number(call, "keptTies", log->kept_ties);
    if (chunk) {
        call_set_text(call, "blob", chunk->key);
        call_set_number(call, "firstLine", chunk->first_line);
        call_set_number(call, "length", chunk->length);
        call_set_number(call, "size", chunk->size);
        call_set_number(call, "podLimit", pod_limit);
    }
    worker_submit(&store->writer, call);
}

/* `places` has each role's position by its name, since a job may have thousands. */
static enum slot_mark find_mark(const struct status *status, const json_t *places, const struct log_row *log)
{
    const json_t *place = json_object_get(places, text_or(log->role, ""));
    const struct role_status *role = status_role(status, log->role, (int)json_integer_value(place));
    int64_t index;

    return text_to_int(log->pod_index, &index) && index >= 0 && index < role->size ? role->marks[index]
                                                                                   : SLOT_NEW;
}

static void list_logs(struct store_call *call)
{
    struct store_result *result = &call->result;
    json_auto_t *places = json_object();
    json_auto_t *last_attempts = json_object();

    result->job = job_rows_read(call, call_text(call, "id"), JOB_ALONE);
    if (!result->job)
        return;
    const struct status *status = job_row_status(result->job);
    for (int i = 0; i < status->role_count; i++)
        json_object_set_new(places, status->roles[i].name, json_integer(i));
    struct log_row *logs = call_rows(call, "logs_of_job", &log_layout, &result->count);
    for (size_t i = result->count; i-- > 0;) {
        if (!json_object_get(last_attempts, logs[i].pod))
            json_object_set_new(last_attempts, logs[i].pod, json_integer(logs[i].attempt));
        if (json_integer_value(json_object_get(last_attempts, logs[i].pod)) == logs[i].attempt)
            logs[i].mark = find_mark(status, places, &logs[i]);
    }
    result->logs = logs;
}

void store_list_logs(struct store *store, const struct log_filter *filter, store_done *done, void *context)
{
    struct store_call *call = call_read(list_logs, done, context);

    call_set_text(call, "id", filter->job);
    call_set_text(call, "pod", filter->pod);
    call_set_text(call, "role", filter->role);
    call_set_text(call, "container", filter->container);
    call_set_number(call, "after", filter->after);
    worker_submit(&store->reader, call);
}

static void list_logs_of_pods(struct store_call *call)
{
    read_logs(call, "logs_of_pods");
}

void store_list_logs_of_pods(struct store *store, const char *namespace, const char *pod,
                             const char *job_name, store_done *done, void *context)
{
    struct store_call *call = call_read(list_logs_of_pods, done, context);

    call_set_text(call, "namespace", namespace);
    call_set_text(call, "pod", pod);
    call_set_text(call, "name", job_name);
    worker_submit(&store->reader, call);
}

static void find_chunk(struct store_call *call)
{
    size_t found;

    call->result.chunk = call_rows(call, "log_chunk_from", &chunk_layout, &found);
    if (call_number(call, "since"))
        call_row(call, "log_line_since", &result_layout, &call->result);
    read_logs(call, "log_end");
}

void store_find_log_chunk(struct store *store, int64_t log, int64_t line, int64_t since, store_done *done,
                          void *context)
{
    struct store_call *call = call_read(find_chunk, done, context);

    call_set_number(call, "log", log);
    call_set_number(call, "line", line);
    call_set_number(call, "since", since);
    worker_submit(&store->reader, call);
}

/* An index that has succeeded is no cause, and of an earlier attempt only one that failed for good is. */
static bool may_be_cause(const struct job_row *job, const struct log_row *log)
{
    return log->attempt == job->attempt ? log->mark != SLOT_SUCCEEDED : log->mark == SLOT_FAILED;
}

static void list_failed_logs(struct store_call *call)
{
    const struct store_result *all = &call->result;
    const struct log_row *last = NULL;
    json_auto_t *counted = json_array();

    list_logs(call);
    ARRAY_EACH(log, all->logs, all->count)
        if (log->exit_code && may_be_cause(all->job, log))
            last = log;
    ARRAY_EACH(log, all->logs, all->count)
        if (last && log->attempt == last->attempt && log->round == last->round && may_be_cause(all->job, log))
            json_array_append_new(counted, json_integer(log->id));
    call_set_tree(call, "counted", counted);
    read_logs(call, "failed_logs");
}

void store_list_failed_logs(struct store *store, const char *job, int limit, store_done *done, void *context)
{
    struct store_call *call = call_read(list_failed_logs, done, context);

    call_set_text(call, "id", job);
    call_set_number(call, "after", 0);
    call_set_number(call, "limit", limit);
    worker_submit(&store->reader, call);
}

static void survey(struct store_call *call)
{
    call_row(call, "logs_are_due", &result_layout, &call->result);
    call->result.keys = call_values(call, "garbage", &call->result.count);
}

void store_survey_logs(struct store *store, int64_t before, int64_t total_limit, store_done *done,
                       void *context)
{
    struct store_call *call = call_read(survey, done, context);

    call_set_number(call, "before", before);
    call_set_number(call, "totalLimit", total_limit);
    call_set_number(call, "limit", GARBAGE_A_BATCH);
    worker_submit(&store->reader, call);
}

/* Chunks go one at a time, since each may change which namespace has the most. */
static void trim(struct store_call *call)
{
    call_run(call, "expire_logs");
    for (int i = 0; i < TRIMS_A_BATCH && call_value(call, "trim_log_chunk"); i++)
        ;
}

void store_trim_logs(struct store *store, int64_t before, int64_t total_limit)
{
    struct store_call *call = call_write(trim, NULL, NULL, NULL);

    call_set_number(call, "before", before);
    call_set_number(call, "totalLimit", total_limit);
    worker_submit(&store->writer, call);
}

void store_forget_garbage(struct store *store, const struct string_list *keys, store_done *done,
                          void *context)
{
    struct store_call *call = call_write_query("forget_garbage", NULL, done, context);

    call_set_list(call, "keys", keys);
    worker_submit(&store->writer, call);
}

static void sample_blobs(struct store_call *call)
{
    call->result.more = call_value(call, "was_marked") != NULL;
    call->result.keys = call_values(call, "some_blobs", &call->result.count);
}

bool store_sample_blobs(struct store *store, const char *place, struct string_list *keys, bool *was_marked,
                        struct error *error)
{
    struct store_call *call = call_read(sample_blobs, NULL, NULL);

    call_set_text(call, "place", place);
    bool ok = worker_run_here(&store->writer, call, error);
    for (size_t i = 0; i < call->result.count; i++)
        string_list_add(keys, call->result.keys[i]);
    *was_marked = call->result.more;
    call_destroy(call);
    return ok;
}

void store_note_blob_mark(struct store *store, const char *place, store_done *done, void *context)
{
    struct store_call *call = call_write_query("note_blob_mark", NULL, done, context);

    call_set_text(call, "place", place);
    worker_submit(&store->writer, call);
}
