/* Finds the logs that a caller asks for, and reads what is kept of them. Where nothing is, or the blob store
 * has refused some, one container's log is read straight from its pod. */
#include "api/kube/names.h"
#include "base/url.h"
#include "gateway/jobs/service.h"

struct log_reading {
    struct jobs *jobs;
    struct log_source source;
    const struct log_handlers *handlers;
    void *context;
    struct log_reader *reader;
    struct kube_call *call;
    struct timer *start;
    bool started;
};

static bool has_container(const struct role *role, const char *name)
{
    return tree_find(tree_get(role->template, "spec.containers"), "name", name) ||
           tree_find(tree_get(role->template, "spec.initContainers"), "name", name) ||
           text_starts(name, "muster-");
}

char *jobs_choose_container(const struct job_row *row, const struct job *job, struct container_choice *choice,
                            struct problem *problem)
{
    int index = choice->role ? job_role(job, choice->role) : job_lead_role(job);

    if (index < 0) {
        problem_set(problem, PROBLEM_MALFORMED, "role", "the job has no role \"%.80s\"", choice->role);
        return NULL;
    }
    /* Under the name that a role's groups share, their pods are numbered through. */
    if (!choice->role || strcasecmp(choice->role, job->roles[index].name) != 0) {
        int64_t size = max_int(job->roles[index].replicas, 1), group = max64(choice->index, 0) / size;

        if (group < job->roles[index].groups) {
            choice->index -= group * size;
            index += (int)group;
        }
    }
    const struct role *role = &job->roles[index];
    /* A role that has shrunk has left logs at higher indexes. */
    int last =
        max_int((role->resizable && role->max_replicas > 0 ? role->max_replicas : role->replicas) - 1, 0);
    *choice = (struct container_choice){role->name, text_or(choice->container, role->container),
                                        max64(choice->index, 0)};
    if (choice->index > last)
        problem_set(problem, PROBLEM_MALFORMED, "index", "must be a whole number from 0 to %d", last);
    else if (!name_is_valid(choice->container, NAME_DNS_LABEL) ||
             (!has_container(role, choice->container) && !job_row_profiles(row)))
        problem_set(problem, PROBLEM_MALFORMED, "container", "the %s pods have no container \"%.80s\"",
                    role->name, choice->container);
    return problem->kind ? NULL : job_pod_name(job, index, (int)choice->index);
}

const struct remote_job *jobs_find_remote(const struct jobs *jobs, const struct job_row *row,
                                          struct problem *problem)
{
    const struct member *member = members_find(jobs->uses.members, row->cluster);
    const struct remote_job *remote = member_job_named(member, row->namespace, row->name);

    if (member && !member_is_current(member))
        problem_set(problem, PROBLEM_UNAVAILABLE, NULL, "cluster %s is not ready: %s", row->cluster,
                    text_or(member_health(member).trouble, "connecting"));
    /* Pods of this name may by now be another job's. */
    else if (remote && text_equal(remote->job_id, row->id))
        return remote;
    else if (row->finished_at)
        problem_set(problem, PROBLEM_NOT_FOUND, NULL, "the pods of job %s are gone", row->name);
    else
        problem_set(problem, PROBLEM_CONFLICT, NULL, "job %s is %s, and has no pod yet", row->name,
                    job_state_names[row->state]);
    return NULL;
}

static void plan_relay(struct log_source *source, const struct job_row *row)
{
    const struct log_request *kept = &source->kept;

    source->cluster = arena_text(&source->arena, row->cluster);
    source->namespace = arena_text(&source->arena, row->namespace);
    source->pod = kept->filter.pod;
    source->job_finished = row->finished_at != 0;
    labels_add(&source->parameters, "container", kept->filter.container);
    labels_add(&source->parameters, "follow", kept->follow ? "true" : "false");
    labels_add(&source->parameters, "previous", kept->previous ? "true" : "false");
    labels_add(&source->parameters, "timestamps", kept->timestamps ? "true" : "false");
    if (kept->tail >= 0)
        labels_add(&source->parameters, "tailLines", FORMAT("%lld", (long long)kept->tail));
    if (kept->since)
        labels_add(&source->parameters, "sinceTime", clock_format_nanos(kept->since).text);
}

bool jobs_locate_log(struct jobs *jobs, const struct job_row *row, struct container_choice choice,
                     struct log_source *source, struct problem *problem)
{
    struct log_request *kept = &source->kept;
    struct container_choice asked = choice;
    job_auto *job = jobs_load(row, problem);
    autofree char *pod = job ? jobs_choose_container(row, job, &choice, problem) : NULL;
    struct arena *arena = &source->arena;

    if (!pod)
        return false;
    if (kept->attempt > row->attempt && !kept->across)
        return problem_set(problem, PROBLEM_MALFORMED, "attempt", "job %s has had %d attempt%s", row->name,
                           row->attempt, text_plural(row->attempt));
    kept->latest_attempt = row->attempt;
    kept->filter = (struct log_filter){arena_text(arena, row->id),
                                       arena_text(arena, !kept->all || asked.index >= 0 ? pod : NULL),
                                       arena_text(arena, asked.role ? choice.role : NULL),
                                       arena_text(arena, kept->all ? asked.container : choice.container)};
    bool has_pods = jobs_find_remote(jobs, row, &source->absence);
    if (has_pods && !kept->all && (!kept->attempt || kept->attempt == row->attempt)) {
        plan_relay(source, row);
        kept->only_whole = !kept->attempt && !kept->across;
    } else if (row->finished_at || (kept->attempt && kept->attempt < row->attempt)) {
        problem_clear(&source->absence);
        problem_set(&source->absence, PROBLEM_NOT_FOUND, NULL,
                    "no such log of job %s is kept: its container never ran, it is past keepLogs, or "
                    "its cluster lets the gateway keep none",
                    row->name);
    } else if (has_pods) {
        problem_set(&source->absence, PROBLEM_CONFLICT, NULL, "job %s has no kept log yet", row->name);
    }
    return true;
}

