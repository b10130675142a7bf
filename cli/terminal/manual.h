/* The man page and the shells' completions are both made from a table of commands that ends in NULL. These
 * functions return the exit status. */
#pragma once

#include "cli/terminal/command.h"

int manual_print(const struct command *const *commands);
int manual_print_completion(const struct command *const *commands, const struct invocation *invocation);
