/* Personal files are credentials and environments, which are not meant to leave their owner's machine. */
#pragma once

#include "cli/code/ignore.h"

#include <sys/stat.h>

/* Adds the patterns of personal files' well-known names, which hold below `folder`. */
void personal_add_rules(struct ignore_rules *rules, const char *folder);
/* Returns whether a file is personal, by those patterns or by what it holds. */
bool personal_matches(const struct ignore_rules *rules, const char *path, const struct stat *status);
