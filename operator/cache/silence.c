#include "operator/cache/silence.h"

#define READ_TIME (10 * SECOND)
#define LONGEST_PAUSE (5 * MINUTE)
enum { SWEEPS_A_LIMIT = 4 };

struct silence {
    struct record *record;
    struct timer *timer;
    int round;
    int64_t limit;
    int64_t heard_at; /* This is by clock_steady, and never before the line was written. */
    int64_t newest;   /* This is the time of the newest line, in nanoseconds. */
    char *speaker;    /* This is the path of the log that has the newest line. */
    bool proved;

    /* A sweep asks one log after another. */
    json_t *paths;
    size_t next;
    int64_t began_at;
    bool unsure;
    struct kube_call *call;
    struct text line;
};

static void ask(struct silence *silence);

static void end_sweep(struct silence *silence)
{
    silence->proved = json_array_size(silence->paths) && !silence->unsure &&
                      silence->began_at >= silence->heard_at + silence->limit;
    if (silence->proved)
        record_touch(silence->record);
    timer_set(silence->timer, min64(silence->limit / SWEEPS_A_LIMIT, LONGEST_PAUSE));
}

static bool on_data(void *context, const char *bytes, size_t length)
{
    text_add(&((struct silence *)context)->line, bytes, length);
    return true;
}

static void on_read(void *context, const struct kube_reply *reply)
{
    struct silence *silence = context;
    const char *path = json_string_value(json_array_get(silence->paths, silence->next++)),
               *line = text_get(&silence->line);
    int64_t at = reply->ok ? clock_parse_nanos(FORMAT("%.*s", (int)strcspn(line, " \n"), line)) : 0;
    bool is_speaker = text_equal(path, silence->speaker);
    /* A log that had a line and is empty now has been rotated, for being full. */
    bool rotated = is_speaker && reply->ok && !*line, heard = rotated || at > silence->newest;

    silence->call = NULL;
    silence->unsure |= !reply->ok || (*line && !at);
    if (heard) {
        silence->heard_at = clock_steady();
        silence->newest = max64(silence->newest, at);
        text_replace(&silence->speaker, rotated ? NULL : path);
    }
    if (heard && is_speaker)
        end_sweep(silence);
    else
        ask(silence);
}

static void ask(struct silence *silence)
{
    const char *path = json_string_value(json_array_get(silence->paths, silence->next));

    text_clear(&silence->line);
    if (!path) {
        end_sweep(silence);
        return;
    }
    silence->call = kube_start(silence->record->cache->kube, &(struct kube_request){.method = "GET",
                                                                                    .path = path,
                                                                                    .accept = "*/*",
                                                                                    .timeout = READ_TIME,
                                                                                    .for_logs = true,
                                                                                    .on_data = on_data,
                                                                                    .on_done = on_read,
                                                                                    .context = silence});
}

/* The last to speak goes first, so that a sound job mostly costs one request a sweep. */
static void add_paths(struct silence *silence, const struct observed_pod *pod)
{
    const struct job *job = silence->record->parsed.job;
    int role = job ? job_role(job, pod->role) : -1;
    autofree char *base = kube_path("v1", "pods", pod->namespace, pod->name);

    if (role < 0 || pod->round != silence->round || pod->placeholder || pod->gone)
        return;
    silence->unsure |= pod->initializing;
    TREE_EACH(container,
              pod->phase == POD_RUNNING ? tree_get(job->roles[role].template, "spec.containers") : NULL) {
        json_t *path = tree_format("%s/log?container=%s&timestamps=true&tailLines=1&limitBytes=64", base,
                                   tree_text(container, "name"));

        json_array_insert_new(
            silence->paths,
            text_equal(json_string_value(path), silence->speaker) ? 0 : json_array_size(silence->paths),
            path);
    }
}

static void sweep(void *context)
{
    struct silence *silence = context;

    json_array_clear(silence->paths);
    silence->next = 0;
    silence->unsure = false;
    silence->began_at = clock_steady();
    for (size_t i = 0; i < silence->record->observed.pod_count; i++)
        add_paths(silence, silence->record->observed.pods[i]->observed);
    ask(silence);
}

void silence_follow(struct record *record, const struct status *status)
{
    int64_t limit = status->phase == PHASE_RUNNING ? job_stall_limit(record->parsed.job) : 0;

    if (record->observed.silence &&
        (record->observed.silence->round != status->round || record->observed.silence->limit != limit))
        silence_stop(record);
    if (record->observed.silence || !limit)
        return;
    struct silence *silence = record->observed.silence = xcalloc(1, sizeof *silence);
    *silence = (struct silence){record,         timer_new(kube_loop(record->cache->kube), sweep, silence),
                                status->round,  limit,
                                clock_steady(), .paths = json_array()};
    end_sweep(silence);
}

bool silence_is_proved(const struct record *record, int round)
{
    return record->observed.silence && record->observed.silence->round == round &&
           record->observed.silence->proved;
}

void silence_stop(struct record *record)
{
    autofree struct silence *silence = record->observed.silence;

    record->observed.silence = NULL;
    if (!silence)
        return;
    if (silence->call)
        kube_cancel(silence->call);
    timer_free(silence->timer);
    json_decref(silence->paths);
    text_clear(&silence->line);
    free(silence->speaker);
}
