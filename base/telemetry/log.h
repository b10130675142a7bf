/* This folder has what a process tells its admin: a log, and metrics.
 *
 * One line an event on standard error. */
#pragma once

#include "base/mem.h"

#define log_info(...) log_line("info", __VA_ARGS__)
#define log_warn(...) log_line("warn", __VA_ARGS__)

void log_line(const char *level, const char *format, ...) PRINTF(2, 3);
/* From now on each line is {"time", "level", "message"}. */
void log_use_json(void);
