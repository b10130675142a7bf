/* The patterns of .gitignore files, as gitignore(5) has them. */
#pragma once

#include "base/text.h"

struct ignore_rules {
    struct ignore_rule *items;
    size_t count;
};

/* Adds a file's patterns, if it exists, after those there are. They hold below `folder`, which ends in a
 * slash. */
void ignore_read(struct ignore_rules *rules, const char *folder, const char *name);
/* The last pattern that matches decides. Returns 1 if it leaves the path out, -1 if it takes it in, and 0 for
 * none. */
int ignore_judge(const struct ignore_rules *rules, const char *path, bool is_folder);
/* Keeps the first `count`. */
void ignore_truncate(struct ignore_rules *rules, size_t count);
