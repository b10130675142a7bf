/* Runs a program and collects its output without blocking the loop. */
#pragma once

#include "base/error.h"
#include "base/loop/loop.h"

struct process;

/* `output` is NULL if the program failed or ran out of time; `failure` then says how. */
typedef void process_done(void *context, const char *output, const char *failure);

/* `variables` are NAME=VALUE, ahead of our own environment. Both lists end in NULL. */
struct process *process_start(struct event_base *loop, char *const *arguments, char *const *variables,
                              int64_t timeout, process_done *done, void *context, struct error *error);
/* Kills it; `done` is not called. */
void process_cancel(struct process *process);
