/* These are patterns in the form of gitignore(5), for where git has no say: .musterignore files, Muster's own
 * list, and .gitignore files outside a repository. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct ignore_rules {
    struct ignore_rule *items;
    size_t count;
};

enum ignore_verdict {
    IGNORE_UNMATCHED,
    IGNORE_LEFT_OUT,
    IGNORE_TAKEN_IN, /* A pattern that ends in a bare * takes the path in, with all that is beside it. */
    IGNORE_NAMED,    /* Any other pattern takes the path in. */
};

/* These add the patterns of a text, or of a file if it exists, after those there are. The patterns hold below
 * `folder`, which ends in a slash. */
void ignore_add(struct ignore_rules *rules, const char *folder, const char *text);
bool ignore_read(struct ignore_rules *rules, const char *folder, const char *name, struct error *error);
/* The last pattern that matches decides. */
enum ignore_verdict ignore_judge(const struct ignore_rules *rules, const char *path, bool is_folder);
/* Returns whether any pattern takes something in. */
bool ignore_has_exceptions(const struct ignore_rules *rules);
/* Keeps the first `count` rules. */
void ignore_truncate(struct ignore_rules *rules, size_t count);
