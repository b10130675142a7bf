/* Usage: members PORT NODES [FREE | racks]
 *
 * Simulated member clusters for one gateway: each is http://127.0.0.1:PORT/NAME, and plays both API server
 * and operator, with no pods. A job takes one of NODES nodes of 8 GPUs, and runs at once. With the annotation
 * lab/run-for, it succeeds after that long.
 *
 * With FREE, others' pods leave each node that many GPUs, and an amount of CPU that is its own and changes
 * every second. With `racks`, there is one member, as racks.h has it. */
#include "api/job/orders.h"
#include "api/kube/names.h"
#include "base/http/server.h"
#include "base/json/tree.h"
#include "clusters/capacity/report/report.h"
#include "tests/sim/racks.h"

#include <event2/buffer.h>
#include <stdio.h>

/* One resource. What happens between two watches is kept for the second. */
struct feed {
    json_t *objects;
    struct evbuffer *unsent;
    struct evhttp_request *watch;
    struct timer *end;
    int64_t sent, newest; /* versions */
};

struct member {
    char *name;
    struct feed jobs, reports, claims, tails;
    int64_t version, running;
    struct timer *report;
    UT_hash_handle hh;
};

struct ending {
    struct member *member;
    json_t *job;
    struct timer *timer;
};

static struct event_base *loop;
static struct http_server *server;
static struct member *members;
static int64_t nodes, free_gpus = -1;
static struct snapshot racks;

static void send_news(struct feed *feed)
{
    feed->sent = max64(feed->sent, feed->newest);
    evhttp_send_reply_chunk(feed->watch, feed->unsent);
}

static void publish(struct member *member, struct feed *feed, const char *type, json_t *object)
{
    tree_set(object, "metadata.resourceVersion", tree_format("%lld", (long long)++member->version));
    autofree char *text = tree_dump(object);

    evbuffer_add_printf(feed->unsent, "{\"type\":\"%s\",\"object\":%s}\n", type, text);
    feed->newest = member->version;
    if (feed->watch)
        send_news(feed);
    if (text_equal(type, "DELETED"))
        json_object_del(feed->objects, tree_text(object, "metadata.name"));
    else
        json_object_set(feed->objects, tree_text(object, "metadata.name"), object);
}

static json_t *busy_nodes(const struct member *member)
{
    json_t *groups = json_array();

    for (int64_t i = 0; i < nodes; i++)
        json_array_append_new(groups, json_pack("{s:i,s:{s:o,s:s,s:s,s:o}}", "count", 1, "free", "cpu",
                                                tree_format("%lldm", 100000LL + i + member->version % 7),
                                                "memory", "1Ti", "pods", "100", "nvidia.com/gpu",
                                                tree_format("%d", (int)free_gpus)));
    return groups;
}

static void report(void *context)
{
    struct member *member = context;
    json_auto_t *whole = racks_node_size();
    json_auto_t *object = json_pack(
        "{s:{s:s,s:s},s:{s:i,s:o,s:o,s:I,s:{s:{}},s:[{s:s,s:s,s:O,s:[{s:O,s:I},{s:{},s:I}]}]}}", "metadata",
        "name", REPORT_NAME, "uid", "report", "status", "protocol", PROTOCOL, "heartbeat",
        tree_moment(clock_now()), "jobsVersion", tree_format("%lld", (long long)member->version), "nodes",
        (json_int_t)nodes, "namespaces", "default", "classes", "pool", "default", "state", "Ready",
        "allocatable", whole, "nodes", "free", whole, "count", (json_int_t)(nodes - member->running), "free",
        "count", (json_int_t)member->running);

    if (free_gpus >= 0)
        tree_set(json_array_get(tree_get(object, "status.classes"), 0), "nodes", busy_nodes(member));
    if (racks.group_count) {
        json_object_del(tree_get(object, "status"), "classes");
        report_write_nodes(&racks, tree_get(object, "status"));
    }
    publish(member, &member->reports, "MODIFIED", object);
    timer_set(member->report, free_gpus >= 0 ? SECOND : REPORT_HEARTBEAT);
}

static void set_phase(struct member *member, json_t *job, bool running)
{
    const char *phase = running ? "Running" : "Succeeded";

    tree_set(job, "status",
             json_pack("{s:s,s:s,s:s,s:i,s:o*}", "phase", phase, "reason", phase, "message", "simulated",
                       "observedGeneration", 1, "completionTime", tree_moment(running ? 0 : clock_now())));
    member->running += running ? 1 : -1;
    publish(member, &member->jobs, "MODIFIED", job);
    timer_within(member->report, racks.group_count ? SECOND / 5 : 0);
}

static void end_job(void *context)
{
    autofree struct ending *ending = context;

    set_phase(ending->member, ending->job, false);
    json_decref(ending->job);
    timer_free(ending->timer);
}

static void reply(struct evhttp_request *request, int status, const json_t *body)
{
    autofree char *text = tree_dump(body);

    evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s", text_or(text, "{}"));
    evhttp_send_reply(request, status, NULL, NULL);
}

