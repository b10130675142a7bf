/* The form in which lines of logs are kept: 19 digits of nanoseconds since the Unix epoch; a space, or a + if
 * the container wrote no newline there; the text; and a newline. */
#pragma once

#include "base/text.h"

/* A longer line is kept in pieces. */
enum { LONGEST_LOG_LINE = 64 << 10 };

struct log_line {
    int64_t at;
    const char *text;
    size_t length;
    bool unended;
    size_t size; /* This is the size of the whole line as it is kept. */
};

/* The line that `bytes` start with. Returns false if they hold no whole one. */
bool log_line_read(struct log_line *line, const char *bytes, size_t length);
void log_line_write(const struct log_line *line, struct text *out);
/* Users see this many of a log's last lines. More are searched for the cause of a failure, since torchrun
 * writes some forty lines of its own after a worker's error. */
enum { LOG_LAST_LINES = 20, LOG_SEARCHED_LINES = 100 };
/* Returns where the last `count` lines begin. */
size_t log_lines_find_last(const char *bytes, size_t length, int count);
/* Adds lines to a log's last ones, which are shortened and have no NUL. Up to `count` are kept, in no more
 * bytes than LOG_LAST_LINES can take. */
void log_lines_keep_last(struct text *last, const char *bytes, size_t length, int count);

/* Makes such lines of what a kubelet sends with timestamps, from any number of replies that overlap. */
struct log_splitter {
    int64_t last_at;
    int ties; /* This many lines have had the time `last_at`. */
    struct text rest;
    int64_t continued_at; /* This is the time of a long line that goes on. */
    int ties_to_skip;
    bool resuming, has_gap;
    /* The reply ends in text with no timestamp, which is how a kubelet tells of an error after status 200. */
    bool has_error;
};

/* Call before each reply. `cut` says that it does not begin where the log does. */
void log_splitter_begin(struct log_splitter *splitter, bool cut);
/* These return how many lines they have added to `out`. What has no timestamp is the kubelet's own, and is
 * left out. */
int64_t log_splitter_feed(struct log_splitter *splitter, const char *bytes, size_t length, struct text *out);
/* An unended line is kept only if no later reply will have more of it. */
int64_t log_splitter_end(struct log_splitter *splitter, bool for_good, struct text *out);
