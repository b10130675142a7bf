/* What a request is charged. From its arrival to its end it has a seat, which stands for its connection and
 * its body. Its work waits for a turn, which stands for the most memory that the work may take. What its
 * client has yet to read counts as that memory too. */
#include "base/json/document.h"
#include "base/loop/payer.h"
#include "gateway/server/state.h"

#include <event2/buffer.h>

/* A refused upload has cost the loop its reading, so its sender is not let go on at once. */
#define REFUSED_UPLOAD_DELAY SECOND

enum { SEAT = 64 << 10, SMALL_TURN = 256 << 10, LANE_MEMORY = 32 << 20, SEATS_OF_A_TOKEN = 48 << 20 };

static const int64_t turn_sizes[] = {
    [LANE_READS] = 2 << 20, [LANE_CHANGES] = 4 << 20, [LANE_LISTS] = 8 << 20,
    [LANE_FEEDS] = 8 << 20, [LANE_PODS] = 16 << 20,   [LANE_RELAYS] = 4 << 20};

void turns_start(struct server *server)
{
    server->seats = shares_create(
        server->loop,
        (struct share_limits){.total = 256 << 20, .tenant = 64 << 20, .user = SEATS_OF_A_TOKEN});
    server->memory = shares_create(
        server->loop, (struct share_limits){.total = 320 << 20, .tenant = 128 << 20, .user = LANE_MEMORY});
}

static bool ask(struct request *request, int64_t bytes, void (*start)(void *context), void *context)
{
    char name[TEXT_SHORT];
    ON_BEHALF_OF(request->payer);

    request->turn = (struct charge){.start = start, .context = context};
    return shares_ask(request->server->memory, request_lane_holder(request, name), min64(bytes, LANE_MEMORY),
                      &request->turn);
}

void request_ask_turn(struct request *request, enum lane lane, void (*start)(void *context), void *context)
{
    ON_BEHALF_OF(request->payer);

    charge_end(&request->turn);
    request->lane = lane;
    if (ask(request, turn_sizes[lane], start, context))
        start(context);
}

static void on_turn(void *context)
{
    struct request *request = context;

    request->under_way = request->work->start(request);
}

void request_queue(struct request *request, const struct request_work *work)
{
    if (!evhttp_request_get_connection(request->http)) {
        request_drop(request);
        return;
    }
    request->work = work;
    request_watch_for_hang_up(request, true);
    request_ask_turn(request, LANE_PODS, on_turn, request);
}

bool request_keep(struct request *request, int64_t bytes)
{
    struct share_holder holder = {payer_name(request->payer), request->caller->name};

    charge_end(&request->seat);
    return bytes <= SEATS_OF_A_TOKEN &&
           shares_try(request->server->seats, holder, SEAT + bytes, &request->seat);
}

static void refuse_seat(void *context)
{
    struct request *request = context;

    reply_add_header(request, "Connection", "close");
    request_refuse(request, PROBLEM_TOO_MANY, NULL,
                   "this token or its namespaces have too many requests and streams open; try again once "
                   "some have ended");
}

static void refuse_upload(struct request *request)
{
    struct evbuffer *body = evhttp_request_get_input_buffer(request->http);

    evbuffer_drain(body, evbuffer_get_length(body));
    request->delay = timer_new(request->server->loop, refuse_seat, request);
    timer_set(request->delay, REFUSED_UPLOAD_DELAY);
}

static int64_t size_turn(struct request *request, enum body_cost cost)
{
    size_t length;
    const char *body = request_body(request, &length);

    if (cost == BODY_SELF_CHARGED)
        return SMALL_TURN + 32 * (int64_t)length;
    return (cost == BODY_NEW_JOB ? SMALL_TURN : turn_sizes[request->lane]) +
           document_most_weight(body, length);
}

static void on_admitted(void *context)
{
    struct request *request = context;
    problem_auto problem = {0};

    request_commit(request);
    caller_is_valid(request->caller, clock_now(), &problem);
    if (!reply_problem(request, &problem))
        request->frontend->handle(request);
}

bool request_admit(struct request *request, enum body_cost cost)
{
    if (request->turn.is_held)
        return true;
    if (!request_authenticate(request))
        return false;
    size_t length = evbuffer_get_length(evhttp_request_get_input_buffer(request->http));

    request->payer = caller_payer(request->caller);
    payer_switch(request->payer);
    request->lane = text_equal(request_method(request), "GET") ? LANE_READS : LANE_CHANGES;
    request->seat.context = request;
    if (!request_keep(request, (int64_t)length)) {
        length > SEAT ? refuse_upload(request) : refuse_seat(request);
        return false;
    }
    if (ask(request, size_turn(request, cost), on_admitted, request))
        return true;
    request->seat.give_way = refuse_seat;
    request_watch_for_hang_up(request, true);
    return false;
}
