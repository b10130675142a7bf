#include "base/loop/loop.h"

#include "base/loop/payer.h"

#include <signal.h>

struct timer {
    struct event *event;
    void (*fire)(void *context);
    void *context;
    struct payer *payer;
    int64_t due;
};

struct event_base *loop_create(void)
{
    struct event_config *config = mem_check(event_config_new());

    /* The coarse clock that libevent prefers fires timers a few milliseconds early. */
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);
    struct event_base *loop = mem_check(event_base_new_with_config(config));
    event_config_free(config);
    signal(SIGPIPE, SIG_IGN);
    /* Past a limit on file size, a write must fail as it does on a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    return loop;
}

static void on_signal(evutil_socket_t number, short what, void *loop)
{
    event_base_loopbreak(loop);
}

void loop_run(struct event_base *loop)
{
    struct event *signals[] = {evsignal_new(loop, SIGINT, on_signal, loop),
                               evsignal_new(loop, SIGTERM, on_signal, loop)};

    for (size_t i = 0; i < ARRAY_LEN(signals); i++)
        event_add(mem_check(signals[i]), NULL);
    event_base_dispatch(loop);
    for (size_t i = 0; i < ARRAY_LEN(signals); i++)
        event_free(signals[i]);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct timer *timer = context;
    ON_BEHALF_OF(timer->payer);

    timer->fire(timer->context);
}

struct timer *timer_new(struct event_base *loop, void (*fire)(void *context), void *context)
{
    struct timer *timer = xcalloc(1, sizeof *timer);

    *timer = (struct timer){
        .event = mem_check(evtimer_new(loop, on_timer, timer)), .fire = fire, .context = context};
    return timer;
}

struct timer *timer_new_for_payer(struct event_base *loop, void (*fire)(void *context), void *context)
{
    struct timer *timer = timer_new(loop, fire, context);

    timer->payer = payer_current();
    return timer;
}

void timer_free(struct timer *timer)
{
    if (timer)
        event_free(timer->event);
    free(timer);
}

void timer_set(struct timer *timer, int64_t delay)
{
    delay = max64(delay, 0);
    timer->due = clock_steady() + delay;
    evtimer_add(timer->event,
                (&(struct timeval){.tv_sec = delay / SECOND, .tv_usec = delay % SECOND * 1000}));
}

void timer_within(struct timer *timer, int64_t delay)
{
    if (!evtimer_pending(timer->event, NULL) || clock_steady() + delay < timer->due)
        timer_set(timer, delay);
}

void timer_stop(struct timer *timer)
{
    evtimer_del(timer->event);
}
