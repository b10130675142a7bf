/* A gang of 320 on the 400 servers of the InfiniteHBD trace. The nodes' records are the operator's own, and
 * reach the gateway's scheduler in a report, from which it chooses each replacement. Usage: faults JSON */
#include "clusters/capacity/model/node_record.h"
#include "clusters/capacity/report/report.h"
#include "gateway/schedule/search/search.h"

#include <stdio.h>

#define DAY (MINUTE * 60 * 24)
#define CHECKPOINTS (30 * MINUTE)
#define RESTART (10 * MINUTE)
enum { SERVERS = 400, GANG = 320, SEEDS = 20 };

struct server {
    struct node_class class;
    struct node_group *group;
    struct node_record record;
    int faults; /* that last */
    bool in_gang;
};

struct fleet {
    struct server servers[SERVERS];
    struct snapshot snapshot;
    struct scheduler *scheduler;
    struct candidate *candidate;
    struct workload pod;
    int missing;
    int64_t works_from; /* 0 while the gang is not whole */
    int64_t useful;
    int interruptions[2]; /* of its work, by half of the trace */
    int hits;             /* faults of its nodes, with those that come while it restarts */
};

static void start(struct fleet *fleet)
{
    *fleet = (struct fleet){.scheduler = scheduler_create(), .missing = GANG};
    fleet->candidate = scheduler_add_cluster(fleet->scheduler, "c");
    for (int i = 0; i < SERVERS; i++) {
        struct server *server = &fleet->servers[i];

        server->class = (struct node_class){.pool = xstrdup("default"), .model = ""};
        resources_set(&server->class.allocatable, "pods", QUANTITY_ONE);
        server->group = snapshot_add_group(&fleet->snapshot, &server->class, &server->class.allocatable, 1);
        *APPEND(server->group->hashes, server->group->hash_count) = (uint32_t)i + 1;
    }
    workload_set_shape(fleet->scheduler, &fleet->pod,
                       "{\"namespace\":\"default\",\"roles\":[{\"count\":1,\"pod\":{\"containers\":[{}]}}]}");
}

static void stop(struct fleet *fleet)
{
    workload_set_shape(fleet->scheduler, &fleet->pod, NULL);
    scheduler_destroy(fleet->scheduler);
    snapshot_clear(&fleet->snapshot);
    for (int i = 0; i < SERVERS; i++) {
        node_class_clear(&fleet->servers[i].class);
        node_record_clear(&fleet->servers[i].record);
    }
}

static void publish(struct fleet *fleet, int64_t now)
{
    json_auto_t *report = json_pack("{s:{s:{}}}", "namespaces", "default");

    ARRAY_EACH(server, fleet->servers, SERVERS) {
        node_record_mark(&server->record, &server->class, now);
        server->class.state = server->faults ? NODE_NOT_READY : NODE_READY;
        resources_set(&server->group->free, "pods", server->in_gang ? 0 : QUANTITY_ONE);
    }
    report_write_nodes(&fleet->snapshot, report);
    candidate_set_report(fleet->candidate, report);
}

static void refill(struct fleet *fleet, int64_t now)
{
    for (; fleet->missing; fleet->missing--) {
        fit_auto fit = {0};

        publish(fleet, now);
        if (!scheduler_choose(&(struct wish){fleet->pod.shape, now}, &fit))
            return;
        fleet->servers[fit.spots[0].hash - 1].in_gang = true;
    }
    if (!fleet->works_from)
        fleet->works_from = now + RESTART;
}

/* What was done since the last checkpoint is lost. */
static void pause_work(struct fleet *fleet, int64_t now)
{
    if (fleet->works_from && now > fleet->works_from)
        fleet->useful += (now - fleet->works_from) / CHECKPOINTS * CHECKPOINTS;
    fleet->works_from = 0;
}

/* The trace does not say which of the 400 its servers are, so they are dealt out at random. */
static json_t *deal(json_t *events, unsigned short seed)
{
    unsigned short state[3] = {seed, seed, seed};
    json_t *places = json_object();
    bool taken[SERVERS] = {0};

    TREE_EACH(event, events)
        while (!json_object_get(places, tree_text(event, "node_id"))) {
            long place = nrand48(state) % SERVERS;

            if (!taken[place])
                json_object_set_new(places, tree_text(event, "node_id"), json_integer(place));
            taken[place] = true;
        }
    return places;
}

static int64_t time_of(const json_t *event)
{
    return DAY + (int64_t)(json_number_value(tree_get(event, "event_time")) * DAY);
}

static void play(json_t *events, unsigned short seed, bool learns)
{
    const struct health_settings settings = {DAY};
    json_auto_t *places = deal(events, seed);
    autofree struct fleet *fleet = xcalloc(1, sizeof *fleet);
    int64_t end = time_of(json_array_get(events, json_array_size(events) - 1));

    start(fleet);
    refill(fleet, DAY);
    TREE_EACH(event, events) {
        struct server *server =
            &fleet->servers[json_integer_value(json_object_get(places, tree_text(event, "node_id")))];
        bool begins = tree_is(event, "event_type", "fault_start");
        int64_t now = time_of(event);

        server->faults += begins ? 1 : -1;
        if (learns && begins)
            node_record_add(&server->record, &(struct node_fault){"NotReady", "", FAULT_SLIGHT}, &settings,
                            now);
        if (!server->faults)
            node_record_mend(&server->record, &settings, now);
        if (begins && server->in_gang) {
            fleet->interruptions[now - DAY > (end - DAY) / 2] +=
                fleet->works_from && now >= fleet->works_from;
            fleet->hits++;
            fleet->missing++;
            server->in_gang = false;
            pause_work(fleet, now);
        }
        refill(fleet, now);
    }
    pause_work(fleet, end);
    printf("{\"learns\": %s, \"first\": %d, \"second\": %d, \"hits\": %d, \"goodput\": %.4f}\n",
           learns ? "true" : "false", fleet->interruptions[0], fleet->interruptions[1], fleet->hits,
           (double)fleet->useful / (double)(end - DAY));
    stop(fleet);
}

int main(int count, char **arguments)
{
    json_auto_t *events = count == 2 ? json_load_file(arguments[1], 0, NULL) : NULL;

    if (!json_array_size(events)) {
        fprintf(stderr, "usage: faults JSON\n");
        return 1;
    }
    for (int seed = 1; seed <= SEEDS; seed++) {
        play(events, (unsigned short)seed, false);
        play(events, (unsigned short)seed, true);
    }
    return 0;
}
