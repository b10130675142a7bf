/* A list reader takes a list's items out of its JSON as that arrives. A page of large objects would take
 * gigabytes as one tree, and the reader holds only the text of one of them. */
#pragma once

#include "base/text.h"

struct list_reader {
    struct text input;    /* The caller adds to this. */
    struct text envelope; /* This is the list so far, with its arrays empty. */
    size_t scanned, item_at;
    int depth;
    bool in_string, escaped, in_items;
};

/* Returns the next whole item, which lasts until the next call or input, or NULL if there is none yet. */
const char *list_reader_next(struct list_reader *reader, size_t *length);
void list_reader_clear(struct list_reader *reader);