static void create_job(struct member *member, struct evhttp_request *request)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(request);
    json_auto_t *job =
        tree_read((const char *)evbuffer_pullup(input, -1), evbuffer_get_length(input), 0, NULL);
    int64_t duration;

    if (member->running == nodes) {
        fprintf(stderr, "members: %s was sent more jobs than it has room for\n", member->name);
        exit(1);
    }
    tree_set(job, "metadata.uid", tree_format("uid-%lld", (long long)member->version));
    tree_set(job, "metadata.generation", json_integer(1));
    publish(member, &member->jobs, "ADDED", job);
    reply(request, 201, job);
    set_phase(member, job, true);
    if (!clock_parse_duration(tree_entry(job, "metadata.annotations", "lab/run-for"), &duration)) {
        racks_occupy(&racks, job);
        return;
    }
    struct ending *ending = xcalloc(1, sizeof *ending);
    *ending = (struct ending){member, json_incref(job), timer_new(loop, end_job, ending)};
    timer_set(ending->timer, duration);
}

static void end_watch(void *context)
{
    struct feed *feed = context;
    struct evhttp_request *watch = feed->watch;

    feed->watch = NULL;
    if (!watch)
        return;
    http_server_on_close(server, watch, NULL, NULL);
    evhttp_send_reply_end(watch);
}

static void on_hang_up(void *feed)
{
    ((struct feed *)feed)->watch = NULL;
}

static void read_feed(const struct member *member, struct feed *feed, struct evhttp_request *request)
{
    const char *life = strstr(evhttp_request_get_uri(request), "timeoutSeconds=");

    end_watch(feed);
    if (life &&
        !strstr(evhttp_request_get_uri(request), FORMAT("resourceVersion=%lld&", (long long)feed->sent))) {
        reply(request, 410, NULL);
        return;
    }
    if (life) {
        feed->watch = request;
        http_server_on_close(server, request, on_hang_up, feed);
        timer_set(feed->end, strtol(strchr(life, '=') + 1, NULL, 10) * SECOND);
        evhttp_send_reply_start(request, 200, NULL);
        send_news(feed);
        return;
    }
    json_auto_t *list = json_pack("{s:{s:o},s:[]}", "metadata", "resourceVersion",
                                  tree_format("%lld", (long long)member->version), "items");
    TREE_EACH_FIELD(object, feed->objects)
        json_array_append(tree_get(list, "items"), object.value);
    feed->sent = member->version;
    evbuffer_drain(feed->unsent, evbuffer_get_length(feed->unsent));
    reply(request, 200, list);
}

static struct member *member_named(const char *name)
{
    struct member *member;

    HASH_FIND_STR(members, name, member);
    if (member)
        return member;
    member = xcalloc(1, sizeof *member);
    *member =
        (struct member){xstrdup(name),
                        {json_object(), evbuffer_new(), NULL, timer_new(loop, end_watch, &member->jobs)},
                        {json_object(), evbuffer_new(), NULL, timer_new(loop, end_watch, &member->reports)},
                        {json_object(), evbuffer_new(), NULL, timer_new(loop, end_watch, &member->claims)},
                        {json_object(), evbuffer_new(), NULL, timer_new(loop, end_watch, &member->tails)},
                        .report = timer_new(loop, report, member)};
    HASH_ADD_KEYPTR(hh, members, member->name, strlen(name), member);
    report(member);
    return member;
}

static void serve(struct evhttp_request *request, void *context)
{
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)) + 1;
    struct member *member = member_named(FORMAT("%.*s", (int)strcspn(path, "/"), path));
    json_auto_t *job =
        json_incref(json_object_get(member->jobs.objects, text_or(strrchr(path, '/'), "/") + 1));
    enum evhttp_cmd_type method = evhttp_request_get_command(request);

    if (text_ends(path, "/kube-system")) {
        json_auto_t *namespace = json_pack("{s:{s:s}}", "metadata", "uid", member->name);
        reply(request, 200, namespace);
    } else if (method == EVHTTP_REQ_GET) {
        read_feed(member,
                  text_ends(path, "/musterjobs")               ? &member->jobs
                  : text_ends(path, "/clusterreports")         ? &member->reports
                  : text_ends(path, "/persistentvolumeclaims") ? &member->claims
                                                               : &member->tails,
                  request);
    } else if (method == EVHTTP_REQ_POST) {
        create_job(member, request);
    } else if (method == EVHTTP_REQ_DELETE && tree_get(job, "status.completionTime")) {
        publish(member, &member->jobs, "DELETED", job);
        reply(request, 200, job);
    } else {
        reply(request, job ? 405 : 404, NULL);
    }
}

int main(int argc, char **argv)
{
    struct error error = {"usage: members PORT NODES [FREE | racks]"};

    loop = loop_create();
    if (argc >= 3 && text_to_int(argv[2], &nodes) &&
        (argc == 3 || text_to_int(argv[3], &free_gpus) ||
         (text_equal(argv[3], "racks") && racks_build(&racks, (int)nodes))))
        server = http_server_create(loop,
                                    &(struct http_server_options){.listen = FORMAT("127.0.0.1:%s", argv[1]),
                                                                  .most_connections = 1 << 14,
                                                                  .largest_body = 2 << 20,
                                                                  .handle = serve},
                                    &error);
    if (!server)
        return fprintf(stderr, "members: %s\n", error.text) > 0;
    loop_run(loop);
    return 0;
}