void log_source_clear(struct log_source *source)
{
    arena_clear(&source->arena);
    labels_clear(&source->parameters);
    problem_clear(&source->absence);
}

void log_reading_cancel(struct log_reading *reading)
{
    if (reading->reader)
        log_reader_cancel(reading->reader);
    if (reading->call)
        kube_cancel(reading->call);
    timer_free(reading->start);
    log_source_clear(&reading->source);
    free(reading);
}

static void on_end(void *context, const struct problem *problem)
{
    struct log_reading *reading = context;

    reading->reader = NULL;
    reading->handlers->end(reading->context, problem);
    log_reading_cancel(reading);
}

static void on_data(void *context, const char *bytes, size_t length)
{
    struct log_reading *reading = context;

    reading->started = true;
    reading->handlers->data(reading->context, bytes, length);
}

static bool on_relayed(void *reading, const char *bytes, size_t length)
{
    on_data(reading, bytes, length);
    return true;
}

static void on_relay_end(void *context, const struct kube_reply *reply)
{
    struct log_reading *reading = context;
    struct log_source *source = &reading->source;

    reading->call = NULL;
    if (!reading->started && (reply->ok || reply->status == 400 || reply->status == 404))
        problem_set(&source->absence, source->job_finished ? PROBLEM_NOT_FOUND : PROBLEM_CONFLICT, NULL,
                    "pod %s has no log%s: %s", source->pod, source->job_finished ? "" : " yet",
                    reply->ok ? "it has no node" : reply->message);
    else if (!reply->ok)
        problem_set(&source->absence, PROBLEM_UNAVAILABLE, NULL, "the cluster gave no log for pod %s: %s",
                    source->pod, reply->message);
    if (reading->started || !source->kept.only_whole) {
        on_end(reading, &source->absence);
        return;
    }
    source->kept.only_whole = false;
    source->cluster = NULL;
    timer_set(reading->start, 0);
}

static void relay(void *context)
{
    struct log_reading *reading = context;
    struct log_source *source = &reading->source;
    const struct member *member = members_find(reading->jobs->uses.members, source->cluster);
    text_auto path = {0};

    reading->reader = NULL;
    if (!member || !member_kube(member)) {
        if (!source->absence.kind)
            problem_set(&source->absence, PROBLEM_NOT_FOUND, NULL,
                        "no such log is kept, and its pod is gone");
        on_end(reading, &source->absence);
        return;
    }
    autofree char *pod = kube_path("v1", "pods", source->namespace, source->pod);
    text_printf(&path, "%s/log", pod);
    for (size_t i = 0; i < source->parameters.count; i++)
        url_add_query(&path, source->parameters.items[i].key, source->parameters.items[i].value);
    reading->call = kube_start(member_kube(member), &(struct kube_request){.method = "GET",
                                                                           .path = path.data,
                                                                           .accept = "*/*",
                                                                           .timeout = -1,
                                                                           .pausable = true,
                                                                           .for_caller = true,
                                                                           .on_data = on_relayed,
                                                                           .on_done = on_relay_end,
                                                                           .context = reading});
}

/* A pod's own stream ends with its run. So one who follows across runs waits for the kept log, if one will
 * come. */
static void on_absent(void *context)
{
    struct log_reading *reading = context;
    struct log_source *source = &reading->source;
    const struct log_request *kept = &source->kept;

    if (!kept->across || !source->pod || source->job_finished) {
        relay(reading);
        return;
    }
    problem_set(&source->absence, PROBLEM_CONFLICT, NULL, "pod %s has no log yet", source->pod);
    on_end(reading, &source->absence);
}

static void start(void *context)
{
    static const struct log_handlers handlers = {on_data, on_end, on_absent};
    struct log_reading *reading = context;

    if (reading->source.kept.filter.job)
        reading->reader = logs_read(reading->jobs->uses.logs, &reading->source.kept, &handlers, reading);
    else
        relay(reading);
}

struct log_reading *jobs_read_log(struct jobs *jobs, struct log_source *source,
                                  const struct log_handlers *handlers, void *context)
{
    struct log_reading *reading = xcalloc(1, sizeof *reading);

    *reading = (struct log_reading){jobs, *source, handlers, context,
                                    .start = timer_new_for_payer(jobs->uses.loop, start, reading)};
    *source = (struct log_source){0};
    timer_set(reading->start, 0);
    return reading;
}

void log_reading_pause(struct log_reading *reading, bool paused)
{
    if (reading->reader)
        log_reader_pause(reading->reader, paused);
    if (reading->call)
        kube_pause(reading->call, paused);
}

void jobs_list_past_pods(struct jobs *jobs, const struct pod_query *query, store_done *done, void *context)
{
    store_list_logs_of_pods(jobs->uses.store, query->namespace, query->name, query->job_name, done, context);
}
