/* One reader's place in one log, with a slice of the lines from there on, whether those are in memory or
 * stored. */
#pragma once

#include "gateway/logs/collection.h"

struct cursor {
    struct logs *logs;
    int64_t id;
    char *key, *prefix;
    int64_t line;  /* This is the first line after the slice. */
    int64_t end;   /* A reader that does not follow stops here. This is INT64_MAX until it is known. */
    int64_t since; /* No line until then is wanted. This is 0 once a later one has been found. */
    struct text slice;
    size_t at;
    struct log_line next; /* This is the line at `at`, if its size is not 0. */
    int64_t last_at;      /* This is the time of the slice's last line. */
    int rewinds;          /* The log has had this many, as far as the cursor knows. */
    int64_t broken_at;    /* If the log's end could not be read, this is the time of the line that says so. */
    bool exhausted;       /* The store has no more lines. */
};

enum cursor_state {
    CURSOR_READY,
    CURSOR_STORED /* See cursor_load. */,
    CURSOR_AWAITED,
    CURSOR_IDLE /* The log is live, and has no new line. */,
    CURSOR_ENDED
};

/* Makes `next` a line, if that takes no I/O. A slice is about `size` bytes. */
enum cursor_state cursor_fill(struct cursor *cursor, size_t size, bool follow);
/* Once a cursor has ended for good, this makes `next` a line that says so if its log's end is missing. */
void cursor_mark_end(struct cursor *cursor, int64_t since);
void cursor_advance(struct cursor *cursor);
/* Keeps only `next` of a large slice, so that the lines after it are read again. */
void cursor_shrink(struct cursor *cursor);
/* The cursor must stay where it is until `done`, which gets a failure or NULL. */
void cursor_load(struct cursor *cursor, size_t size, void (*done)(void *context, const char *failure),
                 void *context);
void cursor_clear(struct cursor *cursor);
