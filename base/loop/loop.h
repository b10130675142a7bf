/* This folder has the one event loop, the threads that work beside it, and how tenants share both. A callback
 * always runs on the loop.
 *
 * The event loop and its one-shot timers. */
#pragma once

#include "base/clock.h"

#include <event2/event.h>

struct timer;

struct event_base *loop_create(void);
/* Runs until SIGINT, SIGTERM or event_base_loopbreak. */
void loop_run(struct event_base *loop);

struct timer *timer_new(struct event_base *loop, void (*fire)(void *context), void *context);
/* Makes a timer that goes on with the present payer's work. */
struct timer *timer_new_for_payer(struct event_base *loop, void (*fire)(void *context), void *context);
/* Takes NULL. A timer may destroy itself while it fires. */
void timer_free(struct timer *timer);
/* Fires after `delay`, in place of any earlier setting. */
void timer_set(struct timer *timer, int64_t delay);
/* Fires within `delay`: keeps an earlier setting, so that a stream of calls cannot postpone it. */
void timer_within(struct timer *timer, int64_t delay);
void timer_stop(struct timer *timer);
