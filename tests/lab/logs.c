/* A simulated pod's log has its variables, then its padding, and a last line once it
 * has ended. Its lines are a tenth of a millisecond apart from when the pod came to its node; with the
 * annotation lab/log-rate, it goes on writing that many lines a second while it is followed.
 *
 * Two more annotations can be set while the pod runs. With lab/log-from, the lines of padding before that one
 * have been rotated away. With lab/log-error, that text is the whole answer, as when the runtime fails. */
#include "base/http/server.h"
#include "tests/lab/simulator.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/keyvalq_struct.h>

#define PAUSE (SECOND / 10)
enum { NANOS_A_LINE = 100000, LINES_A_STEP = 2000, MOST_BUFFERED = 1 << 20 };

struct reader {
    struct simulator *simulator;
    struct evhttp_request *request;
    char *uid;
    json_t *head;
    int64_t made_at, padding, rate, next;
    bool follows, timestamps;
    struct timer *timer;
};

static int64_t time_of(const struct reader *reader, int64_t line)
{
    return reader->made_at * NANOS_A_MILLISECOND +
           line * (reader->rate ? SECOND * NANOS_A_MILLISECOND / reader->rate : NANOS_A_LINE);
}

static int64_t count_lines(const struct reader *reader)
{
    return (int64_t)json_array_size(reader->head) + reader->padding +
           reader->rate * (clock_now() - reader->made_at) / SECOND;
}

static void add_line(struct reader *reader, struct evbuffer *lines, const char *text)
{
    evbuffer_add_printf(lines, "%s%s%s\n",
                        reader->timestamps ? clock_format_nanos(time_of(reader, reader->next)).text : "",
                        reader->timestamps ? " " : "", text);
    reader->next++;
}

static void send_lines(void *context)
{
    struct reader *reader = context;
    struct evhttp_connection *connection = evhttp_request_get_connection(reader->request);
    const json_t *pod = watch_find(reader->simulator->pods, reader->uid);
    bool runs = tree_is(pod, "status.phase", "Running"),
         full = connection &&
                evbuffer_get_length(bufferevent_get_output(evhttp_connection_get_bufferevent(connection))) >
                    MOST_BUFFERED;
    struct evbuffer *lines = evbuffer_new();
    int64_t count = count_lines(reader), head = (int64_t)json_array_size(reader->head);

    for (int64_t end = full ? 0 : min64(count, reader->next + LINES_A_STEP); reader->next < end;)
        add_line(reader, lines,
                 reader->next < head ? json_string_value(json_array_get(reader->head, (size_t)reader->next))
                                     : FORMAT("%099lld", (long long)(reader->next - head)));
    bool goes_on = connection && (reader->next < count || (runs && reader->follows));
    if (!goes_on && pod && !runs && reader->next <= count)
        add_line(reader, lines, FORMAT("(simulated) ended as %s", tree_text(pod, "status.phase")));
    evhttp_send_reply_chunk(reader->request, lines);
    evbuffer_free(lines);
    if (goes_on) {
        timer_set(reader->timer, reader->next < count ? full : PAUSE);
        return;
    }
    http_server_end_chunks(reader->request);
    timer_free(reader->timer);
    json_decref(reader->head);
    free(reader->uid);
    free(reader);
}

static void choose_start(struct reader *reader, const struct evkeyvalq *query)
{
    int64_t since = clock_parse_nanos(evhttp_find_header(query, "sinceTime")), tail = INT64_MAX;

    text_to_int(evhttp_find_header(query, "tailLines"), &tail);
    reader->follows = text_equal(evhttp_find_header(query, "follow"), "true");
    reader->timestamps = text_equal(evhttp_find_header(query, "timestamps"), "true");
    reader->next = max64(
        max64(count_lines(reader) - tail, 0),
        min64((since - time_of(reader, 0)) / (time_of(reader, 1) - time_of(reader, 0)), count_lines(reader)));
}

/* An init container's log has its own variables, and every other has the first container's. */
static json_t *variables_of(const json_t *pod, const char *path)
{
    TREE_EACH(container, tree_get(pod, "spec.initContainers"))
        if (text_equal(strrchr(path, '/') + 1, tree_text(container, "name")))
            return tree_get(container, "env");
    return tree_get(json_array_get(tree_get(pod, "spec.containers"), 0), "env");
}

void kubelet_serve_logs(struct evhttp_request *request, void *context)
{
    struct simulator *simulator = context;
    const char *uri = evhttp_request_get_uri(request);
    const json_t *found = NULL;
    struct evkeyvalq query;

    WATCH_EACH(json_t, pod, simulator->pods)
        if (strstr(uri, tree_text(pod, "metadata.name")) &&
            text_starts(uri, FORMAT("/containerLogs/%s/%s/", tree_text(pod, "metadata.namespace"),
                                    tree_text(pod, "metadata.name"))))
            found = pod;
    if (!found || tree_is(found, "status.phase", "Pending")) {
        evhttp_send_error(request, 400, NULL);
        return;
    }
    const char *error = tree_entry(found, "metadata.annotations", "lab/log-error");
    if (error) {
        evbuffer_add(evhttp_request_get_output_buffer(request), error, strlen(error));
        evhttp_send_reply(request, 200, NULL, NULL);
        return;
    }
    struct reader *reader = xcalloc(1, sizeof *reader);
    *reader = (struct reader){
        .simulator = simulator,
        .request = request,
        .uid = xstrdup(tree_text(found, "metadata.uid")),
        .head = json_pack("[o]", tree_format("(simulated) no container ran; pod %s would have been given:",
                                             tree_text(found, "metadata.name"))),
        .made_at = tree_int(json_object_get(simulator->seen, tree_text(found, "metadata.uid")), "since",
                            clock_now()),
        .timer = timer_new(kube_loop(simulator->kube), send_lines, reader)};
    TREE_EACH(variable, variables_of(found, evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request))))
        json_array_append_new(reader->head, tree_format("(simulated)   %s=%s", tree_text(variable, "name"),
                                                        text_or(tree_text(variable, "value"), "")));
    text_to_int(tree_entry(found, "metadata.annotations", "lab/log-lines"), &reader->padding);
    text_to_int(tree_entry(found, "metadata.annotations", "lab/log-rate"), &reader->rate);
    evhttp_parse_query_str(text_or(evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request)), ""), &query);
    choose_start(reader, &query);
    evhttp_clear_headers(&query);
    int64_t from = 0;
    if (text_to_int(tree_entry(found, "metadata.annotations", "lab/log-from"), &from))
        reader->next = max64(reader->next, (int64_t)json_array_size(reader->head) + from);
    evhttp_send_reply_start(request, 200, NULL);
    send_lines(reader);
}
